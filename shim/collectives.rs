//! Collective calls. Every member must make them in the same order, so a count says who has not come yet.

use crate::calls::Timing;
use crate::invocation::Invocation;
use crate::layout::{ANY, Operation, kind};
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

#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: u8,
    pub amount: Amount,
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
        }
    }
    operation
}

pub fn wait_in(call: &Invocation<'_>, communicator: usize, operation: &mut Operation) -> i32 {
    update(|state| {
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
