//! The calls that the user has one process make, from their first instruction to whichever way they end.
//!
//! Meanwhile only the calling threads run, with those that they may need: the MPI library's, and idle OpenMP workers.

use std::collections::{BTreeMap, BTreeSet};

use super::Process;
use crate::actionpoints::{CallHook, Reason};
use crate::inspect::{CallRequest, InspectError, OpenRegions, describe_exception};
use crate::protocol::Cause;
use crate::pt_set::IdSet;
use crate::target::arch::{self, FloatRegisters, Registers};
use crate::target::live::Waiter;
use crate::target::{Address, Signal, SignalInfo, Target, Tid};

const HOOKS: [(&str, CallHook); 7] = [
    ("__cxa_throw", CallHook::Throw),
    ("_Unwind_RaiseException", CallHook::Raise),
    ("_ZSt9terminatev", CallHook::Terminate),
    ("longjmp", CallHook::LongJump),
    ("_longjmp", CallHook::LongJump),
    ("siglongjmp", CallHook::LongJump),
    ("__longjmp_chk", CallHook::LongJump),
];
/// The unwinder's record of an exception lies this far before the thrown object.
const EXCEPTION_HEADER: i64 = 32;
/// Among the actions that the unwinder tells a forced unwind's stop function of.
const END_OF_STACK: u64 = 16;

/// How far a call is with an exception that nothing in it catches.
///
/// There is no handler to unwind to, so the run-time library calls `std::terminate`. hpd turns that into a forced unwind,
/// which runs the destructors of the call's frames, and then has the exception freed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Unwinding,
    Freeing,
}

struct Call {
    name: String,
    /// Its frame address.
    base: Address,
    stage: Stage,
    /// The last exception that was raised, and the last that was thrown with its description.
    raised: Address,
    thrown: Option<(Address, String)>,
}

pub(in crate::agent) enum CallEnd {
    Returned(Box<(Registers, FloatRegisters)>),
    /// With `has_unwound`, its destructors have run.
    Failed {
        message: String,
        has_unwound: bool,
    },
}

#[derive(Default)]
pub(super) struct Calls {
    running: BTreeMap<Tid, Call>,
    /// These threads are still to be put back.
    ended: Vec<(Tid, CallEnd)>,
    /// The program's threads that may run though they make no call. `None` unless calls are being made.
    helpers: Option<BTreeSet<Tid>>,
    /// The threads that were there when the calls began.
    present: BTreeSet<Tid>,
    /// The hooks stay until the process is resumed, so that the next call need not plant them again.
    returns_to: Option<Address>,
}

impl Process {
    pub fn is_calling(&self) -> bool {
        self.calls.helpers.is_some()
    }

    pub fn has_running_calls(&self) -> bool {
        !self.calls.running.is_empty()
    }

    /// Call while every thread stands still.
    pub fn open_calls(&mut self, regions: &OpenRegions) {
        self.pause_replayer(true);
        let threads = self.info.numbered(&IdSet::all());
        // Inside a region, a worker that seems idle may be about to run the program's own code.
        let can_help =
            |tid: &Tid| self.info.view(&self.tracee, *tid).is_idle_worker() && regions.is_empty(&self.tracee);
        self.calls.present = threads.iter().map(|(_, tid)| *tid).collect();
        let is_alone = self.calls.present.len() == 1;
        self.calls.helpers =
            Some(self.calls.present.iter().copied().filter(|tid| !is_alone && can_help(tid)).collect());
    }

    /// Call once every thread stands still again.
    pub fn close_calls(&mut self) {
        self.calls.helpers = None;
        self.pause_replayer(false);
        if !self.info.still.is_empty() {
            // They were born in a call, and have not been reported as stopped.
            self.info.still.retain(|tid| self.calls.present.contains(tid));
        }
        self.refresh_watchpoints();
    }

    pub fn lift_call_hooks(&mut self) {
        if self.calls.returns_to.take().is_some() {
            self.set_sites(|reason| matches!(reason, Reason::Call(_)), Vec::new());
        }
    }

    fn library_symbol(&self, name: &str) -> Option<Address> {
        let modules = self.tracee.modules();
        let libraries = ["libstdc++", "libc++abi", "libc++.", "libgcc_s", "libunwind"].map(|name| modules.named(name));
        [modules.executable(), modules.libc()].into_iter().chain(libraries).flatten().find_map(|it| it.symbol(name))
    }

