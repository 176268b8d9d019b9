//! Lets a node in, or back in: finds it a place in the tree, and tells it what it has missed.

use super::{Cluster, Node, Presence};
use crate::protocol::network::{Contact, Down, Introduction, NodeId};
use crate::protocol::{AgentRequest, LaunchId, asks};
use crate::pt_set::IdSet;
use crate::session::Session;
use crate::session::run_state::Transition;

/// Nodes that the session talks to itself. The others go through one of those.
const FAN_OUT: usize = 64;

fn fan_out() -> usize {
    std::env::var("HPD_FAN_OUT").ok().and_then(|text| text.parse().ok()).unwrap_or(FAN_OUT).max(1)
}

impl Node {
    fn new(Introduction { host, launch, found, .. }: Introduction) -> Self {
        Self {
            host,
            launch,
            processes: IdSet::default(),
            found: launch.is_none().then_some(found),
            presence: Presence::Here,
            notices: 0,
            is_asked_to_relay: false,
            relay: None,
        }
    }
}

impl Cluster {
    /// The nodes that the session talks to itself, apart from `except`.
    fn direct_nodes(&self, except: NodeId) -> Vec<NodeId> {
        let present = self.nodes.iter().filter(|(_, node)| node.is_here()).map(|(&id, _)| id);
        present.filter(|&id| id != except && self.hub.is_direct(id)).collect()
    }

    /// Asks these nodes to relay, and picks the least used. `None` until one of them listens.
    fn choose_relay(&mut self, candidates: &[NodeId]) -> Option<Contact> {
        let mut relays = Vec::new();
        for (&id, node) in self.nodes.iter_mut().filter(|(id, _)| candidates.contains(id)) {
            if !std::mem::replace(&mut node.is_asked_to_relay, true) {
                self.hub.pass_down(&Down::BecomeRelay(id));
            }
            relays.extend(node.relay.as_mut());
        }
        let (contact, load) = relays.into_iter().min_by_key(|(_, load)| *load)?;
        *load += 1;
        Some(contact.clone())
    }

    fn missed_by(&self, id: NodeId, last_request: u64) -> Vec<AgentRequest> {
        let missed =
            self.backlog.iter().filter(|(number, to, _)| *number > last_request && to.is_none_or(|to| to == id));
        missed.map(|(.., request)| request.clone()).collect()
    }
}

impl Session {
    pub(super) fn on_join(&mut self, newcomer: Introduction) {
        let id = newcomer.node;
        // Its old path may not have been missed yet, and may have lost a reply.
        if self.cluster.nodes.get(&id).is_some_and(Node::is_here) {
            self.on_lost(&[id], false);
        }
        if !self.is_wanted(&newcomer) {
            self.cluster.hub.pass_down(&Down::End(id));
            return;
        }
        if !newcomer.needs_direct_link && self.cluster.hub.is_direct(id) {
            let direct = self.cluster.direct_nodes(id);
            if direct.len() >= fan_out() {
                let relay = self.cluster.choose_relay(&direct);
                self.cluster.hub.pass_down(&Down::Redirect { node: id, relay });
                return;
            }
        }
        self.welcome(newcomer);
    }

    fn is_wanted(&self, newcomer: &Introduction) -> bool {
        match self.cluster.nodes.get(&newcomer.node) {
            Some(node) => !node.is_leaving(),
            None => {
                newcomer.last_request.is_none() && newcomer.launch.is_none_or(|launch| self.launches.is_open(launch))
            }
        }
    }

    fn welcome(&mut self, newcomer: Introduction) {
        self.count_centrally(true);
        let (id, number) = (newcomer.node, self.requests.last_number);
        let missed = match newcomer.last_request {
            Some(last) => self.cluster.missed_by(id, last),
            None => self.briefing(newcomer.launch),
        };
        let node = self.cluster.nodes.entry(id).or_insert_with(|| Node::new(newcomer));
        self.cluster.last_welcome = number;
        self.cluster.hub.pass_down(&Down::Welcome { node: id, number, missed, notices_seen: node.notices });
        tracing::debug!(host = node.host, "a node joins");
        if let Presence::Lost { .. } = std::mem::replace(&mut node.presence, Presence::Here) {
            let processes = node.processes.clone();
            self.coordinate(Transition::NodeBack(processes));
        }
    }

    /// What a new node must know. The launch comes first, since stubs are waiting; its release last.
    fn briefing(&self, launch: Option<LaunchId>) -> Vec<AgentRequest> {
        let (expect, release) = launch.and_then(|launch| self.launches.orders(launch)).unzip();
        let actionpoints = self
            .actionpoints
            .all
            .values()
            .map(|actionpoint| AgentRequest::Define(asks::Define { actionpoint: actionpoint.clone().into() }));
        expect
            .into_iter()
            .chain([AgentRequest::Configure(asks::Configure { policy: self.policy.clone() })])
            .chain(actionpoints)
            .chain(release.flatten())
            .collect()
    }
}
