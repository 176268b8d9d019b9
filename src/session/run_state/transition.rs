//! What the coordinator is told, and what it decides.

use super::process_event::ProcessEvent;
use crate::actionpoints::ActionpointId;
use crate::protocol::{Stop, ThreadStates};
use crate::pt_set::{Classes, IdSet, ProcessId, PtSet};
use crate::target::live::Exit;

#[derive(Debug)]
pub enum Transition {
    /// Their stubs are about to be released.
    Launched(IdSet),
    /// They now run their programs.
    Started(IdSet),
    /// Their launch failed, so they are ready again.
    NotLaunched(IdSet),
    /// They count as running until their agent tells where they stop.
    Attached(IdSet),
    CoresOpened(IdSet),
    Forked {
        parent: ProcessId,
        child: ProcessId,
    },
    /// A child of MPI_Comm_spawn has come as a stub.
    Spawned(ProcessId),
    /// They are about to be resumed or stepped.
    Resumed(IdSet),
    /// Their step could not start.
    NotResumed(IdSet),
    /// By the user, and of exactly these threads.
    Halt(PtSet),
    /// The user's `hold`, or `release`.
    Hold {
        threads: PtSet,
        is_held: bool,
    },
    Threads(Box<ThreadStates>),
    Kill(IdSet),
    /// Kills the ranks of a launch that has gone wrong.
    Abort(IdSet),
    Stopped(Classes<Stop>),
    Exited(Classes<Exit>),
    Detached(IdSet),
    ActionpointsChanged,
    NodeLost(IdSet),
    NodeBack(IdSet),
    NodeGivenUp(IdSet),
    AgentLost,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Halt(IdSet),
    HaltThreads(PtSet),
    /// A breakpoint or a watchpoint has stopped these threads.
    Fired(ActionpointId, PtSet),
    Kill(IdSet),
    Report(PtSet, Box<ProcessEvent>),
    /// These members have ended, so the barrier no longer waits for them.
    BarrierShrank(ActionpointId, IdSet),
}
