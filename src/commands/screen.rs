//! Everything that the user sees goes through here: to the front end, and to the logs.

use std::collections::HashMap;
use std::sync::Arc;

use super::failure::inspect_problem;
use super::front::Front;
use super::interrupt::Interrupt;
use super::logs::Logs;
use super::piece::{InJson, Piece};
use super::settings::Settings;
use crate::actionpoints::{ActionpointId, Kind};
use crate::checks::Findings;
use crate::debuginfo::{SourceLine, Sources};
use crate::protocol::Stream;
use crate::protocol::console::{TextKind, ToFront};
use crate::pt_set::{IdSet, PtSet};
use crate::render::{self, DiagnosisText, ErrorKind, Event, Level, ReplyHeader, Response, Text, Verbosity};
use crate::service::{Explanation, Overview, ProcessEvent, ReadProgress, ServiceEvent, SessionEvent};

/// Long answers go out in pieces of so many lines, between which Ctrl-C can cut them short.
const LINES_AT_ONCE: usize = 200;
const MAX_HELD_EVENTS: usize = 10_000;

/// Where text goes, and what can hide it. Nothing hides JSON.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Channel {
    /// Standard output, from this VERBOSE up.
    Out(Verbosity),
    Warning,
    /// Not even a quiet log hides it.
    Error,
}

pub(super) struct Screen {
    front: Arc<Front>,
    interrupt: Interrupt,
    pub is_terminal: bool,
    pub has_colour: bool,
    pub is_json: bool,
    pub settings: Settings,
    pub logs: Logs,
    pub sources: Sources,
    /// Each watchpoint's expression.
    watched: HashMap<ActionpointId, String>,
    /// Each actionpoint's `-do`.
    pub commands: HashMap<ActionpointId, String>,
    /// Whether anything is displayed at each stop.
    pub has_displays: bool,
    /// The stops that were shown and still need their displays or commands, each with the actionpoints that fired.
    pub stops: Vec<(PtSet, Vec<ActionpointId>)>,
    /// The threads among those that stopped inside MPI, whose calls are still to be shown.
    pub stopped_in_mpi: Vec<PtSet>,
    /// There has been a stop since the list position last moved.
    pub has_new_stop: bool,
    /// Events that wait for Enter, while EVENT_INTERRUPT is OFF.
    held: Option<Vec<(PtSet, ProcessEvent)>>,
    /// How many errors there have been.
    pub errors: u64,
    /// The program's output goes through as it is, and events are not told.
    pub is_transparent: bool,
    /// The progress line tells how far a read has come.
    pub shows_read: bool,
    /// Another shell is in charge of the job, and runs the commands of actionpoints.
    pub is_guest: bool,
    /// Whether the program's output is for this front end.
    pub shows_output: bool,
}

impl Screen {
    pub fn new(front: Arc<Front>, interrupt: Interrupt) -> Self {
        let (settings, logs, sources, watched) = Default::default();
        Self {
            front,
            interrupt,
            is_terminal: false,
            has_colour: false,
            is_json: false,
            settings,
            logs,
            sources,
            watched,
            commands: HashMap::new(),
            has_displays: false,
            stops: Vec::new(),
            stopped_in_mpi: Vec::new(),
            has_new_stop: false,
            held: None,
            errors: 0,
            is_transparent: false,
            shows_read: false,
            is_guest: false,
            shows_output: true,
        }
    }

    fn as_events<I: IntoIterator<Item = Event>>(&self, events: impl FnOnce() -> I) -> InJson {
        if !self.is_json {
            return InJson::Unknown;
        }
        InJson::Events(events().into_iter().flat_map(|event| event.json_line()).collect())
    }

    fn as_message(&self, level: Level, text: &str) -> InJson {
        self.as_events(|| [Event::message(level, text)])
    }

    fn write(&self, stream: Stream, text: String, coloured: Option<String>, json: InJson) {
        let (text, coloured) = (text.into_bytes(), coloured.map(String::into_bytes));
        self.front.show(Piece { stream, text, coloured, json, is_output: false });
    }

