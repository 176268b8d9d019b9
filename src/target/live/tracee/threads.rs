//! The threads of one process, indexed by state so that one event costs the same however many there are.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::handler_returns::UnfinishedArrivals;
use crate::os::OrLog;
use crate::target::arch::{ExtendedRegisters, FloatRegisters, Registers};
use crate::target::live::kernel::{Kernel, RawSignal};
use crate::target::{Address, SystemCall, Tid};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Motion {
    #[default]
    Running,
    /// A stop is on its way.
    Stopping,
    Stopped,
}

/// Work for which every other thread must stand still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ExclusiveStep {
    /// Run one instruction in place, with no trap on it and no pages protected.
    Step,
    /// The same, for an instruction that faulted on a protected page at this address.
    Write(Address),
    /// The same, for one that debug registers have stopped before it ran. There is a bit for each of their slots.
    Watched(u64),
    /// The same, with floating-point traps masked.
    StepMasked,
    /// The same, with the page at this address open, which the process itself has protected.
    Unprotected { address: Address, stays_open: bool },
    /// Enter a signal handler, whose frame may lie on a protected page.
    EnterHandler,
}

/// A sleep that is to say on a protected page how much of it is left. hpd says so in the kernel's place, so that the
/// other threads' writes are still caught meanwhile.
#[derive(Clone, Copy)]
pub(super) struct Sleep {
    /// Which argument points to the place.
    pub argument: usize,
    pub remainder: Address,
    pub end: Instant,
}

/// A call that has been started again. The thread's calls are traced until it ends, to tell it from the next one.
#[derive(Clone, Copy)]
pub(super) struct TimedCall {
    pub call: SystemCall,
    pub first_stop: Instant,
    /// With the error. It is worked out when the thread is resumed.
    pub deadline: Option<(Instant, i32)>,
}

/// An interrupted call whose restart hpd has taken over from the kernel.
#[derive(Clone, Copy)]
pub(super) struct OwnRestart {
    pub pc: Address,
    /// The kernel had ended it with EINTR, as any handler does.
    pub is_always_ended: bool,
}

/// All that a thread was before a call.
pub(super) struct Suspended {
    pub thread: Thread,
    pub floats: FloatRegisters,
    pub extended: Option<ExtendedRegisters>,
    pub mask: u64,
    pub signal: Option<RawSignal>,
    /// The call has made a timed wait of its own.
    pub has_lost_restart: bool,
}

#[derive(Default)]
pub(super) struct Thread {
    pub motion: Motion,
    /// Valid while stopped, and written back on resuming if they changed.
    pub registers: Registers,
    pub registers_changed: bool,
    /// The signal to deliver on resuming, or 0.
    pub signal: i32,
    /// The mask that the program last gave it, as far as hpd has seen.
    pub signal_mask: Option<u64>,
    /// A trap of hpd's has made SIGTRAP take its default action.
    pub must_ignore_trap: bool,
    /// Floating-point flags that were cleared to find out which of them a trap is for.
    pub hidden_flags: u32,
    /// It is not resumed with the others.
    pub is_kept: bool,
    pub is_group_stopped: bool,
    /// Stopped in the middle of a system call, where its registers are not final.
    pub is_inside_call: bool,
    /// Between the two stops of a traced system call.
    pub has_entered_call: bool,
    /// Stopped at a system call, where the kernel hides one of its registers.
    pub has_hidden_register: bool,
    pub own_restart: Option<OwnRestart>,
    /// It was last resumed so that it stops at each system call.
    pub were_calls_traced: bool,
    /// So many more must be seen.
    pub calls_to_trace: u32,
    /// The address whose trap it has already taken, and so must pass.
    pub arrived_at: Option<Address>,
    pub unfinished_arrivals: UnfinishedArrivals,
    pub exclusive_step: Option<ExclusiveStep>,
    /// A vfork child, which shares our memory and so our traps. It passes them silently.
    pub is_vfork_child: bool,
    /// The version of the debug registers and floating-point masks that it has.
    pub settings: u32,
    /// A system call that was skipped at its entry, to be run again with no pages protected.
    pub skipped_call: Option<i64>,
    pub has_pages_open: bool,
    pub timed_call: Option<TimedCall>,
    pub sleep: Option<Sleep>,
    /// The last call that the kernel was to resume by its own record. Once it has, the registers no longer name it.
    pub resumable_call: Option<i64>,
    /// What it was before the user's call, while that runs.
    pub suspended: Option<Box<Suspended>>,
}

