//! `hpd check`: runs a job with no prompt, and reports on how it ends.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::sys::signal::Signal as Own;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Outcome, fail};
use super::job_spec::JobSpec;
use super::shell::Shell;
use crate::inspect::FrameInfo;
use crate::mpi::trace::Recording;
use crate::os::{check_replaceable, replace_file};
use crate::protocol::{self, Fault, Input};
use crate::pt_set::{IdSet, PtSet};
use crate::render::{self, ErrorKind};
use crate::rm_client::process_tree;
use crate::session::{OWN_FAILURE, Report, RunOptions, Verdict, prepare_snapshot};
use crate::target::Signal;

const TERMINATE: Signal = Signal(libc::SIGTERM);
/// When a rank gets SIGTERM, hpd's own may be this far behind.
const SIGNAL_SPREAD: Duration = Duration::from_millis(500);

const FAILURE_SPREAD: Duration = Duration::from_millis(250);

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub timeout: Option<Duration>,
    pub json: Option<PathBuf>,
    pub html: Option<PathBuf>,
    pub snapshot: Option<PathBuf>,
}

fn unwritable(path: &Path, error: &std::io::Error) -> Failure {
    Failure::new(ErrorKind::File, format!("cannot write {}: {}", path.display(), error.kind()))
}

fn write_report(path: &Path, text: &str) -> Outcome {
    // Our own standard output is not the user's; the front end's is.
    let front_end = PathBuf::from(format!("/proc/{}/fd/1", std::os::unix::process::parent_id()));
    let real = if path == Path::new("/dev/stdout") { &front_end } else { path };
    replace_file(real, OFlag::empty(), |out| out.write_all(text.as_bytes())).map_err(|error| unwritable(path, &error))
}

impl Shell {
    /// Returns the exit status.
    pub(super) fn check(&mut self, job: JobSpec, check: &Check, recording: &mut Option<Recording>) -> u8 {
        // A batch system sends SIGTERM to every process of a job, and the front end passes its own on.
        [Own::SIGTERM, Own::SIGXFSZ].into_iter().for_each(process_tree::outlast);
        let report =
            self.watch_over(job, check, recording).and_then(|verdict| self.report_on(verdict, check.html.is_some()));
        if report.is_err() {
            recording.iter_mut().for_each(|it| it.mark_failed("hpd did not run the job to its end"));
        }
        let report = report.unwrap_or_else(|failure| match failure {
            Failure::Interrupted => {
                Report::bare(Verdict::Timeout("hpd was told to end before the job had started".to_owned()))
            }
            other => {
                Report::bare(Verdict::Error(other.text().unwrap_or_else(|| "the job could not be run".to_owned())))
            }
        });
        self.session.doorbell.set_interrupted(false);
        let labels = self.labels();
        render::report_warnings(&report, labels).iter().for_each(|warning| self.warn(warning));
        if !matches!(report.verdict, Verdict::Error(_)) || self.screen().errors == 0 {
            self.screen().report(&render::report_text(&report, labels));
        }
        let files = [(&check.json, render::report_json as fn(&Report, _) -> _), (&check.html, render::report_page)];
        let mut errors: Vec<String> = files
            .iter()
            .filter_map(|(path, view)| write_report(path.as_ref()?, &view(&report, labels)).err()?.text())
            .collect();
        let live = self.session.processes.live();
        if let Some(directory) = check.snapshot.as_ref().filter(|_| !live.is_empty()) {
            match self.session.snapshot(&live, directory, false) {
                Ok(()) => self.screen().report(&format!("snapshot: open it with hpd core {}", directory.display())),
                Err(error) => errors.push(error.to_string()),
            }
        }
        let is_news = |error: &&String| !matches!(&report.verdict, Verdict::Error(told) if told == *error);
        errors.iter().filter(is_news).for_each(|error| self.error(error));
        if errors.is_empty() { report.verdict.name_and_status().1 } else { OWN_FAILURE }
    }

