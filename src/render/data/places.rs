//! Sets, source lines and frames as JSON.

use schemars::JsonSchema;
use serde::Serialize;

use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::pt_set::{IdSet, PtSet};

/// Processes and threads, such as `[0:3]` or `[0,2.1]`, as they are written in MULTILEVEL mode.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Set(String);

impl From<&PtSet> for Set {
    fn from(set: &PtSet) -> Self {
        Self(set.to_string())
    }
}

impl From<&IdSet> for Set {
    fn from(processes: &IdSet) -> Self {
        Self(processes.to_string())
    }
}

/// A line of source.
#[derive(Default, Serialize, JsonSchema)]
pub struct Line {
    /// The source file's name, without its directory.
    file: Option<String>,
    /// The line's number, from 1.
    line: Option<u32>,
    /// The source file, as the debug information names it.
    path: Option<String>,
}

impl From<Option<&SourceLine>> for Line {
    fn from(line: Option<&SourceLine>) -> Self {
        line.map_or_else(Self::default, |line| Self {
            file: Some(line.file_name().to_owned()),
            line: Some(line.line),
            path: Some(line.path.to_string()),
        })
    }
}

/// A place in the program.
#[derive(Serialize, JsonSchema)]
pub struct Frame {
    /// The function's name, or else its offset in the module.
    function: String,
    #[serde(flatten)]
    line: Line,
    /// The executable or library. An MPI call has none.
    module: Option<String>,
}

impl From<&FrameInfo> for Frame {
    fn from(frame: &FrameInfo) -> Self {
        Self {
            function: frame.function.to_string(),
            line: frame.line.as_ref().into(),
            module: frame.module.as_deref().map(str::to_owned),
        }
    }
}
