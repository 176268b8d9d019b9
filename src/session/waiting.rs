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
        let is_done = |session: &Session| session.going_back.is_some() || session.run_state.has_settled(targets, any);
        let mut end = self.watch(targets, any, deadline, is_done).await;
        // The runs on the way back are one long run to whoever waits.
        while end.is_ok() && self.session().going_back.is_some() {
            let patience =
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            end = match self.until(patience, |session| session.going_back.is_none()).await? {
                true => self.watch(targets, any, deadline, is_done).await,
                false => return Ok(WaitEnd::TimedOut),
            };
        }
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
                let at_end = self.session().waiting_at_end();
                let hang =
                    self.check_for_hang((&processes, any), &kept_waits.stuck().union(&at_end), &mut schedule).await?;
                self.session().hang_checks.schedule = schedule;
                let is_held_up =
                    hang.as_ref().is_some_and(|all| all.iter().all(|it| it.diagnosis.deadlocked.is_empty()));
                let waits_for_end =
                    is_held_up && (running.intersects(&at_end) || self.session().table().stopped().is_empty());
                if !at_end.is_empty() && (waits_for_end || !running.is_empty() && running.is_subset(&at_end)) {
                    self.session().stop_at_end_of_recording();
                } else if let Some(explanations) = hang {
                    return Ok(WaitEnd::Hang(explanations));
                }
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(if is_done(&self.session()) { WaitEnd::Settled } else { WaitEnd::TimedOut });
            }
        }
    }
}
