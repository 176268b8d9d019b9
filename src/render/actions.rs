//! Actionpoints, as `actions` lists them and as `export` writes them.

use crate::actionpoints::{Actionpoint, Arming, Kind, Located, Reaction, THROW};
use crate::debuginfo::Location;
use crate::protocol::{ActionpointUsage, ConditionPath};
use crate::pt_set::{Mode, PtSet};
use crate::target::live::Mechanism;

const MAX_PLACES: usize = 4;

/// Where the code really is, which need not be the line that was asked for.
pub fn real_location(location: &Location, found: &Located) -> String {
    if *location == Location::procedure(THROW) && found.lines.is_empty() && found.is_found() {
        return "every throw".to_owned();
    }
    let lines = found.lines.iter().map(|(line, _)| line.to_string());
    let mut places: Vec<String> = lines
        .chain(
            found.modules.iter().map(|module| format!("{} of {module}", Location { module: None, ..location.clone() })),
        )
        .collect();
    if places.len() > MAX_PLACES {
        let more = places.split_off(MAX_PLACES).len();
        places.push(format!("and {more} more"));
    }
    if places.is_empty() { format!("{location} (pending)") } else { places.join(", ") }
}

fn set_text(set: &PtSet, mode: Mode) -> String {
    if *set == PtSet::all() { "[all]".to_owned() } else { set.label(mode) }
}

fn options(actionpoint: &Actionpoint, mode: Mode) -> Vec<String> {
    let Reaction { condition, every, log, printf, commands, is_once } = &actionpoint.reaction;
    let flag = |name: &str, is_set: bool| is_set.then(|| name.to_owned());
    let mut options = match &actionpoint.kind {
        Kind::Break { .. } => Vec::new(),
        Kind::Watch { length, on_reads, .. } => {
            vec![length.map(|bytes| format!("-length {bytes}")), flag("-read", *on_reads)]
        }
        Kind::Barrier { holds_threads, .. } => vec![flag("-threads", *holds_threads)],
    };
    options.extend([
        flag("-once", *is_once),
        every.map(|n| format!("-count {n}")),
        condition.as_ref().map(|test| format!("-if {}", test.text)),
        log.as_ref().map(|log| format!("-log {}", log.text)),
        printf.as_ref().map(|format| format!("-printf {format}")),
        commands.as_ref().map(|commands| format!("-do {commands}")),
    ]);
    options
        .push((!actionpoint.stop_set.is_empty()).then(|| format!("-stop {}", set_text(&actionpoint.stop_set, mode))));
    options.into_iter().flatten().collect()
}

fn mechanisms(usage: &ActionpointUsage) -> String {
    let name = |mechanism: &Mechanism| {
        if *mechanism == Mechanism::DebugRegisters { "debug registers" } else { "page protection" }
    };
    let names: Vec<_> = usage.mechanisms.iter().map(name).collect();
    if names.is_empty() { "not armed".to_owned() } else { format!("by {}", names.join(" and ")) }
}

fn condition_paths(usage: &ActionpointUsage) -> String {
    let names = usage.paths.iter().map(|path| match path {
        ConditionPath::Compiled => "compiled",
        ConditionPath::NoTerm => "interpreted (it has no machine form here)",
        ConditionPath::NoRoom => "interpreted (no room for a jump)",
        ConditionPath::SwitchedOff => "interpreted",
    });
    names.collect::<Vec<_>>().join(" and ")
}

/// As far as the threads of `target` are concerned.
pub fn action_row(
    actionpoint: &Actionpoint,
    found: &Located,
    usage: &ActionpointUsage,
    target: &PtSet,
    mode: Mode,
    is_verbose: bool,
) -> Vec<String> {
    let (members, enabled) = (actionpoint.trigger.intersection(target), actionpoint.enabled.intersection(target));
    let state = match members.difference(&enabled) {
        _ if enabled.is_empty() => "disabled".to_owned(),
        off if off.is_empty() => "enabled".to_owned(),
        _ => format!("enabled for {}", enabled.label(mode)),
    };
    let mut notes = options(actionpoint, mode);
    let place = match &actionpoint.kind {
        Kind::Break { location, .. } | Kind::Barrier { location, .. } => real_location(location, found),
        Kind::Watch { expression, .. } => {
            notes.push(mechanisms(usage));
            expression.text.clone()
        }
    };
    if !usage.paths.is_empty() {
        notes.push(condition_paths(usage));
    }
    if is_verbose {
        notes.push(format!(
            "trigger set {}, stop set {}",
            set_text(&actionpoint.trigger, mode),
            set_text(&actionpoint.stop_set, mode)
        ));
    } else if actionpoint.trigger != PtSet::all() {
        notes.push(format!("for {}", actionpoint.trigger.label(mode)));
    }
    vec![
        actionpoint.id.to_string(),
        actionpoint.kind.name().to_owned(),
        place,
        state,
        format!("hits={}", usage.hits),
        notes.join("  "),
    ]
}

/// The commands that recreate the part of an actionpoint in `target`. They mean the same in any MODE.
pub fn export_command(actionpoint: &Actionpoint, target: &PtSet) -> Vec<String> {
    let quoted = |location: &Location| {
        Some(location.to_string())
            .filter(|text| !text.contains([' ', ';', '\'', '[']))
            .unwrap_or_else(|| format!("\"{location}\""))
    };
    let command = match &actionpoint.kind {
        Kind::Break { location, .. } => format!("break {}", quoted(location)),
        Kind::Barrier { location, .. } => format!("barrier {}", quoted(location)),
        // With its routine in front, a local can be watched again before the program runs.
        Kind::Watch { expression, arming: Arming::OnEntry(routine) | Arming::AtStart(Some(routine)), .. }
            if expression.text.starts_with(char::is_alphabetic) && !expression.text.contains('#') =>
        {
            format!("watch {routine}#{}", expression.text)
        }
        Kind::Watch { expression, .. } => format!("watch {}", expression.text),
    };
    let command =
        options(actionpoint, Mode::Threads).iter().fold(command, |command, option| format!("{command} {option}"));
    let parts = [
        (actionpoint.enabled.intersection(target), ""),
        (actionpoint.trigger.difference(&actionpoint.enabled).intersection(target), " -disabled"),
    ];
    parts
        .iter()
        .filter(|(set, _)| !set.is_empty())
        .map(|(set, flag)| format!("{} {command}{flag}", set_text(set, Mode::Threads)))
        .collect()
}
