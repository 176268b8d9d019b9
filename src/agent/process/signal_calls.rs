//! Follows the calls that set signal actions and masks, so that the tracee can undo what hpd's traps do to those.

use super::Process;
use crate::actionpoints::Reason;
use crate::agent::rules::Rules;
use crate::target::live::Waiter;
use crate::target::{Address, Target, Tid};

/// Each costs a trap, so a program that makes more than this is left alone from then on.
const MAX_CALLS: u32 = 10_000;

#[derive(Default)]
pub(super) struct SignalCalls {
    count: u32,
    is_following: bool,
    /// It was running before they were followed.
    is_behind: bool,
}

impl Process {
    /// An attached process gets none of these traps while it has no other.
    fn wants_signal_calls(&self, rules: &Rules) -> bool {
        let has_traps = !self.is_attached || rules.policy.traps_nan || rules.enabled_in(self.info.id).next().is_some();
        has_traps && self.signal_calls.count < MAX_CALLS
    }

    pub fn signal_call_sites_are_stale(&self, rules: &Rules) -> bool {
        self.wants_signal_calls(rules) != self.signal_calls.is_following
    }

    pub fn signal_call_sites(&mut self, rules: &Rules) -> Vec<(Address, Reason)> {
        let (is_wanted, calls) = (self.wants_signal_calls(rules), &mut self.signal_calls);
        match (std::mem::replace(&mut calls.is_following, is_wanted), is_wanted) {
            (true, false) => self.tracee.forget_signal_state(),
            (false, true) if self.is_attached => {
                calls.is_behind = true;
                self.tracee.request_quiet();
            }
            _ => {}
        }
        let modules = self.tracee.modules();
        let libraries = [modules.libc().or(modules.executable()), modules.named("libpthread")];
        let sites = libraries.into_iter().flatten().filter(|_| is_wanted).flat_map(|library| {
            // Since glibc 2.32 the second calls the first.
            let mask = library.symbol("pthread_sigmask").or_else(|| library.symbol("sigprocmask"));
            [library.symbol("sigaction").zip(Some(Reason::SetsSignalAction)), mask.zip(Some(Reason::SetsSignalMask))]
        });
        sites.flatten().collect()
    }

    pub fn on_signal_call(&mut self, tid: Tid, reason: &Reason, rules: &Rules) {
        // A call whose arguments cannot be read fails, and so changes nothing.
        _ = match reason {
            Reason::SetsSignalAction => self.tracee.note_sigaction(tid),
            _ => self.tracee.note_sigmask(tid),
        };
        self.signal_calls.count += 1;
        if self.signal_calls.count == MAX_CALLS {
            tracing::debug!(process = %self.info.id, "no longer following its many signal calls");
            let sites = self.signal_call_sites(rules);
            self.set_sites(|reason| matches!(reason, Reason::SetsSignalAction | Reason::SetsSignalMask), sites);
        }
    }

    /// Only on `TraceeEvent::Quiet`.
    pub fn catch_up_on_signal_calls(&mut self, waiter: &mut Waiter) {
        if std::mem::take(&mut self.signal_calls.is_behind) && self.signal_calls.is_following {
            self.tracee.read_signal_state(waiter);
        }
    }
}
