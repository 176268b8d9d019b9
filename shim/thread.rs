//! What each thread keeps for itself.

use crate::arch::thread_storage;
use crate::layout::ThreadRecord;

#[repr(C)]
pub struct Thread {
    /// Set on the way through a Fortran binding or a wrapper, whose own return address would be of no use.
    pub real_caller: usize,
    /// The address of the table's row for that binding's call, or 0 for a wrapper.
    pub bound_call: usize,
    pub record: ThreadRecord,
    /// The tracer's.
    pub stream: usize,
    /// How many MPI calls the thread is in, if a tool counts them.
    pub depth: usize,
    /// It holds the checker's lock.
    #[cfg(checker)]
    pub is_in_checker: bool,
    /// The lowest and the highest address of its stack, once the checker has needed them.
    #[cfg(checker)]
    pub stack: [usize; 2],
    #[cfg(replayer)]
    pub replay: ReplayThread,
}

#[cfg(replayer)]
#[repr(C)]
pub struct ReplayThread {
    /// The address of its `Logs`. It is 0 until they are needed, and 1 if it has none.
    pub logs: usize,
    /// The stack pointer at which it entered the replayer or MPI, or 0.
    pub frame: usize,
    /// A `timespec` that stands in for the program's own.
    pub deadline: [i64; 2],
}

thread_storage!("hpd_thread", Thread);

pub fn call_offset() -> i64 {
    (thread_offset() + core::mem::offset_of!(Thread, record) as isize) as i64
}
