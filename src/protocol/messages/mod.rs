//! Between the session and an agent.

mod notices;
mod replies;
mod requests;

pub use notices::*;
pub use replies::*;
pub use requests::*;
use serde::{Deserialize, Serialize};

/// One start of one launcher.
pub type LaunchId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// The reply carries the same number.
    Request(u64, Request),
    /// This many bytes of program output have been shown, so more may be sent.
    Shown(usize),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromAgent {
    Reply(u64, Reply),
    Notice(Notice),
}
