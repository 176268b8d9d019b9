//! Gets spans from the kernel, hands out their slots by size class, and gives idle memory back.

use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicU32, AtomicUsize};

use crate::arch::{LARGEST_PAGE, SMALLEST_PAGE, page_size, prefetch};
use crate::layout::{GRANULE, Geometry, Header, LEAF_SIZE, MAX_SPANS, Slot, Span, flag, kind, state};
use crate::system::{self, Lock, Pages, Shared};

const SPAN_SIZE: usize = GRANULE as usize;
/// A packed span's first slot starts here, so that a block after 8 bytes of red zone is aligned to 16.
pub const PACKED_OFFSET: usize = 8;
/// A larger slot fits its block exactly, and is unmapped when that is freed.
const MAX_KEPT_UNITS: usize = (32 << 20) / SMALLEST_PAGE;
const PACKED_CLASSES: usize = step_of(max_packed(LARGEST_PAGE) / 16) + 1;
const CLASSES: usize = PACKED_CLASSES + step_of(MAX_KEPT_UNITS) + 1;
/// The classes that threads keep slots of: up to 128 KiB.
pub const CACHED_CLASSES: usize = PACKED_CLASSES + step_of(32) + 1;
/// Idle memory is given back before the heap grows past its peak by a quarter and this much.
const IDLE_ALLOWANCE: usize = 8 << 20;
const TABLES_SIZE: usize = 4 << 20;
/// Enough for addresses of 48 bits.
const LEAVES: usize = (1 << 48) / SPAN_SIZE / LEAF_SIZE;

/// It is written while the process starts, and later only under the lock or atomically.
#[unsafe(export_name = "hpd_heap")]
pub static HEADER: Shared<Header> = Shared::zeroed();
/// A span is changed under the lock. Where its slots lie stays the same while it is in `BY_ADDRESS`.
pub static SPANS: Shared<[Span; MAX_SPANS]> = Shared::zeroed();
pub static BY_ADDRESS: [AtomicUsize; LEAVES] = [const { AtomicUsize::new(0) }; LEAVES];
static STOCK: Shared<Stock> = Shared::zeroed();

/// Eight pages, as long as a span has room for several.
const fn max_packed(page: usize) -> usize {
    if 8 * page < SPAN_SIZE / 4 { 8 * page } else { SPAN_SIZE / 4 }
}

/// Sizes go up by one unit to 16, and then by an eighth of each doubling.
const fn step_of(units: usize) -> usize {
    if units <= 16 {
        return units;
    }
    let shift = (units - 1).ilog2() as usize - 3;
    8 * shift + ((units - 1) >> shift) + 1
}

const fn units_of(step: usize) -> usize {
    if step <= 16 { step } else { ((step - 1) % 8 + 9) << ((step - 1) / 8 - 1) }
}

/// A size of slot.
#[derive(Clone, Copy)]
pub struct Class {
    /// `CLASSES` for one that is not kept.
    pub number: usize,
    pub slot_size: usize,
}

impl Class {
    #[inline(always)]
    pub fn packed(bytes: usize) -> Option<Self> {
        let number = (bytes <= max_packed(page_size())).then(|| step_of(bytes.div_ceil(16)))?;
        Some(Self { number, slot_size: 16 * units_of(number) })
    }

    /// With a page for the guard besides. Steps round up to a multiple of a power of two, so whole pages stay whole.
    pub fn paged(bytes: usize) -> Self {
        let units = bytes.next_multiple_of(page_size()) / SMALLEST_PAGE;
        let (number, units) = match step_of(units) {
            step if units <= MAX_KEPT_UNITS => (PACKED_CLASSES + step, units_of(step)),
            _ => (CLASSES, units),
        };
        Self { number, slot_size: units * SMALLEST_PAGE + page_size() }
    }
}

/// One slot. Whoever has taken it may change its record, with no lock.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Place {
    span: *mut Span,
    record: *mut Slot,
    pub start: usize,
}

fn span_numbered(number: u32) -> *mut Span {
    SPANS.get().cast::<Span>().wrapping_add(number as usize)
}

#[inline(always)]
pub fn guards_below() -> bool {
    // SAFETY: it is set before the first block is.
    unsafe { (*HEADER.get()).guards_below != 0 }
}

impl Place {
    #[inline(always)]
    fn new(span: *mut Span, index: usize) -> Self {
        // SAFETY: the rule of `SPANS`.
        let Span { start, slot_size, slots, .. } = unsafe { &*span };
        Self {
            span,
            record: (*slots as *mut Slot).wrapping_add(index),
            start: (start + index as u64 * slot_size) as usize,
        }
    }

