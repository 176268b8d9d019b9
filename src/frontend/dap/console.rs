//! The debug console: which lines are hpd's commands, running those in the shell, and completion.

use std::time::Instant;

use emmy_dap_types::events::{Event, ExitedEventBody};
use emmy_dap_types::requests::{CompletionsArguments, EvaluateArguments};
use emmy_dap_types::responses::{CompletionsResponse, EvaluateResponse};
use emmy_dap_types::types::{CompletionItem, CompletionItemType, EvaluateArgumentsContext, InvalidatedAreas};
use serde_json::json;

use super::adapter::{Adapter, Phase};
use super::error::{Refusal, Result, refuse};
use super::expressions::as_assignment;
use super::framing::Request;
use super::handles::ValuePath;
use super::shell_link::GRACE;
use crate::commands::command_word;
use crate::inspect::expr::Expr;
use crate::inspect::{InspectError, Value};
use crate::protocol::console::{TextKind, ToFront, ToJob};
use crate::pt_set::{IdSet, PtSet};
use crate::target::live::Exit;

/// The rest of a longer reply goes to the console as it comes.
const MAX_REPLY: usize = 1 << 20;

/// What the program has by some name.
#[derive(PartialEq, Eq)]
enum Meaning {
    Variable,
    /// A function, a variable that is out of scope, or nothing can be told.
    Possible,
    Nothing,
}

