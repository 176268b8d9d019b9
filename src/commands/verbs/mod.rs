//! What each command does.

pub(super) mod actionpoints;
pub mod changes;
pub(super) mod checks;
pub(super) mod data;
pub(super) mod diagnosis;
pub(super) mod displays;
pub mod execution;
pub(super) mod interface;
pub(super) mod listing;
pub mod machine;
pub(super) mod sets;
pub mod signals;
pub(super) mod stack;
pub(super) mod starting;
pub(super) mod status;
pub mod stepping;
pub mod system_shell;
pub mod views;
