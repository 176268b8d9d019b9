//! Between the session and an agent.

mod going_back;
mod notices;
pub mod queries;
mod replies;
mod requests;
mod settings;
mod table;

pub use going_back::*;
pub use notices::*;
pub use queries::{Answer, Answers, CallOutcomes, CallTask, Query, Question, Respond};
pub use replies::*;
pub use requests::*;
use serde::{Deserialize, Serialize};
pub use settings::*;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// The reply carries the same number.
    Request(u64, AgentRequest),
    /// This many bytes of program output have been shown, so more may be sent.
    Shown(usize),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromAgent {
    Reply(u64, AgentReply),
    Notice(Notice),
}
