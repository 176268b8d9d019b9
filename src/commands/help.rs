//! The text of `help`, made from the tables.

use super::aliases::BUILT_IN;
use super::command::Command;
use super::settings::{VARIABLES, Variable};

const WIDTH: usize = 78;

/// What belongs to no one command.
pub(super) const TOPICS: [(&str, &str); 4] = [
    (
        "sets",
        "A set in brackets before a command says which processes and threads it is for; otherwise the focus does. \
         [2] is process 2, which is MPI rank 2; [0:3,7] and [4:*] are ranges; [1.2] is thread 2 of process 1, and [1.0:3] its first four. \
         [all], [running], [stopped], [runnable], [held] and [exec(name)] are built in, and defset names your own. \
         A set is worked out each time it is used, unless ! freezes it: [!stopped]. Any label that hpd prints can be pasted back.",
    ),
    (
        "locations",
        "A location is a procedure, a line of the current file, file:line, file#line or file#procedure. \
         Put #executable# or #library# in front to pick one of several. A frame as where prints it is a location too.",
    ),
    (
        "expressions",
        "Expressions are in the language of the current frame. C and C++ have their usual operators, casts, sizeof, and slices a[lo:hi:step], which include hi and also work on pointers. \
         Fortran has A(I,J), A(LO:HI:STEP), X%F and its operators, in any letter case, with MOD, IAND, IOR, IEOR, INT, REAL, DBLE, CMPLX, LOC, SIZEOF, LBOUND, UBOUND and ALLOCATED. \
         Both have abs, sqrt, min, max, isnan and isinf, and $rank, $size, $thread and registers such as $pc. \
         Operators and those functions work element by element on slices, Fortran arrays, containers and views. \
         sum, minval, maxval, minloc, maxloc, any, all, count, size and shape take a whole array, and reshape(a, n, m) and transpose(a) give another. \
         file#procedure#name or file#line#name reaches another scope. [0]x is the value in process 0, and [p.t#frame]name that in a thread and frame. \
         *p@10 is ten elements from *p, and set $name = value makes a variable of your own. \
         f(x), v.norm() and grid(i, j) call the program's functions; help call says more.",
    ),
    (
        "syntax",
        "A command is [set] verb object -option value. Any unique start of a verb will do. A semicolon separates commands, a backslash at the end of a line continues it, \
         and # starts a comment if it comes first or has blanks on both sides. !! runs the last line again, !n the nth, !-n the nth last, and !text the latest that starts so.",
    ),
];

pub(super) fn topics<'a>(commands: &'a [&Command]) -> impl Iterator<Item = &'a str> {
    commands
        .iter()
        .map(|command| command.name)
        .chain(VARIABLES.iter().map(|variable| variable.name))
        .chain(TOPICS.map(|topic| topic.0))
        .chain(["variables", "gdb"])
}

fn wrapped(text: &str) -> String {
    let mut lines = vec![" ".to_owned()];
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line = format!("{line} {word}"),
            _ => lines.push(format!("  {word}")),
        }
    }
    lines.join("\n")
}

pub(super) fn groups<'a>(commands: &'a [&'a Command]) -> impl Iterator<Item = &'a [&'a Command]> {
    commands.chunk_by(|a, b| a.group == b.group)
}

pub(super) fn overview(commands: &[&Command]) -> String {
    let group = |commands: &[&Command]| {
        commands.iter().fold(commands[0].group.to_owned(), |text, command| {
            format!("{text}\n  {:<11} {}", command.name, command.summary)
        })
    };
    let topics: Vec<_> = TOPICS.iter().map(|topic| topic.0).chain(["variables", "gdb"]).collect();
    format!(
        "{}\n\nhelp COMMAND says more. Other topics: {}.",
        groups(commands).map(group).collect::<Vec<_>>().join("\n"),
        topics.join(", ")
    )
}

pub(super) fn about_command(command: &Command) -> String {
    let short: Vec<_> = BUILT_IN
        .iter()
        .filter(|(_, body)| body.split(' ').next() == Some(command.name))
        .map(|(name, body)| format!("{name} = {body}"))
        .collect();
    let short = if short.is_empty() { String::new() } else { format!("\n  Aliases: {}", short.join(", ")) };
    format!(
        "{}\n{}\n  Example: {}{short}",
        command.usage,
        wrapped(format!("{}. {}", command.summary, command.details).trim_end()),
        command.example
    )
}

fn about_variable(variable: &Variable) -> String {
    let values = format!("It takes {}. The default is `{}`.", variable.legal_values(), variable.default);
    format!(
        "{}\n{}\n{}\n  Example: set {0} = {}",
        variable.name,
        wrapped(variable.meaning),
        wrapped(&values),
        variable.example
    )
}

pub(super) fn about_other(topic: &str) -> Option<String> {
    let all_variables =
        || (topic == "variables").then(|| VARIABLES.iter().map(about_variable).collect::<Vec<_>>().join("\n"));
    let for_gdb_users = || (topic == "gdb").then(super::gdb_habits::help);
    let general = || {
        TOPICS
            .iter()
            .find(|known| known.0 == if topic.starts_with('!') { "syntax" } else { topic })
            .map(|(name, text)| format!("{name}\n{}", wrapped(text)))
    };
    Variable::named(topic).ok().map(about_variable).or_else(all_variables).or_else(general).or_else(for_gdb_users)
}
