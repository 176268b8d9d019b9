//! Why a phase of a batch job failed. The text goes to the job's standard error, and into its comment.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use crate::pbs::ValueError;

#[derive(Debug, thiserror::Error)]
pub(super) enum PhaseError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error("the job was deleted before it started")]
    DeletedEarly,
    #[error("the job was deleted during {}", .0.display())]
    DeletedDuring(PathBuf),
    #[error("cannot run {}: {cause}", program.display())]
    CannotRun { program: OsString, cause: io::Error },
    #[error("cannot read the script: {0}")]
    UnreadableScript(io::Error),
    #[error("job killed: walltime {used} exceeded limit {limit}")]
    OverWalltime { used: u64, limit: u64 },
    #[error("{} is not run, since others can write it", .0.display())]
    UnsafeHook(PathBuf),
    #[error("{} ended with status {status}", path.display())]
    HookFailed { path: PathBuf, status: i32 },
    #[error("{} took more than {seconds} s", program.display())]
    TooSlow { program: PathBuf, seconds: u64 },
    #[error("{attribute} cannot copy {} to {}", from.display(), to.display())]
    Staging { attribute: String, from: PathBuf, to: PathBuf },
}
