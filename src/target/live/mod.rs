//! A live process under ptrace.
//!
//! The owner takes each wait status from the `Waiter`, gives it to `Tracee::absorb`, acts on the
//! event, and calls `Tracee::advance` until it returns `None`. Only `advance` resumes threads.

#[cfg(test)]
pub mod fake;
mod kernel;
mod linux;
mod status;
mod tracee;
mod waiter;

pub use kernel::Kernel;
pub use linux::Linux;
pub use status::{Exit, Status};
pub use tracee::{Mechanism, TraceError, Tracee, TraceeEvent, WatchId};
pub use waiter::Waiter;
