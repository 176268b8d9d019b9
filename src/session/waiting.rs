//! Waits for processes to stop, and gives up when they never can.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Session;
use super::error::Result;
use super::explanation::Explanation;
use super::kept_waits::KeptWaits;
use super::operation::Operation;
use crate::pt_set::{ProcessId, PtSet};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum WaitEnd {
    Settled,
    TimedOut,
    /// The targets are deadlocked, or wait for processes that hpd has stopped. They are left running.
    Hang(Vec<Explanation>),
    /// Every thread that runs in the targets' processes waits for another, so only a kept one could end that.
    WaitsForKept {
        waiting: PtSet,
        kept: PtSet,
    },
}

impl Operation {
    /// Waits until no target runs, or with `any` until one does not.
    pub async fn wait(&self, targets: &PtSet, any: bool, timeout: Option<Duration>) -> Result<WaitEnd> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let end = self.watch(targets, any, deadline, |session| session.run_state.has_settled(targets, any)).await;
        self.session().flush_events();
        end
    }

    /// Waits until the process has ended or is out of reach.
    pub async fn wait_for_end(&self, process: ProcessId) -> Result<()> {
        let ended = self.until(Duration::MAX, |session| !session.table().live().contains(process.0)).await;
        self.session().flush_events();
        ended.map(drop)
    }

    /// Waits for `is_done`, and meanwhile checks whether the targets hang.
    pub(super) async fn watch(
        &self,
        targets: &PtSet,
        any: bool,
        deadline: Option<Instant>,
        is_done: impl Fn(&Session) -> bool,
    ) -> Result<WaitEnd> {
        // Each wait has its own copy, so that two of them do not take each other's turns.
        let mut schedule = self.session().hang_checks.schedule;
        let (processes, mut kept_waits) = (targets.processes(), KeptWaits::default());
        loop {
            let until = deadline.map_or(schedule.next, |deadline| deadline.min(schedule.next));
            if self.until(until.saturating_duration_since(Instant::now()), &is_done).await? {
                return Ok(WaitEnd::Settled);
            }
            if Instant::now() >= schedule.next {
                self.look_for_kept_waits(&mut kept_waits).await?;
                let running = targets.intersection(&self.session().table().running_threads()).processes();
                if let Some((waiting, kept)) = kept_waits.explain(&running) {
                    return Ok(WaitEnd::WaitsForKept { waiting, kept });
                }
                let hang = self.check_for_hang((&processes, any), &kept_waits.stuck(), &mut schedule).await?;
                self.session().hang_checks.schedule = schedule;
                if let Some(explanations) = hang {
                    return Ok(WaitEnd::Hang(explanations));
                }
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(if is_done(&self.session()) { WaitEnd::Settled } else { WaitEnd::TimedOut });
            }
        }
    }
}
