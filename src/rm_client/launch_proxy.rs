//! Between the session and its launch proxy, which a batch job runs in place of a script and which starts launchers there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Allocation, LauncherReport, Order, Setting, SizingError};
use crate::pbs::Layout;
use crate::protocol::LaunchId;

/// What the batch job has been given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchResources {
    pub layout: Result<Layout, SizingError>,
    /// If it has other hosts than the launch proxy's.
    pub allocation: Option<Allocation>,
    pub node_file: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToLaunchProxy {
    /// The setting has the session's whole environment, of which the launch proxy takes what the batch job lacks.
    Start(LaunchId, Box<Order>, Setting),
    Terminate(LaunchId),
    Kill(LaunchId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromLaunchProxy {
    Here(BatchResources),
    /// The batch job has been told to end.
    Ending,
    Report(LaunchId, LauncherReport),
}
