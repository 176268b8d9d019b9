//! How a moment of a replayed run is described, so that another run of it can find that moment again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::actionpoints::{Actionpoint, ActionpointId};
use crate::inspect::{FrameInfo, WatchedMemory};
use crate::pt_set::ProcessId;
use crate::target::Address;

/// Something that a process comes to, in the same way in every run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Landmark {
    /// So many hits of an actionpoint, as it was defined and armed then.
    Hits { actionpoint: Box<Actionpoint>, carried: Vec<CarriedWatch>, count: u64 },
    /// The next arrival there.
    Arrival(Address),
    /// The next failure there.
    Failure(FrameInfo),
}

/// Where a process stands: after the start of one of its MPI calls, and then after each of some landmarks in turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moment {
    pub calls: u64,
    pub landmarks: Vec<Landmark>,
    /// It has gone further by an unknown distance.
    pub is_later: bool,
    pub watched: Vec<(ActionpointId, CarriedWatch)>,
}

/// What a watchpoint that was armed through a pointer or an index covers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CarriedWatch {
    pub memory: WatchedMemory,
    /// The start of the heap block that holds it, and the name that this has in every run.
    pub block: Option<(Address, u64)>,
    /// Its first bytes.
    pub sample: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Aim {
    /// To count the stops before the moment, and not to make any.
    Count,
    /// To make only the stop with this number. 0 is the start of the program.
    Land(u64),
}

/// One run on the way back, in which no other process stops for an actionpoint. One that had ended has no moment.
pub type Search = BTreeMap<ProcessId, (Option<Moment>, Aim)>;

/// A process has reached its aim.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub stops: u64,
    /// The earlier place that was taken for the moment, since that could not be found.
    pub counted_from: Option<FrameInfo>,
    /// Each says why a watchpoint may not have seen what it should.
    pub doubts: Vec<String>,
}
