//! Takes in the stubs that launchers start, and turns each into its rank.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

use super::Agent;
use super::output::Output;
use super::process::{Phase, Process};
use super::process_info::ProcessInfo;
use crate::mpi::CROWDED_VARIABLE;
use crate::os;
use crate::pbs::MAX_RANKS;
use crate::protocol::stub::{self, Go, Hello};
use crate::protocol::{self, AgentError, LaunchId, Notice, ProgramInput, Start, Stream};
use crate::pt_set::{IdSet, ProcessId};
use crate::target::live::{TraceError, Tracee};
use crate::target::{ModuleFile, Pid, procfs};

const LISTENER: u64 = u64::MAX;
/// Larger jobs write to pipes: terminals are few, and shared with the whole machine.
const MAX_RANKS_WITH_TERMINALS: u32 = 256;
/// Beyond this many ranks for each core, spinning ranks would starve the agent unless they are niced.
const RANKS_PER_CORE_BEFORE_NICE: usize = 8;

struct Launch {
    first: ProcessId,
    release: Option<Release>,
}

struct Release {
    start: Start,
    input: Option<Result<File, AgentError>>,
    output: Option<File>,
    /// How many ranks run on this node, if they were all held before.
    held: Option<u32>,
}

pub(super) struct Stubs {
    epoll: Epoll,
    listener: UnixListener,
    pub socket_name: String,
    /// Connections that have not said hello yet, by descriptor.
    unidentified: HashMap<u64, (UnixStream, Pid)>,
    launches: HashMap<LaunchId, Launch>,
    /// Spawned children that wait for their ids.
    pub spawned: HashMap<Pid, (Hello, UnixStream)>,
    nothing: File,
    pub cores: usize,
}

/// Opens without waiting for the other end of a named pipe.
fn open_redirection(path: &Path, options: &mut std::fs::OpenOptions, flags: OFlag) -> Result<File, AgentError> {
    let opened = options.custom_flags(libc::O_NONBLOCK).open(path).and_then(|file| match file.metadata()?.is_dir() {
        true => Err(io::ErrorKind::IsADirectory.into()),
        false => Ok(fcntl(&file, FcntlArg::F_SETFL(flags)).map(|_| file)?),
    });
    opened.map_err(|error| AgentError::CannotOpen { path: path.to_owned(), reason: error.to_string() })
}

/// Why a stub cannot become a rank.
#[derive(Debug, thiserror::Error)]
pub(super) enum StubError {
    #[error("the launcher gave a process rank {rank} in a job of size {size}; check --rank-env and --size-env")]
    BadRank { rank: u32, size: u32 },
    #[error("the launcher gives its processes no rank that hpd knows; name its variable with --rank-env")]
    NoRank,
    #[error("the launcher does not say how large the job is; give it -n, or name its variable with --size-env")]
    NoSize,
    #[error("{}", .0.twin_complaint())]
    RankTaken(Hello),
    #[error(transparent)]
    Untraceable(#[from] TraceError),
}

pub(super) fn rank_and_size(hello: &Hello) -> Result<(u32, u32), StubError> {
    match (hello.rank, hello.size) {
        (Some(rank), Some(size)) if rank < size && size <= MAX_RANKS => Ok((rank, size)),
        (None, None | Some(1)) => Ok((0, 1)),
        (Some(rank), Some(size)) => Err(StubError::BadRank { rank, size }),
        (None, _) => Err(StubError::NoRank),
        (_, None) => Err(StubError::NoSize),
    }
}

impl Release {
    fn ranks_on_node(&self, info: &ProcessInfo) -> u32 {
        self.held.unwrap_or(info.size)
    }

