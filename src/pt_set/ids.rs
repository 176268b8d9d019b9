//! A set of numbers kept as ranges, so that its cost follows its shape and not its size.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use crate::os::id_type;

id_type! {
    /// The number by which the user names a process: the `p` of `[p.t]`.
    ProcessId(u32)
}

/// The open end of a range: `*`.
pub const ANY: u32 = u32::MAX;

/// Inclusive ranges in ascending order that neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<(u32, u32)>")]
pub struct IdSet(Vec<(u32, u32)>);

impl IdSet {
    pub fn all() -> Self {
        Self::range(0, ANY)
    }

    pub fn one(id: u32) -> Self {
        Self::range(id, id)
    }

    pub fn range(first: u32, last: u32) -> Self {
        Self(if first <= last { vec![(first, last)] } else { Vec::new() })
    }

    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_all(&self) -> bool {
        self.0 == [(0, ANY)]
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|&(first, last)| u64::from(last - first) + 1).sum()
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().map(|range| range.0)
    }

    pub fn last(&self) -> Option<u32> {
        self.0.last().map(|range| range.1)
    }

    pub fn contains(&self, id: u32) -> bool {
        let after = self.0.partition_point(|range| range.0 <= id);
        after > 0 && id <= self.0[after - 1].1
    }

    /// Every member. Intersect an open-ended set with what exists first.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().flat_map(|&(first, last)| first..=last)
    }

    /// As `iter`, for a set of processes.
    pub fn process_ids(&self) -> impl Iterator<Item = ProcessId> + '_ {
        self.iter().map(ProcessId)
    }

    pub fn insert(&mut self, id: u32) {
        self.insert_range(id, id);
    }

    pub fn insert_range(&mut self, first: u32, last: u32) {
        let from = self.0.partition_point(|range| range.1.saturating_add(1) < first);
        let to = self.0.partition_point(|range| range.0 <= last.saturating_add(1));
        let merged = self.0[from..to].iter().fold((first, last), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.0.splice(from..to, [merged]);
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::from_ranges([self.0.as_slice(), other.0.as_slice()].concat())
    }

    pub fn union_of<S: Borrow<Self>>(sets: impl IntoIterator<Item = S>) -> Self {
        Self::from_ranges(sets.into_iter().flat_map(|set| set.borrow().0.clone()).collect())
    }

    fn from_ranges(mut ranges: Vec<(u32, u32)>) -> Self {
        ranges.sort();
        let mut result = Self::default();
        ranges.into_iter().for_each(|(first, last)| result.insert_range(first, last));
        result
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !self.intersection(other).is_empty()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.complement().union(&other.complement()).complement()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.complement().union(other).complement()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.difference(other).is_empty()
    }

    fn complement(&self) -> Self {
        let mut gaps = Vec::with_capacity(self.0.len() + 1);
        let mut next = Some(0);
        for &(first, last) in &self.0 {
            gaps.extend(next.filter(|&start| start < first).map(|start| (start, first - 1)));
            next = last.checked_add(1);
        }
        gaps.extend(next.map(|start| (start, ANY)));
        Self(gaps)
    }
}

impl TryFrom<Vec<(u32, u32)>> for IdSet {
    type Error = &'static str;

    fn try_from(ranges: Vec<(u32, u32)>) -> Result<Self, Self::Error> {
        let is_sound = ranges.iter().all(|range| range.0 <= range.1)
            && ranges.is_sorted_by(|before, after| before.1.saturating_add(1) < after.0);
        if is_sound { Ok(Self(ranges)) } else { Err("the ranges of a set are out of order") }
    }
}

impl FromIterator<u32> for IdSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| set.insert(id));
        set
    }
}

impl FromIterator<ProcessId> for IdSet {
    fn from_iter<I: IntoIterator<Item = ProcessId>>(processes: I) -> Self {
        processes.into_iter().map(|process| process.0).collect()
    }
}

impl From<ProcessId> for IdSet {
    fn from(process: ProcessId) -> Self {
        Self::one(process.0)
    }
}
