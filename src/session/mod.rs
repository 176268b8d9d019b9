//! The state of a debugging session: its processes, jobs, sets and actionpoints.
//!
//! It never prints. Answers are returned, and what happens in between goes to an observer as `SessionEvent`.

mod actionpoints;
mod adoption;
mod agent_link;
mod cluster;
mod control;
mod diagnosis;
mod environment;
mod events;
mod jobs;
mod launches;
mod named_sets;
mod news;
mod processes;
mod remote_attach;
mod report;
mod requests;
mod sets;
mod snapshots;
mod submission;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, unbounded};

pub use diagnosis::{Explanation, Hang};
pub use jobs::{JobOptions, RunOptions};
pub use news::{ProcessEvent, SessionEvent};
pub use processes::{Row, State};
pub use report::{OWN_FAILURE, Report, Verdict};
pub use sets::BUILT_IN_SETS;
pub use snapshots::{check_snapshot_version, prepare_snapshot};

use crate::actionpoints::{Actionpoint, ActionpointId};
use crate::protocol::{FromAgent, LaunchId, Policy, Request, asks};
use crate::pt_set::IdSet;
use crate::rm_client;
use crate::target::Signal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Failed(String),
    #[error("interrupted")]
    Interrupted,
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

pub type Result<T> = std::result::Result<T, Error>;

enum Incoming {
    /// `None` when the agent has gone.
    Agent(Option<FromAgent>),
    Hub(crate::protocol::relay::HubEvent),
    Launcher(LaunchId, rm_client::Report),
    Submission(submission::SubmissionEvent),
    Signal(Signal),
    Wake,
}

/// Lets another thread cut a wait short.
#[derive(Clone)]
pub struct Doorbell {
    sender: Sender<Incoming>,
    interrupted: Arc<AtomicBool>,
}

impl Doorbell {
    pub fn ring(&self) {
        _ = self.sender.send(Incoming::Wake);
    }

    pub fn pass_signal(&self, signal: Signal) {
        _ = self.sender.send(Incoming::Signal(signal));
    }

    /// While it is set, whatever waits gives up with `Error::Interrupted`.
    pub fn set_interrupted(&self, interrupted: bool) {
        self.interrupted.store(interrupted, Ordering::SeqCst);
        self.ring();
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }
}

const CENSUS_INTERVAL: Duration = Duration::from_millis(200);

pub struct Session {
    agent: agent_link::AgentLink,
    cluster: cluster::Cluster,
    requests: requests::Requests,
    submission: Option<submission::Submission>,
    /// Of the first batch job, once a launcher has been started there.
    first_node_file: Option<Option<std::path::PathBuf>>,
    /// ssh or srun, for each node that was attached.
    errands: Vec<std::process::Child>,
    inbox: Receiver<Incoming>,
    pub doorbell: Doorbell,
    observer: Box<dyn FnMut(SessionEvent)>,
    pub processes: processes::Processes,
    pub options: JobOptions,
    jobs: Vec<jobs::Job>,
    launches: launches::Launches,
    sets: sets::Sets,
    actionpoints: BTreeMap<ActionpointId, Actionpoint>,
    next_actionpoint: ActionpointId,
    events: events::Events,
    policy: Policy,
    probing: diagnosis::Probing,
    is_pausing: bool,
    next_census: Instant,
    recorder: Option<crate::mpi::Installed>,
    directory: Option<tempfile::TempDir>,
}

impl Session {
    pub fn start(options: JobOptions) -> std::io::Result<Self> {
        // Whatever a rank or a launcher leaves behind then becomes our child, and ends with us.
        nix::sys::prctl::set_child_subreaper(true)?;
        let (sender, inbox) = unbounded();
        Ok(Self {
            agent: agent_link::AgentLink::start(sender.clone())?,
            cluster: cluster::Cluster::new(sender.clone()),
            requests: Default::default(),
            errands: Vec::new(),
            submission: None,
            first_node_file: None,
            inbox,
            doorbell: Doorbell { sender, interrupted: Arc::default() },
            observer: Box::new(drop),
            processes: Default::default(),
            options,
            jobs: Vec::new(),
            launches: Default::default(),
            sets: Default::default(),
            actionpoints: BTreeMap::new(),
            next_actionpoint: ActionpointId(0),
            events: Default::default(),
            policy: Policy::default(),
            probing: Default::default(),
            is_pausing: false,
            next_census: Instant::now(),
            recorder: None,
            directory: None,
        })
    }

