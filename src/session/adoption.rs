//! Processes that hpd did not launch: attached ones, forked ones, and cores.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::processes::Record;
use super::requests::Recipient;
use super::{ProcessEvent, Result, Session, SessionEvent, unexpected_reply};
use crate::protocol::network::NodeId;
use crate::protocol::{Adoption, Reply, Request, asks};
use crate::pt_set::{Classes, IdSet, ProcessId, PtSet};
use crate::rm_client::{ranks_under, runs_launcher};
use crate::target::{Pid, procfs};

impl Session {
    /// Stops and adopts these processes, or the ranks under them. With `executable`, only those that run it.
    pub fn attach(&mut self, pids: &[Pid], executable: Option<&Path>) -> Result<()> {
        let (mut wanted, mut errors, before) = (Vec::new(), Vec::new(), self.processes.attached.clone());
        for &pid in pids {
            // A thread's id stands for its process.
            let Some(pid) = procfs::status(pid, "Tgid").and_then(|pid| pid.parse().ok()) else {
                self.warn(format!("there is no process {pid}"));
                continue;
            };
            let (elsewhere, trouble) =
                if runs_launcher(pid) { self.attach_elsewhere(pid)? } else { Default::default() };
            let has_other_nodes = !elsewhere.is_empty() || !trouble.is_empty();
            let ranks = ranks_under(pid, &self.options.variables);
            wanted.extend(ranks.into_iter().filter(|&rank| rank != pid || !has_other_nodes));
            errors.extend(trouble);
        }
        wanted.sort();
        wanted.dedup();
        self.check_attachable(&wanted, executable)?;
        let known = self.local_pids();
        for pid in wanted.extract_if(.., |pid| known.contains(pid)) {
            self.warn(format!("process {pid} is already attached"));
        }
        errors.extend(self.attach_on(Recipient::Local, wanted)?.1);
        self.halt(&self.processes.attached.difference(&before))?;
        self.fail_with(errors)
    }

    fn check_attachable(&self, pids: &[Pid], executable: Option<&Path>) -> Result<()> {
        let own = [Pid::own(), Pid(std::os::unix::process::parent_id() as i32), self.agent.pid()];
        if let Some(pid) = pids.iter().find(|pid| own.contains(pid)) {
            return Err(format!("process {pid} is part of this hpd, which cannot stop itself").into());
        }
        let Some(named) = executable.map(|path| path.canonicalize().ok()) else { return Ok(()) };
        for &pid in pids {
            if let Some(real) = procfs::executable(pid).filter(|real| named.as_ref() != Some(real)) {
                let real = real.display();
                return Err(
                    format!("process {pid} runs {real}, not the executable that you named; leave that out").into()
                );
            }
        }
        Ok(())
    }

    /// Of the live processes on this machine.
    fn local_pids(&self) -> HashSet<Pid> {
        let local = self.processes.live().difference(&self.cluster.processes());
        local.iter().filter_map(|process| self.processes.records.get(&process)?.pid).collect()
    }

    /// Returns the new processes, and what went wrong. They count as running until their agent tells where they stop.
    pub(super) fn attach_on(&mut self, agent: Recipient, pids: Vec<Pid>) -> Result<(IdSet, Vec<String>)> {
        let (variables, taken) = (self.options.variables.clone(), self.processes.all.clone());
        let (adopted, errors) = self.adopt(agent, Request::Attach(asks::Attach { pids, variables, taken }))?;
        self.processes.attached = self.processes.attached.union(&adopted);
        self.mark_running(&adopted);
        self.events.halted_aloud = self.events.halted_aloud.union(&adopted);
        Ok((adopted, errors))
    }

    pub fn open_cores(&mut self, paths: Vec<PathBuf>, executable: Option<PathBuf>) -> Result<()> {
        let (variables, taken) = (self.options.variables.clone(), self.processes.all.clone());
        // The notices of where each stopped come before the reply.
        let aloud = std::mem::replace(&mut self.events.halted_aloud, IdSet::all().difference(&taken));
        let opened =
            self.adopt(Recipient::Local, Request::OpenCores(asks::OpenCores { paths, executable, variables, taken }));
        self.events.halted_aloud = aloud;
        let (adopted, errors) = opened?;
        self.processes.cores = self.processes.cores.union(&adopted);
        self.flush_events();
        if adopted.is_empty() {
            return self.fail_with(errors);
        }
        errors.into_iter().for_each(|error| self.warn(error));
        Ok(())
    }

    fn adopt(&mut self, recipient: Recipient, request: Request) -> Result<(IdSet, Vec<String>)> {
        let (Reply::Attach(Adoption { mut processes, errors, warnings })
        | Reply::OpenCores(Adoption { mut processes, errors, warnings })) =
            self.uninterrupted(|session| session.ask_only(recipient, request))?
        else {
            return Err(unexpected_reply());
        };
        warnings.into_iter().for_each(|warning| self.warn(warning));
        processes.sort_by_key(|adopted| adopted.process);
        let mut executables = Classes::default();
        for adopted in processes {
            let record = self.processes.records.entry(adopted.process.0).or_default();
            (record.pid, record.rank) = (Some(adopted.pid), adopted.rank);
            executables.add_process(adopted.process.0, adopted.executable);
        }
        let adopted = executables.members().processes();
        executables
            .into_sorted()
            .into_iter()
            .for_each(|(set, path)| self.processes.set_executable(&set.processes(), &path));
        Ok((adopted, errors))
    }

    /// The last is the command's own error; a few before it are told at once.
    fn fail_with(&mut self, mut errors: Vec<String>) -> Result<()> {
        let last = errors.pop();
        errors.into_iter().take(8).for_each(|error| self.announce(SessionEvent::Error(error)));
        last.map_or(Ok(()), |error| Err(error.into()))
    }

    pub(super) fn on_fork(&mut self, parent: u32, pid: Pid, executable: &Path, node: Option<NodeId>) {
        let (child, ancestor) = (self.processes.next_id(), self.ancestor_of(parent));
        self.processes.set_executable(&IdSet::one(child), executable);
        self.mark_running(&IdSet::one(child));
        self.processes.records.insert(child, Record { pid: Some(pid), ancestor: Some(ancestor), ..Record::default() });
        if self.processes.attached.contains(parent) {
            self.processes.attached.insert(child);
        }
        self.events.add(&PtSet::process(parent), ProcessEvent::Forked { child, pid });
        if let Some(node) = node {
            self.cluster.place(child, node);
        }
        self.tell(Request::Adopt { pid, process: ProcessId(child) });
    }

    /// The launched or attached process that this one was forked from, or else itself.
    fn ancestor_of(&self, process: u32) -> u32 {
        self.processes.records.get(&process).and_then(|record| record.ancestor).unwrap_or(process)
    }

    /// The children that these processes forked and hpd follows.
    pub(super) fn forked_from(&self, processes: &IdSet) -> IdSet {
        self.processes
            .records
            .iter()
            .filter(|(_, record)| record.ancestor.is_some_and(|ancestor| processes.contains(ancestor)))
            .map(|(&child, _)| child)
            .collect()
    }

    /// Everything that was launched or attached together with one of these.
    pub(super) fn whole_job_of(&self, processes: &IdSet) -> IdSet {
        let roots: IdSet = processes.iter().map(|process| self.ancestor_of(process)).collect();
        let groups = self.jobs.iter().map(|job| job.members()).chain([self.processes.attached.clone()]);
        let ranks =
            groups.filter(|group| group.intersects(&roots)).fold(IdSet::default(), |all, group| all.union(&group));
        ranks.union(&self.forked_from(&ranks))
    }
}
