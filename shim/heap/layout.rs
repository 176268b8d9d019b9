//! What the heap checker keeps in a rank's memory. The agent compiles this file too, and reads by it.
//!
//! Memory comes in spans, each an array of equal slots, and a slot holds one block. Core files hold these tables, so a
//! change needs a new `VERSION`.

pub const VERSION: u32 = 1;
/// `PID:above` or `PID:below`: the one process to check, and where its guard pages go.
pub const VARIABLE: &core::ffi::CStr = c"HPD_HEAP";
/// Spans start and end at multiples of this.
pub const GRANULE: u64 = 1 << 20;
/// The table from granules to spans has two levels. A leaf has so many entries.
pub const LEAF_SIZE: usize = 1 << 14;
pub const MAX_SPANS: usize = 1 << 18;
pub const MAX_SITES: usize = 1 << 16;
pub const MAX_FRAMES: usize = 16;
/// The site of every block that the user's code had no part in. Those blocks are not checked.
pub const LIBRARY_SITE: u16 = 0;
/// The site of the user's blocks once the table is full.
pub const UNKNOWN_SITE: u16 = 1;
/// At most so many bytes on each side of a block are a red zone.
pub const MAX_ZONE: u64 = 128;
const MAX_PACKED_ZONE: u64 = 32;
pub const MAX_POISONED: u64 = 128;
/// Faults at one site are reported so many times.
pub const MAX_REPORTS: u32 = 1000;

/// The words that fill memory which the program must not use. Each is a signalling NaN as a `double`, and its lower
/// half is one as a `float`. No word can be one in both halves too.
pub mod mark {
    pub const BEFORE: u64 = 0x7ff6_fafa_7fa6_fafa;
    pub const AFTER: u64 = 0x7ff6_fbfb_7fa6_fbfb;
    pub const FREED: u64 = 0x7ff7_fdfd_7fa7_fdfd;
    pub const UNSET: u64 = 0x7ff5_0000_7fa5_0000;
    /// The bits of `UNSET` that never vary.
    pub const UNSET_MASK: u64 = 0xffff_0000_ffff_0000;

    /// `process` tells a rank's own marks from those that came in a message.
    pub const fn unset(process: u16, site: u16) -> u64 {
        UNSET | (process as u64) << 32 | site as u64
    }
}

/// `Header::mode`.
pub mod mode {
    pub const UNSTARTED: u32 = 0;
    pub const CHECKING: u32 = 1;
    /// The program replaces `operator new`, so that is left to it.
    pub const OWN_NEW: u32 = 2;
    /// The program replaces `malloc`, so everything is left to it.
    pub const OWN_MALLOC: u32 = 3;
    /// A rank has started this program, and no agent watches it.
    pub const UNWATCHED: u32 = 4;
}

/// `Span::kind`.
pub mod kind {
    pub const UNUSED: u8 = 0;
    /// Small slots side by side.
    pub const PACKED: u8 = 1;
    /// Whole pages, of which the last, or with `Header::guards_below` the first, may be a guard.
    pub const PAGED: u8 = 2;
    /// The checker's own tables.
    pub const TABLES: u8 = 3;
}

/// `Slot::state`. It is written last, so a rank that stops anywhere has marks that agree with it.
pub mod state {
    pub const EMPTY: u8 = 0;
    pub const LIVE: u8 = 1;
    pub const FREED: u8 = 2;
    /// Freed, and with `mark::FREED` in its `Geometry::poisoned`.
    pub const POISONED: u8 = 3;
    /// Freed, and its pages are protected.
    pub const QUARANTINED: u8 = 4;
}

/// The bits of `Slot::flags`.
pub mod flag {
    pub const FAMILY: u8 = 7;
    pub const HAS_GUARD: u8 = 8;
    /// Its pages may be in memory, and need not be zeros.
    pub const IS_DIRTY: u8 = 16;
    pub const WANTS_QUARANTINE: u8 = 32;
}

/// How a block is allocated, and so how it must be freed.
pub mod family {
    pub const MALLOC: u8 = 0;
    pub const NEW: u8 = 1;
    pub const NEW_ARRAY: u8 = 2;
    pub const MPI: u8 = 3;
    /// Only in reports. Its blocks are `MALLOC`'s.
    pub const REALLOC: u8 = 4;
}

/// The first argument of `hpd_heap_report`. An address and the caller's family follow.
pub mod report {
    pub const STARTED: usize = 0;
    pub const RED_ZONE: usize = 1;
    pub const WRITTEN_AFTER_FREE: usize = 2;
    /// The address is not the start of a live block.
    pub const BAD_FREE: usize = 3;
    pub const MISMATCH: usize = 4;
    /// A copy between two processes has stopped short at this address. The third argument is the process that has it.
    pub const READ_CUT: usize = 5;
    pub const WRITE_CUT: usize = 6;
}

