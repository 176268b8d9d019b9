//! Defining, listing and removing breakpoints, barriers and watchpoints.

use nix::fcntl::OFlag;
use std::collections::BTreeSet;

use super::sets::set_argument;
use crate::actionpoints::{Actionpoint, ActionpointId, Kind, Located, Reaction};
use crate::commands::failure::{Failure, Outcome, fail};
use crate::commands::gdb_spellings;
use crate::commands::grammar::{Invocation, find_command, path, split_command};
use crate::commands::line::{split_at_comma, split_word, unquote_commands, words};
use crate::commands::shell::Shell;
use crate::debuginfo::{Language, Location, SourceLine, Spot};
use crate::inspect::expr::{Expr, Source, is_source_file};
use crate::inspect::{InspectError, is_intrinsic_name};
use crate::os::replace_file;
use crate::protocol::queries;
use crate::pt_set::{PtSet, SetExpr};
use crate::render::responses::actionpoints::{self as respond, Actions, Changed, Exported, Placed, Watching};
use crate::render::{self, ErrorKind, Printf, Response, Verbosity};
use crate::service::requests;

/// The first line of an exported file. A later release reads every earlier version as plain commands.
const EXPORT_HEADER: &str = "# hpd actionpoints, format 1";

/// An actionpoint's sets do not follow the states of their members, which it would itself keep changing.
fn fixed_members(shell: &mut Shell, expr: &SetExpr) -> Outcome<PtSet> {
    let (members, follows_states) = shell.call(requests::WrittenMembers { set: expr.clone() })?;
    if follows_states {
        shell.warn(&format!("{} is taken as it is now: {}", shell.set_text(expr), shell.labels().label(&members)));
    }
    Ok(members)
}

