//! What a search for a location has found.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::debuginfo::{Location, SourceLine, Spot};
use crate::inspect::expr::is_source_file;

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

    pub fn shares_line_with(&self, other: &Self) -> bool {
        self.lines.iter().any(|(line, _)| other.lines.iter().any(|own| own.0 == *line))
    }

    /// For a location that is not found: whether a library that is loaded later may supply it.
    pub fn may_come_later(&self, location: &Location) -> bool {
        let may_come = self.may_load_more || *location == Location::procedure(THROW);
        self.files.is_empty() && (may_come || location.module.is_some() && !self.has_debug_information)
    }

    pub fn why_not_found(&self, location: &Location) -> String {
        match (&location.file, &location.spot) {
            (Some(_), _) if !self.has_debug_information => {
                format!("cannot find {location}: the program has no debug information; compile it with -g")
            }
            (Some(file), _) if self.files.is_empty() => {
                format!("the program has no source file {file}; check the name, and that it was compiled with -g")
            }
            (Some(file), Spot::Line(line)) => format!("{file} has no code at or after line {line}"),
            (Some(file), Spot::Procedure(name)) => format!("{file} has no procedure {name}"),
            (None, Spot::Procedure(name)) if is_source_file(name) => {
                format!("{name} is a file; add a line or a procedure, as in {name}:10")
            }
            (None, _) if !self.has_debug_information => {
                format!(
                    "cannot find {location}: the program has no symbol or debug information for it; compile it with -g"
                )
            }
            (None, _) => format!(
                "the program has no procedure {location}; for one in a library that is loaded later, write #library#{location}"
            ),
        }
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
