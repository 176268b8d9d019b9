//! Carries a watchpoint that was armed through a pointer or an index over to another run of a replay.
//!
//! MPI allocates as its messages happen to come, so a heap block may lie elsewhere there. It is found by its name.

use std::mem::offset_of;

use super::{Armed, current_bytes};
use crate::actionpoints::{Actionpoint, ActionpointId, Arming, Kind, Reason};
use crate::agent::outbox::Outbox;
use crate::agent::process::Process;
use crate::agent::rules::Rules;
use crate::checks::strict_layout::Slice;
use crate::checks::{read_record, read_slice};
use crate::debuginfo::BLOCK_SIZES_PREFIX;
use crate::inspect::Watched;
use crate::protocol::CarriedWatch;
use crate::target::arch::DebugSlots;
use crate::target::{Address, Target, Tid};

#[path = "../../../../shim/blocks/layout.rs"]
#[expect(dead_code, reason = "the library has the rest in use")]
mod layout;

use layout::{LARGE, LARGE_SLOTS, MAX_AWAITED, Names, SMALL_SLOTS, small_slot};

/// Of the watched bytes, so many tell whether the other run has the same there.
const SAMPLE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct OtherRuns {
    /// They wait for their blocks.
    awaiting: Vec<(ActionpointId, bool, CarriedWatch)>,
    /// They could not be armed.
    failed: Vec<ActionpointId>,
}

impl Process {
    fn block_symbol(&self, name: &str) -> Option<Address> {
        self.tracee
            .modules()
            .0
            .iter()
            .find(|it| it.file.path.to_string_lossy().contains(BLOCK_SIZES_PREFIX))?
            .symbol(name)
    }

    /// Call whenever the libraries change.
    pub(in crate::agent) fn block_site(&mut self) -> Option<(Address, Reason)> {
        let names = self.replay.is_following.then(|| self.block_symbol("hpd_block_names"))??;
        self.answer(names.0 + offset_of!(Names<u64>, is_on) as u64, &[1u64])?;
        self.block_symbol("hpd_block_born").zip(Some(Reason::BlockBorn))
    }

    /// The start and the name of the heap block that holds `address`.
    fn block_around(&self, Address(address): Address) -> Option<(Address, u64)> {
        let slots = self.block_symbol("hpd_block_names")?.0 + size_of::<Names<u64>>() as u64;
        let slot = |number: u64| slots + number * size_of::<[u64; 3]>() as u64;
        let near = (0..=LARGE / 16)
            .filter_map(|back| read_record(&self.tracee, slot(small_slot(address.checked_sub(16 * back)?))));
        let large = || read_slice(&self.tracee, Slice { address: slot(SMALL_SLOTS), length: LARGE_SLOTS }, usize::MAX);
        let mut all = near.chain(std::iter::once_with(large).flatten().flatten());
        let [start, _, name] =
            all.find(|&[start, size, _]: &[u64; 3]| start != 0 && address.wrapping_sub(start) < size)?;
        Some((Address(start), name))
    }

    /// Those that are enabled.
    pub(in crate::agent) fn carried_watches(
        &self,
        rules: &Rules,
    ) -> impl Iterator<Item = (ActionpointId, CarriedWatch)> {
        let depends_on_run = |armed: &&Armed| {
            let kind = rules.actionpoints.get(&armed.id).map(|it| &it.kind);
            armed.is_enabled && matches!(kind, Some(Kind::Watch { arming: Arming::Once(_), .. }))
        };
        self.watchpoints.armed.all.values().filter(depends_on_run).map(|armed| {
            let (block, sample) = (self.block_around(armed.watched.range.start), armed.bytes.iter().take(SAMPLE_BYTES));
            (armed.id, CarriedWatch { memory: (&armed.watched).into(), block, sample: sample.copied().collect() })
        })
    }

    /// Memory that does not exist yet starts as zeros, and only debug registers can watch it.
    fn arm_on(&mut self, id: ActionpointId, on_reads: bool, watched: Watched, outbox: &mut Outbox) {
        let zeros = || vec![0; (watched.range.end.0 - watched.range.start.0) as usize];
        match current_bytes(&self.tracee, &watched)
            .ok()
            .or_else(|| DebugSlots::default().add(&watched.range).then(zeros))
        {
            Some(bytes) => self
                .add_armed(Armed { id, watched, bytes, holder: None, owner: None, is_enabled: true, on_reads }, outbox),
            None => self.watchpoints.other_runs.failed.push(id),
        }
    }

    fn await_blocks(&mut self) -> Option<()> {
        let (mut names, awaiting) = ([0; MAX_AWAITED], &self.watchpoints.other_runs.awaiting);
        names.iter_mut().zip(awaiting.iter().filter_map(|it| it.2.block)).for_each(|(place, (_, name))| *place = name);
        self.answer(self.block_symbol("hpd_block_names")?.0 + offset_of!(Names<u64>, awaited) as u64, &names)
    }

    pub(super) fn arm_as_before(&mut self, actionpoint: &Actionpoint, carried: &[CarriedWatch], outbox: &mut Outbox) {
        let (id, on_reads) = (actionpoint.id, matches!(actionpoint.kind, Kind::Watch { on_reads: true, .. }));
        self.watchpoints.seen.insert(id);
        self.watchpoints.spent.insert(id);
        for watch in carried.iter().cloned() {
            match watch.block {
                Some(_) => self.watchpoints.other_runs.awaiting.push((id, on_reads, watch)),
                None => self.arm_on(id, on_reads, watch.memory.into(), outbox),
            }
        }
        self.await_blocks();
    }

    pub(in crate::agent) fn on_block_born(&mut self, tid: Tid, rules: &Rules, outbox: &mut Outbox) -> Option<()> {
        let registers = self.tracee.registers(tid).ok()?;
        let [name, start] = [0, 1].map(|index| registers.argument(index));
        let is_its = |it: &mut (_, _, CarriedWatch)| it.2.block.is_some_and(|block| block.1 == name);
        for (id, on_reads, watch) in Vec::from_iter(self.watchpoints.other_runs.awaiting.extract_if(.., is_its)) {
            let (mut watched, shift) = (Watched::from(watch.memory), start.wrapping_sub(watch.block?.0.0) as i64);
            watched.range = watched.range.start.plus(shift)..watched.range.end.plus(shift);
            if rules.actionpoints.contains_key(&id) {
                self.arm_on(id, on_reads, watched, outbox);
            }
        }
        self.await_blocks()
    }

    /// Call at the moment at which `carried` were taken. Each text says why a watchpoint may have missed changes.
    pub(in crate::agent) fn doubts_about(&self, carried: &[(ActionpointId, CarriedWatch)]) -> Vec<String> {
        let OtherRuns { awaiting, failed } = &self.watchpoints.other_runs;
        let doubt = |(id, watch): &(ActionpointId, CarriedWatch)| {
            let mut now = vec![0; watch.sample.len()];
            let is_same = self.tracee.read(watch.memory.range.start, &mut now).is_ok() && now == watch.sample;
            let why = match watch.block {
                Some(_) if awaiting.iter().any(|it| it.0 == *id) => "its heap block was not allocated as before",
                _ if failed.contains(id) => {
                    "its memory does not exist at the start, where only 32 bytes can be watched"
                }
                None if !is_same => "its memory holds another value than before, and may lie elsewhere",
                _ => return None,
            };
            Some(format!("may have missed changes at watchpoint {id}: {why}"))
        };
        carried.iter().filter_map(doubt).collect()
    }
}
