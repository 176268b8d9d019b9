//! The one record of each process's state, and of why each of its threads stopped.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::partition::Partition;
use crate::protocol::{Cause, Fault};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::{Pid, Signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProcessState {
    /// Not started, or ended.
    Ready,
    /// Released, but still the stub. A stub that stopped would never start, so a halt waits until it has.
    Starting,
    Running,
    Stopped,
    Core,
}

/// What hpd has decided to do to a process, and has not yet seen happen. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pending {
    Nothing,
    /// For a stop set or another rank's failure. Every wait lasts until it has stopped.
    HaltAlong,
    /// By the user, who is told where it stops.
    Halt,
    /// Its exit is not reported.
    Kill,
    /// As `Kill`, for a launch that has gone wrong. Every wait lasts until it has ended.
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ProcessStatus {
    pub state: ProcessState,
    pub pending: Pending,
    /// While its node is lost, `state` is the last that was known.
    pub is_reachable: bool,
}

impl ProcessStatus {
    pub fn new(state: ProcessState) -> Self {
        Self { state, pending: Pending::Nothing, is_reachable: true }
    }

    pub fn is_running(&self) -> bool {
        self.is_reachable && matches!(self.state, ProcessState::Starting | ProcessState::Running)
    }
}

/// Why a thread stands still, or why its process has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopReason {
    Halt,
    Breakpoint,
    Barrier,
    Watchpoint,
    Step,
    Signal(Signal),
    Abort,
    Error,
    Exited,
    Killed,
    /// Its node was given up.
    Lost,
}

impl From<&Cause> for StopReason {
    fn from(cause: &Cause) -> Self {
        match cause {
            Cause::Halted => Self::Halt,
            Cause::Breakpoints(_) | Cause::BadCondition(..) | Cause::Thrown(..) => Self::Breakpoint,
            Cause::Barrier(_) | Cause::ThreadBarrier { .. } => Self::Barrier,
            Cause::Watchpoint { .. } | Cause::Read { .. } => Self::Watchpoint,
            Cause::Stepped | Cause::SteppedInstruction(_) | Cause::Returned { .. } => Self::Step,
            Cause::Failed(failure) => match failure.fault {
                Fault::Signal(record) => Self::Signal(record.signal),
                Fault::Abort(_) => Self::Abort,
                Fault::MpiError(_)
                | Fault::FortranError(_)
                | Fault::Finding(_)
                | Fault::Sanitizer(_)
                | Fault::Exception(_)
                | Fault::LeftRecording
                | Fault::EndOfRecording => Self::Error,
            },
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Signal(signal) => return signal.fmt(out),
            Self::Halt => "halt",
            Self::Breakpoint => "breakpoint",
            Self::Barrier => "barrier",
            Self::Watchpoint => "watchpoint",
            Self::Step => "step",
            Self::Abort => "MPI_Abort",
            Self::Error => "error",
            Self::Exited => "exited",
            Self::Killed => "killed",
            Self::Lost => "lost",
        })
    }
}

#[derive(Default)]
pub struct ProcessRecord {
    pub pid: Option<Pid>,
    pub rank: Option<u32>,
    /// The threads that caused its state, each with its reason. The others only stopped with them.
    pub reasons: Vec<(IdSet, StopReason)>,
}

#[derive(Default)]
pub struct ProcessTable {
    pub(super) statuses: Partition<ProcessStatus>,
    executables: Partition<PathBuf>,
    records: HashMap<ProcessId, ProcessRecord>,
    /// For each forked or spawned process, the launched or attached one that it descends from.
    ancestors: HashMap<ProcessId, ProcessId>,
    pub(super) attached: IdSet,
    /// The threads that stand still in processes that run.
    still: PtSet,
    /// Those that have ended, as far as the agents have told.
    ended: PtSet,
    /// Those whose state has changed since `status` last showed them.
    pub changed: IdSet,
}

impl ProcessTable {
    pub fn all(&self) -> IdSet {
        self.statuses.members(|_| true)
    }

    pub fn ready(&self) -> IdSet {
        self.statuses.members(|it| it.state == ProcessState::Ready)
    }

    pub fn running(&self) -> IdSet {
        self.statuses.members(ProcessStatus::is_running)
    }

    pub fn still(&self) -> &PtSet {
        &self.still
    }

    pub fn ended(&self) -> &PtSet {
        &self.ended
    }

    /// With those that are not born yet.
    pub fn running_threads(&self) -> PtSet {
        PtSet::whole(&self.running()).difference(&self.still).difference(&self.ended)
    }

    /// Held ones too, but none of a core.
    pub fn stopped_threads(&self) -> PtSet {
        PtSet::whole(&self.stopped()).union(&self.still.within(&self.running()))
    }

    pub fn is_any_running(&self) -> bool {
        self.statuses.has_any(ProcessStatus::is_running)
    }

    /// Held ones too, but no cores.
    pub fn stopped(&self) -> IdSet {
        self.statuses.members(|it| it.is_reachable && it.state == ProcessState::Stopped)
    }

    /// Those that have stopped at an actionpoint, after a step or for a failure, and not merely along.
    pub fn stopped_of_their_own(&self) -> IdSet {
        let has_cause = |record: &ProcessRecord| record.reasons.iter().any(|(_, reason)| *reason != StopReason::Halt);
        self.stopped().iter().filter(|&process| self.record(ProcessId(process)).is_some_and(has_cause)).collect()
    }

    pub fn cores(&self) -> IdSet {
        self.statuses.members(|it| it.state == ProcessState::Core)
    }

