//! The watchpoints of one process: gives them addresses, and tells a change from a mere write.

use std::collections::BTreeSet;
use std::ops::Range;

use super::outbox::Outbox;
use super::process::Process;
use super::questions::frameless;
use super::rules::Rules;
use crate::actionpoints::{Actionpoint, ActionpointId, Arming, Kind, Reason};
use crate::debuginfo::{Function, Location, Spot};
use crate::expr::Expr;
use crate::inspect::{Context, Frame, InspectError, Stance, Watched};
use crate::protocol::Cause;
use crate::pt_set::ThreadId;
use crate::target::arch::RED_ZONE;
use crate::target::live::Mechanism;
use crate::target::{Address, Target, Tid};

/// A copy is kept for each process, and compared at every write.
const MAX_WATCHED_BYTES: u64 = 16 << 20;

struct Armed {
    id: ActionpointId,
    watched: Watched,
    bytes: Vec<u8>,
    /// For a local: its thread, the stack pointer once its function has returned, and where that returns to.
    frame: Option<(Tid, Address, Address)>,
    /// For a thread-local variable: whose it is.
    owner: Option<Tid>,
    is_enabled: bool,
}

#[derive(Default)]
pub(super) struct Watchpoints {
    armed: Vec<Armed>,
    /// Those that have had their chance to be armed where the process stood.
    seen: BTreeSet<ActionpointId>,
    /// The loader has not yet relocated the program, so its data is not final.
    pub is_loading: bool,
    /// The thread-local ones that each thread has had its chance for.
    tried: BTreeSet<(Tid, ActionpointId)>,
    /// The thread whose system call seems to have changed something.
    suspect: Option<Tid>,
    /// Those armed by a pointer or an index, whose address stays fixed for this run.
    spent: BTreeSet<ActionpointId>,
}

