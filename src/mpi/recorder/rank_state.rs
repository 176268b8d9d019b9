//! One rank's part in the job at one moment. Ranks are those of MPI_COMM_WORLD, until worlds are joined.
//!
//! Snapshots store this as JSON, so a field may be added, with a default, but never renamed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::pt_set::IdSet;

/// The same in every member.
pub type CommunicatorId = u64;

/// A member of another world has this number plus its `Communicator::slot`, until the worlds are joined.
pub(in crate::mpi) const FIRST_FOREIGN: u32 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankMpiState {
    pub rank: u32,
    /// Of its own world.
    pub size: u32,
    /// The number of that world's first rank.
    #[serde(default)]
    pub first: u32,
    pub threads: Vec<Activity>,
    pub record: Result<Record, Gap>,
    pub stillness: Stillness,
}

/// How long a rank has run inside MPI with no call beginning or ending.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stillness {
    pub length: Duration,
    /// Since it last ran.
    pub age: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    /// The innermost frame of the user's own.
    pub frame: FrameInfo,
    /// The MPI call that its stack shows.
    pub call: Option<Arc<str>>,
    pub wait: Option<Wait>,
    /// Only another thread of the process can wake it.
    pub is_asleep: bool,
    /// It looks like one of the MPI library's own, or asleep, but that is not certain.
    #[serde(default)]
    pub seems_idle: bool,
    /// It sleeps with no time limit, though a signal handler or another process might wake it.
    #[serde(default)]
    pub is_parked: bool,
    /// Its number, if it has one.
    #[serde(default)]
    pub thread: Option<u32>,
    #[serde(default)]
    pub lock: Option<LockWait>,
    /// The method of mpi4py's that has made `call`.
    #[serde(default)]
    pub script_call: Option<Arc<str>>,
}

/// A thread's wait for a lock, or for the end of another thread.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LockWait {
    pub call: Arc<str>,
    pub is_join: bool,
    /// The variable that the lock is in.
    pub name: Option<Arc<str>>,
    /// The thread that holds it, or that is to end.
    pub holder: Option<u32>,
    pub taken_at: Option<SourceLine>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wait {
    pub operations: Vec<MpiOperation>,
    pub needs_only_one: bool,
    /// If it only polls: for how long it has found nothing.
    #[serde(default)]
    pub polled_for: Option<Duration>,
}

/// Why hpd knows less about a rank than it could.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub enum Gap {
    #[error("no recorder: it was started without one, which hpd preload can give it")]
    NoRecorder,
    #[error("no record: its MPI is linked statically")]
    StaticMpi,
    #[error("no record: it is a forked copy of a rank")]
    Forked,
    #[error("no record: MPI was started past the recorder, as through dlsym")]
    StartedUnseen,
    #[error("the recorder does not know this MPI library")]
    UnknownLibrary,
    #[error("the record is damaged, or from another release of hpd")]
    Unreadable,
    #[error("the record was being changed at that moment")]
    MidUpdate,
    #[error("the recorder ran out of room")]
    OutOfMemory,
    #[error("an MPI call failed earlier, so the counts of messages may be wrong")]
    FailedCall,
    #[error("a cancelled or abandoned request may have taken a message, so the counts may be wrong")]
    UnseenMatch,
    #[error("a callback communicated from inside another MPI call, so the counts may be wrong")]
    NestedCall,
    #[error("a library calls MPI past the recorder, as with RTLD_DEEPBIND, so the counts may be wrong")]
    Bypassed,
    #[error("it has spawned processes that run without hpd, or behind a wrapper that does not exec")]
    UnseenChildren,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Unstarted,
    InInit,
    Working,
    InFinalize,
    Finalized,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub phase: Phase,
    /// With one, the record is shown but proves nothing.
    pub doubt: Option<Gap>,
    /// MPI_THREAD_MULTIPLE.
    pub is_threaded: bool,
    /// Those that are active.
    pub requests: Vec<MpiOperation>,
    pub communicators: BTreeMap<CommunicatorId, Communicator>,
    /// It may start MPI again after it has finalized.
    #[serde(default)]
    pub uses_sessions: bool,
    /// How many of each `Gathering` it has come to. `None` if it has stopped counting.
    #[serde(default)]
    pub gatherings: Option<BTreeMap<u64, u64>>,
    /// For each persistent collective that it has, or has just freed: the communicator, the position, and how often it was started.
    #[serde(default)]
    pub starts: Vec<(CommunicatorId, u64, u32)>,
    /// Where a rank that has ended called MPI_Finalize.
    #[serde(default)]
    pub finalized_at: Option<SourceLine>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Unknown,
    /// Needs no other rank.
    Local,
    /// The library may buffer it.
    Send,
    SynchronousSend,
    BufferedSend,
    Receive,
    Probe,
    /// A collective that no member can leave before all have come.
    AmongAll,
    FromRoot,
    ToRoot,
    /// A collective that any member may leave early.
    Loose,
    /// It needs a window's lock on `peer`, or with none on all members.
    Lock,
    HeldLock,
    /// It needs the posts of the targets that it has started an epoch on.
    AccessEpoch,
    /// It needs the origins that it has posted to to complete.
    ExposureEpoch,
    PartitionedSend,
    PartitionedReceive,
    /// A meeting of `sources`, which have no communicator for it. Its `communicator` is a key for that set.
    Gathering,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    #[default]
    Communicator,
    Window,
    File,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MpiOperation {
    /// Rises in the order of posting.
    pub serial: u64,
    pub kind: Kind,
    pub call: Arc<str>,
    pub line: Option<SourceLine>,
    pub communicator: CommunicatorId,
    /// `None` is any source. For a collective: its root, if it has one.
    pub peer: Option<u32>,
    pub tag: Option<u32>,
    pub bytes: u64,
    /// A send's number among those of its kind, or a collective's in its communicator, from 1.
    pub position: u64,
    pub is_cancelled: bool,
    /// For a `Loose` collective or a `Send` that a thread waits for: the ranks that it is known not to end without.
    #[serde(default)]
    pub sources: IdSet,
    /// For a `Loose` collective, a `Lock` or an epoch: it cannot end without any rank that has not done its part.
    #[serde(default)]
    pub needs_all: bool,
    /// Of a lock.
    #[serde(default)]
    pub is_shared: bool,
    /// How often a persistent collective has been started. 0 for any other.
    #[serde(default)]
    pub round: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Communicator {
    pub name: Arc<str>,
    /// Of both groups.
    pub members: IdSet,
    /// Those that this rank can exchange messages with.
    pub peers: IdSet,
    /// How many this rank has started, and the last few of them.
    pub collectives: u64,
    pub recent: Vec<MpiOperation>,
    pub sent: Vec<MessageCounts>,
    pub received: Vec<MessageCounts>,
    #[serde(default)]
    pub scope: Scope,
    #[serde(default)]
    pub rounds: Vec<Rounds>,
    /// If it reaches into another world: this rank's place in it, by which the members there know it.
    #[serde(default)]
    pub slot: Option<u32>,
    /// Some of its members are of a world that hpd does not see, and are in no set here.
    #[serde(default)]
    pub is_partial: bool,
}

/// As in the recorder's layout, with one peer and one class of tags. They are in the order of those two.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rounds {
    pub peer: u32,
    pub class: u32,
    pub offered: u64,
    pub started: u64,
    pub completed: u64,
}

