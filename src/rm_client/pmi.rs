//! The server's side of PMI-1, through which MPICH ranks find each other. It does no I/O.

use std::collections::{HashMap, HashSet};

use crate::pbs::Layout;

pub(super) const MAX_LINE: usize = 4096;
const MAX_VALUE: usize = 1024;
const MAX_KEYS_PER_RANK: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum PmiAction {
    Nothing,
    Reply(String),
    /// For every rank: the barrier is complete.
    Broadcast(String),
    Abort(i32),
}

pub(super) struct Server {
    /// The program that each rank runs.
    programs: Vec<u32>,
    name: String,
    values: HashMap<String, String>,
    in_barrier: HashSet<u32>,
    has_begun: bool,
    finalized: HashSet<u32>,
}

/// `(vector,(first node, nodes, ranks on each),...)`, which tells ranks who shares their node.
fn process_mapping(layout: &Layout) -> String {
    let mut first = 0;
    let blocks = layout.nodes.chunk_by(|a, b| a.slots == b.slots).map(|block| {
        first += block.len();
        format!(",({},{},{})", first - block.len(), block.len(), block[0].slots)
    });
    let mapping = format!("(vector{})", blocks.collect::<String>());
    // The nodes are all this machine, so it is also true to say that there is one.
    if mapping.len() < MAX_VALUE { mapping } else { format!("(vector,(0,1,{}))", layout.size()) }
}

impl Server {
    pub fn new(layout: &Layout, programs: Vec<u32>) -> Self {
        let values = HashMap::from([("PMI_process_mapping".to_owned(), process_mapping(layout))]);
        Self {
            programs,
            name: format!("hpd_{}", std::process::id()),
            values,
            in_barrier: HashSet::new(),
            has_begun: false,
            finalized: HashSet::new(),
        }
    }

    /// Whether the others would wait for ever if this rank ended now.
    pub fn still_needs(&self, rank: u32) -> bool {
        self.has_begun && !self.finalized.contains(&rank)
    }

    pub fn handle(&mut self, rank: u32, line: &str) -> PmiAction {
        let field = |name: &str| line.split_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let reply = match field("cmd") {
            Some("init") if field("pmi_version") == Some("1") => {
                self.has_begun = true;
                "response_to_init pmi_version=1 pmi_subversion=1 rc=0".to_owned()
            }
            Some("init") => "response_to_init pmi_version=1 pmi_subversion=1 rc=-1".to_owned(),
            Some("get_maxes") => format!("maxes kvsname_max=256 keylen_max=64 vallen_max={MAX_VALUE} rc=0"),
            Some("get_appnum") => format!("appnum appnum={} rc=0", self.programs.get(rank as usize).unwrap_or(&0)),
            Some("get_universe_size") => format!("universe_size size={} rc=0", self.programs.len()),
            Some("get_my_kvsname") => format!("my_kvsname kvsname={} rc=0", self.name),
            Some("put") => match field("key")
                .zip(field("value"))
                .filter(|_| self.values.len() < MAX_KEYS_PER_RANK * self.programs.len())
            {
                Some((key, value)) => {
                    self.values.insert(key.to_owned(), value.to_owned());
                    "put_result rc=0 msg=success".to_owned()
                }
                None => "put_result rc=-1 msg=refused".to_owned(),
            },
            Some("get") => match field("key").and_then(|key| self.values.get(key)) {
                Some(value) => format!("get_result rc=0 msg=success value={value}"),
                None => "get_result rc=-1 msg=not_found value=unknown".to_owned(),
            },
            Some("barrier_in") => return self.enter_barrier(rank),
            Some("finalize") => {
                self.finalized.insert(rank);
                "finalize_ack rc=0".to_owned()
            }
            Some("abort") => {
                return PmiAction::Abort(field("exitcode").and_then(|code| code.parse().ok()).unwrap_or(1));
            }
            Some(command @ ("publish_name" | "unpublish_name" | "lookup_name")) => {
                format!("{}_result rc=-1 msg=not_supported", command.trim_end_matches("_name"))
            }
            Some(_) => "unknown rc=-1 msg=not_supported".to_owned(),
            // A spawn request is many lines, and is answered after its last.
            None if line.trim() == "endcmd" => "spawn_result rc=-1 msg=not_supported".to_owned(),
            None => return PmiAction::Nothing,
        };
        PmiAction::Reply(format!("cmd={reply}\n"))
    }

    fn enter_barrier(&mut self, rank: u32) -> PmiAction {
        self.in_barrier.insert(rank);
        if self.in_barrier.len() < self.programs.len() {
            return PmiAction::Nothing;
        }
        self.in_barrier.clear();
        PmiAction::Broadcast("cmd=barrier_out rc=0\n".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server() -> Server {
        Server::new(&Layout::from_resources("nodes=2:ppn=1").unwrap().0, vec![0, 1])
    }

    #[test]
    fn a_value_crosses_the_barrier() {
        let mut server = server();
        server.handle(0, "cmd=put kvsname=k key=card value=a=b");
        assert_eq!(server.handle(0, "cmd=barrier_in"), PmiAction::Nothing);
        assert_eq!(server.handle(0, "cmd=barrier_in"), PmiAction::Nothing);
        assert_eq!(server.handle(1, "cmd=barrier_in"), PmiAction::Broadcast("cmd=barrier_out rc=0\n".into()));
        assert_eq!(
            server.handle(1, "cmd=get kvsname=k key=card"),
            PmiAction::Reply("cmd=get_result rc=0 msg=success value=a=b\n".into())
        );
    }

    #[test]
    fn what_is_not_served_is_refused_once() {
        let mut server = server();
        assert_eq!(server.handle(0, "mcmd=spawn"), PmiAction::Nothing);
        for line in ["endcmd", "cmd=lookup_name service=x", "cmd=get key=absent", "cmd=init pmi_version=2"] {
            assert!(matches!(server.handle(0, line), PmiAction::Reply(reply) if reply.contains("rc=-1")), "{line}");
        }
    }

    #[test]
    fn unequal_nodes_have_a_block_each() {
        assert_eq!(
            process_mapping(&Layout::from_resources("nodes=2:ppn=4+1:ppn=2").unwrap().0),
            "(vector,(0,2,4),(2,1,2))"
        );
    }
}
