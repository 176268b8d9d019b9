//! Process/thread sets: their syntax, algebra and labels, and answers grouped by set.

mod classes;
mod ids;
mod label;
mod set;
mod syntax;
#[cfg(test)]
mod tests;

pub use classes::Classes;
pub use ids::{ANY, IdSet, ProcessId};
pub use set::{PtSet, ThreadId};
pub use syntax::{Mode, SetBody, SetExpr, is_set_name};
