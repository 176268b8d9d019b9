//! The responses of the commands about the debugger itself.

use schemars::JsonSchema;
use serde::Serialize;

use crate::pt_set::{Classes, PtSet};
use crate::render::data::Set;
use crate::render::labels::Labels;
use crate::render::response::{Response, Verbosity};
use crate::render::text::Text;

#[derive(Serialize, JsonSchema)]
pub struct Done {}

pub fn done() -> Response<Done> {
    Response::silent(|| Done {})
}

#[derive(Serialize, JsonSchema)]
pub struct Leaving {
    /// With `-keep`, the name for `hpd resume`.
    kept_as: Option<String>,
}

pub fn leaving() -> Response<Leaving> {
    Response::silent(|| Leaving { kept_as: None })
}

/// `span` says for how long.
pub fn kept(name: String, span: &str) -> Response<Leaving> {
    Response::new(format!("kept for {span}; hpd resume {name} takes it over"), || Leaving { kept_as: Some(name) })
}

#[derive(Serialize, JsonSchema)]
pub struct Echoed {
    /// What was given.
    text: String,
}

pub fn echoed(text: String) -> Response<Echoed> {
    let shown = if text.is_empty() { Text::blank_line() } else { text.as_str().into() };
    Response::new(shown, || Echoed { text }).shown_from(Verbosity::Errors)
}

#[derive(Serialize, JsonSchema)]
pub struct Aliases {
    /// The one that was named, or else all.
    aliases: Vec<Alias>,
}

/// A name for one or more commands.
#[derive(Serialize, JsonSchema)]
pub struct Alias {
    /// Its name.
    pub name: String,
    /// What it stands for.
    pub commands: Vec<String>,
}

impl Alias {
    /// The command that defines it.
    pub fn definition(&self) -> String {
        format!("alias {} \"{}\"", self.name, self.commands.join("; ").replace('"', "\\\""))
    }
}

pub fn aliases(aliases: Vec<Alias>) -> Response<Aliases> {
    Response::new(Text::lines(aliases.iter().map(Alias::definition)), || Aliases { aliases })
}

pub fn alias_defined(alias: Alias) -> Response<Aliases> {
    Response::silent(|| Aliases { aliases: vec![alias] })
}

#[derive(Serialize, JsonSchema)]
pub struct History {
    /// The oldest first.
    lines: Vec<HistoryLine>,
}

/// A command line that was typed.
#[derive(Serialize, JsonSchema)]
struct HistoryLine {
    /// Its number, for `!`.
    number: usize,
    /// The line.
    text: String,
}

pub fn history<'a>(lines: impl Iterator<Item = (usize, &'a String)>) -> Response<History> {
    let lines: Vec<_> = lines.map(|(number, text)| HistoryLine { number, text: text.clone() }).collect();
    let text = Text::lines(lines.iter().map(|HistoryLine { number, text }| format!("{number:>4}  {text}")));
    Response::new(text, || History { lines })
}

/// One of the debugger's variables.
pub struct VariableValue {
    pub name: &'static str,
    pub value: String,
    /// It may be any text, so it is shown in quotes.
    pub is_text: bool,
    /// Its values for the target processes, where it can differ between them.
    pub by_process: Classes<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Settings {
    /// The one that was named, or else all.
    variables: Vec<Setting>,
}

/// The value of one of the debugger's variables.
#[derive(Serialize, JsonSchema)]
pub struct Setting {
    /// Its name, in capitals.
    name: &'static str,
    /// Its value, always as text.
    value: String,
    /// The processes that have this value, where the targets differ in SOURCE_PATH.
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<Set>,
}

impl Setting {
    pub fn new(name: &'static str, value: &str) -> Self {
        Self { name, value: value.to_owned(), set: None }
    }

    pub(super) fn assignment(&self) -> String {
        format!("{} = {}", self.name, self.value)
    }
}

/// There is text only with `is_listing`.
pub fn settings(values: Vec<VariableValue>, is_listing: bool, labels: Labels) -> Response<Settings> {
    let (mut lines, mut variables) = (Vec::new(), Vec::new());
    for VariableValue { name, value, is_text, by_process } in values {
        let quote = if is_text { "\"" } else { "" };
        let line = |value: &String| format!("{name} = {quote}{value}{quote}").trim_end().to_owned();
        let own: Vec<(PtSet, String)> = by_process.into_sorted();
        if own.len() > 1 {
            lines.push(labels.each(&own, line));
            variables.extend(own.into_iter().map(|(set, value)| Setting { name, value, set: Some((&set).into()) }));
        } else {
            let value = own.first().map_or(&value, |only| &only.1);
            lines.push(line(value).into());
            variables.push(Setting::new(name, value));
        }
    }
    Response::new(if is_listing { Text::lines(lines) } else { Text::default() }, || Settings { variables })
}

#[derive(Serialize, JsonSchema)]
pub struct Logs {
    /// Those that are open now.
    logs: Vec<Log>,
}

/// A file that `log` appends to.
#[derive(Serialize, JsonSchema)]
pub struct Log {
    /// The file.
    pub path: String,
    /// Whether it gets the commands.
    pub input: bool,
    /// Whether it gets the responses, which it does as text.
    pub output: bool,
    /// Whether `-quiet` was given.
    pub quiet: bool,
}

impl Log {
    pub(super) fn description(&self) -> String {
        let content = match (self.input, self.output) {
            (true, false) => "commands",
            (false, true) => "responses",
            _ => "commands and responses",
        };
        format!("{} ({content}{})", self.path, if self.quiet { ", quiet" } else { "" })
    }
}

/// There is text only with `is_listing`.
pub fn logs(logs: Vec<Log>, is_listing: bool) -> Response<Logs> {
    let text = match logs[..] {
        _ if !is_listing => Text::default(),
        [] => "no log is open".into(),
        _ => Text::lines(logs.iter().map(Log::description)),
    };
    Response::new(text, || Logs { logs })
}

#[derive(Serialize, JsonSchema)]
pub struct Help {
    /// The help, for people. It is null if there is none on the topic.
    text: Option<String>,
    /// The command that was asked about, or all of them if no topic was given.
    commands: Vec<CommandHelp>,
}

/// What `help` knows of a command.
#[derive(Serialize, JsonSchema)]
pub struct CommandHelp {
    /// Its name.
    pub name: &'static str,
    /// Its syntax.
    pub usage: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
}

pub fn help(text: Option<String>, commands: Vec<CommandHelp>) -> Response<Help> {
    Response::new(text.clone().unwrap_or_default(), || Help { text, commands })
}

#[derive(Serialize, JsonSchema)]
pub struct ShellEnded {
    /// Its exit status, unless a signal ended it. What it wrote came as `message` events.
    status: Option<i32>,
}

pub fn shell_ended(status: Option<i32>) -> Response<ShellEnded> {
    Response::silent(move || ShellEnded { status })
}
