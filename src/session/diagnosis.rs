//! Asks the ranks what they are doing in MPI, and notices when waiting for them is pointless.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Session;
use super::error::Result;
use super::events::SessionEvent;
use super::explanation::Explanation;
use super::operation::{Lock, Operation};
use crate::mpi::{Diagnosis, JobMpiState, RankMpiState, join_worlds};
use crate::protocol::{AgentRequest, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};

const PROBE_INTERVAL: Duration = Duration::from_millis(200);
/// Ranks that wait for a slow one are stopped and looked at for no more than one part in so many of the time.
const DUTY: u32 = 20;
/// When some ranks are deadlocked, the others get so long to run into it too, so that one report has them all.
const SPREAD: Duration = Duration::from_secs(2);
/// A stall is told once it has lasted so long.
const LONG_STALL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct HangChecks {
    pub schedule: Schedule,
    /// A stall that lasts so long ends a wait, as a deadlock does.
    pub stall_limit: Option<Duration>,
    /// What each rank recorded up to MPI_Finalize, which stays true when it has ended.
    pub finalized: BTreeMap<ProcessId, RankMpiState>,
}

/// When to check for a hang next, and what earlier checks have found.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub next: Instant,
    /// Since when a deadlock has been proven that leaves some targets out.
    partial_since: Option<Instant>,
    /// Since when one has been probable, and whether that has been told.
    probable_since: Option<(Instant, bool)>,
    is_stall_told: bool,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { next: Instant::now(), partial_since: None, probable_since: None, is_stall_told: false }
    }
}

/// The processes that are in one part of any of these diagnoses.
fn among(explanations: &[Explanation], part: impl Fn(&Diagnosis) -> IdSet) -> IdSet {
    IdSet::union_of(explanations.iter().map(|it| it.processes(&part(&it.diagnosis))))
}

fn blocked(diagnosis: &Diagnosis) -> IdSet {
    diagnosis.stuck().union(&diagnosis.held_up)
}

/// For how long all of `running` have been blocked or polling in vain.
fn stalled_for(explanations: &[Explanation], running: &IdSet) -> Option<Duration> {
    let stalled = among(explanations, |it| it.stalled_for.map(|_| it.hanging()).unwrap_or_default());
    explanations.iter().filter_map(|it| it.diagnosis.stalled_for).min().filter(|_| running.is_subset(&stalled))
}

impl Operation {
    /// Runs `work` while these processes stand still. Those that were running then go on as if nothing had happened.
    pub async fn paused<T>(&self, processes: &IdSet, work: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let running = || processes.intersection(&self.session().table().running());
        if self.is_pausing || running().is_empty() {
            return work(self).await;
        }
        let _lock = self.lock(Lock::Pause).await?;
        let mut pausing = self.clone();
        pausing.is_pausing = true;
        let result = match self.uninterrupted().ask(asks::Pause { processes: running() }).await {
            Ok(()) => work(&pausing).await,
            Err(error) => Err(error),
        };
        self.session().tell(AgentRequest::Unpause);
        result
    }

    /// Runs `work`, which looks at `threads`. The others of a thread that has stopped alone stand still meanwhile, so
    /// that a value is not torn and the frames that opened its region can be read.
    pub async fn reading<T>(&self, threads: &PtSet, work: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let partly_running = threads.intersection(self.session().table().still()).processes();
        self.paused(&partly_running, work).await
    }

    /// One for each job that these processes are in.
    pub async fn explain(&self, processes: &IdSet) -> Result<Vec<Explanation>> {
        let job = self.session().job_around(processes);
        self.explain_only(&job, &IdSet::default()).await
    }

    /// All other ranks are taken to be at work. Those in `stuck` count as stopped.
    async fn explain_only(&self, processes: &IdSet, stuck: &IdSet) -> Result<Vec<Explanation>> {
        let question = asks::MpiState { processes: processes.clone() };
        let states = self.paused(processes, async |paused| paused.ask(question).await).await?;
        Ok(self.session().diagnose(processes, stuck, states))
    }

