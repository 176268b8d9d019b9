//! Takes down what each thread of a rank is doing in MPI.

use std::rc::Rc;

use super::Agent;
use super::process::Process;
use super::process_info::ProcessInfo;
use crate::inspect::{Frame, ThreadView};
use crate::mpi::{Activity, Gap, Phase, RankMpiState, Recording, Stillness};
use crate::protocol::{Failure, Fault};
use crate::pt_set::{IdSet, ProcessId};
use crate::target::arch::Instruction;
use crate::target::{Target, Tid, procfs};

/// A damaged stack could seem to have any number.
const MAX_NESTED_HANDLERS: usize = 16;

impl Agent {
    /// Of those that stand still.
    pub(super) fn mpi_states(&self, processes: &IdSet) -> Vec<(ProcessId, RankMpiState)> {
        let still = self.present(processes).into_iter().filter(|&(.., is_stopped)| is_stopped);
        still.map(|(info, target, _)| (info.id, self.mpi_state(info, target))).collect()
    }

    pub(super) fn rough_mpi_states(&self, processes: &IdSet) -> Vec<(ProcessId, RankMpiState)> {
        let running = self.live_among(processes).into_iter().filter(|id| !self.live[id].tracee.is_stopped());
        let rough = running.filter_map(|id| Some((id, self.live[&id].rough_mpi_state()?)));
        self.mpi_states(processes).into_iter().chain(rough).collect()
    }

    pub(super) fn mpi_state(&self, info: &ProcessInfo, target: &dyn Target) -> RankMpiState {
        let live = self.live.get(&info.id);
        let stillness = live.and_then(|process| Some(process.stall_detector.as_ref()?.stillness(&process.tracee)));
        info.saved_mpi_state.clone().unwrap_or_else(|| info.mpi_state(target, stillness.unwrap_or_default()))
    }
}

impl Process {
    /// A stop is never wholly invisible to a program, so this is how hpd finds out whether a look at the stacks is worth one.
    fn rough_mpi_state(&self) -> Option<RankMpiState> {
        let recording = Recording::open(&self.tracee, self.info.pid).ok()?;
        let (record, (rank, size)) =
            (recording.record().ok()?, recording.place().unwrap_or((self.info.rank, self.info.size)));
        let mut threads = Vec::new();
        for (&tid, thread) in self.info.threads.iter().filter(|(_, thread)| !thread.is_from_mpi_init) {
            let wait = self.tracee.thread_pointer(tid).and_then(|pointer| recording.unconfirmed_wait(pointer));
            let is_awake = record.is_threaded && wait.is_none() && !may_be_asleep(tid);
            let seems_idle = thread.number.is_none();
            threads.push(Activity { wait, is_asleep: !is_awake, seems_idle, ..Activity::default() });
            if is_awake && !seems_idle {
                break;
            }
        }
        // Which thread is in these two is not recorded.
        let call = match record.phase {
            Phase::InInit => Some("MPI_Init"),
            Phase::InFinalize => Some("MPI_Finalize"),
            _ => None,
        };
        if call.is_some() && threads.iter().all(|thread| thread.wait.is_none()) {
            threads = vec![Activity { call: call.map(Into::into), ..Activity::default() }];
        }
        let stillness = self.stall_detector.as_ref()?.stillness(&self.tracee);
        Some(RankMpiState { rank, size, threads, record: Ok(record), stillness })
    }
}

/// Also if the kernel will not say.
fn may_be_asleep(tid: Tid) -> bool {
    procfs::system_call(tid).is_none_or(|call| call.is_some_and(|call| call.endless_futex_wait().is_some()))
}

/// A signal handler may post one.
fn waits_on_semaphore(view: &ThreadView<'_>) -> bool {
    let callee = |frame: Frame| Instruction::call_before(view.target, frame.pc)?.import(view.target);
    view.frames().take(8).filter_map(callee).any(|name| name.starts_with("sem_"))
}

