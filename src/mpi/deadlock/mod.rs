//! The wait-for analysis: from each rank's MPI state to who waits for whom, and why.

mod causes;
mod collectives;
mod diagnose;
mod diagnosis;
mod matching;
#[cfg(test)]
mod tests;
mod waits;

pub use collectives::Version;
pub use diagnosis::{Diagnosis, Finding, Pending, Slip, Waiting};
pub use matching::Stray;
pub use waits::{JobMpiState, STILL_ENOUGH};
