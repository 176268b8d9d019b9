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
    Break { location: Location },
    Barrier { location: Location, holds_threads: bool },
    Watch { expression: Source, length: Option<u64>, arming: Arming, on_reads: bool },
}

/// What a hit of a breakpoint or a watchpoint leads to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reaction {
    pub condition: Option<Source>,
    /// It fires on every nth hit.
    pub every: Option<u64>,
    /// It prints this and does not stop.
    pub log: Option<Source>,
    /// The format with which `log` is printed, as C's `printf` takes it.
    pub printf: Option<String>,
    /// A client runs these when it has stopped a thread.
    pub commands: Option<String>,
    /// Whoever it fires for leaves its trigger set.
    pub is_once: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actionpoint {
    pub id: ActionpointId,
    pub kind: Kind,
    pub reaction: Reaction,
    pub trigger: PtSet,
    /// The part of the trigger set for which it is switched on.
    pub enabled: PtSet,
    /// Stopped as well when it fires.
    pub stop_set: PtSet,
}

impl Actionpoint {
    pub fn takes_condition(&self) -> bool {
        !matches!(self.kind, Kind::Barrier { .. }) && self.reaction.every.is_none()
    }

    /// Whom both this barrier and a new one at the same place would hold.
    pub fn barrier_overlap(&self, trigger: &PtSet, holds_threads: bool) -> PtSet {
        match self.kind {
            Kind::Barrier { holds_threads: true, .. } if holds_threads => self.trigger.intersection(trigger),
            _ => PtSet::whole(&self.trigger.processes().intersection(&trigger.processes())),
        }
    }

    /// For `-once`: takes out the threads that it has fired for, and the whole process where that is a member.
    pub fn spend(&mut self, fired: &PtSet) {
        let partial = PtSet::whole(&fired.processes()).difference(&self.trigger).processes();
        let spent = fired.union(&PtSet::whole(&fired.processes().difference(&partial)));
        (self.trigger, self.enabled) = (self.trigger.difference(&spent), self.enabled.difference(&spent));
    }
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
            Self::Break { location, .. } | Self::Barrier { location, .. } => Some(location),
            Self::Watch { .. } => None,
        }
    }
}
