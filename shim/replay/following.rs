//! Makes the program's call so that it has the outcome that was recorded.
//!
//! A wildcard names its recorded source. A poll that found nothing does not reach the library, and one that found
//! something waits for that. A request that was cancelled is never posted.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::vec::Vec;

use super::departure::{self, has_left};
use super::layout::suffix;
use super::log::Log;
use super::outcomes::{RequestList, empty_request};
use super::threads::Logs;
use crate::calls::roles::{MessageShape, RequestAction, Requests};
use crate::calls::{Kind, Role, Timing};
use crate::invocation::{Invocation, SUCCESS, show};
use crate::layout::{ANY, Operation, kind};
use crate::library::{Function, function};
use crate::messages;
use crate::state::{update, with_state};
use crate::system::Locked;
use crate::thread::this_thread;

/// A persistent receive from any source. Each start is an MPI_Irecv with these arguments.
struct PersistentWildcard {
    arguments: [usize; 6],
    receive: &'static Function,
}

struct Pending {
    /// The numbers of the posts that were cancelled.
    cancelled: Option<BTreeSet<u64>>,
    /// The empty requests that stand for those, until the program cancels them.
    doomed: BTreeSet<usize>,
    wildcards: BTreeMap<usize, PersistentWildcard>,
    /// For a persistent request: the one that is active in its place.
    substitutes: BTreeMap<usize, usize>,
}

static PENDING: Locked<Pending> = Locked::new(Pending {
    cancelled: None,
    doomed: BTreeSet::new(),
    wildcards: BTreeMap::new(),
    substitutes: BTreeMap::new(),
});

/// Counts a post. If that was cancelled, gives a request that meets no message.
fn doomed_request(logs: &mut Logs, call: &Invocation<'_>) -> Option<usize> {
    let (number, settings) = (logs.count_post(), logs.settings);
    let read = || {
        let mut log = Log::new(settings, 0, suffix::CANCELS);
        core::iter::from_fn(|| log.take_number()).collect()
    };
    PENDING.with(|pending| pending.cancelled.get_or_insert_with(read).remove(&number) && !has_left()).then(|| {
        let request = empty_request(call.library);
        PENDING.with(|pending| pending.doomed.insert(request));
        request
    })
}

/// Shows the thread as waiting for just these operations, so that a hang is explained as it is.
fn waiting_for(operations: &[Operation], wait: impl FnOnce() -> i32) -> i32 {
    // SAFETY: the storage is this thread's own.
    let before = unsafe { (*this_thread()).record.call };
    update(|state| state.begin_wait(operations, false));
    let result = wait();
    update(|state| {
        state.end_wait();
        show!(count: before.count, needs_only_one: before.needs_only_one, operations: before.operations);
    });
    result
}

fn until_found(call: &Invocation<'_>) -> i32 {
    loop {
        let result = call.call_library();
        if call.has_found(result) {
            return result;
        }
    }
}

/// For a call that has no outcome in the recording, since the recorded rank never came out of it.
fn past_the_end(logs: &Logs, call: &Invocation<'_>, make: impl FnOnce() -> i32) -> i32 {
    if !logs.calls.is_at_end() {
        departure::leave_damaged(call);
    }
    let result = make();
    departure::come_to_end();
    result
}

pub fn perform(logs: &mut Logs, call: &Invocation<'_>) -> i32 {
    match (call.entry.role, call.requests()) {
        (Role::Message(shape), _) => message(logs, call, shape),
        (Role::Request(RequestAction::Start(_)), Some(list)) => start(logs, call, list),
        (Role::Request(RequestAction::Cancel), Some(list)) if list.count > 0 => cancel(call, list),
        (Role::Request(RequestAction::Free), Some(list)) if list.count > 0 => {
            let request = call.request(list, 0);
            let mut substitute = PENDING.with(|pending| {
                pending.wildcards.remove(&request);
                pending.substitutes.remove(&request)
            });
            substitute.as_mut().map(|it| function!("PMPI_Request_free").call(&[core::ptr::from_mut(it) as usize]));
            call.call_library()
        }
        (_, Some(list)) => complete(logs, call, list),
        _ if !call.entry.traits.is_poll || has_left() => call.call_library(),
        _ if logs.calls.take_found() => until_found(call),
        _ => call.find_nothing(),
    }
}

