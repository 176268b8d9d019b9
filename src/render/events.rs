//! One line for each thing that happens to a set of processes.

use super::labels::Labels;
use super::parts::part_name;
use super::printf::Printf;
use super::text::Text;
use super::values::ValueStyle;
use crate::actionpoints::ActionpointId;
use crate::debuginfo::{Language, SourceLine};
use crate::inspect::{FrameInfo, InspectError, MpiCall, Value};
use crate::protocol::{Cause, Failure, Fault};
use crate::pt_set::{Classes, PtSet, ThreadId};
use crate::session::ProcessEvent;
use crate::target::live::Exit;

/// `in main at ring.c:30`.
pub(super) fn place(frame: &FrameInfo) -> String {
    match (&frame.line, &frame.module) {
        (Some(line), _) => format!("in {} at {line}", frame.function),
        (None, Some(module)) => format!("in {} of {module}", frame.function),
        (None, None) if *frame == FrameInfo::idle_worker() => format!("as an {}", frame.function),
        (None, None) => "at an unknown place".to_owned(),
    }
}

/// `watched` gives a watchpoint's expression.
pub(super) fn event_line(event: &ProcessEvent, watched: impl Fn(ActionpointId) -> String) -> String {
    let stop = match event {
        ProcessEvent::Forked { child, pid } => return format!("forked process {child} (pid {pid})"),
        ProcessEvent::Spawned(path) => return format!("spawned, and runs {}", path.display()),
        ProcessEvent::Replaced(path) => return format!("now runs {}", path.display()),
        ProcessEvent::BarrierSatisfied(id, frame) => return format!("barrier {id} satisfied {}", place(frame)),
        ProcessEvent::StoppedAlong(frame) => return format!("stopped {}", place(frame)),
        ProcessEvent::Exited(Exit::Status(status)) => return format!("exited with status {status}"),
        ProcessEvent::Exited(Exit::Killed(signal)) => return format!("killed by {signal}"),
        ProcessEvent::Killed => return "killed".to_owned(),
        ProcessEvent::Detached => return "detached".to_owned(),
        ProcessEvent::Rejoined => return "is back in reach".to_owned(),
        ProcessEvent::Stopped(stop) => stop,
    };
    let place = place(&stop.frame);
    match &stop.cause {
        Cause::Halted => format!("halted {place}"),
        Cause::Breakpoints(ids) => {
            format!("{} {place}", ids.iter().map(|id| format!("breakpoint {id}")).collect::<Vec<_>>().join(", "))
        }
        Cause::Barrier(id) | Cause::ThreadBarrier { id, .. } => format!("barrier {id} {place}"),
        Cause::BadCondition(id, why) => {
            let kind = if watched(*id).is_empty() { "breakpoint" } else { "watchpoint" };
            format!("{kind} {id} {place}, where its condition failed: {why}")
        }
        Cause::Read { id, value, language } => {
            format!("watchpoint {id} on {}: read {} {place}", watched(*id), ValueStyle::plain(*language).line(value))
        }
        Cause::Thrown(id, what) => {
            format!("breakpoint {id} {place}, which throws {}", what.as_deref().unwrap_or("again"))
        }
        Cause::SteppedInstruction(next) => format!("stepped {place}, to {next}"),
        Cause::Watchpoint { id, path, old, new, language } => {
            let [old, new] = [old, new].map(|value| ValueStyle::plain(*language).line(value));
            format!("watchpoint {id} on {}: {old} -> {new} {place}", part_name(&watched(*id), path))
        }
        Cause::Stepped => format!("stepped {place}"),
        Cause::Returned { from, value: Some((value, language)) } => {
            format!("{from} returned {} {place}", ValueStyle::plain(*language).line(value))
        }
        Cause::Returned { from, value: None } => format!("{from} returned {place}"),
        Cause::Failed(what) => format!("{} {place}", failure(what)),
    }
}

pub(super) fn failure(failure: &Failure) -> String {
    let (what, detail) = match &failure.fault {
        Fault::Signal(info) => (info.signal.to_string(), info.explanation()),
        Fault::Abort(code) => ("MPI_Abort".to_owned(), Some(format!("code {code}"))),
        Fault::MpiError(call) => (format!("fatal error in {}", call.as_deref().unwrap_or("MPI")), None),
        Fault::FortranError(_) => ("Fortran run-time error".to_owned(), None),
        Fault::Finding(kind) => (kind.to_string(), None),
        Fault::Exception(class) => (format!("uncaught {class}"), None),
        Fault::Sanitizer(name) => (format!("report of {name}"), None),
        Fault::LeftRecording => ("left the recording".to_owned(), None),
        Fault::EndOfRecording => ("came to the end of the recording".to_owned(), None),
    };
    failure.message.as_ref().or(detail.as_ref()).map_or_else(|| what.clone(), |detail| format!("{what} ({detail})"))
}

