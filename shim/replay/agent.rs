//! What the replayer asks of the agent. With no agent, every answer is 0.

use core::cell::UnsafeCell;

use super::layout::{Control, Slice, Unfinished, request};
use super::settings;
use crate::traps::hpd_replay_request;

struct Shared(UnsafeCell<Control>);
// SAFETY: each access is of one word. Threads that count at once may lose a count, and their order varies anyway.
unsafe impl Sync for Shared {}

#[unsafe(export_name = "hpd_replay")]
static CONTROL: Shared =
    Shared(UnsafeCell::new(Control { calls: 0, finished: 0, stop_at: 0, is_paused: 0, unfinished: 0 }));

pub fn ask(what: usize, argument: usize) -> u64 {
    let mut answer = 0;
    hpd_replay_request(what, argument, &mut answer);
    answer
}

pub fn slice<T>(items: &[T]) -> Slice {
    Slice { address: items.as_ptr() as u64, length: items.len() as u64 }
}

#[inline(always)]
pub fn is_paused() -> bool {
    // SAFETY: see `Shared`.
    unsafe { (&raw const (*CONTROL.0.get()).is_paused).read_volatile() != 0 }
}

#[inline(always)]
pub fn count_call() {
    // SAFETY: see `Shared`.
    let is_awaited = unsafe {
        let (calls, stop_at) = (&raw mut (*CONTROL.0.get()).calls, &raw const (*CONTROL.0.get()).stop_at);
        calls.write_volatile(calls.read_volatile() + 1);
        calls.read_volatile() == stop_at.read_volatile()
    };
    if is_awaited {
        ask(request::CALL, 0);
    }
}

#[inline(always)]
pub fn end_call() {
    // SAFETY: see `Shared`.
    unsafe { (&raw mut (*CONTROL.0.get()).finished).write_volatile((*CONTROL.0.get()).calls) };
}

/// Shows the agent the call while `make` makes it.
#[inline(always)]
pub fn showing(unfinished: &Unfinished, make: impl FnOnce() -> i32) -> i32 {
    // SAFETY: see `Shared`.
    let show = |address: u64| unsafe { (&raw mut (*CONTROL.0.get()).unfinished).write_volatile(address) };
    show(core::ptr::from_ref(core::hint::black_box(unfinished)) as u64);
    let result = make();
    show(0);
    result
}

/// The program goes on as if it had never been recorded.
#[cold]
pub fn stop_recording(error: usize) {
    if settings::get().is_some() {
        settings::switch_off();
        ask(request::CANNOT_RECORD, error);
    }
}
