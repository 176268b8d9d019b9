//! Notices writes to memory: with debug registers while they last, then by protecting pages.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use serde::{Deserialize, Serialize};

use super::events::TraceeEvent;
use super::guards::Guard;
use super::threads::Motion;
use super::{ProcessState, Tracee};
use crate::os::OrLog;
use crate::os::page_size;
use crate::target::arch::{Access, DebugSlots, FloatTraps, WATCHES_TRAP_EARLY};
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Tid, procfs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mechanism {
    DebugRegisters,
    PageProtection,
}

/// Chosen by the owner. Those with lower ones get the debug registers first.
pub type WatchId = u64;

/// How many of the ranges on pages are tried when a debug register comes free.
const MAX_PROMOTED: usize = 16;
/// Only a thread in uninterruptible sleep takes this long to end.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// Pages whose protection hpd has lowered.
#[derive(Clone)]
pub(super) struct Protected {
    pages: Range<Address>,
    /// What the program gave them.
    open: i32,
    closed: i32,
}

#[derive(Default)]
pub(super) struct Watching {
    in_registers: BTreeMap<WatchId, Range<Address>>,
    by_pages: BTreeMap<WatchId, Range<Address>>,
    /// How many of those touch each page.
    pages: BTreeMap<Address, u32>,
    /// Thread-local variables, each watched in its own thread only.
    private: Vec<(Tid, Range<Address>)>,
    /// Those that are watched for reads too. Only debug registers can do that, so these get them first.
    read: Vec<Range<Address>>,
    slots: DebugSlots,
    pub guards: Vec<Guard>,
    protected: Vec<Protected>,
    is_unapplied: bool,
    lacks_debug_registers: bool,
    /// Threads for which the pages are writable just now.
    pub openers: u32,
}

impl Watching {
    pub fn is_active(&self) -> bool {
        let has_ranges = !self.in_registers.is_empty() || !self.by_pages.is_empty() || !self.private.is_empty();
        has_ranges || !self.guards.is_empty() || self.openers > 0
    }

    pub fn has_watchpoints(&self) -> bool {
        !self.in_registers.is_empty() || !self.by_pages.is_empty() || !self.private.is_empty() || !self.read.is_empty()
    }

    pub fn set_guards(&mut self, guards: Vec<Guard>) {
        (self.guards, self.is_unapplied) = (guards, true);
    }

    pub fn apply_again(&mut self) {
        self.is_unapplied = true;
    }

    /// Whether the kernel may fail to read the program's memory too.
    pub fn denies_reads(&self) -> bool {
        self.protected.iter().any(|it| it.closed & libc::PROT_READ == 0)
    }

    /// The parts of the protected pages that lie in `ranges`.
    pub fn protected_among(&self, ranges: &[Range<Address>]) -> Vec<Protected> {
        let parts = self.protected.iter().flat_map(|whole| {
            let part = move |range: &Range<Address>| whole.pages.start.max(range.start)..whole.pages.end.min(range.end);
            ranges.iter().map(part).filter(|pages| !pages.is_empty()).map(|pages| Protected { pages, ..*whole })
        });
        parts.collect()
    }

    pub fn is_unapplied(&self) -> bool {
        self.is_unapplied
    }

    pub fn has_protected_pages(&self) -> bool {
        !self.protected.is_empty()
    }

    pub fn is_protected(&self, address: Address) -> bool {
        self.touches(address.0, 1)
    }

    pub fn inherit_protection(&mut self, parent: &Self) {
        (self.protected, self.is_unapplied) = (parent.protected.clone(), true);
    }

    /// The program has decided the protection of these bytes itself.
    pub fn give_up(&mut self, start: u64, length: u64) {
        if self.touches(start, length) {
            let (start, end) =
                (Address(start), Address(start.saturating_add(length)).plus(page_size() as i64 - 1).page());
            let parts = self.protected.drain(..).flat_map(|Protected { pages, open, closed }| {
                [pages.start..pages.end.min(start), pages.start.max(end)..pages.end].map(|pages| Protected {
                    pages,
                    open,
                    closed,
                })
            });
            self.protected = parts.filter(|it| !it.pages.is_empty()).collect();
            self.guards.clear();
            self.is_unapplied = true;
        }
    }

