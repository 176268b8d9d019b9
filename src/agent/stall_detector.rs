//! Notices ranks that stand still inside MPI, from a word in the recorder and without stopping them.

use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_getcpuclockid, clock_gettime};

use super::Agent;
use crate::mpi::{Gap, RecorderActivity, STILL_ENOUGH, Stillness};
use crate::pt_set::IdSet;
use crate::target::live::Tracee;
use crate::target::{Address, procfs};

const INTERVAL: Duration = Duration::from_millis(100);
/// Looking takes no more than one part in so many of the agent's time, however many ranks there are.
const DUTY: u32 = 20;
/// A rank that spins has really run if it got this part of a core. With less, its time counts in proportion.
const FAIR_SHARE: u32 = 8;

pub(super) struct StallDetector {
    header: Address,
    progress: RecorderActivity,
    since: Instant,
    /// The part of the time since then in which it really ran.
    length: Duration,
    last_ran: Instant,
    processor_time: Option<Duration>,
    /// When it was last seen running, or else was attached to, by `monotonic_time`.
    pub last_seen: Duration,
}

/// The clock of the recorder's polls.
pub(super) fn monotonic_time() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(Duration::ZERO, Duration::from)
}

impl StallDetector {
    pub fn new(header: Address) -> Self {
        let (now, progress) = (Instant::now(), RecorderActivity::default());
        Self {
            header,
            progress,
            since: now,
            length: Duration::ZERO,
            last_ran: now,
            processor_time: None,
            last_seen: monotonic_time(),
        }
    }

    /// Returns whether the rank is waiting where it was before.
    fn catch_up(&mut self, tracee: &Tracee) -> bool {
        self.last_seen = monotonic_time();
        let progress = RecorderActivity::read(tracee, self.header, self.last_seen).unwrap_or_default();
        if progress != self.progress || !progress.is_waiting {
            *self = Self { progress, ..Self::new(self.header) };
            return false;
        }
        true
    }

    fn look(&mut self, tracee: &Tracee, elapsed: Duration) {
        if !self.catch_up(tracee) {
            return;
        }
        let used = clock_getcpuclockid(tracee.pid().into()).and_then(clock_gettime).ok().map(Duration::from);
        let before = std::mem::replace(&mut self.processor_time, used);
        let share = used.zip(before).map_or(Duration::ZERO, |(used, before)| used.saturating_sub(before) * FAIR_SHARE);
        let sleeps = || procfs::status(tracee.any_tid(), "State").is_some_and(|state| state == "S");
        self.length += if share >= elapsed || sleeps() { elapsed } else { share };
        self.last_ran = Instant::now();
    }

    pub fn stillness(&self, tracee: &Tracee) -> Stillness {
        let is_current = RecorderActivity::read(tracee, self.header, self.last_seen) == Some(self.progress);
        Stillness { length: if is_current { self.length } else { Duration::ZERO }, age: self.last_ran.elapsed() }
    }
}

impl Agent {
    /// Looks at every running rank if that is due. Returns how soon to call this again.
    pub(super) fn check_for_stalls(&mut self) -> Duration {
        let now = Instant::now();
        if now >= self.next_stall_check.0 {
            for process in self.live.values_mut().filter(|process| !process.tracee.is_stopped()) {
                let Some(detector) = &mut process.stall_detector else { continue };
                let was_unknown = detector.progress.has_unknown_library;
                detector.look(&process.tracee, self.next_stall_check.1);
                if detector.progress.has_unknown_library && !was_unknown {
                    self.outbox
                        .warnings
                        .add_process(process.info.id.0, format!("has no record: {}", Gap::UnknownLibrary));
                }
            }
            let interval = INTERVAL.max(now.elapsed() * DUTY).min(10 * INTERVAL);
            self.next_stall_check = (Instant::now() + interval, interval);
        }
        self.next_stall_check.0.saturating_duration_since(now)
    }

    /// A look can cost a read for every thread, so the time until the next one grows with it.
    fn check_locks(&mut self) {
        let now = Instant::now();
        if now >= self.next_lock_check {
            for process in self.live.values_mut().filter(|process| !process.tracee.is_stopped()) {
                process.look_at_locks();
            }
            self.next_lock_check = Instant::now() + now.elapsed() * DUTY;
        }
    }

    /// The running processes that have been in one MPI call for a while, or whose threads have waited for each other.
    pub(super) fn stalled(&mut self) -> IdSet {
        let is_stalled = |stall_detector: &StallDetector| {
            stall_detector.progress.is_waiting && stall_detector.last_ran - stall_detector.since >= STILL_ENOUGH
        };
        self.check_locks();
        let mut stalled = IdSet::default();
        for (id, process) in self.live.iter().filter(|(_, process)| !process.tracee.is_stopped()) {
            if process.locked_for().is_some() || process.stall_detector.as_ref().is_some_and(is_stalled) {
                stalled.insert(id.0);
            }
        }
        stalled
    }
}
