//! Processes that hpd did not launch: attached ones, forked ones, and cores.

use std::path::{Path, PathBuf};

use super::processes::Record;
use super::requests::Recipient;
use super::{Happening, News, Result, Session, unexpected_reply};
use crate::protocol::network::NodeId;
use crate::protocol::{Reply, Request};
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::rm_client::{ranks_under, runs_launcher};
use crate::target::{Tid, procfs};

impl Session {
    /// Stops and adopts these processes, or the ranks under them. With `executable`, only those that run it.
    pub fn attach(&mut self, pids: &[Tid], executable: Option<&Path>) -> Result<()> {
        let (mut wanted, mut errors, before) = (Vec::<Tid>::new(), Vec::new(), self.processes.attached.clone());
        for &pid in pids {
            // A thread's id stands for its process.
            match procfs::status(pid, "Tgid").and_then(|pid| pid.parse().ok()) {
                Some(pid) => {
                    let (elsewhere, trouble) =
                        if runs_launcher(pid) { self.attach_elsewhere(pid)? } else { Default::default() };
                    let has_other_nodes = !elsewhere.is_empty() || !trouble.is_empty();
                    wanted.extend(
                        ranks_under(pid, &self.options.variables)
                            .into_iter()
                            .filter(|&rank| rank != pid || !has_other_nodes),
                    );
                    errors = [errors, trouble].concat();
                }
                None => self.warn(format!("there is no process {pid}")),
            }
        }
        wanted.sort();
        wanted.dedup();
        let own = [std::process::id() as Tid, std::os::unix::process::parent_id() as Tid, self.agent.pid()];
        if let Some(pid) = wanted.iter().find(|pid| own.contains(pid)) {
            return Err(format!("process {pid} is part of this hpd, which cannot stop itself").into());
        }
        let other = |pid: &&Tid| {
            executable.is_some_and(|wanted| {
                procfs::executable(**pid).is_some_and(|real| wanted.canonicalize().ok() != Some(real))
            })
        };
        if let Some(&pid) = wanted.iter().find(other) {
            return Err(format!(
                "process {pid} runs {}, not the executable that you named; leave that out",
                procfs::executable(pid).unwrap_or_default().display()
            )
            .into());
        }
        let known: std::collections::HashSet<Tid> = self
            .processes
            .live()
            .difference(&self.cluster.processes())
            .iter()
            .filter_map(|process| self.processes.records.get(&process)?.pid)
            .collect();
        wanted
            .extract_if(.., |pid| known.contains(pid))
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|pid| self.warn(format!("process {pid} is already attached")));

        let (variables, taken) = (self.options.variables.clone(), self.processes.all.clone());
        let (adopted, trouble) = self.adopt(Recipient::Local, Request::Attach { pids: wanted, variables, taken })?;
        self.take_attached(&adopted);
        errors.extend(trouble);
        self.halt(&self.processes.attached.difference(&before))?;
        self.fail_with(errors)
    }

    /// Their agent tells where they stop.
    pub(super) fn take_attached(&mut self, processes: &IdSet) {
        self.processes.attached = self.processes.attached.union(processes);
        self.mark_running(processes);
        self.events.halted_aloud = self.events.halted_aloud.union(processes);
    }

    pub fn open_cores(&mut self, paths: Vec<PathBuf>, executable: Option<PathBuf>) -> Result<()> {
        let (variables, taken) = (self.options.variables.clone(), self.processes.all.clone());
        // The notices of where each stopped come before the reply.
        let aloud = std::mem::replace(&mut self.events.halted_aloud, IdSet::all().difference(&taken));
        let opened = self.adopt(Recipient::Local, Request::OpenCores { paths, executable, variables, taken });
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

    pub(super) fn adopt(&mut self, recipient: Recipient, request: Request) -> Result<(IdSet, Vec<String>)> {
        let Reply::Adopted { mut processes, errors, warnings } =
            self.uninterrupted(|session| session.ask_only(recipient, request))?
        else {
            return Err(unexpected_reply());
        };
        warnings.into_iter().for_each(|warning| self.warn(warning));
        processes.sort_by_key(|adopted| adopted.process);
        let mut executables = Classes::default();
        for adopted in processes {
            let record = self.processes.records.entry(adopted.process).or_default();
            (record.pid, record.rank) = (Some(adopted.pid), adopted.rank);
            executables.add_process(adopted.process, adopted.executable);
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
        errors.into_iter().take(8).for_each(|error| self.announce(News::Error(error)));
        last.map_or(Ok(()), |error| Err(error.into()))
    }

    pub(super) fn on_fork(&mut self, parent: u32, pid: Tid, executable: &Path, node: Option<NodeId>) {
        let (child, ancestor) = (
            self.processes.next_id(),
            self.processes.records.get(&parent).and_then(|record| record.ancestor).unwrap_or(parent),
        );
        self.processes.set_executable(&IdSet::one(child), executable);
        self.mark_running(&IdSet::one(child));
        self.processes.records.insert(child, Record { pid: Some(pid), ancestor: Some(ancestor), ..Record::default() });
        if self.processes.attached.contains(parent) {
            self.processes.attached.insert(child);
        }
        self.events.add(&PtSet::process(parent), Happening::Forked { child, pid });
        node.into_iter().for_each(|node| self.cluster.place(child, node));
        self.tell(Request::Adopt { pid, process: child });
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
        let roots: IdSet = processes
            .iter()
            .map(|process| self.processes.records.get(&process).and_then(|record| record.ancestor).unwrap_or(process))
            .collect();
        let groups = self.jobs.iter().map(|job| job.members()).chain([self.processes.attached.clone()]);
        let ranks = groups
            .filter(|group| !group.intersection(&roots).is_empty())
            .fold(IdSet::default(), |all, group| all.union(&group));
        ranks.union(&self.forked_from(&ranks))
    }
}
