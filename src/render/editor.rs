//! The short texts of an editor's panes: the names of rows and frames, merged values, and why a row has stopped.

use indicatif::HumanCount;

use super::events::{event_line, failure};
use super::findings::findings_text;
use super::labels::Labels;
use super::values::ValueStyle;
use crate::actionpoints::ActionpointId;
use crate::checks::Findings;
use crate::debuginfo::Language;
use crate::inspect::{FrameInfo, InspectError, Value};
use crate::os::escape;
use crate::protocol::{Failure, TypedValue};
use crate::pt_set::{Classes, Mode, PtSet};
use crate::session::ProcessEvent;

pub const LABELS: Labels = Labels { mode: Mode::Multilevel, max_classes: 16 };

/// In characters.
const MAX_LABEL: usize = 40;
const MAX_CLASS_VALUE: usize = 60;
/// The classes that one line shows.
const MAX_CLASSES: usize = 8;

pub(super) fn cut(text: String, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}

/// A long one keeps its start, which tells it from the others.
pub fn label(set: &PtSet) -> String {
    let whole = LABELS.label(set);
    match whole.get(..MAX_LABEL).and_then(|start| start.rsplit_once(',')) {
        Some((start, _)) => format!("{start},...] ({} processes)", HumanCount(set.processes().len())),
        None => whole,
    }
}

/// `[1:3] relay ring.c:16`.
pub fn row_name(set: &PtSet, place: &FrameInfo) -> String {
    let line = place.line.as_ref().map(|line| format!(" {line}")).unwrap_or_default();
    escape(&format!("{} {}{line}", label(set), place.function)).into_owned()
}

/// An editor shows the file and the line itself, if it can open the source.
pub fn frame_name(frame: &FrameInfo, has_source: bool) -> String {
    let place = frame.line.as_ref().map(ToString::to_string).or(frame.module.as_deref().map(str::to_owned));
    let place = place.filter(|_| !has_source).map(|place| format!(" ({place})"));
    escape(&format!("{}{}", frame.function, place.unwrap_or_default())).into_owned()
}

pub fn value_line(value: &Value, language: Language) -> String {
    escape(&ValueStyle::plain(language).line(value)).into_owned()
}

/// The answers to a `print`. With `is_whole` they are as the prompt shows them, and otherwise on one line.
pub fn printed(answers: Vec<(PtSet, TypedValue)>, failures: Classes<InspectError>, is_whole: bool) -> String {
    let failed =
        |(set, error): (PtSet, InspectError)| (set, (Value::Unreadable(error.to_string()), Language::default()));
    let answers = answers.into_iter().map(|(set, it)| (set, (it.value, it.language)));
    let classes: Vec<_> = answers.chain(failures.into_sorted().into_iter().map(failed)).collect();
    let whole = |(value, language): &(Value, Language)| ValueStyle::plain(*language).text(value);
    match (&classes[..], is_whole) {
        ([(_, only)], true) => escape(whole(only).trim_start_matches('\n')).into_owned(),
        ([(_, (value, language))], false) => value_line(value, *language),
        (_, true) => escape(&LABELS.each(&classes, whole).to_string()).into_owned(),
        (_, false) => merged_line(classes.iter().map(|(set, (value, language))| (set, value, *language))),
    }
}

/// A failure that all share needs no label.
pub fn failure_lines(failures: Classes<InspectError>) -> String {
    failure_lines_among(failures, false)
}

pub fn failure_lines_among(failures: Classes<InspectError>, have_others_succeeded: bool) -> String {
    match &failures.into_sorted()[..] {
        [(_, only)] if !have_others_succeeded => escape(&only.to_string()).into_owned(),
        all => escape(&LABELS.each(all, InspectError::to_string).to_string()).into_owned(),
    }
}

/// What was found, and only failing that the line of the stop.
pub fn with_findings(stop: &str, findings: &Findings) -> String {
    let text = findings_text(findings, (LABELS, MAX_CLASSES), |_| None);
    if text.is_empty() { stop.to_owned() } else { escape(&text.to_string()).into_owned() }
}

/// `[0,2] 0 | [1,3] 1`.
pub fn merged_line<'a>(classes: impl ExactSizeIterator<Item = (&'a PtSet, &'a Value, Language)>) -> String {
    let rest = classes.len().checked_sub(MAX_CLASSES).filter(|&rest| rest > 0);
    let class =
        |(set, value, language)| format!("{} {}", label(set), cut(value_line(value, language), MAX_CLASS_VALUE));
    let shown = classes.take(MAX_CLASSES).map(class);
    Vec::from_iter(shown.chain(rest.map(|rest| format!("... {} more", HumanCount(rest as u64))))).join(" | ")
}

/// The line that the prompt shows for it. `watched` gives a watchpoint's expression.
pub fn stop_line(set: &PtSet, event: &ProcessEvent, watched: impl Fn(ActionpointId) -> String) -> String {
    escape(&format!("{} {}", label(set), event_line(event, watched))).into_owned()
}

/// `SIGSEGV`, `MPI_Abort` or `overflow`.
pub fn failure_name(what: &Failure) -> String {
    let text = failure(&what.fault.clone().into());
    escape(text.split(" (").next().unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_of_classes_make_a_short_line() {
        let even = PtSet::whole(&(0..5000).map(|half| 2 * half).collect());
        assert_eq!(label(&even), "[0,2,4,6,8,10,12,14,16,18,20,22,24,26,...] (5,000 processes)");
        let value = |rank: u32| Value::Integer { value: rank.into(), size: 4, signed: true };
        let classes: Vec<_> = (0..10_000).map(|rank| (PtSet::process(rank), value(rank))).collect();
        let line = |count| merged_line(classes[..count].iter().map(|(set, value)| (set, value, Language::C)));
        assert_eq!(line(2), "[0] 0 | [1] 1");
        assert!(line(8).ends_with("[7] 7") && line(10_000).ends_with("[7] 7 | ... 9,992 more"));
    }
}
