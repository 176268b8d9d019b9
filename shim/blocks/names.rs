//! Gives each block of a replayed rank its name, and tells the agent when one that it awaits is allocated.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::arch::trap_function;
use crate::layout::{LARGE, LARGE_SLOTS, Names, SMALL_SLOTS, large_slot, small_slot};

const KIND_BITS: u32 = 20;

#[repr(C)]
struct Tables(Names<AtomicU64>, [[AtomicU64; 3]; (SMALL_SLOTS + LARGE_SLOTS) as usize]);

#[unsafe(export_name = "hpd_block_names")]
// SAFETY: it is all integers.
static TABLES: Tables = unsafe { core::mem::zeroed() };
/// How many blocks there have been of each kind.
static COUNTS: [AtomicU32; 1 << KIND_BITS] = [const { AtomicU32::new(0) }; _];

trap_function! {
    /// The agent puts a trap here.
    hpd_block_born(_name: u64, _start: u64)
}

#[inline(always)]
pub fn note(start: u64, size: u64, site: u64) {
    if TABLES.0.is_on.load(Relaxed) == 0 {
        return;
    }
    // A library may be loaded elsewhere in another run, but always at the start of a page.
    let kind = (size << 12 | site & 0xfff).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - KIND_BITS);
    let name = (kind + 1) << 32 | u64::from(COUNTS[kind as usize].fetch_add(1, Relaxed));
    let slot = &TABLES.1[if size < LARGE { small_slot(start) } else { large_slot(start) } as usize];
    slot.iter().zip([start, size, name]).for_each(|(word, value)| word.store(value, Relaxed));
    if TABLES.0.awaited.iter().any(|awaited| awaited.load(Relaxed) == name) {
        hpd_block_born(name, start);
    }
}

#[inline(always)]
pub fn forget(start: u64) {
    if TABLES.0.is_on.load(Relaxed) != 0 {
        let starts = [small_slot(start), large_slot(start)].map(|slot| &TABLES.1[slot as usize][0]);
        starts.into_iter().filter(|it| it.load(Relaxed) == start).for_each(|it| it.store(0, Relaxed));
    }
}
