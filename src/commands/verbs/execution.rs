//! Resuming, stopping, holding and waiting.

use std::time::{Duration, Instant};

use crate::commands::failure::{Failure, Outcome, fail};
use crate::commands::grammar::Invocation;
use crate::commands::settings::seconds;
use crate::commands::shell::Shell;
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::render::responses::execution::{self as respond, Affected, WaitOutcome, Waited};
use crate::render::{ErrorKind, INTERRUPTED_GOING_BACK, Response, going_back_note, going_back_warnings};
use crate::service::{WaitEnd, requests};

/// The label of those of these threads that exist.
fn label(shell: &mut Shell, threads: &PtSet) -> Outcome<String> {
    let existing = shell
        .members(crate::pt_set::SetExpr { frozen: false, body: crate::pt_set::SetBody::Members(threads.clone()) })?;
    Ok(shell.labels().label(if existing.is_empty() { threads } else { &existing }))
}

/// The target threads whose processes have started.
fn started(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<PtSet> {
    let target = shell.target(invocation)?;
    let processes = target.processes();
    shell.without_cores(&processes, invocation.command.name)?;
    let live = target.within(&shell.overview().live());
    if live.is_empty() {
        shell.require_reach(&processes)?;
        return fail(
            ErrorKind::NotStarted,
            format!("{} has not started, or has ended; use run", shell.label(&processes)),
        );
    }
    Ok(live)
}

/// The same, with a warning of those that the command cannot move.
pub(super) fn movable(shell: &mut Shell, invocation: &Invocation<'_>, minds_running: bool) -> Outcome<PtSet> {
    let (live, overview) = (started(shell, invocation)?, shell.overview());
    // Where some target threads of a process stand still, it is no mistake that the others run.
    let running = live.intersection(&overview.running_threads).without(&live.intersection(&overview.still).processes());
    for (threads, why) in [
        (if minds_running { running } else { PtSet::default() }, "is already running"),
        (live.intersection(&overview.at_barriers), "is held at a barrier until the others arrive"),
        (live.intersection(&overview.held_threads).difference(&overview.at_barriers), "is held until you release it"),
    ] {
        if !threads.is_empty() {
            let threads = label(shell, &threads)?;
            shell.warn(&format!("{threads} {why}"));
        }
    }
    Ok(live)
}

/// Halting or waiting for `[running]` when nothing runs is no mistake. Nor is naming a thread that may yet be born.
fn target_or_none(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<PtSet> {
    let (members, follows_states) = shell.call(requests::WrittenMembers { set: shell.target_expr(invocation) })?;
    if follows_states && members.is_empty() && invocation.prefix.is_none() {
        shell.warn(&shell.no_members(invocation));
    }
    let running = members.within(&shell.overview().running);
    let may_be_born = invocation.command.name == "wait" && running.whole_processes() != running.processes();
    let target =
        if follows_states || may_be_born { members.within(&shell.overview().all) } else { shell.target(invocation)? };
    Ok(if shell.overview().policy.stops_single { target } else { PtSet::whole(&target.processes()) })
}

pub(super) fn timeout(invocation: &Invocation<'_>) -> Outcome<Option<Duration>> {
    let read = |text| seconds(text).ok_or_else(|| invocation.error_at(text, "expected a number of seconds"));
    invocation.value("timeout").map(read).transpose()
}

/// Waits on for as long as the commands of actionpoints resume the targets again.
fn wait_past_commands(shell: &mut Shell, targets: &PtSet, any: bool, limit: Option<Duration>) -> Outcome<WaitEnd> {
    let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
    let reader = if shell.is_interactive {
        targets.processes().first()
    } else {
        shell.overview().live().first().filter(|_| shell.passes_input && !targets.is_empty())
    };
    loop {
        let (runs, timeout) = (shell.after_stops.runs, deadline.map(|it| it.saturating_duration_since(Instant::now())));
        let end = shell.block(requests::Wait { targets: targets.clone(), any, timeout }, reader)?;
        shell.follow_stops()?;
        let running = targets.intersection(&shell.overview().running_threads);
        let goes_on = runs != shell.after_stops.runs && !running.is_empty() && !(any && running != *targets);
        match end {
            _ if !goes_on => return Ok(end),
            _ if deadline.is_some_and(|deadline| Instant::now() >= deadline) => return Ok(WaitEnd::TimedOut),
            _ => {}
        }
    }
}

/// Blocks as `cont`, `wait` and `step` do. With `halts`, giving up stops the threads.
pub(super) fn await_stop(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    targets: PtSet,
    halts: bool,
) -> Outcome<Response<Waited>> {
    let (name, limit) = (invocation.command.name, timeout(invocation)?);
    let running = |shell: &Shell| targets.intersection(&shell.overview().running_threads);
    let outcome = wait_past_commands(shell, &targets, invocation.has("waitany"), limit);
    if let Ok(WaitEnd::Settled) = outcome {
        return Ok(respond::waited(WaitOutcome::Done, running(shell).processes()));
    }
    let late = if shell.overview().policy.stops_single {
        targets.within(&running(shell).processes())
    } else {
        PtSet::whole(&running(shell).processes())
    };
    let late = shell.labels().label(&late);
    let consequence = if halts { format!(", so {late} is halted") } else { format!("; {late} is still running") };
    let ending = match outcome {
        Ok(WaitEnd::Hang(explanations)) => {
            shell.warn(&format!("{name} can never finish{consequence}"));
            shell.tell_of_certain_hang(&explanations);
            Ok(WaitOutcome::Hang)
        }
        Ok(WaitEnd::WaitsForKept { waiting, kept }) => {
            let [waiting, kept] = [waiting, kept].map(|threads| shell.labels().label(&threads));
            shell.warn(&format!(
                "{name} cannot finish{consequence}: {waiting} waits for another thread, and hpd keeps {kept} still"
            ));
            Ok(WaitOutcome::Hang)
        }
        Ok(WaitEnd::TimedOut | WaitEnd::Settled) => {
            shell.warn(&format!("timed out after {} s{consequence}", limit.unwrap_or_default().as_secs_f64()));
            Ok(WaitOutcome::Timeout)
        }
        Err(failure) if failure.ends_visit() => return Err(failure),
        Err(failure) => {
            if halts {
                shell.clear_interrupt()?
            } else {
                shell.note(&format!("{late} still running; halt stops it"))
            }
            Err(failure)
        }
    };
    if halts {
        shell.call(requests::Halt { set: targets.clone() })?;
    }
    Ok(respond::waited(ending?, running(shell).processes()))
}

pub fn go(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let set = movable(shell, invocation, true)?;
    shell.call(requests::Resume { set: set.clone() })?;
    shell.console.resumed_at = Some(Instant::now());
    Ok(respond::affected_threads(if shell.overview().policy.starts_single {
        set
    } else {
        PtSet::whole(&set.processes())
    }))
}

pub fn halt(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let set = target_or_none(shell, invocation)?;
    shell.without_cores(&set.processes(), "halt")?;
    shell.call(requests::Halt { set: set.clone() })?;
    Ok(respond::affected_threads(set))
}

pub fn hold(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let set = started(shell, invocation)?;
    shell.call(requests::Hold { set: set.clone(), is_held: true })?;
    Ok(respond::affected_threads(set))
}

pub fn release(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let (written, follows_states) = shell.call(requests::WrittenMembers { set: shell.target_expr(invocation) })?;
    let (set, overview) = (if follows_states { written } else { started(shell, invocation)? }, shell.overview());
    shell.call(requests::Hold { set: set.clone(), is_held: false })?;
    let at_barriers = set.intersection(&overview.at_barriers);
    if !at_barriers.is_empty() {
        shell.warn(&format!(
            "{} is held at a barrier; delete or disable lets it go",
            shell.labels().label(&at_barriers)
        ));
    } else if !set.intersects(&overview.held_threads) {
        shell.warn("no target thread is held");
    }
    Ok(respond::affected_threads(set))
}

fn go_back(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    invocation.at_most_one(&["back", "waitany"])?;
    invocation.at_most_one(&["back", "timeout"])?;
    if shell.after_stops.is_busy {
        return fail(ErrorKind::NotAllowed, "cont -back cannot be among the commands of an actionpoint");
    }
    let processes = shell.target(invocation)?.processes();
    let outcome = shell.call(requests::GoBack { processes }).inspect_err(|failure| {
        if matches!(failure, Failure::Interrupted) {
            shell.warn(INTERRUPTED_GOING_BACK);
        }
    })?;
    going_back_note(&outcome).iter().for_each(|note| shell.note(note));
    going_back_warnings(&outcome).iter().for_each(|warning| shell.warn(warning));
    Ok(respond::waited(WaitOutcome::Done, IdSet::default()))
}

pub fn cont(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    timeout(invocation)?;
    if invocation.has("back") {
        return go_back(shell, invocation);
    }
    let set = movable(shell, invocation, false)?;
    let targets = shell.call(requests::Resume { set })?;
    // Among an actionpoint's commands it must not wait, since other ranks may be waiting for theirs.
    if shell.after_stops.is_busy {
        return Ok(respond::waited(WaitOutcome::Done, targets.processes()));
    }
    await_stop(shell, invocation, targets, true)
}

pub fn wait(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Waited>> {
    let set = target_or_none(shell, invocation)?;
    // One that stopped just before this command is the stop that -waitany is waiting for.
    if invocation.has("waitany") && shell.overview().untold.intersects(&set.processes()) {
        return await_stop(shell, invocation, PtSet::default(), false);
    }
    let overview = shell.overview();
    let running = if overview.policy.stops_single {
        set.intersection(&overview.running_threads)
    } else {
        set.within(&overview.running)
    };
    // The commands of a stop that has not been told yet may resume it.
    let untold = set.within(&overview.untold);
    await_stop(shell, invocation, running.union(&untold), false)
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
