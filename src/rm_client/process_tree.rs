//! Starting, signalling and reaping whole trees of processes, for every node executor.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal as Own, sigaction};

use crate::target::live::Exit;
use crate::target::{Pid, Signal, procfs};

/// The process starts as at a login: with no terminal, and no signal blocked or ignored.
pub fn in_new_session(command: &mut Command) -> &mut Command {
    // SAFETY: the closure only makes system calls, whose arguments are plain numbers. A process that has gone needs no signal.
    unsafe {
        command.pre_exec(|| {
            // Only SIGKILL and SIGSTOP refuse.
            (1..=libc::SIGSYS).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            SigSet::empty().thread_set_mask()?;
            Ok(nix::unistd::setsid().map(drop)?)
        })
    }
}

/// All but the standard ones, so that nobody waits for a daemon to close a pipe.
pub fn close_inherited_descriptors() -> io::Result<()> {
    let open: Vec<i32> =
        std::fs::read_dir("/proc/self/fd")?.flatten().filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: what this process has opened closes on exec, so nothing here owns a descriptor without that flag.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
    Ok(())
}

static HAS_OUTLASTED: AtomicBool = AtomicBool::new(false);

/// With a handler, unlike with a mask or SIG_IGN, the launcher and the ranks inherit nothing.
pub fn outlast(signal: Own) {
    extern "C" fn note(_: i32) {
        HAS_OUTLASTED.store(true, Ordering::SeqCst);
    }
    // SAFETY: the handler only sets a flag. The call fails only for a signal that cannot be caught.
    _ = unsafe { sigaction(signal, &SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART, SigSet::empty())) };
}

/// What a batch system sends to every process of a job to warn its ranks. None of hpd's may end of these.
pub const WARNINGS: [Own; 4] = [Own::SIGUSR1, Own::SIGUSR2, Own::SIGALRM, Own::SIGXCPU];

/// Like `outlast`, without taking note. One that is ignored stays so, as the ranks would have had it.
pub fn outlast_warnings() {
    extern "C" fn disregard(_: i32) {}
    let action = SigAction::new(SigHandler::Handler(disregard), SaFlags::SA_RESTART, SigSet::empty());
    let ignored = procfs::ignored_signals(Pid::own());
    for signal in WARNINGS.into_iter().filter(|&it| ignored & Signal(it as i32).bit() == 0) {
        // SAFETY: the handler does nothing. The call fails only for a signal that cannot be caught.
        _ = unsafe { sigaction(signal, &action) };
    }
}

/// Whether a signal that `outlast` was given has come.
pub fn has_outlasted() -> bool {
    HAS_OUTLASTED.load(Ordering::SeqCst)
}

/// Parents come first.
pub fn with_descendants(pids: &[Pid]) -> Vec<Pid> {
    let family = procfs::Family::now();
    pids.iter().flat_map(|&pid| [pid].into_iter().chain(family.descendants(pid))).collect()
}

pub fn signal_all(pids: &[Pid], signal: i32) {
    // SAFETY: the arguments are plain numbers. A process that has gone needs no signal.
    pids.iter().filter(|&&pid| pid > Pid(0)).for_each(|&pid| _ = unsafe { libc::kill(pid.0, signal) });
}

/// Waits for one child that has ended, if any has.
pub fn reap_any() -> Option<(Pid, Exit)> {
    reap(Pid(-1))
}

/// nix's `waitpid` fails on a death by a real-time signal.
fn reap(pid: Pid) -> Option<(Pid, Exit)> {
    let mut raw = 0;
    // SAFETY: the status goes to a live integer.
    let found = Some(unsafe { libc::waitpid(pid.0, &mut raw, libc::WNOHANG) }).filter(|&found| found > 0)?;
    let status = ExitStatus::from_raw(raw);
    Some((Pid(found), status.code().map_or(Exit::Killed(Signal(status.signal().unwrap_or(0))), Exit::Status)))
}

/// Ends every descendant of this process, apart from those under `spared`. As a subreaper, it has them all.
pub fn end_orphans(spared: &[Pid]) {
    const ROUNDS: u32 = 200;
    for round in 0..ROUNDS {
        let mut children = procfs::Family::now().children(Pid::own());
        children.retain(|child| !spared.contains(child) && reap(*child).is_none());
        if children.is_empty() {
            return;
        }
        signal_all(&with_descendants(&children), libc::SIGKILL);
        std::thread::sleep(Duration::from_micros(100 << round.min(6)));
    }
}
