//! Traces: converting what the ranks wrote to open formats, reading those, and what can be learnt from them.

mod assembly;
mod causality;
mod convert;
mod directory;
mod functions;
mod in_flight;
#[path = "../../../shim/trace/layout.rs"]
mod layout;
mod location_totals;
mod matrix;
mod model;
mod otf1;
mod otf2;
mod output;
mod placement;
mod profile;
mod raw;
mod read_error;
mod replacement;
mod rules;

pub use directory::{Finished, Recording, Tracing, partial_trace};
pub use location_totals::RankTimes;
pub use matrix::Matrix;
pub use model::{Format, RegionKind};
pub use placement::{Placement, place};
pub use profile::{Profile, RegionRow, Trace};
