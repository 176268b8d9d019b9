//! What each collective logically sends to each rank, and receives from each. docs/tracing.md gives the rules.

use super::layout::{NO_ROOT, kind};
use super::{pair, stream};
use crate::calls::Kind;
use crate::invocation::{Invocation, SUCCESS};
use crate::library::function;
use crate::state::with_state;
use crate::topology;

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
fn classify(name: &str) -> (u8, bool) {
    let (mut name, mut number) = (&name.as_bytes()["MPI_".len()..], 0);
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

/// A collective that is under way.
pub struct Begun {
    id: u32,
    local: u32,
    remote: u32,
}

pub fn begin(call: &Invocation<'_>) -> Option<Begun> {
    let handle = call.handle_of(Kind::Comm)?;
    let (key, sizes) = with_state(|state| {
        (state.id_of(handle), state.communicator_of(handle).map(|known| (known.local_size, known.remote_size)))
    });
    let (id, (local, remote)) = stream::with(|stream| stream.communicator_id(key)).flatten().zip(sizes)?;
    if !classify(call.entry.call.name()).1 {
        stream::with(|stream| stream.put(kind::COLLECTIVE_BEGIN, id, []));
    }
    Some(Begun { id, local, remote })
}

pub fn end(call: &Invocation<'_>, &Begun { id, local, remote }: &Begun, result: i32) {
    let (handle, (number, is_among_neighbours)) =
        (call.handle_of(Kind::Comm).unwrap_or(0), classify(call.entry.call.name()));
    let name = OPERATIONS[usize::from(number)];
    let place = Place {
        rank: function!("PMPI_Comm_rank").ask(handle) as u32,
        peers: if remote > 0 { remote } else { local },
        is_inter: remote > 0,
    };
    let root = call.int_of(Kind::Root).unwrap_or(0);
    let (root, sent, received) =
        if result == SUCCESS { shares(call, name, root, &place) } else { (NO_ROOT, Share::Nothing, Share::Nothing) };
    let flow = |index: u32, peer: i32| {
        let bytes = if peer < 0 { 0 } else { sent.of(call, index) };
        (bytes > 0).then(|| stream::with(|stream| stream.put_result(kind::FLOW, id, [peer as u64, bytes])));
    };
    if is_among_neighbours {
        if let Some([_, destinations]) =
            (result == SUCCESS).then(|| topology::neighbours(call.library, handle)).flatten()
        {
            (0..).zip(destinations.iter()).for_each(|(index, &peer)| flow(index, peer));
        }
        return;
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
}
