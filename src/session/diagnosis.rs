//! Asks the ranks what they are doing in MPI, and notices when waiting for them is pointless.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{Result, Session, unexpected_reply};
use crate::mpi::{Diagnosis, Job, RankMpiState};
use crate::protocol::{Reply, Request, asks};
use crate::pt_set::IdSet;

const PROBE_INTERVAL: Duration = Duration::from_millis(200);
/// Ranks that wait for a slow one are stopped and looked at for no more than one part in so many of the time.
const DUTY: u32 = 20;
/// When some ranks are deadlocked, the others get so long to run into it too, so that one report has them all.
const SPREAD: Duration = Duration::from_secs(2);

/// About one MPI job.
#[derive(Default)]
pub struct Explanation {
    pub diagnosis: Diagnosis,
    /// What to add to a rank to get its process. It is 0 unless the session has several jobs.
    offset: i64,
}

fn shifted(set: &IdSet, offset: i64) -> IdSet {
    let mut result = IdSet::default();
    for &(first, last) in set.ranges() {
        let (first, last) = (i64::from(first) + offset, i64::from(last) + offset);
        if last >= 0 {
            result.insert_range(first.clamp(0, u32::MAX.into()) as u32, last.min(u32::MAX.into()) as u32);
        }
    }
    result
}

impl Explanation {
    pub fn processes(&self, ranks: &IdSet) -> IdSet {
        shifted(ranks, self.offset)
    }

    pub fn ranks(&self, processes: &IdSet) -> IdSet {
        shifted(processes, -self.offset)
    }
}

/// Why waiting for some processes is, or may be, of no use.
pub enum Hang {
    /// They are deadlocked, or wait for processes that hpd has stopped.
    Certain(Vec<Explanation>),
    /// This is told once, and is no reason to give up.
    Probable(Vec<Explanation>),
}

pub(super) struct Probing {
    next: Instant,
    /// Since when a deadlock has been proven that leaves some targets out.
    partial_since: Option<Instant>,
    /// Since when one has been probable, and whether that has been told.
    probable_since: Option<(Instant, bool)>,
    /// What each rank recorded up to MPI_Finalize, which stays true when it has ended.
    pub finalized: BTreeMap<u32, RankMpiState>,
}

impl Default for Probing {
    fn default() -> Self {
        Self { next: Instant::now(), partial_since: None, probable_since: None, finalized: BTreeMap::new() }
    }
}

/// The processes that are in one part of any of these diagnoses.
fn among(explanations: &[Explanation], part: impl Fn(&Diagnosis) -> IdSet) -> IdSet {
    IdSet::union_of(explanations.iter().map(|it| it.processes(&part(&it.diagnosis))))
}

fn blocked(diagnosis: &Diagnosis) -> IdSet {
    diagnosis.stuck().union(&diagnosis.held_up)
}

impl Session {
    /// Runs `work` while these processes stand still. Those that were running then go on as if nothing had happened.
    pub fn paused<T>(&mut self, processes: &IdSet, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let running = processes.intersection(&self.processes.running);
        if running.is_empty() || self.is_pausing {
            return work(self);
        }
        self.is_pausing = true;
        let result = self
            .uninterrupted(|session| session.ask(Request::Pause(asks::Pause { processes: running })))
            .and_then(|_| work(self));
        self.is_pausing = false;
        self.tell(Request::Unpause);
        result
    }

    /// Every rank that these can exchange messages with.
    fn job_around(&self, processes: &IdSet) -> IdSet {
        let cores = Some(&self.processes.cores).filter(|cores| cores.intersects(processes));
        let members = self.whole_job_of(processes).union(&cores.cloned().unwrap_or_default());
        members.difference(&self.forked_from(&members))
    }

    /// One for each job that these processes are in.
    pub fn explain(&mut self, processes: &IdSet) -> Result<Vec<Explanation>> {
        self.explain_only(&self.job_around(processes))
    }

