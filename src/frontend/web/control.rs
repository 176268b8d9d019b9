//! Runs, moves, focuses and changes the job for a page. Only going back waits for a stop.

use serde::Deserialize;

use super::job::{Job, Result, refuse};
use super::reads::STACKS;
use crate::protocol::{Change, ProgramInput, StepKind, queries};
use crate::pt_set::{Classes, PtSet, SetBody, SetExpr};
use crate::render::editor::{failure_lines_among, label};
use crate::render::{going_back_note, going_back_warnings};
use crate::service::{Replies, RunOptions, requests};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Motion {
    Continue,
    Step,
    Next,
    Finish,
}

/// It starts the whole job, since a part of an MPI job cannot run by itself.
pub fn run(job: &mut Job) -> Result {
    let (overview, options) = (job.overview(), RunOptions { input: ProgramInput::Nothing, ..RunOptions::default() });
    if overview.all.is_empty() || !overview.cores.is_empty() || !overview.attached.is_empty() {
        return refuse("hpd can run only a program that it has loaded");
    }
    job.call(requests::Run { processes: overview.all.clone(), options })
}

/// Lets go of what hpd attached to, and kills what it launched.
pub fn end(job: &mut Job) -> Result {
    let overview = job.overview();
    let (attached, launched) =
        (overview.live().intersection(&overview.attached), overview.live().difference(&overview.attached));
    if !attached.is_empty() {
        job.call(requests::Detach { processes: attached })?;
    }
    if launched.is_empty() { Ok(()) } else { job.call(requests::Kill { processes: launched }) }
}

pub fn halt(job: &mut Job) -> Result {
    let set = job.focus()?.within(&job.overview().running);
    job.call(requests::Halt { set })
}

/// Moves only what is known to have stopped, so that no hit passes unseen. With `is_alone` no other thread moves.
pub fn move_focus(job: &mut Job, motion: Motion, is_alone: bool) -> Result<Option<String>> {
    let (set, overview) = (job.stopped_focus()?, job.overview());
    let set = set.without(&overview.cores);
    if set.difference(&overview.held_threads).is_empty() {
        return refuse(if set.is_empty() { "no live process of the focus is stopped" } else { "the focus is held" });
    }
    let kind = match motion {
        Motion::Continue if is_alone => return job.call(requests::ResumeThreads { set }).map(|_| None),
        Motion::Continue => return job.call(requests::Resume { set }).map(|_| None),
        Motion::Step => StepKind::Into,
        Motion::Next => StepKind::Over,
        Motion::Finish => StepKind::Finish,
    };
    let outcomes = match is_alone {
        true => job.call(requests::StepThreads { set, kind }),
        false => job.call(requests::Step { set, kind, count: 1 }),
    };
    let Replies { answers, failures } = outcomes?.into();
    let complaint = failure_lines_among(failures, !answers.is_empty());
    if answers.is_empty() { refuse(complaint) } else { Ok(Some(complaint).filter(|it| !it.is_empty())) }
}

/// It replies when the job is there. A halt from any client ends it.
pub fn go_back(job: &mut Job) -> Result<Option<String>> {
    let processes = job.focus()?.processes();
    let outcome = job.call(requests::GoBack { processes })?;
    let remarks: Vec<_> = going_back_note(&outcome).into_iter().chain(going_back_warnings(&outcome)).collect();
    Ok((!remarks.is_empty()).then(|| remarks.join("\n")))
}

pub fn focus(job: &mut Job, set: SetExpr) -> Result {
    if set != SetExpr::named("all") && job.call(requests::Members { set: set.clone() })?.is_empty() {
        return refuse("that set has no members, so the focus stays as it is");
    }
    job.call(requests::SetFocus { set })
}

pub fn focus_on(job: &mut Job, members: PtSet) -> Result {
    let is_all = members == PtSet::whole(&job.overview().all);
    focus(job, if is_all { SetExpr::named("all") } else { SetExpr { frozen: false, body: SetBody::Members(members) } })
}

/// `depth` counts the frame's callers, which is what the members of a branch have in common.
pub fn pick_frame(job: &mut Job, set: PtSet, depth: usize) -> Result {
    let mut numbers = Classes::default();
    for (members, stack) in job.ask_threads(&set, STACKS)?.answers {
        let number = stack.backtrace.levels.iter().rev().nth(depth).and_then(|level| level.number);
        number.into_iter().for_each(|number| numbers.add_set(&members, number));
    }
    for (members, number) in numbers.into_sorted() {
        job.ask_threads(&members, queries::MoveFrame { outward: number as i64, from_top: true, with_details: false })?;
    }
    focus_on(job, set)
}

/// It is an error if any thread could not do it, though others may have.
pub fn assign(job: &mut Job, set: PtSet, target: &str, value: &str) -> Result {
    let (cores, running) = (set.within(&job.overview().cores), set.intersection(&job.overview().running_threads));
    if !cores.is_empty() {
        return refuse("a core file cannot be changed");
    } else if !running.is_empty() {
        return refuse(format!("{} is running, so nothing was assigned", label(&running)));
    }
    let change = Change::Assign { text: format!("{target} = {value}"), force: false };
    let Replies { answers, failures } = job.call(requests::Change { set, each_thread: true, change })?.into();
    if failures.is_empty() { Ok(()) } else { refuse(failure_lines_among(failures, !answers.is_empty())) }
}
