//! The settings that requests carry: how to start ranks, when to stop them, and how to step.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::going_back::Search;
use crate::checks::{Checks, Guards};
use crate::debuginfo::Location;
use crate::inspect::View;
use crate::inspect::expr::{Expr, Source};
use crate::mpi::replay::{Replay, ValueComparison};
use crate::mpi::trace::Tracing;
use crate::os::id_type;
use crate::pbs::JobEnvironment;
use crate::pt_set::IdSet;
use crate::target::{Address, Signal};

id_type! {
    /// One start of one launcher.
    LaunchId(u32)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub arguments: Option<Vec<Vec<OsString>>>,
    /// Each value goes after a colon at the end of what the rank would have had.
    pub additions: Vec<(OsString, OsString)>,
    /// The file to preload.
    pub recorder: Option<PathBuf>,
    /// The file to preload after that.
    pub heap_checker: Option<(PathBuf, Guards)>,
    /// The recorder is the build with the checker.
    pub is_strict: bool,
    /// The file to preload for that, or for a replay, in place of the heap checker.
    pub block_sizes: Option<PathBuf>,
    pub tracing: Option<Tracing>,
    pub replay: Option<Replay>,
    pub search: Option<Search>,
    pub comparison: Option<std::sync::Arc<ValueComparison>>,
    pub pbs: Option<JobEnvironment>,
    pub input: ProgramInput,
    pub output: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProgramInput {
    #[default]
    Nothing,
    /// Read by rank 0.
    File(PathBuf),
    /// Sent by `asks::Feed`, to rank 0 or to any rank.
    Typed { to_any_rank: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// Signals that stop the job.
    pub caught: BTreeSet<Signal>,
    /// One that goes to a handler in the program's own code does not, since it may recover; any that would kill does.
    pub is_unattended: bool,
    pub traps_nan: bool,
    pub follows_fork: bool,
    /// START_MODEL is SINGLE.
    pub starts_single: bool,
    /// STOP_MODEL is SINGLE.
    pub stops_single: bool,
    pub compiles_conditions: bool,
    pub call_timeout: Duration,
    /// Tried before the compile directory, for a function that is evaluated from its source.
    pub source_directories: Vec<PathBuf>,
    /// The `$` variables that every process starts with, each with its expression.
    pub constants: BTreeMap<String, String>,
    /// What `defview` has defined, the latest last.
    pub views: std::sync::Arc<[View]>,
    /// The job has several nodes, so no agent can tell which arrival is the one that `-count` means.
    pub counts_centrally: bool,
    pub checks: Checks,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            caught: Signal::FATAL.into(),
            is_unattended: false,
            traps_nan: false,
            follows_fork: false,
            starts_single: false,
            stops_single: false,
            compiles_conditions: true,
            call_timeout: Duration::from_secs(10),
            source_directories: Vec::new(),
            constants: BTreeMap::new(),
            views: Default::default(),
            counts_centrally: false,
            checks: Checks::default(),
        }
    }
}

/// What `assign`, `return`, `jump` and an editor's view of memory do to a thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    Assign { text: String, force: bool },
    Return(Option<Source>),
    Jump(Location),
    Write(Address, Vec<u8>),
}

impl Change {
    /// The processes that it takes values from by name.
    pub fn processes_named(&self) -> IdSet {
        match self {
            Self::Assign { text, .. } => Expr::processes_in_assignment(text),
            Self::Return(Some(value)) => Expr::processes_in(&value.text),
            Self::Return(None) | Self::Jump(_) | Self::Write(..) => IdSet::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepKind {
    Into,
    Over,
    Finish,
    /// As `Over`, but never to an earlier line, so that it leaves a loop.
    Forward,
    /// To this location, or out of the current frame.
    Until(Location),
    Instruction {
        passes_calls: bool,
    },
}
