//! Requests: making, starting, cancelling and completing them.

use core::mem::MaybeUninit;

use crate::abi::UNDEFINED;
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{Operation, doubt, kind, sources};
use crate::library::function;
use crate::messages::{Status, insist_on_status};
use crate::state::{State, update, with_state};
use crate::{rendezvous, system};

/// A call with more requests than this takes its scratch space from the heap.
const FEW: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    One,
    All,
    Any,
    Several,
}

#[derive(Clone, Copy)]
pub enum Action {
    Wait(Amount),
    Test(Amount),
    Start(Amount),
    Cancel,
    Free,
}

/// Passes on a call whose last argument receives a request for `operation`.
pub fn make(call: &Invocation<'_>, mut operation: Operation) -> i32 {
    let result = call.forward();
    if operation.kind == kind::SEND && rendezvous::has_begun() {
        operation.sources = sources::RECEIVER;
    }
    if result == SUCCESS {
        let variable = call.arguments[call.counted_back(0)];
        let request = call.library.handle_at(variable, 0);
        update(|state| {
            if !call.library.is_born_complete(request) {
                match state.requests().get_or_add(request as u64) {
                    Some(slot) => *slot = operation,
                    None => state.header.doubt = doubt::OUT_OF_MEMORY,
                }
            } else if operation.is_active != 0 {
                state.count_without_status(call, &operation);
                state.unwaited.add(variable, &operation);
            }
        });
        tracing!(if call.library.is_born_complete(request) && operation.is_active != 0 {
            crate::trace::completed(call, &operation, 0, true)
        });
    }
    result
}

#[inline(never)]
pub fn record(call: &mut Invocation<'_>, action: Action) -> i32 {
    let (array, count) = match action {
        Action::Wait(amount) | Action::Test(amount) | Action::Start(amount) if amount != Amount::One => {
            (call.arguments[1], call.int(0).max(0) as usize)
        }
        _ => (call.arguments[0], 1),
    };
    if array == 0 {
        return call.forward();
    }
    let library = call.library;
    let handles = (0..count).map(|index| library.handle_at(array, index) as u64);
    match action {
        Action::Wait(amount) => return complete(call, amount, true, array, handles),
        Action::Test(amount) => return complete(call, amount, false, array, handles),
        Action::Start(_) => handles.filter_map(|request| update(|state| state.start(request))).for_each(|_operation| {
            tracing!(crate::trace::posted(&_operation, true));
        }),
        Action::Cancel => update(|state| {
            handles.for_each(|request| state.requests().get(request).into_iter().for_each(|it| it.is_cancelled = 1));
        }),
        Action::Free => update(|state| {
            for request in handles {
                if library.is_born_complete(request as usize) {
                    state.unwaited.remove(array);
                }
                let freed = state.requests().remove(request).filter(|operation| operation.is_active != 0);
                freed.iter().for_each(|operation| state.count_without_status(call, operation));
            }
        }),
    }
    call.forward()
}

/// Works on copies: once the library has finished with a handle, another thread may get the same one.
fn complete(
    call: &mut Invocation<'_>,
    amount: Amount,
    waits: bool,
    array: usize,
    handles: impl ExactSizeIterator<Item = u64>,
) -> i32 {
    const EACH: usize = size_of::<(Operation, u64, Status)>();
    let (count, library, mut few) = (handles.len(), call.library, MaybeUninit::<[u64; FEW * EACH / 8]>::uninit());
    let space = if count <= FEW { few.as_mut_ptr().cast() } else { system::malloc(count * EACH) };
    if space.is_null() {
        update(|state| state.header.doubt = doubt::OUT_OF_MEMORY);
        return call.forward();
    }
    let copies = space.cast::<Operation>();
    let requests = copies.wrapping_add(count).cast::<u64>();
    let statuses = insist_on_status(call, requests.wrapping_add(count).cast());
    let (copies, requests) = with_state(|state| {
        // SAFETY: `space` has room for `count` of each, and they are written before they are read.
        unsafe {
            for (index, request) in handles.enumerate() {
                copies.add(index).write(state.copy_of(call, request));
                requests.add(index).write(request);
            }
            (core::slice::from_raw_parts(copies, count), core::slice::from_raw_parts(requests, count))
        }
    });
    if waits {
        update(|state| state.begin_wait(copies, matches!(amount, Amount::Any | Amount::Several)));
    }
    let result = call.forward();
    let finished = match amount {
        _ if result != SUCCESS => 0,
        Amount::Several => call.output(2, 0).max(0) as usize,
        _ if !waits && call.output(call.counted_back(1), 0) == 0 => 0,
        Amount::Any => usize::from(call.output(2, 0) != UNDEFINED),
        Amount::One | Amount::All => count,
    };
    for number in 0..finished {
        let index = match amount {
            Amount::Any => call.output(2, 0) as usize,
            Amount::Several => call.output(3, number) as usize,
            Amount::One | Amount::All => number,
        };
        if let Some((operation, &request)) = copies.get(index).zip(requests.get(index)) {
            if library.is_born_complete(request as usize) {
                with_state(|state| state.unwaited.remove(array + index * library.abi.handle_size));
            }
            finish(call, operation, request, statuses + number * library.abi.status_size);
        }
    }
    if waits {
        update(State::end_wait);
    }
    if count > FEW {
        // SAFETY: it came from `malloc`, and is not used again.
        unsafe { system::free(space) };
    }
    result
}

fn finish(call: &Invocation<'_>, operation: &Operation, request: u64, status: usize) {
    if operation.is_active == 0 || operation.serial == 0 {
        return;
    }
    // Another thread may have cancelled it since the copy was made.
    let may_be_cancelled =
        with_state(|state| state.header.is_threaded != 0 && (operation.is_send() || operation.kind == kind::RECEIVE));
    let was_cancelled =
        (operation.is_cancelled != 0 || may_be_cancelled) && function!("PMPI_Test_cancelled").ask(status) != 0;
    tracing!(match was_cancelled {
        true => crate::trace::cancelled(operation),
        false => crate::trace::completed(call, operation, if operation.lacks_status == 0 { status } else { 0 }, true),
    });
    update(|state| {
        match was_cancelled {
            false => state.count_if_receive(call.library, operation, status),
            true if operation.is_send() => state.header.doubt = doubt::UNSEEN_MATCH,
            true => {}
        }
        match state.requests().get(request).filter(|stored| stored.serial == operation.serial) {
            Some(stored) if stored.is_persistent != 0 => stored.is_active = 0,
            Some(_) => _ = state.requests().remove(request),
            None => {}
        }
    });
}

impl State {
    fn copy_of(&mut self, call: &Invocation<'_>, request: u64) -> Operation {
        self.requests().get(request).copied().unwrap_or_else(|| {
            let kind = if call.library.is_born_complete(request as usize) { kind::LOCAL } else { kind::UNKNOWN };
            Operation { is_active: (request != call.library.request_null as u64).into(), ..call.operation(kind) }
        })
    }

    fn start(&mut self, request: u64) -> Option<Operation> {
        let mut operation = *self.requests().get(request)?;
        self.post(&mut operation);
        *self.requests().get(request)? = operation;
        Some(operation)
    }

    /// A receive that nobody will wait for still takes the next message that fits.
    fn count_without_status(&mut self, call: &Invocation<'_>, operation: &Operation) {
        if operation.is_cancelled != 0 || operation.kind == kind::RECEIVE && operation.is_wildcard() {
            self.header.doubt = doubt::UNSEEN_MATCH;
        } else {
            self.count_if_receive(call.library, operation, 0);
        }
    }
}
