//! hpd on another node: an agent, and the threads that join it to the session.

mod launch_proxy;
mod simulation;
mod uplink;

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::socket::{Backlog, listen};

pub use launch_proxy::run_launch_proxy;
pub use simulation::simulate;

use crate::agent;
use crate::mpi::RankVariables;
use crate::os::{self, OrLog};
use crate::protocol::network::Contact;
use crate::protocol::relay;
use crate::protocol::secure::Key;
use crate::protocol::{self, LaunchId};
use crate::rm_client::{RankSelector, process_tree};

/// The key comes as a line on standard input.
#[derive(Debug, clap::Args)]
pub struct Role {
    #[command(flatten)]
    contact: Contact,
    /// Started by a stub: standard output is the socket for stubs, and standard input takes a line in answer
    #[arg(long)]
    launch: Option<LaunchId>,
    /// Started to attach: how to find the ranks
    #[arg(long)]
    selector: Option<RankSelector>,
    #[command(flatten)]
    variables: RankVariables,
}

/// Sheds what the rank's context would pass on. Hydra waits for its descriptors to close, and Open MPI pins it.
fn leave_the_rank() -> io::Result<UnixListener> {
    process_tree::close_inherited_descriptors()?;
    let mut every_core = CpuSet::new();
    (0..CpuSet::count()).try_for_each(|core| every_core.set(core))?;
    sched_setaffinity(nix::unistd::Pid::from_raw(0), &every_core).or_log("use every core");
    let socket: OwnedFd = io::stdout().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdout(io::stderr())?;
    listen(&socket, Backlog::MAXALLOWABLE)?;
    Ok(socket.into())
}

fn read_key() -> io::Result<Key> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Key::parse(&line).ok_or_else(|| io::Error::other("hpd gave no key"))
}

impl Role {
    pub fn run(self) -> io::Result<()> {
        let stubs = self.launch.map(|_| leave_the_rank()).transpose()?;
        agent::block_signals()?;
        let (key, host) = (read_key()?, os::host_name());
        let called = uplink::first_call(&self.contact, &key, &host);
        if stubs.is_some() {
            let mut stub = os::inherited_link()?;
            writeln!(stub, "{}", called.as_ref().err().map(ToString::to_string).unwrap_or_default())?;
        }
        let (channel, found) =
            (called?, self.selector.map(|selector| selector.follow(&self.variables)).unwrap_or_default());
        let is_remote = |(_, far): &(_, std::net::SocketAddr)| !relay::NodeListener::is_own_address(far.ip());
        let found = protocol::network::Found { onward: found.onward.into_iter().filter(is_remote).collect(), ..found };
        let (ours, agents) = UnixStream::pair()?;
        let uplink = uplink::start(channel, key, uplink::introduction(host, self.launch, found)?, ours)?;
        let served = agent::run_on_node(agents, stubs);
        // The panic hook has reported a panic already.
        _ = uplink.join();
        served
    }
}
