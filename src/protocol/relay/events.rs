//! What the threads of links and listeners tell a hub.

use std::sync::Arc;

use super::link::Ending;
use crate::protocol::network::Up;
use crate::protocol::secure::Channel;

pub(super) type ChildId = u64;

/// The hub's threads hand these to its owner, which gives them to `Hub::on_event`.
pub enum HubEvent {
    Called(Box<Channel>),
    /// A node has the key, but cannot be let in.
    Refused(String),
    Child(ChildId, Result<Up, Ending>),
}

pub type Deliver = Arc<dyn Fn(HubEvent) + Send + Sync>;
