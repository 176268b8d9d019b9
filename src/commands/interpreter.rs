//! Runs command lines and scripts, and gives each command's reply.

use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use serde_json::Value as Json;

use super::failure::{Failure, Outcome, fail};
use super::grammar::{Invocation, find_command, split_command};
use super::line::{Continuation, LineError, commands, script_lines};
use super::shell::Shell;
use super::{gdb_habits, gdb_spellings};
use crate::render::{ErrorKind, Failures, ReplyHeader, Response};
use crate::service::requests;
use crate::target::Pid;

const MAX_INPUT_DEPTH: usize = 32;
/// A reply repeats only so much of a word that is no command.
const MAX_VERB: usize = 40;

impl Shell {
    /// Runs a line from the user, which goes into the history and the logs. A failure is reported here.
    pub fn run_typed(&mut self, line: &str) -> Outcome {
        let line = match line.trim_start() {
            "" => return Ok(()),
            recall if recall.starts_with('!') => {
                let recalled = match self.history.recall(recall) {
                    Ok(recalled) => recalled,
                    Err(why) => return self.refuse_line(split_command(recall).1, why.into()),
                };
                self.screen().echo(&recalled);
                recalled
            }
            _ => line.to_owned(),
        };
        self.history.add(line.trim_start());
        self.repeated = self.repetition(&line);
        let prompt = self.prompt();
        self.screen().logs.command_begins(&prompt, &line);
        self.run_line(&line, true)
    }

    /// What Enter runs after this line: the same step, or the next part of a listing.
    fn repetition(&self, line: &str) -> Option<String> {
        let [typed] = commands(line)[..] else { return None };
        let expanded = self.aliases.expand(typed).unwrap_or_else(|| vec![typed.to_owned()]);
        let [command] = &expanded[..] else { return None };
        let command = gdb_spellings::respelled(&self.commands, command).unwrap_or(command.clone());
        let (prefix, verb, rest) = split_command(&command);
        match self.full_name(verb) {
            "step" | "stepi" | "nexti" => Some(typed.to_owned()),
            "list" => Some(format!("{prefix} list {}", rest.find("-length").map_or("", |at| &rest[at..]))),
            _ => None,
        }
    }

    /// For an empty line at a terminal.
    pub fn repeat(&mut self) -> Outcome {
        let Some(line) = self.repeated.clone() else { return Ok(()) };
        let prompt = self.prompt();
        self.screen().logs.command_begins(&prompt, &line);
        self.run_line(&line, true)
    }

    /// The first command that fails abandons the rest of the line.
    pub fn run_line(&mut self, line: &str, is_typed: bool) -> Outcome {
        for command in commands(line) {
            let verb = split_command(command).1;
            let outcome = match self.aliases.expand(command) {
                Some(body) => body.iter().try_for_each(|command| self.run_and_reply(command, command, Some(verb))),
                None => self.run_and_reply(line, command, None),
            };
            // Replaying these would start the log again, or end the session.
            let is_replayable = self.full_name(verb) != "log" && !outcome.as_ref().is_err_and(Failure::ends_visit);
            if is_typed && is_replayable {
                self.screen().logs.command_ended(command, outcome.is_err());
            }
            if !outcome.as_ref().is_err_and(Failure::ends_visit) && !self.interrupt.is_set() {
                self.follow_stops()?;
            }
            outcome?;
        }
        Ok(())
    }

