//! What a command works with: the session, the screen, and the user's aliases and history.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;

use crossbeam::channel::Receiver;
use schemars::JsonSchema;
use serde::Serialize;

use super::aliases::Aliases;
use super::command::Command;
use super::failure::{Failure, Outcome, fail};
use super::front::Front;
use super::grammar::Invocation;
use super::history::History;
use super::list_position::ListPosition;
use super::screen::Screen;
use crate::protocol::console::ToJob;
use crate::pt_set::{IdSet, Mode, PtSet, SetExpr};
use crate::render::{ErrorKind, Labels, Response};
use crate::session::Session;

/// What a command does. Any function with the right signature is one.
pub(super) trait Verb {
    fn run(&self, shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<serde_json::Value>>;

    /// Of the fields that its reply has in `--format json`.
    #[cfg(test)]
    fn schema(&self, generator: &mut schemars::SchemaGenerator) -> schemars::Schema;
}

impl<F, T> Verb for F
where
    F: Fn(&mut Shell, &Invocation<'_>) -> Outcome<Response<T>>,
    T: Serialize + JsonSchema + 'static,
{
    fn run(&self, shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<serde_json::Value>> {
        self(shell, invocation).map(Response::untyped)
    }

    #[cfg(test)]
    fn schema(&self, generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        T::json_schema(generator)
    }
}

pub(super) type Table = &'static [(&'static dyn Verb, Command)];

/// The link to the front end.
pub(super) struct Console {
    pub front: Arc<Front>,
    pub messages: Receiver<ToJob>,
    /// The front end has been asked for program input, and has not answered.
    pub wants_input: bool,
}

impl Console {
    pub fn new(front: Arc<Front>, messages: Receiver<ToJob>) -> Self {
        Self { front, messages, wants_input: false }
    }
}

pub(super) struct Shell {
    pub table: Table,
    /// The same, without what they do.
    pub commands: Vec<&'static Command>,
    pub session: Session,
    /// Shared with the session's observer, so it must not stay borrowed across a call to the session.
    pub screen: Rc<RefCell<Screen>>,
    pub console: Console,
    /// Someone at a terminal can answer questions.
    pub is_interactive: bool,
    /// Standard input is not where commands come from, so the program may have it.
    pub passes_input: bool,
    pub aliases: Aliases,
    pub history: History,
    pub listing: ListPosition,
    /// The file and line of each script that is running, outermost first.
    pub scripts: Vec<String>,
    /// The processes that the running command has been aimed at.
    pub addressed: IdSet,
    /// How the visit ends, once the running command's reply is out.
    pub departure: Option<Failure>,
}

impl Shell {
    pub fn new(table: Table, session: Session, screen: Rc<RefCell<Screen>>, console: Console) -> Self {
        let (is_interactive, passes_input, aliases, history, listing, scripts, addressed, departure) =
            Default::default();
        let commands = table.iter().map(|(_, command)| command).collect();
        Self {
            table,
            commands,
            session,
            screen,
            console,
            is_interactive,
            passes_input,
            aliases,
            history,
            listing,
            scripts,
            addressed,
            departure,
        }
    }

    pub fn screen(&self) -> RefMut<'_, Screen> {
        self.screen.borrow_mut()
    }

    /// For what is no part of a command's response.
    pub fn note(&self, text: &str) {
        self.screen().note(text.into());
    }

    pub fn warn(&self, text: &str) {
        self.screen().warn(&self.placed(text));
    }

    pub fn error(&self, text: &str) {
        self.screen().error(&self.placed(text));
    }

    /// Tells the user of a failure that belongs to no command, unless it has no words.
    pub fn report(&self, failure: Failure) -> Failure {
        let (Some(text), Some(problem)) = (failure.text(), failure.problem()) else { return failure };
        self.screen().error_of_kind(problem.kind, &self.placed(&text));
        Failure::Reported
    }

    /// With the script's file and line in front.
    pub fn placed(&self, text: &str) -> String {
        self.scripts.last().map_or_else(|| text.to_owned(), |place| format!("{place}: {text}"))
    }

    pub fn labels(&self) -> Labels {
        self.screen().settings.labels()
    }

    pub fn label(&self, processes: &IdSet) -> String {
        self.labels().label(&PtSet::whole(processes))
    }

    pub fn each_thread(&self) -> bool {
        self.labels().mode != Mode::Processes
    }

    pub fn prompt(&self) -> String {
        let (focus, screen) = (self.set_text(self.session.focus()), self.screen());
        let prompt = screen.settings.get("PROMPT").replace("$PTSET", &focus[1..focus.len() - 1]);
        let cut: String = prompt.chars().take(screen.settings.count("MAX_PROMPT")).collect();
        crate::os::escape(&if cut.len() < prompt.len() { cut + "... " } else { prompt }).into_owned()
    }

    /// As it would be typed in the current MODE.
    pub fn set_text(&self, expr: &SetExpr) -> String {
        expr.label(self.labels().mode)
    }

    /// Reads all of `text`, a slice of `line`, as a set.
    pub fn parse_set(&mut self, line: &str, text: &str) -> Outcome<SetExpr> {
        let parsed =
            SetExpr::parse(text, self.labels().mode).map_err(|error| Failure::at(line, text, error.offset, &error))?;
        if parsed.length < text.len() {
            return Err(Failure::at(line, text, parsed.length, "unexpected text after the set"));
        }
        if !parsed.repeated.is_empty() {
            self.warn(&format!("{} is named more than once", self.labels().label(&parsed.repeated)));
        }
        Ok(self.session.freeze(parsed.expr)?)
    }

    pub fn target_expr(&self, invocation: &Invocation<'_>) -> SetExpr {
        invocation.prefix.clone().unwrap_or_else(|| self.session.focus().clone())
    }

    /// The threads that a command acts on. It is an error if there are none.
    pub fn target(&mut self, invocation: &Invocation<'_>) -> Outcome<PtSet> {
        let expr = self.target_expr(invocation);
        let members = self.session.members(&expr)?;
        self.addressed = members.processes();
        match (members.is_empty(), self.session.processes.all.is_empty()) {
            (false, _) => Ok(members),
            (_, true) => fail(ErrorKind::EmptySet, "there are no processes; use load, attach or core first"),
            _ => fail(ErrorKind::EmptySet, self.no_members(invocation)),
        }
    }

    pub fn no_members(&self, invocation: &Invocation<'_>) -> String {
        let set = self.set_text(&self.target_expr(invocation));
        match invocation.prefix {
            Some(_) => format!("{set} has no members; [all] status shows what there is"),
            None => format!("the focus, {set}, has no members now; try focus [all]"),
        }
    }
}
