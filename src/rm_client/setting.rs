//! The directory and environment in which a launcher starts.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

/// What a launcher gets besides what it inherits.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Setting {
    pub directory: Option<PathBuf>,
    pub variables: Vec<(OsString, OsString)>,
}

impl Setting {
    /// It also gets a process group of its own.
    pub(super) fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        self.directory.iter().for_each(|directory| _ = command.current_dir(directory));
        command.envs(self.variables.iter().cloned()).process_group(0)
    }
}