    /// The slot that `address` is in.
    #[inline(always)]
    pub fn of(address: usize) -> Option<Self> {
        let granule = address / SPAN_SIZE;
        let leaf = BY_ADDRESS.get(granule / LEAF_SIZE)?.load(Acquire) as *const [AtomicU32; LEAF_SIZE];
        // SAFETY: leaves are never unmapped; and the rule of `SPANS`.
        let (span, about) = unsafe {
            let span = span_numbered(leaf.as_ref()?[granule % LEAF_SIZE].load(Acquire));
            (span, &*span)
        };
        let offset = (address as u64).wrapping_sub(about.start);
        (offset < about.slot_size * u64::from(about.slot_count)).then(|| match about.slot_count {
            1 => Self::new(span, 0),
            _ => Self::new(span, (offset as u32 / about.slot_size as u32) as usize),
        })
    }

    #[inline(always)]
    pub fn span(&self) -> &Span {
        // SAFETY: the rule of `SPANS`.
        unsafe { &*self.span }
    }

    #[inline(always)]
    pub fn record<'a>(self) -> &'a mut Slot {
        // SAFETY: the type's promise. `Stock::put` and `take_free` bear with two threads that free one block at once.
        unsafe { &mut *self.record }
    }

    /// Starts to load what allocating it will touch.
    #[inline(always)]
    pub fn prefetch(self) {
        prefetch(self.record as usize);
        prefetch(self.start);
        prefetch(self.start + 56);
    }

    #[inline(always)]
    pub fn class(self) -> Class {
        Class { number: self.span().class.into(), slot_size: self.span().slot_size as usize }
    }

    #[inline(always)]
    pub fn is_paged(self) -> bool {
        self.span().kind == kind::PAGED
    }

    #[inline(always)]
    pub fn geometry(self) -> Geometry {
        Geometry::new(self.span(), self.start as u64, self.record(), guards_below(), page_size() as u64)
    }

    /// Of a paged slot: all but the guard's.
    pub fn pages(self) -> Pages {
        let (start, end) = self.geometry().open;
        Pages { start: start as usize, size: (end - start) as usize }
    }

    pub fn guard(self) -> Pages {
        let offset = if guards_below() { 0 } else { self.class().slot_size - page_size() };
        Pages { start: self.start + offset, size: page_size() }
    }

    pub fn drop_contents(self) {
        if self.record().flags & flag::IS_DIRTY != 0 && self.pages().drop_contents() {
            self.record().flags &= !flag::IS_DIRTY;
        }
    }
}

fn free_bits<'a>(span: &Span) -> &'a mut [u64] {
    // SAFETY: the span has so many, and they are used only under the lock.
    unsafe { core::slice::from_raw_parts_mut(span.free_bits as *mut u64, usize::from(span.slot_count).div_ceil(64)) }
}

/// The slots that no thread has.
pub struct Stock {
    with_room: [u32; CLASSES],
    has_span: [bool; PACKED_CLASSES],
    /// The unused half of a huge page, or 0.
    spare_half: usize,
    unused_spans: u32,
    /// What is left of the newest memory for tables.
    tables: (usize, usize),
    /// In bytes: the slots that are taken, the most that ever were, and the memory that could be given back.
    taken: usize,
    peak: usize,
    idle: usize,
    /// How many slots have a guard, and how many may.
    guards: usize,
    pub most_guards: usize,
    pub installs_guards: bool,
}

