//! `step`, `stepi`, `nexti` and `until`.

use super::actionpoints::existing_location;
use super::execution::{await_stop, movable, timeout};
use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::shell::Shell;
use crate::protocol::StepKind;
use crate::pt_set::PtSet;
use crate::render::Response;
use crate::render::responses::execution::Waited;
use crate::service::{Replies, requests};

fn take_step(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    kind: StepKind,
    count: Option<u32>,
) -> Outcome<Response<Waited>> {
    timeout(invocation)?;
    let set = movable(shell, invocation, true)?;
    let mut replies = Replies::from(shell.call(requests::Step { set, kind, count: count.unwrap_or(1) })?);
    let mut stepping = PtSet::union_of(&replies.answers.iter().map(|(set, _)| set).collect::<Vec<_>>());
    if !shell.overview().policy.stops_single {
        stepping = PtSet::whole(&stepping.processes());
    }
    let mut failures = shell.failures(&mut replies, invocation, "", false);
    shell.tell(&mut failures);
    Ok(await_stop(shell, invocation, stepping, true)?.with(failures))
}

pub fn step(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    invocation.at_most_one(&["over", "finish"])?;
    let kind = [("over", StepKind::Over), ("finish", StepKind::Finish)]
        .into_iter()
        .find(|(option, _)| invocation.has(option))
        .map_or(StepKind::Into, |choice| choice.1);
    let count = invocation.count_object()?;
    if kind == StepKind::Finish && count.is_some() {
        return Err(invocation
            .error_at(invocation.object, "step -finish takes no count; use up to choose the frame that it leaves"));
    }
    take_step(shell, invocation, kind, count)
}

/// `stepi` and `nexti`.
pub fn step_instruction(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    let kind = StepKind::Instruction { passes_calls: invocation.command.name == "nexti" };
    take_step(shell, invocation, kind, invocation.count_object()?)
}

/// Also `advance`.
pub fn until(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    if invocation.object.is_empty() && invocation.command.name == "until" {
        return take_step(shell, invocation, StepKind::Forward, None);
    }
    let target = shell.target(invocation)?;
    let location = existing_location(shell, invocation, &target)?;
    take_step(shell, invocation, StepKind::Until(location), None)
}
