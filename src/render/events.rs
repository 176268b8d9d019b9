//! One line for each thing that happens to a set of processes.

use super::values::ValueStyle;
use crate::actionpoints::ActionpointId;
use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::protocol::{Cause, Failure, Fault};
use crate::session::ProcessEvent;
use crate::target::live::Exit;

/// `in main at ring.c:30`.
pub(super) fn place(frame: &FrameInfo) -> String {
    match (&frame.line, &frame.module) {
        (Some(line), _) => format!("in {} at {line}", frame.function),
        (None, Some(module)) => format!("in {} of {module}", frame.function),
        (None, None) => "at an unknown place".to_owned(),
    }
}

/// `watched` gives a watchpoint's expression.
pub fn happening(happening: &ProcessEvent, watched: impl Fn(ActionpointId) -> String) -> String {
    let stop = match happening {
        ProcessEvent::Forked { child, pid } => return format!("forked process {child} (pid {pid})"),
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
        Cause::Barrier(id) => format!("barrier {id} {place}"),
        Cause::BadCondition(id, why) => format!("breakpoint {id} {place}, where its condition failed: {why}"),
        Cause::Watchpoint { id, path, old, new, language } => {
            let [old, new] = [old, new].map(|value| ValueStyle::plain(*language).line(value));
            format!("watchpoint {id} on {}: {old} -> {new} {place}", watched_part(&watched(*id), path))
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
    };
    failure.message.as_ref().or(detail.as_ref()).map_or_else(|| what.clone(), |detail| format!("{what} ({detail})"))
}

/// `a[5]` when element 5 of `a` or of `a[0:9]` changed.
fn watched_part(expression: &str, path: &str) -> String {
    let is_sliced = |open: &usize| expression[*open..].contains(':') && path.starts_with(['[', '(']);
    match expression.rfind(['[', '(']).filter(is_sliced) {
        Some(open) => format!("{}{path}", &expression[..open]),
        None if expression.starts_with('*') && !path.is_empty() => format!("({expression}){path}"),
        None => format!("{expression}{path}"),
    }
}

/// The line to show under an event.
pub fn source_of(happening: &ProcessEvent) -> Option<&SourceLine> {
    match happening {
        ProcessEvent::Stopped(stop) => stop.frame.line.as_ref(),
        ProcessEvent::BarrierSatisfied(_, frame) => frame.line.as_ref(),
        _ => None,
    }
}
