//! What hpd knows about MPI: how ranks start, what the recorder keeps in them, and who waits for whom.

mod causes;
mod collectives;
mod diagnosis;
mod eager_limit;
mod errors;
#[path = "../../shim/layout.rs"]
mod layout;
mod matching;
mod reader;
mod recorder;
mod start_up;
mod survey;
#[cfg(test)]
mod tests;
mod waits;

pub use causes::{Finding, Slip};
pub use collectives::Version;
pub use diagnosis::{Diagnosis, Pending, Waiting};
pub use errors::{mpich_error, open_mpi_error};
pub use matching::Stray;
pub use reader::{Progress, Recording};
pub use recorder::{CROWDED_VARIABLE, Installed, RECORDER_IMAGE, SYNC_VARIABLE, recorder_file_name, state_directory};
pub use start_up::{Offer, RankVariables};
pub use survey::{Activity, Gap, Kind, Phase, Stillness, Survey};
pub use waits::{Job, STILL_ENOUGH};
