//! What each thread keeps for itself.

use crate::arch::thread_storage;

#[repr(C)]
pub struct Thread {
    /// The address of its `ThreadCache`, or 0.
    pub cache: usize,
    /// It is in the checker, which must not be entered again.
    pub is_inside: bool,
    /// Its destructors have begun, so nothing would give a cache back.
    pub is_ending: bool,
    pub is_forking: bool,
}

thread_storage!("hpd_heap_thread", Thread);
