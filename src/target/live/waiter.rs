//! The one place that waits for traced threads.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::kernel::{Kernel, Resume};
use super::status::Status;
use crate::os::OrLog;
use crate::target::Tid;

pub struct Waiter {
    kernel: &'static dyn Kernel,
    /// Taken from the kernel but not yet acted on.
    deferred: VecDeque<(Tid, Status)>,
    /// First stops of threads whose parents have not reported them yet.
    parked: HashMap<Tid, Status>,
    /// When to interrupt a thread, both ways round.
    interrupts: (HashMap<Tid, Instant>, BTreeSet<(Instant, Tid)>),
}

impl Waiter {
    pub fn new(kernel: &'static dyn Kernel) -> Self {
        Self { kernel, deferred: VecDeque::new(), parked: HashMap::new(), interrupts: Default::default() }
    }

    pub fn kernel(&self) -> &'static dyn Kernel {
        self.kernel
    }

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
        self.kernel.wait(tid, false)
    }

    /// Interrupts the threads whose time has come. Returns how soon to call this again.
    pub fn interrupt_overdue(&mut self) -> Option<Duration> {
        while let Some(&(time, tid)) = self.interrupts.1.first() {
            if let Some(left) = time.checked_duration_since(Instant::now()) {
                return Some(left);
            }
            self.cancel_interrupt(tid);
            self.kernel.interrupt(tid).or_log("interrupt a thread");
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
            Status::Ended(_) => {
                self.parked.remove(&tid);
            }
            Status::Exiting => {
                self.kernel.resume(Resume::Continue, tid, 0).or_log("resume a thread");
            }
            _ => {
                self.parked.insert(tid, status);
            }
        }
    }

    /// Only for a stop that comes without the program's help: a first stop, or the end of a step.
    pub(super) fn block_on(&mut self, tid: Tid) -> Option<Status> {
        self.parked.remove(&tid).or_else(|| self.kernel.wait(tid, true).map(|(_, status)| status))
    }

    pub(super) fn defer(&mut self, tid: Tid, status: Status) {
        self.deferred.push_back((tid, status));
    }

    pub(super) fn unpark(&mut self, tid: Tid) {
        self.deferred.extend(self.parked.remove(&tid).map(|status| (tid, status)));
    }
}
