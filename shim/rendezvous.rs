//! Notes a standard send that UCX carries out by rendezvous, and that so cannot end before its receive is posted.
//!
//! UCX has no call that says so. But its request then points to the function that announces a rendezvous. With a
//! release that has none of these names nothing is noted, and such a send proves nothing.

use core::ffi::CStr;
use core::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};

use crate::library::{Function, function};
use crate::system;
use crate::thread::this_thread;

/// For its first and its second set of protocols.
const ANNOUNCERS: [&CStr; 2] = [c"ucp_proto_progress_tag_rndv_rts", c"ucp_tag_rndv_rts_progress"];
/// UCX's own part of a request lies before the address that it returns, and is longer than this.
const REQUEST_WORDS: usize = 16;
/// Results from here up are errors.
const FIRST_ERROR: usize = -100isize as usize;

type W = usize;

fn announcers() -> [usize; 2] {
    static FOUND: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    static IS_KNOWN: AtomicBool = AtomicBool::new(false);
    if !IS_KNOWN.load(Acquire) {
        for (found, name) in FOUND.iter().zip(ANNOUNCERS) {
            found.store(system::next_function(name).unwrap_or(0), Relaxed);
        }
        IS_KNOWN.store(true, Release);
    }
    FOUND.each_ref().map(|found| found.load(Relaxed))
}

#[inline(always)]
fn send(real: &Function, [a, buffer, c, d, e, f]: [W; 6]) -> usize {
    // SAFETY: each argument fits a word, and a C function ignores those that it does not have.
    let real: extern "C" fn(W, W, W, W, W, W) -> usize = unsafe { core::mem::transmute(real.address()) };
    let request = real(a, buffer, c, d, e, f);
    if (1..FIRST_ERROR).contains(&request) {
        note(request, buffer, c);
    }
    request
}

#[cold]
fn note(request: usize, buffer: usize, count: usize) {
    // SAFETY: the storage is this thread's own, a call's arguments are there while it has a frame, and the request is
    // the caller's until it frees it.
    unsafe {
        let call = &raw mut (*this_thread()).record.call;
        // The library may send other things from inside the program's call. A buffered send goes from a copy.
        let is_own = || *((*call).arguments as *const usize) == buffer || (*call).buffered_bytes == count as u64;
        if (*call).frame == 0 || buffer == 0 || count == 0 || !is_own() {
            return;
        }
        let (words, announcers) = ((request as *const [usize; REQUEST_WORDS]).sub(1).read_unaligned(), announcers());
        if words.iter().any(|word| *word != 0 && announcers.contains(word)) {
            (&raw mut (*call).sends_by_rendezvous).write_volatile(1);
        }
    }
}

/// Whether the call that this thread is in has made such a send.
pub fn has_begun() -> bool {
    // SAFETY: the storage is this thread's own.
    unsafe { (&raw const (*this_thread()).record.call.sends_by_rendezvous).read_volatile() != 0 }
}

#[unsafe(no_mangle)]
extern "C" fn ucp_tag_send_nb(a: W, b: W, c: W, d: W, e: W, f: W) -> usize {
    send(function!("ucp_tag_send_nb"), [a, b, c, d, e, f])
}

#[unsafe(no_mangle)]
extern "C" fn ucp_tag_send_nbx(a: W, b: W, c: W, d: W, e: W) -> usize {
    send(function!("ucp_tag_send_nbx"), [a, b, c, d, e, 0])
}
