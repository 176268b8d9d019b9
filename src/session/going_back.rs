//! `cont -back`: runs a replayed job twice, to count the stops before now and then to make the last of them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Session;
use super::error::{Error, Result};
use super::operation::{Operation, ReadProgress};
use super::options::RunOptions;
use super::run_state::ProcessEvent;
use super::waiting::WaitEnd;
use crate::inspect::FrameInfo;
use crate::protocol::{AgentRequest, Aim, Cause, Fault, Found, Search, asks};
use crate::pt_set::{Classes, IdSet, ProcessId, PtSet};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// While there is one, clients see every process as running, and hear nothing of them.
#[derive(Default)]
pub(super) struct GoingBack {
    pub found: BTreeMap<ProcessId, Found>,
    /// The last event of each process in this run, which is told at the end.
    events: Vec<(PtSet, ProcessEvent)>,
    /// A client has halted the job.
    pub is_halted: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WentBack {
    /// They stand at their last stops.
    pub landed: IdSet,
    /// They had none, and stand at the start of the program.
    pub at_start: IdSet,
    /// They could not get to theirs while the others stand where they do.
    pub missed: IdSet,
    /// Those whose present moment could not be found again, with the earlier place that was taken for it.
    pub counted_from: Classes<FrameInfo>,
    pub doubts: Classes<String>,
}

impl GoingBack {
    pub fn keep(&mut self, set: PtSet, event: ProcessEvent) {
        self.events.push((set, event));
    }

    pub fn forget(&mut self, processes: &IdSet) {
        self.events.iter_mut().for_each(|(set, _)| *set = set.without(processes));
        self.events.retain(|(set, _)| !set.is_empty());
    }
}

impl Session {
    fn found(&self) -> IdSet {
        self.going_back.iter().flat_map(|it| it.found.keys()).map(|process| process.0).collect()
    }

    /// Of several processes, those that the user means: any that have failed, or else any that stopped for a cause of
    /// their own.
    fn meant_among(&self, processes: &IdSet) -> IdSet {
        let failed = IdSet::union_of(self.failures().iter().map(|failure| failure.0.processes()));
        let candidates = [failed, self.table().stopped_of_their_own(), self.table().live()];
        let meant = candidates.iter().map(|set| set.intersection(processes)).find(|set| !set.is_empty());
        meant.unwrap_or(processes.clone())
    }

    /// Those that have stopped on the way, and are to go on. A failure that the user has passed is passed again.
    fn stopped_on_the_way(&self, targets: &IdSet, is_landing: bool) -> IdSet {
        let is_final = |fault: &Fault| !matches!(fault, Fault::Finding(_));
        let failed = self.failures().iter().filter(|it| is_final(&it.1.fault)).map(|it| it.0.processes());
        let (failed, found) = (IdSet::union_of(failed), self.found());
        let staying = failed.difference(&targets.difference(&found));
        self.table().stopped().difference(&if is_landing { staying.union(&found) } else { staying })
    }

    /// Tells clients how the job now stands. Only `at_start` count as halted.
    fn end_going_back(&mut self, at_start: &IdSet) {
        self.tell(AgentRequest::EndSearch);
        for (set, event) in self.going_back.take().into_iter().flat_map(|it| it.events) {
            match event {
                ProcessEvent::Stopped(stop) if stop.cause == Cause::Halted => {
                    self.events.hold(&set.without(at_start), ProcessEvent::StoppedAlong(stop.frame.clone()));
                    self.events.hold(&set.within(at_start), ProcessEvent::Stopped(stop));
                }
                ProcessEvent::StoppedAlong(frame) if set.processes().intersects(at_start) => {
                    self.events.hold(&set.without(at_start), ProcessEvent::StoppedAlong(frame.clone()));
                    let stop = crate::protocol::Stop { cause: Cause::Halted, frame, is_in_mpi: false };
                    self.events.hold(&set.within(at_start), ProcessEvent::Stopped(stop));
                }
                event => self.events.hold(&set, event),
            }
        }
        self.edits += 1;
        self.flush_events();
    }
}

impl Operation {
    /// Ends with every process stopped, even if it fails or is cancelled.
    pub async fn go_back(&self, processes: &IdSet) -> Result<WentBack> {
        let all = {
            let session = self.session();
            match &session.replaying.recorded {
                None => {
                    return Err(Error::InReplay(
                        "only a replay can go back; run hpd record, and then hpd replay".into(),
                    ));
                }
                _ if !session.jobs.iter().any(|job| job.has_run) => {
                    return Err(Error::InReplay("the replay has not started; use run".into()));
                }
                _ if session.going_back.is_some() => {
                    return Err(Error::InReplay("the job is already on its way back".into()));
                }
                _ if session.has_been_rebuilt() => {
                    return Err(Error::InReplay("the program has been rebuilt since this run began; use run".into()));
                }
                _ => PtSet::whole(&session.table().all()),
            }
        };
        self.session().going_back = Some(GoingBack::default());
        let outcome = self.search_and_land(processes, &all).await;
        let halted = self.uninterrupted().halt_threads(all).await;
        self.session().end_going_back(&outcome.as_ref().map(|it| it.at_start.clone()).unwrap_or_default());
        halted.and(outcome)
    }

