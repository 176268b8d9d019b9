//! gdb's commands that have one meaning here, and are run as the command of hpd's that has it.

use super::command::Command;
use super::grammar::{find_command, split_command};
use super::line::split_word;

/// gdb's command, the fewest letters that stand for its last word, and hpd's command.
pub(super) const SPELLINGS: [(&str, usize, &str); 18] = [
    ("info locals", 2, "locals"),
    ("info args", 2, "locals -args"),
    ("info threads", 2, "status"),
    ("info breakpoints", 1, "actions"),
    ("info watchpoints", 1, "actions -watch"),
    ("info registers", 1, "registers"),
    ("info all-registers", 3, "registers -all"),
    ("info frame", 1, "frame -details"),
    ("info display", 2, "display"),
    ("set variable", 3, "assign"),
    ("backtrace", 4, "where"),
    ("whatis", 6, "what"),
    ("interrupt", 3, "halt"),
    ("source", 2, "input"),
    ("si", 2, "stepi"),
    ("ni", 2, "nexti"),
    ("awatch", 2, "watch -read"),
    ("rwatch", 2, "watch -read"),
];

/// `None` unless the command is one of those.
pub(super) fn respelled(commands: &[&'static Command], command: &str) -> Option<String> {
    let (prefix, verb, rest) = split_command(command);
    let own = find_command(commands, verb, std::iter::empty())
        .ok()
        .map(|command| command.name)
        .or((verb == "i").then_some("info"));
    let (word, tail) = split_word(rest);
    let starts = |typed: &str, whole: &str, fewest: usize| typed.len() >= fewest && whole.starts_with(typed);
    let ours = |&(theirs, fewest, ours): &(&str, usize, &str)| match theirs.split_once(' ') {
        Some((first, second)) => (own == Some(first) && starts(word, second, fewest)).then(|| format!("{ours} {tail}")),
        None => (own.is_none() && starts(verb, theirs, fewest)).then(|| format!("{ours} {rest}")),
    };
    let text = match (own, word, split_word(tail)) {
        (Some("set"), ..) if rest.starts_with('$') => format!("assign {rest}"),
        (Some("thread"), "apply", ("all", command)) if !command.is_empty() => {
            return Some(format!("[all] {}", respelled_verb(commands, command)));
        }
        _ => SPELLINGS.iter().find_map(ours)?,
    };
    Some(format!("{prefix} {text}").trim().to_owned())
}

/// Never `thread apply` again, so that the depth of this is bounded.
fn respelled_verb(commands: &[&'static Command], command: &str) -> String {
    let is_nested =
        find_command(commands, split_command(command).1, std::iter::empty()).is_ok_and(|it| it.name == "thread");
    let built_in = super::aliases::Aliases::default().expand(command).and_then(|mut commands| commands.pop());
    let command = built_in.unwrap_or(command.to_owned());
    (!is_nested).then(|| respelled(commands, &command)).flatten().unwrap_or(command)
}
