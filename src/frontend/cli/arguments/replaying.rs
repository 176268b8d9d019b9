//! The arguments of `record`, `replay` and `compare`, and the words by which a recording names its job.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, Args, FromArgMatches, ValueEnum, value_parser};

use super::{BadArgument, CheckArguments, CheckOptions, JobArguments, Opening, Options, Reach, absolute, seconds};
use crate::commands::parse_location;
use crate::debuginfo::Location;
use crate::inspect::expr::Source;
use crate::pt_set::{IdSet, Mode, SetBody, SetExpr};

#[derive(clap::Args)]
#[command(mut_arg("command", |it| it.required(true)), mut_arg("no_record", |it| it.hide(true).conflicts_with("command")))]
#[command(mut_arg("pid", |it| it.hide(true)), mut_arg("replay", |it| it.hide(true)), mut_arg("alone", |it| it.hide(true)))]
pub(in crate::frontend::cli) struct RecordArguments {
    /// Where the recording goes; every node must be able to write there [default: a new directory under hpd's state]
    #[arg(short = 'o', long = "output", value_name = "DIR", value_parser = absolute)]
    pub(super) directory: Option<PathBuf>,
    /// Also keep all that MPI gives to these ranks, for hpd replay --alone
    #[arg(long, value_name = "SET", value_parser = ranks)]
    pub(super) data: Option<IdSet>,
    /// Look for another legal run: each wildcard waits for its candidates, and SEED picks among them
    #[arg(long, value_name = "SEED")]
    pub(super) shuffle: Option<u64>,
    /// Try up to N seeds, and keep the first run that fails
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(super) until_failure: Option<u64>,
    #[command(flatten)]
    pub(super) check: CheckArguments,
}

#[derive(clap::Args)]
pub(in crate::frontend::cli) struct ReplayArguments {
    #[command(flatten)]
    pub(super) options: Options,
    #[command(flatten)]
    pub(super) opening: Opening,
    #[command(flatten)]
    pub(super) checks: CheckOptions,
    /// Run only this rank, with no launcher; it must have been recorded with --data
    #[arg(long, value_name = "RANK", conflicts_with = "strict")]
    pub(super) alone: Option<u32>,
    /// The recording [default: the latest]
    #[arg(value_name = "DIR", value_parser = absolute)]
    pub(super) directory: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(mut_arg("command", |it| it.required(true).help("The first job, the word --vs, and the second job with its own -n or launcher")))]
#[command(mut_arg("no_record", |it| it.hide(true).conflicts_with("command")))]
pub(in crate::frontend::cli) struct CompareArguments {
    /// Compare values at each arrival there, and not what is passed to MPI
    #[arg(long, value_name = "LOCATION", requires = "expr", value_parser = parse_location)]
    at: Vec<Location>,
    /// A scalar, an array or a section to compare at the --at before it
    #[arg(long, value_name = "EXPR", requires = "at", allow_hyphen_values = true)]
    expr: Vec<String>,
    /// Reals agree if they differ by at most this part of the larger [default: bit for bit]
    #[arg(long, value_name = "REL", value_parser = tolerance, allow_negative_numbers = true)]
    pub(super) tolerance: Option<f64>,
    /// Write the report as JSON too
    #[arg(long, value_name = "FILE")]
    pub(super) json: Option<PathBuf>,
    /// Give up on a job that has not ended by then
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(super) timeout: Option<Duration>,
    #[command(flatten)]
    pub(super) first: Job,
}

/// A job as it follows `hpd check`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Job {
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    pub job: JobArguments,
}

impl Job {
    pub(super) fn read(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let command = clap::Command::new("hpd").no_binary_name(true).disable_help_flag(true);
        Self::from_arg_matches(&Self::augment_args(command).try_get_matches_from(words)?)
    }
}

fn ranks(text: &str) -> Result<IdSet, BadArgument> {
    let whole = format!("[{}]", text.trim().trim_start_matches('[').trim_end_matches(']'));
    match SetExpr::parse(&whole, Mode::Processes).ok().filter(|it| it.length == whole.len()).map(|it| it.expr.body) {
        Some(SetBody::Members(members)) => Ok(members.processes()),
        Some(SetBody::Named(name)) if name == "all" => Ok(IdSet::all()),
        _ => Err(BadArgument::Ranks),
    }
}

fn tolerance(text: &str) -> Result<f64, BadArgument> {
    text.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0).ok_or(BadArgument::Tolerance)
}

impl CompareArguments {
    /// Each `--at` with the `--expr`s that follow it. `None` if one has none, or an `--expr` comes first.
    pub(super) fn lines(&self, matches: &ArgMatches) -> Option<Vec<(Location, Vec<Source>)>> {
        let positions =
            |id| Vec::from_iter(matches.subcommand().and_then(|(_, own)| own.indices_of(id)).into_iter().flatten());
        let (starts, mut lines) = (positions("at"), Vec::from_iter(self.at.iter().map(|it| (it.clone(), Vec::new()))));
        for (position, text) in positions("expr").into_iter().zip(&self.expr) {
            lines[starts.partition_point(|&start| start < position).checked_sub(1)?].1.push(Source::new(text));
        }
        lines.iter().all(|(_, expressions)| !expressions.is_empty()).then_some(lines)
    }
}

fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}

impl JobArguments {
    /// The words that `Job` reads as this job again. Scripts may rely on them, so they are as stable as a stored format.
    pub(super) fn words(&self, reach: &Reach) -> Vec<OsString> {
        let named = [
            ("--launcher", self.launcher.clone()),
            ("--submit", self.submit.as_ref().map(ToString::to_string)),
            ("--mpi", self.mpi.map(name_of)),
            ("--memory", self.checks.memory.map(name_of)),
            ("--launch-timeout", self.launch_timeout.map(|seconds| seconds.to_string())),
            ("--listen", reach.listen.clone()),
        ];
        let named = named.into_iter().filter_map(|(option, value)| Some(format!("{option}={}", value?)));
        let size = [("-n", self.copies.map(|count| count.to_string())), ("-l", self.resources.clone())];
        let size = size.into_iter().filter_map(|(option, value)| Some([option.to_owned(), value?])).flatten();
        let needs_separator = self.command.first().is_some_and(|first| first.as_encoded_bytes().starts_with(b"-"));
        let flags = [(self.checks.strict, "--strict"), (needs_separator, "--")].into_iter().filter(|it| it.0);
        let options = named.chain(reach.variables.arguments()).chain(size).chain(flags.map(|it| it.1.to_owned()));
        options.map(OsString::from).chain(self.command.iter().cloned()).collect()
    }
}
