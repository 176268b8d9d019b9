//! A trace's directory: its manifest, getting it ready for the ranks, and finishing it.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::assembly::{Assembled, Assembly};
use super::functions::Exclusions;
use super::layout::{BLOCK_WORDS, EXCLUDED_FILE, HEADER_BYTES, VARIABLE};
use super::model::Format;
use super::raw::RawFile;
use super::read_error::ReadError;
use super::replacement::{self, FLOWS, MANIFEST, PARTIAL, RAW, remove_converted, remove_raw};
use crate::debuginfo::open_regular;
use crate::os::OrLog;
use crate::pbs::MAX_RANKS;

const VERSION: u32 = 1;
const MAX_MANIFEST: u64 = 16 << 20;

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

/// A trace that is being made. It holds a lock on its manifest.
pub struct Recording {
    directory: PathBuf,
    file: File,
    manifest: Manifest,
    /// The directory and the locked manifest of an earlier trace, which stays until this one is whole.
    earlier: Option<(PathBuf, File)>,
    /// The user asked for a limit on the size, so reaching it is no failure.
    has_limit: bool,
    /// Why this trace must not replace an earlier one.
    fault: Option<String>,
}

/// What became of a recording. An earlier trace is as it was, except after the first two.
pub enum Finished {
    Placed {
        events: u64,
        gaps: Vec<String>,
    },
    /// It is whole, and the next hpd that opens the directory goes on putting it in the earlier one's place.
    Unplaced(io::Error),
    /// It can be read, but falls short for this reason, and stays beside the earlier one.
    SetAside(String),
    /// The ranks' files stay, for another try.
    Unconverted(io::Error),
    /// No rank wrote anything, and nothing is left.
    Empty(String),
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

/// Creates an empty manifest if there is none. Refuses a directory that has other things and no manifest.
fn lock_manifest(directory: &Path) -> io::Result<File> {
    let path = directory.join(MANIFEST);
    fs::create_dir_all(directory)?;
    if !path.is_file() && fs::read_dir(directory)?.next().is_some() {
        return Err(io::Error::other("it is not empty, and not an earlier trace; name another with -o"));
    }
    let open = || File::options().write(true).create(true).truncate(false).open(&path);
    let file = open().and_then(|file| lock(&file).map(|()| file))?;
    if !replacement::is_under_way(directory) {
        return Ok(file);
    }
    replacement::complete(directory)?;
    open().and_then(|file| lock(&file).map(|()| file))
}

impl Manifest {
    /// `None` if the directory is another tool's. A trace whose hpd was killed is converted first.
    pub fn read(directory: &Path) -> io::Result<Option<Self>> {
        let path = directory.join(MANIFEST);
        if replacement::is_under_way(directory) {
            lock_manifest(directory)?;
        }
        let Some(file) = path.exists().then(|| open_regular(&path)).transpose()? else {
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
        let (directory, file) = (directory.to_owned(), lock_manifest(directory)?);
        let mut recording = Recording { directory, file, manifest, earlier: None, has_limit: false, fault: None };
        recording.convert(Some("hpd was killed, or could not finish the trace itself".to_owned()))?;
        Ok(Some(recording.manifest))
    }
}

/// Where a later run has left a trace that did not replace the one in `directory`.
pub fn partial_trace(directory: &Path) -> Option<PathBuf> {
    Some(directory.join(PARTIAL)).filter(|partial| partial.join(MANIFEST).metadata().is_ok_and(|about| about.len() > 0))
}

/// Gives `add` each sender, receiver and number of bytes. It fails at a line that is not that.
pub(super) fn read_flows(directory: &Path, mut add: impl FnMut(u32, u32, u64) -> Option<()>) -> Result<(), ReadError> {
    let mut lines = io::BufReader::new(open_regular(&directory.join(FLOWS))?);
    loop {
        let mut line = String::new();
        if (&mut lines).take(100).read_line(&mut line)? == 0 {
            return Ok(());
        }
        let mut fields = line.strip_suffix('\n').unwrap_or_default().split(',');
        let mut read =
            || add(fields.next()?.parse().ok()?, fields.next()?.parse().ok()?, fields.next()?.trim().parse().ok()?);
        read().ok_or(ReadError::DamagedFlows)?;
    }
}

impl Recording {
    pub fn claim(tracing: &Tracing) -> io::Result<Self> {
        let (mut directory, mut file, mut earlier) =
            (tracing.directory.clone(), lock_manifest(&tracing.directory)?, None);
        if file.metadata()?.len() > 0 {
            let partial = directory.join(PARTIAL);
            let own = lock_manifest(&partial)
                .map_err(|error| io::Error::other(format!("{PARTIAL}/: {error}; the earlier trace stays")))?;
            (earlier, directory, file) = (Some((directory, file)), partial, own);
        }
        let (format, excluded) = (tracing.format, tracing.excluded.clone());
        let manifest = Manifest { version: VERSION, format, excluded, ..Manifest::default() };
        Ok(Self { directory, file, manifest, earlier, has_limit: tracing.limit.is_some(), fault: None })
    }

