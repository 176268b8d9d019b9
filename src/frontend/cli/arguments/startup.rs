//! Turns the arguments into what the job process is to start with.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{ArgMatches, ColorChoice, CommandFactory};

use super::{Arguments, CheckArguments, JobArguments, Mpi, Options, OutputFormat, Reach, Subcommand, TraceArguments};
use crate::checks::Checks;
use crate::commands::{Check, Startup};
use crate::debuginfo::MpiFlavour;
use crate::mpi::trace::Tracing;
use crate::protocol::console::{Keep, PageRequest, StartupAction, Visit};
use crate::rm_client::starts_with_launcher;
use crate::service::{JobOptions, JobSpec};

fn misuse(message: &str) -> clap::Error {
    Arguments::command().error(ErrorKind::ArgumentConflict, message)
}

impl JobArguments {
    fn options(&self, Reach { listen, variables }: Reach) -> JobOptions {
        JobOptions {
            mpi: self.mpi.map(|mpi| if matches!(mpi, Mpi::Mpich) { MpiFlavour::Mpich } else { MpiFlavour::OpenMpi }),
            variables,
            launch_timeout: self.launch_timeout.map(|seconds| Duration::from_secs(seconds.into())),
            listen,
            queue: self.submit.clone(),
            records: !self.no_record,
            checks: Checks { memory: self.memory, is_strict: self.strict, suppressions: self.suppress.concat().into() },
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

impl CheckArguments {
    fn into_startup(self, tracing: Option<Tracing>) -> Result<Startup, clap::Error> {
        let Self { timeout, stall, sync, json, html, sarif, fail_on_warning, snapshot, pid, reach, job } = self;
        Ok(Startup {
            options: JobOptions { synchronises: sync, is_unattended: true, ..job.options(reach) },
            job: if pid.is_empty() { job.into_spec()? } else { JobSpec::Attach { pids: pid, program: None } },
            check: Some(Check {
                timeout,
                stall,
                json,
                html,
                sarif,
                fails_on_warning: fail_on_warning,
                snapshot,
                tracing,
            }),
            reads_init_files: false,
            keep: None,
            visit: Visit { is_batch: true, is_terminal: is_terminal(), ..Visit::default() },
        })
    }
}

impl TraceArguments {
    fn into_startup(self) -> Result<Startup, clap::Error> {
        let Self { directory, format, exclude, max_size, timeout, reach, job } = self;
        let (stall, sync, json, html, sarif, fail_on_warning, snapshot, pid) = Default::default();
        let limit = max_size.map(|megabytes| u64::from(megabytes) * 1_000_000);
        let tracing = Tracing { directory, format, excluded: exclude, limit };
        CheckArguments { timeout, stall, sync, json, html, sarif, fail_on_warning, snapshot, pid, reach, job }
            .into_startup(Some(tracing))
    }
}

impl Arguments {
    pub fn into_startup(self, matches: &ArgMatches) -> Result<Startup, clap::Error> {
        let (options, opening, job_options, job) = match self.subcommand {
            Some(Subcommand::Check(check)) => return check.into_startup(None),
            Some(Subcommand::Trace(trace)) => return trace.into_startup(),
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
            reads_init_files: !opening.no_init,
            keep: opening.keep.map(|name| Keep { name, patience: opening.keep_for }),
            visit: options.into_visit(matches, |script| script),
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
