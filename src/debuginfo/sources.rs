//! Finds and reads source files.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::SourceLine;
use super::module::open_regular;
use crate::os::text::Lines;

const MAX_SOURCE_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("the source file {0} is missing; set SOURCE_PATH to the directory that has it")]
    Missing(String),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{} is larger than {MAX_SOURCE_BYTES} bytes, the most that hpd lists", .0.display())]
    TooLarge(PathBuf),
}

pub struct SourceFile {
    pub path: PathBuf,
    pub lines: Vec<String>,
    pub modified: Option<SystemTime>,
}

/// Keeps the last file read, since stepping shows one file over and over.
#[derive(Default)]
pub struct Sources(Option<Rc<SourceFile>>);

impl Sources {
    /// The text of one line, if its file can be read.
    pub fn line(&mut self, line: &SourceLine, directories: &[PathBuf]) -> Option<String> {
        self.open(&line.path, directories).ok()?.lines.get(line.line.checked_sub(1)? as usize).cloned()
    }

    /// `recorded` is the path in the debug information. In each of `directories`, any tail of it will do.
    pub fn find(recorded: &str, directories: &[PathBuf]) -> Option<PathBuf> {
        let parts: Vec<_> = Path::new(recorded).iter().filter(|part| *part != "/").collect();
        let tails = |directory: &PathBuf| {
            (0..parts.len())
                .map(|skipped| parts[skipped..].iter().fold(directory.clone(), |path, part| path.join(part)))
                .collect::<Vec<_>>()
        };
        directories.iter().flat_map(tails).chain([recorded.into()]).find(|path| path.is_file())
    }

    /// Reads what `find` gives.
    pub fn open(&mut self, recorded: &str, directories: &[PathBuf]) -> Result<Rc<SourceFile>, SourceError> {
        let path = Self::find(recorded, directories).ok_or_else(|| SourceError::Missing(recorded.to_owned()))?;
        let modified = path.metadata().and_then(|about| about.modified()).ok();
        if let Some(last) = self.0.as_ref().filter(|last| last.path == path && last.modified == modified) {
            return Ok(last.clone());
        }
        let mut bytes = Vec::new();
        let read = open_regular(&path).and_then(|file| file.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|cause| SourceError::Unreadable { path: path.clone(), cause })?;
        if bytes.len() as u64 > MAX_SOURCE_BYTES {
            return Err(SourceError::TooLarge(path));
        }
        let lines = Lines::new(&bytes[..], usize::MAX).flatten().map(|line| line.trim_ascii_end().to_owned()).collect();
        Ok(self.0.insert(Rc::new(SourceFile { path, lines, modified })).clone())
    }
}
