//! One process on its way back: it counts the stops that it would have made, until it reaches its aim.

use std::collections::HashSet;
use std::mem::offset_of;

use super::Process;
use crate::actionpoints::Reason;
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::agent::run_state::Goal;
use crate::agent::search_rules::{Hit, PlannedSearch, START};
use crate::inspect::FrameInfo;
use crate::mpi::replay::layout::Control;
use crate::protocol::{Aim, Cause, Fault, Found, Landmark, Notice};
use crate::target::{Address, Tid};

const SEVERAL_THREADS: &str = "has had stops in several threads, whose order is not recorded, so this may not be the last; \
     an actionpoint for one thread is exact";

pub(super) struct Searching {
    plan: PlannedSearch,
    stops: u64,
    /// The threads that have made them.
    stoppers: HashSet<Tid>,
    /// How many of the moment's landmarks it has passed. `None` until the moment's MPI call.
    passed: Option<usize>,
    /// Towards the next landmark.
    hits: u64,
    /// The stops up to the last point that was found, and its place.
    last_known: (u64, FrameInfo),
}

impl Searching {
    fn next_landmark(&self) -> Option<&Landmark> {
        self.plan.moment.as_ref()?.landmarks.get(self.passed?)
    }
}

impl Process {
    /// Call before it runs its program.
    pub fn begin_search(&mut self, rules: &Rules) {
        let begin = |plan: &PlannedSearch| Searching {
            passed: plan.moment.as_ref().filter(|it| it.calls == 0 && matches!(plan.aim, Aim::Count)).map(|_| 0),
            plan: plan.clone(),
            stops: 0,
            stoppers: HashSet::new(),
            hits: 0,
            last_known: (0, FrameInfo::default()),
        };
        self.search = rules.search.plan_of(self.info.id).map(begin).map(Box::new);
    }

    pub fn end_search(&mut self, rules: &Rules, outbox: &mut Outbox) {
        self.search = None;
        self.set_replay_control(offset_of!(Control, stop_at), 0);
        self.set_sites(|reason| *reason == Reason::Landmark, Vec::new());
        self.follow_rules(rules, outbox);
    }

    /// Whether the next stop that it would make is the one that it is to make.
    pub(super) fn is_about_to_land(&self) -> bool {
        self.search.as_ref().is_some_and(|it| matches!(it.plan.aim, Aim::Land(number) if number == it.stops + 1))
    }

    /// Call when the replayer has started, and after each point that is found.
    pub(super) fn await_first_landmark(&mut self) {
        let Some(search) = &self.search else { return };
        let call = match (search.plan.aim, &search.plan.moment) {
            // A program may have no `main` that hpd can find.
            (Aim::Land(0), _) => 1,
            (Aim::Count, Some(moment)) => moment.calls + u64::from(search.passed.is_some()),
            _ => 0,
        };
        let arrival = if let Some(&Landmark::Arrival(address)) = search.next_landmark() { Some(address) } else { None };
        self.set_replay_control(offset_of!(Control, stop_at), call);
        self.set_sites(|reason| *reason == Reason::Landmark, Vec::from_iter(arrival.zip(Some(Reason::Landmark))));
    }

    fn report_found(&mut self, stops: u64, counted_from: Option<FrameInfo>, outbox: &mut Outbox) {
        let Some(search) = self.search.take() else { return };
        let is_there = counted_from.is_none() && matches!(search.plan.aim, Aim::Count);
        let mut doubts =
            search.plan.moment.filter(|_| is_there).map(|it| self.doubts_about(&it.watched)).unwrap_or_default();
        doubts.extend((search.stoppers.len() > 1).then(|| SEVERAL_THREADS.to_owned()));
        outbox.post(Notice::Found(self.info.id, Found { stops, counted_from, doubts }.into()));
        self.set_replay_control(offset_of!(Control, stop_at), 0);
        self.set_sites(|reason| *reason == Reason::Landmark, Vec::new());
    }