impl Stock {
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        let _lock = Lock::take();
        // SAFETY: the lock is held.
        work(unsafe { &mut *STOCK.get() })
    }

    fn span(&mut self, number: u32) -> &'static mut Span {
        // SAFETY: the lock is held.
        unsafe { &mut *span_numbered(number) }
    }

    fn new_span(&mut self, fields: Span) -> Option<u32> {
        // SAFETY: the lock is held.
        let count = unsafe { &mut (*HEADER.get()).span_count };
        let number = match self.unused_spans {
            0 if *count == MAX_SPANS as u64 => return None,
            0 => core::mem::replace(count, *count + 1) as u32,
            unused => unused,
        };
        self.unused_spans = self.span(number).next;
        *self.span(number) = fields;
        Some(number)
    }

    /// Zeroed pages that are never unmapped. A page on each side keeps overruns away.
    pub fn table(&mut self, size: usize) -> Option<usize> {
        let size = size.next_multiple_of(page_size());
        if self.tables.1 - self.tables.0 < size {
            let (start, blank) = (system::map(TABLES_SIZE, SPAN_SIZE)?, *self.span(0));
            self.new_span(Span { start: start as u64, slot_size: TABLES_SIZE as u64, kind: kind::TABLES, ..blank });
            Pages { start, size: TABLES_SIZE }.use_huge_pages(false);
            self.tables = (start + page_size(), start + TABLES_SIZE - page_size());
            _ = [start, self.tables.1].map(|start| Pages { start, size: page_size() }.protect(true));
        }
        self.tables.0 += size;
        Some(self.tables.0 - size)
    }

    fn enter(&mut self, pages: Pages, number: u32) -> Option<()> {
        for granule in pages.start / SPAN_SIZE..(pages.start + pages.size).div_ceil(SPAN_SIZE) {
            let leaf = BY_ADDRESS.get(granule / LEAF_SIZE)?;
            if leaf.load(Acquire) == 0 {
                leaf.store(self.table(4 * LEAF_SIZE)?, Release);
            }
            // SAFETY: a leaf has so many entries.
            unsafe {
                (*(leaf.load(Acquire) as *const [AtomicU32; LEAF_SIZE]))[granule % LEAF_SIZE].store(number, Release)
            };
        }
        Some(())
    }

    /// Blocks that are used together lie in spans of different classes, which costs misses of the TLB. So a class that
    /// has filled a span gets huge pages. The others are far from full, and a huge page would put all of one in memory.
    fn memory_for(&mut self, class: Class, size: usize) -> Option<usize> {
        let is_busy = self.has_span.get_mut(class.number).is_some_and(|has| core::mem::replace(has, true));
        if is_busy && self.spare_half != 0 {
            return Some(core::mem::take(&mut self.spare_half));
        }
        let (size, alignment) = if is_busy { (2 * SPAN_SIZE, 2 * SPAN_SIZE) } else { (size, SPAN_SIZE) };
        let start = system::map(size, alignment)?;
        if 2 * class.slot_size <= SPAN_SIZE {
            Pages { start, size }.use_huge_pages(is_busy);
        }
        if is_busy {
            self.spare_half = start + SPAN_SIZE;
        }
        Some(start)
    }

    #[cold]
    fn grow(&mut self, class: Class) -> Option<u32> {
        let (kind, offset) =
            if class.number < PACKED_CLASSES { (kind::PACKED, PACKED_OFFSET) } else { (kind::PAGED, 0) };
        let count = ((SPAN_SIZE - offset) / class.slot_size).max(1);
        let size = class.slot_size.next_multiple_of(SPAN_SIZE);
        let (pages, blank) = (Pages { start: self.memory_for(class, size)?, size }, *self.span(0));
        let (start, slot_size) = ((pages.start + offset) as u64, class.slot_size as u64);
        let mut make = || {
            let table =
                if count == 1 { None } else { Some(self.table(count * size_of::<Slot>() + count.div_ceil(64) * 8)?) };
            let number = self.new_span(Span { start, slot_size, class: class.number as u16, kind, ..blank })?;
            let span = self.span(number);
            span.slots = table.unwrap_or(&raw const span.only_slot as usize) as u64;
            span.free_bits =
                table.map_or(&raw const span.only_bits as usize, |it| it + count * size_of::<Slot>()) as u64;
            let is_entered = self.enter(pages, number).is_some();
            (span.slot_count, span.kind) = if is_entered { (count as u16, kind) } else { (0, kind::UNUSED) };
            is_entered.then_some(number)
        };
        make().or_else(|| {
            pages.unmap();
            None
        })
    }

    fn list(&mut self, number: u32) {
        let span = self.span(number);
        if let Some(first) = self.with_room.get_mut(usize::from(span.class)).filter(|_| span.is_listed == 0) {
            (span.next, span.is_listed) = (core::mem::replace(first, number), 1);
        }
    }

    fn idle_bytes(span: &Span, slot: &Slot) -> usize {
        match span.kind {
            kind::PACKED if span.free_count == span.used => usize::from(span.used) * span.slot_size as usize,
            kind::PAGED if slot.flags & flag::IS_DIRTY != 0 => span.slot_size as usize,
            _ => 0,
        }
    }

    /// The lowest free slot goes first, so that blocks which are allocated together lie together.
    #[inline(always)]
    pub fn take(&mut self, class: Class) -> Option<Place> {
        let first = |stock: &Self| stock.with_room.get(class.number).copied().filter(|&number| number != 0);
        let is_fresh = first(self).is_none_or(|number| self.span(number).free_count == 0);
        let wanted = self.taken.checked_add(class.slot_size)?;
        if is_fresh && wanted.saturating_add(self.idle) > self.peak.max(wanted) / 4 * 5 + IDLE_ALLOWANCE {
            self.release_idle();
        }
        let number = first(self).or_else(|| self.grow(class))?;
        self.list(number);
        let span = self.span(number);
        let place = if span.free_count == 0 {
            span.used += 1;
            Place::new(span, usize::from(span.used - 1))
        } else {
            let words = free_bits(span).iter_mut().enumerate().skip(span.first_word.into());
            let (word, bits) = { words }.find(|(_, bits)| **bits != 0)?;
            let place = Place::new(span, 64 * word + bits.trailing_zeros() as usize);
            self.idle -= Self::idle_bytes(span, place.record());
            (*bits, span.first_word, span.free_count) = (*bits & (*bits - 1), word as u16, span.free_count - 1);
            place
        };
        if span.free_count == 0 && span.used == span.slot_count && span.is_listed != 0 {
            (self.with_room[class.number], span.is_listed) = (span.next, 0);
        }
        (self.taken, self.peak) = (wanted, self.peak.max(wanted));
        Some(place)
    }

    fn number_of(place: Place) -> u32 {
        ((place.span as usize - SPANS.get() as usize) / size_of::<Span>()) as u32
    }

    #[inline(always)]
    pub fn put(&mut self, place: Place) {
        if place.class().number == CLASSES {
            return self.unmap(place);
        }
        let span = self.span(Self::number_of(place));
        let index = (place.record as usize - span.slots as usize) / size_of::<Slot>();
        let (word, bit) = (&mut free_bits(span)[index / 64], 1 << (index % 64));
        // Two threads have freed its block at once.
        if *word & bit != 0 {
            return;
        }
        (*word, span.first_word) = (*word | bit, span.first_word.min((index / 64) as u16));
        span.free_count += 1;
        self.taken -= place.class().slot_size;
        self.idle += Self::idle_bytes(span, place.record());
        self.list(Self::number_of(place));
    }

    /// For a slot that is taken, and is its span's only one.
    #[cold]
    pub fn unmap(&mut self, place: Place) {
        let (number, pages) = (
            Self::number_of(place),
            Pages { start: place.start, size: place.class().slot_size.next_multiple_of(SPAN_SIZE) },
        );
        self.taken -= place.class().slot_size;
        self.guards -= usize::from(place.record().flags & flag::HAS_GUARD != 0);
        self.enter(pages, 0);
        *self.span(number) = Span { next: core::mem::replace(&mut self.unused_spans, number), ..*self.span(0) };
        pages.unmap();
    }

    /// A quarantine holds a slot's addresses, but not its memory.
    pub fn count_as_taken(&mut self, place: Place, is_taken: bool) {
        let size = place.class().slot_size;
        self.taken = if is_taken { self.taken + size } else { self.taken - size };
    }

    pub fn add_guard(&mut self, place: Place) {
        let guard = place.guard();
        if self.guards < self.most_guards
            && if self.installs_guards { guard.install_guard() } else { guard.protect(true) }
        {
            self.guards += 1;
            place.record().flags |= flag::HAS_GUARD;
        }
    }

    #[cold]
    pub fn release_idle(&mut self) {
        self.idle = 0;
        for class in 0..CLASSES {
            let mut next = core::mem::take(&mut self.with_room[class]);
            while let number @ 1.. = next {
                let span = self.span(number);
                (next, span.is_listed) = (span.next, 0);
                if span.slot_count == 1 {
                    self.count_as_taken(Place::new(span, 0), true);
                    self.unmap(Place::new(span, 0));
                } else {
                    self.idle += Self::release_idle_in(span);
                    self.list(number);
                }
            }
        }
    }

    /// Returns the idle bytes that the kernel would not take.
    fn release_idle_in(span: &mut Span) -> usize {
        let (pointer, whole) = (&raw mut *span, Pages { start: span.start as usize - PACKED_OFFSET, size: SPAN_SIZE });
        let bits = free_bits(span);
        let free = (0..span.used.into()).filter(|index| bits[index / 64] >> (index % 64) & 1 != 0);
        let free = free.map(|index| Place::new(pointer, index));
        if span.kind == kind::PAGED {
            return free.inspect(|it| it.drop_contents()).map(|it| Self::idle_bytes(span, it.record())).sum();
        }
        if span.used > 0 && span.free_count == span.used {
            free.for_each(|it| it.record().state = state::EMPTY);
            let table_size = (usize::from(span.used) * size_of::<Slot>()).next_multiple_of(page_size());
            _ = [whole, Pages { start: span.slots as usize, size: table_size }].map(Pages::drop_contents);
            free_bits(span).fill(0);
            (span.used, span.free_count) = (0, 0);
        }
        0
    }
}
