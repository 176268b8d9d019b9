//! Getting ranks started: the embedded launcher and its PMI server, the stub, outside launchers, and batch queues.
//!
//! Every launcher, ours included, starts a stub in each rank's place. So the agent sees one kind of arrival.

mod allocation;
mod command_line;
mod discover;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod guard;
mod launch_error;
pub mod launch_proxy;
mod launcher;
mod launcher_files;
mod launcher_options;
pub mod mom;
mod node_start;
mod open_mpi;
mod pbs_client;
mod pmi;
pub mod process_tree;
mod python;
mod queue;
mod rank_command;
pub mod rank_selector;
mod report;
mod scripts;
mod search;
mod setting;
pub mod stub;

pub use allocation::{Allocation, SizingError, layout_of_pbs_job};
pub use command_line::{EMBEDDED, LaunchCommand};
pub use discover::{ranks_under, runs_launcher};
pub use launch_error::tool_complaint;
pub use launcher::{Launcher, Order};
pub use launcher_options::starts_with_launcher;
pub use open_mpi::open_mpi_command;
pub use pbs_client::{PbsClient, user_name};
pub use process_tree::end_orphans;
pub use python::{find_command, with_mpi_of_script};
pub use queue::{Queue, QueueState};
pub use rank_selector::RankSelector;
pub use report::LauncherReport;
pub use search::{find_program, find_program_of_core};
pub use setting::Setting;
