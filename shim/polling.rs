//! Notes what a rank keeps asking for in vain, with MPI_Test, MPI_Iprobe and their kin.

use crate::arch::thread_pointer;
use crate::invocation::Invocation;
use crate::layout::{MAX_POLLS, Operation, POLL_GAP, Poll, Polling};
use crate::state::State;
use crate::system;

impl Poll {
    fn repeats(&self, thread: u64, site: u64, operation: &Operation) -> bool {
        let key = |it: &Operation| (it.serial, it.communicator, it.peer, it.tag);
        (self.thread_pointer, self.site) == (thread, site) && key(&self.operation) == key(operation)
    }
}

impl Polling {
    /// A free place, or one that the rank has stopped polling for.
    fn vacancy(&mut self, now: u64) -> Option<usize> {
        if (self.count as usize) < MAX_POLLS {
            self.count += 1;
            return Some(self.count as usize - 1);
        }
        self.polls.iter().position(|poll| now.saturating_sub(poll.time) > POLL_GAP)
    }
}

impl State {
    /// It is no progress, so call it within `with_state`.
    pub fn note_vain_poll(&mut self, call: &Invocation<'_>, operations: &[Operation], needs_only_one: bool) {
        let (time, thread_pointer, site) = (system::coarse_time(), thread_pointer() as u64, call.site as u64);
        let (updates, polling) = (self.header.updates, &mut self.header.polling);
        if polling.updates != updates || time.saturating_sub(polling.last_time) > POLL_GAP {
            (polling.updates, polling.first_time, polling.count, polling.has_more) = (updates, time, 0, 0);
            (polling.last_time, polling.longest_gap) = (time, 0);
        }
        (polling.longest_gap, polling.last_time) =
            (polling.longest_gap.max(time.saturating_sub(polling.last_time)), time);
        for operation in operations.iter().filter(|operation| operation.is_active != 0) {
            let mut known = polling.polls.iter_mut().take(polling.count as usize);
            if let Some(poll) = known.find(|poll| poll.repeats(thread_pointer, site, operation)) {
                poll.time = time;
            } else if let Some(place) = polling.vacancy(time) {
                let (name, needs_only_one, operation) = (call.name(), needs_only_one.into(), *operation);
                polling.polls[place] = Poll { thread_pointer, name, site, time, needs_only_one, operation };
            } else {
                polling.has_more = 1;
                return;
            }
        }
    }
}
