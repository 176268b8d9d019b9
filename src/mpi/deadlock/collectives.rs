//! Who has come to each collective, and whether they agree on what it is.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::debuginfo::SourceLine;
use crate::mpi::recorder::layout::RECENT_COLLECTIVES;
use crate::mpi::recorder::rank_state::{CommunicatorId, MpiOperation, RankMpiState};
use crate::pt_set::IdSet;

/// What some members take a collective to be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub ranks: IdSet,
    pub call: Arc<str>,
    pub root: Option<u32>,
    pub bytes: u64,
    /// In the first of them.
    pub line: Option<SourceLine>,
}

/// The collective at one position in one communicator.
#[derive(Default)]
pub(super) struct Meeting {
    pub members: IdSet,
    pub absent: IdSet,
    /// Have come, and not finished with it.
    pub inside: IdSet,
    /// There is no telling whether some have come.
    pub is_uncertain: bool,
    /// The most common first. Members that have gone too far past it are in none.
    pub versions: Vec<Version>,
    /// The members whose calls from here on are all known.
    described: IdSet,
    /// By call and root: the members that have made it here or since.
    callers: HashMap<(Arc<str>, Option<u32>), IdSet>,
}

impl Version {
    fn describes(&self, operation: &MpiOperation) -> bool {
        (&self.call, self.root, self.bytes) == (&operation.call, operation.peer, operation.bytes)
    }
}

impl Meeting {
    pub fn new(ranks: &BTreeMap<u32, RankMpiState>, id: CommunicatorId, members: &IdSet, position: u64) -> Self {
        let mut meeting = Self { members: members.clone(), ..Self::default() };
        let states = members.ranges().iter().flat_map(|&(first, last)| ranks.range(first..=last));
        let known = states.filter_map(|(&rank, state)| Some((rank, state, state.trusted()?.communicators.get(&id)?)));
        let mut count = 0;
        for (rank, state, communicator) in known {
            count += 1;
            if communicator.collectives < position {
                meeting.absent.insert(rank);
            }
            let is_this = |operation: &MpiOperation| {
                operation.kind.is_collective() && (operation.communicator, operation.position) == (id, position)
            };
            let pending = state.pending().into_iter().find(|operation| is_this(operation));
            if pending.is_some() {
                meeting.inside.insert(rank);
            }
            if let Some(operation) = pending.or_else(|| communicator.recent.iter().find(|operation| is_this(operation)))
            {
                meeting.add(rank, operation);
                let later = communicator.recent.iter().filter(|later| later.position > position);
                for made in later.chain([operation]) {
                    meeting.callers.entry((made.call.clone(), made.peer)).or_default().insert(rank);
                }
                if communicator.collectives.saturating_sub(position) < RECENT_COLLECTIVES as u64 {
                    meeting.described.insert(rank);
                }
            }
        }
        meeting.is_uncertain = count < members.len();
        meeting.versions.sort_by_key(|version| std::cmp::Reverse(version.ranks.len()));
        meeting
    }

    fn add(&mut self, rank: u32, operation: &MpiOperation) {
        match self.versions.iter_mut().find(|version| version.describes(operation)) {
            Some(version) => version.ranks.insert(rank),
            None => self.versions.push(Version {
                ranks: IdSet::one(rank),
                call: operation.call.clone(),
                root: operation.peer,
                bytes: operation.bytes,
                line: operation.line.clone(),
            }),
        }
    }

    /// The members that have yet to make `operation`'s call with its root. One that made another call in its place is
    /// among them, unless it has made this one since: libraries pair such calls up, and programs get away with that.
    pub fn outstanding(&self, operation: &MpiOperation) -> IdSet {
        let callers = self.callers.get(&(operation.call.clone(), operation.peer));
        self.absent.union(&self.described.difference(callers.unwrap_or(&IdSet::default())))
    }

    /// The members that take it for something else than `operation`.
    pub fn dissenters(&self, operation: &MpiOperation) -> IdSet {
        let others = self.versions.iter().filter(|version| !version.describes(operation));
        others.fold(IdSet::default(), |all, version| all.union(&version.ranks))
    }
}
