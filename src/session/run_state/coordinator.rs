//! Decides what follows from each change of run state: whom to stop as well, whom a barrier lets go, what to report.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::process_event::ProcessEvent;
use super::table::{Pending, ProcessState, ProcessStatus, ProcessTable, StopReason};
use super::transition::{Decision, Transition};
use crate::actionpoints::{Actionpoint, ActionpointId, Barriers, Kind};
use crate::inspect::FrameInfo;
use crate::protocol::{Cause, Failure, Fault, Stop, ThreadStates};
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::target::SignalInfo;
use crate::target::live::Exit;

/// Threads that failed alike, and where.
pub type FailureStop = (PtSet, Failure, FrameInfo);

/// What the user has defined, as far as it decides who stops with whom.
pub struct Definitions<'a> {
    pub actionpoints: &'a BTreeMap<ActionpointId, Actionpoint>,
    /// The ranks of each job.
    pub jobs: &'a [IdSet],
    /// STOP_MODEL is SINGLE.
    pub stops_single: bool,
}

#[derive(Default)]
pub struct Coordinator {
    pub table: ProcessTable,
    barriers: Barriers,
    /// What the user's `hold` keeps from being resumed.
    on_hold: PtSet,
    /// Single threads that are being halted, and the part of them whose stops the user is to be told of.
    halting: PtSet,
    halting_told: PtSet,
    /// Where each held process stands, and the breakpoints there, which fire when it is let go.
    held_at: Classes<FrameInfo>,
    deferred: Classes<Stop>,
    /// For each barrier, the members whose exits have been mentioned.
    dropped: HashMap<ActionpointId, IdSet>,
    /// Stops that came before the reply which gives their processes a number.
    early_stops: Classes<Stop>,
    /// Of the processes that are still stopped for them, in order.
    failures: Vec<FailureStop>,
    /// Since the last launch, in order.
    exits: Vec<(IdSet, Exit)>,
    decisions: Vec<Decision>,
}

/// Takes the part of `classes` that these threads have.
fn take_part<T: Clone + Eq + Hash>(classes: &mut Classes<T>, threads: &PtSet) -> Vec<(PtSet, T)> {
    let all = std::mem::take(classes).into_sorted();
    let rest = all.iter().map(|(set, answer)| (set.difference(threads), answer.clone()));
    *classes = rest.filter(|(set, _)| !set.is_empty()).collect();
    let taken = all.into_iter().map(|(set, answer)| (set.intersection(threads), answer));
    taken.filter(|(set, _)| !set.is_empty()).collect()
}

impl Definitions<'_> {
    fn stop_sets(&self, ids: &[ActionpointId]) -> PtSet {
        let sets = ids.iter().filter_map(|id| self.actionpoints.get(id)).map(|it| &it.stop_set);
        PtSet::union_of(&sets.collect::<Vec<_>>())
    }

    fn barrier_members(&self, id: ActionpointId) -> PtSet {
        match self.actionpoints.get(&id) {
            Some(Actionpoint { kind: Kind::Barrier { holds_threads: true, .. }, enabled, .. }) => enabled.clone(),
            barrier => barrier.map(|barrier| PtSet::whole(&barrier.enabled.processes())).unwrap_or_default(),
        }
    }
}

impl Coordinator {
    pub fn at_barriers(&self) -> PtSet {
        self.barriers.held()
    }

    /// By a barrier, or by the user.
    pub fn held(&self) -> PtSet {
        self.barriers.held().union(&self.on_hold)
    }

    pub fn runnable(&self) -> PtSet {
        self.table.stopped_threads().difference(&self.held())
    }

    pub fn failures(&self) -> &[FailureStop] {
        &self.failures
    }

    pub fn exits(&self) -> &[(IdSet, Exit)] {
        &self.exits
    }

    /// Whether a wait is over: no target runs, or with `any` one has stopped; and nothing is still stopping along.
    pub fn has_settled(&self, targets: &PtSet, any: bool) -> bool {
        let is_awaited =
            |it: &ProcessStatus| it.is_running() && matches!(it.pending, Pending::HaltAlong | Pending::Abort);
        let (running, mut targets) = (self.table.running(), Cow::Borrowed(targets));
        if !self.table.ended().is_empty() {
            targets = Cow::Owned(targets.difference(self.table.ended()));
        }
        let (processes, still) = (targets.processes(), self.table.still());
        let unstopped = if still.is_empty() { processes.clone() } else { targets.difference(still).processes() };
        let has_any_stopped = || !processes.is_subset(&running) || targets.intersects(still);
        (!unstopped.intersects(&running) || any && has_any_stopped())
            && !self.table.statuses.has_any(is_awaited)
            && !self.halting.processes().intersects(&running)
    }

