//! A file that grows by whole pieces, and is open only while it does, since a job may have more threads than we may
//! have open files.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::model::Sink;

pub(super) struct Output {
    path: PathBuf,
    pub length: u64,
    /// After one, nothing more is added.
    pub failure: Option<io::Error>,
}

/// How many events a location's file has, and whether a limit on its size has cut it short.
pub(super) type Written = (u64, bool);

pub(super) trait EventWriter: Sink + Send {
    fn finish(&mut self) -> io::Result<Written>;
}

impl Output {
    pub fn new(path: PathBuf) -> Self {
        Self { path, length: 0, failure: None }
    }

    /// The file then ends with `bytes`.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        file.write_all_at(bytes, offset).and_then(|()| file.set_len(offset + bytes.len() as u64))
    }

    /// Returns whether it has.
    pub fn append(&mut self, bytes: &[u8]) -> bool {
        self.failure = self.failure.take().or_else(|| self.write_at(self.length, bytes).err());
        self.length += if self.failure.is_none() { bytes.len() as u64 } else { 0 };
        self.failure.is_none()
    }

    /// Whether `ulimit -f` has stopped it. Any other failure is an error.
    pub fn is_cut_short(&mut self) -> io::Result<bool> {
        self.failure
            .take()
            .map_or(Ok(false), |error| if error.kind() == io::ErrorKind::FileTooLarge { Ok(true) } else { Err(error) })
    }
}
