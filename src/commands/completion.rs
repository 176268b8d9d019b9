//! What Tab offers, worked out from the command table.

use std::collections::BTreeSet;

use super::command::{Object, Takes};
use super::failure::Outcome;
use super::failure::suggestion;
use super::grammar::{find_command, path, split_command};
use super::line::commands;
use super::settings::{Legal, VARIABLES, Variable};
use super::shell::Shell;
use crate::protocol::queries;
use crate::pt_set::{PtSet, SetExpr};
use crate::service::{BUILT_IN_SETS, requests};
use crate::target::Signal;

const MAX_FILES: usize = 1000;

fn owned<'a>(names: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    names.into_iter().map(str::to_owned).collect()
}

fn files(word: &str) -> BTreeSet<String> {
    let directory = word.rfind('/').map_or("", |slash| &word[..=slash]);
    let entries =
        std::fs::read_dir(path(if directory.is_empty() { "." } else { directory })).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| {
        Some(format!("{directory}{}{}", entry.file_name().to_str()?, if entry.path().is_dir() { "/" } else { "" }))
    });
    names.filter(|name| name.starts_with(word)).take(MAX_FILES).collect()
}

/// If `text` ends in `.`, `->` or `%`, the chain of names, subscripts and members before that.
fn owner(text: &str) -> Option<&str> {
    let text = text.strip_suffix(['.', '%']).or_else(|| text.strip_suffix("->"))?;
    let mut depth = 0;
    let outside = text.char_indices().rev().find(|&(at, c)| {
        depth += i32::from(")]".contains(c)) - i32::from("([".contains(c));
        let is_arrow = text[at..].starts_with("->") || c == '>' && text[..at].ends_with('-');
        depth < 0 || depth == 0 && !(c.is_alphanumeric() || "_.%:([".contains(c) || is_arrow)
    });
    Some(&text[outside.map_or(0, |(at, c)| at + c.len_utf8())..])
}

impl Shell {
    /// `line` ends at the cursor. Returns where the word that is being typed starts, and what it may become.
    pub(super) fn complete(&mut self, line: &str) -> (usize, Vec<String>) {
        let after = |is_boundary: &dyn Fn(char) -> bool| line.rsplit(is_boundary).next().unwrap_or_default();
        let (word, name) = (after(&|c| c == ' ' || c == ';'), after(&|c| !c.is_alphanumeric() && c != '_'));
        let text = if line.trim_end().ends_with(';') { "" } else { commands(line).pop().unwrap_or_default() };
        let text = self
            .aliases
            .expand(text)
            .and_then(|mut body| body.pop())
            .filter(|_| line.ends_with(' ') || !split_command(text).2.is_empty())
            .unwrap_or(text.to_owned());
        let (prefix, verb, rest) = split_command(&text);
        let before_name = &line[..line.len() - name.len()];
        let (typed, candidates) = match find_command(&self.commands, verb, std::iter::empty()) {
            _ if before_name.trim_end_matches('!').ends_with('[') && word.starts_with('[') => (
                name,
                BTreeSet::from_iter(self.set_names().unwrap_or_default()).into_iter().map(|name| name + "]").collect(),
            ),
            _ if rest.is_empty() && (verb.is_empty() || !line.ends_with(' ')) => (
                name,
                self.commands
                    .iter()
                    .map(|command| command.name)
                    .chain(self.aliases.names())
                    .map(|verb| format!("{verb} "))
                    .collect(),
            ),
            Err(_) => (word, BTreeSet::new()),
            Ok(command) if word.starts_with('-') => {
                (word, command.options.iter().map(|option| format!("-{}", option.0)).collect())
            }
            Ok(command) => {
                let last_option = rest
                    .rsplit(' ')
                    .find_map(|word| command.options.iter().find(|option| word.strip_prefix('-') == Some(option.0)));
                match (command.object, last_option.map(|option| option.1), command.name) {
                    (Object::Expression, ..) | (_, Some(Takes::Expression), _) => {
                        (name, self.program_names(prefix, owner(before_name), name, false))
                    }
                    (Object::Location, ..) => {
                        let typed = after(&|c| " #:;".contains(c));
                        (typed, self.program_names(prefix, None, typed, true))
                    }
                    (Object::File, ..) | (.., "run") => (word, files(word)),
                    (.., "focus" | "viewset" | "undefset" | "defset" | "whichsets") => {
                        (name, BTreeSet::from_iter(self.set_names().unwrap_or_default()))
                    }
                    (.., "set" | "unset") => match rest
                        .split_once('=')
                        .and_then(|(name, _)| Variable::named(name.trim()).ok())
                        .map(|variable| variable.legal)
                    {
                        Some(Legal::OneOf(values)) => (name, owned(values.iter().copied())),
                        Some(Legal::Directories) => (word, files(word)),
                        _ => (name, owned(VARIABLES.iter().map(|variable| variable.name))),
                    },
                    (.., "alias" | "unalias") => (name, owned(self.aliases.names())),
                    (.., "help") => (name, owned(super::help::topics(&self.commands))),
                    (.., "catch" | "ignore") => {
                        (name, (1..32).map(|number| Signal(number).to_string()).chain(["fpe".to_owned()]).collect())
                    }
                    _ => (word, BTreeSet::new()),
                }
            }
        };
        (
            line.len() - typed.len(),
            candidates
                .into_iter()
                .filter(|candidate| candidate.starts_with(typed) && !candidate.contains(char::is_control))
                .collect(),
        )
    }

    /// The built-in sets, and then the user's.
    pub(super) fn set_names(&mut self) -> Outcome<Vec<String>> {
        Ok(BUILT_IN_SETS.into_iter().map(str::to_owned).chain(self.call(requests::SetNames {})?).collect())
    }

    /// Those that any target process sees.
    fn program_names(&mut self, set: &str, owner: Option<&str>, prefix: &str, locations: bool) -> BTreeSet<String> {
        let expr = SetExpr::parse(set, self.labels().mode)
            .map_or_else(|_| self.overview().focus.clone(), |parsed| parsed.expr);
        let members = self.members(expr).unwrap_or_default();
        self.names_in(
            &members,
            queries::Complete { owner: owner.map(str::to_owned), prefix: prefix.to_owned(), locations },
        )
    }

    /// `; did you mean x?` for a procedure or file that is spelt nearly as `name` is.
    pub(super) fn suggest_location(&mut self, processes: &PtSet, name: &str) -> String {
        let query = queries::Complete { owner: None, prefix: name.chars().take(1).collect(), locations: true };
        suggestion(name, self.names_in(processes, query).iter().map(String::as_str).filter(|known| *known != name))
    }

    fn names_in(&mut self, members: &PtSet, query: queries::Complete) -> BTreeSet<String> {
        let replies = self.query_processes(members, query);
        replies.into_iter().flat_map(|replies| replies.answers).flat_map(|(_, names)| names).collect()
    }
}