    /// Where the ranks are to write.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Where the user wants the trace.
    pub fn destination(&self) -> &Path {
        self.earlier.as_ref().map_or(&self.directory, |(directory, _)| directory)
    }

    pub fn has_earlier(&self) -> bool {
        self.earlier.is_some()
    }

    /// `files` are the programs and their libraries.
    pub fn begin(&mut self, ranks: u32, files: &[PathBuf]) -> io::Result<()> {
        let (raw, excluded) = (self.directory.join(RAW), Exclusions::new(&self.manifest.excluded).keys_in(files));
        self.manifest.ranks = ranks;
        let mut prepare = || {
            self.clear()?;
            fs::create_dir(&raw)?;
            self.save()?;
            fs::write(raw.join(EXCLUDED_FILE), bytemuck::cast_slice(&excluded))
        };
        prepare().inspect_err(|_| {
            self.manifest.ranks = 0;
            // The first error is the one to tell.
            self.clear().or_log("remove the files of a trace that did not begin");
        })
    }

    pub fn has_begun(&self) -> bool {
        self.manifest.ranks > 0
    }

    /// The run was cut short by something other than the job, so an earlier trace is to stay.
    pub fn mark_failed(&mut self, why: &str) {
        self.fault = Some(why.to_owned());
    }

    fn clear(&self) -> io::Result<()> {
        self.file.set_len(0)?;
        remove_converted(&self.directory).and_then(|()| remove_raw(&self.directory))
    }

    /// For a job that never started. A directory that was made for it goes again, unless the user has files in it.
    pub fn abandon(self) {
        if self.file.metadata().is_ok_and(|about| about.len() == 0) {
            fs::remove_file(self.directory.join(MANIFEST))
                .and_then(|()| fs::remove_dir(&self.directory))
                .or_log("remove an empty trace");
        }
    }

    fn assembly(&self) -> Assembly<'_> {
        let Manifest { format, ranks, ref excluded, .. } = self.manifest;
        Assembly {
            directory: &self.directory,
            format,
            size: ranks.clamp(1, MAX_RANKS),
            excluded,
            has_limit: self.has_limit,
        }
    }

    fn save(&mut self) -> io::Result<()> {
        let text = serde_json::to_string_pretty(&self.manifest)? + "\n";
        self.file.rewind()?;
        self.file.write_all(text.as_bytes()).and_then(|()| self.file.set_len(text.len() as u64))
    }

    /// After a failure the raw files stay, for another try.
    fn convert(&mut self, ending: Option<String>) -> io::Result<Assembled> {
        remove_converted(&self.directory)?;
        let assembled = self
            .assembly()
            .run()
            .inspect_err(|_| _ = remove_converted(&self.directory).or_log("remove a trace that is half converted"))?;
        (self.manifest.gaps, self.manifest.is_converted) =
            (assembled.gaps.iter().cloned().chain(ending).collect(), true);
        self.save()?;
        remove_raw(&self.directory).map(|()| assembled)
    }

    /// Why no rank has written anything.
    fn cause_of_emptiness(&self) -> String {
        let block = vec![1; HEADER_BYTES + 8 * BLOCK_WORDS];
        match tempfile::tempfile_in(&self.directory)
            .and_then(|mut probe| probe.write_all(&block))
            .map_err(|error| error.kind())
        {
            Err(cause) => {
                format!("nothing was traced, since {} cannot be written: {cause}", self.destination().display())
            }
            Ok(()) => "nothing was traced: the program did not start or is linked statically, or its node could not \
                       write in the directory"
                .to_owned(),
        }
    }

    /// `ending` says how the job fell short of its end.
    pub fn finish(mut self, ending: Option<String>) -> Finished {
        if RawFile::all_in(&self.directory.join(RAW)).is_ok_and(|files| files.is_empty()) {
            let why = self.cause_of_emptiness();
            // What cannot be removed now goes at the next run.
            self.clear().or_log("remove the raw files");
            self.abandon();
            return Finished::Empty(why);
        }
        let Assembled { events, gaps, loss } = match self.convert(ending) {
            Ok(assembled) => assembled,
            Err(error) => return Finished::Unconverted(error),
        };
        let Some((destination, _lock)) = &self.earlier else { return Finished::Placed { events, gaps } };
        if let Some(why) = self.fault.or(loss) {
            return Finished::SetAside(why);
        } else if let Err(error) = replacement::decide(destination) {
            return Finished::SetAside(format!("cannot store the trace: {error}"));
        }
        replacement::complete(destination).map_or_else(Finished::Unplaced, |()| Finished::Placed { events, gaps })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stored_names_are_kept() {
        crate::os::stored_names::assert_names_are_kept::<super::Manifest>("trace-manifests");
    }
}
