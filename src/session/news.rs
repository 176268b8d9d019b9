//! What the session tells its observer.

use std::path::PathBuf;

use crate::actionpoints::ActionpointId;
use crate::debuginfo::Language;
use crate::inspect::{FrameInfo, InspectError, Value};
use crate::protocol::{Stop, Stream};
use crate::pt_set::PtSet;
use crate::target::Pid;
use crate::target::live::Exit;

/// In the order in which they are told when they happen to one process at once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ProcessEvent {
    Forked {
        child: u32,
        pid: Pid,
    },
    Replaced(PathBuf),
    BarrierSatisfied(ActionpointId, FrameInfo),
    Stopped(Stop),
    /// Stopped only by a stop set, or by another rank's failure.
    StoppedAlong(FrameInfo),
    Exited(Exit),
    /// By the user's `kill`.
    Killed,
    Detached,
    /// Its node was lost, and is back.
    Rejoined,
}

#[derive(Debug)]
pub enum SessionEvent {
    /// Merged over the ranks to which they happened at about the same time.
    Events(Vec<(PtSet, ProcessEvent)>),
    /// Whole lines of the program's own.
    Output {
        process: u32,
        stream: Stream,
        lines: Vec<u8>,
    },
    Logged {
        set: PtSet,
        id: ActionpointId,
        expression: String,
        value: Result<Value, InspectError>,
        language: Language,
    },
    /// A line from a launcher or a wrapper.
    Launcher(String),
    /// How many processes are running, stopped, and ready to run. It comes a few times a second at most.
    Census([u64; 3]),
    Warning(String),
    Error(String),
}

impl ProcessEvent {
    pub(super) fn order(&self) -> u8 {
        match self {
            Self::Rejoined | Self::Forked { .. } | Self::Replaced(_) => 0,
            Self::BarrierSatisfied(..) => 1,
            Self::Stopped(_) | Self::StoppedAlong(_) => 2,
            Self::Exited(_) | Self::Killed | Self::Detached => 3,
        }
    }
}