    pub fn observe(&mut self, observer: impl FnMut(SessionEvent) + 'static) {
        self.observer = Box::new(observer);
    }

    fn announce(&mut self, news: SessionEvent) {
        (self.observer)(news);
    }

    fn warn(&mut self, message: String) {
        self.announce(SessionEvent::Warning(message));
    }

    /// Deals with one message, or returns after `patience`.
    pub fn pump(&mut self, patience: Duration) {
        match self.inbox.recv_timeout(patience.min(self.events.time_until_due()).min(Duration::from_secs(1))) {
            Ok(Incoming::Agent(Some(FromAgent::Reply(number, reply)))) => {
                let news = self.cluster.hub.on_own_reply(number, reply);
                return self.on_news_from_below(news);
            }
            Ok(Incoming::Agent(Some(FromAgent::Notice(notice)))) => {
                let share = notice.window_share();
                self.on_notice(notice, None);
                self.agent.acknowledge(share);
            }
            Ok(Incoming::Hub(event)) => self.on_hub_event(event),
            Ok(Incoming::Agent(None)) => self.on_agent_lost(),
            Ok(Incoming::Launcher(launch, report)) => self.on_report(launch, report),
            Ok(Incoming::Submission(event)) => self.on_submission_event(event),
            Ok(Incoming::Signal(signal)) => self.tell(Request::PassSignal(signal)),
            Ok(Incoming::Wake) | Err(_) => {}
        }
        if self.processes.running.is_empty() || self.events.time_until_due().is_zero() {
            self.flush_events();
        }
        if Instant::now() >= self.next_census {
            self.next_census = Instant::now() + CENSUS_INTERVAL;
            self.give_up_overdue();
            let processes = &self.processes;
            self.announce(SessionEvent::Census([
                processes.running.len(),
                processes.stopped.len(),
                processes.ready().len(),
            ]));
        }
    }

    /// Returns whether `is_done` came true before `patience` ran out.
    fn pump_until(&mut self, patience: Duration, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        let started = Instant::now();
        while !is_done(self) {
            if self.doorbell.is_interrupted() {
                return Err(Error::Interrupted);
            }
            let Some(left) = patience.checked_sub(started.elapsed()) else { return Ok(false) };
            self.pump(left);
        }
        Ok(true)
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn set_policy(&mut self, policy: Policy) -> Result<()> {
        if policy != self.policy {
            self.policy = policy.clone();
            self.ask(Request::Configure(asks::Configure { policy }))?;
        }
        Ok(())
    }

    /// Kills what hpd launched, lets go of what it attached to, and returns when nothing is left.
    pub fn end(mut self) {
        self.doorbell.interrupted = Arc::default();
        self.flush_events();
        if let Some((missing, why)) = self.missing_hosts(&IdSet::all()).filter(|_| self.cluster.has_silent_node()) {
            let minutes = crate::protocol::network::HOLD.as_secs() / 60;
            self.warn(format!(
                "{why}, so {missing} stays as it is until its agent gives up, in {minutes} minutes at most"
            ));
        }
        _ = self.kill_quietly(&self.processes.live().difference(&self.processes.attached));
        self.retire_launches(&IdSet::all());
        self.dismiss(|_| true);
        self.see_nodes_out(Duration::from_secs(15));
        self.withdraw();
        self.agent.close();
        _ = self.pump_until(Duration::from_secs(15), |session| session.agent.is_lost);
        self.agent.finish();
        rm_client::end_orphans(&[]);
    }
}

fn unexpected_reply() -> Error {
    "the agent gave an unexpected reply".to_owned().into()
}
