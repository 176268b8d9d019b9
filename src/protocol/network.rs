//! Between the session and other nodes, directly or through a node that relays.
//!
//! Requests and notices are numbered from end to end, so a node that comes back by any path misses and repeats none.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AgentReply, AgentRequest, LaunchId, Notice};
use crate::target::Pid;

/// A node picks its own at random.
pub type NodeId = u64;

/// How long a node that is cut off keeps its ranks as they are, and the session keeps its place.
pub const HOLD: Duration = Duration::from_secs(600);
/// Carries the key to the stubs. Open MPI passes on only variables that start so; the others pass on all.
pub const KEY_VARIABLE: &str = "OMPI_HPD_KEY";

/// Where a node calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
pub struct Contact {
    #[arg(long, value_delimiter = ',')]
    pub addresses: Vec<IpAddr>,
    #[arg(long, default_value_t = 0)]
    pub port: u16,
}

impl Contact {
    pub fn arguments(&self) -> [String; 2] {
        let addresses: Vec<_> = self.addresses.iter().map(IpAddr::to_string).collect();
        [format!("--addresses={}", addresses.join(",")), format!("--port={}", self.port)]
    }
}

/// What a node that was sent to attach has found there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Found {
    pub ranks: Vec<Pid>,
    /// The launcher's daemon's connections to further nodes: its own end, and the other.
    pub onward: Vec<(SocketAddr, SocketAddr)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Introduction {
    pub node: NodeId,
    pub host: String,
    /// The launch whose stub started it.
    pub launch: Option<LaunchId>,
    pub found: Found,
    /// The number of the last request that it got, if it has been welcome before.
    pub last_request: Option<u64>,
    /// It could not get through to the relay that it was sent to.
    pub needs_direct_link: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Down {
    /// For one node, or for all.
    Request {
        number: u64,
        to: Option<NodeId>,
        request: AgentRequest,
    },
    /// Requests up to `number` are in `missed`, or do not concern it; later ones follow.
    Welcome {
        node: NodeId,
        number: u64,
        missed: Vec<AgentRequest>,
        notices_seen: u64,
    },
    Seen {
        node: NodeId,
        notices: u64,
    },
    /// It is to call this relay; or, with none, to call again shortly.
    Redirect {
        node: NodeId,
        relay: Option<Contact>,
    },
    BecomeRelay(NodeId),
    /// It is to kill what was launched, let go of the rest, and end.
    End(NodeId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Up {
    Join(Box<Introduction>),
    /// For every node below that was asked and is not lost.
    Reply(u64, AgentReply),
    /// Numbered from 1 by each node.
    Notice(NodeId, u64, Notice),
    Relaying(NodeId, Contact),
    /// With whether their link closed, rather than fell silent.
    Lost(Vec<NodeId>, bool),
}

impl Down {
    /// `None` if it is for all.
    pub fn addressee(&self) -> Option<NodeId> {
        match *self {
            Self::Request { to, .. } => to,
            Self::Welcome { node, .. } | Self::Seen { node, .. } | Self::Redirect { node, .. } => Some(node),
            Self::BecomeRelay(node) | Self::End(node) => Some(node),
        }
    }
}
