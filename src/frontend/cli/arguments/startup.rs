//! Turns the arguments into what the job process is to start with.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{ArgMatches, ColorChoice, CommandFactory};

use super::replaying::{CompareArguments, Job, RecordArguments};
use super::{
    Arguments, CheckArguments, CheckOptions, JobArguments, Mpi, Options, OutputFormat, Reach, Subcommand,
    TraceArguments,
};
use crate::checks::Checks;
use crate::commands::{Check, Compare, Record, Startup};
use crate::debuginfo::MpiFlavour;
use crate::mpi::replay::{self, Manifest, Recorded, RecordingError};
use crate::mpi::trace::Tracing;
use crate::protocol::console::{Keep, PageRequest, StartupAction, Visit};
use crate::rm_client::starts_with_launcher;
use crate::service::{JobOptions, JobSpec};

fn misuse(message: &str) -> clap::Error {
    Arguments::command().error(ErrorKind::ArgumentConflict, message)
}

impl JobArguments {
    fn options(&self, Reach { listen, variables }: Reach) -> JobOptions {
        let CheckOptions { memory, strict, .. } = self.checks;
        JobOptions {
            mpi: self.mpi.map(|mpi| if matches!(mpi, Mpi::Mpich) { MpiFlavour::Mpich } else { MpiFlavour::OpenMpi }),
            variables,
            launch_timeout: self.launch_timeout.map(|seconds| Duration::from_secs(seconds.into())),
            listen,
            queue: self.submit.clone(),
            records: !self.no_record,
            checks: Checks { memory, is_strict: strict, suppressions: self.checks.suppress.concat().into() },
            makes_recording: false,
            recorded: None,
            synchronises: false,
            is_unattended: false,
        }
    }

    fn into_spec(self) -> Result<JobSpec, clap::Error> {
        let Self { copies, resources, launcher, command, .. } = self;
        match (launcher, command.first()) {
            (_, None) => Ok(JobSpec::Nothing),
            (Some(text), _) => {
                let launcher = shell_words::split(&text).ok().filter(|words| !words.is_empty());
                // A path with blanks in it need not be quoted twice.
                let launcher = if std::path::Path::new(&text).is_file() { Some(vec![text]) } else { launcher };
                Ok(JobSpec::Launcher {
                    launcher: launcher
                        .ok_or_else(|| misuse("--launcher needs a command, with its quotes closed"))?
                        .into_iter()
                        .map(Into::into)
                        .collect(),
                    command,
                })
            }
            (None, _) if !starts_with_launcher(&command) => Ok(JobSpec::Program { copies, resources, command }),
            _ if copies.is_some() || resources.is_some() => Err(misuse(
                "-n and -l are for hpd's own launcher; with mpiexec, mpirun or srun, put the rank count after it",
            )),
            _ => Ok(JobSpec::LauncherCommand(command)),
        }
    }
}

fn is_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// What `ssh` takes to come here, if that is how the user came.
fn remote_login() -> Option<String> {
    std::env::var_os("SSH_CONNECTION").filter(|it| !it.is_empty())?;
    let user = std::env::var("USER").map(|name| name + "@");
    Some(user.unwrap_or_default() + &crate::os::host_name())
}

/// A session with no commands.
fn unattended((job, options): (JobSpec, JobOptions), check: Check) -> Startup {
    Startup {
        job,
        options: JobOptions { is_unattended: true, ..options },
        check: Some(check),
        record: None,
        compare: None,
        directory: None,
        reads_init_files: false,
        keep: None,
        visit: Visit { is_batch: true, is_terminal: is_terminal(), ..Visit::default() },
    }
}

impl Job {
    fn into_parts(self) -> Result<(JobSpec, JobOptions), clap::Error> {
        let options = self.job.options(self.reach);
        Ok((self.job.into_spec()?, options))
    }
}