    /// A call returns into the program's entry code, which never runs again and at which every unwinder stops.
    fn return_address(&mut self) -> Option<Address> {
        if self.calls.returns_to.is_none() {
            let executable = self.tracee.modules().executable()?;
            let address = executable.to_loaded(executable.file.module()?.entry()).plus(arch::RETURN_TRAP_OFFSET);
            let hooks = HOOKS.iter().filter_map(|&(name, hook)| Some((self.library_symbol(name)?, Reason::Call(hook))));
            let sites = hooks.chain([(address, Reason::Call(CallHook::Return))]).collect();
            self.calls.returns_to = (!self.set_sites(|_| false, sites).contains(&address)).then_some(address);
        }
        self.calls.returns_to
    }

    /// Gives the address of a literal. A call gives `None`, and starts at the next `run_calls`.
    pub fn serve_call(
        &mut self,
        tid: Tid,
        request: CallRequest,
        waiter: &mut Waiter,
    ) -> Result<Option<Address>, InspectError> {
        let returns_to =
            self.return_address().ok_or("its code cannot be patched, so no call could return".to_owned())?;
        let (name, frame, top, writes) = match request {
            CallRequest::Call { name, frame, top, writes } => (name, frame, top, writes),
            CallRequest::Literal(bytes) => {
                let near = self.tracee.modules().libc().map_or(returns_to, |library| library.start);
                let address = self.tracee.keep_literal(tid, &bytes, near, waiter);
                return address.map(Some).ok_or("there is no room in the process for that string".to_owned().into());
            }
        };
        let written = writes.iter().try_for_each(|(address, bytes)| self.tracee.write_stack(tid, *address, bytes));
        let begun = written.and_then(|()| self.tracee.begin_call(tid, &frame, [top, returns_to], waiter));
        begun.map_err(|error| format!("there is no room on the stack to call {name}: {error}"))?;
        let base = self.tracee.registers(tid)?.stack_arguments();
        self.calls.running.insert(tid, Call { name, base, stage: Stage::Running, raised: Address(0), thrown: None });
        Ok(None)
    }

    /// Keeps every thread still that has no part in the calls that are running.
    pub fn keep_bystanders(&mut self) {
        let Calls { running, helpers, present, .. } = &self.calls;
        let is_needed = |tid: &Tid| running.contains_key(tid) || helpers.iter().any(|helpers| helpers.contains(tid));
        let kept = present.iter().copied().filter(|tid| !is_needed(tid) && self.info.threads.contains_key(tid));
        self.tracee.keep_only(kept.collect());
    }

    /// Puts back the threads whose calls have ended.
    pub fn take_ended_calls(&mut self, waiter: &mut Waiter) -> Vec<(Tid, CallEnd)> {
        let ended = std::mem::take(&mut self.calls.ended);
        for (tid, _) in &ended {
            self.tracee.end_call(*tid, waiter);
            // It was a worker that the user named. Now it must stay as it is while its value is read.
            self.calls.helpers.iter_mut().for_each(|helpers| _ = helpers.remove(tid));
        }
        ended
    }

    /// `what` follows the function's name.
    pub fn fail_call(&mut self, tid: Tid, what: &str) {
        if let Some(Call { name, stage, .. }) = self.calls.running.remove(&tid) {
            let end = CallEnd::Failed { message: format!("{name} {what}"), has_unwound: stage == Stage::Freeing };
            self.calls.ended.push((tid, end));
        }
    }

    /// Call while every thread stands still.
    pub fn abandon_calls(&mut self, what: &str) {
        for tid in self.calls.running.keys().copied().collect::<Vec<_>>() {
            self.fail_call(tid, &format!("{what}{}", self.whereabouts(tid)));
        }
    }

    fn whereabouts(&self, tid: Tid) -> String {
        let Some(call) = self.calls.running.get(&tid) else { return String::new() };
        let view = crate::inspect::ThreadView::new(&self.tracee, tid, Default::default());
        let inside = view.frames().take_while(|frame| frame.frame_address.is_some_and(|it| it <= call.base));
        let own = inside.filter(|frame| frame.is_own()).map(|frame| frame.info()).next();
        let place = own.and_then(|frame| Some(format!(" in {} at {}", frame.function, frame.line?)));
        format!(
            "{}{}",
            view.mpi_call().map(|it| format!(" in {it}")).filter(|_| place.is_some()).unwrap_or_default(),
            place.unwrap_or_default()
        )
    }

    /// Returns whether the signal is dealt with. A fault in a call ends that call, and never reaches the program.
    pub fn on_signal_in_call(&mut self, tid: Tid, info: SignalInfo) -> bool {
        let is_fatal =
            self.calls.running.contains_key(&tid) && (Signal::FATAL.contains(&info.signal) || info.is_fault());
        if is_fatal {
            let detail = info.explanation().map(|detail| format!(" ({detail})")).unwrap_or_default();
            self.fail_call(tid, &format!("crashed with {}{detail}{}", info.signal, self.whereabouts(tid)));
        }
        is_fatal
    }

