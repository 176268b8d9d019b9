//! Starts a launcher, and releases the ranks that it holds.

use std::io;

use nix::sys::resource::{Resource, getrlimit};

use super::Launch;
use crate::os::host_name;
use crate::protocol::network::KEY_VARIABLE;
use crate::protocol::{AgentRequest, LaunchId, Start, asks};
use crate::pt_set::{IdSet, ProcessId};
use crate::rm_client::launch_proxy::BatchResources;
use crate::rm_client::mom::Plan;
use crate::rm_client::stub::StubAddress;
use crate::rm_client::{EMBEDDED, LaunchCommand, Launcher, Order, Setting};
use crate::session::cluster::Invitation;
use crate::session::inbox::Incoming;
use crate::session::jobs::{Job, Part};
use crate::session::operation::Operation;
use crate::session::requests::Recipient;
use crate::session::run_state::Transition;
use crate::session::{Error, Result, Session};

/// The agent holds a rank's two outputs and, while it starts, its socket.
const DESCRIPTORS_PER_RANK: u64 = 3;
const SPARE_DESCRIPTORS: u64 = 64;

fn check_file_limit(ranks: u64) -> Result<()> {
    let needed = DESCRIPTORS_PER_RANK * ranks + SPARE_DESCRIPTORS;
    match getrlimit(Resource::RLIMIT_NOFILE) {
        Ok((_, limit)) if needed > limit => Err(Error::TooManyFiles { ranks, needed, limit }),
        _ => Ok(()),
    }
}

fn embedded_order(job: &Job, members: &IdSet, address: StubAddress) -> Order {
    let ranks = members.iter().map(|process| process - job.first).collect();
    let programs = job.parts.iter().map(|part| (part.program.path.clone(), part.copies)).collect();
    Order::Embedded(Plan { address, layout: job.layout.clone(), programs, arguments: Vec::new(), ranks }.into())
}

/// Where a launcher is started, and where its stubs call.
struct LaunchSite {
    batch_job: Option<BatchResources>,
    socket: String,
}

impl Session {
    /// Starts the launcher of a launch that the agents expect.
    fn begin_launch(
        &mut self,
        id: LaunchId,
        mut launch: Launch,
        command: Option<&LaunchCommand>,
        place: LaunchSite,
    ) -> Result<()> {
        let (job, LaunchSite { socket, batch_job }) = (launch.job, place);
        let mut address = StubAddress {
            host: None,
            contact: Default::default(),
            key_file: None,
            socket,
            launch: id,
            keeps_output: command.is_some_and(LaunchCommand::redirects_output),
            variables: Default::default(),
        };
        let mut setting = Setting { directory: None, variables: Vec::new() };
        // Only the user's own launcher can start ranks on other nodes.
        if self.jobs[job].outside.is_some() {
            let Invitation { contact, key, key_file } = self.listen_for_nodes()?;
            let variables = self.options.variables.clone();
            address = StubAddress { host: Some(host_name()), contact, key_file, variables, ..address };
            setting.variables.push((KEY_VARIABLE.into(), key.reveal().into()));
        }
        let (name, order) = match command {
            Some(command) => (command.name(), command.order(address)),
            None => (EMBEDDED.to_owned(), Ok(embedded_order(&self.jobs[job], &launch.expected, address))),
        };
        launch.launcher = order
            .and_then(|order| self.start_launcher(id, order, setting, batch_job))
            .inspect_err(|_| self.stop_listening_if_unused())
            .map_err(|error| {
                Error::Launch(format!("cannot start {name}: {error}; check that it is installed and on PATH"))
            })?;

        tracing::debug!(launch = %id, launcher = name, "started");
        self.launches.all.insert(id, Launch { name, ..launch });
        Ok(())
    }

    /// `None` if the launch proxy in `batch_job` starts it.
    fn start_launcher(
        &mut self,
        id: LaunchId,
        order: Order,
        setting: Setting,
        batch_job: Option<BatchResources>,
    ) -> io::Result<Option<Launcher>> {
        if let Some(batch_job) = batch_job {
            self.start_through_launch_proxy(id, order, setting, &batch_job);
            return Ok(None);
        }
        let inbox = self.inbox.sender();
        let guard = self.launches.early_guard.take();
        Launcher::start(&order, &setting, guard, move |report| inbox.send(Incoming::Launcher(id, report))).map(Some)
    }