    /// All other ranks are taken to be at work.
    fn explain_only(&mut self, processes: &IdSet) -> Result<Vec<Explanation>> {
        let reply = self.paused(processes, |session| {
            session.ask(Request::MpiState(asks::MpiState { processes: processes.clone() }))
        })?;
        self.diagnose(processes, reply)
    }

    fn diagnose(&self, processes: &IdSet, reply: Reply) -> Result<Vec<Explanation>> {
        let (Reply::MpiState(surveys) | Reply::RoughMpiState(surveys)) = reply else { return Err(unexpected_reply()) };
        let ended = processes.intersection(&self.processes.ready());
        let finalized = self.probing.finalized.iter().filter(|(process, _)| ended.contains(**process));
        let finalized = finalized.map(|(&process, survey)| (process, survey.clone().after_exit()));
        let (stopped, mut jobs) =
            (self.processes.stopped.difference(&self.processes.cores), BTreeMap::<i64, Job>::new());
        for (process, survey) in finalized.chain(surveys.into_iter().map(|(process, survey)| (process.0, survey))) {
            let job = jobs.entry(i64::from(process) - i64::from(survey.rank)).or_default();
            if stopped.contains(process) {
                job.stopped.insert(survey.rank);
            }
            job.ranks.insert(survey.rank, survey);
        }
        Ok(jobs.into_iter().map(|(offset, job)| Explanation { diagnosis: job.diagnose(), offset }).collect())
    }

    /// Call often while waiting for `targets` to stop, or with `any` for one of them.
    ///
    /// It stops no process until a survey of the running ones shows a hang, and at first only those that hang.
    pub fn check_for_hang(&mut self, targets: &IdSet, any: bool) -> Result<Option<Hang>> {
        if Instant::now() < self.probing.next {
            return Ok(None);
        }
        let Reply::Stalled(stalled) = self.ask(Request::Stalled(asks::Stalled))? else {
            return Err(unexpected_reply());
        };
        let (started, job, mut found) = (Instant::now(), self.job_around(targets), Vec::new());
        let at_rest = self.processes.stopped.union(&self.processes.ready()).intersection(&job);
        if stalled.intersects(targets) {
            let idle = stalled.intersection(&job).union(&at_rest);
            let reply = self.ask(Request::RoughMpiState(asks::RoughMpiState { processes: idle.clone() }))?;
            found = self.diagnose(&idle, reply)?;
        }
        let is_probable = |found: &[Explanation]| among(found, |it| it.probably_deadlocked.clone()).intersects(targets);
        let is_news = self.probing.probable_since.is_some_and(|(since, is_told)| !is_told && since.elapsed() >= SPREAD);
        let is_worth_a_stop = |session: &Self, found: &[Explanation]| {
            session.extent(found, targets, any) != Extent::Nobody || is_news && is_probable(found)
        };
        if is_worth_a_stop(self, &found) {
            let involved = among(&found, |it| blocked(it).union(&it.finalizing)).union(&at_rest);
            found = self.explain_only(&involved)?;
            if involved != job && is_worth_a_stop(self, &found) {
                found = self.explain_only(&job)?;
            }
        }
        let (extent, probing) = (self.extent(&found, targets, any), &mut self.probing);
        probing.partial_since = (extent == Extent::Part).then(|| probing.partial_since.unwrap_or(started));
        probing.next = Instant::now()
            + PROBE_INTERVAL.max(started.elapsed() * DUTY).min(5 * PROBE_INTERVAL + 3 * started.elapsed());
        if extent == Extent::All || probing.partial_since.is_some_and(|since| since.elapsed() >= SPREAD) {
            return Ok(Some(Hang::Certain(found)));
        }
        let is_told_now = is_news && extent == Extent::Nobody && is_probable(&found);
        let (since, is_told) = probing.probable_since.unwrap_or((started, false));
        probing.probable_since = is_probable(&found).then_some((since, is_told || is_told_now));
        Ok(is_told_now.then_some(Hang::Probable(found)))
    }

    fn extent(&self, explanations: &[Explanation], targets: &IdSet, any: bool) -> Extent {
        let running = targets.intersection(&self.processes.running);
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
