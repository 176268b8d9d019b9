//! How a front end finds a job that was started with `--keep`: by a record that the job process keeps locked.
//!
//! The record, and the first message on its socket, are the only things that two builds of hpd exchange.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{receive, secure};
use crate::mpi::state_directory;
use crate::os::OrLog;
use crate::os::{connect, host_name, listen};

const VERSION: u32 = 1;
const MAX_RECORD: u64 = 1 << 16;
const MAX_NAME: usize = 64;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub name: String,
    pub host: String,
    /// Of the job process.
    pub pid: u32,
    pub socket: String,
    pub build: String,
}

/// Holds a name. Dropping it removes the record; a job process that is killed leaves it unlocked.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

#[derive(Debug, thiserror::Error)]
#[error("a name has up to {MAX_NAME} letters, digits, and after the first also - and .")]
pub struct BadName;

pub fn check_name(name: &str) -> Result<String, BadName> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) && !name.starts_with(['-', '.']);
    match is_plain && (1..=MAX_NAME).contains(&name.len()) {
        true => Ok(name.to_owned()),
        false => Err(BadName),
    }
}

fn directory() -> io::Result<PathBuf> {
    state_directory().map(|state| state.join("kept")).ok_or_else(|| io::Error::other("there is no home directory"))
}

/// `None` if its job has ended. Only its own host removes it, since a lock may not show on another.
fn read(path: &Path) -> Option<Record> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    let record: Option<Record> = serde_json::from_reader(io::BufReader::new((&file).take(MAX_RECORD))).ok();
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => record,
        Ok(()) if record.is_none_or(|record| record.host == host_name()) => std::fs::remove_file(path).ok().and(None),
        _ => None,
    }
}

/// By name, and then by host.
pub fn all() -> Vec<Record> {
    let entries = directory().and_then(std::fs::read_dir).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "json"));
    let mut records: Vec<Record> = paths.filter_map(|path| read(&path)).collect();
    records.sort_by(|a, b| (&a.name, &a.host).cmp(&(&b.name, &b.host)));
    records
}

/// A name belongs to one job on each host.
pub fn claim(name: &str) -> io::Result<(Claim, UnixListener)> {
    let ((listener, socket), host, directory) = (listen()?, host_name(), directory()?);
    let path = directory.join(format!("{name}.{:08x}.json", crc32fast::hash(host.as_bytes())));
    let (pid, build) = (std::process::id(), secure::build().to_owned());
    let record = Record { version: VERSION, name: name.to_owned(), host, pid, socket, build };
    let publish = || {
        DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        let mut draft = tempfile::NamedTempFile::new_in(&directory)?;
        draft.as_file().try_lock()?;
        draft.write_all(&serde_json::to_vec(&record)?)?;
        read(&path);
        Ok(draft.persist_noclobber(&path)?)
    };
    let lock = publish().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists if path.exists() => {
            io::Error::other(format!("a job is already kept as {name}; choose another name, or use hpd resume {name}"))
        }
        _ => io::Error::other(format!("cannot keep the job in {}: {error}; set XDG_STATE_HOME", directory.display())),
    })?;
    listener.set_nonblocking(false)?;
    Ok((Claim { path, _lock: lock }, listener))
}

impl Drop for Claim {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).or_log("remove the record of a kept job");
    }
}

impl Record {
    /// With the job's own words on whether a front end is in charge.
    pub fn call(&self) -> io::Result<(UnixStream, String)> {
        let link = connect(&self.socket)?;
        link.set_read_timeout(Some(PATIENCE))?;
        let standing = receive(&link)?;
        link.set_read_timeout(None)?;
        Ok((link, standing))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stored_names_are_kept() {
        crate::os::stored_names::assert_names_are_kept::<super::Record>("kept-records");
    }
}
