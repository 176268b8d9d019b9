//! Keeps a node's agent in touch with the session, over one link after another. The agent notices none of that.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::io;
use std::io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, UnexpectedEof};
use std::net::{Shutdown, SocketAddr};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, unbounded};

use crate::mpi::{Installed, Preload, state_directory};
use crate::os::OrLog;
use crate::protocol::network::{Contact, Down, Found, HOLD, Introduction, Up};
use crate::protocol::relay::{self, Ending, Hub, Link, NodeListener};
use crate::protocol::secure::{Channel, Key, Refusal};
use crate::protocol::{self, AgentRequest, FromAgent, LaunchId, Notice, ToAgent, asks};

const FIRST_CALLS: u32 = 3;
const RETRY: Duration = Duration::from_millis(500);
/// After a silence, a refusal may be a firewall's and not the end of the session.
const REFUSALS_AFTER_SILENCE: Duration = Duration::from_secs(60);
/// The number of a request whose reply nobody waits for.
const UNHEEDED: u64 = 0;

enum UplinkEvent {
    /// With the number of the link that it came by.
    Above(u64, Result<Down, Ending>),
    Below(relay::HubEvent),
    Agent(Option<FromAgent>),
}

struct Uplink {
    own: Introduction,
    key: Key,
    session: Contact,
    link: Option<Link>,
    links: u64,
    /// That of the present link, on which this node listens if it relays.
    own_address: Option<SocketAddr>,
    is_welcome: bool,
    /// Notices that the session may not have, and how many came before them.
    unseen: VecDeque<Notice>,
    seen: u64,
    agent: UnixStream,
    hub: Hub,
    listener: Option<NodeListener>,
    installed: HashMap<Preload, Installed>,
    is_ending: bool,
    inputs: Sender<UplinkEvent>,
}

pub(super) fn introduction(host: String, launch: Option<LaunchId>, found: Found) -> io::Result<Introduction> {
    let node = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
    Ok(Introduction { node, host, launch, found, last_request: None, needs_direct_link: false })
}

pub(super) fn first_call(session: &Contact, key: &Key, host: &str) -> io::Result<Channel> {
    let mut failure = io::Error::from(io::ErrorKind::TimedOut);
    for _ in 0..FIRST_CALLS {
        match relay::call(session, key, host) {
            Ok(channel) => return Ok(channel),
            Err(Refusal::Failed(error)) => failure = error,
            Err(refusal) => return Err(io::Error::other(refusal)),
        }
        std::thread::sleep(RETRY / 2);
    }
    let Contact { addresses, port } = session;
    Err(io::Error::other(format!(
        "{host} cannot reach hpd on port {port} of {addresses:?}: {failure}; \
         name an address that it can reach with --listen"
    )))
}

/// The thread ends after the agent has.
pub(super) fn start(channel: Channel, key: Key, own: Introduction, agent: UnixStream) -> io::Result<JoinHandle<()>> {
    let (inputs, arriving) = unbounded();
    let (from_agent, from_below, peer) = (inputs.clone(), inputs.clone(), channel.incoming.socket().peer_addr()?);
    // Sending an input fails only once the uplink has ended, when nothing needs it.
    protocol::forward(agent.try_clone()?, move |message| _ = from_agent.send(UplinkEvent::Agent(message)))?;
    let mut uplink = Uplink {
        own,
        key,
        session: Contact { addresses: vec![peer.ip()], port: peer.port() },
        link: None,
        links: 0,
        own_address: None,
        is_welcome: false,
        unseen: VecDeque::new(),
        seen: 0,
        agent,
        hub: Hub::new(move |event| _ = from_below.send(UplinkEvent::Below(event))),
        listener: None,
        installed: HashMap::new(),
        is_ending: false,
        inputs,
    };
    uplink.join_over(channel)?;
    std::thread::Builder::new().spawn(move || uplink.serve(&arriving))
}

impl Uplink {
    fn join_over(&mut self, channel: Channel) -> io::Result<()> {
        self.links += 1;
        self.own_address = channel.incoming.socket().local_addr().ok();
        let (number, inputs) = (self.links, self.inputs.clone());
        // As in `start`.
        let link = Link::start(channel, move |message| _ = inputs.send(UplinkEvent::Above(number, message)))?;
        link.send(&Up::Join(self.own.clone().into()));
        link.carry_log();
        self.link = Some(link);
        Ok(())
    }

    fn serve(mut self, inputs: &Receiver<UplinkEvent>) {
        for input in inputs {
            let upward = match input {
                UplinkEvent::Agent(None) => break,
                UplinkEvent::Agent(Some(FromAgent::Reply(number, reply))) => self.hub.on_own_reply(number, reply),
                UplinkEvent::Agent(Some(FromAgent::Notice(notice))) => {
                    self.unseen.push_back(notice.clone());
                    vec![Up::Notice(self.own.node, self.seen + self.unseen.len() as u64, notice)]
                }
                UplinkEvent::Below(relay::HubEvent::Called(_)) if !self.is_welcome => continue,
                UplinkEvent::Below(event) => self.hub.on_event(event),
                UplinkEvent::Above(link, _) if link != self.links || self.is_ending => continue,
                UplinkEvent::Above(_, Ok(message)) => self.on_message(message),
                UplinkEvent::Above(_, Err(ending)) => {
                    self.call_again(ending);
                    continue;
                }
            };
            if self.is_welcome
                && let Some(link) = &self.link
            {
                upward.iter().for_each(|message| link.send(message));
            }
        }
        self.hub.dissolve().into_iter().chain(self.link).for_each(Link::finish);
    }

