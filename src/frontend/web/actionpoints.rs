//! Lists, adds and changes actionpoints for a page. A file's name never passes through the text of a command.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::job::{Job, Result, refuse};
use super::sources::search;
use crate::actionpoints::{ActionpointId, Kind, Located, Reaction};
use crate::commands::parse_location;
use crate::debuginfo::{Location, Spot};
use crate::inspect::expr::{Expr, Source};
use crate::protocol::{Policy, queries};
use crate::pt_set::PtSet;
use crate::render::browser::state;
use crate::render::editor::{failure_lines, label};
use crate::service::{Replies, requests};

const MAX_LISTED: usize = 500;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum NewKind {
    Breakpoint,
    Barrier,
    ThreadBarrier,
    Watchpoint,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Target {
    Line {
        path: String,
        line: u32,
    },
    /// A location, or a watchpoint's expression.
    Typed(String),
}

/// An empty text stands for none.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewActionpoint {
    kind: NewKind,
    target: Target,
    /// With none, it is for the focus.
    #[serde(default)]
    set: String,
    #[serde(default)]
    condition: String,
    #[serde(default)]
    stops_all: bool,
}

fn expression(text: &str) -> Result<Option<Source>> {
    let text = Some(text.trim()).filter(|text| !text.is_empty());
    text.map(|text| Expr::check(text).map(|()| Source::new(text)).or_else(|it| refuse(format!("{text}: {it}"))))
        .transpose()
}

pub fn list(job: &mut Job) -> Result<Json> {
    let (all, overview) = (job.call(requests::ListActionpoints { ids: None })?, job.overview());
    let processes = overview.all.difference(&overview.unreachable);
    let usage = if all.is_empty() { Default::default() } else { job.call(requests::Usage { processes })? };
    let (set, mut listed) = (job.representatives(), Vec::new());
    for actionpoint in all.iter().take(MAX_LISTED) {
        let found = actionpoint.kind.location().map(|it| search(job, &set, it)).transpose()?.unwrap_or_default();
        let usage = usage.get(&actionpoint.id).cloned().unwrap_or_default();
        listed.push(state::actionpoint(actionpoint, &found, &usage, &overview.all));
    }
    Ok(json!({"listed": listed, "leftOut": all.len() - listed.len()}))
}

fn check_no_other_barrier(job: &mut Job, found: &Located, trigger: &PtSet, holds_threads: bool) -> Result {
    for other in job.call(requests::ListActionpoints { ids: None })? {
        let Kind::Barrier { location, .. } = &other.kind else { continue };
        let common = other.barrier_overlap(trigger, holds_threads).within(&job.overview().all);
        if search(job, &common, location)?.shares_line_with(found) {
            return refuse(format!("barrier {} already holds {} there; delete it first", other.id, label(&common)));
        }
    }
    Ok(())
}

/// Takes the processes that lack the variable out of `trigger`, and says why they do.
fn watchpoint(job: &mut Job, text: &str, trigger: &mut PtSet) -> Result<(Kind, Option<String>)> {
    let Some(expression) = expression(text)? else { return refuse("a watchpoint needs a variable") };
    let query = queries::FindArming { expression: expression.clone(), length: None, on_reads: false };
    let Replies { answers, failures } = job.ask_processes(&trigger.within(&job.overview().all), query)?;
    let failed = failures.members().processes();
    *trigger = trigger.without(&failed);
    let why = failure_lines(failures);
    let Some((_, arming)) = answers.into_iter().next() else { return refuse(why) };
    let remark = (!failed.is_empty()).then(|| format!("it is not set for {}: {why}", label(&PtSet::whole(&failed))));
    Ok((Kind::Watch { expression, length: None, arming, on_reads: false }, remark))
}

fn in_code(job: &mut Job, kind: NewKind, location: Location, trigger: &PtSet) -> Result<(Kind, Option<String>)> {
    let found = search(job, &trigger.within(&job.overview().all), &location)?;
    let remark = match (&location.spot, found.lines.first()) {
        _ if found.may_come_later(&location) && !found.is_found() => {
            Some(format!("{location} is pending until a library supplies it"))
        }
        _ if !found.is_found() => return refuse(found.why_not_found(&location)),
        (Spot::Line(asked), Some((real, _))) if found.lines.iter().all(|(line, _)| line.line != *asked) => {
            Some(format!("line {asked} has no code of its own, so line {} is used", real.line))
        }
        _ => None,
    };
    if let NewKind::Breakpoint = kind {
        return Ok((Kind::Break { location }, remark));
    }
    let holds_threads = matches!(kind, NewKind::ThreadBarrier);
    check_no_other_barrier(job, &found, trigger, holds_threads)?;
    Ok((Kind::Barrier { location, holds_threads }, remark))
}

pub fn add(job: &mut Job, new: NewActionpoint) -> Result<Option<String>> {
    let (overview, condition) = (job.overview(), expression(&new.condition)?);
    let set = if new.set.trim().is_empty() { overview.focus.clone() } else { job.read_set(&new.set)? };
    let mut trigger = job.members(set)?;
    if !trigger.within(&overview.cores).is_empty() {
        return refuse("a core file can only be looked at");
    } else if trigger.within(&overview.all).is_empty() {
        return refuse("its set has no members");
    } else if condition.is_some() && matches!(new.kind, NewKind::Barrier | NewKind::ThreadBarrier) {
        return refuse("a barrier takes no condition");
    }
    let (kind, remark) = match (new.kind, new.target) {
        (NewKind::Watchpoint, Target::Typed(text)) => watchpoint(job, &text, &mut trigger),
        (NewKind::Watchpoint, Target::Line { .. }) => refuse("a watchpoint needs a variable"),
        (kind, Target::Typed(text)) => in_code(job, kind, parse_location(text.trim()).or_else(refuse)?, &trigger),
        (kind, Target::Line { path, line }) => {
            in_code(job, kind, Location { module: None, file: Some(path), spot: Spot::Line(line) }, &trigger)
        }
    }?;
    let (reaction, stop_set) = (Reaction { condition, ..Reaction::default() }, new.stops_all.then(PtSet::all));
    job.call(requests::AddActionpoint {
        kind,
        reaction,
        trigger,
        stop_set: stop_set.unwrap_or_default(),
        is_enabled: true,
    })?;
    Ok(remark)
}

pub fn delete(job: &mut Job, id: ActionpointId) -> Result {
    job.call(requests::DeleteActionpoint { id, threads: PtSet::all() })
}

pub fn enable(job: &mut Job, id: ActionpointId, is_enabled: bool) -> Result {
    job.call(requests::EnableActionpoint { id, threads: PtSet::all(), is_enabled })
}

pub fn set_condition(job: &mut Job, id: ActionpointId, text: &str) -> Result {
    match job.call(requests::ListActionpoints { ids: Some([id].into()) })?.first() {
        None => refuse(format!("there is no actionpoint {id}")),
        Some(it) if !it.takes_condition() => refuse(format!("{} {id} takes no condition", it.kind.name())),
        Some(_) => job.call(requests::SetCondition { id, condition: expression(text)? }),
    }
}

pub fn trap_nan(job: &mut Job, traps_nan: bool) -> Result {
    job.call(requests::SetPolicy { policy: Policy { traps_nan, ..job.overview().policy.clone() } })
}
