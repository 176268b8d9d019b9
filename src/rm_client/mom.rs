//! The embedded launcher's node executor, which PBS calls the MOM: it forks the ranks and serves them PMI.
//!
//! It is a process of its own, with one thread and few descriptors, so a fork costs the same for the
//! last rank as for the first, and the child can act as the stub with no exec of hpd.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{ForkResult, Pid, fork, setpgid};
use serde::{Deserialize, Serialize};

use super::pmi::{MAX_LINE, PmiAction, Server};
use super::process_tree::{WARNINGS, end_orphans, reap_any};
use super::report::LauncherReport;
use super::stub::{StubAddress, become_program};
use crate::mpi::Offer;
use crate::os::{self, OrLog};
use crate::pbs::Layout;
use crate::protocol::{self, stub::Hello};
use crate::pt_set::IdSet;

const LINK: u64 = u64::MAX;
const LISTENER: u64 = u64::MAX - 1;
const SIGNALS: u64 = u64::MAX - 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub address: StubAddress,
    pub layout: Layout,
    /// Each program and its number of ranks, in rank order.
    pub programs: Vec<(PathBuf, u32)>,
    /// For a rank that `run` gives none.
    pub arguments: Vec<OsString>,
    /// Those to start. Without MPI, that need not be all.
    pub ranks: IdSet,
}

struct Mom {
    link: UnixStream,
    epoll: Epoll,
    server: Server,
    /// The rank of each child; a child that has ended stays, since its connection may still be waiting.
    ranks: HashMap<i32, u32>,
    living: usize,
    /// By rank: its PMI connection, and what it has sent of its next line.
    clients: HashMap<u32, (UnixStream, Vec<u8>)>,
    /// Ranks that ended before any other had shown that this is an MPI job.
    gone_early: Vec<u32>,
}

/// Runs until every rank has ended or the link closes, and leaves no descendant behind.
pub fn run() -> io::Result<()> {
    let link = os::inherited_link()?;
    let plan: Plan = protocol::receive(&link)?;
    nix::sys::prctl::set_child_subreaper(true)?;
    let result = launch(&link, &plan);
    if let Err(error) = &result {
        protocol::send(&link, &LauncherReport::Line(format!("cannot start the ranks: {error}")))
            .or_log("tell the session why the ranks did not start");
    }
    end_orphans(&[]);
    Ok(())
}

fn launch(link: &UnixStream, plan: &Plan) -> io::Result<()> {
    let (listener, pmi_socket) = os::listen()?;
    let programs: Vec<u32> = (0..)
        .zip(&plan.programs)
        .flat_map(|(index, (_, copies))| std::iter::repeat_n(index, *copies as usize))
        .collect();
    let mut ranks = HashMap::new();
    for (rank, &program) in (0..).zip(&programs).filter(|(rank, _)| plan.ranks.contains(*rank)) {
        // SAFETY: this process has one thread, so the child may do anything.
        match unsafe { fork() }.map_err(|error| {
            io::Error::other(format!("fork failed at rank {rank} ({}); see `ulimit -u`", error.desc()))
        })? {
            ForkResult::Parent { child } => _ = ranks.insert(child.as_raw(), rank),
            ForkResult::Child => {
                let Err(error) = start_rank(plan, &pmi_socket, rank, program, programs.len() as u32);
                // There is nowhere else to tell it.
                _ = writeln!(io::stderr(), "{error}");
                std::process::exit(127);
            }
        }
    }
    os::raise_file_limit();
    let (epoll, server) = (Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?, Server::new(&plan.layout, programs));
    Mom {
        link: link.try_clone()?,
        epoll,
        server,
        living: ranks.len(),
        ranks,
        clients: HashMap::new(),
        gone_early: Vec::new(),
    }
    .serve(&listener)
}

fn start_rank(
    plan: &Plan,
    pmi_socket: &str,
    rank: u32,
    program: u32,
    size: u32,
) -> io::Result<std::convert::Infallible> {
    // Until the agent gives it streams of its own, a rank must not write to the user's terminal.
    nix::unistd::dup2_stderr(io::stdout())?;
    // A rank that signals its process group must not hit the others, or us.
    setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
    let pmi = os::connect(pmi_socket)?;
    fcntl(&pmi, FcntlArg::F_SETFD(FdFlag::empty()))?;
    let hello = Hello {
        parent: None,
        launch: plan.address.launch,
        program,
        rank: Some(rank),
        size: Some(size),
        offer: Offer::read(|name| name == "PMI_FD"),
        tool: None,
    };
    let variables = plan.layout.rank_variables(rank).chain([("PMI_FD", pmi.into_raw_fd() as u32)]);
    Err(become_program(
        &plan.address,
        &hello,
        plan.programs[program as usize].0.clone(),
        &plan.arguments,
        &Vec::from_iter(variables.map(|(name, value)| (name, value.to_string()))),
        [false; 3],
    ))
}

