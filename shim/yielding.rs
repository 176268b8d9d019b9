//! Makes ranks that outnumber the cores give way while they wait.
//!
//! Open MPI does so by itself. MPICH over UCX spins through its whole time slice, so each message takes many of those.

use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::arch::jump_through;
use crate::library::function;
use crate::system;

/// Where the exported name jumps to. Only a crowded rank keeps a function of ours in between.
static PROGRESS: AtomicPtr<()> = AtomicPtr::new(choose as *mut ());

jump_through!("ucp_worker_progress", PROGRESS);

type Progress = extern "C" fn(usize) -> u32;

fn real() -> Progress {
    // SAFETY: this is the function's own type.
    unsafe { core::mem::transmute(function!("ucp_worker_progress").address()) }
}

extern "C" fn choose(worker: usize) -> u32 {
    let chosen = if system::is_set(c"HPD_CROWDED") { progress_or_yield } else { real() };
    PROGRESS.store(chosen as *mut (), Relaxed);
    chosen(worker)
}

extern "C" fn progress_or_yield(worker: usize) -> u32 {
    let done = real()(worker);
    if done == 0 {
        system::sched_yield();
    }
    done
}
