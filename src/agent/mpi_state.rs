//! Takes down what each thread of a rank is doing in MPI.

use std::rc::Rc;
use std::time::Duration;

use super::Agent;
use super::lock_waits::{Locks, library_call};
use super::process::Process;
use super::process_info::{ProcessInfo, ThreadState};
use super::stall_detector::monotonic_time;
use crate::inspect::{Frame, ThreadView};
use crate::mpi::{Activity, Gap, Kind, Phase, RankMpiState, Record, Recording, Stillness};
use crate::protocol::{Failure, Fault};
use crate::pt_set::{IdSet, ProcessId};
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
        let stillness = live.map(Process::stillness);
        let last_ran = live.and_then(|process| Some(process.stall_detector.as_ref()?.last_seen));
        info.saved_mpi_state.clone().unwrap_or_else(|| info.mpi_state(target, stillness.unwrap_or_default(), last_ran))
    }
}

impl Process {
    fn stillness(&self) -> Stillness {
        match self.locked_for() {
            Some(length) => Stillness { length, age: Duration::ZERO },
            None => self.stall_detector.as_ref().map(|it| it.stillness(&self.tracee)).unwrap_or_default(),
        }
    }

    /// A stop is never wholly invisible to a program, so this is how hpd finds out whether a look at the stacks is worth one.
    fn rough_mpi_state(&self) -> Option<RankMpiState> {
        let recording = Recording::open(&self.tracee, self.info.pid).ok();
        let (rank, size) = recording.as_ref().and_then(Recording::place).unwrap_or((self.info.rank, self.info.size));
        let record = recording.as_ref().and_then(|recording| recording.record().ok());
        let stillness = self.stillness();
        if self.locked_for().is_some() {
            let (threads, record) = (self.rough_lock_waits(recording.as_ref()), record.ok_or(Gap::NoRecorder));
            return Some(RankMpiState { rank, size, first: 0, threads, record, stillness });
        }
        let (recording, record, mut threads) = (recording?, record?, Vec::new());
        let is_own = |&(&tid, thread): &(&Tid, &ThreadState)| !thread.is_from_mpi_init && !recording.saw_start_of(tid);
        for (&tid, thread) in self.info.threads.iter().filter(is_own) {
            let pointer = self.tracee.thread_pointer(tid);
            let polled = || Some(recording.polled(pointer?, Some(monotonic_time()), None)?.wait);
            let wait = pointer.and_then(|pointer| recording.unconfirmed_wait(pointer)).or_else(polled);
            let spins = || pointer.is_some_and(|pointer| recording.openmp_locks(pointer).awaited.is_some());
            let is_awake = record.is_threaded && wait.is_none() && !may_be_asleep(tid) && !spins();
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
        Some(RankMpiState { rank, size, first: 0, threads, record: Ok(record), stillness })
    }
}

/// Also if the kernel will not say.
fn may_be_asleep(tid: Tid) -> bool {
    procfs::system_call(tid).is_none_or(|call| call.is_some_and(|call| call.endless_futex_wait().is_some()))
}

/// A signal handler may post one.
fn waits_on_semaphore(view: &ThreadView<'_>) -> bool {
    library_call(view, &["sem_"]).is_some()
}

/// Whether the library, on behalf of the program's call, is in a collective of its own that needs every member.
fn is_in_inner_collective(view: &ThreadView<'_>) -> bool {
    const CALLS: [&str; 4] = ["barrier", "allreduce", "allgather", "alltoall"];
    const PREFIXES: [&str; 5] = ["mpi_", "pmpi_", "ompi_coll_base_", "ompi_coll_tuned_", "mca_coll_han_"];
    let is_one = |name: String| {
        let rests = PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix));
        rests.into_iter().any(|rest| CALLS.contains(&rest.split('_').next().unwrap_or(rest)))
    };
    view.frames()
        .take_while(|frame| !frame.is_own())
        .filter_map(|frame| Some(frame.symbol()?.name.to_lowercase()))
        .any(is_one)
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
    /// `last_ran` is when the process was last known to run, by `monotonic_time`.
    pub fn mpi_state(&self, target: &dyn Target, stillness: Stillness, last_ran: Option<Duration>) -> RankMpiState {
        let recording = Recording::open(target, self.pid);
        let pointer_of = |tid| target.registers(tid).ok().map(|registers| registers.thread_pointer());
        let locks = Locks::new(self, target, recording.as_ref().ok(), pointer_of);
        let mut threads = Vec::new();
        for (&tid, thread) in &self.threads {
            let mut activity = self.activity(&self.view(target, tid), recording.as_ref().ok(), &locks);
            // A thread that the user has stopped at a line is shown there.
            if let (Ok(recording), Some(pointer), None, None) =
                (&recording, pointer_of(tid), &activity.wait, &thread.position.line)
                && let Some(polled) = recording.polled(pointer, last_ran, activity.call.as_deref())
            {
                let frame = polled.frame.unwrap_or(activity.frame);
                activity = Activity { frame, call: Some(polled.call), wait: Some(polled.wait), ..Activity::default() };
            }
            activity.thread = thread.number;
            let is_from_mpi_init = thread.is_from_mpi_init || recording.as_ref().is_ok_and(|it| it.saw_start_of(tid));
            let seems_to_serve_mpi = thread.number.is_none() && activity.wait.is_none();
            activity.seems_idle |= seems_to_serve_mpi;
            if !(is_from_mpi_init && seems_to_serve_mpi) {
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
        // The loader has yet to come to the recorder.
        if record.is_err() && target.modules().named("ld-").is_some() && target.modules().libc().is_none() {
            record = Ok(Record::default());
        }
        let is_communicating = |call: &str| {
            ["MPI_Wait", "MPI_Recv", "MPI_Send", "MPI_Barrier", "MPI_All"].iter().any(|it| call.starts_with(it))
        };
        if record.as_ref().is_ok_and(|record| record.phase == Phase::Unstarted)
            && self.failure.is_none()
            && threads.iter().any(|(_, thread)| thread.call.as_deref().is_some_and(is_communicating))
        {
            record = Err(Gap::StartedUnseen);
        }
        RankMpiState {
            rank,
            size,
            first: 0,
            threads: threads.into_iter().map(|(_, activity)| activity).collect(),
            record,
            stillness,
        }
    }

    fn activity(&self, whole: &Rc<ThreadView<'_>>, recording: Option<&Recording<'_>>, locks: &Locks<'_>) -> Activity {
        // A signal handler that has interrupted an MPI call does not end that call.
        let mut contexts =
            std::iter::successors(Some(whole.clone()), |view| view.interrupted()).take(MAX_NESTED_HANDLERS);
        let (view, call) = contexts.find_map(|view| Some((view.clone(), view.mpi_call()?))).unzip();
        let view = view.as_ref().unwrap_or(whole);
        let registers = view.target.registers(view.tid).ok().filter(|_| call.is_none());
        let system_call = registers.as_ref().and_then(|registers| registers.interrupted_call());
        let futex = system_call.as_ref().and_then(|call| call.endless_futex_wait());
        let lock = registers.and_then(|_| locks.wait_of(view.tid, system_call.as_ref(), Some(view)));
        // A join waits on a word that holds the other thread's id, and is not marked private.
        let is_asleep = match futex {
            _ if lock.is_some() => true,
            Some((true, _)) => waits_for_threads(view),
            Some((false, value)) => self.threads.contains_key(&Tid(value)),
            None => false,
        };
        let mut wait = recording.and_then(|recording| recording.wait(view));
        // The standard leaves open whether these wait for all members, so only the library's own conduct proves it.
        if let Some([only]) = wait.as_mut().map(|wait| wait.operations.as_mut_slice())
            && only.kind == Kind::Loose
            && ["MPI_File_", "MPI_Win_"].iter().any(|prefix| only.call.starts_with(prefix))
            && call.as_ref() == Some(&only.call)
        {
            only.needs_all |= is_in_inner_collective(view);
        }
        Activity {
            frame: view
                .default_frame()
                .filter(|frame| frame.is_own() || frame.python.is_some() || call.is_none())
                .map(|it| it.info())
                .or_else(|| self.exited_at.clone())
                .unwrap_or_default(),
            wait,
            lock,
            thread: None,
            is_parked: futex.is_some(),
            script_call: call.as_ref().and_then(|_| view.mpi4py_call()),
            call,
            is_asleep,
            seems_idle: !is_asleep && futex.is_some_and(|(is_private, _)| is_private) && !waits_on_semaphore(view),
        }
    }
}
