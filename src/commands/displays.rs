//! What the shell remembers for the work that follows a stop.

use std::collections::BTreeMap;

use crate::inspect::expr::Source;
use crate::pt_set::PtSet;
use crate::render::Format;

#[derive(Clone)]
pub(super) struct Display {
    pub expression: Source,
    pub format: Option<Format>,
    /// The threads whose stops it is for.
    pub set: PtSet,
}

#[derive(Default)]
pub(super) struct AfterStops {
    pub displays: BTreeMap<u32, Display>,
    pub last_id: u32,
    /// Displays or an actionpoint's commands are being run. The stops that they cause wait their turn.
    pub is_busy: bool,
    /// How often an actionpoint's commands have been run.
    pub runs: u64,
}
