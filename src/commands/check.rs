//! `hpd check`: runs a job with no prompt, and reports on how it ends.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Outcome, fail};
use super::kept_input::KeptInput;
use super::shell::Shell;
use crate::mpi::trace::{Recording, Tracing};
use crate::os::{check_replaceable, replace_file};
use crate::protocol::ProgramInput;
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::render::{self, ErrorKind};
use crate::service::{JobSpec, OWN_FAILURE, Report, RunOptions, Verdict, prepare_snapshot, requests};
use crate::target::Signal;

/// A job that was already running is watched for so long, which shows who stands still and who polls.
const FIRST_LOOK: Duration = Duration::from_secs(1);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Check {
    pub timeout: Option<Duration>,
    pub stall: Option<Duration>,
    pub json: Option<PathBuf>,
    pub html: Option<PathBuf>,
    pub sarif: Option<PathBuf>,
    pub fails_on_warning: bool,
    pub snapshot: Option<PathBuf>,
    /// For `hpd trace`.
    pub tracing: Option<Tracing>,
    /// Why the job cannot be run. It is told as any other error is, in the report too.
    pub refusal: Option<String>,
}

/// How one run is watched over.
pub(super) struct Watch<'a> {
    check: &'a Check,
    deadline: Option<Instant>,
    is_attached: bool,
    pub was_interrupted: bool,
}

impl<'a> Watch<'a> {
    /// The time of `--timeout` counts from now.
    pub fn new(check: &'a Check) -> Self {
        let deadline = check.timeout.map(|limit| Instant::now() + limit);
        Self { check, deadline, is_attached: false, was_interrupted: false }
    }
}

impl Check {
    /// A mistyped name should not cost a whole run.
    pub(super) fn prepare_files(&self) -> Outcome {
        for path in self.json.iter().chain(&self.html).chain(&self.sarif) {
            check_replaceable(path).map_err(|error| unwritable(path, &error))?;
        }
        self.snapshot.as_deref().map(prepare_snapshot).transpose()?;
        self.refusal.as_ref().map_or(Ok(()), |why| fail(ErrorKind::File, why))
    }
}

fn unwritable(path: &Path, error: &std::io::Error) -> Failure {
    Failure::new(ErrorKind::File, format!("cannot write {}: {}", path.display(), error.kind()))
}

pub(super) fn write_report(path: &Path, text: &str) -> Outcome {
    // Our own standard output is not the user's; the front end's is.
    let front_end = PathBuf::from(format!("/proc/{}/fd/1", std::os::unix::process::parent_id()));
    let real = if path == Path::new("/dev/stdout") { &front_end } else { path };
    replace_file(real, OFlag::empty(), |out| out.write_all(text.as_bytes())).map_err(|error| unwritable(path, &error))
}

impl Shell {
    /// Returns the exit status.
    pub(super) fn check(&mut self, job: JobSpec, check: &Check, recording: &mut Option<Recording>) -> u8 {
        let (verdict, with_locals) = (self.watch_over(job, check, recording), check.html.is_some());
        let report = verdict.and_then(|verdict| self.call(requests::MakeReport { verdict, with_locals }));
        if report.is_err() {
            recording.iter_mut().for_each(|it| it.mark_failed("hpd did not run the job to its end"));
        }
        let report = self.report_or_error(report.map(|report| *report));
        self.present(report, check)
    }

    pub(super) fn report_or_error(&self, report: Outcome<Report>) -> Report {
        report.unwrap_or_else(|failure| match failure {
            Failure::Interrupted => {
                Report::bare(Verdict::Timeout("hpd was told to end before the job had started".to_owned()))
            }
            other => {
                Report::bare(Verdict::Error(other.text().unwrap_or_else(|| "the job could not be run".to_owned())))
            }
        })
    }

    /// Shows the report, and writes the files that were asked for. Returns the exit status.
    pub(super) fn present(&mut self, mut report: Report, check: &Check) -> u8 {
        report.fails_on_warning = check.fails_on_warning;
        self.interrupt.set(false);
        let labels = self.labels();
        render::report_warnings(&report, labels).iter().for_each(|warning| self.warn(warning));
        if !matches!(report.verdict, Verdict::Error(_)) || self.screen().errors == 0 {
            self.screen().report(&render::report_text(&report, labels));
        }
        let sarif = |report: &Report, labels| {
            render::report_sarif(report, labels, &std::env::current_dir().unwrap_or("/".into()))
        };
        let files = [
            (&check.json, render::report_json as fn(&Report, _) -> _),
            (&check.html, render::report_page),
            (&check.sarif, sarif),
        ];
        let mut errors: Vec<String> = files
            .iter()
            .filter_map(|(path, view)| write_report(path.as_ref()?, &view(&report, labels)).err()?.text())
            .collect();
        let live = self.overview().live();
        if let Some(directory) = check.snapshot.as_ref().filter(|_| !live.is_empty()) {
            match self.call(requests::Snapshot { processes: live, directory: directory.clone(), is_full: false }) {
                Ok(()) => self.screen().report(&format!("snapshot: open it with hpd core {}", directory.display())),
                Err(error) => errors.push(error.text().unwrap_or_else(|| "interrupted".to_owned())),
            }
        }
        let is_news = |error: &&String| !matches!(&report.verdict, Verdict::Error(told) if told == *error);
        errors.iter().filter(is_news).for_each(|error| self.error(error));
        if errors.is_empty() { report.status() } else { OWN_FAILURE }
    }

