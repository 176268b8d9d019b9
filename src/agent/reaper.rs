//! Collects wait statuses at a cost that does not grow with the number of threads.
//!
//! SIGCHLD names one thread, and others may have stopped too. Waiting for any child finds those, but makes the kernel
//! look at every tracee. So the likely threads are asked by id, and the search takes only a share of the time.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::Agent;
use crate::target::Tid;
use crate::target::live::Status;

/// Statuses taken in one turn of the loop, so that a storm of them cannot starve a request.
const STATUSES_PER_TURN: usize = 256;
/// In a storm of traps, waking from sleep for the next one costs more than looking for this long.
const LINGER: Duration = Duration::from_micros(80);
/// So many traps make a storm, if each follows within `STORM_GAP`.
///
/// Lingering after a lone trap would yield the core to a rank for milliseconds, while other ranks wait for the agent.
const TRAPS_IN_STORM: u32 = 16;
const STORM_GAP: Duration = Duration::from_micros(500);
/// Up to this many, waiting for any child is cheap.
const FEW_THREADS: usize = 64;
/// After so many finds among many threads, it is a collective stop, and each moving thread is asked by its id.
const FINDS_BEFORE_ASKING_ALL: usize = 4;
/// Searching in vain takes no more than one part in so many of the time.
const DUTY: u32 = 8;
const MAX_LIKELY: usize = 4;
const TRAPPED: Status = Status::Signal(libc::SIGTRAP);

#[derive(Default)]
pub(super) struct Reaper {
    /// The last threads to report or to be born, the latest first.
    likely: VecDeque<Tid>,
    /// Their tracees have forgotten them, and their last statuses are still to come.
    exiting: BTreeSet<Tid>,
    /// Some statuses may be waiting that no SIGCHLD will tell of.
    owes_sweep: bool,
    no_sweep_before: Option<Instant>,
    last_trap: Option<Instant>,
    /// How many traps in a row have come within `STORM_GAP`.
    close_traps: u32,
}

impl Reaper {
    pub fn expect(&mut self, tid: Tid) {
        self.likely.retain(|&other| other != tid);
        self.likely.push_front(tid);
        self.likely.truncate(MAX_LIKELY);
    }

    pub fn note(&mut self, tid: Tid, status: Status) {
        self.expect(tid);
        if status == Status::Exiting {
            self.exiting.insert(tid);
        } else {
            self.exiting.remove(&tid);
        }
    }

    /// Call when a status has been acted on. Returns how long to look for the next.
    fn time_to_linger(&mut self, status: Option<Status>) -> Duration {
        if status != Some(TRAPPED) {
            return Duration::ZERO;
        }
        let is_close = self.last_trap.replace(Instant::now()).is_some_and(|last| last.elapsed() < STORM_GAP);
        self.close_traps = if is_close { self.close_traps.saturating_add(1) } else { 0 };
        if self.close_traps >= TRAPS_IN_STORM { LINGER } else { Duration::ZERO }
    }

    /// How soon `reap` must be called even if no signal comes.
    pub fn time_to_sweep(&self) -> Option<Duration> {
        let left = self.no_sweep_before.map(|time| time.saturating_duration_since(Instant::now()));
        self.owes_sweep.then(|| left.unwrap_or_default())
    }
}

impl Agent {
    pub(super) fn take_deferred(&mut self) {
        while let Some((tid, status)) = self.waiter.next_deferred() {
            self.on_status(tid, status);
        }
    }

    fn poll(&mut self, tid: Tid) -> Option<Status> {
        self.take_deferred();
        let (tid, status) = self.waiter.poll(tid)?;
        self.on_status(tid, status);
        Some(status)
    }

    /// Acts on the statuses that are ready. `hint` is the thread that SIGCHLD was about, or 0.
    pub(super) fn reap(&mut self, hint: Tid) {
        let hinted = if hint > Tid(0) { self.poll(hint) } else { None };
        self.reaper.owes_sweep = true;
        if self.owners.len() <= FEW_THREADS {
            self.reaper.no_sweep_before = None;
            return self.reap_few(hinted);
        }
        for tid in self.reaper.likely.clone() {
            self.poll(tid);
        }
        if self.reaper.time_to_sweep() == Some(Duration::ZERO) {
            self.sweep();
        }
    }

    fn reap_few(&mut self, mut latest: Option<Status>) {
        for _ in 0..STATUSES_PER_TURN {
            self.take_deferred();
            let Some((tid, status)) = self.waiter.poll_any_for(self.reaper.time_to_linger(latest)) else {
                self.reaper.owes_sweep = false;
                return;
            };
            latest = Some(status);
            self.on_status(tid, status);
            if self.owners.len() > FEW_THREADS {
                return;
            }
        }
    }

    fn sweep(&mut self) {
        for _ in 0..FINDS_BEFORE_ASKING_ALL {
            self.take_deferred();
            // By the processor's time, since ranks that spin may keep this thread waiting in between.
            let before = processor_time();
            if self.poll(Tid(-1)).is_none() {
                let rest = processor_time().saturating_sub(before) * DUTY;
                (self.reaper.owes_sweep, self.reaper.no_sweep_before) = (false, Some(Instant::now() + rest));
                return;
            }
        }
        let moving = self.live.values().flat_map(|process| process.tracee.moving_tids());
        for tid in moving.chain(self.reaper.exiting.iter().copied()).collect::<Vec<_>>() {
            self.poll(tid);
        }
    }
}

fn processor_time() -> Duration {
    nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}
