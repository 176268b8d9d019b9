//! A short way for a blocking send or receive that is like an earlier one, as nearly all of a program's are.
//!
//! It leaves the same record as the long way, from an operation that is already filled in.

use crate::arch::Frame;
use crate::calls::MAX_ARGUMENTS;
use crate::entry_points::Entry;
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{MessageCounts, Operation, doubt, kind};
use crate::state::{State, unshared};
use crate::thread::{Thread, this_thread};

const COUNT: usize = 32;

#[derive(Clone, Copy)]
#[repr(C, align(256))]
pub struct Repeat {
    entry: *const Entry,
    /// The rest is good while this is still the state's.
    generation: u64,
    function: usize,
    counts: *mut MessageCounts,
    arguments: [usize; MAX_ARGUMENTS],
    operation: Operation,
}

pub type Repeats = [Repeat; COUNT];

fn index(site: usize, peer: usize) -> usize {
    (site ^ site >> 5 ^ peer) % COUNT
}

/// Call it once the long way has recorded `operation`, which is all that the call does.
pub fn remember(state: &mut State, call: &Invocation<'_>, operation: &Operation) {
    let is_plain = core::ptr::eq(call.next, &call.entry.next) && !operation.is_wildcard();
    if is_plain
        && state.header.is_threaded == 0
        && matches!(operation.kind, kind::SEND | kind::SYNCHRONOUS_SEND | kind::RECEIVE)
        && let Some(counts) = state.counts_of(operation)
    {
        let (entry, generation, function) = (call.entry, state.generation, call.next.address());
        state.repeats[index(call.site, call.arguments[3])] =
            Repeat { entry, generation, function, counts, arguments: call.arguments, operation: *operation };
    }
}

/// Makes the call if it is a repeat.
///
/// # Safety
/// `frame` is followed by the rest of the arguments of `entry`'s call, which is a receive if `RECEIVES`.
#[inline(always)]
pub unsafe fn try_call<const RECEIVES: bool>(entry: &Entry, frame: *const Frame) -> Option<i32> {
    // SAFETY: the caller's promise; the thread's storage is its own; and the state is not shared.
    unsafe {
        let (state, thread) = (unshared()?, this_thread());
        let word = |index: usize| Frame::argument(frame, index);
        let site = match (*thread).real_caller {
            0 => (*frame).caller,
            noted if (*thread).bound_call == core::ptr::from_ref(entry.call) as usize => noted,
            _ => return None,
        };
        let repeat = &raw mut (*state).repeats[index(site, word(3))];
        let differences = (1..6).fold(0, |all, index| all | (*repeat).arguments[index] ^ word(index))
            | (*repeat).entry as usize ^ core::ptr::from_ref(entry) as usize
            | (*repeat).operation.site as usize ^ site
            | ((*repeat).generation ^ (*state).generation | (*thread).record.call.frame) as usize;
        (differences == 0).then(|| run::<RECEIVES>(state, thread, repeat, frame))
    }
}

/// # Safety
/// As in `try_call`, and `repeat` fits the call.
#[inline(always)]
unsafe fn run<const RECEIVES: bool>(
    state: *mut State,
    thread: *mut Thread,
    repeat: *mut Repeat,
    frame: *const Frame,
) -> i32 {
    type W = usize;
    // SAFETY: the caller's promise. No reference to the state outlasts a step, since the library may call back.
    unsafe {
        let (stack, call) = (&raw const (*frame).on_stack as *const usize, &raw mut (*thread).record.call);
        let (operation, status) = (&raw mut (*repeat).operation, if RECEIVES { Frame::argument(frame, 6) } else { 0 });
        ((*repeat).arguments[0], (*thread).real_caller) = ((*frame).in_registers[0], 0);
        (*state).step(|state| {
            ((*call).frame, (*call).name) = (stack as u64, (*operation).name);
            ((*call).arguments, (*call).operations) = ((&raw const (*repeat).arguments) as u64, operation as u64);
            ((*call).count, (*call).needs_only_one, (*call).sends_by_rendezvous) = (1, 0, 0);
            (*call).has_large_counts = (*(*repeat).entry).has_large_counts.into();
            (state.header.blocked, (*operation).serial) = (1, state.next_serial());
            if !RECEIVES {
                (*operation).position = (*(*repeat).counts).add(&*operation);
            }
        });
        let [a, b, c, d, e, f] = core::array::from_fn(|index| Frame::argument(frame, index));
        let result = match RECEIVES {
            true => core::mem::transmute::<W, extern "C" fn(W, W, W, W, W, W, W) -> i32>((*repeat).function)(
                a, b, c, d, e, f, status,
            ),
            false => {
                core::mem::transmute::<W, extern "C" fn(W, W, W, W, W, W) -> i32>((*repeat).function)(a, b, c, d, e, f)
            }
        };
        (*state).step(|state| {
            (state.header.blocked, (*call).operations, (*call).frame) = (0, 0, 0);
            if result == SUCCESS && RECEIVES && (*repeat).generation == state.generation {
                (*(*repeat).counts).add(&*operation);
            } else if result != SUCCESS || RECEIVES {
                finish_unusually(state, &*operation, result);
            }
        });
        result
    }
}

#[cold]
fn finish_unusually(state: &mut State, operation: &Operation, result: i32) {
    match result {
        SUCCESS => _ = state.count(operation),
        _ => state.header.doubt = doubt::FAILED_CALL,
    }
}
