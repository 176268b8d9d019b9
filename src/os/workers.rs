//! Spreads work over the cores that there are.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::log::OrLog;

/// The results are in the order of `items`. A further thread is started only for each `least_per_thread` of them.
///
/// Only the thread that attached may call ptrace, so `work` must not.
pub fn map<T: Sync, R: Send>(items: &[T], least_per_thread: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if items.len() < 2 * least_per_thread {
        return items.iter().map(work).collect();
    }
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let own: Vec<_> = indices.map_while(|index| Some((index, work(items.get(index)?)))).collect();
        results.lock().unwrap_or_else(PoisonError::into_inner).extend(own);
    };
    std::thread::scope(|scope| {
        // A thread that cannot be started only makes this slower.
        for _ in 1..CORES.min(items.len() / least_per_thread) {
            std::thread::Builder::new().spawn_scoped(scope, worker).or_log("start a worker");
        }
        worker();
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
