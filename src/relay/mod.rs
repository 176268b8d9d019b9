//! The tree of nodes: links that notice silence, the door that nodes call at, and the hub that relays and merges.
//!
//! The session has a hub at the root, and each node has one, which is empty unless the node relays.

mod door;
mod hub;
mod link;

pub use door::{Door, call};
pub use hub::{Event, Hub};
pub use link::{Ending, Link};
