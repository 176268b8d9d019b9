//! Makes a diagnosis from the analysis of a job's waits.

use super::diagnosis::{Diagnosis, Pending, Waiting};
use super::outlook::Outlook;
use super::waits::{Analysis, Certainty, JobMpiState, STILL_ENOUGH};
use super::{causes, threads};
use crate::mpi::recorder::rank_state::{Activity, Kind, MpiOperation, Phase, RankMpiState};
use crate::pt_set::{Classes, IdSet};

fn by_rank<T: Eq + std::hash::Hash>(answers: impl Iterator<Item = (u32, T)>) -> Vec<(IdSet, T)> {
    let mut classes = Classes::default();
    answers.for_each(|(rank, answer)| classes.add_process(rank, answer));
    classes.into_sorted().into_iter().map(|(set, answer)| (set.processes(), answer)).collect()
}

impl Pending {
    fn new(state: &RankMpiState, operation: &MpiOperation, outlook: &Outlook) -> Self {
        let communicator = state.record.iter().find_map(|record| record.communicators.get(&operation.communicator));
        Self {
            call: operation.call.clone(),
            kind: operation.kind,
            peer: operation.peer,
            tag: operation.tag,
            bytes: operation.bytes,
            line: operation.line.clone(),
            communicator_id: operation.communicator,
            communicator: communicator.map(|communicator| communicator.name.clone()),
            missing: missing(state.rank, outlook),
            is_cancelled: operation.is_cancelled,
            is_shared: operation.is_shared,
        }
    }
}

/// A rank that will take a message from anyone is not waiting for itself.
fn missing(rank: u32, outlook: &Outlook) -> Option<IdSet> {
    let others = Some(outlook.missing.difference(&IdSet::one(rank))).filter(|others| !others.is_empty());
    others.or_else(|| (!outlook.is_unknown).then(|| outlook.missing.clone()))
}

impl Analysis<'_> {
    fn waiting(&self, state: &RankMpiState, thread: &Activity) -> Waiting {
        let (call, script_call, frame) = (thread.call.clone(), thread.script_call.clone(), thread.frame.clone());
        let Some(need) = self.need(state.rank, thread) else {
            return Waiting { call, script_call, frame, lock: thread.lock.clone(), ..Waiting::default() };
        };
        let operations = thread.wait.iter().flat_map(|wait| &wait.operations).zip(&need.outlooks);
        let mut operations: Vec<_> =
            operations.map(|(operation, outlook)| Pending::new(state, operation, outlook)).collect();
        // A send with no receive may have been buffered, so it is the less likely to be what holds the call.
        operations.sort_by_key(|it| (!it.lacks_something(), it.missing.is_some(), it.kind == Kind::Send));
        let known: Vec<_> = need.outlooks.iter().filter_map(|outlook| missing(state.rank, outlook)).collect();
        let waits_for = IdSet::union_of(known.iter());
        let mut lacking = need.outlooks.iter().filter(|outlook| !outlook.missing.is_empty());
        Waiting {
            call,
            script_call,
            frame,
            operations,
            needs_only_one: waits_for.len() > 1 && (need.needs_only_one || lacking.all(|it| it.needs_only_one)),
            waits_for: Some(waits_for).filter(|ranks| !ranks.is_empty() || known.len() == need.outlooks.len()),
            is_polling: thread.is_polling(),
            ..Waiting::default()
        }
    }

    /// The threads that are in MPI, or that wait for a lock or hold one that is wanted; or else one for the rank.
    fn places(&self, state: &RankMpiState) -> Vec<Waiting> {
        let is_threaded = state.record.as_ref().is_ok_and(|record| record.is_threaded);
        let locks = || state.threads.iter().filter_map(|thread| thread.lock.as_ref());
        let holders: IdSet = locks().filter(|lock| !lock.is_join).filter_map(|lock| lock.holder).collect();
        let shows_joins = threads::waits_on_itself(&state.threads);
        let matters = |thread: &&Activity| {
            !thread.seems_idle && (thread.call.is_some() || is_threaded && !thread.is_asleep)
                || thread.lock.as_ref().is_some_and(|lock| !lock.is_join || shows_joins)
                || thread.thread.is_some_and(|number| holders.contains(number))
                || shows_joins && thread.thread.is_some() && !thread.seems_idle
        };
        let mut threads: Vec<_> = state.threads.iter().filter(matters).collect();
        if threads.is_empty() {
            threads.extend(state.threads.first());
        }
        let is_numbered = threads.iter().any(|thread| thread.lock.is_some());
        let place = |it: &Activity| Waiting { thread: it.thread.filter(|_| is_numbered), ..self.waiting(state, it) };
        threads.into_iter().map(place).collect()
    }
}

impl JobMpiState {
    pub fn diagnose(&self) -> Diagnosis {
        let (analysis, states) = (Analysis::new(self), || self.ranks.values());
        let [deadlocked, stuck] =
            [Certainty::Proven, Certainty::Probable].map(|it| analysis.stuck(&IdSet::default(), it));
        let held_up =
            if self.stopped.is_empty() { IdSet::default() } else { analysis.stuck(&self.stopped, Certainty::Probable) };
        let places = states().flat_map(|state| analysis.places(state).into_iter().map(|place| (state.rank, place)));
        let mut places = by_rank(places);
        places.sort_by_key(|(ranks, place)| {
            (place.call.is_none() && place.thread.is_none(), ranks.len(), place.thread.map(|it| (ranks.first(), it)))
        });
        let queue = |state: &RankMpiState| {
            let pending = |operation| Pending::new(state, operation, &analysis.outlook(state.rank, operation));
            state.record.is_ok().then(|| (state.rank, state.pending().into_iter().map(pending).collect()))
        };
        let gap = |state: &RankMpiState| Some((state.rank, state.gap()?));
        let ended = || states().filter(|state| state.threads.is_empty());
        let last_line = |state: &RankMpiState| state.record.as_ref().ok()?.finalized_at.clone();
        let mut diagnosis = Diagnosis {
            size: analysis.size,
            held_up: held_up.difference(&stuck),
            probably_deadlocked: stuck.difference(&deadlocked),
            deadlocked,
            stopped: self.stopped.clone(),
            stalled_for: analysis.stalled_for().filter(|&time| time >= STILL_ENOUGH),
            ended: ended().map(|state| state.rank).collect(),
            finalized_at: by_rank(ended().map(|state| (state.rank, last_line(state)))),
            finalizing: analysis.in_phases(Phase::InFinalize..),
            unstarted: analysis.in_phases(..=Phase::Unstarted),
            places,
            queues: by_rank(states().filter_map(queue)),
            strays: analysis.matching.strays(&self.ranks),
            gaps: by_rank(states().filter_map(gap)),
            ..Diagnosis::default()
        };
        diagnosis.findings = causes::find(&analysis, &diagnosis);
        diagnosis.suspects =
            diagnosis.findings.iter().fold(IdSet::default(), |all, found| all.union(&found.suspects()));
        diagnosis
    }
}