/// Whether a wait on a futex is one that no signal handler may end, unlike a semaphore's or the program's own.
fn waits_for_threads(view: &ThreadView<'_>) -> bool {
    const WAITS: [&str; 4] = ["pthread_cond_", "pthread_mutex_", "pthread_rwlock_", "pthread_barrier_"];
    let is_wait = |name: &str| WAITS.iter().any(|wait| name.trim_start_matches('_').starts_with(wait));
    // An OpenMP run-time makes the system call itself.
    let is_openmp = |frame: &Frame| frame.mapped.is_some_and(|mapped| mapped.symbol("GOMP_barrier").is_some());
    let in_library = |frame: &Frame| {
        frame.mapped.is_some_and(|it| Some(it.start) != view.target.modules().executable().map(|it| it.start))
    };
    let mut frames = view.frames().take(4);
    frames.any(|frame| {
        frame.symbol().is_some_and(|it| is_wait(it.name)) || frame.depth < 2 && in_library(&frame) && is_openmp(&frame)
    })
}

impl ProcessInfo {
    pub fn mpi_state(&self, target: &dyn Target, stillness: Stillness) -> RankMpiState {
        let recording = Recording::open(target, self.pid);
        let mut threads = Vec::new();
        for (&tid, thread) in &self.threads {
            let mut activity = self.activity(&self.view(target, tid), recording.as_ref().ok());
            let seems_to_serve_mpi = thread.number.is_none() && activity.wait.is_none();
            activity.seems_idle |= seems_to_serve_mpi;
            if !(thread.is_from_mpi_init && seems_to_serve_mpi) {
                // The first stands for a rank that is outside MPI.
                let has_failed = self.failure.is_some() && tid == self.current;
                threads.push(((!has_failed, thread.number.unwrap_or(u32::MAX)), activity));
            }
        }
        threads.sort_by_key(|(order, _)| *order);
        let (rank, size) = recording.as_ref().ok().and_then(Recording::place).unwrap_or((self.rank, self.size));
        let mut record = recording.as_ref().map_err(|gap: &Gap| *gap).and_then(Recording::record);
        if let (Ok(record), Some(Failure { fault: fault @ Fault::MpiError(_), .. })) = (&mut record, &self.failure)
            && !fault.is_in_finalize()
        {
            record.doubt = Some(Gap::FailedCall);
        }
        if let Some(record) = record.as_mut().ok().filter(|it| it.doubt.is_none() && Recording::is_bypassed(target)) {
            record.doubt = Some(Gap::Bypassed);
        }
        RankMpiState {
            rank,
            size,
            threads: threads.into_iter().map(|(_, activity)| activity).collect(),
            record,
            stillness,
        }
    }

    fn activity(&self, whole: &Rc<ThreadView<'_>>, recording: Option<&Recording<'_>>) -> Activity {
        // A signal handler that has interrupted an MPI call does not end that call.
        let mut contexts =
            std::iter::successors(Some(whole.clone()), |view| view.interrupted()).take(MAX_NESTED_HANDLERS);
        let (view, call) = contexts.find_map(|view| Some((view.clone(), view.mpi_call()?))).unzip();
        let view = view.as_ref().unwrap_or(whole);
        let registers = view.target.registers(view.tid).ok().filter(|_| call.is_none());
        let futex = registers.and_then(|registers| registers.interrupted_call()?.endless_futex_wait());
        // A join waits on a word that holds the other thread's id, and is not marked private.
        let is_asleep = match futex {
            Some((true, _)) => waits_for_threads(view),
            Some((false, value)) => self.threads.contains_key(&Tid(value)),
            None => false,
        };
        Activity {
            frame: view
                .default_frame()
                .filter(|frame| frame.is_own() || call.is_none())
                .map(|it| it.info())
                .unwrap_or_default(),
            wait: recording.and_then(|recording| recording.wait(view)),
            call,
            is_asleep,
            seems_idle: !is_asleep && futex.is_some_and(|(is_private, _)| is_private) && !waits_on_semaphore(view),
        }
    }
}