    /// The same for a failure without a signal, which is caught before it ends the job.
    pub fn on_failure_in_call(&mut self, tid: Tid, cause: &Cause) -> bool {
        let Some(failure) = cause.failure().filter(|_| self.calls.running.contains_key(&tid)) else { return false };
        let message = failure.message.as_ref().map(|message| format!(" ({message})")).unwrap_or_default();
        self.fail_call(tid, &format!("was about to end the job{message}{}", self.whereabouts(tid)));
        true
    }

    pub fn on_call_hook(&mut self, tid: Tid, hook: CallHook) -> Option<()> {
        let registers = self.tracee.registers(tid).ok()?;
        let (argument, call) = (|index| Address(registers.argument(index)), self.calls.running.get_mut(&tid)?);
        match (hook, call.stage) {
            (CallHook::Throw, Stage::Running) => {
                let description = describe_exception(&self.tracee, argument(0), argument(1));
                call.thrown = Some((argument(0).plus(-EXCEPTION_HEADER), description?));
            }
            (CallHook::Raise, Stage::Running) => call.raised = argument(0),
            (CallHook::Throw | CallHook::Raise, _) => {}
            (CallHook::Terminate, stage) => {
                if stage != Stage::Running || self.start_unwinding(tid).is_none() {
                    self.fail_call(tid, &format!("{}, and called std::terminate", self.exception_of(tid)));
                }
            }
            (CallHook::LongJump, _) => {
                let [_, sp] = arch::longjmp_target(&self.tracee, &*registers, argument(0))?;
                if sp >= call.base {
                    self.fail_call(tid, "was about to leave by longjmp");
                }
            }
            (CallHook::Return, Stage::Running) => {
                let floats = self.tracee.float_registers(tid).ok()?;
                self.calls.running.remove(&tid);
                self.calls.ended.push((tid, CallEnd::Returned((registers, floats).into())));
            }
            (CallHook::Return, Stage::Unwinding) => {
                if self.go_on_unwinding(tid, &registers).is_none() {
                    self.fail_call(tid, &self.exception_of(tid));
                }
            }
            (CallHook::Return, Stage::Freeing) => self.fail_call(tid, &self.exception_of(tid)),
        }
        Some(())
    }

    fn exception_of(&self, tid: Tid) -> String {
        match self.calls.running.get(&tid) {
            Some(Call { raised, thrown: Some((thrown, description)), .. }) if raised == thrown => {
                format!("threw {description}")
            }
            Some(Call { raised: Address(0), .. }) => "failed".to_owned(),
            _ => "threw an exception".to_owned(),
        }
    }

    /// The thread is at the start of `std::terminate`. `None` if that is not for want of a handler.
    fn start_unwinding(&mut self, tid: Tid) -> Option<()> {
        let caller =
            crate::inspect::ThreadView::new(&self.tracee, tid, Default::default()).frames().nth(1)?.symbol()?;
        let is_throw =
            ["__cxa_throw", "__cxa_rethrow"].contains(&caller.name) || caller.name.contains("rethrow_exception");
        let (unwind, stop) = (self.library_symbol("_Unwind_ForcedUnwind")?, self.calls.returns_to?);
        let call = self.calls.running.get_mut(&tid).filter(|call| is_throw && call.raised.0 != 0)?;
        let arguments = [call.raised.0, stop.0, 0];
        call.stage = Stage::Unwinding;
        self.tracee.steer_call(tid, |registers| registers.redirect_at_entry(unwind, &arguments));
        Some(())
    }

    /// The unwinder has called the trap as its stop function, as it does for each frame and at the end of the stack.
    fn go_on_unwinding(&mut self, tid: Tid, registers: &Registers) -> Option<()> {
        let caller = registers.return_address(&self.tracee)?;
        if registers.argument(1) & END_OF_STACK == 0 {
            self.tracee.steer_call(tid, |registers| registers.return_at_entry(caller, 0));
            return Some(());
        }
        let mut freeing = *registers;
        freeing.redirect_at_entry(self.library_symbol("__cxa_end_catch")?, &[]);
        if let Some(word) = freeing.set_return_address(self.calls.returns_to?) {
            self.tracee.write_stack(tid, freeing.sp(), &word.0.to_le_bytes()).ok()?;
        }
        self.calls.running.get_mut(&tid)?.stage = Stage::Freeing;
        self.tracee.steer_call(tid, |registers| *registers = freeing);
        Some(())
    }
}
