//! The state of every process and thread, and the decisions that follow from a stop or an exit.
//!
//! Nothing here does I/O or reads a clock, so a race is a test that gives the transitions in the bad order.

mod coordinator;
mod partition;
mod process_event;
mod table;
#[cfg(test)]
mod tests;
mod transition;

pub use coordinator::{Coordinator, Definitions, FailureStop};
pub use process_event::ProcessEvent;
pub use table::{ProcessTable, StopReason};
pub use transition::{Decision, Transition};
