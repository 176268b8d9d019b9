//! What hpd accepts on its command line.

mod replaying;
mod startup;

use std::ffi::OsString;
use std::io::{self};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, ColorChoice, CommandFactory, FromArgMatches, ValueEnum, value_parser};

pub(super) use self::startup::absolute_path;
use super::profile::ProfileArguments;
use crate::batch::commands::ServerCommand;
use crate::checks::{Guards, Suppression};
use crate::mpi::RankVariables;
use crate::mpi::trace::Format;
use crate::pbs::{Layout, MAX_RANKS, ResourceError};
use crate::protocol::kept::check_name;
use crate::rm_client::Queue;
use crate::target::Pid;

pub(super) const USAGE: &str = "hpd [OPTIONS] [-n N | -l RESOURCES] PROGRAM [ARG]...
       hpd [OPTIONS] mpiexec|mpirun|srun ... PROGRAM [ARG]...
       hpd [OPTIONS] --launcher COMMAND PROGRAM [ARG]...
       hpd attach [OPTIONS] PID...
       hpd core [OPTIONS] [PROGRAM] CORE|DIR...
       hpd resume [OPTIONS] [--wait] [NAME]
       hpd check [OPTIONS] JOB|--pid PID|--replay DIR
       hpd record [OPTIONS] JOB
       hpd replay [OPTIONS] [DIR]
       hpd compare [OPTIONS] JOB --vs JOB
       hpd trace [OPTIONS] JOB
       hpd profile [OPTIONS] [DIR]
       hpd dap
       hpd preload
       hpd pbs start|stop|links|events|provider|qsub|qstat|...";

/// A parallel debugger for MPI programs. At its prompt, `help` lists the commands.
#[derive(clap::Parser)]
#[command(name = "hpd", version, override_usage = USAGE, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,
    #[command(flatten)]
    job: JobArguments,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    opening: Opening,
    /// Print the man page, or the completions for a shell
    #[arg(long, value_name = "WHAT", exclusive = true)]
    pub generate: Option<Generated>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Generated {
    Man,
    Bash,
    Zsh,
    Fish,
}

#[derive(clap::Subcommand)]
pub(super) enum Subcommand {
    /// Debug a job that is already running
    Attach {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        reach: Reach,
        #[command(flatten)]
        opening: Opening,
        /// A rank's process id, or a launcher's for all its ranks
        #[arg(required = true, value_name = "PID", value_delimiter = ',', value_parser = clap::builder::TypedValueParser::map(value_parser!(i32).range(1..), Pid))]
        pids: Vec<Pid>,
    },
    /// Look at core files
    Core {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        variables: RankVariables,
        #[command(flatten)]
        opening: Opening,
        /// Core files or directories of them, after the program if it has moved
        #[arg(required = true, value_name = "CORE|DIR")]
        paths: Vec<PathBuf>,
    },
    /// Take over a job that was started with --keep, or list those that are kept
    Resume {
        #[command(flatten)]
        options: Options,
        /// If another front end is in charge, stand by until it has gone
        #[arg(long, requires = "name")]
        wait: bool,
        /// Changes nothing: a kept job has read its .hpdinit
        #[arg(long, hide = true)]
        no_init: bool,
        #[arg(value_parser = check_name)]
        name: Option<String>,
    },
    /// Run a job to its end with no prompt, and explain a hang or a failure
    #[command(
        override_usage = "hpd check [OPTIONS] [-n N | -l RESOURCES | mpiexec ... | --launcher COMMAND] PROGRAM [ARG]...\n       hpd check [OPTIONS] --pid PID\n       hpd check [OPTIONS] --replay DIR"
    )]
    Check(CheckArguments),
    /// Run a job as check does, and keep what makes this run differ from another
    #[command(
        override_usage = "hpd record [OPTIONS] [-n N | -l RESOURCES | mpiexec ... | --launcher COMMAND] PROGRAM [ARG]..."
    )]
    Record(replaying::RecordArguments),
    /// Debug a recorded run, which goes the same way each time
    Replay(replaying::ReplayArguments),
    /// Run two jobs, and report the first place at which they differ
    #[command(override_usage = "hpd compare [OPTIONS] [--at LOCATION --expr EXPR]... JOB --vs JOB")]
    Compare(replaying::CompareArguments),
    /// Run a job to its end, and write a trace of its calls, messages and I/O
    #[command(
        override_usage = "hpd trace [OPTIONS] [-n N | -l RESOURCES | mpiexec ... | --launcher COMMAND] PROGRAM [ARG]..."
    )]
    Trace(TraceArguments),
    /// Sum up a trace: times, imbalance, who sends to whom, and where ranks should go
    Profile(ProfileArguments),
    /// Speak the Debug Adapter Protocol on standard input and output, for an editor
    Dap,
    /// Print the recorder's path, for LD_PRELOAD in a job that hpd may have to explain later
    Preload,
    /// Run PBS job scripts on this machine, with a small batch system
    #[command(subcommand)]
    Pbs(ServerCommand),
}

