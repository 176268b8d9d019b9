//! What hpd knows about MPI: how ranks start, what the recorder keeps in them, who waits for whom, traces and
//! recordings.

mod deadlock;
mod handles;
mod recorder;
pub mod replay;
mod start_up;
pub mod trace;

pub use deadlock::{Diagnosis, Finding, JobMpiState, Pending, STILL_ENOUGH, Slip, Stray, Version, Waiting};
pub use deadlock::{join_worlds, waits_on_itself};
pub use handles::mpi_objects;
pub use recorder::rank_state::{Activity, Gap, Kind, LockWait, Phase, RankMpiState, Record, Stillness};
pub use recorder::{
    CROWDED_VARIABLE, Installed, OpenMpLocks, PARENT_VARIABLE, Preload, RecorderActivity, Recording, SPAWN_VARIABLE,
    SYNC_VARIABLE, error_class, install_for_good, is_wrapped, live_handles, mpich_error, open_mpi_error,
    state_directory,
};
pub use start_up::{Offer, RankVariables};
