//! The functions that the agent puts a trap on.

use crate::arch::trap_function;

trap_function! {
    /// The agent reads the record here, before the rank ends.
    hpd_recorder_finalizing()
}

trap_function! {
    /// For an agent that has ignored the loader during MPI's start or end.
    hpd_recorder_plugins_settled()
}

#[cfg(checker)]
trap_function! {
    /// The agent serves the request that `strict::layout` describes.
    hpd_strict_request(_what: usize, _argument: usize, _number: usize)
}

#[cfg(replayer)]
trap_function! {
    /// The agent serves the request that `replay::layout` describes.
    hpd_replay_request(_what: usize, _argument: usize, _answer: &mut u64)
}
