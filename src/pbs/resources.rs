//! Resource lists (`nodes=2:ppn=4`, `select=2:mpiprocs=4`) and the nodes and slots they ask for.

use serde::{Deserialize, Serialize};

pub const MAX_RANKS: u32 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum ResourceError {
    #[error("`{0}` is not a resource: write nodes=2:ppn=4 or select=2:mpiprocs=4")]
    NotAResource(String),
    #[error("`{0}` sizes the job twice: give one of nodes=, select= and procs=")]
    SizedTwice(String),
    #[error("`{0}` does not size the job: add nodes=N:ppn=M or select=N:mpiprocs=M")]
    NotSized(String),
    #[error("in `{chunk}`, write {wanted}= for {given}=")]
    WrongKey { chunk: String, wanted: String, given: String },
    #[error("a job needs at least 1 process")]
    NoProcesses,
    #[error("a job can have at most {MAX_RANKS} processes")]
    TooManyProcesses,
    #[error("{what} must be a whole number from 1 up, not `{text}`")]
    NotACount { what: String, text: String },
    #[error("`{}` is not a host name", .0.escape_debug())]
    NotAHost(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// `None` leaves the choice to the launcher.
    pub name: Option<String>,
    pub slots: u32,
    /// The slots that it takes up in a batch system, which `ncpus=` can make more than its processes.
    pub cpus: u32,
}

impl Node {
    pub fn new(name: Option<String>, slots: u32) -> Self {
        Self { name, slots, cpus: slots }
    }
}

/// Ranks fill the nodes in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub nodes: Vec<Node>,
}

impl Layout {
    pub fn single_node(slots: u32) -> Result<Self, ResourceError> {
        let mut layout = Self::default();
        layout.push(Node::new(None, slots), 1)?;
        Ok(layout)
    }

    /// Reads a `-l` list. Also returns the resources that do not size a job, such as `walltime`.
    pub fn from_resources(list: &str) -> Result<(Self, Vec<String>), ResourceError> {
        let (mut layout, mut ignored) = (Self::default(), Vec::new());
        for resource in list.split(',').map(str::trim) {
            let Some((name, value)) = resource.split_once('=') else {
                return Err(ResourceError::NotAResource(resource.to_owned()));
            };
            match name {
                "nodes" | "select" | "procs" if !layout.nodes.is_empty() => {
                    return Err(ResourceError::SizedTwice(list.to_owned()));
                }
                "nodes" => value.split('+').try_for_each(|chunk| layout.push_chunk(chunk, "ppn"))?,
                "select" => value.split('+').try_for_each(|chunk| layout.push_chunk(chunk, "mpiprocs"))?,
                "procs" => layout.push(Node::new(None, count(name, value)?), 1)?,
                _ => ignored.push(name.to_owned()),
            }
        }
        if layout.nodes.is_empty() {
            return Err(ResourceError::NotSized(list.to_owned()));
        }
        Ok((layout, ignored))
    }

    /// From the host of each slot.
    pub fn from_hosts(hosts: &[String]) -> Self {
        let node = |same: &[String]| Node::new(Some(same[0].clone()), same.len() as u32);
        Self { nodes: hosts.chunk_by(|a, b| a == b).map(node).collect() }
    }

    pub fn size(&self) -> u32 {
        self.nodes.iter().map(|node| node.slots).sum()
    }

    /// Places the ranks of `more` after these. Two plain rank counts share one node.
    pub fn append(&mut self, more: Self) {
        match (self.nodes.as_mut_slice(), more.nodes.as_slice()) {
            ([mine @ Node { name: None, .. }], [Node { name: None, slots, .. }]) => mine.slots += slots,
            _ => self.nodes.extend(more.nodes),
        }
    }

    /// What tells a rank its place. Task 1 is the job's own shell.
    pub fn rank_variables(&self, rank: u32) -> impl Iterator<Item = (&'static str, u32)> {
        self.task_variables(rank, rank + 2).into_iter().chain([("PMI_RANK", rank), ("PMI_SIZE", self.size())])
    }

