//! The record of each start of a launcher, and of how far its ranks have come.

mod ending;
mod notices;
mod starting;
mod waiting;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Write;
use std::time::Instant;

use crate::mpi::Offer;
use crate::protocol::{AgentRequest, LaunchId, Start, asks};
use crate::pt_set::{IdSet, ProcessId};
use crate::rm_client::guard::Guard;
use crate::rm_client::{EMBEDDED, Launcher};

#[derive(Default)]
struct Launch {
    job: usize,
    name: String,
    /// `None` if a launch proxy runs it.
    launcher: Option<Launcher>,
    /// The processes that it is to start; an outside launcher's first stub says which.
    expected: IdSet,
    /// The program that each process that has come runs.
    arrived: HashMap<ProcessId, u32>,
    started: IdSet,
    exited: IdSet,
    offer: Option<Offer>,
    /// Its one process has no rank, so others just like it may be on their way.
    may_have_twins: bool,
    /// The process that is rank 0.
    first: u32,
    /// Once it has been released.
    start: Option<Start>,
    is_abandoned: bool,
    has_explained_loss: bool,
    /// What it says while starting is kept back, in case it becomes part of an error.
    kept_lines: Option<Vec<String>>,
    /// hpd killed a rank, and the launcher's complaints about that are not shown.
    is_muted: bool,
    failure: Option<String>,
    /// How the launcher ended.
    ending: Option<String>,
    ended_at: Option<Instant>,
    /// Every agent has answered a request made after that.
    has_heard_agents_out: bool,
}

#[derive(Default)]
pub(super) struct Launches {
    all: BTreeMap<LaunchId, Launch>,
    next: LaunchId,
    /// It starts while the command for its launcher is still being read.
    pub early_guard: Option<Guard>,
}

impl Launches {
    pub fn is_open(&self, id: LaunchId) -> bool {
        self.all.get(&id).is_some_and(|launch| !launch.is_abandoned)
    }

    pub fn processes(&self, id: LaunchId) -> IdSet {
        self.all
            .get(&id)
            .filter(|launch| !launch.is_abandoned)
            .map(|launch| launch.expected.clone())
            .unwrap_or_default()
    }

    /// What an agent must be told to take part in a launch: to expect it, and perhaps to release it.
    pub fn orders(&self, id: LaunchId) -> Option<(AgentRequest, Option<AgentRequest>)> {
        let launch = self.all.get(&id)?;
        let release =
            launch.start.clone().map(|start| AgentRequest::Release(asks::Release { launch: id, start: start.into() }));
        Some((AgentRequest::Expect { launch: id, first: ProcessId(launch.first) }, release))
    }

    pub fn on_started(&mut self, processes: &IdSet) {
        for launch in self.all.values_mut() {
            launch.started = launch.started.union(&processes.intersection(&launch.expected));
        }
    }

    pub fn on_exited(&mut self, processes: &IdSet) {
        for launch in self.all.values_mut() {
            launch.exited = launch.exited.union(&processes.intersection(&launch.expected));
        }
    }

    /// The launchers of others that may not survive the end of these processes, and those others.
    pub fn dependants(&self, processes: &IdSet) -> Vec<(String, IdSet)> {
        let affected =
            self.all.values().filter(|launch| launch.name != EMBEDDED && launch.remaining().intersects(processes));
        affected
            .map(|launch| (launch.name.clone(), launch.remaining().difference(processes)))
            .filter(|(_, others)| !others.is_empty())
            .collect()
    }

    pub fn mute(&mut self, processes: &IdSet) {
        for launch in self.all.values_mut() {
            launch.is_muted |= launch.remaining().intersects(processes);
        }
    }

    /// Writes another node's output to the file that `run` named. Returns false if there is none.
    pub fn redirect(&self, process: ProcessId, bytes: &[u8]) -> bool {
        let launch = self.all.values().rfind(|launch| launch.expected.contains(process.0));
        let path = launch.and_then(|launch| launch.start.as_ref()?.output.as_ref());
        path.is_some_and(|path| File::options().append(true).open(path).and_then(|mut it| it.write_all(bytes)).is_ok())
    }

    fn ids_where(&self, is_meant: impl Fn(&Launch) -> bool) -> Vec<LaunchId> {
        self.all.iter().filter(|(_, launch)| is_meant(launch)).map(|(&id, _)| id).collect()
    }
}

impl Launch {
    fn remaining(&self) -> IdSet {
        self.expected.difference(&self.exited)
    }

    /// Whether all its ranks still wait to be released.
    fn is_holding(&self) -> bool {
        self.start.is_none() && self.exited.is_empty() && self.ending.is_none()
    }
}
