//! Whether every rank is blocked or polls in vain, and for how long. That is no proof of anything.

use std::time::Duration;

use super::threads;
use super::waits::Analysis;
use crate::mpi::recorder::rank_state::{Activity, Gap, RankMpiState};

impl Analysis<'_> {
    /// `None` if some rank is at work, or has no state.
    pub(super) fn stalled_for(&self) -> Option<Duration> {
        let mut live = self.job.ranks.values().filter(|state| !state.threads.is_empty()).peekable();
        (self.job.ranks.len() == self.size as usize && live.peek().is_some()).then_some(())?;
        live.try_fold(Duration::MAX, |least, state| Some(least.min(self.rank_stalled_for(state)?)))
    }

    fn rank_stalled_for(&self, state: &RankMpiState) -> Option<Duration> {
        if threads::waits_on_itself(&state.threads) {
            return Some(state.stillness.length);
        } else if state.gap() == Some(Gap::UnseenChildren) {
            return None;
        }
        let (is_threaded, mut least) = (state.record.as_ref().ok()?.is_threaded, None);
        for thread in &state.threads {
            match self.thread_stalled_for(state, thread) {
                Some(time) => least = Some(time.min(least.unwrap_or(time))),
                None if thread.wait.is_none() && (!is_threaded || thread.is_asleep || thread.seems_idle) => {}
                None => return None,
            }
        }
        least
    }

    fn thread_stalled_for(&self, state: &RankMpiState, thread: &Activity) -> Option<Duration> {
        let (need, wait) = (self.need(state.rank, thread)?, thread.wait.as_ref());
        let mut operations = wait.into_iter().flat_map(|wait| &wait.operations).zip(&need.outlooks);
        // A file system may take any time.
        if operations.any(|(operation, outlook)| operation.call.starts_with("MPI_File_") && outlook.missing.is_empty())
        {
            return None;
        }
        let length = state.stillness.length.min(wait.and_then(|wait| wait.polled_for).unwrap_or(Duration::MAX));
        Some(length.saturating_sub(need.transit_time()))
    }
}
