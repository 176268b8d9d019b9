//! The algebra of sets of (process, thread) pairs.

use serde::{Deserialize, Serialize};

use super::ids::{ANY, IdSet, ProcessId};

/// Thread `thread` of process `process`: the standard's `p.t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ThreadId {
    pub process: u32,
    pub thread: u32,
}

/// The same threads in each of a run of processes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Block {
    pub first: u32,
    pub last: u32,
    pub threads: IdSet,
}

/// Blocks ascend, are never empty, and neighbours differ, so equal sets are equal values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<Block>")]
pub struct PtSet(pub(super) Vec<Block>);

impl PtSet {
    pub fn all() -> Self {
        Self::whole(&IdSet::all())
    }

    /// Every thread, present and future, of these processes.
    pub fn whole(processes: &IdSet) -> Self {
        Self::product(processes, &IdSet::all())
    }

    pub fn process(process: u32) -> Self {
        Self::whole(&IdSet::one(process))
    }

    pub fn product(processes: &IdSet, threads: &IdSet) -> Self {
        let mut set = Self::default();
        for &(first, last) in processes.ranges() {
            set.push(first, last, threads.clone());
        }
        set
    }

    /// The products that make it up: each distinct set of threads, with the processes that have it.
    pub fn products(&self) -> Vec<(IdSet, IdSet)> {
        let (mut positions, mut products) = (std::collections::HashMap::new(), Vec::new());
        for block in &self.0 {
            let position = *positions.entry(&block.threads).or_insert_with(|| {
                products.push((IdSet::default(), block.threads.clone()));
                products.len() - 1
            });
            products[position].0.insert_range(block.first, block.last);
        }
        products
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<ThreadId> {
        let block = self.0.first()?;
        Some(ThreadId { process: block.first, thread: block.threads.first()? })
    }

    /// The processes that have at least one thread in the set.
    pub fn processes(&self) -> IdSet {
        let mut processes = IdSet::default();
        self.0.iter().for_each(|block| processes.insert_range(block.first, block.last));
        processes
    }

    /// The processes that have every thread in the set, present and future.
    pub fn whole_processes(&self) -> IdSet {
        let mut processes = IdSet::default();
        self.0
            .iter()
            .filter(|it| it.threads.is_all())
            .for_each(|block| processes.insert_range(block.first, block.last));
        processes
    }

    /// The part that lies outside these processes.
    pub fn without(&self, processes: &IdSet) -> Self {
        if self.is_empty() { Self::default() } else { self.difference(&Self::whole(processes)) }
    }

    pub fn threads_of(&self, process: u32) -> Option<&IdSet> {
        let block = self.0.get(self.0.partition_point(|block| block.last < process))?;
        (block.first <= process).then_some(&block.threads)
    }

    pub fn contains(&self, id: ThreadId) -> bool {
        self.threads_of(id.process).is_some_and(|threads| threads.contains(id.thread))
    }

    /// Adds threads of one process. Only the blocks beside it are worked out again.
    pub fn add(&mut self, process: u32, threads: IdSet) {
        let from = self.0.partition_point(|block| block.last.saturating_add(1) < process);
        let to = self.0.partition_point(|block| block.first <= process.saturating_add(1));
        match &mut self.0[from..to] {
            _ if threads.is_empty() => {}
            [] => self.0.insert(from, Block { first: process, last: process, threads }),
            [before] if before.last < process && before.threads == threads => before.last = process,
            near => {
                let merged = Self(near.to_vec()).union(&Self::product(&IdSet::one(process), &threads));
                self.0.splice(from..to, merged.0);
            }
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, IdSet::union)
    }

    /// Unites by halves, so that thousands of sets are not quadratic.
    pub fn union_of(sets: &[&Self]) -> Self {
        match sets {
            [] => Self::default(),
            [only] => (*only).clone(),
            _ => Self::union_of(&sets[..sets.len() / 2]).union(&Self::union_of(&sets[sets.len() / 2..])),
        }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, IdSet::intersection)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !self.intersection(other).is_empty()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.combine(other, IdSet::difference)
    }

    /// The part that lies in these processes.
    pub fn within(&self, processes: &IdSet) -> Self {
        self.intersection(&Self::whole(processes))
    }

    /// Widens each process all of whose `existing` threads are members, so it is labelled as a whole.
    pub fn widened(&self, existing: &Self) -> Self {
        self.combine(
            existing,
            |mine, all| if !all.is_empty() && all.is_subset(mine) { IdSet::all() } else { mine.clone() },
        )
    }

    fn push(&mut self, first: u32, last: u32, threads: IdSet) {
        match self.0.last_mut() {
            _ if threads.is_empty() => {}
            Some(block) if block.last + 1 == first && block.threads == threads => block.last = last,
            _ => self.0.push(Block { first, last, threads }),
        }
    }

    /// Applies `operation` to each stretch of processes over which neither set changes.
    fn combine(&self, other: &Self, operation: impl Fn(&IdSet, &IdSet) -> IdSet) -> Self {
        let edges = self.0.iter().chain(&other.0).flat_map(|block| [Some(block.first), block.last.checked_add(1)]);
        let mut starts: Vec<u32> = edges.flatten().collect();
        starts.sort();
        starts.dedup();
        let (none, mut result) = (IdSet::default(), Self::default());
        for (index, &first) in starts.iter().enumerate() {
            let last = starts.get(index + 1).map_or(ANY, |next| next - 1);
            let threads = operation(self.threads_of(first).unwrap_or(&none), other.threads_of(first).unwrap_or(&none));
            result.push(first, last, threads);
        }
        result
    }
}

impl TryFrom<Vec<Block>> for PtSet {
    type Error = &'static str;

    fn try_from(blocks: Vec<Block>) -> Result<Self, Self::Error> {
        let is_sound = blocks.iter().all(|block| block.first <= block.last && !block.threads.is_empty())
            && blocks.is_sorted_by(|before, after| before.last < after.first);
        if is_sound { Ok(Self(blocks)) } else { Err("the blocks of a set are out of order") }
    }
}

impl From<ThreadId> for PtSet {
    fn from(id: ThreadId) -> Self {
        Self::product(&IdSet::one(id.process), &IdSet::one(id.thread))
    }
}

impl From<ProcessId> for PtSet {
    fn from(process: ProcessId) -> Self {
        Self::process(process.0)
    }
}
