//! Puts back what hpd's own traps and faults do to a program's signals.
//!
//! If an instruction raises a signal that is blocked or ignored, the kernel unblocks it and resets its action before it
//! tells the tracer. What they were before is known only from the calls that the owner reports here.

use std::collections::BTreeMap;

use super::sys;
use super::tracee::Tracee;
use super::waiter::Waiter;
use crate::target::{Address, Signal, Target, Tid, procfs};

/// Those that hpd's traps, conditions, page watchpoints and floating-point traps raise.
const RAISED: [i32; 4] = [libc::SIGTRAP, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE];
const DEFAULT: u64 = libc::SIG_DFL as u64;
const IGNORE: u64 = libc::SIG_IGN as u64;
/// No thread can block the first two, and glibc keeps the others for itself.
const NEVER_BLOCKED: u64 = 1 << (libc::SIGKILL - 1) | 1 << (libc::SIGSTOP - 1) | 1 << 31 | 1 << 32;

#[derive(Clone, Copy)]
struct Action {
    handler: u64,
    /// SA_RESETHAND.
    runs_once: bool,
}

/// The actions that are known not to be the default, by signal.
#[derive(Clone, Default)]
pub(super) struct Actions(BTreeMap<i32, Action>);

impl Actions {
    fn set(&mut self, signal: i32, handler: u64, flags: u64) {
        let action = Action { handler, runs_once: flags as i32 & libc::SA_RESETHAND != 0 };
        _ = if handler == DEFAULT { self.0.remove(&signal) } else { self.0.insert(signal, action) };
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
        let flags = action.plus(std::mem::offset_of!(libc::sigaction, sa_flags) as i64);
        let (handler, flags) = (self.read_word(action).ok()?, self.read_word(flags).ok()?);
        (1..libc::SIGRTMIN()).contains(&signal).then(|| self.actions.set(signal, handler, flags))
    }

    /// The same for `pthread_sigmask` and `sigprocmask`.
    pub fn note_sigmask(&mut self, tid: Tid) -> Option<()> {
        let (registers, present) = (self.registers(tid).ok()?, sys::signal_mask(tid).ok()?);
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
            self.threads.get_mut(&tid).into_iter().for_each(|thread| thread.signal_mask = sys::signal_mask(tid).ok());
        }
        let tid = self.any_tid();
        for signal in RAISED.into_iter().filter(|&signal| !procfs::has_default_action(tid, Signal(signal))) {
            if let Some([handler, flags, ..]) = self.action(tid, signal, waiter) {
                self.actions.set(signal, handler, flags);
            }
        }
    }

    /// The kernel's `struct sigaction`.
    fn action(&mut self, tid: Tid, signal: i32, waiter: &mut Waiter) -> Option<[u64; 4]> {
        self.inject_with_words(tid, libc::SYS_rt_sigaction, [0; 4], |at| [signal as u64, 0, at, 8, 0, 0], waiter)
    }

    /// The function that a stopped thread would enter for `signal`, if that can be found out.
    pub fn handler(&mut self, tid: Tid, signal: Signal, waiter: &mut Waiter) -> Option<Address> {
        // A stack that has overflowed has no room for the answer.
        let noted = self.actions.0.get(&signal.0).map(|action| action.handler);
        self.action(tid, signal.0, waiter).map(|action| action[0]).or(noted).map(Address)
    }

    /// Call when a thread has stopped for a signal that an instruction raised only because of hpd.
    pub(super) fn undo_forced_signal(&mut self, tid: Tid, signal: Signal, waiter: &mut Waiter) -> Option<()> {
        let thread = self.threads.get(&tid).filter(|thread| !thread.is_guest)?;
        let noted_mask = thread.signal_mask.unwrap_or(0) & !NEVER_BLOCKED;
        // Making the call would raise SIGTRAP once more. So that one is dropped for the program when it comes instead.
        let handler = self.actions.0.get(&signal.0).map(|action| action.handler);
        let handler = handler.filter(|&handler| (signal.0, handler) != (libc::SIGTRAP, IGNORE));
        let lost = handler.filter(|_| procfs::has_default_action(tid, signal));
        if lost.is_none() && noted_mask & signal.bit() == 0 {
            return None;
        }
        // A handler's mask adds to the noted one. If other bits are gone, something has replaced it unseen.
        let present = sys::signal_mask(tid).ok()?;
        if noted_mask & !present == signal.bit() || lost.is_some_and(|handler| handler != IGNORE) {
            sys::set_signal_mask(tid, present | signal.bit()).ok()?;
        }
        let (handler, [_, flags, restorer, mask]) = (lost?, self.action(tid, signal.0, waiter)?);
        let arguments = |at| [signal.0 as u64, at, 0, 8, 0, 0];
        self.inject_with_words(tid, libc::SYS_rt_sigaction, [handler, flags, restorer, mask], arguments, waiter)
            .map(drop)
    }
}