    /// What the stub in this info must know to become its `program`.
    fn go(&self, info: &ProcessInfo, program: u32, cores: usize) -> Go {
        let (start, ranks) = (&self.start, self.ranks_on_node(info) as usize);
        let libraries =
            start.recorder.iter().chain(start.heap_checker.as_ref().map(|(path, _)| path)).chain(&start.block_sizes);
        let libraries: Vec<_> = libraries.map(|path| path.as_os_str()).collect();
        let preload = (!libraries.is_empty()).then(|| ("LD_PRELOAD".into(), libraries.join(":".as_ref())));
        let heap = start.heap_checker.as_ref().map(|(_, guards)| guards.variable(info.pid));
        let crowding = (ranks > cores).then(|| (CROWDED_VARIABLE.into(), "1".into()));
        let (arguments, pbs) =
            if info.is_spawned { (None, None) } else { (start.arguments.as_ref(), start.pbs.as_ref()) };
        let tracing = start.tracing.as_ref().map(|it| it.variable(info.pid.0, info.rank, info.size));
        let replay = start
            .replay
            .iter()
            .filter(|_| !info.is_spawned)
            .flat_map(|it| it.variables(info.pid, info.rank, info.size));
        Go {
            arguments: arguments.and_then(|arguments| arguments.get(program as usize).cloned()),
            environment: pbs
                .iter()
                .flat_map(|pbs| pbs.for_rank(info.rank))
                .chain(crowding)
                .chain(tracing)
                .chain(replay)
                .chain(heap)
                .collect(),
            additions: start.additions.iter().cloned().chain(preload).collect(),
            is_redirected: [self.input.is_some(), start.output.is_some(), false],
            follows_spawns: start.recorder.is_some() && start.tracing.is_none(),
            is_nice: ranks > RANKS_PER_CORE_BEFORE_NICE * cores,
        }
    }

    /// Opens the rank's standard streams, and sends them with `go`. One that has no input reads `nothing`.
    fn send(
        &self,
        link: &UnixStream,
        go: &Go,
        info: &ProcessInfo,
        output: &mut Output,
        nothing: &File,
    ) -> io::Result<()> {
        let is_small = self.ranks_on_node(info) <= MAX_RANKS_WITH_TERMINALS;
        let typed = match self.start.input {
            _ if info.is_spawned => None,
            ProgramInput::Typed { to_any_rank } if info.rank == 0 || to_any_rank && is_small => {
                Some(output.open_input(info.id, to_any_rank)?)
            }
            _ => None,
        };
        let reads = match (&typed, &self.input) {
            (Some(typed), _) => typed.as_fd(),
            (None, Some(Ok(file))) if info.rank == 0 && !info.is_spawned => file.as_fd(),
            (None, _) => nothing.as_fd(),
        };
        let writes: OwnedFd = match &self.output {
            Some(file) => file.try_clone()?.into(),
            None => output.open(info.id, Stream::Out, is_small)?,
        };
        let errors = output.open(info.id, Stream::Err, false)?;
        stub::send_go(link, go, [reads, writes.as_fd(), errors.as_fd()])
    }
}

impl Stubs {
    pub fn new(given: Option<UnixListener>) -> io::Result<Self> {
        let (listener, socket_name) = given.map_or_else(os::listen, |listener| Ok((listener, String::new())))?;
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        listener.set_nonblocking(true)?;
        epoll.add(&listener, EpollEvent::new(EpollFlags::EPOLLIN, LISTENER))?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            epoll,
            listener,
            socket_name,
            unidentified: HashMap::new(),
            launches: HashMap::new(),
            spawned: HashMap::new(),
            nothing: File::open("/dev/null")?,
            cores,
        })
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }

    pub fn expect(&mut self, launch: LaunchId, first: ProcessId) {
        ModuleFile::expect_changes();
        self.launches.insert(launch, Launch { first, release: None });
    }

    pub fn abandon(&mut self, launch: LaunchId) {
        self.launches.remove(&launch);
    }

    /// Accepts a few connections at a time, so that descriptors are not held for ranks that must wait anyway.
    fn accept(&mut self) {
        for (stream, _) in std::iter::from_fn(|| self.listener.accept().ok()).take(32) {
            let key = stream.as_raw_fd() as u64;
            if let Some(pid) = os::is_own_user(&stream)
                .filter(|_| self.epoll.add(&stream, EpollEvent::new(EpollFlags::EPOLLIN, key)).is_ok())
            {
                self.unidentified.insert(key, (stream, Pid(pid)));
            }
        }
    }

    /// A hello comes in one piece. Anything else loses its connection.
    fn hello_from(&mut self, key: u64) -> Option<(Hello, UnixStream, Pid)> {
        let (mut stream, pid) = self.unidentified.remove(&key)?;
        self.epoll.delete(&stream).ok()?;
        let mut bytes = [0; 256];
        let count = stream.read(&mut bytes).ok()?;
        stream.set_write_timeout(Some(Duration::from_secs(5))).ok()?;
        Some((protocol::receive(&bytes[..count]).ok()?, stream, pid))
    }
}

