//! Allocates and frees one block, and checks what can be checked at those moments.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, compiler_fence};

use crate::budget::{self, is_small};
use crate::layout::{Geometry, LIBRARY_SITE, MAX_REPORTS, Slot, family, flag, mark, report, state};
use crate::marks::{are_pairs_filled, fill, fill_packed_zone, fill_pairs, is_filled, is_packed_zone_filled};
use crate::quarantine;
use crate::sites::site;
use crate::spans::{Class, HEADER, PACKED_OFFSET, Place, Stock, guards_below};
use crate::thread_cache::{ThreadCache, peak};
use crate::traps::hpd_heap_report;

pub const ALIGNMENT: usize = 16;
/// The distances in a slot's record must fit 32 bits.
pub const MAX_ALIGNMENT: usize = 1 << 30;
const MAX_SIZE: usize = 1 << 47;
/// The least red zone of a block with pages of its own, on the side that has no guard.
const PAGED_ZONE: usize = 32;
/// So much of each end is marked in a block that is not checked in full.
const MARKED_ENDS: u64 = 32;
/// After a refusal, a stack does not ask for a full check of so many small blocks.
const SKIPPED: u32 = 255;
/// UCX replaces an allocator that it has not seen unmap a large block, so the libraries' first ones are unmapped.
static UNMAPS_OWED: AtomicU32 = AtomicU32::new(32);

#[derive(Clone, Copy)]
pub struct Request {
    pub size: usize,
    pub alignment: usize,
    pub family: u8,
    pub contents: Contents,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Unset,
    Zeros,
    /// It replaces a block of this size, and may well grow again.
    Copied(usize),
}

/// Tells the agent, unless this site has done so often enough.
#[cold]
pub fn tell(what: usize, address: usize, family: u8, at: u16) {
    let reports = &site(at).reports;
    if reports.load(Relaxed) < MAX_REPORTS {
        reports.fetch_add(1, Relaxed);
        hpd_heap_report(what, address, family.into());
    }
}

#[inline(always)]
pub fn set_state(record: &mut Slot, state: u8) {
    compiler_fence(SeqCst);
    record.state = state;
    compiler_fence(SeqCst);
}

#[inline(always)]
pub fn unset_mark(site: u16, size: u64) -> u64 {
    // SAFETY: it is set before the first block is.
    let mark = mark::unset(unsafe { (*HEADER.get()).process } as u16, site);
    // Such a block holds no doubles, so both halves can be the mark for a float.
    if size % 8 == 4 { mark << 32 | mark & 0xffff_ffff } else { mark }
}

/// # Safety
/// The slot must be this thread's.
#[inline(always)]
pub unsafe fn fill_zones(parts: Geometry, [before, after]: [u64; 2]) {
    // SAFETY: the caller's promise.
    unsafe {
        fill(parts.zone_before(), before);
        fill(parts.zone_after(), after);
    }
}

#[inline(always)]
pub fn describe(place: Place, start: usize, size: usize) -> Geometry {
    let record = place.record();
    set_state(record, state::EMPTY);
    (record.before, record.after) =
        ((start - place.start) as u32, (place.start + place.class().slot_size - start - size) as u32);
    place.geometry()
}

/// Whether to check a new block in full. `skipped` is that of the calling stack. `allocate` must follow.
#[inline(always)]
pub fn is_granted(at: u16, size: usize, skipped: &mut u32) -> bool {
    at != LIBRARY_SITE && size < MAX_SIZE && {
        let is_skipped = *skipped > 0 && is_small(size);
        let is_granted = !is_skipped && budget::grant(site(at), size, peak().load(Relaxed));
        *skipped = if is_skipped { *skipped - 1 } else { u32::from(!is_granted) * SKIPPED };
        is_granted
    }
}

/// Takes the marks off a block that was not marked whole. The next block there may not cover them with its own.
///
/// # Safety
/// The slot must be this thread's.
#[inline(never)]
unsafe fn wipe(parts: Geometry) {
    let (start, end) = parts.block;
    // SAFETY: the caller's promise.
    unsafe {
        fill((parts.zone_before().0, end.min(start + MARKED_ENDS)), 0);
        fill((start.max(end.saturating_sub(MARKED_ENDS)), parts.zone_after().1), 0);
    }
}

