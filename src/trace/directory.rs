//! A trace's directory: its manifest, getting it ready for the ranks, and finishing it.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::assembly::Assembly;
use super::functions::Exclusions;
use super::layout::{EXCLUDED_FILE, VARIABLE};
use crate::debuginfo::open_regular;
use crate::pbs::MAX_RANKS;

const VERSION: u32 = 1;
const MANIFEST: &str = "hpd-trace.json";
pub(super) const FLOWS: &str = "flows.csv";
pub(super) const RAW: &str = "raw";
const MAX_MANIFEST: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Otf2,
    Otf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tracing {
    /// Absolute.
    pub directory: PathBuf,
    pub format: Format,
    pub excluded: Vec<String>,
    /// In bytes, for what each thread writes.
    pub limit: Option<u64>,
}

/// It marks a directory as a trace of hpd's, and has what the open formats have no place for.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    version: u32,
    pub format: Format,
    excluded: Vec<String>,
    ranks: u32,
    /// Until then there are only the ranks' raw files.
    is_converted: bool,
    /// Each says how the trace falls short of the whole run.
    pub gaps: Vec<String>,
}

/// A trace that is being made. It holds a lock on the manifest.
pub struct Recording {
    directory: PathBuf,
    file: File,
    manifest: Manifest,
    pub replaces_another: bool,
}

impl Tracing {
    /// What tells the tracer in a process to begin.
    pub fn variable(&self, pid: i32, rank: u32, size: u32) -> (std::ffi::OsString, std::ffi::OsString) {
        let mut value = std::ffi::OsString::from(format!("{pid} {rank} {size} {} ", self.limit.unwrap_or(u64::MAX)));
        value.push(self.directory.join(RAW));
        (VARIABLE.to_string_lossy().as_ref().into(), value)
    }
}

fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("a job is being traced there now")),
        // Some cluster file systems have no locks.
        _ => Ok(()),
    }
}

/// Only what a trace is made of goes.
fn remove_trace_files(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let has_our_ending = [".otf", ".otf2", ".def", ".events"].iter().any(|ending| name.ends_with(ending));
        match name.as_str() {
            "trace" => fs::remove_dir_all(entry.path())?,
            _ if name == FLOWS || name.starts_with("trace.") && has_our_ending => fs::remove_file(entry.path())?,
            _ => {}
        }
    }
    Ok(())
}

impl Manifest {
    /// `None` if the directory is another tool's. A trace whose hpd was killed is converted first.
    pub fn read(directory: &Path) -> io::Result<Option<Self>> {
        let path = directory.join(MANIFEST);
        let Some(file) = path.exists().then(|| open_regular(&path).map_err(io::Error::other)).transpose()? else {
            return Ok(None);
        };
        let manifest: Self = serde_json::from_reader(io::BufReader::new(file.take(MAX_MANIFEST)))
            .map_err(|error| io::Error::other(format!("{MANIFEST} is damaged: {error}")))?;
        if manifest.version > VERSION {
            return Err(io::Error::other(format!(
                "it has format version {}, and this hpd reads up to {VERSION}",
                manifest.version
            )));
        } else if manifest.is_converted {
            return Ok(Some(manifest));
        }
        let file = File::options().write(true).open(&path)?;
        lock(&file)?;
        let mut recording = Recording { directory: directory.to_owned(), file, manifest, replaces_another: false };
        recording
            .finish(Some("hpd was killed, or could not finish the trace itself".to_owned()))
            .map(|_| Some(recording.manifest))
    }
}

/// Gives `add` each sender, receiver and number of bytes. It fails at a line that is not that.
pub(super) fn read_flows(directory: &Path, mut add: impl FnMut(u32, u32, u64) -> Option<()>) -> Result<(), String> {
    let mut lines = io::BufReader::new(open_regular(&directory.join(FLOWS))?);
    loop {
        let mut line = String::new();
        if (&mut lines).take(100).read_line(&mut line).map_err(|error| error.to_string())? == 0 {
            return Ok(());
        }
        let mut fields = line.strip_suffix('\n').unwrap_or_default().split(',');
        let mut read =
            || add(fields.next()?.parse().ok()?, fields.next()?.parse().ok()?, fields.next()?.trim().parse().ok()?);
        read().ok_or("it is damaged")?;
    }
}

impl Recording {
    /// Refuses a directory that has anything in it and is not an earlier trace, which stays until `begin`.
    pub fn claim(tracing: &Tracing) -> io::Result<Self> {
        let (directory, path) = (tracing.directory.clone(), tracing.directory.join(MANIFEST));
        fs::create_dir_all(&directory)?;
        if !path.is_file() && fs::read_dir(&directory)?.next().is_some() {
            return Err(io::Error::other("it is not empty, and not an earlier trace; name another with -o"));
        }
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        let manifest = Manifest {
            version: VERSION,
            format: tracing.format,
            excluded: tracing.excluded.clone(),
            ..Manifest::default()
        };
        let replaces_another = file.metadata()?.len() > 0;
        lock(&file).map(|()| Self { directory, file, manifest, replaces_another })
    }

    /// `files` are the programs and their libraries.
    pub fn begin(&mut self, ranks: u32, files: &[PathBuf]) -> io::Result<()> {
        let raw = self.directory.join(RAW);
        self.manifest.ranks = ranks;
        remove_trace_files(&self.directory)?;
        _ = fs::remove_dir_all(&raw);
        self.save()?;
        fs::create_dir(&raw)?;
        fs::write(
            raw.join(EXCLUDED_FILE),
            bytemuck::cast_slice(&Exclusions::new(&self.manifest.excluded).keys_in(files)),
        )
    }

    pub fn has_begun(&self) -> bool {
        self.manifest.ranks > 0
    }

    /// For a job that never started. A directory that was made for it goes again.
    pub fn abandon(self) {
        if self.file.metadata().is_ok_and(|about| about.len() == 0) {
            _ = fs::remove_file(self.directory.join(MANIFEST)).and_then(|()| fs::remove_dir(&self.directory));
        }
    }

    fn assembly(&self) -> Assembly<'_> {
        let Manifest { format, ranks, ref excluded, .. } = self.manifest;
        Assembly { directory: &self.directory, format, size: ranks.clamp(1, MAX_RANKS), excluded }
    }

    fn save(&mut self) -> io::Result<()> {
        let text = serde_json::to_string_pretty(&self.manifest)? + "\n";
        self.file.rewind()?;
        self.file.write_all(text.as_bytes()).and_then(|()| self.file.set_len(text.len() as u64))
    }

    /// Returns the number of events, and the trace's gaps. After a failure the raw files stay, for another try.
    pub fn finish(&mut self, ending: Option<String>) -> io::Result<(u64, Vec<String>)> {
        remove_trace_files(&self.directory)?;
        let (events, gaps) = self.assembly().run().inspect_err(|_| _ = remove_trace_files(&self.directory))?;
        (self.manifest.gaps, self.manifest.is_converted) = (gaps.iter().cloned().chain(ending).collect(), true);
        self.save()?;
        fs::remove_dir_all(self.directory.join(RAW)).map(|()| (events, gaps))
    }
}
