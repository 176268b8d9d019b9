//! The front end. It edits lines and shows text, and owns nothing else: when it goes, the job process ends or keeps the job.

mod display;
mod editor;
mod progress;

use std::io::{self, IsTerminal, Read};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use crossbeam::channel::{Receiver, TryRecvError, unbounded};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal};

use crate::commands::{Startup, script_lines};
use crate::os::{self, OrLog};
use crate::protocol::console::{ToFront, ToJob, Visit};
use crate::protocol::{self, Stream};
use crate::rm_client::process_tree::WARNINGS;
use display::Display;
use editor::LineEditor;
use progress::Progress;

static WAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdin().is_terminal());

/// The sending half of the link, which several threads use.
#[derive(Clone)]
struct JobLink {
    link: Arc<Mutex<UnixStream>>,
    /// hpd's exit status if its terminal or its output is lost.
    failure_status: u8,
}

impl JobLink {
    /// A job process that has gone is noticed where its link is read.
    fn send(&self, message: &ToJob) {
        let is_end_of_input =
            matches!(message, ToJob::Line(None)) || matches!(message, ToJob::Input(it) if it.is_empty());
        if is_end_of_input && has_hung_up() {
            std::process::exit(self.failure_status.into());
        }
        protocol::send(&*self.link.lock().unwrap_or_else(PoisonError::into_inner), message)
            .or_log("write to the job process");
    }
}

/// A lost terminal or connection ends the input too, sooner than SIGHUP comes. That must not be taken for a quit.
fn has_hung_up() -> bool {
    let output = io::stdout();
    let mut watched = [PollFd::new(output.as_fd(), PollFlags::empty())];
    poll(&mut watched, 0u8).is_ok_and(|count| count > 0) || *WAS_TERMINAL && !io::stdin().is_terminal()
}

/// Returns hpd's exit status once the job process, and so everything that it started, has ended or is kept.
pub fn run(startup: &Startup) -> io::Result<u8> {
    let (child, link) = if startup.keep.is_some() { os::detached_helper } else { os::helper }("as-job")?;
    protocol::send(&link, startup)?;
    Ok(attend(link, Some((child, startup)), &startup.visit)?.unwrap_or(startup.failure_status()))
}

/// The same, for a job that another front end started.
pub fn resume(name: &str, waits: bool, visit: &Visit) -> io::Result<u8> {
    Ok(attend(super::kept_jobs::take_over(name, waits, visit)?, None, visit)?.unwrap_or(1))
}

