//! Waits for whatever comes next, and cleans up at the end.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::Agent;
use super::arrivals::Arrivals;
use super::outbox::Outbox;
use super::output::Output;
use crate::mpi::{RECORDER_IMAGE, recorder_file_name};
use crate::protocol::{self, ToAgent};
use crate::pt_set::IdSet;
use crate::target::live::Status;
use crate::target::{self, ModuleFile, Tid};

/// How long the end may take. Only a thread in uninterruptible sleep needs any of it.
const PATIENCE: Duration = Duration::from_secs(10);
/// Statuses taken in one turn of the loop, so that a storm of them cannot starve a request.
const STATUSES_PER_TURN: usize = 256;
/// One trap is often followed by the next, and waking from sleep costs more than looking for this long.
const LINGER: Duration = Duration::from_micros(80);
/// Up to this many, waiting for any child is cheap.
const FEW_THREADS: usize = 64;
const TRAPPED: Status = Status::Signal(libc::SIGTRAP);

/// Call before starting any thread. Returns those that the agent listens for.
pub fn block_signals() -> io::Result<SigSet> {
    // The default action of the last three would leave traps in attached ranks.
    let wanted: SigSet = [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].into_iter().collect();
    wanted.thread_block()?;
    // A snapshot that passes `ulimit -f` is an error like any other.
    SigSet::from(Signal::SIGXFSZ).thread_block()?;
    Ok(wanted)
}

/// Serves the link that the job process passed until it closes.
pub fn run() -> io::Result<()> {
    run_with(protocol::inherited_link()?, Arrivals::new(None)?, false)
}

