//! The HPD command language, and the job process that runs it.

mod after_stops;
mod aliases;
mod answers;
mod backlog;
mod check;
mod command;
mod comparing;
mod completion;
mod console;
mod displays;
mod failure;
mod front;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gdb_habits;
mod gdb_spellings;
mod grammar;
mod help;
mod history;
mod interpreter;
mod interrupt;
mod job_process;
mod kept_input;
mod line;
mod list_position;
mod location;
mod logs;
mod page;
mod piece;
mod recording;
#[cfg(test)]
mod reference;
mod screen;
mod settings;
mod shell;
mod table;
mod tracing;
mod verbs;

pub use check::Check;
pub use comparing::Compare;
pub use job_process::{Startup, run_job_process, start_page_shell};
pub use recording::Record;

pub use line::script_lines;
pub use location::parse as parse_location;
pub use page::{OpenPages, PageServer};
pub use table::{command_word, summaries};
