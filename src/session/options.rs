//! What to debug, and how to start it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::checks::Checks;
use crate::debuginfo::MpiFlavour;
use crate::mpi::RankVariables;
use crate::mpi::replay::{Recorded, Replay, ValueComparison};
use crate::mpi::trace::Tracing;
use crate::protocol::{ProgramInput, Search};
use crate::rm_client::Queue;
use crate::target::Pid;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum JobSpec {
    Nothing,
    /// For the embedded launcher. The command is the program and its arguments.
    Program {
        copies: Option<u32>,
        resources: Option<String>,
        command: Vec<OsString>,
    },
    /// An mpiexec, mpirun or srun command.
    LauncherCommand(Vec<OsString>),
    /// Any other launcher, to which the command is appended.
    Launcher {
        launcher: Vec<OsString>,
        command: Vec<OsString>,
    },
    /// These processes, or the ranks under them. With `program`, they must all run it.
    Attach {
        pids: Vec<Pid>,
        program: Option<PathBuf>,
    },
    /// The first path may be the executable. A directory stands for the cores in it and in its subdirectories.
    Cores(Vec<PathBuf>),
}

/// What the command line says about any job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobOptions {
    /// For a program that loads its MPI library late.
    pub mpi: Option<MpiFlavour>,
    pub variables: RankVariables,
    /// How long a launcher may go without starting a rank. `None` is the default for that launcher.
    pub launch_timeout: Option<Duration>,
    /// The address on which to listen for other nodes.
    pub listen: Option<String>,
    /// The batch queue through which the job goes.
    pub queue: Option<Queue>,
    /// Whether MPI ranks get the recorder.
    pub records: bool,
    /// Whether the recorder makes standard sends synchronous, and collectives synchronising.
    pub synchronises: bool,
    /// Nobody will type commands, so a healthy job needs no debug information.
    pub is_unattended: bool,
    pub checks: Checks,
    /// Its runs will be recorded, so they need that build of the recorder.
    pub makes_recording: bool,
    /// Every run of the job follows it.
    pub recorded: Option<Recorded>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunOptions {
    /// `None` takes those on hpd's own command line.
    pub arguments: Option<Vec<OsString>>,
    pub input: ProgramInput,
    pub output: Option<PathBuf>,
    pub tracing: Option<Tracing>,
    pub replay: Option<Replay>,
    pub comparison: Option<ValueComparison>,
    pub search: Option<Search>,
}
