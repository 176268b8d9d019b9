//! hpd's side of the replayer: recordings on disk, what a rank is told about them, and the values that two runs are
//! compared by.

mod directory;
#[path = "../../../shim/replay/elements.rs"]
mod elements;
mod error;
#[path = "../../../shim/replay/layout.rs"]
pub mod layout;
mod manifest;
mod multisets;
mod rank_files;
mod settings;
mod values;

use std::format;
use std::string::String;

pub use directory::{Draft, Recorded, latest, scratch_directory};
pub use error::RecordingError;
pub use manifest::Manifest;
pub use multisets::first_unmatched;
pub use settings::{Mode, Replay, Side, ValueComparison, WatchedLine};
pub use values::{Difference, Operand, Subject, ValueFile};
