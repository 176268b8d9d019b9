//! The job process's side of the conversation with the front end.

use std::time::{Duration, Instant};

use crossbeam::channel::TryRecvError;

use crate::pt_set::ProcessId;
use crate::service::{Call, requests};

use super::failure::{Failure, Outcome, fail};
use super::shell::Shell;
use crate::protocol::console::{ToFront, ToJob, Visit};
use crate::render::ErrorKind;

/// How often a blocking command looks after the program's input.
const TICK: Duration = Duration::from_millis(50);
/// The same while there is no input to look after. Each tick takes a core from a rank.
const IDLE_TICK: Duration = Duration::from_secs(1);
/// Typing starts going to the program only after this, so that a command typed just ahead is not taken for input.
const TYPING_DELAY: Duration = Duration::from_millis(250);
/// A piped line that comes this soon after `go` or `run` follows it as in a script, with no stop taken in between.
const PIPED_LINE_GRACE: Duration = Duration::from_millis(20);

impl Shell {
    /// Sends a prompt or a question, and shows events until the answer comes.
    pub(super) fn read_line(&mut self, request: &ToFront) -> Outcome<String> {
        self.console.wants_input = false;
        self.console.front.send(request);
        let is_prompt = matches!(request, ToFront::Prompt(_));
        self.screen().set_typing(true);
        let mut defers_until = self.console.resumed_at.filter(|_| !self.is_interactive).map(|at| at + PIPED_LINE_GRACE);
        self.client.defer_changes(defers_until.is_some());
        let mut focus = self.overview().focus.clone();
        let line = loop {
            // The prompt that stands on the screen would mislead.
            if is_prompt && self.is_interactive && focus != self.client.overview().focus {
                focus = self.overview().focus.clone();
                self.note(&format!("the focus is now {}", self.prompt_set()));
            }
            if defers_until.take_if(|until| Instant::now() >= *until).is_some() {
                self.client.defer_changes(false);
            }
            let patience = defers_until.map_or(Duration::MAX, |until| until.saturating_duration_since(Instant::now()));
            match self.console.messages.try_recv() {
                Ok(ToJob::Line(Some(line))) => break Ok(line),
                Ok(ToJob::Line(None)) | Err(TryRecvError::Disconnected) => break Err(Failure::Quit),
                Ok(ToJob::BadLine(why)) => break fail(ErrorKind::Syntax, why),
                Ok(ToJob::Cancelled) => break Err(Failure::Interrupted),
                Ok(ToJob::Complete(line)) => {
                    let (start, candidates) = self.complete(&line);
                    self.console.front.send(&ToFront::Completions(start, candidates));
                }
                Ok(ToJob::CatchUp) => {
                    // The events before a reply are shown whether it is an error or not.
                    _ = self.call(requests::FlushEvents {});
                    self.console.front.send(&ToFront::CaughtUp);
                }
                Ok(ToJob::Input(_) | ToJob::Interrupt | ToJob::Shown(_) | ToJob::PassSignal(_)) => {}
                Err(TryRecvError::Empty) if self.client.is_closed() => break Err(Failure::Quit),
                Err(TryRecvError::Empty) if self.console.front.has_newcomer() => break Err(Failure::HandedOver),
                Err(TryRecvError::Empty) if is_prompt && !self.screen().stops.is_empty() => match self.follow_stops() {
                    Err(end) if end.ends_visit() => break Err(end),
                    _ => self.interrupt.set(false),
                },
                Err(TryRecvError::Empty) => self.show_next_event(patience),
            }
        };
        self.client.defer_changes(true);
        self.screen().set_typing(false);
        line
    }

    /// Shows events until the next front end comes.
    pub(super) fn await_front(&mut self) -> Outcome<Visit> {
        self.client.defer_changes(false);
        loop {
            match self.console.messages.try_recv() {
                Ok(_) => {}
                Err(TryRecvError::Disconnected) => return Err(Failure::Quit),
                Err(TryRecvError::Empty) if self.client.is_closed() => return Err(Failure::Quit),
                Err(TryRecvError::Empty) => match self.console.front.take_newcomer() {
                    Some(visit) => {
                        self.console.wants_input = false;
                        self.client.defer_changes(true);
                        return self.clear_interrupt().map(|()| visit);
                    }
                    None if !self.screen().stops.is_empty() => match self.follow_stops() {
                        Err(Failure::Quit) => return Err(Failure::Quit),
                        _ => self.interrupt.set(false),
                    },
                    None => self.show_next_event(Duration::MAX),
                },
            }
        }
    }

