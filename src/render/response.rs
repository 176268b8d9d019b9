//! What a command gives back: text for people, and data for programs.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::data::{Problem, Set, json_line};
use super::text::Text;
use crate::pt_set::PtSet;

/// The values of VERBOSE.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Errors,
    Normal,
    All,
}

/// The data is made only when it is asked for, so text does not pay for it.
pub struct Response<T> {
    pub text: Text,
    /// The text is shown from this VERBOSE up.
    pub needs: Verbosity,
    /// They follow the text.
    pub warnings: Vec<String>,
    pub failures: Failures,
    data: Option<Box<dyn FnOnce() -> T>>,
}

/// What went wrong for the threads that gave no answer.
#[derive(Default)]
pub struct Failures {
    pub each: Vec<(PtSet, Problem)>,
    /// The one that stands for all, if the command as a whole has failed.
    pub error: Option<Problem>,
    /// Whether they count as an error, which ends a line or a script.
    pub are_fatal: bool,
    /// The lines that are still to be shown, each with whether it is an error or a warning.
    pub untold: Vec<(String, bool)>,
}

impl<T: 'static> Response<T> {
    pub(super) fn new(text: impl Into<Text>, data: impl FnOnce() -> T + 'static) -> Self {
        Self { text: text.into(), data: Some(Box::new(data)), ..Self::failed(Failures::default()) }
    }

    /// For a command that prints nothing.
    pub(super) fn silent(data: impl FnOnce() -> T + 'static) -> Self {
        Self::new(Text::default(), data)
    }

    /// For a command that no thread could carry out.
    pub fn failed(failures: Failures) -> Self {
        Self { text: Text::default(), needs: Verbosity::Normal, warnings: Vec::new(), failures, data: None }
    }

    pub(super) fn into_data(self) -> Option<T> {
        self.data.map(|data| data())
    }

    pub fn with(self, failures: Failures) -> Self {
        Self { failures, ..self }
    }

    pub fn shown_from(self, needs: Verbosity) -> Self {
        Self { needs, ..self }
    }
}

impl<T: Serialize + 'static> Response<T> {
    /// Gives the responses of all commands one type.
    pub fn untyped(self) -> Response<Json> {
        let Self { text, needs, warnings, failures, data } = self;
        // Serializing fails only for a map whose keys are not strings, and no response has one.
        let data = data.map(|data| Box::new(|| serde_json::to_value(data()).unwrap_or_default()) as Box<_>);
        Response { text, needs, warnings, failures, data }
    }
}

/// The fields that a reply has before its command's own.
#[derive(Serialize, JsonSchema)]
pub struct ReplyHeader {
    /// The command's full name. If there is no such command, it is the word that was typed, which may be empty.
    pub command: String,
    /// Whether the command succeeded.
    pub ok: bool,
    /// The alias that the command came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    /// Where the command came from, unless it was typed: `setup.hpd:3`, `-do of actionpoint 2`, or `display`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// Why the command failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
    /// The target threads that gave no answer, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures: Option<Vec<SetProblem>>,
}

/// Why some threads gave no answer.
#[derive(Serialize, JsonSchema)]
pub struct SetProblem {
    /// The threads.
    set: Set,
    #[serde(flatten)]
    problem: Problem,
}

impl ReplyHeader {
    pub fn new(command: &str, alias: Option<&str>, script: Option<String>) -> Self {
        let (command, alias) = (command.to_owned(), alias.map(str::to_owned));
        Self { command, ok: true, alias, script, error: None, failures: None }
    }

    pub fn json_line(self, response: Response<Json>) -> Vec<u8> {
        #[derive(Serialize)]
        struct Whole {
            #[serde(flatten)]
            reply: ReplyHeader,
            #[serde(flatten)]
            data: Option<Json>,
        }
        let Failures { each, error, .. } = response.failures;
        let failures: Vec<_> =
            each.into_iter().map(|(set, problem)| SetProblem { set: (&set).into(), problem }).collect();
        let reply = Self { ok: error.is_none(), error, failures: Some(failures).filter(|it| !it.is_empty()), ..self };
        json_line(&Whole { reply, data: response.data.map(|data| data()).filter(Json::is_object) })
    }
}
