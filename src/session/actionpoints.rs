//! Keeps the user's actionpoints, and keeps the agent's copy in step.

use std::collections::BTreeMap;

use super::{Result, Session, unexpected_reply};
use crate::actionpoints::{Actionpoint, ActionpointId, Kind};
use crate::protocol::{ActionpointUsage, Reply, Request, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};

impl Session {
    pub fn actionpoints(&self) -> &BTreeMap<ActionpointId, Actionpoint> {
        &self.actionpoints
    }

    pub fn next_actionpoint_id(&self) -> ActionpointId {
        self.next_actionpoint
    }

    pub fn add_actionpoint(
        &mut self,
        kind: Kind,
        trigger: PtSet,
        stop_set: PtSet,
        is_enabled: bool,
    ) -> Result<ActionpointId> {
        let id = self.next_actionpoint;
        self.next_actionpoint.0 += 1;
        let enabled = if is_enabled { trigger.clone() } else { PtSet::default() };
        self.store(Actionpoint { id, kind, trigger, enabled, stop_set }).map(|()| id)
    }

    /// Takes these threads out of an actionpoint. It goes when no process that exists is left in it.
    pub fn delete_actionpoint(&mut self, id: ActionpointId, threads: &PtSet) -> Result<()> {
        let Some(mut actionpoint) = self.actionpoints.get(&id).cloned() else { return Ok(()) };
        actionpoint.trigger = Some(actionpoint.trigger.difference(threads))
            .filter(|left| !left.within(&self.processes.all).is_empty())
            .unwrap_or_default();
        actionpoint.enabled = actionpoint.enabled.intersection(&actionpoint.trigger);
        self.store(actionpoint)
    }

    pub fn enable_actionpoint(&mut self, id: ActionpointId, threads: &PtSet, is_enabled: bool) -> Result<()> {
        let Some(mut actionpoint) = self.actionpoints.get(&id).cloned() else { return Ok(()) };
        let enabled =
            if is_enabled { actionpoint.enabled.union(threads) } else { actionpoint.enabled.difference(threads) };
        actionpoint.enabled = enabled.intersection(&actionpoint.trigger);
        self.store(actionpoint)
    }

    fn store(&mut self, actionpoint: Actionpoint) -> Result<()> {
        match actionpoint.trigger.is_empty() {
            true => self.actionpoints.remove(&actionpoint.id),
            false => self.actionpoints.insert(actionpoint.id, actionpoint.clone()),
        };
        let stored = self.ask(Request::Define(asks::Define { actionpoint: actionpoint.into() })).map(drop);
        self.settle_barriers();
        stored
    }

    /// Decides for an agent that cannot, since other nodes count too.
    pub(super) fn on_counted(&mut self, process: u32, id: ActionpointId) {
        let every = self
            .actionpoints
            .get(&id)
            .and_then(|it| if let Kind::Break { every, .. } = it.kind { every } else { None });
        let count = self.events.arrivals.entry(id).or_default();
        *count += 1;
        let fires = every.is_some_and(|every| count.is_multiple_of(every));
        self.tell(Request::Verdict { process: ProcessId(process), fires });
    }

    pub fn usage(&mut self, processes: &IdSet) -> Result<BTreeMap<ActionpointId, ActionpointUsage>> {
        match self.ask(Request::Usage(asks::Usage { processes: processes.clone() }))? {
            Reply::Usage(usage) => Ok(usage),
            _ => Err(unexpected_reply()),
        }
    }
}
