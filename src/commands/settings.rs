//! The debugger's variables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::failure::suggestion;
use super::grammar::path;
use super::line::{unquote, words};
use crate::pt_set::Mode;
use crate::render::{Labels, Verbosity};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Legal {
    OneOf(&'static [&'static str]),
    Seconds,
    Count,
    Text,
    Directories,
}

pub(super) struct Variable {
    pub name: &'static str,
    pub default: &'static str,
    pub legal: Legal,
    pub meaning: &'static str,
    pub example: &'static str,
}

const SWITCH: Legal = Legal::OneOf(&["ON", "OFF"]);

const MODEL: Legal = Legal::OneOf(&["ALL", "SINGLE"]);

const fn variable(
    name: &'static str,
    default: &'static str,
    legal: Legal,
    meaning: &'static str,
    example: &'static str,
) -> Variable {
    Variable { name, default, legal, meaning, example }
}

pub(super) const VARIABLES: &[Variable] = &[
    variable(
        "MODE",
        "MULTILEVEL",
        Legal::OneOf(&["THREADS", "PROCESSES", "MULTILEVEL"]),
        "What a bare number in a set means. In PROCESSES mode each process answers once, for the thread that last stopped it.",
        "PROCESSES",
    ),
    variable(
        "START_MODEL",
        "ALL",
        MODEL,
        "Whether go, cont and step move whole processes, or only the target threads. With SINGLE every target thread takes a step.",
        "SINGLE",
    ),
    variable(
        "STOP_MODEL",
        "ALL",
        MODEL,
        "Whether an actionpoint, a step or halt stops the whole process, or only that thread.",
        "SINGLE",
    ),
    variable(
        "CALL_TIMEOUT",
        "10",
        Legal::Seconds,
        "How many seconds a call of the program's functions may take.",
        "60",
    ),
    variable("PROMPT", "[$PTSET]> ", Legal::Text, "The prompt. $PTSET stands for the focus.", "\"hpd $PTSET> \""),
    variable("MAX_PROMPT", "40", Legal::Count, "A longer prompt is cut and gets three dots.", "20"),
    variable("MAX_HISTORY", "20", Legal::Count, "How many commands history shows.", "50"),
    variable("MAX_LEVELS", "20", Legal::Count, "How many frames where shows.", "5"),
    variable("MAX_LIST", "20", Legal::Count, "How many lines list shows.", "10"),
    variable(
        "SOURCE_PATH",
        "",
        Legal::Directories,
        "Where to look for sources before the compile directory, for the executables of the target set.",
        "( src ../lib )",
    ),
    variable(
        "EXECUTABLE_PATH",
        "./:$PATH",
        Legal::Directories,
        "Where to look for programs.",
        "( ../build $EXECUTABLE_PATH )",
    ),
    variable(
        "EVENT_INTERRUPT",
        "ON",
        SWITCH,
        "Whether events print while you type. OFF holds them until Enter.",
        "OFF",
    ),
    variable(
        "VERBOSE",
        "WARN",
        Legal::OneOf(&["ERR", "WARN", "ALL"]),
        "ERR prints only errors, echo and the program's output. WARN adds warnings and answers. ALL adds details.",
        "ALL",
    ),
    variable(
        "ERROR_CHECKS",
        "NORMAL",
        Legal::OneOf(&["MIN", "NORMAL", "MAX"]),
        "On a terminal, MIN never asks, NORMAL asks before destroying processes or files, and MAX also asks before replacing or deleting definitions.",
        "MIN",
    ),
    variable(
        "MAX_CLASSES",
        "32",
        Legal::Count,
        "How many distinct answers are shown before the rest are summarised.",
        "8",
    ),
    variable(
        "FOLLOW_FORK",
        "OFF",
        SWITCH,
        "Whether a forked child becomes a new process of the session, or runs free.",
        "ON",
    ),
    variable(
        "COMPILE_CONDITIONS",
        "ON",
        SWITCH,
        "Whether a breakpoint's condition is tested inside the rank, where that is possible.",
        "OFF",
    ),
];

#[derive(Debug, thiserror::Error)]
pub(super) enum VariableError {
    #[error("there is no variable {name}{hint} The variables are {}", names().collect::<Vec<_>>().join(", "))]
    Unknown { name: String, hint: String },
    #[error("{name} cannot be `{text}`; it takes {legal}")]
    Refused { name: &'static str, text: String, legal: String },
}

fn names<'a>() -> impl Iterator<Item = &'a str> {
    VARIABLES.iter().map(|variable| variable.name)
}

impl Variable {
    pub fn named(name: &str) -> Result<&'static Self, VariableError> {
        let unknown = || {
            let hint = Some(suggestion(name, names())).filter(|hint| !hint.is_empty()).unwrap_or(".".to_owned());
            VariableError::Unknown { name: name.to_owned(), hint }
        };
        VARIABLES.iter().find(|variable| variable.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)
    }

