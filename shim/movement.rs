//! Which of a call's buffers this rank sends from and receives into, and how much each holds.

use crate::calls::{Call, Kind, Length, Role};
use crate::invocation::Invocation;

/// How a collective moves data.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Movement {
    #[default]
    None,
    Broadcast,
    Gather,
    Scatter,
    AllGather,
    AllToAll,
    Reduce,
    AllReduce,
    Scan,
    ExclusiveScan,
    ReduceScatter,
    NeighbourGather,
    NeighbourToAll,
}

impl Movement {
    pub const fn of(call: &Call) -> Self {
        let by_name = [
            ("neighbor_allgather", Self::NeighbourGather),
            ("neighbor_alltoall", Self::NeighbourToAll),
            ("reduce_scatter", Self::ReduceScatter),
            ("allgather", Self::AllGather),
            ("alltoall", Self::AllToAll),
            ("allreduce", Self::AllReduce),
            ("exscan", Self::ExclusiveScan),
            ("bcast", Self::Broadcast),
            ("gather", Self::Gather),
            ("scatter", Self::Scatter),
            ("reduce", Self::Reduce),
            ("scan", Self::Scan),
        ];
        let mut index = 0;
        while index < by_name.len() && matches!(call.role, Role::Collective(_)) {
            if call.has_in_name(by_name[index].0) {
                return by_name[index].1;
            }
            index += 1;
        }
        Self::None
    }

    pub fn is_among_neighbours(self) -> bool {
        matches!(self, Self::NeighbourGather | Self::NeighbourToAll)
    }
}

/// What this rank does with each of a collective's two buffers.
#[derive(Clone, Copy, Default)]
pub struct Sides {
    pub is_root: bool,
    pub sends: bool,
    pub receives: bool,
    pub is_in_place: bool,
}

impl Invocation<'_> {
    /// The index of a collective's receive buffer.
    pub fn receive_side(&self) -> usize {
        self.entry.call.first(Kind::ReceiveBuffer).unwrap_or(0)
    }

    /// `rank` is this process's in the call's communicator.
    pub fn sides(&self, movement: Movement, rank: i32, is_inter: bool) -> Sides {
        let (abi, root, is_intra) = (&self.library.abi, self.int_of(Kind::Root), !is_inter);
        let is_root = root == Some(if is_intra { rank } else { abi.root });
        let is_leaf = is_intra || !is_root && root != Some(abi.proc_null);
        let [sends_in_place, receives_in_place] = [0, self.receive_side()].map(|at| self.arguments[at] == abi.in_place);
        let is_in_place = is_intra
            && match movement {
                Movement::Gather | Movement::Reduce => is_root && sends_in_place,
                Movement::Scatter => is_root && receives_in_place,
                Movement::Broadcast => false,
                _ => sends_in_place && !movement.is_among_neighbours(),
            };
        let (sends, receives) = match movement {
            Movement::Broadcast => (is_root, is_leaf && !is_root),
            Movement::Gather | Movement::Reduce => (is_leaf && !is_in_place, is_root),
            Movement::Scatter => (is_root, is_leaf && !is_in_place),
            Movement::ExclusiveScan => (!is_in_place, is_in_place || rank > 0),
            _ => (!is_in_place, true),
        };
        Sides { is_root, sends, receives, is_in_place }
    }

    /// The indices of the count and of the datatype of the buffer at `index`.
    #[inline]
    pub fn amount_of(&self, index: usize) -> (Option<usize>, usize) {
        let mut count = None;
        for (at, parameter) in self.entry.call.parameters.iter().enumerate().skip(index) {
            match parameter.kind {
                Kind::Count | Kind::LargeCount => count = Some(at),
                Kind::Datatype => return (count, at),
                _ => {}
            }
        }
        (count, index)
    }

    /// The count and the datatype's handle of what the buffer at `index` has for one peer.
    #[inline]
    pub fn block(&self, index: usize, peer: i32) -> (u64, usize) {
        let (count, datatype) = self.amount_of(index);
        let handle = match self.entry.call.parameters[datatype].length {
            Length::One => self.handle(datatype),
            _ => self.library.handle_at(self.arguments[datatype], peer as usize),
        };
        (count.map_or(1, |count| self.element(count, peer)) as u64, handle)
    }

    /// Whether the buffer at `index` goes to or comes from MPI_PROC_NULL.
    #[inline]
    pub fn has_no_peer(&self, index: usize, kinds: &[Kind]) -> bool {
        let parameters = self.entry.call.parameters;
        let peer = (index..parameters.len()).find(|&at| kinds.contains(&parameters[at].kind));
        peer.is_some_and(|at| self.int(at) == self.library.abi.proc_null)
    }
}
