//! Reads the elements of an array of any size and any strides, packed, in pieces.

use super::arrays::{Array, Extent, fastest_first, packed};
use super::object::Place;
use super::value::Axis;
use super::{Result, fail};

/// Read at a time, which bounds memory and stays in the cache.
const CHUNK_BYTES: u64 = 256 << 10;
/// A scan starts so small, since printing may want only a few elements.
const FIRST_CHUNK_BYTES: u64 = 4 << 10;
/// Across the order in memory a piece must hold many rows, or each read would bring only a few elements.
pub(super) const TRANSPOSED_CHUNK_BYTES: u64 = 16 << 20;
/// In elements. It is no power of two, whose rows would compete for the same lines of the cache.
const TILE_SIDE: u64 = 1000;
/// Close elements are read with the gaps between them, in one call.
const MAX_GAP: usize = 1024;

/// One dimension of a block of elements that is being copied.
#[derive(Clone, Copy)]
struct Side {
    count: usize,
    stride: i64,
    /// Its stride in the copy.
    packed: usize,
}

/// The sides of a block, from the one whose elements lie closest. Those that continue one another become one.
fn sides(extents: impl Iterator<Item = Extent>, size: usize) -> Vec<Side> {
    let mut packed = size;
    let side = |extent: Extent| {
        let side = Side { count: extent.axis.count as usize, stride: extent.stride, packed };
        packed = packed.saturating_mul(side.count);
        side
    };
    let mut sides: Vec<_> = extents.map(side).filter(|side| side.count > 1).collect();
    sides.sort_by_key(|side| side.stride.unsigned_abs());
    sides.dedup_by(|next, last| {
        let continues = next.stride == last.stride.wrapping_mul(last.count as i64)
            && next.packed == last.packed.saturating_mul(last.count);
        last.count *= if continues { next.count } else { 1 };
        continues
    });
    sides
}

/// Along each dimension, where the tiles start. The extents are in the order of the copy, from the fastest.
fn tiles(extents: &[Extent]) -> Vec<Axis> {
    let (mut lengths, mut in_memory) = (vec![1; extents.len()], Vec::from_iter(0..extents.len()));
    in_memory.sort_by_key(|&dimension| extents[dimension].stride.unsigned_abs());
    for order in [Vec::from_iter(0..extents.len()), in_memory] {
        let mut wanted = TILE_SIDE;
        for dimension in order {
            let length = extents[dimension].axis.count.min(wanted);
            (lengths[dimension], wanted) = (length.max(lengths[dimension]), wanted / length);
        }
    }
    let corners = |(extent, length): (&Extent, u64)| Axis {
        first: 0,
        step: length as i64,
        count: extent.axis.count.div_ceil(length),
    };
    extents.iter().zip(lengths).map(corners).collect()
}

