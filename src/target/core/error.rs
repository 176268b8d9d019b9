//! Why a core file cannot be used.

use std::io;
use std::path::PathBuf;

use crate::debuginfo::Processor;

/// The message follows the name of the file.
#[derive(Debug, thiserror::Error)]
pub enum CoreError {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("is empty or truncated")]
    TooShort,
    #[error("is not a 64-bit ELF core file")]
    NotACore,
    #[error("is from another kind of processor; hpd reads cores of {} and {}", Processor::ALL[0], Processor::ALL[1])]
    OtherProcessor,
    #[error("is from {processor}, but {} is built for another processor", path.display())]
    OtherMachine { path: PathBuf, processor: Processor },
    #[error("is truncated inside its headers")]
    TruncatedHeaders,
    #[error("is truncated, and what is left holds no thread's registers")]
    TruncatedNotes,
    #[error("holds no thread's registers")]
    NoThreads,
    #[error("needs {} (build id {wanted}), which is missing or not an ELF file", path.display())]
    MissingModule { path: PathBuf, wanted: String },
    #[error("was made by build id {wanted}, but {} has build id {found}", path.display())]
    OtherBuild { path: PathBuf, wanted: String, found: String },
}
