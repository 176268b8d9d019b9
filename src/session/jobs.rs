//! What is loaded, and running it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use super::Session;
use super::error::{Error, Result};
use super::events::SessionEvent;
use super::operation::{Lock, Operation};
use super::options::{JobOptions, RunOptions};
use crate::debuginfo::{MpiFlavour, Program};
use crate::pbs::{JobEnvironment, Layout, MAX_RANKS};
use crate::protocol::{Start, asks};
use crate::pt_set::IdSet;
use crate::rm_client::{LaunchCommand, open_mpi_command, with_mpi_of_script};

pub(super) struct Part {
    pub program: Program,
    pub copies: u32,
    arguments: Vec<OsString>,
    built: Option<SystemTime>,
}

/// Programs that start together. Rank r is process `first + r`.
pub(super) struct Job {
    pub first: u32,
    /// In rank order.
    pub parts: Vec<Part>,
    pub layout: Layout,
    /// The user's own launcher, which decides the parts.
    pub outside: Option<LaunchCommand>,
    pub has_run: bool,
}

fn time_built(program: &Program) -> Option<SystemTime> {
    program.path.metadata().and_then(|about| about.modified()).ok()
}

impl Part {
    pub fn new(program: Program, copies: u32, arguments: Vec<OsString>) -> Self {
        Self { built: time_built(&program), program, copies, arguments }
    }
}

impl Job {
    fn new(first: u32, outside: Option<LaunchCommand>) -> Self {
        Self { first, parts: Vec::new(), layout: Layout::default(), outside, has_run: false }
    }

    fn linked_mpi(&self) -> Option<MpiFlavour> {
        self.parts.iter().find_map(|part| part.program.mpi)
    }

    pub fn members(&self) -> IdSet {
        let size: u32 = self.parts.iter().map(|part| part.copies).sum();
        size.checked_sub(1).map_or_else(IdSet::default, |last| IdSet::range(self.first, self.first + last))
    }

    pub fn is_mpi(&self, options: &JobOptions) -> bool {
        self.outside.is_some() || options.mpi.is_some() || self.linked_mpi().is_some()
    }

    fn part_members(&self, index: usize) -> IdSet {
        let first = self.first + self.parts[..index].iter().map(|part| part.copies).sum::<u32>();
        IdSet::range(first, first + self.parts[index].copies - 1)
    }
}

impl Session {
    /// Adds a part to the job that is being put together, or to a new one. Returns the job's index and the part's.
    fn add_part(&mut self, program: Program, layout: Layout, arguments: Vec<OsString>) -> Result<(usize, usize)> {
        if self.jobs.iter().any(|job| job.outside.is_some()) || self.options.queue.is_some() {
            return Err(Error::HasLauncher);
        }
        if self.replaying.recorded.is_some() && !self.jobs.is_empty() {
            return Err(Error::InReplay("a replay has only the job that was recorded".into()));
        }
        let after_jobs = self.jobs.last().and_then(|job| job.members().last()).map(|last| last + 1);
        let after_jobs = after_jobs.or(self.lone_rank()).unwrap_or(0);
        let (first, all) = (self.table().next_id().max(after_jobs), self.table().all());
        if u64::from(first) + u64::from(layout.size()) > MAX_RANKS.into() {
            return Err(Error::TooManyProcesses(MAX_RANKS));
        }
        if layout.size() == 0 {
            return Err(Error::launch("a program needs at least one process"));
        }
        let is_open =
            |job: &&Job| !job.has_run && job.members().last() == first.checked_sub(1) && job.members().is_subset(&all);
        if let Some(job) = self.jobs.last().filter(is_open) {
            if let Some((earlier, own)) = job.linked_mpi().zip(program.mpi)
                && own != earlier
            {
                return Err(Error::MixedMpi { program: program.name(), loaded: earlier.name().to_owned() });
            }
        } else {
            self.jobs.push(Job::new(first, None));
        }
        let job = self.jobs.len() - 1;
        self.jobs[job].parts.push(Part::new(program, layout.size(), arguments));
        self.jobs[job].layout.append(layout);
        Ok((job, self.jobs[job].parts.len() - 1))
    }

    pub(super) fn job_members(&self) -> Vec<IdSet> {
        self.jobs.iter().map(Job::members).collect()
    }

