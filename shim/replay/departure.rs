//! What a rank does when its calls leave the recording, or come to its end.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::agent::{self, slice};
use super::layout::{Departure, mode, option, request, seen};
use super::settings;
use crate::invocation::Invocation;
use crate::library::{Library, function};
use crate::state::with_state;
use crate::system::{self, Locked};

/// The recording no longer decides anything.
static HAS_LEFT: AtomicBool = AtomicBool::new(false);
/// What any thread's calls have included so far.
pub static SEEN: AtomicU64 = AtomicU64::new(0);
pub static CALLING_THREADS: AtomicU64 = AtomicU64::new(0);
/// How often each call has been made from each site, by `function_of`.
static SITES: Locked<BTreeMap<(u32, u64), u64>> = Locked::new(BTreeMap::new());

#[inline(always)]
pub fn has_left() -> bool {
    HAS_LEFT.load(Relaxed)
}

/// A call's large form is another function.
fn function_of(call: &Invocation<'_>) -> u32 {
    call.entry.traits.symbol << 1 | u32::from(call.entry.has_large_counts)
}

pub fn count_site(call: &Invocation<'_>) {
    SITES.with(|sites| *sites.entry((function_of(call), call.site as u64)).or_default() += 1);
}

fn hint() -> &'static str {
    let seen = SEEN.load(Relaxed);
    match () {
        () if CALLING_THREADS.load(Relaxed) > 1 => "several threads call MPI, and their order is not recorded",
        () if seen & seen::ONE_SIDED != 0 => "the order of one-sided accesses is not recorded",
        () if seen & seen::UNTOLD_SOURCE != 0 => {
            "MPI does not tell the source of an MPI_Isendrecv, so it is not recorded"
        }
        () if seen & seen::OTHER_JOB != 0 => "processes outside MPI_COMM_WORLD are not recorded",
        () => "",
    }
}

fn is_alone() -> bool {
    settings::get().is_some_and(|it| it.mode == mode::ALONE)
}

/// The agent stops the job. A rank that is resumed runs on unrecorded; but one that is alone cannot, and stops again.
#[cold]
pub fn report(call: Option<&Invocation<'_>>, element: Option<u64>, [expected, actual]: [String; 2]) {
    let symbol = call.map_or(0, function_of);
    let name = call.map(|it| format!("{}{}", it.entry.call.name(), if it.entry.has_large_counts { "_c" } else { "" }));
    let sites: Vec<[u64; 2]> =
        SITES.with(|all| all.range((symbol, 0)..=(symbol, u64::MAX)).map(|(key, &count)| [key.1, count]).collect());
    let departure = Departure {
        call: slice(name.as_deref().unwrap_or_default().as_bytes()),
        expected: slice(expected.as_bytes()),
        actual: slice(actual.as_bytes()),
        hint: slice(hint().as_bytes()),
        element: element.map_or(0, |element| element + 1),
        sites: slice(&sites),
    };
    if HAS_LEFT.swap(true, Relaxed) && !is_alone() {
        return;
    }
    while agent::ask(request::LEFT, &raw const departure as usize) != 0 && is_alone() && call.is_some() {}
    if is_alone() && call.is_some() {
        system::give_up(&[b"the rank has left its recording, and cannot go on alone"]);
    }
}

pub fn leave(call: &Invocation<'_>, expected: String, actual: String) {
    report(Some(call), None, [expected, actual]);
}

pub fn leave_damaged(call: &Invocation<'_>) {
    leave(call, "what a damaged file no longer tells".into(), call.entry.call.name().into());
}

/// Others may still need this rank's library to finish its transfers.
fn let_library_work() {
    let (library, mut found) = (Library::get(), 0i32);
    if library.is_known && with_state(|state| state.has_world) {
        let (abi, found) = (&library.abi, &raw mut found as usize);
        function!("PMPI_Iprobe").call(&[abi.any_source as usize, 0, library.world, found, abi.status_ignore]);
    }
}

/// Waits until the others have come to their ends too, or the one whose failure ended the recorded run has failed again.
#[cold]
pub fn come_to_end() {
    let runs_on = settings::get().is_some_and(|it| it.has(option::RUNS_ON)) && !is_alone();
    while !runs_on && !has_left() && agent::ask(request::END, 0) != 0 {
        for _ in 0..200 {
            let_library_work();
            system::usleep(500);
        }
    }
    if is_alone() {
        system::give_up(&[b"the recording has ended, and the rank cannot go on alone"]);
    }
    HAS_LEFT.store(true, Relaxed);
}
