//! The messages between hpd's processes, and their framing. Both ends are always the same build.

mod callers;
pub mod console;
mod framing;
pub mod kept;
mod merging;
mod messages;
pub mod network;
pub mod relay;
pub mod secure;
pub mod stub;

pub use callers::serve_callers;
pub use framing::{forward, receive, send};
pub use merging::{Merged, ReplyBudget};
pub use messages::*;
