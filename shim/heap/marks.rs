//! Fills memory with the words of `layout::mark`. Each byte's value depends only on its address.

use crate::layout::MAX_POISONED;

type Bytes = (u64, u64);

fn word_at(address: u64, mark: u64) -> u64 {
    mark.rotate_right(8 * (address as u32 % 8))
}

/// # Safety
/// The bytes must be the checker's to write.
#[inline(always)]
pub unsafe fn fill((start, end): Bytes, mark: u64) {
    // SAFETY: the caller's promise. The last word overlaps the one before.
    unsafe {
        if end - start < 8 {
            return (start..end).for_each(|at| (at as *mut u8).write_volatile(word_at(at, mark) as u8));
        }
        let (word, mut at) = (word_at(start, mark), start);
        while at + 16 <= end {
            (at as *mut [u64; 2]).write_unaligned([word; 2]);
            at += 16;
        }
        if at + 8 <= end {
            (at as *mut u64).write_unaligned(word);
        }
        ((end - 8) as *mut u64).write_unaligned(word_at(end, mark));
    }
}

/// # Safety
/// The bytes must be readable.
#[inline(always)]
pub unsafe fn is_filled((start, end): Bytes, mark: u64) -> bool {
    // SAFETY: as above.
    unsafe {
        if end - start < 8 {
            return (start..end).all(|at| (at as *const u8).read_volatile() == word_at(at, mark) as u8);
        }
        let (word, read) = (word_at(start, mark), |at: u64| (at as *const u64).read_unaligned());
        let changes = (0..(end - start - 1) / 8).fold(0, |changes, index| changes | read(start + 8 * index) ^ word);
        changes == 0 && read(end - 8) == word_at(end, mark)
    }
}

/// The words that cover a packed slot's red zone, of 8 to 32 bytes. Their number is fixed, since the processor cannot
/// predict a loop over blocks of every size.
#[inline(always)]
fn zone_words((start, end): Bytes) -> [u64; 4] {
    [start, (start + 8).min(end - 8), (start + 16).min(end - 8), end - 8]
}

/// # Safety
/// As for `fill`.
#[inline(always)]
pub unsafe fn fill_packed_zone(zone: Bytes, mark: u64) {
    // SAFETY: the caller's promise.
    let write = |at: u64| unsafe { (at as *mut u64).write_unaligned(word_at(at, mark)) };
    zone_words(zone).into_iter().for_each(write);
}

/// # Safety
/// As for `is_filled`.
#[inline(always)]
pub unsafe fn is_packed_zone_filled(zone: Bytes, mark: u64) -> bool {
    // SAFETY: the caller's promise.
    let change = |at: u64| unsafe { (at as *const u64).read_unaligned() ^ word_at(at, mark) };
    zone_words(zone).into_iter().fold(0, |changes, at| changes | change(at)) == 0
}

/// Fills the part of a packed slot that is `Geometry::poisoned`, which is whole pairs of aligned words.
///
/// # Safety
/// As for `fill`.
#[inline(always)]
pub unsafe fn fill_pairs(bytes: Bytes, mark: u64) {
    // SAFETY: the caller's promise.
    pairs(bytes).for_each(|at| unsafe { (at as *mut [u64; 2]).write([mark; 2]) });
}

/// # Safety
/// As for `is_filled`.
#[inline(always)]
pub unsafe fn are_pairs_filled(bytes: Bytes, mark: u64) -> bool {
    // SAFETY: the caller's promise.
    let read = |at: u64| unsafe { (at as *const [u64; 2]).read() };
    pairs(bytes).map(read).fold(0, |changes, [low, high]| changes | low ^ mark | high ^ mark) == 0
}

/// Some perhaps more than once.
#[inline(always)]
fn pairs((start, end): Bytes) -> impl Iterator<Item = u64> {
    (0..MAX_POISONED / 16).map(move |index| (start + 16 * index).min(end - 16))
}
