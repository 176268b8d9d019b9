//! Where a bare `list` goes on from.

use std::sync::Arc;

use crate::debuginfo::SourceLine;
use crate::pt_set::IdSet;

#[derive(Default)]
pub(super) enum ListPosition {
    #[default]
    Nowhere,
    /// The main program of these processes.
    Main(IdSet),
    Around(SourceLine),
    /// The first and last lines that were shown.
    After(Arc<str>, u32, u32),
}

impl ListPosition {
    pub fn reset(&mut self, loaded: &IdSet) {
        *self = Self::Main(loaded.clone());
    }
}