    /// The shared slots, and those for the thread's own variables as far as they fit.
    pub fn slots_of(&self, tid: Tid) -> DebugSlots {
        let mut slots = self.slots.clone();
        for (_, range) in self.private.iter().filter(|(owner, _)| *owner == tid && !self.lacks_debug_registers) {
            slots.add(range);
        }
        slots
    }

    pub fn touches(&self, start: u64, length: u64) -> bool {
        self.protected.iter().any(|it| start < it.pages.end.0 && start.saturating_add(length) > it.pages.start.0)
    }

    fn add(&mut self, id: WatchId, range: Range<Address>) {
        if !self.lacks_debug_registers && self.slots.add(&range) {
            self.in_registers.insert(id, range);
            return;
        }
        for page in pages_of(&range) {
            let count = self.pages.entry(page).or_default();
            self.is_unapplied |= *count == 0;
            *count += 1;
        }
        self.by_pages.insert(id, range);
    }

    fn remove_from_pages(&mut self, id: WatchId) {
        for page in self.by_pages.remove(&id).iter().flat_map(pages_of) {
            self.pages.entry(page).and_modify(|count| *count -= 1);
            self.is_unapplied |= self.pages.extract_if(page..=page, |_, count| *count == 0).count() > 0;
        }
    }

    /// Shares the debug registers out again.
    fn plan(&mut self) {
        self.slots = DebugSlots::default();
        for range in self.read.iter().filter(|_| !self.lacks_debug_registers) {
            self.slots.add_for(range, Access::ReadOrWrite);
        }
        std::mem::take(&mut self.in_registers).into_iter().for_each(|(id, range)| self.add(id, range));
        let first: Vec<_> = self.by_pages.iter().take(MAX_PROMOTED).map(|(&id, range)| (id, range.clone())).collect();
        for (id, range) in first {
            if !self.lacks_debug_registers && self.slots.add(&range) {
                self.remove_from_pages(id);
                self.in_registers.insert(id, range);
            }
        }
    }
}

fn pages_of(range: &Range<Address>) -> impl Iterator<Item = Address> + use<> {
    (range.start.page().0..range.end.0).step_by(page_size() as usize).map(Address)
}

/// The guards, cut round the `spared` pages.
fn without(guards: &[Guard], spared: &BTreeSet<Address>) -> Vec<Guard> {
    let parts = guards.iter().flat_map(|(pages, allowed)| {
        let gaps = spared.range(pages.clone()).copied();
        let starts = [pages.start].into_iter().chain(gaps.clone().map(|gap| gap.plus(page_size() as i64)));
        starts.zip(gaps.chain([pages.end])).map(|(start, end)| (start..end, *allowed))
    });
    parts.collect()
}

impl Tracee {
    /// Like the next two, it takes effect through `advance`.
    pub fn watch(&mut self, id: WatchId, range: Range<Address>) {
        self.change_watching(|watching| watching.add(id, range));
    }

    pub fn unwatch(&mut self, id: WatchId) {
        self.change_watching(|watching| match watching.in_registers.remove(&id) {
            Some(_) => watching.plan(),
            None => watching.remove_from_pages(id),
        });
    }

    /// Replaces the ranges that are watched for reads. Returns whether debug registers cover them all.
    pub fn watch_reads(&mut self, ranges: Vec<Range<Address>>) -> bool {
        if self.watching.read != ranges {
            self.change_watching(|watching| {
                watching.read = ranges;
                watching.plan();
            });
        }
        let (mut slots, Watching { read, lacks_debug_registers, .. }) = (DebugSlots::default(), &self.watching);
        read.iter().all(|range| !lacks_debug_registers && slots.add_for(range, Access::ReadOrWrite))
    }

    pub(super) fn unwatch_all(&mut self) {
        self.unguard();
        self.watch_reads(Vec::new());
        let ids: Vec<_> = self.watching.by_pages.keys().chain(self.watching.in_registers.keys()).copied().collect();
        ids.into_iter().for_each(|id| self.unwatch(id));
    }

    pub(super) fn change_watching(&mut self, change: impl FnOnce(&mut Watching)) {
        let before = (self.watching.slots.clone(), self.watching.is_active());
        change(&mut self.watching);
        if self.watching.has_watchpoints() && !self.watching.guards.is_empty() {
            self.watching.set_guards(Vec::new());
        }
        self.settings += u32::from(before != (self.watching.slots.clone(), self.watching.is_active()));
    }

