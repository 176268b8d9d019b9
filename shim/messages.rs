//! Point-to-point calls.

use crate::calls::Timing;
use crate::calls::roles::MessageShape as Shape;
use crate::invocation::{Invocation, SUCCESS, show};
use crate::layout::{ANY, Operation, doubt, kind};
use crate::library::{Function, Library, function};
use crate::state::{State, update, with_state};
use crate::tools::{ActiveTool, Tool};
use crate::{rendezvous, repeats, requests};

/// Room for any library's status.
pub type Status = [u64; 4];

/// `tag` follows `peer`.
#[inline(always)]
pub fn message(call: &Invocation<'_>, kind: u8, bytes: u64, peer: usize) -> Operation {
    let (peer, tag, abi) = (call.int(peer), call.int(peer + 1), &call.library.abi);
    let is_taking = matches!(kind, kind::RECEIVE | kind::PROBE);
    Operation {
        bytes,
        peer: if is_taking && peer == abi.any_source { ANY } else { peer },
        tag: if is_taking && tag == abi.any_tag { ANY } else { tag },
        ..call.operation(if peer == abi.proc_null { kind::LOCAL } else { kind })
    }
}

#[inline(always)]
pub fn record(call: &mut Invocation<'_>, shape: Shape) -> i32 {
    let timing = call.entry.timing;
    match shape {
        Shape::Send(kind::BUFFERED_SEND) if timing != Timing::Persistent => send_buffered(call),
        Shape::Send(mut kind) => {
            if kind == kind::SEND && call.library.synchronises {
                (kind, call.next) = (kind::SYNCHRONOUS_SEND, synchronous_send(timing, call.entry.has_large_counts));
            }
            run(call, timing, 5, [message(call, kind, call.bytes(1), 3)])
        }
        Shape::Receive => run(call, timing, 5, [message(call, kind::RECEIVE, call.bytes(1), 3)]),
        Shape::SendAndReceive => {
            let both = [message(call, kind::SEND, call.bytes(1), 3), message(call, kind::RECEIVE, call.bytes(6), 8)];
            run(call, timing, 10, both)
        }
        Shape::SendAndReplace => {
            let both = [message(call, kind::SEND, call.bytes(1), 3), message(call, kind::RECEIVE, call.bytes(1), 5)];
            run(call, timing, 7, both)
        }
        Shape::Probe => run(call, timing, 2, [message(call, kind::PROBE, 0, 0)]),
        Shape::MatchingProbe => run(call, timing, 2, [message(call, kind::RECEIVE, 0, 0)]),
        Shape::Poll => poll(call, false),
        Shape::MatchingPoll => poll(call, true),
    }
}

#[inline(never)]
fn send_buffered(call: &mut Invocation<'_>) -> i32 {
    let mut send = [message(call, kind::BUFFERED_SEND, call.bytes(1), 3)];
    show!(buffered_bytes: send[0].bytes);
    let result = run_on(call, call.entry.timing, 5, &mut send);
    show!(buffered_bytes: 0);
    if result == SUCCESS {
        with_state(|state| state.note_buffered(&send[0], rendezvous::has_begun()));
    }
    result
}

fn synchronous_send(timing: Timing, has_large_counts: bool) -> &'static Function {
    match (timing, has_large_counts) {
        (Timing::Blocking, false) => function!("PMPI_Ssend"),
        (Timing::Blocking, true) => function!("PMPI_Ssend_c"),
        (Timing::Nonblocking, false) => function!("PMPI_Issend"),
        (Timing::Nonblocking, true) => function!("PMPI_Issend_c"),
        (Timing::Persistent, false) => function!("PMPI_Ssend_init"),
        (Timing::Persistent, true) => function!("PMPI_Ssend_init_c"),
    }
}

#[inline(always)]
fn run<const N: usize>(call: &mut Invocation<'_>, timing: Timing, communicator: usize, mut all: [Operation; N]) -> i32 {
    run_on(call, timing, communicator, &mut all)
}

/// The call's last argument is its request, or the status of the last of `operations` if that receives.
#[inline(always)]
fn run_on<const N: usize>(
    call: &mut Invocation<'_>,
    timing: Timing,
    communicator: usize,
    operations: &mut [Operation; N],
) -> i32 {
    let (handle, mut spare) = (call.library.handle(call.arguments[communicator]), Status::default());
    update(
        #[inline(always)]
        |state| {
            let id = state.id_of(handle);
            for operation in operations.iter_mut() {
                operation.communicator = id;
                if timing != Timing::Persistent {
                    state.post(operation);
                }
            }
            if timing == Timing::Blocking {
                state.begin_wait(operations, false);
            }
        },
    );
    let last = &operations[N - 1];
    for (index, operation) in operations.iter().enumerate().filter(|_| timing != Timing::Persistent) {
        ActiveTool::on_posted(operation, timing == Timing::Nonblocking && index == N - 1);
    }
    if timing != Timing::Blocking {
        // MPICH does not fill in the status of MPI_Isendrecv.
        if N > 1 && last.is_wildcard() {
            update(|state| state.header.doubt = doubt::UNSEEN_MATCH);
        }
        let (is_persistent, lacks_status) = ((timing == Timing::Persistent).into(), (N > 1).into());
        return requests::make(call, Operation { is_persistent, lacks_status, ..*last });
    }
    let needs_status = last.kind == kind::RECEIVE && (ActiveTool::READS_STATUSES || last.is_wildcard());
    let status = if needs_status { insist_on_status(call, &mut spare) } else { 0 };
    let result = call.forward();
    update(
        #[inline(always)]
        |state| {
            state.end_wait();
            if result == SUCCESS {
                state.count_if_receive(call.library, last, status);
                if call.entry.may_repeat {
                    repeats::remember(state, call, last);
                }
            }
        },
    );
    if result == SUCCESS {
        ActiveTool::on_completed(call, last, status, false);
    }
    result
}

#[inline(never)]
fn poll(call: &mut Invocation<'_>, takes: bool) -> i32 {
    let mut spare = Status::default();
    let status = if takes { insist_on_status(call, &mut spare) } else { 0 };
    let (result, handle) = (call.forward(), call.handle(2));
    if result != SUCCESS {
        return result;
    }
    let wanted = |state: &mut State, kind| Operation { communicator: state.id_of(handle), ..message(call, kind, 0, 0) };
    // Finding a message is no progress until the program takes it.
    if call.output(3, 0) == 0 || !takes {
        with_state(|state| {
            let probe = Operation { is_active: 1, ..wanted(state, kind::PROBE) };
            state.note_vain_poll(call, &[probe], false);
        });
    } else {
        let taken = update(|state| {
            let taken = wanted(state, kind::RECEIVE);
            state.count_if_receive(call.library, &taken, status);
            taken
        });
        ActiveTool::on_completed(call, &taken, status, false);
    }
    result
}

/// Makes the call write its statuses to `spare` if the program ignores them. Returns where they go.
pub fn insist_on_status(call: &mut Invocation<'_>, spare: *mut Status) -> usize {
    let (ignore, last) = (call.library.abi.status_ignore, call.counted_back(0));
    if call.arguments[last] == ignore {
        call.arguments[last] = spare as usize;
    }
    call.arguments[last]
}

impl State {
    /// `status` is read only for a wildcard.
    #[inline(always)]
    pub fn count_if_receive(&mut self, library: &Library, operation: &Operation, status: usize) {
        if operation.kind == kind::RECEIVE {
            let [peer, tag] =
                if operation.is_wildcard() { library.source_and_tag(status) } else { [operation.peer, operation.tag] };
            self.count(&Operation { peer, tag, ..*operation });
        }
    }
}
