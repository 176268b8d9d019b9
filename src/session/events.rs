//! What the session tells its clients. Process events wait a moment, so that ranks that do the same are told once.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Session;
use super::explanation::Explanation;
use super::run_state::ProcessEvent;
use crate::actionpoints::{Actionpoint, ActionpointId};
use crate::checks::Findings;
use crate::debuginfo::Language;
use crate::inspect::{InspectError, Value};
use crate::protocol::network::NodeId;
use crate::protocol::{LastSeen, Stream};
use crate::pt_set::{Classes, IdSet, ProcessId, PtSet};

/// While ranks are running, process events wait for this much quiet, but never longer than `LONGEST_HOLD`.
const QUIET: Duration = Duration::from_millis(200);
const LONGEST_HOLD: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SessionEvent {
    /// Merged over the ranks to which they happened at about the same time.
    Processes(Vec<(PtSet, ProcessEvent)>),
    /// These processes are about to start, and any earlier run of theirs is over.
    Starting(IdSet),
    /// It was added or changed; or deleted, if its trigger set is empty. This comes before its first hit.
    Actionpoint(Box<Actionpoint>),
    /// Whole lines of the program's own.
    Output {
        process: ProcessId,
        stream: Stream,
        lines: Vec<u8>,
    },
    Logged {
        set: PtSet,
        id: ActionpointId,
        expression: String,
        printf: Option<String>,
        value: Result<Value, InspectError>,
        language: Language,
    },
    /// The job seems to hang, but that is not proven, so the wait goes on. It is told once.
    ProbableHang(Vec<Explanation>),
    /// Every rank has been blocked or polling in vain for a long time.
    Stall(Vec<Explanation>),
    /// What is new among the findings. It comes before the stop that an error causes.
    Findings(Box<Findings>),
    /// About the first rank to be killed.
    LastSeen(ProcessId, LastSeen),
    /// A line from a launcher or a wrapper.
    Launcher(String),
    /// The batch system is ending a job that runs unattended, so little time is left to report on it.
    BatchJobEnding,
    Warning(String),
    Error(String),
}

/// Given back to `Session::acknowledge` once the events before it have been read. Only then does more output come.
#[derive(Clone, Copy, Debug)]
pub enum Receipt {
    Local { bytes: usize },
    Node { node: NodeId, notices: u64 },
}

pub enum Outgoing {
    Event(SessionEvent),
    Receipt(Receipt),
}

#[derive(Default)]
pub(super) struct EventQueue {
    pub ready: Vec<Outgoing>,
    held: Classes<ProcessEvent>,
    held_findings: Findings,
    /// When the first and the last of the held events came.
    times: Option<(Instant, Instant)>,
    pub has_told_error: bool,
}

impl EventQueue {
    pub fn hold(&mut self, set: &PtSet, event: ProcessEvent) {
        if !set.is_empty() {
            self.held.add_set(set, event);
            self.note_held();
        }
    }

    pub fn hold_findings(&mut self, news: Findings) {
        if !news.is_empty() {
            self.held_findings.merge(news);
            self.note_held();
        }
    }

    fn note_held(&mut self) {
        self.times = Some((self.times.map_or_else(Instant::now, |times| times.0), Instant::now()));
    }

    /// When the held events must be told.
    pub fn due(&self) -> Option<Instant> {
        self.times.map(|(first, last)| (last + QUIET).min(first + LONGEST_HOLD))
    }

    /// The processes that have a held event.
    pub fn untold(&self) -> IdSet {
        self.held.members().processes()
    }
}

impl Session {
    pub(super) fn announce(&mut self, event: SessionEvent) {
        // The runs on the way back only repeat what has been told.
        if self.going_back.is_some() && !matches!(event, SessionEvent::Actionpoint(_) | SessionEvent::Error(_)) {
            return;
        }
        if let SessionEvent::Error(message) = &event {
            tracing::warn!("{message}");
            self.events.has_told_error = true;
        }
        self.events.ready.push(Outgoing::Event(event));
    }

    pub(super) fn warn(&mut self, message: String) {
        tracing::info!("{message}");
        self.announce(SessionEvent::Warning(message));
    }

    /// Tells the held events now.
    pub fn flush_events(&mut self) {
        if self.events.times.take().is_some() {
            let findings = std::mem::take(&mut self.events.held_findings);
            if !findings.is_empty() {
                self.announce(SessionEvent::Findings(findings.into()));
            }
            let mut events = std::mem::take(&mut self.events.held).into_sorted();
            events.sort_by_key(|(set, event)| (event.order(), set.first()));
            if !events.is_empty() {
                self.announce(SessionEvent::Processes(events));
            }
        }
    }

    pub fn take_outgoing(&mut self) -> Vec<Outgoing> {
        std::mem::take(&mut self.events.ready)
    }
}
