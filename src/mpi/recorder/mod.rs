//! hpd's side of the recorder, the library that it preloads into each rank: installing it, and reading its tables.

mod eager_limit;
mod errors;
mod install;
#[path = "../../../shim/layout.rs"]
pub(super) mod layout;
pub(super) mod rank_state;
mod reader;

pub use errors::{mpich_error, open_mpi_error};
pub use install::{CROWDED_VARIABLE, Installed, RECORDER_IMAGE, SYNC_VARIABLE, recorder_file_name, state_directory};
pub use reader::{RecorderActivity, Recording};
