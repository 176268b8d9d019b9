//! The wait-for analysis: from each rank's MPI state to who waits for whom, and why.

mod causes;
mod collectives;
mod diagnosis;
mod matching;
#[cfg(test)]
mod tests;
mod waits;

pub use causes::{Finding, Slip};
pub use collectives::Version;
pub use diagnosis::{Diagnosis, Pending, Waiting};
pub use matching::Stray;
pub use waits::{Job, STILL_ENOUGH};
