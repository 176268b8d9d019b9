//! `catch fpe`: which floating-point traps are the user's doing.

use super::Process;
use crate::actionpoints::Reason;
use crate::agent::rules::Rules;
use crate::debuginfo::Origin;
use crate::inspect::Frame;
use crate::protocol::Cause;
use crate::target::arch::FloatTraps;
use crate::target::{Address, SignalInfo, Tid};

/// A call of the maths library that has been reported. It may trap several times for one result.
#[derive(Clone, Copy)]
pub(super) struct MathsCall {
    tid: Tid,
    return_address: Address,
}

impl Process {
    pub fn update_float_traps(&mut self, rules: &Rules) {
        self.tracee.set_float_traps(match rules.policy.traps_nan {
            true => FloatTraps::NanAndInfinity,
            false if self.heap.wants_traps() => FloatTraps::InvalidOperation,
            false => FloatTraps::None,
        });
    }

    pub fn on_nan_trap(&mut self, tid: Tid, info: SignalInfo, rules: &Rules) {
        if !rules.policy.traps_nan || self.maths_calls.iter().any(|call| call.tid == tid) {
            return;
        }
        let view = self.info.view(&self.tracee, tid);
        let is_maths = |frame: &Frame| frame.mapped.is_some_and(|mapped| mapped.file.is_maths_library());
        let is_users = |frame: &Frame| frame.mapped.is_some_and(|mapped| mapped.file.origin == Origin::User);
        let Some(caller) = view.frames().find(|frame| !is_maths(frame)).filter(is_users) else { return };
        drop(view);
        if caller.depth > 0 {
            self.maths_calls.push(MathsCall { tid, return_address: caller.pc });
            self.await_maths_returns();
        }
        self.stop_for(tid, Cause::signal(info));
    }

    /// Call when the thread is at `Reason::MathsCallEnds`, or has ended.
    pub fn end_maths_call(&mut self, tid: Tid) {
        if self.maths_calls.extract_if(.., |call| call.tid == tid).count() > 0 {
            self.await_maths_returns();
        }
    }

    fn await_maths_returns(&mut self) {
        let sites = self.maths_calls.iter().map(|call| (call.return_address, Reason::MathsCallEnds)).collect();
        self.set_sites(|reason| *reason == Reason::MathsCallEnds, sites);
    }
}
