//! Stops running processes for a moment, to look at them. Neither the user nor a step in progress notices.

use std::time::{Duration, Instant};

use super::Agent;
use crate::protocol::Reply;
use crate::pt_set::{IdSet, ProcessId};

/// Only a thread in uninterruptible sleep takes this long. Its process then answers that it is running.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    No,
    Wanted,
    /// It stands still for no other reason.
    Holding,
}

/// A `Request::Pause` that has not been answered yet.
pub(super) struct Pausing {
    request: u64,
    awaited: Vec<ProcessId>,
    deadline: Instant,
}

impl Agent {
    pub(super) fn pause(&mut self, request: u64, processes: &IdSet) {
        let awaited = self.live_among(processes);
        for id in &awaited {
            let process = self.live.get_mut(id).filter(|process| process.has_program() && !process.is_at_rest());
            if let Some(process) = process {
                process.pause = Pause::Wanted;
                process.tracee.request_stop();
            }
        }
        self.pausing = Some(Pausing { request, awaited, deadline: Instant::now() + PATIENCE });
    }

    pub(super) fn answer_pause_if_due(&mut self) {
        let Some(Pausing { request, awaited, deadline }) = &mut self.pausing else { return };
        let is_there = |id: &mut ProcessId| self.live.get(id).is_none_or(|process| process.pause != Pause::Wanted);
        while awaited.pop_if(is_there).is_some() {}
        if awaited.is_empty() || Instant::now() >= *deadline {
            self.outbox.reply(*request, Reply::Pause(()));
            self.pausing = None;
        }
    }

    pub(super) fn unpause(&mut self) {
        let mut held = Vec::new();
        for (&id, process) in &mut self.live {
            if std::mem::replace(&mut process.pause, Pause::No) == Pause::Holding {
                process.tracee.request_resume();
                held.push(id);
            }
        }
        held.into_iter().for_each(|id| self.advance(id));
    }
}