/// The messages to or from one peer whose tags are of one class.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MessageCounts {
    pub peer: u32,
    pub count: u64,
    pub tag_sum: u64,
    pub tag_square_sum: u64,
    pub last_tag: u32,
    pub last_bytes: u64,
    pub last_line: Option<SourceLine>,
}

impl Kind {
    pub fn is_send(self) -> bool {
        matches!(self, Self::Send | Self::SynchronousSend | Self::BufferedSend)
    }

    pub fn takes_message(self) -> bool {
        matches!(self, Self::Receive | Self::Probe)
    }

    /// Whether it has a peer and a tag.
    pub fn is_message(self) -> bool {
        self.is_send() || self.takes_message() || matches!(self, Self::PartitionedSend | Self::PartitionedReceive)
    }

    pub fn is_outgoing(self) -> bool {
        self.is_send() || self == Self::PartitionedSend
    }

    pub fn is_lock(self) -> bool {
        matches!(self, Self::Lock | Self::HeldLock)
    }

    /// Whether a known set of ranks must each make the same call.
    pub fn is_joint(self) -> bool {
        self.is_collective() || self == Self::Gathering
    }

    pub fn is_collective(self) -> bool {
        matches!(self, Self::AmongAll | Self::FromRoot | Self::ToRoot | Self::Loose)
    }
}

impl Gap {
    /// Whether there is no record at all, as against one that is in doubt.
    pub fn is_total(self) -> bool {
        use Gap::{Forked, NoRecorder, StartedUnseen, StaticMpi, UnknownLibrary, Unreadable};
        matches!(self, NoRecorder | StaticMpi | Forked | StartedUnseen | UnknownLibrary | Unreadable)
    }
}

impl Communicator {
    pub(in crate::mpi) fn rounds_with(&self, peer: u32, class: u32) -> Rounds {
        let found = self.rounds.binary_search_by_key(&(peer, class), |rounds| (rounds.peer, rounds.class));
        found.map(|index| self.rounds[index]).unwrap_or_default()
    }
}

impl Activity {
    pub fn is_polling(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.polled_for.is_some())
    }
}

impl RankMpiState {
    pub(in crate::mpi) fn gap(&self) -> Option<Gap> {
        let record = match &self.record {
            Ok(record) => record,
            Err(gap) => return Some(*gap),
        };
        record.doubt.or(record.communicators.values().any(|it| it.is_partial).then_some(Gap::UnseenChildren))
    }

    pub(in crate::mpi) fn world(&self) -> IdSet {
        IdSet::range(self.first, self.first.saturating_add(self.size.saturating_sub(1)))
    }

    pub fn phase(&self) -> Option<Phase> {
        self.record.as_ref().ok().map(|record| record.phase)
    }

    pub(in crate::mpi) fn trusted(&self) -> Option<&Record> {
        self.record.as_ref().ok().filter(|record| record.doubt.is_none())
    }

    pub(in crate::mpi) fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.threads.iter().filter_map(|thread| thread.wait.as_ref())
    }

    /// Requests, and the operations of blocking calls, in the order of posting.
    pub(in crate::mpi) fn pending(&self) -> Vec<&MpiOperation> {
        let requests = self.record.iter().flat_map(|record| &record.requests);
        let mut all: Vec<_> = requests.chain(self.waits().flat_map(|wait| &wait.operations)).collect();
        all.retain(|operation| operation.serial > 0);
        all.sort_by_key(|operation| operation.serial);
        all.dedup_by_key(|operation| operation.serial);
        all
    }

    /// What is still true of a rank that has ended after this was taken in MPI_Finalize.
    pub fn after_exit(mut self) -> Self {
        let finalizes = |it: &Activity| matches!(it.call.as_deref(), Some("MPI_Finalize" | "MPI_Session_finalize"));
        let line = std::mem::take(&mut self.threads).into_iter().find(finalizes).and_then(|thread| thread.frame.line);
        if let Ok(record) = &mut self.record {
            (record.phase, record.finalized_at) = (Phase::Finalized, line);
        }
        self
    }
}
