//! Makes Python's threads call a trace function while a breakpoint or a step needs that, and no longer.
//!
//! The function is one of the interpreter's own that does nothing with such arguments. So no code of hpd's is on any stack,
//! and a trap at its start is like any other.

use std::collections::BTreeSet;

use crate::actionpoints::{PythonHook, Reason};
use crate::agent::outbox::Outbox;
use crate::agent::process::Process;
use crate::debuginfo::python::{FrameChain, Tracing as Switch};
use crate::inspect::python::Python;
use crate::inspect::{StopPosition, ThreadView};
use crate::os::OrLog;
use crate::target::live::Waiter;
use crate::target::{Address, Control, Tid, arch};

/// Given a null pointer first, it returns 0. Programs seldom call it.
pub(super) const TRACE_FUNCTION: &str = "PyCapsule_IsValid";
const STATE_MAKERS: [&str; 4] = ["PyGILState_Ensure", "Py_Initialize", "Py_InitializeEx", "Py_InitializeFromConfig"];
const FOREIGN: &str =
    "it has a trace function of its own, such as coverage's, so no breakpoint or step works in its Python";

#[derive(Default)]
pub(super) struct Tracing {
    /// Some thread may have the function, or is to get it.
    pub is_on: bool,
    /// A thread may lack it.
    pub is_incomplete: bool,
    /// The code by which a thread switches it on for all, from 3.12.
    diversion: Option<Address>,
    /// The threads that are about to get a state.
    stateless: BTreeSet<Tid>,
    has_warned: bool,
}

type Write = (Address, Vec<u8>);

struct Thread {
    state: u64,
    interpreter: u64,
    /// The program has a trace function of its own there.
    is_foreign: bool,
    has_function: bool,
}

fn threads(python: &Python<'_>) -> Vec<Thread> {
    let thread = |(state, interpreter)| {
        let function = Address(python.word(state, python.layout.trace_function).ok()?);
        // What removes the function lies in no module.
        let is_foreign =
            python.target.modules().at(function).is_some() && Some(function) != python.mapped.symbol(TRACE_FUNCTION);
        Some(Thread { state, interpreter, is_foreign, has_function: function.0 != 0 })
    };
    python.thread_states().filter_map(thread).collect()
}

/// What gives `function` to each thread that has none of its own. 0 takes it away.
fn writes(python: &Python<'_>, function: u64) -> Vec<Write> {
    let (layout, all, mut writes) = (python.layout, threads(python), Vec::new());
    let mut write =
        |base: u64, offset: u64, bytes: &[u8]| writes.push((Address(base.wrapping_add(offset)), bytes.to_vec()));
    for &Thread { state, interpreter, has_function, .. } in all.iter().filter(|thread| !thread.is_foreign) {
        // The interpreter counts the threads that have one, so only it may give a thread its first.
        if layout.tracing == Switch::Instrumented && !has_function {
            continue;
        }
        write(state, layout.trace_function, &function.to_le_bytes());
        // A thread in the function works its flag out as it leaves. The same flag serves a profile function.
        let has_profile = python.word(state, layout.trace_function - 8) != Ok(0);
        let is_on = (function != 0 || has_profile) && python.int(state, layout.is_tracing) == Ok(0);
        match (layout.tracing, layout.chain) {
            (Switch::InThread { flag, count }, _) => {
                let tracing = all.iter().filter(|it| it.interpreter == interpreter && (it.is_foreign || function != 0));
                write(state, flag, &i32::from(is_on).to_le_bytes());
                write(interpreter, count, &(tracing.count() as i32).to_le_bytes());
            }
            (
                Switch::InRecord(on),
                FrameChain::RecordForEachFrame { record, .. } | FrameChain::RecordForEachEntry { record, .. },
            ) => {
                python
                    .word(state, record)
                    .into_iter()
                    .for_each(|record| write(record, 0, &[if is_on { on } else { 0 }]));
            }
            _ => {}
        }
    }
    writes
}

impl Process {
    fn write_all(&mut self, writes: Vec<Write>) {
        for (address, bytes) in writes {
            self.tracee.write(address, &bytes).or_log("switch Python's tracing");
        }
    }

    fn set_safe_points(&mut self, addresses: Vec<Address>) {
        let reason = Reason::Python(PythonHook::SafePoint);
        self.set_sites(|old| *old == reason, addresses.into_iter().map(|address| (address, reason.clone())).collect());
    }

    /// Whether the program's own trace function keeps hpd's out of this thread.
    pub fn has_foreign_tracing(&self) -> bool {
        Python::of(&self.tracee).is_some_and(|python| threads(&python).iter().any(|thread| thread.is_foreign))
    }

    /// Has the next thread that runs Python give the function to all: as it starts a frame, or for one of `waiting` as it
    /// comes back to its frame.
    pub(super) fn await_safe_point(&mut self, waiting: &[Tid]) -> Option<()> {
        let python = Python::of(&self.tracee)?;
        let mut addresses = vec![python.mapped.to_loaded(python.interpreter.evaluation_loop()?.start)];
        for &tid in waiting {
            let next = ThreadView::new(&self.tracee, tid, StopPosition::default()).next_in_evaluation_loop();
            addresses.extend(next.map(|(address, _)| address));
            if let Some((_, true)) = next {
                self.tracee.postpone_trap(tid);
            }
        }
        let known = self
            .sites
            .within(Address(0)..Address(u64::MAX))
            .filter(|it| *it.1 == Reason::Python(PythonHook::SafePoint));
        addresses.extend(known.map(|(address, _)| address));
        self.set_safe_points(addresses);
        Some(())
    }

