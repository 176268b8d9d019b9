//! Notes how a replayed process has come to where it stands, so that another run can get there too.
//!
//! MPI calls are counted by the replayer. Since the last of them, each stop is a landmark: so many hits of an actionpoint,
//! or the next arrival at a step's trap. That holds only if the trap was there all the time since the landmark before.

use std::collections::{HashMap, HashSet};

use super::Process;
use crate::actionpoints::{ActionpointId, Kind};
use crate::agent::rules::Rules;
use crate::protocol::{Cause, Fault, Landmark, Moment};
use crate::target::Tid;

const MAX_LANDMARKS: usize = 10_000;

#[derive(Default)]
pub(super) struct Trail {
    calls: u64,
    landmarks: Vec<Landmark>,
    /// Since the last of those.
    hits: HashMap<ActionpointId, u64>,
    /// They were defined at an unknown point since then, and may have missed hits.
    late: HashSet<ActionpointId>,
    /// The landmarks may lead to an earlier moment than they should.
    is_short: bool,
    /// The process has not moved since the last landmark, or has only stepped.
    pub is_at_landmark: bool,
}

impl Trail {
    fn add(&mut self, landmark: Landmark) {
        self.is_short |= self.landmarks.len() >= MAX_LANDMARKS;
        self.landmarks.extend((self.landmarks.len() < MAX_LANDMARKS).then_some(landmark));
        (self.hits, self.late, self.is_at_landmark) = (HashMap::new(), HashSet::new(), true);
    }
}

impl Process {
    /// Starts it again if there has been an MPI call. `None` unless the process is replayed.
    fn trail(&mut self) -> Option<&mut Trail> {
        let calls = self.replay.is_following.then(|| self.replay_control().calls)?;
        if calls != self.trail.calls {
            self.trail = Trail { calls, ..Trail::default() };
        }
        Some(&mut self.trail)
    }

    /// Whether its trail leads to just where it is. Within an MPI call, the program's own code has not moved.
    fn is_at_known_moment(&mut self) -> bool {
        let control = if self.replay.is_following { self.replay_control() } else { Default::default() };
        let (is_stopped, is_in_call) = (self.tracee.is_stopped(), control.calls != control.finished);
        self.trail().is_some_and(|trail| is_in_call && trail.landmarks.is_empty() || is_stopped && trail.is_at_landmark)
    }

    pub(super) fn note_definition(&mut self, id: ActionpointId) {
        if self.replay.is_following && !self.is_at_known_moment() {
            self.trail.hits.remove(&id);
            self.trail.late.insert(id);
        }
    }

    pub(super) fn note_start_of_step(&mut self) {
        self.trail.is_short |= self.replay.is_following && !self.is_at_known_moment();
    }

    /// Call after each trap or access. `hits` are the actionpoints whose conditions held.
    pub(super) fn extend_trail(&mut self, hits: &[ActionpointId], step_trap: Option<Landmark>, rules: &Rules) {
        let Some(trail) = self.trail() else { return };
        hits.iter().for_each(|&id| *trail.hits.entry(id).or_default() += 1);
        let stopper = hits.iter().copied().find(|&id| self.run.is_stopping_for(id));
        if let Some((id, actionpoint)) = stopper.and_then(|id| Some((id, rules.actionpoints.get(&id)?))) {
            let mut actionpoint = Box::new(actionpoint.clone());
            if let Kind::Barrier { location, .. } = actionpoint.kind {
                actionpoint.kind = Kind::Break { location };
            }
            let carried = self.carried_watches(rules).filter(|it| it.0 == id).map(|it| it.1).collect();
            self.trail.is_short |= self.trail.late.contains(&id);
            self.trail.add(Landmark::Hits { actionpoint, carried, count: self.trail.hits[&id] });
        } else if let Some(landmark) = step_trap {
            self.trail.add(landmark);
        }
    }

    /// Call when its stop is reported.
    pub(super) fn end_trail(&mut self, causes: &[(Tid, Cause)]) {
        let is_failure =
            |(_, cause): &&(Tid, Cause)| cause.failure().is_some_and(|it| it.fault != Fault::EndOfRecording);
        let failure = causes.iter().find(is_failure).filter(|_| self.replay.is_following);
        let place = failure.map(|(tid, _)| self.info.view(&self.tracee, *tid).place());
        match (self.trail(), place) {
            (Some(trail), Some(place)) => trail.add(Landmark::Failure(place)),
            (Some(trail), None) => trail.is_at_landmark &= !causes.is_empty(),
            (None, _) => {}
        }
    }

    pub fn moment(&mut self, rules: &Rules) -> Moment {
        let is_later = !self.is_at_known_moment() || self.trail.is_short;
        let (calls, landmarks) = (self.trail.calls, self.trail.landmarks.clone());
        Moment { calls, landmarks, is_later, watched: self.carried_watches(rules).collect() }
    }

    pub fn calls_so_far(&self) -> u64 {
        self.replay_control().calls
    }
}
