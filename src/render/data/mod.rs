//! The parts that replies and events share in `--format json`.
//!
//! The comments on these types and their fields become docs/json.md. A field may be added, and never renamed.

mod diagnosis;
mod findings;
mod places;
mod problem;
mod value;

use serde::Serialize;

pub(super) use diagnosis::{Diagnosis, Message, Operation};
pub(super) use findings::Finding;
pub(super) use places::{Frame, Line, Set};
pub use problem::{ErrorKind, Problem};
pub(super) use value::{Datum, ValueBudget, Variable};

/// One line, in which nothing can act on a terminal or be taken for a line's end.
pub(super) fn json_line(object: &impl Serialize) -> Vec<u8> {
    let is_risky = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // Serializing fails only for a map whose keys are not strings, and these types have none.
    let text = serde_json::to_string(object).unwrap_or_default();
    if text.is_ascii() && !text.contains('\x7f') {
        return (text + "\n").into_bytes();
    }
    let mut line = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        if is_risky(c) { line += &format!("\\u{:04x}", u32::from(c)) } else { line.push(c) }
    }
    (line + "\n").into_bytes()
}
