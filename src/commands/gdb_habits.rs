//! What to say to someone who types gdb's commands. None of them is run, so none can come to mean two things.

use super::command::Command;
use super::line::words;

const BREAK_IF: &str = "break LOCATION -if CONDITION";

/// How gdb's command starts, and hpd's way.
const HABITS: [(&[&str], &str); 24] = [
    (&["start"], "break main; run; wait"),
    (&["info locals", "info args"], "locals"),
    (&["info breakpoints", "info watchpoints"], "actions"),
    (&["info threads", "info inferiors"], "status"),
    (&["info registers"], "print $pc, and so on"),
    (&["condition"], BREAK_IF),
    (&["tbreak", "until", "advance"], "break LOCATION; cont, and then delete"),
    (&["dprintf", "display", "commands"], "break LOCATION -log EXPRESSION"),
    (&["clear"], "delete NUMBER"),
    (&["catch throw"], "break __cxa_throw"),
    (&["handle"], "catch SIGNAL, or ignore SIGNAL"),
    (&["interrupt"], "halt"),
    (&["backtrace"], "where"),
    (&["where full"], "where -args, and locals"),
    (&["frame"], "up N, or down N"),
    (&["thread apply"], "where -tree, or any command after a set such as [0.*]"),
    (&["thread", "inferior"], "focus [RANK.THREAD]"),
    (&["ptype", "whatis"], "what EXPRESSION"),
    (&["x"], "print POINTER[0:N] -format x"),
    (&["set variable"], "assign NAME = VALUE"),
    (&["directory"], "set SOURCE_PATH = DIRECTORY"),
    (&["source"], "input FILE"),
    (&["gcore"], "snapshot DIRECTORY -full"),
    (&["shell", "call", "disassemble", "stepi", "nexti"], "no such thing; a snapshot opens in gdb"),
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
        ["break", _, "if", ..] => BREAK_IF,
        ["watch", ..] if typed.contains(&"if") || typed.contains(&"-if") => {
            "no condition on a watchpoint; break LOCATION -if has one, and catch fpe stops where a NaN is born"
        }
        ["ignore", _, _] if is_ignore_count(&typed[1..]) => "break LOCATION -count N",
        ["print", format, ..] if format.starts_with('/') => "print EXPRESSION -format x",
        ["print", ..] if command.contains('@') => "print ARRAY[FIRST:LAST]",
        _ => HABITS.iter().find(|(habits, _)| habits.iter().any(|habit| starts_as(commands, &typed, habit)))?.1,
    })
}

/// gdb's `ignore BREAKPOINT COUNT`, which as two signals would let a crash go by.
pub(super) fn is_ignore_count(operands: &[&str]) -> bool {
    operands.len() == 2 && operands.iter().all(|operand| operand.parse::<u64>().is_ok())
}

pub(super) fn help() -> String {
    let others = [
        ("run", "run; wait"),
        ("break ... if", BREAK_IF),
        ("list, after a stop", "list $EXEC"),
        ("print/x n", "print n -format x"),
        ("print *p@10", "print p[0:9]"),
    ];
    let rows = others.map(|(theirs, ours)| (theirs.to_owned(), ours)).into_iter();
    let rows = rows.chain(HABITS.map(|(theirs, ours)| (theirs[..theirs.len().min(2)].join(", "), ours)));
    crate::render::table(&Vec::from_iter(rows.map(|(theirs, ours)| vec![theirs, ours.to_owned()])))
}