    /// The caller carries out the decisions in order.
    pub fn handle(&mut self, transition: Transition, definitions: &Definitions<'_>) -> Vec<Decision> {
        match transition {
            Transition::Launched(processes) => {
                self.exits.clear();
                self.set_going(&processes, ProcessState::Starting);
            }
            Transition::Started(processes) => self.on_started(&processes),
            Transition::NotLaunched(processes) => self.table.set_state(&processes, ProcessState::Ready),
            Transition::Attached(processes) => {
                self.table.attached = self.table.attached.union(&processes);
                self.adopt(&processes, definitions);
            }
            Transition::CoresOpened(processes) => {
                self.adopt(&processes, definitions);
                self.table.statuses.set(&processes, ProcessStatus::new(ProcessState::Core));
            }
            Transition::Forked { parent, child } => {
                self.table.add_child(child, parent);
                self.set_going(&child.into(), ProcessState::Running);
            }
            Transition::Spawned(child) => self.set_going(&child.into(), ProcessState::Starting),
            Transition::Resumed(processes) => self.set_going(&processes, ProcessState::Running),
            Transition::NotResumed(processes) => {
                self.table.set_state(&processes.intersection(&self.table.running()), ProcessState::Stopped);
            }
            Transition::Halt(threads) => self.halt_threads(&threads, true),
            Transition::Hold { threads, is_held } => {
                self.on_hold = if is_held { self.on_hold.union(&threads) } else { self.on_hold.difference(&threads) };
                self.table.mark_changed(&threads.processes());
            }
            Transition::Threads(states) => self.on_threads(*states, definitions),
            Transition::Kill(processes) => self.kill(processes, Pending::Kill),
            Transition::Abort(processes) => self.kill(processes, Pending::Abort),
            Transition::Stopped(stops) => self.on_stops(stops, definitions),
            Transition::Exited(exits) => self.on_exits(exits, definitions),
            Transition::Detached(processes) => {
                self.report(PtSet::whole(&processes), ProcessEvent::Detached);
                self.table.forget(&processes);
                self.on_gone(&processes, definitions);
            }
            Transition::ActionpointsChanged => self.settle_barriers(definitions),
            Transition::NodeLost(processes) => self.set_reachable(&processes.intersection(&self.table.live()), false),
            Transition::NodeBack(processes) => {
                let back = processes.intersection(&self.table.unreachable());
                self.set_reachable(&back, true);
                self.report(PtSet::whole(&back), ProcessEvent::Rejoined);
            }
            Transition::NodeGivenUp(processes) => {
                let gone = processes.intersection(&self.table.unreachable());
                self.table.set_state(&gone, ProcessState::Ready);
                self.table.add_reason(&PtSet::whole(&gone), StopReason::Lost);
                self.on_gone(&gone, definitions);
            }
            Transition::AgentLost => {
                let live = self.table.live();
                self.table.set_state(&live, ProcessState::Ready);
                self.on_gone(&live, definitions);
            }
        }
        std::mem::take(&mut self.decisions)
    }

    fn report(&mut self, set: PtSet, event: ProcessEvent) {
        self.decisions.extend((!set.is_empty()).then_some(Decision::Report(set, event.into())));
    }

    fn set_going(&mut self, processes: &IdSet, state: ProcessState) {
        self.table.set_state(processes, state);
        self.failures.retain(|(set, ..)| set.within(processes).is_empty());
    }

    fn set_reachable(&mut self, processes: &IdSet, is_reachable: bool) {
        self.table.statuses.update(processes, |old| ProcessStatus { is_reachable, ..*old });
        self.table.mark_changed(processes);
    }

    fn adopt(&mut self, processes: &IdSet, definitions: &Definitions<'_>) {
        self.set_going(processes, ProcessState::Running);
        self.table.set_pending(processes, Pending::Halt);
        let stops = take_part(&mut std::mem::take(&mut self.early_stops), &PtSet::whole(processes));
        self.on_stops(stops.into_iter().collect(), definitions);
    }

    /// The user's halt is always sent. Any other is sent only if nothing is pending yet.
    fn halt(&mut self, processes: &IdSet, why: Pending) {
        let is_due = |it: &ProcessStatus| {
            it.is_running()
                && it.state == ProcessState::Running
                && (why == Pending::Halt || it.pending == Pending::Nothing)
        };
        let due = processes.intersection(&self.table.statuses.members(is_due));
        self.table.set_pending(&processes.intersection(&self.table.running()), why);
        self.decisions.extend((!due.is_empty()).then_some(Decision::Halt(due)));
    }

