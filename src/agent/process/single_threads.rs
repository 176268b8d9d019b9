//! Starts and stops single threads while the others of the process run.
//!
//! Every stop is first a stop of the whole process. The threads that are to go on are then resumed at once.

use std::collections::{BTreeMap, BTreeSet};

use super::Process;
use crate::actionpoints::ActionpointId;
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::agent::run_state::Goal;
use crate::protocol::{Cause, KeptThreads, Policy};
use crate::pt_set::{ANY, IdSet};
use crate::target::Tid;

#[derive(Default)]
pub(super) struct SingleThreads {
    /// From then on the session is told of every change, since it can no longer foresee them.
    is_used: bool,
    /// The threads that the session has asked to halt, and not yet heard about.
    halting: IdSet,
    /// Who is at each barrier for threads, until the last member of this process is.
    arrived: BTreeMap<ActionpointId, BTreeSet<Tid>>,
}

impl Process {
    /// Whether the session has been told that the whole process has stopped.
    pub fn is_stopped(&self) -> bool {
        self.is_at_rest() && self.run.goal() != Goal::Paused
    }

    /// The threads among `wanted` that the session knows to stand still.
    pub fn standing(&self, wanted: &IdSet) -> Vec<(u32, Tid)> {
        let mut threads = self.info.numbered(wanted);
        threads.retain(|(_, tid)| self.is_stopped() || self.info.still.contains(tid));
        threads
    }

    fn running(&self) -> impl Iterator<Item = (u32, Tid)> {
        self.info.numbered(&IdSet::all()).into_iter().filter(|(_, tid)| !self.info.still.contains(tid))
    }

    /// Does nothing to a thread whose stop the session has not been told of, so that a hit on its way is not lost.
    pub fn resume(&mut self, threads: &IdSet, outbox: &mut Outbox) {
        let was_stopped = self.is_stopped();
        let (moving, staying): (Vec<_>, Vec<_>) =
            self.standing(&IdSet::all()).into_iter().partition(|(number, _)| threads.contains(*number));
        if moving.is_empty() && !(was_stopped && staying.is_empty()) {
            return;
        }
        self.single.is_used |= !threads.is_all();
        self.info.still = staying.into_iter().map(|(_, tid)| tid).collect();
        self.single.arrived.values_mut().for_each(|arrived| arrived.retain(|tid| self.info.still.contains(tid)));
        self.info.forget_frames_of_moved(&self.run.threads_with_causes().collect());
        self.lift_call_hooks();
        self.update_python();
        self.request_filters();
        if was_stopped {
            self.run_on()
        } else {
            self.keep_still_threads()
        }
        self.tell_of_threads(outbox);
    }

    fn keep_still_threads(&mut self) {
        self.tracee.keep_only(self.info.still.iter().copied().chain(self.run.threads_with_causes()).collect());
    }

    /// Call when every thread stands still. Those stay that have stopped alone or have ended their steps.
    pub fn run_on(&mut self) {
        self.keep_still_threads();
        self.tracee.request_resume();
    }

    /// The session hears of it even if none of them was running.
    pub fn halt_threads(&mut self, threads: &IdSet, outbox: &mut Outbox) {
        self.single.is_used = true;
        self.single.halting = self.single.halting.union(threads);
        if !self.has_program() {
            return self.answer_halts(outbox);
        }
        for (_, tid) in self.running().filter(|(number, _)| threads.contains(*number)).collect::<Vec<_>>() {
            self.run.add_cause(tid, Cause::Halted);
        }
        self.tracee.request_stop();
    }

    /// Call when the process is to go on after every thread has stood still.
    pub fn answer_halts(&mut self, outbox: &mut Outbox) {
        if !self.single.halting.is_empty() {
            outbox.threads.halted.add(self.info.id.0, std::mem::take(&mut self.single.halting));
            self.tell_of_threads(outbox);
        }
    }

    /// Call only while the process runs.
    pub fn tell_of_threads(&self, outbox: &mut Outbox) {
        if !self.single.is_used {
            return;
        }
        let (id, states) = (self.info.id.0, &mut outbox.threads);
        if states.processes.contains(id) {
            (states.still, states.ended) =
                (states.still.without(&IdSet::one(id)), states.ended.without(&IdSet::one(id)));
        }
        states.processes.insert(id);
        states.still.add(id, self.info.still.iter().filter_map(|&tid| self.info.number(tid)).collect());
        states.ended.add(id, self.info.ended());
    }

    /// Call after a thread has been forgotten, or after an exec.
    pub fn on_threads_gone(&mut self, rules: &Rules, outbox: &mut Outbox) {
        self.single.is_used |= rules.policy.stops_single;
        self.single.arrived.values_mut().for_each(|arrived| arrived.retain(|&tid| self.info.number(tid).is_some()));
        if self.is_stopped() || self.is_calling() {
            return;
        }
        self.tell_of_threads(outbox);
        if !self.recheck_thread_barriers(rules) && !self.info.still.is_empty() && self.running().next().is_none() {
            self.stop_to(Goal::Halt);
        }
    }

