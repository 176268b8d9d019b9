//! How the job stands: the states, the nodes, why ranks have stopped or ended, and the actionpoints.

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::sets::{place, processes, set};
use crate::actionpoints::{Actionpoint, ActionpointId, Located};
use crate::debuginfo::{SourceLine, Spot};
use crate::os::escape;
use crate::protocol::{ActionpointUsage, Cause};
use crate::pt_set::{IdSet, Mode, PtSet};
use crate::render::actions::action_row;
use crate::render::diagnosis::DiagnosisText;
use crate::render::editor::{LABELS, cut, label};
use crate::render::events::event_line;
use crate::session::{Explanation, Overview, ProcessEvent, State, WaitEnd};
use crate::target::live::Exit;

const MAX_REASONS: usize = 32;
const MAX_TEXT: usize = 1000;
const MAX_NAME: usize = 50;

/// The page turns to the one that comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Weight {
    Ended,
    Along,
    Halted,
    Stopped,
    EndedBadly,
    Failed,
}

/// Why some threads stand still, or how their processes ended.
#[derive(Clone, Debug)]
pub struct Reason {
    pub set: PtSet,
    pub weight: Weight,
    pub text: String,
    pub line: Option<SourceLine>,
}

/// Ranks that run and cannot go on.
#[derive(Clone, Debug)]
pub struct Hang {
    pub text: String,
    /// No resuming of other ranks would help.
    pub is_deadlock: bool,
    /// It cannot end by itself.
    pub is_certain: bool,
    pub suspects: IdSet,
}

impl Reason {
    /// `None` for an event that is no stop and no end. `watched` gives a watchpoint's expression.
    pub fn new(set: PtSet, event: &ProcessEvent, watched: impl Fn(ActionpointId) -> String) -> Option<Self> {
        let (weight, frame) = match event {
            ProcessEvent::Stopped(stop) if stop.cause.failure().is_some() => (Weight::Failed, Some(&stop.frame)),
            ProcessEvent::Stopped(stop) if stop.cause == Cause::Halted => (Weight::Halted, Some(&stop.frame)),
            ProcessEvent::Stopped(stop) => (Weight::Stopped, Some(&stop.frame)),
            ProcessEvent::BarrierSatisfied(_, frame) => (Weight::Stopped, Some(frame)),
            ProcessEvent::StoppedAlong(frame) => (Weight::Along, Some(frame)),
            ProcessEvent::Exited(Exit::Status(0)) | ProcessEvent::Killed | ProcessEvent::Detached => {
                (Weight::Ended, None)
            }
            ProcessEvent::Exited(_) => (Weight::EndedBadly, None),
            _ => return None,
        };
        // A template's long name would push the line out of sight.
        let (text, name) = (event_line(event, watched), frame.map_or("", |it| &it.function));
        let text = escape(&cut(text.replacen(name, &cut(name.to_owned(), MAX_NAME), 1), MAX_TEXT)).into_owned();
        Some(Self { set, weight, text, line: frame.and_then(|it| it.line.clone()) })
    }

    pub fn is_end(&self) -> bool {
        matches!(self.weight, Weight::Ended | Weight::EndedBadly)
    }
}

impl Hang {
    fn explained(explanations: &[Explanation]) -> Self {
        Self {
            text: Vec::from_iter(
                explanations.iter().map(|it| escape(&DiagnosisText::new(it, LABELS).headline()).into_owned()),
            )
            .join("; "),
            is_deadlock: explanations.iter().any(|it| !it.diagnosis.deadlocked.is_empty()),
            is_certain: true,
            suspects: IdSet::union_of(explanations.iter().map(|it| it.processes(&it.diagnosis.suspects))),
        }
    }

    /// Nothing tells when such a one has ended, so its text says when it was seen.
    pub fn unproven(explanations: &[Explanation], time: &jiff::ZonedDateTime) -> Self {
        let (hang, time) = (Self::explained(explanations), time.strftime("%H:%M:%S"));
        Self { text: format!("seen at {time}: {}", hang.text), is_certain: false, ..hang }
    }