impl ThreadCache {
    /// `None` if the checker cannot serve the request.
    #[inline(always)]
    pub fn allocate(&mut self, request: Request, at: u16, is_full: bool) -> Option<usize> {
        let Request { size, alignment, .. } = request;
        (size < MAX_SIZE).then_some(())?;
        let start = match Class::packed(size + alignment).filter(|_| !is_full && (is_small(size) || at == LIBRARY_SITE))
        {
            Some(class) => self.allocate_packed(class, request, at),
            None => self.allocate_paged(request, at, is_full),
        };
        match start {
            Some(_) if at != LIBRARY_SITE => self.count(size as i64),
            None if is_full => budget::give_back(size),
            _ => {}
        }
        start
    }

    /// A slot that is live was freed by two threads at once, and has been handed out already.
    #[inline(always)]
    fn take_free(&mut self, class: Class) -> Option<Place> {
        core::iter::from_fn(|| self.take(class)).find(|place| place.record().state != state::LIVE)
    }

    #[inline(always)]
    fn allocate_packed(&mut self, class: Class, request: Request, at: u16) -> Option<usize> {
        let place = self.take_free(class)?;
        let (record, start) =
            (place.record(), (place.start + PACKED_OFFSET + request.alignment - 1) & !(request.alignment - 1));
        let (first, block) = (place.start as u64, start as u64);
        let (end, block_end) = (first + class.slot_size as u64, block + request.size as u64);
        let parts = Geometry::packed((first, end), (block, block_end));
        // SAFETY: the slot is this thread's.
        unsafe {
            let was_poisoned = record.state == state::POISONED;
            if was_poisoned && !are_pairs_filled(parts.poisoned(), mark::FREED) {
                tell(report::WRITTEN_AFTER_FREE, place.start, request.family, record.freed_at);
            }
            set_state(record, state::EMPTY);
            (record.before, record.after) = ((block - first) as u32, (end - block_end) as u32);
            let is_marked = at != LIBRARY_SITE && request.contents != Contents::Zeros;
            if is_marked && parts.poisoned() == parts.open {
                fill_pairs(parts.open, unset_mark(at, parts.size()));
            } else {
                // A mark that stayed would be taken for a fault of the user's.
                if was_poisoned {
                    fill_pairs(parts.poisoned(), 0);
                }
                if is_marked {
                    self.mark_unset(parts, 0, at, false);
                } else if request.contents == Contents::Zeros {
                    (start as *mut u8).write_bytes(0, request.size);
                }
            }
            if at != LIBRARY_SITE {
                fill_packed_zone(parts.zone_before(), mark::BEFORE);
                fill_packed_zone(parts.zone_after(), mark::AFTER);
                self.counts.without_guard += 1;
            }
        }
        (record.site, record.flags) = (at, request.family);
        set_state(record, state::LIVE);
        Some(start)
    }

    #[inline(never)]
    fn allocate_paged(&mut self, request: Request, at: u16, is_full: bool) -> Option<usize> {
        let Request { size, alignment, contents, .. } = request;
        let has_grown = matches!(contents, Contents::Copied(old) if old < size && size - old < old / 2) && !is_full;
        let wants_guard = at != LIBRARY_SITE && !has_grown;
        let room = if has_grown { size.min(MAX_ALIGNMENT) } else { 0 };
        let place = self.take_free(Class::paged(size + room + alignment + 2 * PAGED_ZONE))?;
        let (record, pages) = (place.record(), place.pages());
        if wants_guard && record.flags & flag::HAS_GUARD == 0 {
            Stock::with(|stock| stock.add_guard(place));
        }
        let is_guarded = wants_guard && record.flags & flag::HAS_GUARD != 0;
        let start = match is_guarded {
            true if !guards_below() => (pages.start + pages.size - size) & !(alignment - 1),
            true => pages.start.next_multiple_of(alignment),
            false => (pages.start + PAGED_ZONE).next_multiple_of(alignment),
        };
        let parts = describe(place, start, size);
        // SAFETY: the slot is this thread's.
        unsafe {
            if contents == Contents::Zeros && record.flags & flag::IS_DIRTY != 0 {
                (start as *mut u8).write_bytes(0, size);
            }
            if at != LIBRARY_SITE {
                let kept = if let Contents::Copied(old) = contents { old.min(size) } else { 0 };
                if contents != Contents::Zeros {
                    self.mark_unset(parts, kept, at, is_full && budget::may_mark_whole(size));
                }
                fill_zones(parts, [mark::BEFORE, mark::AFTER]);
                self.counts.without_guard += u64::from(!is_guarded);
                self.counts.reused_at_once += u64::from(is_guarded && !is_full);
            }
        }
        let flags = request.family | flag::IS_DIRTY | if is_full { flag::WANTS_QUARANTINE } else { 0 };
        (record.site, record.flags) = (at, record.flags & flag::HAS_GUARD | flags);
        set_state(record, state::LIVE);
        Some(start)
    }

