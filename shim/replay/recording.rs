//! Makes the program's call, and writes down each choice that the library has made in it.
//!
//! Messages from one source are matched in order, so a wildcard's source says which message it took.

use alloc::collections::{BTreeMap, VecDeque};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::agent::{self, slice};
use super::departure::CALLING_THREADS;
use super::layout::{Posted, Slice, Unfinished, option, suffix};
use super::log::Log;
use super::outcomes::{RequestList, was_cancelled};
use super::sequence::Slot;
use super::threads::Logs;
use crate::calls::roles::{MessageShape, RequestAction, Requests};
use crate::calls::{Kind, Role, Timing};
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::Table;
use crate::library::Library;
use crate::messages::Status;
use crate::system::Locked;
use crate::table::{EMPTY, Map};

/// A receive that has been cancelled completes within so many looks, unless it has met its message.
const LOOKS_AFTER_CANCEL: usize = 100;

/// A wildcard receive whose source is not known yet.
struct Open {
    request: usize,
    posted: Posted,
    slot: Slot,
}

struct Pending {
    posted: Table,
    /// In the order of posting.
    open: VecDeque<Open>,
    /// The requests that are being cancelled.
    cancelling: BTreeMap<usize, u64>,
    /// The number of each post that was cancelled.
    cancels: Option<Log>,
}

static PENDING: Locked<Pending> =
    Locked::new(Pending { posted: EMPTY, open: VecDeque::new(), cancelling: BTreeMap::new(), cancels: None });
/// Until it is set, no completion is of any interest.
static HAS_OPEN_CHOICES: AtomicBool = AtomicBool::new(false);

impl Pending {
    fn posted(&mut self) -> Map<'_, Posted> {
        // SAFETY: this is the table's only use.
        unsafe { Map::of(&mut self.posted) }
    }

    fn post(&mut self, request: usize, posted: Posted, slot: Option<Slot>) {
        let posted = Posted { slot: slot.map_or(0, |slot| slot.position as u64), ..posted };
        self.posted().get_or_add(request as u64).into_iter().for_each(|place| *place = posted);
        if let Some(slot) = slot {
            self.open.push_back(Open { request, posted, slot });
            HAS_OPEN_CHOICES.store(true, Relaxed);
        }
    }

    fn on_completed(&mut self, logs: &Logs, library: &Library, request: usize, status: usize) {
        let open = self.open.iter().position(|it| it.request == request).and_then(|index| self.open.remove(index));
        if let Some(number) = self.cancelling.remove(&request).filter(|_| was_cancelled(status)) {
            let log = self.cancels.get_or_insert_with(|| Log::new(logs.settings, 0, suffix::CANCELS));
            log.put_number(number);
            return log.commit();
        }
        let [source, tag] = library.source_and_tag(status);
        open.into_iter().for_each(|open| open.slot.fill(source));
        if let Some(posted) = self.posted().get(request as u64).copied() {
            self.settle_earlier(logs, library, Posted { tag, ..posted });
        }
    }

    /// An earlier wildcard that could have taken a message has taken another. The replay must give it that one, even if
    /// the program crashes before it asks.
    fn settle_earlier(&mut self, logs: &Logs, library: &Library, taken: Posted) {
        let mut index = 0;
        // Another thread may be completing the request.
        while let Some(open) = self.open.get(index).filter(|_| CALLING_THREADS.load(Relaxed) < 2) {
            let (request, own) = (open.request, open.posted);
            if own.number >= taken.number {
                break;
            }
            let could_take =
                own.communicator == taken.communicator && [taken.tag, library.abi.any_tag].contains(&own.tag);
            match could_take.then(|| library.status_of(request)).flatten() {
                Some(status) if self.cancelling.contains_key(&request) => {
                    self.on_completed(logs, library, request, &raw const status as usize);
                }
                Some(status) => {
                    let source = library.source_and_tag(&raw const status as usize)[0];
                    self.open.remove(index).into_iter().for_each(|open| open.slot.fill(source));
                }
                None => index += 1,
            }
        }
    }
}

