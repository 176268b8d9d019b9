//! `catch` and `ignore`: which signals and exceptions stop the job.

use super::actionpoints::trigger;
use crate::actionpoints::{ActionpointId, Kind, Reaction, THROW};
use crate::commands::failure::Outcome;
use crate::commands::gdb_habits;
use crate::commands::grammar::Invocation;
use crate::commands::line::words;
use crate::commands::shell::Shell;
use crate::debuginfo::Location;
use crate::pt_set::PtSet;
use crate::render::Response;
use crate::render::responses::execution::{self as respond, Caught};
use crate::service::requests;
use crate::target::Signal;

/// It is a breakpoint, so that it has a set, a number and a condition like any other.
fn catch_throw(shell: &mut Shell, invocation: &Invocation<'_>, is_caught: bool) -> Outcome<Option<ActionpointId>> {
    let ((trigger, processes), location) = (trigger(shell, invocation)?, Location::procedure(THROW));
    for known in shell.call(requests::ListActionpoints { ids: None })? {
        if known.kind.location() == Some(&location) {
            shell.call(requests::DeleteActionpoint { id: known.id, threads: trigger.clone() })?;
        }
    }
    if !is_caught {
        return Ok(None);
    }
    if !shell.locate(&processes, &location)?.is_found() {
        shell.warn("the program has no C++ run-time library yet, so this is pending until it loads one");
    }
    let (kind, reaction) = (Kind::Break { location }, Reaction::default());
    shell
        .call(requests::AddActionpoint { kind, reaction, trigger, stop_set: PtSet::default(), is_enabled: true })
        .map(Some)
}

fn set_caught(shell: &mut Shell, invocation: &Invocation<'_>, is_caught: bool) -> Outcome<Response<Caught>> {
    let (mut policy, mut has_throw) = (shell.overview().policy.clone(), false);
    for word in invocation.object.split([' ', ',']).filter(|word| !word.is_empty()) {
        if word.eq_ignore_ascii_case(THROW) {
            has_throw = true;
            continue;
        }
        match Signal::parse(word).ok_or_else(|| invocation.error_at(word, format!("there is no signal {word}")))? {
            _ if word.eq_ignore_ascii_case("fpe") => policy.traps_nan = is_caught,
            Signal(libc::SIGKILL) if is_caught => {
                return Err(invocation.error_at(word, "SIGKILL ends a process before anything can stop it"));
            }
            signal if is_caught => _ = policy.caught.insert(signal),
            signal => _ = policy.caught.remove(&signal),
        }
    }
    let throw = if has_throw { catch_throw(shell, invocation, is_caught)? } else { None };
    let response = respond::caught(&policy, invocation.object.is_empty(), throw);
    shell.call(requests::SetPolicy { policy })?;
    Ok(response)
}

pub fn catch(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Caught>> {
    set_caught(shell, invocation, true)
}

pub fn ignore(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Caught>> {
    if gdb_habits::is_ignore_count(&words(invocation.object, false)) {
        return Err(invocation.misuse(invocation.object, "expected the names of signals"));
    }
    set_caught(shell, invocation, false)
}
