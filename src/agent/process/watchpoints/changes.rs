//! Tells a change of a watched value from a mere write, and from the end of a local's life.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Armed, current_bytes};
use crate::agent::outbox::Outbox;
use crate::agent::process::Process;
use crate::agent::process::traps::holds;
use crate::agent::rules::Rules;
use crate::inspect::Frame;
use crate::protocol::Cause;
use crate::target::arch::{RED_ZONE, SMALLEST_PAGE};
use crate::target::live::WatchId;
use crate::target::{Address, Target, Tid};

const EVERYWHERE: Range<Address> = Address(0)..Address(u64::MAX);

impl Armed {
    /// What it holds now, if that differs from the copy.
    fn new_bytes(&self, target: &dyn Target) -> Option<Vec<u8>> {
        current_bytes(target, &self.watched).ok().filter(|bytes| *bytes != self.bytes)
    }

    pub(super) fn refresh(&mut self, target: &dyn Target) {
        if let Ok(bytes) = current_bytes(target, &self.watched) {
            self.bytes = bytes;
        }
    }
}

impl Process {
    /// The user's own assignment is not a change to report.
    pub fn refresh_watchpoints(&mut self) {
        self.watchpoints.armed.all.values_mut().for_each(|armed| armed.refresh(&self.tracee));
    }

    /// The enabled ones in these ranges whose values differ from before. Neighbours share one read.
    fn changed(&self, ranges: &[Range<Address>]) -> BTreeSet<WatchId> {
        let (armed, mut page) = (&self.watchpoints.armed, (None, [0; SMALLEST_PAGE as usize]));
        let has_changed = |key: &WatchId| {
            let (armed, start) = (&armed.all[key], armed.all[key].watched.range.start);
            let offset = (start.0 - start.rounded_down(SMALLEST_PAGE).0) as usize;
            if offset + armed.bytes.len() > page.1.len() {
                return armed.new_bytes(&self.tracee).is_some();
            }
            if page.0 != Some(start.rounded_down(SMALLEST_PAGE)) {
                page.0 = self
                    .tracee
                    .read(start.rounded_down(SMALLEST_PAGE), &mut page.1)
                    .ok()
                    .map(|()| start.rounded_down(SMALLEST_PAGE));
            }
            page.0.is_some() && !page.1[offset..].starts_with(&armed.bytes)
        };
        let touched = ranges.iter().flat_map(|range| armed.overlapping(range));
        touched.filter(|key| armed.all[key].is_enabled).filter(has_changed).collect()
    }

    /// Reports the watchpoints that overlap `written`, and whose values differ from before.
    pub fn on_write(&mut self, tid: Tid, written: &[Range<Address>], rules: &mut Rules, outbox: &mut Outbox) {
        if self.is_calling() {
            return;
        }
        self.drop_returned_watchpoints(tid);
        let is_released = |key: &WatchId| self.is_released(&self.watchpoints.armed.all[key], tid);
        let (released, changed): (Vec<_>, Vec<_>) = self.changed(written).into_iter().partition(is_released);
        self.disarm(released);
        let mut causes = Vec::new();
        for key in changed {
            let Some(armed) = self.watchpoints.armed.all.get_mut(&key) else { continue };
            let Some(bytes) = armed.new_bytes(&self.tracee) else { continue };
            let old = std::mem::replace(&mut armed.bytes, bytes);
            let armed = &self.watchpoints.armed.all[&key];
            let context = self.info.context(&self.tracee, tid);
            if let Some((path, old, new)) = context.change(&armed.watched, &old, &armed.bytes) {
                let cause = Cause::Watchpoint { id: armed.id, path, old, new, language: context.language };
                causes.extend(self.react_to(tid, armed, cause, rules, outbox));
            }
        }
        self.stop_after_access(tid, causes);
    }

