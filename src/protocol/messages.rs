//! Between the session and an agent. A request names a set; a reply has each distinct answer once.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::stub::Hello;
use crate::actionpoints::{Actionpoint, ActionpointId, Arming, Located};
use crate::debuginfo::{Language, Location, MpiFlavour};
use crate::expr::Source;
use crate::inspect::{Backtrace, Declaration, FrameInfo, InspectError, Plot, Statistics, Value};
use crate::mpi::{RankVariables, Survey};
use crate::pbs::JobEnvironment;
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::target::live::{Exit, Mechanism};
use crate::target::{Signal, SignalInfo, Tid};
use crate::trace::Tracing;

/// One start of one launcher.
pub type LaunchId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// The reply carries the same number.
    Request(u64, Request),
    /// This many bytes of program output have been shown, so more may be sent.
    Shown(usize),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromAgent {
    Reply(u64, Reply),
    Notice(Notice),
}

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
    Survey(IdSet),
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
    Tallies(IdSet),
    Configure(Policy),
    /// Queues bytes for a process's standard input; `None` closes it. Replies with how many are waiting.
    Input {
        process: u32,
        bytes: Option<Vec<u8>>,
    },
    /// Sends output that has no newline yet, such as a prompt.
    FlushOutput(u32),
}

impl Request {
    /// Whether a node that has missed it must still get it.
    pub fn is_lasting(&self) -> bool {
        let is_question = matches!(self, Self::Inspect { .. } | Self::Threads(_) | Self::Tallies(_) | Self::Survey(_));
        let is_of_the_moment = matches!(self, Self::Stalled | Self::Pause(_) | Self::Unpause | Self::FlushOutput(_));
        let has_failed =
            matches!(self, Self::Assign { .. } | Self::Attach { .. } | Self::Save { .. } | Self::Fetch { .. });
        !(is_question
            || is_of_the_moment
            || has_failed
            || matches!(self, Self::Input { bytes: Some(bytes), .. } if bytes.is_empty()))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Reply {
    #[default]
    Done,
    Bytes(Vec<u8>),
    Failed(String),
    Text(String),
    Truth(bool),
    Count(usize),
    Answers(Answers),
    Processes(IdSet),
    Surveys(Vec<(u32, Survey)>),
    Adopted {
        processes: Vec<Adopted>,
        errors: Vec<String>,
        warnings: Vec<String>,
    },
    /// The numbered threads, and the kernel's ids of the MPI library's own.
    Threads {
        numbered: PtSet,
        hidden: Vec<(u32, Tid)>,
    },
    Tallies(BTreeMap<ActionpointId, Tally>),
}

pub type Answers = Classes<Result<Answer, InspectError>>;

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

#[derive(Debug, Serialize, Deserialize)]
pub struct Adopted {
    pub process: u32,
    pub pid: Tid,
    pub rank: Option<u32>,
    pub executable: PathBuf,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub hits: u64,
    /// How a watchpoint is armed, in any of the processes.
    pub mechanisms: BTreeSet<Mechanism>,
    pub paths: BTreeSet<ConditionPath>,
}

/// Where a breakpoint's condition is tested. In all but the first case the thread traps, and the agent interprets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ConditionPath {
    Compiled,
    NoTerm,
    NoRoom,
    SwitchedOff,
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

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Value(Value, Language),
    Truth(bool),
    Statistics(Box<Statistics>),
    Plot(Plot),
    Locals(Vec<(String, Value)>, Language),
    Backtrace(Backtrace, Language),
    Declarations(Vec<Declaration>),
    Frame { number: usize, frame: FrameInfo, was_clamped: bool },
    Located(Located),
    Arming(Arming),
    Names(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    Halted,
    Breakpoints(Vec<ActionpointId>),
    Barrier(ActionpointId),
    /// Its condition could not be evaluated.
    BadCondition(ActionpointId, String),
    /// `path` leads to the part that changed.
    Watchpoint {
        id: ActionpointId,
        path: String,
        old: Value,
        new: Value,
        language: Language,
    },
    Stepped,
    Returned {
        from: String,
        value: Option<(Value, Language)>,
    },
    /// Stops the whole job.
    Failed(Failure),
}

/// Snapshots store this and `Fault` as JSON, so nothing in them may be renamed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Failure {
    pub fault: Fault,
    /// What the library that failed said about it.
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fault {
    Signal(SignalInfo),
    /// MPI_Abort, with its code.
    Abort(i32),
    /// A fatal error, with the call in which it was found.
    MpiError(Option<String>),
    /// A run-time error or ERROR STOP, with the status that the program is about to exit with.
    FortranError(i32),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { fault, message: None }
    }
}

impl Cause {
    pub fn signal(info: SignalInfo) -> Self {
        Self::Failed(Fault::Signal(info).into())
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failed(failure) = self { Some(failure) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stop {
    pub cause: Cause,
    /// The innermost frame of the user's own.
    pub frame: FrameInfo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Notice {
    /// A stub came. It is held as process `first + rank`, unless that failed.
    Arrived {
        hello: Hello,
        pid: Tid,
        failure: Option<String>,
    },
    /// These now run their program.
    Started(IdSet),
    /// A process replaced its program with another.
    Replaced {
        process: u32,
        executable: PathBuf,
    },
    MpiLoaded {
        process: u32,
        flavour: MpiFlavour,
        links_pmix: bool,
    },
    /// This rank of a larger job finds that MPI_COMM_WORLD has size 1.
    Alone(u32),
    /// It stays held, for this reason.
    Unstartable(u32, String),
    /// A thread has come to a breakpoint with a count, and waits for `Request::Verdict`.
    Counted {
        process: u32,
        id: ActionpointId,
    },
    /// It has made its last MPI call.
    Finalizing(u32, Box<Survey>),
    /// The child waits for `Request::Adopt`.
    Forked {
        parent: u32,
        pid: Tid,
        executable: PathBuf,
    },
    /// Every thread of these processes stands still. The sets hold the threads that caused it.
    Stopped(Classes<Stop>),
    Exited(Classes<Exit>),
    Detached(IdSet),
    /// Whole lines, unless one is too long or the last. Counts against the output window, as `Logged` does.
    Output {
        process: u32,
        stream: Stream,
        lines: Vec<u8>,
    },
    Logged {
        set: PtSet,
        id: ActionpointId,
        value: Result<Value, InspectError>,
        language: Language,
    },
    Warnings(Classes<String>),
}

impl Notice {
    /// What the session acknowledges with `ToAgent::Shown`.
    pub fn window_share(&self) -> usize {
        match self {
            Self::Output { lines, .. } => lines.len(),
            Self::Logged { .. } => 256,
            _ => 0,
        }
    }
}
