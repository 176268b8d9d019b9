//! The children of MPI_Comm_spawn. Those of one call get the next free ids, in the order of their ranks.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Session;
use super::run_state::{ProcessEvent, Transition};
use crate::pbs::MAX_RANKS;
use crate::protocol::network::NodeId;
use crate::protocol::stub::Hello;
use crate::protocol::{AgentRequest, LaunchId};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::Pid;

/// The processes of each call, by its launch and its `Hello::parent`.
#[derive(Default)]
pub(super) struct Spawns(HashMap<(LaunchId, u64), IdSet>);

impl Spawns {
    pub fn processes(&self) -> IdSet {
        IdSet::union_of(self.0.values())
    }

    pub fn forget(&mut self, processes: &IdSet) {
        self.0.retain(|_, own| !own.intersects(processes));
    }
}

impl Session {
    pub(super) fn on_spawned(&mut self, hello: &Hello, pid: Pid, node: Option<NodeId>) {
        let (Some(key), Some(rank), Some(size)) = (hello.parent, hello.rank, hello.size) else { return };
        let world = self.world_for(hello.launch, key, size);
        let Some(child) = world.and_then(|it| Some(it.first()? + rank).filter(|&id| it.contains(id))).map(ProcessId)
        else {
            return self.tell(AgentRequest::Disown { parent: key });
        };
        self.run_state.table.set_pid(child, pid);
        self.run_state.table.set_rank(child, Some(rank));
        self.coordinate(Transition::Spawned(child));
        if let Some(node) = node {
            self.cluster.place(child, node);
        }
        self.tell(AgentRequest::Adopt { pid, process: child });
    }

    /// The ids of the call's children. `None` if they are not to join the session.
    fn world_for(&mut self, launch: LaunchId, key: u64, size: u32) -> Option<IdSet> {
        let parent = self.launches.processes(launch).intersection(&self.table().all()).first().map(ProcessId)?;
        if let Some(world) = self.spawns.0.get(&(launch, key)) {
            return Some(world.clone());
        }
        let first = self.table().next_id();
        let Some(last) = (first + size).checked_sub(1).filter(|&last| last < MAX_RANKS) else {
            self.warn(format!("a spawned process runs without hpd, since a session has at most {MAX_RANKS}"));
            return None;
        };
        let (world, programs) = (IdSet::range(first, last), self.table().executables());
        // Until it starts its own, a child is listed with its parent's program.
        let program = programs.iter().find(|(owners, _)| owners.contains(parent.0))?.1.clone();
        self.run_state.table.set_executable(&world, &program);
        world.process_ids().for_each(|child| self.run_state.table.add_child(child, parent));
        self.spawns.0.insert((launch, key), world.clone());
        Some(world)
    }

    pub(super) fn on_spawn_started(&mut self, process: ProcessId, executable: PathBuf) {
        self.run_state.table.set_executable(&process.into(), &executable);
        self.coordinate(Transition::Started(process.into()));
        self.events.hold(&PtSet::process(process.0), ProcessEvent::Spawned(executable));
    }
}
