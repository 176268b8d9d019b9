//! Each start of a launcher: waiting for its ranks, noticing when it goes wrong, and seeing it out.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit};

use super::cluster::host_list;
use super::jobs::Part;
use super::processes::State;
use super::requests::Recipient;
use super::{Error, Incoming, News, Result, Session, unexpected_reply};
use crate::debuginfo::MpiFlavour;
use crate::mpi::Offer;
use crate::protocol::network::{KEY_VARIABLE, NodeId};
use crate::protocol::stub::Hello;
use crate::protocol::{LaunchId, Reply, Request, Start};
use crate::pt_set::IdSet;
use crate::rm_client::deputy::ToDeputy;
use crate::rm_client::mom::Plan;
use crate::rm_client::stub::StubAddress;
use crate::rm_client::{EMBEDDED, LaunchCommand, Launcher, Order, Report, Setting, end_orphans};
use crate::target::Tid;

/// How long a launcher may go without starting a rank, unless it is one that waits in a queue.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(20);
/// How long it gets to end by itself once its ranks have, and then again after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);

const TWIN_WAIT: Duration = Duration::from_millis(500);
/// The launcher's words that are kept to explain a failure.
const MAX_KEPT_LINES: usize = 40;
/// The agent holds a rank's two outputs and, while it starts, its socket.
const DESCRIPTORS_PER_RANK: u64 = 3;

struct Launch {
    job: usize,
    name: String,
    /// `None` if a deputy runs it.
    launcher: Option<Launcher>,
    /// The processes that it is to start; an outside launcher's first stub says which.
    expected: IdSet,
    /// The program that each process that has come runs.
    arrived: HashMap<u32, u32>,
    started: IdSet,
    exited: IdSet,
    offer: Option<Offer>,
    /// Its one process has no rank, so others just like it may be on their way.
    may_have_twins: bool,
    first: u32,
    /// Once it has been released.
    start: Option<Start>,
    is_abandoned: bool,
    has_explained_loss: bool,
    /// What it says while starting is kept back, in case it becomes part of an error.
    kept_lines: Option<Vec<String>>,
    /// hpd killed a rank, and the launcher's complaints about that are no news.
    is_muted: bool,
    failure: Option<String>,
    ending: Option<String>,
    ended_at: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Launches {
    all: BTreeMap<LaunchId, Launch>,
    next: LaunchId,
}

impl Launches {
    pub fn is_open(&self, id: LaunchId) -> bool {
        self.all.get(&id).is_some_and(|launch| !launch.is_abandoned)
    }

    /// What an agent must be told to take part in a launch: to expect it, and perhaps to release it.
    pub fn orders(&self, id: LaunchId) -> Option<(Request, Option<Request>)> {
        let launch = self.all.get(&id)?;
        let release = launch.start.clone().map(|start| Request::Release { launch: id, start: start.into() });
        Some((Request::Expect { launch: id, first: launch.first }, release))
    }

    pub fn on_started(&mut self, processes: &IdSet) {
        self.all
            .values_mut()
            .for_each(|launch| launch.started = launch.started.union(&processes.intersection(&launch.expected)));
    }

    pub fn on_exited(&mut self, processes: &IdSet) {
        self.all
            .values_mut()
            .for_each(|launch| launch.exited = launch.exited.union(&processes.intersection(&launch.expected)));
    }

    /// The launchers of others that may not survive the end of these processes, and those others.
    pub fn dependants(&self, processes: &IdSet) -> Vec<(String, IdSet)> {
        let affected = self
            .all
            .values()
            .filter(|launch| launch.name != EMBEDDED && !launch.remaining().intersection(processes).is_empty());
        affected
            .map(|launch| (launch.name.clone(), launch.remaining().difference(processes)))
            .filter(|(_, others)| !others.is_empty())
            .collect()
    }