    fn show(&mut self, text: &Text, channel: Channel, json: InJson) {
        let (stream, needs) = match channel {
            Channel::Out(needs) => (Stream::Out, needs),
            Channel::Warning => (Stream::Err, Verbosity::Normal),
            Channel::Error => (Stream::Err, Verbosity::Errors),
        };
        let is_wanted = !text.is_empty() && self.settings.verbosity() >= needs;
        let mut plain = if is_wanted { text.printable(false) } else { String::new() };
        self.logs.response(plain.as_bytes());
        if self.logs.is_quiet() && channel != Channel::Error {
            plain.clear();
        }
        if self.is_json {
            self.write(stream, plain, None, json);
        } else {
            let width = (self.is_terminal && !plain.is_empty()).then(|| self.front.terminal_width()).flatten();
            let fitted = |text: String| width.map(|width| render::wrapped(&text, width)).unwrap_or(text);
            let (plain, coloured) = (fitted(plain), self.has_colour.then(|| fitted(text.printable(true))));
            let mut coloured = coloured.as_deref().map(pieces).unwrap_or_default().into_iter();
            for (index, piece) in pieces(&plain).into_iter().enumerate() {
                if index > 0 && self.interrupt.is_set() {
                    break;
                }
                self.write(
                    stream,
                    piece,
                    coloured.next(),
                    if matches!(json, InJson::InReply) { InJson::InReply } else { InJson::Unknown },
                );
            }
        }
        while let Some(complaint) = self.logs.complaints.pop() {
            self.error_of_kind(ErrorKind::File, &complaint);
        }
    }

    /// The text of a command's response.
    pub fn answer(&mut self, text: &Text, needs: Verbosity) {
        self.show(text, Channel::Out(needs), InJson::InReply);
    }

    /// A warning that the command's JSON reply has too.
    pub fn answer_warning(&mut self, message: &str) {
        self.show(&Text::warning(message), Channel::Warning, InJson::InReply);
    }

    /// An error that the command's JSON reply has too.
    pub fn answer_error(&mut self, message: &str) {
        self.errors += 1;
        self.show(&Text::error(message), Channel::Error, InJson::InReply);
    }

    /// Only the front end that gave the command gets its JSON reply. A later one gets the text.
    pub fn end_reply(&self, reply: ReplyHeader, response: Response<serde_json::Value>) {
        if self.is_json {
            self.front.send(&ToFront::Text(Stream::Out, TextKind::Reply, reply.json_line(response)));
        }
    }

    pub fn event(&mut self, text: &Text, needs: Verbosity, event: impl FnOnce() -> Event) {
        self.show(text, Channel::Out(needs), self.as_events(|| [event()]));
    }

    /// The same, for text that goes to standard error whole.
    pub fn urgent_event(&self, text: &str, event: impl FnOnce() -> Event) {
        if !text.is_empty() {
            self.write(Stream::Err, Text::from(text).printable(false), None, self.as_events(|| [event()]));
        }
    }

    /// For a secret, which no log gets. It is shown whatever VERBOSE is, and its lines are not wrapped.
    pub fn unlogged_event(&self, text: &Text, event: Event) {
        self.write(Stream::Out, text.printable(false), None, self.as_events(|| [event]));
    }

    pub fn note(&mut self, text: Text) {
        self.event(&text, Verbosity::Normal, || Event::message(Level::Note, &text.to_string()));
    }

    /// Whatever VERBOSE is, and even if it is empty.
    pub fn echo(&mut self, text: &str) {
        let line = if text.is_empty() { Text::blank_line() } else { text.into() };
        self.event(&line, Verbosity::Errors, || Event::message(Level::Note, text));
    }

    pub fn warn(&mut self, message: &str) {
        self.show(&Text::warning(message), Channel::Warning, self.as_message(Level::Warning, message));
    }

    pub fn error(&mut self, message: &str) {
        self.error_of_kind(ErrorKind::Failed, message);
    }

