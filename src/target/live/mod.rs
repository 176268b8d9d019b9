//! A live process under ptrace.
//!
//! The owner takes each wait status from the `Waiter`, gives it to `Tracee::absorb`, acts on the
//! event, and calls `Tracee::advance` until it returns `None`. Only `advance` resumes threads.

mod arrivals;
mod attach;
mod displaced;
mod events;
mod filters;
mod memory;
mod offspring;
mod resume;
mod signal_state;
mod single_step;
mod sys;
mod system_calls;
mod threads;
mod timeouts;
mod tracee;
mod waiter;
mod watching;

pub use events::TraceeEvent;
pub use tracee::Tracee;
pub use waiter::{Exit, Status, Waiter};
pub use watching::{Mechanism, WatchId};