    /// Replaces the ranges that only one thread is watched for. Returns whether debug registers cover them all.
    pub fn watch_privately(&mut self, ranges: Vec<(Tid, Range<Address>)>) -> bool {
        if self.watching.private != ranges {
            self.watching.private = ranges;
            self.settings += 1;
        }
        self.watching.private.iter().all(|(tid, range)| self.watching.slots_of(*tid).add(range))
    }

    pub fn mechanism(&self, id: WatchId) -> Mechanism {
        if self.watching.by_pages.contains_key(&id) { Mechanism::PageProtection } else { Mechanism::DebugRegisters }
    }

    /// The event for a thread that has touched the slots whose bits are set.
    pub(super) fn accessed(&self, tid: Tid, triggered: u64) -> TraceeEvent {
        let slots = self.watching.slots_of(tid);
        let [written, read] = [Access::Write, Access::ReadOrWrite].map(|access| slots.triggered(triggered, access));
        TraceeEvent::Accessed { tid, written, read }
    }

    /// Runs a step that debug registers would otherwise stop before it has begun.
    pub(super) fn unwatched(&mut self, tid: Tid, step: impl FnOnce(&mut Self)) {
        let slots = Some(self.watching.slots_of(tid)).filter(|slots| WATCHES_TRAP_EARLY && !slots.is_empty());
        let slots = slots.filter(|_| self.threads.get(&tid).is_some_and(|thread| !thread.is_vfork_child));
        if slots.is_some() {
            self.kernel.set_debug_slots(tid, &DebugSlots::default()).or_log("switch the debug registers off");
        }
        step(self);
        slots.and_then(|slots| self.kernel.set_debug_slots(tid, &slots).or_log("switch the debug registers on"));
    }