/// Marks the sources of the call's first `count` statuses as unwritten.
#[inline(always)]
fn unfinished(logs: &Logs, call: &Invocation<'_>, count: usize) -> Unfinished {
    let (abi, count) = (&call.library.abi, if count > 0 && call.status(0).is_some() { count } else { 0 });
    let first = (count > 0).then(|| call.status(0)).flatten().unwrap_or(0) + abi.source_offset;
    // SAFETY: MPI may write the same statuses.
    (0..count).for_each(|number| unsafe { *((first + number * abi.status_size) as *mut i32) = -1 });
    Unfinished {
        header: logs.calls.log.address() as u64,
        thread: logs.number,
        sources: Slice { address: first as u64, length: count as u64 },
        stride: abi.status_size as u64,
        slot_width: logs.calls.slot_width as u64,
        ..Unfinished::default()
    }
}

pub fn perform(logs: &mut Logs, call: &Invocation<'_>) -> i32 {
    match (call.entry.role, call.requests()) {
        (Role::Message(shape), _) => message(logs, call, shape),
        (Role::Request(RequestAction::Start(_)), Some(list)) => start(logs, call, list),
        (Role::Request(RequestAction::Cancel), Some(list)) if list.count > 0 => {
            cancel(logs, call, call.request(list, 0))
        }
        (Role::Request(RequestAction::Free), Some(list)) if list.count > 0 => {
            let request = call.request(list, 0);
            PENDING.with(|pending| {
                settle(pending, logs, call.library, request, 1);
                pending.open.retain(|open| open.request != request);
                pending.cancelling.remove(&request);
                pending.posted().remove(request as u64);
            });
            call.call_library()
        }
        (_, Some(list)) => complete(logs, call, list),
        _ => {
            let result = call.call_library();
            if call.entry.traits.is_poll && call.has_found(result) {
                logs.calls.put_found();
                logs.calls.log.commit();
            }
            if call.entry.timing == Timing::Persistent && result == SUCCESS {
                PENDING.with(|pending| pending.posted().remove(call.made_request() as u64));
            }
            result
        }
    }
}

#[inline(always)]
fn message(logs: &mut Logs, call: &Invocation<'_>, shape: MessageShape) -> i32 {
    let (source, is_wildcard, timing) = (call.entry.traits.source(), call.is_wildcard(), call.entry.timing);
    let is_plain = !is_wildcard && !call.entry.traits.is_poll && (source.is_none() || !HAS_OPEN_CHOICES.load(Relaxed));
    if timing == Timing::Blocking && is_plain {
        return call.call_library();
    }
    let mut spare = Status::default();
    let mut call = call.with_statuses(&mut spare);
    let communicator = call.handle_of(Kind::Comm).unwrap_or(0) as u64;
    let mut posted = Posted {
        number: u64::MAX,
        communicator,
        tag: source.map_or(0, |it| call.int(it + 1)),
        is_wildcard: is_wildcard.into(),
        slot: 0,
    };
    if let Some(source) =
        source.filter(|_| is_wildcard && timing != Timing::Persistent && logs.settings.has(option::SHUFFLE))
        && let Some(picked) = logs.pick_source(&call, source)
    {
        call.arguments[source] = picked as usize;
    }
    if timing != Timing::Blocking {
        let is_posted = timing == Timing::Nonblocking;
        posted.number = if is_posted { logs.count_post() } else { 0 };
        let slot = (is_posted && is_wildcard && matches!(shape, MessageShape::Receive)).then(|| logs.calls.put_slot());
        let result = call.call_library();
        if result == SUCCESS {
            PENDING.with(|pending| pending.post(call.made_request(), posted, slot));
        }
        return result;
    }
    let result = agent::showing(&unfinished(logs, &call, is_wildcard.into()), || call.call_library());
    if call.has_found(result) {
        let [source, tag] = call.status(0).map_or([-1, 0], |status| call.library.source_and_tag(status));
        if HAS_OPEN_CHOICES.load(Relaxed) {
            PENDING.with(|pending| pending.settle_earlier(logs, call.library, Posted { tag, ..posted }));
        }
        if is_wildcard {
            logs.calls.put_outcome(source.max(-1).wrapping_add(1) as u64);
        } else if call.entry.traits.is_poll {
            logs.calls.put_found();
        }
        logs.calls.log.commit();
    }
    result
}

