//! Saves a process as a core file, with a note of what hpd knew about it that its memory does not tell.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Agent;
use super::files::write_here_or_for_fetching;
use super::long_reads::Finished;
use super::meter::Metered;
use super::process::Process;
use super::process_info::ProcessInfo;
use crate::checks::Findings;
use crate::inspect::StopPosition;
use crate::inspect::python::python_memory;
use crate::mpi::{RankMpiState, Recording};
use crate::protocol::{AgentError, AgentReply, Cause, Failure, Fault, asks};
use crate::target::core::{Core, Dump};
use crate::target::{Target, Tid};

/// Stored as JSON, so a field may be added, with a default, but never renamed.
#[derive(Serialize, Deserialize)]
struct Note {
    /// Each with its number, if it has one.
    threads: Vec<(Tid, Option<u32>, StopPosition)>,
    failure: Option<Failure>,
    #[serde(rename = "survey")]
    mpi_state: RankMpiState,
    /// The id of a spawned process, which its rank does not give.
    #[serde(default)]
    spawned_as: Option<u32>,
    #[serde(default, skip_serializing_if = "Findings::is_empty")]
    findings: Findings,
}

pub(super) fn spawned_id(core: &Core) -> Option<u32> {
    serde_json::from_slice::<Note>(core.own_note()?).ok()?.spawned_as
}

impl Agent {
    /// A worker writes the file, so this gives a reply only if it cannot start.
    pub(super) fn save(&mut self, request: u64, ask: asks::Save) -> Option<AgentReply> {
        let process =
            self.live.get(&ask.process).filter(|process| process.has_program() && process.tracee.is_stopped());
        let Some(Process { info, tracee, .. }) = process else {
            return Some(AgentReply::Failed(AgentError::NotStopped(ask.process)));
        };
        let threads = info.threads.iter().map(|(&tid, thread)| (tid, thread.number, thread.position.clone())).collect();
        let (failure, spawned_as) = (info.failure.clone(), info.is_spawned.then_some(info.id.0));
        let findings = Findings::clone(&info.findings);
        let note = Note { threads, failure, mpi_state: self.mpi_state(info, tracee), spawned_as, findings };
        let (info, frozen, is_remote) = (info.clone(), tracee.freeze(), self.is_remote);
        self.long_reads.start(request, 1, move |meter| {
            let target = Metered::new(&frozen, meter);
            let write = |path: &Path| write_core(&info, &target, &note, ask.is_full, path);
            let finished = write_here_or_for_fetching(is_remote, &ask.path, write, AgentReply::Save);
            if target.was_cut() { Finished::Reply(AgentReply::Failed(AgentError::Cancelled)) } else { finished }
        })
    }
}

fn write_core(
    info: &ProcessInfo,
    target: &dyn Target,
    note: &Note,
    is_full: bool,
    path: &Path,
) -> Result<(), AgentError> {
    let mut tids: Vec<Tid> = info.threads.keys().copied().collect();
    tids.sort_by_key(|&tid| (tid != info.current, tid));
    let signal =
        info.failure.as_ref().and_then(|it| if let Fault::Signal(info) = it.fault { Some(info) } else { None });
    let note = serde_json::to_vec(note).map_err(AgentError::io)?;
    let threads = tids.iter().map(|&tid| (tid, info.position(tid), info.identity(tid)));
    let extra = [Recording::memory(target), python_memory(target, threads)].concat();
    Dump { target, pid: info.pid, tids, signal, note, extra, is_full }.write(path).map_err(AgentError::io)
}

impl ProcessInfo {
    /// Returns why the process stood still, if the core is from a snapshot.
    pub fn restore(&mut self, core: &Core) -> Option<Cause> {
        let note: Note = serde_json::from_slice(core.own_note()?).ok()?;
        for (tid, number, position) in note.threads {
            self.threads.entry(tid).and_modify(|thread| (thread.number, thread.position) = (number, position));
        }
        self.saved_mpi_state = Some(note.mpi_state);
        self.findings = note.findings.renumbered(self.id).into();
        Some(note.failure.map_or(Cause::Halted, Cause::Failed))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stored_names_are_kept() {
        crate::os::stored_names::assert_names_are_kept::<super::Note>("snapshot-notes");
    }
}
