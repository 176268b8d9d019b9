//! Collective calls. Every member must make them in the same order, so a count says who has not come yet.

use crate::calls::Timing;
use crate::invocation::Invocation;
use crate::layout::{ANY, Operation, kind, sources};
use crate::library::function;
use crate::requests;
use crate::state::{State, update, with_state};

/// Which arguments say how much each member gives or gets. The others may be rubbish on this rank.
#[derive(Clone, Copy)]
pub enum Amount {
    Unknown,
    /// The index of a count, which its datatype follows.
    At(usize),
    /// The index of a buffer that such a count follows, and of the count to use if that is MPI_IN_PLACE.
    UnlessInPlace(usize, usize),
}

/// Whose data a member of a `LOOSE` collective must wait for. The numbers are indices of arguments.
#[derive(Clone, Copy)]
pub enum Input {
    Unknown,
    LowerRanks,
    /// The root's, if the count here, which its datatype follows, is not empty.
    Root(usize),
    /// Of counts and their datatype: that of each member whose count is not 0. With a root, only that one waits.
    Counted(usize, usize),
    /// The same: everyone's, if its own count is not 0.
    AllIfCounted(usize, usize),
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: u8,
    pub amount: Amount,
    pub input: Input,
    pub has_root: bool,
}

/// The communicator is the last argument but for a request, and the root comes before it.
#[inline(never)]
pub fn record(call: &Invocation<'_>, shape: Shape, timing: Timing) -> i32 {
    let communicator = call.counted_back(usize::from(timing != Timing::Blocking));
    #[cfg(tracer)]
    return crate::trace::collective(call, communicator, || run(call, shape, timing, communicator));
    #[cfg(not(tracer))]
    run(call, shape, timing, communicator)
}

fn run(call: &Invocation<'_>, shape: Shape, timing: Timing, communicator: usize) -> i32 {
    let (handle, mut operation) = (call.handle(communicator), describe(call, shape, communicator));
    if timing == Timing::Blocking {
        return wait_in(call, handle, &mut operation);
    }
    update(|state| state.post(&mut operation));
    requests::make(call, operation)
}

pub fn describe(call: &Invocation<'_>, shape: Shape, communicator: usize) -> Operation {
    let (id, is_intra) = with_state(|state| {
        let id = state.id_of(call.handle(communicator));
        (id, state.communicators().get(id).is_some_and(|known| known.remote_size == 0))
    });
    let mut operation = Operation { communicator: id, ..call.operation(kind::LOOSE) };
    if is_intra {
        operation.peer = if shape.has_root { call.int(communicator - 1) } else { ANY };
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
            describe_input(call, shape, call.handle(communicator), &mut operation);
        }
    } else if id != 0 && shape.kind == kind::AMONG_ALL && matches!(shape.amount, Amount::Unknown) {
        operation.sources = sources::REMOTE_GROUP;
    }
    operation
}

/// Reads only the arguments that MPI says are significant on this rank.
fn describe_input(call: &Invocation<'_>, shape: Shape, communicator: usize, operation: &mut Operation) {
    let (rank, root) = (|| function!("PMPI_Comm_rank").ask(communicator), operation.peer);
    let has_data = |counts: usize, datatype: usize| {
        call.arguments[counts] != 0 && call.library.bytes(1, call.arguments[datatype]) > 0
    };
    match shape.input {
        Input::LowerRanks => operation.sources = sources::LOWER_RANKS,
        Input::Root(count) if rank() != root && call.bytes(count) > 0 => operation.kind = kind::FROM_ROOT,
        Input::Counted(counts, datatype) if (!shape.has_root || rank() == root) && has_data(counts, datatype) => {
            (operation.sources, operation.counts_argument) = (sources::COUNTED, counts as u8);
            operation.has_large_counts = call.entry.has_large_counts.into();
        }
        Input::AllIfCounted(counts, datatype) if has_data(counts, datatype) && call.count_in(counts, rank()) > 0 => {
            operation.kind = kind::AMONG_ALL;
        }
        _ => {}
    }
}

pub fn wait_in(call: &Invocation<'_>, communicator: usize, operation: &mut Operation) -> i32 {
    update(|state| {
        let is_intra = state.communicators().get(operation.communicator).is_some_and(|it| it.remote_size == 0);
        if call.library.synchronises && is_intra {
            operation.kind = kind::AMONG_ALL;
        }
        state.post(operation);
        state.begin_wait(core::slice::from_ref(operation), false);
    });
    if call.library.synchronises && operation.communicator != 0 {
        function!("PMPI_Barrier").call(&[communicator]);
    }
    let result = call.forward();
    update(State::end_wait);
    result
}
