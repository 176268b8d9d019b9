//! Gives a watchpoint its address: at once, on entry to a routine, or in each thread.

use super::{Armed, Holder, READ_LIMIT, current_bytes};
use crate::actionpoints::{Actionpoint, ActionpointId, Arming, Kind};
use crate::agent::outbox::Outbox;
use crate::agent::process::Process;
use crate::agent::rules::Rules;
use crate::debuginfo::{Function, Language, Location, Spot};
use crate::inspect::expr::Expr;
use crate::inspect::{Context, InspectError, OpenRegions, StopPosition};
use crate::pt_set::{IdSet, ThreadId};
use crate::target::arch::DebugSlots;
use crate::target::{Address, Target, Tid};

/// How a new watchpoint on `expr` is to get its address.
pub(in crate::agent) fn arming(
    context: &Context<'_>,
    expr: &Expr,
    (length, on_reads): (Option<u64>, bool),
) -> Result<Arming, InspectError> {
    if context.language == Language::Python {
        return Err("hpd does not watch Python's variables; use a breakpoint with -if".to_owned().into());
    }
    let lifetime = context.lifetime(expr)?;
    let is_on_stack = |function| context.thread.frames().any(|frame| frame.is_in(function));
    if context.frame.is_some() && lifetime.function.is_none_or(is_on_stack) {
        let watched = context.watched(expr, length)?;
        current_bytes(context.thread.target, &watched)?;
        if on_reads && !DebugSlots::default().add(&watched.range) {
            return Err(format!("that is too large: {READ_LIMIT}").into());
        }
    }
    let routine = lifetime.routine.as_deref().map(str::to_owned);
    Ok(match (routine, &context.frame) {
        _ if lifetime.is_thread_local && lifetime.is_fixed_by_name => Arming::PerThread,
        (Some(routine), _) if lifetime.is_fixed_by_name && lifetime.function.is_some() => Arming::OnEntry(routine),
        (routine, _) if lifetime.is_fixed_by_name => Arming::AtStart(routine),
        (_, None) => {
            return Err(
                "that address depends on the running program; stop it where the address is known, and watch it there"
                    .to_owned()
                    .into(),
            );
        }
        (_, Some(frame)) => {
            let line = frame.source.as_ref().and_then(|source| source.line.as_ref());
            Arming::Once(line.map(|line| Location {
                module: None,
                file: Some(line.path.to_string()),
                spot: Spot::Line(line.line),
            }))
        }
    })
}

/// The call of `function` that the local at `address` belongs to.
fn holder(context: &Context<'_>, function: &Function, address: Address) -> Option<Holder> {
    let around = context.thread.frames().find(|frame| frame.is_in(function) && frame.frame_address > Some(address));
    let frame = around.or(context.frame.clone())?;
    Some(Holder {
        tid: frame.tid,
        end: frame.frame_address?,
        return_address: context.thread.return_address(frame.depth)?,
    })
}

/// `None` for an actionpoint of another kind.
fn arm(context: &Context<'_>, actionpoint: &Actionpoint) -> Result<Option<Armed>, InspectError> {
    let Kind::Watch { expression, length, arming, on_reads } = &actionpoint.kind else { return Ok(None) };
    let mut expr = expression.read(context.language)?.clone();
    // A local of an inner block is not in scope on entry, but already has its place in the frame.
    if let Arming::OnEntry(routine) | Arming::AtStart(Some(routine)) = arming
        && let Some(root) = expr.names_mut().first_mut()
        && !context.lifetime(&Expr::Name((**root).clone())).is_ok_and(|lifetime| lifetime.routine.is_some())
    {
        root.scope = Some(Spot::Procedure(routine.clone()));
    }
    let (watched, function) = (context.watched(&expr, *length)?, context.lifetime(&expr)?.function);
    Ok(Some(Armed {
        id: actionpoint.id,
        holder: function.and_then(|function| holder(context, function, watched.range.start)),
        bytes: current_bytes(context.thread.target, &watched)?,
        watched,
        owner: (*arming == Arming::PerThread).then_some(context.thread.tid),
        is_enabled: true,
        on_reads: *on_reads,
    }))
}

impl Process {
    fn enabled_threads(&self, actionpoint: &Actionpoint) -> IdSet {
        actionpoint.enabled.threads_of(self.info.id.0).cloned().unwrap_or_default()
    }

