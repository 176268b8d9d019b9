//! Resuming, stopping, waiting and stepping, and what signals do.

use std::time::{Duration, Instant};

use crate::commands::failure::{Failure, Outcome, fail};
use crate::commands::gdb_habits;
use crate::commands::grammar::Invocation;
use crate::commands::line::words;
use crate::commands::shell::Shell;
use crate::protocol::StepKind;
use crate::pt_set::{IdSet, ProcessId};
use crate::render::responses::execution::{self as respond, Affected, Caught, WaitOutcome, Waited};
use crate::render::{ErrorKind, Response};
use crate::service::{Replies, WaitEnd, requests};
use crate::target::Signal;

/// The target processes that have started. Warns of those that the command cannot move.
fn movable(shell: &mut Shell, invocation: &Invocation<'_>, minds_running: bool) -> Outcome<IdSet> {
    let processes = shell.target(invocation)?.processes();
    shell.without_cores(&processes, invocation.command.name)?;
    let live = processes.intersection(&shell.overview().live());
    if live.is_empty() {
        shell.require_reach(&processes)?;
        return fail(
            ErrorKind::NotStarted,
            format!("{} has not started, or has ended; use run", shell.label(&processes)),
        );
    }
    let running = if minds_running { live.intersection(&shell.overview().running) } else { IdSet::default() };
    for (processes, why) in [
        (running, "is already running"),
        (live.intersection(&shell.overview().held), "is held at a barrier until the others arrive"),
    ] {
        if !processes.is_empty() {
            shell.warn(&format!("{} {why}", shell.label(&processes)));
        }
    }
    Ok(live)
}

/// Halting or waiting for `[running]` when nothing runs is no mistake.
fn target_or_none(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<IdSet> {
    let (members, follows_states) = shell.call(requests::WrittenMembers { set: shell.target_expr(invocation) })?;
    if follows_states && members.is_empty() && invocation.prefix.is_none() {
        shell.warn(&shell.no_members(invocation));
    }
    Ok(if follows_states { members } else { shell.target(invocation)? }.processes())
}

fn timeout(invocation: &Invocation<'_>) -> Outcome<Option<Duration>> {
    let seconds = |text: &str| {
        Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|duration| duration.as_secs() < 1 << 32)
    };
    invocation
        .value("timeout")
        .map(|text| seconds(text).ok_or_else(|| invocation.error_at(text, "expected a number of seconds")))
        .transpose()
}

/// Blocks as `cont`, `wait` and `step` do. With `halts`, giving up stops the processes.
fn await_stop(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    targets: IdSet,
    halts: bool,
) -> Outcome<Response<Waited>> {
    let (any, limit) = (invocation.has("waitany"), timeout(invocation)?);

    let reader = if shell.is_interactive {
        targets.first()
    } else {
        shell.overview().live().first().filter(|_| shell.passes_input && !targets.is_empty())
    };
    let outcome = shell.block(requests::Wait { targets: targets.clone(), any, timeout: limit }, reader);
    let running = shell.label(&targets.intersection(&shell.overview().running));
    let consequence = if halts { format!(", so {running} is halted") } else { format!("; {running} is still running") };
    let ending = match outcome {
        Ok(WaitEnd::Settled) => {
            return Ok(respond::waited(WaitOutcome::Done, targets.intersection(&shell.overview().running)));
        }
        Ok(WaitEnd::Hang(explanations)) => {
            shell.warn(&format!("{} can never finish{consequence}", invocation.command.name));
            shell.tell_of_certain_hang(&explanations);
            Ok(WaitOutcome::Hang)
        }
        Ok(WaitEnd::TimedOut) => {
            shell.warn(&format!("timed out after {} s{consequence}", limit.unwrap_or_default().as_secs_f64()));
            Ok(WaitOutcome::Timeout)
        }
        Err(Failure::HandedOver) => return Err(Failure::HandedOver),
        Err(failure) => {
            if halts {
                shell.clear_interrupt()?
            } else {
                shell.note(&format!("{running} still running; halt stops it"))
            }
            Err(failure)
        }
    };
    if halts {
        shell.call(requests::Halt { processes: targets.clone() })?;
    }
    Ok(respond::waited(ending?, targets.intersection(&shell.overview().running)))
}

