//! `hpd record`: a check whose ranks write a recording, perhaps under many schedules until one fails.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::check::{Check, Watch};
use super::failure::{Failure, Outcome, fail};
use super::shell::Shell;
use super::tracing::short_name;
use crate::mpi::replay::{Draft, Manifest, Mode, RecordingError, Replay};
use crate::pt_set::IdSet;
use crate::render::ErrorKind;
use crate::service::{JobSpec, OWN_FAILURE, Report, RunOptions, Verdict, requests};

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    /// Absolute.
    pub directory: Option<PathBuf>,
    pub data: IdSet,
    pub seed: Option<u64>,
    pub most_runs: Option<u64>,
    /// As in `Manifest`.
    pub job: Vec<OsString>,
    pub sync: bool,
}

impl From<RecordingError> for Failure {
    fn from(error: RecordingError) -> Self {
        Self::new(ErrorKind::File, error)
    }
}

/// How far `record` has come.
#[derive(Default)]
struct Progress {
    draft: Option<Draft>,
    runs: u64,
    was_interrupted: bool,
    /// Each says who has stopped recording, and why.
    failures: Vec<String>,
}

impl Shell {
    /// Returns the exit status. The session has then ended.
    pub(super) fn record(&mut self, job: JobSpec, check: &Check, record: &Record) -> u8 {
        let mut progress = Progress::default();
        let report = self.record_runs(job, check, record, &mut progress);
        let report = self.report_or_error(report);
        let (verdict, status) = (report.verdict.name_and_status().0, self.present(report, check));
        // After a good run no rank is left, so the recording is sealed while the launcher ends.
        if verdict == "ok" {
            let status = self.keep_recording(progress, record, verdict, status);
            self.end_session();
            return status;
        }
        self.end_session();
        self.keep_recording(progress, record, verdict, status)
    }

    /// Seals it, or removes one that is not wanted. Returns the exit status, which is `status` unless that fails.
    fn keep_recording(&mut self, mut progress: Progress, record: &Record, verdict: &str, status: u8) -> u8 {
        let Some(mut draft) = progress.draft else { return status };
        let was_cut_short = progress.was_interrupted && verdict == "timeout";
        if progress.runs == 0 || record.most_runs.is_some() && (verdict == "ok" || was_cut_short) {
            draft.abandon();
            if progress.runs > 0 {
                let whole = progress.runs - u64::from(was_cut_short);
                self.screen().report(&format!("record: none of {whole} runs has failed, so none is kept"));
            }
            return status;
        }
        draft.make_latest();
        let name = short_name(draft.directory());
        match draft.seal(verdict) {
            Ok(contents) => {
                contents.gaps.iter().for_each(|gap| self.warn(gap));
                let silent = IdSet::range(0, draft.manifest.ranks - 1).difference(&contents.callers);
                if verdict == "ok" && !silent.is_empty() && draft.manifest.ranks > 1 && progress.failures.is_empty() {
                    self.warn(&format!(
                        "{silent} has made no MPI call that hpd could record; a wrapper must exec the program"
                    ));
                }
                let seed = draft.manifest.seed.map(|seed| format!(" with seed {seed}")).unwrap_or_default();
                let run =
                    if record.most_runs.is_some() { format!("run {}", progress.runs) } else { "the run".to_owned() };
                self.screen().report(&format!(
                    "record: kept {run}{seed} in {} bytes; replay it with hpd replay {name}",
                    contents.bytes
                ));
            }
            Err(error) => progress.failures.push(format!("{error}; hpd replay {name} has what was written")),
        }
        progress.failures.iter().for_each(|failure| self.error(failure));
        if status == 0 && !progress.failures.is_empty() { OWN_FAILURE } else { status }
    }

    fn record_runs(
        &mut self,
        job: JobSpec,
        check: &Check,
        record: &Record,
        progress: &mut Progress,
    ) -> Outcome<Report> {
        check.prepare_files()?;
        let manifest =
            Manifest::new(record.job.clone(), record.sync).map_err(|it| Failure::new(ErrorKind::File, it))?;
        let draft = progress.draft.insert(Draft::claim(record.directory.as_deref(), manifest)?);
        let mut watch = Watch::new(check);
        let all = self.open_unattended(job)?;
        let strangers = record.data.difference(&all);
        if !strangers.is_empty() && !record.data.is_all() {
            return fail(ErrorKind::EmptySet, format!("--data names {strangers}, but the job has only {all}"));
        }
        draft.manifest.ranks = all.len() as u32;
        draft.manifest.note_builds(&self.call(requests::ProgramFiles {})?);
        self.keep_input(&draft.input())?;
        loop {
            let seed = record.seed.or(record.most_runs.map(|_| 1)).map(|first| first.wrapping_add(progress.runs));
            draft.manifest.seed = seed;
            draft.begin()?;
            if record.most_runs.is_none() {
                draft.make_latest();
            }
            let replay = Replay::new(draft.directory().to_owned(), Mode::Record { data: record.data.clone(), seed });
            self.run_unattended(RunOptions { replay: Some(replay), ..RunOptions::default() })?;
            progress.runs += 1;
            let verdict = self.await_verdict(&mut watch)?;
            progress.was_interrupted = watch.was_interrupted;
            let report = self.call(requests::MakeReport { verdict, with_locals: check.html.is_some() })?;
            progress.failures = self.recording_failures("; the recording is whole up to there")?;
            if !matches!(report.verdict, Verdict::Ok) || progress.runs >= record.most_runs.unwrap_or(1) {
                return Ok(*report);
            }
            watch = Watch::new(check);
        }
    }

    /// Of the latest run. Each ends with `consequence`.
    pub(super) fn recording_failures(&mut self, consequence: &str) -> Outcome<Vec<String>> {
        let of_ranks = self.call(requests::ListReplayNews {})?.unrecorded.into_sorted().into_iter();
        let of_ranks = of_ranks.map(|(set, cause)| format!("{set} could not go on recording: {cause}{consequence}"));
        let of_input = self.console.kept_input.as_ref().and_then(|it| it.error);
        Ok(of_ranks
            .chain(of_input.map(|cause| format!("the input could not all be recorded: {cause}{consequence}")))
            .collect())
    }
}
