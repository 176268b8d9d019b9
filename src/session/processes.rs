//! Which processes there are, and the state of each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Result, Session, unexpected_reply};
use crate::protocol::{Reply, Request, ThreadList, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::{Pid, Tid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Ready,
    Running,
    Runnable,
    Held,
    /// A core file.
    Dead,
    /// Its node is lost.
    Unreachable,
}

#[derive(Default)]
pub(super) struct Record {
    pub pid: Option<Pid>,
    pub rank: Option<u32>,
    /// Why it is in its state, and the threads that caused that.
    pub reasons: Vec<(IdSet, String)>,
    /// The process that it was forked from, or the first such ancestor.
    pub ancestor: Option<u32>,
}

/// What `status` says of one process.
pub struct Row {
    pub process: u32,
    pub state: State,
    pub reasons: Vec<(IdSet, String)>,
    pub executable: String,
    pub pid: Option<Pid>,
    pub host: String,
    pub rank: Option<u32>,
    pub is_mpi: bool,
    pub threads: IdSet,
    /// The kernel's ids of the MPI library's own threads.
    pub hidden: Vec<Tid>,
}

#[derive(Default)]
pub struct Processes {
    pub all: IdSet,
    pub running: IdSet,
    /// Runnable, held, or a core.
    pub stopped: IdSet,
    pub cores: IdSet,
    /// On a node that is lost. They are neither running nor stopped meanwhile.
    pub unreachable: IdSet,
    pub attached: IdSet,
    /// Those whose state has changed since `status` last showed them.
    pub changed: IdSet,
    pub(super) records: HashMap<u32, Record>,
    executables: Vec<(IdSet, PathBuf)>,
}

impl Processes {
    pub fn live(&self) -> IdSet {
        self.running.union(&self.stopped).difference(&self.cores)
    }

    pub fn ready(&self) -> IdSet {
        self.all.difference(&self.running).difference(&self.stopped).difference(&self.unreachable)
    }

    /// Returns those that were running, and those that were stopped.
    pub(super) fn lose(&mut self, processes: &IdSet) -> (IdSet, IdSet) {
        let (running, stopped) = (self.running.intersection(processes), self.stopped.intersection(processes));
        (self.running, self.stopped) = (self.running.difference(processes), self.stopped.difference(processes));
        self.unreachable = self.unreachable.union(&running).union(&stopped);
        self.changed = self.changed.union(&running).union(&stopped);
        (running, stopped)
    }

    /// Undoes `lose`, and returns those that it still concerned.
    pub(super) fn regain(&mut self, running: &IdSet, stopped: &IdSet) -> IdSet {
        let back = running.union(stopped).intersection(&self.unreachable);
        self.running = self.running.union(&running.intersection(&back));
        self.stopped = self.stopped.union(&stopped.intersection(&back));
        (self.unreachable, self.changed) = (self.unreachable.difference(&back), self.changed.union(&back));
        back
    }

    pub(super) fn next_id(&self) -> u32 {
        self.all.last().map_or(0, |last| last + 1)
    }

    /// Adds the processes if they are new.
    pub(super) fn set_executable(&mut self, processes: &IdSet, path: &Path) {
        (self.all, self.changed) = (self.all.union(processes), self.changed.union(processes));
        self.executables.iter_mut().for_each(|(members, _)| *members = members.difference(processes));
        match self.executables.iter_mut().find(|(_, known)| known == path) {
            Some((members, _)) => *members = members.union(processes),
            None => self.executables.push((processes.clone(), path.to_owned())),
        }
    }

    pub fn executables(&self, among: &IdSet) -> Vec<(IdSet, &Path)> {
        let parts = self.executables.iter().map(|(members, path)| (members.intersection(among), path.as_path()));
        parts.filter(|(members, _)| !members.is_empty()).collect()
    }

    /// `Held` is the barriers' business, so it is not set here.
    pub(super) fn set_state(&mut self, processes: &IdSet, state: State) {
        let update = |set: &IdSet, is_in: bool| if is_in { set.union(processes) } else { set.difference(processes) };
        self.running = update(&self.running, state == State::Running);
        self.stopped = update(&self.stopped, !matches!(state, State::Running | State::Ready));
        self.changed = update(&self.changed, true);
        self.unreachable = update(&self.unreachable, false);
        for process in processes.iter() {
            let record = self.records.entry(process).or_default();
            record.reasons.clear();
            record.pid = record.pid.filter(|_| state != State::Ready);
        }
    }

    pub(super) fn add_reason(&mut self, set: &PtSet, reason: &str) {
        for process in set.processes().iter() {
            self.records
                .entry(process)
                .or_default()
                .reasons
                .push((set.threads_of(process).cloned().unwrap_or_default(), reason.to_owned()));
        }
    }

    pub(super) fn forget(&mut self, processes: &IdSet) {
        for set in [
            &mut self.all,
            &mut self.running,
            &mut self.stopped,
            &mut self.cores,
            &mut self.unreachable,
            &mut self.attached,
            &mut self.changed,
        ] {
            *set = set.difference(processes);
        }
        self.executables.iter_mut().for_each(|(members, _)| *members = members.difference(processes));
        self.records.retain(|process, _| !processes.contains(*process));
    }
}

impl Session {
    /// The threads that exist in these processes, and the MPI library's own. One that is ready has thread 0.
    fn census(&mut self, processes: &IdSet) -> Result<(PtSet, Vec<(ProcessId, Tid)>)> {
        let Reply::Threads(ThreadList { numbered, hidden }) =
            self.ask(Request::Threads(asks::Threads { processes: processes.clone() }))?
        else {
            return Err(unexpected_reply());
        };
        let unstarted = processes.intersection(&self.processes.all).difference(&numbered.processes());
        Ok((numbered.union(&PtSet::product(&unstarted, &IdSet::one(0))), hidden))
    }

    pub fn threads(&mut self, processes: &IdSet) -> Result<PtSet> {
        Ok(self.census(processes)?.0)
    }

    pub fn by_state(&self) -> [(State, IdSet); 6] {
        let (processes, held) = (&self.processes, self.held());

        [
            (State::Ready, processes.ready()),
            (State::Running, processes.running.clone()),
            (State::Runnable, self.runnable()),
            (State::Held, held.difference(&processes.unreachable)),
            (State::Unreachable, processes.unreachable.clone()),
            (State::Dead, processes.cores.clone()),
        ]
    }

    pub fn status(&mut self, set: &PtSet) -> Result<Vec<Row>> {
        let (threads, hidden) = self.census(&set.processes())?;
        let (threads, states, none) = (threads.intersection(set), self.by_state(), Record::default());
        let own_host = crate::os::host_name();
        let row = |process: u32| {
            let (record, job) = (
                self.processes.records.get(&process).unwrap_or(&none),
                self.jobs.iter().find(|job| job.members().contains(process)),
            );
            let executable = self
                .processes
                .executables
                .iter()
                .find(|(members, _)| members.contains(process))
                .and_then(|(_, path)| path.file_name());
            Row {
                process,
                state: states
                    .iter()
                    .find(|(_, members)| members.contains(process))
                    .map_or(State::Ready, |state| state.0),
                reasons: record.reasons.clone(),
                executable: executable.unwrap_or_default().display().to_string(),
                pid: record.pid,
                host: self.cluster.node_of(process).map_or(&own_host, |(_, node)| &node.host).clone(),
                rank: record.rank.or(job.map(|job| process - job.first)),
                is_mpi: job.is_none_or(|job| job.is_mpi(&self.options)),
                threads: threads.threads_of(process).cloned().unwrap_or_default(),
                hidden: hidden[hidden.partition_point(|thread| thread.0 < ProcessId(process))..]
                    .iter()
                    .take_while(|thread| thread.0 == ProcessId(process))
                    .map(|thread| thread.1)
                    .collect(),
            }
        };
        Ok(threads.processes().iter().map(row).collect())
    }
}