    pub fn legal_values(&self) -> String {
        match self.legal {
            Legal::OneOf(values) => values.join(", "),
            Legal::Seconds => "a number of seconds above 0".to_owned(),
            Legal::Count => "a whole number from 1 up".to_owned(),
            Legal::Text => "any text".to_owned(),
            Legal::Directories => "directories, in parentheses or joined by colons".to_owned(),
        }
    }

    /// The value as it is stored. A list of directories may mention its `current` value by name.
    pub fn accept(&self, text: &str, current: &str) -> Result<String, VariableError> {
        let (plain, refused) = (unquote(text), || VariableError::Refused {
            name: self.name,
            text: text.to_owned(),
            legal: self.legal_values(),
        });
        match self.legal {
            Legal::OneOf(values) => values
                .iter()
                .find(|value| value.eq_ignore_ascii_case(plain))
                .map(|&value| value.to_owned())
                .ok_or_else(refused),
            Legal::Seconds => seconds(plain).filter(|it| !it.is_zero()).map(|_| plain.to_owned()).ok_or_else(refused),
            Legal::Count => {
                plain.parse::<u32>().ok().filter(|&count| count > 0).map(|count| count.to_string()).ok_or_else(refused)
            }
            Legal::Text => Ok(plain.to_owned()),
            Legal::Directories => {
                let list =
                    text.strip_prefix('(').map_or(Some(text), |list| list.strip_suffix(')')).ok_or_else(refused)?;
                let entries = words(list, false).into_iter().flat_map(|word| unquote(word).split(':'));
                let entries = entries.flat_map(|entry| {
                    if entry.strip_prefix('$') == Some(self.name) { current } else { entry }.split(':')
                });
                let mut seen = std::collections::HashSet::new();
                Ok(entries.filter(|entry| !entry.is_empty() && seen.insert(*entry)).collect::<Vec<_>>().join(":"))
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Settings {
    /// Those that differ from their defaults.
    pub changed: BTreeMap<&'static str, String>,
    /// SOURCE_PATH, where an executable has its own.
    pub source_paths: BTreeMap<PathBuf, String>,
}

impl Settings {
    pub fn get(&self, name: &str) -> &str {
        self.changed.get(name).map_or_else(
            || VARIABLES.iter().find(|variable| variable.name == name).map_or("", |variable| variable.default),
            String::as_str,
        )
    }

    pub fn count(&self, name: &str) -> usize {
        self.get(name).parse().unwrap_or(1)
    }

    pub fn mode(&self) -> Mode {
        match self.get("MODE") {
            "THREADS" => Mode::Threads,
            "PROCESSES" => Mode::Processes,
            _ => Mode::Multilevel,
        }
    }

    pub fn labels(&self) -> Labels {
        Labels { mode: self.mode(), max_classes: self.count("MAX_CLASSES") }
    }

    pub fn verbosity(&self) -> Verbosity {
        match self.get("VERBOSE") {
            "ERR" => Verbosity::Errors,
            "ALL" => Verbosity::All,
            _ => Verbosity::Normal,
        }
    }

    pub fn source_path(&self, executable: &std::path::Path) -> &str {
        self.source_paths.get(executable).map_or(self.get("SOURCE_PATH"), String::as_str)
    }

    /// Every executable's, for when it is not known whose source is wanted.
    pub fn all_source_directories(&self) -> Vec<PathBuf> {
        self.source_paths.values().map(String::as_str).chain([self.get("SOURCE_PATH")]).flat_map(directories).collect()
    }
}

pub(super) fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|duration| duration.as_secs() < 1 << 32)
}

/// An entry that starts with `$NAME` takes that from the environment.
pub(super) fn directories(list: &str) -> Vec<PathBuf> {
    let expand = |entry: &str| match entry.strip_prefix('$').map(|named| named.split_once('/').unwrap_or((named, ""))) {
        Some((name, rest)) => std::env::var_os(name)
            .iter()
            .flat_map(std::env::split_paths)
            .map(|directory| directory.join(rest))
            .collect(),
        None => vec![path(entry)],
    };
    list.split(':').filter(|entry| !entry.is_empty()).flat_map(expand).collect()
}
