//! A trace's directory: getting it ready for the ranks, and making a trace of what they leave there.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::causality::convert_in_order;
use super::convert::{Converter, Pause, Registry};
use super::functions::Exclusions;
use super::layout::{EXCLUDED_FILE, VARIABLE, stop};
use super::model::{Definitions, Location};
use super::output::EventWriter;
use super::raw::RawFile;
use super::{otf1, otf2};
use crate::debuginfo::open_regular;
use crate::parallel;
use crate::pbs::MAX_RANKS;
use crate::pt_set::IdSet;

const VERSION: u32 = 1;
const MANIFEST: &str = "hpd-trace.json";
const FLOWS: &str = "flows.csv";
const RAW: &str = "raw";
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

    fn save(&mut self) -> io::Result<()> {
        let text = serde_json::to_string_pretty(&self.manifest)? + "\n";
        self.file.rewind()?;
        self.file.write_all(text.as_bytes()).and_then(|()| self.file.set_len(text.len() as u64))
    }

    /// Returns the number of events, and the trace's gaps. After a failure the raw files stay, for another try.
    pub fn finish(&mut self, ending: Option<String>) -> io::Result<(u64, Vec<String>)> {
        remove_trace_files(&self.directory)?;
        let (events, gaps) = self.convert().inspect_err(|_| _ = remove_trace_files(&self.directory))?;
        (self.manifest.gaps, self.manifest.is_converted) = (gaps.iter().cloned().chain(ending).collect(), true);
        self.save()?;
        fs::remove_dir_all(self.directory.join(RAW)).map(|()| (events, gaps))
    }

    fn writer(&self, id: u64) -> Box<dyn EventWriter> {
        match self.manifest.format {
            Format::Otf2 => Box::new(otf2::Writer::new(&self.directory, id)),
            Format::Otf => Box::new(otf1::Writer::new(&self.directory, id)),
        }
    }

    fn convert(&self) -> io::Result<(u64, Vec<String>)> {
        let (size, mut files) = (self.manifest.ranks.clamp(1, MAX_RANKS), RawFile::all_in(&self.directory.join(RAW))?);
        files.retain(|file| file.rank < size);
        let offsets: HashMap<u64, i64> =
            files.iter().filter(|it| it.header.offset != 0).map(|it| (it.header.clock, it.header.offset)).collect();
        let start_of = |file: &RawFile| {
            i128::from(file.header.start) + i128::from(offsets.get(&file.header.clock).copied().unwrap_or(0))
        };
        let origin = files.iter().map(start_of).min().unwrap_or(0);
        let exclusions = Exclusions::new(&self.manifest.excluded);
        let registry = Mutex::new(Registry { exclusions, size, ..Registry::default() });
        (self.manifest.format == Format::Otf2).then(|| fs::create_dir(self.directory.join("trace"))).transpose()?;

        // A rank's main thread has the rank for its id, whether or not it left a file.
        let mut definitions = Definitions {
            ticks_per_second: 1_000_000_000,
            hosts: vec!["unknown".to_owned(); size as usize],
            ..Definitions::default()
        };
        definitions.locations.extend((0..size).map(|rank| Location { id: rank.into(), rank, thread: 0, events: 0 }));
        let mut work = Vec::new();
        for (thread, file) in files.chunk_by(|a, b| a.rank == b.rank).flat_map(|own| (0..).zip(own)) {
            let id = if thread == 0 { file.rank.into() } else { definitions.locations.len() as u64 };
            definitions.locations.extend((thread > 0).then_some(Location { id, rank: file.rank, thread, events: 0 }));
            definitions.hosts[file.rank as usize] = file.host();
            work.push((id, file));
        }
        let open = |&(id, file): &(u64, &RawFile)| {
            Converter::new(file.clone(), (start_of(file) - origin) as u64, &registry, self.writer(id))
        };
        let close =
            |mut it: Converter<'_>| io::Result::Ok((it.writer.finish()?, it.written_time, it.is_damaged, it.flows));
        let results = if files.iter().all(|file| file.header.clock == files[0].header.clock) {
            parallel::map(&work, 1, |item| {
                let mut converter = open(item);
                while !matches!(converter.advance(None)?, Pause::AtEnd) {}
                close(converter)
            })
        } else {
            let mut converters: Vec<_> = work.iter().map(open).collect();
            convert_in_order(&mut converters)?;
            converters.into_iter().map(close).collect()
        };

        let (mut gaps, mut flows) =
            (BTreeMap::<&str, IdSet>::new(), io::BufWriter::new(File::create(self.directory.join(FLOWS))?));
        for (&(id, file), result) in work.iter().zip(results) {
            let ((events, is_cut_short), end, is_damaged, own_flows) = result?;
            (definitions.locations[id as usize].events, definitions.length) = (events, definitions.length.max(end));
            own_flows.iter().try_for_each(|(to, bytes)| writeln!(flows, "{},{to},{bytes}", file.rank))?;
            let faults = [
                (
                    file.header.stop == stop::DISK,
                    "tracing stopped early, since the disk was nearly full or could not be written",
                ),
                (
                    file.header.stop == stop::SIZE || is_cut_short,
                    "tracing stopped early, at the limit on a file's size",
                ),
                (file.header.stop == stop::MEMORY, "tracing stopped early, at the limit on the tracer's memory"),
                (
                    file.header.has_strange_communicator != 0,
                    "messages in communicators that hpd did not see made are missing",
                ),
                (is_damaged, "some of what the rank wrote is damaged"),
            ];
            faults.iter().filter(|fault| fault.0).for_each(|fault| gaps.entry(fault.1).or_default().insert(file.rank));
        }
        flows.flush()?;
        for rank in IdSet::range(0, size - 1).difference(&files.iter().map(|file| file.rank).collect()).iter() {
            let why =
                "nothing was traced: the program is linked statically, or its node could not write in the directory";
            gaps.entry(why).or_default().insert(rank);
            self.writer(rank.into()).finish()?;
        }
        let registry = registry.into_inner().unwrap_or_else(PoisonError::into_inner);
        (definitions.regions, definitions.files, definitions.communicators) =
            (registry.regions.values, registry.files.values, registry.communicators);
        match self.manifest.format {
            Format::Otf2 => otf2::write_definitions(&self.directory, &definitions)?,
            Format::Otf => otf1::write_definitions(&self.directory, &definitions)?,
        }
        let gaps = gaps.into_iter().map(|(why, ranks)| format!("in {ranks} {why}"));
        Ok((definitions.locations.iter().map(|location| location.events).sum(), gaps.collect()))
    }
}
