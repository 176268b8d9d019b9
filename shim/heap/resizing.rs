//! `realloc`: in place where that is cheap and the block is not to be checked in full, and else by moving.

use crate::arch::{SMALLEST_PAGE, page_size};
use crate::blocks::{ALIGNMENT, Contents, Request, describe, fill_zones, is_granted, set_state, unset_mark};
use crate::budget;
use crate::layout::{LIBRARY_SITE, MAX_ZONE, family, flag, mark, state};
use crate::marks::fill;
use crate::spans::{PACKED_OFFSET, Place};
use crate::system::Pages;
use crate::thread_cache::ThreadCache;

/// The room after a block must fit its record.
const MAX_ROOM: usize = 1 << 31;
/// A larger block is moved in parts of this size, each of which is given back at once.
const PART: usize = 4 << 20;

/// The whole pages between two addresses of a block that is this thread's.
fn drop_between(start: usize, end: usize) {
    let (start, end) = (start.next_multiple_of(page_size()), end / page_size() * page_size());
    if start < end {
        Pages { start, size: end - start }.drop_contents();
    }
}

/// A large block is never in memory twice, and its pages of zeros stay untouched if they can.
///
/// # Safety
/// Both ranges must be this thread's, and apart. The old one is not read again.
unsafe fn move_bytes(from: usize, to: usize, size: usize) {
    let bytes = |start: usize, size: usize| core::ptr::slice_from_raw_parts_mut(start as *mut u8, size);
    // SAFETY: the caller's promise.
    unsafe {
        if size <= PART {
            return (*bytes(to, size)).copy_from_slice(&*bytes(from, size));
        }
        for offset in (0..size).step_by(PART) {
            let length = PART.min(size - offset);
            let (old, new) = (&*bytes(from + offset, length), &mut *bytes(to + offset, length));
            for (old, new) in old.chunks(SMALLEST_PAGE).zip(new.chunks_mut(SMALLEST_PAGE)) {
                if *old != [0; SMALLEST_PAGE][..old.len()] || old != new {
                    new.copy_from_slice(old);
                }
            }
            drop_between(from + offset, from + offset + length);
        }
    }
}

impl ThreadCache {
    /// For a block that has passed `check`. `skipped` is that of the calling stack.
    pub fn resize(&mut self, place: Place, size: usize, at: u16, skipped: &mut u32) -> Option<usize> {
        let (record, old) = (place.record(), place.geometry());
        let (start, old_size) = (old.block.0 as usize, old.size() as usize);
        let (room, is_full) = ((old.open.1 - old.block.0) as usize, is_granted(at, size, skipped));
        let fits = room
            .checked_sub(size)
            .is_some_and(|left| (PACKED_OFFSET..MAX_ROOM).contains(&left) && left <= 2 * size + MAX_ZONE as usize);
        if is_full || !fits || (record.site == LIBRARY_SITE) != (at == LIBRARY_SITE) {
            let request =
                Request { size, alignment: ALIGNMENT, family: family::MALLOC, contents: Contents::Copied(old_size) };
            let new = self.allocate(request, at, is_full)?;
            // SAFETY: both blocks are this thread's, and that long.
            unsafe { move_bytes(start, new, old_size.min(size)) };
            self.release(place, at);
            return Some(new);
        }
        if record.flags & flag::WANTS_QUARANTINE != 0 {
            budget::give_back(old_size);
            self.counts.without_guard += 1;
        }
        let parts = describe(place, start, size);
        if old_size > size + PART {
            drop_between(start + size, start + old_size);
        }
        if at != LIBRARY_SITE {
            // SAFETY: the slot is this thread's.
            unsafe {
                fill(old.zone_after(), if size > old_size { unset_mark(at, parts.size()) } else { 0 });
                self.mark_unset(parts, old_size.min(size), at, false);
                fill_zones(parts, [mark::BEFORE, mark::AFTER]);
            }
            self.count(size as i64 - old_size as i64);
        }
        (record.site, record.flags) = (at, record.flags & !(flag::FAMILY | flag::WANTS_QUARANTINE));
        set_state(record, state::LIVE);
        Some(start)
    }
}
