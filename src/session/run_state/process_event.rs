//! What can happen to a process.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::actionpoints::ActionpointId;
use crate::inspect::FrameInfo;
use crate::protocol::Stop;
use crate::pt_set::ProcessId;
use crate::target::Pid;
use crate::target::live::Exit;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ProcessEvent {
    Forked {
        child: ProcessId,
        pid: Pid,
    },
    Replaced(PathBuf),
    /// It is a child of MPI_Comm_spawn, and has started this program.
    Spawned(PathBuf),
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

impl ProcessEvent {
    /// Events that happen to one process at once are told in this order.
    pub(in crate::session) fn order(&self) -> u8 {
        match self {
            Self::Rejoined | Self::Forked { .. } | Self::Spawned(_) | Self::Replaced(_) => 0,
            Self::BarrierSatisfied(..) => 1,
            Self::Stopped(_) | Self::StoppedAlong(_) => 2,
            Self::Exited(_) | Self::Killed | Self::Detached => 3,
        }
    }
}
