//! Reads the tables of the heap checker, the allocator that `--memory` preloads. They may be damaged, so every size in
//! them is checked.

#[expect(dead_code, reason = "the checker has the rest in use")]
#[path = "../../shim/heap/layout.rs"]
pub mod layout;

use std::ops::Range;

use bytemuck::Pod;

use self::layout::{Counts, GRANULE, Geometry, Header, LEAF_SIZE, LIBRARY_SITE, MAX_SPANS, Site, Slot, Span};
use self::layout::{VERSION, flag, kind, mode, state};
use super::backtrace::FrameInfo;
use super::python::python_site;
use super::stack::Frame;
use super::{Result, fail};
use crate::debuginfo::Origin;
use crate::target::{Address, Target};

/// More threads than this never run at once.
const MAX_THREADS: usize = 1 << 16;

pub struct Heap<'a> {
    pub target: &'a dyn Target,
    pub header: Header,
}

/// A slot, and the block that is in it or was last.
#[derive(Clone, Copy)]
pub struct Block {
    pub slot_start: u64,
    pub span: Span,
    pub record: Slot,
    pub parts: Geometry,
}

impl Block {
    pub fn bytes(&self) -> Range<u64> {
        self.parts.block.0..self.parts.block.1
    }

    pub fn size(&self) -> u64 {
        self.parts.size()
    }

    pub fn is_live(&self) -> bool {
        self.record.state == state::LIVE
    }

    /// Whether the user's code had a part in allocating it.
    pub fn is_users(&self) -> bool {
        self.record.site != LIBRARY_SITE
    }

    pub fn family(&self) -> u8 {
        self.record.flags & flag::FAMILY
    }

    /// Whether the checker has made this address of the slot fault.
    pub fn protects(&self, address: u64) -> bool {
        match (self.parts.open.0..self.parts.open.1).contains(&address) {
            true => self.record.state == state::QUARANTINED,
            false => self.span.kind == kind::PAGED && self.record.flags & flag::HAS_GUARD != 0,
        }
    }

    /// How far outside the block `address` is.
    pub fn distance(&self, address: u64) -> u64 {
        self.parts.block.0.saturating_sub(address).max(address.saturating_add(1).saturating_sub(self.parts.block.1))
    }
}

/// The stack that allocated or freed a block.
#[derive(Clone, Default)]
pub struct SiteStack(pub Vec<Frame>);

impl SiteStack {
    /// The innermost frame of the user's own, with a line if there is one.
    pub fn own_frame(&self) -> Option<&Frame> {
        let is_users = |frame: &&Frame| frame.mapped.is_some_and(|mapped| mapped.file.origin == Origin::User);
        self.0.iter().find(|frame| frame.is_own()).or_else(|| self.0.iter().find(is_users))
    }

    pub fn place(&self) -> FrameInfo {
        self.own_frame().map(Frame::info).unwrap_or_default()
    }
}

fn read_array<T: Pod>(target: &dyn Target, address: u64, count: usize) -> Result<Vec<T>> {
    let mut items = vec![T::zeroed(); count];
    target.read(Address(address), bytemuck::cast_slice_mut(&mut items))?;
    Ok(items)
}

fn read_item<T: Pod>(target: &dyn Target, array: u64, index: u64) -> Result<T> {
    Ok(read_array(target, array.wrapping_add(index.wrapping_mul(size_of::<T>() as u64)), 1)?[0])
}

fn holds_blocks(span: &Span) -> bool {
    let most = if span.slot_count > 1 { GRANULE } else { 1 << 48 };
    matches!(span.kind, kind::PACKED | kind::PAGED)
        && span.used <= span.slot_count
        && span.start < 1 << 48
        && (1..=most).contains(&span.slot_size.saturating_mul(span.slot_count.into()))
}

impl<'a> Heap<'a> {
    /// `None` if the process does not have the checker.
    pub fn header_of(target: &dyn Target) -> Option<Result<Header>> {
        Some(read_item(target, target.modules().heap_checker()?.symbol("hpd_heap")?.0, 0))
    }

    pub fn open(target: &'a dyn Target) -> Result<Self> {
        let Some(header) = Self::header_of(target).transpose()? else {
            return fail("its heap is not being checked; start the job with --memory");
        };
        match header.mode {
            mode::UNSTARTED => fail("it has not used its heap yet"),
            _ if header.version != VERSION => fail("its heap was checked by another release of hpd"),
            mode::CHECKING | mode::OWN_NEW => Ok(Self { target, header }),
            mode::OWN_MALLOC => fail("it has a malloc of its own, so hpd does not know its blocks"),
            _ => fail("hpd did not start it, so its heap is not being checked"),
        }
    }