    fn on_message(&mut self, message: Down) -> Vec<Up> {
        let (asked, is_own) = (self.hub.pass_down(&message), message.addressee().is_none_or(|to| to == self.own.node));
        match message {
            Down::Request { number, request, .. } => {
                if is_own {
                    self.own.last_request = Some(number);
                    self.tell_agent(number, request);
                }
                return self.hub.gather(number, asked, is_own);
            }
            _ if !is_own => {}
            Down::Welcome { number, missed, notices_seen, .. } => {
                (self.is_welcome, self.own.last_request, self.own.needs_direct_link) = (true, Some(number), false);
                missed.into_iter().for_each(|request| self.tell_agent(UNHEEDED, request));
                self.forget_notices(notices_seen);
                let again = (self.seen + 1..).zip(&self.unseen);
                return again.map(|(number, notice)| Up::Notice(self.own.node, number, notice.clone())).collect();
            }
            Down::Seen { notices, .. } => {
                tracing::trace!(notices, "the session has seen notices");
                self.forget_notices(notices);
            }
            Down::Redirect { relay, .. } => self.go_to(relay),
            Down::BecomeRelay(node) => {
                let address = self.own_address.map(|own| SocketAddr::new(own.ip(), 0));
                self.listener = self
                    .listener
                    .take()
                    .or_else(|| self.hub.listen_for_nodes(Some(address?), self.key.clone()).or_log("listen for nodes"));
                return Vec::from_iter(
                    self.listener.as_ref().map(|listener| Up::Relaying(node, listener.contact.clone())),
                );
            }
            Down::End(_) => self.end(),
        }
        Vec::new()
    }

    /// The session's files may not be on this node, so it has libraries of its own to preload, and sends its output there.
    fn tell_agent(&mut self, number: u64, mut request: AgentRequest) {
        if let AgentRequest::Release(asks::Release { start, .. }) = &mut request {
            start.recorder = start.recorder.take().and_then(|_| {
                self.install(Preload::recorder(start.tracing.is_some(), start.is_strict, start.replay.is_some()))
            });
            start.block_sizes = start.block_sizes.take().and_then(|_| self.install(Preload::BlockSizes));
            start.heap_checker =
                start.heap_checker.take().and_then(|it| self.install(Preload::HeapChecker).zip(Some(it.1)));
        }
        protocol::send(&self.agent, &ToAgent::Request(number, request)).or_log("pass a request to the agent");
    }

    fn install(&mut self, library: Preload) -> Option<PathBuf> {
        if let Entry::Vacant(entry) = self.installed.entry(library) {
            entry.insert(Installed::somewhere(state_directory().into_iter(), library).or_log("install a library")?);
        }
        Some(self.installed.get(&library)?.path.clone())
    }

    fn forget_notices(&mut self, seen: u64) {
        let count = seen.saturating_sub(self.seen).min(self.unseen.len() as u64);
        let shown = self.unseen.drain(..count as usize).map(|notice| notice.window_share()).sum();
        self.seen += count;
        protocol::send(&self.agent, &ToAgent::Shown(shown)).or_log("acknowledge output");
    }

    /// The agent then cleans up.
    fn end(&mut self) {
        self.is_ending = true;
        self.agent.shutdown(Shutdown::Write).or_log("close the link to the agent");
    }

    fn try_calling(&mut self, contact: &Contact) -> io::Result<()> {
        self.link = None;
        match relay::call(contact, &self.key, &self.own.host) {
            Ok(channel) => self.join_over(channel),
            Err(Refusal::Failed(error)) => Err(error),
            Err(refusal) => Err(io::Error::other(refusal)),
        }
    }

    fn go_to(&mut self, relay: Option<Contact>) {
        // Until it is welcome there, the relay counts as one that does not work.
        self.own.needs_direct_link = relay.is_some();
        if relay.is_none_or(|relay| self.try_calling(&relay).is_err()) {
            std::thread::sleep(RETRY / 10);
            self.call_again(Ending::Closed);
        }
    }

    fn call_again(&mut self, ending: Ending) {
        tracing::debug!(?ending, "calling the session again");
        self.is_welcome = false;
        self.hub.dissolve();
        // A look at the ranks must not keep them standing for as long as the session is away.
        if self.own.last_request.is_some() {
            self.tell_agent(UNHEEDED, AgentRequest::Unpause);
        }
        let (since, mut last_other_failure) = (Instant::now(), (ending == Ending::Silent).then(Instant::now));
        while let Err(error) = self.try_calling(&self.session.clone()) {
            // A session that is just dying may still take the call, and then drop it.
            if ![ConnectionRefused, ConnectionReset, UnexpectedEof, BrokenPipe].contains(&error.kind()) {
                last_other_failure = Some(Instant::now());
            }
            if last_other_failure.is_none_or(|last| last.elapsed() > REFUSALS_AFTER_SILENCE) || since.elapsed() > HOLD {
                return self.end();
            }
            std::thread::sleep(RETRY);
        }
    }
}
