//! The one place that waits for traced threads.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::sys::{self, Resume};
use crate::target::{Signal, Tid};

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
    /// How a thread that has stopped with `Exiting` is going to end.
    pub(super) fn coming_exit(tid: Tid) -> Option<Exit> {
        let raw = nix::sys::ptrace::getevent(tid.into()).ok()?;
        if let Self::Ended(exit) = Self::decode(raw as i32) { Some(exit) } else { None }
    }

    fn decode(raw: i32) -> Self {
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

#[derive(Default)]
pub struct Waiter {
    /// Taken from the kernel but not yet acted on.
    deferred: VecDeque<(Tid, Status)>,
    /// First stops of threads whose parents have not reported them yet.
    parked: HashMap<Tid, Status>,
    /// When to interrupt a thread, both ways round.
    interrupts: (HashMap<Tid, Instant>, BTreeSet<(Instant, Tid)>),
}

impl Waiter {
    pub fn next_deferred(&mut self) -> Option<(Tid, Status)> {
        self.deferred.pop_front()
    }

    /// Any thread's status. The kernel looks at every tracee for this, so prefer `poll`.
    pub fn poll_any_for(&mut self, patience: Duration) -> Option<(Tid, Status)> {
        let started = Instant::now();
        loop {
            match self.poll(Tid(-1)) {
                None if started.elapsed() < patience => std::thread::yield_now(),
                found => return found,
            }
        }
    }

    pub fn poll(&mut self, tid: Tid) -> Option<(Tid, Status)> {
        sys::wait(tid, false).map(|(tid, raw)| (tid, Status::decode(raw)))
    }

    /// Interrupts the threads whose time has come. Returns how soon to call this again.
    pub fn interrupt_overdue(&mut self) -> Option<Duration> {
        while let Some(&(time, tid)) = self.interrupts.1.first() {
            if let Some(left) = time.checked_duration_since(Instant::now()) {
                return Some(left);
            }
            self.cancel_interrupt(tid);
            // It fails only for a thread that has ended.
            _ = nix::sys::ptrace::interrupt(tid.into());
        }
        None
    }

    pub(super) fn interrupt_at(&mut self, tid: Tid, time: Instant) {
        self.cancel_interrupt(tid);
        self.interrupts.0.insert(tid, time);
        self.interrupts.1.insert((time, tid));
    }

    pub(super) fn cancel_interrupt(&mut self, tid: Tid) {
        if let Some(time) = self.interrupts.0.remove(&tid) {
            self.interrupts.1.remove(&(time, tid));
        }
    }

    /// Deals with a thread that no tracee knows: one born a moment ago, or one that is dying.
    pub fn stray(&mut self, tid: Tid, status: Status) {
        match status {
            Status::Ended(_) => _ = self.parked.remove(&tid),
            Status::Exiting => _ = sys::resume(Resume::Continue, tid, 0),
            _ => _ = self.parked.insert(tid, status),
        }
    }

    /// Only for a stop that comes without the program's help: a first stop, or the end of a step.
    pub(super) fn block_on(&mut self, tid: Tid) -> Option<Status> {
        self.parked.remove(&tid).or_else(|| sys::wait(tid, true).map(|(_, raw)| Status::decode(raw)))
    }

    pub(super) fn defer(&mut self, tid: Tid, status: Status) {
        self.deferred.push_back((tid, status));
    }

    pub(super) fn unpark(&mut self, tid: Tid) {
        self.deferred.extend(self.parked.remove(&tid).map(|status| (tid, status)));
    }
}
