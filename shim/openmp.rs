//! Notes which OpenMP locks each thread holds and waits for, which GNU's run-time library keeps nowhere.

use core::ffi::CStr;

use crate::arch::sited_entry_point;
use crate::layout::LockUse;
use crate::library::{Function, function};
use crate::state::note_lock_handover;
use crate::thread::this_thread;

type W = usize;

const NO_LOCK: LockUse = LockUse { address: 0, name: 0, site: 0 };
/// Stands for the lock of all critical sections that have no name.
const UNNAMED: usize = 1;

pub fn is_lock_function(name: &CStr) -> bool {
    [b"omp_".as_slice(), b"GOMP_", b"__kmpc_"].iter().any(|prefix| name.to_bytes().starts_with(prefix))
}

#[inline(always)]
fn forward(next: &Function, [a, b, c, d]: [W; 4]) -> i32 {
    // SAFETY: each argument fits a word, and a C function ignores those that it does not have.
    let next: extern "C" fn(W, W, W, W) -> i32 = unsafe { core::mem::transmute(next.address()) };
    next(a, b, c, d)
}

/// Puts `new` in the place of the last of the thread's locks with this address. Returns whether there was one.
#[inline(always)]
fn replace(address: u64, new: LockUse) -> bool {
    // SAFETY: the storage is this thread's own.
    let mut places = unsafe { (*this_thread()).record.locks.iter_mut() };
    let found = if address == 0 { places.find(|it| it.address == 0) } else { places.rfind(|it| it.address == address) };
    found.map(|place| *place = new).is_some()
}

#[inline(always)]
fn acquire(next: &Function, lock: LockUse, arguments: [W; 4]) -> i32 {
    // SAFETY: the storage is this thread's own.
    let awaited = unsafe { &raw mut (*this_thread()).record.awaited_lock };
    // SAFETY: as above.
    unsafe { awaited.write_volatile(lock) };
    let result = forward(next, arguments);
    // SAFETY: as above.
    unsafe { (&raw mut (*awaited).address).write_volatile(0) };
    replace(0, lock);
    result
}

#[inline(always)]
fn try_to_acquire(next: &Function, lock: LockUse, arguments: [W; 4]) -> i32 {
    let result = forward(next, arguments);
    if result != 0 {
        replace(0, lock);
    }
    result
}

/// The note goes first, so a lock that is noted is always held.
#[inline(always)]
fn release(next: &Function, lock: LockUse, arguments: [W; 4]) -> i32 {
    if !replace(lock.address, NO_LOCK) {
        note_lock_handover();
    }
    forward(next, arguments)
}

/// Each row has what the functions do, how their arguments give the lock, and the name that is shown for each.
macro_rules! lock_functions {
    ($($action:ident $lock:expr => $($symbol:literal as $name:literal),+;)*) => {$($(
        const _: () = {
            extern "C" fn openmp_lock_call(a: W, b: W, c: W, d: W, _: W, site: W) -> i32 {
                let lock: fn([W; 4]) -> W = $lock;
                let (address, name) = (lock([a, b, c, d]) as u64, concat!($name, "\0").as_ptr() as u64);
                $action(function!($symbol), LockUse { address, name, site: site as u64 }, [a, b, c, d])
            }
            sited_entry_point!($symbol, openmp_lock_call);
        };
    )+)*};
}

lock_functions! {
    acquire |it| it[0] => "omp_set_lock" as "omp_set_lock", "omp_set_lock_" as "omp_set_lock",
        "omp_set_nest_lock" as "omp_set_nest_lock", "omp_set_nest_lock_" as "omp_set_nest_lock",
        "GOMP_critical_name_start" as "omp critical";
    acquire |_| UNNAMED => "GOMP_critical_start" as "omp critical";
    acquire |it| it[2] => "__kmpc_critical" as "omp critical", "__kmpc_critical_with_hint" as "omp critical";
    try_to_acquire |it| it[0] => "omp_test_lock" as "", "omp_test_lock_" as "",
        "omp_test_nest_lock" as "", "omp_test_nest_lock_" as "";
    release |it| it[0] => "omp_unset_lock" as "", "omp_unset_lock_" as "",
        "omp_unset_nest_lock" as "", "omp_unset_nest_lock_" as "", "GOMP_critical_name_end" as "";
    release |_| UNNAMED => "GOMP_critical_end" as "";
    release |it| it[2] => "__kmpc_end_critical" as "";
}
