//! One live process, and what each of its traps means.

use std::collections::VecDeque;
use std::os::unix::net::UnixStream;

use super::conditions::Conditions;
use super::counting::Arrival;
use super::nan_traps::MathsCall;
use super::outbox::Outbox;
use super::pauses::Pause;
use super::process_info::ProcessInfo;
use super::rules::Rules;
use super::signal_calls::SignalCalls;
use super::signals::Signals;
use super::singleton::SizeCheck;
use super::stall_detector::StallDetector;
use super::stepping::Step;
use super::watchpoints::Watchpoints;
use crate::actionpoints::{ActionpointId, Kind, Reason, Sites};
use crate::inspect::{Context, StopPosition, ThreadView};
use crate::mpi::{Offer, Recording, Stillness};
use crate::protocol::{Cause, LaunchId, Notice};
use crate::pt_set::{IdSet, ProcessId, PtSet, ThreadId};
use crate::target::live::Tracee;
use crate::target::{Address, Target, Tid, procfs};

/// Where `struct r_debug` says whether the list of libraries is settled, with 0.
const LOADER_STATE: i64 = 24;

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
    pub sites: Sites,
    pub conditions: Conditions,
    pub watchpoints: Watchpoints,
    pub step: Option<Step>,
    /// They stay from the end of a step until its stop is reported.
    pub has_step_sites: bool,
    /// Why it is stopping. Threads that trap together all add to this before anything is reported.
    pub causes: Vec<(Tid, Cause)>,
    /// It stands still until the session has counted these.
    pub undecided: VecDeque<Arrival>,
    pub wants_halt: bool,
    pub wants_detach: bool,
    pub pause: Pause,
    /// If it has the recorder.
    pub stall_detector: Option<StallDetector>,
    pub signals: Signals,
    pub signal_calls: SignalCalls,
    pub maths_calls: Vec<MathsCall>,
    /// How its launcher lets it join a job of several ranks.
    pub offer: Option<Offer>,
    pub size_check: SizeCheck,
    pub has_had_mpich_error: bool,
    /// A failure without a signal has been reported.
    pub has_failed: bool,
}

impl Process {
    pub fn new(info: ProcessInfo, tracee: Tracee, phase: Phase, is_attached: bool) -> Self {
        let (sites, watchpoints) = Default::default();
        let size_check = if matches!(phase, Phase::Held { .. }) { SizeCheck::Wanted } else { SizeCheck::Done };
        Self {
            info,
            tracee,
            phase,
            is_attached,
            sites,
            watchpoints,
            conditions: Conditions::default(),
            step: None,
            has_step_sites: false,
            causes: Vec::new(),
            undecided: VecDeque::new(),
            wants_halt: false,
            wants_detach: false,
            pause: Pause::No,
            stall_detector: None,
            signals: Signals::default(),
            signal_calls: SignalCalls::default(),
            maths_calls: Vec::new(),
            offer: None,
            size_check,
            has_had_mpich_error: false,
            has_failed: false,
        }
    }