    fn watch_over(&mut self, job: JobSpec, check: &Check, recording: &mut Option<Recording>) -> Outcome<Verdict> {
        check.prepare_files()?;
        let directory = check.tracing.as_ref().map_or(Path::new(""), |it| &it.directory).display();
        let untraceable = |error| Failure::new(ErrorKind::File, format!("cannot trace into {directory}: {error}"));
        *recording = check.tracing.as_ref().map(Recording::claim).transpose().map_err(untraceable)?;
        let tracing = check
            .tracing
            .clone()
            .zip(recording.as_ref())
            .map(|(tracing, recording)| Tracing { directory: recording.directory().to_owned(), ..tracing });
        let mut watch = Watch { is_attached: matches!(job, JobSpec::Attach { .. }), ..Watch::new(check) };
        let all = self.open_unattended(job)?;
        if watch.is_attached {
            self.call(requests::Resume { set: PtSet::whole(&all) })?;
        } else {
            let files = self.call(requests::ProgramFiles {})?;
            recording.as_mut().map(|it| it.begin(all.len() as u32, &files)).transpose().map_err(untraceable)?;
            self.run_unattended(RunOptions { tracing, ..RunOptions::default() })?;
        }
        let verdict = self.await_verdict(&mut watch);
        recording.iter_mut().filter(|_| watch.was_interrupted).for_each(|it| it.mark_failed("hpd was told to end"));
        verdict
    }

    /// Gives its processes.
    pub(super) fn open_unattended(&mut self, job: JobSpec) -> Outcome<IdSet> {
        let is_attached = matches!(job, JobSpec::Attach { .. });
        self.open_job(job)?;
        let all = self.overview().all.clone();
        if all.is_empty() {
            return fail(ErrorKind::Launch, "there is no such job");
        } else if !is_attached {
            let mut policy = self.overview().policy.clone();
            policy.caught.insert(Signal(libc::SIGTERM));
            policy.is_unattended = true;
            self.call(requests::SetPolicy { policy })?;
        }
        Ok(all)
    }

    /// From now on, each run first gets the input that earlier ones got.
    pub(super) fn keep_input(&mut self, path: &Path) -> Outcome {
        self.console.kept_input = Some(KeptInput::new(path).map_err(|error| unwritable(path, &error))?);
        Ok(())
    }

    /// hpd's own standard input goes to rank 0.
    pub(super) fn run_unattended(&mut self, options: RunOptions) -> Outcome {
        let (input, earlier) = match &self.console.kept_input {
            Some(kept) if kept.is_whole => (ProgramInput::File(kept.path.clone()), None),
            kept => {
                let earlier = kept.as_ref().map(|it| it.pieces().map_err(|error| unwritable(&it.path, &error)));
                (ProgramInput::Typed { to_any_rank: false }, earlier.transpose()?)
            }
        };
        self.call(requests::Run { processes: self.overview().all.clone(), options: RunOptions { input, ..options } })?;
        self.console.wants_input = false;
        // A rank that has ended already needs no more.
        earlier.into_iter().flatten().all(|bytes| self.call(requests::Feed { process: ProcessId(0), bytes }).is_ok());
        Ok(())
    }

    pub(super) fn await_verdict(&mut self, watch: &mut Watch<'_>) -> Outcome<Verdict> {
        let Watch { check, deadline, is_attached, .. } = *watch;
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout =
            timeout.or(is_attached.then(|| FIRST_LOOK + check.stall.map_or(Duration::ZERO, |it| it + FIRST_LOOK)));
        let reader = self.overview().all.first().filter(|_| !is_attached);
        let why_ended = match self.block(requests::Supervise { timeout, stall: check.stall }, reader) {
            Ok(Some(verdict)) => return Ok(verdict),
            Ok(None) => match check.timeout {
                Some(limit) => format!("the job has not ended after {} s", limit.as_secs_f64()),
                None => "the job has not ended, and is left running".to_owned(),
            },
            Err(Failure::Interrupted) => {
                watch.was_interrupted = true;
                self.clear_interrupt().map(|()| "hpd was told to end, and the job had not finished".to_owned())?
            }
            Err(failure) => return Err(failure),
        };
        let all = self.overview().all.clone();
        Ok(Verdict::deadlock(self.call(requests::Explain { processes: all })?).unwrap_or(Verdict::Timeout(why_ended)))
    }
}