    /// The first time, an outside launcher's stubs tell which program each rank runs.
    fn learn_parts(&mut self, job: usize, id: LaunchId, command: &LaunchCommand) {
        let launch = &self.launches.all[&id];
        let programs: Vec<u32> = launch.expected.process_ids().map(|process| launch.arrived[&process]).collect();
        let part = |same: &[u32]| Some(Part::new(command.program(same[0] as usize)?, same.len() as u32, Vec::new()));
        if self.jobs[job].parts.is_empty() {
            self.jobs[job].parts = programs.chunk_by(|a, b| a == b).filter_map(part).collect();
        }
    }

    /// A launch of this job whose ranks all wait to be released.
    fn unused_launch(&self, job: usize) -> Option<LaunchId> {
        let unused = self.launches.ids_where(|launch| launch.job == job && launch.is_holding());
        unused.into_iter().find(|&id| self.cluster.lost_hosts(id).is_empty())
    }
}

impl Operation {
    /// With no `command`, the embedded launcher starts `members`. With no `start`, the ranks are held.
    async fn launch(
        &self,
        job: usize,
        members: &IdSet,
        command: Option<&LaunchCommand>,
        start: Option<Start>,
    ) -> Result<LaunchId> {
        check_file_limit(members.len())?;
        let place = LaunchSite { batch_job: self.await_batch_job().await?, socket: self.ask(asks::Listen).await? };
        let id = self.session().launches.next;
        let first = self.session().jobs[job].first;
        self.session().launches.next.0 += 1;
        self.session().tell(AgentRequest::Expect { launch: id, first: ProcessId(first) });
        if let Some(start) = &start {
            self.ask(asks::Release { launch: id, start: start.clone().into() }).await?;
        }
        let (expected, kept_lines) = (members.clone(), Some(Vec::new()));
        let launch = Launch { job, expected, first, start, kept_lines, ..Launch::default() };
        self.session().begin_launch(id, launch, command, place).map(|()| id)
    }

    pub(in crate::session) async fn launch_and_release(
        &self,
        job: usize,
        members: &IdSet,
        command: Option<&LaunchCommand>,
        start: Start,
    ) -> Result<()> {
        let id = self.launch(job, members, command, Some(start)).await?;
        self.session().coordinate(Transition::Launched(members.clone()));
        self.await_launch(id).await
    }

    /// Starts an outside launcher, and learns the job's parts from its stubs.
    pub(in crate::session) async fn hold_ranks(&self, job: usize) -> Result<LaunchId> {
        let command = self.session().jobs[job].outside.clone().unwrap_or_default();
        let members = self.session().jobs[job].members();
        let id = self.launch(job, &members, Some(&command), None).await?;
        command.programs.first().into_iter().for_each(|program| self.session().prepare_libraries(program));
        self.await_launch(id).await?;
        self.session().learn_parts(job, id, &command);
        Ok(id)
    }

    /// Lets an outside launcher's ranks run, starting it again first if it has been used.
    pub(in crate::session) async fn release_held(&self, job: usize, start: Start) -> Result<()> {
        let members = self.session().jobs[job].members();
        let unused = self.session().unused_launch(job);
        let id = match unused {
            Some(id) => id,
            None => {
                self.retire_launches(&members).await;
                self.hold_ranks(job).await?
            }
        };
        self.session().coordinate(Transition::Launched(members.clone()));
        // The local agent opens the files of `run`, which must have succeeded before another node starts or writes.
        let release = asks::Release { launch: id, start: start.clone().into() };
        let released = self.uninterrupted().ask_only(Recipient::Local, release.clone()).await;
        released.inspect_err(|_| self.session().coordinate(Transition::NotLaunched(members)))?;
        self.session().tell_only(Recipient::Others, release.into());
        self.session().launches.all.entry(id).and_modify(|launch| launch.start = Some(start));
        self.await_launch(id).await
    }
}
