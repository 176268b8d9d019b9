//! `assign`, `return` and `jump`.

use super::execution::{await_stop, movable, timeout};
use crate::commands::failure::{Outcome, fail};
use crate::commands::grammar::Invocation;
use crate::commands::shell::Shell;
use crate::debuginfo::Language;
use crate::inspect::expr::Expr;
use crate::protocol::{Change, queries};
use crate::pt_set::PtSet;
use crate::render::responses::execution::{Affected, Waited, affected_threads};
use crate::render::responses::stack::CurrentFrames;
use crate::render::{ErrorKind, Failures, Response};
use crate::service::{Replies, requests};

/// Fails unless every target is alive and stopped. `nothing` says what was not done then.
fn require_stopped(shell: &mut Shell, invocation: &Invocation<'_>, target: &PtSet, nothing: &str) -> Outcome {
    let (processes, overview) = (target.processes(), shell.overview());
    shell.without_cores(&processes, invocation.command.name)?;
    shell.require_reach(&processes)?;
    for (unfit, kind, why) in [
        (target.intersection(&overview.running_threads), ErrorKind::Running, "is running; halt it first"),
        (target.within(&overview.ready()), ErrorKind::NotStarted, "has not started; use run"),
    ] {
        if !unfit.is_empty() {
            return fail(kind, format!("{nothing}, because {} {why}", shell.labels().label(&unfit)));
        }
    }
    Ok(())
}

/// Gives the threads that were changed.
fn change(shell: &mut Shell, invocation: &Invocation<'_>, request: requests::Change) -> Outcome<(PtSet, Failures)> {
    let mut replies = Replies::from(shell.call(request)?);
    let changed = PtSet::union_of(&replies.answers.iter().map(|(set, _)| set).collect::<Vec<_>>());
    Ok((changed.clone(), shell.failures(&mut replies, invocation, invocation.object, !changed.is_empty())))
}

/// If `text` sets one of the user's `$` variables: its name, and the value's text if that is a constant.
fn user_variable(text: &str) -> Option<(String, Option<&str>)> {
    let read = |language| Expr::parse_assignment(text, language).ok();
    let (target, value) = read(Language::Cpp).or_else(|| read(Language::Fortran))?;
    let name = target.as_user_variable()?;
    let rest = text.get(1 + name.len()..)?.trim_start();
    Some((name.to_owned(), value.is_constant().then(|| rest.strip_prefix('=').unwrap_or(rest))))
}

/// A constant for all processes also holds in those that have not started, and in later runs.
fn set_user_variable(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    name: String,
    constant: Option<&str>,
) -> Outcome<PtSet> {
    let is_for_all = shell.call(requests::WrittenMembers { set: shell.target_expr(invocation) })?.0 == PtSet::all();
    let (mut policy, constant) = (shell.overview().policy.clone(), constant.filter(|_| is_for_all));
    if is_for_all {
        policy.constants.remove(&name);
        policy.constants.extend(constant.map(|text| (name, text.to_owned())));
        shell.call(requests::SetPolicy { policy })?;
    }
    if constant.is_some() {
        return Ok(PtSet::whole(&shell.overview().stopped).union(&shell.overview().still));
    }
    let target = shell.target(invocation)?;
    require_stopped(shell, invocation, &target.without(&shell.overview().cores), "nothing was assigned")?;
    Ok(target)
}

pub fn assign(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let text = invocation.required("a variable and a value")?;
    let (set, each_thread) = match user_variable(text) {
        Some((name, constant)) => (set_user_variable(shell, invocation, name, constant)?, false),
        None => {
            let target = shell.target(invocation)?;
            require_stopped(shell, invocation, &target, "nothing was assigned")?;
            if target.processes().len() > 1 {
                shell.confirm_in_doubt(&format!("Assign in all of {}?", shell.labels().label(&target)))?;
            }
            (target, shell.each_thread())
        }
    };
    let assignment = Change::Assign { text: text.to_owned(), force: invocation.has("force") };
    let (assigned, failures) = change(shell, invocation, requests::Change { set, each_thread, change: assignment })?;
    Ok(affected_threads(assigned).with(failures))
}

/// Moves the threads that a step would.
fn redirect(shell: &mut Shell, invocation: &Invocation<'_>, target: PtSet, how: Change) -> Outcome<(PtSet, Failures)> {
    require_stopped(shell, invocation, &target, "nothing was moved")?;
    let each_thread = shell.overview().policy.starts_single;
    change(shell, invocation, requests::Change { set: target, each_thread, change: how })
}

pub fn return_now(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<CurrentFrames>> {
    let value = (!invocation.object.is_empty()).then(|| invocation.expression(invocation.object)).transpose()?;
    let target = shell.target(invocation)?;
    shell.confirm_in_doubt(&format!("Make {} return now?", shell.labels().label(&target)))?;
    let (moved, failures) = redirect(shell, invocation, target, Change::Return(value))?;
    let query = queries::MoveFrame { outward: 0, from_top: false, with_details: false };
    let replies = if shell.overview().policy.starts_single {
        shell.query(&moved, query)
    } else {
        shell.query_processes(&moved, query)
    };
    Ok(super::stack::show_frames(shell, replies?.answers).with(failures))
}

pub fn jump(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    timeout(invocation)?;
    let target = movable(shell, invocation, false)?.difference(&shell.overview().held_threads);
    if target.is_empty() {
        return fail(ErrorKind::NotAllowed, "nothing was moved");
    }
    let location = super::actionpoints::existing_location(shell, invocation, &target)?;
    let (moved, mut failures) = redirect(shell, invocation, target, Change::Jump(location))?;
    shell.tell(&mut failures);
    let running = shell.call(requests::Resume { set: moved })?;
    Ok(await_stop(shell, invocation, running, true)?.with(failures))
}
