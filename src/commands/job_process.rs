//! The process behind the front end. It runs the commands and the service, and ends the job when no front end is left.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::check::Check;
use super::comparing::Compare;
use super::failure::{Failure, Outcome};
use super::front::{Front, connect_editor};
use super::interpreter::is_standard_input;
use super::interrupt::Interrupt;
use super::line::Continuation;
use super::page::{StartServer, Web};
use super::recording::Record;
use super::shell::{Console, Shell};
use super::table::COMMANDS;
use crate::os::{self, OrLog};
use crate::protocol::console::{Keep, StartupAction, TextKind, ToFront, Visit};
use crate::protocol::kept::{self, Claim};
use crate::protocol::{self, Stream};
use crate::service::{CLIENT_STACK, Client, Connector, JobOptions, JobSpec, OWN_FAILURE};

const INIT_FILE: &str = ".hpdinit";

/// The first message from the front end.
#[derive(Debug, Serialize, Deserialize)]
pub struct Startup {
    pub job: JobSpec,
    pub options: JobOptions,
    /// With this there are no commands.
    pub check: Option<Check>,
    pub record: Option<Record>,
    pub compare: Option<Compare>,
    /// Where a replay runs.
    pub directory: Option<PathBuf>,
    pub reads_init_files: bool,
    pub keep: Option<Keep>,
    pub visit: Visit,
}

pub fn run_job_process(start_server: StartServer) -> io::Result<()> {
    crate::rm_client::process_tree::outlast_warnings();
    let link = os::inherited_link()?;
    let startup: Startup = protocol::receive(&link)?;
    let failure_status = startup.failure_status();
    // A kept job's standard error leads nowhere.
    let (mut shell, claim) = match open_shell(link.try_clone()?, &startup, start_server) {
        Ok(opened) => opened,
        Err(error) => {
            protocol::send(
                &link,
                &ToFront::Text(Stream::Err, TextKind::Other, format!("error: {error}\n").into_bytes()),
            )?;
            return protocol::send(&link, &ToFront::Exit(failure_status));
        }
    };
    drop(link);
    let status = if let Some(check) = &startup.check {
        shell.screen().is_transparent = true;
        // A batch system sends SIGTERM to every process of a job, and the front end passes its own on.
        [Signal::SIGTERM, Signal::SIGXFSZ].into_iter().for_each(crate::rm_client::process_tree::outlast);
        match (&startup.record, &startup.compare) {
            (Some(record), _) => shell.record(startup.job, check, record),
            (_, Some(compare)) => shell.compare((startup.job, startup.options), check, compare),
            (None, None) => {
                let mut recording = None;
                let status = shell.check(startup.job, check, &mut recording);
                shell.end_session();
                recording.map_or(status, |recording| super::tracing::finish(recording, status, &mut shell.screen()))
            }
        }
    } else {
        let was_cut_short = !matches!(shell.serve(startup), Ok(()) | Err(Failure::Quit));
        shell.end_session();
        (was_cut_short || shell.screen().errors > 0 && !shell.is_interactive).into()
    };
    drop((claim, shell.web.take()));
    shell.console.front.send(&ToFront::Exit(status));
    Ok(())
}

fn open_shell(link: UnixStream, startup: &Startup, start: StartServer) -> io::Result<(Shell, Option<Claim>)> {
    let (claim, listener) = startup.keep.as_ref().map(|keep| kept::claim(&keep.name)).transpose()?.unzip();
    let moved = startup.directory.as_ref().filter(|it| std::env::current_dir().is_ok_and(|here| here != **it));
    let moved = moved.map(|directory| (directory.display(), std::env::set_current_dir(directory)));
    let client = Client::start(startup.options.clone())?;
    let service = client.connector();
    let mut shell = new_shell(link, client, startup.keep.clone(), &startup.visit)?;
    match moved {
        Some((directory, Err(error))) => {
            shell.warn(&format!("cannot enter {directory}, where the job was recorded, so it runs here: {error}"))
        }
        Some((directory, Ok(()))) if startup.check.is_none() => {
            shell.note(&format!("the working directory is {directory}, as in the recorded run"))
        }
        _ => {}
    }
    let web = Web { start, service: service.clone(), pages: shell.console.front.pages.clone(), server: None };
    // The server starts before the job is opened, so that it sees every event and a port in use costs nothing.
    let web = shell.web.insert(web);
    startup.visit.page.as_ref().map(|request| web.open(request)).transpose()?;
    connect_editor(&startup.visit, &service)?;
    listener.map(|listener| shell.console.front.admit_successors(listener, service, serve_guest)).transpose()?;
    Ok((shell, claim))
}

