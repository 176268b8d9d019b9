//! The answer to "why does it hang?", as data.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::collectives::Version;
use super::matching::Stray;
use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::mpi::recorder::rank_state::{CommunicatorId, Gap, Kind, LockWait};
use crate::pt_set::IdSet;

/// An operation that has not ended, without what would keep ranks that do the same apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// Of a window's lock.
    pub is_shared: bool,
}

/// Where a thread is. `call` is `None` outside MPI.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Waiting {
    pub call: Option<Arc<str>>,
    /// The method of mpi4py's that has made it.
    pub script_call: Option<Arc<str>>,
    pub frame: FrameInfo,
    /// Those that lack something come first.
    pub operations: Vec<Pending>,
    /// `None` if that is unknown.
    pub waits_for: Option<IdSet>,
    /// Any one of those would do.
    pub needs_only_one: bool,
    pub is_polling: bool,
    /// Its number, in a rank whose threads wait for each other.
    pub thread: Option<u32>,
    pub lock: Option<LockWait>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnosis {
    pub size: u32,
    /// Proven never to go on.
    pub deadlocked: IdSet,
    /// Not proven to be, since the library may yet buffer a send, or data may still be moving.
    pub probably_deadlocked: IdSet,
    /// Cannot go on until hpd resumes `stopped`.
    pub held_up: IdSet,
    pub stopped: IdSet,
    /// For how long every rank has been blocked or polling in vain, if all have for a while.
    pub stalled_for: Option<Duration>,
    /// Have ended, after MPI_Finalize.
    pub ended: IdSet,
    /// Where those called it.
    #[serde(default)]
    pub finalized_at: Vec<(IdSet, Option<SourceLine>)>,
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

impl Diagnosis {
    /// Those that are deadlocked, for certain or probably.
    pub fn stuck(&self) -> IdSet {
        self.deadlocked.union(&self.probably_deadlocked)
    }

    /// Those whose waits call for a cause: the stuck ones, or in a stall all.
    pub fn hanging(&self) -> IdSet {
        match self.stalled_for.and(self.size.checked_sub(1)) {
            Some(last) => IdSet::range(0, last).difference(&self.ended),
            None => self.stuck(),
        }
    }
}

impl Pending {
    pub fn lacks_something(&self) -> bool {
        self.missing.as_ref().is_some_and(|missing| !missing.is_empty())
    }
}

/// The one thing in which a message differs from what a rank waits for. The likeliest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Slip {
    Tag,
    Communicator,
    Source,
    Destination,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Finding {
    NearMiss {
        slip: Slip,
        stray: Stray,
        rank: u32,
        receive: Pending,
        /// The message may be innocent, and only early.
        is_doubtful: bool,
    },
    /// Members disagree about the same collective. The most common version comes first.
    Mismatch { communicator: Arc<str>, versions: Vec<Version> },
    /// `ranks` have gone on to MPI_Finalize without doing their part in `operation`.
    Finalized { ranks: IdSet, waiters: IdSet, operation: Pending },
    /// `ranks` wait in another collective, and have not done their part in `operation`.
    Skipped { ranks: IdSet, call: Option<Arc<str>>, frame: FrameInfo, waiters: IdSet, operation: Pending },
    /// `ranks` hold a window's lock that `waiters` need, and are in another call.
    HeldLock { ranks: IdSet, lock: Pending, call: Option<Arc<str>>, frame: FrameInfo, waiters: IdSet },
    /// They wait for a partitioned send, and have not made all its partitions ready.
    Unready { ranks: IdSet, operation: Pending },
    /// In each of `ranks`, these threads wait for each other in turn. With none, every thread is asleep.
    ThreadCycle { ranks: IdSet, threads: Vec<u32> },
    /// Each waits for the next, and the last for the first.
    Cycle { ranks: Vec<u32>, has_standard_send: bool },
    /// Others wait for these, which wait for nobody as far as hpd knows.
    Straggler { ranks: IdSet, call: Option<Arc<str>>, frame: FrameInfo },
    /// With no record to go by: these are somewhere else than most.
    OddOneOut { ranks: IdSet, call: Option<Arc<str>>, frame: FrameInfo },
}

impl Finding {
    pub(super) fn suspects(&self) -> IdSet {
        match self {
            Self::NearMiss { is_doubtful: true, .. } => IdSet::default(),
            Self::NearMiss { stray, rank, .. } => [stray.from, *rank].into_iter().collect(),
            Self::Mismatch { versions, .. } => {
                let has_majority = versions[0].ranks.len() > versions[1].ranks.len();
                versions.iter().skip(has_majority.into()).fold(IdSet::default(), |all, it| all.union(&it.ranks))
            }
            Self::Finalized { ranks, waiters, operation } if operation.kind.is_joint() => {
                if waiters.len() < ranks.len() { waiters.clone() } else { ranks.clone() }
            }
            Self::Finalized { ranks, operation, .. } if !operation.kind.is_message() => ranks.clone(),
            Self::Finalized { waiters, operation, .. } if operation.peer.is_none() => waiters.clone(),
            Self::Finalized { ranks, waiters, .. } => ranks.union(waiters),
            Self::Cycle { ranks, .. } => ranks.iter().copied().collect(),
            Self::Skipped { ranks, .. }
            | Self::HeldLock { ranks, .. }
            | Self::Unready { ranks, .. }
            | Self::ThreadCycle { ranks, .. }
            | Self::Straggler { ranks, .. }
            | Self::OddOneOut { ranks, .. } => ranks.clone(),
        }
    }
}
