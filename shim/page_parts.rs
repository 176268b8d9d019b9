//! Shares out pages that are larger than the smallest, or each small table would take a whole one.
//!
//! It takes no lock, since the tracer may come here from a signal handler.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use crate::arch::{LARGEST_PAGE, SMALLEST_PAGE, page_size};
use crate::layout::MAX_MEMORY;
use crate::system::{map_pages, unmap_pages};

const CHUNK_SIZE: usize = 64 * SMALLEST_PAGE;

/// It is mapped when it is first needed, and stays. Its free parts are zeros.
struct Chunk {
    start: AtomicUsize,
    /// A bit for each part.
    taken: AtomicU64,
}

static CHUNKS: [Chunk; MAX_MEMORY / CHUNK_SIZE] =
    [const { Chunk { start: AtomicUsize::new(0), taken: AtomicU64::new(0) } }; _];

/// `size` is a multiple of `SMALLEST_PAGE`, here and below.
#[inline(always)]
pub fn serves(size: usize) -> bool {
    LARGEST_PAGE > SMALLEST_PAGE && (1..page_size()).contains(&size)
}

fn bits(first: usize, size: usize) -> u64 {
    ((1 << (size / SMALLEST_PAGE)) - 1) << first
}

impl Chunk {
    fn start(&self) -> Option<usize> {
        if let known @ 1.. = self.start.load(Acquire) {
            return Some(known);
        }
        let new = map_pages(CHUNK_SIZE)?;
        let Err(earlier) = self.start.compare_exchange(0, new, AcqRel, Acquire) else { return Some(new) };
        // SAFETY: no other thread has seen it.
        unsafe { unmap_pages(new, CHUNK_SIZE) };
        Some(earlier)
    }

    fn take(&self, size: usize) -> Option<usize> {
        let (start, mut first) = (self.start()?, 0);
        let claim = |taken: u64| {
            let mut places = taken.trailing_ones() as usize..=(CHUNK_SIZE - size) / SMALLEST_PAGE;
            first = places.find(|&first| taken & bits(first, size) == 0)?;
            Some(taken | bits(first, size))
        };
        self.taken.fetch_update(Acquire, Relaxed, claim).ok()?;
        Some(start + first * SMALLEST_PAGE)
    }
}

/// Zeroed memory.
pub fn take(size: usize) -> Option<usize> {
    CHUNKS.iter().find_map(|chunk| chunk.take(size))
}

/// # Safety
/// `address` came from `take(size)`, and is not used again.
pub unsafe fn give_back(address: usize, size: usize) {
    let offset = |chunk: &Chunk| address.wrapping_sub(chunk.start.load(Relaxed));
    if let Some(chunk) = CHUNKS.iter().find(|chunk| offset(chunk) < CHUNK_SIZE) {
        // SAFETY: the caller's promise.
        unsafe { (address as *mut u8).write_bytes(0, size) };
        chunk.taken.fetch_and(!bits(offset(chunk) / SMALLEST_PAGE, size), Release);
    }
}
