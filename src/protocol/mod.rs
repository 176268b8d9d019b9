//! The messages between hpd's processes, and their framing. Both ends are always the same build.

mod callers;
pub mod console;
mod framing;
pub mod kept;
mod merging;
mod messages;
pub mod network;
pub mod secure;
mod socket;
pub mod stub;

pub use callers::serve_callers;
pub use framing::{forward, receive, send};
pub use merging::{Merged, Scales};
pub use messages::*;
pub use socket::{
    connect, detached_helper, helper, helper_with, host_name, inherited_link, is_own_user, listen, own_command,
    raise_file_limit, receive_streams, send_streams,
};
