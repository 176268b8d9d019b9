//! Cuts a graph into two parts of given sizes: on ever coarser copies first, and by Fiduccia and Mattheyses's moves.

use std::collections::{BinaryHeap, HashMap};

use fastrand::Rng;

const COARSEST: usize = 24;

pub(super) struct Graph {
    /// How many ranks each vertex stands for.
    sizes: Vec<usize>,
    neighbours: Vec<Vec<(usize, f64)>>,
}

impl Graph {
    /// The edges' directions do not matter, and repeated ones add up.
    pub fn new(size: usize, edges: impl Iterator<Item = (usize, usize, f64)>) -> Self {
        let mut neighbours = vec![Vec::new(); size];
        for (a, b, weight) in edges.filter(|(a, b, _)| a != b) {
            neighbours[a].push((b, weight));
            neighbours[b].push((a, weight));
        }
        for own in &mut neighbours {
            own.sort_unstable_by_key(|edge| edge.0);
            own.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
        }
        Self { sizes: vec![1; size], neighbours }
    }

    pub fn size(&self) -> usize {
        self.sizes.len()
    }

    /// Each from both its ends.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.neighbours.iter().enumerate().flat_map(|(a, own)| own.iter().map(move |&(b, weight)| (a, b, weight)))
    }

    pub fn cut<T: PartialEq>(&self, parts: &[T]) -> f64 {
        self.edges().filter(|&(a, b, _)| a < b && parts[a] != parts[b]).map(|edge| edge.2).sum()
    }

    pub fn among(&self, vertices: &[usize]) -> Self {
        let indices: HashMap<usize, usize> = vertices.iter().copied().zip(0..).collect();
        let own = |&vertex: &usize| {
            self.neighbours[vertex].iter().filter_map(|(other, weight)| Some((*indices.get(other)?, *weight))).collect()
        };
        Self { sizes: vec![1; vertices.len()], neighbours: vertices.iter().map(own).collect() }
    }

    /// Joins vertices in pairs, along heavy edges. Also returns what each has become.
    fn coarser(&self, random: &mut Rng) -> (Self, Vec<usize>) {
        let (mut order, mut images, mut sizes) =
            (Vec::from_iter(0..self.size()), vec![usize::MAX; self.size()], Vec::new());
        random.shuffle(&mut order);
        for vertex in order {
            if images[vertex] == usize::MAX {
                let free = self.neighbours[vertex].iter().filter(|(other, _)| images[*other] == usize::MAX);
                let mate = free
                    .map(|&(other, weight)| (ordered(weight / self.sizes[other] as f64), random.u32(..), other))
                    .max();
                let pair = [vertex].into_iter().chain(mate.map(|mate| mate.2));
                pair.clone().for_each(|member| images[member] = sizes.len());
                sizes.push(pair.map(|member| self.sizes[member]).sum());
            }
        }
        let edges = self.edges().filter(|(a, b, _)| a < b).map(|(a, b, weight)| (images[a], images[b], weight));
        (Self { neighbours: Self::new(sizes.len(), edges).neighbours, sizes }, images)
    }
}

/// An integer that sorts as the number does.
fn ordered(number: f64) -> i64 {
    let bits = (number + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// Moves each vertex at most once, the best first, and keeps the best state on the way. Returns whether that is new.
fn pass(graph: &Graph, sides: &mut [bool], wanted: usize, random: &mut Rng) -> bool {
    let gain = |vertex: usize| {
        graph.neighbours[vertex]
            .iter()
            .map(|&(other, weight)| if sides[other] == sides[vertex] { -weight } else { weight })
            .sum()
    };
    let (mut gains, mut heaps): (Vec<f64>, [BinaryHeap<_>; 2]) =
        ((0..graph.size()).map(gain).collect(), Default::default());
    (0..graph.size()).for_each(|vertex| {
        heaps[usize::from(sides[vertex])].push((ordered(gains[vertex]), random.u32(..1 << 20), vertex))
    });
    let first_size: usize = (0..graph.size()).filter(|&vertex| !sides[vertex]).map(|vertex| graph.sizes[vertex]).sum();
    let (mut surplus, slack) =
        (first_size as isize - wanted as isize, graph.sizes.iter().max().map_or(0, |largest| largest / 2));
    let score = |surplus: isize, loss: f64| (surplus.unsigned_abs().saturating_sub(slack), ordered(loss));
    let (mut is_moved, mut moves, mut loss, mut clock) = (vec![false; graph.size()], Vec::new(), 0.0, 1 << 20);
    let mut best = (score(surplus, loss), 0);
    while moves.len() < best.1 + 64.max(graph.size() / 4) {
        for heap in &mut heaps {
            while heap.peek().is_some_and(|&(gain, _, vertex)| is_moved[vertex] || gain != ordered(gains[vertex])) {
                heap.pop();
            }
        }
        let from = if surplus == 0 { heaps[1].peek() > heaps[0].peek() } else { surplus < 0 };
        let Some((.., vertex)) = heaps[usize::from(from)].pop() else { break };
        (sides[vertex], is_moved[vertex], loss) = (!from, true, loss - gains[vertex]);
        surplus += if from { 1 } else { -1 } * graph.sizes[vertex] as isize;
        // Of equal gains the newest goes first, which lets a whole stretch of the border shift.
        for &(other, weight) in graph.neighbours[vertex].iter().filter(|(other, _)| !is_moved[*other]) {
            gains[other] += if sides[other] == from { 2.0 } else { -2.0 } * weight;
            clock += 1;
            heaps[usize::from(sides[other])].push((ordered(gains[other]), clock, other));
        }
        moves.push(vertex);
        best = best.min((score(surplus, loss), moves.len()));
    }
    moves[best.1..].iter().for_each(|&vertex| sides[vertex] = !sides[vertex]);
    best.1 > 0
}

/// `wanted` ranks end up on the side that is false.
pub(super) fn improve(graph: &Graph, sides: &mut [bool], wanted: usize, random: &mut Rng) {
    const MAX_PASSES: usize = 12;
    (0..MAX_PASSES).all(|_| pass(graph, sides, wanted, random));
}

fn bisect_once(graph: &Graph, wanted: usize, is_direct: bool, random: &mut Rng) -> Vec<bool> {
    let coarser = (graph.size() > COARSEST && !is_direct).then(|| graph.coarser(random));
    let mut sides: Vec<bool> = match coarser.filter(|(coarser, _)| coarser.size() < graph.size() * 9 / 10) {
        Some((coarser, images)) => Some(bisect_once(&coarser, wanted, false, random))
            .map(|it| images.iter().map(|&image| it[image]).collect())
            .unwrap_or_default(),
        // The first pass grows a side from this seed.
        None => Some(random.usize(..graph.size()))
            .into_iter()
            .flat_map(|seed| (0..graph.size()).map(move |vertex| vertex != seed))
            .collect(),
    };
    improve(graph, &mut sides, wanted, random);
    sides
}

pub(super) fn bisect(graph: &Graph, wanted: usize, tries: usize, random: &mut Rng) -> Vec<bool> {
    let all = (0..tries).map(|attempt| bisect_once(graph, wanted, attempt % 3 == 2, random));
    all.map(|sides| (ordered(graph.cut(&sides)), sides)).min_by_key(|it| it.0).map(|it| it.1).unwrap_or_default()
}