    pub fn mute(&mut self, processes: &IdSet) {
        self.all
            .values_mut()
            .for_each(|launch| launch.is_muted |= !launch.remaining().intersection(processes).is_empty());
    }
}

impl Launch {
    fn remaining(&self) -> IdSet {
        self.expected.difference(&self.exited)
    }
}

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
    /// With no `command`, the embedded launcher starts `members`.
    fn launch(
        &mut self,
        job: usize,
        members: &IdSet,
        command: Option<&LaunchCommand>,
        start: Option<Start>,
    ) -> Result<LaunchId> {
        let (needed, limit) = (
            DESCRIPTORS_PER_RANK * members.len() + 64,
            getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |limits| limits.1),
        );
        if needed > limit {
            return Err(format!("{} processes need {needed} open files, but the hard limit is {limit}; raise it with ulimit -Hn, or start fewer", members.len()).into());
        }
        let premises = self.options.queue.clone().map(|queue| self.await_batch_job(&queue)).transpose()?;
        let Reply::Text(socket) = self.ask(Request::Listen)? else { return Err(unexpected_reply()) };
        let (id, first) = (self.launches.next, self.jobs[job].first);
        self.launches.next += 1;
        self.tell(Request::Expect { launch: id, first });
        start.clone().map(|start| self.ask(Request::Release { launch: id, start: start.into() })).transpose()?;
        let is_own = self.jobs[job].outside.is_none();
        let door = if is_own { None } else { Some(self.open_door()?) };
        let address = StubAddress {
            host: door.as_ref().map(|_| crate::protocol::host_name()),
            contact: door.as_ref().map(|(contact, ..)| contact.clone()).unwrap_or_default(),
            key_file: door.as_ref().and_then(|(.., file)| file.clone()),
            socket,
            launch: id,
            keeps_output: command.is_some_and(LaunchCommand::redirects_output),
            variables: if is_own { Default::default() } else { self.options.variables.clone() },
        };
        let inbox = self.doorbell.sender.clone();
        let deliver = move |report| _ = inbox.send(Incoming::Launcher(id, report));
        let order = match command {
            Some(command) => command.order(address),
            None => {
                let (layout, ranks) =
                    (self.jobs[job].layout.clone(), members.iter().map(|process| process - first).collect());
                let programs =
                    self.jobs[job].parts.iter().map(|part| (part.program.path.clone(), part.copies)).collect();
                Ok(Order::Embedded(Plan { address, layout, programs, arguments: Vec::new(), ranks }.into()))
            }
        };
        let variables = Vec::from_iter(door.map(|(_, key, _)| (KEY_VARIABLE.into(), key.reveal().into())));
        let launcher = order.and_then(|order| match (Setting { directory: None, variables }, premises) {
            (setting, None) => Launcher::start(&order, &setting, deliver).map(Some),
            (setting, Some(premises)) => {
                self.start_through_deputy(id, order, setting, &premises);
                Ok(None)
            }
        });
        let name = command.map_or(EMBEDDED.to_owned(), LaunchCommand::name);
        let launcher = launcher
            .inspect_err(|_| self.close_door_if_unused())
            .map_err(|error| format!("cannot start {name}: {error}; check that it is installed and on PATH"))?;
        let (arrived, started, exited) = Default::default();
        let launch = Launch {
            job,
            name,
            launcher,
            expected: members.clone(),
            arrived,
            started,
            exited,
            offer: None,
            may_have_twins: false,
            first,
            start,
            is_abandoned: false,
            has_explained_loss: false,
            kept_lines: Some(Vec::new()),
            is_muted: false,
            failure: None,
            ending: None,
            ended_at: None,
        };
        self.launches.all.insert(id, launch);
        Ok(id)
    }

    pub(super) fn launch_and_release(
        &mut self,
        job: usize,
        members: &IdSet,
        command: Option<&LaunchCommand>,
        start: Start,
    ) -> Result<()> {
        let id = self.launch(job, members, command, Some(start))?;
        self.mark_running(members);
        self.await_launch(id)
    }

    /// Starts an outside launcher, and learns the job's parts from its stubs.
    pub(super) fn hold_ranks(&mut self, job: usize) -> Result<LaunchId> {
        let command = self.jobs[job].outside.clone().unwrap_or_default();
        let id = self.launch(job, &self.jobs[job].members(), Some(&command), None)?;
        self.await_launch(id)?;
        let launch = &self.launches.all[&id];
        let programs: Vec<u32> = launch.expected.iter().map(|process| launch.arrived[&process]).collect();
        let part = |same: &[u32]| {
            Some(Part::new(command.programs.get(same[0] as usize)?.clone(), same.len() as u32, Vec::new()))
        };
        if self.jobs[job].parts.is_empty() {
            self.jobs[job].parts = programs.chunk_by(|a, b| a == b).filter_map(part).collect();
        }
        Ok(id)
    }

    /// Lets an outside launcher's ranks run, starting it again first if it has been used.
    pub(super) fn release_held(&mut self, job: usize, start: Start) -> Result<()> {
        let members = self.jobs[job].members();
        let is_waiting = |launch: &Launch| {
            launch.job == job && launch.start.is_none() && launch.exited.is_empty() && launch.ending.is_none()
        };
        let id = match self
            .launches
            .all
            .iter()
            .find(|(id, launch)| is_waiting(launch) && self.cluster.lost_hosts(**id).is_empty())
        {
            Some((&id, _)) => id,
            None => {
                self.retire_launches(&members);
                self.hold_ranks(job)?
            }
        };
        self.mark_running(&members);
        // The local agent opens the files of `run`, which must have succeeded before another node starts or writes.
        let release = || Request::Release { launch: id, start: start.clone().into() };
        let released = self.uninterrupted(|session| session.ask_only(Recipient::Local, release()));
        released.inspect_err(|_| self.processes.set_state(&members, State::Ready))?;
        self.tell_only(Recipient::Others, release());
        self.launches.all.entry(id).and_modify(|launch| launch.start = Some(start));
        self.await_launch(id)
    }

    /// Waits until every rank has come, and if they are released has started. A launch that fails is cleared away.
    fn await_launch(&mut self, id: LaunchId) -> Result<()> {
        let waits_in_queue = self.launches.all[&id].name.ends_with("srun");
        let patience =
            self.options.launch_timeout.unwrap_or(if waits_in_queue { Duration::MAX } else { LAUNCH_TIMEOUT });
        let (mut progress, mut since) = ((0, 0), Instant::now());
        let failure = loop {
            let launch = &self.launches.all[&id];
            let (count, size, name) = (launch.arrived.len() as u64, launch.expected.len(), &launch.name);
            if progress != (count, launch.started.len()) {
                (progress, since) = ((count, launch.started.len()), Instant::now());
            }
            let how_many =
                || if count == 0 { "any rank".to_owned() } else { format!("more than {count} of {size} ranks") };
            let stillborn = launch.exited.difference(&launch.started);
            match (&launch.failure, &launch.ending) {
                (Some(failure), _) => break failure.clone().into(),
                _ if let Some(refusal) = self.cluster.refusal.take() => break refusal.into(),
                _ if launch.may_have_twins && launch.start.is_none() && since.elapsed() < TWIN_WAIT => {}
                _ if count == size && size > 0 && (launch.start.is_none() || launch.started == launch.expected) => {
                    self.show_kept_lines(id);
                    self.close_door_if_unused();
                    self.cluster.given_up.clear();
                    return Ok(());
                }
                _ if self.doorbell.is_interrupted() => break Error::Interrupted,
                _ if !stillborn.is_empty() => {
                    break format!("{stillborn} ended before it could run its program").into();
                }
                (_, Some(ending)) if count < size || size == 0 => {
                    break format!(
                        "{name} ended ({ending}) without starting {}; try its command without hpd",
                        how_many()
                    )
                    .into();
                }
                _ if since.elapsed() > Duration::from_secs(1)
                    && launch.launcher.as_ref().is_some_and(Launcher::waits_for_terminal) =>
                {
                    break format!("{name} wants to ask something at the terminal, which it cannot under hpd; for ssh, use a key or an agent").into();
                }
                _ if since.elapsed() > patience => {
                    let lost = self.cluster.lost_hosts(id);
                    if !lost.is_empty() {
                        break format!(
                            "there has been no answer from {} since the job began to start",
                            host_list(&lost)
                        )
                        .into();
                    }
                    break format!("{name} has not started {} in {} s; try its command without hpd, or allow more with --launch-timeout", how_many(), patience.as_secs_f64()).into();
                }
                _ if waits_in_queue && since.elapsed() > Duration::from_secs(2) => self.show_kept_lines(id),
                _ => {}
            }
            self.pump(Duration::from_millis(100));
        };
        let said = self.launches.all.get_mut(&id).and_then(|launch| launch.kept_lines.take()).unwrap_or_default();
        self.uninterrupted(|session| session.retire(id));
        Err(match failure {
            Error::Failed(message) => said
                .iter()
                .filter(|line| line.chars().any(|c| c != '-'))
                .fold(message, |all, line| format!("{all}\n  {line}"))
                .into(),
            other => other,
        })
    }

    fn show_kept_lines(&mut self, id: LaunchId) {
        let kept = self.launches.all.get_mut(&id).and_then(|launch| launch.kept_lines.take());
        kept.into_iter().flatten().for_each(|line| self.announce(News::Launcher(line)));
    }

    pub(super) fn on_arrival(&mut self, hello: &Hello, pid: Tid, failure: Option<String>, node: Option<NodeId>) {
        let Some(launch) = self.launches.all.get_mut(&hello.launch) else { return };
        let is_twin = launch.arrived.contains_key(&(launch.first.saturating_add(hello.rank.unwrap_or(0))));
        let failure = failure.or_else(|| is_twin.then(|| hello.twin_complaint()));
        let (job, size) = (&self.jobs[launch.job], hello.size.unwrap_or(1));
        if failure.is_some() {
            // Once the launch counts as complete, nobody is looking at its failure any more.
            let late = failure.clone().filter(|_| launch.kept_lines.is_none() && launch.failure.is_none());
            launch.failure = launch.failure.take().or(failure);
            return late.into_iter().for_each(|failure| self.announce(News::Error(failure)));
        }
        let (process, announced) = (job.first + hello.rank.unwrap_or(0), IdSet::range(job.first, job.first + size - 1));
        if launch.expected.is_empty() {
            launch.expected = announced.clone();
        }
        launch.arrived.insert(process, hello.program);
        node.into_iter().for_each(|node| self.cluster.place(process, node));
        launch.offer = Some(hello.offer);
        launch.may_have_twins = hello.rank.is_none();
        self.processes.records.entry(process).or_default().pid = Some(pid);
        let Some(program) = job.outside.as_ref().and_then(|command| command.programs.get(hello.program as usize))
        else {
            return;
        };
        let links_pmix = program.libraries.iter().any(|library| library.to_string_lossy().contains("/libpmix"));
        if announced != launch.expected {
            launch.failure = Some(format!(
                "{} now says that the job has {size} ranks, not {}; start hpd again",
                launch.name,
                launch.expected.len()
            ));
        } else if let Some(flavour) =
            program.mpi.or(self.options.mpi).filter(|&flavour| size > 1 && !hello.offer.suits(flavour, links_pmix))
        {
            launch.failure = Some(mismatch(&program.name(), flavour, &launch.name, hello.offer, size.into()));
        }
    }

    /// For a program whose MPI could not be known before it ran.
    pub(super) fn on_mpi_loaded(&mut self, process: u32, flavour: MpiFlavour, links_pmix: bool) {
        self.condemn(process, |launch| {
            let offer = launch.offer.filter(|offer| launch.expected.len() > 1 && !offer.suits(flavour, links_pmix))?;
            Some(mismatch("the program", flavour, &launch.name, offer, launch.expected.len()))
        });
    }

    pub(super) fn on_unstartable(&mut self, process: u32, why: String) {
        let launch = self.launches.all.values_mut().find(|launch| launch.remaining().contains(process));
        launch.into_iter().for_each(|launch| launch.failure = Some(why.clone()));
    }

    pub(super) fn on_alone(&mut self, process: u32) {
        self.condemn(process, |launch| {
            Some(format!(
                "the ranks came up as {} separate jobs of size 1, because their MPI library did not get through to {}; \
                 start them with that library's own mpiexec, and let no wrapper drop its variables",
                launch.expected.len(),
                launch.name
            ))
        });
    }

    /// Ends the launch that `process` belongs to, with one error, if `fault` finds one.
    fn condemn(&mut self, process: u32, fault: impl FnOnce(&Launch) -> Option<String>) {
        let is_its_launch = |launch: &&mut Launch| launch.remaining().contains(process) && launch.failure.is_none();
        let Some(launch) = self.launches.all.values_mut().find(is_its_launch) else { return };
        let Some(message) = fault(launch) else { return };
        (launch.failure, launch.is_muted) = (Some(message.clone()), true);
        let (members, is_still_starting) = (launch.remaining(), launch.kept_lines.is_some());
        self.events.killed = self.events.killed.union(&members);
        self.events.settling = self.events.settling.union(&members);
        self.tell(Request::Kill(members));
        if !is_still_starting {
            self.announce(News::Error(message));
        }
    }

    pub(super) fn on_report(&mut self, id: LaunchId, report: Report) {
        let Some(launch) = self.launches.all.get_mut(&id) else { return };
        let first = self.jobs[launch.job].first;
        let (culprit, what) = match report {
            Report::Ended(how) => {
                (launch.ending, launch.ended_at) = (Some(how), Some(Instant::now()));
                return;
            }
            _ if launch.is_muted => return,
            Report::Line(line) => {
                return match &mut launch.kept_lines {
                    Some(kept) if kept.len() < MAX_KEPT_LINES => kept.push(line),
                    _ => self.announce(News::Launcher(line)),
                };
            }
            Report::Aborted { rank, code } => (None, format!("rank {rank} aborted with code {code}")),
            Report::Deserted(rank) => (Some(first + rank), format!("rank {rank} ended without calling MPI_Finalize")),
        };
        let others = launch.remaining().intersection(&self.processes.live()).difference(&culprit.into_iter().collect());
        launch.is_muted = true;
        // As any mpiexec would; but never take away a rank that the user has stopped to look at.
        if culprit.is_none() || !others.is_empty() && others.is_subset(&self.processes.running) {
            self.warn(format!("{what}, so the launcher ends the job"));
            self.tell(Request::Kill(others));
        } else if !others.is_empty() {
            self.warn(format!("{what}, so {others} cannot finish; use kill or run when you have seen enough"));
        }
    }

    pub(super) fn on_launchers_gone(&mut self, how: &str) {
        let running: Vec<_> =
            self.launches.all.iter().filter(|(_, it)| it.ending.is_none()).map(|(&id, _)| id).collect();
        running.into_iter().for_each(|id| self.on_report(id, Report::Ended(how.to_owned())));
    }

    /// Says once that the launcher is ending a job that has lost a node, if these processes are of such a job.
    pub(super) fn explain_end_after_loss(&mut self, processes: &IdSet) {
        let is_theirs = |(_, it): &(&LaunchId, &mut Launch)| {
            !it.is_abandoned && !it.is_muted && !it.expected.intersection(processes).is_empty()
        };
        let Some((&id, launch)) = self.launches.all.iter_mut().find(is_theirs) else { return };
        let lost = self.cluster.lost_hosts(id);
        let is_missed = !launch.remaining().intersection(&self.processes.unreachable).is_empty();
        if is_missed && !std::mem::replace(&mut launch.has_explained_loss, true) {
            let (name, hosts) = (&launch.name, host_list(&lost));
            let message = match launch.ending.as_deref() {
                Some("exit status: 0") => {
                    format!("{name} has ended without an error, but how the ranks on {hosts} ended is unknown")
                }
                Some(how) => format!("{name} has ended the job ({how}), since {hosts} was lost"),
                None => format!("{name} has ended the job, since {hosts} was lost"),
            };
            self.warn(message);
        }
    }

    /// A launcher may get through to a node sooner than the node gets through to us, so that has a moment more.
    pub(super) fn give_up_after_launchers(&mut self) {
        let is_over = |launch: &Launch| launch.ended_at.is_some_and(|time| time.elapsed() > GRACE);
        let over: Vec<_> =
            self.launches.all.iter().filter(|(_, it)| is_over(it)).map(|(&id, it)| (id, it.expected.clone())).collect();
        for (id, processes) in over {
            self.explain_end_after_loss(&processes);
            self.give_up(|node, _| node.launch == Some(id));
        }
    }

    /// Writes another node's output to the file that `run` named. Returns false if there is none.
    pub(super) fn redirects(&mut self, process: u32, bytes: &[u8]) -> bool {
        let launch = self.launches.all.values().rfind(|launch| launch.expected.contains(process));
        let file = launch.and_then(|launch| launch.start.as_ref()?.output.as_ref());
        file.is_some_and(|path| {
            std::fs::File::options().append(true).open(path).and_then(|mut it| it.write_all(bytes)).is_ok()
        })
    }

    /// Sees out the launchers that have no process left outside `processes`, and whatever they left behind.
    pub(super) fn retire_launches(&mut self, processes: &IdSet) {
        let finished: Vec<LaunchId> = self
            .launches
            .all
            .iter()
            .filter(|(_, launch)| launch.remaining().is_subset(processes))
            .map(|(&id, _)| id)
            .collect();
        finished.into_iter().for_each(|id| self.uninterrupted(|session| session.retire(id)));
    }

    fn retire(&mut self, id: LaunchId) {
        self.launches.all.entry(id).and_modify(|launch| launch.is_abandoned = true);
        // Its reply shows that every arrival has been told.
        _ = self.ask(Request::Abandon(id));
        self.give_up(|node, _| node.launch == Some(id));
        let Some(launch) = self.launches.all.get_mut(&id) else { return };
        let present = launch.arrived.keys().copied().collect::<IdSet>().difference(&launch.exited);
        let is_complete = launch.remaining().is_empty() && !launch.expected.is_empty();
        launch.is_muted |= !is_complete;
        self.events.killed = self.events.killed.union(&present);
        self.tell(Request::Kill(present.clone()));
        let has_ended = |session: &Self| session.launches.all[&id].ending.is_some();
        let ends_in = |session: &mut Self, patience| session.pump_until(patience, has_ended).unwrap_or(false);
        if !(is_complete && ends_in(self, GRACE)) {
            self.launches.all[&id]
                .launcher
                .as_ref()
                .map_or_else(|| self.tell_deputy(&ToDeputy::Terminate(id)), Launcher::terminate);
            if !ends_in(self, GRACE) {
                self.launches.all[&id]
                    .launcher
                    .as_ref()
                    .map_or_else(|| self.tell_deputy(&ToDeputy::Kill(id)), Launcher::kill);
                ends_in(self, GRACE);
            }
        }
        let was_detached = |session: &Self, process| {
            session.launches.all[&id].started.contains(process) && !session.processes.all.contains(process)
        };
        _ = self.pump_until(GRACE, |session| {
            present
                .iter()
                .all(|process| session.launches.all[&id].exited.contains(process) || was_detached(session, process))
        });
        self.dismiss(|node| node.launch == Some(id));
        self.see_nodes_out(GRACE);
        if let Some(launch) = self.launches.all.remove(&id) {
            self.processes.set_state(&launch.remaining().intersection(&self.processes.all), State::Ready);
        }
        if self.launches.all.is_empty() {
            end_orphans(&Vec::from_iter(
                self.errands.iter().map(|errand| errand.id() as Tid).chain([self.agent.pid()]),
            ));
        }
    }
}
