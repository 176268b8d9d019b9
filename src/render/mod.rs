//! Text, JSON and HTML views of the session's data. Nothing here does I/O.

mod actions;
mod arrays;
pub mod browser;
mod causes;
mod charts;
mod comparison;
mod data;
mod diagnosis;
pub mod editor;
mod events;
mod findings;
mod going_back;
mod json_events;
#[cfg(test)]
mod json_reference;
mod labels;
mod markup;
mod numbers;
mod operations;
mod page;
pub mod part_classes;
mod parts;
mod printf;
mod profile;
mod profile_page;
mod queues;
mod report;
mod report_json;
mod response;
pub mod responses;
mod sarif;
mod stacks;
mod statistics;
mod status;
mod style;
mod text;
mod values;
mod wait_graph;

pub use actions::export_command;
pub use comparison::{Comparison, comparison_json, comparison_text};
pub use data::{ErrorKind, Problem};
pub use diagnosis::DiagnosisText;
pub use events::{events_text, focus_hint, log_line, mpi_calls_text};
pub use findings::{findings_text, last_seen, unchecked_line};
pub use going_back::{INTERRUPTED_GOING_BACK, going_back_note, going_back_warnings};
pub use json_events::{Event, Level};
#[cfg(test)]
pub use json_reference::json_reference;
pub use labels::Labels;
pub use numbers::Format;
pub use page::report_page;
pub use printf::Printf;
pub use profile::profile_text;
pub use profile_page::profile_page;
pub use report::{report_text, report_warnings};
pub use report_json::report_json;
pub use response::{Failures, ReplyHeader, Response, Verbosity};
pub use sarif::report_sarif;
pub use status::progress_detail;
pub use style::{numbered_line, program_lines, table, wrapped};
pub use text::Text;
#[cfg(any(test, fuzzing))]
pub use values::ValueStyle;
