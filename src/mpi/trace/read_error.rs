//! Why a trace, or a part of one, cannot be read.

use std::io;
use std::path::Path;

/// Its text follows the name of the trace.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("there is no trace there; hpd trace makes one")]
    NoTrace,
    #[error("there are several traces there; name one's .otf2 file")]
    SeveralTraces,
    #[error("{name} {fault}")]
    File { name: String, fault: FileFault },
    #[error("its anchor file is damaged, or not of OTF2")]
    DamagedAnchor,
    #[error("it has mapping tables, as Score-P writes, which hpd cannot read")]
    MappingTables,
    #[error("its definitions have no clock, no process, or too many")]
    UnusableOtf2Definitions,
    #[error("its definitions have no clock, or no process")]
    UnusableOtf1Definitions,
    #[error("communicator {0} has a rank that the trace lacks")]
    UnknownRank(u64),
    #[error("it is damaged")]
    DamagedFlows,
}

#[derive(Debug, thiserror::Error)]
pub enum FileFault {
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is damaged")]
    Damaged,
    #[error("is cut short")]
    CutShort,
}

impl FileFault {
    #[cold]
    pub(super) fn of(self, path: &Path) -> ReadError {
        ReadError::File { name: path.file_name().unwrap_or_default().display().to_string(), fault: self }
    }
}
