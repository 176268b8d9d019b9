//! Everything that the user sees goes through here: to the front end, and to the logs.

use std::collections::HashMap;
use std::sync::Arc;

use super::front::Front;
use super::logs::Logs;
use super::settings::{Settings, Verbosity};
use crate::actionpoints::ActionpointId;
use crate::debuginfo::SourceLine;
use crate::protocol::Stream;
use crate::protocol::console::ToFront;
use crate::pt_set::{Classes, PtSet, ThreadId};
use crate::render::{self, Sources, Tone, ValueStyle};
use crate::session::{Doorbell, ProcessEvent, SessionEvent};

/// Long answers go out in pieces of so many lines, between which Ctrl-C can cut them short.
const LINES_AT_ONCE: usize = 200;
const MAX_HELD_EVENTS: usize = 10_000;

pub(super) struct Screen {
    front: Arc<Front>,
    doorbell: Doorbell,
    pub is_terminal: bool,
    pub has_colour: bool,
    pub settings: Settings,
    pub logs: Logs,
    pub sources: Sources,
    /// Each watchpoint's expression.
    pub watched: HashMap<ActionpointId, String>,
    /// Events that wait for Enter, while EVENT_INTERRUPT is OFF.
    held: Option<Vec<(PtSet, ProcessEvent)>>,
    /// How many errors there have been.
    pub errors: u64,
    /// The program's output goes through as it is, and events are not told.
    pub is_transparent: bool,
}

impl Screen {
    pub fn new(front: Arc<Front>, doorbell: Doorbell) -> Self {
        let (settings, logs, sources, watched) = Default::default();
        Self {
            front,
            doorbell,
            is_terminal: false,
            has_colour: false,
            settings,
            logs,
            sources,
            watched,
            held: None,
            errors: 0,
            is_transparent: false,
        }
    }

    /// Nobody knows yet whether the next front end can show colour.
    fn paints(&self) -> bool {
        self.has_colour && self.front.pid().is_some()
    }

    fn write(&self, stream: Stream, text: String) {
        self.front.show(stream, text.into_bytes(), false);
    }

    fn show(&mut self, text: &str, tone: Tone, needs: Verbosity) {
        if text.is_empty() || self.settings.verbosity() < needs {
            return;
        }
        let (text, stream) =
            (format!("{}\n", crate::os::escape(text)), if tone == Tone::Plain { Stream::Out } else { Stream::Err });
        self.logs.response(text.as_bytes());
        let lines: Vec<&str> =
            text.split_inclusive('\n').filter(|_| tone == Tone::Error || !self.logs.is_quiet()).collect();
        for (index, piece) in lines.chunks(LINES_AT_ONCE).map(<[_]>::concat).enumerate() {
            if index > 0 && self.doorbell.is_interrupted() {
                break;
            }
            self.write(stream, if self.paints() { render::paint(&piece, tone) } else { piece });
        }
        while let Some(complaint) = self.logs.complaints.pop() {
            self.error(&complaint);
        }
    }

    pub fn say(&mut self, text: &str) {
        self.show(text, Tone::Plain, Verbosity::Normal);
    }

    /// Whatever VERBOSE is.
    pub fn echo(&mut self, text: &str) {
        match text {
            "" if !self.logs.is_quiet() => self.write(Stream::Out, "\n".into()),
            text => self.show(text, Tone::Plain, Verbosity::Errors),
        }
    }

    pub fn detail(&mut self, text: &str) {
        self.show(text, Tone::Plain, Verbosity::All);
    }

    pub fn warn(&mut self, text: &str) {
        self.show(&format!("warning: {text}"), Tone::Warning, Verbosity::Normal);
    }

    pub fn error(&mut self, text: &str) {
        self.errors += 1;
        self.show(&format!("error: {text}"), Tone::Error, Verbosity::Errors);
    }

    /// To standard error, whole.
    pub fn report(&self, text: &str) {
        if !text.is_empty() {
            self.write(Stream::Err, format!("{}\n", crate::os::escape(text)));
        }
    }

    /// Call with true when the user starts typing, and with false at Enter.
    pub fn set_typing(&mut self, is_typing: bool) {
        let holds = is_typing && self.settings.get("EVENT_INTERRUPT") == "OFF";
        if let Some(events) = std::mem::replace(&mut self.held, holds.then(Vec::new)) {
            self.events(events);
        }
    }

