//! One thread's step: where its traps go, and what each of them means.

use super::python::PythonStep;
use super::step_plan::{Mark, Start, entering, entering_region, extension_entries, next_instructions, non_local_exits};
use crate::actionpoints;
use crate::debuginfo::{FileAddress, Function, Language, SourceFrame, SourceLine};
use crate::inspect::python::{Suspension, TraceEvent};
use crate::inspect::{Context, Frame, StopPosition, ThreadView, TopFrame};
use crate::protocol::{Cause, StepKind};
use crate::target::arch::{self, Flow, Instruction};
use crate::target::{Address, Target, Tid};

pub(super) struct Step {
    kind: StepKind,
    /// Statements still to go, this one included.
    pub remaining: u32,
    /// Tells the stepping frame from deeper calls of the same function.
    frame_address: Address,
    /// `None` while only a return can end it.
    start: Option<Start>,
    /// What `step -finish` is leaving, and the function whose result is then in the registers.
    leaving: Option<(String, Option<&'static Function>)>,
    marks: Vec<(Address, Mark)>,
    /// Those of `until`, which stay whatever else is planned.
    destinations: Vec<(Address, Mark)>,
    /// It starts from a stop that showed the instruction before the pc.
    is_past_shown_line: bool,
    pub python: PythonStep,
    /// The object that the Python frame in `leaving` returns.
    python_result: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub(in crate::agent) enum StepError {
    #[error("there is no line information here to step by; set a breakpoint in code compiled with -g, and cont")]
    NoLines,
    #[error("this is the outermost frame, so there is nothing to finish; use cont")]
    Outermost,
    #[error("the caller of this frame is unknown, so hpd cannot wait for its return; set a breakpoint, and cont")]
    UnknownCaller,
    #[error("there is no such thread")]
    NoThread,
    #[error("that frame is on the stack of the thread that opened this region; step that thread")]
    OtherThread,
    #[error("the program has a trace function of its own, such as coverage's, so hpd cannot step its Python")]
    ForeignTracing,
}

/// What a trap or a new plan means for a step.
#[derive(Clone)]
pub(super) enum StepProgress {
    Going,
    /// An OpenMP worker has come to the end of its region.
    Idle,
    Arrived(StopPosition),
}

/// The current line of a routine in the call at `depth`, and of each routine that it is inlined into.
fn lines_in_progress(view: &ThreadView<'_>, depth: usize, routine: usize) -> Vec<(usize, Option<SourceLine>)> {
    let same_call = view.frames().take_while(|frame| frame.depth <= depth).filter(|frame| frame.depth == depth);
    let around = same_call.filter_map(|frame| frame.source).filter(|source| source.routine <= routine);
    around.map(|source| (source.routine, source.line)).collect()
}

impl Step {
    pub fn new(kind: StepKind, count: u32, is_past_shown_line: bool) -> Self {
        let (frame_address, start, leaving, marks, destinations, python, python_result) = Default::default();
        Self {
            kind,
            remaining: count,
            frame_address,
            start,
            leaving,
            marks,
            destinations,
            is_past_shown_line,
            python,
            python_result,
        }
    }

    /// Where it needs traps now.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.marks.iter().chain(&self.destinations).map(|(address, _)| *address)
    }

    /// What to report when it has ended. `context` is the thread's new place.
    pub fn cause(self, context: &Context<'_>) -> Cause {
        let result = |function: &Function| Some((context.returned(function)?, function.unit().language()));
        match self.leaving {
            Some((from, function)) => {
                let of_python = self.python_result.map(|object| (context.python_result(object), Language::Python));
                Cause::Returned { from, value: of_python.or_else(|| function.and_then(result)) }
            }
            None if self.is_by_instruction() => Cause::SteppedInstruction(context.thread.next_instruction()),
            None => Cause::Stepped,
        }
    }

    fn is_by_instruction(&self) -> bool {
        matches!(self.kind, StepKind::Instruction { .. })
    }

    /// Plans from `frame`. With `has_moved`, the thread came here in mid-step, so its own pc can end the step.
    fn plan(&mut self, view: &ThreadView<'_>, frame: &Frame, has_moved: bool) -> StepProgress {
        self.python.plan(frame.python.as_deref(), &self.kind);
        self.python.enters = self.kind == StepKind::Into && view.python().is_some();
        if frame.python.is_some() {
            (self.start, self.marks) =
                (None, if self.python.enters { extension_entries(view.target) } else { Vec::new() });
            return StepProgress::Going;
        }
        self.frame_address = frame.frame_address.unwrap_or_default();
        self.marks = Vec::from_iter(view.return_address(frame.depth).map(|address| (address, Mark::Return)));
        let is_walked = |source: &SourceFrame| self.kind != StepKind::Finish || source.routine != 0;
        self.start = frame.mapped.zip(frame.source.clone().filter(is_walked)).map(|(mapped, source)| {
            let lines = match mapped.debug() {
                // Back in a caller, the statement in progress is that of the call.
                Some(debug) if has_moved && frame.depth == 0 => {
                    let before = debug.frames_at(FileAddress(mapped.to_file(frame.pc).0.wrapping_sub(1)));
                    before.iter().map(|other| (other.routine, other.line.clone())).collect()
                }
                _ => lines_in_progress(view, frame.depth, source.routine),
            };
            Start { kind: self.kind.clone(), mapped, source, lines }
        });
        if frame.depth > 0 || self.start.is_none() {
            self.marks.extend(non_local_exits(view.target));
        }
        match (&self.start, has_moved || frame.depth > 0) {
            (Some(start), true) if let Some(position) = start.ends_at(frame.pc) => match frame.depth {
                0 => return StepProgress::Arrived(position),
                _ => self.marks.push((frame.pc, Mark::Statement(position))),
            },
            (Some(start), _) => start.explore(view.target, frame.pc, &mut self.marks),
            (None, _) => {}
        }
        // The trap at the pc itself will be passed, so what it would tell us is worked out now.
        if frame.depth == 0 && self.marks.contains(&(frame.pc, Mark::Indirect)) {
            self.follow_indirect(view, frame.pc);
        }
        StepProgress::Going
    }

    /// Makes the first plan, or says why there can be no step from here.
    pub fn plan_first(&mut self, context: &Context<'_>, position: &StopPosition) -> Result<StepProgress, StepError> {
        let view = &context.thread;
        if let StepKind::Until(location) = &self.kind {
            let is_in_python = actionpoints::python::locate(location, context).is_found();
            self.python.destination = is_in_python.then(|| location.clone());
            let places = actionpoints::resolve(location, view.target.modules()).into_iter();
            let places = places.filter(|(_, position)| !is_in_python || position.line.is_some());
            self.destinations = places.map(|(address, position)| (address, Mark::Callee(position))).collect();
            self.kind = StepKind::Finish;
            // The outermost frame has no return to wait for.
            let left = context.frame.as_ref().and_then(|frame| self.leave(view, frame).ok());
            return Ok(left.unwrap_or(StepProgress::Going));
        }
        match &context.frame {
            _ if self.is_by_instruction() => Ok(self.begin(view, position)),
            Some(frame) if self.kind == StepKind::Finish => self.leave(view, frame),
            _ if view.frames().any(|frame| frame.is_own() || frame.python.is_some()) => Ok(self.begin(view, position)),
            _ => Err(StepError::NoLines),
        }
    }

    fn leave(&mut self, view: &ThreadView<'_>, frame: &Frame) -> Result<StepProgress, StepError> {
        let function = frame.source.as_ref().filter(|source| source.routine == 0).map(|source| source.function);
        let is_script = frame.python.as_ref().is_some_and(|own| {
            let mut callers = view.frames().filter_map(|frame| frame.python).filter(|other| other.is_beyond(own));
            &*own.function == "<module>" && !callers.any(|caller| caller.is_own())
        });
        if is_script || function.is_some_and(|function| function.is_main) {
            return Err(StepError::Outermost);
        }
        if view.return_address(frame.depth).is_none() {
            return Err(if view.is_broken() { StepError::UnknownCaller } else { StepError::Outermost });
        }
        // The compiler may have changed how a clone of a function returns.
        let is_clone =
            frame.symbol().is_some_and(|symbol| symbol.name.contains(".isra") || symbol.name.contains(".constprop"));
        self.leaving = Some((frame.info().function.to_string(), function.filter(|_| !is_clone)));
        Ok(self.plan(view, frame, false))
    }

    /// Starts the next statement from where the thread stands.
    pub fn begin(&mut self, view: &ThreadView<'_>, position: &StopPosition) -> StepProgress {
        if let StepKind::Instruction { passes_calls } = self.kind {
            self.frame_address = view.frames().next().and_then(|top| top.frame_address).unwrap_or_default();
            self.marks = next_instructions(view.target, view.tid, passes_calls).unwrap_or_default();
            return StepProgress::Going;
        }
        let entered = StopPosition::new(position.hidden_inlines.saturating_sub(1), None);
        let can_enter = self.kind == StepKind::Into && position.hidden_inlines > 0;
        if can_enter
            && ThreadView::new(view.target, view.tid, entered.clone())
                .frames()
                .next()
                .is_some_and(|frame| frame.is_own())
        {
            return StepProgress::Arrived(entered);
        }
        // A watchpoint shows the line that wrote, though the next one may start at the pc. That one is still to come.
        let progress = self.carry_on(view, false);
        let pc = view.frames().next().filter(|top| top.is_own() && self.is_past_shown_line).map(|top| top.pc);
        let next = pc.and_then(|pc| Some((pc, Mark::Statement(self.start.as_ref()?.ends_at(pc)?))));
        self.marks.extend(next);
        self.is_past_shown_line = false;
        progress
    }

    /// With no frame of the user's left, the thread runs to its end.
    fn carry_on(&mut self, view: &ThreadView<'_>, has_moved: bool) -> StepProgress {
        self.marks.clear();
        self.python.plan(None, &self.kind);
        // clang's wrapper of a region has the line of the directive, but none of the user's statements.
        let was_in_body = self.start.as_ref().is_some_and(|start| start.source.function.is_region_body());
        let is_wrapper = |frame: &Frame| has_moved && was_in_body && frame.depth == 0 && frame.is_region();
        // A comprehension's frame steps as the statement that it is in.
        let takes_steps = |frame: &Frame| frame.python.as_ref().is_none_or(|python| !python.is_expression());
        let in_python =
            view.python().and_then(|_| view.default_frame()).filter(|it| it.python.is_some() && takes_steps(it));
        match in_python.or_else(|| view.frames().find(|frame| frame.is_own() && takes_steps(frame))) {
            Some(frame) if is_wrapper(&frame) && frame.frame_address != Some(self.frame_address) => {
                (self.start, self.frame_address) = (None, frame.frame_address.unwrap_or_default());
                self.marks.extend(view.return_address(0).map(|address| (address, Mark::Return)));
                StepProgress::Going
            }
            Some(frame) => self.plan(view, &frame, has_moved),
            None if view.is_idle_worker() => StepProgress::Idle,
            None => StepProgress::Going,
        }
    }

    fn follow_indirect(&mut self, view: &ThreadView<'_>, address: Address) -> Option<()> {
        let (instruction, start) = (Instruction::read(view.target, address)?, self.start.as_ref()?);
        let destination = instruction.destination(&*view.target.registers(view.tid).ok()?, view.target)?;
        if instruction.flow() == Flow::IndirectCall
            || !start.source.function.contains(start.mapped.to_file(destination))
        {
            self.marks.extend(entering(view.target, destination).filter(|_| self.kind == StepKind::Into));
        } else if let Some(position) = start.ends_at(destination) {
            self.marks.push((destination, Mark::Statement(position)));
        } else {
            start.explore(view.target, destination, &mut self.marks);
        }
        Some(())
    }

    /// `None` if the event is nothing to this step.
    pub fn on_python_event(&mut self, target: &dyn Target, tid: Tid, event: &TraceEvent) -> Option<StepProgress> {
        let returned = StopPosition { top: TopFrame::PythonReturned, ..StopPosition::default() };
        let view = ThreadView::new(target, tid, returned.clone());
        if let Some(position) = self.python.ends_at(event, view.python()?) {
            self.leaving = None;
            return Some(StepProgress::Arrived(position));
        }
        self.python.has_returned(event).then_some(())?;
        match view.python()?.suspension(event) {
            // The step goes on when the coroutine does.
            Some(Suspension::Await) => return None,
            Some(Suspension::Yield) if self.python.destination.is_some() => return None,
            Some(Suspension::Yield) => self.leaving = None,
            None => {}
        }
        if self.kind == StepKind::Finish && event.result != 0 {
            self.python_result = Some(event.result);
            return Some(StepProgress::Arrived(returned));
        }
        // After an exception there is no result, and the next statement is the place to stop.
        if self.kind == StepKind::Finish {
            (self.kind, self.leaving) = (StepKind::Over, None);
        }
        Some(self.carry_on(&view, true))
    }

    pub fn on_trap(&mut self, view: &ThreadView<'_>, address: Address) -> StepProgress {
        let Ok(registers) = view.target.registers(view.tid) else { return StepProgress::Going };
        let frame_address = view.frames().next().and_then(|frame| frame.frame_address).unwrap_or(self.frame_address);
        let is_deeper = frame_address < self.frame_address;
        let marks: Vec<Mark> =
            self.destinations.iter().chain(&self.marks).filter(|it| it.0 == address).map(|it| it.1.clone()).collect();
        self.marks.sort_by_key(|(address, _)| *address);
        self.marks.dedup();
        let by_instruction = StopPosition { top: TopFrame::Current, ..StopPosition::default() };
        for mark in marks {
            match mark {
                Mark::Callee(position) => {
                    self.leaving = None;
                    return StepProgress::Arrived(position);
                }
                Mark::Entry => {
                    self.marks.retain(|it| *it != (address, Mark::Entry));
                    match entering(view.target, address) {
                        Some((body, Mark::Callee(position))) if body == address => {
                            return StepProgress::Arrived(position);
                        }
                        body => self.marks.extend(body),
                    }
                }
                Mark::Instruction(lowest) if registers.sp() < lowest => {}
                Mark::Instruction(_) => return StepProgress::Arrived(by_instruction),
                Mark::OpensRegion(argument) => {
                    self.marks.extend(entering_region(view.target, Address(registers.argument(argument))));
                }
                Mark::Return if registers.sp() < self.frame_address => {}
                Mark::Return if self.kind == StepKind::Finish => {
                    return StepProgress::Arrived(view.position_after_return());
                }
                Mark::Return => return self.carry_on(view, true),
                Mark::LongJump => {
                    let landing = arch::longjmp_target(view.target, &*registers, Address(registers.argument(0)));
                    self.marks.extend(
                        landing
                            .map(|[landing, _]| landing)
                            .filter(|&landing| view.target.modules().at(landing).is_some())
                            .map(|landing| (landing, Mark::Landing)),
                    );
                }
                Mark::Unwinder => self.marks.push((Address(registers.argument(1)), Mark::Landing)),
                _ if is_deeper => {}
                Mark::Statement(position) => return StepProgress::Arrived(position),
                Mark::Indirect => {
                    self.follow_indirect(view, address);
                }
                Mark::Landing if self.is_by_instruction() => return StepProgress::Arrived(by_instruction),
                Mark::Landing
                    if self.kind == StepKind::Finish && frame_address == self.frame_address && self.start.is_none() => {
                }
                Mark::Landing => {
                    // The function never returned, so there is no result, and the next statement is the place to stop.
                    if self.kind == StepKind::Finish {
                        self.kind = StepKind::Over;
                    }
                    self.leaving = None;
                    return self.carry_on(view, true);
                }
            }
        }
        StepProgress::Going
    }
}
