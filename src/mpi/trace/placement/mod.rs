//! Puts ranks on hosts so that few bytes cross between hosts.

mod bisection;

use std::collections::{BTreeMap, BTreeSet};

use bisection::{Graph, bisect, improve};
use fastrand::Rng;

use super::matrix::Matrix;
use crate::os::workers;

/// The work of a whole placement, in edges times tries.
const EFFORT: usize = 1_500_000;
const ROUNDS_BETWEEN_PAIRS: usize = 6;

pub struct Placement {
    /// An index into the hosts for each rank.
    pub hosts: Vec<usize>,
    /// The bytes that cross hosts: when ranks fill the hosts in order, and now.
    pub before: u64,
    pub after: u64,
}

/// Gives each of `ranks` one of `hosts`, whose slots add up to their number.
fn divide(
    graph: &Graph,
    ranks: &[usize],
    hosts: &[(usize, usize)],
    tries: usize,
    random: &mut Rng,
    placed: &mut [usize],
) {
    if let [(host, _)] = hosts {
        return ranks.iter().for_each(|&rank| placed[rank] = *host);
    }
    // Nine hosts fit a grid as three and six, but not as four and five.
    let factors: Vec<usize> =
        (2..=hosts.len()).filter(|&n| hosts.len().is_multiple_of(n) && (2..n).all(|below| n % below != 0)).collect();
    let factor = if random.bool() { factors[0] } else { factors[random.usize(..factors.len())] };
    let (first, second) = hosts.split_at(hosts.len() / factor * (factor / 2));
    let sides = bisect(&graph.among(ranks), first.iter().map(|host| host.1).sum(), tries, random);
    for (hosts, side) in [(first, false), (second, true)] {
        let own: Vec<usize> = ranks.iter().zip(&sides).filter(|(_, it)| **it == side).map(|(&rank, _)| rank).collect();
        divide(graph, &own, hosts, tries, random, placed);
    }
}

/// Draws the border between each two neighbouring hosts again, and keeps it if it is no worse.
fn refine(graph: &Graph, placed: &mut [usize], random: &mut Rng) {
    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    placed.iter().enumerate().for_each(|(rank, &host)| members.entry(host).or_default().push(rank));
    for _ in 0..ROUNDS_BETWEEN_PAIRS {
        let pairs: BTreeSet<_> = graph.edges().map(|(a, b, _)| (placed[a], placed[b])).filter(|(a, b)| a < b).collect();
        let (mut pairs, before) = (Vec::from_iter(pairs), graph.cut(placed));
        random.shuffle(&mut pairs);
        for (a, b) in pairs.into_iter().take(8 * members.len()) {
            let ranks = [&members[&a][..], &members[&b]].concat();
            let (both, mut sides) = (graph.among(&ranks), Vec::from_iter(ranks.iter().map(|&rank| placed[rank] == b)));
            improve(&both, &mut sides, members[&a].len(), random);
            let fresh = bisect(&both, members[&a].len(), 1, random);
            let sides = if both.cut(&fresh) <= both.cut(&sides) { fresh } else { sides };
            ranks.iter().zip(sides).for_each(|(&rank, side)| placed[rank] = if side { b } else { a });
            members.extend(
                [a, b].map(|host| (host, ranks.iter().copied().filter(|&rank| placed[rank] == host).collect())),
            );
        }
        if graph.cut(placed) >= before {
            break;
        }
    }
}

/// `slots` add up to the vertices.
fn partition(graph: &Graph, slots: &[usize]) -> Vec<usize> {
    let (hosts, ranks) = (Vec::from_iter(slots.iter().copied().enumerate()), Vec::from_iter(0..graph.size()));
    let effort = EFFORT / (graph.edges().count() + graph.size());
    let (attempts, tries) = (Vec::from_iter(0..effort.isqrt().clamp(2, 32) as u64), effort.isqrt().clamp(1, 16));
    let attempt = |&seed: &u64| {
        let (mut placed, mut random) = (vec![0; graph.size()], Rng::with_seed(seed));
        divide(graph, &ranks, &hosts, tries, &mut random, &mut placed);
        refine(graph, &mut placed, &mut random);
        placed
    };
    workers::map(&attempts, 1, attempt)
        .into_iter()
        .min_by(|a, b| graph.cut(a).total_cmp(&graph.cut(b)))
        .unwrap_or_default()
}

/// Uses the hosts that the default order does. `None` if they have too few slots.
pub fn place(matrix: &Matrix, slots: &[usize]) -> Option<Placement> {
    let in_order = slots.iter().enumerate().flat_map(|(host, &slots)| std::iter::repeat_n(host, slots));
    let in_order = Some(Vec::from_iter(in_order.take(matrix.size()))).filter(|hosts| hosts.len() == matrix.size())?;
    let used = Vec::from_iter(slots[..=*in_order.last()?].iter().map(|&slots| slots.min(matrix.size())));
    // Spare slots get ranks that say nothing. What goes to all ranks alike crosses whatever the placement.
    let cells = (0..matrix.size())
        .flat_map(|from| matrix.cells(from, false).into_iter().map(move |(to, bytes)| (from, to, bytes as f64)));
    let mut found = partition(&Graph::new(used.iter().sum(), cells), &used);
    found.truncate(matrix.size());
    let [before, after] = [&in_order, &found].map(|hosts| matrix.sum(|from, to| hosts[from] != hosts[to]));
    Some(Placement { hosts: if after < before { found } else { in_order }, before, after: after.min(before) })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The edges that are cut in a shuffled grid, over those that blocks of this shape cut.
    fn excess(sides: [usize; 3], block: [usize; 3], is_periodic: bool) -> f64 {
        let (size, strides) = (sides.iter().product::<usize>(), [1, sides[0], sides[0] * sides[1]]);
        let (mut names, mut edges, mut best) = (Vec::from_iter(0..size), Vec::new(), 0.0);
        Rng::with_seed(size as u64).shuffle(&mut names);
        for (cell, axis) in (0..size).flat_map(|cell| (0..3).map(move |axis| (cell, axis))) {
            let (here, there) = (cell / strides[axis] % sides[axis], (cell / strides[axis] + 1) % sides[axis]);
            if there > here || is_periodic && sides[axis] > 2 {
                edges.push((names[cell], names[cell + there * strides[axis] - here * strides[axis]], 1.0));
                best += f64::from(here / block[axis] != there / block[axis]);
            }
        }
        let (graph, each) = (Graph::new(size, edges.into_iter()), block.iter().product::<usize>());
        let placed = partition(&graph, &vec![each; size / each]);
        assert!((0..size / each).all(|host| placed.iter().filter(|&&it| it == host).count() == each));
        graph.cut(&placed) / best
    }

    #[test]
    fn shuffled_grids_come_within_a_tenth_of_the_best() {
        for (sides, block, is_periodic) in [
            ([12, 12, 1], [4, 4, 1], false),
            ([15, 20, 1], [5, 5, 1], false),
            ([32, 32, 1], [4, 4, 1], true),
            ([6, 6, 6], [2, 2, 2], true),
            ([8, 8, 8], [4, 4, 4], false),
        ] {
            let excess = excess(sides, block, is_periodic);
            assert!(excess <= 1.1, "{sides:?} in blocks of {block:?}: {excess}");
        }
    }
}
