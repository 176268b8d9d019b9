//! Answers a request whose expression calls the program's functions, in all its threads at once.
//!
//! Each thread evaluates until it needs a call, makes that call, and evaluates again. The reply goes out when every
//! process stands still as it did before.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::meter::Meter;
use super::process::CallEnd;
use super::run_state::Goal;
use super::subjects::Subjects;
use super::{Agent, changes};
use crate::inspect::{Assignment, CallLog, InspectError, OpenRegions};
use crate::protocol::{AgentReply, Answer, CallOutcomes, CallTask, asks};
use crate::pt_set::{IdSet, ProcessId};
use crate::target::{Target, Tid};

/// Only a thread in uninterruptible sleep takes this long to stop. It is put back whenever it does.
const PATIENCE: Duration = Duration::from_secs(5);

enum Found {
    Answer(Answer),
    Change(Assignment),
}

/// One thread's part.
struct Evaluation {
    number: u32,
    log: Rc<CallLog>,
    /// Once it has this, only destructors are left to call.
    outcome: Option<Result<Found, InspectError>>,
}

struct CallingProcess {
    threads: BTreeMap<Tid, Evaluation>,
    /// Found before any thread moved.
    regions: OpenRegions,
}

pub(super) struct CallingRequest {
    number: u64,
    ask: Rc<asks::Call>,
    processes: BTreeMap<ProcessId, CallingProcess>,
    outcomes: CallOutcomes,
    deadline: Instant,
    /// Why the calls are being given up.
    ending: Option<String>,
}

impl Agent {
    pub(super) fn start_calls(&mut self, number: u64, ask: asks::Call) -> Option<AgentReply> {
        let (ask, mut outcomes) = (Rc::new(ask), CallOutcomes::default());
        let is_busy = self.calling.is_some();
        let mut processes = BTreeMap::new();
        for id in self.live_among(&ask.set.processes()) {
            let Some((process, wanted)) = self.live.get_mut(&id).zip(ask.set.threads_of(id.0)) else { continue };
            if is_busy || !process.is_at_rest() {
                outcomes.add(id.0, wanted.clone(), Err(InspectError::Running));
                continue;
            }
            let regions = OpenRegions::default();
            let evaluation = |(number, tid)| {
                let log = CallLog::allowing_calls(process.tracee.registers(tid).ok()?.sp()).into();
                // This finds the open regions, if the thread needs them.
                process.info.joined_view(&process.tracee, tid, &regions);
                Some((tid, Evaluation { number, log, outcome: None }))
            };
            let threads = process.info.chosen(wanted, ask.each_thread).into_iter().filter_map(evaluation).collect();
            process.open_calls(&regions);
            processes.insert(id, CallingProcess { threads, regions });
        }
        if processes.is_empty() {
            return Some(AgentReply::Call(outcomes));
        }
        let (ids, deadline) =
            (Vec::from_iter(processes.keys().copied()), Instant::now() + self.rules.policy.call_timeout);
        self.calling = Some(CallingRequest { number, ask, processes, outcomes, deadline, ending: None });
        // Every process is prepared before any runs, so that none spins in MPI while we work.
        for &id in &ids {
            let threads = self.calling.iter().filter_map(|it| it.processes.get(&id)).flat_map(|it| it.threads.keys());
            for tid in threads.copied().collect::<Vec<_>>() {
                self.evaluate(id, tid);
            }
        }
        for id in ids {
            self.on_stopped(id);
            self.advance(id);
        }
        None
    }

    fn evaluation(&mut self, id: ProcessId, tid: Tid) -> Option<&mut Evaluation> {
        self.calling.as_mut()?.processes.get_mut(&id)?.threads.get_mut(&tid)
    }

    fn try_evaluating(&self, id: ProcessId, tid: Tid, log: &Rc<CallLog>) -> Option<Result<Found, InspectError>> {
        let (request, process, meter) = (self.calling.as_ref()?, self.live.get(&id)?, Meter::default());
        // Another thread's value is read as it is now, since that thread may be making a call of its own.
        let named = self
            .present(&request.ask.task.processes_named())
            .into_iter()
            .map(|(info, target, is_stopped)| (info, target, is_stopped || request.processes.contains_key(&info.id)));
        let subjects = Subjects::new(
            Vec::new(),
            named.collect(),
            &meter,
            self.rules.policy.counts_centrally.then_some(&request.ask.fetched),
        );
        let view = process.info.joined_view(&process.tracee, tid, &request.processes.get(&id)?.regions);
        let context = process.info.context_in(view, Some(&subjects)).with_calls(log);
        Some(match &request.ask.task {
            CallTask::Ask(question) => question.put_to(&context).map(Found::Answer),
            CallTask::Change(change) => changes::plan(change, &context).map(Found::Change),
        })
    }

    /// Goes on until the thread has begun a call, or has nothing left to do.
    fn evaluate(&mut self, id: ProcessId, tid: Tid) -> Option<()> {
        loop {
            let (log, has_outcome) = self.evaluation(id, tid).map(|it| (it.log.clone(), it.outcome.is_some()))?;
            let outcome = if has_outcome { None } else { self.try_evaluating(id, tid, &log) };
            let request = match log.take_request() {
                Some(request) => request,
                None => {
                    let evaluation = self.evaluation(id, tid)?;
                    evaluation.outcome = evaluation.outcome.take().or(outcome);
                    log.next_destructor()?
                }
            };
            match self.live.get_mut(&id)?.serve_call(tid, request, &mut self.waiter) {
                Ok(Some(address)) => log.complete_literal(address),
                Ok(None) => return Some(()),
                Err(error) => _ = self.evaluation(id, tid)?.outcome.get_or_insert(Err(error)),
            }
        }
    }

