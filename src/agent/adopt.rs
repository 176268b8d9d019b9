//! Takes in processes that hpd did not launch: running ones, forked ones, and core files.

use std::path::{Path, PathBuf};

use super::Agent;
use super::process::explain;
use super::process::{Phase, Process};
use super::process_info::ProcessInfo;
use super::run_state::Goal;
use super::snapshots::spawned_id;
use crate::checks::Findings;
use crate::mpi::RankVariables;
use crate::pbs::MAX_RANKS;
use crate::protocol::{Adopted, Adoption, Cause, Failure, Fault};
use crate::pt_set::{IdSet, ProcessId};
use crate::target::core::Core;
use crate::target::live::Tracee;
use crate::target::{ModuleFile, Pid, Target, procfs};

/// Gives each newcomer its rank as its id where that is free, and then the others the lowest free ids.
fn choose_ids(ranks: &[Option<u32>], mut taken: IdSet) -> Vec<u32> {
    let mut claim = |id: u32| (id < MAX_RANKS && !taken.contains(id)).then(|| taken.insert(id)).map(|()| id);
    let own: Vec<_> = ranks.iter().map(|rank| claim((*rank)?)).collect();
    let free = IdSet::all().difference(&taken);
    let mut free = free.iter();
    own.into_iter().map(|id| id.or_else(|| free.next()).unwrap_or(0)).collect()
}

/// The infos of processes with these environments, process ids, and ids if they had one apart from their rank.
fn infos(
    found: impl Iterator<Item = (Vec<u8>, Pid, Option<u32>)>,
    variables: &RankVariables,
    taken: IdSet,
) -> Vec<(ProcessInfo, Option<u32>)> {
    let read: Vec<_> = found
        .map(|(environment, pid, id)| (variables.read(|name| procfs::variable(&environment, name)), pid, id))
        .collect();
    let ids = choose_ids(&read.iter().map(|((rank, _), _, id)| id.or(*rank)).collect::<Vec<_>>(), taken);
    let count = read.len() as u32;
    ids.into_iter()
        .zip(read)
        .map(|(id, ((rank, size), pid, _))| {
            (ProcessInfo::new(ProcessId(id), rank.unwrap_or(id), size.unwrap_or(count), pid), rank)
        })
        .collect()
}

impl Agent {
    /// Each process is then reported as halted.
    pub(super) fn attach(&mut self, pids: &[Pid], variables: &RankVariables, taken: IdSet) -> Adoption {
        ModuleFile::expect_changes();
        let (mut tracees, mut errors, mut processes) = (Vec::new(), Vec::new(), Vec::new());
        for &pid in pids {
            match Tracee::attach(self.waiter.kernel(), pid) {
                Ok(tracee) => tracees.push(tracee),
                Err(error) => errors.push(error.to_string()),
            }
        }
        let infos = infos(
            tracees.iter().map(|tracee| (procfs::environment(tracee.any_tid()), tracee.pid(), None)),
            variables,
            taken,
        );
        for (tracee, (info, rank)) in tracees.into_iter().zip(infos) {
            processes.push(Adopted {
                process: info.id,
                pid: tracee.pid(),
                rank,
                executable: procfs::executable(tracee.any_tid()).unwrap_or_default(),
            });
            let mut process = Process::new(info, tracee, Phase::Attaching, true);
            process.run.aim_for(Goal::Halt);
            self.admit(process);
        }
        Adoption { processes, errors, warnings: Vec::new() }
    }

    pub(super) fn adopt_child(&mut self, pid: Pid, id: ProcessId) {
        let Some((tracee, parent)) = self.unnamed.remove(&pid) else { return };
        let parent = self.live.get(&parent);
        let info = parent.map_or_else(
            || ProcessInfo::new(id, id.0, 1, pid),
            |parent| ProcessInfo::new(id, parent.info.rank, parent.info.size, pid),
        );
        let mut process = Process::new(info, *tracee, Phase::Running, parent.is_some_and(|parent| parent.is_attached));
        process.follow_rules(&self.rules, &mut self.outbox);
        self.admit(process);
        self.advance(id);
    }

    pub(super) fn open_cores(
        &mut self,
        paths: &[PathBuf],
        executable: Option<&Path>,
        variables: &RankVariables,
        taken: IdSet,
    ) -> Adoption {
        let (mut cores, mut errors, mut warnings, mut processes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for path in paths {
            match Core::open(path, executable) {
                Ok(mut core) => {
                    warnings.extend(std::mem::take(&mut core.warnings).into_iter().map(|warning| (warning, path)));
                    let unknown = core.modules().python().and_then(|it| it.file.python.as_ref()?.as_ref().err());
                    warnings.extend(unknown.map(|unknown| (format!("is of Python, and {unknown}"), path)));
                    cores.push(core);
                }
                Err(error) => errors.push((error.to_string(), path)),
            }
        }
        let infos =
            infos(cores.iter().map(|core| (core.environment(), core.pid(), spawned_id(core))), variables, taken);
        for (core, (mut info, rank)) in cores.into_iter().zip(infos) {
            let executable = core.modules().executable().map(|mapped| mapped.file.path.clone()).unwrap_or_default();
            processes.push(Adopted { process: info.id, pid: core.pid(), rank, executable });
            info.number_threads(&core, core.tids());
            info.adopt_definitions(&self.rules.policy);
            let failed_thread = core.tids().next().unwrap_or(core.pid().main_thread());
            let saved = info.restore(&core);
            self.outbox.findings.merge(Findings::clone(&info.findings));
            let died = || {
                let mut failure = Failure::from(Fault::Signal(core.signal()?));
                explain(&mut failure, &info.view(&core, failed_thread), "");
                Some(Cause::Failed(failure))
            };
            let cause = saved.or_else(died).unwrap_or(Cause::Halted);
            info.report(&core, vec![(failed_thread, cause)], &mut self.outbox.stops);
            self.cores.insert(info.id, (info, core.into()));
        }
        Adoption { processes, errors: merged(errors), warnings: merged(warnings) }
    }
}

/// One line for each distinct problem, however many cores have it.
fn merged(mut problems: Vec<(String, &PathBuf)>) -> Vec<String> {
    problems.sort();
    let line = |same: &[(String, &PathBuf)]| {
        let others = if same.len() > 1 { format!(" (like {} more)", same.len() - 1) } else { String::new() };
        format!("{}{others} {}", same[0].1.display(), same[0].0)
    };
    problems.chunk_by(|a, b| a.0 == b.0).map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_keeps_its_number_unless_that_is_taken() {
        assert_eq!(choose_ids(&[None, Some(1), Some(63), Some(1), Some(0)], IdSet::one(0)), [2, 1, 63, 3, 4]);
    }
}
