//! The other nodes of a job: letting them in, finding them a place in the tree, losing them, and having them back.

use std::collections::{BTreeMap, VecDeque};
use std::fs::Permissions;
use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::processes::State;
use super::{Incoming, News, Result, Session};
use crate::mpi::state_directory;
use crate::protocol::network::{Contact, Down, Found, HOLD, Introduction, NodeId, Up};
use crate::protocol::secure::Key;
use crate::protocol::{LaunchId, Notice, Policy, Request};
use crate::pt_set::{IdSet, PtSet};
use crate::relay::{Door, Event, Hub};

/// Nodes that the session talks to itself. The others go through one of those.
const FAN_OUT: usize = 64;
/// A node keeps its notices until it hears that they were seen, which for most is said only this often.
const NOTICES_PER_RECEIPT: u64 = 32;

enum Presence {
    Here,
    /// With those of its processes that were running, and those that were stopped.
    Lost {
        since: Instant,
        running: IdSet,
        stopped: IdSet,
        has_closed: bool,
    },
    Leaving,
}

pub(super) struct Node {
    pub host: String,
    pub launch: Option<LaunchId>,
    pub processes: IdSet,
    /// Until they have been attached.
    pub found: Option<Found>,
    presence: Presence,
    notices: u64,
    is_asked_to_relay: bool,
    /// Where it listens, and how many nodes have been sent there.
    relay: Option<(Contact, usize)>,
}

pub(super) struct Cluster {
    pub hub: Hub,
    /// With the directory that has the key, for launchers that pass on no environment.
    door: Option<(Door, Option<tempfile::TempDir>)>,
    pub nodes: BTreeMap<NodeId, Node>,
    /// The requests that some node may still lack, each with the one node that it is for.
    backlog: VecDeque<(u64, Option<NodeId>, Request)>,
    /// A reply to a later request shows that every node has all that is in the backlog.
    last_welcome: u64,
    /// Why the last node that called was not let in.
    pub refusal: Option<String>,
    /// The hosts of processes that were given up, since the last `run`.
    pub given_up: Vec<String>,
}

impl Cluster {
    pub fn new(inbox: crossbeam::channel::Sender<Incoming>) -> Self {
        let hub = Hub::new(move |event| _ = inbox.send(Incoming::Hub(event)));
        Self {
            hub,
            door: None,
            nodes: BTreeMap::new(),
            backlog: VecDeque::new(),
            last_welcome: 0,
            refusal: None,
            given_up: Vec::new(),
        }
    }

    pub fn node_of(&self, process: u32) -> Option<(NodeId, &Node)> {
        self.nodes.iter().find(|(_, node)| node.processes.contains(process)).map(|(&id, node)| (id, node))
    }

    pub fn place(&mut self, process: u32, node: NodeId) {
        self.nodes.entry(node).and_modify(|node| node.processes.insert(process));
    }

    pub fn processes(&self) -> IdSet {
        let each: Vec<_> = self.nodes.values().map(|node| PtSet::whole(&node.processes)).collect();
        PtSet::union_of(&Vec::from_iter(&each)).processes()
    }

    pub fn absent_host(&self, id: NodeId) -> Option<&str> {
        self.nodes
            .get(&id)
            .map_or(Some("its node"), |node| (!matches!(node.presence, Presence::Here)).then_some(&node.host))
    }

    fn is_any_lost(&self) -> bool {
        self.nodes.values().any(|node| matches!(node.presence, Presence::Lost { .. }))
    }

    pub fn has_silent_node(&self) -> bool {
        self.nodes.values().any(|node| matches!(node.presence, Presence::Lost { has_closed: false, .. }))
    }

    pub fn lost_hosts(&self, launch: LaunchId) -> Vec<&str> {
        let lost =
            self.nodes.values().filter(|it| it.launch == Some(launch) && matches!(it.presence, Presence::Lost { .. }));
        lost.map(|node| node.host.as_str()).collect()
    }

    pub fn remember(&mut self, number: u64, to: Option<NodeId>, request: &Request) {
        if !self.nodes.is_empty() && request.is_lasting() {
            self.backlog.push_back((number, to, request.clone()));
        }
    }

