//! The other nodes of a job: who they are, what they may have missed, and what they send.

mod joining;
mod leaving;
mod listening;

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

pub(super) use listening::Invitation;

use super::Session;
use super::events::{Outgoing, Receipt};
use super::inbox::{InboxSender, Incoming};
use crate::protocol::network::{Contact, Found, NodeId, Up};
use crate::protocol::relay::{Hub, HubEvent, NodeListener};
use crate::protocol::{AgentRequest, LaunchId, Notice, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};

/// A node keeps its notices until it hears that they were seen, which for most is said only this often.
const NOTICES_PER_RECEIPT: u64 = 32;

enum Presence {
    Here,
    Lost { since: Instant, has_closed: bool },
    Leaving,
}

pub(super) struct Node {
    pub host: String,
    pub launch: Option<LaunchId>,
    pub processes: IdSet,
    /// Until they have been attached.
    pub found: Option<Found>,
    presence: Presence,
    /// The number of the last notice that was taken from it.
    notices: u64,
    is_asked_to_relay: bool,
    /// Where it listens, and how many nodes have been sent there.
    relay: Option<(Contact, usize)>,
}

impl Node {
    fn is_here(&self) -> bool {
        matches!(self.presence, Presence::Here)
    }

    fn is_lost(&self) -> bool {
        matches!(self.presence, Presence::Lost { .. })
    }

    /// `None` unless it is lost. Then whether its agent closed the link, as opposed to falling silent.
    pub fn has_closed(&self) -> Option<bool> {
        if let Presence::Lost { has_closed, .. } = self.presence { Some(has_closed) } else { None }
    }

    fn is_leaving(&self) -> bool {
        matches!(self.presence, Presence::Leaving)
    }
}

pub(super) struct Cluster {
    pub hub: Hub,
    /// With the directory that has its key.
    listener: Option<(NodeListener, Option<tempfile::TempDir>)>,
    pub nodes: BTreeMap<NodeId, Node>,
    /// The requests that some node may still lack, each with the one node that it is for.
    backlog: VecDeque<(u64, Option<NodeId>, AgentRequest)>,
    /// A reply to a later request shows that every node has all that is in the backlog.
    last_welcome: u64,
    /// Why the last node that called was not let in.
    pub refusal: Option<String>,
    /// The hosts of processes that were given up, since the last `run`.
    pub given_up: Vec<String>,
    /// ssh or srun, for each node that was attached.
    pub remote_shells: Vec<std::process::Child>,
}

impl Cluster {
    pub fn new(inbox: InboxSender) -> Self {
        let hub = Hub::new(move |event| inbox.send(Incoming::Hub(event)));
        Self {
            hub,
            listener: None,
            nodes: BTreeMap::new(),
            backlog: VecDeque::new(),
            last_welcome: 0,
            refusal: None,
            given_up: Vec::new(),
            remote_shells: Vec::new(),
        }
    }

    pub fn node_of(&self, process: ProcessId) -> Option<(NodeId, &Node)> {
        self.nodes.iter().find(|(_, node)| node.processes.contains(process.0)).map(|(&id, node)| (id, node))
    }

    pub fn place(&mut self, process: ProcessId, node: NodeId) {
        self.nodes.entry(node).and_modify(|node| node.processes.insert(process.0));
    }

    pub fn processes(&self) -> IdSet {
        let each: Vec<_> = self.nodes.values().map(|node| PtSet::whole(&node.processes)).collect();
        PtSet::union_of(&Vec::from_iter(&each)).processes()
    }

    pub fn absent_host(&self, id: NodeId) -> Option<&str> {
        self.nodes.get(&id).map_or(Some("its node"), |node| (!node.is_here()).then_some(&node.host))
    }

    pub fn has_silent_node(&self) -> bool {
        self.nodes.values().any(|node| matches!(node.presence, Presence::Lost { has_closed: false, .. }))
    }

    pub fn lost_hosts(&self, launch: LaunchId) -> Vec<&str> {
        let lost = self.nodes.values().filter(|it| it.launch == Some(launch) && it.is_lost());
        lost.map(|node| node.host.as_str()).collect()
    }

    pub fn remember(&mut self, number: u64, to: Option<NodeId>, request: &AgentRequest) {
        if !self.nodes.is_empty() && request.is_lasting() {
            self.backlog.push_back((number, to, request.clone()));
        }
    }

    pub fn on_answered(&mut self, number: u64) {
        if !self.backlog.is_empty() && number > self.last_welcome && !self.nodes.values().any(Node::is_lost) {
            self.backlog.retain(|(own, ..)| *own > number);
        }
    }
}

/// `n1, n2, n3 and 5 more`.
pub(super) fn host_list<T: AsRef<str>>(hosts: &[T]) -> String {
    let shown: Vec<_> = hosts.iter().take(8).map(AsRef::as_ref).collect();
    let more = Some(hosts.len() - shown.len()).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    shown.join(", ") + &more.unwrap_or_default()
}

impl Session {
    fn count_centrally(&mut self, counts_centrally: bool) {
        if std::mem::replace(&mut self.policy.counts_centrally, counts_centrally) != counts_centrally {
            self.tell(AgentRequest::Configure(asks::Configure { policy: self.policy.clone() }));
        }
    }

    pub(super) fn on_hub_event(&mut self, event: HubEvent) {
        if let HubEvent::Refused(why) = &event {
            self.cluster.refusal = Some(why.clone());
        }
        let messages = self.cluster.hub.on_event(event);
        self.on_messages_from_below(messages);
    }

    pub(super) fn on_messages_from_below(&mut self, messages: Vec<Up>) {
        for message in messages {
            match message {
                Up::Reply(number, reply) => self.on_reply(number, reply),
                Up::Join(introduction) => self.on_join(*introduction),
                Up::Notice(node, number, notice) => self.on_remote_notice(node, number, notice),
                Up::Relaying(node, contact) => {
                    self.cluster.nodes.entry(node).and_modify(|it| it.relay = Some((contact, 0)));
                }
                Up::Lost(nodes, has_closed) => self.on_lost(&nodes, has_closed),
            }
        }
    }

    fn on_remote_notice(&mut self, id: NodeId, number: u64, notice: Notice) {
        let is_next = |node: &&mut Node| node.notices + 1 == number && !node.is_lost();
        let Some(node) = self.cluster.nodes.get_mut(&id).filter(is_next) else { return };
        node.notices = number;
        let needs_receipt = notice.window_share() > 0 || number.is_multiple_of(NOTICES_PER_RECEIPT);
        self.on_notice(notice, Some(id));
        if needs_receipt {
            self.events.ready.push(Outgoing::Receipt(Receipt::Node { node: id, notices: number }));
        }
    }
}
