//! Tells a change of a watched value from a mere write, and from the end of a local's life.

use std::ops::Range;

use super::{Armed, current_bytes};
use crate::agent::process::Process;
use crate::agent::rules::Rules;
use crate::inspect::Frame;
use crate::protocol::Cause;
use crate::target::arch::RED_ZONE;
use crate::target::{Address, Target, Tid};

impl Armed {
    /// What it holds now, if that differs from the copy.
    fn new_bytes(&self, target: &dyn Target) -> Option<Vec<u8>> {
        current_bytes(target, &self.watched).ok().filter(|bytes| *bytes != self.bytes)
    }

    fn overlaps(&self, other: &Range<Address>) -> bool {
        other.start < self.watched.range.end && self.watched.range.start < other.end
    }
}

impl Process {
    /// The user's own assignment is not a change to report.
    pub fn refresh_watchpoints(&mut self) {
        for armed in &mut self.watchpoints.armed {
            armed.bytes = current_bytes(&self.tracee, &armed.watched).unwrap_or(std::mem::take(&mut armed.bytes));
        }
    }

    /// Reports the watchpoints that overlap `written`, or else all, whose values differ from before.
    pub fn on_write(&mut self, tid: Tid, written: Option<&[Range<Address>]>, rules: &mut Rules) {
        self.drop_returned_watchpoints(tid);
        self.drop_released_watchpoints(tid);
        let is_touched =
            |armed: &Armed| written.is_none_or(|written| written.iter().any(|range| armed.overlaps(range)));
        let mut causes = Vec::new();
        for armed in self.watchpoints.armed.iter_mut().filter(|armed| armed.is_enabled && is_touched(armed)) {
            let Some(bytes) = armed.new_bytes(&self.tracee) else { continue };
            let old = std::mem::replace(&mut armed.bytes, bytes);
            let members = rules.actionpoints.get(&armed.id).and_then(|it| it.enabled.threads_of(self.seat.id));
            let is_member = members.is_some_and(|members| {
                self.seat.number(tid).map_or(members.is_all(), |number| members.contains(number))
            });
            let context = self.seat.context(&self.tracee, tid, None);
            if is_member && let Some((path, old, new)) = context.change(&armed.watched, &old, &armed.bytes) {
                rules.count_hit(armed.id, self.seat.id);
                causes.push(Cause::Watchpoint { id: armed.id, path, old, new, language: context.language });
            }
        }
        if !causes.is_empty() {
            // The trap comes after the write, when the pc may already be on the next line.
            let shown = self.seat.view(&self.tracee, tid).stance_after_instruction();
            self.seat.threads.entry(tid).and_modify(|thread| thread.stance = shown);
        }
        for cause in causes {
            self.stop_for(tid, cause);
        }
    }

    /// Drops the locals that have changed because this thread has reused or freed their storage.
    fn drop_released_watchpoints(&mut self, tid: Tid) {
        let mut armed = std::mem::take(&mut self.watchpoints.armed);
        let before = armed.len();
        armed.retain(|it| !(it.holder.is_some() && it.new_bytes(&self.tracee).is_some() && self.is_released(it, tid)));
        self.watchpoints.armed = armed;
        if self.watchpoints.armed.len() != before {
            self.apply_watchpoints();
        }
    }

    /// Whether a local's storage has gone though its function is still active: a block's array, or one on the heap.
    fn is_released(&self, armed: &Armed, tid: Tid) -> bool {
        let Some(holder) = armed.holder.filter(|holder| holder.tid == tid) else { return false };
        let view = self.seat.view(&self.tracee, tid);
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
        if self.watchpoints.armed.iter().any(|armed| armed.is_enabled && armed.new_bytes(&self.tracee).is_some()) {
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