/// How a new watchpoint on `expr` is to get its address.
pub(super) fn arming(context: &Context<'_>, expr: &Expr, length: Option<u64>) -> Result<Arming, InspectError> {
    let lifetime = context.lifetime(expr)?;
    let is_on_stack = |function: &Function| {
        context.thread.frames().any(|frame| frame.source.is_some_and(|source| std::ptr::eq(source.function, function)))
    };
    if context.frame.is_some() && lifetime.function.is_none_or(is_on_stack) {
        current_bytes(context.thread.target, &context.watched(expr, length)?)?;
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

fn current_bytes(target: &dyn Target, watched: &Watched) -> Result<Vec<u8>, InspectError> {
    let length = watched.range.end.0 - watched.range.start.0;
    if length > MAX_WATCHED_BYTES {
        return Err(format!("that is {length} bytes; a watchpoint covers at most {MAX_WATCHED_BYTES}").into());
    }
    let mut bytes = vec![0; length as usize];
    target.read(watched.range.start, &mut bytes)?;
    Ok(bytes)
}

fn arm(context: &Context<'_>, actionpoint: &Actionpoint) -> Result<Option<Armed>, InspectError> {
    let Kind::Watch { expression, length, arming } = &actionpoint.kind else { return Ok(None) };
    let mut expr = expression.read(context.language)?.clone();
    if let (Arming::OnEntry(routine) | Arming::AtStart(Some(routine)), Some(root)) =
        (arming, expr.names_mut().first_mut())
    {
        // A local of an inner block is not in scope on entry, but already has its place in the frame.
        if context.lifetime(&Expr::Name((**root).clone())).ok().and_then(|lifetime| lifetime.routine).is_none() {
            root.scope = Some(Spot::Procedure(routine.clone()));
        }
    }
    let (watched, function) = (context.watched(&expr, *length)?, context.lifetime(&expr)?.function);
    let holder = function.and_then(|function| {
        let mut frames = context
            .thread
            .frames()
            .filter(|frame| frame.source.as_ref().is_some_and(|source| std::ptr::eq(source.function, function)));
        frames.find(|frame| frame.frame_address > Some(watched.range.start)).or(context.frame.clone())
    });
    let frame = holder.and_then(|frame| {
        Some((context.thread.tid, frame.frame_address?, context.thread.return_address(frame.depth)?))
    });
    Ok(Some(Armed {
        id: actionpoint.id,
        bytes: current_bytes(context.thread.target, &watched)?,
        watched,
        frame,
        owner: (*arming == Arming::PerThread).then_some(context.thread.tid),
        is_enabled: true,
    }))
}

impl Watchpoints {
    pub fn at_exec(has_loader: bool) -> Self {
        Self { is_loading: has_loader, ..Self::default() }
    }

    /// Where the process must trap for this watchpoint to get an address.
    pub fn arming_location(&self, actionpoint: &Actionpoint) -> Option<Location> {
        match &actionpoint.kind {
            Kind::Watch { arming: Arming::OnEntry(routine), .. } => Some(Location::procedure(routine)),
            Kind::Watch { arming: Arming::Once(location), .. } if !self.spent.contains(&actionpoint.id) => {
                location.clone()
            }
            _ => None,
        }
    }

    fn add(&mut self, armed: Armed) {
        self.spent.insert(armed.id);
        if !self.armed.iter().any(|known| known.id == armed.id && known.watched.range == armed.watched.range) {
            self.armed.push(armed);
        }
    }
}

impl Process {
    pub fn update_watchpoints(&mut self, rules: &Rules, outbox: &mut Outbox) {
        let id = self.seat.id;
        self.watchpoints.armed.retain(|armed| {
            rules.actionpoints.get(&armed.id).is_some_and(|actionpoint| actionpoint.trigger.threads_of(id).is_some())
        });
        for armed in &mut self.watchpoints.armed {
            let is_enabled = rules.enabled_in(id).any(|actionpoint| actionpoint.id == armed.id);
            // What changed while it was disabled is not reported.
            if !std::mem::replace(&mut armed.is_enabled, is_enabled)
                && let Ok(bytes) = current_bytes(&self.tracee, &armed.watched)
            {
                armed.bytes = bytes;
            }
        }
        for actionpoint in rules.enabled_in(id).filter(|_| !self.watchpoints.is_loading).collect::<Vec<_>>() {
            if let Kind::Watch { arming, .. } = &actionpoint.kind
                && !self.watchpoints.seen.contains(&actionpoint.id)
                && *arming != Arming::PerThread
            {
                self.arm_where_it_stands(actionpoint, arming, outbox);
            }
        }
        self.arm_thread_locals(rules, outbox);
        self.apply_watchpoints();
    }

    /// A thread's variables can be found only while it stands still, so this may ask for a stop and be called again.
    pub fn arm_thread_locals(&mut self, rules: &Rules, outbox: &mut Outbox) {
        let is_per_thread =
            |actionpoint: &&Actionpoint| matches!(actionpoint.kind, Kind::Watch { arming: Arming::PerThread, .. });
        let wanted: Vec<_> =
            rules.enabled_in(self.seat.id).filter(is_per_thread).filter(|_| !self.watchpoints.is_loading).collect();
        for actionpoint in wanted {
            for (_, tid) in
                self.seat.numbered(&actionpoint.enabled.threads_of(self.seat.id).cloned().unwrap_or_default())
            {
                if self.watchpoints.tried.contains(&(tid, actionpoint.id)) {
                    continue;
                }
                if self.tracee.registers(tid).is_err() {
                    self.tracee.request_stop();
                    continue;
                }
                self.watchpoints.tried.insert((tid, actionpoint.id));
                let armed = arm(&self.seat.context(&self.tracee, tid, None), actionpoint)
                    .map(|armed| self.watchpoints.armed.extend(armed));
                let too_large =
                    || "a thread-local variable must fit in the debug registers that are left".to_owned().into();
                if let Err(error) = armed.and_then(|()| self.apply_watchpoints().then_some(()).ok_or_else(too_large)) {
                    outbox.warnings.add_process(
                        self.seat.id,
                        format!("watchpoint {} is not armed in every thread: {error}", actionpoint.id),
                    );
                }
            }
        }
    }

    pub fn drop_thread_locals(&mut self, tid: Tid) {
        self.watchpoints.tried.retain(|(thread, _)| *thread != tid);
        if self.watchpoints.armed.extract_if(.., |armed| armed.owner == Some(tid)).count() > 0 {
            self.apply_watchpoints();
        }
    }

    /// Whether a local's storage has gone though its function is still active: a block's array, or one on the heap.
    fn is_released(&self, armed: &Armed, tid: Tid) -> bool {
        let Some((_, end, _)) = armed.frame.filter(|frame| frame.0 == tid) else { return false };
        let view = self.seat.view(&self.tracee, tid);
        let callees: Vec<_> =
            view.frames().take_while(|frame| frame.frame_address.is_some_and(|address| address < end)).collect();
        // A callee's own frame cannot hold a variable of its caller.
        let callees_frames = callees
            .last()
            .and_then(|callee| Some(self.tracee.registers(tid).ok()?.sp().plus(-RED_ZONE)..callee.frame_address?));
        let is_freeing = |frame: &Frame| frame.symbol().is_some_and(|symbol| ["free", "cfree"].contains(&symbol.name));
        callees_frames.is_some_and(|frames| frames.contains(&armed.watched.range.start))
            || callees.iter().any(is_freeing)
    }

    fn arm_where_it_stands(&mut self, actionpoint: &Actionpoint, arming: &Arming, outbox: &mut Outbox) {
        let asked = actionpoint.enabled.threads_of(self.seat.id).cloned().unwrap_or_default();
        let is_local = matches!(arming, Arming::OnEntry(_));
        let threads =
            if is_local { self.seat.numbered(&asked) } else { Vec::from_iter(self.seat.representative(&asked)) };
        let mut results: Vec<_> = threads
            .into_iter()
            .filter(|_| self.tracee.is_stopped())
            .map(|(_, tid)| arm(&self.seat.context(&self.tracee, tid, None), actionpoint))
            .collect();
        if matches!(arming, Arming::AtStart(_)) && !results.iter().any(Result::is_ok) {
            results = vec![arm(&frameless(&self.tracee, self.seat.identity(0)), actionpoint)];
            // A library that is loaded later may supply the variable.
            if self.watchpoints.spent.insert(actionpoint.id)
                && let Err(error) = &results[0]
            {
                outbox
                    .warnings
                    .add_process(self.seat.id, format!("watchpoint {} is not armed yet: {error}", actionpoint.id));
            }
            if results[0].is_err() {
                return;
            }
        }
        self.watchpoints.seen.insert(actionpoint.id);
        results.into_iter().flatten().flatten().for_each(|armed| self.watchpoints.add(armed));
    }

    pub fn arm_on_arrival(&mut self, tid: Tid, id: ActionpointId, stance: &Stance, rules: &Rules, outbox: &mut Outbox) {
        let is_member = |actionpoint: &&Actionpoint| {
            self.seat
                .number(tid)
                .is_some_and(|thread| actionpoint.enabled.contains(ThreadId { process: self.seat.id, thread }))
        };
        let Some(actionpoint) = rules.actionpoints.get(&id).filter(is_member) else { return };
        // Frames that a longjmp or an exception left behind are gone by now.
        self.drop_returned_watchpoints(tid);
        match arm(&self.context_on_arrival(tid, stance), actionpoint) {
            Ok(armed) => armed.into_iter().for_each(|armed| self.watchpoints.add(armed)),
            Err(error) if self.watchpoints.spent.insert(id) => {
                outbox.warnings.add_process(self.seat.id, format!("watchpoint {id} could not be armed: {error}"))
            }
            Err(_) => {}
        }
        self.follow_rules(rules, outbox);
    }

    /// Drops the watched locals of this thread's frames that are no longer there.
    pub fn drop_returned_watchpoints(&mut self, tid: Tid) {
        let sp = self.tracee.registers(tid).map_or(Address(u64::MAX), |registers| registers.sp());
        let before = self.watchpoints.armed.len();
        self.watchpoints.armed.retain(|armed| !armed.frame.is_some_and(|(owner, end, _)| owner == tid && sp >= end));
        if self.watchpoints.armed.len() != before {
            self.apply_watchpoints();
        }
    }

    /// Returns whether the thread-local ones all fit.
    fn apply_watchpoints(&mut self) -> bool {
        let armed = &self.watchpoints.armed;
        let enabled =
            || armed.iter().filter(|armed| armed.is_enabled).map(|armed| (armed.owner, armed.watched.range.clone()));
        self.tracee.watch(enabled().filter(|(owner, _)| owner.is_none()).map(|(_, range)| range).collect());
        let fits = self.tracee.watch_privately(enabled().filter_map(|(owner, range)| Some((owner?, range))).collect());
        let returns = armed.iter().filter_map(|armed| Some((armed.frame?.2, Reason::WatchedFrameEnds))).collect();
        self.set_sites(|reason| *reason == Reason::WatchedFrameEnds, returns);
        fits
    }

    pub fn watch_mechanisms(&self, id: ActionpointId) -> impl Iterator<Item = Mechanism> + '_ {
        self.watchpoints
            .armed
            .iter()
            .filter(move |armed| armed.id == id && armed.is_enabled)
            .map(|armed| self.tracee.mechanism(&armed.watched.range))
    }

    /// The user's own assignment is not a change to report.
    pub fn refresh_watchpoints(&mut self) {
        for armed in &mut self.watchpoints.armed {
            armed.bytes = current_bytes(&self.tracee, &armed.watched).unwrap_or(std::mem::take(&mut armed.bytes));
        }
    }

    /// Reports the watchpoints that overlap `written`, or else all, whose values differ from before.
    pub fn on_write(&mut self, tid: Tid, written: Option<&[Range<Address>]>, rules: &mut Rules) {
        self.drop_returned_watchpoints(tid);
        let has_changed =
            |armed: &Armed| current_bytes(&self.tracee, &armed.watched).is_ok_and(|bytes| bytes != armed.bytes);
        let gone: Vec<bool> = self
            .watchpoints
            .armed
            .iter()
            .map(|armed| armed.frame.is_some() && has_changed(armed) && self.is_released(armed, tid))
            .collect();
        if gone.contains(&true) {
            let mut gone = gone.into_iter();
            self.watchpoints.armed.retain(|_| gone.next() == Some(false));
            self.apply_watchpoints();
        }
        let mut causes = Vec::new();
        for armed in self.watchpoints.armed.iter_mut().filter(|armed| armed.is_enabled) {
            let range = &armed.watched.range;
            let is_touched = written.is_none_or(|written| {
                written.iter().any(|written| written.start < range.end && range.start < written.end)
            });
            let Some(bytes) =
                current_bytes(&self.tracee, &armed.watched).ok().filter(|bytes| is_touched && *bytes != armed.bytes)
            else {
                continue;
            };
            let (old, context) =
                (std::mem::replace(&mut armed.bytes, bytes), self.seat.context(&self.tracee, tid, None));
            let members =
                rules.actionpoints.get(&armed.id).and_then(|actionpoint| actionpoint.enabled.threads_of(self.seat.id));
            let is_member = members.is_some_and(|members| {
                self.seat.number(tid).map_or(members.is_all(), |number| members.contains(number))
            });
            if let Some((path, old, new)) = context.change(&armed.watched, &old, &armed.bytes).filter(|_| is_member) {
                rules.count_hit(armed.id, self.seat.id);
                causes.push(Cause::Watchpoint { id: armed.id, path, old, new, language: context.language });
            }
        }
        if !causes.is_empty() {
            // The trap comes after the write, when the pc may already be on the next line.
            let shown = self.seat.view(&self.tracee, tid).stance_after_instruction();
            self.seat.threads.get_mut(&tid).into_iter().for_each(|thread| thread.stance = shown.clone());
        }
        causes.into_iter().for_each(|cause| self.stop_for(tid, cause));
    }

    /// Another thread's trap may be on its way and explain the change, so stop all before blaming this one.
    pub fn on_kernel_exit(&mut self, tid: Tid) {
        let differs = |armed: &Armed| {
            armed.is_enabled && current_bytes(&self.tracee, &armed.watched).is_ok_and(|bytes| bytes != armed.bytes)
        };
        if self.watchpoints.armed.iter().any(differs) {
            self.watchpoints.suspect.get_or_insert(tid);
            self.tracee.request_stop();
        }
    }

    /// Call once every thread stands still.
    pub fn blame_unexplained_changes(&mut self, rules: &mut Rules) {
        if let Some(tid) = self.watchpoints.suspect.take() {
            self.on_write(tid, None, rules);
        }
    }
}