fn attend(link: UnixStream, started: Option<(Child, &Startup)>, visit: &Visit) -> io::Result<Option<u8>> {
    let (child, startup) = started.unzip();
    let (is_check, is_kept) = startup.map_or((false, true), |it| (it.check.is_some(), it.keep.is_some()));
    LazyLock::force(&WAS_TERMINAL);
    let job = JobLink {
        link: Arc::new(Mutex::new(link.try_clone()?)),
        failure_status: startup.map_or(1, Startup::failure_status),
    };
    forward_interrupts(job.clone(), visit.is_terminal, is_check)?;
    let ((controls, control), (offers, completions)) = (unbounded(), unbounded());

    let mut editor =
        visit.is_interactive().then(|| LineEditor::new(job.clone(), completions, visit.has_colour)).transpose()?;
    let progress = Progress::start(visit.is_terminal && !is_check)?;
    let display = Display::new(editor.as_mut().and_then(LineEditor::printer), progress.clone())?;
    let (shown, hang_up, mut controls) = (display.clone(), link.try_clone()?, Some(controls));
    let (receipts, mut can_write) = (job.clone(), true);
    protocol::forward(link, move |message| match message {
        // With nowhere to write, as after `| head`, there is no point in going on.
        Some(ToFront::Text(stream, _, bytes)) => {
            can_write = can_write && shown.show(stream, bytes).is_ok();
            if !can_write {
                hang_up.shutdown(Shutdown::Both).or_log("close the link to the job process");
            }
        }
        Some(ToFront::Mark(number)) => receipts.send(&ToJob::Shown(number)),
        Some(ToFront::Progress(detail)) => shown.progress.set_detail(detail),
        // These receivers go only when hpd leaves.
        Some(ToFront::Completions(start, candidates)) => _ = offers.send((start, candidates)),
        Some(other) => _ = controls.as_ref().map(|controls| controls.send(other)),
        None => {
            controls = None;
            shown.leave_if_at_prompt();
        }
    })?;

    // On a dumb terminal the editor takes this lock itself.
    let mut piped = editor.is_none().then(|| script_lines(io::stdin().lock())).into_iter().flatten();
    let mut next = control.recv().ok();
    let status = loop {
        match (next.take(), &mut editor) {
            (Some(ToFront::Exit(status)), _) => break Some(status),
            (Some(ToFront::Leave(status)), _) => {
                progress.set_busy(false);
                return Ok(Some(status));
            }
            (None, _) => break None,
            (Some(ToFront::Prompt(prompt)), Some(editor)) => {
                job.send(&display.at_prompt(|| editor.read(&prompt, true)))
            }
            (Some(ToFront::Ask(question)), Some(editor)) => {
                job.send(&display.at_prompt(|| editor.read(&question, false)))
            }
            (Some(ToFront::Prompt(_) | ToFront::Ask(_)), None) => job.send(
                &display
                    .at_prompt(|| piped.next())
                    .transpose()
                    .map_or_else(|why| ToJob::BadLine(why.to_string()), ToJob::Line),
            ),
            (Some(ToFront::WantInput), _) => next = pass_input(&job, &control),
            (Some(ToFront::Text(..) | ToFront::Mark(_) | ToFront::Progress(_) | ToFront::Completions(..)), _) => {}
            (Some(ToFront::LineFailed | ToFront::CaughtUp), _) => {}
        }
        next = next.or_else(|| control.recv().ok());
    };
    // The link closes when the job process ends, or when there is nowhere to write.
    control.iter().for_each(drop);
    let ending = child.filter(|_| status.is_some() || !is_kept).map(|mut child| child.wait()).transpose()?;
    progress.set_busy(false);
    if status.is_none() && ending.is_none_or(|ending| !ending.success()) && !has_hung_up() {
        let how = ending.map(|ending| format!(" ({ending})")).unwrap_or_default();
        display
            .show(Stream::Err, format!("error: hpd's job process ended unexpectedly{how}\n").into_bytes())
            .or_log("say that the job process has ended");
    }
    Ok(status)
}

/// Call before starting other threads, so that they all block the signal. At the prompt Ctrl-C is a key instead.
fn forward_interrupts(job: JobLink, is_terminal: bool, is_check: bool) -> io::Result<()> {
    // A check answers a batch system's time limit with a report.
    let interrupt: SigSet =
        is_check.then_some(Signal::SIGTERM).into_iter().chain([Signal::SIGINT]).chain(WARNINGS).collect();
    interrupt.thread_block()?;
    let work = move || {
        while let Ok(signal) = interrupt.wait() {
            if WARNINGS.contains(&signal) {
                // As mpiexec does.
                if is_check && [Signal::SIGUSR1, Signal::SIGUSR2].contains(&signal) {
                    job.send(&ToJob::PassSignal(signal as i32));
                }
                continue;
            }
            if is_terminal {
                // Ends the line on which the terminal echoed ^C.
                nix::unistd::write(io::stdout(), b"\n").or_log("write to the terminal");
            }
            job.send(&ToJob::Interrupt);
        }
    };
    std::thread::Builder::new().spawn(work).map(drop)
}

/// Sends one piece of standard input, unless another message comes first, which is returned.
fn pass_input(job: &JobLink, control: &Receiver<ToFront>) -> Option<ToFront> {
    let input = std::fs::File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    // Reading the terminal from the background would stop hpd.
    let is_ours = || nix::unistd::tcgetpgrp(&input).map_or(true, |group| group == nix::unistd::getpgrp());
    loop {
        let is_ready = poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], 5u8).is_ok_and(|count| count > 0);
        match control.try_recv() {
            Err(TryRecvError::Empty) if is_ready && is_ours() => break,
            Err(TryRecvError::Empty) if is_ready => return control.recv().ok(),
            Err(TryRecvError::Empty) => {}
            other => return other.ok(),
        }
    }
    let mut bytes = vec![0; 1 << 16];
    let count = (&input).read(&mut bytes).unwrap_or(0);
    bytes.truncate(count);
    job.send(&ToJob::Input(bytes));
    None
}
