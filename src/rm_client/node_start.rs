//! On another node, the first stub starts the agent that all the stubs there then use.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::socket::{AddressFamily, SockFlag, SockType, UnixAddr, bind, socket};
use nix::unistd::{ForkResult, fork, setsid};

use super::stub::StubAddress;
use crate::os::{self, OrLog};
use crate::protocol;

const PATIENCE: Duration = Duration::from_secs(60);

/// Only one process can have a name, which settles who is first.
fn claim(name: &str) -> Option<OwnedFd> {
    let claimed = socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).ok()?;
    bind(claimed.as_raw_fd(), &UnixAddr::new_abstract(name.as_bytes()).ok()?).ok().map(|()| claimed)
}

impl StubAddress {
    /// The link to this node's agent.
    pub(super) fn reach_agent(&self) -> io::Result<UnixStream> {
        let host = os::host_name();
        // A container can have the session's host name, and yet not its sockets.
        match self.host.as_ref().is_none_or(|own| *own == host).then(|| os::connect(&self.socket)) {
            Some(Ok(link)) => return Ok(link),
            Some(Err(error)) if self.host.is_none() => {
                return Err(io::Error::other(format!("cannot reach hpd: {error}")));
            }
            _ => {}
        }
        let (name, started) =
            (format!("{}.{}.{:08x}", self.socket, self.launch, crc32fast::hash(host.as_bytes())), Instant::now());
        loop {
            match (os::connect(&name), started.elapsed() > PATIENCE) {
                (Ok(link), _) => return Ok(link),
                (Err(error), true) => {
                    return Err(io::Error::other(format!("cannot reach hpd's agent on {host}: {error}")));
                }
                (Err(_), false) => {}
            }
            match claim(&name) {
                Some(claimed) => self.start_agent(claimed)?,
                None => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    /// Returns once it is in touch with the session.
    fn start_agent(&self, stubs: OwnedFd) -> io::Result<()> {
        let ((mut ours, theirs), key) = (UnixStream::pair()?, self.key()?);
        tracing::debug!(contact = ?self.contact, "starting this node's agent");
        let mut command = os::own_command("as-node");
        command.args(self.contact.arguments()).arg(format!("--launch={}", self.launch));
        command
            .env_remove(protocol::network::KEY_VARIABLE)
            .stdin(OwnedFd::from(theirs))
            .stdout(stubs)
            .stderr(Stdio::null());
        // Forks again, or the agent would be a child of the rank that it traces.
        // SAFETY: the stub has one thread, and the closure only makes system calls.
        unsafe {
            command.pre_exec(|| match fork()? {
                ForkResult::Parent { .. } => libc::_exit(0),
                ForkResult::Child => Ok(setsid().map(drop)?),
            })
        };
        command.spawn()?.wait()?;
        drop(command);
        writeln!(ours, "{}", key.reveal()).or_log("give the node's agent its key");
        let mut answer = String::new();
        BufReader::new(ours).read_line(&mut answer).or_log("read the answer of the node's agent");
        match answer.as_str() {
            "\n" => Ok(()),
            "" => Err(io::Error::other(format!("hpd's agent on {} ended as it started", os::host_name()))),
            complaint => Err(io::Error::other(complaint.trim_end())),
        }
    }
}
