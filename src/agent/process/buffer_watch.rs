//! Watches pending buffers and windows for the checker of `--strict`, while the program is outside MPI.

use std::collections::HashMap;
use std::mem::offset_of;
use std::sync::Arc;

use super::Process;
use crate::actionpoints::{Reason, StrictHook};
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::checks::strict_layout::{
    Access, COST_OF_STARTING, HERE, MAX_ACCESSES, MAX_WATCHED, Watch, WatchedBuffer, WatchedRange,
};
use crate::checks::{
    BufferTouch, Finding, next_call_without_touch, portable_site, prints_other_data, read_record, read_slice,
    significant_accesses,
};
use crate::debuginfo::Origin;
use crate::mpi::is_wrapped;
use crate::target::arch::{Flow, Instruction, MemoryAccess, Registers};
use crate::target::live::Waiter;
use crate::target::{Address, Target, Tid};

/// Of the findings that wait to be told where their operation completes.
const MAX_INCOMPLETE: usize = 256;
/// A watch ends after so many findings about one buffer, each of which costs a search of the variables.
const MAX_HITS: u64 = 32;
/// A load of the same bytes by the same instruction is polling from this time on.
const POLLS: u32 = 3;
/// No frame is larger, so a buffer that is further below the stack pointer is not on this stack.
const MAX_FRAME: u64 = 64 << 20;

#[derive(Default)]
pub(super) struct BufferWatch {
    current: Option<Current>,
    /// By the id of their buffer.
    incomplete: HashMap<u64, Vec<Finding>>,
}

struct Current {
    record: Watch,
    /// The thread whose return starts it.
    caller: Tid,
    /// Its stack pointer then.
    stack: Option<Address>,
    ranges: Vec<WatchedRange>,
    buffers: Vec<WatchedBuffer>,
    /// Each with how often it was repeated.
    accesses: Vec<(Access, u32)>,
}

impl Current {
    fn add_window_access(&mut self, new: Access) {
        let is_alike = |old: &Access| (old.site, old.is_write) == (new.site, new.is_write);
        let has_room = self.accesses.len() < MAX_ACCESSES;
        match self.accesses.iter_mut().find(|(old, _)| is_alike(old) && new.start <= old.end && old.start <= new.end) {
            Some((old, repeats)) => {
                *repeats += u32::from((old.start, old.end) == (new.start, new.end));
                (old.start, old.end) = (old.start.min(new.start), old.end.max(new.end));
                old.is_polling = (new.is_write == 0 && *repeats >= POLLS).into();
            }
            None if has_room => self.accesses.push((new, 1)),
            None => self.record.faults = self.record.most_faults,
        }
    }
}

impl Process {
    fn set_return_site(&mut self, site: Option<Address>) {
        let reason = Reason::Strict(StrictHook::Return);
        self.set_sites(|old| *old == reason, Vec::from_iter(site.zip(Some(reason.clone()))));
    }

    pub(super) fn prepare_watch(&mut self, caller: Tid, address: u64) -> Option<()> {
        let record: Watch = read_record(&self.tracee, address).filter(|_| !self.is_calling())?;
        let ranges = read_slice(&self.tracee, record.ranges, MAX_WATCHED)?;
        let (buffers, accesses) = (read_slice(&self.tracee, record.buffers, MAX_WATCHED)?, Vec::new());
        self.strict.watch.current = Some(Current { record, caller, stack: None, ranges, buffers, accesses });
        self.set_return_site(Some(Address(record.site)));
        Some(())
    }

