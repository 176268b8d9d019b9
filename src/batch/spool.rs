//! The files that make a job outlast the server. Each is replaced whole, and is on the disk before anyone is told.
//!
//! A job runs once because the server stores it as running before it starts a MOM, which inherits a lock and marks
//! the job as started before it does anything else. Once the lock is free, those marks tell what became of the job.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::job::{Ending, Job};
use crate::os::OrLog;
use crate::pbs::{Home, VirtualNode};

const VERSION: u32 = 1;
const SETTINGS: &str = "server_priv/spool.json";

#[derive(Clone)]
pub struct Spool(pub Home);

#[derive(Serialize, Deserialize)]
struct Settings {
    version: u32,
    /// Those of the last server, if the next is to have them too.
    #[serde(default)]
    nodes: Option<Vec<VirtualNode>>,
}

fn located(path: &Path, error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {error}", path.display()))
}

fn store(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(directory)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        File::open(directory)?.sync_all()
    };
    write().map_err(|error| located(path, error))
}

fn load<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    serde_json::from_reader(io::BufReader::new(File::open(path)?)).map_err(|error| located(path, error))
}

pub fn make_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(|error| located(path, error))
}

impl Spool {
    pub fn make_directories(&self) -> io::Result<()> {
        [self.jobs(), self.0.server_logs(), self.0.accounting(), self.0.mom()]
            .iter()
            .try_for_each(|path| make_directory(path))
    }

    /// Refuses a spool of a later release.
    pub fn remembered_nodes(&self) -> io::Result<Option<Vec<VirtualNode>>> {
        let path = self.0.0.join(SETTINGS);
        match path.exists().then(|| load::<Settings>(&path)).transpose()? {
            Some(Settings { version, .. }) if version > VERSION => Err(located(
                &path,
                format!("the spool has format version {version}, and this hpd reads up to {VERSION}"),
            )),
            settings => Ok(settings.and_then(|settings| settings.nodes)),
        }
    }

    pub fn remember_nodes(&self, nodes: Option<Vec<VirtualNode>>) -> io::Result<()> {
        store(&self.0.0.join(SETTINGS), &serde_json::to_vec(&Settings { version: VERSION, nodes })?)
    }

    fn jobs(&self) -> PathBuf {
        self.0.0.join("server_priv/jobs")
    }

    fn record(&self, number: u64) -> PathBuf {
        self.jobs().join(format!("{number}.json"))
    }

    pub fn script(&self, number: u64) -> PathBuf {
        self.jobs().join(format!("{number}.SC"))
    }

    pub fn add(&self, job: &Job, script: &[u8]) -> io::Result<()> {
        store(&self.script(job.number), script).and_then(|()| self.save(job))
    }

    pub fn save(&self, job: &Job) -> io::Result<()> {
        store(&self.record(job.number), &serde_json::to_vec(job)?)
    }

    pub fn job(&self, number: u64) -> io::Result<Job> {
        load(&self.record(number))
    }

    /// In order.
    pub fn numbers(&self) -> io::Result<Vec<u64>> {
        let number = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok();
        let mut numbers: Vec<u64> = fs::read_dir(self.jobs())?.flatten().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn forget(&self, number: u64) {
        self.clear_run(number);
        [self.script(number), self.record(number)]
            .iter()
            .for_each(|path| _ = fs::remove_file(path).or_log("remove a job's file"));
    }

    /// For the MOM's own files.
    pub fn run_directory(&self, number: u64) -> PathBuf {
        self.0.mom().join(format!("jobs/{number}"))
    }

    pub fn clear_run(&self, number: u64) {
        fs::remove_dir_all(self.run_directory(number)).or_log("remove the directory of a run");
    }

    /// Waits until no MOM has it.
    pub fn lock_run(&self, number: u64) -> io::Result<File> {
        make_directory(&self.run_directory(number))?;
        let file = File::options().append(true).create(true).open(self.run_directory(number).join("lock"))?;
        file.lock().map(|()| file)
    }

    pub fn mark_started(&self, number: u64) -> io::Result<()> {
        store(&self.run_directory(number).join("started"), &serde_json::to_vec(&std::process::id())?)?;
        File::open(self.0.mom().join("jobs"))?.sync_all()
    }

    pub fn has_started(&self, number: u64) -> bool {
        self.run_directory(number).join("started").exists()
    }

    /// The process id of the MOM.
    pub fn session(&self, number: u64) -> Option<u32> {
        load(&self.run_directory(number).join("started")).ok()
    }

    pub fn mark_ended(&self, number: u64, ending: &Ending) -> io::Result<()> {
        store(&self.run_directory(number).join("ended"), &serde_json::to_vec(ending)?)
    }

    pub fn ending(&self, number: u64) -> Option<Ending> {
        load(&self.run_directory(number).join("ended")).ok()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stored_names_are_kept() {
        crate::os::stored_names::assert_names_are_kept::<super::Job>("spool-jobs");
        crate::os::stored_names::assert_names_are_kept::<super::Settings>("spool-settings");
    }
}
