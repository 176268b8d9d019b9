//! A live process under ptrace.
//!
//! The owner takes each wait status from the `Waiter`, gives it to `Tracee::absorb`, acts on the
//! event, and calls `Tracee::advance` until it returns `None`. Only `advance` resumes threads.

mod arrivals;
mod attach;
mod displaced;
mod events;
mod filters;
mod frozen;
mod kernel;
mod linux;
mod memory;
mod offspring;
mod resume;
mod signal_state;
mod single_step;
mod status;
mod system_calls;
mod threads;
mod timeouts;
mod tracee;
mod waiter;
mod watching;

pub use attach::TraceError;
pub use events::TraceeEvent;
pub use kernel::Kernel;
pub use linux::Linux;
pub use status::{Exit, Status};
pub use tracee::Tracee;
pub use waiter::Waiter;
pub use watching::{Mechanism, WatchId};
