//! The responses of the commands that resume, stop and wait.

use schemars::JsonSchema;
use serde::Serialize;

use crate::actionpoints::ActionpointId;
use crate::protocol::Policy;
use crate::pt_set::{IdSet, PtSet};
use crate::render::data::Set;
use crate::render::response::Response;

#[derive(Serialize, JsonSchema)]
pub struct Affected {
    /// Whom the command acted on.
    set: Set,
}

pub fn affected(processes: &IdSet) -> Response<Affected> {
    affected_threads(PtSet::whole(processes))
}

pub fn affected_threads(threads: PtSet) -> Response<Affected> {
    Response::silent(move || Affected { set: (&threads).into() })
}

#[derive(Serialize, JsonSchema)]
pub struct Waited {
    /// Why the wait ended.
    outcome: WaitOutcome,
    /// The target processes that still run.
    running: Set,
}

/// Why `wait`, `cont` or `step` stopped waiting.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WaitOutcome {
    /// The processes have stopped or ended; with `-waitany`, one has.
    Done,
    /// The time of `-timeout` has passed.
    Timeout,
    /// They could never have finished. A `hang` event or a warning says why.
    Hang,
}

pub fn waited(outcome: WaitOutcome, running: IdSet) -> Response<Waited> {
    Response::silent(move || Waited { outcome, running: (&running).into() })
}

#[derive(Serialize, JsonSchema)]
pub struct Caught {
    /// The signals that stop the job now, and `fpe` if floating-point errors trap.
    caught: Vec<String>,
    /// After `catch throw`: the number of the breakpoint that it has made.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u32>,
}

/// There is text only with `is_listing`.
pub fn caught(policy: &Policy, is_listing: bool, throw: Option<ActionpointId>) -> Response<Caught> {
    let signals = policy.caught.iter().map(ToString::to_string);
    let caught: Vec<String> = signals.chain(policy.traps_nan.then(|| "fpe".to_owned())).collect();
    let text =
        is_listing.then(|| format!("caught: {}\nevery other signal goes straight to the program", caught.join(" ")));
    let text = text.or(throw.map(|id| format!("breakpoint {id} at every throw")));
    Response::new(text.unwrap_or_default(), move || Caught { caught, id: throw.map(|id| id.0) })
}
