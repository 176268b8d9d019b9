//! The tree of nodes: links that notice silence, the listener that nodes call at, and the hub that relays and merges.
//!
//! The session has a hub at the root, and each node has one, which is empty unless the node relays.

mod events;
mod hub;
mod link;
mod listener;

pub use events::HubEvent;
pub use hub::Hub;
pub use link::{Ending, Link};
pub use listener::{NodeListener, call};
