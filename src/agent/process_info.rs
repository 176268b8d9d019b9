//! A process's place in the job, and its threads as the user numbers them. Live processes and cores both have one.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use crate::checks::Findings;
use crate::debuginfo::python::Main;
use crate::inspect::{
    Context, FrameInfo, Identity, Neighbours, OpenRegions, StopPosition, ThreadView, UserValue, UserVariables, View,
};
use crate::mpi::{RankMpiState, mpi_objects};
use crate::protocol::{Cause, Failure, Policy, Stop};
use crate::pt_set::{Classes, IdSet, ProcessId};
use crate::target::{Pid, Target, Tid};

#[derive(Clone, Default)]
pub(super) struct ThreadState {
    /// `None` for one that the MPI library seems to have started for itself.
    pub number: Option<u32>,
    /// It was seen to be started inside MPI_Init, or by such a thread. Only then is it known to be the library's.
    pub is_from_mpi_init: bool,
    pub position: StopPosition,
    /// The frame that `up` and `down` chose.
    pub frame: Option<usize>,
}

#[derive(Clone)]
pub(super) struct ProcessInfo {
    pub id: ProcessId,
    pub rank: u32,
    pub size: u32,
    pub pid: Pid,
    /// It is a child of MPI_Comm_spawn, so its rank is not its id.
    pub is_spawned: bool,
    /// It is no core file.
    pub is_alive: bool,
    pub threads: BTreeMap<Tid, ThreadState>,
    /// The threads that have stopped alone. It is empty when the whole process has.
    pub still: BTreeSet<Tid>,
    pub next_number: u32,
    /// The thread that last stopped the process.
    pub current: Tid,
    /// What that was for, if the process failed.
    pub failure: Option<Failure>,
    /// Its own, for a snapshot.
    pub findings: Arc<Findings>,
    pub variables: Arc<UserVariables>,
    pub views: Arc<[View]>,
    pub python_main: Option<Arc<Main>>,
    /// Where its script has called `sys.exit`. mpi4py calls MPI_Finalize only when those frames are gone.
    pub exited_at: Option<FrameInfo>,
    /// For a core from a snapshot.
    pub saved_mpi_state: Option<RankMpiState>,
}

impl ProcessInfo {
    pub fn new(id: ProcessId, rank: u32, size: u32, pid: Pid) -> Self {
        let main = ThreadState { number: Some(0), ..ThreadState::default() };
        Self {
            id,
            rank,
            size,
            pid,
            is_spawned: false,
            is_alive: false,
            threads: BTreeMap::from([(pid.main_thread(), main)]),
            still: BTreeSet::new(),
            next_number: 1,
            current: pid.main_thread(),
            failure: None,
            findings: Arc::default(),
            variables: Arc::default(),
            views: Arc::default(),
            python_main: None,
            exited_at: None,
            saved_mpi_state: None,
        }
    }

    /// As after an exec.
    pub fn keep_only_main_thread(&mut self) {
        *self = Self {
            is_alive: self.is_alive,
            findings: self.findings.clone(),
            variables: self.variables.clone(),
            views: self.views.clone(),
            ..Self::new(self.id, self.rank, self.size, self.pid)
        };
    }

    /// Takes the user's views and constants. A value that was set in this process itself goes before a constant.
    pub fn adopt_definitions(&mut self, policy: &Policy) {
        self.views = policy.views.clone();
        for (name, text) in &policy.constants {
            if !matches!(self.variables.get(name), Some(UserValue::Copy(..))) {
                Arc::make_mut(&mut self.variables).insert(name.clone(), UserValue::Constant(text.clone()));
            }
        }
    }

    pub fn add_thread(&mut self, tid: Tid, is_hidden: bool) {
        let thread = self.threads.entry(tid).or_default();
        if !is_hidden && thread.number.is_none() {
            thread.number = Some(self.next_number);
            self.next_number += 1;
        }
    }

    /// Numbers threads whose births hpd did not see, by their ids and what their stacks show.
    pub fn number_threads(&mut self, target: &dyn Target, tids: impl Iterator<Item = Tid>) {
        let mut tids: Vec<Tid> = tids.collect();
        tids.sort_by_key(|&tid| (tid < self.pid.main_thread(), tid));
        self.keep_only_main_thread();
        self.threads.retain(|tid, _| tids.contains(tid));
        for tid in tids {
            self.add_thread(
                tid,
                tid != self.pid.main_thread()
                    && ThreadView::new(target, tid, StopPosition::default()).serves_mpi(false),
            );
        }
    }

    pub fn number(&self, tid: Tid) -> Option<u32> {
        self.threads.get(&tid)?.number
    }

    pub fn was_born(&self, number: u32) -> bool {
        number < self.next_number
    }

    /// The numbers that threads once had.
    pub fn ended(&self) -> IdSet {
        IdSet::range(0, self.next_number - 1).difference(&self.threads.values().filter_map(|it| it.number).collect())
    }

