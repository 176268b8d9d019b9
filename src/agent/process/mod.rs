//! One live process. Each file below adds one thing that the agent does for it.

mod buffer_watch;
mod calls;
mod comparing;
mod conditions;
mod failures;
mod findings;
mod heap_checks;
mod last_look;
mod loader;
mod nan_traps;
mod planting;
mod python;
mod replaying;
mod searching;
mod signal_calls;
mod signals;
mod single_threads;
mod singleton;
mod stack_overflow;
mod step_plan;
mod stepping;
mod steps;
mod strict_checks;
mod trail;
mod traps;
mod watchpoints;

pub(super) use self::calls::CallEnd;
pub(super) use self::failures::explain;
pub(super) use self::heap_checks::CutCopy;
pub(super) use self::stepping::StepError;
pub(super) use self::watchpoints::arming;
use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;

use self::calls::Calls;
use self::conditions::Conditions;
use self::heap_checks::HeapChecks;
use self::nan_traps::MathsCall;
use self::python::PythonState;
use self::signal_calls::SignalCalls;
use self::signals::Signals;
use self::single_threads::SingleThreads;
use self::singleton::SizeCheck;
use self::stepping::Step;
use self::strict_checks::StrictChecks;
use self::watchpoints::Watchpoints;
use super::outbox::Outbox;
use super::process_info::ProcessInfo;
use super::rules::Rules;
use super::run_state::{Goal, RunState};
use super::stall_detector::StallDetector;
use crate::actionpoints::Sites;
use crate::mpi::replay::Replay;
use crate::mpi::{Offer, Recording};
use crate::protocol::{Cause, LaunchId, Notice, Start};
use crate::target::live::Tracee;
use crate::target::{Address, Target, Tid, procfs};

pub(super) enum Phase {
    /// A stub, waiting to be released.
    Held {
        link: UnixStream,
        launch: LaunchId,
        program: u32,
    },
    /// A stub on its way to exec.
    Starting,
    /// Seized, but not yet stopped for the first time.
    Attaching,
    Running,
}

pub(super) struct Process {
    pub info: ProcessInfo,
    pub tracee: Tracee,
    pub phase: Phase,
    pub is_attached: bool,
    sites: Sites,
    conditions: Conditions,
    watchpoints: Watchpoints,
    calls: Calls,
    single: SingleThreads,
    steps: BTreeMap<Tid, Step>,
    /// They stay from the end of a step until its stop is reported.
    has_step_sites: bool,
    pub run: RunState,
    /// If it has the recorder.
    pub stall_detector: Option<StallDetector>,
    loader: loader::Loader,
    /// From the first to the last of the looks in a row at which its threads seemed to wait for each other.
    pub seen_locked: Option<std::ops::Range<std::time::Instant>>,
    signals: Signals,
    signal_calls: SignalCalls,
    maths_calls: Vec<MathsCall>,
    /// How its launcher lets it join a job of several ranks.
    pub offer: Option<Offer>,
    size_check: SizeCheck,
    has_had_mpich_error: bool,
    /// A failure without a signal has been reported.
    has_failed: bool,
    heap: HeapChecks,
    strict: StrictChecks,
    python: PythonState,
    replay: replaying::Replaying,
    trail: trail::Trail,
    search: Option<Box<searching::Searching>>,
    comparing: Option<comparing::Comparing>,
    /// hpd has killed it, or has told of its being killed.
    pub is_being_killed: bool,
}

