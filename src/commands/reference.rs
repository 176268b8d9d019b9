//! Makes docs/commands.md and docs/json.md from the tables, and tests that the manual is current.

use std::fmt::Write;

use super::aliases::BUILT_IN;
use super::help::{TOPICS, groups};
use super::settings::VARIABLES;
use super::table::{COMMANDS, commands};
use crate::render::json_reference;

/// Prose in which Markdown finds nothing to act on.
fn literal(text: &str) -> String {
    text.chars().flat_map(|c| ["*$[<".contains(c).then_some('\\'), Some(c)]).flatten().collect()
}

fn reference_page() -> String {
    let mut page = "# Command reference\n\nThis page is made from the tables in `src/commands`, as `help` is. `make docs` writes it again.\n".to_owned();
    for (name, text) in TOPICS {
        write!(page, "\n## {}{}\n\n{}\n", name[..1].to_uppercase(), &name[1..], literal(text)).unwrap();
    }
    for commands in groups(&commands()) {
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
        let default = if variable.default.is_empty() { "empty".to_owned() } else { format!("`{}`", variable.default) };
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

fn check_page(name: &str, page: &str) {
    if std::env::var_os("HPD_WRITE_DOCS").is_some() {
        std::fs::write(project_file(name), page).unwrap();
    }
    assert!(std::fs::read_to_string(project_file(name)).unwrap() == page, "{name} is stale; run make docs");
}

#[test]
fn the_reference_page_is_current() {
    check_page("docs/commands.md", &reference_page());
}

#[test]
fn the_json_reference_page_is_current() {
    let old = std::fs::read_to_string(project_file("docs/json.md")).unwrap();
    let (introduction, _) = old.split_once("-->\n").unwrap();
    let generated =
        json_reference(|generator| COMMANDS.iter().map(|(verb, row)| (row.name, verb.schema(generator))).collect());
    check_page("docs/json.md", &format!("{introduction}-->\n{generated}"));
}

#[test]
fn the_conformance_table_and_the_example_init_file_are_complete() {
    let [table, example] =
        ["docs/conformance.md", ".hpdinit.example"].map(|name| std::fs::read_to_string(project_file(name)).unwrap());
    for name in commands().iter().map(|command| command.name).chain(VARIABLES.iter().map(|variable| variable.name)) {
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