impl Array<'_> {
    fn in_order(&self) -> impl Iterator<Item = Extent> {
        fastest_first(self.extents.len(), self.column_major).map(|dimension| self.extents[dimension])
    }

    fn is_dense(&self, size: usize, stride: i64) -> bool {
        let gap = if matches!(self.first.place, Place::Memory(_)) { MAX_GAP } else { 0 };
        (size..=size.saturating_add(gap)).contains(&(stride as usize))
    }

    /// Whether the language's order of its elements runs across their order in memory.
    pub fn is_transposed(&self) -> bool {
        let strides = self.in_order().filter(|extent| extent.axis.count > 1).map(|extent| extent.stride.unsigned_abs());
        !strides.is_sorted() || matches!(&self.first.place, Place::Computed(result, _) if result.is_transposed())
    }

    /// Tells the target how many bytes `scan` is going to read, if it stops after `limit` at the latest.
    pub fn announce_scan(&self, limit: u64) {
        let bytes = || {
            let size = self.first.size().ok()?;
            let closest = sides(self.in_order(), size as usize).first().map(|side| side.stride);
            let each = closest.filter(|&stride| self.is_dense(size as usize, stride)).map_or(size, i64::unsigned_abs);
            Some(self.count().ok()?.saturating_mul(each))
        };
        match (&self.first.place, bytes().unwrap_or(0).min(limit)) {
            (Place::Computed(result, _), bytes) => result.announce_scan(bytes),
            (Place::Bytes(_), _) => {}
            (_, bytes) => self.first.home.target().expect_to_read(bytes),
        }
    }

    /// Gives `visit` the bytes of the elements in the language's order, a bounded number at a time, until it
    /// returns false.
    pub fn scan(&self, mut visit: impl FnMut(&[u8]) -> Result<bool>) -> Result<()> {
        let (size, total) = (self.first.size()?, self.count()?);
        if !(1..=CHUNK_BYTES).contains(&size) {
            return fail(format!("elements of type {} cannot be scanned", self.first.ty.name));
        }
        let largest = if self.is_transposed() { TRANSPOSED_CHUNK_BYTES } else { CHUNK_BYTES };
        let (mut buffer, mut done, mut chunk) = (Vec::new(), 0, FIRST_CHUNK_BYTES);
        while done < total {
            let taken = (chunk / size).clamp(1, total - done);
            buffer.resize((taken * size) as usize, 0);
            self.read_packed(done, &mut buffer)?;
            if !visit(&buffer)? {
                break;
            }
            (done, chunk) = (done + taken, largest.min(8 * chunk));
        }
        Ok(())
    }

    /// As `scan`, but each piece comes with its offset among all the bytes. A transposed array is then read in tiles
    /// that are long in both orders, so that neither the reads nor the pieces are small.
    pub fn scan_in_any_order(&self, mut visit: impl FnMut(u64, &[u8]) -> bool) -> Result<()> {
        let (size, extents, mut done) = (self.first.size()?, Vec::from_iter(self.in_order()), 0);
        let is_mixed = matches!(&self.first.place, Place::Computed(result, _) if result.is_transposed());
        if !self.is_transposed() || is_mixed || self.count()? == 0 {
            return self.scan(|bytes| {
                done += bytes.len() as u64;
                Ok(visit(done - bytes.len() as u64, bytes))
            });
        }
        let whole = Array::new(self.first.clone(), extents, true);
        let target = packed(&whole.axes(), size, 0..whole.extents.len()).ok_or_else(|| "it is too large".to_owned())?;
        let (corners, mut buffer) = (tiles(&whole.extents), Vec::new());
        for tile in 0..corners.iter().map(|axis| axis.count).product() {
            let (mut from, mut to, mut offset) =
                (whole.clone(), Array::new(self.first.clone(), target.clone(), true), 0);
            for (dimension, first) in Axis::indices(&corners, true, tile).into_iter().enumerate() {
                let count = (corners[dimension].step as u64).min(target[dimension].axis.count - first as u64);
                (from.extents[dimension].axis.count, to.extents[dimension].axis.count) = (count, count);
                from.first.place = from.first.place.plus(first.wrapping_mul(from.extents[dimension].stride));
                offset += first * target[dimension].stride;
            }
            buffer.resize(from.size()? as usize, 0);
            from.read_packed(0, &mut buffer)?;
            let mut rest = &buffer[..];
            for (start, count, _) in to.rows()? {
                let (row, after) = rest.split_at((count * size) as usize);
                if !visit((offset + start) as u64, row) {
                    return Ok(());
                }
                rest = after;
            }
        }
        Ok(())
    }

    /// Fills `buffer` with the elements from the `start`th on, in the language's order. They must be there.
    pub fn read_packed(&self, start: u64, buffer: &mut [u8]) -> Result<()> {
        self.read_range(&Vec::from_iter(self.in_order()), 0, start, buffer, self.first.size()? as usize)
    }

    /// A range is whole slabs across the slowest dimension, and perhaps a part of one before and after them.
    fn read_range(&self, extents: &[Extent], offset: i64, start: u64, buffer: &mut [u8], size: usize) -> Result<()> {
        let Some((slowest, inner)) = extents.split_last() else { return self.read_at(offset, buffer) };
        let (slab, mut position, mut buffer) = (inner.iter().map(|it| it.axis.count).product::<u64>(), start, buffer);
        while let left @ 1.. = (buffer.len() / size) as u64 {
            let (at, within) =
                (offset.wrapping_add(slowest.stride.wrapping_mul((position / slab) as i64)), position % slab);
            let slabs = if within == 0 { left / slab } else { 0 };
            let taken = if slabs > 0 { slabs * slab } else { left.min(slab - within) };
            let (part, rest) = buffer.split_at_mut(taken as usize * size);
            if slabs > 0 {
                let block = inner.iter().copied().chain([Extent::new(0, Some(slabs), slowest.stride)]);
                self.read_block(&sides(block, size), at, part, size, &mut Vec::new())?;
            } else {
                self.read_range(inner, at, within, part, size)?;
            }
            (position, buffer) = (position + taken, rest);
        }
        Ok(())
    }

    fn read_block(
        &self,
        sides: &[Side],
        offset: i64,
        copy: &mut [u8],
        size: usize,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        let at = |side: &Side, index: usize| offset.wrapping_add(side.stride.wrapping_mul(index as i64));
        match sides {
            [] => self.read_at(offset, &mut copy[..size]),
            [only] if only.stride == size as i64 && only.packed == size => {
                self.read_at(offset, &mut copy[..only.count * size])
            }
            [only] if self.is_dense(size, only.stride) => {
                let stride = only.stride as usize;
                let batch = (CHUNK_BYTES as usize / stride).max(1);
                for done in (0..only.count).step_by(batch) {
                    scratch.resize((batch.min(only.count - done) - 1) * stride + size, 0);
                    self.read_at(at(only, done), scratch)?;
                    let pairs = copy[done * only.packed..].chunks_mut(only.packed).zip(scratch.chunks(stride));
                    // A size that the compiler knows saves a call for each element.
                    match size {
                        8 => pairs.for_each(|(to, from)| to[..8].copy_from_slice(&from[..8])),
                        4 => pairs.for_each(|(to, from)| to[..4].copy_from_slice(&from[..4])),
                        _ => pairs.for_each(|(to, from)| to[..size].copy_from_slice(&from[..size])),
                    }
                }
                Ok(())
            }
            [inner @ .., outer] => (0..outer.count).try_for_each(|index| {
                self.read_block(inner, at(outer, index), &mut copy[index * outer.packed..], size, scratch)
            }),
        }
    }

    fn read_at(&self, offset: i64, buffer: &mut [u8]) -> Result<()> {
        if self.first.bit_width().is_none() {
            return self.first.place.plus(offset).read(self.first.home.target(), buffer);
        }
        let size = self.first.size()?.max(1) as usize;
        for (offset, element) in (offset..).step_by(size).zip(buffer.chunks_exact_mut(size)) {
            element.copy_from_slice(&self.element_at(offset)?.number()?.encode(&self.first.ty)?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::inspect::number::Number;
    use crate::inspect::{Context, Identity, Unstarted};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn every_way_of_reading_gives_the_elements_in_order(
            counts in prop_oneof![prop::collection::vec(1u64..7, 1..5), Just(vec![1003, 3, 2]), Just(vec![2, 1, 1100])],
            order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
            gap in 1u64..3,
        ) {
            let program = Unstarted(Default::default());
            let memory = Vec::from_iter(0..(counts.iter().product::<u64>() * gap) as u32);
            let first = Context::frameless(&program, Identity::default()).computed(Number::integer(0, 4, false).ty(), bytemuck::cast_slice(&memory));
            let axes = Vec::from_iter(counts.iter().map(|&count| Axis { first: 0, step: 1, count }));
            let array = Array::new(first, packed(&axes, 4 * gap, order.into_iter().filter(|&it| it < counts.len())).unwrap(), false);
            let wanted: Vec<u8> = array.elements().unwrap().flat_map(|it| (it.unwrap().count().unwrap() as u32).to_le_bytes()).collect();
            let (mut scanned, mut placed) = (Vec::new(), vec![0; wanted.len()]);
            array.scan(|bytes| {
                scanned.extend_from_slice(bytes);
                Ok(true)
            }).unwrap();
            array.scan_in_any_order(|offset, bytes| {
                placed[offset as usize..][..bytes.len()].copy_from_slice(bytes);
                true
            }).unwrap();
            prop_assert!(scanned == wanted && placed == wanted);
        }
    }
}
