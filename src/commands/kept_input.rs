//! A copy of what the program was given on its standard input, so that a later run gets the same.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// Sent to a rank at a time.
const PIECE: u64 = 1 << 20;

pub(super) struct KeptInput {
    pub path: PathBuf,
    file: File,
    /// Nothing more will come.
    pub is_whole: bool,
    /// After this nothing more was written.
    pub error: Option<io::ErrorKind>,
}

impl KeptInput {
    pub fn new(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        Ok(Self { path: path.to_owned(), file, is_whole: false, error: None })
    }

    /// No bytes mean the end.
    pub fn add(&mut self, bytes: &[u8]) {
        self.is_whole |= bytes.is_empty();
        self.error = self.error.or_else(|| self.file.write_all(bytes).err().map(|error| error.kind()));
    }

    /// What has come so far.
    pub fn pieces(&self) -> io::Result<impl Iterator<Item = Vec<u8>> + use<>> {
        let file = File::open(&self.path)?;
        Ok(std::iter::from_fn(move || {
            let mut piece = Vec::new();
            (&file).take(PIECE).read_to_end(&mut piece).is_ok_and(|count| count > 0).then_some(piece)
        }))
    }
}
