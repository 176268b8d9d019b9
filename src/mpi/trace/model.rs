//! Events and definitions, as every format's reader gives them and its writer takes them.

/// OTF2's collective operations, by their numbers.
pub(super) const OPERATIONS: [&str; 17] = [
    "Barrier",
    "Bcast",
    "Gather",
    "Gatherv",
    "Scatter",
    "Scatterv",
    "Allgather",
    "Allgatherv",
    "Alltoall",
    "Alltoallv",
    "Alltoallw",
    "Allreduce",
    "Reduce",
    "Reduce_scatter",
    "Scan",
    "Exscan",
    "Reduce_scatter_block",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Otf2,
    Otf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Peer {
    pub in_communicator: u32,
    pub in_world: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Message {
    pub peer: Peer,
    pub communicator: u32,
    pub tag: u32,
    pub bytes: u64,
    pub request: Option<u64>,
}

/// As Score-P counts them, the totals include what a rank gives to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Collective {
    pub operation: u8,
    pub communicator: u32,
    pub root: Option<Peer>,
    pub sent: u64,
    pub received: u64,
}

/// Ids are indices into `Definitions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TraceEvent {
    Enter(u32),
    Leave(u32),
    Send(Message),
    Receive(Message),
    /// These three have a request.
    SendComplete(u64),
    ReceivePosted(u64),
    Cancelled(u64),
    CollectiveBegin,
    CollectiveEnd(Collective),
    Memory(u64),
    Transfer {
        file: u32,
        is_write: bool,
        bytes: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegionKind {
    Function,
    /// An MPI call that may wait for another rank.
    Waiting,
    OtherMpi,
    Io,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Region {
    pub name: String,
    pub kind: RegionKind,
}

impl Region {
    /// `is_io` if the trace says so. MPI's calls are known by their names, which is all that some traces give.
    pub fn new(name: String, is_io: bool) -> Self {
        const WAITING: [&str; 14] = [
            "send",
            "ssend",
            "rsend",
            "recv",
            "mrecv",
            "sendrecv",
            "sendrecv_replace",
            "probe",
            "iprobe",
            "mprobe",
            "improbe",
            "win_fence",
            "win_wait",
            "win_lock",
        ];
        let waits = |call: &str| {
            WAITING.contains(&call)
                || ["wait", "test", "neighbor_"].iter().any(|start| call.starts_with(start))
                || OPERATIONS.iter().any(|operation| operation.eq_ignore_ascii_case(call))
        };
        let kind = match name.trim_end_matches('_').to_lowercase().strip_prefix("mpi_") {
            Some(call) if call.starts_with("file_") => RegionKind::Io,
            Some(call) if waits(call) => RegionKind::Waiting,
            Some(_) => RegionKind::OtherMpi,
            None if is_io => RegionKind::Io,
            None => RegionKind::Function,
        };
        Self { name, kind }
    }

    pub fn is_call(&self, call: &str) -> bool {
        self.name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("mpi_"))
            && self.name[4..].trim_end_matches('_').eq_ignore_ascii_case(call)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Communicator {
    pub name: String,
    /// World ranks.
    pub members: Vec<u32>,
}

/// One thread.
#[derive(Clone, Copy, Debug)]
pub(super) struct Location {
    pub id: u64,
    pub rank: u32,
    /// Thread 0 is the one that called MPI_Init.
    pub thread: u32,
    pub events: u64,
}

#[derive(Debug, Default)]
pub(super) struct Definitions {
    pub ticks_per_second: u64,
    pub start: u64,
    pub length: u64,
    /// Of each rank.
    pub hosts: Vec<String>,
    pub locations: Vec<Location>,
    pub regions: Vec<Region>,
    pub communicators: Vec<Communicator>,
    pub files: Vec<String>,
}

impl Definitions {
    pub fn peer(&self, communicator: u32, in_communicator: u32) -> Option<Peer> {
        let in_world = *self.communicators.get(communicator as usize)?.members.get(in_communicator as usize)?;
        Some(Peer { in_communicator, in_world })
    }
}

/// Takes one location's events, in order of time.
pub(super) trait Sink {
    fn event(&mut self, time: u64, event: &TraceEvent);
}

/// Gives each distinct value the next index.
pub(super) struct Numbering<T> {
    pub values: Vec<T>,
    indices: std::collections::HashMap<T, u32>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { values: Vec::new(), indices: Default::default() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Numbering<T> {
    pub fn of(&mut self, value: T) -> u32 {
        *self.indices.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

/// Finds our index for a file's own id. Small ids, which are the rule, need no hashing.
#[derive(Default)]
pub(super) struct Indices {
    small: Vec<Option<u32>>,
    large: std::collections::HashMap<u64, u32>,
}

impl Indices {
    const SMALL: u64 = 1 << 20;

    pub fn insert(&mut self, id: u64, index: u32) {
        if id < Self::SMALL {
            self.small.resize(self.small.len().max(id as usize + 1), None);
            self.small[id as usize] = Some(index);
        } else {
            self.large.insert(id, index);
        }
    }

    #[inline]
    pub fn get(&self, id: u64) -> Option<u32> {
        self.small.get(id as usize).copied().unwrap_or_else(|| self.large.get(&id).copied())
    }
}
