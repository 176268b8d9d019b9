//! What each command does.

pub(super) mod actionpoints;
pub(super) mod data;
pub(super) mod diagnosis;
pub(super) mod execution;
pub(super) mod interface;
pub(super) mod listing;
pub(super) mod sets;
pub(super) mod stack;
pub(super) mod starting;
pub(super) mod status;