fn message(logs: &mut Logs, call: &Invocation<'_>, shape: MessageShape) -> i32 {
    let (is_wildcard, is_poll) = (call.is_wildcard(), call.entry.traits.is_poll);
    let index = call.entry.traits.source().unwrap_or(0);
    let from = |source: Option<i32>| source.map_or(*call, |source| call.with_argument(index, source as usize));
    match call.entry.timing {
        Timing::Persistent => {
            let result = call.call_library();
            if result == SUCCESS && is_wildcard {
                let receive =
                    if call.entry.has_large_counts { function!("PMPI_Irecv_c") } else { function!("PMPI_Irecv") };
                let wildcard = PersistentWildcard { arguments: core::array::from_fn(|it| call.arguments[it]), receive };
                PENDING.with(|pending| pending.wildcards.insert(call.made_request(), wildcard));
            }
            result
        }
        _ if has_left() => call.call_library(),
        Timing::Nonblocking => {
            let source =
                (is_wildcard && matches!(shape, MessageShape::Receive)).then(|| logs.calls.take_slot()).flatten();
            if let Some(request) = doomed_request(logs, call) {
                call.library.set_handle_at(call.arguments[call.counted_back(0)], 0, request);
                return SUCCESS;
            }
            logs.forced_source = source;
            from(source).call_library()
        }
        Timing::Blocking if !is_wildcard && !is_poll => call.call_library(),
        Timing::Blocking => {
            let outcome = if is_wildcard { logs.calls.take_outcome() } else { logs.calls.take_found().then_some(0) };
            match outcome {
                None if is_poll => call.find_nothing(),
                None => past_the_end(logs, call, || call.call_library()),
                Some(source) => receive(&from(source.checked_sub(1).map(|source| source as i32)), index),
            }
        }
    }
}

/// A blocking receive or probe, or a poll that is to wait. `source` is the index of that argument.
fn receive(call: &Invocation<'_>, source: usize) -> i32 {
    let mut wanted = messages::message(call, kind::PROBE, 0, source);
    // SAFETY: the storage is this thread's own, and the operations that it shows last as long as the call.
    let shown = unsafe {
        let record = &(*this_thread()).record.call;
        (record.operations != 0).then(|| core::slice::from_raw_parts(record.operations as _, record.count as usize))
    };
    let all = match shown {
        Some(&[receive]) => &[Operation { peer: wanted.peer, ..receive }][..],
        Some(&[send, receive]) => &[send, Operation { peer: wanted.peer, ..receive }],
        _ => {
            with_state(|state| {
                wanted.communicator = state.id_of(call.handle_of(Kind::Comm).unwrap_or(0));
                state.activate(&mut wanted);
            });
            &[wanted]
        }
    };
    waiting_for(all, || until_found(call))
}

fn start(logs: &mut Logs, call: &Invocation<'_>, list: RequestList) -> i32 {
    let mut result = SUCCESS;
    for mut request in (0..list.count).map(|index| call.request(list, index)) {
        let wildcard = PENDING.with(|pending| pending.wildcards.get(&request).map(|it| (it.arguments, it.receive)));
        let source = wildcard.filter(|_| !has_left()).and_then(|_| logs.calls.take_slot());
        let substitute = doomed_request(logs, call).or_else(|| {
            let ((mut arguments, receive), source) = wildcard.zip(source)?;
            arguments[3] = source as usize;
            Some(call.library.handle(receive.make(&arguments)))
        });
        if wildcard.is_some() {
            update(|state| state.requests().get(request as u64).map(|it| it.peer = source.unwrap_or(ANY)));
        }
        match substitute {
            Some(substitute) => _ = PENDING.with(|pending| pending.substitutes.insert(request, substitute)),
            None => result = result.max(function!("PMPI_Start").call(&[&raw mut request as usize])),
        }
    }
    result
}

fn cancel(call: &Invocation<'_>, list: RequestList) -> i32 {
    let own = call.request(list, 0);
    let (request, is_doomed) = PENDING.with(|pending| {
        let request = pending.substitutes.get(&own).copied().unwrap_or(own);
        (request, pending.doomed.remove(&request))
    });
    let is_message = with_state(|state| state.copy_of(call, own as u64)).kind != kind::UNKNOWN;
    match is_doomed {
        true => function!("PMPI_Grequest_complete").call(&[request]),
        // It came too late in the recorded run.
        false if is_message && !has_left() => SUCCESS,
        false => call.on_handles(list, &mut [request], Invocation::call_library),
    }
}