impl Agent {
    pub(super) fn accept_stubs(&mut self) {
        let mut ready = [EpollEvent::empty(); 64];
        let count = self.stubs.epoll.wait(&mut ready, 0u8).unwrap_or(0);
        for event in &ready[..count] {
            if event.data() == LISTENER {
                self.stubs.accept();
            } else if let Some((hello, link, pid)) = self.stubs.hello_from(event.data())
                && let Some(launch) = self.stubs.launches.get(&hello.launch)
            {
                if hello.parent.is_some() {
                    self.announce_spawned(hello, link, pid);
                    continue;
                }
                let seized = self.seize(launch.first, &hello, link, pid);
                tracing::debug!(%pid, rank = hello.rank, ?seized, "a stub has called");
                self.outbox.post(Notice::Arrived {
                    hello,
                    pid,
                    failure: seized.as_ref().err().map(ToString::to_string),
                });
                if let Ok(id) = seized {
                    self.let_go(id);
                }
            }
        }
    }

    fn seize(&mut self, first: ProcessId, hello: &Hello, link: UnixStream, pid: Pid) -> Result<ProcessId, StubError> {
        let (rank, size) = rank_and_size(hello)?;
        let id = ProcessId(first.0 + rank);
        if self.live.contains_key(&id) {
            return Err(StubError::RankTaken(hello.clone()));
        }
        let phase = Phase::Held { link, launch: hello.launch, program: hello.program };
        let mut process = Process::new(
            ProcessInfo::new(id, rank, size, pid),
            Tracee::seize_launched(self.waiter.kernel(), pid)?,
            phase,
            false,
        );
        process.offer = (size > 1).then_some(hello.offer);
        self.admit(process);
        Ok(id)
    }

    pub(super) fn release(&mut self, launch: LaunchId, start: Start) -> Result<(), AgentError> {
        let input = if let ProgramInput::File(path) = &start.input { Some(path) } else { None };
        let input = input.map(|path| open_redirection(path, File::options().read(true), OFlag::empty()));
        // Of the other nodes, only that of rank 0 needs the input; and the session writes their output.
        if let Some(Err(failure)) = input.as_ref().filter(|_| !self.is_remote) {
            return Err(failure.clone());
        }
        let is_held = |process: &&Process| matches!(process.phase, Phase::Held { .. });
        let held = Some(self.live.values().filter(is_held).count() as u32).filter(|&count| count > 0);
        let output = start
            .output
            .as_ref()
            .filter(|_| !self.is_remote)
            .map(|path| {
                open_redirection(path, File::options().write(true).create(true).truncate(true), OFlag::O_APPEND)
            })
            .transpose()?;
        self.set_search(start.search.clone());
        self.stubs.launches.entry(launch).and_modify(|it| it.release = Some(Release { start, input, output, held }));
        ModuleFile::expect_changes();
        self.out_of_memory_kills = procfs::out_of_memory_kills();
        for id in self.live_among(&IdSet::all()) {
            self.let_go(id);
        }
        Ok(())
    }

    /// Lets a held stub become its program, if its launch has been released.
    pub(super) fn let_go(&mut self, id: ProcessId) {
        let Some(process) = self.live.get_mut(&id) else { return };
        let Phase::Held { link, launch, program } = &process.phase else { return };
        let Some(release) = self.stubs.launches.get(launch).and_then(|launch| launch.release.as_ref()) else {
            return;
        };
        if process.info.rank == 0
            && !process.info.is_spawned
            && let Some(Err(failure)) = &release.input
        {
            let host = os::host_name();
            let why = format!("rank 0 runs on {host}, which {failure}; put the input where it can");
            return self.outbox.post(Notice::Unstartable(id, why));
        }
        let go = release.go(&process.info, *program, self.stubs.cores);
        if let Err(error) = release.send(link, &go, &process.info, &mut self.output, &self.stubs.nothing) {
            self.outbox.warnings.add_process(id.0, format!("could not be started: {error}"));
        }
        if !process.info.is_spawned {
            process.prepare_for(&release.start, &self.rules);
        }
        self.rules.reset_hits(id);
        process.phase = Phase::Starting;
    }
}