    pub fn news(&mut self, news: SessionEvent) {
        match news {
            SessionEvent::Events(_) if self.is_transparent => {}
            SessionEvent::Output { stream, lines, .. } if self.is_transparent => self.front.show(stream, lines, true),
            SessionEvent::Events(events) => match &mut self.held {
                Some(held) if held.len() < MAX_HELD_EVENTS => held.extend(events),
                _ => self.events(events),
            },
            SessionEvent::Output { process, stream, lines } => {
                if !self.logs.open.is_empty() {
                    self.logs.response(&render::program_lines(process, &lines, false, false));
                }
                if !self.logs.is_quiet() {
                    self.front.show(
                        stream,
                        render::program_lines(process, &lines, self.is_terminal, self.paints()),
                        true,
                    );
                }
            }
            SessionEvent::Logged { set, id, expression, value, language } => {
                let value =
                    value.map_or_else(|error| format!("<{error}>"), |value| ValueStyle::plain(language).line(&value));
                self.say(&self.settings.labels().one(&set, &format!("log {id}: {expression} = {value}")));
            }
            SessionEvent::Launcher(line) => {
                let line = format!("{}\n", crate::os::escape(&line));
                self.logs.response(line.as_bytes());
                self.write(Stream::Err, line);
            }
            SessionEvent::Census(counts) if self.is_terminal => {
                let states = counts.into_iter().zip(["running", "stopped", "ready"]).filter(|&(count, _)| count > 0);
                self.front
                    .send(&ToFront::Progress(states.map(|(count, state)| format!("{count} {state}; ")).collect()));
            }
            SessionEvent::Census(_) => {}
            SessionEvent::Warning(message) => self.warn(&message),
            SessionEvent::Error(message) => self.error(&message),
        }
    }

    fn events(&mut self, mut events: Vec<(PtSet, ProcessEvent)>) {
        let labels = self.settings.labels();
        events.retain(|(_, happening)| {
            self.settings.verbosity() == Verbosity::All || !matches!(happening, ProcessEvent::StoppedAlong(_))
        });
        for alike in events.chunk_by(|a, b| std::mem::discriminant(&a.1) == std::mem::discriminant(&b.1)) {
            let mut texts = Classes::default();
            for (index, (set, happening)) in alike.iter().enumerate() {
                let mut text = render::happening(happening, |id| self.watched.get(&id).cloned().unwrap_or_default());
                if let Some(line) = render::source_of(happening)
                    .filter(|_| self.is_terminal && index < labels.max_classes)
                    .and_then(|line| self.source_text(line))
                {
                    // Not a newline yet, or the event would be indented under its label.
                    text = format!("{text}\0{line}");
                }
                texts.add_set(set, text);
            }
            self.say(&with_sources_once(&labels.all(texts, |_| String::new())));
        }
        if let Some(thread) = events.iter().find_map(failed_worker).filter(|_| self.is_terminal) {
            self.say(&format!("`focus {}` aims further commands at that thread alone", labels.label(&thread.into())));
        }
    }

    pub fn source_text(&mut self, line: &SourceLine) -> Option<String> {
        let file = self.sources.open(&line.path, &self.settings.all_source_directories()).ok()?;
        Some(render::numbered_line(line.line, file.lines.get(line.line.checked_sub(1)? as usize)?))
    }
}

/// Puts the source that follows a NUL on a line of its own. Neighbours with the same one show it after the last.
fn with_sources_once(events: &str) -> String {
    let parts: Vec<_> = events.lines().map(|line| line.split_once('\0').unwrap_or((line, ""))).collect();
    let lines = parts
        .chunk_by(|a, b| a.1 == b.1)
        .flat_map(|alike| alike.iter().map(|part| part.0).chain(Some(alike[0].1).filter(|source| !source.is_empty())));
    lines.collect::<Vec<_>>().join("\n")
}

/// Its stack would come after those of all the threads with lower numbers.
fn failed_worker((set, happening): &(PtSet, ProcessEvent)) -> Option<ThreadId> {
    let has_failed = matches!(happening, ProcessEvent::Stopped(stop) if stop.cause.failure().is_some());
    set.first().filter(|first| has_failed && first.thread > 0)
}