/// Which of its requests a test or a wait is to find complete.
enum Wanted {
    Nothing,
    /// Whichever the library does.
    Unknown,
    All,
    These(Vec<usize>),
}

fn recorded_outcome(logs: &mut Logs, call: &Invocation<'_>, list: RequestList) -> Wanted {
    let (calls, is_poll) = (&mut logs.calls, call.entry.traits.is_poll);
    let indices: Option<Vec<u64>> = match list.amount {
        Requests::One | Requests::All if is_poll && !calls.take_found() => None,
        Requests::One | Requests::All => return Wanted::All,
        Requests::Any => calls.take_outcome().map(|index| Vec::from_iter(index.checked_sub(1))),
        Requests::Several => calls.take_count().map(|count| (0..count).map_while(|_| calls.take_count()).collect()),
    };
    let Some(indices) = indices else { return if is_poll { Wanted::Nothing } else { Wanted::Unknown } };
    let is_absent =
        |&&index: &&u64| index >= list.count as u64 || call.request(list, index as usize) == call.library.request_null;
    if let Some(index) = indices.iter().find(is_absent) {
        let name = call.entry.call.name();
        departure::leave(
            call,
            format!("{name} that completes request {index}"),
            format!("{name} with no such request"),
        );
        return Wanted::Unknown;
    }
    if indices.is_empty() { Wanted::All } else { Wanted::These(indices.into_iter().map(|it| it as usize).collect()) }
}

fn complete(logs: &mut Logs, call: &Invocation<'_>, list: RequestList) -> i32 {
    let wanted = if has_left() { Wanted::Unknown } else { recorded_outcome(logs, call, list) };
    let has_substitutes = PENDING.with(|pending| !pending.substitutes.is_empty());
    let indices = match wanted {
        Wanted::Nothing => return call.find_nothing(),
        Wanted::All if !call.entry.traits.is_poll && !has_substitutes => return call.call_library(),
        Wanted::These(ref indices) => indices.clone(),
        Wanted::All | Wanted::Unknown => (0..list.count).collect(),
    };
    let (own, null) = (call.handles(list), call.library.request_null);
    let mut handles = alloc::vec![null; list.count];
    PENDING.with(|pending| {
        indices.iter().for_each(|&it| handles[it] = pending.substitutes.get(&own[it]).copied().unwrap_or(own[it]));
    });
    let given = handles.clone();
    let operations: Vec<_> =
        with_state(|state| indices.iter().map(|&it| state.copy_of(call, own[it] as u64)).collect());
    let result = match wanted {
        Wanted::Unknown if has_left() => call.on_handles(list, &mut handles, Invocation::call_library),
        Wanted::Unknown => past_the_end(logs, call, || call.on_handles(list, &mut handles, Invocation::call_library)),
        Wanted::These(_) if list.amount == Requests::Several => {
            waiting_for(&operations, || complete_several(call, &indices, &mut handles))
        }
        _ => waiting_for(&operations, || call.on_handles(list, &mut handles, until_found)),
    };
    for index in indices.into_iter().filter(|&index| handles[index] != given[index]) {
        match given[index] == own[index] {
            true => call.library.set_handle_at(list.address, index, handles[index]),
            false => _ = PENDING.with(|pending| pending.substitutes.remove(&own[index])),
        }
    }
    result
}

fn complete_several(call: &Invocation<'_>, indices: &[usize], handles: &mut [usize]) -> i32 {
    let (library, mut result) = (call.library, SUCCESS);
    call.set_output(2, 0, indices.len() as i32);
    indices.iter().enumerate().for_each(|(number, &index)| call.set_output(3, number, index as i32));
    if matches!(call.entry.role, Role::Request(RequestAction::Peek(_))) {
        for (number, &index) in indices.iter().enumerate() {
            let (mut is_complete, status) = (0i32, call.status(number).unwrap_or(library.abi.status_ignore));
            while is_complete == 0 && result == SUCCESS {
                result =
                    function!("PMPI_Request_get_status").call(&[handles[index], &raw mut is_complete as usize, status]);
            }
        }
        return result;
    }
    let mut array = alloc::vec![0usize; indices.len()];
    let address = array.as_mut_ptr() as usize;
    indices.iter().enumerate().for_each(|(number, &index)| library.set_handle_at(address, number, handles[index]));
    result = function!("PMPI_Waitall").call(&[indices.len(), address, call.arguments[4]]);
    indices.iter().enumerate().for_each(|(number, &index)| handles[index] = library.handle_at(address, number));
    result
}
