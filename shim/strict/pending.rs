//! The buffers that the library owns until an operation completes, and the checks on them that are always on.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use super::areas::{Area, Intervals, Key};
use super::findings::{Finding, Origin, kind};
use super::layout::{SUBJECT, gap, request};
use super::transfers::Buffer;
use super::{Checker, Moment, Visit, lifetime, with_checker};
use crate::free_hook::FreeHook;
use crate::layout::ANY;
use crate::thread::this_thread;
use crate::traps::hpd_strict_request;
use crate::{objects, system};

const MAX_PENDING: usize = 1 << 14;
const MAX_PAIRINGS: usize = 1 << 13;
/// After so many passes of a line, the checksum of a larger buffer is of so many words only.
const FULL_PASSES: u64 = 16;
const SAMPLED_WORDS: u64 = 4096;
/// With one of these loaded, a buffer may lie in memory that only the device can read.
const DEVICE_LIBRARIES: [&[u8]; 3] = [b"libcuda.", b"libamdhip64", b"libze_loader"];

/// The call that has started an operation.
#[derive(Clone, Copy, Default)]
pub struct Start {
    pub origin: Origin,
    /// For a message: the peer, the tag, and whether it is received.
    pub message: Option<(i32, i32, bool)>,
}

impl Start {
    pub fn describe(&self) -> String {
        let Some((peer, tag, is_received)) = self.message else {
            return format!("{} started here", self.origin.name());
        };
        let peer = if peer == ANY { "any rank".into() } else { format!("rank {peer}") };
        let tag = if tag == ANY { "any tag".into() } else { format!("tag {tag}") };
        let (noun, way) = if is_received { ("receive", "from") } else { ("send", "to") };
        format!("the {noun} started here, {way} {peer} with {tag}")
    }
}

pub struct Pending {
    pub area: Area,
    pub is_written: bool,
    pub start: Start,
    /// With its step.
    checksum: Option<(u64, usize)>,
    /// The agent has seen the program touch it.
    pub was_hit: bool,
}

impl Pending {
    /// # Safety
    /// Its bytes must be readable.
    #[inline]
    pub unsafe fn has_changed(&self) -> bool {
        // SAFETY: the caller's promise.
        self.checksum.is_some_and(|(sum, step)| sum != unsafe { self.area.checksum(step) })
    }

    fn fault(&self, origin: Origin, deed: &str, remedy: &str, bytes: Range<u64>) -> Finding {
        let (call, doing) = (self.start.origin.name(), if self.is_written { "filling" } else { "sending" });
        let message = format!("{deed} while {call} is still {doing} it; {remedy}");
        let finding =
            Finding::new(kind::BUFFER_RACE, origin, message).about(bytes.start).with_bytes(bytes.end - bytes.start);
        finding.relate(self.start.origin.site, self.start.describe())
    }
}

#[derive(Default)]
pub struct PendingBuffers {
    pub all: Intervals<Pending>,
    last_number: u64,
    /// The `Area::pairing`s that do not overlap.
    apart: BTreeSet<u64>,
    hook: Option<&'static FreeHook>,
    pub may_be_on_device: bool,
}

impl PendingBuffers {
    pub fn start(&mut self) {
        // SAFETY: the library that defines it is never unloaded.
        self.hook = system::global(c"hpd_free_hook").map(|address| unsafe { &*(address as *const FreeHook) });
        self.hook.inspect(|hook| hook.tell.store(on_free as crate::free_hook::Tell as usize, Relaxed));
    }

    pub fn overlap(&mut self, a: &Area, b: &Area) -> Option<Range<u64>> {
        let pairing = a.pairing(b);
        if pairing.is_some_and(|pairing| self.apart.contains(&pairing)) {
            return None;
        }
        let overlap = a.overlap(b);
        if self.apart.len() >= MAX_PAIRINGS {
            self.apart.clear();
        }
        self.apart.extend(pairing.filter(|_| overlap.is_none()));
        overlap
    }

    #[inline]
    pub fn hear_of_frees(&self, memory: &Range<u64>) {
        let Some(hook) = self.hook else { return };
        let (low, high) = (hook.low.load(Relaxed), hook.high.load(Relaxed));
        hook.low.store(if high == 0 { usize::MAX } else { low }.min(memory.start as usize), Relaxed);
        hook.high.store(high.max(memory.end as usize), Relaxed);
    }

    /// Call it when there is no pending buffer and no window.
    #[inline]
    pub fn ignore_frees(&self) {
        self.hook.inspect(|hook| hook.high.store(0, Relaxed));
    }

    /// `times` is how often its site has been reached. From now on the checker hears if the buffer is freed.
    #[inline]
    pub fn describe(&self, start: Start, area: Area, buffer: &Buffer, times: u64) -> Pending {
        let step =
            if times <= FULL_PASSES { 1 } else { (buffer.signature().bytes / 8 / SAMPLED_WORDS).max(1) as usize };
        // SAFETY: the library reads the same bytes.
        let checksum = (!buffer.is_written && !self.may_be_on_device).then(|| (unsafe { area.checksum(step) }, step));
        self.hear_of_frees(&area.span);
        Pending { area, is_written: buffer.is_written, start, checksum, was_hit: false }
    }

    #[inline]
    pub fn insert(&mut self, new: Pending) -> Key {
        self.last_number += 1;
        self.all.insert(new.area.span.clone(), self.last_number, new)
    }

