//! The breakpoints that the editor knows of, and the actionpoint behind each.

use std::collections::HashMap;

use emmy_dap_types::types::Breakpoint;

use super::breakpoint_options::BreakpointOptions;
use crate::actionpoints::ActionpointId;

/// An editor replaces the breakpoints of a group all at once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    File(String),
    Functions,
    Data,
    Throw,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// As the editor counts.
    Line(i64),
    Function(String),
    /// With its `dataId`, and whether reads count.
    Data(String, bool),
}

pub type Wanted = (Target, BreakpointOptions);

pub struct Placed {
    pub group: Group,
    pub wanted: Wanted,
    /// What the editor was last told.
    pub shown: Breakpoint,
    /// A library has yet to supply its place.
    pub is_pending: bool,
    /// A command made it, and the editor has only been told of it.
    pub is_foreign: bool,
}

#[derive(Default)]
pub struct OwnBreakpoints {
    pub placed: HashMap<ActionpointId, Placed>,
    /// The one of `stopOnEntry`, which the editor does not see.
    pub entry: Option<ActionpointId>,
    /// The expression of each watchpoint, whoever made it.
    pub watched: HashMap<ActionpointId, String>,
    /// Whether the filter `fpe` is on. Only a change of it overrides `catch fpe`.
    pub traps_nan: bool,
}

/// Some editors take 0 for no number.
pub fn shown_id(id: ActionpointId) -> i64 {
    i64::from(id.0) + 1
}

impl OwnBreakpoints {
    pub fn is_on_function(&self, id: ActionpointId) -> bool {
        self.placed.get(&id).is_some_and(|placed| placed.group == Group::Functions)
    }
}
