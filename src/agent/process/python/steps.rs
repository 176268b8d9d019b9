//! The part of a step that is in Python, where it waits for events of the interpreter and not at addresses.

use std::ops::RangeInclusive;
use std::path::Path;

use crate::actionpoints::python::arrival;
use crate::debuginfo::python::Outline;
use crate::debuginfo::{Location, SourceLine, Term};
use crate::inspect::StopPosition;
use crate::inspect::python::{EventFilter, EventKind, Python, PythonFrame, TraceEvent};
use crate::protocol::StepKind;

#[derive(Default)]
pub(in crate::agent::process) struct PythonStep {
    /// The frame that steps, and the lines that it may pass through.
    frame: Option<(u64, RangeInclusive<u32>)>,
    /// Any line of the user's own in another frame ends the step.
    pub enters: bool,
    /// That of `until`.
    pub destination: Option<Location>,
}

/// The lines of the statement that a frame is in.
fn statement_of(frame: &PythonFrame) -> RangeInclusive<u32> {
    let outline = Outline::read(Path::new(&*frame.file));
    let lines = outline.as_ref().and_then(|outline| Some(outline.statement_from(frame.line)?.lines.clone()));
    lines.filter(|lines| lines.contains(&frame.line)).unwrap_or(frame.line..=frame.line)
}

impl PythonStep {
    /// `frame` is `None` while the step is in compiled code.
    pub fn plan(&mut self, frame: Option<&PythonFrame>, kind: &StepKind) {
        let passed = |frame| match kind {
            StepKind::Finish => 0..=u32::MAX,
            StepKind::Forward => 0..=*statement_of(frame).end(),
            _ => statement_of(frame),
        };
        self.frame = frame.map(|frame| (frame.address, passed(frame)));
    }

    pub fn is_in_python(&self) -> bool {
        self.frame.is_some()
    }

    pub fn wants_events(&self) -> bool {
        self.frame.is_some() || self.enters || self.destination.is_some()
    }

    /// For line events and for returns. `is_own` holds for each line of the user's in the stepping thread.
    pub(super) fn terms(&self, filter: EventFilter, is_own: Term) -> [Term; 2] {
        let elsewhere = if self.enters { is_own } else { 0.into() };
        let Some((frame, lines)) = &self.frame else { return [elsewhere, 0.into()] };
        [filter.is_in_frame(*frame).choose(filter.is_within(lines).negated(), elsewhere), filter.is_in_frame(*frame)]
    }

    pub fn has_returned(&self, event: &TraceEvent) -> bool {
        event.kind == EventKind::Return && self.frame.as_ref().is_some_and(|(frame, _)| *frame == event.frame.address)
    }

    /// How the thread is shown if the step ends at this event.
    pub fn ends_at(&self, event: &TraceEvent, python: &Python<'_>) -> Option<StopPosition> {
        let frame = &event.frame;
        let is_next = match &self.frame {
            _ if event.kind != EventKind::Line || frame.is_expression() => false,
            Some((address, lines)) if *address == frame.address => !lines.contains(&frame.line),
            _ => self.enters && frame.is_own(),
        };
        let arrived =
            || arrival(self.destination.as_ref()?, event, Outline::read(Path::new(&*frame.file)).as_deref(), python);
        let line = is_next.then(|| *statement_of(frame).start()).or_else(arrived)?;
        Some(StopPosition::new(0, Some(SourceLine { path: frame.file.clone(), line })))
    }
}
