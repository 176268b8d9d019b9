//! Waits among the threads of one process: for locks, and for each other's end.

use std::collections::{HashMap, HashSet};

use crate::mpi::recorder::rank_state::Activity;

/// The threads that wait for each other in a ring, if the main thread is in it or waits for it.
///
/// A ring that the main thread does not need keeps no process from ending.
pub(super) fn cycle(threads: &[Activity]) -> Option<Vec<&Activity>> {
    let waiting: HashMap<_, _> = threads.iter().filter(|it| it.lock.is_some()).map(|it| (it.thread, it)).collect();
    let (mut path, mut seen, mut number) = (Vec::new(), HashSet::new(), 0);
    while seen.insert(number) {
        let thread = *waiting.get(&Some(number))?;
        path.push(thread);
        number = thread.lock.as_ref()?.holder?;
    }
    let start = path.iter().position(|thread| thread.thread == Some(number))?;
    Some(path.split_off(start))
}

/// Whether several threads each hold a lock that the next needs.
///
/// Any other ring is proof only if no thread is awake: programs do cancel a join, or unlock for another thread.
pub(super) fn has_lock_order_cycle(threads: &[Activity]) -> bool {
    let is_for_lock = |thread: &&Activity| thread.lock.as_ref().is_some_and(|lock| !lock.is_join);
    cycle(threads).is_some_and(|cycle| cycle.len() > 1 && cycle.iter().all(is_for_lock))
}

/// Whether no thread will ever run again, or with `may_guess` whether that is probable.
pub(super) fn is_stuck(threads: &[Activity], may_guess: bool) -> bool {
    let is_quiet = |thread: &Activity| thread.wait.is_none() && (thread.is_asleep || may_guess && thread.seems_idle);
    threads.iter().any(|thread| thread.lock.is_some())
        && (threads.iter().all(is_quiet) || may_guess && cycle(threads).is_some())
}

/// Whether a process with these threads seems to wait for itself.
pub fn waits_on_itself(threads: &[Activity]) -> bool {
    is_stuck(threads, true)
}
