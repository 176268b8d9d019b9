//! Nodes that are lost, given up, or told to end.

use std::time::{Duration, Instant};

use super::{Node, Presence, host_list};
use crate::protocol::network::{Down, HOLD, NodeId};
use crate::pt_set::IdSet;
use crate::session::Session;
use crate::session::operation::Operation;
use crate::session::run_state::Transition;

impl Session {
    pub(super) fn on_lost(&mut self, ids: &[NodeId], has_closed: bool) {
        let (mut hosts, mut missing) = (Vec::new(), IdSet::default());
        for id in ids {
            let Some(node) = self.cluster.nodes.get_mut(id) else { continue };
            match node.presence {
                Presence::Leaving => drop(self.cluster.nodes.remove(id)),
                Presence::Lost { .. } => {}
                Presence::Here => {
                    let live = node.processes.intersection(&self.run_state.table.live());
                    hosts.extend((!live.is_empty()).then(|| node.host.clone()));
                    missing = missing.union(&live);

                    node.presence = Presence::Lost { since: Instant::now(), has_closed };
                    (node.relay, node.is_asked_to_relay) = (None, false);
                }
            }
        }
        if !missing.is_empty() {
            self.coordinate(Transition::NodeLost(missing.clone()));
            self.flush_events();
            let how = if has_closed { "hpd's agent there has gone" } else { "no answer" };
            hosts.sort();
            self.warn(format!("lost {}: {how}, so {missing} is out of reach unless it comes back", host_list(&hosts)));
        }
    }

    /// Tells these nodes to end, and takes the processes of those that are lost for ended.
    pub(in crate::session) fn dismiss(&mut self, is_meant: impl Fn(&Node) -> bool) {
        let mut ids: Vec<NodeId> =
            self.cluster.nodes.iter().filter(|(_, node)| is_meant(node)).map(|(&id, _)| id).collect();
        // Relays last, since they must pass it on.
        ids.sort_by_key(|&id| self.cluster.hub.is_direct(id));
        for id in ids {
            let Some(node) = self.cluster.nodes.get_mut(&id) else { continue };
            let was = std::mem::replace(&mut node.presence, Presence::Leaving);
            self.cluster.hub.pass_down(&Down::End(id));
            if let Presence::Lost { .. } = was {
                let Some(node) = self.cluster.nodes.remove(&id) else { continue };
                let was_live = node.processes.intersects(&self.table().unreachable());
                self.cluster.given_up.extend(was_live.then_some(node.host));
                self.launches.on_exited(&node.processes);
                self.coordinate(Transition::NodeGivenUp(node.processes));
            }
        }
    }

    /// Dismisses the lost nodes that `is_meant` picks, given how long each has been lost.
    pub(in crate::session) fn give_up(&mut self, is_meant: impl Fn(&Node, Duration) -> bool) {
        self.dismiss(|node| matches!(node.presence, Presence::Lost { since, .. } if is_meant(node, since.elapsed())));
    }

    pub(in crate::session) fn give_up_overdue(&mut self) {
        self.give_up_after_launchers();
        let before = self.table().unreachable();
        self.give_up(|_, absence| absence > HOLD);
        let gone = before.difference(&self.table().unreachable());
        if !gone.is_empty() {
            self.warn(format!("{gone} has been out of reach for {} minutes, and is given up", HOLD.as_secs() / 60));
        }
    }
}

impl Operation {
    /// Returns when the nodes that were told to end have done so, or have had their time.
    pub(in crate::session) async fn await_dismissed_nodes(&self, patience: Duration) {
        let have_left = |session: &Session| !session.cluster.nodes.values().any(Node::is_leaving);
        if self.until(patience, have_left).await != Ok(true) {
            tracing::debug!("no longer waiting for the nodes that were told to end");
        }
        let mut session = self.session();
        session.cluster.nodes.retain(|_, node| !node.is_leaving());
        session.stop_listening_if_unused();
    }
}
