//! What each trap of a process means.

use super::Process;
use crate::actionpoints::{ActionpointId, Kind, PythonHook, Reaction, Reason};
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::inspect::expr::Source;
use crate::inspect::{Context, InspectError, StopPosition, ThreadView, TopFrame};
use crate::mpi::Stillness;
use crate::protocol::{Cause, Notice};
use crate::pt_set::{IdSet, ProcessId, PtSet, ThreadId};
use crate::target::live::Waiter;
use crate::target::{Address, Tid};

pub(super) fn holds(condition: &Source, context: &Context<'_>) -> Result<bool, InspectError> {
    context.is_true(condition.read(context.language)?)
}

impl Process {
    pub fn on_trap(&mut self, tid: Tid, address: Address, rules: &mut Rules, waiter: &mut Waiter, outbox: &mut Outbox) {
        let (mut fired, mut position) = (Vec::new(), None);
        let mut reasons = self.sites.at(address).to_vec();
        if self.is_calling() {
            reasons.retain(Reason::matters_during_call);
        }
        let needs_no_libraries =
            |it: &Reason| matches!(it, Reason::SetsSignalAction | Reason::SetsSignalMask | Reason::SizeCheck);
        if !reasons.iter().all(needs_no_libraries) {
            self.catch_up_on_libraries(rules, outbox);
        }
        let traced = reasons.contains(&Reason::Python(PythonHook::Trace)).then(|| self.python_event(tid)).flatten();
        let event = traced.map(|(event, arrivals)| {
            reasons.extend(arrivals);
            event
        });
        // Threads that reach a barrier together come in rounds of their own, or ranks would count them by chance.
        let is_held_there =
            |reason: &Reason| matches!(reason, Reason::Actionpoint(id, _) if self.run.has_cause(&Cause::Barrier(*id)));
        if reasons.iter().any(is_held_there) {
            return self.tracee.postpone_trap(tid);
        }
        tracing::trace!(process = %self.info.id, %tid, %address, ?reasons, "trap");
        self.count_condition_trap(address);
        for reason in &reasons {
            match reason {
                Reason::Actionpoint(id, shown) => {
                    let Some(cause) = self.arrive(tid, *id, shown, rules, outbox) else { continue };
                    position = Some(shown);
                    match cause {
                        Cause::Breakpoints(ids) => fired.extend(ids),
                        cause => self.stop_for(tid, cause),
                    }
                }
                Reason::ArmWatch(id, shown) => self.arm_on_arrival(tid, *id, shown, rules, outbox),
                Reason::WatchedFrameEnds => self.drop_returned_watchpoints(tid),
                Reason::Loader => self.on_libraries_changed(tid, rules, outbox),
                Reason::FailureHook(hook) => self.on_failure_hook(tid, *hook),
                Reason::Heap(hook) => self.on_heap_hook(tid, *hook, rules, outbox),
                Reason::Strict(hook) => drop(self.on_strict_hook(tid, *hook, rules, outbox)),
                Reason::Replay => drop(self.on_replay_request(tid, outbox)),
                Reason::BlockBorn => drop(self.on_block_born(tid, rules, outbox)),
                Reason::WrongMpiStarts(flavour) => self.on_wrong_mpi(*flavour, outbox),
                Reason::SizeCheck => {
                    self.check_size(tid, outbox);
                }
                Reason::Finalizing => {
                    let mpi_state = self.info.mpi_state(&self.tracee, Stillness::default(), None);
                    outbox.post(Notice::Finalizing(self.info.id, mpi_state.into()));
                    self.ignore_loader(tid, rules);
                }
                Reason::MathsCallEnds => self.end_maths_call(tid),
                Reason::SetsSignalAction | Reason::SetsSignalMask => self.on_signal_call(tid, reason, rules),
                Reason::Call(hook) => drop(self.on_call_hook(tid, *hook)),
                Reason::Python(PythonHook::MakesState) => self.on_making_state(tid),
                Reason::Python(PythonHook::SetsTrace) => self.on_setting_trace(tid),
                Reason::Python(hook @ (PythonHook::PrintsException | PythonHook::PrintsThreadException)) => {
                    self.on_python_exception(tid, *hook);
                }
                Reason::Step | Reason::Landmark | Reason::PluginsSettled => {}
                Reason::Python(PythonHook::Trace | PythonHook::SafePoint) => {}
            }
        }
        if !fired.is_empty() {
            fired.sort();
            self.stop_for(tid, Cause::Breakpoints(fired));
        }
        // A breakpoint on the way ends a step, and is what the user hears about.
        match (position, self.info.threads.get_mut(&tid)) {
            (Some(position), Some(thread)) => thread.position = position.clone(),
            _ if reasons.contains(&Reason::Step) => self.on_step_trap(tid, address),
            _ if let Some(event) = &event => self.on_step_event(tid, event),
            _ => {}
        }
        self.end_event(tid, Some((address, reasons.contains(&Reason::Step))), rules, outbox);
        // Tracing is too slow to stay on for a breakpoint that `-once` has spent.
        let process = self.info.id.0;
        let is_spent = |id| rules.actionpoints.get(&id).is_none_or(|it| it.enabled.threads_of(process).is_none());
        if event.is_some() && self.forget_python_breakpoints(is_spent) {
            self.update_python();
        }
        if reasons.contains(&Reason::Python(PythonHook::SafePoint)) {
            self.on_safe_point(tid, waiter, outbox);
        }
    }

