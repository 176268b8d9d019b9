//! `hpd compare`: runs two jobs, one after the other and each in a session of its own, and finds their first difference.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::check::{Check, Watch, write_report};
use super::failure::{Failure, Outcome, fail};
use super::shell::Shell;
use super::tracing::short_name;
use crate::actionpoints::{Kind, Reaction};
use crate::debuginfo::Location;
use crate::inspect::expr::Source;
use crate::mpi::replay::{
    Difference, Draft, Manifest, Mode, Replay, Side, Subject, ValueComparison, ValueFile, WatchedLine, first_unmatched,
    scratch_directory,
};
use crate::protocol::queries::Locate;
use crate::pt_set::{IdSet, PtSet};
use crate::render::{self, Comparison, ErrorKind};
use crate::service::{Inspect, JobOptions, JobSpec, OWN_FAILURE, Report, RunOptions, Verdict, WaitEnd, requests};

const BAD_USAGE: u8 = 2;
/// After a difference, the other ranks get at least so long to come to theirs.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
pub struct Compare {
    pub second: (JobSpec, JobOptions),
    /// As they would follow `hpd`.
    pub second_words: Vec<OsString>,
    pub lines: Vec<(Location, Vec<Source>)>,
    pub tolerance: f64,
}

/// How one of the two jobs has gone.
struct Run {
    size: u32,
    /// Unless it has ended well, or only differs.
    failure: Option<Box<Report>>,
    differences: Vec<Difference>,
    differing: IdSet,
}

fn file_failure(error: std::io::Error) -> Failure {
    Failure::new(ErrorKind::File, format!("cannot compare the values: {error}"))
}

impl Compare {
    /// Each with its line.
    fn expressions(&self) -> impl Iterator<Item = (&Location, &Source)> {
        self.lines.iter().flat_map(|(location, expressions)| expressions.iter().map(move |it| (location, it)))
    }

    /// `recording` has the choices that the second job followed.
    fn command_to_stop_at(&self, difference: &Difference, recording: Option<&Path>) -> String {
        let is_its = |it: &(_, &Source)| matches!(&difference.subject, Subject::Expression(text) if *text == it.1.text);
        let location = match (&self.expressions().filter(is_its).collect::<Vec<_>>()[..], &difference.place.line) {
            // Its line may be passed without the call, or make it many times at one visit.
            _ if let (Subject::Call(call), Some(_)) = (&difference.subject, difference.times_called) => call.clone(),
            ([(only, _)], _) => only.to_string(),
            (_, Some(line)) => line.to_string(),
            (_, None) => difference.place.function.to_string(),
        };
        let location = if location.contains([' ', ';']) { format!("\"{location}\"") } else { location };
        let count = difference.times_called.or(difference.arrival).filter(|&it| it > 1);
        let count = count.map(|it| format!(" -count {it}")).unwrap_or_default();
        let stop = format!("[{0}] break {location}{count}; run; [{0}] wait", difference.rank);
        let job = shell_words::join(self.second_words.iter().map(|word| word.to_string_lossy()));
        match recording {
            Some(directory) => format!("hpd replay -e {} {}", shell_words::quote(&stop), short_name(directory)),
            None => format!("hpd -e {} {job}", shell_words::quote(&stop)),
        }
    }

    /// Fails if an expression had no value in the first job, so that a slip of the pen does not pass as agreement.
    fn check_reached(&self, directory: &Path, size: u32) -> Outcome {
        for (number, (location, expression)) in self.expressions().enumerate() {
            let mut cause = format!("no rank of the first job came to {location}");
            let has_value = (0..size)
                .map(|rank| ValueFile::new(directory, true, rank, number).has_any_value())
                .find_map(|it| match it {
                    Ok(Some(Err(why))) => {
                        cause = format!("{} has no value at {location}: {why}", expression.text);
                        None
                    }
                    Ok(outcome) => outcome.map(|_| Ok(())),
                    Err(error) => Some(Err(file_failure(error))),
                });
            has_value.unwrap_or_else(|| fail(ErrorKind::Syntax, cause))?;
        }
        Ok(())
    }
}

impl Shell {
    /// Returns the exit status. The session has then ended.
    pub(super) fn compare(&mut self, first: (JobSpec, JobOptions), check: &Check, compare: &Compare) -> u8 {
        let outcome = self.compare_jobs(first, check, compare);
        self.interrupt.set(false);
        self.end_session();
        let (comparison, status) = match outcome {
            Ok(same @ Comparison::Same(_)) => (same, 0),
            Ok(differ @ Comparison::Differ { .. }) => (differ, 1),
            Ok(failed) => (failed, OWN_FAILURE),
            Err(Failure::Message(ErrorKind::Syntax, why)) => (Comparison::Failed(why), BAD_USAGE),
            Err(other) => {
                (Comparison::Failed(other.text().unwrap_or_else(|| "hpd was told to end".to_owned())), OWN_FAILURE)
            }
        };
        self.screen().report(&render::comparison_text(&comparison));
        match check.json.as_ref().map(|path| write_report(path, &render::comparison_json(&comparison))) {
            Some(Err(failure)) => {
                self.report(failure);
                OWN_FAILURE
            }
            _ => status,
        }
    }

