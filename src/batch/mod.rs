//! The embedded batch system: a server, a scheduler, a resource monitor, and a MOM for each running job.
//!
//! The server and the MOMs share nothing but the spool, so either can be killed at any moment.

pub mod commands;
pub mod gram;
mod job;
mod logs;
pub mod mom;
mod monitor;
mod scheduler;
pub mod server;
mod spool;

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
