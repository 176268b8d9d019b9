//! `-count` over several nodes. Only the session sees every arrival, so the process waits while it is asked.

use super::Agent;
use super::outbox::Outbox;
use super::process::Process;
use crate::actionpoints::ActionpointId;
use crate::inspect::StopPosition;
use crate::protocol::{Cause, Notice};
use crate::pt_set::ProcessId;
use crate::target::Tid;

pub(super) type Arrival = (Tid, ActionpointId, StopPosition);

impl Process {
    pub fn await_verdict(&mut self, arrival: Arrival, outbox: &mut Outbox) {
        outbox.post(Notice::Counted { process: self.info.id, id: arrival.1 });
        self.undecided.push_back(arrival);
        self.tracee.request_stop();
    }
}

impl Agent {
    /// Verdicts come in the order of the arrivals.
    pub(super) fn on_verdict(&mut self, id: ProcessId, fires: bool) {
        let Some(process) = self.live.get_mut(&id) else { return };
        let Some((tid, actionpoint, position)) = process.undecided.pop_front() else { return };
        if fires
            && process.info.threads.contains_key(&tid)
            && !process.log(tid, actionpoint, &position, &self.rules, &mut self.outbox)
        {
            process.causes.retain(|(thread, cause)| *thread != tid || *cause != Cause::Stepped);
            process.causes.push((tid, Cause::Breakpoints(vec![actionpoint])));
            process.info.threads.entry(tid).and_modify(|thread| thread.position = position);
        }
        if process.tracee.is_stopped() {
            self.on_stopped(id);
        }
        self.advance(id);
    }
}
