//! `qsub -I`: gives the job's shell a terminal of its own, and passes keys and text between that and the user's.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};

use super::{Failure, Outcome, connect};
use crate::os::{self, OrLog};
use crate::pbs::batch::{BatchRequest, Object};

fn signals() -> SigSet {
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGWINCH].into_iter().collect()
}

/// Call before submitting, so that a Ctrl-C cannot leave the job in the queue.
pub(super) fn hold_signals() -> io::Result<()> {
    Ok(signals().thread_block()?)
}

fn readable(source: &impl AsFd) -> PollFd<'_> {
    PollFd::new(source.as_fd(), PollFlags::POLLIN)
}

fn is_told_to_end(signals: &SignalFd) -> bool {
    std::iter::from_fn(|| signals.read_signal().ok()?).any(|signal| signal.ssi_signo != Signal::SIGWINCH as u32)
}

fn await_start(id: &str, listener: &UnixListener, signals: &SignalFd) -> Outcome<UnixStream> {
    loop {
        // After a failure nothing is ready, and the loop polls again.
        _ = poll(&mut [readable(listener), readable(signals)], 1000u16);
        if let Some((link, _)) = listener.accept().ok().filter(|(link, _)| os::is_own_user(link).is_some()) {
            return Ok(link);
        }
        let (is_given_up, mut client) = (is_told_to_end(signals), connect()?);
        if is_given_up {
            _ = client.ask(BatchRequest::Delete(id.to_owned()), "")?;
        }
        if !client.status(Object::Job, id, "")?.unwrap_or_default().iter().any(|(_, it)| it.text("job_state") != "C")
            || is_given_up
        {
            return Err(Failure::Other(format!("job {id} was deleted")));
        }
    }
}

fn copy_size(to: &File) {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: both requests take a pointer to a `winsize`.
    unsafe {
        if libc::ioctl(0, libc::TIOCGWINSZ, &mut size) == 0 {
            libc::ioctl(to.as_raw_fd(), libc::TIOCSWINSZ, &size);
        }
    }
}

/// Returns when the MOM has closed `link`, and all that the job wrote has been shown.
fn relay(terminal: &File, link: &UnixStream, signals: &SignalFd) -> io::Result<()> {
    let (mut keys, mut bytes) = (terminal.try_clone()?, [0; 4096]);
    std::thread::Builder::new().spawn(move || io::copy(&mut io::stdin(), &mut keys))?;
    while !is_told_to_end(signals) {
        copy_size(terminal);
        let mut sources = [readable(terminal), readable(link), readable(signals)];
        // After a failure nothing is ready, and the loop polls again.
        _ = poll(&mut sources, PollTimeout::NONE);
        match sources.map(|source| source.any().unwrap_or(true)) {
            [true, ..] => {
                let count = (&*terminal).read(&mut bytes)?;
                io::stdout().write_all(&bytes[..count]).and_then(|()| io::stdout().flush())?;
            }
            [_, true, _] => break,
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn attend(id: &str, listener: &UnixListener) -> Outcome {
    let signals =
        SignalFd::with_flags(&signals(), SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC).map_err(io::Error::from)?;
    writeln!(io::stdout(), "qsub: waiting for job {id} to start")?;
    let link = await_start(id, listener, &signals)?;
    writeln!(io::stdout(), "qsub: job {id} ready\n")?;
    if let Some(settings) = tcgetattr(io::stdin()).ok().filter(|_| io::stdout().is_terminal()) {
        let (pair, mut raw) = (nix::pty::openpty(None, &settings).map_err(io::Error::from)?, settings.clone());
        let terminal = File::from(pair.master);
        copy_size(&terminal);
        os::send_streams(&link, [pair.slave.as_fd(); 3])?;
        cfmakeraw(&mut raw);
        tcsetattr(io::stdin(), SetArg::TCSADRAIN, &raw).or_log("make the terminal raw");
        let relayed = relay(&terminal, &link, &signals);
        tcsetattr(io::stdin(), SetArg::TCSADRAIN, &settings).or_log("restore the terminal");
        relayed?;
    } else {
        os::send_streams(&link, [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()])?;
        while !is_told_to_end(&signals) && poll(&mut [readable(&link)], 200u8) != Ok(1) {}
    }
    Ok(writeln!(io::stdout(), "\nqsub: job {id} completed")?)
}
