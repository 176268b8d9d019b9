//! The threads of each process, and what `status` says of it.

use serde::{Deserialize, Serialize};

use super::Session;
use super::error::Result;
use super::operation::Operation;
use super::overview::State;
use super::run_state::StopReason;
use crate::protocol::{ThreadDetails, ThreadList, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::Pid;

/// What `status` says of one process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatusRow {
    pub process: ProcessId,
    pub state: State,
    /// The threads that caused its state, each with its reason.
    pub reasons: Vec<(IdSet, StopReason)>,
    pub executable: String,
    pub pid: Option<Pid>,
    pub host: String,
    pub rank: Option<u32>,
    pub is_mpi: bool,
    pub threads: IdSet,
    /// The threads whose state is not that of the process, each with its own.
    pub thread_states: Vec<(IdSet, State)>,
    /// Of those threads, and of the MPI library's own.
    pub details: Vec<ThreadDetails>,
}

impl StatusRow {
    pub fn state_of(&self, thread: u32) -> State {
        self.thread_states.iter().find(|(threads, _)| threads.contains(thread)).map_or(self.state, |(_, state)| *state)
    }
}

impl Operation {
    /// A process that is ready has thread 0.
    async fn list_threads(&self, processes: &IdSet, with_details: bool) -> Result<ThreadList> {
        let ThreadList { numbered, details } =
            self.ask(asks::Threads { processes: processes.clone(), with_details }).await?;
        let unstarted = processes.intersection(&self.session().table().all()).difference(&numbered.processes());
        Ok(ThreadList { numbered: numbered.union(&PtSet::product(&unstarted, &IdSet::one(0))), details })
    }

    pub async fn threads(&self, processes: &IdSet) -> Result<PtSet> {
        Ok(self.list_threads(processes, false).await?.numbered)
    }

    pub async fn status(&self, set: &PtSet) -> Result<Vec<StatusRow>> {
        let ThreadList { numbered, details } = self.list_threads(&set.processes(), true).await?;
        Ok(self.session().rows(&numbered.intersection(set), &details))
    }
}

impl Session {
    /// Those of these processes whose state has changed since they were last passed here.
    pub fn take_changed(&mut self, processes: &IdSet) -> IdSet {
        let changed = &mut self.run_state.table.changed;
        std::mem::replace(changed, changed.difference(processes)).intersection(processes)
    }

    fn rows(&self, threads: &PtSet, details: &[ThreadDetails]) -> Vec<StatusRow> {
        let by_thread = [(self.run_state.held(), State::Held), (self.table().still().clone(), State::Runnable)];
        let (states, own_host) = (self.overview().by_state(), crate::os::host_name());
        let row = |id @ ProcessId(process)| {
            let record = self.table().record(id);
            let job = self.jobs.iter().find(|job| job.members().contains(process));
            let executable = self.table().executables().iter().find(|(members, _)| members.contains(process));
            let details =
                details[details.partition_point(|it| it.process < id)..].iter().take_while(|it| it.process == id);
            let threads = threads.threads_of(process).cloned().unwrap_or_default();
            let own_part = |(set, state): &(PtSet, State)| Some((set.threads_of(process)?.clone(), *state));
            StatusRow {
                process: id,
                state: states.iter().find(|(_, members)| members.contains(process)).map_or(State::Ready, |it| it.0),
                reasons: record.map(|record| record.reasons.clone()).unwrap_or_default(),
                executable: executable.and_then(|(_, path)| path.file_name()).unwrap_or_default().display().to_string(),
                pid: record.and_then(|record| record.pid),
                host: self.cluster.node_of(id).map_or(&own_host, |(_, node)| &node.host).clone(),
                rank: record.and_then(|record| record.rank).or(self.lone_rank()).or(job.map(|job| process - job.first)),
                is_mpi: job.is_none_or(|job| job.is_mpi(&self.options)),
                thread_states: by_thread.iter().filter_map(own_part).collect(),
                details: details.filter(|it| it.number.is_none_or(|it| threads.contains(it))).cloned().collect(),
                threads,
            }
        };
        threads.processes().process_ids().map(row).collect()
    }
}
