//! Decides whether a signal stops the job.

use super::outbox::Outbox;
use super::process::Process;
use super::rules::Rules;
use crate::debuginfo::Origin;
use crate::protocol::Cause;
use crate::target::live::Waiter;
use crate::target::{Signal, SignalInfo, Target, Tid, procfs};

const DEADLY_UNLESS_HANDLED: [i32; 6] =
    [libc::SIGPIPE, libc::SIGALRM, libc::SIGXCPU, libc::SIGXFSZ, libc::SIGUSR1, libc::SIGUSR2];

#[derive(Default)]
pub(super) struct Signals {
    /// A fatal one that was reported, and then went to a handler.
    handled_fatal: Option<Signal>,
    /// The user has been told that the program deals with one itself.
    has_spared: bool,
}

impl Process {
    pub fn on_signal(&mut self, tid: Tid, info: SignalInfo, rules: &Rules, waiter: &mut Waiter, outbox: &mut Outbox) {
        if info.is_floating_point_trap() && self.tracee.forgive_nan_trap(tid, info.code) {
            let top = self.seat.view(&self.tracee, tid).frames().next();
            if rules.policy.traps_nan
                && top.and_then(|top| top.mapped).is_some_and(|mapped| mapped.file.origin == Origin::User)
            {
                self.stop_for(tid, Cause::signal(info));
            }
            return;
        }
        let is_deadly =
            || DEADLY_UNLESS_HANDLED.contains(&info.signal.0) && procfs::has_default_action(tid, info.signal);
        if !self.has_program()
            || !(rules.policy.caught.contains(&info.signal) || rules.policy.is_unattended && is_deadly())
        {
            return;
        }
        let has_handler = procfs::has_handler(tid, info.signal);
        // An MPI library's handler prints a trace and raises the signal again. That is the same failure.
        if self.signals.handled_fatal.take() == Some(info.signal) && !has_handler {
            return;
        }
        let may_be_spared = has_handler && rules.policy.is_unattended && Signal::FATAL.contains(&info.signal);
        if may_be_spared && self.has_own_handler(tid, info.signal, waiter) {
            return self.mention_once(tid, info.signal, outbox);
        }
        self.signals.handled_fatal = has_handler.then_some(info.signal);
        // A trap that the program sets for a debugger is meant for us, unless it handles it itself.
        if info.signal.0 == libc::SIGTRAP && !has_handler {
            self.tracee.discard_signal(tid);
        }
        self.stop_for(tid, Cause::signal(info));
    }

    fn has_own_handler(&mut self, tid: Tid, signal: Signal, waiter: &mut Waiter) -> bool {
        let handler = self.tracee.handler(tid, signal, waiter);
        handler.and_then(|address| self.tracee.modules().own_line(address)).is_some()
    }

    fn mention_once(&mut self, tid: Tid, signal: Signal, outbox: &mut Outbox) {
        if !std::mem::replace(&mut self.signals.has_spared, true) {
            let line = self.seat.view(&self.tracee, tid).default_frame().and_then(|frame| frame.info().line);
            let place = line.map(|line| format!(" at {line}")).unwrap_or_default();
            outbox.warnings.add_process(self.seat.id, format!("{signal}{place} went to the program's own handler"));
        }
    }
}
