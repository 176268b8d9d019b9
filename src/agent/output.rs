//! The ranks' standard streams: gathers their output into whole lines, and feeds their input.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::termios::{self, LocalFlags, OutputFlags, SetArg};

use super::outbox::Outbox;
use crate::protocol::{Notice, Stream};
use crate::pt_set::ProcessId;

/// A longer line is cut into pieces of this size.
const MAX_LINE: usize = 1 << 20;
const READ_SIZE: usize = 16 << 10;
/// Enough reads to empty the largest pipe, and no more: a child of the rank may still be writing.
const READS_TO_DRAIN: usize = 80;

/// Enough for the last words of a run-time library, and the backtrace that gfortran puts after them.
const KEPT_ERRORS: usize = 4096;

struct Source {
    file: File,
    stream: Stream,
    /// A terminal passes bytes on a moment after they are written, or when it is read.
    may_lag: bool,
    partial: Vec<u8>,
    /// The end of what came, if this is a standard error.
    tail: Vec<u8>,
}

pub(super) struct Output {
    epoll: Epoll,
    /// By process and serial number. One from an earlier run stays until its last writer has gone.
    sources: BTreeMap<(ProcessId, u32), Source>,
    serial: u32,
    inputs: HashMap<ProcessId, (File, Vec<u8>)>,
    buffer: Vec<u8>,
}

fn set_nonblocking(file: &impl AsFd) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop)?)
}

/// With a terminal, C's stdio flushes at each newline, so what was printed before a stop is seen before it.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = nix::pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
    nix::pty::unlockpt(&master)?;
    let slave =
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(nix::pty::ptsname_r(&master)?)?;
    let mut settings = termios::tcgetattr(&slave)?;
    settings.output_flags.remove(OutputFlags::OPOST);
    settings.local_flags.remove(LocalFlags::ECHO | LocalFlags::ISIG);
    termios::tcsetattr(&slave, SetArg::TCSANOW, &settings)?;
    Ok((master.into(), slave.into()))
}

impl Output {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            epoll: Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?,
            sources: BTreeMap::new(),
            serial: 0,
            inputs: HashMap::new(),
            buffer: vec![0; READ_SIZE],
        })
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }

    /// Returns the end that the process writes to.
    pub fn open(&mut self, process: ProcessId, stream: Stream, as_terminal: bool) -> io::Result<OwnedFd> {
        let pipe = || io::pipe().map(|(ours, theirs)| (ours.into(), theirs.into()));
        let (ours, theirs) = if as_terminal { terminal().or_else(|_| pipe()) } else { pipe() }?;
        set_nonblocking(&ours)?;
        self.serial = self.serial.wrapping_add(1);
        self.epoll
            .add(&ours, EpollEvent::new(EpollFlags::EPOLLIN, u64::from(process.0) << 32 | u64::from(self.serial)))?;
        self.sources.insert(
            (process, self.serial),
            Source { file: ours.into(), stream, may_lag: as_terminal, partial: Vec::new(), tail: Vec::new() },
        );
        Ok(theirs)
    }

    /// Returns the end that the process reads from. Before it reads a terminal, C's stdio shows the program's prompt.
    pub fn open_input(&mut self, process: ProcessId, as_terminal: bool) -> io::Result<OwnedFd> {
        let pipe = || io::pipe().map(|(theirs, ours)| (ours.into(), theirs.into()));
        let (ours, theirs) = if as_terminal { terminal().or_else(|_| pipe()) } else { pipe() }?;
        set_nonblocking(&ours)?;
        self.inputs.insert(process, (ours.into(), Vec::new()));
        Ok(theirs)
    }

    /// On a terminal, as there, the program can go on reading afterwards.
    pub fn end_input(&mut self, process: ProcessId) {
        const END_OF_FILE: u8 = 4;
        match self.inputs.get(&process) {
            Some((file, _)) if file.is_terminal() => {
                self.feed(process, &[END_OF_FILE]);
            }
            _ => self.close_input(process),
        }
    }

    /// Writes what the pipe takes and returns how much is left; `None` if the process takes no input.
    pub fn feed(&mut self, process: ProcessId, bytes: &[u8]) -> Option<usize> {
        let (pipe, waiting) = self.inputs.get_mut(&process)?;
        waiting.extend(bytes);
        match pipe.write(waiting) {
            Ok(count) => {
                waiting.drain(..count);
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(_) => return None,
        }
        Some(waiting.len())
    }

    pub fn close_input(&mut self, process: ProcessId) {
        self.inputs.remove(&process);
    }

    /// Reads once from each source that is ready, while the window has room.
    pub fn pump(&mut self, outbox: &mut Outbox) {
        let mut ready = [EpollEvent::empty(); 64];
        let count = self.epoll.wait(&mut ready, 0u8).unwrap_or(0);
        for event in &ready[..count] {
            if outbox.has_room() {
                self.read((ProcessId((event.data() >> 32) as u32), event.data() as u32), outbox);
            }
        }
    }

    /// Sends all that a process has written, whatever the window says; with `unfinished`, a last part line too.
    pub fn drain(&mut self, process: ProcessId, unfinished: bool, outbox: &mut Outbox) {
        let keys: Vec<_> = self.sources.range((process, 0)..=(process, u32::MAX)).map(|(&key, _)| key).collect();
        // In a halt of thousands, one look at all the pipes is cheaper than a read of each.
        let is_quiet = self.epoll.wait(&mut [EpollEvent::empty()], 0u8) == Ok(0);
        for key in keys {
            if !is_quiet || self.sources[&key].may_lag {
                (0..READS_TO_DRAIN).all(|_| self.read(key, outbox));
            }
            if let Some(source) = self.sources.get_mut(&key).filter(|_| unfinished) {
                source.finish_line(process, outbox);
            }
        }
    }

    pub fn last_errors(&self, process: ProcessId) -> String {
        let mut sources = self.sources.range((process, 0)..=(process, u32::MAX)).map(|(_, source)| source);
        let newest = sources.rfind(|source| source.stream == Stream::Err);
        newest.map(|source| String::from_utf8_lossy(&source.tail).into_owned()).unwrap_or_default()
    }

    /// Returns whether there was anything.
    fn read(&mut self, key: (ProcessId, u32), outbox: &mut Outbox) -> bool {
        let Some(source) = self.sources.get_mut(&key) else { return false };
        let bytes = match source.file.read(&mut self.buffer) {
            Ok(count @ 1..) => &self.buffer[..count],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return false,
            // A pipe ends with nothing, a terminal with EIO.
            _ => {
                source.finish_line(key.0, outbox);
                self.sources.remove(&key);
                return false;
            }
        };
        if source.stream == Stream::Err {
            source.tail.extend(&bytes[bytes.len().saturating_sub(KEPT_ERRORS)..]);
            source.tail.drain(..source.tail.len().saturating_sub(KEPT_ERRORS));
        }
        let (lines, rest) = bytes.split_at(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1));
        if !lines.is_empty() {
            outbox.post(Notice::Output {
                process: key.0,
                stream: source.stream,
                lines: [&std::mem::take(&mut source.partial), lines].concat(),
            });
        }
        source.partial.extend(rest);
        if source.partial.len() >= MAX_LINE {
            source.finish_line(key.0, outbox);
        }
        true
    }
}

impl Source {
    fn finish_line(&mut self, process: ProcessId, outbox: &mut Outbox) {
        if !self.partial.is_empty() {
            outbox.post(Notice::Output { process, stream: self.stream, lines: std::mem::take(&mut self.partial) });
        }
    }
}
