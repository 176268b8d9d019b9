//! What a batch job asks of the nodes, and what the nodes have.

use serde::{Deserialize, Serialize};

use super::resources::{Node, ResourceError, count, host_name};
use super::{Attributes, Layout};

/// The resources that size a job. It may have one of them.
pub const SIZING: [&str; 4] = ["nodes", "select", "procs", "ncpus"];
const MAX_NODES: usize = 1024;
const MAX_SLOTS: u32 = 4096;
const MAX_LIST: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    pub chunks: Vec<Node>,
    /// No two chunks may share a node.
    pub is_scattered: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum DemandError {
    #[error("give {0}= or {1}=, not both")]
    Both(&'static str, &'static str),
    #[error("{0}= is too long")]
    TooLong(&'static str),
    #[error(transparent)]
    Resource(#[from] ResourceError),
}

impl Demand {
    pub fn of(job: &Attributes) -> Result<Self, DemandError> {
        let is_scattered = job.text("Resource_List.place").contains("scatter");
        let mut given = SIZING.iter().filter_map(|&name| Some((name, job.get(&format!("Resource_List.{name}"))?)));
        let (list, is_scattered) = match (given.next(), given.next()) {
            (Some((one, _)), Some((other, _))) if other != "ncpus" => {
                return Err(DemandError::Both(one, other));
            }
            (Some((name, value)), _) if value.len() > MAX_LIST => return Err(DemandError::TooLong(name)),
            (None, _) => ("select=1".to_owned(), false),
            (Some(("procs", value)), _) => (format!("select={}", count("procs", value)?), false),
            (Some(("ncpus", value)), _) => (format!("nodes=1:ppn={}", count("ncpus", value)?), false),
            (Some((name, value)), _) => (format!("{name}={value}"), is_scattered || name == "nodes"),
        };
        Ok(Self { chunks: Layout::from_resources(&list)?.0.nodes, is_scattered })
    }
}

/// A part of this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VirtualNode {
    pub name: String,
    pub slots: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum NodeListError {
    #[error("there can be {MAX_NODES} nodes of {MAX_SLOTS} slots at most")]
    TooLarge,
    #[error("the node {0} is named twice")]
    NamedTwice(String),
    #[error(transparent)]
    Resource(#[from] ResourceError),
}

pub fn parse_nodes(list: &str) -> Result<Vec<VirtualNode>, NodeListError> {
    let nodes = Some(parse_hosts(list)?)
        .filter(|nodes| nodes.len() <= MAX_NODES && nodes.iter().all(|node| node.slots <= MAX_SLOTS));
    nodes.ok_or(NodeListError::TooLarge)
}

/// Reads `a:2,b:2`.
pub fn parse_hosts(list: &str) -> Result<Vec<VirtualNode>, NodeListError> {
    let mut nodes: Vec<VirtualNode> = Vec::new();
    for item in list.split(',') {
        let (name, slots) = item.split_once(':').unwrap_or((item, "1"));
        let node = VirtualNode { name: host_name(name)?, slots: count("a node's slots", slots)? };
        if nodes.iter().any(|other| other.name == name) {
            return Err(NodeListError::NamedTwice(node.name));
        }
        nodes.push(node);
    }
    Ok(nodes)
}

pub fn describe_nodes(nodes: &[VirtualNode]) -> String {
    nodes.iter().map(|node| format!("{}:{}", node.name, node.slots)).collect::<Vec<_>>().join(",")
}
