//! The state of a debugging session: its processes, jobs, sets and actionpoints.
//!
//! It never prints, and never waits for a message. `Session`'s methods return at once. What has to wait is an `async`
//! method of `Operation`, which the service's event loop polls after each message.

mod actionpoints;
mod adoption;
mod agent_link;
mod cluster;
mod control;
mod diagnosis;
mod ending;
mod environment;
mod error;
mod events;
mod explanation;
mod findings;
mod going_back;
mod inbox;
mod inspection;
mod jobs;
mod kept_waits;
mod launches;
mod named_sets;
mod notices;
mod opening;
mod operation;
mod options;
mod overview;
mod remote_attach;
mod replaying;
mod report;
mod requests;
mod run_state;
mod saving;
mod sets;
mod snapshots;
mod spawns;
mod status;
mod submission;
mod supervision;
mod waiting;

use std::time::Instant;

pub use error::{Error, Result};
pub use events::{Outgoing, Receipt, SessionEvent};
pub use explanation::Explanation;
pub use going_back::WentBack;
pub use inbox::Incoming;
pub use operation::{Operation, ReadProgress, SharedSession};
pub use options::{JobOptions, JobSpec, RunOptions};
pub use overview::{Overview, State};
pub use replaying::ReplayNews;
pub use report::{OWN_FAILURE, Report, Verdict};
pub use run_state::{FailureStop, ProcessEvent};
pub use saving::SavedArrays;
pub use sets::BUILT_IN_SETS;
pub use snapshots::prepare_snapshot;
pub use status::StatusRow;
pub use waiting::WaitEnd;

use crate::protocol::{AgentRequest, Policy, asks};

pub struct Session {
    options: JobOptions,
    policy: Policy,
    run_state: run_state::Coordinator,
    jobs: Vec<jobs::Job>,
    sets: sets::Sets,
    actionpoints: actionpoints::Actionpoints,
    hang_checks: diagnosis::HangChecks,
    findings: findings::RunFindings,
    replaying: replaying::Replaying,
    going_back: Option<going_back::GoingBack>,
    files: environment::Files,
    launches: launches::Launches,
    spawns: spawns::Spawns,
    batch: submission::Batch,
    agent: agent_link::AgentLink,
    cluster: cluster::Cluster,
    requests: requests::Requests,
    inbox: inbox::Inbox,
    events: events::EventQueue,
    /// See `Overview::edits`.
    edits: u64,
}

impl Session {
    pub fn start(options: JobOptions) -> std::io::Result<Self> {
        // Whatever a rank or a launcher leaves behind then becomes our child, and ends with us.
        nix::sys::prctl::set_child_subreaper(true)?;
        let inbox = inbox::Inbox::new(Instant::now());
        let mut session = Self {
            policy: Policy { checks: options.checks.clone(), ..Policy::default() },
            options,
            findings: Default::default(),
            run_state: Default::default(),
            jobs: Vec::new(),
            sets: Default::default(),
            actionpoints: Default::default(),
            hang_checks: Default::default(),
            replaying: Default::default(),
            going_back: None,
            files: Default::default(),
            launches: Default::default(),
            spawns: Default::default(),
            batch: Default::default(),
            agent: agent_link::AgentLink::start(inbox.sender())?,
            cluster: cluster::Cluster::new(inbox.sender()),
            requests: Default::default(),
            inbox,
            events: Default::default(),
            edits: 0,
        };
        if session.policy != Policy::default() {
            session.tell(AgentRequest::Configure(asks::Configure { policy: session.policy.clone() }));
        }
        Ok(session)
    }

    fn table(&self) -> &run_state::ProcessTable {
        &self.run_state.table
    }
}
