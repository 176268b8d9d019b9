//! Looks for another legal run: a wildcard waits until it has its candidates, and the seed picks among them.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use super::agent::{self, slice};
use super::departure::CALLING_THREADS;
use super::layout::request;
use super::outcomes::RequestList;
use super::threads::Logs;
use crate::calls::Kind;
use crate::invocation::Invocation;
use crate::library::function;
use crate::state::{update, with_state};
use crate::system::{self, Locked};
use crate::table::mix;

/// In nanoseconds.
const LONGEST_WAIT: u64 = 1_000_000_000;
const MAX_WAITS_AT_SITE: u64 = 16;
/// So many first visits to a site always wait. Later ones do ever more rarely.
const CERTAIN_WAITS: u64 = 8;
/// A message may be on its way from a rank that has just blocked.
const QUIET_LOOKS: u32 = 3;

/// The visits to each site, and the waits there.
static SITES: Locked<BTreeMap<usize, (u64, u64)>> = Locked::new(BTreeMap::new());

impl Logs {
    fn draw(&self, purpose: u64, range: u64) -> u64 {
        (mix(mix(mix(self.settings.seed, self.settings.rank), self.calls.steps), purpose) >> 8) % range
    }

    fn may_wait(&self, site: usize) -> bool {
        SITES.with(|sites| {
            let (visits, waits) = sites.entry(site).or_default();
            *visits += 1;
            let waits_now = *waits < MAX_WAITS_AT_SITE && self.draw(0, *visits) < CERTAIN_WAITS;
            *waits += u64::from(waits_now);
            waits_now
        })
    }

    /// `look` gives the candidates, and the world ranks that may yet add one.
    fn pick<T: Copy>(&self, call: &Invocation<'_>, look: impl Fn() -> (Vec<T>, Vec<i32>)) -> Option<T> {
        // Another thread could take the message that was picked.
        if CALLING_THREADS.load(Relaxed) > 1 {
            return None;
        }
        let deadline = system::coarse_time() + if self.may_wait(call.site) { LONGEST_WAIT } else { 0 };
        let mut quiet_looks = 0;
        update(|state| state.header.blocked += 1);
        let candidates = loop {
            let (candidates, others) = look();
            if others.is_empty() || quiet_looks == QUIET_LOOKS || system::coarse_time() >= deadline {
                break candidates;
            }
            let are_blocked = agent::ask(request::ARE_BLOCKED, &slice(&others) as *const _ as usize) != 0;
            quiet_looks = if are_blocked { quiet_looks + 1 } else { 0 };
            system::usleep(2000);
            update(|_| ());
        };
        update(|state| state.header.blocked -= 1);
        candidates.get(self.draw(1, candidates.len().max(1) as u64) as usize).copied()
    }

    /// A source whose message is there for a wildcard to take. `None` leaves the choice to the library.
    pub fn pick_source(&self, call: &Invocation<'_>, source: usize) -> Option<i32> {
        let (library, communicator) = (call.library, call.handle_of(Kind::Comm)?);
        let has_sent = |rank: i32| {
            let (tag, mut found) = (call.arguments[source + 1], 0i32);
            let arguments = [rank as usize, tag, communicator, &raw mut found as usize, library.abi.status_ignore];
            function!("PMPI_Iprobe").call(&arguments);
            found != 0
        };
        let world_ranks: Vec<i32> = with_state(|state| {
            let known = state.communicator_of(communicator)?;
            let (local, remote) = (known.local_size as usize, known.remote_size as usize);
            let peers = if remote > 0 { local..local + remote } else { 0..local };
            // SAFETY: the members are so many `i32`.
            let member = |index| unsafe { *(known.members as *const i32).add(index) };
            Some(peers.map(|index| if known.members == 0 { index as i32 } else { member(index) }).collect())
        })?;
        // A poll must not wait for a message that may never come.
        if call.entry.traits.is_poll && !has_sent(library.abi.any_source) {
            return None;
        }
        self.pick(call, || {
            let (senders, silent): (Vec<i32>, Vec<i32>) = (0..world_ranks.len() as i32).partition(|&it| has_sent(it));
            let others = silent.into_iter().map(|rank| world_ranks[rank as usize]);
            (senders, others.filter(|&rank| rank as u64 != self.settings.rank).collect())
        })
    }

    /// For MPI_Waitany: the index of a request that is complete.
    pub fn pick_request(&self, call: &Invocation<'_>, list: RequestList) -> Option<usize> {
        let is_active =
            |&index: &usize| with_state(|state| state.copy_of(call, call.request(list, index) as u64).is_active != 0);
        let active: Vec<usize> = (0..list.count).filter(is_active).collect();
        self.pick(call, || {
            let is_complete = |&index: &usize| call.library.status_of(call.request(list, index)).is_some();
            let complete: Vec<usize> = active.iter().copied().filter(is_complete).collect();
            let is_awaited = |&rank: &i32| complete.len() < active.len() && rank as u64 != self.settings.rank;
            let others = (0..self.settings.size as i32).filter(is_awaited).collect();
            (complete, others)
        })
    }
}