    fn watch_over(&mut self, job: JobSpec, check: &Check, recording: &mut Option<Recording>) -> Outcome<Verdict> {
        // A mistyped name should not cost a whole run.
        for path in check.json.iter().chain(&check.html) {
            check_replaceable(path).map_err(|error| unwritable(path, &error))?;
        }
        check.snapshot.as_deref().map(prepare_snapshot).transpose()?;
        let tracing = self.session.options.tracing.clone();
        let directory = tracing.as_ref().map_or(Path::new(""), |it| &it.directory).display();
        let untraceable = |error| Failure::new(ErrorKind::File, format!("cannot trace into {directory}: {error}"));
        *recording = tracing.as_ref().map(Recording::claim).transpose().map_err(untraceable)?;
        if let Some((tracing, recording)) = self.session.options.tracing.as_mut().zip(recording.as_ref()) {
            tracing.directory = recording.directory().to_owned();
        }
        let is_attached = matches!(job, JobSpec::Attach(_));
        let deadline = check.timeout.or(is_attached.then_some(Duration::ZERO)).map(|limit| Instant::now() + limit);
        self.open_job(job)?;
        let all = self.session.processes.all.clone();
        if all.is_empty() {
            return fail(ErrorKind::Launch, "there is no such job");
        } else if is_attached {
            self.session.resume(&all);
        } else {
            let mut policy = self.session.policy().clone();
            policy.caught.insert(TERMINATE);
            policy.is_unattended = true;
            self.session.set_policy(policy)?;
            recording
                .as_mut()
                .map(|it| it.begin(all.len() as u32, &self.session.program_files()))
                .transpose()
                .map_err(untraceable)?;
            let input = Input::Typed { to_any_rank: false };
            self.session.run(&all, &RunOptions { arguments: None, input, output: None })?;
        }
        let why_ended = match self.await_verdict(&all, deadline, all.first().filter(|_| !is_attached)) {
            Ok(Some(verdict)) => return Ok(verdict),
            Ok(None) => match check.timeout {
                Some(limit) => format!("the job has not ended after {} s", limit.as_secs_f64()),
                None => "the job has not ended, and is left running".to_owned(),
            },
            Err(Failure::Interrupted) => {
                recording.iter_mut().for_each(|it| it.mark_failed("hpd was told to end"));
                self.clear_interrupt().map(|()| "hpd was told to end, and the job had not finished".to_owned())?
            }
            Err(failure) => return Err(failure),
        };
        Ok(Verdict::deadlock(self.session.explain(&all)?).unwrap_or(Verdict::Timeout(why_ended)))
    }

    fn real_failures(&self) -> Vec<(PtSet, protocol::Failure, FrameInfo)> {
        let is_real = |fault: &Fault| !matches!(fault, Fault::Signal(info) if info.signal == TERMINATE);
        self.session.failures().iter().filter(|failure| is_real(&failure.1.fault)).cloned().collect()
    }

    /// The first failure stops the job, so ranks that are about to fail alike get a moment more to do so.
    fn report_on(&mut self, verdict: Verdict, with_locals: bool) -> Outcome<Report> {
        let (first, live) = (self.session.report(verdict, with_locals)?, self.session.processes.live());
        if !matches!(first.verdict, Verdict::Failed(_)) {
            return Ok(first);
        }
        let failed = |shell: &Self| {
            shell.session.failures().iter().fold(IdSet::default(), |all, it| all.union(&it.0.processes()))
        };
        let (deadline, culprits) = (Instant::now() + FAILURE_SPREAD, failed(self));
        loop {
            let others = self.session.processes.live().difference(&failed(self));
            self.session.resume(&others);
            let has_settled = self.block(Some(deadline), None, |shell| Ok(shell.session.has_settled(&others, false)));
            if others.is_empty() || !matches!(has_settled, Ok(true)) || Instant::now() >= deadline {
                break;
            }
        }
        self.session.doorbell.set_interrupted(false);
        let has_news = failed(self) != culprits && self.session.processes.live() == live;
        Ok(if has_news { self.session.report(Verdict::Failed(self.real_failures()), with_locals)? } else { first })
    }

    /// `None` at the deadline.
    fn await_verdict(
        &mut self,
        all: &IdSet,
        deadline: Option<Instant>,
        reader: Option<u32>,
    ) -> Outcome<Option<Verdict>> {
        loop {
            let mut deadlock = None;
            let is_over = self.block(deadline, reader, |shell| {
                if shell.session.failures().is_empty() {
                    deadlock = shell.certain_hang(all, false)?.and_then(Verdict::deadlock);
                }
                let session = &shell.session;
                let is_whole = session.processes.unreachable.is_empty() || !session.failures().is_empty();
                Ok(deadlock.is_some() || session.has_settled(all, false) && is_whole)
            })?;
            let failures = self.real_failures();
            match () {
                () if self.screen().errors > 0 => return Err(Failure::Reported),
                () if !failures.is_empty() => return Ok(Some(Verdict::Failed(failures))),
                () if !is_over => return Ok(None),
                () if self.session.processes.live().is_empty() => return Ok(Some(self.session.ending())),
                () if deadlock.is_some() && self.session.failures().is_empty() => return Ok(deadlock),
                // After a rank's end it is the launcher that sends SIGTERM.
                () if !self.session.has_any_ended() => {
                    _ = self.block(Some(Instant::now() + SIGNAL_SPREAD), None, |_| Ok(false))?
                }
                () => {}
            }
            self.session.resume(all);
        }
    }
}