    /// A thread has come to where the MPI call returns, or a call for which the pages were opened.
    pub(super) fn start_watch(&mut self, tid: Tid) -> Option<()> {
        let current = self.strict.watch.current.as_mut().filter(|current| current.caller == tid)?;
        let registers = self.tracee.registers(tid).ok()?;
        current.stack.get_or_insert(registers.sp());
        let are_watched = |access: &MemoryAccess| {
            current
                .ranges
                .iter()
                .any(|it| access.address.0 < it.end && it.start < access.address.0.saturating_add(access.size))
        };
        // The next MPI call ends the watch, so the pages need not close just for the set-up of its arguments.
        if current.record.lasts_into_call == 0
            && next_call_without_touch(&self.tracee, registers, are_watched).is_some_and(is_wrapped)
        {
            self.set_return_site(None);
            return Some(());
        }
        let denies_reads =
            |range: &WatchedRange| current.buffers.get(range.buffer as usize).is_none_or(|it| it.is_written != 0);
        let ranges: Vec<_> =
            current.ranges.iter().map(|it| (Address(it.start)..Address(it.end), denies_reads(it))).collect();
        if !self.tracee.guard(&ranges) {
            current.record.faults = current.record.most_faults;
        }
        self.set_return_site(None);
        Some(())
    }

    pub(super) fn end_watch(&mut self, address: u64, processes: usize) -> Option<()> {
        self.tracee.unguard();
        self.set_return_site(None);
        let Current { mut record, buffers, accesses, .. } = self.strict.watch.current.take()?;
        let accesses: Vec<_> = accesses.into_iter().map(|it| it.0).collect();
        (record.accesses.length, record.processes) = (accesses.len() as u64, processes as u64);
        self.answer(record.accesses.address, &accesses)?;
        for (index, _) in (0..).zip(&buffers).filter(|it| it.1.was_hit != 0) {
            let offset = index * size_of::<WatchedBuffer>() + offset_of!(WatchedBuffer, was_hit);
            self.answer(record.buffers.address + offset as u64, &[1u64])?;
        }
        self.answer(address, &[record])
    }

    /// The thread is about to touch a guarded page.
    pub fn on_guarded_access(
        &mut self,
        tid: Tid,
        rules: &Rules,
        waiter: &mut Waiter,
        outbox: &mut Outbox,
    ) -> Option<()> {
        let registers = self.tracee.registers(tid).ok()?;
        let current = self.strict.watch.current.as_mut()?;
        current.record.faults += 1;
        let file = self.tracee.modules().at(registers.pc()).map(|mapped| mapped.file);
        let is_entering =
            file.is_some_and(|it| it.is_recorder()) && self.info.view(&self.tracee, tid).mpi_call().is_some();
        if is_entering && current.record.lasts_into_call == 0 || current.record.faults >= current.record.most_faults {
            self.tracee.unguard();
        }
        let instruction = Instruction::read(&self.tracee, registers.pc())?;
        let unmasked = || instruction.unmasked_accesses(&*registers, &self.tracee.extended_registers(tid)?);
        let accesses = instruction.memory_accesses(&*registers);
        let touched = if instruction.is_masked() { unmasked().unwrap_or_default() } else { accesses.clone() };
        if self.info.number(tid).is_some() && !self.is_calling() && file.is_none_or(|it| it.origin != Origin::Mpi) {
            self.judge_accesses(tid, &instruction, &touched, rules, outbox);
        }
        self.open_for_printing(tid, &instruction, &registers);
        self.tracee.pass_guard(tid, &instruction, &accesses, waiter);
        Some(())
    }

    /// One `printf` on a guarded page of the stack would cost hundreds of faults.
    fn open_for_printing(&mut self, tid: Tid, instruction: &Instruction, registers: &Registers) -> Option<()> {
        let Current { record, ranges, .. } = self.strict.watch.current.as_mut().filter(|it| it.caller == tid)?;
        let is_watched = |address: u64| ranges.iter().any(|it| (it.start..it.end).contains(&address));
        if record.faults + COST_OF_STARTING < record.most_faults
            && prints_other_data(&self.tracee, instruction, registers, is_watched)
        {
            record.faults += COST_OF_STARTING;
            self.tracee.unguard();
            self.set_return_site(Some(instruction.next()));
        }
        Some(())
    }

