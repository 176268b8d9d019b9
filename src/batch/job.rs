//! A batch job, as the spool stores it.

use serde::{Deserialize, Serialize};

use crate::pbs::{After, Attributes, Layout, Node, clock_time, parse_seconds, split_variables};

/// Exit statuses that are not a script's own. A signal gives 256 more than its number.
pub const NOT_STARTED: i32 = -1;
pub const RETRY: i32 = -3;
pub const MOM_LOST: i32 = -4;
pub const OVER_WALLTIME: i32 = -11;

/// The slots that one chunk has on a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub node: String,
    pub slots: Vec<u32>,
    /// Its lines in the node file.
    pub processes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub start: u64,
    pub shares: Vec<Share>,
    pub cookie: String,
    /// Where its MOM listens, on the loopback interface.
    pub port: u16,
    pub is_suspended: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ending {
    pub time: u64,
    /// `None` if it was deleted before it started.
    pub status: Option<i32>,
    pub comment: Option<String>,
    pub session: u32,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub processor_seconds: u64,
    /// Of the largest process.
    pub kilobytes: u64,
    pub seconds: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub number: u64,
    pub id: String,
    pub submitted: u64,
    /// As they were submitted, with the defaults filled in.
    pub attributes: Attributes,
    /// Some of the letters u, o and s.
    pub holds: String,
    /// The dependencies that are not met yet.
    pub awaited: Vec<(After, u64)>,
    /// How often its prologue has sent it back.
    pub retries: u32,
    pub is_deleted: bool,
    pub run: Option<Run>,
    pub ending: Option<Ending>,
}

impl Usage {
    pub fn attributes(self) -> Attributes {
        let (cput, walltime) = (clock_time(self.processor_seconds), clock_time(self.seconds));
        let all = [("cput", cput), ("mem", format!("{}kb", self.kilobytes)), ("walltime", walltime)];
        all.into_iter().map(|(name, value)| (format!("resources_used.{name}"), value)).collect()
    }
}

impl Run {
    pub fn exec_host(&self) -> String {
        let slots =
            self.shares.iter().flat_map(|share| share.slots.iter().map(|slot| format!("{}/{slot}", share.node)));
        slots.collect::<Vec<_>>().join("+")
    }

    /// Each node once, in the order of its first chunk.
    pub fn layout(&self) -> Layout {
        let mut nodes: Vec<Node> = Vec::new();
        for share in &self.shares {
            match nodes.iter_mut().find(|node| node.name.as_ref() == Some(&share.node)) {
                Some(node) => node.slots += share.processes,
                None => nodes.push(Node::new(Some(share.node.clone()), share.processes)),
            }
        }
        Layout { nodes }
    }
}

impl Job {
    pub fn state(&self) -> char {
        match (&self.run, &self.ending) {
            (_, Some(_)) => 'C',
            (Some(_), _) if self.is_deleted => 'E',
            (Some(run), _) if run.is_suspended => 'S',
            (Some(_), _) => 'R',
            _ if self.holds.is_empty() && self.awaited.is_empty() => 'Q',
            _ => 'H',
        }
    }

    pub fn name(&self) -> &str {
        self.attributes.text("Job_Name")
    }

    pub fn user(&self) -> &str {
        self.attributes.text("euser")
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        split_variables(self.attributes.text("Variable_List"))
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables().into_iter().rfind(|pair| pair.0 == name).map(|pair| pair.1)
    }

    pub fn walltime(&self) -> Option<u64> {
        parse_seconds(self.attributes.get("Resource_List.walltime")?).ok().filter(|&seconds| seconds > 0)
    }

    /// Whether what depends on this job may run. `None` while that is open.
    pub fn meets(&self, after: After) -> Option<bool> {
        match (after, self.ending.as_ref().map(|ending| ending.status)) {
            (After::Start, _) if self.run.is_some() => Some(true),
            (_, None) => None,
            (After::Start, _) => Some(false),
            (After::Success, Some(status)) => Some(status == Some(0)),
            (After::Failure, Some(status)) => Some(status != Some(0)),
            (After::End, _) => Some(true),
        }
    }
}