    /// The numbered threads among `wanted`, in order.
    pub fn numbered(&self, wanted: &IdSet) -> Vec<(u32, Tid)> {
        let mut found: Vec<_> = self
            .threads
            .iter()
            .filter_map(|(&tid, thread)| Some((thread.number.filter(|&number| wanted.contains(number))?, tid)))
            .collect();
        found.sort();
        found
    }

    /// The one thread of `wanted` that stands for the process: the one that last stopped it, or else the lowest.
    pub fn representative(&self, wanted: &IdSet) -> Option<(u32, Tid)> {
        let is_still = |(_, tid): &(u32, Tid)| self.still.is_empty() || self.still.contains(tid);
        let current = self.number(self.current).filter(|&number| wanted.contains(number));
        let lowest = || {
            let threads = self.numbered(wanted);
            threads.iter().copied().find(is_still).or(threads.first().copied())
        };
        current.map(|number| (number, self.current)).filter(is_still).or_else(lowest)
    }

    /// Each thread of `wanted`, or only the one that stands for the process.
    pub fn chosen(&self, wanted: &IdSet, each_thread: bool) -> Vec<(u32, Tid)> {
        if each_thread { self.numbered(wanted) } else { Vec::from_iter(self.representative(wanted)) }
    }

    /// How these threads are labelled: as the whole process if they are all of it.
    pub fn label(&self, threads: IdSet) -> IdSet {
        let count = self.threads.values().filter(|thread| thread.number.is_some()).count();
        if threads.is_empty() || threads.len() >= count as u64 { IdSet::all() } else { threads }
    }

    pub fn position(&self, tid: Tid) -> StopPosition {
        self.threads.get(&tid).map(|thread| thread.position.clone()).unwrap_or_default()
    }

    pub fn view<'a>(&self, target: &'a dyn Target, tid: Tid) -> Rc<ThreadView<'a>> {
        ThreadView::new(target, tid, self.position(tid))
    }

    pub fn identity(&self, tid: Tid) -> Identity {
        Identity {
            rank: self.rank,
            size: self.size,
            thread: self.number(tid).unwrap_or(0),
            main_thread: self.pid.main_thread(),
            variables: self.variables.clone(),
            views: self.views.clone(),
            mpi: Some(mpi_objects),
            python_main: self.python_main.clone(),
        }
    }

    /// The thread's current frame, on its own stack.
    pub fn context<'a>(&self, target: &'a dyn Target, tid: Tid) -> Context<'a> {
        self.context_in(self.view(target, tid), None)
    }

    /// An OpenMP worker's stack goes on into the frames that opened its region.
    pub fn joined_view<'a>(&self, target: &'a dyn Target, tid: Tid, regions: &OpenRegions) -> Rc<ThreadView<'a>> {
        let view = self.view(target, tid);
        if tid != self.pid.main_thread() {
            view.join_opener(regions);
        }
        view
    }

    /// The thread's current frame among those of `view`.
    pub fn context_in<'a>(&self, view: Rc<ThreadView<'a>>, neighbours: Option<&'a dyn Neighbours>) -> Context<'a> {
        let tid = view.tid;
        let chosen = self.threads.get(&tid).and_then(|thread| view.numbered_frame(thread.frame?));
        Context::new(view.clone(), chosen.or_else(|| view.default_frame()), self.identity(tid), neighbours)
    }

    /// Forgets where the threads stood, except for those that stay still and those in `unmoved`.
    pub fn forget_frames_of_moved(&mut self, unmoved: &BTreeSet<Tid>) {
        self.failure = None;
        for (_, thread) in self.threads.iter_mut().filter(|it| !self.still.contains(it.0) && !unmoved.contains(it.0)) {
            (thread.position, thread.frame) = Default::default();
        }
    }

    /// Adds a stop of this process to `stops`. With no causes, it was simply halted.
    pub fn report(&mut self, target: &dyn Target, mut causes: Vec<(Tid, Cause)>, stops: &mut Classes<Stop>) {
        let is_whole = causes.is_empty();
        if is_whole {
            causes.push((
                self.representative(&IdSet::all()).map_or(self.pid.main_thread(), |thread| thread.1),
                Cause::Halted,
            ));
        }
        // The user needs a name for a thread that crashes, even if it is the MPI library's.
        causes.iter().filter(|(_, cause)| cause.failure().is_some()).for_each(|&(tid, _)| self.add_thread(tid, false));
        self.current = causes.iter().find(|(_, cause)| cause.failure().is_some()).unwrap_or(&causes[0]).0;
        self.failure = causes.iter().find_map(|(_, cause)| cause.failure()).cloned();
        let mut own: Vec<(Stop, IdSet)> = Vec::new();
        for (tid, cause) in causes {
            let number = self.number(tid).filter(|_| !is_whole && !matches!(cause, Cause::Barrier(_)));
            let view = self.view(target, tid);
            let stop = Stop { cause, frame: view.place(), is_in_mpi: view.is_in_mpi() };
            match own.iter_mut().find(|(known, _)| *known == stop) {
                Some((_, threads)) => *threads = threads.union(&number.into_iter().collect()),
                None => own.push((stop, number.into_iter().collect())),
            }
        }
        own.into_iter().for_each(|(stop, threads)| stops.add(self.id.0, self.label(threads), stop));
    }
}
