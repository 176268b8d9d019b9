//! What every front end uses: typed requests, their replies, a stream of events, and a way to cancel.
//!
//! Several clients may be connected, each on a thread of its own. One of those that wait runs the event loop for all,
//! so a lone client pays for no switch of threads.
//! Requests, replies and events are plain data, and none of them is text for the user to read.

mod client;
mod event_loop;
mod inspection;
mod mailbox;
mod messages;
mod remote;
pub mod requests;
#[cfg(test)]
mod tests;

pub use client::{Client, ClientHandle, Connector, Ticket};
pub use inspection::{Inspect, Replies};
pub use messages::ServiceEvent;
pub use remote::{CLIENT_STACK, RemoteClient};
pub use requests::Call;

pub use crate::session::{
    BUILT_IN_SETS, Error, Explanation, FailureStop, JobOptions, JobSpec, OWN_FAILURE, Overview, ProcessEvent,
    ReadProgress, Report, RunOptions, SessionEvent, Verdict, WaitEnd, prepare_snapshot,
};