    async fn search_and_land(&self, processes: &IdSet, all: &PtSet) -> Result<WentBack> {
        let targets = self.session().meant_among(processes);
        self.halt_threads(all.clone()).await?;
        let mut moments = BTreeMap::from_iter(self.ask(asks::Moments { processes: targets.clone() }).await?);
        let mut search: Search = targets.process_ids().map(|it| (it, (moments.remove(&it), Aim::Count))).collect();
        let counted = self.run_search(&search, 0).await?;
        let (mut outcome, has_any_stop) = (WentBack::default(), counted.values().any(|found| found.stops > 0));
        for (process, Found { stops, counted_from, doubts }) in counted.iter().map(|(it, found)| (*it, found.clone())) {
            counted_from.into_iter().for_each(|place| outcome.counted_from.add_process(process.0, place));
            doubts.into_iter().for_each(|doubt| outcome.doubts.add_process(process.0, doubt));
            search.entry(process).and_modify(|it| it.1 = Aim::Land(stops));
        }
        // One that went back to the start would keep the others from their stops.
        search.retain(|_, (_, aim)| matches!(aim, Aim::Land(stops) if *stops > 0 || !has_any_stop));
        if search.is_empty() {
            return Err(Error::NotFoundAgain(targets));
        }
        let landed: IdSet = self.run_search(&search, 1).await?.keys().map(|process| process.0).collect();
        let aimed: IdSet = search.keys().map(|process| process.0).collect();
        outcome.missed = aimed.difference(&landed).union(&targets.difference(&counted.keys().map(|it| it.0).collect()));
        *(if has_any_stop { &mut outcome.landed } else { &mut outcome.at_start }) = landed;
        Ok(outcome)
    }

    /// Runs the job until each process of the search has reached its aim, or no more can. `pass` is 0 or 1.
    async fn run_search(&self, search: &Search, pass: u64) -> Result<BTreeMap<ProcessId, Found>> {
        let (all, targets) = (self.session().table().all(), search.keys().map(|it| it.0).collect::<IdSet>());
        let (threads, is_landing) = (PtSet::whole(&all), pass == 1);
        self.session().going_back.iter_mut().for_each(|it| it.found.clear());
        self.run(&all, &RunOptions { search: Some(search.clone()), ..RunOptions::default() }).await?;
        let has_arrived = |session: &Session| {
            targets.is_subset(&session.found()) && !(is_landing && targets.intersects(&session.table().running()))
        };
        let is_halted = |session: &Session| session.going_back.as_ref().is_some_and(|it| it.is_halted);
        let is_over = |it: &Session| has_arrived(it) || is_halted(it) || it.run_state.has_settled(&threads, false);
        loop {
            let end = self.watch(&threads, false, Some(Instant::now() + PROGRESS_INTERVAL), is_over).await?;
            if is_halted(&self.session()) {
                return Err(Error::Interrupted);
            }
            let goes_on = match end {
                _ if has_arrived(&self.session()) => false,
                WaitEnd::TimedOut => self.tell_progress(search, pass).await.map(|()| true)?,
                WaitEnd::Settled | WaitEnd::Hang(_) | WaitEnd::WaitsForKept { .. } => {
                    let stopped = self.session().stopped_on_the_way(&targets, is_landing);
                    !self.session().resume(&stopped).is_empty()
                }
            };
            if !goes_on {
                return Ok(self.session().going_back.as_ref().map(|it| it.found.clone()).unwrap_or_default());
            }
        }
    }

    /// By the MPI calls of the first process, which neither run takes further than its moment.
    async fn tell_progress(&self, search: &Search, pass: u64) -> Result<()> {
        if let Some((process, (Some(moment), _))) = search.first_key_value() {
            let calls = self.ask(asks::CallsSoFar { process: *process }).await?.pop().unwrap_or(0).min(moment.calls);
            let total = moment.calls.max(1);
            self.set_progress(ReadProgress { done: pass * total + calls, total: 2 * total });
        }
        Ok(())
    }
}
