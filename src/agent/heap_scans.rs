//! Scans a process's heap at MPI_Finalize and at exit. It stands still meanwhile, and a worker does the reading.

use std::collections::{HashSet, VecDeque};

use super::Agent;
use super::long_reads::{Finished, HeapScan};
use super::process::CutCopy;
use crate::checks::{Unchecked, damaged_blocks, leaks};
use crate::inspect::{Heap, InspectError};
use crate::os::OrLog;
use crate::pt_set::ProcessId;
use crate::target::{Pid, Target, Tid};

#[derive(Default)]
pub(super) struct HeapScans {
    waiting: VecDeque<ProcessId>,
    /// Those that wait, and those that a worker has.
    due: HashSet<ProcessId>,
}

fn scan(target: &dyn Target, with_leaks: bool, entering: Option<Tid>) -> Result<HeapScan, InspectError> {
    let heap = Heap::open(target)?;
    let damage = damaged_blocks(&heap)?.into_iter().map(|(zone, found)| (Some(zone), found));
    let lost = if with_leaks { leaks(&heap, entering)? } else { Vec::new() };
    Ok(damage.chain(lost.into_iter().map(|found| (None, found))).collect())
}

impl Agent {
    /// Another process has copied a message from or to the one with `pid`, and the kernel has cut that short.
    pub(super) fn on_cut_copy(&mut self, pid: Pid, copy: CutCopy) {
        let Some((&id, process)) = self.live.iter_mut().find(|(_, process)| process.info.pid == pid) else { return };
        process.note_cut_copy(copy);
        // One that has been reported as stopped tells of it at its next stop.
        self.advance(id);
    }

    /// The job has failed or hangs, so nothing waits for this thread.
    pub(super) fn scan_unfinished_heaps(&mut self) {
        for process in self.live.values_mut().filter(|process| process.is_at_rest()) {
            process.scan_unfinished(&self.rules, &mut self.outbox);
        }
    }

    /// For a process that stands still, and awaits a scan.
    pub(super) fn scan_heap(&mut self, id: ProcessId) {
        if self.heap_scans.due.insert(id) {
            self.heap_scans.waiting.push_back(id);
            self.start_heap_scans();
        }
    }

    /// No more run at once than there are cores, since each has buffers of its own.
    fn start_heap_scans(&mut self) {
        while self.heap_scans.due.len() - self.heap_scans.waiting.len() < self.stubs.cores
            && let Some(id) = self.heap_scans.waiting.pop_front()
        {
            let start = |process: &mut super::process::Process| {
                let (frozen, with_leaks) = (process.tracee.freeze(), process.take_leak_scan());
                let entering = process.run.scan_asker();
                let work = move || Finished::HeapScan(id, scan(&frozen, with_leaks, entering).or_log("scan a heap"));
                self.long_reads.start_unasked(work).or_log("start a thread")
            };
            if self.live.get_mut(&id).and_then(start).is_none() {
                self.end_heap_scan(id, None);
            }
        }
    }

    /// `None` if the scan has failed.
    pub(super) fn on_heap_scanned(&mut self, id: ProcessId, scan: Option<HeapScan>) {
        self.end_heap_scan(id, scan);
        self.start_heap_scans();
    }

    fn end_heap_scan(&mut self, id: ProcessId, scan: Option<HeapScan>) {
        self.heap_scans.due.remove(&id);
        let Some((tid, process)) = self.live.get_mut(&id).and_then(|it| Some((it.run.end_scan()?, it))) else { return };
        if scan.is_none() {
            process.report_unchecked(Unchecked::NoFinalScan, 0, &mut self.outbox);
        }
        for (zone, found) in scan.unwrap_or_default() {
            process.report_damage(tid, zone, found, &self.rules, &mut self.outbox);
        }
        if process.tracee.is_stopped() {
            self.on_stopped(id);
        }
        self.advance(id);
    }
}
