//! The answer to "why does it hang?", as data.

use std::sync::Arc;

use super::causes::{self, Finding};
use super::matching::Stray;
use super::waits::{Analysis, Certainty, Job, Outlook};
use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::mpi::recorder::rank_state::{Activity, CommunicatorId, Gap, Kind, Operation, Phase, RankMpiState};
use crate::pt_set::{Classes, IdSet};

/// An operation that has not ended, without what would keep ranks that do the same apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pending {
    pub call: Arc<str>,
    pub kind: Kind,
    pub peer: Option<u32>,
    pub tag: Option<u32>,
    pub bytes: u64,
    pub line: Option<SourceLine>,
    pub(super) communicator_id: CommunicatorId,
    pub communicator: Option<Arc<str>>,
    /// The ranks that have not done their part, if that is known.
    pub missing: Option<IdSet>,
    pub is_cancelled: bool,
}

/// Where a thread is. `call` is `None` outside MPI.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Waiting {
    pub call: Option<Arc<str>>,
    pub frame: FrameInfo,
    /// Those that lack something come first.
    pub operations: Vec<Pending>,
    /// `None` if that is unknown.
    pub waits_for: Option<IdSet>,
    /// Any one of those would do.
    pub needs_only_one: bool,
}

#[derive(Debug, Default)]
pub struct Diagnosis {
    pub size: u32,
    /// Proven never to go on.
    pub deadlocked: IdSet,
    /// Not proven to be, since the library may yet buffer a send, or data may still be moving.
    pub probably_deadlocked: IdSet,
    /// Cannot go on until hpd resumes `stopped`.
    pub held_up: IdSet,
    pub stopped: IdSet,
    /// Have ended, after MPI_Finalize.
    pub ended: IdSet,
    /// Are in MPI_Finalize, or past it.
    pub finalizing: IdSet,
    /// The recorder has not seen them call MPI_Init.
    pub unstarted: IdSet,
    /// The rarest first.
    pub places: Vec<(IdSet, Waiting)>,
    /// Each rank's requests and blocking operations, in the order of posting.
    pub queues: Vec<(IdSet, Vec<Pending>)>,
    pub strays: Vec<Stray>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<(IdSet, Gap)>,
    /// The ranks to look at first.
    pub suspects: IdSet,
}

fn by_rank<T: Eq + std::hash::Hash>(answers: impl Iterator<Item = (u32, T)>) -> Vec<(IdSet, T)> {
    let mut classes = Classes::default();
    answers.for_each(|(rank, answer)| classes.add_process(rank, answer));
    classes.into_sorted().into_iter().map(|(set, answer)| (set.processes(), answer)).collect()
}

impl Diagnosis {
    /// Those that are deadlocked, for certain or probably.
    pub fn stuck(&self) -> IdSet {
        self.deadlocked.union(&self.probably_deadlocked)
    }
}

impl Pending {
    pub fn lacks_something(&self) -> bool {
        self.missing.as_ref().is_some_and(|missing| !missing.is_empty())
    }

    fn new(survey: &RankMpiState, operation: &Operation, outlook: &Outlook) -> Self {
        let communicator = survey.record.iter().find_map(|record| record.communicators.get(&operation.communicator));
        Self {
            call: operation.call.clone(),
            kind: operation.kind,
            peer: operation.peer,
            tag: operation.tag,
            bytes: operation.bytes,
            line: operation.line.clone(),
            communicator_id: operation.communicator,
            communicator: communicator.map(|communicator| communicator.name.clone()),
            missing: missing(survey.rank, outlook),
            is_cancelled: operation.is_cancelled,
        }
    }
}

/// A rank that will take a message from anyone is not waiting for itself.
fn missing(rank: u32, outlook: &Outlook) -> Option<IdSet> {
    let others = Some(outlook.missing.difference(&IdSet::one(rank))).filter(|others| !others.is_empty());
    others.or_else(|| (!outlook.is_unknown).then(|| outlook.missing.clone()))
}

