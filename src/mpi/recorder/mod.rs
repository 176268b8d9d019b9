//! hpd's side of the recorder, the library that it preloads into each rank: installing it, and reading its tables.

#[expect(dead_code, reason = "the recorder has the rest in use")]
#[path = "../../../shim/abi.rs"]
pub(super) mod abi;
mod eager_limit;
mod errors;
mod handles;
mod install;
#[path = "../../../shim/layout.rs"]
pub(super) mod layout;
pub(super) mod rank_state;
mod reader;

pub use errors::{mpich_error, open_mpi_error};
pub(super) use handles::RecordedHandles;
pub use install::{CROWDED_VARIABLE, Installed, RECORDER_IMAGE, SYNC_VARIABLE, recorder_file_name, state_directory};
pub use reader::{RecorderActivity, Recording};