    fn has_all_members(&self, id: ActionpointId, rules: &Rules) -> bool {
        let members = rules.actionpoints.get(&id).and_then(|barrier| barrier.enabled.threads_of(self.info.id.0));
        let Some((members, arrived)) = members.zip(self.single.arrived.get(&id)) else { return false };
        // One that is named by its number may still be born, as long as any thread runs.
        let is_unborn = |&(_, last): &(u32, u32)| last != ANY && !self.info.was_born(last);
        let present = self.info.numbered(members);
        !present.is_empty()
            && present.iter().all(|(_, tid)| arrived.contains(tid))
            && !(members.ranges().iter().any(is_unborn) && self.running().next().is_some())
    }

    /// Call when a barrier may have lost a member. Returns whether one is complete now, and so has a stop to report.
    pub fn recheck_thread_barriers(&mut self, rules: &Rules) -> bool {
        self.single.arrived.retain(|id, _| rules.actionpoints.contains_key(id));
        let complete = self.single.arrived.iter().filter(|(id, _)| self.has_all_members(**id, rules));
        let stops: Vec<_> = complete.flat_map(|(&id, arrived)| arrived.iter().map(move |&tid| (tid, id))).collect();
        for &(tid, id) in &stops {
            self.stop_for(tid, Cause::ThreadBarrier { id, is_last: false });
        }
        !stops.is_empty()
    }

    /// Takes note of the threads that have stopped. Returns whether any others are to go on.
    pub fn stop_threads(&mut self, causes: &mut Vec<(Tid, Cause)>, is_halted: bool, rules: &Rules) -> bool {
        let explained: BTreeSet<Tid> = causes.iter().filter(|it| it.1 != Cause::Halted).map(|it| it.0).collect();
        causes.retain(|(tid, cause)| *cause != Cause::Halted || !explained.contains(tid));
        self.info.still.extend(causes.iter().map(|(tid, _)| *tid));
        let at_barriers = self.note_arrivals(causes, rules);
        let is_alone = |(tid, cause): &(Tid, Cause)| {
            self.info.number(*tid).is_some() && stops_one_thread(cause, at_barriers.contains(tid), &rules.policy)
        };
        let goes_on = !is_halted && causes.iter().all(is_alone) && self.running().next().is_some();
        self.single.is_used |= goes_on;
        if !goes_on {
            (self.info.still, self.single.halting) = Default::default();
        }
        self.cancel_steps(|process, tid| !goes_on || process.info.still.contains(&tid));
        goes_on
    }

    /// Marks the arrivals that complete a barrier. Returns the threads that have just arrived at one.
    fn note_arrivals(&mut self, causes: &mut [(Tid, Cause)], rules: &Rules) -> BTreeSet<Tid> {
        let mut arrivals = BTreeMap::<ActionpointId, Vec<(Tid, &mut bool)>>::new();
        for (tid, cause) in causes {
            if let Cause::ThreadBarrier { id, is_last } = cause {
                arrivals.entry(*id).or_default().push((*tid, is_last));
            }
        }
        let threads = arrivals.values().flatten().map(|(tid, _)| *tid).collect();
        for (id, arrivals) in arrivals {
            self.single.arrived.entry(id).or_default().extend(arrivals.iter().map(|(tid, _)| *tid));
            if self.has_all_members(id, rules) {
                self.single.arrived.remove(&id);
                arrivals.into_iter().for_each(|(_, is_last)| *is_last = true);
            }
        }
        threads
    }

    /// `None` unless it runs with some threads kept still.
    pub fn kept_threads(&self) -> Option<KeptThreads> {
        let kept = Some(self.tracee.kept()).filter(|kept| !kept.is_empty() && !self.is_stopped())?;
        let (kept, running): (Vec<_>, Vec<_>) =
            self.info.numbered(&IdSet::all()).into_iter().partition(|(_, tid)| kept.contains(tid));
        let wait = |sum: u64, &(_, tid): &(u32, Tid)| {
            Some(sum.rotate_left(1) ^ self.info.view(&self.tracee, tid).thread_wait()?)
        };
        let waits = if self.is_at_rest() { running.iter().try_fold(0, wait) } else { None };
        let [kept, running] = [kept, running].map(|threads| threads.into_iter().map(|(number, _)| number).collect());
        Some(KeptThreads { process: self.info.id, kept, running, waits })
    }
}

/// A breakpoint at a barrier's place fires only once the barrier is satisfied, so it stops no others now.
fn stops_one_thread(cause: &Cause, is_at_barrier: bool, policy: &Policy) -> bool {
    match cause {
        Cause::Failed(_) | Cause::Barrier(_) => false,
        Cause::Halted | Cause::ThreadBarrier { .. } => true,
        _ => policy.stops_single || is_at_barrier,
    }
}
