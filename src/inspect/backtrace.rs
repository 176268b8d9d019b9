//! Names frames, and folds away those that are of no interest.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::stack::{Frame, ThreadView, TopFrame};
use super::value::Value;
use crate::debuginfo::{Language, Origin, SourceLine, Symbol, mpi_call_name};
use crate::target::arch::Instruction;

/// A frame without its addresses, so that it compares equal across ranks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FrameInfo {
    /// `None` for an MPI call, which is the same in whatever library it waits.
    pub module: Option<Arc<str>>,
    /// The function's name, or else its offset in the module.
    pub function: Arc<str>,
    pub line: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Level {
    /// `None` for a frame that is folded away, which only `where -all` shows.
    pub number: Option<usize>,
    pub frame: FrameInfo,
    pub arguments: Vec<(String, Value)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Backtrace {
    pub levels: Vec<Level>,
    /// There are more frames than were asked for.
    pub is_cut: bool,
    /// The stack could not be followed to its end.
    pub is_broken: bool,
    /// It is an OpenMP worker with nothing to do, and one level stands for its whole stack.
    pub is_idle: bool,
}

/// A frame with its number in `where`.
pub struct Listed {
    pub frame: Frame,
    pub number: Option<usize>,
    /// The MPI call that this frame stands for.
    pub mpi_call: Option<Arc<str>>,
    /// The same for a call of the OpenMP run-time library.
    openmp_call: Option<&'static str>,
}

impl Frame {
    pub fn symbol(&self) -> Option<Symbol> {
        let mapped = self.mapped.filter(|_| self.python.is_none())?;
        mapped.file.module()?.symbols().at(mapped.to_file(self.pc.plus(-i64::from(self.depth > 0))))
    }

    pub fn info(&self) -> FrameInfo {
        let offset = || format!("{:#x}", self.mapped.map_or(self.pc.0, |mapped| mapped.to_file(self.pc).0));
        let module = Some(self.mapped.map_or("??", |mapped| &mapped.file.name).into());
        if let Some(python) = &self.python {
            return FrameInfo { module, function: python.function.clone(), line: Some(python.source_line()) };
        }
        FrameInfo {
            module,
            function: self.source.as_ref().map_or_else(
                || self.symbol().map_or_else(offset, |symbol| symbol.demangled()).into(),
                |source| source.function.shown_name(source.routine),
            ),
            line: self.source.as_ref().and_then(|source| source.line.clone()),
        }
    }

    fn mpi_call(&self) -> Option<String> {
        mpi_call_name(self.symbol()?.name)
    }

    fn origin(&self) -> Option<Origin> {
        self.mapped.map(|mapped| if self.is_openmp_runtime() { Origin::System } else { mapped.file.origin })
    }

    /// Whether it only carries out the Python frames round it: the interpreter, its imports, and mpi4py's C.
    fn only_serves_python(&self) -> bool {
        match &self.python {
            Some(python) => python.is_import_machinery(),
            None => self.mapped.is_some_and(|it| it.file.is_interpreter || it.file.is_mpi4py()),
        }
    }

    pub fn is_heap_checker(&self) -> bool {
        self.mapped.is_some_and(|mapped| mapped.file.is_heap_checker())
    }

    /// In the MPI library, whether that is shared or linked into the program.
    pub fn is_mpi(&self) -> bool {
        self.origin() == Some(Origin::Mpi)
            || self.origin() == Some(Origin::User) && self.source.is_none() && self.mpi_call().is_some()
    }
}

impl FrameInfo {
    pub fn idle_worker() -> Self {
        Self { module: None, function: "idle OpenMP worker".into(), line: None }
    }
}

impl Listed {
    pub fn info(&self) -> FrameInfo {
        self.mpi_call
            .clone()
            .or(self.openmp_call.map(Arc::from))
            .or_else(|| (self.number.is_some() && self.frame.is_heap_checker()).then(|| self.frame.info().function))
            .map_or_else(|| self.frame.info(), |function| FrameInfo { module: None, function, line: None })
    }
}

impl ThreadView<'_> {
    /// Where the user is taken to be after a stop: the innermost frame of their own.
    pub fn default_frame(&self) -> Option<Frame> {
        // A library's line of Python that the user has stopped at counts too.
        let is_stopped_at =
            |frame: &Frame| frame.python.as_ref().is_some_and(|it| Some(it.source_line()) == self.position.line);
        let own =
            (self.position.top != TopFrame::Current).then(|| self.frames().find(|it| it.is_own() || is_stopped_at(it)));
        let is_shown_python = |frame: &Frame| frame.python.is_some() && !frame.only_serves_python();
        let python = || self.python().filter(|_| own.is_some()).and_then(|_| self.frames().find(is_shown_python));
        own.clone().flatten().or_else(python).or_else(|| self.frames().next())
    }

    /// Where a stop is said to be.
    pub fn place(&self) -> FrameInfo {
        match self.default_frame() {
            Some(frame) if !frame.is_own() && self.is_idle_worker() => FrameInfo::idle_worker(),
            frame => frame.map(|frame| frame.info()).unwrap_or_default(),
        }
    }

    /// The MPI call that the thread is in, unless that has called the user's own code back.
    pub fn mpi_call(&self) -> Option<Arc<str>> {
        self.listing(1).0.into_iter().take_while(|listed| !listed.frame.is_own()).find_map(|listed| listed.mpi_call)
    }

    /// At the start of a function of the MPI library: whether it is the recorder that asks, and not the program.
    pub fn serves_recorder(&self) -> bool {
        let mut frames = self.frames();
        let Some(top) = frames.next().filter(|top| top.origin() == Some(Origin::Mpi)) else { return false };
        frames.next().and_then(|caller| caller.mapped).is_some_and(|mapped| mapped.file.is_recorder())
            && top.mpi_call().as_deref() != self.mpi_call().as_deref()
    }

    pub fn numbered_frame(&self, number: usize) -> Option<Frame> {
        self.listing(number.saturating_add(1))
            .0
            .into_iter()
            .find(|listed| listed.number == Some(number))
            .map(|listed| listed.frame)
    }

    /// The number in `where` of this frame, or of the one that it is folded into.
    pub fn number_of(&self, frame: &Frame) -> usize {
        let key = |frame: &Frame| {
            let routine = frame.source.as_ref().map(|source| source.routine);
            (frame.depth, frame.python.as_ref().map_or(usize::MAX, |python| python.index), std::cmp::Reverse(routine))
        };
        let below = self.frames().take_while(|other| key(other) < key(frame)).count();
        self.listing(below + 1).0.iter().skip(below).find_map(|listed| listed.number).unwrap_or(0)
    }

    /// The frames up to `limit` numbered ones, and whether more follow.
    pub fn listing(&self, limit: usize) -> (Vec<Listed>, bool) {
        let (mut listed, mut next_number, mut has_own, mut is_past_main) = (Vec::new(), 0, false, false);
        let mut frames = self.frames().peekable();
        let runs_python =
            self.python().is_some() && self.frames().any(|it| it.python.is_some() && !it.only_serves_python());
        while let Some(first) = frames.next() {
            let mut run = vec![first];
            while !run[0].is_own()
                && let Some(frame) = frames.next_if(|frame| !frame.is_own())
            {
                run.push(frame);
            }
            // What lies beyond the last frame of the user's own only started the program or the thread.
            // gfortran wraps the main program in a `main` of its own, into which it may be inlined.
            let wraps_main = run[0].source.as_ref().is_some_and(|source| {
                source.language() == Language::Fortran && !source.function.is_main && &*source.name() == "main"
            });
            is_past_main |= has_own && wraps_main;
            let is_start_up =
                is_past_main || has_own && !run[0].is_own() && frames.peek().is_none() && !self.is_broken();
            is_past_main |= run[0].source.as_ref().is_some_and(|source| {
                source.function.is_main && source.language() == Language::Fortran && source.routine == 0
            });
            let is_top = !has_own;
            has_own |= run[0].is_own();
            let folded = self.fold(&run, frames.peek());
            let openmp = run.iter().rposition(Frame::is_openmp_runtime).filter(|_| folded.is_none());
            // Between a region and its opener lie only the run-time library and clang's wrapper of the region.
            let follows_region = listed.last().is_some_and(|last: &Listed| last.frame.is_region());
            let first_shown = match (&folded, openmp) {
                _ if follows_region && run[0].is_region() => run.len(),
                (Some((outermost, _)), _) => *outermost,
                (None, Some(outermost)) => outermost + usize::from(!is_top),
                (None, None) if let Some(outermost) = run.iter().rposition(Frame::is_heap_checker) => outermost,
                (None, None) => usize::from(listed.is_empty() && self.position.top == TopFrame::Throwing),
            };
            for (index, frame) in run.into_iter().enumerate() {
                let is_current = frame.depth == 0 && self.position.top == TopFrame::Current;
                let is_folded = runs_python && frame.only_serves_python() && !is_current;
                let is_shown = !is_start_up && index >= first_shown && !is_folded;
                if is_shown && next_number == limit {
                    return (listed, true);
                }
                let mpi_call = folded
                    .as_ref()
                    .filter(|(outermost, _)| index == *outermost)
                    .and_then(|(_, call)| call.as_deref().map(Arc::from));
                let openmp_call = Some(frame.depth)
                    .filter(|_| is_shown && openmp == Some(index))
                    .and_then(|depth| self.runtime_call(&self.machine_frame(depth)?, &self.machine_frame(depth + 1)?));
                listed.push(Listed { frame, number: is_shown.then_some(next_number), mpi_call, openmp_call });
                next_number += usize::from(is_shown);
            }
        }
        (listed, false)
    }

    /// For a run of library frames that is inside MPI: the index of the frame to show, and the call's name.
    fn fold(&self, run: &[Frame], caller: Option<&Frame>) -> Option<(usize, Option<String>)> {
        let outermost = run.iter().rposition(|frame| !frame.is_own() && frame.is_mpi())?;
        // The entry point may have left by a tail call, but the caller's instruction still names it.
        let called = || {
            mpi_call_name(
                Instruction::call_before(self.target, run.get(outermost + 1).or(caller)?.pc)?.import(self.target)?,
            )
        };
        Some((
            outermost,
            run[outermost]
                .mpi_call()
                .or_else(called)
                .or_else(|| run[..outermost].iter().rev().find_map(Frame::mpi_call)),
        ))
    }

    /// `arguments` gives those of one frame, and is told whether that has a number.
    pub fn backtrace(
        &self,
        limit: usize,
        unfolded: bool,
        arguments: impl Fn(&Frame, bool) -> Vec<(String, Value)>,
    ) -> Backtrace {
        if !unfolded && self.is_idle_worker() {
            let levels = vec![Level { number: Some(0), frame: FrameInfo::idle_worker(), arguments: Vec::new() }];
            return Backtrace { levels, is_idle: true, ..Backtrace::default() };
        }
        let (listed, is_cut) = self.listing(limit);
        let shown = listed.iter().filter(|listed| unfolded || listed.number.is_some());
        let levels = shown.map(|listed| Level {
            number: listed.number,
            frame: listed.info(),
            arguments: arguments(&listed.frame, listed.number.is_some()),
        });
        Backtrace { levels: levels.collect(), is_cut, is_broken: !is_cut && self.is_broken(), is_idle: false }
    }

    /// Whether the MPI library is what started this thread, or is what this thread is now starting one from.
    pub fn serves_mpi(&self, is_starting_thread: bool) -> bool {
        let is_library = |frame: &Frame| frame.origin() != Some(Origin::User) || frame.source.is_none();
        if is_starting_thread {
            return self.frames().take_while(is_library).any(|frame| frame.is_mpi());
        }
        self.frames()
            .filter(|frame| frame.origin() != Some(Origin::System) || frame.python.is_some())
            .last()
            .is_some_and(|frame| frame.origin() == Some(Origin::Mpi))
    }
}
