//! A snapshot is a directory: a core for each rank, the recorder that their stacks pass through, and a manifest.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Error, Result, Session};
use crate::debuginfo::open_regular;
use crate::mpi::{RECORDER_IMAGE, recorder_file_name};
use crate::protocol::{Reply, Request, asks};
use crate::pt_set::{IdSet, ProcessId};

const MANIFEST: &str = "snapshot.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    #[serde(default)]
    processes: String,
    #[serde(default)]
    full: bool,
}

/// Fails if `directory` is a snapshot that this release would misread.
pub fn check_snapshot_version(directory: &Path) -> std::result::Result<(), String> {
    let Ok(file) = open_regular(&directory.join(MANIFEST)) else { return Ok(()) };
    match serde_json::from_reader::<_, Manifest>(io::BufReader::new(file.take(16 << 20))) {
        Ok(manifest) if manifest.version > VERSION => Err(format!(
            "{} is a snapshot of format {}, and this hpd reads up to {VERSION}; use a newer one",
            directory.display(),
            manifest.version
        )),
        _ => Ok(()),
    }
}

/// Where a snapshot is put together, beside its final place. Fails if that is taken.
pub fn prepare_snapshot(directory: &Path) -> std::result::Result<tempfile::TempDir, String> {
    let is_free =
        std::fs::read_dir(directory).map_or(directory.symlink_metadata().is_err(), |mut it| it.next().is_none());
    if !is_free {
        return Err(format!("{} exists already; remove it, or choose another name", directory.display()));
    }
    let beside = std::path::absolute(directory)
        .and_then(|path| tempfile::Builder::new().prefix(".hpd-snapshot.").tempdir_in(path.parent().unwrap_or(&path)));
    beside.map_err(|error| format!("cannot make {}: {}", directory.display(), error.kind()))
}

impl Session {
    fn save(&mut self, process: u32, path: &Path, is_full: bool) -> Result<()> {
        let Reply::Save(Some(size)) =
            self.ask(Request::Save(asks::Save { process: ProcessId(process), path: path.to_owned(), is_full }))?
        else {
            return Ok(());
        };
        let failed = |error: io::Error| error.to_string();
        let (file, mut offset) =
            (File::options().write(true).create_new(true).mode(0o600).open(path).map_err(failed)?, 0);
        while let Reply::Fetch(part) = self.ask(Request::Fetch(asks::Fetch { process: ProcessId(process) }))?
            && !part.is_empty()
        {
            // Zeros stay a hole.
            if part.iter().any(|&byte| byte != 0) {
                file.write_all_at(&part, offset).map_err(failed)?;
            }
            offset += part.len() as u64;
        }
        if offset != size {
            return Err(format!("the core of process {process} came incomplete").into());
        }
        Ok(file.set_len(offset).map_err(failed)?)
    }

    /// `directory` appears whole or not at all. Running processes stand still meanwhile, and then go on.
    pub fn snapshot(&mut self, processes: &IdSet, directory: &Path, is_full: bool) -> Result<()> {
        let draft = prepare_snapshot(directory)?;
        let failed =
            |cause: &dyn std::fmt::Display| format!("cannot write {}: {cause}; nothing was saved", directory.display());
        let saved = self.paused(processes, |session| {
            processes.iter().try_for_each(|process| {
                if session.doorbell.is_interrupted() {
                    return Err(Error::Interrupted);
                }
                let path = draft.path().join(format!("rank.{process}.core"));
                session.uninterrupted(|session| session.save(process, &path, is_full))
            })
        });
        saved.map_err(|error| if let Error::Failed(cause) = error { failed(&cause).into() } else { error })?;
        let finish = || {
            let manifest = Manifest { version: VERSION, processes: processes.to_string(), full: is_full };
            std::fs::write(draft.path().join(MANIFEST), serde_json::to_string(&manifest)? + "\n")?;
            std::fs::write(draft.path().join(recorder_file_name()), RECORDER_IMAGE)?;
            std::fs::rename(draft.path(), directory)
        };
        finish().map_err(|error| failed(&error))?;
        _ = draft.keep();
        Ok(())
    }
}
