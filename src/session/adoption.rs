//! Processes that hpd did not launch: attached ones, forked ones, and cores.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Session;
use super::error::{Error, Result};
use super::events::SessionEvent;
use super::operation::Operation;
use super::requests::Recipient;
use super::run_state::{ProcessEvent, Transition};
use crate::mpi::RankVariables;
use crate::protocol::network::NodeId;
use crate::protocol::{Adoption, AgentRequest, asks};
use crate::pt_set::{Classes, IdSet, ProcessId, PtSet};
use crate::rm_client::{ranks_under, runs_launcher};
use crate::target::{Pid, procfs};

impl Operation {
    /// Stops and adopts these processes, or the ranks under them. With `executable`, only those that run it.
    pub(super) async fn attach(&self, pids: &[Pid], executable: Option<&Path>) -> Result<()> {
        let (mut wanted, mut errors, before) = (Vec::new(), Vec::new(), self.session().table().attached().clone());
        for &pid in pids {
            // A thread's id stands for its process.
            let Some(pid) = procfs::status(pid, "Tgid").and_then(|pid| pid.parse().ok()) else {
                self.session().warn(format!("there is no process {pid}"));
                continue;
            };
            let (elsewhere, trouble) =
                if runs_launcher(pid) { self.attach_elsewhere(pid).await? } else { Default::default() };
            let has_other_nodes = !elsewhere.is_empty() || !trouble.is_empty();
            let ranks = ranks_under(pid, &self.session().options.variables);
            wanted.extend(ranks.into_iter().filter(|&rank| rank != pid || !has_other_nodes));
            errors.extend(trouble);
        }
        wanted.sort();
        wanted.dedup();
        self.session().check_attachable(&wanted, executable)?;
        let known = self.session().local_pids();
        for pid in wanted.extract_if(.., |pid| known.contains(pid)) {
            self.session().warn(format!("process {pid} is already attached"));
        }
        errors.extend(self.attach_on(Recipient::Local, wanted).await?.1);
        let new = self.session().table().attached().difference(&before);
        self.halt(&PtSet::whole(&new)).await?;
        self.session().last_error(errors).map_or(Ok(()), |error| Err(Error::Attach(error)))
    }

    /// Returns the new processes, and what went wrong.
    pub(super) async fn attach_on(&self, agent: Recipient, pids: Vec<Pid>) -> Result<(IdSet, Vec<String>)> {
        let (variables, taken) = self.session().numbering();
        let adoption = self.uninterrupted().ask_only(agent, asks::Attach { pids, variables, taken }).await?;
        let (adopted, errors) = self.session().adopt(adoption);
        self.session().coordinate(Transition::Attached(adopted.clone()));
        Ok((adopted, errors))
    }

    pub(super) async fn open_cores(&self, paths: Vec<PathBuf>, executable: Option<PathBuf>) -> Result<()> {
        let (variables, taken) = self.session().numbering();
        let adoption = self.uninterrupted().ask(asks::OpenCores { paths, executable, variables, taken }).await?;
        let mut session = self.session();
        let (adopted, errors) = session.adopt(adoption);
        session.coordinate(Transition::CoresOpened(adopted.clone()));
        session.flush_events();
        if adopted.is_empty() {
            return session.last_error(errors).map_or(Ok(()), |error| Err(Error::Core(error)));
        }
        errors.into_iter().for_each(|error| session.warn(error));
        Ok(())
    }
}

impl Session {
    /// What an agent needs to number new processes: where to find their ranks, and the numbers that are taken.
    fn numbering(&self) -> (RankVariables, IdSet) {
        (self.options.variables.clone(), self.table().all())
    }

    fn check_attachable(&self, pids: &[Pid], executable: Option<&Path>) -> Result<()> {
        let own = [Pid::own(), Pid(std::os::unix::process::parent_id() as i32), self.agent.pid()];
        if let Some(pid) = pids.iter().find(|pid| own.contains(pid)) {
            return Err(Error::Attach(format!("process {pid} is part of this hpd, which cannot stop itself")));
        }
        let Some(named) = executable.map(|path| path.canonicalize().ok()) else { return Ok(()) };
        for &pid in pids {
            if let Some(real) = procfs::executable(pid).filter(|real| named.as_ref() != Some(real)) {
                let real = real.display();
                return Err(Error::Attach(format!(
                    "process {pid} runs {real}, not the executable that you named; leave that out"
                )));
            }
        }
        Ok(())
    }

    /// Of the live processes on this machine.
    fn local_pids(&self) -> HashSet<Pid> {
        let local = self.table().live().difference(&self.cluster.processes());
        local.process_ids().filter_map(|process| self.table().record(process)?.pid).collect()
    }

    /// Enters the processes in the table. Returns them, and what went wrong for others.
    fn adopt(&mut self, Adoption { mut processes, errors, warnings }: Adoption) -> (IdSet, Vec<String>) {
        warnings.into_iter().for_each(|warning| self.warn(warning));
        processes.sort_by_key(|adopted| adopted.process);
        let (table, mut executables) = (&mut self.run_state.table, Classes::default());
        for adopted in processes {
            table.set_pid(adopted.process, adopted.pid);
            table.set_rank(adopted.process, adopted.rank);
            executables.add_process(adopted.process.0, adopted.executable);
        }
        let adopted = executables.members().processes();
        executables.into_sorted().into_iter().for_each(|(set, path)| table.set_executable(&set.processes(), &path));
        (adopted, errors)
    }

    /// The last is the request's own error. A few before it are told as events.
    fn last_error(&mut self, mut errors: Vec<String>) -> Option<String> {
        let last = errors.pop();
        errors.into_iter().take(8).for_each(|error| self.announce(SessionEvent::Error(error)));
        last
    }

    pub(super) fn on_fork(&mut self, parent: ProcessId, pid: Pid, executable: &Path, node: Option<NodeId>) {
        let child = ProcessId(self.table().next_id());
        self.run_state.table.set_executable(&child.into(), executable);
        self.run_state.table.set_pid(child, pid);
        self.coordinate(Transition::Forked { parent, child });
        self.events.hold(&PtSet::process(parent.0), ProcessEvent::Forked { child, pid });
        if let Some(node) = node {
            self.cluster.place(child, node);
        }
        self.tell(AgentRequest::Adopt { pid, process: child });
    }
}
