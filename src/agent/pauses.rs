//! Stops running processes for a moment, to look at them. Neither the user nor a step in progress notices.

use std::time::{Duration, Instant};

use super::Agent;
use super::run_state::Goal;
use crate::protocol::AgentReply;
use crate::pt_set::{IdSet, ProcessId};

/// Only a thread in uninterruptible sleep takes this long. Its process then answers that it is running.
const PATIENCE: Duration = Duration::from_secs(3);

/// An `AgentRequest::Pause` that has not been answered yet.
pub(super) struct PendingPause {
    request: u64,
    awaited: Vec<ProcessId>,
    deadline: Instant,
}

impl Agent {
    pub(super) fn pause(&mut self, request: u64, processes: &IdSet) {
        let mut awaited = Vec::new();
        for id in self.live_among(processes) {
            let process = self
                .live
                .get_mut(&id)
                .filter(|process| process.has_program() && !process.is_at_rest() && !process.is_calling());
            if let Some(process) = process {
                process.stop_to(Goal::Pause);
                awaited.push(id);
            }
        }
        self.pauses.push(PendingPause { request, awaited, deadline: Instant::now() + PATIENCE });
    }

    pub(super) fn answer_pauses_that_are_due(&mut self) {
        let is_there = |id: &mut ProcessId| {
            self.live.get(id).is_none_or(|process| matches!(process.run.goal(), Goal::Run | Goal::Paused))
        };
        let is_due = |pause: &mut PendingPause| {
            while pause.awaited.pop_if(is_there).is_some() {}
            pause.awaited.is_empty() || Instant::now() >= pause.deadline
        };
        for PendingPause { request, awaited, .. } in self.pauses.extract_if(.., is_due) {
            if let Some(process) = awaited.last() {
                tracing::debug!(request, %process, "a process did not pause in time");
            }
            self.outbox.reply(request, AgentReply::Pause(()));
        }
    }

    pub(super) fn unpause(&mut self) {
        let mut held = Vec::new();
        for (&id, process) in &mut self.live {
            if process.run.end_pause() && !process.is_calling() {
                process.run_on();
                held.push(id);
            }
        }
        held.into_iter().for_each(|id| self.advance(id));
    }
}
