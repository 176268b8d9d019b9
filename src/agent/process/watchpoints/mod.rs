//! The watchpoints of one process: which are armed, and where.

mod armed;
mod arming;
mod changes;
mod other_runs;

use std::collections::BTreeSet;

use armed::{Armed, ArmedSet, Holder};
pub(in crate::agent) use arming::arming;

use super::Process;
use crate::actionpoints::{Actionpoint, ActionpointId, Arming, Kind, Reason};
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::debuginfo::Location;
use crate::inspect::{InspectError, Watched};
use crate::target::live::{Mechanism, WatchId};
use crate::target::{Address, Target, Tid};

/// A copy is kept for each process, and compared at every write.
const MAX_WATCHED_BYTES: u64 = 16 << 20;

const READ_LIMIT: &str = "reads can be watched in at most four aligned words of 8 bytes";

#[derive(Default)]
pub(super) struct Watchpoints {
    armed: ArmedSet,
    /// Those that have had their chance to be armed where the process stood.
    seen: BTreeSet<ActionpointId>,
    /// The loader has not yet relocated the program, so its data is not final.
    pub is_loading: bool,
    /// The thread-local ones that each thread has had its chance for.
    tried: BTreeSet<(Tid, ActionpointId)>,
    /// Those armed by a pointer or an index, whose address stays fixed for this run.
    spent: BTreeSet<ActionpointId>,
    other_runs: other_runs::OtherRuns,
}

fn current_bytes(target: &dyn Target, watched: &Watched) -> Result<Vec<u8>, InspectError> {
    let length = watched.range.end.0 - watched.range.start.0;
    if length > MAX_WATCHED_BYTES {
        return Err(format!("that is {length} bytes; a watchpoint covers at most {MAX_WATCHED_BYTES}").into());
    }
    let mut bytes = vec![0; length as usize];
    target.read(watched.range.start, &mut bytes)?;
    Ok(bytes)
}

impl Watchpoints {
    pub fn at_exec(has_loader: bool) -> Self {
        Self { is_loading: has_loader, ..Self::default() }
    }

    /// Whether this is, or was, a watchpoint that the process has tried to arm.
    pub fn has(&self, id: ActionpointId) -> bool {
        self.seen.contains(&id) || self.spent.contains(&id)
    }

    /// Where the process must trap for this watchpoint to get an address.
    pub fn arming_location(&self, actionpoint: &Actionpoint) -> Option<Location> {
        match &actionpoint.kind {
            Kind::Watch { arming: Arming::OnEntry(routine), .. } => Some(Location::procedure(routine)),
            Kind::Watch { arming: Arming::Once(location), .. } if !self.spent.contains(&actionpoint.id) => {
                location.clone()
            }
            _ => None,
        }
    }
}

impl Process {
    pub fn update_watchpoints(&mut self, rules: &Rules, outbox: &mut Outbox) {
        let (id, mut deleted) = (self.info.id, Vec::new());
        for (&key, armed) in &mut self.watchpoints.armed.all {
            let actionpoint = rules.actionpoints.get(&armed.id).filter(|it| it.trigger.threads_of(id.0).is_some());
            let is_enabled = actionpoint.is_some_and(|it| it.enabled.threads_of(id.0).is_some());
            deleted.extend(actionpoint.is_none().then_some(key));
            match (std::mem::replace(&mut armed.is_enabled, is_enabled), is_enabled) {
                (true, false) => self.tracee.unwatch(key),
                (false, true) => {
                    // What changed while it was disabled is not reported.
                    armed.refresh(&self.tracee);
                    if armed.owner.is_none() {
                        self.tracee.watch(key, armed.watched.range.clone());
                    }
                }
                _ => {}
            }
        }
        self.disarm(deleted);
        for actionpoint in rules.enabled_in(id) {
            if let Kind::Watch { arming, .. } = &actionpoint.kind
                && !self.watchpoints.is_loading
                && !self.watchpoints.seen.contains(&actionpoint.id)
                && *arming != Arming::PerThread
            {
                match rules.search.memory_of(id, actionpoint.id) {
                    Some(memory) => self.arm_as_before(actionpoint, memory, outbox),
                    None => self.arm_where_it_stands(actionpoint, arming, outbox),
                }
            }
        }
        self.watch_reads();
        self.arm_thread_locals(rules, outbox);
        self.watch_thread_locals();
    }

    fn add_armed(&mut self, armed: Armed, outbox: &mut Outbox) {
        let (id, on_reads) = (armed.id, armed.on_reads);
        self.watchpoints.spent.insert(armed.id);
        let shared = armed.owner.is_none().then(|| armed.watched.range.clone());
        if let Some((key, range)) = self.watchpoints.armed.insert(armed).zip(shared) {
            self.tracee.watch(key, range);
            self.await_returns();
        }
        if on_reads && !self.watch_reads() {
            outbox.warnings.add_process(self.info.id.0, format!("watchpoint {id} will miss reads: {READ_LIMIT}"));
        }
    }

    /// Returns whether they all fit.
    fn watch_reads(&mut self) -> bool {
        let read = self.watchpoints.armed.all.values().filter(|armed| armed.on_reads && armed.is_enabled);
        self.tracee.watch_reads(read.map(|armed| armed.watched.range.clone()).collect())
    }

    fn disarm(&mut self, keys: Vec<WatchId>) {
        let gone: Vec<_> = keys.iter().filter_map(|&key| self.watchpoints.armed.remove(key)).collect();
        keys.into_iter().rev().for_each(|key| self.tracee.unwatch(key));
        if gone.iter().any(|armed| armed.owner.is_some()) {
            self.watch_thread_locals();
        }
        if gone.iter().any(|armed| armed.on_reads) {
            self.watch_reads();
        }
        if gone.iter().any(|armed| armed.holder.is_some()) {
            self.await_returns();
        }
    }

    fn await_returns(&mut self) {
        let sites = self.watchpoints.armed.return_addresses().map(|address| (address, Reason::WatchedFrameEnds));
        self.set_sites(|reason| *reason == Reason::WatchedFrameEnds, sites.collect());
    }

    /// Returns whether they all fit.
    fn watch_thread_locals(&mut self) -> bool {
        let enabled = self.watchpoints.armed.thread_locals().filter(|(_, armed)| armed.is_enabled);
        self.tracee.watch_privately(enabled.map(|(owner, armed)| (owner, armed.watched.range.clone())).collect())
    }

    pub fn drop_thread_locals(&mut self, tid: Tid) {
        self.watchpoints
            .tried
            .extract_if((tid, ActionpointId(0))..=(tid, ActionpointId(u32::MAX)), |_| true)
            .for_each(drop);
        self.disarm(self.watchpoints.armed.owned_by(tid));
    }

    /// Drops the watched locals of this thread's frames that are no longer there.
    pub fn drop_returned_watchpoints(&mut self, tid: Tid) {
        let sp = self.tracee.registers(tid).map_or(Address(u64::MAX), |registers| registers.sp());
        self.disarm(self.watchpoints.armed.returned(tid, sp));
    }

    pub fn watch_mechanisms(&self, id: ActionpointId) -> impl Iterator<Item = Mechanism> + '_ {
        let own = self.watchpoints.armed.all.iter().filter(move |(_, armed)| armed.id == id && armed.is_enabled);
        own.map(|(&key, _)| self.tracee.mechanism(key))
    }
}
