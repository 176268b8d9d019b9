//! What is loaded, and running it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Result, Session};
use crate::debuginfo::{MpiFlavour, Program};
use crate::mpi::RankVariables;
use crate::mpi::trace::Tracing;
use crate::pbs::{JobEnvironment, Layout, MAX_RANKS};
use crate::protocol::{Input, Reply, Request, Start, asks};
use crate::pt_set::IdSet;
use crate::rm_client::{LaunchCommand, Queue, open_mpi_command};

/// What the command line says about any job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobOptions {
    /// For a program that loads its MPI library late.
    pub mpi: Option<MpiFlavour>,
    pub variables: RankVariables,
    /// How long a launcher may go without starting a rank. `None` is the default for that launcher.
    pub launch_timeout: Option<Duration>,
    /// The address on which to listen for other nodes.
    pub listen: Option<String>,
    /// The batch queue through which the job goes.
    pub queue: Option<Queue>,
    /// Whether MPI ranks get the recorder.
    pub records: bool,
    pub tracing: Option<Tracing>,
    /// Whether the recorder makes standard sends synchronous, and collectives synchronising.
    pub synchronises: bool,
    /// Nobody will type commands, so a healthy job needs no debug information.
    pub is_unattended: bool,
}

pub struct RunOptions {
    /// `None` takes those on hpd's own command line.
    pub arguments: Option<Vec<OsString>>,
    pub input: Input,
    pub output: Option<PathBuf>,
}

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
    /// Adds ready processes, to the job that is being put together if there is one.
    pub fn load(&mut self, program: Program, layout: Layout, arguments: Vec<OsString>) -> Result<IdSet> {
        if self.jobs.iter().any(|job| job.outside.is_some()) || self.options.queue.is_some() {
            return Err(
                "this job's processes come from its launcher; to add a program, start hpd again with it after a `:`"
                    .to_owned()
                    .into(),
            );
        }
        let first = self
            .processes
            .next_id()
            .max(self.jobs.last().and_then(|job| job.members().last()).map_or(0, |last| last + 1));
        if u64::from(first) + u64::from(layout.size()) > MAX_RANKS.into() {
            return Err(format!("a session can have at most {MAX_RANKS} processes").into());
        }
        let is_open = |job: &&Job| {
            !job.has_run && job.members().last() == first.checked_sub(1) && job.members().is_subset(&self.processes.all)
        };
        if let Some(job) = self.jobs.last().filter(is_open) {
            if let Some((earlier, own)) = job.linked_mpi().zip(program.mpi)
                && own != earlier
            {
                let (name, mpi) = (program.name(), earlier.name());
                return Err(format!(
                    "{name} is built with another MPI than the {mpi} programs already loaded; one job needs one MPI"
                )
                .into());
            }
        } else {
            self.jobs.push(Job::new(first, None));
        }
        let job = self.jobs.len() - 1;
        self.jobs[job].parts.push(Part::new(program, layout.size(), arguments));
        self.jobs[job].layout.append(layout);
        let part = self.jobs[job].parts.len() - 1;
        self.describe_part(job, part, true)?;
        Ok(self.jobs[job].part_members(part))
    }

    /// Starts the user's launcher, and holds each rank before it becomes the program.
    pub fn load_through(&mut self, command: LaunchCommand) -> Result<IdSet> {
        self.jobs.push(Job::new(self.processes.next_id(), Some(command)));
        let job = self.jobs.len() - 1;
        self.hold_ranks(job).inspect_err(|_| self.jobs[job].outside = None)?;
        (0..self.jobs[job].parts.len()).try_for_each(|part| self.describe_part(job, part, true))?;
        Ok(self.jobs[job].members())
    }

    fn describe_part(&mut self, job: usize, part: usize, is_new: bool) -> Result<()> {
        let (processes, program) = (self.jobs[job].part_members(part), self.jobs[job].parts[part].program.clone());
        let processes = if is_new { processes } else { processes.intersection(&self.processes.all) };
        self.processes.set_executable(&processes.difference(&self.processes.live()), &program.path);
        let reply = self.ask(Request::Load(asks::Load {
            processes,
            executable: program.path.clone(),
            libraries: program.libraries.clone(),
        }))?;
        if is_new && matches!(reply, Reply::Load(false)) && !self.options.is_unattended {
            self.warn(format!(
                "{} has no debug information, so there are no lines or variables; \
                 compile it with -g, and do not strip it",
                program.name()
            ));
        }
        if is_new && !program.missing.is_empty() {
            self.warn(format!(
                "{} needs {}, which the loader cannot find; set LD_LIBRARY_PATH, or load the MPI's module",
                program.name(),
                program.missing.join(", ")
            ));
        }
        Ok(())
    }

    /// Every program that is loaded, and its libraries.
    pub fn program_files(&self) -> Vec<PathBuf> {
        let programs = self.jobs.iter().flat_map(|job| &job.parts).map(|part| &part.program);
        programs.flat_map(|program| [&program.path].into_iter().chain(&program.libraries)).cloned().collect()
    }

    /// The launcher of each job, for `info`.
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

    /// Starts or restarts these processes. Returns once each runs its program.
    pub fn run(&mut self, processes: &IdSet, options: &RunOptions) -> Result<()> {
        let wanted = |job: &Job| job.members().intersection(processes);
        let jobs: Vec<usize> = (0..self.jobs.len()).filter(|&index| !wanted(&self.jobs[index]).is_empty()).collect();
        let own = jobs.iter().fold(IdSet::default(), |all, &index| all.union(&wanted(&self.jobs[index])));
        let children = self.forked_from(&own);
        let strangers = processes.difference(&own).difference(&children);
        if !strangers.is_empty() {
            return Err(format!(
                "{strangers} was not loaded by hpd, so run cannot start it; use go or cont, or load its program"
            )
            .into());
        }
        if let Some(job) = jobs
            .iter()
            .map(|&index| &self.jobs[index])
            .find(|job| job.is_mpi(&self.options) && wanted(job) != job.members())
        {
            return Err(format!(
                "an MPI job starts whole: run needs all of {}, not only {}",
                job.members(),
                wanted(job)
            )
            .into());
        }
        jobs.iter().try_for_each(|&job| self.notice_rebuilds(job))?;
        self.kill_quietly(&own.union(&children).intersection(&self.processes.live()))?;
        self.processes.forget(&children);
        for job in jobs {
            let members = wanted(&self.jobs[job]);
            for (index, part) in self.jobs[job].parts.iter().enumerate() {
                self.processes
                    .set_executable(&self.jobs[job].part_members(index).intersection(&members), &part.program.path);
            }
            self.start_job(job, &members, options)?;
            self.jobs[job].has_run = true;
        }
        Ok(())
    }

    fn notice_rebuilds(&mut self, job: usize) -> Result<()> {
        for index in 0..self.jobs[job].parts.len() {
            let part = &mut self.jobs[job].parts[index];
            if time_built(&part.program) != part.built {
                part.program = Program::examine(&part.program.path)
                    .map_err(|fault| format!("{} {fault}", part.program.path.display()))?;
                part.built = time_built(&part.program);
                self.describe_part(job, index, false)?;
            }
        }
        Ok(())
    }

    fn start_job(&mut self, index: usize, members: &IdSet, options: &RunOptions) -> Result<()> {
        let environment = self.additions_to_environment(index)?;
        self.probing.finalized.retain(|&process, _| !members.contains(process));
        self.events.exits.clear();
        self.events.arrivals.clear();
        let mut start = Start { input: options.input.clone(), output: options.output.clone(), ..environment };
        if let Some(command) = &self.jobs[index].outside {
            start.arguments = options.arguments.clone().map(|arguments| vec![arguments; command.programs.len()]);
            return self.release_held(index, start);
        }
        self.retire_launches(members);
        let node_file = self.private_directory()?.join(format!("nodes.{index}"));
        let job = &self.jobs[index];
        let pbs = JobEnvironment::create(
            job.layout.clone(),
            &job.parts[0].program.name(),
            &crate::os::host_name(),
            &node_file,
        );
        start.pbs = Some(pbs.map_err(|error| format!("cannot write {}: {error}", node_file.display()))?);
        start.arguments =
            Some(job.parts.iter().map(|part| options.arguments.as_ref().unwrap_or(&part.arguments).clone()).collect());
        let programs: Vec<_> = job.parts.iter().map(|part| (part.program.clone(), part.copies)).collect();
        let command =
            (self.flavour(job) == Some(MpiFlavour::OpenMpi)).then(|| open_mpi_command(&programs)).transpose()?;
        self.launch_and_release(index, members, command.as_ref(), start)
    }
}
