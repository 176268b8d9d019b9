//! Watches a job that nobody attends until it ends, fails or deadlocks.

use std::time::{Duration, Instant};

use super::Session;
use super::error::{Error, Result};
use super::operation::Operation;
use super::report::{Report, Verdict};
use super::run_state::FailureStop;
use super::waiting::WaitEnd;
use crate::protocol::Fault;
use crate::pt_set::{IdSet, PtSet};
use crate::target::Signal;

/// When a rank gets SIGTERM, hpd's own may be this far behind.
const SIGNAL_SPREAD: Duration = Duration::from_millis(500);
/// After the first failure, ranks that are about to fail alike get this long to do so.
const FAILURE_SPREAD: Duration = Duration::from_millis(250);

impl Session {
    /// Leaves out SIGTERM, which is how a launcher or a batch system ends a job.
    fn real_failures(&self) -> Vec<FailureStop> {
        let is_real = |fault: &Fault| !matches!(fault, Fault::Signal(record) if record.signal == Signal(libc::SIGTERM));
        self.run_state.failures().iter().filter(|failure| is_real(&failure.1.fault)).cloned().collect()
    }

    fn failed(&self) -> IdSet {
        IdSet::union_of(self.run_state.failures().iter().map(|failure| failure.0.processes()))
    }

    /// `None` if the job is to go on.
    fn verdict_after(&self, end: WaitEnd) -> Option<Result<Option<Verdict>>> {
        let failures = self.real_failures();
        Some(Ok(match end {
            _ if self.events.has_told_error => return Some(Err(Error::launch("the job could not be run"))),
            // The others are still being stopped for the failure.
            WaitEnd::Hang(_) if !self.failed().is_empty() => return None,
            _ if !failures.is_empty() => Some(Verdict::Failed(failures)),
            WaitEnd::TimedOut => None,
            _ if self.table().live().is_empty() => Some(self.ending()),
            WaitEnd::Hang(explanations) => {
                let stall = || self.hang_checks.stall_limit.and_then(|_| Verdict::stall(explanations.clone()));
                Some(Verdict::deadlock(explanations.clone()).or_else(stall)?)
            }
            WaitEnd::Settled | WaitEnd::WaitsForKept { .. } => return None,
        }))
    }
}

impl Operation {
    /// Gives `None` after `timeout`, and leaves the job running. A stall is a verdict once it has lasted for `stall`.
    pub async fn supervise(&self, timeout: Option<Duration>, stall: Option<Duration>) -> Result<Option<Verdict>> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.session().hang_checks.stall_limit = stall;
        // Processes may yet be spawned.
        let threads = PtSet::whole(&IdSet::all());
        let is_over = |session: &Session| {
            session.run_state.has_settled(&threads, false)
                && (session.table().unreachable().is_empty() || !session.run_state.failures().is_empty())
        };
        loop {
            let end = self.watch(&threads, false, deadline, is_over).await?;
            let has_settled = matches!(end, WaitEnd::Settled);
            if let Some(verdict) = self.session().verdict_after(end) {
                return verdict;
            }
            if has_settled {
                // Only SIGTERM has stopped the job. If no rank has ended, it is not from the launcher.
                if self.session().run_state.exits().is_empty() {
                    self.until(SIGNAL_SPREAD, |_| false).await?;
                }
                let all = self.session().table().all();
                if self.session().resume(&all).is_empty() {
                    // What is left is held at a barrier, which only another client can delete.
                    self.until(SIGNAL_SPREAD, |_| false).await?;
                }
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(None);
            }
        }
    }

    /// After a failure, the other ranks run on for a moment, in case they are about to fail too.
    pub async fn final_report(&self, verdict: Verdict, with_locals: bool) -> Result<Report> {
        let first = self.report(verdict, with_locals).await?;
        self.session().compare_with_recorded_end(first.verdict.name_and_status().0);
        if !matches!(first.verdict, Verdict::Failed(_)) {
            return Ok(first);
        }
        let (deadline, culprits) = (Instant::now() + FAILURE_SPREAD, self.session().failed());
        let live = self.session().table().live();
        loop {
            let failed = self.session().failed();
            let others = self.session().table().live().difference(&failed);
            self.session().resume(&others);
            let left = deadline.saturating_duration_since(Instant::now());
            let has_settled =
                self.until(left, |session| session.run_state.has_settled(&PtSet::whole(&others), false)).await;
            if others.is_empty() || has_settled != Ok(true) || Instant::now() >= deadline {
                break;
            }
        }
        let failures = Some(self.session())
            .filter(|session| session.failed() != culprits && session.table().live() == live)
            .map(|session| session.real_failures());
        match failures.filter(|failures| !failures.is_empty()) {
            Some(failures) => self.report(Verdict::Failed(failures), with_locals).await,
            None => Ok(first),
        }
    }
}