    /// Every program that is loaded, and its libraries.
    pub fn program_files(&self) -> Vec<PathBuf> {
        let programs = self.jobs.iter().flat_map(|job| &job.parts).map(|part| &part.program);
        programs.flat_map(|program| [&program.path].into_iter().chain(&program.libraries)).cloned().collect()
    }

    pub(super) fn times_built(&self) -> Vec<Option<SystemTime>> {
        self.jobs.iter().flat_map(|job| &job.parts).map(|part| time_built(&part.program)).collect()
    }

    /// The launcher of each job, for `record`.
    pub fn launchers(&self) -> Vec<(IdSet, String)> {
        let name = |job: &Job| match &job.outside {
            Some(command) => command.name(),
            None if self.flavour(job) == Some(MpiFlavour::OpenMpi) => "Open MPI's own mpiexec".to_owned(),
            None => "embedded".to_owned(),
        };
        self.jobs.iter().map(|job| (job.members(), name(job))).collect()
    }

    fn flavour(&self, job: &Job) -> Option<MpiFlavour> {
        job.linked_mpi().or(self.options.mpi)
    }

    /// The jobs that `run` starts, each with its processes. It is an error if one of `processes` cannot be started.
    fn jobs_to_run(&self, processes: &IdSet) -> Result<Vec<(usize, IdSet)>> {
        let wanted = self.jobs.iter().map(|job| job.members().intersection(processes)).enumerate();
        let wanted: Vec<_> = wanted.filter(|(_, members)| !members.is_empty()).collect();
        let own = IdSet::union_of(wanted.iter().map(|(_, members)| members));
        let strangers = processes.difference(&own).difference(&self.table().forked_from(&own));
        if !strangers.is_empty() {
            return Err(Error::NotLoaded(strangers));
        }
        let mut jobs = wanted.iter().map(|(index, members)| (&self.jobs[*index], members));
        match jobs.find(|(job, members)| job.is_mpi(&self.options) && **members != job.members()) {
            Some((job, members)) => Err(Error::PartOfJob { whole: job.members(), part: members.clone() }),
            None => Ok(wanted),
        }
    }

    /// Reads a part's program again if it has been rebuilt, and returns whether it had.
    fn refresh_part(&mut self, job: usize, part: usize) -> Result<bool> {
        let part = &mut self.jobs[job].parts[part];
        if time_built(&part.program) == part.built {
            return Ok(false);
        }
        let path = &part.program.path;
        let program = Program::examine(path).map_err(|fault| Error::Program(format!("{} {fault}", path.display())))?;
        let python = part.program.python.take();
        part.program = with_mpi_of_script(Program { python, ..program });
        part.built = time_built(&part.program);
        Ok(true)
    }

    /// Forgets the last run of these processes. Returns what any launcher needs to start them.
    fn prepare_run(&mut self, index: usize, members: &IdSet, options: &RunOptions) -> Result<Start> {
        let job = &self.jobs[index];
        for (number, part) in job.parts.iter().enumerate() {
            self.run_state.table.set_executable(&job.part_members(number).intersection(members), &part.program.path);
        }
        let environment = self.additions_to_environment(index, options)?;
        self.hang_checks.finalized.retain(|&process, _| !members.contains(process.0));
        self.actionpoints.arrivals.clear();
        let programs = self.jobs[index].outside.as_ref().map(|command| command.programs.len());
        let arguments = options.arguments.clone().zip(programs).map(|(arguments, count)| vec![arguments; count]);
        Ok(Start { input: options.input.clone(), output: options.output.clone(), arguments, ..environment })
    }

    /// Completes `start` for a job that has no launcher of the user's. Returns Open MPI's command, if it needs that.
    fn prepare_own_launcher(
        &mut self,
        index: usize,
        options: &RunOptions,
        start: &mut Start,
    ) -> Result<Option<LaunchCommand>> {
        let node_file = self.private_directory()?.join(format!("nodes.{index}"));
        let job = &self.jobs[index];
        let name = job.parts[0].program.name();
        let pbs = JobEnvironment::create(job.layout.clone(), &name, &crate::os::host_name(), &node_file);
        start.pbs = Some(pbs.map_err(|error| Error::Io(format!("cannot write {}: {error}", node_file.display())))?);
        start.arguments =
            Some(job.parts.iter().map(|part| options.arguments.as_ref().unwrap_or(&part.arguments).clone()).collect());
        let programs: Vec<_> = job.parts.iter().map(|part| (part.program.clone(), part.copies)).collect();
        let is_open_mpi = self.flavour(job) == Some(MpiFlavour::OpenMpi) && self.lone_rank().is_none();
        is_open_mpi.then(|| open_mpi_command(&programs)).transpose().map_err(Error::launch)
    }
}