fn new_shell(link: UnixStream, client: Client, keep: Option<Keep>, visit: &Visit) -> io::Result<Shell> {
    client.defer_changes(true);
    let interrupt = Interrupt::new(client.handle());
    let (front, messages) = Front::start(link, keep, visit.is_json, interrupt.clone())?;
    let mut shell = Shell::new(COMMANDS, client, interrupt, Console::new(front, messages));
    shell.adapt_to(visit);
    Ok(shell)
}

/// However its visit ends, the job goes on.
fn serve_guest(link: UnixStream, visit: Visit, client: Client) -> io::Result<()> {
    attend_guest(new_shell(link, client, None, &visit)?, visit);
    Ok(())
}

/// Gives the link to a new shell for the console of the browser's page, which gets the program's output by itself.
pub fn start_page_shell(service: &Connector) -> io::Result<UnixStream> {
    let ((link, far_end), client) = (UnixStream::pair()?, service.connect());
    let work = move || {
        let shell = new_shell(far_end, client, None, &Visit::default())?;
        shell.screen().shows_output = false;
        attend_guest(shell, Visit::default());
        io::Result::Ok(())
    };
    let thread = std::thread::Builder::new().stack_size(CLIENT_STACK);
    thread.spawn(move || work().or_log("run the page's console")).map(|_| link)
}

fn attend_guest(mut shell: Shell, visit: Visit) {
    shell.screen().is_guest = true;
    // The guest has been told of any failure.
    _ = shell.attend(visit);
    shell.console.front.send(&ToFront::Leave(0));
}

impl Startup {
    /// The exit status for when hpd itself fails.
    pub fn failure_status(&self) -> u8 {
        if self.check.is_some() { OWN_FAILURE } else { 1 }
    }
}

impl Shell {
    fn adapt_to(&mut self, visit: &Visit) {
        let is_piped_script =
            |action: &StartupAction| matches!(action, StartupAction::Script(path) if is_standard_input(path));
        self.is_interactive = visit.is_interactive();
        self.passes_input = visit.is_terminal || visit.is_batch && !visit.actions.iter().any(is_piped_script);
        let mut screen = self.screen();
        (screen.is_terminal, screen.has_colour, screen.errors) = (visit.is_terminal, visit.has_colour, 0);
        screen.is_json = visit.is_json;
        screen.show_progress(&self.overview(), None);
    }

    fn serve(&mut self, startup: Startup) -> Outcome {
        let prepared = if startup.reads_init_files { self.read_init_files() } else { Ok(()) };
        let opened = prepared.and_then(|()| self.open_job(startup.job).map_err(|failure| self.report(failure)));
        let mut outcome = opened.and_then(|()| self.attend(startup.visit));
        loop {
            // A script that ends with nobody watching leaves the job for whoever comes to see how it went.
            let front = &self.console.front;
            let is_unwatched = front.keep.is_some() && (front.pid().is_none() || front.has_newcomer());
            match outcome {
                Err(Failure::Kept(status)) => front.send(&ToFront::Leave(status)),
                Err(Failure::HandedOver) => {}
                Err(Failure::Quit) => return outcome,
                _ if is_unwatched => {}
                _ => return outcome,
            }
            let visit = self.await_front()?;
            self.adapt_to(&visit);
            outcome = match self.attend(visit) {
                // A slip in a script must not cost a job that may have queued for hours.
                Err(Failure::Reported | Failure::Interrupted) => self.kept().and_then(|response| {
                    self.screen().note(response.text);
                    Err(Failure::Kept(1))
                }),
                other => other,
            };
        }
    }

