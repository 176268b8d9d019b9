//! Nodes that are lost, given up, or told to end.

use std::time::{Duration, Instant};

use super::{Node, Presence, host_list};
use crate::protocol::network::{Down, HOLD, NodeId};
use crate::pt_set::{IdSet, PtSet};
use crate::session::Session;
use crate::session::processes::State;

impl Session {
    pub(super) fn on_lost(&mut self, ids: &[NodeId], has_closed: bool) {
        let (mut hosts, mut missing) = (Vec::new(), IdSet::default());
        for id in ids {
            let Some(node) = self.cluster.nodes.get_mut(id) else { continue };
            match node.presence {
                Presence::Leaving => _ = self.cluster.nodes.remove(id),
                Presence::Lost { .. } => {}
                Presence::Here => {
                    let (running, stopped) = self.processes.lose(&node.processes);
                    let live = running.union(&stopped);
                    hosts.extend((!live.is_empty()).then(|| node.host.clone()));
                    missing = missing.union(&live);

                    node.presence = Presence::Lost { since: Instant::now(), running, stopped, has_closed };
                    (node.relay, node.is_asked_to_relay) = (None, false);
                }
            }
        }
        if !missing.is_empty() {
            self.flush_events();
            let how = if has_closed { "hpd's agent there has gone" } else { "no answer" };
            hosts.sort();
            self.warn(format!("lost {}: {how}, so {missing} is out of reach unless it comes back", host_list(&hosts)));
        }
    }

    /// Those of these processes that are out of reach, and why.
    pub fn missing_hosts(&self, processes: &IdSet) -> Option<(IdSet, String)> {
        let missing = Some(processes.intersection(&self.processes.unreachable)).filter(|it| !it.is_empty())?;
        let lost = self.cluster.nodes.values().filter(|node| node.processes.intersects(&missing));
        let is_gone = lost.clone().all(|node| matches!(node.presence, Presence::Lost { has_closed: true, .. }));
        let mut hosts: Vec<_> = lost.map(|node| &node.host).collect();
        hosts.sort();
        let how = if is_gone { "hpd's agent has gone on" } else { "there is no answer from" };
        Some((missing, format!("{how} {}", host_list(&hosts))))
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
                let gone = node.processes.intersection(&self.processes.unreachable);
                self.cluster.given_up.extend((!gone.is_empty()).then_some(node.host));
                self.launches.on_exited(&node.processes);
                self.processes.set_state(&gone, State::Ready);
                self.processes.add_reason(&PtSet::whole(&gone), "lost");
                self.on_gone(&gone);
            }
        }
    }

    /// Dismisses the lost nodes that `is_meant` picks, given how long each has been lost.
    pub(in crate::session) fn give_up(&mut self, is_meant: impl Fn(&Node, Duration) -> bool) {
        self.dismiss(|node| matches!(node.presence, Presence::Lost { since, .. } if is_meant(node, since.elapsed())));
    }

    pub(in crate::session) fn give_up_overdue(&mut self) {
        self.give_up_after_launchers();
        let before = self.processes.unreachable.clone();
        self.give_up(|_, absence| absence > HOLD);
        let gone = before.difference(&self.processes.unreachable);
        if !gone.is_empty() {
            self.warn(format!("{gone} has been out of reach for {} minutes, and is given up", HOLD.as_secs() / 60));
        }
    }

    /// Returns when those that were told to end have, or have had their time.
    pub(in crate::session) fn see_nodes_out(&mut self, patience: Duration) {
        _ = self.pump_until(patience, |session| !session.cluster.nodes.values().any(Node::is_leaving));
        self.cluster.nodes.retain(|_, node| !node.is_leaving());
        self.stop_listening_if_unused();
    }
}
