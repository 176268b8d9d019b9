//! What `hpd check` has to say about a job.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Session;
use super::cluster::host_list;
use super::error::Result;
use super::explanation::Explanation;
use super::operation::Operation;
use super::run_state::FailureStop;
use crate::checks::{Finding, Findings, Severity};
use crate::debuginfo::Language;
use crate::inspect::{Backtrace, Value};
use crate::protocol::{Fault, LastSeen, Query, asks, queries};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::Signal;
use crate::target::live::Exit;

/// Keeps the tree within what JSON readers will nest.
const MAX_FRAMES: usize = 100;
const MAX_RANKS_WITH_LOCALS: usize = 16;
/// As timeout(1) has them.
const TIMED_OUT: u8 = 124;
pub const OWN_FAILURE: u8 = 125;

type Variables = Vec<(String, Value)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Verdict {
    Ok,
    /// The job ended well, but `--memory` has found errors.
    MemoryError,
    /// The same, when the first error is one of `--strict`.
    Misuse,
    /// The first ranks to end badly, and how.
    Ended(IdSet, Exit),
    /// These ended with status 0 and no MPI_Finalize, for which the launcher killed the others.
    Deserted(IdSet),
    /// Never empty. Ranks that fail alike are together, and the first to fail come first.
    Failed(Vec<FailureStop>),
    /// With the proof, since a second look might find a rank in the middle of something else.
    Deadlock(Arc<Explanation>),
    /// Every rank was blocked or polling in vain for as long as the user allowed.
    Stall(Arc<Explanation>),
    /// With why hpd stopped waiting.
    Timeout(String),
    /// hpd's own.
    Error(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub verdict: Verdict,
    pub programs: Vec<String>,
    pub size: u64,
    pub explanation: Option<Arc<Explanation>>,
    pub stacks: Vec<(PtSet, Backtrace)>,
    /// Of the ranks to look at first, and one for each other place.
    pub locals: Vec<(PtSet, Variables, Language)>,
    pub findings: Findings,
    /// If the verdict is that ranks were killed.
    pub last_seen: Option<(ProcessId, LastSeen)>,
    pub fails_on_warning: bool,
}

fn by_signal(signal: Signal) -> (&'static str, u8) {
    ("crash", 128u8.wrapping_add(signal.0 as u8))
}

impl Verdict {
    /// `None` unless one of these proves a deadlock.
    pub fn deadlock(explanations: Vec<Explanation>) -> Option<Self> {
        explanations
            .into_iter()
            .find(|it| !it.diagnosis.deadlocked.is_empty())
            .map(|proof| Self::Deadlock(proof.into()))
    }

    /// `None` unless one of these has every rank blocked or polling in vain.
    pub(super) fn stall(explanations: Vec<Explanation>) -> Option<Self> {
        explanations.into_iter().find(|it| it.diagnosis.stalled_for.is_some()).map(|it| Self::Stall(it.into()))
    }

    pub fn name_and_status(&self) -> (&'static str, u8) {
        match self {
            Self::Ok => ("ok", 0),
            Self::MemoryError => ("memory-error", 1),
            Self::Misuse => ("misuse", 1),
            Self::Ended(_, Exit::Status(status)) => ("exit", *status as u8),
            Self::Ended(_, Exit::Killed(signal)) => by_signal(*signal),
            Self::Deserted(_) => ("exit", 1),
            Self::Failed(failures) => match failures[0].1.fault {
                Fault::Signal(record) => by_signal(record.signal),
                Fault::Abort(code) => ("abort", code as u8),
                Fault::MpiError(_) => ("mpi-error", 1),
                Fault::FortranError(status) => ("exit", status as u8),
                Fault::Exception(_) => ("crash", 1),
                Fault::LeftRecording => ("left-recording", OWN_FAILURE),
                Fault::EndOfRecording => ("end-of-recording", OWN_FAILURE),
                Fault::Sanitizer(ref name) if name.starts_with("Undefined") => ("crash", 1),
                Fault::Finding(kind) if kind.is_misuse() => Self::Misuse.name_and_status(),
                Fault::Sanitizer(_) | Fault::Finding(_) => Self::MemoryError.name_and_status(),
            },
            Self::Deadlock(_) => ("deadlock", TIMED_OUT),
            Self::Stall(_) => ("stall", TIMED_OUT),
            Self::Timeout(_) => ("timeout", TIMED_OUT),
            Self::Error(_) => ("error", OWN_FAILURE),
        }
    }
}

impl Report {
    pub fn bare(verdict: Verdict) -> Self {
        let (programs, size, explanation, stacks, locals, findings, last_seen, fails_on_warning) = Default::default();
        Self { verdict, programs, size, explanation, stacks, locals, findings, last_seen, fails_on_warning }
    }

    pub fn status(&self) -> u8 {
        let fails = self.fails_on_warning && self.findings.count(Severity::Warning) > 0;
        if matches!(self.verdict, Verdict::Ok) { fails.into() } else { self.verdict.name_and_status().1 }
    }

    /// Some suspects, and then one rank for each stack.
    fn ranks_of_interest(&self) -> IdSet {
        let one_for_each_stack = self.stacks.iter().filter_map(|(set, _)| set.processes().first());
        self.suspects()
            .iter()
            .take(MAX_RANKS_WITH_LOCALS / 2)
            .chain(one_for_each_stack)
            .take(MAX_RANKS_WITH_LOCALS)
            .collect()
    }

    pub fn suspects(&self) -> IdSet {
        match &self.verdict {
            Verdict::Ended(ranks, _) | Verdict::Deserted(ranks) => ranks.clone(),
            Verdict::Failed(failures) => failures.iter().fold(IdSet::default(), |all, it| all.union(&it.0.processes())),
            Verdict::Deadlock(_) | Verdict::Stall(_) | Verdict::Timeout(_) => {
                self.explanation.as_ref().map(|it| it.diagnosis.suspects.clone()).unwrap_or_default()
            }
            Verdict::MemoryError | Verdict::Misuse => {
                let errors = self.findings.sorted().into_iter().filter(|it| it.finding.severity == Severity::Error);
                IdSet::union_of(errors.map(|merged| merged.ranks.clone()))
            }
            Verdict::Ok | Verdict::Error(_) => IdSet::default(),
        }
    }
}

impl Session {
    /// The failures for which processes are now stopped.
    pub fn failures(&self) -> &[FailureStop] {
        self.run_state.failures()
    }

    /// For a job that has ended.
    pub(super) fn ending(&self) -> Verdict {
        if !self.cluster.given_up.is_empty() {
            return Verdict::Error(format!(
                "the job has ended after the loss of {}",
                host_list(&self.cluster.given_up)
            ));
        }
        let exits = self.run_state.exits();
        let Some(first_bad) = exits.iter().position(|(_, exit)| *exit != Exit::Status(0)) else { return Verdict::Ok };
        let exit = exits[first_bad].1;
        let before = exits[..first_bad].iter().flat_map(|(processes, _)| processes.process_ids());
        let deserters: IdSet = before.filter(|process| !self.hang_checks.finalized.contains_key(process)).collect();
        let is_mpi = self.jobs.iter().any(|job| job.is_mpi(&self.options));
        if is_mpi && !deserters.is_empty() && exit.may_be_from_launcher() {
            return Verdict::Deserted(deserters);
        }
        // Once one has been killed, the launcher kills the others.
        let alike = exits[first_bad..].iter().take(if matches!(exit, Exit::Killed(_)) { 1 } else { usize::MAX });
        Verdict::Ended(alike.filter(|it| it.1 == exit).fold(IdSet::default(), |all, it| all.union(&it.0)), exit)
    }
}

impl Operation {
    /// Leaves running processes running.
    pub(super) async fn report(&self, verdict: Verdict, with_locals: bool) -> Result<Report> {
        let (overview, mut report) = (self.session().overview(), Report::bare(verdict));
        let names = overview.executables(&overview.all).into_iter().filter_map(|(_, path)| path.file_name());
        (report.programs, report.size) = (names.map(|name| name.display().to_string()).collect(), overview.all.len());
        let fill_in = async |paused: &Self| {
            report.explanation = match &report.verdict {
                Verdict::Deadlock(proof) | Verdict::Stall(proof) => Some(proof.clone()),
                _ => paused.explain(&overview.all).await?.into_iter().max_by_key(|it| it.diagnosis.size).map(Arc::new),
            };
            if paused.session().policy.checks.memory.is_some() {
                paused.ask(asks::ScanUnfinishedHeaps).await?;
            }
            let live = paused.session().table().live();
            let stack = queries::Stack { limit: MAX_FRAMES, unfolded: false, with_arguments: false };
            let stacks = paused.answers(&live, true, stack).await?;
            report.stacks = stacks.into_iter().map(|(set, frames)| (set, frames.backtrace)).collect();
            if with_locals {
                let locals = paused
                    .answers(
                        &report.ranks_of_interest(),
                        false,
                        queries::Locals { only_arguments: false, presentation: Default::default() },
                    )
                    .await?;
                report.locals = locals.into_iter().map(|(set, it)| (set, it.variables, it.language)).collect();
            }
            Ok(())
        };
        self.uninterrupted().paused(&overview.all, fill_in).await?;
        report.findings = self.session().findings(&IdSet::all());
        match &report.verdict {
            Verdict::Ok => {
                let first =
                    report.findings.sorted().first().map(|it| &it.finding).filter(|it| it.severity == Severity::Error);
                let by_kind =
                    |first: &Finding| if first.kind.is_misuse() { Verdict::Misuse } else { Verdict::MemoryError };
                report.verdict = first.map_or(Verdict::Ok, by_kind);
            }
            Verdict::Ended(ranks, Exit::Killed(_)) => report.last_seen = self.session().last_seen(ranks),
            _ => {}
        }
        Ok(report)
    }

    /// Leaves out the threads that could not answer.
    async fn answers<Q: Query>(&self, among: &IdSet, each_thread: bool, query: Q) -> Result<Vec<(PtSet, Q::Answer)>> {
        let answers = self
            .ask(asks::Inspect {
                set: PtSet::whole(among),
                each_thread,
                question: query.into(),
                samples: false,
                fetched: Default::default(),
            })
            .await?;
        Ok(answers.into_sorted().into_iter().filter_map(|(set, it)| Some((set, Q::answer(it.ok()?)?))).collect())
    }
}