    /// In a new session. Gives its size, and a breakpoint for each line.
    fn open_compared(
        &mut self,
        (job, options): &(JobSpec, JobOptions),
        compare: &Compare,
    ) -> Outcome<(u32, Vec<WatchedLine>)> {
        self.start_new_session(options.clone())?;
        let all = self.open_unattended(job.clone())?;
        let mut lines = Vec::new();
        for (location, expressions) in &compare.lines {
            let query = Locate { location: location.clone() };
            let located = self.call(Inspect { set: PtSet::whole(&all), each_thread: false, pauses: false, query })?;
            if !located.answers.iter().any(|(_, it)| it.is_found()) {
                let program = self.overview().executables(&all).first().map(|it| it.1.display().to_string());
                return fail(ErrorKind::Syntax, format!("{} has no code at {location}", program.unwrap_or_default()));
            }
            let (kind, reaction) = (Kind::Break { location: location.clone() }, Reaction::default());
            let (trigger, stop_set) = (PtSet::whole(&all), PtSet::default());
            let id = self.call(requests::AddActionpoint { kind, reaction, trigger, stop_set, is_enabled: true })?;
            lines.push(WatchedLine { actionpoint: id.0, expressions: expressions.clone() });
        }
        Ok((all.len() as u32, lines))
    }

    /// A rank stops at its first difference, so none spreads. The others run on until they wait for it or differ too.
    fn let_others_run(&mut self, patience: Duration) -> Outcome {
        let deadline = Instant::now() + patience.max(LEAST_PATIENCE);
        loop {
            let failed = IdSet::union_of(self.call(requests::ListFailures {})?.iter().map(|it| it.0.processes()));
            let targets =
                self.call(requests::Resume { set: PtSet::whole(&self.overview().live().difference(&failed)) })?;
            let timeout = Some(deadline.saturating_duration_since(Instant::now()));
            if targets.is_empty()
                || !matches!(self.call(requests::Wait { targets, any: false, timeout })?, WaitEnd::Settled)
            {
                return Ok(());
            }
        }
    }

    /// `patience` is how long the first job took, if this is the second.
    fn run_compared(
        &mut self,
        size: u32,
        options: RunOptions,
        check: &Check,
        patience: Option<Duration>,
    ) -> Outcome<Run> {
        let mut watch = Watch::new(check);
        self.run_unattended(options)?;
        let verdict = self.await_verdict(&mut watch)?;
        if watch.was_interrupted {
            return Err(Failure::Interrupted);
        }
        let is_stopped = matches!(verdict, Verdict::Failed(_));
        let report = self.call(requests::MakeReport { verdict, with_locals: false })?;
        if let Some(patience) = patience.filter(|_| is_stopped) {
            self.let_others_run(patience)?;
        }
        if let Some(failure) =
            self.recording_failures("; compare needs room under XDG_STATE_HOME, which every node must see")?.pop()
        {
            return fail(ErrorKind::File, failure);
        }
        let news = self.call(requests::ListReplayNews {})?;
        let failure = Some(report).filter(|report| !matches!(report.verdict, Verdict::Ok));
        Ok(Run { size, failure, differences: news.differences, differing: news.differing })
    }

    fn compare_jobs(&mut self, first: (JobSpec, JobOptions), check: &Check, compare: &Compare) -> Outcome<Comparison> {
        check.prepare_files()?;
        // A slip in the second job should not cost a run of the first, unless finding it costs a wait in a queue.
        let second_size =
            compare.second.1.queue.is_none().then(|| self.open_compared(&compare.second, compare)).transpose()?;
        let (size, lines) = self.open_compared(&first, compare)?;
        let check_size = |other: u32| match compare.lines.is_empty() && other != size {
            true => fail(
                ErrorKind::Syntax,
                format!(
                    "messages are compared only between equal numbers of ranks, not {size} and {other}; name values with --at and --expr"
                ),
            ),
            false => Ok(()),
        };
        second_size.map_or(Ok(()), |(other, _)| check_size(other))?;
        match compare.lines.is_empty() {
            true => self.compare_messages(size, check, compare, check_size),
            false => self.compare_values((size, lines), check, compare),
        }
    }

