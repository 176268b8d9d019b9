//! What an agent answers. A reply has each distinct answer once.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::hash::Hash;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::actionpoints::ActionpointId;
use crate::debuginfo::Language;
use crate::inspect::{Backtrace, FrameInfo, InspectError, Part, Value};
use crate::pt_set::{Classes, IdSet, ProcessId, PtSet};
use crate::target::live::Mechanism;
use crate::target::{Pid, Tid};

/// Why an agent refuses a whole request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum AgentError {
    #[error("cannot open {}: {reason}", path.display())]
    CannotOpen { path: PathBuf, reason: String },
    #[error("process {0} is not reading from hpd")]
    NotReading(ProcessId),
    #[error("process {0} has ended, or could not be stopped")]
    NotStopped(ProcessId),
    #[error("{reason} in the temporary directory of {host}")]
    TemporaryDirectory { host: String, reason: String },
    #[error("cancelled")]
    Cancelled,
    #[error("{0}")]
    Io(String),
}

impl AgentError {
    pub fn io(error: impl Display) -> Self {
        Self::Io(error.to_string())
    }
}

/// Who did as asked, and why the others could not.
pub type Outcomes = Classes<Result<(), InspectError>>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ThreadList {
    pub numbered: PtSet,
    /// In the order of their processes, if they were asked for.
    pub details: Vec<ThreadDetails>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ThreadDetails {
    pub process: ProcessId,
    /// `None` for one of the MPI library's own.
    pub number: Option<u32>,
    pub tid: Tid,
    /// A core does not have it.
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptThreads {
    pub process: ProcessId,
    pub kept: IdSet,
    pub running: IdSet,
    /// If it is paused, and every thread that runs waits for another: a number that lasts as long as those waits.
    pub waits: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Adoption {
    pub processes: Vec<Adopted>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Adopted {
    pub process: ProcessId,
    pub pid: Pid,
    pub rank: Option<u32>,
    pub executable: PathBuf,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ActionpointUsage {
    pub hits: u64,
    /// How a watchpoint is armed, in any of the processes.
    pub mechanisms: BTreeSet<Mechanism>,
    pub paths: BTreeSet<ConditionPath>,
}

/// Where a breakpoint's condition is tested. In all but the first case the thread traps, and the agent interprets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ConditionPath {
    Compiled,
    NoTerm,
    NoRoom,
    SwitchedOff,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypedValue {
    pub value: Value,
    /// As `what` spells it.
    pub type_name: String,
    /// The functions that were not called but evaluated from their source, each with where that is.
    pub from_source: Vec<String>,
    pub language: Language,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variables {
    pub variables: Vec<(String, Value)>,
    pub language: Language,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartList {
    pub parts: Vec<Part>,
    pub language: Language,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frames {
    pub backtrace: Backtrace,
    /// For showing the arguments. Without them it is the default, so that it splits no class.
    pub language: Language,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CurrentFrame {
    pub number: usize,
    pub frame: FrameInfo,
    /// The stack ended before the frame that was asked for.
    pub was_clamped: bool,
    /// Its pc, its addresses and its language, if they were asked for.
    pub details: Vec<(String, String)>,
}

/// How the replies of several agents become one. The defaults suit a reply that only one agent gives.
pub(super) trait Merge: Sized {
    /// The reply when no agent has answered, if that means anything.
    fn of_nobody() -> Option<Self> {
        None
    }

    fn merge(&mut self, other: Self) {
        *self = other;
    }
}

impl Merge for String {}
impl Merge for bool {}
impl Merge for usize {}
impl Merge for Option<u64> {}
impl Merge for Adoption {}

impl Merge for () {
    fn of_nobody() -> Option<Self> {
        Some(())
    }
}

impl<T> Merge for Vec<T> {
    fn of_nobody() -> Option<Self> {
        Some(Self::default())
    }

    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

impl Merge for IdSet {
    fn of_nobody() -> Option<Self> {
        Some(Self::default())
    }

    fn merge(&mut self, other: Self) {
        *self = self.union(&other);
    }
}

impl<T: Eq + Hash> Merge for Classes<T> {
    fn of_nobody() -> Option<Self> {
        Some(Self::default())
    }

    fn merge(&mut self, other: Self) {
        other.into_sorted().into_iter().for_each(|(set, answer)| self.add_set(&set, answer));
    }
}

impl Merge for ThreadList {
    fn of_nobody() -> Option<Self> {
        Some(Self::default())
    }

    fn merge(&mut self, other: Self) {
        self.numbered = self.numbered.union(&other.numbered);
        self.details.extend(other.details);
        self.details.sort();
    }
}

impl Merge for BTreeMap<ActionpointId, ActionpointUsage> {
    fn of_nobody() -> Option<Self> {
        Some(Self::default())
    }

    fn merge(&mut self, other: Self) {
        for (id, usage) in other {
            let total = self.entry(id).or_default();
            total.hits = total.hits.saturating_add(usage.hits);
            total.mechanisms.extend(usage.mechanisms);
            total.paths.extend(usage.paths);
        }
    }
}
