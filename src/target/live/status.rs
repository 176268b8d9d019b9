//! What the kernel reports about a traced thread.

use serde::{Deserialize, Serialize};

use crate::target::Signal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    Killed(Signal),
}

impl Exit {
    pub fn may_be_from_launcher(self) -> bool {
        matches!(self, Self::Killed(Signal(libc::SIGKILL | libc::SIGTERM)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ended(Exit),
    /// About to receive this signal.
    Signal(i32),
    /// Interrupted, newly born, or woken from a job-control stop.
    Paused,
    /// Stopped by job control.
    GroupStop,
    SystemCall,
    /// Made a thread or a process.
    Cloned,
    Exec,
    Exiting,
}

impl Status {
    pub(super) fn decode(raw: i32) -> Self {
        if libc::WIFEXITED(raw) {
            return Self::Ended(Exit::Status(libc::WEXITSTATUS(raw)));
        }
        if libc::WIFSIGNALED(raw) {
            return Self::Ended(Exit::Killed(Signal(libc::WTERMSIG(raw))));
        }
        match (raw >> 16, libc::WSTOPSIG(raw)) {
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Self::Paused,
            (libc::PTRACE_EVENT_STOP, _) => Self::GroupStop,
            (libc::PTRACE_EVENT_CLONE | libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK, _) => Self::Cloned,
            (libc::PTRACE_EVENT_EXEC, _) => Self::Exec,
            (libc::PTRACE_EVENT_EXIT, _) => Self::Exiting,
            (_, signal) if signal == libc::SIGTRAP | 0x80 => Self::SystemCall,
            (_, signal) => Self::Signal(signal),
        }
    }
}