    /// A thread's variables can be found only while it stands still, so this may ask for a stop and be called again.
    pub fn arm_thread_locals(&mut self, rules: &Rules, outbox: &mut Outbox) {
        if self.watchpoints.is_loading {
            return;
        }
        let is_per_thread =
            |actionpoint: &&Actionpoint| matches!(actionpoint.kind, Kind::Watch { arming: Arming::PerThread, .. });
        for actionpoint in rules.enabled_in(self.info.id).filter(is_per_thread) {
            let id = actionpoint.id;
            for (_, tid) in self.info.numbered(&self.enabled_threads(actionpoint)) {
                if self.watchpoints.tried.contains(&(tid, id)) {
                    continue;
                }
                if self.tracee.registers(tid).is_err() {
                    self.tracee.request_stop();
                    continue;
                }
                self.watchpoints.tried.insert((tid, id));
                if let Err(error) = self.arm_thread_local(tid, actionpoint, outbox) {
                    let warning = format!("watchpoint {id} is not armed in every thread: {error}");
                    outbox.warnings.add_process(self.info.id.0, warning);
                }
            }
        }
    }

    fn arm_thread_local(
        &mut self,
        tid: Tid,
        actionpoint: &Actionpoint,
        outbox: &mut Outbox,
    ) -> Result<(), InspectError> {
        let armed = arm(&self.info.context(&self.tracee, tid), actionpoint)?;
        armed.into_iter().for_each(|armed| self.add_armed(armed, outbox));
        if self.watch_thread_locals() {
            return Ok(());
        }
        Err("a thread-local variable must fit in the debug registers that are left".to_owned().into())
    }

    pub(super) fn arm_where_it_stands(&mut self, actionpoint: &Actionpoint, arming: &Arming, outbox: &mut Outbox) {
        let (id, asked) = (actionpoint.id, self.enabled_threads(actionpoint));
        let threads = self.info.chosen(&asked, matches!(arming, Arming::OnEntry(_)));
        let regions = OpenRegions::default();
        let context = |tid| self.info.context_in(self.info.joined_view(&self.tracee, tid, &regions), None);
        let mut armed: Vec<_> = threads
            .into_iter()
            .filter(|(_, tid)| self.tracee.is_stopped() || self.info.still.contains(tid))
            .filter_map(|(_, tid)| arm(&context(tid), actionpoint).ok().flatten())
            .collect();
        if matches!(arming, Arming::AtStart(_)) && armed.is_empty() {
            let is_first_try = self.watchpoints.spent.insert(id);
            match arm(&Context::frameless(&self.tracee, self.info.identity(Tid(0))), actionpoint) {
                Ok(found) => armed.extend(found),
                // A library that is loaded later may supply the variable.
                Err(error) => {
                    if is_first_try {
                        outbox
                            .warnings
                            .add_process(self.info.id.0, format!("watchpoint {id} is not armed yet: {error}"));
                    }
                    return;
                }
            }
        }
        self.watchpoints.seen.insert(id);
        for armed in armed {
            self.add_armed(armed, outbox);
        }
    }

    pub fn arm_on_arrival(
        &mut self,
        tid: Tid,
        id: ActionpointId,
        position: &StopPosition,
        rules: &Rules,
        outbox: &mut Outbox,
    ) {
        let is_member = |actionpoint: &&Actionpoint| {
            self.info
                .number(tid)
                .is_some_and(|thread| actionpoint.enabled.contains(ThreadId { process: self.info.id.0, thread }))
        };
        let Some(actionpoint) = rules.actionpoints.get(&id).filter(is_member) else { return };
        // Frames that a longjmp or an exception left behind are gone by now.
        self.drop_returned_watchpoints(tid);
        let armed = arm(&self.context_on_arrival(tid, position), actionpoint);
        match armed {
            Ok(Some(armed)) => self.add_armed(armed, outbox),
            Err(error) if self.watchpoints.spent.insert(id) => {
                outbox.warnings.add_process(self.info.id.0, format!("watchpoint {id} could not be armed: {error}"))
            }
            Ok(None) | Err(_) => {}
        }
        // That one's trap has done its work.
        if matches!(actionpoint.kind, Kind::Watch { arming: Arming::Once(_), .. }) {
            self.follow_rules(rules, outbox);
        }
    }
}
