//! What a command works with: its client of the service, the screen, and the user's aliases and history.

use std::cell::{RefCell, RefMut};

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::Receiver;
use schemars::JsonSchema;
use serde::Serialize;

use super::aliases::Aliases;
use super::command::Command;
use super::displays::AfterStops;
use super::failure::{Failure, Outcome, fail};
use super::front::Front;
use super::grammar::Invocation;
use super::history::History;
use super::interrupt::Interrupt;
use super::kept_input::KeptInput;
use super::list_position::ListPosition;
use super::page::Web;
use super::screen::Screen;
use crate::protocol::console::ToJob;
use crate::pt_set::{IdSet, Mode, PtSet, SetExpr};
use crate::render::{ErrorKind, Labels, Response};
use crate::service::{Call, Client, JobOptions, Overview, Ticket, requests};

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
    /// The input has ended, and the program has not been told yet.
    pub has_input_ended: bool,
    pub kept_input: Option<KeptInput>,
    /// When `go` or `run` last left processes running.
    pub resumed_at: Option<Instant>,
}

impl Console {
    pub fn new(front: Arc<Front>, messages: Receiver<ToJob>) -> Self {
        Self { front, messages, wants_input: false, has_input_ended: false, kept_input: None, resumed_at: None }
    }
}

pub(super) struct Shell {
    pub table: Table,
    /// The same, without what they do.
    pub commands: Vec<&'static Command>,
    pub client: Client,
    pub interrupt: Interrupt,
    screen: RefCell<Screen>,
    pub console: Console,
    /// Someone at a terminal can answer questions.
    pub is_interactive: bool,
    /// Standard input is not where commands come from, so the program may have it.
    pub passes_input: bool,
    pub aliases: Aliases,
    pub history: History,
    pub listing: ListPosition,
    pub after_stops: AfterStops,
    /// What an empty line runs, on a terminal.
    pub repeated: Option<String>,
    /// The file and line of each script that is running, outermost first.
    pub scripts: Vec<String>,
    /// The processes that the running command has been aimed at.
    pub addressed: IdSet,
    /// How the visit ends, once the running command's reply is out.
    pub departure: Option<Failure>,
    /// A guest has none.
    pub web: Option<Web>,
}

impl Shell {
    pub fn new(table: Table, client: Client, interrupt: Interrupt, console: Console) -> Self {
        let screen = Screen::new(console.front.clone(), interrupt.clone()).into();
        let (is_interactive, passes_input, aliases, history, listing, scripts, addressed, departure) =
            Default::default();
        let commands = table.iter().map(|(_, command)| command).collect();
        Self {
            table,
            commands,
            client,
            interrupt,
            screen,
            console,
            is_interactive,
            passes_input,
            aliases,
            history,
            listing,
            after_stops: AfterStops::default(),
            repeated: None,
            scripts,
            addressed,
            departure,
            web: None,
        }
    }

    pub fn screen(&self) -> RefMut<'_, Screen> {
        self.screen.borrow_mut()
    }

    /// As of the last reply or event.
    pub fn overview(&self) -> Arc<Overview> {
        self.client.overview().clone()
    }

    /// Shows events until the reply comes. Ctrl-C cancels the request.
    pub fn call<C: Call>(&mut self, request: C) -> Outcome<C::Reply> {
        let ticket = self.client.submit(request);
        self.finish(&ticket)
    }

    /// As `call`, for a request that writes all of its files or none.
    pub fn call_to_save<C: Call>(&mut self, request: C) -> Outcome<C::Reply> {
        self.call(request).inspect_err(|failure| {
            if matches!(failure, Failure::Interrupted) {
                self.warn("interrupted; nothing was saved");
            }
        })
    }

    pub fn finish<C: Call>(&mut self, ticket: &Ticket<C>) -> Outcome<C::Reply> {
        let mut is_cancelled = false;
        loop {
            if let Some(reply) = self.client.take_reply(ticket) {
                if self.screen().shows_read {
                    self.screen().show_progress(&self.overview(), None);
                }
                return Ok(reply?);
            }
            if self.interrupt.is_set() && !std::mem::replace(&mut is_cancelled, true) {
                self.client.cancel(ticket);
            }
            self.show_next_event(Duration::MAX);
        }
    }

    /// Returns after one event, at a reply, at a message from the front end, or after `patience`.
    pub fn show_next_event(&mut self, patience: Duration) {
        if let Some(event) = self.client.next_event(patience) {
            self.screen().on_event(event, self.client.overview());
        }
    }

    /// Kills what hpd launched, lets go of what it attached to, and returns when nothing is left.
    pub fn end_session(&mut self) {
        let overview = self.overview();
        self.client.end(|event| self.screen.borrow_mut().on_event(event, &overview));
    }

    /// Ends the session, and starts an empty one.
    pub fn start_new_session(&mut self, options: JobOptions) -> Outcome {
        self.end_session();
        self.client = Client::start(options).map_err(|error| Failure::new(ErrorKind::Failed, error))?;
        self.client.defer_changes(true);
        self.interrupt.redirect(self.client.handle());
        Ok(())
    }

    /// The members that exist.
    pub fn members(&mut self, set: SetExpr) -> Outcome<PtSet> {
        self.call(requests::Members { set })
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
        let (focus, screen) = (self.set_text(&self.overview().focus), self.screen());
        let prompt = screen.settings.get("PROMPT").replace("$PTSET", &focus[1..focus.len() - 1]);
        let cut: String = prompt.chars().take(screen.settings.count("MAX_PROMPT")).collect();
        crate::os::escape(&if cut.len() < prompt.len() { cut + "... " } else { prompt }).into_owned()
    }

    /// The focus, cut as the prompt would have it.
    pub fn prompt_set(&self) -> String {
        let (focus, most) = (self.set_text(&self.overview().focus), self.screen().settings.count("MAX_PROMPT"));
        focus.char_indices().nth(most).map_or(focus.clone(), |(end, _)| format!("{}...]", &focus[..end]))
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
        if parsed.expr.frozen { self.call(requests::Freeze { set: parsed.expr }) } else { Ok(parsed.expr) }
    }

    pub fn target_expr(&self, invocation: &Invocation<'_>) -> SetExpr {
        invocation.prefix.clone().unwrap_or_else(|| self.overview().focus.clone())
    }

    /// The threads that a command acts on. It is an error if there are none.
    pub fn target(&mut self, invocation: &Invocation<'_>) -> Outcome<PtSet> {
        let members = self.members(self.target_expr(invocation))?;
        self.addressed = members.processes();
        match (members.is_empty(), self.overview().all.is_empty()) {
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
