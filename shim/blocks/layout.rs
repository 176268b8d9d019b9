//! The names by which a heap block is known again in another run of a replay, where it may lie elsewhere.
//!
//! hpd compiles this file too. A name says which allocation it was of those with its size from its call site.

/// Smaller blocks have a slot for each 16 bytes, and larger ones for each so many. Both tables wrap round.
pub const LARGE: u64 = 1024;
pub const SMALL_SLOTS: u64 = 1 << 20;
pub const LARGE_SLOTS: u64 = 1 << 16;
pub const MAX_AWAITED: usize = 8;

/// Exported as `hpd_block_names`, with all the slots after it. Each slot has a start, a size and a name.
#[repr(C)]
pub struct Names<Word> {
    /// The agent sets it before the program starts.
    pub is_on: Word,
    /// The library calls `hpd_block_born` with the name and the start of each of these. Unused places are 0.
    pub awaited: [Word; MAX_AWAITED],
}

pub const fn small_slot(start: u64) -> u64 {
    start / 16 % SMALL_SLOTS
}

pub const fn large_slot(start: u64) -> u64 {
    SMALL_SLOTS + (start / LARGE + start / (LARGE * LARGE_SLOTS) * 5) % LARGE_SLOTS
}
