//! `--strict` in one process: serves the checker's requests.

use std::collections::HashMap;
use std::mem::offset_of;

use bytemuck::Pod;

use super::Process;
use super::buffer_watch::BufferWatch;
use crate::actionpoints::{Reason, StrictHook};
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::checks::strict_layout::{AS_BEFORE, HERE, KernelCopy, Location, Look, MAX_SERIES, Report, request};
use crate::checks::{Found, StrictRecords, Unchecked, portable_site, read_record, unchecked_for};
use crate::os::OrLog;
use crate::protocol::Notice;
use crate::target::{Address, Control, Target, Tid};

#[derive(Default)]
pub(super) struct StrictChecks {
    pub watch: BufferWatch,
    /// The address of a `KernelCopy` that waits for the agent, which knows the other process.
    copy: Option<u64>,
    /// The last finding of each `Report::series`.
    repeated: HashMap<u64, Found>,
}

impl Process {
    /// Call whenever the libraries change. Also tells of a process that should have the checker, and lacks it.
    pub fn strict_site(&mut self, rules: &Rules, outbox: &mut Outbox) -> Option<(Address, Reason)> {
        let modules = Some(self.tracee.modules()).filter(|_| rules.policy.checks.is_strict)?;
        let address = modules.recorder().and_then(|recorder| recorder.symbol("hpd_strict_request"));
        if address.is_none() && modules.mpi().is_some() {
            self.report_unchecked(Unchecked::NoChecker, 0, outbox);
        }
        address.zip(Some(Reason::Strict(StrictHook::Request)))
    }

    pub(super) fn records(&self, tid: Tid) -> StrictRecords<'_> {
        StrictRecords {
            thread: self.info.view(&self.tracee, tid),
            first_of_world: self.info.id.0.wrapping_sub(self.info.rank),
        }
    }

    pub fn answer<T: Pod>(&mut self, address: u64, value: &[T]) -> Option<()> {
        self.tracee.write(Address(address), bytemuck::cast_slice(value)).or_log("answer the checker")
    }

    fn read_report(&mut self, tid: Tid, report: &Report) -> Option<Found> {
        if report.site == AS_BEFORE {
            let mut found = self.strict.repeated.get(&report.series)?.clone();
            found.finding.count = report.count;
            return Some(found);
        }
        let found = self.records(tid).report(report)?;
        if (1..=MAX_SERIES as u64).contains(&report.series) {
            self.strict.repeated.insert(report.series, found.clone());
        }
        Some(found)
    }

    pub fn on_strict_hook(&mut self, tid: Tid, hook: StrictHook, rules: &Rules, outbox: &mut Outbox) -> Option<()> {
        if hook == StrictHook::Return {
            return self.start_watch(tid);
        }
        let registers = self.tracee.registers(tid).ok()?;
        let [what, address, number] = [0, 1, 2].map(|index| registers.argument(index));
        match what as usize {
            request::REPORT => {
                let found = self.read_report(tid, &read_record(&self.tracee, address)?)?;
                self.report_finding(tid, found, rules, outbox);
            }
            request::GAP => self.report_unchecked(unchecked_for(address as usize)?, number, outbox),
            request::LOCATE => {
                let site = Address(read_record::<Location>(&self.tracee, address)?.site);
                let frame = self.records(tid).stack_at(site.0).own_frame().cloned();
                // Code with no lines may still be the program's own.
                let is_in_library = frame.as_ref().is_none_or(|frame| frame.source.is_some() && !frame.is_own()).into();
                self.answer(
                    address,
                    &[Location { site: portable_site(&self.tracee, site, frame.as_ref()), is_in_library }],
                )?;
            }
            request::LOOK => {
                let records = self.records(tid);
                let buffer = records.buffer_use(&read_record::<Look>(&self.tracee, address)?)?;
                let (all, holder) = buffer.check(&records.thread, &records.stack_at(HERE));
                drop(records);
                all.into_iter().for_each(|found| self.report_finding(tid, found, rules, outbox));
                self.answer(address + offset_of!(Look, holder) as u64, &holder.map(|it| [it.start.0, it.end.0])?)?;
            }
            request::WATCH => self.prepare_watch(tid, address)?,
            request::UNWATCH => self.end_watch(address, rules.process_count)?,
            request::COMPLETED => self.name_completion(tid, address, outbox),
            request::COPY => self.strict.copy = Some(address),
            request::STEPS => outbox.post(Notice::Order(self.records(tid).order_sample(self.info.id, address)?.into())),
            _ => {}
        }
        Some(())
    }

    /// What this process has just asked for, with the address for the answer.
    pub fn take_kernel_copy(&mut self) -> Option<(KernelCopy, u64)> {
        let address = self.strict.copy.take()?;
        Some((read_record(&self.tracee, address)?, address + offset_of!(KernelCopy, copied) as u64))
    }
}
