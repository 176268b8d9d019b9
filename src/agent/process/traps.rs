//! What each trap of a process means.

use super::Process;
use crate::actionpoints::{ActionpointId, Kind, Reason};
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::inspect::{Context, StopPosition, ThreadView};
use crate::mpi::Stillness;
use crate::protocol::{Cause, Notice};
use crate::pt_set::{IdSet, ProcessId, PtSet, ThreadId};
use crate::target::{Address, Target, Tid};

/// Where `struct r_debug` says whether the list of libraries is settled, with 0.
const LOADER_STATE: i64 = 24;

impl Process {
    pub fn on_trap(&mut self, tid: Tid, address: Address, rules: &mut Rules, outbox: &mut Outbox) {
        let (mut fired, mut position) = (Vec::new(), None);
        let reasons = self.sites.at(address).to_vec();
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
                Reason::Loader => self.on_libraries_changed(rules, outbox),
                Reason::FailureHook(hook) => self.on_failure_hook(tid, *hook),
                Reason::WrongMpiStarts(flavour) => self.on_wrong_mpi(*flavour, outbox),
                Reason::SizeCheck => {
                    self.check_size(tid, outbox);
                }
                Reason::Finalizing => {
                    let mpi_state = self.info.mpi_state(&self.tracee, Stillness::default());
                    outbox.post(Notice::Finalizing(self.info.id, mpi_state.into()));
                }
                Reason::MathsCallEnds => self.end_maths_call(tid),
                Reason::SetsSignalAction | Reason::SetsSignalMask => self.on_signal_call(tid, reason, rules),
                Reason::Step => {}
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
            _ => {}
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
        let Kind::Break { condition, every, .. } = &actionpoint.kind else {
            rules.count_hit(id, ProcessId(thread.process));
            return Some(Cause::Barrier(id));
        };
        if let Some(condition) = condition {
            let context = self.context_on_arrival(tid, position);
            match condition.read(context.language).map_err(Into::into).and_then(|condition| context.is_true(condition))
            {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Cause::BadCondition(id, error.to_string())),
            }
        }
        let (every, hits) = (every.unwrap_or(1), rules.count_hit(id, ProcessId(thread.process)));
        if every > 1 && rules.policy.counts_centrally {
            // Only the session sees the hits on every node, so the process waits while it is asked.
            outbox.post(Notice::Counted { process: self.info.id, id });
            self.run.await_verdict(tid, id, position.clone());
            self.tracee.request_stop();
            return None;
        }
        (hits.is_multiple_of(every) && !self.log(tid, id, position, rules, outbox))
            .then(|| Cause::Breakpoints(vec![id]))
    }

    pub fn on_verdict(&mut self, fires: bool, rules: &Rules, outbox: &mut Outbox) {
        let Some((tid, id, position)) = self.run.take_oldest_hit() else { return };
        if fires && self.info.threads.contains_key(&tid) && !self.log(tid, id, &position, rules, outbox) {
            self.run.fire(tid, id);
            self.info.threads.entry(tid).and_modify(|thread| thread.position = position);
        }
    }

    /// Returns whether the breakpoint is one that logs, or has gone, and so does not stop.
    fn log(&self, tid: Tid, id: ActionpointId, position: &StopPosition, rules: &Rules, outbox: &mut Outbox) -> bool {
        let Some(Kind::Break { log, .. }) = rules.actionpoints.get(&id).map(|it| &it.kind) else { return true };
        let Some(log) = log else { return false };
        let context = self.context_on_arrival(tid, position);
        let value = log.read(context.language).map_err(Into::into).and_then(|expr| context.print(expr, false));
        let set =
            PtSet::product(&IdSet::one(self.info.id.0), &self.info.label(self.info.number(tid).into_iter().collect()));
        outbox.post(Notice::Logged { set, id, value, language: context.language });
        true
    }

    fn on_libraries_changed(&mut self, rules: &Rules, outbox: &mut Outbox) {
        let state = self.tracee.modules().named("ld-").and_then(|loader| loader.symbol("_r_debug"));
        if state.is_some_and(|state| self.tracee.read_word(state.plus(LOADER_STATE)).is_ok_and(|word| word as u32 != 0))
        {
            return;
        }
        tracing::debug!(process = %self.info.id, "the libraries have changed");
        self.tracee.reload_modules();
        self.note_handlers_before_ucx();
        self.watchpoints.is_loading = false;
        self.follow_rules(rules, outbox);
    }
}
