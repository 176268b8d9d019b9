//! What the ranks of one run are to record, follow or compare.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::layout::{VARIABLE, mode, option};
use crate::inspect::expr::Source;
use crate::pt_set::IdSet;
use crate::target::Pid;

/// Without these, Open MPI starts a daemon for a process that has no launcher, and Debian's makes it no window.
const SINGLETON: [(&str, &str); 2] = [("OMPI_MCA_ess_singleton_isolated", "1"), ("OMPI_MCA_osc", "^ucx")];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replay {
    /// Absolute.
    pub directory: PathBuf,
    pub mode: Mode,
    /// With this tolerance, what each rank passes to MPI is recorded or compared too.
    pub compares: Option<f64>,
    /// The variables that are set as in the recorded run.
    pub environment: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mode {
    Record {
        data: IdSet,
        seed: Option<u64>,
    },
    /// With `runs_on`, a rank does not wait at the end of its recording.
    Follow {
        runs_on: bool,
        is_of_other_job: bool,
    },
    Alone {
        rank: u32,
        size: u32,
    },
}

impl Replay {
    pub fn new(directory: PathBuf, mode: Mode) -> Self {
        Self { directory, mode, compares: None, environment: Vec::new() }
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.mode, Mode::Record { .. })
    }

    /// The rank and the job's size, for a process that runs without the others.
    pub fn lone_place(&self) -> Option<(u32, u32)> {
        if let Mode::Alone { rank, size } = self.mode { Some((rank, size)) } else { None }
    }

    pub fn variables(&self, pid: Pid, rank: u32, size: u32) -> impl Iterator<Item = (OsString, OsString)> {
        let flag = |is_set: bool, option: u64| if is_set { option } else { 0 };
        let (mode, options, seed) = match &self.mode {
            Mode::Record { data, seed } => {
                (mode::RECORD, flag(data.contains(rank), option::DATA) | flag(seed.is_some(), option::SHUFFLE), *seed)
            }
            Mode::Follow { runs_on, is_of_other_job } => {
                (mode::FOLLOW, flag(*runs_on, option::RUNS_ON) | flag(*is_of_other_job, option::OF_OTHER_JOB), None)
            }
            Mode::Alone { .. } => (mode::ALONE, 0, None),
        };
        let (options, (rank, size)) =
            (options | flag(self.compares.is_some(), option::SENT), self.lone_place().unwrap_or((rank, size)));
        let (seed, tolerance) = (seed.unwrap_or(0), self.compares.unwrap_or(0.0).to_bits());
        // Fixed widths keep the stack at the same address in every run.
        let mut value =
            OsString::from(format!("{:010} {mode} {options:02} {rank} {size} {seed:020} {tolerance} ", pid.0));
        value.push(&self.directory);
        let singleton = SINGLETON.iter().filter(|_| self.lone_place().is_some());
        let singleton = singleton.map(|(name, value)| (name.into(), value.into()));
        let restored = self.environment.iter().map(|(name, value)| (name.into(), value.into()));
        [(OsStr::from_bytes(VARIABLE.to_bytes()).to_owned(), value)].into_iter().chain(singleton).chain(restored)
    }
}

/// A breakpoint at which values are compared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchedLine {
    pub actionpoint: u32,
    pub expressions: Vec<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Side {
    First,
    /// Each rank compares its values with those of the same rank of the first job.
    Second {
        tolerance: f64,
    },
    /// It has another number of ranks, so its values are only written down.
    SecondOfOtherSize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ValueComparison {
    pub directory: PathBuf,
    pub side: Side,
    pub lines: Vec<WatchedLine>,
}
