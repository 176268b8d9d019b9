//! The parent of an outside launcher. It ends the launcher, and all that has come of it, when its link closes.
//!
//! The session does that itself, unless it is killed. Helpers that ranks have detached would then pass to init.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use serde::{Deserialize, Serialize};

use super::launcher_files;
use super::process_tree::{end_orphans, reap_any, signal_all};
use super::setting::Setting;
use crate::os::{self, log};
use crate::protocol;
use crate::target::live::Exit;
use crate::target::{Pid, procfs};

/// How long the launcher gets to clean up after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);

const KILL_DELAY: &str = "OMPI_MCA_odls_base_sigkill_timeout";

/// The session's side of a guard that has yet to be told its launcher. It ends when this is dropped.
pub struct Guard {
    pub(super) link: UnixStream,
    /// Both of the launcher's streams.
    pub(super) output: io::PipeReader,
}

impl Guard {
    pub fn start() -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        let errors = writer.try_clone()?;
        // Open MPI otherwise sleeps for seconds between the signals with which it ends a job.
        // But at a batch job's time limit, that is when hpd has its last look.
        let is_hurried = [KILL_DELAY, "PBS_JOBID", "SLURM_JOB_ID"].iter().all(|name| std::env::var_os(name).is_none());
        let (mut guard, link) = os::helper_with("as-guard", |command| {
            command.envs(is_hurried.then_some((KILL_DELAY, "0"))).stdout(writer).stderr(errors).process_group(0)
        })?;
        std::thread::Builder::new().spawn(move || guard.wait())?;
        Ok(Self { link, output })
    }
}

/// The first message to the session: the launcher's id, or the number of the error.
pub(super) type Started = Result<Pid, i32>;

/// The messages that follow.
#[derive(Serialize, Deserialize)]
enum FromGuard<R> {
    Log(R),
    /// The last that the session reads.
    Ended(Exit),
}

/// The session's side: waits for the launcher's end, and takes the guard's log meanwhile.
pub(super) fn await_exit(link: &UnixStream) -> io::Result<Exit> {
    loop {
        match protocol::receive(link)? {
            FromGuard::Log(record) => log::accept(record),
            FromGuard::Ended(exit) => return Ok(exit),
        }
    }
}

/// The launcher's words and setting come over the link. It gets our output.
pub fn run() -> io::Result<()> {
    let link = os::inherited_link()?;
    let (words, setting): (Vec<OsString>, Setting) = protocol::receive(&link)?;
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    nix::sys::prctl::set_child_subreaper(true)?;
    let child = setting.apply(Command::new(program).args(arguments).stdin(Stdio::null())).spawn();
    let started: Started = child.map(|it| Pid::of(&it)).map_err(|it| it.raw_os_error().unwrap_or(libc::EINVAL));
    let watched = watch(&link, started);
    end_orphans(&[]);
    watched
}

fn watch(link: &UnixStream, started: Started) -> io::Result<()> {
    // Only now, or the launcher would inherit it. A batch system signals every process of a job.
    SigSet::all().thread_block()?;
    let children = SignalFd::with_flags(&Signal::SIGCHLD.into(), SfdFlags::SFD_NONBLOCK)?;
    // The session reads the launcher's output to its end.
    let nothing = std::fs::File::options().write(true).open("/dev/null")?;
    nix::unistd::dup2_stdout(&nothing).and_then(|()| nix::unistd::dup2_stderr(&nothing))?;
    protocol::send(link, &started)?;
    let to_session = link.try_clone()?;
    log::forward_to(move |record| protocol::send(&to_session, &FromGuard::Log(record)).is_ok());
    let mut launcher = started.ok();
    let mut has_closed = false;
    while !has_closed {
        if let Some(exit) = reap(&mut launcher, &children) {
            tracing::debug!(?exit, "the launcher has ended");
            log::forward_to(|_| false);
            protocol::send(link, &FromGuard::<()>::Ended(exit))?;
        }
        if launcher.is_none() && procfs::Family::now().children(Pid::own()).is_empty() {
            break;
        }
        let mut sources = [link.as_fd(), children.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
        has_closed = poll(&mut sources, PollTimeout::NONE).is_ok() && sources[0].any().unwrap_or(true);
    }
    tracing::debug!(has_closed, ?launcher, "ending what is left of the job");
    [libc::SIGTERM, libc::SIGCONT].into_iter().for_each(|signal| signal_all(launcher.as_slice(), signal));
    let deadline = Instant::now() + GRACE;
    while launcher.is_some() && reap(&mut launcher, &children).is_none() && Instant::now() < deadline {
        poll(&mut [PollFd::new(children.as_fd(), PollFlags::POLLIN)], 100u8)?;
    }
    Ok(())
}

/// Waits for every child that has ended. If the launcher is among them, forgets it and says how it ended.
fn reap(launcher: &mut Option<Pid>, children: &SignalFd) -> Option<Exit> {
    while children.read_signal().is_ok_and(|signal| signal.is_some()) {}
    let own = std::iter::from_fn(reap_any).filter(|(pid, _)| Some(*pid) == *launcher).last();
    if let Some((pid, Exit::Killed(_))) = own {
        launcher_files::remove(pid);
    }
    own.map(|(_, exit)| exit).inspect(|_| *launcher = None)
}