/// Stubs may be waiting at `stubs` already, and the first request tells which are welcome.
pub fn run_on_node(link: UnixStream, stubs: Option<UnixListener>) -> io::Result<()> {
    while poll(&mut [PollFd::new(link.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) == Err(nix::Error::EINTR) {}
    run_with(link, Arrivals::new(stubs)?, true)
}

fn run_with(link: UnixStream, arrivals: Arrivals, is_remote: bool) -> io::Result<()> {
    protocol::raise_file_limit();
    ModuleFile::set_recorder(&recorder_file_name(), RECORDER_IMAGE);
    let signals = SignalFd::with_flags(&block_signals()?, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    let mut agent = Agent {
        live: Default::default(),
        cores: Default::default(),
        programs: Vec::new(),
        owners: Default::default(),
        unnamed: Default::default(),
        waiter: Default::default(),
        rules: Default::default(),
        outbox: Outbox::new(link.try_clone()?),
        output: Output::new()?,
        arrivals,
        is_remote,
        unfetched: None,
        directories: Vec::new(),
        pausing: None,
        next_vigil: (Instant::now(), Duration::ZERO),
    };
    // Even a bug of ours must not leave a job with traps in it.
    let served = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| agent.serve(&link, &signals)));
    agent.wind_up(&signals);
    served.unwrap_or_else(|_| Err(io::Error::other("the agent failed")))
}

impl Agent {
    fn serve(&mut self, link: &UnixStream, signals: &SignalFd) -> io::Result<()> {
        let mut has_backlog = false;
        loop {
            let until_vigil = PollTimeout::try_from(self.keep_vigil() + Duration::from_millis(1)).ok();
            let patience = until_vigil.filter(|_| !self.live.is_empty()).unwrap_or(PollTimeout::NONE);
            let when = |wanted: bool| if wanted { PollFlags::POLLIN } else { PollFlags::empty() };
            // A flood of -log lines holds its threads back, unless something is waiting for them to stop.
            let takes_statuses =
                !self.outbox.is_far_behind() || self.live.values().any(|process| process.tracee.is_stopping());
            let mut sources = [
                PollFd::new(link.as_fd(), PollFlags::POLLIN),
                PollFd::new(signals.as_fd(), when(takes_statuses)),
                PollFd::new(self.arrivals.as_fd(), PollFlags::POLLIN),
                PollFd::new(self.output.as_fd(), when(self.outbox.has_room())),
            ];
            match poll(&mut sources, if has_backlog && takes_statuses { PollTimeout::ZERO } else { patience }) {
                Ok(_) | Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            let [has_request, has_signal, has_arrival, has_output] = sources.map(|source| source.any().unwrap_or(true));
            if has_request {
                match protocol::receive(link) {
                    Ok(ToAgent::Request(number, request)) => {
                        if let Some(reply) = self.answer(number, request) {
                            self.outbox.reply(number, reply);
                        }
                    }
                    Ok(ToAgent::Shown(bytes)) => self.outbox.acknowledge(bytes),
                    Err(_) => return Ok(()),
                }
            }
            if has_arrival {
                self.welcome_stubs();
            }
            if has_output {
                self.output.pump(&mut self.outbox);
            }
            if has_signal || has_backlog && takes_statuses {
                let Some(hint) = self.signalled_child(signals) else { return Ok(()) };
                has_backlog = self.reap(hint);
            }
            self.take_deferred();
            self.answer_pause_if_due();
            self.outbox.flush();
        }
    }

    fn take_deferred(&mut self) {
        while let Some((tid, status)) = self.waiter.next_deferred() {
            self.on_status(tid, status);
        }
    }

    /// Acts on the statuses that are ready. Returns whether there may be more.
    ///
    /// Waiting for any child makes the kernel look at every tracee, which is quadratic in a collective
    /// stop. So after a few of those, ask each moving thread by its id.
    fn reap(&mut self, hint: Tid) -> bool {
        let hinted = if hint > 0 { self.waiter.poll(hint) } else { None };
        let rounds = if self.owners.len() > FEW_THREADS { 4 } else { STATUSES_PER_TURN };
        let mut has_trapped = hinted.is_some_and(|(_, status)| status == TRAPPED);
        if let Some((tid, status)) = hinted {
            self.on_status(tid, status);
        }
        for _ in 0..rounds {
            self.take_deferred();
            let linger = if has_trapped && self.owners.len() <= FEW_THREADS { LINGER } else { Duration::ZERO };
            let Some((tid, status)) = self.waiter.poll_any_for(linger) else { return false };
            has_trapped = status == TRAPPED;
            self.on_status(tid, status);
        }
        let moving: Vec<Tid> = self.live.values().flat_map(|process| process.tracee.moving_tids()).collect();
        for tid in moving {
            self.take_deferred();
            if let Some((tid, status)) = self.waiter.poll(tid) {
                self.on_status(tid, status);
            }
        }
        true
    }

    fn wind_up(&mut self, signals: &SignalFd) {
        let attached: IdSet = self.live.iter().filter(|(_, process)| process.is_attached).map(|(&id, _)| id).collect();
        self.rules.policy.follows_fork = false;
        std::mem::take(&mut self.unnamed).into_values().for_each(|(child, _)| child.detach(&mut self.waiter));
        self.kill(&IdSet::all().difference(&attached));
        self.detach(&attached);
        let deadline = Instant::now() + PATIENCE;
        while !self.live.is_empty() && Instant::now() < deadline {
            if !self.reap(self.signalled_child(signals).unwrap_or(0)) && !self.live.is_empty() {
                _ = poll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], 100u8);
            }
        }
        std::mem::take(&mut self.live).into_values().for_each(|process| process.tracee.detach(&mut self.waiter));
        self.directories.iter().for_each(|directory| _ = std::fs::remove_dir_all(directory));
    }

    /// The thread that SIGCHLD was about, or 0. `None` if another signal has told us to end.
    fn signalled_child(&self, signals: &SignalFd) -> Option<Tid> {
        let Ok(Some(signal)) = signals.read_signal() else { return Some(0) };
        match signal.ssi_signo as i32 {
            libc::SIGCHLD => Some(signal.ssi_pid as Tid),
            // A batch system sends it to every process of a job, and whoever catches it wants a last look.
            libc::SIGTERM => self.rules.policy.caught.contains(&target::Signal(libc::SIGTERM)).then_some(0),
            _ => None,
        }
    }
}
