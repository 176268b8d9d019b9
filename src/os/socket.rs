//! The sockets that join hpd's processes on one machine.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sendmsg, sockopt};

use super::log::OrLog;

/// Starts hpd again in one of its internal roles, with the link as its standard input.
///
/// It gets a process group of its own, so Ctrl-C reaches only the front end. It stays in our session:
/// in another, the scheduler would no longer favour it over ranks that are niced.
pub fn helper(role: &str) -> io::Result<(Child, UnixStream)> {
    helper_with(role, |command| command.process_group(0))
}

/// The same, with no tie to our terminal or our output, so that it can outlive both.
pub fn detached_helper(role: &str) -> io::Result<(Child, UnixStream)> {
    helper_with(role, detached)
}

pub fn detached(command: &mut Command) -> &mut Command {
    // SAFETY: the closure only makes a system call.
    unsafe { command.stderr(Stdio::null()).pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) }
}

pub fn own_command(role: &str) -> Command {
    // By /proc, in case the file was replaced; but not by `exe`, which would become the name that ps shows.
    let path = std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(|| "/proc/self/exe".into());
    let mut command = Command::new(path);
    command.arg0("hpd").arg(role).args(super::log::arguments());
    command
}

pub fn helper_with(role: &str, place: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = own_command(role);
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
    Ok((place(&mut command).spawn()?, ours))
}

/// The other end of `helper`'s link. Standard input becomes /dev/null, so that children do not hold the link.
pub fn inherited_link() -> io::Result<UnixStream> {
    let link = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    link.peer_addr().map_err(|_| io::Error::other("this is one of hpd's internal roles; see hpd --help"))?;
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(link)
}

/// Listens on a new name in the abstract namespace, which leaves no file behind however we end.
pub fn listen() -> io::Result<(UnixListener, String)> {
    let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    let name = format!("hpd.{}.{unique:016x}", std::process::id());
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    listener.set_nonblocking(true)?;
    Ok((listener, name))
}

pub fn connect(name: &str) -> io::Result<UnixStream> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    is_own_user(&stream).map(|_| stream).ok_or(io::ErrorKind::PermissionDenied.into())
}

/// The peer's process id, if it runs as our user. Abstract sockets have no permissions of their own.
pub fn is_own_user(stream: &UnixStream) -> Option<i32> {
    let peer = getsockopt(stream, sockopt::PeerCredentials).ok()?;
    (peer.uid() == nix::unistd::geteuid().as_raw()).then(|| peer.pid())
}

/// Standard input, output and error for a process that the peer starts.
pub fn send_streams(link: &UnixStream, streams: [BorrowedFd<'_>; 3]) -> io::Result<()> {
    let (streams, byte) = (streams.map(|stream| stream.as_raw_fd()), [IoSlice::new(&[0])]);
    Ok(sendmsg::<()>(link.as_raw_fd(), &byte, &[ControlMessage::ScmRights(&streams)], MsgFlags::MSG_NOSIGNAL, None)
        .map(drop)?)
}

/// They close on exec.
pub fn receive_streams(link: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 3]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(link.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let parts = message.cmsgs().map_err(|_| io::Error::other("too many open files"))?;
    let raw =
        parts.flat_map(|part| if let ControlMessageOwned::ScmRights(streams) = part { streams } else { Vec::new() });
    // SAFETY: the kernel has just made these descriptors for us, and nothing else owns them.
    let streams: Vec<OwnedFd> = raw.map(|stream| unsafe { OwnedFd::from_raw_fd(stream) }).collect();
    streams.try_into().map_err(|_| io::ErrorKind::UnexpectedEof.into())
}

/// For a process that holds descriptors for each rank. Ranks must not inherit this.
pub fn raise_file_limit() {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard).or_log("raise the limit on open files");
    }
}