    /// A new thread's state may have been made before the thread.
    pub fn trace_new_thread(&mut self) {
        if self.python.tracing.is_on {
            self.await_safe_point(&[]);
        }
    }

    /// C code has called Python from a thread of its own, or starts Python anew.
    pub fn on_making_state(&mut self, tid: Tid) {
        if Python::of(&self.tracee).is_some_and(|python| python.states_of(tid).is_empty()) {
            self.python.tracing.stateless.insert(tid);
            self.await_safe_point(&[]);
        }
    }

    /// The program may take the function away, or put its own in its place.
    pub fn on_setting_trace(&mut self, tid: Tid) {
        self.await_safe_point(&[tid]);
    }

    /// Call on `TraceeEvent::Quiet`.
    pub fn switch_python_tracing(&mut self, waiter: &mut Waiter) -> Option<()> {
        let python = Python::of(&self.tracee).filter(|_| !self.is_calling())?;
        if !self.wants_python_events() {
            return self.stop_python_tracing(waiter);
        }
        std::mem::take(&mut self.python.tracing.is_incomplete).then_some(())?;
        let (mapped, function, switch) = (python.mapped, python.mapped.symbol(TRACE_FUNCTION)?, python.layout.tracing);
        let (writes, settrace) = (writes(&python, function.0), python.interpreter.built_in("settrace"));
        self.write_all(writes);
        self.learn_running_files();
        let waiting = if switch == Switch::Instrumented { Vec::from_iter(self.tracee.tids()) } else { Vec::new() };
        if switch == Switch::Instrumented {
            let code = arch::diversion(mapped.symbol("PyEval_SetTraceAllThreads")?, function.0)?;
            self.python.tracing.diversion = self.tracee.keep_literal(self.tracee.any_tid(), &code, function, waiter);
        }
        let makers = STATE_MAKERS.iter().filter_map(|name| mapped.symbol(name)).map(|it| (it, PythonHook::MakesState));
        let hooks = makers.chain(settrace.map(|it| (mapped.to_loaded(it), PythonHook::SetsTrace)));
        self.set_sites(|_| false, hooks.map(|(address, hook)| (address, Reason::Python(hook))).collect());
        self.await_safe_point(&waiting)
    }

    /// The thread holds the interpreter's lock, and is in the evaluation loop itself.
    pub fn on_safe_point(&mut self, tid: Tid, waiter: &mut Waiter, outbox: &mut Outbox) -> Option<()> {
        // It is to be shown here, and comes again when it goes on.
        if self.tracee.is_stopping() {
            self.python.tracing.is_incomplete = true;
            self.tracee.request_quiet();
            return None;
        }
        let python = Python::of(&self.tracee)?;
        let (writes, switch) = (writes(&python, python.mapped.symbol(TRACE_FUNCTION)?.0), python.layout.tracing);
        let stateless = &mut self.python.tracing.stateless;
        stateless.retain(|tid| self.info.threads.contains_key(tid) && python.states_of(*tid).is_empty());
        let (is_last, all_have_one) = (stateless.is_empty(), threads(&python).iter().all(|thread| thread.has_function));
        self.write_all(writes);
        // Otherwise the traps stay, and a thread that is diverted comes back to this one.
        match (is_last, all_have_one) {
            (true, _) => self.set_safe_points(Vec::new()),
            (false, true) => return None,
            (false, false) => {}
        }
        let problem = match self.python.tracing.diversion {
            _ if self.has_foreign_tracing() => Some(FOREIGN),
            _ if switch != Switch::Instrumented => None,
            Some(code) if self.tracee.divert(tid, code, waiter).is_some() => None,
            _ => Some("there is no room for code in it, so no breakpoint or step works in its Python"),
        };
        if !std::mem::replace(&mut self.python.tracing.has_warned, problem.is_some()) {
            outbox.warnings.add_process(self.info.id.0, problem?.to_owned());
        }
        Some(())
    }

    /// Call while every thread stands still. From 3.12 the next thread to run a line finishes the work.
    pub fn stop_python_tracing(&mut self, waiter: &mut Waiter) -> Option<()> {
        std::mem::take(&mut self.python.tracing).is_on.then_some(())?;
        self.python.events.filter = None;
        self.set_sites(|it| matches!(it, Reason::Python(hook) if hook.serves_tracing()), Vec::new());
        let (mapped, switch) = Python::of(&self.tracee).map(|python| (python.mapped, python.layout.tracing))?;
        let mut function = Address(0);
        if switch == Switch::Instrumented {
            let setter = mapped.symbol(if self.has_foreign_tracing() {
                "PyEval_SetTrace"
            } else {
                "PyEval_SetTraceAllThreads"
            })?;
            function =
                self.tracee.keep_literal(self.tracee.any_tid(), &arch::trace_remover(setter)?, setter, waiter)?;
        }
        self.write_all(writes(&Python::of(&self.tracee)?, function.0));
        Some(())
    }
}
