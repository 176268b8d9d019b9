//! The responses of the commands that define, list and change actionpoints.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::actionpoints::{Actionpoint, ActionpointId, Kind, Located, Reaction};
use crate::debuginfo::Location;
use crate::protocol::ActionpointUsage;
use crate::pt_set::{Mode, PtSet};
use crate::render::actions::{action_row, real_location};
use crate::render::data::{Line, Set};
use crate::render::response::Response;
use crate::render::style::table;

#[derive(Serialize, JsonSchema)]
pub struct Placed {
    /// The new actionpoint's number.
    id: u32,
    #[serde(flatten)]
    place: Place,
}

#[derive(Default, Serialize, JsonSchema)]
struct Place {
    #[serde(flatten)]
    first: Line,
    /// Every line that has a copy of the location. The first is also given in `file`, `line` and `path`.
    lines: Vec<Line>,
    /// Whether it waits for a library to supply the location.
    pending: bool,
}

impl Place {
    fn new(found: &Located) -> Self {
        let lines = found.lines.iter().map(|(line, _)| Some(line).into()).collect();
        Self { first: found.lines.first().map(|(line, _)| line).into(), lines, pending: !found.is_found() }
    }
}

/// `kind` is `breakpoint` or `barrier`.
pub fn placed(kind: &str, id: ActionpointId, location: &Location, found: Located) -> Response<Placed> {
    let text = format!("{kind} {id} at {}", real_location(location, &found));
    Response::new(text, move || Placed { id: id.0, place: Place::new(&found) })
}

#[derive(Serialize, JsonSchema)]
pub struct Watching {
    /// The new watchpoint's number.
    id: u32,
    /// What it watches.
    expression: String,
}

pub fn watching(id: ActionpointId, expression: String) -> Response<Watching> {
    Response::new(format!("watchpoint {id} on {expression}"), move || Watching { id: id.0, expression })
}

#[derive(Serialize, JsonSchema)]
pub struct Actions {
    /// Those that the filter picks.
    actionpoints: Vec<Action>,
}

/// A breakpoint, barrier or watchpoint.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Actionpoint")]
struct Action {
    /// Its number.
    id: u32,
    /// `breakpoint`, `barrier` or `watchpoint`.
    kind: &'static str,
    /// Where a breakpoint or barrier was asked for.
    location: Option<String>,
    #[serde(flatten)]
    place: Place,
    /// What a watchpoint watches.
    expression: Option<String>,
    /// The target threads that it is set for.
    set: Set,
    /// Those of them for which it is switched on.
    enabled: Set,
    /// The set of `-stop`.
    stop_set: Set,
    /// How often it has fired in the target processes.
    hits: u64,
    /// The condition of `-if`.
    condition: Option<String>,
    /// The number of `-count`.
    count: Option<u64>,
    /// The expression of `-log`.
    log: Option<String>,
    /// The bytes of `-length`.
    length: Option<u64>,
    /// The format of `-printf`, as it was typed.
    printf: Option<String>,
    /// The commands of `-do`, as they were typed.
    commands: Option<String>,
    /// Whether it has `-once`.
    once: bool,
    /// Whether it is a watchpoint with `-read`.
    read: bool,
    /// Whether it is a barrier with `-threads`.
    threads: bool,
}

impl Action {
    fn new((actionpoint, found, usage): (Actionpoint, Located, ActionpointUsage), target: &PtSet) -> Self {
        let (kind, location) = (actionpoint.kind.name(), actionpoint.kind.location().map(Location::to_string));
        let Reaction { condition, every: count, log, printf, commands, is_once: once } = actionpoint.reaction;
        let threads = matches!(actionpoint.kind, Kind::Barrier { holds_threads: true, .. });
        let (expression, length, read) = match actionpoint.kind {
            Kind::Watch { expression, length, on_reads, .. } => (Some(expression), length, on_reads),
            Kind::Break { .. } | Kind::Barrier { .. } => Default::default(),
        };
        let [condition, log, expression] = [condition, log, expression].map(|source| source.map(|it| it.text.clone()));
        Self {
            id: actionpoint.id.0,
            kind,
            place: if location.is_some() { Place::new(&found) } else { Place::default() },
            location,
            expression,
            set: (&actionpoint.trigger.intersection(target)).into(),
            enabled: (&actionpoint.enabled.intersection(target)).into(),
            stop_set: (&actionpoint.stop_set).into(),
            hits: usage.hits,
            condition,
            count,
            log,
            length,
            printf,
            commands,
            once,
            read,
            threads,
        }
    }
}

pub fn actions(
    picked: Vec<(Actionpoint, Located, ActionpointUsage)>,
    target: PtSet,
    mode: Mode,
    is_verbose: bool,
) -> Response<Actions> {
    let rows: Vec<_> =
        picked.iter().map(|(it, found, usage)| action_row(it, found, usage, &target, mode, is_verbose)).collect();
    let text = if rows.is_empty() { "no actionpoints".to_owned() } else { table(&rows) };
    Response::new(text, move || Actions {
        actionpoints: picked.into_iter().map(|it| Action::new(it, &target)).collect(),
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    /// The actionpoints that the filter picked.
    ids: Vec<u32>,
}

fn ids(actionpoints: &[Actionpoint]) -> Vec<u32> {
    actionpoints.iter().map(|actionpoint| actionpoint.id.0).collect()
}

pub fn changed(picked: Vec<Actionpoint>) -> Response<Changed> {
    Response::silent(move || Changed { ids: ids(&picked) })
}

#[derive(Serialize, JsonSchema)]
pub struct Exported {
    /// The file that was written.
    path: String,
    /// The actionpoints in it.
    ids: Vec<u32>,
}

pub fn exported(path: PathBuf, picked: Vec<Actionpoint>) -> Response<Exported> {
    Response::silent(move || Exported { path: path.display().to_string(), ids: ids(&picked) })
}