    /// `verb` itself, if it names no command.
    fn full_name<'a>(&self, verb: &'a str) -> &'a str {
        let typed = &verb[..verb.floor_char_boundary(MAX_VERB)];
        find_command(&self.commands, verb, std::iter::empty()).map_or(typed, |command| command.name)
    }

    fn run_and_reply(&mut self, line: &str, text: &str, alias: Option<&str>) -> Outcome {
        let respelled = gdb_spellings::respelled(&self.commands, text);
        let (line, text) = respelled.as_deref().map_or((line, text), |text| (text, text));
        let reply = ReplyHeader::new(self.full_name(split_command(text).1), alias, self.scripts.last().cloned());
        let outcome = self.run_or_translate(line, text, alias.is_some());
        let verdict = self.give_reply(reply, outcome);
        self.departure.take().map_or(verdict, Err)
    }

    /// Gives the reply to a line from which no command could be read. `word` is how it starts.
    pub fn refuse_line(&mut self, word: &str, failure: Failure) -> Outcome {
        let reply = ReplyHeader::new(self.full_name(word), None, self.scripts.last().cloned());
        self.give_reply(reply, Err(failure))
    }

    /// A failure that it has told the user of becomes `Reported`.
    fn give_reply(&mut self, reply: ReplyHeader, outcome: Outcome<Response<Json>>) -> Outcome {
        let (mut response, failure) = match outcome {
            Ok(response) => (response, None),
            Err(failure) => {
                (Response::failed(Failures { error: failure.problem(), ..Failures::default() }), Some(failure))
            }
        };
        self.screen().answer(&response.text, response.needs);
        response.warnings.iter().for_each(|warning| self.warn(warning));
        self.tell(&mut response.failures);
        let addressed = std::mem::take(&mut self.addressed);
        if let Some((missing, why)) = self.overview().missing_hosts(&addressed) {
            self.warn(&format!("{} is missing: {why}", self.label(&missing)));
        }
        let verdict = match failure {
            Some(failure) if let Some(text) = failure.text() => {
                self.screen().answer_error(&self.placed(&text));
                Err(Failure::Reported)
            }
            Some(failure) => Err(failure),
            None if response.failures.are_fatal => Err(Failure::Reported),
            None => Ok(()),
        };
        self.screen().end_reply(reply, response);
        verdict
    }

    /// When one of gdb's commands is refused, the error says how hpd does that.
    fn run_or_translate(&mut self, line: &str, text: &str, is_in_alias: bool) -> Outcome<Response<Json>> {
        self.run_command(line, text, is_in_alias).map_err(|failure| {
            let command = text[split_command(text).0.len()..].trim_start();
            match gdb_habits::translation(&self.commands, command) {
                Some(ours) if matches!(failure, Failure::Syntax { .. } | Failure::Message(..)) => {
                    Failure::at(line, command, 0, format!("that is gdb's way; hpd has {ours}"))
                        .of_kind(ErrorKind::UnknownCommand)
                }
                _ => failure,
            }
        })
    }

    fn run_command(&mut self, line: &str, text: &str, is_in_alias: bool) -> Outcome<Response<Json>> {
        if self.interrupt.is_set() {
            return Err(Failure::Interrupted);
        }
        let (prefix_text, verb, rest) = split_command(text);
        let prefix = if prefix_text.is_empty() { None } else { Some(self.parse_set(line, prefix_text)?) };
        prefix.clone().map(|set| self.call(requests::WrittenMembers { set })).transpose()?;
        if verb.starts_with('!') {
            let place = if is_in_alias {
                "in an alias"
            } else if self.scripts.is_empty() {
                "anywhere but at the start of a line"
            } else {
                "in a script"
            };
            return Err(Failure::at(line, verb, 0, format!("an earlier command cannot be recalled with ! {place}"))
                .of_kind(ErrorKind::NotAllowed));
        }
        if verb.is_empty() {
            return Err(Failure::at(
                line,
                verb,
                0,
                "a set needs a command after it; to change the default set, use focus",
            ));
        }
        let command = find_command(&self.commands, verb, self.aliases.names())
            .map_err(|why| Failure::at(line, verb, 0, why).of_kind(ErrorKind::UnknownCommand))?;
        if is_in_alias && ["alias", "history"].contains(&command.name) {
            return fail(ErrorKind::NotAllowed, format!("{} cannot be used in an alias", command.name));
        }
        let invocation = Invocation::parse(line, command, prefix, prefix_text, rest)?;
        // Ranks that are still on their way to the same event should be told together with the first.
        // Within a script the overview is current, and shows whether any are held back.
        let may_be_held = self.scripts.is_empty() || !self.overview().untold.is_empty();
        if may_be_held && !["wait", "echo"].contains(&command.name) {
            self.call(requests::FlushEvents {})?;
        }
        let row = self.table.iter().find(|(_, known)| known.name == command.name);
        row.map_or_else(|| fail(ErrorKind::UnknownCommand, verb), |(verb, _)| verb.run(self, &invocation))
    }

    pub fn run_script(&mut self, path: &Path) -> Outcome {
        if self.scripts.len() >= MAX_INPUT_DEPTH {
            return fail(ErrorKind::Limit, format!("input files can be nested at most {MAX_INPUT_DEPTH} deep"));
        }
        let file = open_script(path, self.console.front.pid())
            .map_err(|error| Failure::new(ErrorKind::File, format!("cannot read {}: {error}", path.display())))?;
        self.scripts.push(String::new());
        let outcome = self.run_lines(path, script_lines(BufReader::new(file)));
        self.scripts.pop();
        outcome
    }

    fn run_lines(&mut self, path: &Path, lines: impl Iterator<Item = Result<String, LineError>>) -> Outcome {
        let mut continuation = Continuation::default();
        // The blank line at the end completes a last line that ends in a backslash.
        for (number, line) in (1..).zip(lines.chain([Ok(String::new())])) {
            if let Some(place) = self.scripts.last_mut().filter(|_| !continuation.is_open()) {
                *place = format!("{}:{number}", path.display());
            }
            let outcome = match line.and_then(|line| continuation.add(&line)) {
                Ok(line) => line.map_or(Ok(()), |line| self.run_line(&line, false)),
                Err(why) => return self.refuse_line("", why.into()),
            };
            match outcome {
                Err(Failure::Declined) => {}
                Err(Failure::Reported) if self.ask(&format!("Go on with {}?", path.display()), false)? => {}
                // Whoever said no, or could not be asked, is not asked again for each script around this one.
                Err(Failure::Reported) if self.is_interactive => return Err(Failure::Interrupted),
                other => other?,
            }
        }
        Ok(())
    }
}

pub(super) fn is_standard_input(script: &Path) -> bool {
    script == Path::new("/dev/stdin") || script == Path::new("-")
}

/// Does not wait for a writer if it is a named pipe. Our standard input is not the user's; the front end's is.
fn open_script(path: &Path, front_end: Option<Pid>) -> std::io::Result<File> {
    let front_end = format!("/proc/{}/fd/0", front_end.unwrap_or_default());
    let path = if is_standard_input(path) { Path::new(&front_end) } else { path };
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::empty()))?;
    if file.metadata()?.is_dir() { Err(std::io::ErrorKind::IsADirectory.into()) } else { Ok(file) }
}
