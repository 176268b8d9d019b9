//! Sets of bytes: whether two overlap, a checksum of one, and an index of many.

use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use core::ops::Range;

use super::datatypes::{Datatype, Footprint};
use crate::table::mix;

/// A search looks at no more entries, so that many on the same bytes cost no more than a few.
const MAX_SEARCHED: usize = 128;

#[derive(Clone)]
pub struct Area {
    pub span: Range<u64>,
    /// With the address that its offsets are from, unless all of the span belongs to it.
    holes: Option<(u64, Rc<Footprint>)>,
}

pub fn common(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

impl Area {
    pub fn solid(span: Range<u64>) -> Self {
        Self { span, holes: None }
    }

    /// `None` if it has too many stretches.
    #[inline]
    pub fn of(address: u64, count: u64, datatype: &Datatype) -> Option<Self> {
        let span = datatype.span_of(count);
        let holes = if datatype.is_dense { None } else { Some((address, datatype.footprint(count)?)) };
        Some(Self { span: address.wrapping_add_signed(span.start)..address.wrapping_add_signed(span.end), holes })
    }

    pub fn overlaps_itself(&self) -> bool {
        self.holes.as_ref().is_some_and(|(_, footprint)| footprint.overlaps_itself)
    }

    pub fn stretch_count(&self) -> usize {
        self.holes.as_ref().map_or(1, |(_, footprint)| footprint.stretches.len())
    }

    fn stretch(&self, index: usize) -> Range<u64> {
        let Some((base, footprint)) = &self.holes else { return self.span.clone() };
        let offsets = &footprint.stretches[index];
        base.wrapping_add_signed(offsets.start)..base.wrapping_add_signed(offsets.end)
    }

    pub fn stretches(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.stretch_count()).map(|index| self.stretch(index))
    }

    fn first_common_with(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let index = self.holes.as_ref().map_or(0, |(base, footprint)| {
            footprint.stretches.partition_point(|stretch| base.wrapping_add_signed(stretch.end) <= range.start)
        });
        common(&(index < self.stretch_count()).then(|| self.stretch(index))?, range)
    }

    /// The first bytes that both have.
    pub fn overlap(&self, other: &Self) -> Option<Range<u64>> {
        common(&self.span, &other.span)?;
        let (fewer, more) = if self.stretch_count() <= other.stretch_count() { (self, other) } else { (other, self) };
        fewer.stretches().find_map(|stretch| more.first_common_with(&stretch))
    }

    /// If both have holes: a number for their shapes and the distance between them.
    pub fn pairing(&self, other: &Self) -> Option<u64> {
        let ((base, own), (other_base, others)) = self.holes.as_ref().zip(other.holes.as_ref())?;
        Some(mix(mix(own.hash, others.hash), base.wrapping_sub(*other_base)))
    }

    /// Of each word, or of one word in every `step`.
    ///
    /// # Safety
    /// The bytes must be readable.
    pub unsafe fn checksum(&self, step: usize) -> u64 {
        // In a long stretch, several sums run side by side.
        const LANES: usize = 4;
        const LONG: usize = 32;
        let add = |sum: u64, word: u64| sum.rotate_left(7).wrapping_add(word);
        self.stretches().fold(0, |sum, Range { start, end }| {
            // SAFETY: the caller's promise.
            let (words, rest) =
                unsafe { core::slice::from_raw_parts(start as *const u8, (end - start) as usize) }.as_chunks();
            let sum = match step {
                1 if words.len() >= LONG => {
                    let (rows, tail) = words.as_chunks::<LANES>();
                    let add_row = |sums: [u64; LANES], row: &[[u8; 8]; LANES]| {
                        core::array::from_fn(|lane| add(sums[lane], u64::from_ne_bytes(row[lane])))
                    };
                    let sums = rows.iter().fold([0; LANES], add_row).into_iter();
                    sums.chain(tail.iter().map(|word| u64::from_ne_bytes(*word))).fold(sum, add)
                }
                1 => words.iter().fold(sum, |sum, word| add(sum, u64::from_ne_bytes(*word))),
                _ => words
                    .iter()
                    .step_by(step)
                    .chain(words.last())
                    .fold(sum, |sum, word| add(sum, u64::from_ne_bytes(*word))),
            };
            rest.iter().fold(sum, |sum, &byte| add(sum, byte.into()))
        })
    }
}

/// A start, and a number that tells apart those with the same.
pub type Key = (u64, u64);

/// Values that each have a range of addresses.
pub struct Intervals<V> {
    pub entries: BTreeMap<Key, (u64, V)>,
    longest: u64,
}

impl<V> Default for Intervals<V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), longest: 0 }
    }
}

impl<V> Intervals<V> {
    pub fn insert(&mut self, range: Range<u64>, number: u64, value: V) -> Key {
        self.longest = if self.entries.is_empty() { 0 } else { self.longest }.max(range.end.wrapping_sub(range.start));
        self.entries.insert((range.start, number), (range.end, value));
        (range.start, number)
    }

    pub fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = (Key, &V)> + use<'_, V> {
        let (start, lowest) = (range.start, range.start.saturating_sub(self.longest));
        let near = self.entries.range(..(range.end, 0)).rev().take_while(move |(key, _)| key.0 >= lowest);
        near.take(MAX_SEARCHED).filter(move |(_, entry)| entry.0 > start).map(|(key, entry)| (*key, &entry.1))
    }
}
