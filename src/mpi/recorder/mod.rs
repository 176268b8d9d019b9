//! hpd's side of the recorder, the library that it preloads into each rank: installing it, and reading its tables.

#[expect(dead_code, reason = "the recorder has the rest in use")]
#[path = "../../../shim/abi.rs"]
pub(super) mod abi;
#[expect(dead_code, reason = "the recorder has the rest in use")]
#[path = "../../../shim/calls/mod.rs"]
pub(super) mod calls;
mod eager_limit;
mod errors;
mod handles;
mod install;
#[path = "../../../shim/layout.rs"]
pub(super) mod layout;
mod leaks;
pub(super) mod rank_state;
mod reader;
mod saved_memory;
mod thread_reader;

pub use errors::{error_class, mpich_error, open_mpi_error};
pub(super) use handles::RecordedHandles;
pub use install::{CROWDED_VARIABLE, Installed, PARENT_VARIABLE, Preload, SPAWN_VARIABLE, SYNC_VARIABLE};
pub use install::{install_for_good, state_directory};
pub use leaks::live_handles;
pub use reader::{RecorderActivity, Recording};
pub use thread_reader::OpenMpLocks;
pub(super) use thread_reader::Passed;

/// Whether the recorder stands in front of the C function with this name.
pub fn is_wrapped(name: &str) -> bool {
    calls::named(name).is_some_and(|call| !matches!(call.role, calls::Role::Unwrapped))
}