    pub fn has_program(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    /// The executable comes first: it has its own copy of any of the library's variables that it uses.
    pub fn mpi_symbol(&self, name: &str) -> Option<Address> {
        let modules = self.tracee.modules();
        let libraries = modules.0.iter().filter(|mapped| mapped.file.name.starts_with("libmpi"));
        modules.executable().into_iter().chain(libraries).find_map(|mapped| mapped.symbol(name))
    }

    /// Whether it stands still as far as the session knows, or for a pause.
    pub fn is_at_rest(&self) -> bool {
        self.tracee.is_stopped() && self.undecided.is_empty()
    }

    pub fn stop_for(&mut self, tid: Tid, cause: Cause) {
        self.causes.push((tid, cause));
        self.tracee.request_stop();
    }

    pub fn resume(&mut self) {
        self.info.forget_frames();
        self.request_filters();
        self.tracee.request_resume();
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
    }

    pub fn on_exec(&mut self, rules: &Rules, outbox: &mut Outbox) {
        match std::mem::replace(&mut self.phase, Phase::Running) {
            Phase::Starting => outbox.started.insert(self.info.id.0),
            _ => outbox.post(Notice::Replaced {
                process: self.info.id,
                executable: procfs::executable(self.tracee.pid()).unwrap_or_default(),
            }),
        }
        self.info.keep_only_main_thread();
        (self.sites, self.step, self.causes, self.stall_detector) = Default::default();
        (self.signals, self.signal_calls, self.maths_calls) = Default::default();
        self.watchpoints = Watchpoints::at_exec(self.tracee.modules().named("ld-").is_some());
        self.follow_rules(rules, outbox);
    }

    pub fn on_trap(&mut self, tid: Tid, address: Address, rules: &mut Rules, outbox: &mut Outbox) {
        let (mut fired, mut stance) = (Vec::new(), None);
        let reasons = self.sites.at(address).to_vec();
        // Threads that reach a barrier together come in rounds of their own, or ranks would count them by chance.
        let has_reached = |barrier| self.causes.iter().any(|(_, cause)| *cause == Cause::Barrier(barrier));
        let is_held_there = |reason: &Reason| matches!(reason, Reason::Actionpoint(id, _) if has_reached(*id));
        if reasons.iter().any(is_held_there) {
            return self.tracee.postpone_trap(tid);
        }
        self.count_condition_trap(address);
        for reason in &reasons {
            match reason {
                Reason::Actionpoint(id, shown) => {
                    let Some(cause) = self.arrive(tid, *id, shown, rules, outbox) else { continue };
                    stance = Some(shown);
                    match cause {
                        Cause::Breakpoints(ids) => fired.extend(ids),
                        cause => self.stop_for(tid, cause),
                    }
                }
                Reason::ArmWatch(id, shown) => self.arm_on_arrival(tid, *id, shown, rules, outbox),
                Reason::WatchedFrameEnds => self.drop_returned_watchpoints(tid),
                Reason::Loader => self.on_libraries_changed(rules, outbox),
                Reason::FailureHook(hook) => self.on_failure_hook(tid, *hook),
                Reason::WrongMpiStarts(flavour) => self.on_wrong_mpi(*flavour, outbox),
                Reason::SizeCheck => _ = self.check_size(tid, outbox),
                Reason::Finalizing => {
                    let survey = self.info.survey(&self.tracee, Stillness::default());
                    outbox.post(Notice::Finalizing(self.info.id, survey.into()));
                }
                Reason::MathsCallEnds => self.end_maths_call(tid),
                Reason::SetsSignalAction | Reason::SetsSignalMask => self.on_signal_call(tid, reason, rules),
                Reason::Step => {}
            }
        }
        if !fired.is_empty() {
            fired.sort();
            self.stop_for(tid, Cause::Breakpoints(fired));
        }
        // A breakpoint on the way ends a step, and is what the user hears about.
        match (stance, self.info.threads.get_mut(&tid)) {
            (Some(stance), Some(thread)) => thread.stance = stance.clone(),
            _ if reasons.contains(&Reason::Step) => self.on_step_trap(tid, address),
            _ => {}
        }
    }

    /// The thread in its top frame, as it would be shown if it stopped here.
    pub fn context_on_arrival(&self, tid: Tid, stance: &StopPosition) -> Context<'_> {
        let view = ThreadView::new(&self.tracee, tid, stance.clone());
        let top = view.frames().next();
        let frame = if top.as_ref().is_some_and(|top| top.source.is_some()) { top } else { view.default_frame() };
        Context::new(view, frame, self.info.identity(tid), None)
    }

    fn arrive(
        &mut self,
        tid: Tid,
        id: ActionpointId,
        stance: &StopPosition,
        rules: &mut Rules,
        outbox: &mut Outbox,
    ) -> Option<Cause> {
        let thread = ThreadId { process: self.info.id.0, thread: self.info.number(tid)? };
        let actionpoint = rules.actionpoints.get(&id).filter(|actionpoint| actionpoint.enabled.contains(thread))?;
        if stance.line.is_none() && self.info.view(&self.tracee, tid).serves_recorder() {
            return None;
        }
        let Kind::Break { condition, every, .. } = &actionpoint.kind else {
            rules.count_hit(id, ProcessId(thread.process));
            return Some(Cause::Barrier(id));
        };
        if let Some(condition) = condition {
            let context = self.context_on_arrival(tid, stance);
            match condition.read(context.language).map_err(Into::into).and_then(|condition| context.is_true(condition))
            {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Cause::BadCondition(id, error.to_string())),
            }
        }
        let (every, hits) = (every.unwrap_or(1), rules.count_hit(id, ProcessId(thread.process)));
        if every > 1 && rules.policy.counts_centrally {
            self.await_verdict((tid, id, stance.clone()), outbox);
            return None;
        }
        (hits.is_multiple_of(every) && !self.log(tid, id, stance, rules, outbox)).then(|| Cause::Breakpoints(vec![id]))
    }

    /// Returns whether the breakpoint is one that logs, or has gone, and so does not stop.
    pub fn log(&self, tid: Tid, id: ActionpointId, stance: &StopPosition, rules: &Rules, outbox: &mut Outbox) -> bool {
        let Some(Kind::Break { log, .. }) = rules.actionpoints.get(&id).map(|it| &it.kind) else { return true };
        let Some(log) = log else { return false };
        let context = self.context_on_arrival(tid, stance);
        let value = log.read(context.language).map_err(Into::into).and_then(|expr| context.print(expr, false));
        let set =
            PtSet::product(&IdSet::one(self.info.id.0), &self.info.label(self.info.number(tid).into_iter().collect()));
        outbox.post(Notice::Logged { set, id, value, language: context.language });
        true
    }

    fn on_libraries_changed(&mut self, rules: &Rules, outbox: &mut Outbox) {
        let state = self.tracee.modules().named("ld-").and_then(|loader| loader.symbol("_r_debug"));
        if state.is_some_and(|state| self.tracee.read_word(state.plus(LOADER_STATE)).is_ok_and(|word| word as u32 != 0))
        {
            return;
        }
        self.tracee.reload_modules();
        self.note_handlers_before_ucx();
        self.watchpoints.is_loading = false;
        self.follow_rules(rules, outbox);
    }
}