/// The line to show under an event.
fn source_of(event: &ProcessEvent) -> Option<&SourceLine> {
    match event {
        // The finding has just shown it.
        ProcessEvent::Stopped(stop) if stop.cause.failure().is_some_and(|it| matches!(it.fault, Fault::Finding(_))) => {
            None
        }
        ProcessEvent::Stopped(stop) => stop.frame.line.as_ref(),
        ProcessEvent::BarrierSatisfied(_, frame) => frame.line.as_ref(),
        _ => None,
    }
}

/// `source` gives the line to show under an event. Neighbours with the same one show it after the last.
pub fn events_text(
    events: &[(PtSet, ProcessEvent)],
    labels: Labels,
    watched: impl Fn(ActionpointId) -> String,
    mut source: impl FnMut(&SourceLine) -> Option<String>,
) -> Text {
    let mut lines = Vec::new();
    for alike in events.chunk_by(|a, b| std::mem::discriminant(&a.1) == std::mem::discriminant(&b.1)) {
        let mut texts = Classes::default();
        for (index, (set, event)) in alike.iter().enumerate() {
            let source = source_of(event).filter(|_| index < labels.max_classes).and_then(&mut source);
            texts.add_set(set, (event_line(event, &watched), source.unwrap_or_default()));
        }
        let mut shown = texts.into_sorted();
        let rest = labels.cut(&mut shown, |_| String::new());
        for neighbours in shown.chunk_by(|(_, (_, a)), (_, (_, b))| a == b) {
            lines.extend(neighbours.iter().map(|(set, (text, _))| labels.one(set, text)));
            lines.extend(neighbours.first().map(|(_, (_, source))| Text::from(source.as_str())));
        }
        lines.push(rest);
    }
    Text::lines(lines)
}

/// The calls that stopped threads are in, with their arguments. `where -args` has room for more of them.
pub fn mpi_calls_text(calls: &[(PtSet, MpiCall)], labels: Labels) -> Text {
    const MOST: usize = 4;
    let line = |MpiCall { name, arguments }: &MpiCall| {
        let argument = |(name, value): &(String, Value)| match value {
            Value::Array { axes, .. } if axes.iter().any(|axis| axis.count > 2) => format!("{name} = ..."),
            value => format!("{name} = {}", ValueStyle::plain(Language::C).line(value)),
        };
        format!("in {name}({})", arguments.iter().map(argument).collect::<Vec<_>>().join(", "))
    };
    let mut shown = Labels::texts(calls, line).into_sorted();
    let rest = shown.split_off(MOST.min(shown.len()));
    let others = labels.short(&PtSet::union_of(&rest.iter().map(|(set, _)| set).collect::<Vec<_>>()));
    let rest = (!rest.is_empty()).then(|| format!("... where -args shows the calls of {others}").into());
    Text::lines(shown.iter().map(|(set, call)| labels.one(set, call)).chain(rest))
}

/// For a thread other than the first that has failed. Its stack would come after those of all with lower numbers.
pub fn focus_hint(events: &[(PtSet, ProcessEvent)], labels: Labels) -> Option<String> {
    let failed_worker = |(set, event): &(PtSet, ProcessEvent)| -> Option<ThreadId> {
        let has_failed = matches!(event, ProcessEvent::Stopped(stop) if stop.cause.failure().is_some());
        set.first().filter(|first| has_failed && first.thread > 0)
    };
    let thread = events.iter().find_map(failed_worker)?;
    Some(format!("`focus {}` aims further commands at that thread alone", labels.label(&thread.into())))
}

/// What an actionpoint with `-log` says.
pub fn log_line(
    id: ActionpointId,
    (expression, printf): (&str, Option<&str>),
    value: &Result<Value, InspectError>,
    language: Language,
) -> String {
    match (value, printf.and_then(|format| Printf::parse(format).ok())) {
        (Ok(value), Some((format, _))) => format.apply(value, language),
        (Ok(list @ Value::List(_)), None) => format!("log {id}: {}", ValueStyle::plain(language).line(list)),
        (Ok(value), None) => format!("log {id}: {expression} = {}", ValueStyle::plain(language).line(value)),
        (Err(error), _) => format!("log {id}: {expression} = <{error}>"),
    }
}
