//! `recording.json`, which says what was run and how that ended. It is a stored format.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};

use super::error::RecordingError;
use super::layout::VERSION;
use crate::debuginfo::{Module, open_regular};
use crate::os::{replace_file, text};
use crate::pbs::MAX_RANKS;

pub(super) const NAME: &str = "recording.json";
const MAX_BYTES: u64 = 256 << 20;
/// They change what a program computes, and hold no secret. No other variable is recorded.
const KEPT_VARIABLES: [&str; 9] = [
    "OMP_NUM_THREADS",
    "OMP_SCHEDULE",
    "OMP_DYNAMIC",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PYTHONHASHSEED",
    "LANG",
    "LC_ALL",
    "TZ",
];

/// A word of a command, or a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Text(String),
    /// It is not UTF-8.
    Bytes(Vec<u8>),
}

impl From<OsString> for Word {
    fn from(word: OsString) -> Self {
        word.into_string().map_or_else(|word| Self::Bytes(word.into_vec()), Self::Text)
    }
}

impl From<Word> for OsString {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text.into(),
            Word::Bytes(bytes) => Self::from_vec(bytes),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    version: u64,
    /// As it would follow `hpd check`.
    pub job: Vec<Word>,
    pub directory: Word,
    pub environment: BTreeMap<String, String>,
    /// It ran with `--sync`.
    pub sync: bool,
    /// The first job of a comparison has made it, and `job` is the second.
    pub is_of_other_job: bool,
    pub ranks: u32,
    pub seed: Option<u64>,
    /// Of the programs and their libraries, by path.
    pub build_ids: BTreeMap<String, String>,
    /// It is missing if hpd was killed.
    pub end: Option<End>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    /// As in the JSON report.
    pub verdict: String,
    /// The length and the CRC-32 of each file.
    pub files: BTreeMap<String, (u64, u32)>,
}

fn build_id(path: &Path) -> Option<String> {
    Module::open(path, path).ok()?.build_id().map(hex::encode)
}

impl Manifest {
    /// For a job that is about to run here.
    pub fn new(job: Vec<OsString>, sync: bool) -> io::Result<Self> {
        let value = |name: &&str| Some(((*name).to_owned(), std::env::var(name).ok()?));
        Ok(Self {
            version: VERSION,
            job: job.into_iter().map(Word::from).collect(),
            directory: std::env::current_dir()?.into_os_string().into(),
            environment: KEPT_VARIABLES.iter().filter_map(value).collect(),
            sync,
            is_of_other_job: false,
            ranks: 0,
            seed: None,
            build_ids: BTreeMap::new(),
            end: None,
        })
    }

    pub fn note_builds(&mut self, files: &[PathBuf]) {
        self.build_ids = files.iter().filter_map(|path| Some((path.display().to_string(), build_id(path)?))).collect();
    }

    /// The names of those among `files` that have another build id than they had.
    pub fn rebuilt(&self, files: &[PathBuf]) -> Vec<String> {
        let name = |path: &Path| path.file_name().map(|name| name.display().to_string());
        let has_changed = |path: &&PathBuf| {
            let mut recorded = self.build_ids.iter().filter(|(own, _)| name(own.as_ref()) == name(path)).peekable();
            let now = recorded.peek().and_then(|_| build_id(path));
            now.is_some_and(|now| recorded.all(|(_, id)| *id != now))
        };
        files.iter().filter(has_changed).filter_map(|path| name(path)).collect()
    }

    pub fn verdict(&self) -> Option<&str> {
        self.end.as_ref().map(|end| end.verdict.as_str())
    }

    pub(super) fn write(&self, directory: &Path) -> io::Result<()> {
        let text = serde_json::to_string_pretty(self)? + "\n";
        replace_file(&directory.join(NAME), OFlag::empty(), |out| out.write_all(text.as_bytes()))
    }

    pub fn read(directory: &Path) -> Result<Self, RecordingError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let (path, mut bytes) = (directory.join(NAME), Vec::new());
        let read = open_regular(&path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
        read.map_err(|error| {
            let cause = match (directory.metadata(), error.kind()) {
                (Err(error), _) if error.kind() == io::ErrorKind::NotFound => "there is no such directory".to_owned(),
                (Err(error), _) => error.kind().to_string(),
                (Ok(about), _) if !about.is_dir() => "it is not a directory".to_owned(),
                (_, io::ErrorKind::NotFound) => format!("it has no {NAME}"),
                (_, kind) => format!("cannot read its {NAME}: {kind}"),
            };
            RecordingError::NotARecording(directory.to_owned(), cause)
        })?;
        let damaged = |why: String| RecordingError::Damaged(path.clone(), why);
        let (text, unreadable) = (text::decode(&bytes), |error| damaged(format!("cannot be read: {error}")));
        let Versioned { version } = serde_json::from_str(&text).map_err(unreadable)?;
        if version > VERSION {
            return Err(RecordingError::TooNew(directory.to_owned(), version));
        }
        let mut manifest: Self = serde_json::from_str(&text).map_err(unreadable)?;
        manifest.environment.retain(|name, value| KEPT_VARIABLES.contains(&name.as_str()) && !value.contains('\0'));
        match manifest.ranks {
            0 => Err(RecordingError::NotARecording(directory.to_owned(), "its job never started".to_owned())),
            1..=MAX_RANKS => Ok(manifest),
            _ => Err(damaged("has an impossible number of ranks".to_owned())),
        }
    }
}
