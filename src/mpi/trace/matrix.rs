//! The bytes from each rank to each other. A row is put together on demand, so memory does not grow as ranks squared.

use std::collections::BTreeMap;

use super::model::{Collective, OPERATIONS};
use super::rules::Rules;

fn add(total: &mut u64, bytes: u64) {
    *total = total.saturating_add(bytes);
}

/// What one location has seen.
pub(super) struct Traffic {
    rank: u32,
    messages: BTreeMap<u32, u64>,
    /// By sender and receiver, one of which is this rank.
    rooted: BTreeMap<(u32, u32), u64>,
    /// By communicator and operation: the sum of what was sent.
    spread: BTreeMap<(u32, u8), u64>,
    pub is_estimated: bool,
}

impl Traffic {
    pub fn new(rank: u32) -> Self {
        Self { rank, messages: BTreeMap::new(), rooted: BTreeMap::new(), spread: BTreeMap::new(), is_estimated: false }
    }

    #[inline]
    pub fn add_message(&mut self, to: u32, bytes: u64) {
        add(self.messages.entry(to).or_default(), bytes);
    }

    pub fn add_collective(&mut self, it: &Collective, rules: &Rules<'_>) {
        match (
            OPERATIONS.get(usize::from(it.operation)).copied().unwrap_or("Barrier"),
            it.root.map(|root| root.in_world),
        ) {
            ("Bcast" | "Scatter" | "Scatterv", Some(root)) => {
                add(self.rooted.entry((root, self.rank)).or_default(), it.received)
            }
            ("Gather" | "Gatherv" | "Reduce", Some(root)) => {
                add(self.rooted.entry((self.rank, root)).or_default(), it.sent)
            }
            ("Barrier" | "Bcast" | "Scatter" | "Scatterv" | "Gather" | "Gatherv" | "Reduce", _) => {}
            ("Alltoallv" | "Alltoallw" | "Reduce_scatter", _) if rules.has_flows => {}
            (name, _) => {
                self.is_estimated |= matches!(name, "Alltoallv" | "Alltoallw" | "Reduce_scatter");
                add(self.spread.entry((it.communicator, it.operation)).or_default(), it.sent);
            }
        }
    }
}

/// The same number of bytes to each member of a communicator, from this index on.
struct Spread {
    communicator: usize,
    first: usize,
    bytes: u64,
}

#[derive(Default)]
struct Row {
    messages: Vec<(u32, u64)>,
    collectives: Vec<(u32, u64)>,
    spreads: Vec<Spread>,
}

pub struct Matrix {
    rows: Vec<Row>,
    communicators: Vec<Vec<u32>>,
    pub counts_collectives: bool,
}

impl Matrix {
    pub(super) fn new(size: usize, communicators: Vec<Vec<u32>>) -> Self {
        Self { rows: (0..size).map(|_| Row::default()).collect(), communicators, counts_collectives: true }
    }

    pub fn size(&self) -> usize {
        self.rows.len()
    }

    /// `None` if there is no such rank.
    pub(super) fn add_flow(&mut self, from: u32, to: u32, bytes: u64) -> Option<()> {
        self.rows.get(to as usize)?;
        self.rows.get_mut(from as usize).map(|row| row.collectives.push((to, bytes)))
    }

    pub(super) fn add_traffic(&mut self, traffic: Traffic, has_sizes_per_peer: bool) {
        // A flow to a rank that the trace lacks is left out.
        traffic.rooted.into_iter().for_each(|((from, to), bytes)| _ = self.add_flow(from, to, bytes));
        let row = &mut self.rows[traffic.rank as usize];
        row.messages.extend(traffic.messages);
        for ((communicator, operation), sent) in traffic.spread {
            let (members, name) = (&self.communicators[communicator as usize], OPERATIONS[usize::from(operation)]);
            let own = || members.iter().position(|&member| member == traffic.rank).unwrap_or(members.len());
            let first = if name == "Scan" {
                own()
            } else if name == "Exscan" {
                own() + 1
            } else {
                0
            };
            let is_whole = has_sizes_per_peer && !matches!(name, "Alltoall" | "Alltoallv" | "Reduce_scatter");
            let bytes =
                if is_whole { Some(sent) } else { sent.checked_div(members.len().saturating_sub(first) as u64) };
            row.spreads.extend(bytes.filter(|&bytes| bytes > 0).map(|bytes| Spread {
                communicator: communicator as usize,
                first,
                bytes,
            }));
        }
    }

    /// Gives `visit` each receiver with some bytes, perhaps several times. A collective sends nothing to its own rank.
    fn each_in_row(&self, from: usize, with_uniform: bool, mut visit: impl FnMut(usize, u64)) {
        let row = &self.rows[from];
        row.messages.iter().for_each(|&(to, bytes)| visit(to as usize, bytes));
        let spreads = row
            .spreads
            .iter()
            .filter(|it| with_uniform || it.first > 0 || self.communicators[it.communicator].len() < self.size());
        let spread =
            spreads.flat_map(|it| self.communicators[it.communicator].iter().skip(it.first).map(|&to| (to, it.bytes)));
        let flows = row.collectives.iter().copied().chain(spread).take_while(|_| self.counts_collectives);
        flows.filter(|&(to, _)| to as usize != from).for_each(|(to, bytes)| visit(to as usize, bytes));
    }

    pub fn row(&self, from: usize) -> Vec<u64> {
        let mut row = vec![0; self.size()];
        self.each_in_row(from, true, |to, bytes| add(&mut row[to], bytes));
        row
    }

    /// Those that are not 0. Without `with_uniform`, it leaves out what goes to all ranks alike.
    pub fn cells(&self, from: usize, with_uniform: bool) -> BTreeMap<usize, u64> {
        let mut cells = BTreeMap::new();
        self.each_in_row(from, with_uniform, |to, bytes| {
            _ = (bytes > 0).then(|| add(cells.entry(to).or_default(), bytes))
        });
        cells
    }

    /// The sums over blocks of `step` ranks by `step`.
    pub fn blocks(&self, step: usize) -> Vec<Vec<u64>> {
        let mut blocks = vec![vec![0; self.size().div_ceil(step)]; self.size().div_ceil(step)];
        (0..self.size())
            .for_each(|from| self.each_in_row(from, true, |to, bytes| add(&mut blocks[from / step][to / step], bytes)));
        blocks
    }

    /// The bytes between the senders and receivers that `is_counted` picks.
    pub fn sum(&self, is_counted: impl Fn(usize, usize) -> bool) -> u64 {
        let mut total = 0;
        (0..self.size()).for_each(|from| {
            self.each_in_row(from, true, |to, bytes| add(&mut total, if is_counted(from, to) { bytes } else { 0 }))
        });
        total
    }
}
