//! Reads stacks, values, arrays and explanations for a page.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::feed::SharedFeed;
use super::job::{Job, Result, refuse};
use crate::checks::Findings;
use crate::inspect::expr::Source;
use crate::inspect::{InspectError, MAX_CELLS, PlotView, Root, Step};
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::render::browser::sets::SetFromPage;
use crate::render::browser::state::standing;
use crate::render::browser::{arrays, colours, stacks, values, why};
use crate::render::editor::{failure_lines, failure_lines_among};
use crate::render::part_classes::{Class, merged, value_classes};
use crate::service::{Inspect, Replies, requests};

pub const STACKS: queries::Stack = queries::Stack { limit: 1000, unfolded: false, with_arguments: false };
/// Of the parts of a value, and of its classes.
const PAGE: usize = 100;
const MAX_DEPTH: usize = 1000;
const MAX_PICTURES: u64 = 64;

/// A part of a value, in the current frame of each thread.
#[derive(Deserialize)]
pub struct PartPath {
    set: SetFromPage,
    /// With none, the steps start from the locals.
    expression: Option<String>,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Report {
    Waits,
    Queues,
    Findings,
    Heap,
    Leaks,
}

/// Of all that stands still. Deadlocked ranks are paused for it, which costs them nothing.
pub fn stacks(job: &mut Job, feed: &SharedFeed) -> Result<Json> {
    let (overview, pauses) = (job.overview(), feed.lock().hang.as_ref().is_some_and(|it| it.is_deadlock));
    let pauses = pauses && !overview.running.is_empty();
    let set = if pauses { PtSet::whole(&overview.live()) } else { standing(&overview) };
    let Replies { answers, mut failures } = job.inspect(Inspect { set, each_thread: true, pauses, query: STACKS })?;
    failures.take_where(|it| matches!(it, InspectError::Running | InspectError::NotStarted));
    let all = Vec::from_iter(answers.into_iter().map(|(set, frames)| (set, frames.backtrace)));
    let reasons = feed.lock().reasons.clone();
    Ok(stacks::stacks(&all, &reasons, failure_lines_among(failures, true)))
}

pub fn current_frames(job: &mut Job, feed: &SharedFeed) -> Result<Json> {
    let set = job.stopped_focus()?;
    let frames = job.ask_threads(&set, queries::MoveFrame { outward: 0, from_top: false, with_details: false })?;
    let (reasons, hang) = Some(feed.lock()).map(|feed| (feed.reasons.clone(), feed.hang.clone())).unwrap_or_default();
    Ok(stacks::current_frames(frames.answers, &reasons, hang.as_ref()))
}

/// With no `from`, it asks for the part itself.
fn parts_query(at: PartPath, from: Option<u64>) -> Result<(PtSet, queries::Parts)> {
    if at.steps.len() > MAX_DEPTH {
        return refuse(format!("a value opens at most {MAX_DEPTH} levels deep"));
    }
    let path = at.expression.as_ref().map(|_| Step::Index(0)).into_iter().chain(at.steps).collect();
    let root = at.expression.map_or(Root::Locals, |text| Root::Expression(Source::new(&text)));
    // One more shows whether there is a rest.
    let page = from.map(|from| from..from.saturating_add(PAGE as u64 + 1));
    Ok((at.set.0, queries::Parts { frame: None, root, path, page, with_addresses: false }))
}

pub fn parts(job: &mut Job, at: PartPath, from: u64) -> Result<Json> {
    let (set, query) = parts_query(at, Some(from))?;
    let Replies { mut answers, failures } = job.ask_threads(&set, query)?;
    let has_more = answers.iter().any(|(_, list)| list.parts.len() > PAGE);
    answers.iter_mut().for_each(|(_, list)| list.parts.truncate(PAGE));
    let rows = Vec::from_iter(merged(&answers).iter().take(4 * PAGE).map(|classes| values::row(classes)));
    let (next, failures) =
        (has_more.then(|| from.saturating_add(PAGE as u64)), failure_lines_among(failures, !answers.is_empty()));
    Ok(json!({"rows": rows, "next": next, "failures": failures}))
}

/// It is an error if no thread has the value. Otherwise those that have no such name are left out.
fn classes_of(job: &mut Job, at: PartPath, each_thread: bool) -> Result<Vec<Class>> {
    let (set, query) = parts_query(at, None)?;
    let Replies { mut answers, mut failures } = job.inspect(Inspect { set, each_thread, pauses: false, query })?;
    answers.retain(|(_, list)| !list.parts.is_empty());
    failures.take_where(|it| {
        !answers.is_empty() && matches!(it, InspectError::OutOfScope(_) | InspectError::Undeclared(_))
    });
    match answers.is_empty() {
        true if failures.is_empty() => refuse("none of these ranks is stopped"),
        true => refuse(failure_lines(failures)),
        false => Ok(value_classes(&answers, failures)),
    }
}

pub fn value(job: &mut Job, at: PartPath) -> Result<Json> {
    Ok(values::row(&classes_of(job, at, true)?))
}

pub fn classes(job: &mut Job, at: PartPath, from: usize) -> Result<Json> {
    let all = classes_of(job, at, true)?;
    let next = Some(from.saturating_add(PAGE)).filter(|&next| next < all.len());
    Ok(json!({"classes": Vec::from_iter(all.iter().skip(from).take(PAGE).map(values::class)), "next": next}))
}

pub fn colours(job: &mut Job, expression: String) -> Result<Json> {
    let at = PartPath { set: SetFromPage(standing(&job.overview())), expression: Some(expression), steps: Vec::new() };
    Ok(colours::groups(&classes_of(job, at, false)?))
}

pub fn pictures(job: &mut Job, expression: &str, set: &PtSet, view: PlotView) -> Result<Json> {
    let count = set.processes().len();
    if count > MAX_PICTURES || view.size[0].saturating_mul(view.size[1]).saturating_mul(count) > 2 * MAX_CELLS {
        return refuse(format!(
            "a page may ask for at most {MAX_PICTURES} pictures and {} cells at once",
            2 * MAX_CELLS
        ));
    }
    let query = queries::Sample { expression: Source::new(expression), view: Some(view) };
    let Replies { answers, failures } = job.ask_processes(set, query)?;
    Ok(arrays::pictures(&answers, failure_lines_among(failures, !answers.is_empty())))
}

pub fn report(job: &mut Job, which: Report) -> Result<Json> {
    let overview = job.overview();
    let (started, checks) = (overview.running.union(&overview.stopped), overview.policy.checks.clone());
    let explain = |job: &mut Job| match started.is_empty() {
        true => Ok(Vec::new()),
        false => job.call(requests::Explain { processes: started.clone() }),
    };
    Ok(match which {
        Report::Waits => why::waits(&job.call(requests::ListFailures {})?, &explain(job)?),
        Report::Queues => why::queues(&explain(job)?),
        Report::Findings => {
            let is_checked = checks.is_strict || checks.memory.is_some();
            let none =
                if is_checked { "No findings so far." } else { "Start hpd with --strict or --memory to get findings." };
            why::findings(&job.call(requests::ListFindings { processes: overview.all.clone() })?, "", none)
        }
        Report::Heap => {
            let set = job.stopped_focus()?;
            let Replies { answers, failures } = job.ask_processes(&set, queries::MeasureHeap)?;
            why::heap(&answers, &failure_lines_among(failures, !answers.is_empty()))
        }
        Report::Leaks => {
            let set = job.stopped_focus()?;
            let query = queries::ScanHeap { leaks: true, damage: true, checks };
            let Replies { answers, failures } = job.ask_processes(&set, query)?;
            let none = if set.is_empty() { "No process is stopped." } else { "No leaks, and no damaged blocks." };
            let failures = failure_lines_among(failures, !answers.is_empty());
            why::findings(&Findings::of_scans(answers), &failures, none)
        }
    })
}