impl Analysis<'_> {
    fn waiting(&self, survey: &RankMpiState, thread: &Activity) -> Waiting {
        let (call, frame) = (thread.call.clone(), thread.frame.clone());
        let Some(need) = self.need(survey.rank, thread) else {
            return Waiting { call, frame, operations: Vec::new(), waits_for: None, needs_only_one: false };
        };
        let operations = thread.wait.iter().flat_map(|wait| &wait.operations).zip(&need.outlooks);
        let mut operations: Vec<_> =
            operations.map(|(operation, outlook)| Pending::new(survey, operation, outlook)).collect();
        // A send with no receive may have been buffered, so it is the less likely to be what holds the call.
        operations.sort_by_key(|it| (!it.lacks_something(), it.missing.is_some(), it.kind == Kind::Send));
        let known: Vec<_> = need.outlooks.iter().filter_map(|outlook| missing(survey.rank, outlook)).collect();
        let waits_for = IdSet::union_of(known.iter());
        let mut lacking = need.outlooks.iter().filter(|outlook| !outlook.missing.is_empty());
        Waiting {
            call,
            frame,
            operations,
            needs_only_one: waits_for.len() > 1 && (need.needs_only_one || lacking.all(|it| it.needs_only_one)),
            waits_for: Some(waits_for).filter(|ranks| !ranks.is_empty() || known.len() == need.outlooks.len()),
        }
    }

    /// The threads that are in MPI; or else one that stands for the rank.
    fn places(&self, survey: &RankMpiState) -> Vec<Waiting> {
        let is_threaded = survey.record.as_ref().is_ok_and(|record| record.is_threaded);
        let matters =
            |thread: &&Activity| !thread.seems_idle && (thread.call.is_some() || is_threaded && !thread.is_asleep);
        let mut threads: Vec<_> = survey.threads.iter().filter(matters).collect();
        if threads.is_empty() {
            threads.extend(survey.threads.first());
        }
        threads.into_iter().map(|thread| self.waiting(survey, thread)).collect()
    }
}

impl Job {
    pub fn diagnose(&self) -> Diagnosis {
        let (analysis, surveys) = (Analysis::new(self), || self.ranks.values());
        let [deadlocked, stuck] =
            [Certainty::Proven, Certainty::Probable].map(|it| analysis.stuck(&IdSet::default(), it));
        let held_up =
            if self.stopped.is_empty() { IdSet::default() } else { analysis.stuck(&self.stopped, Certainty::Probable) };
        let places = surveys().flat_map(|survey| analysis.places(survey).into_iter().map(|place| (survey.rank, place)));
        let mut places = by_rank(places);
        places.sort_by_key(|(ranks, place)| (place.call.is_none(), ranks.len()));
        let queue = |survey: &RankMpiState| {
            let pending = |operation| Pending::new(survey, operation, &analysis.outlook(survey.rank, operation));
            survey.record.is_ok().then(|| (survey.rank, survey.pending().into_iter().map(pending).collect()))
        };
        let gap = |survey: &RankMpiState| {
            Some((survey.rank, survey.record.as_ref().map_or_else(|gap| Some(*gap), |it| it.doubt)?))
        };
        let mut diagnosis = Diagnosis {
            size: analysis.size,
            held_up: held_up.difference(&stuck),
            probably_deadlocked: stuck.difference(&deadlocked),
            deadlocked,
            stopped: self.stopped.clone(),
            ended: surveys().filter(|survey| survey.threads.is_empty()).map(|survey| survey.rank).collect(),
            finalizing: analysis.in_phases(Phase::InFinalize..),
            unstarted: analysis.in_phases(..=Phase::Unstarted),
            places,
            queues: by_rank(surveys().filter_map(queue)),
            strays: analysis.matching.strays(&self.ranks),
            gaps: by_rank(surveys().filter_map(gap)),
            ..Diagnosis::default()
        };
        diagnosis.findings = causes::find(&analysis, &diagnosis);
        diagnosis.suspects =
            diagnosis.findings.iter().fold(IdSet::default(), |all, found| all.union(&found.suspects()));
        diagnosis
    }
}
