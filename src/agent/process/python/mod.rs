//! Python in one process: its uncaught exceptions, and the events by which breakpoints and steps work in it.

mod events;
mod steps;
mod tracing;

use std::sync::Arc;

use self::events::Events;
pub(super) use self::steps::PythonStep;
use self::tracing::Tracing;
use super::Process;
use crate::actionpoints::{ActionpointId, PythonHook, Reason};
use crate::agent::outbox::Outbox;
use crate::debuginfo::python::Main;
use crate::inspect::python::{Python, Uncaught};
use crate::inspect::{StopPosition, ThreadView, TopFrame};
use crate::mpi::error_class;
use crate::os::OrLog;
use crate::protocol::{Cause, ConditionPath, Failure, Fault};
use crate::target::arch::{Flow, Instruction};
use crate::target::{Address, Control, Target, Tid, procfs};

#[derive(Default)]
pub(super) struct PythonState {
    events: Events,
    tracing: Tracing,
    has_been_seen: bool,
    /// The traceback of the exception that was reported last.
    reported: Option<u64>,
}

impl PythonState {
    pub fn condition_path(&self, id: ActionpointId) -> Option<ConditionPath> {
        self.events.has_condition(id).then_some(ConditionPath::NoTerm)
    }
}

/// A function that only passes its arguments on may be inlined into its callers, and then never runs.
fn past_wrapper(target: &dyn Target, entry: Address) -> Address {
    let code = std::iter::successors(Instruction::read(target, entry), |it| Instruction::read(target, it.next()));
    match code.take(10).map(|instruction| instruction.flow()).find(|flow| *flow != Flow::Next) {
        Some(Flow::Jump(real)) => real,
        _ => entry,
    }
}

impl Process {
    /// Call whenever the libraries change. Gives the traps that uncaught exceptions come to.
    pub fn follow_python(&mut self, outbox: &mut Outbox) -> Vec<(Address, Reason)> {
        let Some(mapped) = self.tracee.modules().python().copied() else { return Vec::new() };
        // A program that embeds Python goes on after an exception, and may unload it.
        let is_program = self.tracee.modules().executable().is_some_and(|it| it.file.is_interpreter);
        if !std::mem::replace(&mut self.python.has_been_seen, true) {
            if let Some(Err(unknown)) = &mapped.file.python {
                outbox.warnings.add_process(self.info.id.0, unknown.to_string());
            }
            self.info.python_main = is_program.then(|| self.python_main()).flatten();
        }
        let Some(python) = Python::of(&self.tracee).filter(|_| is_program) else { return Vec::new() };
        let printers = ["PyErr_Print", "PyErr_PrintEx"].into_iter().filter_map(|name| mapped.symbol(name));
        let printers = printers.map(|entry| (past_wrapper(&self.tracee, entry), PythonHook::PrintsException));
        let of_threads = python
            .interpreter
            .built_in("_excepthook")
            .map(|it| (mapped.to_loaded(it), PythonHook::PrintsThreadException));
        let sites = printers.chain(of_threads).map(|(address, hook)| (address, Reason::Python(hook))).collect();
        let (modules, setup) = (self.tracee.modules(), python.setup().unwrap_or_default());
        let preloaded = modules.recorder().into_iter().chain(modules.heap_checker());
        for address in Vec::from_iter(preloaded.filter_map(|library| library.symbol("hpd_python"))) {
            self.tracee.write(address, bytemuck::bytes_of(&setup)).or_log("tell a preloaded library of Python");
        }
        sites
    }

    fn python_main(&self) -> Option<Arc<Main>> {
        let task = self.tracee.any_tid();
        let search = procfs::variable(&procfs::environment(task), "PYTHONPATH").unwrap_or_default();
        Some(Main::of(procfs::command_line(task).get(1..)?, &procfs::working_directory(task)?, &search).into())
    }

    pub fn on_python_exception(&mut self, tid: Tid, hook: PythonHook) -> Option<()> {
        let view = ThreadView::new(&self.tracee, tid, StopPosition::default());
        let Uncaught { class, message, traceback, is_exit } = match hook {
            PythonHook::PrintsException => Uncaught::pending(&view)?,
            _ => Uncaught::of_thread(&view, self.tracee.registers(tid).ok()?.argument(1))?,
        };
        drop(view);
        let position = StopPosition { top: TopFrame::PythonRaised(traceback), ..StopPosition::default() };
        if is_exit {
            let place = ThreadView::new(&self.tracee, tid, position).place();
            self.info.exited_at = Some(place).filter(|_| hook == PythonHook::PrintsException && traceback != 0);
            return None;
        }
        // One printing function may call the other.
        if hook == PythonHook::PrintsException && self.python.reported.replace(traceback) == Some(traceback) {
            return None;
        }
        self.has_failed |= hook == PythonHook::PrintsException;
        self.info.threads.get_mut(&tid)?.position = position;
        let code = message.as_ref().filter(|_| class == "mpi4py.MPI.Exception").and_then(|code| code.parse().ok());
        let explained = code.and_then(|code| error_class(self.tracee.modules(), code));
        let message = explained.or(message.as_deref()).map(super::failures::shortened);
        self.stop_for(tid, Cause::Failed(Failure { fault: Fault::Exception(class), message }));
        Some(())
    }
}