    /// The thread in its top frame, as it would be shown if it stopped here.
    pub fn context_on_arrival(&self, tid: Tid, position: &StopPosition) -> Context<'_> {
        let view = ThreadView::new(&self.tracee, tid, position.clone());
        let top = view.frames().next();
        let frame = if top.as_ref().is_some_and(|top| top.source.is_some()) { top } else { view.default_frame() };
        Context::new(view, frame, self.info.identity(tid), None)
    }

    fn arrive(
        &mut self,
        tid: Tid,
        id: ActionpointId,
        position: &StopPosition,
        rules: &mut Rules,
        outbox: &mut Outbox,
    ) -> Option<Cause> {
        let thread = ThreadId { process: self.info.id.0, thread: self.info.number(tid)? };
        let actionpoint = rules.actionpoints.get(&id).filter(|actionpoint| actionpoint.enabled.contains(thread))?;
        if position.line.is_none() && self.info.view(&self.tracee, tid).serves_recorder() {
            return None;
        }
        if self.comparing.is_some() {
            return self.compare_values(tid, id, position, outbox);
        }
        let (every, stops) = (actionpoint.reaction.every.unwrap_or(1), actionpoint.reaction.log.is_none());
        if let Kind::Barrier { holds_threads, .. } = actionpoint.kind {
            rules.count_hit(id, ProcessId(thread.process));
            rules.search.lets_pass(id, !holds_threads, self.is_about_to_land()).then_some(())?;
            return Some(if holds_threads { Cause::ThreadBarrier { id, is_last: false } } else { Cause::Barrier(id) });
        }
        if let Some(condition) = &actionpoint.reaction.condition {
            match holds(condition, &self.context_on_arrival(tid, position)) {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => {
                    let passes = rules.search.lets_pass(id, true, self.is_about_to_land());
                    return passes.then(|| Cause::BadCondition(id, error.to_string()));
                }
            }
        }
        let hits = rules.count_hit(id, ProcessId(thread.process));
        if !rules.search.lets_pass(id, stops && hits.is_multiple_of(every), self.is_about_to_land()) {
            return None;
        }
        if every > 1 && rules.policy.counts_centrally && !rules.search.is_on() {
            // Only the session sees the hits on every node, so the process waits while it is asked.
            outbox.post(Notice::Counted { process: self.info.id, id });
            self.run.await_verdict(tid, id, position.clone());
            self.tracee.request_stop();
            return None;
        }
        if !hits.is_multiple_of(every) || !self.fire(id, || self.context_on_arrival(tid, position), rules, outbox) {
            return None;
        }
        Some(match position.top {
            TopFrame::Throwing => Cause::Thrown(id, self.info.view(&self.tracee, tid).thrown()),
            _ => Cause::Breakpoints(vec![id]),
        })
    }

    pub fn on_verdict(&mut self, fires: bool, rules: &mut Rules, outbox: &mut Outbox) {
        let Some((tid, id, position)) = self.run.take_oldest_hit() else { return };
        let context = || self.context_on_arrival(tid, &position);
        if fires && self.info.threads.contains_key(&tid) && self.fire(id, context, rules, outbox) {
            self.run.fire(tid, id);
            self.info.threads.entry(tid).and_modify(|thread| thread.position = position);
        }
    }

    /// Carries out `-log` and `-once` for the thread of `context`. Returns whether that thread is to stop.
    pub fn fire<'a>(
        &self,
        id: ActionpointId,
        context: impl Fn() -> Context<'a>,
        rules: &mut Rules,
        outbox: &mut Outbox,
    ) -> bool {
        let Some(Reaction { log, is_once, .. }) = rules.actionpoints.get(&id).map(|it| &it.reaction) else {
            return false;
        };
        if log.is_none() && !is_once {
            return true;
        }
        let (context, stops) = (context(), log.is_none());
        let threads = self.info.label(self.info.number(context.thread.tid).into_iter().collect());
        let set = PtSet::product(&IdSet::one(self.info.id.0), &threads);
        if let Some(log) = log {
            let value =
                log.read(context.language).map_err(Into::into).and_then(|expr| context.print(expr, Default::default()));
            outbox.post(Notice::Logged { set: set.clone(), id, value, language: context.language });
        }
        rules.spend(id, &set);
        stops
    }
}
