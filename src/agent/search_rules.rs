//! What the actionpoints do while a job is run again to go back: most hits are only counted.

use std::collections::HashMap;

use crate::actionpoints::python::SCRIPT;
use crate::actionpoints::{Actionpoint, ActionpointId, Kind, Reaction};
use crate::debuginfo::Location;
use crate::protocol::{Aim, CarriedWatch, Landmark, Moment, Search};
use crate::pt_set::{ProcessId, PtSet};

/// The actionpoints of a search have ids from here up, which the user's never reach.
const FIRST_OWN_ID: u32 = 1 << 31;
/// The breakpoints at the start of a script, and of a program.
pub(super) const START: [ActionpointId; 2] = [ActionpointId(FIRST_OWN_ID), ActionpointId(FIRST_OWN_ID + 1)];

#[derive(Clone)]
pub(super) struct PlannedSearch {
    pub moment: Option<Moment>,
    pub aim: Aim,
}

pub(super) struct Hit {
    pub id: ActionpointId,
    pub would_stop: bool,
}

#[derive(Default)]
pub(super) struct SearchRules {
    /// `None` unless the job is on its way back.
    plans: Option<HashMap<ProcessId, PlannedSearch>>,
    /// What a watchpoint covers in a process, in place of what its expression would give.
    memory: HashMap<(ProcessId, ActionpointId), Vec<CarriedWatch>>,
    /// Of the trap or the access that is being looked at.
    pub hits: Vec<Hit>,
}

pub(super) fn is_own(id: ActionpointId) -> bool {
    id.0 >= FIRST_OWN_ID
}

fn only_in(threads: PtSet, id: ActionpointId, kind: Kind, reaction: Reaction) -> Actionpoint {
    Actionpoint { id, kind, reaction, trigger: threads.clone(), enabled: threads, stop_set: PtSet::default() }
}

impl SearchRules {
    /// Also gives the actionpoints that it needs. Processes that share a definition share its copy.
    pub fn new(search: Search) -> (Self, Vec<Actionpoint>) {
        let (mut rules, mut own, mut starters) = (Self::default(), Vec::<Actionpoint>::new(), PtSet::default());
        let (mut plans, mut copies) = (HashMap::new(), HashMap::new());
        for (process, (mut moment, aim)) in search {
            let whole = PtSet::process(process.0);
            if matches!(aim, Aim::Land(0)) {
                starters = starters.union(&whole);
            }
            for (id, memory) in moment.iter().flat_map(|moment| &moment.watched) {
                rules.memory.entry((process, *id)).or_default().push(memory.clone());
            }
            for landmark in moment.iter_mut().flat_map(|it| &mut it.landmarks).filter(|_| matches!(aim, Aim::Count)) {
                let Landmark::Hits { actionpoint, carried, .. } = landmark else { continue };
                let condition = actionpoint.reaction.condition.clone();
                let index = *copies
                    .entry((actionpoint.id, condition.as_ref().map(|it| it.text.clone())))
                    .or_insert_with(|| {
                        let (id, reaction) = (
                            ActionpointId(FIRST_OWN_ID + 2 + own.len() as u32),
                            Reaction { condition, ..Reaction::default() },
                        );
                        own.push(only_in(PtSet::default(), id, actionpoint.kind.clone(), reaction));
                        own.len() - 1
                    });
                own[index].trigger = own[index].trigger.union(&actionpoint.enabled.intersection(&whole));
                (own[index].enabled, actionpoint.id) = (own[index].trigger.clone(), own[index].id);
                rules.memory.extend((!carried.is_empty()).then(|| ((process, actionpoint.id), carried.clone())));
            }
            plans.insert(process, PlannedSearch { moment, aim });
        }
        let start = |(id, name)| {
            only_in(starters.clone(), id, Kind::Break { location: Location::procedure(name) }, Reaction::default())
        };
        own.extend(START.into_iter().zip([SCRIPT, "main"]).map(start));
        (Self { plans: Some(plans), ..rules }, own)
    }

    pub fn is_on(&self) -> bool {
        self.plans.is_some()
    }

    pub fn plan_of(&self, process: ProcessId) -> Option<&PlannedSearch> {
        self.plans.as_ref()?.get(&process)
    }

    /// Whether a process must trap for it. `-count` is about the hits of all processes.
    pub fn needs(&self, actionpoint: &Actionpoint, process: ProcessId) -> bool {
        !self.is_on() || self.plan_of(process).is_some() || actionpoint.reaction.every.is_some()
    }

    pub fn memory_of(&self, process: ProcessId, id: ActionpointId) -> Option<&[CarriedWatch]> {
        self.memory.get(&(process, id)).map(Vec::as_slice)
    }

    /// Notes a hit, and returns whether it is to have its usual effect.
    pub fn lets_pass(&mut self, id: ActionpointId, would_stop: bool, is_about_to_land: bool) -> bool {
        let would_stop = would_stop && !is_own(id);
        self.hits.push(Hit { id, would_stop });
        !self.is_on() || would_stop && is_about_to_land
    }
}
