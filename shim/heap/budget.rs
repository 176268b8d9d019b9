//! Decides which blocks are checked in full: with a guard page, every byte marked, and a quarantine.
//!
//! Costs are estimates, in microseconds. Each site has an allowance and a share of the running time, so that a hot one
//! cannot use up what a rare one needs.

use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::arch::{SMALLEST_PAGE, page_size};
use crate::sites::Site;
use crate::system;

/// The system calls for one block.
const BLOCK_COST: u64 = 16;
/// Dropping 4 KiB in quarantine, and faulting it in again.
const PAGE_COST: u64 = 3;
/// A larger block is mapped afresh each time by any allocator.
const MOST_COSTLY: usize = 32 << 20;
const SITE_ALLOWANCE: u64 = 32_000;
const SITE_SHARE: u64 = 200;
const TOTAL_ALLOWANCE: u64 = 100_000;
const TOTAL_SHARE: u64 = 50;
/// A site's first blocks go ahead of all others: for them the allowance and the room are so many times larger.
const FIRST_BLOCKS: u32 = 8;
const FIRST_FACTOR: u64 = 4;
/// Small blocks may have the more of these at once, and a quarter of the peak besides.
const SMALL_BYTES: u64 = 8 << 20;
const SMALL_PAGES: u64 = 512;
/// Marking touches a block's pages, which the program might never do, or do from another thread.
const MOST_MARKED: usize = 64 << 20;

static START: AtomicU64 = AtomicU64::new(0);
static SPENT: AtomicU64 = AtomicU64::new(0);
/// Of the live blocks that are checked in full.
static SMALL_BLOCKS: AtomicU64 = AtomicU64::new(0);
static LARGE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Any other block always gets pages of its own, which waste at most a quarter of it.
#[inline(always)]
pub fn is_small(size: usize) -> bool {
    size < 4 * page_size()
}

pub fn start() {
    START.store(system::microseconds(), Relaxed);
}

/// If it grants a full check, `give_back` must follow when the block is freed.
pub fn grant(site: &Site, size: usize, peak: u64) -> bool {
    let cost = BLOCK_COST + PAGE_COST * (size.min(MOST_COSTLY) / SMALLEST_PAGE) as u64;
    let elapsed = system::microseconds().saturating_sub(START.load(Relaxed));
    let factor = if site.checked.load(Relaxed) < FIRST_BLOCKS { FIRST_FACTOR } else { 1 };
    let page = page_size() as u64;
    let is_granted = site.spent.load(Relaxed) < SITE_ALLOWANCE + elapsed / SITE_SHARE
        && SPENT.load(Relaxed) < factor * TOTAL_ALLOWANCE + elapsed / TOTAL_SHARE
        && (!is_small(size)
            || SMALL_BLOCKS.load(Relaxed) < factor * SMALL_PAGES.max(SMALL_BYTES / page) + peak / (4 * page));
    if is_granted {
        site.checked.store(site.checked.load(Relaxed).saturating_add(1), Relaxed);
        site.spent.fetch_add(cost, Relaxed);
        SPENT.fetch_add(cost, Relaxed);
        if is_small(size) {
            SMALL_BLOCKS.fetch_add(1, Relaxed);
        } else if size <= MOST_MARKED {
            LARGE_BYTES.fetch_add(size, Relaxed);
        }
    }
    is_granted
}

/// For a block that has just been granted a full check.
pub fn may_mark_whole(size: usize) -> bool {
    is_small(size) || size <= MOST_MARKED && LARGE_BYTES.load(Relaxed) <= MOST_MARKED
}

pub fn give_back(size: usize) {
    if is_small(size) {
        SMALL_BLOCKS.fetch_sub(1, Relaxed);
    } else if size <= MOST_MARKED {
        LARGE_BYTES.fetch_sub(size, Relaxed);
    }
}
