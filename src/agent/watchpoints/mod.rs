//! The watchpoints of one process: which are armed, and where.

mod arming;
mod changes;

use std::collections::BTreeSet;

pub(super) use arming::arming;

use super::outbox::Outbox;
use super::process::Process;
use super::rules::Rules;
use crate::actionpoints::{Actionpoint, ActionpointId, Arming, Kind, Reason};
use crate::debuginfo::Location;
use crate::inspect::{InspectError, Watched};
use crate::target::live::Mechanism;
use crate::target::{Address, Target, Tid};

/// A copy is kept for each process, and compared at every write.
const MAX_WATCHED_BYTES: u64 = 16 << 20;

/// The call that a watched local belongs to.
#[derive(Clone, Copy)]
struct Holder {
    tid: Tid,
    /// The stack pointer once it has returned.
    end: Address,
    return_address: Address,
}

struct Armed {
    id: ActionpointId,
    watched: Watched,
    bytes: Vec<u8>,
    holder: Option<Holder>,
    /// For a thread-local variable: whose it is.
    owner: Option<Tid>,
    is_enabled: bool,
}

#[derive(Default)]
pub(super) struct Watchpoints {
    armed: Vec<Armed>,
    /// Those that have had their chance to be armed where the process stood.
    seen: BTreeSet<ActionpointId>,
    /// The loader has not yet relocated the program, so its data is not final.
    pub is_loading: bool,
    /// The thread-local ones that each thread has had its chance for.
    tried: BTreeSet<(Tid, ActionpointId)>,
    /// The thread whose system call seems to have changed something.
    suspect: Option<Tid>,
    /// Those armed by a pointer or an index, whose address stays fixed for this run.
    spent: BTreeSet<ActionpointId>,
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

    fn add(&mut self, armed: Armed) {
        self.spent.insert(armed.id);
        if !self.armed.iter().any(|known| known.id == armed.id && known.watched.range == armed.watched.range) {
            self.armed.push(armed);
        }
    }
}

impl Process {
    pub fn update_watchpoints(&mut self, rules: &Rules, outbox: &mut Outbox) {
        let id = self.seat.id;
        self.watchpoints.armed.retain(|armed| {
            rules.actionpoints.get(&armed.id).is_some_and(|actionpoint| actionpoint.trigger.threads_of(id).is_some())
        });
        for armed in &mut self.watchpoints.armed {
            let is_enabled = rules.enabled_in(id).any(|actionpoint| actionpoint.id == armed.id);
            // What changed while it was disabled is not reported.
            if !std::mem::replace(&mut armed.is_enabled, is_enabled)
                && let Ok(bytes) = current_bytes(&self.tracee, &armed.watched)
            {
                armed.bytes = bytes;
            }
        }
        for actionpoint in rules.enabled_in(id) {
            if let Kind::Watch { arming, .. } = &actionpoint.kind
                && !self.watchpoints.is_loading
                && !self.watchpoints.seen.contains(&actionpoint.id)
                && *arming != Arming::PerThread
            {
                self.arm_where_it_stands(actionpoint, arming, outbox);
            }
        }
        self.arm_thread_locals(rules, outbox);
        self.apply_watchpoints();
    }

    pub fn drop_thread_locals(&mut self, tid: Tid) {
        self.watchpoints.tried.retain(|(thread, _)| *thread != tid);
        if self.watchpoints.armed.extract_if(.., |armed| armed.owner == Some(tid)).count() > 0 {
            self.apply_watchpoints();
        }
    }

    /// Drops the watched locals of this thread's frames that are no longer there.
    pub fn drop_returned_watchpoints(&mut self, tid: Tid) {
        let sp = self.tracee.registers(tid).map_or(Address(u64::MAX), |registers| registers.sp());
        let has_returned = |armed: &mut Armed| armed.holder.is_some_and(|holder| holder.tid == tid && sp >= holder.end);
        if self.watchpoints.armed.extract_if(.., has_returned).count() > 0 {
            self.apply_watchpoints();
        }
    }

    /// Returns whether the thread-local ones all fit.
    fn apply_watchpoints(&mut self) -> bool {
        let armed = &self.watchpoints.armed;
        let enabled =
            || armed.iter().filter(|armed| armed.is_enabled).map(|armed| (armed.owner, armed.watched.range.clone()));
        self.tracee.watch(enabled().filter(|(owner, _)| owner.is_none()).map(|(_, range)| range).collect());
        let fits = self.tracee.watch_privately(enabled().filter_map(|(owner, range)| Some((owner?, range))).collect());
        let returns =
            armed.iter().filter_map(|armed| Some((armed.holder?.return_address, Reason::WatchedFrameEnds))).collect();
        self.set_sites(|reason| *reason == Reason::WatchedFrameEnds, returns);
        fits
    }

    pub fn watch_mechanisms(&self, id: ActionpointId) -> impl Iterator<Item = Mechanism> + '_ {
        self.watchpoints
            .armed
            .iter()
            .filter(move |armed| armed.id == id && armed.is_enabled)
            .map(|armed| self.tracee.mechanism(&armed.watched.range))
    }
}
