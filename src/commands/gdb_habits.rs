//! What to say to someone who types one of gdb's commands that has no single meaning here.

use super::command::Command;
use super::gdb_spellings::SPELLINGS;
use super::line::words;

/// How gdb's command starts, and hpd's way.
const HABITS: [(&[&str], &str); 10] = [
    (&["start"], "break main -once; run; wait"),
    (&["info inferiors"], "status"),
    (&["commands"], "break LOCATION -do 'COMMANDS'"),
    (&["clear"], "delete NUMBER"),
    (&["handle"], "catch SIGNAL, or ignore SIGNAL"),
    (&["where full"], "where -args, and locals"),
    (&["thread apply"], "any command after a set, such as [0.1:3] where"),
    (&["inferior"], "focus [RANK]"),
    (&["directory"], "set SOURCE_PATH = DIRECTORY"),
    (&["gcore"], "snapshot DIRECTORY -full"),
];

/// As in gdb, a word may be cut short; but not to what could be one of hpd's commands.
fn starts_as(commands: &[&Command], typed: &[&str], habit: &str) -> bool {
    let verb = typed[0].split('/').next().unwrap_or_default();
    let (own_verb, own_object) = habit.split_once(' ').unwrap_or((habit, ""));
    let is_hpds = commands.iter().any(|command| command.name.starts_with(verb));
    (own_verb == verb || verb.len() >= 3 && own_verb.starts_with(verb) && !is_hpds)
        && (own_object.is_empty() || typed.get(1).is_some_and(|object| own_object.starts_with(object)))
}

/// For a command that has failed, with its aliases expanded: hpd's way, if it looks like gdb's.
pub(super) fn translation(commands: &[&Command], command: &str) -> Option<&'static str> {
    let typed = Some(words(command, true)).filter(|typed| !typed.is_empty())?;
    Some(match typed[..] {
        ["ignore", _, _] if is_ignore_count(&typed[1..]) => "break LOCATION -count N",
        _ => HABITS.iter().find(|(habits, _)| habits.iter().any(|habit| starts_as(commands, &typed, habit)))?.1,
    })
}

/// gdb's `ignore BREAKPOINT COUNT`, which as two signals would let a crash go by.
pub(super) fn is_ignore_count(operands: &[&str]) -> bool {
    operands.len() == 2 && operands.iter().all(|operand| operand.parse::<u64>().is_ok())
}

pub(super) fn help() -> String {
    let rows = SPELLINGS.iter().map(|(theirs, _, ours)| ((*theirs).to_owned(), *ours));
    let rows = rows
        .chain([("run".to_owned(), "run; wait")])
        .chain(HABITS.map(|(theirs, ours)| (theirs[..theirs.len().min(2)].join(", "), ours)));
    crate::render::table(&Vec::from_iter(rows.map(|(theirs, ours)| vec![theirs, ours.to_owned()])))
}