    pub(super) fn task_variables(&self, slot: u32, task: u32) -> [(&'static str, u32); 3] {
        [("PBS_VNODENUM", slot), ("PBS_NODENUM", self.node_of(slot) as u32), ("PBS_TASKNUM", task)]
    }

    pub fn node_of(&self, rank: u32) -> usize {
        let mut end = 0;
        let ends_after_rank = |node: &Node| {
            end += node.slots;
            rank < end
        };
        self.nodes.iter().position(ends_after_rank).unwrap_or(0)
    }

    /// One `+`-separated part: a count or a host, then `:name=value` pairs and bare properties.
    fn push_chunk(&mut self, chunk: &str, slots_key: &str) -> Result<(), ResourceError> {
        let (mut name, mut copies, mut slots, mut cpus) = (None, 1, 1, 1);
        for (index, part) in chunk.split(':').enumerate() {
            match part.split_once('=') {
                Some((key, value)) if key == slots_key => slots = count(key, value)?,
                Some((key @ ("ppn" | "mpiprocs"), _)) => {
                    return Err(ResourceError::WrongKey {
                        chunk: chunk.to_owned(),
                        wanted: slots_key.to_owned(),
                        given: key.to_owned(),
                    });
                }
                Some((key @ "ncpus", value)) => cpus = count(key, value)?,
                Some(("host" | "vnode", host)) => name = Some(host_name(host)?),
                None if index == 0 && slots_key == "ppn" && part.starts_with(char::is_alphabetic) => {
                    name = Some(host_name(part)?)
                }
                None if index == 0 => copies = count("the number of nodes", part)?,
                _ => {}
            }
        }
        self.push(Node { name, slots, cpus: cpus.max(slots) }, copies)
    }

    fn push(&mut self, node: Node, copies: u32) -> Result<(), ResourceError> {
        if node.slots == 0 {
            return Err(ResourceError::NoProcesses);
        }
        if u64::from(self.size()) + u64::from(copies) * u64::from(node.slots) > u64::from(MAX_RANKS) {
            return Err(ResourceError::TooManyProcesses);
        }
        self.nodes.extend(std::iter::repeat_n(node, copies as usize));
        Ok(())
    }
}

pub(super) fn count(what: &str, text: &str) -> Result<u32, ResourceError> {
    text.parse()
        .ok()
        .filter(|&n| n > 0)
        .ok_or_else(|| ResourceError::NotACount { what: what.to_owned(), text: text.to_owned() })
}

pub(super) fn host_name(text: &str) -> Result<String, ResourceError> {
    let valid = (1..=255).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    if valid { Ok(text.to_owned()) } else { Err(ResourceError::NotAHost(text.to_owned())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slots(list: &str) -> Vec<u32> {
        Layout::from_resources(list).unwrap().0.nodes.iter().map(|node| node.slots).collect()
    }

    #[test]
    fn torque_and_openpbs_lists_size_a_job() {
        assert_eq!(slots("nodes=2:ppn=3"), [3, 3]);
        assert_eq!(slots("nodes=a:ppn=2+b"), [2, 1]);
        assert_eq!(slots("select=2:ncpus=8:mpiprocs=4:mem=1gb+1"), [4, 4, 1]);
        assert_eq!(slots("select=2:ncpus=8"), [1, 1]);
        assert_eq!(Layout::from_resources("walltime=1:00,nodes=1").unwrap().1, ["walltime"]);
    }

    #[test]
    fn bad_lists_name_their_fault() {
        for (list, cause) in [
            ("nodes=0", "from 1 up"),
            ("nodes=2:ppn=x", "ppn must"),
            ("select=2:ppn=2", "mpiprocs="),
            ("nodes=4000000:ppn=4000000", "at most"),
            ("walltime=5", "does not size"),
            ("nodes=1,select=1", "twice"),
            ("4", "not a resource"),
        ] {
            assert!(Layout::from_resources(list).unwrap_err().to_string().contains(cause), "{list}");
        }
    }

    #[test]
    fn a_node_file_has_a_line_for_each_rank() {
        let layout = Layout::from_hosts(&["a", "a", "b"].map(str::to_owned));
        assert_eq!((layout.size(), layout.node_of(1), layout.node_of(2)), (3, 0, 1));
    }
}