    pub fn new(end: &WaitEnd) -> Option<Self> {
        match end {
            WaitEnd::Settled | WaitEnd::TimedOut => None,
            WaitEnd::Hang(explanations) => Some(Self::explained(explanations)),
            WaitEnd::WaitsForKept { waiting, kept } => Some(Self {
                text: format!(
                    "waiting: {} waits for another thread, and hpd keeps {} still",
                    label(waiting),
                    label(kept)
                ),
                is_deadlock: false,
                is_certain: true,
                suspects: IdSet::default(),
            }),
        }
    }
}

/// A stop that the session has not told yet counts as running.
pub fn standing(overview: &Overview) -> PtSet {
    PtSet::whole(&overview.stopped).union(&overview.still).without(&overview.untold)
}

pub fn states(overview: &Overview, reasons: &[Reason]) -> Json {
    let with = |is_wanted: &dyn Fn(&Reason) -> bool| {
        IdSet::union_of(reasons.iter().filter(|it| is_wanted(it)).map(|it| it.set.processes()))
    };
    let (failed, ended) = (with(&|it| it.weight >= Weight::EndedBadly), with(&Reason::is_end));
    let untold = overview.untold.difference(&overview.unreachable);
    let mut classes = vec![("failed", failed.clone()), ("ended", ended.difference(&failed))];
    for (state, members) in overview.by_state() {
        let members = if state == State::Running { members.union(&untold) } else { members.difference(&untold) };
        let name = match state {
            State::Ready => "not started",
            State::Running => "running",
            State::Runnable => "stopped",
            State::Held => "held",
            State::Dead => "core",
            State::Unreachable => "unreachable",
        };
        classes.push((name, members.difference(&failed).difference(&ended)));
    }
    let classes = classes.iter().filter(|(_, members)| !members.is_empty());
    classes.map(|(name, members)| json!({"name": name, "set": processes(members)})).collect()
}

pub fn nodes(hosts: &[(String, IdSet)]) -> Json {
    hosts.iter().map(|(name, members)| json!({"name": escape(name), "ranges": members.ranges()})).collect()
}

/// They must be sorted already.
pub fn reasons(reasons: &[Reason], focus: &PtSet) -> Json {
    let each = |it: &Reason| {
        let (place, is_in_focus) = (place(it.line.as_ref()), it.set.intersects(focus));
        json!({"set": set(&it.set), "weight": it.weight, "text": it.text, "place": place, "isInFocus": is_in_focus})
    };
    reasons.iter().take(MAX_REASONS).map(each).collect()
}

pub fn focus(overview: &Overview, members: &PtSet) -> Json {
    let can = |able: PtSet| members.intersects(&able);
    let stopped = standing(overview).without(&overview.cores);
    json!({
        "text": cut(overview.focus.label(Mode::Multilevel), MAX_TEXT),
        "set": set(members),
        "stopped": set(&members.intersection(&standing(overview))),
        "canMove": can(stopped.difference(&overview.held_threads)),
        "canHalt": can(overview.running_threads.clone()),
    })
}

pub fn actionpoint(actionpoint: &Actionpoint, found: &Located, usage: &ActionpointUsage, all: &IdSet) -> Json {
    let row = action_row(actionpoint, found, usage, &PtSet::all(), Mode::Multilevel, false);
    let text = |column: usize| escape(&cut(row[column].clone(), MAX_TEXT)).into_owned();
    let is_partly_on = !actionpoint.enabled.is_empty() && actionpoint.enabled != actionpoint.trigger;
    let asked =
        actionpoint.kind.location().and_then(|it| if let Spot::Line(line) = it.spot { Some(line) } else { None });
    json!({
        "id": actionpoint.id,
        "kind": actionpoint.kind.name(),
        "text": text(2),
        "notes": if is_partly_on { format!("{}  {}", text(3), text(5)) } else { text(5) },
        "set": set(&actionpoint.trigger.within(all)),
        "askedLine": asked,
        "hits": usage.hits,
        "isEnabled": !actionpoint.enabled.is_empty(),
        "condition": actionpoint.reaction.condition.as_ref().map(|it| &it.text),
        "takesCondition": actionpoint.takes_condition(),
        "places": Vec::from_iter(found.lines.iter().take(MAX_REASONS).map(|(line, _)| place(Some(line)))),
    })
}
