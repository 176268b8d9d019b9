//! The link to the job process's shell, which runs the console's commands and writes every event as text.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, bounded, select};
use emmy_dap_types::types::OutputEventCategory;

use super::configuration::Configuration;
use super::editor::Editor;
use super::error::{Refusal, Result, refuse};
use crate::commands::Startup;
use crate::frontend::kept_jobs;
use crate::os::{self, OrLog};
use crate::protocol::console::{TextKind, ToFront, ToJob, Visit};
use crate::protocol::{self, Stream};
use crate::service::RemoteClient;

/// A request that has lasted so long gives way to one that ends the session.
pub const GRACE: Duration = Duration::from_millis(250);
/// Of the errors that a failed start has written.
const MAX_COMPLAINT: usize = 4096;

/// What the words of a configuration ask for.
pub enum Job {
    New(Box<Startup>),
    /// With its name.
    Kept(String, Visit),
}

pub struct ShellLink {
    link: UnixStream,
    /// It has little room, so that an editor which reads slowly slows the program's output.
    pub incoming: Receiver<ToFront>,
    child: Option<Child>,
    /// The job outlives the link.
    pub is_kept: bool,
}

fn for_editor(visit: Visit, socket: String) -> Visit {
    Visit { actions: visit.actions, page: visit.page, editor_socket: Some(socket), ..Visit::default() }
}

fn start_job_process(startup: &Startup, configuration: &Configuration) -> io::Result<(Child, UnixStream)> {
    let (child, link) = os::helper_with("as-job", |command| {
        for (name, value) in &configuration.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if startup.keep.is_some() { os::detached(command) } else { command.process_group(0) }
    })?;
    protocol::send(&link, startup).map(|()| (child, link))
}

/// The job process has called by the time that its shell prompts.
fn accept_service(listener: &UnixListener) -> io::Result<RemoteClient> {
    loop {
        let (link, _) = listener.accept()?;
        if os::is_own_user(&link).is_some() {
            return RemoteClient::connect(link);
        }
    }
}

impl ShellLink {
    /// Returns once the job is loaded, attached or resumed. `seq` is the request that the editor may cancel.
    pub fn open(
        job: Job,
        configuration: &Configuration,
        editor: &mut Editor,
        seq: i64,
    ) -> Result<(Self, RemoteClient)> {
        let (listener, socket) = os::listen()?;
        let (child, link, is_kept) = match job {
            Job::Kept(name, visit) => (None, kept_jobs::take_over(&name, false, &for_editor(visit, socket))?, true),
            Job::New(startup) => {
                let startup = Startup { visit: for_editor(startup.visit, socket), ..*startup };
                let (child, link) = start_job_process(&startup, configuration)?;
                (Some(child), link, startup.keep.is_some())
            }
        };
        let (sender, incoming) = bounded(16);
        // The receiver goes only when the link is closed.
        protocol::forward(link.try_clone()?, move |message| _ = message.map(|message| sender.send(message)))?;
        let shell = Self { link, incoming, child, is_kept };
        match shell.await_prompt(editor, seq).and_then(|()| Ok(accept_service(&listener)?)) {
            Ok(service) => Ok((shell, service)),
            Err(refusal) => {
                shell.close(editor);
                Err(refusal)
            }
        }
    }

    fn await_prompt(&self, editor: &mut Editor, seq: i64) -> Result {
        let (mut complaint, start) = (String::new(), Instant::now());
        while !(editor.has_cancelled(seq) || editor.wants_to_end() && start.elapsed() > GRACE) {
            select! {
                recv(editor.incoming) -> message => editor.take_in(message.ok()),
                recv(self.incoming) -> message => match message {
                    Ok(ToFront::Prompt(_)) => return Ok(()),
                    Ok(ToFront::Exit(_) | ToFront::Leave(_)) | Err(_) if complaint.is_empty() => {
                        return refuse("hpd's job process has ended");
                    }
                    Ok(ToFront::Exit(_) | ToFront::Leave(_)) | Err(_) => return refuse(complaint.trim_end()),
                    Ok(message) => {
                        if let ToFront::Text(Stream::Err, _, text) = &message && complaint.len() < MAX_COMPLAINT {
                            complaint += &String::from_utf8_lossy(text);
                        }
                        self.show(message, editor);
                    }
                },
                default(GRACE) => {}
            }
        }
        Err(Refusal::Cancelled)
    }

    /// Puts text into the editor's console. Any other message is dropped.
    pub fn show(&self, message: ToFront, editor: &mut Editor) {
        match message {
            ToFront::Text(stream, kind, text) => {
                let category = match (kind, stream) {
                    (TextKind::ProgramOutput, Stream::Out) => OutputEventCategory::Stdout,
                    (TextKind::ProgramOutput, Stream::Err) => OutputEventCategory::Stderr,
                    _ => OutputEventCategory::Console,
                };
                editor.output(category, String::from_utf8_lossy(&text).into_owned());
            }
            ToFront::Mark(number) if !editor.is_gone => self.send(&ToJob::Shown(number)),
            _ => {}
        }
    }

    /// A job process that has gone is noticed on `incoming`.
    pub fn send(&self, message: &ToJob) {
        protocol::send(&self.link, message).or_log("write to the job process");
    }

    /// Unless the job is kept, this returns when its launched ranks have ended and its attached ones are let go.
    pub fn close(self, editor: &mut Editor) {
        self.link.shutdown(if self.is_kept { Shutdown::Both } else { Shutdown::Write }).or_log("close the link");
        self.incoming.iter().filter(|_| !self.is_kept).for_each(|message| self.show(message, editor));
        self.child.filter(|_| !self.is_kept).map(|mut child| child.wait().or_log("wait for the job process"));
    }
}