/// The trigger set, which may name threads that are not born yet, and its processes that exist.
pub(super) fn trigger(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<(PtSet, PtSet)> {
    let members = fixed_members(shell, &shell.target_expr(invocation))?;
    let processes = PtSet::whole(&members.processes().intersection(&shell.overview().all));
    if processes.is_empty() {
        shell.target(invocation)?;
    }
    shell.without_cores(&processes.processes(), invocation.command.name)?;
    Ok((members, processes))
}

fn define(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    (kind, reaction): (Kind, Reaction),
    trigger: PtSet,
) -> Outcome<ActionpointId> {
    let stop_set = match invocation.value("stop") {
        Some(text) => set_argument(shell, invocation, text).and_then(|expr| fixed_members(shell, &expr))?,
        None => PtSet::default(),
    };
    shell.call(requests::AddActionpoint { kind, reaction, trigger, stop_set, is_enabled: !invocation.has("disabled") })
}

/// Finds the location, or says why not. One that a library may supply later is pending.
fn find(shell: &mut Shell, location: Location, processes: &PtSet) -> Outcome<(Location, Located)> {
    let found = shell.locate(processes, &location)?;
    match (&location.spot, found.lines.first()) {
        _ if !found.is_found() && found.may_come_later(&location) => {
            shell.warn(&format!("{location} is not in the program yet, so it is pending until a library supplies it"))
        }
        (Spot::Procedure(name), _)
            if !found.is_found()
                && let hint = shell.suggest_location(processes, name)
                && !hint.is_empty() =>
        {
            return fail(ErrorKind::UnknownLocation, format!("the program has no procedure {location}{hint}"));
        }
        _ if !found.is_found() => {
            return fail(ErrorKind::UnknownLocation, found.why_not_found(&location));
        }
        (Spot::Line(asked), Some((real, _))) if found.lines.iter().all(|(line, _)| line.line != *asked) => {
            shell.warn(&format!("line {asked} has no code of its own, so line {} is used", real.line));
        }
        _ => {}
    }
    Ok((location, found))
}

/// The command's location, which must be in the program now.
pub(super) fn existing_location(shell: &mut Shell, invocation: &Invocation<'_>, target: &PtSet) -> Outcome<Location> {
    let location = shell.location(invocation, target)?;
    let found = shell.locate(target, &location)?;
    if !found.is_found() {
        return fail(ErrorKind::UnknownLocation, found.why_not_found(&location));
    }
    Ok(find(shell, location, target)?.0)
}

/// A typing mistake would otherwise show only at the first hit, which may be hours away.
fn warn_of_undeclared(shell: &mut Shell, processes: &PtSet, expression: &Source, found: &Located) -> Outcome {
    let is_compiled = |line: &SourceLine| is_source_file(line.file_name()) && !line.path.ends_with(".py");
    if !found.lines.is_empty() && found.lines.iter().all(|(line, _)| is_compiled(line)) {
        Expr::check_compiled(&expression.text)
            .map_err(|error| Failure::at(&expression.text, &expression.text, error.offset, error))?;
    }
    // In C++ a name may be a member of `this`, which only a frame can tell.
    let language = found.lines.first().and_then(|(line, _)| language_of_file(line.file_name()));
    let Some(Ok(mut expr)) = language.map(|language| expression.read(language).cloned()) else { return Ok(()) };
    let (Some(one), names) = (processes.first(), expr.names_mut()) else { return Ok(()) };
    // MPI's constants are known only once the library is loaded.
    let is_built_in = |symbol: &str| is_intrinsic_name(symbol) || symbol.to_uppercase().starts_with("MPI_");
    for name in names.into_iter().filter(|name| !name.is_qualified() && !is_built_in(&name.symbol)) {
        let query = queries::What { expression: Source::new(&name.symbol), everywhere: false, with_members: false };
        let failures = shell.query_processes(&PtSet::process(one.process), query)?.failures;
        if failures.has(&InspectError::Undeclared(name.symbol.clone())) {
            shell.warn(&format!("hpd finds nothing called {} in the program; check the spelling", name.symbol));
        }
    }
    Ok(())
}

/// `None` for C++, and for a header that may be.
fn language_of_file(name: &str) -> Option<Language> {
    match name.rsplit_once('.')?.1 {
        "c" => Some(Language::C),
        ending => ending.starts_with(['f', 'F']).then_some(Language::Fortran),
    }
}

/// Checks that the format takes as many values as there are.
fn checked_format(
    invocation: &Invocation<'_>,
    format: &str,
    values: Option<Source>,
) -> Outcome<(Option<Source>, Option<String>)> {
    let (_, wanted) = Printf::parse(format).map_err(|why| invocation.error_at(format, why))?;
    let given = values.as_ref().map_or(0, Source::count);
    // A format with no values still needs something to evaluate.
    if wanted != given && !(wanted == 0 && values.as_ref().is_some_and(|it| it.text == "0")) {
        return Err(invocation.error_at(format, format!("the format takes {wanted} values, not {given}")));
    }
    Ok((values.or(Some(Source::new("0"))), Some(format.to_owned())))
}

/// The options that breakpoints and watchpoints share.
fn reaction(shell: &Shell, invocation: &Invocation<'_>) -> Outcome<Reaction> {
    for pair in [["count", "if"], ["log", "do"], ["printf", "do"]] {
        invocation.at_most_one(&pair)?;
    }
    let log = invocation.value("log").map(|text| invocation.expressions(text)).transpose()?;
    let (log, printf) =
        invocation.value("printf").map_or(Ok((log.clone(), None)), |it| checked_format(invocation, it, log))?;
    if let Some(text) = invocation.value("do") {
        let commands = shell.aliases.expand_body("", &unquote_commands(text))?;
        let respelled = commands.into_iter().map(|it| gdb_spellings::respelled(&shell.commands, &it).unwrap_or(it));
        let mut checks =
            respelled.map(|it| find_command(&shell.commands, split_command(&it).1, shell.aliases.names()).map(drop));
        let first = checks.next().ok_or_else(|| invocation.error_at(text, "-do needs at least one command"))?;
        first.and(checks.try_for_each(|check| check)).map_err(|why| invocation.error_at(text, why))?;
    }
    Ok(Reaction {
        condition: invocation.value("if").map(|text| invocation.expression(text)).transpose()?,
        every: invocation.count_option("count")?,
        log,
        printf,
        commands: invocation.value("do").map(str::to_owned),
        is_once: invocation.has("once") || invocation.command.name == "tbreak",
    })
}

fn place_breakpoint(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    place: &str,
    reaction: Reaction,
) -> Outcome<Response<Placed>> {
    let (trigger, processes) = trigger(shell, invocation)?;
    let location = shell.location_in(invocation, place, &processes)?;
    let (location, found) = find(shell, location, &processes)?;
    for expression in reaction.condition.iter().chain(&reaction.log) {
        warn_of_undeclared(shell, &processes, expression, &found)?;
    }
    let id = define(shell, invocation, (Kind::Break { location: location.clone() }, reaction), trigger)?;
    Ok(respond::placed("breakpoint", id, &location, found))
}

/// Also `tbreak`.
pub fn set_breakpoint(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Placed>> {
    let reaction = reaction(shell, invocation)?;
    place_breakpoint(shell, invocation, invocation.required("a location")?, reaction)
}

pub fn dprintf(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Placed>> {
    let lack = || invocation.misuse(invocation.object, "dprintf needs a location and a format");
    let (place, rest) = split_at_comma(invocation.object).ok_or_else(lack)?;
    let (format, values) = split_at_comma(rest).map_or((rest, None), |(format, values)| (format, Some(values)));
    let (log, printf) =
        checked_format(invocation, format, values.map(|text| invocation.expressions(text)).transpose()?)?;
    place_breakpoint(shell, invocation, place, Reaction { log, printf, ..Reaction::default() })
}

pub fn condition(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Changed>> {
    let (number, text) = split_word(invocation.required("an actionpoint's number")?);
    let id = number.parse().map_err(|_| invocation.misuse(number, "expected an actionpoint's number"))?;
    let condition = (!text.is_empty()).then(|| invocation.expression(text)).transpose()?;
    let picked = shell.call(requests::ListActionpoints { ids: Some([id].into()) })?;
    match picked.first() {
        None => return fail(ErrorKind::UnknownName, format!("there is no actionpoint {id}")),
        Some(Actionpoint { kind: Kind::Barrier { .. }, .. }) => {
            return fail(ErrorKind::NotAllowed, "a barrier takes no condition");
        }
        Some(it) if it.reaction.every.is_some() && condition.is_some() => {
            return fail(
                ErrorKind::NotAllowed,
                format!("breakpoint {id} has -count, which cannot be used with a condition"),
            );
        }
        Some(_) => shell.call(requests::SetCondition { id, condition })?,
    }
    Ok(respond::changed(picked))
}

pub fn set_barrier(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Placed>> {
    let (trigger, processes) = trigger(shell, invocation)?;
    let location = shell.location(invocation, &processes)?;
    let ((location, found), holds_threads) = (find(shell, location, &processes)?, invocation.has("threads"));
    for other in shell.call(requests::ListActionpoints { ids: None })? {
        let Kind::Barrier { location: theirs, .. } = &other.kind else { continue };
        let common = other.barrier_overlap(&trigger, holds_threads).intersection(&processes);
        if !common.is_empty() && (*theirs == location || shell.locate(&common, theirs)?.shares_line_with(&found)) {
            return fail(
                ErrorKind::NotAllowed,
                format!("barrier {} already holds {} there; delete it first", other.id, shell.labels().label(&common)),
            );
        }
    }
    let id = define(
        shell,
        invocation,
        (Kind::Barrier { location: location.clone(), holds_threads }, Reaction::default()),
        trigger,
    )?;
    Ok(respond::placed("barrier", id, &location, found))
}

pub fn set_watchpoint(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Watching>> {
    let (expression, length) =
        (invocation.expression(invocation.required("a variable")?)?, invocation.count_option("length")?);
    let (reaction, on_reads) = (reaction(shell, invocation)?, invocation.has("read"));
    let (mut trigger, processes) = trigger(shell, invocation)?;
    let asked =
        Some(shell.members(shell.target_expr(invocation))?).filter(|members| !members.is_empty()).unwrap_or(processes);
    let query = queries::FindArming { expression: expression.clone(), length, on_reads };
    let mut replies = shell.query_processes(&asked, query)?;
    let failed = PtSet::whole(&replies.failures.members().processes());
    let is_lenient = !replies.answers.is_empty();
    let mut failures = shell.failures(&mut replies, invocation, invocation.object, is_lenient);
    shell.tell(&mut failures);
    let Some((_, arming)) = replies.answers.into_iter().next() else {
        return Ok(Response::failed(render::Failures { are_fatal: true, ..failures }));
    };
    trigger = trigger.difference(&failed);

    let id = define(shell, invocation, (Kind::Watch { expression, length, arming, on_reads }, reaction), trigger)?;
    Ok(respond::watching(id, invocation.object.to_owned()).with(failures))
}

/// The threads that a command changes actionpoints for, and the actionpoints of theirs that a FILTER picks.
fn chosen(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    ids: &str,
    needs_filter: bool,
) -> Outcome<(PtSet, Vec<Actionpoint>)> {
    let target = shell.call(requests::WrittenMembers { set: shell.target_expr(invocation) })?.0;
    let ids = ids
        .split([',', ' '])
        .filter(|id| !id.is_empty())
        .map(|id| id.parse().map_err(|_| invocation.misuse(id, "expected an actionpoint's number")));
    let ids = ids.collect::<Outcome<Vec<ActionpointId>>>()?;
    let kinds: Vec<&str> = ["break", "watch", "barrier"].into_iter().filter(|kind| invocation.has(kind)).collect();
    if needs_filter && ids.is_empty() && !invocation.command.options.iter().any(|option| invocation.has(option.0)) {
        return Err(invocation
            .misuse(invocation.object, "say which: numbers, -all, -enabled, -disabled, -break, -watch or -barrier"));
    }
    let is_theirs = |actionpoint: &Actionpoint| actionpoint.trigger.intersects(&target);
    let named = (!ids.is_empty()).then(|| BTreeSet::from_iter(ids.clone()));
    let known = shell.call(requests::ListActionpoints { ids: named })?;
    for id in &ids {
        match known.binary_search_by_key(id, |it| it.id).ok().map(|index| &known[index]) {
            None => shell.warn(&format!("there is no actionpoint {id}")),
            Some(actionpoint) if !is_theirs(actionpoint) => {
                shell.warn(&format!("{} {id} is not set for any target thread", actionpoint.kind.name()))
            }
            Some(_) => {}
        }
    }
    let is_picked = |actionpoint: &Actionpoint| {
        let (on, off) = (
            actionpoint.enabled.intersection(&target),
            actionpoint.trigger.difference(&actionpoint.enabled).intersection(&target),
        );
        let is_in_state =
            (!invocation.has("enabled") || !on.is_empty()) && (!invocation.has("disabled") || !off.is_empty());
        let is_of_kind = kinds.is_empty() || kinds.iter().any(|kind| actionpoint.kind.name().starts_with(kind));
        is_theirs(actionpoint) && is_in_state && is_of_kind
    };
    let picked = known.into_iter().filter(is_picked).collect();
    Ok((target, picked))
}

pub fn actions(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Actions>> {
    let (target, picked) = chosen(shell, invocation, invocation.object, false)?;
    let (mut usage, mut rows) = (shell.call(requests::Usage { processes: target.processes() })?, Vec::new());
    let is_verbose = shell.screen().settings.verbosity() == Verbosity::All;
    for actionpoint in picked {
        let processes = PtSet::whole(&actionpoint.trigger.processes().intersection(&shell.overview().all));
        let found = actionpoint
            .kind
            .location()
            .map(|location| shell.locate(&processes, location))
            .transpose()?
            .unwrap_or_default();
        let usage = usage.remove(&actionpoint.id).unwrap_or_default();
        rows.push((actionpoint, found, usage));
    }
    Ok(respond::actions(rows, target, shell.labels().mode, is_verbose))
}

pub fn delete(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Changed>> {
    let (target, picked) = chosen(shell, invocation, invocation.object, true)?;
    if invocation.object.is_empty() && !picked.is_empty() {
        shell.confirm_in_doubt(&format!("Delete {} actionpoints?", picked.len()))?;
    }
    for actionpoint in &picked {
        let threads = match (invocation.has("enabled"), invocation.has("disabled")) {
            (true, false) => target.intersection(&actionpoint.enabled),
            (false, true) => target.difference(&actionpoint.enabled),
            _ => target.clone(),
        };
        shell.call(requests::DeleteActionpoint { id: actionpoint.id, threads })?;
    }
    shell.call(requests::FlushEvents {})?;
    Ok(respond::changed(picked))
}

fn switch(shell: &mut Shell, invocation: &Invocation<'_>, is_enabled: bool) -> Outcome<Response<Changed>> {
    let (target, picked) = chosen(shell, invocation, invocation.object, true)?;
    for actionpoint in &picked {
        shell.call(requests::EnableActionpoint { id: actionpoint.id, threads: target.clone(), is_enabled })?;
    }
    shell.call(requests::FlushEvents {})?;
    Ok(respond::changed(picked))
}

pub fn disable(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Changed>> {
    switch(shell, invocation, false)
}

pub fn enable(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Changed>> {
    switch(shell, invocation, true)
}

pub fn export(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Exported>> {
    let object = invocation.required("a file")?;
    let name = words(object, false).first().copied().unwrap_or(object);
    let (file, (target, picked)) = (path(name), chosen(shell, invocation, &object[name.len()..], false)?);
    if file.exists() {
        shell.confirm_destroying(&format!("Overwrite {}?", file.display()))?;
    }
    let commands = picked.iter().flat_map(|actionpoint| render::export_command(actionpoint, &target));
    let text: String = std::iter::once(EXPORT_HEADER.to_owned())
        .chain(commands)
        .map(|line| format!("{}\n", line.replace(char::is_control, " ")))
        .collect();
    // A named pipe with no reader must not hold up the session.
    let written = replace_file(&file, OFlag::O_NONBLOCK, |out| out.write_all(text.as_bytes()));
    written.map_err(|error| Failure::new(ErrorKind::File, format!("cannot write {}: {error}", file.display())))?;
    Ok(respond::exported(file, picked))
}
