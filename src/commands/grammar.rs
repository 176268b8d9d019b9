//! Reads one command: `[set] verb object [-option [value]]...`.

use std::path::PathBuf;
use std::str::FromStr;

use super::command::{Command, Object, Takes};
use super::failure::{Failure, Outcome, suggestion};
use super::line::{unquote, words};
use crate::inspect::expr::{Expr, Source};
use crate::pt_set::SetExpr;

/// A command's parts. Each is a slice of `line`, so an error can point at it.
pub(super) struct Invocation<'a> {
    pub line: &'a str,
    pub command: &'static Command,
    pub prefix: Option<SetExpr>,
    /// The prefix as it was written, or nothing.
    pub prefix_text: &'a str,
    pub object: &'a str,
    options: Vec<(&'static str, &'a str)>,
}

/// The prefix with its brackets, which may be empty; the verb; and the rest.
pub(super) fn split_command(command: &str) -> (&str, &str, &str) {
    let end = if command.starts_with('[') { command.find(']').map_or(command.len(), |close| close + 1) } else { 0 };
    let (prefix, rest) = (&command[..end], command[end..].trim_start());
    let (verb, rest) = rest.split_at(
        rest.find(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|&end| end > 0)
            .or(rest.find(' '))
            .unwrap_or(rest.len()),
    );
    (prefix, verb, rest.trim())
}

#[derive(Debug, thiserror::Error)]
pub(super) enum VerbError {
    #[error("there is no command {verb}{hint}")]
    Unknown { verb: String, hint: String },
    #[error("{verb} is ambiguous: it could be {}", names.join(", "))]
    Ambiguous { verb: String, names: Vec<&'static str> },
}

/// The verbs of the first release. A start of only one of them names that one, whatever verbs have come since.
pub(super) const FIRST_VERBS: [&str; 53] = [
    "actions",
    "alias",
    "assign",
    "attach",
    "barrier",
    "break",
    "catch",
    "cont",
    "core",
    "defset",
    "delete",
    "detach",
    "disable",
    "down",
    "echo",
    "enable",
    "exit",
    "export",
    "focus",
    "go",
    "halt",
    "help",
    "history",
    "ignore",
    "info",
    "input",
    "kill",
    "list",
    "load",
    "locals",
    "log",
    "plot",
    "print",
    "proginput",
    "queues",
    "quit",
    "run",
    "set",
    "snapshot",
    "stats",
    "status",
    "step",
    "unalias",
    "undefset",
    "unset",
    "up",
    "viewset",
    "wait",
    "watch",
    "what",
    "where",
    "whichsets",
    "why",
];

/// The command that `verb` names or uniquely starts.
pub(super) fn find_command<'a>(
    commands: &[&'static Command],
    verb: &str,
    aliases: impl Iterator<Item = &'a str>,
) -> Result<&'static Command, VerbError> {
    let matching: Vec<_> = commands.iter().copied().filter(|command| command.name.starts_with(verb)).collect();
    let first: Vec<_> = matching.iter().copied().filter(|command| FIRST_VERBS.contains(&command.name)).collect();
    let only = [&first, &matching].into_iter().find(|found| !found.is_empty()).filter(|found| found.len() == 1);
    match matching.iter().find(|command| command.name == verb).or(only.and_then(|found| found.first())) {
        Some(command) => Ok(command),
        None if matching.is_empty() => {
            let by_case = commands
                .iter()
                .filter(|command| command.name.starts_with(&verb.to_lowercase()))
                .min_by_key(|command| command.name.len());
            let hint = by_case.map_or_else(
                || {
                    suggestion(
                        verb,
                        commands.iter().map(|command| command.name).chain(aliases.filter(|alias| *alias != verb)),
                    )
                },
                |command| format!("; did you mean {}?", command.name),
            );
            let hint = if hint.is_empty() { "; help lists them".to_owned() } else { hint };
            Err(VerbError::Unknown { verb: verb.chars().take(40).collect(), hint })
        }
        None => Err(VerbError::Ambiguous { verb: verb.to_owned(), names: matching.iter().map(|it| it.name).collect() }),
    }
}

/// From the start of `first` to the end of `last`, which are slices of `text`.
fn spanning<'a>(text: &'a str, first: &str, last: &str) -> &'a str {
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    &text[offset(first)..offset(last) + last.len()]
}