pub fn go(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let processes = movable(shell, invocation, true)?;
    shell.call(requests::Resume { processes: processes.clone() })?;
    shell.console.resumed_at = Some(Instant::now());
    Ok(respond::affected(&processes))
}

pub fn halt(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let processes = target_or_none(shell, invocation)?;
    shell.without_cores(&processes, "halt")?;
    shell.call(requests::Halt { processes: processes.clone() })?;
    Ok(respond::affected(&processes))
}

pub fn cont(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    timeout(invocation)?;
    let processes = movable(shell, invocation, false)?;
    let targets = shell.call(requests::Resume { processes })?;
    await_stop(shell, invocation, targets, true)
}

pub fn wait(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    let processes = target_or_none(shell, invocation)?;
    // One that stopped just before this command is the stop that -waitany is waiting for.
    if invocation.has("waitany") && shell.overview().untold.intersects(&processes) {
        return await_stop(shell, invocation, IdSet::default(), false);
    }
    await_stop(shell, invocation, processes.intersection(&shell.overview().running), false)
}

pub fn step(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    invocation.at_most_one(&["over", "finish"])?;
    timeout(invocation)?;
    let kind = [("over", StepKind::Over), ("finish", StepKind::Finish)]
        .into_iter()
        .find(|(option, _)| invocation.has(option))
        .map_or(StepKind::Into, |choice| choice.1);
    let count = invocation.count_object()?;
    if kind == StepKind::Finish && count.is_some() {
        return Err(invocation
            .error_at(invocation.object, "step -finish takes no count; use up to choose the frame that it leaves"));
    }
    let processes = movable(shell, invocation, true)?.intersection(&shell.overview().runnable());
    let target = shell.target(invocation)?;
    let mut replies = Replies::from(shell.call(requests::Step { set: target, kind, count: count.unwrap_or(1) })?);
    let stepping = processes.difference(&replies.failures.members().processes());
    let mut failures = shell.failures(&mut replies, invocation, "", false);
    shell.tell(&mut failures);
    Ok(await_stop(shell, invocation, stepping, true)?.with(failures))
}

pub fn program_input(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    if !shell.is_interactive {
        return fail(ErrorKind::NotAllowed, "proginput needs a terminal; give the program its input with run < file");
    }
    let processes = shell.target(invocation)?.processes();
    let process = processes
        .intersection(&shell.overview().live())
        .first()
        .ok_or_else(|| Failure::new(ErrorKind::NotStarted, "no target process has started; use run"))?;
    shell.call(requests::Feed { process: ProcessId(process), bytes: Vec::new() })?;
    shell.note(&format!("typing goes to process {process} until Ctrl-C"));
    match shell.block(requests::WaitForEnd { process: ProcessId(process) }, Some(process)) {
        Err(Failure::Interrupted) => shell.clear_interrupt()?,
        outcome => outcome?,
    }
    Ok(respond::affected(&IdSet::one(process)))
}

fn set_caught(shell: &mut Shell, invocation: &Invocation<'_>, is_caught: bool) -> Outcome<Response<Caught>> {
    let mut policy = shell.overview().policy.clone();
    for word in invocation.object.split([' ', ',']).filter(|word| !word.is_empty()) {
        match Signal::parse(word).ok_or_else(|| invocation.error_at(word, format!("there is no signal {word}")))? {
            _ if word.eq_ignore_ascii_case("fpe") => policy.traps_nan = is_caught,
            Signal(libc::SIGKILL) if is_caught => {
                return Err(invocation.error_at(word, "SIGKILL ends a process before anything can stop it"));
            }
            signal if is_caught => _ = policy.caught.insert(signal),
            signal => _ = policy.caught.remove(&signal),
        }
    }
    let response = respond::caught(&policy, invocation.object.is_empty());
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
