//! What an agent answers. A reply has each distinct answer once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::actionpoints::{ActionpointId, Arming, Located};
use crate::debuginfo::Language;
use crate::inspect::{Backtrace, Declaration, FrameInfo, InspectError, Plot, Statistics, Value};
use crate::mpi::RankMpiState;
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::target::Tid;
use crate::target::live::Mechanism;

#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Reply {
    #[default]
    Done,
    Bytes(Vec<u8>),
    Failed(String),
    Text(String),
    Truth(bool),
    Count(usize),
    Answers(Answers),
    Processes(IdSet),
    MpiStates(Vec<(u32, RankMpiState)>),
    Adopted {
        processes: Vec<Adopted>,
        errors: Vec<String>,
        warnings: Vec<String>,
    },
    /// The numbered threads, and the kernel's ids of the MPI library's own.
    Threads {
        numbered: PtSet,
        hidden: Vec<(u32, Tid)>,
    },
    Usage(BTreeMap<ActionpointId, ActionpointUsage>),
}

pub type Answers = Classes<Result<Answer, InspectError>>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Adopted {
    pub process: u32,
    pub pid: Tid,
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
pub enum Answer {
    Done,
    Value(Value, Language),
    Truth(bool),
    Statistics(Box<Statistics>),
    Plot(Plot),
    Locals(Vec<(String, Value)>, Language),
    Backtrace(Backtrace, Language),
    Declarations(Vec<Declaration>),
    Frame { number: usize, frame: FrameInfo, was_clamped: bool },
    Located(Located),
    Arming(Arming),
    Names(Vec<String>),
}