fn start(logs: &mut Logs, call: &Invocation<'_>, list: RequestList) -> i32 {
    PENDING.with(|pending| {
        for request in (0..list.count).map(|index| call.request(list, index)) {
            let number = logs.count_post();
            if let Some(posted) = pending.posted().get(request as u64).copied() {
                pending.post(
                    request,
                    Posted { number, ..posted },
                    (posted.is_wildcard != 0).then(|| logs.calls.put_slot()),
                );
            }
        }
    });
    call.call_library()
}

/// The program may free a request, and never ask what became of it.
fn settle(pending: &mut Pending, logs: &Logs, library: &Library, request: usize, looks: usize) {
    let is_open = pending.cancelling.contains_key(&request) || pending.open.iter().any(|it| it.request == request);
    if let Some(status) = (0..looks).take_while(|_| is_open).find_map(|_| library.status_of(request)) {
        pending.on_completed(logs, library, request, &raw const status as usize);
    }
}

fn cancel(logs: &Logs, call: &Invocation<'_>, request: usize) -> i32 {
    PENDING.with(|pending| {
        let posted = pending.posted().get(request as u64).filter(|_| !call.library.is_born_complete(request)).copied();
        pending.cancelling.extend(posted.map(|posted| (request, posted.number)));
    });
    HAS_OPEN_CHOICES.store(true, Relaxed);
    let result = call.call_library();
    if result == SUCCESS && CALLING_THREADS.load(Relaxed) < 2 {
        PENDING.with(|pending| settle(pending, logs, call.library, request, LOOKS_AFTER_CANCEL));
    }
    result
}

/// The outcome of a call about any request is that one's index plus 1. That of one about several is their count, and
/// then their indices. Either is 0 if no request was active.
fn complete(logs: &mut Logs, call: &Invocation<'_>, list: RequestList) -> i32 {
    let before = HAS_OPEN_CHOICES.load(Relaxed).then(|| call.handles(list));
    let is_waitany = matches!(call.entry.role, Role::Request(RequestAction::Wait(Requests::Any)));
    let picked = (is_waitany && logs.settings.has(option::SHUFFLE)).then(|| logs.pick_request(call, list)).flatten();
    let statuses = if matches!(list.amount, Requests::One | Requests::Any) { list.count.min(1) } else { list.count };
    let mut unfinished =
        unfinished(logs, call, if before.is_some() || list.amount == Requests::Any { statuses } else { 0 });
    unfinished.indices = match list.amount {
        Requests::One | Requests::All => 0,
        Requests::Any => call.arguments[2] as u64,
        Requests::Several => call.arguments[3] as u64,
    };
    if let Some(before) = &before {
        let table = PENDING.with(|pending| pending.posted);
        (unfinished.requests, unfinished.posted) =
            (slice(before), Slice { address: table.slots, length: table.capacity.into() });
    }
    let result = agent::showing(&unfinished, || {
        let Some(picked) = picked else { return call.call_library() };
        let mut handles = alloc::vec![call.library.request_null; list.count];
        handles[picked] = call.request(list, picked);
        let result = call.on_handles(list, &mut handles, Invocation::call_library);
        call.library.set_handle_at(list.address, picked, handles[picked]);
        result
    });
    if !call.has_found(result) {
        return result;
    }
    if let Some(before) = before {
        PENDING.with(|pending| {
            for (number, index) in call.finished(list).enumerate() {
                match call.status(number) {
                    Some(status) => pending.on_completed(logs, call.library, before[index], status),
                    None if call.request(list, index) == before[index] => {
                        settle(pending, logs, call.library, before[index], 1)
                    }
                    None => {}
                }
            }
        });
    }
    match list.amount {
        Requests::Any => logs.calls.put_outcome(call.finished(list).next().map_or(0, |index| index as u64 + 1)),
        Requests::Several => {
            logs.calls.put_outcome(call.finished(list).count() as u64);
            call.finished(list).for_each(|index| logs.calls.put_outcome(index as u64));
        }
        _ if call.entry.traits.is_poll => logs.calls.put_found(),
        _ => return result,
    }
    logs.calls.log.commit();
    result
}
