//! A datatype as a tree, and what follows from that: its signature, and the bytes that it covers.

use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::ops::Range;

use super::signature::{Difference, Signature};
use crate::allocator::is_over_budget;
use crate::table::mix;

/// A buffer with more separate stretches is checked by its signature alone.
pub const MAX_STRETCHES: usize = 1 << 14;

/// `repeats` blocks that are `stride` bytes apart, each of `length` of the child.
#[derive(Clone)]
pub struct Part {
    pub child: Rc<Datatype>,
    pub offset: i64,
    pub length: u64,
    pub repeats: u64,
    pub stride: i64,
}

#[derive(Default)]
pub struct Datatype {
    /// A basic type has none.
    pub parts: Vec<Part>,
    pub signature: Signature,
    pub extent: i64,
    /// From its lowest byte to past its highest.
    pub span: Range<i64>,
    /// The bits of `allows`, which a derived type has none of.
    pub operations: u8,
    pub is_predefined: bool,
    /// Its parts give only the signature.
    pub lacks_layout: bool,
    /// It has displacements in bytes, which may lead from one variable to another.
    pub has_addresses: bool,
    /// Its bytes follow each other, and so do those of its repetitions.
    pub is_dense: bool,
    pub depth: u32,
    /// That of the count that it was last used with.
    pub footprint: RefCell<Option<(u64, Option<Rc<Footprint>>)>>,
}

/// The bytes of a buffer, as offsets from its address.
pub struct Footprint {
    /// In order, and apart from each other.
    pub stretches: Vec<Range<i64>>,
    pub overlaps_itself: bool,
    pub hash: u64,
}

impl Part {
    pub fn block(child: &Rc<Datatype>, offset: i64, length: u64) -> Self {
        Self { child: child.clone(), offset, length, repeats: 1, stride: 0 }
    }

    fn count(&self) -> u64 {
        self.length.saturating_mul(self.repeats)
    }

    fn span(&self) -> Range<i64> {
        let (block, reach) = (self.child.span_of(self.length), self.stride.wrapping_mul(self.repeats as i64 - 1));
        let [start, end] = [block.start.wrapping_add(reach.min(0)), block.end.wrapping_add(reach.max(0))];
        self.offset.wrapping_add(start)..self.offset.wrapping_add(end)
    }
}

impl Datatype {
    pub fn derived(mut parts: Vec<Part>, extent: i64, has_addresses: bool) -> Self {
        let fits_anything = parts.iter().any(|part| part.child.signature.fits_anything);
        parts.retain(|part| part.count() > 0 && part.child.signature.elements > 0);
        let mut signature =
            parts.iter().fold(Signature::default(), |all, part| all.then(part.child.signature.times(part.count())));
        signature.fits_anything = fits_anything;
        let span = parts.iter().map(Part::span).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        let is_solid = |part: &Part| {
            part.child.is_dense
                && (part.repeats == 1 || part.stride == part.child.extent.wrapping_mul(part.length as i64))
        };
        let is_joined =
            parts.iter().all(is_solid) && parts.windows(2).all(|two| two[0].span().end == two[1].span().start);
        Self {
            signature,
            extent,
            is_dense: is_joined && extent == signature.bytes as i64,
            span,
            lacks_layout: parts.iter().any(|part| part.child.lacks_layout),
            has_addresses: has_addresses || parts.iter().any(|part| part.child.has_addresses),
            depth: parts.iter().map(|part| part.child.depth + 1).max().unwrap_or(1),
            parts,
            ..Self::default()
        }
    }

    /// Of `count` of them, which is not 0.
    #[inline]
    pub fn span_of(&self, count: u64) -> Range<i64> {
        let reach = self.extent.wrapping_mul(count as i64 - 1);
        self.span.start.wrapping_add(reach.min(0))..self.span.end.wrapping_add(reach.max(0))
    }

    /// Of the first so many basic elements of its endless repetition.
    fn prefix(&self, elements: u64) -> Signature {
        let Some(whole) = elements.checked_div(self.signature.elements) else { return Signature::default() };
        let (mut prefix, mut left) = (self.signature.times(whole), elements % self.signature.elements);
        for part in &self.parts {
            if left == 0 {
                break;
            }
            let taken = left.min(part.child.signature.elements.saturating_mul(part.count()));
            (prefix, left) = (prefix.then(part.child.prefix(taken)), left - taken);
        }
        prefix
    }

    /// How a message differs from a receive of `count` of these, which may be longer.
    #[inline]
    pub fn compare_message(&self, count: u64, sent: Signature) -> Option<Difference> {
        let room = self.signature.times(count);
        match sent.elements.cmp(&room.elements) {
            _ if sent.fits_anything || room.fits_anything => (sent.bytes > room.bytes).then_some(Difference::Amount),
            core::cmp::Ordering::Less => sent.compare(self.prefix(sent.elements)),
            _ => sent.compare(room),
        }
    }

    /// Visits, in the order of the type map, each stretch of `count` of these at `offset` that `is_whole` accepts.
    /// Stops when `visit` gives `None`.
    pub fn walk(
        &self,
        (offset, count): (i64, u64),
        is_whole: fn(&Self) -> bool,
        visit: &mut dyn FnMut(&Self, i64, u64) -> Option<()>,
    ) -> Option<()> {
        if self.lacks_layout {
            return None;
        } else if self.signature.elements == 0 || count == 0 {
            return Some(());
        } else if is_whole(self) {
            return visit(self, offset.wrapping_add(self.span.start), count);
        }
        for start in (0..count).map(|index| offset.wrapping_add(self.extent.wrapping_mul(index as i64))) {
            for part in &self.parts {
                for block in (0..part.repeats).map(|index| part.stride.wrapping_mul(index as i64)) {
                    let at = start.wrapping_add(part.offset).wrapping_add(block);
                    part.child.walk((at, part.length), is_whole, visit)?;
                }
            }
        }
        Some(())
    }

    /// `None` if it has too many stretches.
    pub fn footprint(&self, count: u64) -> Option<Rc<Footprint>> {
        if let Some((_, known)) = self.footprint.borrow().as_ref().filter(|it| it.0 == count) {
            return known.clone();
        }
        let new = self.find_footprint(count).map(Rc::new);
        self.footprint.replace(Some((count, new.clone())));
        new
    }

    fn find_footprint(&self, count: u64) -> Option<Footprint> {
        let (mut stretches, mut overlaps_itself) = (Vec::new(), false);
        let most = if is_over_budget() { 1 } else { MAX_STRETCHES };
        self.walk((0, count), |it| it.is_dense, &mut |dense, start, count| {
            stretches.push(start..start.wrapping_add(dense.signature.bytes.wrapping_mul(count) as i64));
            (stretches.len() <= most).then_some(())
        })?;
        stretches.sort_unstable_by_key(|stretch| stretch.start);
        stretches.dedup_by(|next, last| {
            overlaps_itself |= next.start < last.end;
            let touches = next.start <= last.end;
            last.end = if touches { last.end.max(next.end) } else { last.end };
            touches
        });
        let hash = stretches.iter().fold(0, |hash, it| mix(mix(hash, it.start as u64), it.end as u64));
        Some(Footprint { stretches, overlaps_itself, hash })
    }
}
