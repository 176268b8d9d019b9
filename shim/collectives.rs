//! Collective calls. Every member must make them in the same order, so a count says who has not come yet.

use crate::calls::roles::{Amount, CollectiveShape, Input};
use crate::calls::{Kind, Length, Timing};
use crate::invocation::Invocation;
use crate::layout::{ANY, Operation, kind, scope, sources};
use crate::library::function;
use crate::state::{State, update, with_state};
use crate::{requests, topology};

pub fn record(call: &Invocation<'_>, shape: CollectiveShape) -> i32 {
    let handle = call.handle_of(Kind::Comm).unwrap_or(0);
    take_part(call, handle, &mut describe(call, shape, handle))
}

/// Counts the operation in the communicator, window or file with this handle, and makes the call.
pub fn take_part(call: &Invocation<'_>, handle: usize, operation: &mut Operation) -> i32 {
    match call.entry.timing {
        Timing::Blocking => wait_in(call, handle, core::slice::from_mut(operation)),
        timing => {
            update(|state| state.post(operation));
            let unstarted = Operation { is_persistent: 1, is_active: 0, tag: 0, ..*operation };
            requests::make(call, if timing == Timing::Persistent { unstarted } else { *operation })
        }
    }
}

pub fn describe(call: &Invocation<'_>, shape: CollectiveShape, handle: usize) -> Operation {
    let (id, place) = with_state(|state| {
        let intra = state.communicator_of(handle).filter(|known| known.remote_size == 0);
        let place = intra.map(|known| (known.own_rank as i32, known.local_size as i32));
        (state.id_of(handle), place)
    });
    let mut operation = Operation { communicator: id, ..call.operation(kind::LOOSE) };
    if let Some(place) = place {
        operation.peer = shape.has_root.then(|| call.int_of(Kind::Root)).flatten().unwrap_or(ANY);
        operation.bytes = match shape.amount {
            Amount::Unknown => 0,
            Amount::At(count) => call.bytes(count),
            Amount::UnlessInPlace(buffer, other) => {
                call.bytes(if call.arguments[buffer] == call.library.abi.in_place { other } else { buffer + 1 })
            }
        };
        // With nothing to move, a library may return at once.
        if operation.bytes > 0 || matches!(shape.amount, Amount::Unknown) {
            operation.kind = shape.kind;
            describe_input(call, shape, handle, place, &mut operation);
        }
    } else if id != 0 && shape.kind == kind::AMONG_ALL && matches!(shape.amount, Amount::Unknown) {
        operation.sources = sources::REMOTE_GROUP;
    }
    operation
}

/// The arguments that say how much comes from each peer. Either may be one value for all, or an array.
#[derive(Clone, Copy)]
struct Shares<'a> {
    call: &'a Invocation<'a>,
    counts: usize,
    datatypes: usize,
}

impl Shares<'_> {
    fn is_array(self, argument: usize) -> bool {
        self.call.entry.call.parameters[argument].length != Length::One
    }

    fn is_counted(self, index: i32) -> bool {
        match self.is_array(self.counts) {
            true => self.call.arguments[self.counts] != 0 && self.call.count_in(self.counts, index) > 0,
            false => self.call.count(self.counts) > 0,
        }
    }

    /// Whether a count that is not 0 means data, for each of these peers.
    fn have_sizes(self, mut indices: impl Iterator<Item = i32>) -> bool {
        let (library, datatypes) = (self.call.library, self.call.arguments[self.datatypes]);
        let has_size = |index: i32| library.bytes(1, library.handle_at(datatypes, index as usize)) > 0;
        match self.is_array(self.datatypes) {
            _ if self.is_array(self.counts) && self.call.arguments[self.counts] == 0 => false,
            true => datatypes != 0 && indices.all(|index| !self.is_counted(index) || has_size(index)),
            false => library.bytes(1, datatypes) > 0,
        }
    }

    fn describe(self, sources: u8, operation: &mut Operation) {
        (operation.sources, operation.counts_argument) = (sources, self.counts as u8);
        operation.has_large_counts = self.call.entry.has_large_counts.into();
    }
}

/// Reads only the arguments that MPI says are significant on this rank.
fn describe_input(
    call: &Invocation<'_>,
    shape: CollectiveShape,
    handle: usize,
    (rank, size): (i32, i32),
    operation: &mut Operation,
) {
    let (root, shares) = (operation.peer, |counts, datatypes| Shares { call, counts, datatypes });
    match shape.input {
        Input::LowerRanks => operation.sources = sources::LOWER_RANKS,
        Input::Root(count) if rank != root && call.bytes(count) > 0 => operation.kind = kind::FROM_ROOT,
        Input::Counted(counts, datatypes) if !shape.has_root || rank == root => {
            let shares = shares(counts, datatypes);
            if !shares.have_sizes(0..size) {
                return;
            }
            if call.entry.timing == Timing::Blocking {
                shares.describe(sources::COUNTED, operation);
            } else if (0..size).all(|member| member == rank || shares.is_counted(member)) {
                // The counts need not outlast the call.
                operation.sources = sources::ALL_MISSING;
            }
        }
        Input::AllIfCounted(counts, datatypes) => {
            let shares = shares(counts, datatypes);
            if shares.have_sizes(0..0) && shares.is_counted(rank) {
                operation.kind = kind::AMONG_ALL;
            }
        }
        Input::Neighbours(counts, datatypes) => {
            let (shares, neighbours) = (shares(counts, datatypes), topology::sources(call.library, handle));
            let mut real = (0..).zip(neighbours).filter(|(_, rank)| **rank >= 0).map(|(index, _)| index);
            if neighbours.is_empty() || !shares.have_sizes(real.clone()) {
                return;
            }
            if real.all(|index| shares.is_counted(index)) {
                operation.sources = sources::NEIGHBOURS;
            } else if shares.is_array(counts) {
                shares.describe(sources::COUNTED_NEIGHBOURS, operation);
            }
        }
        _ => {}
    }
}

/// The first of `operations` is the collective, and any other is a gathering that the call needs too.
pub fn wait_in(call: &Invocation<'_>, handle: usize, operations: &mut [Operation]) -> i32 {
    let synchronises = update(|state| {
        let known = state.communicators().get(operations[0].communicator).filter(|it| it.scope == scope::COMMUNICATOR);
        // The processes of another world may run without the recorder, and would make no barrier.
        let known = known.filter(|it| it.has_foreigners == 0);
        let is_intra = known.filter(|_| call.library.synchronises).map(|it| it.remote_size == 0);
        if is_intra == Some(true) {
            operations[0].kind = kind::AMONG_ALL;
        }
        operations.iter_mut().for_each(|operation| state.post(operation));
        state.begin_wait(operations, false);
        is_intra.is_some()
    });
    if synchronises {
        function!("PMPI_Barrier").call(&[handle]);
    }
    let result = call.forward();
    update(State::end_wait);
    result
}
