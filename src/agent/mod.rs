//! The agent: one process on each node, whose one thread owns ptrace for every rank there.
//!
//! Stepping and conditions never leave it. When its link closes, launched ranks die and attached
//! ones are let go.

mod adopt;
mod answers;
mod calls;
mod changes;
mod event_loop;
mod exits;
mod files;
mod heap_scans;
mod kernel_copies;
mod lock_waits;
mod long_reads;
mod meter;
mod mpi_state;
pub mod node;
mod outbox;
mod output;
mod pauses;
mod process;
mod process_info;
mod questions;
#[cfg(test)]
mod race_tests;
mod reaper;
mod replaying;
mod requests;
mod rules;
mod run_control;
mod run_state;
mod search_rules;
mod shared_memory;
mod snapshots;
mod spawned;
mod stall_detector;
mod stubs;
mod subjects;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use event_loop::{block_signals, run, run_on_node};

use crate::debuginfo::python::Main;
use crate::inspect::Unstarted;
use crate::pt_set::{IdSet, ProcessId};
use crate::target::core::Core;
use crate::target::live::{Kernel, Tracee, Waiter};
use crate::target::{Pid, Tid};

struct Agent {
    live: BTreeMap<ProcessId, process::Process>,
    cores: BTreeMap<ProcessId, (process_info::ProcessInfo, Arc<Core>)>,
    /// What answers for a process while it is not running.
    programs: Vec<(IdSet, Unstarted, Option<Main>)>,
    /// The process that each traced thread belongs to.
    owners: HashMap<Tid, ProcessId>,
    /// Forked children that wait for an id, with their parents' ids.
    unnamed: HashMap<Pid, (Box<Tracee>, ProcessId)>,
    waiter: Waiter,
    reaper: reaper::Reaper,
    exit_order: exits::ExitOrder,
    rules: rules::Rules,
    outbox: outbox::Outbox,
    output: output::Output,
    stubs: stubs::Stubs,
    directories: Vec<PathBuf>,
    /// It is not on the session's machine, and may not have its files.
    is_remote: bool,
    /// A core file that the session is fetching.
    unfetched: Option<std::fs::File>,
    long_reads: long_reads::LongReads,
    heap_scans: heap_scans::HeapScans,
    /// How many processes the kernel had killed for memory when the latest ranks came.
    out_of_memory_kills: Option<u64>,
    pauses: Vec<pauses::PendingPause>,
    /// The session sends one such request at a time.
    calling: Option<calls::CallingRequest>,
    /// When to look at the ranks next, and how long that is after the last time.
    next_stall_check: (Instant, Duration),
    next_lock_check: Instant,
}

impl Agent {
    fn new(kernel: &'static dyn Kernel, link: UnixStream, stubs: stubs::Stubs, is_remote: bool) -> io::Result<Self> {
        Ok(Self {
            live: Default::default(),
            cores: Default::default(),
            programs: Vec::new(),
            owners: Default::default(),
            unnamed: Default::default(),
            waiter: Waiter::new(kernel),
            reaper: Default::default(),
            exit_order: Default::default(),
            rules: Default::default(),
            outbox: outbox::Outbox::new(link),
            output: output::Output::new()?,
            stubs,
            is_remote,
            unfetched: None,
            directories: Vec::new(),
            long_reads: long_reads::LongReads::new()?,
            heap_scans: Default::default(),
            out_of_memory_kills: crate::target::procfs::out_of_memory_kills(),
            pauses: Vec::new(),
            calling: None,
            next_stall_check: (Instant::now(), Duration::ZERO),
            next_lock_check: Instant::now(),
        })
    }

    /// The traced processes among `set`, which may be open-ended.
    fn live_among(&self, set: &IdSet) -> Vec<ProcessId> {
        set.ranges()
            .iter()
            .flat_map(|&(first, last)| self.live.range(ProcessId(first)..=ProcessId(last)).map(|(&id, _)| id))
            .collect()
    }
}