#[derive(clap::Args)]
pub(super) struct CheckArguments {
    /// Report and end the job if it has not ended by then
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Report and end the job once every rank has been blocked or polling in vain for so long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with = "no_record")]
    stall: Option<Duration>,
    /// Make standard sends synchronous and collectives synchronising, to expose reliance on buffering
    #[arg(long, conflicts_with_all = ["no_record", "pid"])]
    sync: bool,
    /// Write the report as JSON too, whatever the verdict
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as one HTML page too
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the findings and the verdict as SARIF 2.1 too
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Exit with status 1 if a job that is otherwise healthy has findings that are warnings
    #[arg(long)]
    fail_on_warning: bool,
    /// Save a job that hangs or fails, for hpd core
    #[arg(long, value_name = "DIR")]
    snapshot: Option<PathBuf>,
    /// Report on a running job, by its launcher's or its ranks' process ids, and leave it running
    #[arg(long, value_delimiter = ',', value_parser = clap::builder::TypedValueParser::map(value_parser!(i32).range(1..), Pid))]
    #[arg(conflicts_with_all = ["command", "memory", "strict"], required_unless_present_any = ["command", "replay"])]
    pid: Vec<Pid>,
    /// Run the job of a recording, the way it went then
    #[arg(long, value_name = "DIR", value_parser = absolute, conflicts_with_all = ["command", "pid", "sync", "no_record"])]
    #[arg(conflicts_with_all = ["copies", "resources", "launcher", "submit", "mpi"])]
    replay: Option<PathBuf>,
    /// Run only this rank of the recording; it must have been recorded with --data
    #[arg(long, value_name = "RANK", requires = "replay", conflicts_with = "strict")]
    alone: Option<u32>,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    job: JobArguments,
}

