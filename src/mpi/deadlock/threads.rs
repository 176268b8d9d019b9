//! Waits among the threads of one process: for locks, and for each other's end.

use std::collections::{HashMap, HashSet};

use crate::mpi::recorder::rank_state::Activity;

/// The first ring of threads that wait for each other, among those that `starts` are in or wait for.
fn cycle_from(threads: &[Activity], starts: impl IntoIterator<Item = u32>) -> Option<Vec<&Activity>> {
    let waiting: HashMap<_, _> = threads.iter().filter(|it| it.lock.is_some()).map(|it| (it.thread, it)).collect();
    let mut seen = HashSet::new();
    let follow = |mut number: u32| {
        let mut path = Vec::new();
        while seen.insert(number) {
            let thread = *waiting.get(&Some(number))?;
            path.push(thread);
            number = thread.lock.as_ref()?.holder?;
        }
        let start = path.iter().position(|thread| thread.thread == Some(number))?;
        Some(path.split_off(start))
    };
    starts.into_iter().find_map(follow)
}

/// A ring that the main thread does not need keeps no process from ending.
fn main_cycle(threads: &[Activity]) -> Option<Vec<&Activity>> {
    cycle_from(threads, [0])
}

/// The main thread's ring, or else any.
pub(super) fn cycle(threads: &[Activity]) -> Option<Vec<&Activity>> {
    cycle_from(threads, [0].into_iter().chain(threads.iter().filter_map(|thread| thread.thread)))
}

/// Whether the main thread needs several threads that each hold a lock that the next needs.
///
/// Any other ring is proof only if no thread is awake: programs do cancel a join, or unlock for another thread.
pub(super) fn has_lock_order_cycle(threads: &[Activity]) -> bool {
    let is_for_lock = |thread: &&Activity| thread.lock.as_ref().is_some_and(|lock| !lock.is_join);
    main_cycle(threads).is_some_and(|cycle| cycle.len() > 1 && cycle.iter().all(is_for_lock))
}

/// Whether no thread will ever run again, or with `may_guess` whether that is probable.
pub(super) fn is_stuck(threads: &[Activity], may_guess: bool) -> bool {
    let is_quiet = |thread: &Activity| thread.wait.is_none() && (thread.is_asleep || may_guess && thread.seems_idle);
    let are_parked = || threads.iter().all(|thread| thread.is_parked || is_quiet(thread));
    let is_probable = || main_cycle(threads).is_some() || are_parked() && cycle(threads).is_some();
    threads.iter().any(|thread| thread.lock.is_some()) && (threads.iter().all(is_quiet) || may_guess && is_probable())
}

/// Whether a process with these threads seems to wait for itself.
pub fn waits_on_itself(threads: &[Activity]) -> bool {
    is_stuck(threads, true)
}
