//! Runs command lines and scripts.

use std::cell::{RefCell, RefMut};
use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::rc::Rc;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::aliases::Aliases;
use super::console::Console;
use super::failure::{Failure, Outcome};
use super::gdb_habits;
use super::grammar::{Invocation, find_command, split_command};
use super::history::History;
use super::line::script_lines;
use super::line::{Continuation, commands};
use super::screen::Screen;
use super::verbs::ListPosition;
use crate::pt_set::{IdSet, Mode, PtSet, SetExpr};
use crate::render::Labels;
use crate::session::Session;
use crate::target::Pid;

const MAX_INPUT_DEPTH: usize = 32;

pub(super) struct Shell {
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
}

impl Shell {
    pub fn new(session: Session, screen: Rc<RefCell<Screen>>, console: Console) -> Self {
        let (is_interactive, passes_input, aliases, history, listing, scripts, addressed) = Default::default();
        Self { session, screen, console, is_interactive, passes_input, aliases, history, listing, scripts, addressed }
    }

    pub fn screen(&self) -> RefMut<'_, Screen> {
        self.screen.borrow_mut()
    }

    pub fn say(&self, text: &str) {
        self.screen().say(text);
    }

    pub fn warn(&self, text: &str) {
        self.screen().warn(&self.placed(text));
    }

    pub fn error(&self, text: &str) {
        self.screen().error(&self.placed(text));
    }

    fn placed(&self, text: &str) -> String {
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
            (_, true) => Err("there are no processes; use load, attach or core first".into()),
            _ => Err(self.no_members(invocation).into()),
        }
    }

    pub fn no_members(&self, invocation: &Invocation<'_>) -> String {
        let set = self.set_text(&self.target_expr(invocation));
        match invocation.prefix {
            Some(_) => format!("{set} has no members; [all] status shows what there is"),
            None => format!("the focus, {set}, has no members now; try focus [all]"),
        }
    }

    /// Runs a line from the user, which goes into the history and the logs. A failure is reported here.
    pub fn run_typed(&mut self, line: &str) -> Outcome {
        let line = match line.trim_start() {
            "" => return Ok(()),
            recall if recall.starts_with('!') => {
                let recalled = self.history.recall(recall).map_err(|why| self.report(why.into()))?;
                self.screen().echo(&recalled);
                recalled
            }
            _ => line.to_owned(),
        };
        self.history.add(line.trim_start());
        let prompt = self.prompt();
        self.screen().logs.command_begins(&prompt, &line);
        self.run_line(&line, true)
    }

    /// The first command that fails abandons the rest of the line.
    fn run_line(&mut self, line: &str, is_typed: bool) -> Outcome {
        for command in commands(line) {
            let outcome = match self.aliases.expand(command) {
                Some(body) => body.iter().try_for_each(|command| self.run_or_translate(command, command, true)),
                None => self.run_or_translate(line, command, false),
            };
            // Replaying these would start the log again, or end the session.
            let is_replayable = find_command(split_command(command).1, std::iter::empty())
                .ok()
                .is_none_or(|command| command.name != "log")
                && !matches!(outcome, Err(Failure::Quit | Failure::HandedOver));
            if is_typed && is_replayable {
                self.screen().logs.command_ended(command, outcome.is_err());
            }
            outcome.map_err(|failure| self.report(failure))?;
        }
        Ok(())
    }

    pub fn report(&self, failure: Failure) -> Failure {
        failure.text().map_or(failure, |text| {
            self.error(&text);
            Failure::Reported
        })
    }

    /// When one of gdb's commands is refused, the error says how hpd does that.
    fn run_or_translate(&mut self, line: &str, text: &str, is_in_alias: bool) -> Outcome {
        self.run_command(line, text, is_in_alias).map_err(|failure| {
            let command = text[split_command(text).0.len()..].trim_start();
            match gdb_habits::translation(command) {
                Some(ours) if matches!(failure, Failure::Syntax { .. } | Failure::Message(_)) => {
                    Failure::at(line, command, 0, format!("that is gdb's way; hpd has {ours}"))
                }
                _ => failure,
            }
        })
    }

    fn run_command(&mut self, line: &str, text: &str, is_in_alias: bool) -> Outcome {
        if self.session.doorbell.is_interrupted() {
            return Err(Failure::Interrupted);
        }
        let (prefix_text, verb, rest) = split_command(text);
        let prefix = if prefix_text.is_empty() { None } else { Some(self.parse_set(line, prefix_text)?) };
        prefix.as_ref().map(|prefix| self.session.written_members(prefix)).transpose()?;
        if verb.starts_with('!') {
            let place = if is_in_alias {
                "in an alias"
            } else if self.scripts.is_empty() {
                "anywhere but at the start of a line"
            } else {
                "in a script"
            };
            return Err(Failure::at(line, verb, 0, format!("an earlier command cannot be recalled with ! {place}")));
        }
        if verb.is_empty() {
            return Err(Failure::at(
                line,
                verb,
                0,
                "a set needs a command after it; to change the default set, use focus",
            ));
        }
        let command = find_command(verb, self.aliases.names()).map_err(|why| Failure::at(line, verb, 0, why))?;
        if is_in_alias && ["alias", "history"].contains(&command.name) {
            return Err(format!("{} cannot be used in an alias", command.name).into());
        }
        let invocation = Invocation::parse(line, command, prefix, prefix_text, rest)?;
        // Ranks that are still on their way to the same event should be told together with the first.
        if !["wait", "echo"].contains(&command.name) {
            self.session.flush_events();
        }
        let outcome = (command.run)(self, &invocation);
        let addressed = std::mem::take(&mut self.addressed);
        if let Some((missing, why)) = self.session.missing_hosts(&addressed) {
            self.warn(&format!("{} is missing: {why}", self.label(&missing)));
        }
        outcome
    }

    pub fn run_script(&mut self, path: &Path) -> Outcome {
        if self.scripts.len() >= MAX_INPUT_DEPTH {
            return Err(format!("input files can be nested at most {MAX_INPUT_DEPTH} deep").into());
        }
        let file = open_script(path, self.console.front.pid())
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        self.scripts.push(String::new());
        let outcome = self.run_lines(path, script_lines(BufReader::new(file)));
        self.scripts.pop();
        outcome
    }

    fn run_lines(&mut self, path: &Path, lines: impl Iterator<Item = Result<String, String>>) -> Outcome {
        let mut continuation = Continuation::default();
        // The blank line at the end completes a last line that ends in a backslash.
        for (number, line) in (1..).zip(lines.chain([Ok(String::new())])) {
            if let Some(place) = self.scripts.last_mut().filter(|_| !continuation.is_open()) {
                *place = format!("{}:{number}", path.display());
            }
            let outcome = match line.and_then(|line| continuation.add(&line)) {
                Ok(line) => line.map_or(Ok(()), |line| self.run_line(&line, false)),
                Err(why) => return Err(self.report(why.into())),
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

/// Does not wait for a writer if it is a named pipe. Our standard input is not the user's; the front end's is.
fn open_script(path: &Path, front_end: Option<Pid>) -> std::io::Result<File> {
    let front_end = format!("/proc/{}/fd/0", front_end.unwrap_or_default());
    let path = if path == Path::new("/dev/stdin") || path == Path::new("-") { Path::new(&front_end) } else { path };
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::empty()))?;
    if file.metadata()?.is_dir() { Err(std::io::ErrorKind::IsADirectory.into()) } else { Ok(file) }
}
