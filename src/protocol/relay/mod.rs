//! The tree of nodes: links that notice silence, the door that nodes call at, and the hub that relays and merges.
//!
//! The session has a hub at the root, and each node has one, which is empty unless the node relays.

mod hub;
mod link;
mod listener;

pub use hub::{Event, Hub};
pub use link::{Ending, Link};
pub use listener::{Door, call};
