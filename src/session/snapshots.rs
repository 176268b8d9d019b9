//! A snapshot is a directory: a core for each rank, the libraries of hpd that their stacks pass through, and a manifest.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::operation::{Lock, Operation, ReadProgress};
use crate::debuginfo::open_regular;
use crate::mpi::Preload;
use crate::protocol::{Fault, asks};
use crate::pt_set::{IdSet, ProcessId};

const MANIFEST: &str = "snapshot.json";
/// Version 2 may have findings, the heap checker's tables, sanitizers' reports and Python's exceptions. Without them a
/// snapshot is of version 1.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    #[serde(default)]
    processes: String,
    #[serde(default)]
    full: bool,
}

/// Fails if `directory` is a snapshot that this release would misread.
pub(super) fn check_snapshot_version(directory: &Path) -> Result<()> {
    let Ok(file) = open_regular(&directory.join(MANIFEST)) else { return Ok(()) };
    match serde_json::from_reader::<_, Manifest>(io::BufReader::new(file.take(16 << 20))) {
        Ok(manifest) if manifest.version > VERSION => Err(Error::Core(format!(
            "{} is a snapshot of format {}, and this hpd reads up to {VERSION}; use a newer one",
            directory.display(),
            manifest.version
        ))),
        _ => Ok(()),
    }
}

/// Where a snapshot is put together, beside its final place. Fails if that is taken.
pub fn prepare_snapshot(directory: &Path) -> Result<tempfile::TempDir> {
    let is_free =
        std::fs::read_dir(directory).map_or(directory.symlink_metadata().is_err(), |mut it| it.next().is_none());
    if !is_free {
        return Err(Error::Io(format!("{} exists already; remove it, or choose another name", directory.display())));
    }
    let beside = std::path::absolute(directory)
        .and_then(|path| tempfile::Builder::new().prefix(".hpd-snapshot.").tempdir_in(path.parent().unwrap_or(&path)));
    beside.map_err(|error| Error::Io(format!("cannot make {}: {}", directory.display(), error.kind())))
}

impl Operation {
    async fn save(&self, process: ProcessId, path: &Path, is_full: bool) -> Result<()> {
        let Some(size) = self.ask(asks::Save { process, path: path.to_owned(), is_full }).await? else { return Ok(()) };
        let file = File::options().write(true).create_new(true).mode(0o600).open(path).map_err(Error::io)?;
        self.fetch_file(process, size, &file).await
    }

    /// Appends the file of `size` bytes that the node of `process` keeps for fetching.
    pub(super) async fn fetch_file(&self, process: ProcessId, size: u64, file: &File) -> Result<()> {
        let (start, mut done) = (file.metadata().map_err(Error::io)?.len(), 0);
        while let part = self.ask(asks::Fetch { process }).await?
            && !part.is_empty()
        {
            // Zeros stay a hole.
            if part.iter().any(|&byte| byte != 0) {
                file.write_all_at(&part, start + done).map_err(Error::io)?;
            }
            done += part.len() as u64;
            if done < size {
                self.set_progress(ReadProgress { done, total: size });
            }
        }
        if done != size {
            return Err(Error::Io(format!("what process {process} gave came incomplete")));
        }
        file.set_len(start + size).map_err(Error::io)
    }

    /// `directory` appears whole or not at all. Running processes stand still meanwhile, and then go on.
    pub async fn snapshot(&self, processes: &IdSet, directory: &Path, is_full: bool) -> Result<()> {
        // Another node keeps one core file at a time for fetching.
        let _lock = self.lock(Lock::Jobs).await?;
        let mut draft = prepare_snapshot(directory)?;
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Io(format!("cannot write {}: {cause}; nothing was saved", directory.display()))
        };
        let processes = &processes.intersection(&self.session().table().live());
        let save_all = async |paused: &Self| {
            for process in processes.process_ids() {
                if paused.is_cancelled() {
                    return Err(Error::Interrupted);
                }
                let path = draft.path().join(format!("rank.{process}.core"));
                paused.uninterrupted().save(process, &path, is_full).await.map_err(|error| failed(&error))?;
            }
            Ok(())
        };
        self.paused(processes, save_all).await?;
        let finish = || {
            let checker = self.session().policy.checks.memory.map(|_| Preload::HeapChecker);
            let is_strict = self.session().policy.checks.is_strict;
            let replays = self.session().replaying.has_replayer;
            let has_report = self
                .session()
                .failures()
                .iter()
                .any(|it| matches!(it.1.fault, Fault::Sanitizer(_) | Fault::Exception(_)));
            let version = if checker.is_some() || is_strict || replays || has_report { VERSION } else { 1 };
            let manifest = Manifest { version, processes: processes.to_string(), full: is_full };
            std::fs::write(draft.path().join(MANIFEST), serde_json::to_string(&manifest)? + "\n")?;
            for library in [Preload::recorder(false, is_strict, replays)]
                .into_iter()
                .chain(checker)
                .chain((is_strict || replays).then_some(Preload::BlockSizes))
            {
                std::fs::write(draft.path().join(library.file_name()), library.image())?;
            }
            std::fs::rename(draft.path(), directory)
        };
        finish().map_err(|error| failed(&error))?;
        draft.disable_cleanup(true);
        Ok(())
    }
}
