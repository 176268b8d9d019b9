//! What the session asks of an agent. A request names a set.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::LaunchId;
use crate::actionpoints::Actionpoint;
use crate::debuginfo::Location;
use crate::inspect::expr::Source;
use crate::mpi::RankVariables;
use crate::mpi::trace::Tracing;
use crate::pbs::JobEnvironment;
use crate::pt_set::{IdSet, PtSet};
use crate::target::{Signal, Tid};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Gives the name of the socket for stubs.
    Listen,
    /// The agent removes this directory when it ends, in case the session could not.
    Own(PathBuf),
    /// These processes run this program. Replies with whether it has debug information.
    Load {
        processes: IdSet,
        executable: PathBuf,
        libraries: Vec<PathBuf>,
    },
    /// Stubs of this launch are welcome; rank r becomes process `first + r`.
    Expect {
        launch: LaunchId,
        first: u32,
    },
    /// Lets the launch's stubs run the program: those that are waiting, and those that come later.
    Release {
        launch: LaunchId,
        start: Box<Start>,
    },
    /// Stubs of this launch are no longer welcome.
    Abandon(LaunchId),
    /// `taken` are the process ids in use. A process gets its rank as its id if that is free.
    Attach {
        pids: Vec<Tid>,
        variables: RankVariables,
        taken: IdSet,
    },
    OpenCores {
        paths: Vec<PathBuf>,
        executable: Option<PathBuf>,
        variables: RankVariables,
        taken: IdSet,
    },
    /// Gives an id to the child that `Notice::Forked` announced.
    Adopt {
        pid: Tid,
        process: u32,
    },
    Resume(IdSet),
    /// Like the next two, this returns at once; a notice follows for each process.
    Halt(IdSet),
    Kill(IdSet),
    Detach(IdSet),
    Step {
        set: PtSet,
        kind: StepKind,
        count: u32,
    },
    Inspect {
        set: PtSet,
        each_thread: bool,
        question: Question,
    },
    Assign {
        set: PtSet,
        each_thread: bool,
        text: String,
        force: bool,
    },
    Threads(IdSet),
    /// Replies once they stand still. No notice follows, and they go on at `Unpause`.
    Pause(IdSet),
    Unpause,
    /// Gives the running processes that have been in one MPI call for a while.
    Stalled,
    /// Of those that stand still.
    MpiState(IdSet),
    /// Of running ones too, without stopping them. Theirs have no lines and err towards waiting, so they prove nothing.
    RoughMpiState(IdSet),
    /// Writes a core file. Another node keeps it in a file of its own instead, and replies with its size.
    Save {
        process: u32,
        path: PathBuf,
        is_full: bool,
    },
    /// The next part of that file.
    Fetch {
        process: u32,
    },
    /// Answers `Notice::Counted`.
    Verdict {
        process: u32,
        fires: bool,
    },
    /// Adds or replaces an actionpoint. One with an empty trigger set is deleted.
    Define(Box<Actionpoint>),
    Usage(IdSet),
    Configure(Policy),
    /// Queues bytes for a process's standard input; `None` closes it. Replies with how many are waiting.
    Input {
        process: u32,
        bytes: Option<Vec<u8>>,
    },
    /// Sends output that has no newline yet, such as a prompt.
    FlushOutput(u32),
    /// Sends it to each launched process.
    PassSignal(Signal),
}

impl Request {
    /// Whether a node that has missed it must still get it.
    pub fn is_lasting(&self) -> bool {
        let is_question = matches!(self, Self::Inspect { .. } | Self::Threads(_) | Self::Usage(_) | Self::MpiState(_));
        let is_of_the_moment = matches!(
            self,
            Self::Stalled | Self::RoughMpiState(_) | Self::Pause(_) | Self::Unpause | Self::FlushOutput(_)
        );
        let has_failed =
            matches!(self, Self::Assign { .. } | Self::Attach { .. } | Self::Save { .. } | Self::Fetch { .. });
        !(is_question
            || is_of_the_moment
            || has_failed
            || matches!(self, Self::Input { bytes: Some(bytes), .. } if bytes.is_empty()))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub arguments: Option<Vec<Vec<OsString>>>,
    /// Each value goes after a colon at the end of what the rank would have had.
    pub additions: Vec<(OsString, OsString)>,
    /// The file to preload.
    pub recorder: Option<PathBuf>,
    pub tracing: Option<Tracing>,
    pub pbs: Option<JobEnvironment>,
    pub input: Input,
    pub output: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    #[default]
    Nothing,
    /// Read by rank 0.
    File(PathBuf),
    /// Sent by `Request::Input`, to rank 0 or to any rank.
    Typed { to_any_rank: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// Signals that stop the job.
    pub caught: BTreeSet<Signal>,
    /// One that goes to a handler in the program's own code does not, since it may recover; any that would kill does.
    pub is_unattended: bool,
    pub traps_nan: bool,
    pub follows_fork: bool,
    pub compiles_conditions: bool,
    /// The job has several nodes, so no agent can tell which arrival is the one that `-count` means.
    pub counts_centrally: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            caught: Signal::FATAL.into(),
            is_unattended: false,
            traps_nan: false,
            follows_fork: false,
            compiles_conditions: true,
            counts_centrally: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepKind {
    Into,
    Over,
    Finish,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    Print {
        expression: Source,
        as_text: bool,
    },
    Test(Source),
    Statistics(Source),
    Plot(Source),
    Locals,
    Backtrace {
        limit: usize,
        unfolded: bool,
        with_arguments: bool,
    },
    What {
        expression: Source,
        everywhere: bool,
    },
    /// Moves the current frame outward by this many, or not at all, and gives it.
    Frame(i64),
    Locate(Location),
    Arming {
        expression: Source,
        length: Option<u64>,
    },
    Complete {
        /// The expression whose member is being typed.
        owner: Option<String>,
        prefix: String,
        locations: bool,
    },
}

impl Question {
    /// Whether it can be answered from the program's files alone.
    pub fn needs_no_frame(&self) -> bool {
        matches!(self, Self::Locate(_) | Self::What { .. } | Self::Arming { .. } | Self::Complete { .. })
    }
}
