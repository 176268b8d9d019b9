//! Saves a process as a core file, with a note of what hpd knew about it that its memory does not tell.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Agent;
use super::process_info::ProcessInfo;
use crate::inspect::StopPosition;
use crate::mpi::RankMpiState;
use crate::os::host_name;
use crate::protocol::{AgentError, Cause, Failure, Fault};
use crate::pt_set::ProcessId;
use crate::target::Tid;
use crate::target::core::{Core, Dump};

/// Stored as JSON, so a field may be added, with a default, but never renamed.
#[derive(Serialize, Deserialize)]
struct Note {
    /// Each with its number, if it has one.
    threads: Vec<(Tid, Option<u32>, StopPosition)>,
    failure: Option<Failure>,
    survey: RankMpiState,
}

impl Agent {
    pub(super) fn save(&mut self, id: ProcessId, path: &Path, is_full: bool) -> Result<Option<u64>, AgentError> {
        if !self.is_remote {
            return self.write_core(id, path, is_full).map(|()| None);
        }
        let failed = |error: io::Error| AgentError::TemporaryDirectory { host: host_name(), reason: error.to_string() };
        let directory = tempfile::Builder::new().prefix("hpd.").tempdir().map_err(failed)?;
        self.write_core(id, &directory.path().join("core"), is_full)?;
        let file = self.unfetched.insert(File::open(directory.path().join("core")).map_err(failed)?);
        Ok(Some(file.metadata().map_err(failed)?.len()))
    }

    /// Nothing at the end.
    pub(super) fn fetch(&mut self) -> io::Result<Vec<u8>> {
        const PART: u64 = 1 << 20;
        let mut part = Vec::new();
        self.unfetched.iter().try_for_each(|file| file.take(PART).read_to_end(&mut part).map(drop))?;
        self.unfetched.take_if(|_| part.is_empty());
        Ok(part)
    }

    fn write_core(&self, id: ProcessId, path: &Path, is_full: bool) -> Result<(), AgentError> {
        let process = self.live.get(&id).filter(|process| process.has_program() && process.tracee.is_stopped());
        let process = process.ok_or(AgentError::NotStopped(id))?;
        let (info, tracee) = (&process.info, &process.tracee);
        let threads = info.threads.iter().map(|(&tid, thread)| (tid, thread.number, thread.stance.clone())).collect();
        let note = Note { threads, failure: info.failure.clone(), survey: self.survey(info, tracee) };
        let mut tids: Vec<Tid> = info.threads.keys().copied().collect();
        tids.sort_by_key(|&tid| (tid != info.current, tid));
        let signal =
            info.failure.as_ref().and_then(|it| if let Fault::Signal(info) = it.fault { Some(info) } else { None });
        let note = serde_json::to_vec(&note).map_err(AgentError::io)?;
        Dump { target: tracee, pid: info.pid, tids, signal, note, is_full }.write(path).map_err(AgentError::io)
    }
}

impl ProcessInfo {
    /// Returns why the process stood still, if the core is from a snapshot.
    pub fn restore(&mut self, core: &Core) -> Option<Cause> {
        let note: Note = serde_json::from_slice(core.own_note()?).ok()?;
        for (tid, number, stance) in note.threads {
            self.threads.entry(tid).and_modify(|thread| (thread.number, thread.stance) = (number, stance));
        }
        self.saved_mpi_state = Some(note.survey);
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
