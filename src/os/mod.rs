//! What hpd needs of the operating system: its own processes, sockets, files, worker threads, the log and panics.

mod escape;
mod host;
mod id_type;
pub mod log;
mod page_size;
pub mod panic;
mod replace;
mod scheduling;
mod socket;
#[cfg(test)]
pub mod stored_names;
pub mod text;
pub mod workers;

pub use escape::{escape, escape_markup};
pub use host::host_name;
pub(crate) use id_type::id_type;
pub use log::OrLog;
pub use page_size::page_size;
pub use replace::{Draft, check_replaceable, replace_file};
pub use scheduling::ask_for_quick_wakeups;
pub use socket::{
    connect, detached, detached_helper, helper, helper_with, inherited_link, is_own_user, listen, own_command,
    raise_file_limit, receive_streams, send_streams,
};
