//! Files that commands and their responses are appended to.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub(super) struct Log {
    pub path: PathBuf,
    file: File,
    pub takes_input: bool,
    pub takes_output: bool,
    pub is_quiet: bool,
}

#[derive(Default)]
pub(super) struct Logs {
    pub open: Vec<Log>,
    /// About logs that were closed because they could not be written.
    pub complaints: Vec<String>,
}

impl Logs {
    pub fn start(&mut self, path: &Path, takes_input: bool, takes_output: bool, is_quiet: bool) -> std::io::Result<()> {
        // Without blocking, in case it is a pipe that nobody reads.
        let file = File::options().append(true).create(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        self.stop(path);
        self.open.push(Log { path: path.to_owned(), file, takes_input, takes_output, is_quiet });
        Ok(())
    }

    /// Returns whether it was open.
    pub fn stop(&mut self, path: &Path) -> bool {
        let is_same = |log: &mut Log| {
            log.path == path || log.path.canonicalize().is_ok_and(|own| path.canonicalize().ok() == Some(own))
        };
        self.open.extract_if(.., is_same).count() > 0
    }

    pub fn is_quiet(&self) -> bool {
        self.open.iter().any(|log| log.is_quiet)
    }

    pub fn response(&mut self, text: &[u8]) {
        self.append(text, |log| log.takes_output);
    }

    /// For a log that has the responses too, before they come.
    pub fn command_begins(&mut self, prompt: &str, line: &str) {
        self.append(format!("{prompt}{line}\n").as_bytes(), |log| log.takes_input && log.takes_output);
    }

    /// For a log that is to be replayed, where a command that failed would stop the replay.
    pub fn command_ended(&mut self, command: &str, has_failed: bool) {
        self.append(format!("{}{command}\n", if has_failed { "# failed: " } else { "" }).as_bytes(), |log| {
            !log.takes_output
        });
    }

    fn append(&mut self, text: &[u8], is_wanted: impl Fn(&Log) -> bool) {
        self.open.retain_mut(|log| {
            let written = if is_wanted(log) { log.file.write_all(text) } else { Ok(()) };
            written
                .map_err(|error| {
                    self.complaints.push(format!("cannot write {}, so that log is closed: {error}", log.path.display()))
                })
                .is_ok()
        });
    }
}
