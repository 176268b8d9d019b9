//! Starts a launcher, and releases the ranks that it holds.

use std::io;

use nix::sys::resource::{Resource, getrlimit};

use super::Launch;
use crate::os::host_name;
use crate::protocol::network::KEY_VARIABLE;
use crate::protocol::{LaunchId, Reply, Request, Start, asks};
use crate::pt_set::{IdSet, ProcessId};
use crate::rm_client::launch_proxy::BatchResources;
use crate::rm_client::mom::Plan;
use crate::rm_client::stub::StubAddress;
use crate::rm_client::{EMBEDDED, LaunchCommand, Launcher, Order, Setting};
use crate::session::cluster::Invitation;
use crate::session::jobs::{Job, Part};
use crate::session::processes::State;
use crate::session::requests::Recipient;
use crate::session::{Incoming, Result, Session, unexpected_reply};

/// The agent holds a rank's two outputs and, while it starts, its socket.
const DESCRIPTORS_PER_RANK: u64 = 3;
const SPARE_DESCRIPTORS: u64 = 64;

fn check_file_limit(ranks: u64) -> Result<()> {
    let needed = DESCRIPTORS_PER_RANK * ranks + SPARE_DESCRIPTORS;
    match getrlimit(Resource::RLIMIT_NOFILE) {
        Ok((_, limit)) if needed > limit => Err(format!(
            "{ranks} processes need {needed} open files, but the hard limit is {limit}; \
             raise it with ulimit -Hn, or start fewer"
        )
        .into()),
        _ => Ok(()),
    }
}

fn embedded_order(job: &Job, members: &IdSet, address: StubAddress) -> Order {
    let ranks = members.iter().map(|process| process - job.first).collect();
    let programs = job.parts.iter().map(|part| (part.program.path.clone(), part.copies)).collect();
    Order::Embedded(Plan { address, layout: job.layout.clone(), programs, arguments: Vec::new(), ranks }.into())
}

impl Session {
    /// With no `command`, the embedded launcher starts `members`. With no `start`, the ranks are held.
    fn launch(
        &mut self,
        job: usize,
        members: &IdSet,
        command: Option<&LaunchCommand>,
        start: Option<Start>,
    ) -> Result<LaunchId> {
        check_file_limit(members.len())?;
        let resources_given = self.options.queue.clone().map(|queue| self.await_batch_job(&queue)).transpose()?;
        let Reply::Listen(socket) = self.ask(Request::Listen(asks::Listen))? else { return Err(unexpected_reply()) };
        let (id, first) = (self.launches.next, self.jobs[job].first);
        self.launches.next.0 += 1;
        self.tell(Request::Expect { launch: id, first: ProcessId(first) });
        if let Some(start) = &start {
            self.ask(Request::Release(asks::Release { launch: id, start: start.clone().into() }))?;
        }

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
            None => (EMBEDDED.to_owned(), Ok(embedded_order(&self.jobs[job], members, address))),
        };
        let launcher = order
            .and_then(|order| self.start_launcher(id, order, setting, resources_given))
            .inspect_err(|_| self.stop_listening_if_unused())
            .map_err(|error| format!("cannot start {name}: {error}; check that it is installed and on PATH"))?;

        let (expected, kept_lines) = (members.clone(), Some(Vec::new()));
        self.launches
            .all
            .insert(id, Launch { job, name, launcher, expected, first, start, kept_lines, ..Launch::default() });
        Ok(id)
    }

    /// `None` if the launch proxy on those `resources_given` starts it.
    fn start_launcher(
        &mut self,
        id: LaunchId,
        order: Order,
        setting: Setting,
        resources_given: Option<BatchResources>,
    ) -> io::Result<Option<Launcher>> {
        if let Some(resources_given) = resources_given {
            self.start_through_launch_proxy(id, order, setting, &resources_given);
            return Ok(None);
        }
        let inbox = self.doorbell.sender.clone();
        Launcher::start(&order, &setting, move |report| _ = inbox.send(Incoming::Launcher(id, report))).map(Some)
    }

    pub(in crate::session) fn launch_and_release(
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
    pub(in crate::session) fn hold_ranks(&mut self, job: usize) -> Result<LaunchId> {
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
    pub(in crate::session) fn release_held(&mut self, job: usize, start: Start) -> Result<()> {
        let members = self.jobs[job].members();
        let unused = self.launches.ids_where(|launch| launch.job == job && launch.is_holding());
        let id = match unused.into_iter().find(|&id| self.cluster.lost_hosts(id).is_empty()) {
            Some(id) => id,
            None => {
                self.retire_launches(&members);
                self.hold_ranks(job)?
            }
        };
        self.mark_running(&members);
        // The local agent opens the files of `run`, which must have succeeded before another node starts or writes.
        let release = || Request::Release(asks::Release { launch: id, start: start.clone().into() });
        let released = self.uninterrupted(|session| session.ask_only(Recipient::Local, release()));
        released.inspect_err(|_| self.processes.set_state(&members, State::Ready))?;
        self.tell_only(Recipient::Others, release());
        self.launches.all.entry(id).and_modify(|launch| launch.start = Some(start));
        self.await_launch(id)
    }
}
