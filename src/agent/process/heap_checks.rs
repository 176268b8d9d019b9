//! `--memory` in one process: the heap checker's reports, its guard pages, and the traps on its marks.

use std::collections::{HashMap, HashSet};

use super::Process;
use crate::actionpoints::{HeapHook, Reason};
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::checks::{
    DamagedZone, FindingKey, Found, Unchecked, bad_call, cut_copy, damaged_blocks, guard_fault, marked_operand,
};
use crate::debuginfo::HEAP_SANITIZERS;
use crate::inspect::Heap;
use crate::inspect::heap_layout::{MAX_REPORTS, mode, report};
use crate::os::OrLog;
use crate::target::arch::{FloatTraps, HAS_FLOAT_TRAPS};
use crate::target::live::Waiter;
use crate::target::{Address, Pid, SignalInfo, Target, Tid};

/// A guard page is protected again after so many faults of one finding. Then it stays open, and the line runs at speed.
const MAX_STEPS: u32 = 200;
/// A page that faults so often in a row though it was opened cannot be.
const MAX_ATTEMPTS: u32 = 1000;
/// Each invalid operation costs a trap, so after so many the check for unset values is given up.
const MAX_INVALID_OPERATIONS: u32 = 1000;

/// Where the kernel has stopped copying a message.
#[derive(Clone, Copy)]
pub(in crate::agent) struct CutCopy {
    address: u64,
    is_write: bool,
}

#[derive(Default)]
pub(super) struct HeapChecks {
    is_on: bool,
    faults: HashMap<FindingKey, u32>,
    last_opened: (Address, u32),
    told_zones: HashSet<DamagedZone>,
    invalid_operations: u32,
    /// What the session has been told of the checker's counts.
    told_counts: [u64; 4],
    cut_in_other: Option<(Pid, CutCopy)>,
    cut_by_others: Vec<CutCopy>,
    has_scanned_leaks: bool,
    has_scanned_at_exit: bool,
}

impl HeapChecks {
    pub fn wants_traps(&self) -> bool {
        HAS_FLOAT_TRAPS && self.is_on && self.invalid_operations < MAX_INVALID_OPERATIONS
    }
}

impl Process {
    /// Call whenever the libraries change. Also tells of a process that should have the checker, and lacks it.
    pub fn heap_sites(&mut self, rules: &Rules, outbox: &mut Outbox) -> Vec<(Address, Reason)> {
        let modules = self.tracee.modules();
        let Some(checker) = modules.heap_checker() else {
            if rules.policy.checks.memory.is_some() && (modules.libc().is_some() || modules.named("ld-").is_none()) {
                let has_sanitizer =
                    modules.sanitizers().any(|it| HEAP_SANITIZERS.iter().any(|name| it.symbol(name).is_some()));
                let why = match modules.named("ld-") {
                    _ if has_sanitizer => Unchecked::Sanitizer,
                    Some(_) => Unchecked::NotPreloaded,
                    None => Unchecked::StaticProgram,
                };
                self.report_unchecked(why, 0, outbox);
            }
            return Vec::new();
        };
        let sites = [
            checker.symbol("hpd_heap_report").zip(Some(HeapHook::Report)),
            self.mpi_symbol("PMPI_Finalize").zip(Some(HeapHook::Finalize)),
            modules.libc().and_then(|libc| libc.symbol("exit")).zip(Some(HeapHook::Exit)),
        ];
        self.heap.is_on = Heap::open(&self.tracee).is_ok();
        sites.into_iter().flatten().map(|(address, hook)| (address, Reason::Heap(hook))).collect()
    }

    pub fn on_heap_hook(&mut self, tid: Tid, hook: HeapHook, rules: &Rules, outbox: &mut Outbox) {
        let is_due = match hook {
            HeapHook::Report => return self.on_heap_report(tid, rules, outbox),
            _ if !self.heap.is_on || self.has_failed || self.is_calling() => false,
            HeapHook::Finalize => !self.heap.has_scanned_leaks,
            HeapHook::Exit => !std::mem::replace(&mut self.heap.has_scanned_at_exit, true),
        };
        if is_due {
            let is_masked =
                self.tracee.float_registers(tid).is_ok_and(|it| it.masked_traps(FloatTraps::InvalidOperation) != 0);
            if is_masked && self.heap.wants_traps() {
                self.report_unchecked(Unchecked::TrapMasked, 0, outbox);
            }
            self.run.await_scan(tid);
            self.tracee.request_stop();
        }
    }