    /// Reports the watchpoints with `-read` that overlap `accessed`, but not `written`.
    pub fn on_read(
        &mut self,
        tid: Tid,
        [accessed, written]: [&[Range<Address>]; 2],
        rules: &mut Rules,
        outbox: &mut Outbox,
    ) {
        if self.is_calling() || accessed.is_empty() {
            return;
        }
        let (all, context) = (&self.watchpoints.armed, self.info.context(&self.tracee, tid));
        let [accessed, written] =
            [accessed, written].map(|ranges| BTreeSet::from_iter(ranges.iter().flat_map(|it| all.overlapping(it))));
        let read = accessed.difference(&written).map(|key| &all.all[key]);
        let causes = read.filter(|it| it.on_reads && it.is_enabled && !self.is_released(it, tid)).filter_map(|armed| {
            let value = context.watched_value(&armed.watched);
            self.react_to(tid, armed, Cause::Read { id: armed.id, value, language: context.language }, rules, outbox)
        });
        let causes = causes.collect();
        drop(context);
        self.stop_after_access(tid, causes);
    }

    /// Gives what the thread stops for, if it does.
    fn react_to(&self, tid: Tid, armed: &Armed, cause: Cause, rules: &mut Rules, outbox: &mut Outbox) -> Option<Cause> {
        let actionpoint = rules.actionpoints.get(&armed.id)?;
        let members = actionpoint.enabled.threads_of(self.info.id.0)?;
        if !self.info.number(tid).map_or(members.is_all(), |number| members.contains(number)) {
            return None;
        }
        // A callee may write to a local, whose name means something only in the frame that has it.
        let context = || {
            let context = self.info.context(&self.tracee, tid);
            let end = armed.holder.filter(|holder| holder.tid == tid).map(|holder| holder.end);
            let holder = end.and_then(|end| context.thread.frames().find(|it| it.frame_address == Some(end)));
            holder.map(|frame| context.in_frame_of(&frame)).unwrap_or(context)
        };
        match actionpoint.reaction.condition.as_ref().map(|condition| holds(condition, &context())) {
            Some(Ok(false)) => return None,
            Some(Err(error)) => {
                let passes = rules.search.lets_pass(armed.id, true, self.is_about_to_land());
                return passes.then(|| Cause::BadCondition(armed.id, error.to_string()));
            }
            Some(Ok(true)) | None => {}
        }
        let stops = actionpoint.reaction.log.is_none();
        rules.count_hit(armed.id, self.info.id);
        let passes = rules.search.lets_pass(armed.id, stops, self.is_about_to_land());
        (passes && self.fire(armed.id, context, rules, outbox)).then_some(cause)
    }

    fn stop_after_access(&mut self, tid: Tid, causes: Vec<Cause>) {
        if !causes.is_empty() {
            // The trap comes after the write, when the pc may already be on the next line.
            let shown = self.info.view(&self.tracee, tid).position_after_instruction();
            self.info.threads.entry(tid).and_modify(|thread| thread.position = shown);
        }
        for cause in causes {
            self.stop_for(tid, cause);
        }
    }

    /// Whether a local's storage has gone though its function is still active: a block's array, or one on the heap.
    fn is_released(&self, armed: &Armed, tid: Tid) -> bool {
        let Some(holder) = armed.holder.filter(|holder| holder.tid == tid) else { return false };
        let view = self.info.view(&self.tracee, tid);
        let callees: Vec<_> =
            view.frames().take_while(|frame| frame.frame_address.is_some_and(|address| address < holder.end)).collect();
        // A callee's own frame cannot hold a variable of its caller.
        let callees_frames = callees
            .last()
            .and_then(|callee| Some(self.tracee.registers(tid).ok()?.sp().plus(-RED_ZONE)..callee.frame_address?));
        let is_freeing = |frame: &Frame| frame.symbol().is_some_and(|symbol| ["free", "cfree"].contains(&symbol.name));
        callees_frames.is_some_and(|frames| frames.contains(&armed.watched.range.start))
            || callees.iter().any(is_freeing)
    }

    /// Another thread's trap may be on its way and explain the change, so stop all before blaming this one.
    pub fn on_kernel_exit(&mut self, tid: Tid) {
        if !self.is_calling() && !self.changed(&[EVERYWHERE]).is_empty() {
            self.run.suspect_write(tid);
            self.tracee.request_stop();
        }
    }

    /// Call once every thread stands still.
    pub fn report_unexplained_changes(&mut self, rules: &mut Rules, outbox: &mut Outbox) {
        if let Some(tid) = self.run.take_suspect() {
            self.on_write(tid, &[EVERYWHERE], rules, outbox);
            self.end_event(tid, None, rules, outbox);
        }
    }
}
