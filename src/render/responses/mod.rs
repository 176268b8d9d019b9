//! The response of each command, in a file for each family of commands.
//!
//! The comments on these types and their fields become docs/json.md. A field may be added, and never renamed.

pub mod actionpoints;
pub mod checks;
pub mod data;
pub mod diagnosis;
pub mod displays;
pub mod execution;
pub mod interface;
pub mod listing;
pub mod machine;
pub mod saving;
pub mod sets;
pub mod stack;
pub mod starting;
pub mod status;
pub mod views;
