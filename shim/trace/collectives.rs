//! What each collective logically sends to each rank, and receives from each. docs/tracing.md gives the rules.

use super::layout::{NO_ROOT, kind};
use super::{pair, stream};
use crate::invocation::{Invocation, SUCCESS};
use crate::library::function;
use crate::state::with_state;
use crate::system;

/// In the order of OTF2's numbers.
const OPERATIONS: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];

/// OTF2's number for a call such as `MPI_Ineighbor_alltoall`, and whether it is among neighbours.
pub const fn classify(name: &str) -> (u8, bool) {
    let (mut name, mut number) = (name.as_bytes(), 0);
    if name[0] == b'I' {
        name = name.split_at(1).1;
    }
    let is_among_neighbours = matches!(name, [b'N' | b'n', b'e', ..]);
    if is_among_neighbours {
        name = name.split_at("neighbor_".len()).1;
    }
    while number < OPERATIONS.len() && !name.eq_ignore_ascii_case(OPERATIONS[number].as_bytes()) {
        number += 1;
    }
    (number as u8, is_among_neighbours)
}

/// The bytes for each peer. Numbers other than bytes and ranks are the indices of arguments.
#[derive(Clone, Copy)]
enum Share {
    Nothing,
    Each(u64),
    Only(u32, u64),
    /// For the ranks in this range.
    Between(u32, u32, u64),
    /// An array of counts, and one datatype.
    Counts(usize, usize),
    /// The same with an array of datatypes.
    Typed(usize, usize),
}

struct Place {
    rank: u32,
    /// Of the remote group, if there is one.
    peers: u32,
    is_inter: bool,
}

impl Share {
    fn of(self, call: &Invocation<'_>, peer: u32) -> u64 {
        // SAFETY: MPI has read the same element.
        let count = |array: usize| unsafe {
            match call.entry.has_large_counts {
                true => *(call.arguments[array] as *const i64).add(peer as usize),
                false => call.output(array, peer as usize).into(),
            }
        };
        match self {
            Self::Each(bytes) => bytes,
            Self::Only(rank, bytes) if rank == peer => bytes,
            Self::Between(first, end, bytes) if (first..end).contains(&peer) => bytes,
            Self::Counts(counts, datatype) => call.library.bytes(count(counts), call.arguments[datatype]),
            Self::Typed(counts, types) => {
                call.library.bytes(count(counts), call.library.handle_at(call.arguments[types], peer as usize))
            }
            _ => 0,
        }
    }

    fn total(self, call: &Invocation<'_>, peers: u32) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::Each(bytes) => bytes * u64::from(peers),
            Self::Only(_, bytes) => bytes,
            Self::Between(first, end, bytes) => bytes * u64::from(end - first),
            Self::Counts(..) | Self::Typed(..) => (0..peers).map(|peer| self.of(call, peer)).sum(),
        }
    }
}

/// The root, what is sent, and what is received. Only arguments that count on this rank are read.
fn shares(call: &Invocation<'_>, name: &str, root: i32, place: &Place) -> (u32, Share, Share) {
    use Share::{Between, Counts, Each, Nothing, Only, Typed};
    let (me, bytes, is_in_place) =
        (place.rank, |count| call.bytes(count), call.arguments[0] == call.library.abi.in_place);
    let is_root = if place.is_inter { root == call.library.abi.root } else { root == me as i32 };
    let (to_root, own_root) =
        (|count| if root < 0 { Nothing } else { Only(root as u32, bytes(count)) }, root.max(0) as u32);
    let own_part = |all: Share| if place.is_inter { Nothing } else { Only(me, all.of(call, me)) };
    let (from_root, at_root) = (|all| (own_root, all, own_part(all)), |all| (own_root, own_part(all), all));
    let (sent, received) = match name {
        "bcast" | "scatter" if is_root => return from_root(Each(bytes(1))),
        "scatterv" if is_root => return from_root(Counts(1, 3)),
        "gather" if is_root => return at_root(Each(bytes(4))),
        "gatherv" if is_root => return at_root(Counts(4, 6)),
        "reduce" if is_root => return at_root(Each(bytes(2))),
        "bcast" => return (own_root, Nothing, to_root(1)),
        "scatter" => return (own_root, Nothing, to_root(4)),
        "scatterv" => return (own_root, Nothing, to_root(5)),
        "gather" | "gatherv" => return (own_root, to_root(1), Nothing),
        "reduce" => return (own_root, to_root(2), Nothing),
        "allreduce" | "reduce_scatter_block" => (Each(bytes(2)), Each(bytes(2))),
        "allgather" | "alltoall" => (Each(bytes(if is_in_place { 4 } else { 1 })), Each(bytes(4))),
        "allgatherv" => (Each(if is_in_place { Counts(4, 6).of(call, me) } else { bytes(1) }), Counts(4, 6)),
        "alltoallv" => (if is_in_place { Counts(5, 7) } else { Counts(1, 3) }, Counts(5, 7)),
        "alltoallw" => (if is_in_place { Typed(5, 7) } else { Typed(1, 3) }, Typed(5, 7)),
        "reduce_scatter" if !place.is_inter => (Counts(2, 3), Each(Counts(2, 3).of(call, me))),
        "scan" => (Between(me, place.peers, bytes(2)), Between(0, me + 1, bytes(2))),
        "exscan" => (Between(me + 1, place.peers, bytes(2)), Between(0, me, bytes(2))),
        _ => (Nothing, Nothing),
    };
    (NO_ROOT, sent, received)
}