    fn halt_threads(&mut self, threads: &PtSet, is_told: bool) {
        let whole = threads.whole_processes();
        self.halt(&whole, if is_told { Pending::Halt } else { Pending::HaltAlong });
        let single = threads.without(&whole);
        if single.is_empty() {
            return;
        }
        let due = single.intersection(&self.table.running_threads());
        self.halting = self.halting.union(&due);
        if is_told {
            self.halting_told = self.halting_told.union(&due);
        }
        self.decisions.extend((!due.is_empty()).then_some(Decision::HaltThreads(due)));
    }

    /// For a stop set, whose threads stand for their processes unless STOP_MODEL is SINGLE.
    fn halt_along(&mut self, threads: &PtSet, definitions: &Definitions<'_>) {
        match definitions.stops_single {
            _ if threads.is_empty() => {}
            true => self.halt_threads(threads, false),
            false => self.halt(&threads.processes(), Pending::HaltAlong),
        }
    }

    fn on_threads(&mut self, states: ThreadStates, definitions: &Definitions<'_>) {
        let ThreadStates { processes, still, ended, stops, halted } = states;
        self.table.set_threads(&processes, &still, &ended);
        self.failures.retain(|(set, ..)| set.within(&processes).is_empty());
        let told = self.halting_told.clone();
        (self.halting, self.halting_told) = (self.halting.difference(&halted), told.difference(&halted));
        self.act_on_stops(stops, &told, definitions);
    }

    fn forget_halts(&mut self, processes: &IdSet) {
        (self.halting, self.halting_told) = (self.halting.without(processes), self.halting_told.without(processes));
    }

    fn kill(&mut self, processes: IdSet, why: Pending) {
        // Otherwise the first to end would seem to release the others from their barrier.
        self.barriers.forget(&processes);
        self.table.set_pending(&processes, why);
        self.decisions.push(Decision::Kill(processes));
    }

    fn on_started(&mut self, processes: &IdSet) {
        let is_late = |it: &ProcessStatus| {
            it.state == ProcessState::Starting && matches!(it.pending, Pending::HaltAlong | Pending::Halt)
        };
        let late = processes.intersection(&self.table.statuses.members(is_late));
        self.table.statuses.update(processes, |old| match old.state {
            ProcessState::Starting => ProcessStatus { state: ProcessState::Running, ..*old },
            _ => *old,
        });
        self.decisions.extend((!late.is_empty()).then_some(Decision::Halt(late)));
    }

    fn on_stops(&mut self, mut stops: Classes<Stop>, definitions: &Definitions<'_>) {
        let unknown = stops.members().processes().difference(&self.table.all());
        if !unknown.is_empty() {
            let early = take_part(&mut stops, &PtSet::whole(&unknown));
            early.into_iter().for_each(|(set, stop)| self.early_stops.add_set(&set, stop));
        }
        let (asked, processes) =
            (self.table.statuses.members(|it| it.pending == Pending::Halt), stops.members().processes());
        let told = PtSet::whole(&asked.union(&self.halting_told.processes()).intersection(&processes));
        self.table.set_state(&processes, ProcessState::Stopped);
        self.forget_halts(&processes);
        self.act_on_stops(stops, &told, definitions);
    }

    /// `asked` are the threads that the user has halted.
    fn act_on_stops(&mut self, stops: Classes<Stop>, asked: &PtSet, definitions: &Definitions<'_>) {
        let (stops, mut arrived) = (stops.into_sorted(), PtSet::default());
        for (set, stop) in &stops {
            self.table.add_reason(set, StopReason::from(&stop.cause));
            if let Cause::Barrier(id) | Cause::ThreadBarrier { id, .. } = stop.cause {
                let (held, are_last) = match stop.cause {
                    Cause::ThreadBarrier { is_last, .. } => (set.clone(), is_last),
                    _ => (PtSet::whole(&set.processes()), true),
                };
                arrived = arrived.union(&held);
                self.barriers.arrive(id, &held, are_last);
                self.held_at.add_set(set, stop.frame.clone());
            }
            if let Cause::Failed(failure) = &stop.cause {
                self.add_failure(set, failure, &stop.frame);
            }
        }
        for (set, stop) in stops {
            match stop.cause {
                Cause::Barrier(_) | Cause::ThreadBarrier { .. } => {}
                Cause::Halted => {
                    let told = set.intersection(asked);
                    self.report(set.difference(&told), ProcessEvent::StoppedAlong(stop.frame.clone()));
                    self.report(told, ProcessEvent::Stopped(stop));
                }
                Cause::Breakpoints(_) => {
                    let held = set.intersection(&arrived);
                    self.deferred.add_set(&held, stop.clone());
                    self.fire(set.difference(&held), stop, definitions);
                }
                _ => self.fire(set, stop, definitions),
            }
        }
        self.settle_barriers(definitions);
    }

