//! Puts back what hpd's own traps and faults do to a program's signals.
//!
//! If an instruction raises a signal that is blocked or ignored, the kernel unblocks it and resets its action before it
//! tells the tracer. What they were before is known only from the calls that the owner reports here.

use std::collections::BTreeMap;
use std::mem::offset_of;

use super::Tracee;
use super::single_step::Injection;
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Pid, Signal, Target, Tid, procfs};

/// Those that hpd's traps, conditions, page watchpoints and floating-point traps raise.
const RAISED: [i32; 4] = [libc::SIGTRAP, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE];
const DEFAULT: u64 = libc::SIG_DFL as u64;
const IGNORE: u64 = libc::SIG_IGN as u64;
/// No thread can block the first two, and glibc keeps the others for itself.
const NEVER_BLOCKED: u64 = 1 << (libc::SIGKILL - 1) | 1 << (libc::SIGSTOP - 1) | 1 << 31 | 1 << 32;

#[derive(Clone, Copy)]
struct SignalAction {
    handler: u64,
    /// SA_RESETHAND.
    runs_once: bool,
    /// What is blocked besides while the handler runs.
    mask: u64,
}

/// The actions that are known not to be the default, by signal.
#[derive(Clone, Default)]
pub(super) struct Actions(BTreeMap<i32, SignalAction>);

impl Actions {
    /// Those that a program starts with.
    pub fn inherited(pid: Pid) -> Self {
        let (ignored, mut actions) = (procfs::ignored_signals(pid), Self::default());
        RAISED.into_iter().filter(|&it| ignored & Signal(it).bit() != 0).for_each(|it| actions.set(it, IGNORE, 0, 0));
        actions
    }

    fn set(&mut self, signal: i32, handler: u64, flags: u64, mask: u64) {
        let own = if flags as i32 & libc::SA_NODEFER == 0 { Signal(signal).bit() } else { 0 };
        let action = SignalAction { handler, runs_once: flags as i32 & libc::SA_RESETHAND != 0, mask: mask | own };
        if handler == DEFAULT {
            self.0.remove(&signal);
        } else {
            self.0.insert(signal, action);
        }
    }

    /// Whether `bit` was in a mask that is `present` without it, and that the program last set to `noted`.
    fn was_blocked(&self, bit: u64, noted: u64, present: u64) -> bool {
        let lacks_only_that = |mask: u64| mask & !present & !NEVER_BLOCKED == bit;
        // The other bits show that the thread is in a handler, or is one of the C library's, which block everything.
        let added = self.0.values().filter(|action| action.handler != IGNORE).map(|action| action.mask);
        let mut in_force = added.chain([u64::MAX]).filter(|mask| mask & !noted & !NEVER_BLOCKED & !bit != 0);
        lacks_only_that(noted) || in_force.any(lacks_only_that)
    }

    pub fn note_delivery(&mut self, signal: i32) {
        if self.0.get(&signal).is_some_and(|action| action.runs_once && action.handler != IGNORE) {
            self.0.remove(&signal);
        }
    }

    pub fn is_ignored(&self, signal: i32) -> bool {
        self.0.get(&signal).is_some_and(|action| action.handler == IGNORE)
    }
}

impl Tracee {
    /// The thread stands at the start of the C library's `sigaction`.
    pub fn note_sigaction(&mut self, tid: Tid) -> Option<()> {
        let registers = self.registers(tid).ok()?;
        let (signal, action) = (registers.argument(0) as i32, Address(registers.argument(1)));
        let fields = [0, offset_of!(libc::sigaction, sa_flags), offset_of!(libc::sigaction, sa_mask)];
        let [handler, flags, mask] = fields.map(|offset| self.read_word(action.plus(offset as i64)).ok());
        self.actions.set(Some(signal).filter(|it| (1..=libc::SIGRTMAX()).contains(it))?, handler?, flags?, mask?);
        Some(())
    }

    /// The same for `pthread_sigmask` and `sigprocmask`.
    pub fn note_sigmask(&mut self, tid: Tid) -> Option<()> {
        let (registers, present) = (self.registers(tid).ok()?, self.kernel.signal_mask(tid).ok()?);
        let mask = match (registers.argument(0) as i32, self.read_word(Address(registers.argument(1)))) {
            (libc::SIG_BLOCK, Ok(given)) => present | given,
            (libc::SIG_UNBLOCK, Ok(given)) => present & !given,
            (libc::SIG_SETMASK, Ok(given)) => given,
            _ => present,
        };
        self.threads.get_mut(&tid)?.signal_mask = Some(mask);
        Some(())
    }