    /// Running or stopped.
    pub fn live(&self) -> IdSet {
        self.statuses.members(|it| it.is_reachable && !matches!(it.state, ProcessState::Ready | ProcessState::Core))
    }

    /// On a node that is lost. They are neither running nor stopped meanwhile.
    pub fn unreachable(&self) -> IdSet {
        self.statuses.members(|it| !it.is_reachable)
    }

    pub fn attached(&self) -> &IdSet {
        &self.attached
    }

    pub fn next_id(&self) -> u32 {
        self.all().last().map_or(0, |last| last + 1)
    }

    pub fn record(&self, process: ProcessId) -> Option<&ProcessRecord> {
        self.records.get(&process)
    }

    /// A stub may arrive before its process is in the table.
    pub fn set_pid(&mut self, process: ProcessId, pid: Pid) {
        self.records.entry(process).or_default().pid = Some(pid);
    }

    pub fn set_rank(&mut self, process: ProcessId, rank: Option<u32>) {
        self.records.entry(process).or_default().rank = rank;
    }

    pub fn executables(&self) -> &[(IdSet, PathBuf)] {
        self.executables.parts()
    }

    /// Processes that are new are added as ready.
    pub fn set_executable(&mut self, processes: &IdSet, path: &Path) {
        self.statuses.set(&processes.difference(&self.all()), ProcessStatus::new(ProcessState::Ready));
        self.executables.set(processes, path.to_owned());
        self.mark_changed(processes);
    }

    pub(super) fn mark_changed(&mut self, processes: &IdSet) {
        self.changed = self.changed.union(processes);
    }

    /// A kill stays pending until the process has ended.
    pub(super) fn set_state(&mut self, processes: &IdSet, state: ProcessState) {
        let is_same_life = matches!(state, ProcessState::Running | ProcessState::Stopped);
        self.statuses.update(processes, |old| match old.pending {
            Pending::Kill | Pending::Abort if is_same_life => {
                ProcessStatus { pending: old.pending, ..ProcessStatus::new(state) }
            }
            _ => ProcessStatus::new(state),
        });
        self.mark_changed(processes);
        // A thread that had stopped alone still has its reason.
        let explained = if state == ProcessState::Stopped { self.still.processes() } else { IdSet::default() };
        self.still = self.still.without(processes);
        if !is_same_life {
            self.ended = self.ended.without(processes);
        }
        for process in processes.process_ids() {
            let Some(record) = self.records.get_mut(&process) else { continue };
            record.reasons.retain(|_| explained.contains(process.0));
            record.pid = record.pid.filter(|_| state != ProcessState::Ready);
        }
    }

    /// These processes run, apart from the threads in `still`.
    pub(super) fn set_threads(&mut self, processes: &IdSet, still: &PtSet, ended: &PtSet) {
        self.statuses.update(processes, |old| match old.state {
            ProcessState::Stopped => ProcessStatus { state: ProcessState::Running, ..*old },
            _ => *old,
        });
        self.mark_changed(processes);
        (self.still, self.ended) =
            (self.still.without(processes).union(still), self.ended.without(processes).union(ended));
        for process in processes.process_ids() {
            let Some(record) = self.records.get_mut(&process) else { continue };
            let still = still.threads_of(process.0).cloned().unwrap_or_default();
            record.reasons.retain_mut(|(threads, _)| {
                *threads = threads.intersection(&still);
                !threads.is_empty()
            });
        }
    }

    pub(super) fn set_pending(&mut self, processes: &IdSet, pending: Pending) {
        self.statuses.update(processes, |old| match old.state {
            ProcessState::Ready | ProcessState::Core => *old,
            _ => ProcessStatus { pending: old.pending.max(pending), ..*old },
        });
    }

    pub(super) fn add_reason(&mut self, set: &PtSet, reason: StopReason) {
        for process in set.processes().process_ids() {
            let threads = set.threads_of(process.0).cloned().unwrap_or_default();
            self.records.entry(process).or_default().reasons.push((threads, reason));
        }
    }

    pub fn add_child(&mut self, child: ProcessId, parent: ProcessId) {
        self.ancestors.insert(child, self.ancestor_of(parent));
        if self.attached.contains(parent.0) {
            self.attached.insert(child.0);
        }
    }

    fn ancestor_of(&self, process: ProcessId) -> ProcessId {
        self.ancestors.get(&process).copied().unwrap_or(process)
    }

    /// The children that these processes forked or spawned, and that hpd follows.
    pub fn forked_from(&self, processes: &IdSet) -> IdSet {
        self.ancestors.iter().filter(|(_, ancestor)| processes.contains(ancestor.0)).map(|(&child, _)| child).collect()
    }

    /// Everything that was launched or attached together with one of `processes`. `jobs` has each job's ranks.
    pub fn whole_job_of(&self, processes: &IdSet, jobs: &[IdSet]) -> IdSet {
        let roots: IdSet = processes.process_ids().map(|process| self.ancestor_of(process)).collect();
        let ranks = IdSet::union_of(jobs.iter().chain([&self.attached]).filter(|job| job.intersects(&roots)));
        ranks.union(&self.forked_from(&ranks))
    }

    pub fn forget(&mut self, processes: &IdSet) {
        self.statuses.remove(processes);
        self.executables.remove(processes);
        (self.still, self.ended) = (self.still.without(processes), self.ended.without(processes));
        (self.attached, self.changed) = (self.attached.difference(processes), self.changed.difference(processes));
        self.records.retain(|process, _| !processes.contains(process.0));
        self.ancestors.retain(|process, _| !processes.contains(process.0));
    }
}