    fn on_heap_report(&mut self, tid: Tid, rules: &Rules, outbox: &mut Outbox) {
        let Ok(arguments) = self.tracee.registers(tid).map(|it| [0, 1, 2].map(|index| it.argument(index))) else {
            return;
        };
        if arguments[0] as usize == report::STARTED {
            match arguments[1] as u32 {
                mode::CHECKING => {}
                mode::OWN_NEW => self.report_unchecked(Unchecked::OwnNew, 0, outbox),
                mode::OWN_MALLOC => self.report_unchecked(Unchecked::OwnMalloc, 0, outbox),
                _ => self.report_unchecked(Unchecked::NotPreloaded, 0, outbox),
            }
            self.heap.is_on = Heap::open(&self.tracee).is_ok();
            if self.heap.is_on && !HAS_FLOAT_TRAPS {
                self.report_unchecked(Unchecked::NoFloatTraps, 0, outbox);
            }
            return self.update_float_traps(rules);
        }
        if let [what, address, pid] = arguments
            && matches!(what as usize, report::READ_CUT | report::WRITE_CUT)
        {
            let copy = CutCopy { address, is_write: what as usize == report::WRITE_CUT };
            return match Pid(pid as i32) {
                pid if pid == self.info.pid => self.report_cut_copy(Some(tid), copy, rules, outbox),
                other => self.heap.cut_in_other = Some((other, copy)),
            };
        }
        let all = Heap::open(&self.tracee).map(|heap| bad_call(&heap, &self.info.view(&self.tracee, tid), arguments));
        for (zone, found) in all.unwrap_or_default() {
            if self.info.findings.get(&found.finding.key()).is_some_and(|it| it.finding.count + 1 >= MAX_REPORTS.into())
            {
                self.report_unchecked(Unchecked::TooManyRepetitions, 0, outbox);
            }
            self.report_damage(tid, zone, found, rules, outbox);
        }
    }

    fn report_cut_copy(&mut self, tid: Option<Tid>, copy: CutCopy, rules: &Rules, outbox: &mut Outbox) {
        let thread = tid.map(|tid| self.info.view(&self.tracee, tid));
        let found =
            Heap::open(&self.tracee).ok().and_then(|it| cut_copy(&it, thread.as_deref(), copy.address, copy.is_write));
        drop(thread);
        if let Some(found) = found {
            self.report_finding(tid.unwrap_or(self.tracee.any_tid()), found, rules, outbox);
        }
    }

    /// What this process has just reported about a copy from or to another.
    pub fn take_cut_in_other(&mut self) -> Option<(Pid, CutCopy)> {
        self.heap.cut_in_other.take()
    }

    /// It is explained once the threads stand still, which they do before the other rank can let them move on.
    pub fn note_cut_copy(&mut self, copy: CutCopy) {
        self.heap.cut_by_others.push(copy);
        self.tracee.request_stop();
    }

    /// Call when every thread stands still.
    pub fn report_cut_copies(&mut self, rules: &Rules, outbox: &mut Outbox) {
        for copy in std::mem::take(&mut self.heap.cut_by_others) {
            let is_in_mpi =
                |tid: &Tid| self.info.number(*tid).is_some() && self.info.view(&self.tracee, *tid).is_in_mpi();
            let tid = self.tracee.tids().find(is_in_mpi);
            self.report_cut_copy(tid, copy, rules, outbox);
        }
    }

    /// For a process that stands still and will not run on. Damage may well be why.
    pub fn scan_unfinished(&mut self, rules: &Rules, outbox: &mut Outbox) {
        let Some(heap) = self.heap.is_on.then(|| Heap::open(&self.tracee).ok()).flatten() else { return };
        for (zone, found) in damaged_blocks(&heap).or_log("scan a heap").unwrap_or_default() {
            self.report_damage(self.tracee.any_tid(), Some(zone), found, rules, outbox);
        }
        if !self.heap.has_scanned_leaks {
            self.report_unchecked(Unchecked::NoLeakScan, 0, outbox);
        }
    }