    fn attend(&mut self, Visit { actions, is_batch, page, .. }: Visit) -> Outcome {
        match page.map(|request| self.web.as_mut().map(|web| web.open(&request))) {
            Some(Some(Ok((text, event)))) => self.screen().unlogged_event(&text, event),
            Some(Some(Err(error))) => self.error(&error.to_string()),
            Some(None) => self.error("only the front end that is in charge of a job can ask for its page"),
            None => {}
        }
        // Cores and attached processes have stopped before any command.
        let followed = self.follow_stops();
        self.survive(followed)?;
        for action in actions {
            let errors = self.screen().errors;
            let outcome = match action {
                StartupAction::Script(path) => self.run_script(&path).map_err(|failure| self.report(failure)),
                StartupAction::Command(text) => self.run_text(&format!("{text}\n"), &mut Continuation::default()),
            };
            match outcome {
                Ok(()) if is_batch && self.screen().errors > errors => return Err(Failure::Reported),
                Err(Failure::Interrupted) if !is_batch => break,
                outcome if is_batch => outcome?,
                outcome => self.survive(outcome)?,
            }
        }
        if is_batch { Ok(()) } else { self.converse() }
    }

    /// Only quitting and handing over are passed on.
    fn survive(&mut self, outcome: Outcome) -> Outcome {
        match outcome.map_err(|failure| self.report(failure)) {
            Err(end) if end.ends_visit() => Err(end),
            Err(Failure::Interrupted) => self.clear_interrupt(),
            _ => Ok(()),
        }
    }

    fn converse(&mut self) -> Outcome {
        let mut continuation = Continuation::default();
        loop {
            let prompt = if continuation.is_open() { "> ".to_owned() } else { self.prompt() };
            let line = self.read_line(&ToFront::Prompt(prompt));
            let errors = self.screen().errors;
            let outcome = match line {
                Ok(text) if self.is_interactive && text.is_empty() && !continuation.is_open() => self.repeat(),
                Ok(text) => self.run_text(&text, &mut continuation),
                Err(Failure::Quit) if continuation.is_open() => {
                    self.run_text("", &mut continuation).and(Err(Failure::Quit))
                }
                Err(failure @ Failure::Message(..)) => self.refuse_line("", failure),
                Err(failure) => Err(failure),
            };
            if outcome.is_err() {
                continuation = Continuation::default();
            }
            self.survive(outcome)?;
            if self.screen().errors > errors {
                self.console.front.send(&ToFront::LineFailed);
            }
        }
    }

    /// Pasted text, and the text of -e, may hold several lines.
    fn run_text(&mut self, text: &str, continuation: &mut Continuation) -> Outcome {
        text.split('\n').try_for_each(|line| match continuation.add(line) {
            Ok(line) => line.map_or(Ok(()), |line| self.run_typed(&line)),
            Err(why) => self.refuse_line("", why.into()),
        })
    }

    fn read_init_files(&mut self) -> Outcome {
        let at_home = std::env::home_dir().map(|home| home.join(INIT_FILE)).filter(|path| path.exists());
        if let Some(path) = &at_home {
            let outcome = self.run_script(path);
            self.survive(outcome)?;
        }
        let here = Path::new(".").join(INIT_FILE);
        let Some(about) = here
            .metadata()
            .ok()
            .filter(|_| here.canonicalize().ok() != at_home.and_then(|path| path.canonicalize().ok()))
        else {
            return Ok(());
        };
        // A script can run any program, so one that somebody else could have written must not run by itself.
        let is_own = |about: &std::fs::Metadata| about.uid() == nix::unistd::geteuid().as_raw();
        if !is_own(&about) || !here.symlink_metadata().is_ok_and(|link| is_own(&link)) {
            self.warn(&format!(
                "{} was not read, because another user owns it; use input if you trust it",
                here.display()
            ));
        } else if about.mode() & 0o022 != 0 {
            self.warn(&format!("{} was not read, because others can write it; try chmod go-w", here.display()));
        } else {
            self.note(&format!("reading {}", here.display()));
            let outcome = self.run_script(&here);
            self.survive(outcome)?;
        }
        Ok(())
    }
}
