//! What an agent tells without being asked.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::going_back::Found;
use crate::actionpoints::ActionpointId;
use crate::checks::OrderSample;
use crate::checks::{FindingKind, Findings};
use crate::debuginfo::{Language, MpiFlavour};
use crate::inspect::{FrameInfo, InspectError, Value};
use crate::mpi::RankMpiState;
use crate::mpi::replay::Difference;
use crate::protocol::stub::Hello;
use crate::pt_set::{Classes, IdSet, ProcessId, PtSet};
use crate::target::live::Exit;
use crate::target::{Pid, SignalInfo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    Halted,
    Breakpoints(Vec<ActionpointId>),
    Barrier(ActionpointId),
    /// With `is_last`, every member in its process is there.
    ThreadBarrier {
        id: ActionpointId,
        is_last: bool,
    },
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
    /// A watchpoint with `-read`.
    Read {
        id: ActionpointId,
        value: Value,
        language: Language,
    },
    /// The breakpoint of `catch throw`, and what is thrown if that is known.
    Thrown(ActionpointId, Option<String>),
    Stepped,
    /// With the instruction that is next.
    SteppedInstruction(String),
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
    /// An error that a check has found. The program can go on.
    Finding(FindingKind),
    /// A report of the sanitizer with this name.
    Sanitizer(String),
    /// An exception of Python's that nothing has caught, with the name of its class.
    Exception(String),
    /// It does not do what the recorded run did, or the first job of a comparison. It can go on.
    LeftRecording,
    /// The recorded run was ended here. It can go on.
    EndOfRecording,
}

/// A process on its way out after SIGKILL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastSeen {
    pub place: FrameInfo,
    /// The bytes that it had in memory then, and at most.
    pub resident: Option<u64>,
    pub peak: Option<u64>,
    /// The kernel of its node has killed a process for memory since the job started.
    pub has_node_run_out: bool,
}

impl Fault {
    /// As MPICH 5 has for a message that was never received. All the rank's communication is over by then.
    pub fn is_in_finalize(&self) -> bool {
        matches!(self, Self::MpiError(Some(call)) if call == "MPI_Finalize")
    }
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

    /// The breakpoints and watchpoints that have fired.
    pub fn fired(&self) -> &[ActionpointId] {
        match self {
            Self::Breakpoints(ids) => ids,
            Self::Watchpoint { id, .. } | Self::Read { id, .. } | Self::Thrown(id, _) => std::slice::from_ref(id),
            _ => &[],
        }
    }

    pub fn is_end_of_step(&self) -> bool {
        matches!(self, Self::Stepped | Self::SteppedInstruction(_) | Self::Returned { .. })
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
    /// That frame has called MPI, which has not returned.
    pub is_in_mpi: bool,
}

/// The state of the threads of processes that run, as it is after a change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ThreadStates {
    pub processes: IdSet,
    /// Their threads that stand still.
    pub still: PtSet,
    /// The numbers of their threads that have ended.
    pub ended: PtSet,
    /// Why some of those that stand still have just stopped.
    pub stops: Classes<Stop>,
    /// What `AgentRequest::HaltThreads` has asked for and is now done.
    pub halted: PtSet,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Notice {
    /// A stub came. It is held as process `first + rank`, unless that failed.
    Arrived {
        hello: Hello,
        pid: Pid,
        failure: Option<String>,
    },
    /// These now run their program.
    Started(IdSet),
    /// A process replaced its program with another.
    Replaced {
        process: ProcessId,
        executable: PathBuf,
    },
    /// This rank of a larger job is starting an MPI that its launcher does not serve.
    WrongMpi(ProcessId, MpiFlavour),
    /// This rank of a larger job finds that MPI_COMM_WORLD has size 1.
    Alone(ProcessId),
    /// It stays held, for this reason.
    Unstartable(ProcessId, String),
    /// A thread has come to a breakpoint with a count, and waits for `AgentRequest::Verdict`.
    Counted {
        process: ProcessId,
        id: ActionpointId,
    },
    /// It has made its last MPI call.
    Finalizing(ProcessId, Box<RankMpiState>),
    /// Some of its steps, for `--strict`.
    Order(Box<OrderSample>),
    /// The child waits for `AgentRequest::Adopt`.
    Forked {
        parent: ProcessId,
        pid: Pid,
        executable: PathBuf,
    },
    /// The stub of a child of MPI_Comm_spawn waits for `AgentRequest::Adopt` or `AgentRequest::Disown`.
    Spawned {
        hello: Hello,
        pid: Pid,
    },
    /// Such a child now runs its program.
    SpawnStarted {
        process: ProcessId,
        executable: PathBuf,
    },
    /// Once any thread of a process has been started or stopped alone, this follows each change but a whole stop.
    Threads(Box<ThreadStates>),
    /// Every thread of these processes stands still. The sets hold the threads that caused it.
    Stopped(Classes<Stop>),
    Exited(Classes<Exit>),
    Detached(IdSet),
    /// Whole lines, unless one is too long or the last. Counts against the output window, as `Logged` does.
    Output {
        process: ProcessId,
        stream: Stream,
        lines: Vec<u8>,
    },
    Logged {
        set: PtSet,
        id: ActionpointId,
        value: Result<Value, InspectError>,
        language: Language,
    },
    Findings(Box<Findings>),
    /// It waits there until `AgentRequest::StopAtEndOfRecording`.
    AtEndOfRecording(ProcessId),
    /// It comes before the stop for `Fault::LeftRecording`.
    Differs(Box<Difference>),
    /// With the cause. The process runs on.
    CannotRecord(ProcessId, String),
    Found(ProcessId, Box<Found>),
    /// It comes before the process's end.
    Killed(ProcessId, Box<LastSeen>),
    Warnings(Classes<String>),
    /// About no process in particular.
    Warning(String),
    /// How many bytes this agent has read for a request that is taking long, and its estimate of the total.
    Progress {
        request: u64,
        done: u64,
        total: u64,
    },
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
