//! Counts the bytes that one request reads, and makes its reads fail once it has to stop.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use crate::debuginfo::Processor;
use crate::target::arch::{ExtendedRegisters, FloatRegisters, Registers};
use crate::target::{Address, ModuleMap, Target, TargetError, Tid};

/// How long a request may read on the thread that owns ptrace: this long, and so much more for each process.
const BRIEF_TIME: Duration = Duration::from_millis(20);
const BRIEF_TIME_EACH: Duration = Duration::from_micros(100);
/// A larger scan would not finish in that time, so it is not even started there.
const BRIEF_SCAN: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Meter {
    /// `None` on a worker.
    deadline: Option<Instant>,
    is_cancelled: AtomicBool,
    read: AtomicU64,
    expected: AtomicU64,
    processes: u64,
    finished: AtomicU64,
}

impl Meter {
    /// For the thread that owns ptrace. It cancels itself when the request turns out to be long.
    pub fn brief(processes: usize) -> Self {
        let time = BRIEF_TIME + BRIEF_TIME_EACH.saturating_mul(processes as u32);
        Self { deadline: Some(Instant::now() + time), ..Self::unlimited(processes) }
    }

    pub fn unlimited(processes: usize) -> Self {
        Self { processes: processes as u64, ..Self::default() }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Call after each process. What was expected of it counts as read, since a scan may end early.
    pub fn finish_process(&self) {
        self.read.fetch_max(self.expected.load(Relaxed), Relaxed);
        self.expected.store(self.read.load(Relaxed), Relaxed);
        self.finished.fetch_add(1, Relaxed);
    }

    /// The bytes read, and an estimate of all. Processes not yet started are taken to be like the others.
    pub fn progress(&self) -> (u64, u64) {
        let (done, processes) = (self.read.load(Relaxed), self.processes.max(1));
        let started = (self.finished.load(Relaxed) + 1).min(processes);
        (done, (self.expected.load(Relaxed) / started).saturating_mul(processes).max(done))
    }
}

/// A target whose reads go through a meter.
pub(super) struct Metered<'a> {
    target: &'a dyn Target,
    meter: &'a Meter,
    was_cut: AtomicBool,
}

impl<'a> Metered<'a> {
    pub fn new(target: &'a dyn Target, meter: &'a Meter) -> Self {
        Self { target, meter, was_cut: false.into() }
    }

    /// Whether any read was cancelled. If so, whatever was worked out from this target must be thrown away, since
    /// evaluation takes many failed reads in its stride.
    pub fn was_cut(&self) -> bool {
        self.was_cut.load(Relaxed)
    }
}

impl Target for Metered<'_> {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Result<(), TargetError> {
        let must_stop = self.was_cut() || self.meter.is_cancelled();
        let read = if must_stop { Err(TargetError::Cancelled) } else { self.target.read(address, buffer) };
        if read == Err(TargetError::Cancelled) {
            self.was_cut.store(true, Relaxed);
        } else {
            self.meter.read.fetch_add(buffer.len() as u64, Relaxed);
        }
        read
    }

    fn expect_to_read(&self, bytes: u64) {
        // A slice may claim any size, and the sum must not wrap round.
        self.meter.expected.fetch_add(bytes.min(1 << 44), Relaxed);
        if self.meter.deadline.is_some() && bytes > BRIEF_SCAN {
            self.meter.cancel();
        }
    }

    fn registers(&self, tid: Tid) -> Result<Registers, TargetError> {
        self.target.registers(tid)
    }

    fn float_registers(&self, tid: Tid) -> Result<FloatRegisters, TargetError> {
        self.target.float_registers(tid)
    }

    fn extended_registers(&self, tid: Tid) -> Option<ExtendedRegisters> {
        self.target.extended_registers(tid)
    }

    fn processor(&self) -> Processor {
        self.target.processor()
    }

    fn page_size(&self) -> u64 {
        self.target.page_size()
    }

    fn threads(&self) -> Vec<Tid> {
        self.target.threads()
    }

    fn modules(&self) -> &ModuleMap {
        self.target.modules()
    }

    fn live_thread(&self) -> Option<Tid> {
        self.target.live_thread()
    }

    fn real_pc(&self, pc: Address) -> Address {
        self.target.real_pc(pc)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::Unstarted;

    #[test]
    fn the_total_is_estimated_from_the_processes_that_have_been_started() {
        let (meter, program) = (Meter::unlimited(4), Unstarted(ModuleMap::default()));
        let target = Metered::new(&program, &meter);
        target.expect_to_read(100);
        assert_eq!(target.read(Address(0), &mut [0; 30]), Err(TargetError::Unreadable(Address(0))));
        assert_eq!(meter.progress(), (30, 400));
        meter.finish_process();
        target.expect_to_read(200);
        assert_eq!(meter.progress(), (100, 600));
        assert!(!target.was_cut());
    }

    #[test]
    fn a_large_scan_is_refused_on_the_ptrace_thread_before_it_reads_anything() {
        let (meter, program) = (Meter::brief(1_000_000), Unstarted(ModuleMap::default()));
        let target = Metered::new(&program, &meter);
        target.expect_to_read(BRIEF_SCAN);
        assert!(!meter.is_cancelled());
        target.expect_to_read(BRIEF_SCAN + 1);
        assert_eq!(target.read(Address(0), &mut [0]), Err(TargetError::Cancelled));
        assert!(target.was_cut());
    }
}
