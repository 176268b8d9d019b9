//! Requests: making, starting, cancelling and completing them.

use core::mem::MaybeUninit;

use crate::abi::UNDEFINED;
use crate::calls::Kind;
use crate::calls::roles::{RequestAction as Action, Requests};
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{Operation, doubt, kind, sources};
use crate::library::function;
use crate::messages::{Status, insist_on_status};
use crate::state::{State, update, with_state};
use crate::tools::{ActiveTool, Tool};
use crate::{rendezvous, system};

/// A call with more requests than this takes its scratch space from the heap.
const FEW: usize = 16;

/// Passes on a call whose last argument receives a request for `operation`.
pub fn make(call: &Invocation<'_>, mut operation: Operation) -> i32 {
    let result = call.forward();
    if operation.kind == kind::SEND && rendezvous::has_begun() {
        operation.sources = sources::RECEIVER;
    }
    #[cfg(replayer)]
    if let Some(source) = crate::replay::take_forced_source(call) {
        operation.peer = source;
    }
    if result == SUCCESS {
        let variable = call.arguments[call.counted_back(0)];
        let request = call.library.handle_at(variable, 0);
        update(|state| {
            if !call.library.is_born_complete(request) {
                state.add_request(request as u64, operation);
            } else if operation.is_active != 0 {
                state.count_without_status(call, &operation);
                state.unwaited.add(variable, &operation);
            }
        });
        if call.library.is_born_complete(request) && operation.is_active != 0 {
            ActiveTool::on_completed(call, &operation, 0, true);
        }
    }
    result
}

#[inline(never)]
pub fn record(call: &mut Invocation<'_>, action: Action) -> i32 {
    let (array, count) = match action {
        Action::Wait(amount) | Action::Test(amount) | Action::Peek(amount) | Action::Start(amount)
            if amount != Requests::One =>
        {
            (call.arguments[1], call.int(0).max(0) as usize)
        }
        // It is given the handle itself.
        Action::Peek(_) => (call.arguments.as_ptr() as usize, 1),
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
        Action::Peek(amount) => return peek(call, amount, handles),
        Action::Start(_) => handles.filter_map(|request| update(|state| state.start(request))).for_each(|operation| {
            ActiveTool::on_posted(&operation, true);
        }),
        Action::Cancel => update(|state| {
            handles.for_each(|request| state.requests().get(request).into_iter().for_each(|it| it.is_cancelled = 1));
        }),
        Action::Free => update(|state| {
            for request in handles {
                if library.is_born_complete(request as usize) {
                    state.unwaited.remove(array);
                }
                state.partitions().remove(request);
                let freed = state.requests().remove(request);
                freed.iter().for_each(|operation| _ = state.keep_starts(operation));
                let freed = freed.filter(|operation| operation.is_active != 0);
                freed.iter().for_each(|operation| state.count_without_status(call, operation));
            }
        }),
    }
    call.forward()
}

fn needs_only_one(amount: Requests) -> bool {
    matches!(amount, Requests::Any | Requests::Several)
}

fn peek(call: &Invocation<'_>, amount: Requests, handles: impl Iterator<Item = u64>) -> i32 {
    let result = call.forward();
    // The `Several` form has a count in place of the flag.
    if result != SUCCESS || call.output(call.entry.call.first(Kind::Flag).unwrap_or(2), 0) != 0 {
        update(|_| ());
        return result;
    }
    with_state(|state| {
        for request in handles {
            let copy = state.copy_of(call, request);
            state.note_vain_poll(call, &[copy], needs_only_one(amount));
        }
    });
    result
}

/// Works on copies: once the library has finished with a handle, another thread may get the same one.
fn complete(
    call: &mut Invocation<'_>,
    amount: Requests,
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
        update(|state| state.begin_wait(copies, needs_only_one(amount)));
    }
    let result = call.forward();
    let finished = match amount {
        _ if result != SUCCESS => 0,
        Requests::Several => call.output(2, 0).max(0) as usize,
        _ if !waits && call.output(call.counted_back(1), 0) == 0 => 0,
        Requests::Any => usize::from(call.output(2, 0) != UNDEFINED),
        Requests::One | Requests::All => count,
    };
    for number in 0..finished {
        let index = match amount {
            Requests::Any => call.output(2, 0) as usize,
            Requests::Several => call.output(3, number) as usize,
            Requests::One | Requests::All => number,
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
    } else if finished == 0 && result == SUCCESS {
        with_state(|state| state.note_vain_poll(call, copies, needs_only_one(amount)));
    }
    if count > FEW {
        // SAFETY: it came from `malloc`, and is not used again.
        unsafe { system::free(space) };
    }
    result
}

fn finish(call: &Invocation<'_>, operation: &Operation, request: u64, status: usize) {
    if operation.is_active == 0 {
        return;
    } else if operation.serial == 0 {
        return update(|_| ());
    }
    // Another thread may have cancelled it since the copy was made.
    let may_be_cancelled =
        with_state(|state| state.header.is_threaded != 0 && (operation.is_send() || operation.kind == kind::RECEIVE));
    let was_cancelled =
        (operation.is_cancelled != 0 || may_be_cancelled) && function!("PMPI_Test_cancelled").ask(status) != 0;
    match was_cancelled {
        true => ActiveTool::on_cancelled(operation),
        false => ActiveTool::on_completed(call, operation, if operation.lacks_status == 0 { status } else { 0 }, true),
    }
    update(|state| {
        match was_cancelled {
            false if operation.kind == kind::PARTITIONED_RECEIVE => _ = state.finish_partitioned(operation),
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
    pub fn copy_of(&mut self, call: &Invocation<'_>, request: u64) -> Operation {
        self.requests().get(request).copied().unwrap_or_else(|| {
            let kind = if call.library.is_born_complete(request as usize) { kind::LOCAL } else { kind::UNKNOWN };
            Operation { is_active: (request != call.library.request_null as u64).into(), ..call.operation(kind) }
        })
    }

    fn start(&mut self, request: u64) -> Option<Operation> {
        let mut operation = *self.requests().get(request)?;
        match operation.kind {
            kind::PARTITIONED_SEND | kind::PARTITIONED_RECEIVE => {
                self.activate(&mut operation);
                self.start_partitioned(request, &mut operation);
            }
            // It took its place among the communicator's collectives when it was made.
            _ if operation.is_collective() => {
                self.activate(&mut operation);
                operation.tag = operation.tag.saturating_add(1);
            }
            _ => self.post(&mut operation),
        }
        self.note_buffered(&operation, false);
        *self.requests().get(request)? = operation;
        Some(operation)
    }

    /// Other members may still wait for a start of a persistent collective that this rank frees.
    fn keep_starts(&mut self, freed: &Operation) -> Option<()> {
        let communicator = self.communicators().get(freed.communicator).filter(|_| freed.is_collective())?;
        let made = communicator.recent.iter_mut().find(|it| it.position == freed.position)?;
        (made.is_persistent, made.tag) = (freed.is_persistent, freed.tag);
        Some(())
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
