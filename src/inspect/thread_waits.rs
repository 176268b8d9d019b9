//! Recognises a thread that waits for another thread of its process.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::stack::ThreadView;

/// Calls that may spin where others would sleep. A region's opener waits in its fork for the team to finish.
const SPINNING_WAITS: [&str; 18] = [
    "GOMP_barrier",
    "GOMP_critical",
    "GOMP_atomic_start",
    "GOMP_loop_end",
    "GOMP_ordered_start",
    "GOMP_parallel",
    "GOMP_sections_end",
    "GOMP_single_copy",
    "GOMP_task",
    "__kmpc_barrier",
    "__kmpc_copyprivate",
    "__kmpc_critical",
    "__kmpc_fork",
    "__kmpc_omp_taskwait",
    "__kmpc_ordered",
    "__kmpc_reduce",
    "omp_set_",
    "pthread_spin_lock",
];

impl ThreadView<'_> {
    /// `None` unless it waits for a lock, a barrier or another thread's end, with no time limit. Otherwise a number
    /// that stays the same for as long as the wait does.
    pub fn thread_wait(&self) -> Option<u64> {
        if self.is_idle_worker() {
            return Some(0);
        }
        let depth = self.frames().find(|frame| frame.is_own())?.depth;
        let (callee, caller) = (self.machine_frame(depth.checked_sub(1)?)?, self.machine_frame(depth)?);
        let call = self.runtime_call(&callee, &caller).or_else(|| Some(self.frames().next()?.symbol()?.name));
        let spins = call.is_some_and(|call| SPINNING_WAITS.iter().any(|wait| call.starts_with(wait)));
        let sleeps = self.target.registers(self.tid).ok()?.interrupted_call().and_then(|it| it.endless_futex_wait());
        let is_in_libraries = || self.frames().take_while(|frame| frame.depth < depth);
        // A region that has reached a library by a tail call is at work.
        let is_at_work =
            is_in_libraries().any(|it| it.is_mpi() || it.mapped.is_some_and(|it| it.file.is_maths_library()));
        let mut hasher = DefaultHasher::new();
        self.words_of(&caller).hash(&mut hasher);
        ((spins || sleeps.is_some()) && !is_at_work).then(|| hasher.finish())
    }
}