    /// For when the calls are no longer reported.
    pub fn forget_signal_state(&mut self) {
        self.actions = Actions::default();
        self.threads.values_mut().for_each(|thread| thread.signal_mask = Some(0));
    }

    /// For when they were not reported from the start. Every thread must be stopped.
    pub fn read_signal_state(&mut self, waiter: &mut Waiter) {
        for tid in self.tids().collect::<Vec<_>>() {
            self.threads
                .get_mut(&tid)
                .into_iter()
                .for_each(|thread| thread.signal_mask = self.kernel.signal_mask(tid).ok());
        }
        let tid = self.any_tid();
        for signal in RAISED.into_iter().filter(|&signal| !procfs::has_default_action(tid, Signal(signal))) {
            if let Some([handler, flags, _, mask]) = self.action(tid, signal, waiter) {
                self.actions.set(signal, handler, flags, mask);
            }
        }
    }

    /// The kernel's `struct sigaction`.
    pub(super) fn action(&mut self, tid: Tid, signal: i32, waiter: &mut Waiter) -> Option<[u64; 4]> {
        self.inject_with_words(
            tid,
            (libc::SYS_rt_sigaction, Injection::Step),
            [0; 4],
            |at| [signal as u64, 0, at, 8, 0, 0],
            waiter,
        )
    }

    /// The function that a stopped thread would enter for `signal`, if that can be found out.
    pub fn handler(&mut self, tid: Tid, signal: Signal, waiter: &mut Waiter) -> Option<Address> {
        // A stack that has overflowed has no room for the answer.
        let noted = self.actions.0.get(&signal.0).map(|action| action.handler);
        self.action(tid, signal.0, waiter).map(|action| action[0]).or(noted).map(Address)
    }

    /// Call when a thread has stopped for a signal that an instruction raised only because of hpd.
    pub(super) fn undo_forced_signal(&mut self, tid: Tid, signal: Signal, waiter: &mut Waiter) -> Option<()> {
        let thread = self.threads.get_mut(&tid).filter(|thread| !thread.is_vfork_child)?;
        let (noted, present) = (thread.signal_mask.unwrap_or(0), self.kernel.signal_mask(tid).ok()?);
        // Any step of hpd's would reset that again, so it is left until the thread is resumed.
        thread.must_ignore_trap = self.actions.is_ignored(libc::SIGTRAP);
        let handler = self.actions.0.get(&signal.0).map(|action| action.handler);
        let handler = handler.filter(|&handler| (signal.0, handler) != (libc::SIGTRAP, IGNORE));
        let lost = handler.filter(|_| procfs::has_default_action(tid, signal));
        if self.actions.was_blocked(signal.bit(), noted, present) || lost.is_some_and(|handler| handler != IGNORE) {
            self.kernel.set_signal_mask(tid, present | signal.bit()).ok()?;
        }
        let (handler, [_, flags, restorer, mask]) = (lost?, self.action(tid, signal.0, waiter)?);
        let arguments = |at| [signal.0 as u64, at, 0, 8, 0, 0];
        self.inject_with_words(
            tid,
            (libc::SYS_rt_sigaction, Injection::Step),
            [handler, flags, restorer, mask],
            arguments,
            waiter,
        )
        .map(drop)
    }

    /// Whether a SIGTRAP that the program has sent itself can have come only because a trap unblocked it. The kernel
    /// queues no second one, so it then stands for both.
    pub(super) fn was_trap_signal_blocked(&self, tid: Tid) -> bool {
        let noted = self.threads.get(&tid).and_then(|thread| thread.signal_mask).unwrap_or(0);
        self.kernel
            .signal_mask(tid)
            .is_ok_and(|present| self.actions.was_blocked(Signal(libc::SIGTRAP).bit(), noted, present))
    }

    /// Call last before a thread that has taken one of hpd's traps is resumed.
    pub(super) fn ignore_trap_again(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<()> {
        let thread = self.threads.get_mut(&tid)?;
        let is_due = std::mem::take(&mut thread.must_ignore_trap);
        if is_due && thread.signal == 0 && thread.registers.system_call().is_none() {
            let (words, arguments) = ([IGNORE, 0, 0, 0], |at| [libc::SIGTRAP as u64, at, 0, 8, 0, 0]);
            self.inject_with_words(tid, (libc::SYS_rt_sigaction, Injection::NoTrap), words, arguments, waiter)?;
        }
        Some(())
    }
}
