//! Decides whether a signal stops the job.

use super::Process;
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::debuginfo::Origin;
use crate::protocol::Cause;
use crate::target::live::Waiter;
use crate::target::{Mapped, Signal, SignalInfo, Target, Tid, procfs};

const DEADLY_UNLESS_HANDLED: [i32; 6] =
    [libc::SIGPIPE, libc::SIGALRM, libc::SIGXCPU, libc::SIGXFSZ, libc::SIGUSR1, libc::SIGUSR2];
/// Each is defined by a library whose handlers print a trace and raise the signal again with its default action.
const REPORTING_LIBRARIES: [&str; 2] = ["opal_stackframe_output", "_gfortran_set_options"];
/// UCX's handler does the same, but with the action that it has replaced.
const UCX: &str = "ucs_debug_disable_signal";

#[derive(Default)]
pub(super) struct Signals {
    /// A fatal one that was reported, and then went to a handler.
    handled_fatal: Option<Signal>,
    /// The last fatal one that went to a handler unreported.
    unreported: Option<(Tid, SignalInfo)>,
    /// As a mask: those that had handlers when UCX was loaded.
    handled_before_ucx: Option<u64>,
}

fn is_library_with(mapped: &Mapped, symbol: &str) -> bool {
    mapped.file.origin != Origin::User && mapped.symbol(symbol).is_some()
}

impl Process {
    pub fn on_signal(&mut self, tid: Tid, info: SignalInfo, rules: &Rules, waiter: &mut Waiter, outbox: &mut Outbox) {
        if info.is_floating_point_trap() && !self.is_calling() {
            self.check_operands(tid, rules, outbox);
        }
        if info.is_floating_point_trap() && self.tracee.undo_nan_trap(tid, info.code, waiter) {
            return if !self.is_calling() {
                self.on_nan_trap(tid, info, rules)
            };
        }
        if self.on_guard_fault(tid, info, rules, waiter, outbox) || self.on_signal_in_call(tid, info) {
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
        // With nobody there a stop ends the job, so it must be certain that the process is about to die.
        if rules.policy.is_unattended && Signal::FATAL.contains(&info.signal) {
            if has_handler && !self.is_handler_deadly(tid, info.signal, waiter) {
                return self.leave_to_handler(tid, info, outbox);
            }
            if procfs::is_ignored(tid, info.signal) {
                return;
            }
        }
        self.signals.handled_fatal = has_handler.then_some(info.signal);
        // A trap that the program sets for a debugger is meant for us, unless it handles it itself.
        if info.signal.0 == libc::SIGTRAP && !has_handler {
            self.tracee.discard_trap_signal(tid);
        }
        // A handler that gives up raises the signal again, which then has no address.
        let is_its_cause = |(thread, first): &(Tid, SignalInfo)| (*thread, first.signal) == (tid, info.signal);
        let first = self.signals.unreported.filter(is_its_cause).filter(|_| !info.is_fault());
        self.stop_for(tid, Cause::signal(first.map_or(info, |(_, first)| first)));
    }

    pub fn pass_signal(&self, signal: Signal) {
        if self.has_program() && !self.is_attached {
            self.tracee.send_signal(signal);
        }
    }

    /// Call when the libraries have changed. `handled` gives the mask from before their constructors.
    pub fn note_handlers_before_ucx(&mut self, handled: impl FnOnce() -> u64) {
        let has_ucx = self.tracee.modules().named("libucs").is_some();
        let before = &mut self.signals.handled_before_ucx;
        *before = has_ucx.then(|| before.unwrap_or_else(handled));
    }

    fn is_handler_deadly(&mut self, tid: Tid, signal: Signal, waiter: &mut Waiter) -> bool {
        let handler = self.tracee.handler(tid, signal, waiter);
        let Some(owner) = handler.and_then(|address| self.tracee.modules().at(address)) else { return false };
        let had_none = self.signals.handled_before_ucx.is_some_and(|handled| handled & signal.bit() == 0);
        REPORTING_LIBRARIES.iter().any(|symbol| is_library_with(owner, symbol))
            || had_none && is_library_with(owner, UCX)
    }

    fn leave_to_handler(&mut self, tid: Tid, info: SignalInfo, outbox: &mut Outbox) {
        if self.signals.unreported.replace((tid, info)).is_none() {
            let line = self.info.view(&self.tracee, tid).default_frame().and_then(|frame| frame.info().line);
            let (signal, place) = (info.signal, line.map(|line| format!(" at {line}")).unwrap_or_default());
            outbox.warnings.add_process(self.info.id.0, format!("{signal}{place} went to the program's own handler"));
        }
    }
}