impl Adapter<'_> {
    /// `None` is the end of the link.
    pub fn on_shell_message(&mut self, message: Option<ToFront>) {
        let console = &mut self.console;
        match message {
            Some(ToFront::Text(_, TextKind::Reply, text))
                if console.request.is_some() && console.reply.len() < MAX_REPLY =>
            {
                console.reply += &String::from_utf8_lossy(&text);
            }
            Some(ToFront::LineFailed) => console.has_failed = true,
            Some(ToFront::Prompt(_)) => self.end_command(false),
            Some(ToFront::Completions(start, candidates)) => console.completions = Some((start, candidates)),
            Some(ToFront::CaughtUp) if self.phase == Phase::Draining => {
                self.phase = Phase::Ended;
                let code = self.exit.map(|exit| match exit {
                    Exit::Status(status) => status,
                    Exit::Killed(signal) => 128 + signal.0,
                });
                let exited = code.map(|code| Event::Exited(ExitedEventBody { exit_code: code.into() }));
                exited.into_iter().chain([Event::Terminated(None)]).for_each(|event| self.editor.event(event));
            }
            Some(ToFront::Exit(_) | ToFront::Leave(_)) => self.has_lost_shell = true,
            Some(other) => self.shell.show(other, self.editor),
            None => {
                // Another front end may end a kept job.
                let how = if self.shell.is_kept {
                    "the kept job has ended"
                } else {
                    "error: hpd's job process ended unexpectedly"
                };
                self.editor.note(how);
                self.has_lost_shell = true;
            }
        }
    }

    fn meaning(&mut self, word: &str, frame: Option<i64>) -> Result<Meaning> {
        let Ok(mut frame) = self.frame_or_focus(frame).or_else(|_| self.frame_or_focus(None)) else {
            return Ok(Meaning::Possible);
        };
        frame.set = frame.set.within(&frame.set.first().map(|it| IdSet::one(it.process)).unwrap_or_default()).into();
        let replies = self.ask_parts(&ValuePath::of_expression(frame, word), None)?;
        // The C library has functions called step, wait and kill.
        let is_data = |value: &Value| !matches!(value, Value::Pointer { address: None, .. } | Value::Unreadable(_));
        Ok(if replies.answers.iter().flat_map(|(_, list)| &list.parts).any(|part| is_data(&part.value)) {
            Meaning::Variable
        } else if replies.failures.has_any(|it| matches!(it, InspectError::Undeclared(_) | InspectError::Syntax(_))) {
            Meaning::Nothing
        } else {
            Meaning::Possible
        })
    }

    /// A line that may be meant either way is an expression if its first word is a variable. A short form of a command
    /// gives way to anything of that name, so that a slip cannot restart or end the job.
    fn is_command(&mut self, line: &str, frame: Option<i64>) -> Result<bool> {
        if self.console.request.is_none() {
            self.console.verbs = self.complete("")?.1.into_iter().map(|verb| verb.trim_end().to_owned()).collect();
        }
        let (word, starts_command) = command_word(line);
        let is_whole = self.console.verbs.contains(word);
        let parses = Expr::check(line).is_ok() || as_assignment(line).is_some();
        let Some(rest) = line.strip_prefix(word).filter(|_| word.starts_with(char::is_alphabetic)) else {
            return Ok(
                line.starts_with(['[', '!', '#']) && (!parses || (is_whole || starts_command) && line.contains("] "))
            );
        };
        if !is_whole && !starts_command {
            // The shell suggests the command that may have been meant.
            return Ok(!parses && self.meaning(word, frame)? == Meaning::Nothing);
        }
        let is_joined = rest.starts_with(|c: char| !c.is_whitespace() && !"/;".contains(c));
        let has_operator = ["+", "*", "/ ", "/=", "=", "<", ">", "%", "&", "|", "^", "?", "-=", "--", "- "]
            .iter()
            .any(|sign| rest.trim_start().starts_with(sign));
        Ok(match (parses || is_joined || has_operator).then(|| self.meaning(word, frame)).transpose()? {
            None | Some(Meaning::Nothing) => true,
            Some(Meaning::Possible) => is_whole && word.len() > 1 && !is_joined,
            Some(Meaning::Variable) => false,
        })
    }

    /// Gives the line, if the request is one for the shell. The editor's frame is then the current one.
    pub fn console_command(&mut self, request: &Request) -> Result<Option<String>> {
        let Some(arguments) =
            (request.command == "evaluate").then(|| request.read::<EvaluateArguments>()).transpose()?
        else {
            return Ok(None);
        };
        let line = arguments.expression.trim();
        if !matches!(arguments.context, Some(EvaluateArgumentsContext::Repl))
            || !self.is_command(line, arguments.frame_id)?
        {
            return Ok(None);
        }
        if self.console.request.is_some() {
            return refuse("the console is still running the last command; pause the job to end a wait");
        }
        self.follow_editors_frame(arguments.frame_id)?;
        Ok(Some(line.replace('\r', "")))
    }

    /// Only a new choice counts, so that `up` and `down` last.
    fn follow_editors_frame(&mut self, id: Option<i64>) -> Result {
        // A command needs no frame, so a stale one is no error.
        if let Some(Ok(frame)) = id.filter(|_| id != self.console.frame).map(|id| self.handles.frame(id)) {
            self.enter(&frame)?;
            self.console.frame = id;
        }
        Ok(())
    }

    /// The response follows at the shell's next prompt.
    pub fn start_command(&mut self, request: Request, line: String) {
        self.console.request = Some(request);
        self.shell.send(&ToJob::Line(Some(line)));
        self.interrupt_cancelled_command();
    }

    pub fn interrupt_cancelled_command(&mut self) {
        let is_cancelled = self.console.request.as_ref().is_some_and(|request| self.editor.has_cancelled(request.seq));
        if is_cancelled && !std::mem::replace(&mut self.console.is_interrupted, true) {
            self.shell.send(&ToJob::Interrupt);
        }
    }

    /// `is_cut_short` if the shell has not prompted again.
    pub fn end_command(&mut self, is_cut_short: bool) {
        let (reply, has_failed) =
            (std::mem::take(&mut self.console.reply), std::mem::take(&mut self.console.has_failed));
        let is_cancelled = std::mem::take(&mut self.console.is_interrupted) || is_cut_short && !self.has_lost_shell;
        let Some(request) = self.console.request.take() else { return };
        let result = reply.trim_end().to_owned();
        let outcome = match has_failed {
            _ if is_cancelled => Err(Refusal::Cancelled),
            true if !result.is_empty() => refuse(result),
            true => refuse("the command failed"),
            false => Ok(json!(EvaluateResponse { result, ..EvaluateResponse::default() })),
        };
        self.editor.respond(&request, outcome);
        if !is_cut_short {
            // A command may have changed anything.
            (self.shown, self.reframed) = (None, PtSet::all());
            self.invalidate(InvalidatedAreas::Variables);
            if self.console.quits {
                self.quit_shell();
            }
        }
    }

    /// As `quit` does, which ends even a kept job.
    pub fn quit_shell(&mut self) {
        self.console.quits = true;
        self.shell.send(&if self.console.request.is_some() { ToJob::Interrupt } else { ToJob::Line(None) });
    }

    /// The shell must be at its prompt.
    fn complete(&mut self, line: &str) -> Result<(usize, Vec<String>)> {
        self.shell.send(&ToJob::Complete(line.to_owned()));
        let start = Instant::now();
        // Giving up would leave this answer to be taken for the next.
        while !(self.has_lost_shell || self.editor.wants_to_end() && start.elapsed() > GRACE) {
            if let Some(completions) = self.console.completions.take() {
                return Ok(completions);
            }
            self.take_message(GRACE);
        }
        Err(Refusal::Cancelled)
    }

    pub fn completions(&mut self, arguments: CompletionsArguments) -> Result<CompletionsResponse> {
        let from_first = |given: i64, first| usize::try_from(given.saturating_sub(first)).unwrap_or(0);
        let line = arguments.line.map_or(0, |line| from_first(line, self.editor.first_line()));
        let units = arguments.text.lines().nth(line).unwrap_or_default().encode_utf16();
        let typed = String::from_utf16_lossy(&Vec::from_iter(
            units.take(from_first(arguments.column, self.editor.first_column())),
        ));
        let mut targets = Vec::new();
        if self.console.request.is_some() {
            return Ok(CompletionsResponse { targets });
        }
        self.follow_editors_frame(arguments.frame_id)?;
        // As a command, and then as an expression.
        for (prefix, kind) in [("", CompletionItemType::Keyword), ("print ", CompletionItemType::Variable)] {
            let (start, candidates) = self.complete(&format!("{prefix}{typed}"))?;
            let Some((before, word)) = typed.split_at_checked(start.saturating_sub(prefix.len())) else { continue };
            let is_past_verb = !candidates.is_empty() && !before.trim().is_empty();
            targets.extend(candidates.into_iter().map(|candidate| CompletionItem {
                label: candidate.trim_end().to_owned(),
                start: Some(before.encode_utf16().count() as i64 + self.editor.first_column()),
                length: Some(word.encode_utf16().count() as i64),
                type_field: Some(if is_past_verb { CompletionItemType::Text } else { kind.clone() }),
                ..CompletionItem::default()
            }));
            if is_past_verb || typed.trim().is_empty() {
                break;
            }
        }
        Ok(CompletionsResponse { targets })
    }
}