/// The job of a recording with further checks, and the directory that it ran in.
fn recorded_job(
    directory: Option<PathBuf>,
    alone: Option<u32>,
    added: CheckOptions,
) -> Result<((JobSpec, JobOptions), PathBuf), RecordingError> {
    let recorded = Recorded { directory: directory.map_or_else(replay::latest, Ok)?, alone };
    let manifest = Manifest::read(&recorded.directory)?;
    let damaged = || RecordingError::Damaged(recorded.directory.clone(), "does not name a job".to_owned());
    let mut job = Job::read(manifest.job.iter().cloned().map(OsString::from)).map_err(|_| damaged())?;
    let (checks, directory) = (&mut job.job.checks, PathBuf::from(OsString::from(manifest.directory.clone())));
    (checks.memory, checks.strict) =
        (added.memory.or(checks.memory), (added.strict || checks.strict) && alone.is_none());
    checks.suppress = added.suppress;
    let (mut spec, mut options) =
        job.into_parts().ok().filter(|it| !matches!(it.0, JobSpec::Nothing)).ok_or_else(damaged)?;
    if let Some(rank) = alone {
        let mut command = recorded.command_of(rank, &manifest)?;
        // On another machine the program is looked for in the current directory.
        let is_gone = |program: &Path| program.components().count() > 1 && !directory.join(program).exists();
        let copy = Some(Path::new(&command[0]))
            .filter(|it| is_gone(it))
            .and_then(|it| std::path::absolute(it.file_name()?).ok());
        copy.filter(|copy| copy.exists()).into_iter().for_each(|copy| command[0] = copy.into());
        (spec, options.queue) = (JobSpec::Program { copies: Some(1), resources: None, command }, None);
    }
    Ok((
        (spec, JobOptions { synchronises: manifest.sync && alone.is_none(), recorded: Some(recorded), ..options }),
        directory,
    ))
}

/// For a job process that has a working directory of its own.
pub fn absolute_path(path: PathBuf) -> PathBuf {
    if path == *"-" { path } else { std::path::absolute(&path).unwrap_or(path) }
}

impl CheckArguments {
    fn into_startup(self) -> Result<Startup, clap::Error> {
        let Self { timeout, stall, sync, json, html, sarif, fail_on_warning, snapshot, pid, replay, alone, reach, job } =
            self;
        let [json, html, sarif, snapshot] =
            [json, html, sarif, snapshot].map(|path| if replay.is_some() { path.map(absolute_path) } else { path });
        let check = Check {
            timeout,
            stall,
            json,
            html,
            sarif,
            fails_on_warning: fail_on_warning,
            snapshot,
            ..Check::default()
        };
        if replay.is_some() {
            return Ok(match recorded_job(replay, alone, job.checks) {
                Ok((job, directory)) => Startup { directory: Some(directory), ..unattended(job, check) },
                Err(error) => unattended(
                    (JobSpec::Nothing, JobOptions::default()),
                    Check { refusal: Some(error.to_string()), ..check },
                ),
            });
        }
        let options = JobOptions { synchronises: sync, ..job.options(reach) };
        let job = if pid.is_empty() { job.into_spec()? } else { JobSpec::Attach { pids: pid, program: None } };
        Ok(unattended((job, options), check))
    }
}

impl TraceArguments {
    fn into_startup(self) -> Result<Startup, clap::Error> {
        let Self { directory, format, exclude, max_size, timeout, reach, job } = self;
        let limit = max_size.map(|megabytes| u64::from(megabytes) * 1_000_000);
        let tracing = Some(Tracing { directory, format, excluded: exclude, limit });
        Ok(unattended(Job { reach, job }.into_parts()?, Check { timeout, tracing, ..Check::default() }))
    }
}

impl RecordArguments {
    fn into_startup(self) -> Result<Startup, clap::Error> {
        let Self { directory, data, shuffle, until_failure, check } = self;
        let (data, job, sync) = (data.unwrap_or_default(), check.job.words(&check.reach), check.sync);
        let record = Record { directory, data, seed: shuffle, most_runs: until_failure, job, sync };
        let mut startup = Startup { record: Some(record), ..check.into_startup()? };
        startup.options.makes_recording = true;
        Ok(startup)
    }
}