    /// Marks a block but for its first `kept` bytes.
    ///
    /// # Safety
    /// The slot must be this thread's.
    pub unsafe fn mark_unset(&mut self, parts: Geometry, kept: usize, at: u16, is_whole: bool) {
        let (start, end, mark) = (parts.block.0 + kept as u64, parts.block.1, unset_mark(at, parts.size()));
        // SAFETY: the caller's promise.
        unsafe {
            if is_whole || end - start <= 2 * MARKED_ENDS {
                return fill((start, end), mark);
            }
            fill((start, start + MARKED_ENDS), mark);
            fill((end - MARKED_ENDS, end), mark);
        }
        self.counts.partly_marked += 1;
    }

    /// Returns whether `address` is a live block, and tells the agent what is wrong with it.
    #[inline(always)]
    pub fn check(place: Place, address: usize, family: u8, at: u16) -> bool {
        let (record, parts) = (place.record(), place.geometry());
        if record.state != state::LIVE || parts.block.0 != address as u64 {
            tell(report::BAD_FREE, address, family, at);
            return false;
        }
        if record.site != LIBRARY_SITE {
            let wanted = if family == family::REALLOC { family::MALLOC } else { family };
            if record.flags & flag::FAMILY != wanted {
                tell(report::MISMATCH, address, family, at);
            }
            let (before, after) = (parts.zone_before(), parts.zone_after());
            // SAFETY: the zones are in the slot, and not protected.
            let is_whole = unsafe {
                match place.is_paged() {
                    true => is_filled(before, mark::BEFORE) && is_filled(after, mark::AFTER),
                    false => is_packed_zone_filled(before, mark::BEFORE) & is_packed_zone_filled(after, mark::AFTER),
                }
            };
            if !is_whole {
                tell(report::RED_ZONE, address, family, at);
            }
        }
        true
    }

    /// For a block that has passed `check`.
    #[inline(always)]
    pub fn release(&mut self, place: Place, at: u16) {
        let (record, parts) = (place.record(), place.geometry());
        record.freed_at = at;
        set_state(record, state::FREED);
        if record.site != LIBRARY_SITE {
            self.count(-(parts.size() as i64));
        }
        if place.is_paged() {
            return self.release_paged(place);
        }
        if record.site != LIBRARY_SITE {
            // SAFETY: the slot is this thread's.
            unsafe {
                if parts.poisoned() != parts.open {
                    wipe(parts);
                }
                fill_pairs(parts.poisoned(), mark::FREED);
            }
            set_state(record, state::POISONED);
        }
        self.put(place);
    }

    #[inline(never)]
    fn release_paged(&mut self, place: Place) {
        let (record, parts) = (place.record(), place.geometry());
        let is_owed = || UNMAPS_OWED.fetch_update(Relaxed, Relaxed, |owed| owed.checked_sub(1)).is_ok();
        if record.flags & flag::WANTS_QUARANTINE != 0 {
            budget::give_back(parts.size() as usize);
            if quarantine::admit(place) {
                return;
            }
            place.drop_contents();
        } else if record.site != LIBRARY_SITE {
            // SAFETY: the slot is this thread's.
            unsafe { wipe(parts) };
        } else if place.span().slot_count == 1 && is_owed() {
            return Stock::with(|stock| stock.unmap(place));
        }
        self.put(place);
    }
}