    /// Those with blocks and those with the checker's tables, by address.
    pub fn spans(&self) -> Result<Vec<Span>> {
        let count = (self.header.span_count as usize).min(MAX_SPANS);
        let mut spans: Vec<Span> = read_array(self.target, self.header.spans, count)?;
        spans.retain(|span| span.kind == kind::TABLES || holds_blocks(span));
        spans.sort_by_key(|span| span.start);
        Ok(spans)
    }

    /// The records of the slots that have been used.
    pub fn records(&self, span: &Span) -> Result<Vec<Slot>> {
        read_array(self.target, span.slots, if holds_blocks(span) { span.used.into() } else { 0 })
    }

    /// `None` for a slot that has had no block, or whose record makes no sense.
    pub fn block(&self, span: &Span, index: usize, record: Slot) -> Option<Block> {
        let slot_start = span.start + index as u64 * span.slot_size;
        let parts = Geometry::new(span, slot_start, &record, self.header.guards_below != 0, self.target.page_size());
        let is_sound = [slot_start, parts.open.0, parts.block.0, parts.block.1, parts.open.1].is_sorted();
        (is_sound && record.state != state::EMPTY).then_some(Block { slot_start, span: *span, record, parts })
    }

    /// Each block of `span`, live or freed.
    pub fn blocks(&self, span: &Span) -> Result<Vec<Block>> {
        let records = self.records(span)?.into_iter().enumerate();
        Ok(records.filter_map(|(index, record)| self.block(span, index, record)).collect())
    }

    /// The block whose slot has `address`.
    pub fn block_at(&self, address: u64) -> Result<Option<Block>> {
        let (granule, leaf_size) = (address / GRANULE, LEAF_SIZE as u64);
        let leaf = if address < 1 << 48 { read_item(self.target, self.header.leaves, granule / leaf_size)? } else { 0 };
        if leaf == 0 {
            return Ok(None);
        }
        let number: u32 = read_item(self.target, leaf, granule % leaf_size)?;
        let span = read_item(self.target, self.header.spans, number.into())?;
        let index = holds_blocks(&span).then(|| address.wrapping_sub(span.start) / span.slot_size);
        match index.filter(|&index| index < span.used.into()) {
            Some(index) => Ok(self.block(&span, index as usize, read_item(self.target, span.slots, index)?)),
            None => Ok(None),
        }
    }

    /// The user's live block that is nearest, if any is within `reach` bytes.
    pub fn nearest(&self, address: u64, reach: u64) -> Result<Option<Block>> {
        let end = |span: &Span| span.start + span.slot_size * u64::from(span.used);
        let is_near = |span: &&Span| span.start <= address.saturating_add(reach) && address <= end(span) + reach;
        let mut near = Vec::new();
        for span in self.spans()?.iter().filter(|span| holds_blocks(span)).filter(is_near) {
            let live = self.blocks(span)?.into_iter().filter(|block| block.is_live() && block.is_users());
            near.extend(live.min_by_key(|block| block.distance(address)));
        }
        Ok(near.into_iter().min_by_key(|block| block.distance(address)).filter(|it| it.distance(address) <= reach))
    }

    pub fn stack(&self, site: u16) -> SiteStack {
        let frames = read_item::<Site>(self.target, self.header.sites, site.into()).map(|site| site.frames);
        let addresses = frames.into_iter().flatten().take_while(|&address| address != 0);
        let frames = |word| match self.target.modules().heap_checker().and_then(|it| python_site(self.target, it, word))
        {
            Some(frame) => vec![Frame::of_python(self.target, frame)],
            None => Frame::returned_to(self.target, Address(word)),
        };
        SiteStack(addresses.flat_map(frames).collect())
    }

    /// Those of all threads together.
    pub fn counts(&self) -> Counts {
        let read = |address: u64| read_item::<Counts>(self.target, address, 0).ok();
        let all = std::iter::successors(read(self.header.counts), |counts| read(counts.next)).take(MAX_THREADS);
        all.fold(bytemuck::Zeroable::zeroed(), |sum: Counts, counts| Counts {
            next: 0,
            without_guard: sum.without_guard.saturating_add(counts.without_guard),
            reused_at_once: sum.reused_at_once.saturating_add(counts.reused_at_once),
            partly_marked: sum.partly_marked.saturating_add(counts.partly_marked),
        })
    }
}

/// How many bytes there are from `address` to the end of its live block, if the process has the checker.
pub(super) fn bytes_to_end_of_block(target: &dyn Target, address: Address) -> Result<Option<u64>> {
    let Ok(heap) = Heap::open(target) else { return Ok(None) };
    match heap.block_at(address.0)?.filter(|block| (block.parts.block.0..=block.parts.block.1).contains(&address.0)) {
        Some(block) if !block.is_live() => fail("it points into a block that has been freed"),
        block => Ok(block.map(|block| block.parts.block.1 - address.0)),
    }
}