/// Gives `visit` each rank that this one sends to in a topology, in the order of the buffers.
fn each_neighbour(call: &Invocation<'_>, handle: usize, rank: u32, mut visit: impl FnMut(u32, i32)) {
    const DISTRIBUTED_GRAPH: i32 = 3;
    let (topology, mut counts) = (function!("PMPI_Topo_test").ask(handle), [0i32; 3]);
    let [first, second, third] = counts.each_mut().map(|count| count as *mut i32 as usize);
    if topology == call.library.abi.cartesian {
        for dimension in 0..function!("PMPI_Cartdim_get").ask(handle) as u32 {
            function!("PMPI_Cart_shift").call(&[handle, dimension as usize, 1, first, second]);
            (0..2).for_each(|side| visit(2 * dimension + side, counts[side as usize]));
        }
        return;
    }
    match topology {
        DISTRIBUTED_GRAPH => function!("PMPI_Dist_graph_neighbors_count").call(&[handle, first, second, third]),
        _ => function!("PMPI_Graph_neighbors_count").call(&[handle, rank as usize, second]),
    };
    let [sources, destinations, _] = counts.map(|count| count as usize);
    let room = 4 * sources.max(destinations).max(1);
    let Some(space) = Some(system::malloc(4 * room) as usize).filter(|&space| space != 0) else { return };
    match topology {
        DISTRIBUTED_GRAPH => function!("PMPI_Dist_graph_neighbors").call(&[
            handle,
            sources,
            space + room,
            space + 2 * room,
            destinations,
            space,
            space + 3 * room,
        ]),
        _ => function!("PMPI_Graph_neighbors").call(&[handle, rank as usize, destinations, space]),
    };
    // SAFETY: MPI has written so many ranks there, and the space is not used again.
    unsafe {
        (0..destinations).for_each(|index| visit(index as u32, *(space as *const i32).add(index)));
        system::free(space as _);
    }
}

/// `act` makes the call, whose communicator is the argument with this index.
pub fn collective(call: &Invocation<'_>, communicator: usize, act: impl FnOnce() -> i32) -> i32 {
    let (handle, (number, is_among_neighbours)) = (call.handle(communicator), call.entry.collective);
    let (key, sizes) = with_state(|state| {
        let key = state.id_of(handle);
        (key, state.communicators().get(key).map(|known| (known.local_size, known.remote_size)))
    });
    let Some((id, (local, remote))) = stream::with(|stream| stream.communicator_id(key)).flatten().zip(sizes) else {
        return act();
    };
    if !is_among_neighbours {
        stream::with(|stream| stream.put(kind::COLLECTIVE_BEGIN, id, []));
    }
    let (result, name) = (act(), OPERATIONS[usize::from(number)]);
    let place = Place {
        rank: function!("PMPI_Comm_rank").ask(handle) as u32,
        peers: if remote > 0 { remote } else { local },
        is_inter: remote > 0,
    };
    let root = call.int(communicator.saturating_sub(1));
    let (root, sent, received) =
        if result == SUCCESS { shares(call, name, root, &place) } else { (NO_ROOT, Share::Nothing, Share::Nothing) };
    let flow = |index: u32, peer: i32| {
        let bytes = if peer < 0 { 0 } else { sent.of(call, index) };
        (bytes > 0).then(|| stream::with(|stream| stream.put_result(kind::FLOW, id, [peer as u64, bytes])));
    };
    if is_among_neighbours {
        (result == SUCCESS).then(|| each_neighbour(call, handle, place.rank, flow));
        return result;
    }
    if place.is_inter || matches!(name, "alltoallv" | "alltoallw" | "reduce_scatter") {
        (0..place.peers).for_each(|peer| flow(peer, peer as i32));
    }
    // The trace has one group for both sides of an intercommunicator, over which its totals would mislead.
    let [sent, received] =
        [sent, received].map(|share| if place.is_inter { 0 } else { share.total(call, place.peers) });
    let root = if place.is_inter { NO_ROOT } else { root };
    stream::with(|stream| {
        stream.put_result(kind::COLLECTIVE_END, id, [pair(number.into(), root as i32), sent, received])
    });
    result
}
