//! Point-to-point calls.

use crate::abi::ANY_TAG;
use crate::calls::Timing;
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{ANY, Operation, doubt, kind};
use crate::library::{Function, Library, function};
use crate::requests;
use crate::state::{State, update};

/// Room for either library's status.
pub type Status = [u64; 3];

#[derive(Clone, Copy)]
pub enum Shape {
    /// With its `kind`.
    Send(u8),
    Receive,
    SendAndReceive,
    SendAndReplace,
    Probe,
    /// Takes the message that it finds.
    MatchingProbe,
}

/// `tag` follows `peer`.
#[inline(always)]
fn message(call: &Invocation<'_>, kind: u8, bytes: u64, peer: usize) -> Operation {
    let (peer, tag, abi) = (call.int(peer), call.int(peer + 1), &call.library.abi);
    let is_taking = matches!(kind, kind::RECEIVE | kind::PROBE);
    Operation {
        bytes,
        peer: if is_taking && peer == abi.any_source { ANY } else { peer },
        tag: if is_taking && tag == ANY_TAG { ANY } else { tag },
        ..call.operation(if peer == abi.proc_null { kind::LOCAL } else { kind })
    }
}

#[inline(always)]
pub fn record(call: &mut Invocation<'_>, shape: Shape, timing: Timing) -> i32 {
    match shape {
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
        Shape::MatchingProbe if timing == Timing::Blocking => {
            run(call, timing, 2, [message(call, kind::RECEIVE, 0, 0)])
        }
        Shape::MatchingProbe => poll_for_match(call),
    }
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

/// The call's last argument is its request, or the status of the last of `operations` if that receives.
#[inline(always)]
fn run<const N: usize>(
    call: &mut Invocation<'_>,
    timing: Timing,
    communicator: usize,
    mut operations: [Operation; N],
) -> i32 {
    let (handle, mut spare) = (call.handle(communicator), Status::default());
    update(
        #[inline(always)]
        |state| {
            let id = state.id_of(handle);
            for operation in &mut operations {
                operation.communicator = id;
                if timing != Timing::Persistent {
                    state.post(operation);
                }
            }
            if timing == Timing::Blocking {
                state.begin_wait(&operations, false);
            }
        },
    );
    let last = &operations[N - 1];
    tracing!(for (index, operation) in operations.iter().enumerate().filter(|_| timing != Timing::Persistent) {
        crate::trace::posted(operation, timing == Timing::Nonblocking && index == N - 1);
    });
    if timing != Timing::Blocking {
        // MPICH does not fill in the status of MPI_Isendrecv.
        if N > 1 && last.is_wildcard() {
            update(|state| state.header.doubt = doubt::UNSEEN_MATCH);
        }
        let (is_persistent, lacks_status) = ((timing == Timing::Persistent).into(), (N > 1).into());
        return requests::make(call, Operation { is_persistent, lacks_status, ..*last });
    }
    let needs_status = last.kind == kind::RECEIVE && (cfg!(tracer) || last.is_wildcard());
    let status = if needs_status { insist_on_status(call, &mut spare) } else { 0 };
    let result = call.forward();
    update(
        #[inline(always)]
        |state| {
            state.end_wait();
            if result == SUCCESS {
                state.count_if_receive(call.library, last, status);
            }
        },
    );
    tracing!(if result == SUCCESS {
        crate::trace::completed(call, last, status, false)
    });
    result
}

fn poll_for_match(call: &mut Invocation<'_>) -> i32 {
    let mut spare = Status::default();
    let (status, result) = (insist_on_status(call, &mut spare), call.forward());
    if result == SUCCESS && call.output(3, 0) != 0 {
        let mut taken = message(call, kind::RECEIVE, 0, 0);
        update(|state| {
            taken.communicator = state.id_of(call.handle(2));
            state.count_if_receive(call.library, &taken, status);
        });
        tracing!(crate::trace::completed(call, &taken, status, false));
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
