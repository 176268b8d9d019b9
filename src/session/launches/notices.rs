//! Acts on what agents and launchers say about a launch, and ends one that has gone wrong.

use std::time::Instant;

use super::Launch;
use crate::debuginfo::MpiFlavour;
use crate::mpi::Offer;
use crate::protocol::network::NodeId;
use crate::protocol::stub::Hello;
use crate::protocol::{AgentRequest, LaunchId};
use crate::pt_set::{IdSet, ProcessId};
use crate::rm_client::{EMBEDDED, LauncherReport, tool_complaint};
use crate::session::run_state::Transition;
use crate::session::{Session, SessionEvent};
use crate::target::Pid;

/// The launcher's words that are kept to explain a failure.
const MAX_KEPT_LINES: usize = 40;

fn mismatch(program: &str, flavour: MpiFlavour, launcher: &str, offer: Offer, size: u64) -> String {
    let cure = match flavour {
        MpiFlavour::OpenMpi if launcher == EMBEDDED => "say so with --mpi openmpi".to_owned(),
        _ => format!("start it with {}'s own mpiexec, or with hpd -n {size}", flavour.name()),
    };
    format!(
        "{program} uses {}, but {launcher} {}, so its ranks would run as {size} separate jobs of size 1; {cure}",
        flavour.name(),
        offer.launcher()
    )
}

impl Session {
    pub(in crate::session) fn on_arrival(
        &mut self,
        hello: &Hello,
        pid: Pid,
        failure: Option<String>,
        node: Option<NodeId>,
    ) {
        let Some(launch) = self.launches.all.get_mut(&hello.launch) else { return };
        let process = ProcessId(launch.first.saturating_add(hello.rank.unwrap_or(0)));
        let is_twin = launch.arrived.contains_key(&process);
        let failure = hello.tool.as_deref().map(tool_complaint).or(failure);
        if let Some(failure) = failure.or_else(|| is_twin.then(|| hello.twin_complaint())) {
            if launch.failure.is_none() {
                launch.failure = Some(failure.clone());
                // Once the launch counts as complete, nobody is looking at its failure any more.
                if launch.kept_lines.is_none() {
                    self.announce(SessionEvent::Error(failure));
                }
            }
            return;
        }
        let size = hello.size.unwrap_or(1);
        let announced = IdSet::range(launch.first, launch.first + size - 1);
        if launch.expected.is_empty() {
            launch.expected = announced.clone();
        }
        launch.arrived.insert(process, hello.program);
        launch.offer = Some(hello.offer);
        launch.may_have_twins = hello.rank.is_none();
        if let Some(node) = node {
            self.cluster.place(process, node);
        }
        self.run_state.table.set_pid(process, pid);

        let command = self.jobs[launch.job].outside.as_ref();
        let Some(program) = command.and_then(|command| command.programs.get(hello.program as usize)) else { return };
        let links = |name: &str| program.libraries.iter().any(|library| library.to_string_lossy().contains(name));
        if announced != launch.expected {
            let (name, before) = (&launch.name, launch.expected.len());
            launch.failure =
                Some(format!("{name} now says that the job has {size} ranks, not {before}; start hpd again"));
        } else if let Some(flavour) = program.mpi.or(self.options.mpi)
            && size > 1
            && !hello.offer.suits(flavour, links("/libpmix"))
            // Slurm's PMI-1 library needs no variable that would tell of it.
            && !links("/libpmi.so")
        {
            launch.failure = Some(mismatch(&program.name(), flavour, &launch.name, hello.offer, size.into()));
        }
    }

    pub(in crate::session) fn on_unstartable(&mut self, process: ProcessId, why: String) {
        if let Some(launch) = self.launches.all.values_mut().find(|launch| launch.remaining().contains(process.0)) {
            launch.failure = Some(why);
        }
    }

    /// For a program whose MPI could not be known before it ran.
    pub(in crate::session) fn on_wrong_mpi(&mut self, process: ProcessId, flavour: MpiFlavour) {
        self.abort_launch(process, |launch| {
            Some(mismatch("the program", flavour, &launch.name, launch.offer?, launch.expected.len()))
        });
    }

    pub(in crate::session) fn on_alone(&mut self, process: ProcessId) {
        self.abort_launch(process, |launch| {
            Some(format!(
                "the ranks came up as {} separate jobs of size 1, because their MPI library did not get through to {}; \
                 start them with that library's own mpiexec, and let no wrapper drop its variables",
                launch.expected.len(),
                launch.name
            ))
        });
    }

    /// Ends the launch that `process` belongs to, with one error, if `fault` finds one.
    fn abort_launch(&mut self, process: ProcessId, fault: impl FnOnce(&Launch) -> Option<String>) {
        let is_its_launch = |launch: &&mut Launch| launch.remaining().contains(process.0) && launch.failure.is_none();
        let Some(launch) = self.launches.all.values_mut().find(is_its_launch) else { return };
        let Some(message) = fault(launch) else { return };
        (launch.failure, launch.is_muted) = (Some(message.clone()), true);
        let (members, is_still_starting) = (launch.remaining(), launch.kept_lines.is_some());
        self.coordinate(Transition::Abort(members));
        if !is_still_starting {
            self.announce(SessionEvent::Error(message));
        }
    }

    pub(in crate::session) fn on_report(&mut self, id: LaunchId, report: LauncherReport) {
        let Some(launch) = self.launches.all.get_mut(&id) else { return };

        let (culprit, what) = match report {
            LauncherReport::Ended(how) => {
                (launch.ending, launch.ended_at) = (Some(how), Some(Instant::now()));
                return;
            }
            _ if launch.is_muted => return,
            LauncherReport::Line(line) => {
                return match &mut launch.kept_lines {
                    Some(kept) if kept.len() < MAX_KEPT_LINES => kept.push(line),
                    _ => self.announce(SessionEvent::Launcher(line)),
                };
            }
            LauncherReport::Aborted { rank, code } => (None, format!("rank {rank} aborted with code {code}")),
            LauncherReport::Deserted(rank) => {
                (Some(launch.first + rank), format!("rank {rank} ended without calling MPI_Finalize"))
            }
        };
        let others =
            launch.remaining().intersection(&self.run_state.table.live()).difference(&culprit.into_iter().collect());
        launch.is_muted = true;
        // As any mpiexec would; but never take away a rank that the user has stopped to look at.
        if culprit.is_none() || !others.is_empty() && others.is_subset(&self.table().running()) {
            self.warn(format!("{what}, so the launcher ends the job"));
            self.tell(AgentRequest::Kill(others));
        } else if !others.is_empty() {
            self.warn(format!("{what}, so {others} cannot finish; use kill or run when you have seen enough"));
        }
    }

    pub(in crate::session) fn on_launchers_gone(&mut self, how: &str) {
        for id in self.launches.ids_where(|launch| launch.ending.is_none()) {
            self.on_report(id, LauncherReport::Ended(how.to_owned()));
        }
    }
}
