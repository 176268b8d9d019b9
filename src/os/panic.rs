//! What a process of hpd does when one of its threads panics.
//!
//! The main thread unwinds, which ends the process. Any other thread would die alone and leave the rest waiting for
//! it, so the hook ends the process then. The others clean up when their links to it close.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io;
use std::panic::PanicHookInfo;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, getpid, gettid, tcgetpgrp};

use super::log::{self, OrLog, Record};

/// What Rust gives when the main thread panics.
const STATUS: i32 = 101;
/// For the thread of a link to send the report.
const TIME_TO_SEND: Duration = Duration::from_millis(250);
/// Longer than an agent takes to let its ranks go.
const TIME_TO_WIND_UP: Duration = Duration::from_secs(30);

/// How the process ends after a panic in a thread other than the main one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shutdown {
    Exit,
    /// Line editing may have left the terminal in raw mode.
    RestoreTerminal,
    /// By SIGHUP, which makes an agent take its traps out of attached ranks before it ends.
    HangUp,
}

pub fn install_hook(role: &str, shutdown: Shutdown) {
    let role = role.to_owned();
    let terminal = (shutdown == Shutdown::RestoreTerminal).then(|| tcgetattr(io::stdin()).ok()).flatten();
    let terminal = terminal.map(libc::termios::from);
    std::panic::set_hook(Box::new(move |panic| {
        report(&role, panic);
        std::thread::sleep(TIME_TO_SEND);
        // From the background, that would stop this process.
        if let Some(settings) = terminal.filter(|_| tcgetpgrp(io::stdin()) == Ok(getpgrp())) {
            tcsetattr(io::stdin(), SetArg::TCSANOW, &Termios::from(settings)).or_log("restore the terminal");
        }
        log::flush();
        match shutdown {
            _ if gettid() == getpid() => {}
            Shutdown::HangUp => hang_up(),
            Shutdown::Exit | Shutdown::RestoreTerminal => exit(),
        }
    }));
}

fn report(role: &str, panic: &PanicHookInfo<'_>) {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let what = format!("panicked at {place}: {}", panic.payload_as_str().unwrap_or("no message"));
    let mut report = format!(
        "error: hpd's {role} process (pid {} on {}) {what}\n\
         This is a bug in hpd. To report it, run again with HPD_LOG=debug HPD_LOG_FILE=hpd.log, and send that file.",
        getpid(),
        super::host_name()
    );
    if let Some(backtrace) = Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured) {
        report += &format!("\n{backtrace}");
    }
    log::accept(Record::Panic(report));
    if tracing::enabled!(tracing::Level::ERROR) {
        tracing::error!("{what}");
        Backtrace::force_capture().to_string().lines().for_each(|line| tracing::error!("{line}"));
    }
}

/// Returns, since the main thread may be waiting for this one to end.
fn hang_up() {
    kill(getpid(), Signal::SIGHUP).or_log("tell the main thread to end");
    let watchdog = || {
        std::thread::sleep(TIME_TO_WIND_UP);
        exit()
    };
    std::thread::Builder::new().spawn(watchdog).or_log("limit the time that ending takes");
}

fn exit() {
    // SAFETY: it takes a plain number. Unlike `exit`, it runs no handlers while other threads are at work.
    unsafe { libc::_exit(STATUS) }
}
