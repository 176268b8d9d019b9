//! Notices writes to memory: with debug registers while they last, then by protecting pages.

use std::ops::Range;

use nix::errno::Errno;
use serde::{Deserialize, Serialize};

use super::sys;
use super::tracee::{Motion, Tracee};
use super::waiter::Waiter;
use crate::target::arch::{CONTROL_REGISTER, DebugSlots, PAGE_SIZE};
use crate::target::{Address, Tid, procfs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mechanism {
    DebugRegisters,
    PageProtection,
}

#[derive(Default)]
pub(super) struct Watching {
    wanted: Vec<Range<Address>>,
    /// Thread-local variables, each watched in its own thread only.
    private: Vec<(Tid, Range<Address>)>,
    slots: DebugSlots,
    /// The wanted ranges that got no debug registers.
    by_pages: Vec<Range<Address>>,
    /// Pages that we made read-only, with the protection that the program gave them.
    protected: Vec<(Range<Address>, i32)>,
    is_unapplied: bool,
    lacks_debug_registers: bool,
    /// Threads for which the pages are writable just now.
    pub openers: u32,
}

impl Watching {
    pub fn is_active(&self) -> bool {
        !self.wanted.is_empty() || !self.private.is_empty() || self.openers > 0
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
                (Address(start), Address(start.saturating_add(length)).plus(PAGE_SIZE as i64 - 1).page());
            let parts = self.protected.drain(..).flat_map(|(pages, protection)| {
                [(pages.start..pages.end.min(start), protection), (pages.start.max(end)..pages.end, protection)]
            });
            self.protected = parts.filter(|(pages, _)| !pages.is_empty()).collect();
            self.is_unapplied = true;
        }
    }

    /// The shared slots, and those for the thread's own variables as far as they fit.
    pub fn slots_of(&self, tid: Tid) -> DebugSlots {
        let mut slots = self.slots.clone();
        self.private
            .iter()
            .filter(|(owner, _)| *owner == tid && !self.lacks_debug_registers)
            .for_each(|(_, range)| _ = slots.add(range));
        slots
    }

    pub fn touches(&self, start: u64, length: u64) -> bool {
        self.protected.iter().any(|(pages, _)| start < pages.end.0 && start.saturating_add(length) > pages.start.0)
    }

    fn plan(&mut self) {
        let mut slots = DebugSlots::default();
        let by_pages: Vec<_> =
            self.wanted.iter().filter(|range| self.lacks_debug_registers || !slots.add(range)).cloned().collect();
        self.is_unapplied |= by_pages != self.by_pages;
        (self.slots, self.by_pages) = (slots, by_pages);
    }
}

impl Tracee {
    /// Replaces the watched ranges; earlier ones get the debug registers. Takes effect through `advance`.
    pub fn watch(&mut self, ranges: Vec<Range<Address>>) {
        if self.watching.wanted != ranges {
            self.watching.wanted = ranges;
            self.watching.plan();
            self.settings += 1;
        }
    }

    /// Replaces the ranges that only one thread is watched for. Returns whether debug registers cover them all.
    pub fn watch_privately(&mut self, ranges: Vec<(Tid, Range<Address>)>) -> bool {
        if self.watching.private != ranges {
            self.watching.private = ranges;
            self.settings += 1;
        }
        self.watching.private.iter().all(|(tid, range)| self.watching.slots_of(*tid).add(range))
    }

    pub fn mechanism(&self, range: &Range<Address>) -> Mechanism {
        if self.watching.by_pages.contains(range) { Mechanism::PageProtection } else { Mechanism::DebugRegisters }
    }

    /// Gives a stopped thread the current debug registers and floating-point masks. New threads have neither.
    pub(super) fn apply_settings(&mut self, tid: Tid) {
        let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped) else { return };
        if std::mem::replace(&mut thread.settings, self.settings) == self.settings || thread.is_guest {
            return;
        }
        // The kernel checks each address against the length in force, so switch the slots off first.
        let slots = self.watching.slots_of(tid);
        let addresses = slots.addresses().map(|address| address.0).enumerate();
        let mut writes =
            [(CONTROL_REGISTER, 0)].into_iter().chain(addresses).chain([(CONTROL_REGISTER, slots.control())]);
        if writes
            .try_for_each(|(register, value)| sys::set_debug_register(tid, register, value))
            .is_err_and(|error| error != Errno::ESRCH)
            && !slots.is_empty()
        {
            self.watching.lacks_debug_registers = true;
            self.watching.plan();
            self.settings += 1;
        }
        if self.wants_nan_traps {
            self.unmasked_traps |= sys::float_registers(tid).map_or(0, |registers| registers.masked_traps());
        }
        self.mask_traps(tid, !self.wants_nan_traps);
    }

    pub(super) fn mask_traps(&self, tid: Tid, masked: bool) {
        if self.unmasked_traps != 0
            && let Ok(mut registers) = sys::float_registers(tid)
        {
            registers.mask_traps(self.unmasked_traps, masked || !self.wants_nan_traps);
            _ = sys::set_float_registers(tid, &registers);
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
        let mut trouble = None;
        let writable: Vec<_> =
            procfs::mappings(tid).into_iter().filter(|mapping| mapping.protection & libc::PROT_WRITE != 0).collect();
        for range in &self.watching.by_pages {
            let pages = range.start.page()..range.end.plus(PAGE_SIZE as i64 - 1).page();
            // The kernel writes beside the thread pointer whenever it schedules a thread, and kills it if it cannot.
            let is_near = |pointer: Address| pointer < pages.end && pointer.plus(PAGE_SIZE as i64) > pages.start;
            if self.threads.values().any(|thread| is_near(thread.registers.thread_pointer())) {
                trouble = Some(format!(
                    "the watchpoint at {} shares a page with a thread's own data, which cannot be protected; watch fewer bytes",
                    range.start
                ));
                continue;
            }
            let parts = writable.iter().map(|mapping| {
                (
                    Address(mapping.range.start).max(pages.start)..Address(mapping.range.end).min(pages.end),
                    mapping.protection,
                )
            });
            self.watching.protected.extend(parts.filter(|(part, _)| !part.is_empty()));
        }
        let refused = (!self.close_pages(tid, waiter))
            .then(|| "the process refused to protect its pages, so a watchpoint is not armed".to_owned());
        trouble.or(refused)
    }

    pub(super) fn open_pages(&mut self, tid: Tid, waiter: &mut Waiter) {
        self.watching.openers += 1;
        if self.watching.openers == 1 {
            self.set_protection(tid, !0, waiter);
        }
    }

    pub(super) fn close_pages(&mut self, tid: Tid, waiter: &mut Waiter) -> bool {
        self.watching.openers -= 1;
        let done = self.watching.openers > 0 || self.set_protection(tid, !libc::PROT_WRITE, waiter);
        // The thread took a signal instead, or is in a system call. Try again when all stand still.
        let can_retry =
            self.threads.get(&tid).is_none_or(|thread| thread.motion != Motion::Stopped || thread.is_inside_call);
        self.watching.is_unapplied |= !done && can_retry;
        done || can_retry
    }

    fn set_protection(&mut self, tid: Tid, mask: i32, waiter: &mut Waiter) -> bool {
        self.watching.protected.clone().into_iter().all(|(pages, protection)| {
            let arguments = [pages.start.0, pages.end.0 - pages.start.0, (protection & mask) as u64, 0, 0, 0];
            self.inject(tid, libc::SYS_mprotect, arguments, waiter).is_some()
        })
    }
}
