//! The scheduler: first in, first out, on the slots that the resource monitor says are free.

use std::cmp::Reverse;

use super::job::Share;
use super::monitor::Monitor;
use crate::pbs::{Demand, VirtualNode};

/// Chunks get nodes of their own if there are enough.
fn place(demand: &Demand, monitor: &Monitor<'_>) -> Option<Vec<Share>> {
    let free: Vec<_> = monitor.nodes.iter().map(|node| (node, monitor.free_slots(node))).collect();
    fit(demand, free.clone(), true).or_else(|| fit(demand, free, demand.is_scattered))
}

fn fit(demand: &Demand, mut free: Vec<(&VirtualNode, Vec<u32>)>, is_scattered: bool) -> Option<Vec<Share>> {
    let (mut chunks, mut shares) = (Vec::from_iter(demand.chunks.iter().enumerate()), Vec::new());
    // Those that are hardest to place choose first.
    chunks.sort_by_key(|(_, chunk)| (chunk.name.is_none(), Reverse(chunk.cpus)));
    for (index, chunk) in chunks {
        let is_roomy = |(node, slots): &(&VirtualNode, Vec<u32>)| {
            slots.len() >= chunk.cpus as usize
                && chunk.name.as_ref().is_none_or(|name| *name == node.name || name == "localhost")
        };
        let position = free.iter().position(is_roomy)?;
        let (node, slots) = (free[position].0.name.clone(), free[position].1.drain(..chunk.cpus as usize).collect());
        shares.push((index, Share { node, slots, processes: chunk.slots }));
        if is_scattered || free[position].1.is_empty() {
            free.remove(position);
        }
    }
    shares.sort_by_key(|(index, _)| *index);
    Some(shares.into_iter().map(|(_, share)| share).collect())
}

pub fn can_ever_fit(demand: &Demand, nodes: &[VirtualNode]) -> bool {
    place(demand, &Monitor { nodes, running: Vec::new() }).is_some()
}

/// The job to start now, if any. Nothing overtakes the oldest, so that a wide job cannot starve.
pub fn next<'a>(
    mut queue: impl Iterator<Item = (u64, &'a Demand)>,
    monitor: &Monitor<'_>,
) -> Option<(u64, Vec<Share>)> {
    let (number, demand) = queue.next()?;
    Some((number, place(demand, monitor)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pbs::parse_nodes;

    fn placed(resource: &str, value: &str) -> Option<String> {
        let demand = Demand::of(&[(format!("Resource_List.{resource}"), value)].into_iter().collect()).unwrap();
        let shares = place(&demand, &Monitor { nodes: &parse_nodes("a:4,b:2").unwrap(), running: Vec::new() })?;
        Some(
            shares.iter().map(|it| format!("{}{:?}x{}", it.node, it.slots, it.processes)).collect::<Vec<_>>().join(" "),
        )
    }

    #[test]
    fn torques_nodes_are_distinct_and_openpbs_chunks_may_share() {
        assert_eq!(placed("nodes", "1+1:ppn=3").unwrap(), "b[0]x1 a[0, 1, 2]x3");
        assert_eq!(placed("nodes", "1+a").unwrap(), "b[0]x1 a[0]x1");
        assert_eq!(placed("select", "3:ncpus=2").unwrap(), "a[0, 1]x1 a[2, 3]x1 b[0, 1]x1");
        assert_eq!(placed("procs", "5").unwrap().matches("x1").count(), 5);
        assert_eq!([placed("nodes", "3"), placed("nodes", "c"), placed("ncpus", "5")], [None, None, None]);
    }
}