    /// Without a terminal nothing asks, and the answer is `otherwise`.
    pub(super) fn ask(&mut self, question: &str, otherwise: bool) -> Outcome<bool> {
        if !self.is_interactive || self.screen().settings.get("ERROR_CHECKS") == "MIN" {
            return Ok(otherwise);
        }
        loop {
            match self.read_line(&ToFront::Ask(format!("{question} (y or n) ")))?.trim().to_lowercase().as_str() {
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => {}
            }
        }
    }

    pub(super) fn confirm_destroying(&mut self, question: &str) -> Outcome {
        if self.ask(question, true)? { Ok(()) } else { Err(Failure::Declined) }
    }

    pub(super) fn is_careful(&self) -> bool {
        self.screen().settings.get("ERROR_CHECKS") == "MAX"
    }

    pub(super) fn confirm_in_doubt(&mut self, question: &str) -> Outcome {
        if self.is_careful() { self.confirm_destroying(question) } else { Ok(()) }
    }

    /// Waits for a request that lasts until the program does something. Meanwhile input goes to `reader`.
    pub(super) fn block<C: Call>(&mut self, request: C, reader: Option<u32>) -> Outcome<C::Reply> {
        let (ticket, mut reader) = (self.client.submit(request), reader.map(ProcessId));
        let mut next_tick = Instant::now() + if self.is_interactive { TYPING_DELAY } else { Duration::ZERO };
        loop {
            if let Some(reply) = self.client.take_reply(&ticket) {
                return Ok(reply?);
            }
            if self.interrupt.is_set() {
                return self.finish(&ticket);
            }
            if let Err(failure) = self.follow_stops() {
                self.client.cancel(&ticket);
                // Whatever the wait has come to, the command ends with that failure.
                _ = self.finish(&ticket);
                return Err(failure);
            }
            if let Some(reply) = self.client.take_reply(&ticket) {
                return Ok(reply?);
            }
            if self.console.front.has_newcomer() {
                self.client.cancel(&ticket);
                return match self.finish(&ticket) {
                    Err(Failure::Interrupted) => Err(Failure::HandedOver),
                    other => other,
                };
            }
            match reader.filter(|_| Instant::now() >= next_tick || !self.console.messages.is_empty()) {
                Some(process) => {
                    reader = matches!(self.pass_input(process), Ok(true)).then_some(process);
                    next_tick = Instant::now() + TICK;
                }
                None => {
                    let has_work = reader.is_some() && (!self.console.wants_input || self.screen().is_terminal);
                    self.show_next_event(if has_work { TICK } else { IDLE_TICK })
                }
            }
        }
    }

    /// Asks for more only when the program has taken the last piece. Returns whether it can take any.
    fn pass_input(&mut self, process: ProcessId) -> Outcome<bool> {
        let bytes = match self.console.messages.try_recv() {
            Ok(ToJob::Input(bytes)) => {
                (self.console.wants_input, self.console.has_input_ended) = (false, bytes.is_empty());
                self.console.kept_input.iter_mut().for_each(|kept| kept.add(&bytes));
                bytes
            }
            _ => Vec::new(),
        };
        if !self.console.wants_input {
            let waiting = self.call(requests::Feed { process, bytes });
            if !matches!(waiting, Ok(1..)) && std::mem::take(&mut self.console.has_input_ended) {
                return self.call(requests::CloseInput { process }).map(|()| false);
            } else if waiting? == 0 {
                self.console.wants_input = true;
                self.console.front.send(&ToFront::WantInput);
            }
        } else if self.screen().is_terminal {
            self.call(requests::FlushOutput { process })?;
        }
        Ok(true)
    }

    /// Call after dealing with a Ctrl-C, so that the next wait is not cut short too.
    pub(super) fn clear_interrupt(&mut self) -> Outcome {
        self.interrupt.set(false);
        if matches!(self.console.messages.try_recv(), Err(TryRecvError::Disconnected)) {
            Err(Failure::Quit)
        } else {
            Ok(())
        }
    }
}