impl CompareArguments {
    fn into_startup(mut self, matches: &ArgMatches) -> Result<Startup, clap::Error> {
        let lines = self.lines(matches).ok_or_else(|| misuse("each --at needs one or more --expr after it"))?;
        let (words, no_jobs) =
            (&mut self.first.job.command, || misuse("compare needs two jobs, with --vs between them"));
        let rest =
            words.split_off(words.iter().position(|word| word == "--vs").filter(|&it| it > 0).ok_or_else(no_jobs)?);
        let second = Job::read(rest.into_iter().skip(1))?;
        if second.job.command.is_empty() {
            return Err(no_jobs());
        }
        let (second_words, (second, options)) = (second.job.words(&second.reach), second.into_parts()?);
        let (second, tolerance) =
            ((second, JobOptions { is_unattended: true, ..options }), self.tolerance.unwrap_or(0.0));
        let check = Check { timeout: self.timeout, json: self.json, ..Check::default() };
        Ok(Startup {
            compare: Some(Compare { second, second_words, lines, tolerance }),
            ..unattended(self.first.into_parts()?, check)
        })
    }
}

impl Arguments {
    /// A recording that cannot be opened gives an error of the kind `Io`.
    pub fn into_startup(self, matches: &ArgMatches) -> Result<Startup, clap::Error> {
        let mut directory = None;
        let (options, opening, job_options, job) = match self.subcommand {
            Some(Subcommand::Check(check)) => return check.into_startup(),
            Some(Subcommand::Trace(trace)) => return trace.into_startup(),
            Some(Subcommand::Record(record)) => return record.into_startup(),
            Some(Subcommand::Compare(compare)) => return compare.into_startup(matches),
            Some(Subcommand::Replay(replay)) => {
                let recorded = recorded_job(replay.directory, replay.alone, replay.checks);
                let ((job, options), own) =
                    recorded.map_err(|error| clap::Error::raw(ErrorKind::Io, format!("{error}\n")))?;
                directory = Some(own);
                (replay.options, replay.opening, options, job)
            }
            Some(Subcommand::Attach { options, reach, opening, pids }) => {
                (options, opening, self.job.options(reach), JobSpec::Attach { pids, program: None })
            }
            Some(Subcommand::Core { options, variables, opening, paths }) => {
                (options, opening, self.job.options(Reach { listen: None, variables }), JobSpec::Cores(paths))
            }
            _ => (self.options, self.opening, self.job.options(self.reach), self.job.into_spec()?),
        };
        Ok(Startup {
            job,
            options: job_options,
            check: None,
            record: None,
            compare: None,
            reads_init_files: !opening.no_init,
            keep: opening.keep.map(|name| Keep { name, patience: opening.keep_for }),
            visit: options
                .into_visit(matches, |script| if directory.is_some() { absolute_path(script) } else { script }),
            directory,
        })
    }
}

impl Options {
    pub fn is_json(&self) -> bool {
        self.format == OutputFormat::Json
    }

    /// `locate` gives the path by which the job process finds a script.
    pub fn into_visit(self, matches: &ArgMatches, locate: impl Fn(PathBuf) -> PathBuf) -> Visit {
        let is_json = self.is_json();
        let positions = |id| matches.subcommand().map_or(matches, |(_, own)| own).indices_of(id).into_iter().flatten();
        let mut actions: Vec<_> = positions("scripts")
            .zip(self.scripts.into_iter().map(locate).map(StartupAction::Script))
            .chain(positions("lines").zip(self.lines.into_iter().map(StartupAction::Command)))
            .collect();
        actions.sort_by_key(|(position, _)| *position);
        // A prompt, a question or a progress line would break the JSON.
        let is_terminal = is_terminal() && !is_json;
        let has_colour = match self.color {
            _ if is_json => false,
            ColorChoice::Auto => {
                is_terminal
                    && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                    && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
            }
            choice => choice == ColorChoice::Always,
        };
        Visit {
            actions: actions.into_iter().map(|(_, action)| action).collect(),
            is_batch: self.batch,
            is_terminal,
            has_colour,
            is_json,
            editor_socket: None,
            page: (self.web || self.web_port.is_some())
                .then(|| PageRequest { port: self.web_port, remote_login: remote_login() }),
        }
    }
}