impl<'a> Invocation<'a> {
    pub fn parse(
        line: &'a str,
        command: &'static Command,
        prefix: Option<SetExpr>,
        prefix_text: &'a str,
        rest: &'a str,
    ) -> Outcome<Self> {
        let mut this = Self { line, command, prefix, prefix_text, object: rest, options: Vec::new() };
        if command.object == Object::Text {
            return Ok(this);
        }
        this.object = &rest[rest.len()..];
        let (all, mut at) = (words(rest, true), 0);
        while let Some(&word) = all.get(at) {
            let option = this.option_named(word, command.object == Object::Expression)?;
            let start = at + usize::from(option.is_some());
            let runs_on = |in_expression: bool| {
                all[start..]
                    .iter()
                    .position(|word| this.option_named(word, in_expression).map_or(true, |option| option.is_some()))
                    .unwrap_or(all.len() - start)
            };
            let count = match option {
                Some((_, Takes::Nothing)) => 0,
                Some((_, Takes::Word(_) | Takes::Set)) => 1.min(all.len() - start),
                Some((_, Takes::Expression)) => runs_on(true),
                None => runs_on(command.object == Object::Expression),
            };
            let value =
                if count == 0 { &word[word.len()..] } else { spanning(rest, all[start], all[start + count - 1]) };
            match option {
                Some((name, _)) if this.has(name) => return Err(this.error_at(word, format!("-{name} is given twice"))),
                Some((name, takes)) if count == 0 && takes != Takes::Nothing => {
                    return Err(this.error_at(value, format!("-{name} needs {}", takes.describe())));
                }
                Some((name, _)) => this.options.push((name, value)),
                None if this.object.is_empty() && command.object != Object::Nothing => this.object = value,
                None => return Err(this.misuse(value, "unexpected text")),
            }
            at = start + count;
        }
        Ok(this)
    }

    /// In an expression, only the exact name of an option is one: `a -b` subtracts.
    fn option_named(&self, word: &str, in_expression: bool) -> Outcome<Option<(&'static str, Takes)>> {
        // gdb writes a condition with no dash.
        let takes_condition = matches!(self.command.object, Object::Location | Object::Expression);
        if word == "if" && takes_condition {
            return Ok(self.command.options.iter().find(|option| option.0 == "if").copied());
        }
        let Some(name) =
            word.strip_prefix('-').filter(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '-'))
        else {
            return Ok(None);
        };
        let options = self.command.options;
        let exact = options.iter().find(|option| option.0 == name);
        match options.iter().filter(|option| option.0.starts_with(name)).collect::<Vec<_>>()[..] {
            _ if exact.is_some() || in_expression => Ok(exact.copied()),
            [only] => Ok(Some(*only)),
            // These came later, and a start of an older option must go on naming that.
            ref several if let [only] = Vec::from_iter(several.iter().filter(|it| !self.is_later_option(it.0)))[..] => {
                Ok(Some(**only))
            }
            _ => {
                let hint = suggestion(name.trim_start_matches('-'), options.iter().map(|option| option.0))
                    .replace("mean ", "mean -");
                Err(if hint.is_empty() {
                    self.misuse(word, &format!("{} has no option {word}", self.command.name))
                } else {
                    self.error_at(word, format!("{} has no option {word}{hint}", self.command.name))
                })
            }
        }
    }

    fn is_later_option(&self, option: &str) -> bool {
        matches!((self.command.name, option), ("break" | "watch", "do") | ("watch", "log"))
    }

    pub fn error_at(&self, part: &str, message: impl ToString) -> Failure {
        Failure::at(self.line, part, 0, message)
    }

    pub fn misuse(&self, part: &str, problem: &str) -> Failure {
        self.error_at(part, format!("{problem}; usage: {}", self.command.usage))
    }

    pub fn has(&self, option: &str) -> bool {
        self.value(option).is_some()
    }

    pub fn value(&self, option: &str) -> Option<&'a str> {
        self.options.iter().find(|(name, _)| *name == option).map(|(_, value)| *value)
    }

    /// Refuses two of these options together.
    pub fn at_most_one(&self, options: &[&str]) -> Outcome {
        match options.iter().filter_map(|option| Some((option, self.value(option)?))).collect::<Vec<_>>()[..] {
            [(first, _), (second, value), ..] => {
                Err(self.error_at(value, format!("-{first} and -{second} cannot be used together")))
            }
            _ => Ok(()),
        }
    }

    /// The object, which must be there.
    pub fn required(&self, what: &str) -> Outcome<&'a str> {
        if self.object.is_empty() {
            Err(self.misuse(self.object, &format!("{} needs {what}", self.command.name)))
        } else {
            Ok(self.object)
        }
    }

    /// A whole number from 1 up.
    pub fn count<T: FromStr + PartialOrd + Default>(&self, text: &str) -> Outcome<T> {
        text.parse()
            .ok()
            .filter(|count| *count > T::default())
            .ok_or_else(|| self.error_at(text, "expected a whole number from 1 up"))
    }

    pub fn count_option<T: FromStr + PartialOrd + Default>(&self, option: &str) -> Outcome<Option<T>> {
        self.value(option).map(|text| self.count(text)).transpose()
    }

    pub fn count_object<T: FromStr + PartialOrd + Default>(&self) -> Outcome<Option<T>> {
        Some(self.object).filter(|text| !text.is_empty()).map(|text| self.count(text)).transpose()
    }

    /// An expression that at least one language can read.
    pub fn expression(&self, text: &str) -> Outcome<Source> {
        match self.expressions(text)? {
            source if source.count() > 1 => {
                Err(self.error_at(text, "only print, display and -log take several values"))
            }
            source => Ok(source),
        }
    }

    /// The same, or several between commas.
    pub fn expressions(&self, text: &str) -> Outcome<Source> {
        Expr::check(text).map(|()| Source::new(text)).map_err(|error| Failure::at(self.line, text, error.offset, error))
    }
}

/// A file's name, which may be quoted and may start with `~/`.
pub(super) fn path(text: &str) -> PathBuf {
    let in_home = text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| unquote(text).into())
}
