//! Passes requests to the nodes below, and their replies and notices up. The replies to one request go up as one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use super::events::{ChildId, Deliver, HubEvent};
use super::link::{Ending, Link};
use super::listener::NodeListener;
use crate::protocol::network::{Down, NodeId, Up};
use crate::protocol::secure::Key;
use crate::protocol::{AgentReply, Merged};

/// Stands for the agent beside this hub, among those whose replies are awaited.
const OWN_AGENT: ChildId = 0;

struct Child {
    link: Link,
    /// The node at the other end, once it has said.
    node: Option<NodeId>,
    is_welcome: bool,
}

pub struct Hub {
    deliver: Deliver,
    children: HashMap<ChildId, Child>,
    last_child: ChildId,
    routes: HashMap<NodeId, ChildId>,
    gathering: BTreeMap<u64, (HashSet<ChildId>, Merged)>,
}

impl Hub {
    pub fn new(deliver: impl Fn(HubEvent) + Send + Sync + 'static) -> Self {
        let (children, routes, gathering) = Default::default();
        Self { deliver: Arc::new(deliver), children, last_child: OWN_AGENT, routes, gathering }
    }

    pub fn listen_for_nodes(&self, address: Option<SocketAddr>, key: Key) -> io::Result<NodeListener> {
        NodeListener::open(address, key, self.deliver.clone())
    }

    /// Whether no relay is in between.
    pub fn is_direct(&self, node: NodeId) -> bool {
        self.routes.get(&node).is_some_and(|child| self.children[child].node == Some(node))
    }

    /// Does nothing if no node below is meant.
    pub fn pass_down(&mut self, message: &Down) -> HashSet<ChildId> {
        let wanted: HashSet<ChildId> = match message.addressee() {
            Some(node) => self.routes.get(&node).copied().into_iter().collect(),
            None => self.children.iter().filter(|(_, child)| child.is_welcome).map(|(&id, _)| id).collect(),
        };
        let frame = if wanted.is_empty() { Arc::default() } else { Link::encode(message) };
        for id in &wanted {
            self.children.entry(*id).and_modify(|child| {
                child.is_welcome |= matches!(message, Down::Welcome { .. });
                child.link.send_encoded(frame.clone());
            });
        }
        wanted
    }

    /// Awaits the replies of those that a request was passed to, and perhaps that of the own agent.
    pub fn gather(&mut self, number: u64, mut asked: HashSet<ChildId>, asks_own_agent: bool) -> Vec<Up> {
        asked.extend(asks_own_agent.then_some(OWN_AGENT));
        self.gathering.insert(number, (asked, Merged::default()));
        self.complete()
    }

    pub fn on_own_reply(&mut self, number: u64, reply: AgentReply) -> Vec<Up> {
        self.on_reply(OWN_AGENT, number, reply)
    }

    fn on_reply(&mut self, child: ChildId, number: u64, reply: AgentReply) -> Vec<Up> {
        let Some((awaited, merged)) = self.gathering.get_mut(&number) else { return Vec::new() };
        if awaited.remove(&child) {
            merged.add(reply);
        }
        self.complete()
    }

    fn complete(&mut self) -> Vec<Up> {
        let complete = self.gathering.extract_if(.., |_, (awaited, _)| awaited.is_empty());
        complete.map(|(number, (_, merged))| Up::Reply(number, merged.reply)).collect()
    }

    /// Returns what is to go up. The loss of a node comes before any reply that lacks its part.
    pub fn on_event(&mut self, event: HubEvent) -> Vec<Up> {
        match event {
            HubEvent::Called(channel) => {
                self.last_child += 1;
                let (id, deliver) = (self.last_child, self.deliver.clone());
                let link = Link::start(*channel, move |message| deliver(HubEvent::Child(id, message)));
                self.children.extend(link.map(|link| (id, Child { link, node: None, is_welcome: false })));
                Vec::new()
            }
            HubEvent::Refused(_) => Vec::new(),
            HubEvent::Child(id, _) if !self.children.contains_key(&id) => Vec::new(),
            HubEvent::Child(id, Err(ending)) => self.drop_child(id, ending),
            HubEvent::Child(id, Ok(Up::Reply(number, reply))) => self.on_reply(id, number, reply),
            HubEvent::Child(id, Ok(Up::Lost(mut nodes, has_closed))) => {
                nodes.retain(|node| self.routes.get(node) == Some(&id) && self.routes.remove(node).is_some());
                vec![Up::Lost(nodes, has_closed)]
            }
            HubEvent::Child(id, Ok(Up::Join(introduction))) => {
                // It may be back before its old link has been missed.
                let node = introduction.node;
                let old = self.routes.get(&node).copied().filter(|&old| old != id && self.is_direct(node));
                let mut upward = old.map(|old| self.drop_child(old, Ending::Silent)).unwrap_or_default();
                self.children.entry(id).and_modify(|child| child.node = child.node.or(Some(node)));
                self.routes.insert(node, id);
                upward.push(Up::Join(introduction));
                upward
            }
            HubEvent::Child(_, Ok(other)) => vec![other],
        }
    }

    fn drop_child(&mut self, id: ChildId, ending: Ending) -> Vec<Up> {
        let own = self.children.remove(&id).and_then(|child| child.node);
        let below = self.routes.extract_if(|_, child| *child == id).map(|(node, _)| node);
        let (own, others) = below.partition(|node| Some(*node) == own);
        for (awaited, _) in self.gathering.values_mut() {
            awaited.remove(&id);
        }
        [Up::Lost(own, ending == Ending::Closed), Up::Lost(others, false)].into_iter().chain(self.complete()).collect()
    }

    /// Closes every link, after what was sent on it. The nodes below then call the session themselves.
    pub fn dissolve(&mut self) -> Vec<Link> {
        self.routes.clear();
        self.gathering.clear();
        self.children.drain().map(|(_, child)| child.link).collect()
    }
}