    fn judge_accesses(
        &mut self,
        tid: Tid,
        instruction: &Instruction,
        accesses: &[MemoryAccess],
        rules: &Rules,
        outbox: &mut Outbox,
    ) -> Option<()> {
        let (registers, current) = (self.tracee.registers(tid).ok()?, self.strict.watch.current.as_ref()?);
        let overlap = |range: &WatchedRange, start: u64, size: u64| {
            Some(Address(range.start.max(start))..Address(range.end.min(start.saturating_add(size))))
                .filter(|both| !both.is_empty())
        };
        let is_near = |it: &MemoryAccess| {
            it.size == 0 || current.ranges.iter().any(|range| overlap(range, it.address.0, it.size).is_some())
        };
        let mut touches = Vec::new();
        if matches!(instruction.flow(), Flow::Return)
            && tid == current.caller
            && let Some(stack) = current.stack.filter(|it| registers.sp().0.wrapping_sub(it.0) < MAX_FRAME)
        {
            let is_left = |it: &&WatchedRange| (stack.0..registers.sp().0).contains(&it.start);
            touches.extend(current.ranges.iter().filter(is_left).map(|range| (*range, BufferTouch::Returned)));
        }
        if accesses.iter().any(is_near) {
            let thread = self.info.view(&self.tracee, tid);
            for (access, is_exact) in significant_accesses(&thread, instruction, accesses) {
                let touched = current
                    .ranges
                    .iter()
                    .filter_map(|range| Some((*range, overlap(range, access.address.0, access.size)?)));
                touches.extend(touched.map(|(range, bytes)| {
                    let is_certain = access.is_write || is_exact || bytes.end.0 - bytes.start.0 == access.size;
                    (range, BufferTouch::Accessed { bytes, is_write: access.is_write, is_certain })
                }));
            }
        }
        touches.into_iter().for_each(|(range, touch)| _ = self.on_touch(tid, range, touch, rules, outbox));
        Some(())
    }

    fn on_touch(
        &mut self,
        tid: Tid,
        range: WatchedRange,
        touch: BufferTouch,
        rules: &Rules,
        outbox: &mut Outbox,
    ) -> Option<()> {
        let (buffer, records) =
            (self.strict.watch.current.as_ref()?.buffers.get(range.buffer as usize).copied(), self.records(tid));
        let Some(buffer) = buffer else {
            let BufferTouch::Accessed { bytes, is_write, is_certain: true } = touch else { return None };
            let own = records.thread.default_frame().filter(|frame| frame.depth > 0);
            let pc = own.as_ref().map_or(self.tracee.registers(tid).ok()?.pc().plus(1), |frame| frame.pc);
            let (site, is_write) = (portable_site(&self.tracee, pc, own.as_ref()), is_write.into());
            drop(records);
            let access = Access { start: bytes.start.0, end: bytes.end.0, site, is_write, is_polling: 0 };
            return self.strict.watch.current.as_mut().map(|current| current.add_window_access(access));
        };
        let found = touch.finding(&records, &buffer, Address(range.start))?;
        drop(records);
        let BufferWatch { current, incomplete } = &mut self.strict.watch;
        let hits = &mut current.as_mut()?.buffers.get_mut(range.buffer as usize)?.was_hit;
        *hits += 1;
        if *hits >= MAX_HITS {
            current.iter_mut().for_each(|current| current.record.faults = current.record.most_faults);
        }
        // Whatever uses that part of the stack next is innocent.
        if matches!(touch, BufferTouch::Returned) {
            current.as_mut()?.ranges.retain(|other| other.buffer != range.buffer);
        }
        if incomplete.len() < MAX_INCOMPLETE
            && self.info.findings.get(&found.finding.key()).is_none()
            && !rules.policy.checks.suppresses(&found)
        {
            incomplete.entry(buffer.id).or_default().push(found.finding.clone());
        }
        self.report_finding(tid, found, rules, outbox);
        Some(())
    }

    /// Adds the line that the thread is at to the findings about this buffer.
    pub(super) fn name_completion(&mut self, tid: Tid, buffer: u64, outbox: &mut Outbox) {
        let place = self.records(tid).stack_at(HERE).place();
        for mut finding in self.strict.watch.incomplete.remove(&buffer).unwrap_or_default() {
            finding
                .related
                .push(crate::checks::Related::new("it is not complete until here".to_owned(), place.clone()));
            finding.count = 0;
            Arc::make_mut(&mut self.info.findings).add(self.info.id, finding.clone());
            outbox.findings.add(self.info.id, finding);
        }
    }
}