    pub fn error_of_kind(&mut self, kind: ErrorKind, message: &str) {
        self.errors += 1;
        let json =
            self.as_events(|| [Event::Message { level: Level::Error, text: message.to_owned(), kind: Some(kind) }]);
        self.show(&Text::error(message), Channel::Error, json);
    }

    /// To standard error, whole.
    pub fn report(&self, text: &str) {
        self.urgent_event(text, || Event::message(Level::Note, text));
    }

    /// Call with true when the user starts typing, and with false at Enter.
    pub fn set_typing(&mut self, is_typing: bool) {
        let holds = is_typing && !self.is_json && self.settings.get("EVENT_INTERRUPT") == "OFF";
        if let Some(events) = std::mem::replace(&mut self.held, holds.then(Vec::new)) {
            self.events(events);
        }
    }

    /// `overview` is as of this event.
    pub fn on_event(&mut self, event: ServiceEvent, overview: &Overview) {
        match event {
            ServiceEvent::Session(event) => self.on_session_event(event),
            ServiceEvent::Overview(overview) => self.show_progress(&overview, None),
            ServiceEvent::Progress(_, progress) => self.show_progress(overview, Some(progress)),
            ServiceEvent::Missed(count) => self.warn(&format!("{count} events came too fast to be shown")),
        }
    }

    /// Sets the line that a slow command shows.
    pub fn show_progress(&mut self, overview: &Overview, read: Option<ReadProgress>) {
        self.shows_read = read.is_some();
        if self.is_terminal {
            self.front.send(&ToFront::Progress(render::progress_detail(overview, read)));
        }
    }

    fn unproven_hang(&mut self, explanations: &[Explanation], hint: &str) {
        self.warn(&format!("the job seems to hang; hpd cannot prove that, so it goes on waiting ({hint})"));
        for view in explanations.iter().map(|explanation| DiagnosisText::new(explanation, self.settings.labels())) {
            self.urgent_event(&view.why(&IdSet::all()), || Event::hang(view, false));
        }
    }

    fn on_session_event(&mut self, event: SessionEvent) {
        match event {
            SessionEvent::Starting(_) => {}
            SessionEvent::Processes(_) if self.is_transparent => {}
            SessionEvent::Output { .. } if !self.shows_output => {}
            SessionEvent::Output { stream, lines, .. } if self.is_transparent => {
                self.front.show(Piece { stream, text: lines, coloured: None, json: InJson::Unknown, is_output: true })
            }
            SessionEvent::Processes(events) => match &mut self.held {
                Some(held) if held.len() < MAX_HELD_EVENTS => held.extend(events),
                _ => self.events(events),
            },
            SessionEvent::Output { process, stream, lines } => self.output(process.0, stream, &lines),
            SessionEvent::Logged { set, id, expression, printf, value, language } => {
                let line = render::log_line(id, (&expression, printf.as_deref()), &value, language);
                let text = self.settings.labels().one(&set, &line);
                let event = || Event::logged(&set, id, [&expression, &line], value.as_ref().map_err(inspect_problem));
                self.event(&text, Verbosity::Normal, event);
            }
            SessionEvent::Launcher(line) => {
                let text = Text::from(line.as_str()).printable(false);
                self.logs.response(text.as_bytes());
                self.write(Stream::Err, text, None, self.as_message(Level::Launcher, &line));
            }
            SessionEvent::Actionpoint(actionpoint) => {
                // These outlast a deletion, since a hit may still be on its way.
                let commands = actionpoint.reaction.commands.filter(|_| !self.is_guest);
                self.commands.extend(commands.map(|commands| (actionpoint.id, commands)));
                if let Kind::Watch { expression, .. } = actionpoint.kind {
                    self.watched.insert(actionpoint.id, expression.text);
                }
            }
            SessionEvent::ProbableHang(explanations) => self.unproven_hang(&explanations, "hpd check --sync may"),
            SessionEvent::Stall(explanations) => self.unproven_hang(&explanations, "hpd check --stall ends it"),
            SessionEvent::Findings(findings) => self.findings(&findings),
            SessionEvent::LastSeen(process, seen) => self.warn(&format!("[{process}] {}", render::last_seen(&seen))),
            SessionEvent::BatchJobEnding => self.interrupt.set(true),
            SessionEvent::Warning(message) => self.warn(&message),
            SessionEvent::Error(message) => self.error(&message),
        }
    }

