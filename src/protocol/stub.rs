//! Between a stub, which stands in for a rank, and its node's agent.

use std::ffi::OsString;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};

use super::LaunchId;
use crate::mpi::Offer;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub launch: LaunchId,
    /// Which of the job's programs this rank runs.
    pub program: u32,
    pub rank: Option<u32>,
    pub size: Option<u32>,
    pub offer: Offer,
    /// A tool such as valgrind, inside which a wrapper has run the stub.
    pub tool: Option<String>,
    /// For a child of MPI_Comm_spawn: a number that all children of that call have.
    pub parent: Option<u64>,
}

impl Hello {
    /// For when another process has come as the same rank.
    pub fn twin_complaint(&self) -> String {
        let (rank, size) = (self.rank.unwrap_or(0), self.size.unwrap_or(1));
        format!(
            "the launcher started several processes as rank {rank} of {size}, which would run as separate jobs of size {size}; \
             use the MPI's own launcher, or name its variables with --rank-env and --size-env"
        )
    }
}

/// The stub has been seized, and may now become the program.
#[derive(Debug, Serialize, Deserialize)]
pub struct Go {
    /// `None` keeps those that the launcher gave.
    pub arguments: Option<Vec<OsString>>,
    pub environment: Vec<(OsString, OsString)>,
    /// As in `Start`.
    pub additions: Vec<(OsString, OsString)>,
    pub is_nice: bool,
    /// The children that it spawns are to start as stubs too.
    pub follows_spawns: bool,
    /// The standard streams for which the user named a file.
    pub is_redirected: [bool; 3],
}

/// `streams` become the rank's standard input, output and error.
pub fn send_go(link: &UnixStream, go: &Go, streams: [BorrowedFd<'_>; 3]) -> io::Result<()> {
    crate::os::send_streams(link, streams).and_then(|()| super::send(link, go))
}

pub fn receive_go(link: &UnixStream) -> io::Result<(Go, [OwnedFd; 3])> {
    crate::os::receive_streams(link).and_then(|streams| Ok((super::receive(link)?, streams)))
}