    /// Messages may differ in a number that is each rank's own, so the first stands for all.
    fn add_failure(&mut self, set: &PtSet, failure: &Failure, frame: &FrameInfo) {
        let kind = |failure: &Failure| match &failure.fault {
            Fault::Signal(record) => Fault::Signal(SignalInfo { address: None, ..*record }),
            other => other.clone(),
        };
        match self.failures.iter_mut().find(|known| kind(&known.1) == kind(failure) && known.2 == *frame) {
            Some(known) => known.0 = known.0.union(set),
            None => self.failures.push((set.clone(), failure.clone(), frame.clone())),
        }
    }

    /// Reports a stop, and stops whatever must stop with it.
    fn fire(&mut self, set: PtSet, stop: Stop, definitions: &Definitions<'_>) {
        let ids = match &stop.cause {
            _ if set.is_empty() => return,
            Cause::BadCondition(id, _) => vec![*id],
            cause => cause.fired().to_vec(),
        };
        self.halt_along(&definitions.stop_sets(&ids), definitions);
        if stop.cause.failure().is_some() {
            // The failing rank is held before it dies, so the launcher has not noticed anything.
            self.halt(&self.table.whole_job_of(&set.processes(), definitions.jobs), Pending::HaltAlong);
        }
        let is_once = |id: &&ActionpointId| definitions.actionpoints.get(id).is_some_and(|it| it.reaction.is_once);
        let spent = stop.cause.fired().iter().filter(is_once);
        self.decisions.extend(spent.map(|&id| Decision::Fired(id, set.clone())));
        self.report(set, ProcessEvent::Stopped(stop));
    }

    /// Call whenever a barrier's members or its arrivals may have changed.
    fn settle_barriers(&mut self, definitions: &Definitions<'_>) {
        if self.barriers.in_use().next().is_none() {
            return;
        }
        let (live, ended) = (self.table.live().union(&self.table.unreachable()), self.table.ready());
        for id in self.barriers.in_use() {
            let dropped = definitions.barrier_members(id).processes().intersection(&ended);
            let new = dropped.difference(&self.dropped.insert(id, dropped.clone()).unwrap_or_default());
            self.decisions.extend((!new.is_empty()).then_some(Decision::BarrierShrank(id, new)));
        }
        for release in self.barriers.settle(|id| definitions.barrier_members(id).within(&live)) {
            self.table.mark_changed(&release.threads.processes());
            for (set, frame) in take_part(&mut self.held_at, &release.threads) {
                if release.is_satisfied {
                    let set = release.with_whole_processes(&set, &definitions.barrier_members(release.id));
                    self.report(set, ProcessEvent::BarrierSatisfied(release.id, frame));
                }
            }
            if release.is_satisfied {
                // The threads that are no members have run on while the others waited.
                let partly_running = release.threads.within(&self.table.running());
                self.halt_along(&definitions.stop_sets(&[release.id]).union(&partly_running), definitions);
            }
            for (set, mut stop) in take_part(&mut self.deferred, &release.threads) {
                if let Cause::Breakpoints(ids) = &mut stop.cause {
                    ids.retain(|id| definitions.actionpoints.contains_key(id));
                }
                if stop.cause != Cause::Breakpoints(Vec::new()) {
                    self.fire(set, stop, definitions);
                }
            }
        }
    }

    fn on_exits(&mut self, exits: Classes<Exit>, definitions: &Definitions<'_>) {
        // A stub that was never released is not live, and its exit is not reported.
        let (gone, live) = (exits.members().processes(), self.table.live());
        let killed = self.table.statuses.members(|it| it.pending >= Pending::Kill);
        self.table.set_state(&gone, ProcessState::Ready);
        let mut exits = exits.into_sorted();
        exits.sort_by_key(|(_, exit)| exit.may_be_from_launcher());
        for (set, exit) in exits {
            let set = set.within(&live);
            let reason = if matches!(exit, Exit::Status(_)) { StopReason::Exited } else { StopReason::Killed };
            self.table.add_reason(&set, reason);
            let unasked = set.difference(&set.within(&killed));
            self.exits.extend((!unasked.is_empty()).then(|| (unasked.processes(), exit)));
            self.report(unasked, ProcessEvent::Exited(exit));
        }
        self.on_gone(&gone, definitions);
    }

    fn on_gone(&mut self, processes: &IdSet, definitions: &Definitions<'_>) {
        self.barriers.forget(processes);
        self.failures.retain(|(set, ..)| set.within(processes).is_empty());
        self.on_hold = self.on_hold.without(processes);
        self.forget_halts(processes);
        take_part(&mut self.held_at, &PtSet::whole(processes));
        take_part(&mut self.deferred, &PtSet::whole(processes));
        self.settle_barriers(definitions);
    }
}