impl Thread {
    pub fn move_to(&mut self, pc: Address) {
        self.registers.set_pc(pc);
        self.registers_changed = true;
    }

    /// Call before it enters a handler from the trap that it has taken.
    pub fn suspend_arrival(&mut self) {
        self.unfinished_arrivals.suspend(&self.registers);
    }

    /// Call at the exit of each system call.
    pub fn resume_arrival(&mut self) {
        if self.unfinished_arrivals.has_returned(&self.registers) {
            self.arrived_at = Some(self.registers.pc());
        }
    }

    pub fn flush_registers(&mut self, kernel: &dyn Kernel, tid: Tid) {
        if std::mem::take(&mut self.registers_changed) {
            kernel.set_registers(tid, &self.registers).or_log("set registers");
        }
    }

    /// Whether hpd must see its system calls even though no memory is watched.
    pub fn needs_calls_traced(&self) -> bool {
        self.timed_call.is_some()
            || self.calls_to_trace > 0
            || self.sleep.is_some()
            || !self.unfinished_arrivals.is_empty()
            || self.may_lose_restart()
    }
}

/// vfork children are only in the last two.
#[derive(Default)]
pub(super) struct Index {
    /// With each one's `Thread::settings`.
    pub running: BTreeMap<Tid, u32>,
    /// The same, by those.
    pub by_settings: BTreeSet<(u32, Tid)>,
    pub stopping: BTreeSet<Tid>,
    pub with_exclusive_step: BTreeSet<Tid>,
    /// Stopped where they can stay.
    pub at_rest: BTreeSet<Tid>,
    /// Stopped where they cannot: vfork children, and threads inside a system call.
    pub passing: BTreeSet<Tid>,
    /// Stopped, and not kept.
    pub stopped: BTreeSet<Tid>,
}

#[derive(Default)]
pub(super) struct Threads {
    /// Boxed, since a node has room for eleven and most processes have one.
    all: BTreeMap<Tid, Box<Thread>>,
    /// Those that may have changed since they were indexed.
    touched: BTreeSet<Tid>,
    index: Index,
}

impl Index {
    fn update(&mut self, tid: Tid, thread: Option<&Thread>) {
        let own = thread.filter(|thread| !thread.is_vfork_child);
        let is = |thread: Option<&Thread>, motion| thread.is_some_and(|thread| thread.motion == motion);
        if let Some(settings) = self.running.remove(&tid) {
            self.by_settings.remove(&(settings, tid));
        }
        if let Some(running) = own.filter(|_| is(own, Motion::Running)) {
            self.running.insert(tid, running.settings);
            self.by_settings.insert((running.settings, tid));
        }
        let is_at_rest = is(own.filter(|it| !it.is_inside_call && !it.has_hidden_register), Motion::Stopped);
        for (set, is_member) in [
            (&mut self.stopping, is(own, Motion::Stopping)),
            (&mut self.with_exclusive_step, own.is_some_and(|it| it.exclusive_step.is_some() && !it.is_kept)),
            (&mut self.at_rest, is_at_rest),
            (&mut self.passing, is(thread, Motion::Stopped) && !is_at_rest),
            (&mut self.stopped, is(thread.filter(|thread| !thread.is_kept), Motion::Stopped)),
        ] {
            if is_member {
                set.insert(tid);
            } else {
                set.remove(&tid);
            }
        }
    }
}

impl Threads {
    pub fn index(&mut self) -> &Index {
        while let Some(tid) = self.touched.pop_first() {
            self.index.update(tid, self.all.get(&tid).map(Box::as_ref));
        }
        &self.index
    }

    pub fn get(&self, tid: &Tid) -> Option<&Thread> {
        self.all.get(tid).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, tid: &Tid) -> Option<&mut Thread> {
        self.touched.insert(*tid);
        self.all.get_mut(tid).map(Box::as_mut)
    }

    pub fn insert(&mut self, tid: Tid, thread: Thread) {
        self.touched.insert(tid);
        self.all.insert(tid, thread.into());
    }

    pub fn remove(&mut self, tid: &Tid) -> Option<Thread> {
        self.touched.insert(*tid);
        self.all.remove(tid).map(|thread| *thread)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Tid, &Thread)> {
        self.all.iter().map(|(&tid, thread)| (tid, thread.as_ref()))
    }

    pub fn values(&self) -> impl Iterator<Item = &Thread> {
        self.all.values().map(Box::as_ref)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Thread> {
        self.touched.extend(self.all.keys());
        self.all.values_mut().map(Box::as_mut)
    }
}
