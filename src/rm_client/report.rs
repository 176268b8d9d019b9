//! What a launcher tells the session.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum LauncherReport {
    /// Something that the launcher, or a wrapper, printed.
    Line(String),
    /// A rank told the embedded launcher to end the job.
    Aborted { rank: u32, code: i32 },
    /// A rank of the embedded launcher ended without MPI_Finalize.
    Deserted(u32),
    /// With how, such as `exit status: 1`.
    Ended(String),
}
