//! How the session stands at one moment. Its size follows the number of different states, not of ranks.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Session;
use super::cluster::host_list;
use crate::protocol::Policy;
use crate::pt_set::{IdSet, PtSet, SetExpr};

/// A process's state as the user sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum State {
    Ready,
    Running,
    Runnable,
    Held,
    /// A core file.
    Dead,
    /// Its node is lost.
    Unreachable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LostNode {
    pub host: String,
    pub processes: IdSet,
    /// Its agent closed the link, as opposed to falling silent.
    pub has_closed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overview {
    pub all: IdSet,
    pub running: IdSet,
    /// Runnable, held, or a core.
    pub stopped: IdSet,
    /// Those with every thread held.
    pub held: IdSet,
    /// The threads that stand still in processes that run.
    pub still: PtSet,
    /// With those that are not born yet.
    pub running_threads: PtSet,
    pub held_threads: PtSet,
    /// The part of those that a barrier holds.
    pub at_barriers: PtSet,
    pub cores: IdSet,
    /// On a node that is lost. They are neither running nor stopped meanwhile.
    pub unreachable: IdSet,
    pub attached: IdSet,
    /// Those with an event that is still held back.
    pub untold: IdSet,
    pub focus: SetExpr,
    pub policy: Policy,
    pub actionpoint_count: usize,
    pub set_count: usize,
    /// Grows when a client changes values or current frames, which no event tells.
    pub edits: u64,
    /// The job follows a recording, so it can go back.
    pub is_replay: bool,
    /// It is being run again for that, and all its processes count as running.
    pub is_going_back: bool,
    executables: Vec<(IdSet, PathBuf)>,
    lost_nodes: Vec<LostNode>,
}

impl Overview {
    pub fn live(&self) -> IdSet {
        self.running.union(&self.stopped).difference(&self.cores)
    }

    pub fn ready(&self) -> IdSet {
        self.all.difference(&self.running).difference(&self.stopped).difference(&self.unreachable)
    }

    pub fn runnable(&self) -> IdSet {
        self.stopped.difference(&self.cores).difference(&self.held)
    }

    pub fn by_state(&self) -> [(State, IdSet); 6] {
        [
            (State::Ready, self.ready()),
            (State::Running, self.running.clone()),
            (State::Runnable, self.runnable()),
            (State::Held, self.held.difference(&self.unreachable)),
            (State::Unreachable, self.unreachable.clone()),
            (State::Dead, self.cores.clone()),
        ]
    }

    /// In the order of their first processes.
    pub fn executables(&self, among: &IdSet) -> Vec<(IdSet, &Path)> {
        let parts = self.executables.iter().map(|(members, path)| (members.intersection(among), path.as_path()));
        let mut parts: Vec<_> = parts.filter(|(members, _)| !members.is_empty()).collect();
        parts.sort_by_key(|(members, _)| members.first());
        parts
    }

    /// Those of these processes that are out of reach, and why.
    pub fn missing_hosts(&self, processes: &IdSet) -> Option<(IdSet, String)> {
        let missing = Some(processes.intersection(&self.unreachable)).filter(|it| !it.is_empty())?;
        let lost = self.lost_nodes.iter().filter(|node| node.processes.intersects(&missing));
        let how = match lost.clone().all(|node| node.has_closed) {
            true => "hpd's agent has gone on",
            false => "there is no answer from",
        };
        let mut hosts: Vec<_> = lost.map(|node| &node.host).collect();
        hosts.sort();
        Some((missing, format!("{how} {}", host_list(&hosts))))
    }
}

impl Session {
    /// Each node's name and processes, in the order of their first ones.
    pub fn hosts(&self) -> Vec<(String, IdSet)> {
        let (all, nodes) = (self.table().all(), self.cluster.nodes.values());
        let mut hosts = Vec::from_iter(nodes.map(|node| (node.host.clone(), node.processes.intersection(&all))));
        hosts.push((crate::os::host_name(), all.difference(&self.cluster.processes())));
        hosts.retain(|(_, processes)| !processes.is_empty());
        hosts.sort_by_key(|(_, processes)| processes.first());
        hosts
    }

    pub fn overview(&self) -> Overview {
        let table = self.table();
        let lost = self.cluster.nodes.values().filter_map(|node| {
            Some(LostNode {
                has_closed: node.has_closed()?,
                host: node.host.clone(),
                processes: node.processes.clone(),
            })
        });
        let overview = Overview {
            is_replay: self.options.recorded.is_some(),
            is_going_back: self.going_back.is_some(),
            all: table.all(),
            running: table.running(),
            stopped: table.stopped().union(&table.cores()),
            held: self.run_state.held().whole_processes().difference(&table.running()),
            still: table.still().clone(),
            running_threads: table.running_threads(),
            held_threads: self.run_state.held(),
            at_barriers: self.run_state.at_barriers(),
            cores: table.cores(),
            unreachable: table.unreachable(),
            attached: table.attached().clone(),
            untold: self.events.untold(),
            focus: self.focus().clone(),
            policy: self.policy.clone(),
            actionpoint_count: self.actionpoints.all.len(),
            set_count: self.named_sets().len(),
            edits: self.edits,
            executables: table.executables().to_vec(),
            lost_nodes: lost.collect(),
        };
        if self.going_back.is_none() {
            return overview;
        }
        let (stopped, held, still, held_threads, at_barriers) = Default::default();
        let (running, running_threads) = (table.all(), PtSet::whole(&table.all()));
        Overview { running, running_threads, stopped, held, still, held_threads, at_barriers, ..overview }
    }
}