/// Every bit pattern is valid, so the agent can read whatever a damaged rank holds.
macro_rules! tables {
    ($($item:item)*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy)]
        #[cfg_attr(not(heap), derive(bytemuck::Pod, bytemuck::Zeroable))]
        $item
    )*};
}

tables! {
    /// Exported as `hpd_heap`.
    pub struct Header {
        pub version: u32,
        pub mode: u32,
        pub guards_below: u32,
        /// As in `mark::unset`.
        pub process: u32,
        /// The addresses of the leaves, each an array of span numbers. Span 0 is none.
        pub leaves: u64,
        pub spans: u64,
        pub span_count: u64,
        pub sites: u64,
        /// The first `Counts`.
        pub counts: u64,
        /// Of the user's blocks, in bytes. With several threads it may be off by 64 KiB for each.
        pub peak: u64,
        /// How many blocks the C library has had to allocate instead.
        pub passed_on: u64,
    }

    pub struct Span {
        /// Where its first slot starts.
        pub start: u64,
        pub slot_size: u64,
        /// An array of `Slot`.
        pub slots: u64,
        /// An array of words, with a bit set for each slot that has been used and is free.
        pub free_bits: u64,
        /// Both arrays of a span with one slot.
        pub only_bits: u64,
        pub only_slot: Slot,
        /// In its class's list of spans with room, or in the list of unused spans.
        pub next: u32,
        pub slot_count: u16,
        /// Slots from here on have never been used.
        pub used: u16,
        /// No earlier word of `free_bits` has a bit set.
        pub first_word: u16,
        pub free_count: u16,
        pub class: u16,
        pub kind: u8,
        pub is_listed: u8,
    }

    pub struct Slot {
        /// The bytes of the slot before its block, and after it.
        pub before: u32,
        pub after: u32,
        pub site: u16,
        pub freed_at: u16,
        pub padding: u16,
        pub state: u8,
        pub flags: u8,
    }

    /// A stack that allocates or frees.
    pub struct Site {
        /// Return addresses, innermost first, and then zeros.
        pub frames: [u64; MAX_FRAMES],
        /// The microseconds that full checks of its blocks have cost, as estimated.
        pub spent: u64,
        pub checked: u32,
        pub reports: u32,
    }

    /// Each thread counts the user's blocks that were not checked in full.
    pub struct Counts {
        pub next: u64,
        pub without_guard: u64,
        /// They had a guard page, but no quarantine.
        pub reused_at_once: u64,
        pub partly_marked: u64,
    }
}

/// Where the parts of one slot lie.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// All that the program can reach without a fault, if the slot has its guard.
    pub open: (u64, u64),
    pub block: (u64, u64),
    most_zone: u64,
}

impl Geometry {
    pub fn new(span: &Span, slot_start: u64, slot: &Slot, guards_below: bool, page: u64) -> Self {
        let end = slot_start.wrapping_add(span.slot_size);
        let open = match span.kind {
            kind::PAGED if guards_below => (slot_start.wrapping_add(page), end),
            kind::PAGED => (slot_start, end.wrapping_sub(page)),
            _ => (slot_start, end),
        };
        let most_zone = if span.kind == kind::PAGED { MAX_ZONE } else { MAX_PACKED_ZONE };
        Self {
            open,
            most_zone,
            block: (slot_start.wrapping_add(slot.before.into()), end.wrapping_sub(slot.after.into())),
        }
    }

    /// The same for a slot that is known to be packed, from its bounds and its block's.
    pub fn packed(open: (u64, u64), block: (u64, u64)) -> Self {
        Self { open, block, most_zone: MAX_PACKED_ZONE }
    }

    pub fn size(&self) -> u64 {
        self.block.1.wrapping_sub(self.block.0)
    }

    /// Marking all of a larger slot would cost a program that allocates it in a loop more than its own work.
    pub fn poisoned(&self) -> (u64, u64) {
        (self.open.0, self.open.1.min(self.open.0.saturating_add(MAX_POISONED)))
    }

    pub fn zone_before(&self) -> (u64, u64) {
        (self.open.0.max(self.block.0.saturating_sub(self.most_zone)), self.block.0)
    }

    pub fn zone_after(&self) -> (u64, u64) {
        (self.block.1, self.open.1.min(self.block.1.saturating_add(self.most_zone)))
    }
}
