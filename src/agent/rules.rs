//! What the user has asked for, in every process: actionpoints, and what to do about signals and forks.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::search_rules::SearchRules;
use crate::actionpoints::{Actionpoint, ActionpointId};
use crate::checks::FindingKey;
use crate::protocol::Policy;
use crate::pt_set::{IdSet, ProcessId, PtSet};

#[derive(Default)]
struct Hits {
    total: u64,
    by_process: HashMap<ProcessId, u64>,
}

#[derive(Default)]
pub(super) struct Rules {
    /// Of those that live on this node.
    pub process_count: usize,
    pub actionpoints: BTreeMap<ActionpointId, Actionpoint>,
    pub policy: Policy,
    /// They do not stop the job again.
    pub known_errors: HashSet<FindingKey>,
    pub search: SearchRules,
    hits: HashMap<ActionpointId, Hits>,
}

impl Rules {
    pub fn define(&mut self, actionpoint: Actionpoint) {
        if actionpoint.trigger.is_empty() {
            self.forget(actionpoint.id);
        } else {
            self.actionpoints.insert(actionpoint.id, actionpoint);
        }
    }

    pub fn forget(&mut self, id: ActionpointId) {
        self.actionpoints.remove(&id);
        self.hits.remove(&id);
    }

    /// Does nothing unless the actionpoint has `-once`.
    pub fn spend(&mut self, id: ActionpointId, threads: &PtSet) {
        if let Some(actionpoint) = self.actionpoints.get_mut(&id).filter(|it| it.reaction.is_once) {
            actionpoint.spend(threads);
        }
    }

    pub fn enabled_in(&self, process: ProcessId) -> impl Iterator<Item = &Actionpoint> {
        let enabled = self.actionpoints.values().filter(move |it| it.enabled.threads_of(process.0).is_some());
        enabled.filter(move |actionpoint| self.search.needs(actionpoint, process))
    }

    /// Returns the total over all processes.
    pub fn count_hit(&mut self, id: ActionpointId, process: ProcessId) -> u64 {
        let hits = self.hits.entry(id).or_default();
        *hits.by_process.entry(process).or_default() += 1;
        hits.total += 1;
        hits.total
    }

    pub fn hits_among(&self, id: ActionpointId, processes: &IdSet) -> u64 {
        self.hits.get(&id).map_or(0, |hits| {
            hits.by_process.iter().filter(|(process, _)| processes.contains(process.0)).map(|(_, count)| count).sum()
        })
    }

    pub fn reset_hits(&mut self, process: ProcessId) {
        self.hits.values_mut().for_each(|hits| hits.total -= hits.by_process.remove(&process).unwrap_or(0));
    }
}
