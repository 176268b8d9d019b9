//! Why a recording cannot be made or opened.

use std::io;
use std::path::PathBuf;

use super::layout::VERSION;

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("there is no recording yet; make one with hpd record")]
    NoneYet,
    #[error("there is no home directory for recordings; give -o, or set XDG_STATE_HOME")]
    NoHome,
    #[error("cannot record into {}: it is not empty, and a recording is never written over anything", .0.display())]
    NotEmpty(PathBuf),
    #[error("cannot record into {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
    #[error("{} is no recording: {}", .0.display(), .1)]
    NotARecording(PathBuf, String),
    #[error("{} has version {}, and this hpd reads recordings up to version {VERSION}", .0.display(), .1)]
    TooNew(PathBuf, u64),
    #[error("the recording is damaged: {} {}", .0.display(), .1)]
    Damaged(PathBuf, String),
    #[error("the recorded job has no rank {rank}; it has {size} ranks")]
    NoSuchRank { rank: u32, size: u32 },
    #[error("the recording does not have what MPI gave to rank {0}; record the job with --data {0}")]
    NoData(u32),
}
