//! The job that hpd's command line names.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::target::Pid;

/// What the command line asks hpd to debug.
#[derive(Debug, Serialize, Deserialize)]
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
    Attach(Vec<Pid>),
    Cores(Vec<PathBuf>),
}
