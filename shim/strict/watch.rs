//! Has the agent protect the pages of pending buffers and windows, from the end of one call to the start of the next.
//!
//! Each access to such a page costs a trap. So only the first passes of each line are watched, and a few later ones,
//! within a budget of faults that grows with the time.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use super::Checker;
use super::areas::Key;
use super::findings::{ask, slice, text};
use super::layout::{
    Access, COST_OF_STARTING, MAX_ACCESSES, MAX_WATCHED, Watch, WatchedBuffer, WatchedRange, gap, request,
};
use crate::invocation::Invocation;
use crate::system;

const FIRST_PASSES: u64 = 3;
/// In faults, as are the next four.
const FIRST_BUDGET: i64 = 6000;
const BUDGET_EACH_SECOND: u64 = 150;
const MOST_FOR_ONE_WATCH: i64 = 1500;
/// A line whose watches have cost so many leads into a loop over a watched page.
const COSTLY: u64 = 400;
const MOST_AFTER_COSTLY_LINE: i64 = 100;
/// More ranks than this on one node share so many budgets.
const BUDGETS_EACH_NODE: u64 = 8;
/// Through these another rank reaches this one's memory in ways that a protected page would break.
const MEMORY_DEVICES: [&core::ffi::CStr; 2] = [c"/dev/xpmem", c"/dev/knem"];

#[derive(Default)]
pub struct Watching {
    is_possible: bool,
    started_at: u64,
    spent: i64,
    current: Option<Current>,
    /// For each `Unseen`: one more than the last era in which it was so.
    unseen: [u32; 2],
}

/// With both in one era, the rank may have read a flag in a window without the checker's knowing.
#[derive(Clone, Copy)]
pub enum Unseen {
    /// Some code has run with no watch.
    MayHaveHappened,
    /// It has called MPI_Win_sync.
    MayMatter,
}

/// The lists stay where they are while the agent has their addresses.
struct Current {
    record: Watch,
    /// The index of the site after which it has begun.
    site: usize,
    keys: Vec<Key>,
    buffers: Vec<WatchedBuffer>,
    accesses: Vec<Access>,
    _ranges: Vec<WatchedRange>,
    _starts: Vec<String>,
}

impl Watching {
    pub fn start(&mut self) {
        (self.is_possible, self.started_at) = (!MEMORY_DEVICES.into_iter().any(system::exists), system::coarse_time());
    }

    pub fn is_on(&self) -> bool {
        self.current.is_some()
    }

    fn budget(&self) -> i64 {
        let earned = (system::coarse_time() - self.started_at) / 1_000_000 * BUDGET_EACH_SECOND / 1000;
        FIRST_BUDGET + earned as i64 - self.spent
    }
}

impl Checker {
    /// Call it when the last thread leaves MPI.
    #[inline]
    pub fn begin_watch(&mut self, call: &Invocation<'_>, site: usize) {
        if self.pending.all.entries.is_empty() && self.repeated.is_empty() && self.windows.is_empty() {
            return self.pending.ignore_frees();
        }
        let times = &mut self.sites.all[site].watchable_times;
        *times += 1;
        let is_due = *times <= FIRST_PASSES || times.is_power_of_two() && times.ilog2().is_multiple_of(3);
        match is_due
            && self.watch.is_possible
            && !self.pending.may_be_on_device
            && self.watch.budget() > COST_OF_STARTING as i64
        {
            true => self.ask_for_watch(call, site),
            false => self.note_unseen_loads(Unseen::MayHaveHappened),
        }
    }

    #[inline]
    pub fn note_unseen_loads(&mut self, unseen: Unseen) {
        if matches!(unseen, Unseen::MayHaveHappened) {
            self.findings.note_gap(gap::UNWATCHED);
        }
        self.watch.unseen[unseen as usize] = self.clock.era + 1;
        if self.watch.unseen[0] == self.watch.unseen[1] {
            self.clock.assume_everything();
        }
    }

    #[cold]
    fn ask_for_watch(&mut self, call: &Invocation<'_>, site: usize) {
        self.enter_repeated_requests();
        let (mut keys, mut buffers, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        let in_window =
            |range: core::ops::Range<u64>| WatchedRange { start: range.start, end: range.end, buffer: u64::MAX };
        let mut ranges: Vec<_> =
            self.windows.values().flat_map(|it| it.memory()).take(MAX_WATCHED).map(in_window).collect();
        for (key, (_, pending)) in &self.pending.all.entries {
            if ranges.len() + pending.area.stretch_count() > MAX_WATCHED {
                self.findings.note_gap(gap::UNWATCHED);
                continue;
            }
            let (buffer, start, origin) = (buffers.len() as u64, pending.start.describe(), pending.start.origin);
            ranges.extend(pending.area.stretches().map(|it| WatchedRange { start: it.start, end: it.end, buffer }));
            let (call, is_written) = (text(origin.name()), pending.is_written.into());
            buffers.push(WatchedBuffer {
                id: key.1,
                call,
                start: text(&start),
                site: origin.site,
                is_written,
                was_hit: 0,
            });
            starts.push(start);
            keys.push(*key);
        }
        if ranges.is_empty() {
            return;
        }
        let most = if self.sites.all[site].faults >= COSTLY { MOST_AFTER_COSTLY_LINE } else { MOST_FOR_ONE_WATCH };
        let accesses = vec![Access::default(); MAX_ACCESSES];
        let mut record = Watch {
            site: call.caller as u64,
            ranges: slice(&ranges),
            buffers: slice(&buffers),
            most_faults: self.watch.budget().clamp(1, most) as u64,
            accesses: slice(&accesses[..0]),
            lasts_into_call: super::regions::is_delaying().into(),
            faults: 0,
            processes: 0,
        };
        ask(request::WATCH, &mut record);
        self.watch.current = Some(Current { record, site, keys, buffers, accesses, _ranges: ranges, _starts: starts });
    }

    #[inline]
    pub fn end_watch(&mut self) {
        if self.watch.current.is_some() {
            self.take_watch_results();
        }
    }

    #[cold]
    fn take_watch_results(&mut self) {
        let Some(mut ended) = self.watch.current.take() else { return };
        ask(request::UNWATCH, &mut ended.record);
        let weight = ended.record.processes.div_ceil(BUDGETS_EACH_NODE).max(1);
        self.watch.spent += ((COST_OF_STARTING + ended.record.faults) * weight) as i64;
        self.sites.all[ended.site].faults += ended.record.faults;
        for (key, _) in ended.keys.iter().zip(&ended.buffers).filter(|(_, buffer)| buffer.was_hit != 0) {
            self.pending.all.entries.entry(*key).and_modify(|(_, pending)| pending.was_hit = true);
        }
        ended
            .accesses
            .iter()
            .take(ended.record.accesses.length as usize)
            .for_each(|access| self.add_load_or_store(access));
        if ended.record.faults >= ended.record.most_faults {
            self.note_unseen_loads(Unseen::MayHaveHappened);
        }
    }
}
