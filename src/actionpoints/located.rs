//! What a search for a location has found.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::debuginfo::SourceLine;

/// The procedure that stands for wherever a C++ exception is thrown.
pub const THROW: &str = "throw";

/// What the user is told about a location.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Located {
    /// Each distinct line that has a copy of it, with the first and last lines of its procedure.
    pub lines: Vec<(SourceLine, Option<(u32, u32)>)>,
    /// The modules that have it but no line for it.
    pub modules: Vec<String>,
    /// The source files that its file name matches.
    pub files: Vec<Arc<str>>,
    pub has_debug_information: bool,
    /// Whether the program can load libraries of its own as it runs, which may then supply it.
    pub may_load_more: bool,
}

impl Located {
    pub fn is_found(&self) -> bool {
        !self.lines.is_empty() || !self.modules.is_empty()
    }

    /// What either knows, each thing once.
    pub fn merged(mut self, other: Self) -> Self {
        fn unite<T: Ord>(mine: &mut Vec<T>, theirs: Vec<T>) {
            mine.extend(theirs);
            mine.sort();
            mine.dedup();
        }
        unite(&mut self.lines, other.lines);
        self.lines.dedup_by(|a, b| a.0 == b.0);
        unite(&mut self.modules, other.modules);
        unite(&mut self.files, other.files);
        self.has_debug_information |= other.has_debug_information;
        self.may_load_more |= other.may_load_more;
        self
    }
}
