//! Keeps the user's actionpoints, and keeps the agents' copies in step.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Session;
use super::error::Result;
use super::events::SessionEvent;
use super::operation::Operation;
use super::run_state::Transition;
use crate::actionpoints::{Actionpoint, ActionpointId, Kind, Reaction};
use crate::inspect::expr::Source;
use crate::protocol::{AgentRequest, asks};
use crate::pt_set::{ProcessId, PtSet};

#[derive(Default)]
pub(super) struct Actionpoints {
    pub all: BTreeMap<ActionpointId, Actionpoint>,
    next_id: ActionpointId,
    /// Since the last `run`, at the breakpoints that the session counts for.
    pub arrivals: HashMap<ActionpointId, u64>,
}

impl Session {
    /// Those with these ids that exist, or with `None` all. They are in the order of their ids.
    pub fn list_actionpoints(&self, ids: Option<BTreeSet<ActionpointId>>) -> Vec<Actionpoint> {
        let all = &self.actionpoints.all;
        ids.map_or_else(
            || all.values().cloned().collect(),
            |ids| ids.iter().filter_map(|id| all.get(id)).cloned().collect(),
        )
    }

    /// Decides for an agent that cannot, since other nodes count too.
    pub(super) fn on_counted(&mut self, process: ProcessId, id: ActionpointId) {
        let Actionpoints { all, arrivals, .. } = &mut self.actionpoints;
        let every = all.get(&id).and_then(|it| it.reaction.every);
        let count = arrivals.entry(id).or_default();
        *count += 1;
        let fires = every.is_some_and(|every| count.is_multiple_of(every));
        self.tell(AgentRequest::Verdict { process, fires });
    }

    /// Takes the threads out of an actionpoint with `-once`. It goes with the last of them.
    pub(super) fn on_fired(&mut self, id: ActionpointId, threads: PtSet) {
        let Some(mut actionpoint) = self.actionpoints.all.get(&id).filter(|it| it.reaction.is_once).cloned() else {
            return;
        };
        actionpoint.spend(&threads);
        if actionpoint.trigger.within(&self.table().all()).is_empty() {
            (actionpoint.trigger, actionpoint.enabled) = Default::default();
        }
        self.store(&actionpoint);
        self.tell(match actionpoint.trigger.is_empty() {
            true => asks::Define { actionpoint: actionpoint.into() }.into(),
            false => AgentRequest::Spend { id, threads },
        });
    }

    fn store(&mut self, actionpoint: &Actionpoint) {
        tracing::debug!(?actionpoint);
        match actionpoint.trigger.is_empty() {
            true => self.actionpoints.all.remove(&actionpoint.id),
            false => self.actionpoints.all.insert(actionpoint.id, actionpoint.clone()),
        };
        self.announce(SessionEvent::Actionpoint(actionpoint.clone().into()));
    }
}

impl Operation {
    pub async fn add_actionpoint(
        &self,
        (kind, reaction): (Kind, Reaction),
        trigger: PtSet,
        stop_set: PtSet,
        is_enabled: bool,
    ) -> Result<ActionpointId> {
        let id = self.session().actionpoints.next_id;
        self.session().actionpoints.next_id.0 += 1;
        let enabled = if is_enabled { trigger.clone() } else { PtSet::default() };
        self.define(Actionpoint { id, kind, reaction, trigger, enabled, stop_set }).await.map(|()| id)
    }

    /// Takes these threads out of an actionpoint. It goes when no process that exists is left in it.
    pub async fn delete_actionpoint(&self, id: ActionpointId, threads: &PtSet) -> Result<()> {
        let Some(mut actionpoint) = self.actionpoint(id) else { return Ok(()) };
        let (left, all) = (actionpoint.trigger.difference(threads), self.session().table().all());
        actionpoint.trigger = if left.within(&all).is_empty() { PtSet::default() } else { left };
        actionpoint.enabled = actionpoint.enabled.intersection(&actionpoint.trigger);
        self.define(actionpoint).await
    }

    pub async fn enable_actionpoint(&self, id: ActionpointId, threads: &PtSet, is_enabled: bool) -> Result<()> {
        let Some(mut actionpoint) = self.actionpoint(id) else { return Ok(()) };
        let enabled =
            if is_enabled { actionpoint.enabled.union(threads) } else { actionpoint.enabled.difference(threads) };
        actionpoint.enabled = enabled.intersection(&actionpoint.trigger);
        self.define(actionpoint).await
    }

    pub async fn set_condition(&self, id: ActionpointId, condition: Option<Source>) -> Result<()> {
        let Some(mut actionpoint) = self.actionpoint(id) else { return Ok(()) };
        actionpoint.reaction.condition = condition;
        self.define(actionpoint).await
    }

    fn actionpoint(&self, id: ActionpointId) -> Option<Actionpoint> {
        self.session().actionpoints.all.get(&id).cloned()
    }

    async fn define(&self, actionpoint: Actionpoint) -> Result<()> {
        self.session().store(&actionpoint);
        let defined = self.ask(asks::Define { actionpoint: actionpoint.into() }).await;
        self.session().coordinate(Transition::ActionpointsChanged);
        defined
    }
}
