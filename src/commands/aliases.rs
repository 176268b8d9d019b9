//! Aliases: names for one or more commands, expanded when they are defined.

use std::collections::BTreeMap;

use super::failure::{Outcome, fail};
use super::grammar::split_command;
use super::line::commands;
use crate::render::ErrorKind;

const MAX_EXPANSION: usize = 1 << 16;

pub(super) const BUILT_IN: [(&str, &str); 13] = [
    ("next", "step -over"),
    ("n", "step -over"),
    ("finish", "step -finish"),
    ("s", "step"),
    ("b", "break"),
    ("c", "cont"),
    ("continue", "cont"),
    ("rc", "cont -back"),
    ("reverse-continue", "cont -back"),
    ("p", "print"),
    ("bt", "where"),
    ("l", "list"),
    ("q", "quit"),
];

/// No body holds the name of an alias that is still to be expanded, so none can call itself.
pub(super) struct Aliases(pub BTreeMap<String, Vec<String>>);

impl Default for Aliases {
    fn default() -> Self {
        Self(BUILT_IN.iter().map(|&(name, body)| (name.to_owned(), vec![body.to_owned()])).collect())
    }
}

fn with_prefix(prefix: &str, command: &str) -> String {
    if prefix.is_empty() || command.starts_with('[') { command.to_owned() } else { format!("{prefix} {command}") }
}

impl Aliases {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Removing the user's own definition of a built-in alias brings that back. Returns whether there was one.
    pub fn remove(&mut self, name: &str) -> bool {
        let built_in = Self::default().0.remove_entry(name).filter(|_| self.is_users_own(name));
        let existed = self.0.remove(name).is_some();
        self.0.extend(built_in);
        existed
    }

    pub fn is_users_own(&self, name: &str) -> bool {
        self.0
            .get(name)
            .is_some_and(|body| !BUILT_IN.iter().any(|built_in| built_in.0 == name && *body == [built_in.1]))
    }

    /// The commands that `command` stands for, if its verb is an alias. What follows the verb goes to the last.
    pub fn expand(&self, command: &str) -> Option<Vec<String>> {
        let (prefix, verb, rest) = split_command(command);
        let mut expanded: Vec<String> = self.0.get(verb)?.iter().map(|command| with_prefix(prefix, command)).collect();
        if let Some(last) = expanded.last_mut().filter(|_| !rest.is_empty()) {
            *last = format!("{last} {rest}");
        }
        Some(expanded)
    }

    pub fn expand_body(&self, prefix: &str, body: &str) -> Outcome<Vec<String>> {
        let (mut expanded, mut size) = (Vec::new(), 0);
        for command in commands(body).into_iter().map(|command| with_prefix(prefix, command)) {
            let parts = self.expand(&command).unwrap_or_else(|| vec![command]);
            size += parts.iter().map(|part| part.len() + 1).sum::<usize>();
            if size > MAX_EXPANSION {
                return fail(ErrorKind::Limit, format!("an alias can expand to at most {MAX_EXPANSION} bytes"));
            }
            expanded.extend(parts);
        }
        Ok(expanded)
    }
}