    /// `is_stop` if the point is itself one of the stops, which have been counted.
    fn pass_point(&mut self, tid: Tid, is_stop: bool, outbox: &mut Outbox) -> Option<()> {
        let place = self.info.view(&self.tracee, tid).place();
        let search = self.search.as_mut()?;
        (search.passed, search.hits) = (Some(search.passed.map_or(0, |count| count + 1)), 0);
        search.last_known = (search.stops, place.clone());
        match (search.next_landmark().is_some(), search.plan.moment.as_ref()?.is_later, search.stops) {
            (true, ..) => self.await_first_landmark(),
            (false, true, stops) => self.report_found(stops, Some(place), outbox),
            (false, false, stops) => self.report_found(stops - u64::from(is_stop), None, outbox),
        }
        Some(())
    }

    /// Call when it has got past where its moment should have been, or has ended.
    pub fn give_up_search(&mut self, outbox: &mut Outbox) -> Option<()> {
        let search = self.search.as_ref().filter(|it| matches!(it.plan.aim, Aim::Count))?;
        match (&search.plan.moment, search.last_known.clone()) {
            (None, _) => self.report_found(search.stops, None, outbox),
            (Some(_), (stops, place)) => self.report_found(stops, Some(place), outbox),
        }
        Some(())
    }

    fn land_at_start(&mut self, outbox: &mut Outbox) {
        self.report_found(0, None, outbox);
        self.stop_to(Goal::Halt);
    }

    pub(super) fn on_awaited_call(&mut self, tid: Tid, outbox: &mut Outbox) -> Option<()> {
        match self.search.as_ref().map(|it| (it.plan.aim, it.passed))? {
            (Aim::Land(_), _) => self.land_at_start(outbox),
            (Aim::Count, None) => self.pass_point(tid, false, outbox)?,
            (Aim::Count, Some(_)) => self.give_up_search(outbox)?,
        }
        Some(())
    }

    /// Call after each trap or access. `trap` is the address of a trap, and whether that was a step's.
    pub fn end_event(&mut self, tid: Tid, trap: Option<(Address, bool)>, rules: &mut Rules, outbox: &mut Outbox) {
        let hits = std::mem::take(&mut rules.search.hits);
        let step_trap = trap.filter(|&(_, is_step)| is_step).map(|(address, _)| Landmark::Arrival(address));
        if !hits.is_empty() || step_trap.is_some() {
            self.extend_trail(&Vec::from_iter(hits.iter().map(|hit| hit.id)), step_trap, rules);
        }
        let Some(search) = &mut self.search else { return };
        let (has_hit, is_stop) =
            (|id| hits.iter().any(|hit| hit.id == id), hits.iter().any(|hit: &Hit| hit.would_stop));
        search.stops += u64::from(is_stop);
        search.stoppers.extend(is_stop.then_some(tid));
        let has_passed = match (search.plan.aim, search.next_landmark()) {
            (Aim::Land(0), _) if START.into_iter().any(has_hit) => return self.land_at_start(outbox),
            (Aim::Land(number), _) if is_stop && number == search.stops => {
                return self.report_found(number, None, outbox);
            }
            (_, Some(Landmark::Hits { actionpoint, count, .. })) if has_hit(actionpoint.id) => {
                let has_passed = search.hits + 1 >= *count;
                search.hits += 1;
                has_passed
            }
            (_, Some(&Landmark::Arrival(wanted))) => trap.is_some_and(|(address, _)| address == wanted),
            _ => false,
        };
        if has_passed {
            self.pass_point(tid, is_stop, outbox);
        }
    }

    /// Call when its stop is about to be reported.
    pub fn on_report(&mut self, causes: &[(Tid, Cause)], outbox: &mut Outbox) {
        self.end_trail(causes);
        // A signal from outside says nothing about the call that it interrupts.
        let is_own_doing =
            |fault: &Fault| matches!(fault, Fault::MpiError(_)) || matches!(fault, Fault::Signal(it) if it.is_fault());
        if causes.iter().filter_map(|(_, cause)| cause.failure()).any(|failure| is_own_doing(&failure.fault)) {
            self.record_unfinished_call();
        }
        if let Some(Landmark::Failure(wanted)) = self.search.as_ref().and_then(|it| it.next_landmark())
            && let Some(&(tid, _)) = causes.iter().find(|(_, cause)| cause.failure().is_some())
            && self.info.view(&self.tracee, tid).place() == *wanted
        {
            self.pass_point(tid, false, outbox);
        }
    }
}
