//! `help`, and the reference page in docs/, both made from the tables.

use super::aliases::BUILT_IN;
use super::settings::{VARIABLES, Variable};
use super::table::{COMMANDS, Command};

const WIDTH: usize = 78;

/// What belongs to no one command.
const TOPICS: [(&str, &str); 4] = [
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
         Fortran has A(I,J), A(LO:HI:STEP), X%F and its operators, in any letter case, with MOD, IAND, IOR, IEOR, INT, REAL, DBLE, CMPLX, LOC, SIZEOF, MAXVAL, MINVAL, SIZE, SHAPE, LBOUND, UBOUND and ALLOCATED. \
         Both have sum, min, max, abs, sqrt, isnan and isinf, and $rank, $size, $thread and registers such as $pc. \
         file#procedure#name or file#line#name reaches another scope, and [p.t#frame]name another thread's value. hpd never calls the program's functions.",
    ),
    (
        "syntax",
        "A command is [set] verb object -option value. Any unique start of a verb will do. A semicolon separates commands, a backslash at the end of a line continues it, \
         and # starts a comment if it comes first or has blanks on both sides. !! runs the last line again, !n the nth, !-n the nth last, and !text the latest that starts so.",
    ),
];

pub(super) fn topics() -> impl Iterator<Item = &'static str> {
    COMMANDS
        .iter()
        .map(|command| command.name)
        .chain(VARIABLES.iter().map(|variable| variable.name))
        .chain(TOPICS.map(|topic| topic.0))
        .chain(["variables", "gdb"])
}

/// The usage of each command, and what it does.
pub fn summaries() -> impl Iterator<Item = (&'static str, &'static str)> {
    COMMANDS.iter().map(|command| (command.usage, command.summary))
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

fn groups() -> impl Iterator<Item = &'static [Command]> {
    COMMANDS.chunk_by(|a, b| a.group == b.group)
}

pub(super) fn overview() -> String {
    let group = |commands: &[Command]| {
        commands.iter().fold(commands[0].group.to_owned(), |text, command| {
            format!("{text}\n  {:<10} {}", command.name, command.summary)
        })
    };
    let topics: Vec<_> = TOPICS.iter().map(|topic| topic.0).chain(["variables", "gdb"]).collect();
    format!(
        "{}\n\nhelp COMMAND says more. Other topics: {}.",
        groups().map(group).collect::<Vec<_>>().join("\n"),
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

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    /// Prose in which Markdown finds nothing to act on.
    fn literal(text: &str) -> String {
        text.chars().flat_map(|c| ["*$[<".contains(c).then_some('\\'), Some(c)]).flatten().collect()
    }

    fn reference_page() -> String {
        let mut page = "# Command reference\n\nThis page is made from the tables in `src/commands`, as `help` is. `make docs` writes it again.\n".to_owned();
        for (name, text) in TOPICS {
            write!(page, "\n## {}{}\n\n{}\n", name[..1].to_uppercase(), &name[1..], literal(text)).unwrap();
        }
        for commands in groups() {
            write!(page, "\n## {}\n", commands[0].group).unwrap();
            for command in commands {
                let text = literal(format!("{}. {}", command.summary, command.details).trim_end());
                write!(
                    page,
                    "\n### {}\n\n    {}\n\n{text}\n\nExample: `{}`\n",
                    command.name, command.usage, command.example
                )
                .unwrap();
            }
        }
        page += "\n## Built-in aliases\n\n| Alias | Stands for |\n|---|---|\n";
        BUILT_IN.iter().for_each(|(name, body)| writeln!(page, "| `{name}` | `{body}` |").unwrap());
        page += "\n## Variables\n\n| Name | Values | Default | Meaning |\n|---|---|---|---|\n";
        for variable in VARIABLES {
            let default =
                if variable.default.is_empty() { "empty".to_owned() } else { format!("`{}`", variable.default) };
            writeln!(
                page,
                "| {} | {} | {default} | {} |",
                variable.name,
                variable.legal_values(),
                literal(variable.meaning)
            )
            .unwrap();
        }
        page
    }

    fn project_file(name: &str) -> std::path::PathBuf {
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
    }

    #[test]
    fn the_reference_page_is_current() {
        let path = project_file("docs/commands.md");
        if std::env::var_os("HPD_WRITE_DOCS").is_some() {
            std::fs::write(&path, reference_page()).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == reference_page(), "docs/commands.md is stale; run make docs");
    }

    #[test]
    fn the_conformance_table_and_the_example_init_file_are_complete() {
        let [table, example] = ["docs/conformance.md", ".hpdinit.example"]
            .map(|name| std::fs::read_to_string(project_file(name)).unwrap());
        for name in COMMANDS.iter().map(|command| command.name).chain(VARIABLES.iter().map(|variable| variable.name)) {
            assert!(table.contains(&format!("`{name}`")), "docs/conformance.md lacks {name}");
        }
        for variable in VARIABLES {
            let value = example
                .lines()
                .find_map(|line| line.strip_prefix(&format!("set {} =", variable.name)))
                .expect(variable.name);
            assert_eq!(variable.accept(value.trim(), "").unwrap(), variable.default);
        }
    }

    #[test]
    fn every_usage_names_its_options() {
        for (command, option) in
            COMMANDS.iter().flat_map(|command| command.options.iter().map(move |option| (command, option.0)))
        {
            assert!(
                format!("{} {}", command.usage, command.details).contains(&format!("-{option}")),
                "{} -{option}",
                command.name
            );
        }
    }
}