    fn findings(&mut self, findings: &Findings) {
        let (labels, json) = (self.settings.labels(), self.as_events(|| Event::of_findings(findings)));
        let text = render::findings_text(findings, (labels, labels.max_classes), |line| self.source_line(line));
        self.show(&text, Channel::Out(Verbosity::Errors), json);
        let unchecked = render::unchecked_line(findings, labels);
        if !unchecked.is_empty() {
            self.warn(&unchecked);
        }
    }

    fn output(&mut self, process: u32, stream: Stream, lines: &[u8]) {
        if !self.logs.open.is_empty() {
            self.logs.response(&render::program_lines(process, lines, false, false));
        }
        let shown = |has_colour| match self.logs.is_quiet() {
            true => Vec::new(),
            false => render::program_lines(process, lines, self.is_terminal, has_colour),
        };
        // With one front end for the whole job, nothing reads the other forms.
        let is_plain_needed = self.front.keep.is_some() || !self.has_colour && !self.is_json;
        self.front.show(Piece {
            stream,
            text: if is_plain_needed { shown(false) } else { Vec::new() },
            coloured: self.has_colour.then(|| shown(true)),
            json: self.as_events(|| Event::of_output(process, stream, lines)),
            is_output: true,
        });
    }

    fn events(&mut self, mut events: Vec<(PtSet, ProcessEvent)>) {
        self.note_stops(&events);
        let (labels, is_verbose) = (self.settings.labels(), self.settings.verbosity() == Verbosity::All);
        let watched = |id| self.watched.get(&id).cloned().unwrap_or_default();
        let json = self.as_events(|| events.iter().map(|(set, event)| Event::of_processes(set, event, watched)));
        events.retain(|(_, event)| is_verbose || !matches!(event, ProcessEvent::StoppedAlong(_)));
        let source =
            |line: &SourceLine| self.is_terminal.then(|| source_text(&mut self.sources, &self.settings, line))?;
        let text = render::events_text(&events, labels, watched, source);
        self.show(&text, Channel::Out(Verbosity::Normal), json);
        if let Some(hint) = render::focus_hint(&events, labels).filter(|_| self.is_terminal) {
            self.note(hint.into());
        }
    }

    fn note_stops(&mut self, events: &[(PtSet, ProcessEvent)]) {
        for (set, event) in events {
            let fired = match event {
                ProcessEvent::Stopped(stop) => stop.cause.fired(),
                ProcessEvent::BarrierSatisfied(..) => &[],
                _ => continue,
            };
            self.has_new_stop = true;
            let is_in_mpi = matches!(event, ProcessEvent::Stopped(stop) if stop.is_in_mpi) && !self.is_json;
            self.stopped_in_mpi.extend(is_in_mpi.then(|| set.clone()));
            if is_in_mpi || self.has_displays || fired.iter().any(|id| self.commands.contains_key(id)) {
                self.stops.push((set.clone(), fired.to_vec()));
            }
        }
    }

    pub fn source_line(&mut self, line: &SourceLine) -> Option<String> {
        self.sources.line(line, &self.settings.all_source_directories())
    }

    pub fn source_text(&mut self, line: &SourceLine) -> Option<String> {
        source_text(&mut self.sources, &self.settings, line)
    }
}

fn source_text(sources: &mut Sources, settings: &Settings, line: &SourceLine) -> Option<String> {
    Some(render::numbered_line(line.line, &sources.line(line, &settings.all_source_directories())?))
}

fn pieces(text: &str) -> Vec<String> {
    text.split_inclusive('\n').collect::<Vec<_>>().chunks(LINES_AT_ONCE).map(<[_]>::concat).collect()
}