    /// Call after each event of a process, before its thread is resumed.
    pub(super) fn follow_calls(&mut self, id: ProcessId) {
        let ended = self.live.get_mut(&id).map(|process| process.take_ended_calls(&mut self.waiter));
        let Some(ended) = ended.filter(|ended| !ended.is_empty()) else { return };
        let is_ending = self.calling.as_ref().is_none_or(|request| request.ending.is_some());
        for (tid, end) in ended {
            let is_alive = self.live.get(&id).is_some_and(|process| process.info.threads.contains_key(&tid));
            let Some(evaluation) = self.evaluation(id, tid) else { continue };
            let goes_on = match end {
                CallEnd::Returned(state) => {
                    evaluation.log.complete_call(&state.0, &state.1);
                    true
                }
                CallEnd::Failed { message, has_unwound } => {
                    let message =
                        if is_alive { format!("{message}; the thread is back where it was") } else { message };
                    evaluation.outcome = Some(Err(InspectError::CallFailed(message)));
                    has_unwound
                }
            };
            if goes_on && !is_ending {
                self.evaluate(id, tid);
            }
        }
        let Some(process) = self.live.get_mut(&id) else { return };
        process.keep_bystanders();
        if !process.has_running_calls() {
            process.tracee.request_stop();
        }
    }

    /// Call when every thread of a calling process stands still. Returns whether it has something more to report.
    pub(super) fn on_stopped_in_call(&mut self, id: ProcessId) -> bool {
        let request = self.calling.as_ref().filter(|request| request.processes.contains_key(&id));
        let ending = request.map_or(Some("was given up".to_owned()), |request| request.ending.clone());
        let Some(process) = self.live.get_mut(&id) else { return false };
        let is_wanted = process.run.goal() >= Goal::Halt || process.run.has_news();
        match ending.or(is_wanted.then(|| "was interrupted by a stop of its process".to_owned())) {
            Some(why) => process.abandon_calls(&why),
            None if process.has_running_calls() => {
                process.keep_bystanders();
                process.tracee.request_resume();
                return false;
            }
            None => {}
        }
        self.follow_calls(id);
        self.live.entry(id).and_modify(|process| process.close_calls());
        self.output.drain(id, true, &mut self.outbox);
        self.collect_outcomes(id, "was interrupted");
        is_wanted
    }

    /// A thread that has no outcome gets the error that the call `what`.
    pub(super) fn collect_outcomes(&mut self, id: ProcessId, what: &str) {
        let Some(calling) = self.calling.as_mut().and_then(|request| request.processes.remove(&id)) else { return };
        let mut groups: Vec<(Result<Option<Answer>, InspectError>, IdSet)> = Vec::new();
        for Evaluation { number, outcome, .. } in calling.threads.into_values() {
            let outcome = match outcome.unwrap_or_else(|| Err(InspectError::CallFailed(format!("the call {what}")))) {
                Ok(Found::Answer(answer)) => Ok(Some(answer)),
                Ok(Found::Change(plan)) => self.apply(id, plan).map(|()| None),
                Err(error) => Err(error),
            };
            match groups.iter_mut().find(|(known, _)| *known == outcome) {
                Some((_, threads)) => threads.insert(number),
                None => groups.push((outcome, IdSet::one(number))),
            }
        }
        let Some(request) = &mut self.calling else { return };
        let (asked, is_one_group) = (request.ask.set.threads_of(id.0).cloned().unwrap_or_default(), groups.len() == 1);
        for (outcome, threads) in groups {
            request.outcomes.add(id.0, if is_one_group { asked.clone() } else { threads }, outcome);
        }
        if let Some(done) = self.calling.take_if(|request| request.processes.is_empty()) {
            self.outbox.reply(done.number, AgentReply::Call(done.outcomes));
        }
    }

    pub(super) fn cancel_calls(&mut self, number: u64) {
        if self.calling.as_ref().is_some_and(|request| request.number == number) {
            self.give_up_calls("was interrupted".to_owned());
        }
    }

    fn give_up_calls(&mut self, why: String) {
        let Some(request) = self.calling.as_mut().filter(|request| request.ending.is_none()) else { return };
        (request.ending, request.deadline) = (Some(why), Instant::now() + PATIENCE);
        for id in Vec::from_iter(request.processes.keys().copied()) {
            self.live.entry(id).and_modify(|process| process.tracee.request_stop());
            self.advance(id);
        }
    }

    /// Ends the calls whose time is up. Returns how soon to call this again.
    pub(super) fn check_call_timeout(&mut self) -> Option<Duration> {
        let request = self.calling.as_ref()?;
        if Instant::now() >= request.deadline {
            if request.ending.is_some() {
                let stuck = Vec::from_iter(request.processes.keys().copied());
                stuck
                    .into_iter()
                    .for_each(|id| self.collect_outcomes(id, "cannot be stopped; it may be stuck in the kernel"));
            }
            let seconds = self.rules.policy.call_timeout.as_secs_f64();
            self.give_up_calls(format!("passed CALL_TIMEOUT ({seconds} s), and was given up"));
        }
        Some(self.calling.as_ref()?.deadline.saturating_duration_since(Instant::now()))
    }
}