    fn compare_messages(
        &mut self,
        size: u32,
        check: &Check,
        compare: &Compare,
        check_size: impl Fn(u32) -> Outcome,
    ) -> Outcome<Comparison> {
        let mut manifest = Manifest::new(compare.second_words.clone(), false).map_err(file_failure)?;
        (manifest.ranks, manifest.is_of_other_job) = (size, true);
        let mut draft = Draft::claim(None, manifest)?;
        let with_mode = |mode| {
            let replay =
                Replay { compares: Some(compare.tolerance), ..Replay::new(draft.directory().to_owned(), mode) };
            RunOptions { replay: Some(replay), ..RunOptions::default() }
        };
        let mut run_both = || {
            self.keep_input(&draft.input())?;
            let started = Instant::now();
            let first =
                self.run_compared(size, with_mode(Mode::Record { data: IdSet::default(), seed: None }), check, None)?;
            let patience = Some(started.elapsed());
            check_size(self.open_compared(&compare.second, compare)?.0)?;
            let following = with_mode(Mode::Follow { runs_on: false, is_of_other_job: true });
            Outcome::Ok([first, self.run_compared(size, following, check, patience)?])
        };
        let outcome = run_both().and_then(|runs| {
            self.end_session();
            draft.drop_sent()?;
            let contents = draft.seal(runs[0].failure.as_ref().map_or("ok", |it| it.verdict.name_and_status().0))?;
            if contents.callers.is_empty() && runs[0].failure.is_none() {
                return fail(ErrorKind::Syntax, "the first job has made no MPI call; name values with --at and --expr");
            }
            let is_kept = contents.has_choices && !runs[1].differences.is_empty();
            let same = format!("all {size} ranks have passed the same to MPI");
            Ok((self.conclude(runs, compare, is_kept.then(|| draft.directory()), same), is_kept))
        });
        if !matches!(outcome, Ok((_, true))) {
            self.end_session();
            draft.drop_sent().map(|()| draft.abandon())?;
        }
        outcome.map(|(comparison, _)| comparison)
    }

    fn compare_values(
        &mut self,
        (size, lines): (u32, Vec<WatchedLine>),
        check: &Check,
        compare: &Compare,
    ) -> Outcome<Comparison> {
        let (directory, tolerance) = (scratch_directory()?, compare.tolerance);
        let with_side = |side, lines| {
            let comparison = ValueComparison { directory: directory.path().to_owned(), side, lines };
            RunOptions { comparison: Some(comparison), ..RunOptions::default() }
        };
        self.keep_input(&directory.path().join("input"))?;
        let started = Instant::now();
        let first = self.run_compared(size, with_side(Side::First, lines), check, None)?;
        let patience = Some(started.elapsed());
        if first.failure.is_none() {
            compare.check_reached(directory.path(), size)?;
        }
        let (other_size, lines) = self.open_compared(&compare.second, compare)?;
        let side = if other_size == size { Side::Second { tolerance } } else { Side::SecondOfOtherSize };
        let mut second =
            self.run_compared(other_size, with_side(side, lines), check, patience.filter(|_| other_size == size))?;
        self.end_session();
        let (sizes, has_failed) = ([first.size, second.size], [first.failure.is_some(), second.failure.is_some()]);
        for (number, (_, expression)) in compare.expressions().enumerate().filter(|_| other_size != size) {
            let found = first_unmatched(directory.path(), (number, &expression.text), sizes, has_failed, tolerance);
            second.differences.extend(found.map_err(file_failure)?);
        }
        second.differences.retain(|it| !(has_failed[0] && it.is_past_first_job()));
        second.differences.sort_by_key(|it| it.order);
        let names: Vec<_> = compare.expressions().map(|(_, expression)| expression.text.as_str()).collect();
        Ok(self.conclude(
            [first, second],
            compare,
            None,
            format!("both jobs agree on {} at every arrival", names.join(", ")),
        ))
    }

    fn conclude(
        &mut self,
        [first, second]: [Run; 2],
        compare: &Compare,
        recording: Option<&Path>,
        same: String,
    ) -> Comparison {
        let labels = self.labels();
        let failure =
            [("first", first.failure), ("second", second.failure)].into_iter().find_map(|(job, it)| Some((job, it?)));
        match (second.differences.into_iter().next(), failure) {
            (Some(first), _) if let Some(failed) = Comparison::without_answer(&first) => failed,
            (Some(first), _) => Comparison::Differ {
                others: second.differing.difference(&IdSet::one(first.rank)),
                command: compare.command_to_stop_at(&first, recording),
                first: first.into(),
            },
            (None, Some((job, report))) => {
                self.screen().report(&render::report_text(&report, labels));
                Comparison::Failed(format!(
                    "the {job} job ended with the verdict {} before any difference",
                    report.verdict.name_and_status().0
                ))
            }
            (None, None) => Comparison::Same(same),
        }
    }
}
