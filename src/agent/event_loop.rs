//! Waits for whatever comes next, and cleans up at the end.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll, ppoll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::Agent;
use super::stubs::Stubs;
use crate::mpi::Preload;
use crate::os::{self, OrLog};
use crate::protocol::{self, ToAgent};
use crate::pt_set::IdSet;
use crate::target::live::Linux;
use crate::target::{self, ModuleFile, Tid};

/// How long the end may take. Only a thread in uninterruptible sleep needs any of it.
const PATIENCE: Duration = Duration::from_secs(10);

/// Call before starting any thread. Returns those that the agent listens for.
///
/// A default action would leave traps in attached ranks, and take the launched ones with it.
pub fn block_signals() -> io::Result<SigSet> {
    let mut blocked = SigSet::all();
    // Rust tells of a stack overflow by these.
    [Signal::SIGSEGV, Signal::SIGBUS].into_iter().for_each(|signal| blocked.remove(signal));
    blocked.thread_block()?;
    Ok([Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGXCPU]
        .into_iter()
        .collect())
}

/// Serves the link that the job process passed until it closes.
pub fn run() -> io::Result<()> {
    run_with(os::inherited_link()?, Stubs::new(None)?, false)
}

/// Stubs may be waiting at `listener` already, and the first request tells which are welcome.
pub fn run_on_node(link: UnixStream, listener: Option<UnixListener>) -> io::Result<()> {
    while poll(&mut [PollFd::new(link.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) == Err(nix::Error::EINTR) {}
    run_with(link, Stubs::new(listener)?, true)
}

fn run_with(link: UnixStream, stubs: Stubs, is_remote: bool) -> io::Result<()> {
    os::raise_file_limit();
    os::ask_for_quick_wakeups().or_log("ask for a short time slice");
    for library in [
        Preload::Recorder,
        Preload::Checker,
        Preload::Replayer,
        Preload::CheckingReplayer,
        Preload::HeapChecker,
        Preload::BlockSizes,
    ] {
        ModuleFile::add_embedded(&library.file_name(), library.image());
    }
    let signals = SignalFd::with_flags(&block_signals()?, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    let mut agent = Agent::new(&Linux, link.try_clone()?, stubs, is_remote)?;
    // Even a bug of ours must not leave a job with traps in it.
    let served = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| agent.serve(&link, &signals)));
    agent.wind_up(&signals);
    served.unwrap_or_else(|_| Err(io::Error::other("the agent failed")))
}

impl Agent {
    fn serve(&mut self, link: &UnixStream, signals: &SignalFd) -> io::Result<()> {
        loop {
            let when = |wanted: bool| if wanted { PollFlags::POLLIN } else { PollFlags::empty() };
            // A flood of -log lines holds its threads back, unless something is waiting for them to stop.
            let takes_statuses =
                !self.outbox.is_far_behind() || self.live.values().any(|process| process.tracee.is_stopping());
            let timers = [
                self.waiter.interrupt_overdue(),
                self.check_call_timeout(),
                self.reaper.time_to_sweep().filter(|_| takes_statuses),
                self.long_reads.report_progress(&mut self.outbox),
            ];
            let soonest = timers.into_iter().flatten().fold(self.check_for_stalls(), Duration::min);
            let is_idle = self.live.is_empty() && timers == [None; 4];
            let mut sources = [
                PollFd::new(link.as_fd(), PollFlags::POLLIN),
                PollFd::new(signals.as_fd(), when(takes_statuses)),
                PollFd::new(self.stubs.as_fd(), PollFlags::POLLIN),
                PollFd::new(self.output.as_fd(), when(self.outbox.has_room())),
                PollFd::new(self.long_reads.as_fd(), PollFlags::POLLIN),
            ];
            match ppoll(&mut sources, (!is_idle).then_some(soonest.into()), None) {
                Ok(_) | Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            let [has_request, has_signal, has_stub, has_output, has_result] =
                sources.map(|source| source.any().unwrap_or(true));
            if has_request {
                match protocol::receive(link) {
                    Ok(ToAgent::Request(number, request)) => self.on_request(number, request),
                    Ok(ToAgent::Shown(bytes)) => self.outbox.acknowledge(bytes),
                    Err(error) => {
                        tracing::debug!(%error, "the link has closed");
                        return Ok(());
                    }
                }
            }
            if has_stub {
                self.accept_stubs();
            }
            if has_output {
                self.output.pump(&mut self.outbox);
            }
            if has_signal || takes_statuses && self.reaper.time_to_sweep() == Some(Duration::ZERO) {
                let Some(hint) = self.signalled_child(signals) else { return Ok(()) };
                self.reap(hint);
            }
            if has_result {
                self.answer_finished_reads();
            }
            self.finish_turn();
        }
    }

    pub(super) fn finish_turn(&mut self) {
        self.take_deferred();
        self.answer_pauses_that_are_due();
        self.outbox.flush();
    }

    fn wind_up(&mut self, signals: &SignalFd) {
        let attached: IdSet = self.live.iter().filter(|(_, process)| process.is_attached).map(|(&id, _)| id).collect();
        tracing::debug!(processes = self.live.len(), %attached, "winding up");
        self.rules.policy.follows_fork = false;
        std::mem::take(&mut self.unnamed).into_values().for_each(|(child, _)| child.detach(&mut self.waiter));
        self.kill(&IdSet::all().difference(&attached));
        self.detach(&attached);
        let deadline = Instant::now() + PATIENCE;
        while !self.live.is_empty() && Instant::now() < deadline {
            self.reap(self.signalled_child(signals).unwrap_or(Tid(0)));
            if !self.live.is_empty() {
                let patience = self.reaper.time_to_sweep().unwrap_or(Duration::from_millis(100));
                ppoll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], Some(patience.into()), None)
                    .or_log("wait for the ranks");
            }
        }
        std::mem::take(&mut self.live).into_values().for_each(|process| process.tracee.detach(&mut self.waiter));
        self.long_reads.cancel_all();
        for directory in &self.directories {
            std::fs::remove_dir_all(directory).or_log("remove the session's directory");
        }
    }

    /// The thread that SIGCHLD was about, or 0. `None` if another signal has told us to end.
    fn signalled_child(&self, signals: &SignalFd) -> Option<Tid> {
        let Ok(Some(signal)) = signals.read_signal() else { return Some(Tid(0)) };
        match signal.ssi_signo as i32 {
            libc::SIGCHLD => Some(Tid(signal.ssi_pid as i32)),
            // A batch system sends it to every process of a job, and whoever catches it wants a last look.
            libc::SIGTERM => self.rules.policy.caught.contains(&target::Signal(libc::SIGTERM)).then_some(Tid(0)),
            // From the kernel, it means that SIGKILL is next. From a batch system it is a warning to the ranks.
            libc::SIGXCPU => (signal.ssi_code != libc::SI_KERNEL).then_some(Tid(0)),
            other => {
                tracing::debug!(signal = other, "a signal ends the agent");
                None
            }
        }
    }
}
