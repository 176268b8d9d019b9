//! A recording's directory: making it, sealing it when the job has ended, and checking it before a replay.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::error::RecordingError;
use super::layout::{Header, seen, suffix};
use super::manifest::{self, End, Manifest};
use super::rank_files::RankFile;
use super::settings::{Mode, Replay};
use crate::mpi::recorder::state_directory;
use crate::os::OrLog;
use crate::pt_set::IdSet;

/// What rank 0 was given on its standard input.
const INPUT: &str = "input";
const LATEST: &str = "latest";

type Result<T> = std::result::Result<T, RecordingError>;

fn recordings() -> Option<PathBuf> {
    Some(state_directory()?.join("recordings"))
}

/// A recording holds the program's input and random numbers.
fn make_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// A new one under hpd's state, which on a cluster every node sees. It goes when it is dropped.
pub fn scratch_directory() -> Result<tempfile::TempDir> {
    let all = recordings().ok_or(RecordingError::NoHome)?;
    // In UTC, so that the names sort by age, and no job waits for the search of the time zones.
    let prefix = jiff::Timestamp::now().strftime("%Y-%m-%d-%H%M%SZ-").to_string();
    let made = make_private(&all).and_then(|()| tempfile::Builder::new().prefix(&prefix).tempdir_in(&all));
    made.map_err(|error| RecordingError::Unwritable(all, error))
}

/// The last one that was begun, wherever it is.
pub fn latest() -> Result<PathBuf> {
    recordings().and_then(|all| fs::read_link(all.join(LATEST)).ok()).ok_or(RecordingError::NoneYet)
}

/// What the headers of the ranks' calls say.
#[derive(Default)]
pub struct Contents {
    pub bytes: u64,
    /// Another run may differ, so only a replay repeats this one.
    pub has_choices: bool,
    /// The ranks that have made an MPI call.
    pub callers: IdSet,
    /// Each says what the recording cannot make the same again.
    pub gaps: Vec<String>,
}

impl Contents {
    fn of(headers: &[(RankFile, Header)]) -> Self {
        let with = |test: &dyn Fn(&RankFile, &Header) -> bool| -> IdSet {
            let calls = headers.iter().filter(|(file, _)| file.suffix == suffix::CALLS);
            calls.filter(|(file, header)| test(file, header)).map(|(file, _)| file.rank).collect()
        };
        let having = |bit: u64| with(&|_, header| header.seen & bit != 0);
        let gaps = [
            (with(&|file, header| file.thread > 0 && header.steps > 0), "calls MPI from several threads, whose order"),
            (having(seen::ONE_SIDED), "makes one-sided accesses, whose order"),
            (having(seen::UNTOLD_SOURCE), "has an MPI_Isendrecv from any source, whose source"),
            (having(seen::OTHER_JOB), "talks to processes outside MPI_COMM_WORLD, whose run"),
        ];
        let gaps = gaps.into_iter().filter(|(ranks, _)| !ranks.is_empty());
        Self {
            bytes: headers.iter().map(|(_, header)| header.length + size_of::<Header>() as u64).sum(),
            has_choices: headers.iter().any(|(file, it)| it.seen & seen::CHOICE != 0 || file.suffix == suffix::INPUTS),
            callers: with(&|_, header| header.steps > 0),
            gaps: gaps.map(|(ranks, what)| format!("{ranks} {what} is not recorded; a replay may differ")).collect(),
        }
    }
}

/// A recording that is being made.
pub struct Draft {
    directory: PathBuf,
    pub manifest: Manifest,
    /// It was not there before.
    is_new: bool,
}