impl Process {
    pub fn new(info: ProcessInfo, tracee: Tracee, phase: Phase, is_attached: bool) -> Self {
        let (sites, watchpoints) = Default::default();
        let size_check = if matches!(phase, Phase::Held { .. }) { SizeCheck::Wanted } else { SizeCheck::Done };
        Self {
            info: ProcessInfo { is_alive: true, ..info },
            tracee,
            phase,
            is_attached,
            sites,
            watchpoints,
            conditions: Conditions::default(),
            calls: Calls::default(),
            single: SingleThreads::default(),
            steps: BTreeMap::new(),
            has_step_sites: false,
            run: RunState::default(),
            stall_detector: None,
            loader: Default::default(),
            seen_locked: None,
            signals: Signals::default(),
            signal_calls: SignalCalls::default(),
            maths_calls: Vec::new(),
            offer: None,
            size_check,
            has_had_mpich_error: false,
            has_failed: false,
            heap: HeapChecks::default(),
            strict: StrictChecks::default(),
            python: PythonState::default(),
            replay: Default::default(),
            trail: Default::default(),
            search: None,
            comparing: None,
            is_being_killed: false,
        }
    }

    /// Call when its stub is let go.
    pub fn prepare_for(&mut self, start: &Start, rules: &Rules) {
        self.replay.is_following = start.replay.as_ref().is_some_and(|it| !it.is_recording());
        if let Some(place) = start.replay.as_ref().and_then(Replay::lone_place) {
            ((self.info.rank, self.info.size), self.size_check) = (place, SizeCheck::Done);
        }
        self.comparing = start.comparison.clone().map(|it| comparing::Comparing::new(it, self.info.rank));
        self.begin_search(rules);
    }

    pub fn has_program(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    pub fn mpi_symbol(&self, name: &str) -> Option<Address> {
        self.tracee.modules().mpi_symbol(name).map(|(address, _)| address)
    }

    /// Whether it stands still as far as the session knows, or for a pause.
    pub fn is_at_rest(&self) -> bool {
        self.tracee.is_stopped() && !self.run.is_held_up() && !self.is_calling()
    }

    pub fn stop_for(&mut self, tid: Tid, cause: Cause) {
        if self.on_failure_in_call(tid, &cause) {
            return;
        }
        self.run.add_cause(tid, cause);
        self.tracee.request_stop();
    }

    pub fn stop_to(&mut self, goal: Goal) {
        self.run.aim_for(goal);
        self.tracee.request_stop();
    }

    pub fn on_thread_born(&mut self, parent: Tid, child: Tid) {
        let is_in_init = |pointer| Recording::is_in_init(&self.tracee, pointer);
        let is_from_mpi_init = self.info.threads.get(&parent).is_some_and(|thread| thread.is_from_mpi_init)
            || self.tracee.thread_pointer(parent).is_some_and(is_in_init);
        let is_hidden = is_from_mpi_init
            || self.info.number(parent).is_none()
            || self.info.view(&self.tracee, parent).serves_mpi(true);
        self.info.add_thread(child, is_hidden);
        self.info.threads.entry(child).and_modify(|thread| thread.is_from_mpi_init = is_from_mpi_init);
        self.trace_new_thread();
    }

    pub fn on_exec(&mut self, rules: &Rules, outbox: &mut Outbox) {
        match std::mem::replace(&mut self.phase, Phase::Running) {
            Phase::Starting if self.info.is_spawned => outbox.post(Notice::SpawnStarted {
                process: self.info.id,
                executable: procfs::executable(self.tracee.pid()).unwrap_or_default(),
            }),
            Phase::Starting => outbox.started.insert(self.info.id.0),
            _ => outbox.post(Notice::Replaced {
                process: self.info.id,
                executable: procfs::executable(self.tracee.pid()).unwrap_or_default(),
            }),
        }
        self.info.keep_only_main_thread();
        self.run.on_exec();
        (self.replay.control, self.trail) = Default::default();
        (self.sites, self.steps, self.stall_detector, self.heap, self.strict, self.python) = Default::default();
        (self.signals, self.signal_calls, self.maths_calls, self.calls, self.loader) = Default::default();
        self.watchpoints = Watchpoints::at_exec(self.tracee.modules().named("ld-").is_some());
        self.follow_rules(rules, outbox);
        self.on_threads_gone(rules, outbox);
    }
}
