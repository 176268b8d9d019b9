//! Finds where Python's frames stand among the machine's.

use std::rc::Rc;
use std::sync::Arc;

use super::{MachineFrame, ThreadView, TopFrame};
use crate::debuginfo::python::FrameChain;
use crate::inspect::python::{Python, PythonFrame};
use crate::target::{Address, Tid};

impl MachineFrame {
    fn is_evaluation_loop(&self) -> bool {
        let Some((mapped, address)) = self.position() else { return false };
        let Some(Ok(interpreter)) = &mapped.file.python else { return false };
        let is_cold_part = || {
            mapped
                .file
                .module()
                .and_then(|it| it.symbols().at(address))
                .is_some_and(|it| it.name.starts_with("_PyEval_EvalFrameDefault"))
        };
        interpreter.evaluation_loop().is_some_and(|code| code.contains(&address)) || is_cold_part()
    }
}

impl<'a> ThreadView<'a> {
    /// `None` if the process has no Python that hpd knows.
    pub fn python(&self) -> Option<&Rc<Python<'a>>> {
        self.python.get_or_init(|| Python::of(self.target).map(Rc::new)).as_ref()
    }

    /// `tid` is whose stack the interpreter is on, which an OpenMP worker's frames may go on into.
    fn python_frames(&self, tid: Tid) -> &[Arc<PythonFrame>] {
        self.python_frames.get_or_init(|| {
            let mut frames = match (self.python(), self.position.top) {
                (None, _) => Vec::new(),
                (Some(python), TopFrame::PythonRaised(traceback)) => python.traceback_frames(traceback),
                (Some(python), top) => {
                    python.frames_of(tid).into_iter().skip((top == TopFrame::PythonReturned).into()).collect()
                }
            };
            if let Some((top, line)) =
                frames.first_mut().zip(self.position.line.as_ref()).filter(|(top, line)| top.file == line.path)
            {
                top.line = line.line;
            }
            frames.into_iter().map(Arc::new).collect()
        })
    }

    /// The Python frames, after the first `shown`, that come before this frame of the machine's or after its last.
    pub(super) fn python_frames_at(
        &self,
        machine: &MachineFrame,
        is_last: impl Fn() -> bool,
        shown: usize,
    ) -> &[Arc<PythonFrame>] {
        let Some(Ok(interpreter)) = machine.mapped.and_then(|mapped| mapped.file.python.as_ref()) else {
            let has_more = self.python().is_some() && is_last();
            return if has_more { &self.python_frames(self.tid)[shown..] } else { &[] };
        };
        let rest = &self.python_frames(machine.tid)[shown..];
        let is_run_here = |frame: &&Arc<PythonFrame>| {
            machine.extent().zip(frame.anchor).is_some_and(|(all, at)| all.contains(&Address(at)))
        };
        let count = match interpreter.layout.chain {
            _ if matches!(self.position.top, TopFrame::PythonRaised(_)) || is_last() => rest.len(),
            // The frame that is returning still has its call of the loop.
            FrameChain::Unmarked
                if self.position.top == TopFrame::PythonReturned && shown == 0 && self.is_first_evaluation(machine) =>
            {
                0
            }
            FrameChain::Unmarked => rest.len().min(machine.is_evaluation_loop().into()),
            _ => rest.iter().take_while(is_run_here).count(),
        };
        &rest[..count]
    }

    fn is_first_evaluation(&self, machine: &MachineFrame) -> bool {
        self.evaluation_loop().is_some_and(|(_, first)| first.frame_address == machine.frame_address)
    }

    fn evaluation_loop(&self) -> Option<(usize, MachineFrame)> {
        (0..).map_while(|depth| Some((depth, self.machine_frame(depth)?))).find(|(_, frame)| frame.is_evaluation_loop())
    }

    /// Where the thread next runs Python's evaluation loop, and whether it is there now.
    pub fn next_in_evaluation_loop(&self) -> Option<(Address, bool)> {
        self.evaluation_loop().map(|(depth, frame)| (frame.pc, depth == 0))
    }
}