impl Draft {
    /// With no `directory`, it makes one under hpd's state.
    pub fn claim(directory: Option<&Path>, manifest: Manifest) -> Result<Self> {
        let (directory, is_new) = match directory {
            Some(directory) => (directory.to_owned(), !directory.exists()),
            None => (scratch_directory()?.keep(), true),
        };
        let unwritable = |error| RecordingError::Unwritable(directory.clone(), error);
        if make_private(&directory).and_then(|()| directory.read_dir()).map_err(unwritable)?.next().is_some() {
            return Err(RecordingError::NotEmpty(directory));
        }
        // Of two that find it empty at once, only one can make this.
        File::create_new(directory.join(INPUT)).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => RecordingError::NotEmpty(directory.clone()),
            _ => unwritable(error),
        })?;
        Ok(Self { directory, manifest, is_new })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn input(&self) -> PathBuf {
        self.directory.join(INPUT)
    }

    fn unwritable(&self, error: io::Error) -> RecordingError {
        RecordingError::Unwritable(self.directory.clone(), error)
    }

    fn remove_rank_files(&self, is_meant: impl Fn(&RankFile) -> bool) -> io::Result<()> {
        RankFile::all_in(&self.directory)?.into_iter().filter(is_meant).try_for_each(|file| fs::remove_file(file.path))
    }

    /// Call it before each run. From then on the directory can be replayed, whatever becomes of hpd.
    pub fn begin(&self) -> Result<()> {
        let begun = self.remove_rank_files(|_| true).and_then(|()| self.manifest.write(&self.directory));
        begun.map_err(|error| self.unwritable(error))
    }

    /// Makes it the one that `hpd replay` opens by default.
    pub fn make_latest(&self) {
        let link = |all: PathBuf| {
            make_private(&all)?;
            let made =
                tempfile::Builder::new().make_in(&all, |path| std::os::unix::fs::symlink(&self.directory, path))?;
            made.persist(all.join(LATEST)).map_err(io::Error::from)
        };
        recordings().map(|all| link(all).or_log("note the latest recording"));
    }

    pub fn drop_sent(&self) -> Result<()> {
        self.remove_rank_files(|file| file.suffix == suffix::SENT).map_err(|error| self.unwritable(error))
    }

    /// Call it once no rank is left. If it fails, the recording is still whole, and only lacks its checksums.
    pub fn seal(&mut self, verdict: &str) -> Result<Contents> {
        let (mut files, mut headers) = (BTreeMap::new(), Vec::new());
        for file in RankFile::all_in(&self.directory).map_err(|error| self.unwritable(error))? {
            let header = file.header()?;
            file.trim(&header).map_err(|error| self.unwritable(error))?;
            files.insert(file.name.clone(), file.checksum()?);
            headers.push((file, header));
        }
        self.manifest.end = Some(End { verdict: verdict.to_owned(), files });
        self.manifest.write(&self.directory).map_err(|error| self.unwritable(error))?;
        let contents = Contents::of(&headers);
        Ok(Contents { bytes: contents.bytes + self.input().metadata().map_or(0, |it| it.len()), ..contents })
    }

    /// Removes what it has made.
    pub fn abandon(self) {
        let remove = || {
            self.remove_rank_files(|_| true)?;
            let present = [INPUT, manifest::NAME].map(|name| self.directory.join(name));
            present.iter().filter(|path| path.exists()).try_for_each(fs::remove_file)?;
            if self.is_new { fs::remove_dir(&self.directory) } else { Ok(()) }
        };
        remove().or_log("remove a recording");
    }
}

/// A recording that is to be replayed.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Recorded {
    pub directory: PathBuf,
    /// The rank that is to run without the others.
    pub alone: Option<u32>,
}

impl Recorded {
    /// The words that the lone rank was started with.
    pub fn command_of(&self, rank: u32, manifest: &Manifest) -> Result<Vec<OsString>> {
        if rank >= manifest.ranks {
            return Err(RecordingError::NoSuchRank { rank, size: manifest.ranks });
        }
        let name = format!("{rank}.0.{}", suffix::DATA);
        let is_listed = manifest.end.as_ref().is_some_and(|end| end.files.contains_key(&name));
        let file = RankFile::named(&self.directory, &name).filter(|file| is_listed || file.path.exists());
        file.ok_or(RecordingError::NoData(rank))?.command()
    }

    /// Reads every file that the replay needs.
    pub fn check(&self, manifest: &Manifest) -> Result<Contents> {
        let files = match &manifest.end {
            Some(end) => end.files.keys().filter_map(|name| RankFile::named(&self.directory, name)).collect(),
            None => RankFile::all_in(&self.directory)
                .map_err(|error| RecordingError::NotARecording(self.directory.clone(), error.kind().to_string()))?,
        };
        let is_needed = |file: &RankFile| self.alone.map_or(file.suffix != suffix::DATA, |rank| rank == file.rank);
        let checked = files.into_iter().filter(is_needed).map(|file| {
            let header = file.header()?;
            match manifest.end.as_ref().and_then(|end| end.files.get(&file.name)) {
                Some(sealed) if *sealed != file.checksum()? => Err(file.damaged("has changed since it was recorded")),
                _ => Ok((file, header)),
            }
        });
        if !self.input().is_file() {
            return Err(RecordingError::Damaged(self.input(), "is missing".to_owned()));
        }
        Ok(Contents::of(&checked.collect::<Result<Vec<_>>>()?))
    }

    pub fn input(&self) -> PathBuf {
        self.directory.join(INPUT)
    }

    pub fn replay(&self, manifest: &Manifest) -> Replay {
        let mode = match self.alone {
            Some(rank) => Mode::Alone { rank, size: manifest.ranks },
            None => Mode::Follow {
                runs_on: manifest.verdict() == Some("deadlock"),
                is_of_other_job: manifest.is_of_other_job,
            },
        };
        Replay {
            environment: manifest.environment.clone().into_iter().collect(),
            ..Replay::new(self.directory.clone(), mode)
        }
    }
}