#[derive(clap::Args)]
#[command(mut_arg("command", |it| it.required(true)), mut_arg("no_record", |it| it.hide(true).conflicts_with("command")))]
#[command(mut_arg("strict", |it| it.hide(true).conflicts_with("command")))]
pub(super) struct TraceArguments {
    /// Where the trace goes; every node must be able to write there
    #[arg(short = 'o', long = "output", value_name = "DIR", default_value = "hpd-trace", value_parser = absolute)]
    directory: PathBuf,
    #[arg(long, default_value = "otf2")]
    format: Format,
    /// Leave out the functions and calls whose names match
    #[arg(long, value_name = "GLOB", value_parser = pattern)]
    exclude: Vec<String>,
    /// Stop tracing a thread that has written so much
    #[arg(long, value_name = "MEGABYTES", value_parser = value_parser!(u32).range(1..))]
    max_size: Option<u32>,
    /// End the job if it has not ended by then, and keep what has been traced
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    job: JobArguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mpi {
    Mpich,
    Openmpi,
}

#[derive(clap::Args)]
struct JobArguments {
    /// Start N ranks [default: the lines of $PBS_NODEFILE, or else 1]
    #[arg(short = 'n', value_name = "N", requires = "command", value_parser = copies)]
    copies: Option<u32>,
    /// Size the job as PBS does: nodes=2:ppn=4 or select=2:mpiprocs=4
    #[arg(short = 'l', value_name = "RESOURCES", requires = "command", conflicts_with = "copies", value_parser = resources)]
    resources: Option<String>,
    /// Start the ranks with this command, to which hpd appends its own words
    #[arg(long, value_name = "COMMAND", requires = "command", conflicts_with_all = ["copies", "resources"])]
    launcher: Option<String>,
    /// Go through a batch queue, as with 'qsub -l nodes=2:ppn=4' or 'sbatch -n 8'
    #[arg(long, value_name = "COMMAND", requires = "command")]
    submit: Option<Queue>,
    /// The MPI library of a program that loads it late, other than through mpi4py
    #[arg(long)]
    mpi: Option<Mpi>,
    /// Do not preload the recorder of MPI calls, which why, queues and the proof of a deadlock need
    #[arg(long, conflicts_with = "strict")]
    no_record: bool,
    #[command(flatten)]
    checks: CheckOptions,
    /// Give up on a launcher that starts no rank for this long [default: 20, and no limit for srun and flux]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    launch_timeout: Option<u32>,
    /// The program and its arguments, or a whole mpiexec, mpirun, srun, aprun, jsrun or flux run command
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
struct CheckOptions {
    /// Find heap faults at their line; with =below, guard pages go in front of the blocks
    #[arg(long, value_name = "GUARDS", num_args = 0..=1, require_equals = true, default_missing_value = "above")]
    memory: Option<Guards>,
    /// Find the faults in the use of MPI that neither hang nor crash the job
    #[arg(long)]
    strict: bool,
    /// Leave out the findings that match a line of FILE, each a kind and a glob
    #[arg(long, value_name = "FILE", value_parser = clap::builder::TypedValueParser::try_map(clap::builder::PathBufValueParser::new(), |path| Suppression::read_file(&path)))]
    suppress: Vec<std::vec::Vec<Suppression>>,
}

#[derive(clap::Args)]
pub(super) struct Options {
    /// Run the commands in a file; -x and -e run in the order given
    #[arg(short = 'x', value_name = "FILE")]
    scripts: Vec<PathBuf>,
    /// Run a command line
    #[arg(short = 'e', value_name = "COMMAND")]
    lines: Vec<String>,
    /// Quit after -x and -e, or at their first error
    #[arg(long)]
    batch: bool,
    /// When to use colour; NO_COLOR is honoured too
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    /// Write replies and events as text, or as one JSON object a line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    format: OutputFormat,
    /// Show the job in a browser too, at an address that hpd prints
    #[arg(long)]
    web: bool,
    /// The same, on this port [default: any that is free]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    web_port: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum OutputFormat {
    Text,
    Json,
}

/// How ranks are found, however the job was started.
#[derive(clap::Args)]
pub(super) struct Reach {
    /// Listen for other nodes on this address only, and perhaps :PORT [default: every IPv4 interface]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten)]
    variables: RankVariables,
}

/// What only the first front end of a session can choose.
#[derive(clap::Args)]
pub(super) struct Opening {
    /// Do not read ~/.hpdinit and ./.hpdinit
    #[arg(long)]
    no_init: bool,
    /// Let the job outlive a lost terminal, for hpd resume NAME
    #[arg(long, value_name = "NAME", value_parser = check_name)]
    keep: Option<String>,
    /// End a kept job that has had no front end for this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "86400", requires = "keep")]
    keep_for: Duration,
}

#[derive(Debug, thiserror::Error)]
enum BadArgument {
    #[error("expected a number from 1 to {MAX_RANKS}{hint}")]
    Copies { hint: &'static str },
    #[error("expected a number of seconds")]
    Seconds,
    #[error("expected ranks, as in 517 or [0:3,8] or all")]
    Ranks,
    #[error("expected a number that is not negative, such as 1e-12")]
    Tolerance,
}

fn copies(text: &str) -> Result<u32, BadArgument> {
    let hint = if text == "p" { "; write -n for mpirun's -np" } else { "" };
    text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count)).ok_or(BadArgument::Copies { hint })
}

fn seconds(text: &str) -> Result<Duration, BadArgument> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.filter(|duration| duration.as_secs() < 1 << 32).ok_or(BadArgument::Seconds)
}

fn resources(list: &str) -> Result<String, ResourceError> {
    Layout::from_resources(list).map(|_| list.to_owned())
}

fn absolute(text: &str) -> io::Result<PathBuf> {
    std::path::absolute(text)
}

fn pattern(text: &str) -> Result<String, glob::PatternError> {
    glob::Pattern::new(text).map(|_| text.to_owned())
}

impl Arguments {
    /// Exits on bad usage.
    pub fn read(words: Vec<OsString>) -> (Self, ArgMatches) {
        Self::try_read(words).unwrap_or_else(|message| {
            // Left to itself, clap exits with 0 when it cannot write the help.
            let status = message
                .print()
                .map_or_else(|error| crate::frontend::cli::complain(&error, 1).into(), |()| message.exit_code());
            std::process::exit(status)
        })
    }

    /// Options may also come before a subcommand, where clap takes that for a program.
    pub fn try_read(mut words: Vec<OsString>) -> Result<(Self, ArgMatches), clap::Error> {
        let matches = Self::command().try_get_matches_from(&words)?;
        let arguments = Self::from_arg_matches(&matches)?;
        let JobArguments { command, copies, resources, launcher, .. } = &arguments.job;
        let is_subcommand = command.first().is_some_and(|first| {
            ["attach", "core", "resume", "check", "trace", "record", "replay", "compare"]
                .iter()
                .any(|name| first == name)
        });
        let position = words.len() - command.len();
        if !is_subcommand
            || copies.is_some()
            || resources.is_some()
            || launcher.is_some()
            || words[position - 1] == "--"
        {
            return Ok((arguments, matches));
        }
        words[1..=position].rotate_right(1);
        Self::try_read(words)
    }
}