    /// Gives a stopped thread the current debug registers and floating-point masks. New threads have neither.
    pub(super) fn apply_settings(&mut self, tid: Tid) {
        let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped) else { return };
        if std::mem::replace(&mut thread.settings, self.settings) == self.settings || thread.is_vfork_child {
            return;
        }
        let slots = self.watching.slots_of(tid);
        if self.kernel.set_debug_slots(tid, &slots).is_err_and(|error| error != Errno::ESRCH) && !slots.is_empty() {
            self.watching.lacks_debug_registers = true;
            self.watching.plan();
            self.settings += 1;
        }
        if self.wanted_traps != FloatTraps::None {
            self.unmasked_traps |= self.kernel.float_registers(tid).map_or(0, |it| it.masked_traps(self.wanted_traps));
        }
        self.mask_traps(tid, false);
    }

    /// The kernel names a floating-point trap by the flags, which earlier operations may have set too. So with several
    /// the instruction runs once more without them, and they are put back at its second trap.
    pub(super) fn must_repeat_nan_trap(&mut self, tid: Tid) -> Option<bool> {
        let thread = self.threads.get_mut(&tid).filter(|_| self.unmasked_traps != 0)?;
        let (mut registers, hidden) =
            (self.kernel.float_registers(tid).ok()?, std::mem::take(&mut thread.hidden_flags));
        if hidden == 0 && registers.trapping_flags().count_ones() > 1 {
            thread.hidden_flags = registers.trapping_flags();
        }
        registers.set_flags(thread.hidden_flags, false);
        registers.set_flags(hidden, true);
        self.kernel.set_float_registers(tid, &registers).ok().map(|()| thread.hidden_flags != 0)
    }

    pub(super) fn mask_traps(&self, tid: Tid, masked: bool) {
        if self.unmasked_traps != 0
            && let Ok(mut registers) = self.kernel.float_registers(tid)
        {
            registers.mask_traps(self.unmasked_traps, true);
            registers.mask_traps(self.unmasked_traps & self.wanted_traps as u32, masked);
            self.kernel.set_float_registers(tid, &registers).or_log("set floating-point registers");
        }
    }

    /// Protects the wanted pages and no others. Every thread must be stopped. Returns what went wrong.
    pub(super) fn apply_protection(&mut self, waiter: &mut Waiter) -> Option<String> {
        if !std::mem::take(&mut self.watching.is_unapplied) {
            return None;
        }
        let tid = self.any_tid();
        self.open_pages(tid, waiter);
        self.watching.protected.clear();
        // The kernel writes beside the thread pointer whenever it schedules a thread, and kills it if it cannot.
        let spared: BTreeSet<_> = self.threads.values().flat_map(|it| pages_of(&it.registers.thread_data())).collect();
        let (unwatchable, pages): (Vec<Address>, Vec<Address>) =
            self.watching.pages.keys().partition(|it| spared.contains(it));
        let guards =
            if self.state == ProcessState::Running { without(&self.watching.guards, &spared) } else { Vec::new() };
        let trouble = unwatchable.first().map(|page| {
            format!("a watched page, at {page}, holds a thread's own data and cannot be protected; watch fewer bytes")
        });
        let end = guards.iter().map(|it| it.0.end).chain(pages.last().map(|page| page.plus(1))).max();
        let mappings = end.map(|end| procfs::mappings_below(tid, end.0)).unwrap_or_default();
        for mapping in mappings.into_iter().filter(|mapping| mapping.protection & libc::PROT_WRITE != 0) {
            let [first, end] =
                [mapping.range.start, mapping.range.end].map(|at| pages.partition_point(|page| page.0 < at));
            let (lowest, open) = (Address(mapping.range.start), mapping.protection);
            let has_lowest = pages.get(first) == Some(&lowest) || guards.iter().any(|it| it.0.contains(&lowest));
            if mapping.path == Path::new("[stack]") && has_lowest {
                // The stack grows with the protection of its lowest page, so have the kernel write to a lower one.
                self.inject(tid, libc::SYS_rt_sigprocmask, [0, 0, mapping.range.start - page_size(), 8, 0, 0], waiter);
            }
            let runs = pages[first..end].chunk_by(|page, next| page.plus(page_size() as i64) == *next);
            let watched = runs.map(|run| (run[0]..run[run.len() - 1].plus(page_size() as i64), !libc::PROT_WRITE));
            let guarded = guards
                .iter()
                .map(|(it, allowed)| (it.start.max(lowest)..it.end.min(Address(mapping.range.end)), *allowed));
            let all = watched.chain(guarded).filter(|it| !it.0.is_empty());
            self.watching.protected.extend(all.map(|(pages, allowed)| Protected {
                pages,
                open,
                closed: open & allowed,
            }));
        }
        let refused = (!self.close_pages(tid, waiter) && !pages.is_empty())
            .then(|| "the process refused to protect its pages, so a watchpoint is not armed".to_owned());
        trouble.or(refused)
    }

    pub(super) fn open_pages(&mut self, tid: Tid, waiter: &mut Waiter) {
        self.watching.openers += 1;
        if self.watching.openers == 1 {
            self.protect(tid, &self.watching.protected.clone(), false, waiter);
        }
    }

    pub(super) fn close_pages(&mut self, tid: Tid, waiter: &mut Waiter) -> bool {
        self.watching.openers -= 1;
        let done = self.watching.openers > 0 || self.protect(tid, &self.watching.protected.clone(), true, waiter);
        // The thread took a signal instead, or is in a system call. Try again when all stand still.
        let can_retry =
            self.threads.get(&tid).is_none_or(|thread| thread.motion != Motion::Stopped || thread.is_inside_call);
        self.watching.is_unapplied |= !done && can_retry;
        done || can_retry
    }

    /// For a thread that is ending with the pages open. The kernel writes to its robust mutexes after its last stop.
    pub(super) fn close_pages_after_exit(&mut self, tid: Tid) {
        let deadline = Instant::now() + EXIT_PATIENCE;
        while self.kernel.robust_list(tid).is_some() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(50));
        }
        self.watching.openers -= 1;
        self.watching.is_unapplied = true;
    }

    pub(super) fn protect(&mut self, tid: Tid, all: &[Protected], closes: bool, waiter: &mut Waiter) -> bool {
        all.iter().all(|Protected { pages, open, closed }| {
            let arguments =
                [pages.start.0, pages.end.0 - pages.start.0, *if closes { closed } else { open } as u64, 0, 0, 0];
            self.inject(tid, libc::SYS_mprotect, arguments, waiter).is_some()
        })
    }
}