impl Mom {
    fn serve(&mut self, listener: &UnixListener) -> io::Result<()> {
        // A batch system sends SIGTERM to every process of a job, and hpd may want a last look. The link ends us.
        let wanted: SigSet = [Signal::SIGCHLD, Signal::SIGTERM].into_iter().chain(WARNINGS).collect();
        wanted.thread_block()?;
        let signals = SignalFd::with_flags(&wanted, SfdFlags::SFD_NONBLOCK)?;
        self.epoll.add(&self.link, EpollEvent::new(EpollFlags::EPOLLIN, LINK))?;
        self.epoll.add(listener, EpollEvent::new(EpollFlags::EPOLLIN, LISTENER))?;
        self.epoll.add(&signals, EpollEvent::new(EpollFlags::EPOLLIN, SIGNALS))?;
        self.reap();
        let mut ready = [EpollEvent::empty(); 64];
        while self.living > 0 {
            let count = self.epoll.wait(&mut ready, EpollTimeout::NONE).unwrap_or(0);
            for event in &ready[..count] {
                match event.data() {
                    LINK => return Ok(()),
                    LISTENER => self.accept(listener)?,
                    SIGNALS => {
                        signals.read_signal()?;
                        self.reap();
                    }
                    rank => self.read(rank as u32),
                }
            }
            // A rank does not notice a dead peer: it spins for ever.
            for rank in self.gone_early.extract_if(.., |rank| self.server.still_needs(*rank)) {
                protocol::send(&self.link, &LauncherReport::Deserted(rank))
                    .or_log("tell the session that a rank ended early");
            }
        }
        Ok(())
    }

    fn accept(&mut self, listener: &UnixListener) -> io::Result<()> {
        loop {
            let stream = match listener.accept() {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error),
            };
            if let Some(&rank) = os::is_own_user(&stream).and_then(|pid| self.ranks.get(&pid)) {
                // A rank reads each answer before it asks again, so one that fills its socket is dropped.
                stream.set_nonblocking(true)?;
                self.epoll.add(&stream, EpollEvent::new(EpollFlags::EPOLLIN, rank.into()))?;
                self.clients.insert(rank, (stream, Vec::new()));
            }
        }
    }

    fn reap(&mut self) {
        while let Some((pid, exit)) = reap_any() {
            if let Some(&rank) = self.ranks.get(&pid.0) {
                self.read(rank);
                tracing::debug!(rank, %pid, ?exit, "a rank has ended");
                self.living -= 1;
                self.gone_early.push(rank);
            }
        }
    }

    fn read(&mut self, rank: u32) {
        let Some((stream, pending)) = self.clients.get_mut(&rank) else { return };
        let mut bytes = [0; MAX_LINE];
        match stream.read(&mut bytes) {
            Ok(count @ 1..) if pending.len() < MAX_LINE => pending.extend(&bytes[..count]),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
            _ => return drop(self.clients.remove(&rank)),
        }
        let complete: Vec<u8> =
            pending.drain(..pending.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)).collect();
        for line in String::from_utf8_lossy(&complete).lines() {
            tracing::debug!(rank, command = line.split(' ').next(), "PMI request");
            match self.server.handle(rank, line) {
                PmiAction::Nothing => {}
                PmiAction::Reply(reply)
                    if self
                        .clients
                        .get_mut(&rank)
                        .is_some_and(|(stream, _)| stream.write_all(reply.as_bytes()).is_ok()) => {}
                PmiAction::Reply(_) => drop(self.clients.remove(&rank)),
                PmiAction::Broadcast(reply) => {
                    self.clients.retain(|_, (stream, _)| stream.write_all(reply.as_bytes()).is_ok())
                }
                PmiAction::Abort(code) => {
                    _ = protocol::send(&self.link, &LauncherReport::Aborted { rank, code })
                        .or_log("tell the session of an abort")
                }
            }
        }
    }
}
