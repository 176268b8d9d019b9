//! The settings that requests carry: how to start ranks, when to stop them, and how to step.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::mpi::trace::Tracing;
use crate::os::id_type;
use crate::pbs::JobEnvironment;
use crate::target::Signal;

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
    pub tracing: Option<Tracing>,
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
    pub compiles_conditions: bool,
    /// The job has several nodes, so no agent can tell which arrival is the one that `-count` means.
    pub counts_centrally: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            caught: Signal::FATAL.into(),
            is_unattended: false,
            traps_nan: false,
            follows_fork: false,
            compiles_conditions: true,
            counts_centrally: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepKind {
    Into,
    Over,
    Finish,
}
