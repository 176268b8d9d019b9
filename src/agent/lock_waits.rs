//! Finds the lock or the thread that a thread waits for, and who holds that lock.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::process::Process;
use super::process_info::ProcessInfo;
use crate::debuginfo::SourceLine;
use crate::inspect::{Frame, ThreadView};
use crate::mpi::{Activity, LockWait, OpenMpLocks, Recording, STILL_ENOUGH, waits_on_itself};
use crate::target::arch::Instruction;
use crate::target::{Address, SystemCall, Target, Tid, procfs};

/// In glibc's `pthread_mutex_t`, whose first word is the futex.
const MUTEX_OWNER: i64 = 8;
/// What that word holds while someone waits, and what the word of one of libgomp's locks does.
const MUTEX_CONTENDED: i32 = 2;
const GOMP_CONTENDED: i32 = -1;

/// The locks of one process at one moment.
pub(super) struct Locks<'a> {
    info: &'a ProcessInfo,
    target: &'a dyn Target,
    /// The OpenMP lock that each thread waits for, and the call.
    awaited: HashMap<Tid, (Address, std::sync::Arc<str>)>,
    holders: HashMap<Address, (Tid, Option<SourceLine>)>,
}

/// The function of a library that the thread's own code has called, if its name starts with one of `prefixes`.
pub(super) fn library_call(view: &ThreadView<'_>, prefixes: &[&str]) -> Option<&'static str> {
    let imported = |frame: &Frame| Instruction::call_before(view.target, frame.pc)?.import(view.target);
    let names = view.frames().take(8).flat_map(|frame| [frame.symbol().map(|symbol| symbol.name), imported(&frame)]);
    names.flatten().map(|name| name.trim_start_matches('_')).find(|name| prefixes.iter().any(|it| name.starts_with(it)))
}

impl<'a> Locks<'a> {
    /// `pointer_of` gives a thread's thread pointer.
    pub fn new(
        info: &'a ProcessInfo,
        target: &'a dyn Target,
        recording: Option<&Recording<'_>>,
        pointer_of: impl Fn(Tid) -> Option<Address>,
    ) -> Self {
        let mut locks = Self { info, target, awaited: HashMap::new(), holders: HashMap::new() };
        let recording = recording.filter(|_| has_openmp(target));
        for (tid, own) in info.threads.keys().filter_map(|&tid| Some((tid, recording?.openmp_locks(pointer_of(tid)?))))
        {
            let OpenMpLocks { awaited, held } = own;
            locks.awaited.extend(awaited.map(|lock| (tid, lock)));
            locks.holders.extend(held.into_iter().map(|(address, line)| (address, (tid, line))));
        }
        locks
    }

    fn word(&self, address: Address) -> Option<i32> {
        let mut bytes = [0; 4];
        self.target.read(address, &mut bytes).ok().map(|()| i32::from_le_bytes(bytes))
    }

    /// `None` if the holder is a thread of the MPI library's, which hpd does not follow.
    fn wait(&self, call: &str, lock: Option<Address>, holder: Option<Tid>) -> Option<LockWait> {
        let holder = match holder.and_then(|tid| self.info.threads.get(&tid)) {
            Some(thread) => Some(thread.number?),
            None => None,
        };
        // The name of a critical section's lock is the compiler's own.
        let name = lock.and_then(|lock| self.target.modules().name_of(lock)).filter(|it| !it.contains(['.', '-']));
        let call = if call.contains("critical") { "omp critical" } else { call };
        Some(LockWait {
            call: call.into(),
            is_join: lock.is_none(),
            name: name.map(Into::into),
            holder,
            taken_at: None,
        })
    }

    fn recorded_wait(&self, tid: Tid) -> Option<LockWait> {
        let (lock, call) = self.awaited.get(&tid)?;
        let (holder, line) = self.holders.get(lock).filter(|(holder, _)| *holder != tid || !call.contains("nest"))?;
        Some(LockWait { taken_at: line.clone(), ..self.wait(call, Some(*lock), Some(*holder))? })
    }

    /// `system_call` is the one that the thread is in. Without its `stack`, the answer is only a guess.
    pub fn wait_of(
        &self,
        tid: Tid,
        system_call: Option<&SystemCall>,
        stack: Option<&ThreadView<'_>>,
    ) -> Option<LockWait> {
        if let Some(wait) = self.recorded_wait(tid) {
            return Some(wait);
        }
        let call = |prefixes: &[&'static str]| stack.map_or(Some(prefixes[0]), |view| library_call(view, prefixes));
        let futex = Address(system_call?.arguments[0]);
        let mutex = |is_private: bool| {
            let (name, owner) = (call(&["pthread_mutex_lock"])?, Tid(self.word(futex.plus(MUTEX_OWNER))?));
            // One that is shared may be held by another process, which is at work for all that hpd knows.
            (self.info.threads.contains_key(&owner) || is_private && owner.0 > 0).then_some(())?;
            self.wait(name, Some(futex), Some(owner))
        };
        if system_call?.is_endless_priority_lock() {
            return mutex(false);
        }
        let (is_private, value) = system_call?.endless_futex_wait()?;
        // Otherwise it is about to wake.
        (self.word(futex)? == value).then_some(())?;
        // When the kernel finds a cycle of mutexes that pass priority on, glibc sleeps on a word of its own.
        let unowned = || {
            let name = library_call(stack?, &["pthread_rwlock_rdlock", "pthread_rwlock_wrlock"])
                .or_else(|| library_call(stack?, &["pthread_mutex_lock"]).filter(|_| value == 0))?;
            Some(LockWait { name: None, ..self.wait(name, Some(futex), None)? })
        };
        match (is_private, value) {
            // A join waits on a word that holds the other thread's id, and is not marked private.
            (false, other) if self.info.threads.contains_key(&Tid(other)) => {
                self.wait("pthread_join", None, Some(Tid(other)))
            }
            // A robust mutex has its owner's id in the word, and the top bit set.
            (false, MUTEX_CONTENDED | ..0) => mutex(false),
            (false, _) => None,
            (true, GOMP_CONTENDED) => self.wait(call(&["omp_set_", "GOMP_critical"])?, Some(futex), None),
            (true, MUTEX_CONTENDED) => mutex(true).or_else(unowned),
            (true, _) => unowned(),
        }
    }
}

fn has_openmp(target: &dyn Target) -> bool {
    target.modules().0.iter().any(|mapped| mapped.file.is_openmp_runtime())
}

impl Process {
    /// What each thread seems to wait for outside MPI, found without stopping it.
    pub fn rough_lock_waits(&self, recording: Option<&Recording<'_>>) -> Vec<Activity> {
        let locks = Locks::new(&self.info, &self.tracee, recording, |tid| self.tracee.thread_pointer(tid));
        let is_librarys = |tid| recording.is_some_and(|it| it.saw_start_of(tid));
        let own = self.info.threads.iter().filter(|&(&tid, it)| !it.is_from_mpi_init && !is_librarys(tid));
        let activity = |(&tid, thread): (&Tid, &super::process_info::ThreadState)| {
            let system_call = procfs::system_call(tid).flatten();
            let lock = locks.wait_of(tid, system_call.as_ref(), None);
            let is_asleep = lock.is_some() || system_call.is_some_and(|call| call.endless_futex_wait().is_some());
            Activity {
                lock,
                is_asleep,
                thread: thread.number,
                seems_idle: thread.number.is_none(),
                ..Activity::default()
            }
        };
        own.map(activity).collect()
    }

    /// Most processes cost one look at their main thread, and those with no other thread nothing.
    pub fn look_at_locks(&mut self) {
        let is_locked = self.info.threads.len() > 1 && {
            let main = self.info.pid.main_thread();
            let sleeps = procfs::system_call(main)
                .flatten()
                .is_some_and(|call| call.endless_futex_wait().is_some() || call.is_endless_priority_lock());
            let may_spin = has_openmp(&self.tracee) && self.stall_detector.is_some();
            let recording = (sleeps || may_spin).then(|| Recording::of_threads(&self.tracee)).flatten();
            let spins = || {
                let own = recording.as_ref().zip(self.tracee.thread_pointer(main));
                own.is_some_and(|(recording, pointer)| recording.openmp_locks(pointer).awaited.is_some())
            };
            (sleeps || spins()) && waits_on_itself(&self.rough_lock_waits(recording.as_ref()))
        };
        let now = Instant::now();
        self.seen_locked = is_locked.then(|| self.seen_locked.as_ref().map_or(now, |seen| seen.start)..now);
    }

    /// How long its threads have seemed to wait for each other, if that is long enough to tell.
    pub fn locked_for(&self) -> Option<Duration> {
        self.seen_locked.as_ref().map(|seen| seen.end - seen.start).filter(|&length| length >= STILL_ENOUGH)
    }
}