    /// Call before a detach.
    pub fn warn_of_saved_traps(&self, outbox: &mut Outbox) {
        if self.heap.is_on {
            let warning = "keeps hpd's allocator; a heap fault now kills it, and so may a NaN if it restores a \
                           floating-point environment that it saved under hpd";
            outbox.warnings.add_process(self.info.id.0, warning.to_owned());
        }
    }

    pub fn report_damage(
        &mut self,
        tid: Tid,
        zone: Option<DamagedZone>,
        found: Found,
        rules: &Rules,
        outbox: &mut Outbox,
    ) {
        if zone.is_none_or(|zone| self.heap.told_zones.insert(zone)) {
            self.report_finding(tid, found, rules, outbox);
        }
    }

    /// Returns whether the signal came from a page that the checker has protected. The program then never gets it.
    pub fn on_guard_fault(
        &mut self,
        tid: Tid,
        info: SignalInfo,
        rules: &Rules,
        waiter: &mut Waiter,
        outbox: &mut Outbox,
    ) -> bool {
        let is_candidate = self.heap.is_on && info.signal.0 == libc::SIGSEGV && !self.is_calling();
        let Some(address) = info.address.map(Address).filter(|_| is_candidate) else { return false };
        // Code on the heap could not run there even if the page were open.
        let is_data = self.tracee.registers(tid).is_ok_and(|registers| registers.pc().page() != address.page());
        let heap = Heap::open(&self.tracee)
            .ok()
            .filter(|_| is_data && self.heap.last_opened != (address.page(), MAX_ATTEMPTS));
        let Some((found, zone)) =
            heap.and_then(|heap| guard_fault(&heap, &self.info.view(&self.tracee, tid), address.0))
        else {
            return false;
        };
        let faults = self.heap.faults.entry(found.finding.key()).or_default();
        *faults = faults.saturating_add(1);
        let stays_open = *faults > MAX_STEPS;
        let (page, attempts) = self.heap.last_opened;
        self.heap.last_opened = (address.page(), if page == address.page() && stays_open { attempts + 1 } else { 0 });
        self.heap.told_zones.extend(zone);
        if stays_open {
            self.report_unchecked(Unchecked::PagesLeftOpen, 1, outbox);
        }
        self.tracee.pass_fault(tid, address, stays_open, waiter);
        self.report_finding(tid, found, rules, outbox);
        true
    }

    /// For a floating-point trap.
    pub fn check_operands(&mut self, tid: Tid, rules: &Rules, outbox: &mut Outbox) {
        let Some(heap) = self.heap.wants_traps().then(|| Heap::open(&self.tracee).ok()).flatten() else { return };
        if let Some(found) = marked_operand(&heap, &self.info.view(&self.tracee, tid)) {
            self.report_finding(tid, found, rules, outbox);
        }
        self.heap.invalid_operations += 1;
        if !self.heap.wants_traps() {
            self.report_unchecked(Unchecked::TooManyInvalidOperations, 0, outbox);
            self.update_float_traps(rules);
        }
    }

    /// Tells how many more blocks have not been checked in full.
    pub fn report_heap_counts(&mut self, outbox: &mut Outbox) {
        let Some(heap) = self.heap.is_on.then(|| Heap::open(&self.tracee).ok()).flatten() else { return };
        let counts = heap.counts();
        let now = [counts.without_guard, counts.reused_at_once, counts.partly_marked, heap.header.passed_on];
        let kinds = [Unchecked::WithoutGuard, Unchecked::ReusedAtOnce, Unchecked::PartlyMarked, Unchecked::PassedOn];
        let told = std::mem::replace(&mut self.heap.told_counts, now);
        for ((what, now), told) in kinds.into_iter().zip(now).zip(told).filter(|((_, now), told)| now > told) {
            self.report_unchecked(what, now - told, outbox);
        }
    }

    /// Call when it has exited by its own will.
    pub fn report_missed_scan(&mut self, outbox: &mut Outbox) {
        if self.heap.is_on && !self.heap.has_scanned_at_exit && !self.heap.has_scanned_leaks {
            self.report_unchecked(Unchecked::NoFinalScan, 0, outbox);
        }
    }

    /// Whether the scan that is about to start is the one that looks for leaks.
    pub fn take_leak_scan(&mut self) -> bool {
        !std::mem::replace(&mut self.heap.has_scanned_leaks, true)
    }
}