    /// Gives the proof if waiting for `targets`, or with `any` for one of them, is of no use.
    ///
    /// It stops no process until the running ones' rough states show a hang, and at first only those that hang.
    /// `stuck` are the processes that wait for threads of their own that hpd keeps still.
    pub(super) async fn check_for_hang(
        &self,
        (targets, any): (&IdSet, bool),
        stuck: &IdSet,
        schedule: &mut Schedule,
    ) -> Result<Option<Vec<Explanation>>> {
        let started = Instant::now();
        let stalled = self.ask(asks::Stalled).await?;
        let (job, mut found) = (self.session().job_around(targets), Vec::new());
        let at_rest = self.session().at_rest().union(stuck).intersection(&job);
        if stalled.intersects(targets) {
            let idle = stalled.intersection(&job).union(&at_rest);
            let states = self.ask(asks::RoughMpiState { processes: idle.clone() }).await?;
            found = self.session().diagnose(&idle, stuck, states);
        }
        let is_probable = |found: &[Explanation]| among(found, |it| it.probably_deadlocked.clone()).intersects(targets);
        let is_news = schedule.probable_since.is_some_and(|(since, is_told)| !is_told && since.elapsed() >= SPREAD);
        let extent = |found: &[Explanation]| self.session().extent(found, &targets.difference(stuck), any);
        let running = job.intersection(&self.session().table().running());
        let limit = self.session().hang_checks.stall_limit;
        let has_stalled =
            |found: &[Explanation], time| stalled_for(found, &running).zip(time).is_some_and(|(it, time)| it >= time);
        let is_told = schedule.is_stall_told || schedule.probable_since.is_some_and(|(_, is_told)| is_told);
        let is_long_stall = |found: &[Explanation]| !is_told && has_stalled(found, Some(LONG_STALL));
        let is_worth_a_stop = |found: &[Explanation]| {
            extent(found) != Extent::Nobody
                || is_news && is_probable(found)
                || is_long_stall(found)
                || has_stalled(found, limit)
        };
        if is_worth_a_stop(&found) {
            let involved = among(&found, |it| blocked(it).union(&it.hanging()).union(&it.finalizing)).union(&at_rest);
            tracing::debug!(%involved, "pausing ranks that seem to hang");
            found = self.explain_only(&involved, stuck).await?;
            if involved != job && is_worth_a_stop(&found) {
                found = self.explain_only(&job, stuck).await?;
            }
        }
        let extent = extent(&found);
        schedule.partial_since = (extent == Extent::Part).then(|| schedule.partial_since.unwrap_or(started));
        schedule.next = Instant::now()
            + PROBE_INTERVAL.max(started.elapsed() * DUTY).min(5 * PROBE_INTERVAL + 3 * started.elapsed());
        let has_spread = schedule.partial_since.is_some_and(|since| since.elapsed() >= SPREAD);
        if extent == Extent::All || has_spread || has_stalled(&found, limit) {
            return Ok(Some(found));
        }
        // A look that finds no stall may only have come at a bad moment. A new one always starts as a short one.
        schedule.is_stall_told &= stalled_for(&found, &running).is_none_or(|time| time >= LONG_STALL);
        if is_long_stall(&found) {
            schedule.is_stall_told = true;
            self.session().announce(SessionEvent::Stall(found));
            return Ok(None);
        }
        let is_told_now = is_news && extent == Extent::Nobody && is_probable(&found);
        let (since, is_told) = schedule.probable_since.unwrap_or((started, false));
        schedule.probable_since = is_probable(&found).then_some((since, is_told || is_told_now));
        if is_told_now {
            self.session().announce(SessionEvent::ProbableHang(found));
        }
        Ok(None)
    }
}

impl Session {
    fn at_rest(&self) -> IdSet {
        IdSet::union_of([self.table().stopped(), self.table().cores(), self.table().ready()])
    }

    /// Every rank that these can exchange messages with.
    fn job_around(&self, processes: &IdSet) -> IdSet {
        let processes = &processes.intersection(&self.table().all());
        let cores = Some(self.table().cores()).filter(|cores| cores.intersects(processes));
        let members = self.table().whole_job_of(processes, &self.job_members()).union(&cores.unwrap_or_default());
        members.difference(&self.table().forked_from(&members).difference(&self.spawns.processes()))
    }

    fn diagnose(&self, processes: &IdSet, stuck: &IdSet, states: Vec<(ProcessId, RankMpiState)>) -> Vec<Explanation> {
        let ended = processes.intersection(&self.table().ready());
        let finalized = self.hang_checks.finalized.iter().filter(|(process, _)| ended.contains(process.0));
        let finalized = finalized.map(|(&process, state)| (process, state.clone().after_exit()));
        let (stopped, mut jobs) = (self.table().stopped().union(stuck), BTreeMap::<i64, JobMpiState>::new());
        for (ProcessId(process), state) in finalized.chain(states) {
            let job = jobs.entry(i64::from(process) - i64::from(state.rank)).or_default();
            if stopped.contains(process) {
                job.stopped.insert(state.rank);
            }
            job.ranks.insert(state.rank, state);
        }
        join_worlds(jobs).into_iter().map(|(offset, job)| Explanation { diagnosis: job.diagnose(), offset }).collect()
    }

    fn extent(&self, explanations: &[Explanation], targets: &IdSet, any: bool) -> Extent {
        let running = targets.intersection(&self.table().running());
        let deadlocked = among(explanations, |it| it.deadlocked.clone()).intersection(&running);
        let is_certain = !deadlocked.is_empty() || among(explanations, |it| it.held_up.clone()).intersects(&running);
        if is_certain && running.is_subset(&among(explanations, blocked)) {
            Extent::All
        } else if !any && !deadlocked.is_empty() {
            Extent::Part
        } else {
            // Some target is at work, and may yet reach a breakpoint.
            Extent::Nobody
        }
    }
}

/// How many of the targets of a wait are known never to stop, as far as that matters to it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Nobody,
    Part,
    All,
}