    fn remove(&mut self, key: Key) -> Option<Pending> {
        let (_, gone) = self.all.entries.remove(&key)?;
        Some(gone)
    }
}

extern "C" fn on_free(start: usize, size: usize) {
    // SAFETY: the storage is this thread's own.
    if unsafe { (*this_thread()).is_in_checker || (*this_thread()).depth > 0 } || lifetime::is_forked() {
        return;
    }
    with_checker(|checker| checker.lose_buffers(start as u64..(start + size) as u64, "freed {}", None));
}

/// The part of this thread's stack that is below the caller of the current call, unless that is on another stack.
#[inline]
pub fn returned_frames() -> Option<Range<u64>> {
    // SAFETY: the storage is this thread's own.
    let thread = unsafe { &mut *this_thread() };
    if thread.stack[1] == 0 {
        thread.stack = system::own_stack().unwrap_or([1, 1]);
    }
    let ([lowest, highest], top) = (thread.stack.map(|address| address as u64), thread.record.call.frame);
    (lowest + 1..highest).contains(&top).then_some(lowest..top)
}

fn subject(otherwise: &str) -> String {
    format!("{SUBJECT}{otherwise}}}")
}

impl Checker {
    /// Reports a pending buffer that `buffer` must not overlap.
    #[inline]
    pub fn check_overlaps(&mut self, origin: Origin, buffer: &Buffer) {
        if !self.pending.all.entries.is_empty() {
            self.find_overlap(origin, buffer);
        }
    }

    fn find_overlap(&mut self, origin: Origin, buffer: &Buffer) -> Option<()> {
        let near =
            self.pending.all.overlapping(&buffer.span()).filter(|(_, other)| other.is_written || buffer.is_written);
        let near: Vec<_> = near.map(|(key, other)| (key, other.area.clone())).collect();
        let area = (!near.is_empty()).then(|| buffer.area())??;
        let (key, bytes) =
            near.into_iter().find_map(|(key, other)| Some((key, self.pending.overlap(&area, &other)?)))?;
        let (_, other) = self.pending.all.entries.get_mut(&key)?;
        other.checksum = None;
        let deed = format!("passed {} to {}", subject("a buffer"), origin.name());
        self.findings.report(other.fault(origin, &deed, "complete that first, or use another buffer", bytes));
        Some(())
    }

    pub fn add_pending(&mut self, now: Moment<'_>, start: Start, buffer: &Buffer) -> Option<Key> {
        let pending = &mut self.pending;
        let Some(area) = buffer.area().filter(|_| pending.all.entries.len() < MAX_PENDING) else {
            self.findings.note_gap(gap::BUFFERS);
            return None;
        };
        if now.times == 1 {
            let is_for_device = |name: &[u8]| DEVICE_LIBRARIES.iter().any(|library| name.starts_with(library));
            pending.may_be_on_device = objects::find(|_, object| is_for_device(object.file_name())).is_some();
        }
        let new = pending.describe(start, area, buffer, now.times);
        Some(pending.insert(new))
    }

    /// The operation is complete in the call `origin`.
    pub fn release(&mut self, key: Key, origin: Origin) {
        let Some(gone) = self.pending.remove(key) else { return };
        if gone.was_hit {
            return hpd_strict_request(request::COMPLETED, key.1 as usize, 0);
        }
        // SAFETY: the bytes were the library's until now.
        if unsafe { gone.has_changed() } {
            let (buffer, call) = (subject("the buffer"), gone.start.origin.name());
            let message =
                format!("changed {buffer} while {call} was still sending it; write to it only after this call");
            let finding = Finding::new(kind::BUFFER_RACE, origin, message).about(gone.area.span.start);
            self.findings.report(finding.relate(gone.start.origin.site, gone.start.describe()));
        }
    }

    /// Nothing will tell when the operation is complete.
    pub fn abandon(&mut self, key: Key) {
        self.pending.remove(key);
    }

    /// Reports the pending buffers in memory that is no longer the program's. `deed` has `{}` for the buffer.
    pub fn lose_buffers(&mut self, memory: Range<u64>, deed: &str, seen_in: Option<Origin>) {
        self.enter_repeated_requests();
        self.lose_window_memory(&memory, deed, seen_in);
        let (area, all) = (Area::solid(memory), &self.pending.all);
        let lost: Vec<_> =
            all.overlapping(&area.span).filter_map(|(key, it)| Some((key, it.area.overlap(&area)?))).collect();
        for (key, bytes) in lost {
            self.end_watch();
            let Some(gone) = self.pending.remove(key).filter(|gone| !gone.was_hit) else { continue };
            let deed = deed.replace("{}", &if seen_in.is_some() { "a buffer".into() } else { subject("a buffer") });
            let origin = seen_in.unwrap_or(gone.start.origin);
            self.findings.report(gone.fault(origin, &deed, "keep it until that is complete", bytes));
        }
    }

    /// Reports the pending buffers and windows in frames of this thread that have returned.
    #[inline]
    pub fn check_scopes(&mut self, visit: &Visit<'_>) {
        if self.pending.all.entries.is_empty() && self.windows.is_empty() {
            return;
        }
        if let Some(gone) = returned_frames() {
            self.lose_buffers(gone, "has left the function that holds {}", Some(visit.origin));
        }
    }
}