impl Operation {
    /// Adds ready processes, to the job that is being put together if there is one.
    pub(super) async fn load_part(&self, program: Program, layout: Layout, arguments: Vec<OsString>) -> Result<IdSet> {
        let (job, part) = self.session().add_part(program, layout, arguments)?;
        self.describe_part(job, part, true).await?;
        Ok(self.session().jobs[job].part_members(part))
    }

    /// Starts the user's launcher, and holds each rank before it becomes the program.
    pub(super) async fn load_through(&self, command: LaunchCommand) -> Result<IdSet> {
        let (first, job) = {
            let session = self.session();
            (session.table().next_id(), session.jobs.len())
        };
        self.session().jobs.push(Job::new(first, Some(command)));
        self.hold_ranks(job).await.inspect_err(|_| self.session().jobs[job].outside = None)?;
        let parts = self.session().jobs[job].parts.len();
        for part in 0..parts {
            self.describe_part(job, part, true).await?;
        }
        Ok(self.session().jobs[job].members())
    }

    /// Tells the table and the local agent which program a part's processes run.
    async fn describe_part(&self, job: usize, part: usize, is_new: bool) -> Result<()> {
        let (processes, program) = {
            let mut session = self.session();
            let (members, program) =
                (session.jobs[job].part_members(part), session.jobs[job].parts[part].program.clone());
            let table = &mut session.run_state.table;
            let processes = if is_new { members } else { members.intersection(&table.all()) };
            table.set_executable(&processes.difference(&table.live()), &program.path);
            (processes, program)
        };
        let load = asks::Load {
            processes,
            executable: program.path.clone(),
            libraries: program.libraries.clone(),
            python: program.python.clone(),
        };
        let has_debug_information = self.ask(load).await?;
        let mut session = self.session();
        if is_new && !has_debug_information && !session.options.is_unattended {
            session.warn(format!(
                "{} has no debug information, so there are no lines or variables; \
                 compile it with -g, and do not strip it",
                program.name()
            ));
        }
        if is_new && !program.missing.is_empty() {
            session.warn(format!(
                "{} needs {}, which the loader cannot find; set LD_LIBRARY_PATH, or load the MPI's module",
                program.name(),
                program.missing.join(", ")
            ));
        }
        Ok(())
    }

    /// Starts or restarts these processes. Returns once each runs its program.
    pub async fn run(&self, processes: &IdSet, options: &RunOptions) -> Result<()> {
        let _lock = self.lock(Lock::Jobs).await?;
        let jobs = self.session().jobs_to_run(processes)?;
        let options = &self.session().options_for_run(options)?;
        for &(job, _) in &jobs {
            let parts = self.session().jobs[job].parts.len();
            for part in 0..parts {
                if self.session().refresh_part(job, part)? {
                    self.describe_part(job, part, false).await?;
                }
            }
        }
        let own = IdSet::union_of(jobs.iter().map(|(_, members)| members));
        let children = self.session().table().forked_from(&own);
        let live = own.union(&children).intersection(&self.session().table().live());
        self.kill_quietly(&live).await?;
        self.session().begin_replay();
        self.session().announce(SessionEvent::Starting(own.clone()));
        self.session().run_state.table.forget(&children);
        self.session().spawns.forget(&children);
        self.session().hang_checks.finalized.retain(|process, _| !children.contains(process.0));
        for (job, members) in jobs {
            let mut start = self.session().prepare_run(job, &members, options)?;
            if self.session().jobs[job].outside.is_some() {
                self.release_held(job, start).await?;
            } else {
                self.retire_launches(&members).await;
                let command = self.session().prepare_own_launcher(job, options, &mut start)?;
                self.launch_and_release(job, &members, command.as_ref(), start).await?;
            }
            self.session().jobs[job].has_run = true;
        }
        Ok(())
    }
}