    pub fn on_answered(&mut self, number: u64) {
        if !self.backlog.is_empty() && number > self.last_welcome && !self.is_any_lost() {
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

fn write_key(key: &Key) -> Option<tempfile::TempDir> {
    let place = state_directory()
        .filter(|place| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(place).is_ok())?;
    let directory =
        tempfile::Builder::new().prefix("key.").permissions(Permissions::from_mode(0o700)).tempdir_in(place).ok()?;
    let mut file =
        std::fs::File::options().write(true).create_new(true).mode(0o600).open(directory.path().join("key")).ok()?;
    file.write_all(key.reveal().as_bytes()).ok().map(|()| directory)
}

impl Session {
    /// Gives `open` the address of `--listen`, if there is one.
    pub(super) fn listen(&self, open: impl FnOnce(Option<SocketAddr>) -> io::Result<Door>) -> Result<Door> {
        let resolve = |name: &str| {
            let mut found = name.to_socket_addrs().or_else(|_| (name, 0).to_socket_addrs())?;
            found.next().ok_or(io::Error::from(io::ErrorKind::NotFound))
        };
        let (given, place) = (self.options.listen.as_deref(), self.options.listen.as_deref().unwrap_or("this machine"));
        let door = given.map(resolve).transpose().and_then(open);
        Ok(door
            .map_err(|error| format!("cannot listen on {place}: {error}; give --listen an address of this machine"))?)
    }

    /// Listens for nodes, with a new key unless some are using the last. Also gives the file that has the key.
    pub(super) fn open_door(&mut self) -> Result<(Contact, Key, Option<PathBuf>)> {
        let (door, key_directory) = match self.cluster.door.take() {
            Some(open) => open,
            None => {
                let door = self.listen(|address| self.cluster.hub.open_door(address, Key::new()?))?;
                let directory = write_key(&door.key);
                directory.iter().for_each(|directory| self.tell(Request::Own(directory.path().to_owned())));
                (door, directory)
            }
        };
        let opened = (door.contact.clone(), door.key.clone(), key_directory.as_ref().map(|it| it.path().join("key")));
        (self.cluster.door, self.cluster.refusal) = (Some((door, key_directory)), None);
        Ok(opened)
    }

    /// Call when no new node is awaited.
    pub(super) fn close_door_if_unused(&mut self) {
        if self.cluster.nodes.is_empty() {
            self.cluster.door = None;
            self.cluster.backlog.clear();
            self.count_centrally(false);
        }
    }

    fn count_centrally(&mut self, counts_centrally: bool) {
        if std::mem::replace(&mut self.policy.counts_centrally, counts_centrally) != counts_centrally {
            self.tell(Request::Configure(Policy::clone(&self.policy)));
        }
    }

    pub(super) fn on_hub_event(&mut self, event: Event) {
        if let Event::Refused(why) = &event {
            self.cluster.refusal = Some(why.clone());
        }
        let news = self.cluster.hub.on_event(event);
        self.on_news_from_below(news);
    }

    pub(super) fn on_news_from_below(&mut self, news: Vec<Up>) {
        for message in news {
            match message {
                Up::Reply(number, reply) => self.on_reply(number, reply),
                Up::Join(introduction) => self.on_join(*introduction),
                Up::Notice(node, number, notice) => self.on_remote_notice(node, number, notice),
                Up::Relaying(node, contact) => {
                    _ = self.cluster.nodes.entry(node).and_modify(|it| it.relay = Some((contact, 0)))
                }
                Up::Lost(nodes, has_closed) => self.on_lost(&nodes, has_closed),
            }
        }
    }

    fn on_remote_notice(&mut self, id: NodeId, number: u64, notice: Notice) {
        let is_next = |node: &&mut Node| node.notices + 1 == number && !matches!(node.presence, Presence::Lost { .. });
        let Some(node) = self.cluster.nodes.get_mut(&id).filter(is_next) else { return };
        node.notices = number;
        let needs_receipt = notice.window_share() > 0 || number.is_multiple_of(NOTICES_PER_RECEIPT);
        self.on_notice(notice, Some(id));
        if needs_receipt {
            self.cluster.hub.pass_down(&Down::Seen { node: id, notices: number });
        }
    }

    /// `None` if it may stay where it has called.
    fn redirection(&mut self, newcomer: &Introduction) -> Option<Option<Contact>> {
        let Cluster { hub, nodes, .. } = &mut self.cluster;
        if newcomer.needs_direct_link || !hub.is_direct(newcomer.node) {
            return None;
        }
        let is_direct = |(id, node): &(&NodeId, &mut Node)| {
            **id != newcomer.node && matches!(node.presence, Presence::Here) && hub.is_direct(**id)
        };
        let mut direct: Vec<_> = nodes.iter_mut().filter(is_direct).collect();
        if direct.len() < std::env::var("HPD_FAN_OUT").ok().and_then(|text| text.parse().ok()).unwrap_or(FAN_OUT).max(1)
        {
            return None;
        }
        for (id, node) in &mut direct {
            if !std::mem::replace(&mut node.is_asked_to_relay, true) {
                hub.pass_down(&Down::BecomeRelay(**id));
            }
        }
        let least_used = direct.into_iter().filter_map(|(_, node)| node.relay.as_mut()).min_by_key(|(_, load)| *load);
        Some(least_used.map(|(contact, load)| {
            *load += 1;
            contact.clone()
        }))
    }

    fn on_join(&mut self, newcomer: Introduction) {
        let (id, is_new) = (newcomer.node, !self.cluster.nodes.contains_key(&newcomer.node));
        // Its old path may not have been missed yet, and may have lost a reply.
        if self.cluster.nodes.get(&id).is_some_and(|node| matches!(node.presence, Presence::Here)) {
            self.on_lost(&[id], false);
        }
        let is_wanted = match self.cluster.nodes.get(&id) {
            Some(node) => !matches!(node.presence, Presence::Leaving),
            None => {
                newcomer.last_request.is_none() && newcomer.launch.is_none_or(|launch| self.launches.is_open(launch))
            }
        };
        if !is_wanted {
            self.cluster.hub.pass_down(&Down::End(id));
            return;
        }
        if let Some(relay) = self.redirection(&newcomer) {
            self.cluster.hub.pass_down(&Down::Redirect { node: id, relay });
            return;
        }
        self.count_centrally(true);
        let missed = match newcomer.last_request {
            Some(last) => {
                let missed = self
                    .cluster
                    .backlog
                    .iter()
                    .filter(|(number, to, _)| *number > last && to.is_none_or(|to| to == id));
                missed.map(|(.., request)| request.clone()).collect()
            }
            None => self.briefing(newcomer.launch),
        };
        let Introduction { host, launch, found, .. } = newcomer;
        let (processes, found, presence) = (IdSet::default(), launch.is_none().then_some(found), Presence::Here);
        let new = Node { host, launch, processes, found, presence, notices: 0, is_asked_to_relay: false, relay: None };
        let notices_seen = self.cluster.nodes.entry(id).or_insert(new).notices;
        self.cluster.last_welcome = self.requests.last_number;
        self.cluster.hub.pass_down(&Down::Welcome {
            node: id,
            number: self.requests.last_number,
            missed,
            notices_seen,
        });
        if !is_new {
            self.on_return(id);
        }
    }

    /// What a new node must know. The launch comes first, since stubs are waiting; its release last.
    fn briefing(&self, launch: Option<LaunchId>) -> Vec<Request> {
        let (expect, release) = launch.and_then(|launch| self.launches.orders(launch)).unzip();
        let actionpoints = self.actionpoints.values().map(|actionpoint| Request::Define(actionpoint.clone().into()));
        expect
            .into_iter()
            .chain([Request::Configure(self.policy.clone())])
            .chain(actionpoints)
            .chain(release.flatten())
            .collect()
    }

    fn on_return(&mut self, id: NodeId) {
        let Some(node) = self.cluster.nodes.get_mut(&id) else { return };
        let Presence::Lost { running, stopped, .. } = std::mem::replace(&mut node.presence, Presence::Here) else {
            return;
        };
        let back = self.processes.regain(&running, &stopped);
        self.events.add(&PtSet::whole(&back), super::Happening::Rejoined);
    }

    fn on_lost(&mut self, ids: &[NodeId], has_closed: bool) {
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
            self.announce(News::Warning(format!(
                "lost {}: {how}, so {missing} is out of reach unless it comes back",
                host_list(&hosts)
            )));
        }
    }

    /// Those of these processes that are out of reach, and why.
    pub fn missing_hosts(&self, processes: &IdSet) -> Option<(IdSet, String)> {
        let missing = Some(processes.intersection(&self.processes.unreachable)).filter(|it| !it.is_empty())?;
        let lost = self.cluster.nodes.values().filter(|node| !node.processes.intersection(&missing).is_empty());
        let is_gone = lost.clone().all(|node| matches!(node.presence, Presence::Lost { has_closed: true, .. }));
        let mut hosts: Vec<_> = lost.map(|node| &node.host).collect();
        hosts.sort();
        Some((
            missing,
            format!(
                "{} {}",
                if is_gone { "hpd's agent has gone on" } else { "there is no answer from" },
                host_list(&hosts)
            ),
        ))
    }

    /// Tells these nodes to end, and takes the processes of those that are lost for ended.
    pub(super) fn dismiss(&mut self, is_meant: impl Fn(&Node) -> bool) {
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

    /// The same for those that are lost, if `is_meant` picks them with how long that has been.
    pub(super) fn give_up(&mut self, is_meant: impl Fn(&Node, Duration) -> bool) {
        self.dismiss(|node| matches!(node.presence, Presence::Lost { since, .. } if is_meant(node, since.elapsed())));
    }

    pub(super) fn give_up_overdue(&mut self) {
        self.give_up_after_launchers();
        let before = self.processes.unreachable.clone();
        self.give_up(|_, absence| absence > HOLD);
        let gone = before.difference(&self.processes.unreachable);
        if !gone.is_empty() {
            self.warn(format!("{gone} has been out of reach for {} minutes, and is given up", HOLD.as_secs() / 60));
        }
    }

    /// Returns when those that were told to end have, or have had their time.
    pub(super) fn see_nodes_out(&mut self, patience: Duration) {
        let is_leaving = |node: &Node| matches!(node.presence, Presence::Leaving);
        _ = self.pump_until(patience, |session| !session.cluster.nodes.values().any(is_leaving));
        self.cluster.nodes.retain(|_, node| !is_leaving(node));
        self.close_door_if_unused();
    }
}
