//! An actionpoint as the user defined it. It outlives any one run.

use serde::{Deserialize, Serialize};

use crate::debuginfo::Location;
use crate::inspect::expr::Source;
use crate::os::id_type;
use crate::pt_set::PtSet;

id_type! {
    /// The number by which the user names an actionpoint.
    ActionpointId(u32)
}

/// When a watchpoint's expression is turned into an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Arming {
    /// As the process starts: a global, or a static local of this routine.
    AtStart(Option<String>),
    /// In each thread, as it is born: a thread-local variable.
    PerThread,
    /// In each call of this routine: one of its locals.
    OnEntry(String),
    /// Once, now; and in a later run when the program first gets here. For a pointer's target.
    Once(Option<Location>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Kind {
    Break { location: Location, condition: Option<Source>, every: Option<u64>, log: Option<Source> },
    Barrier { location: Location },
    Watch { expression: Source, length: Option<u64>, arming: Arming },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actionpoint {
    pub id: ActionpointId,
    pub kind: Kind,
    pub trigger: PtSet,
    /// The part of the trigger set for which it is switched on.
    pub enabled: PtSet,
    /// Stopped as well when it fires.
    pub stop_set: PtSet,
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Break { .. } => "breakpoint",
            Self::Barrier { .. } => "barrier",
            Self::Watch { .. } => "watchpoint",
        }
    }

    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::Break { location, .. } | Self::Barrier { location } => Some(location),
            Self::Watch { .. } => None,
        }
    }
}
