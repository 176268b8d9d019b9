//! Unwinds a thread's stack, no further than is asked for.

mod python_frames;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::python::{Python, PythonFrame};
use crate::debuginfo::{
    FileAddress, FrameRegisters, Function, Language, Machine, Origin, SourceFrame, SourceLine, Unavailable, UnwindRow,
};
use crate::target::arch::{ExtendedRegisters, FloatRegisters, Instruction, Registers, SMALLEST_PAGE};
use crate::target::{Address, Mapped, ModuleMap, Target, TargetError, Tid};

/// Deeper than any stack that fits the usual 8 MiB is of interest to.
const MAX_FRAMES: usize = 50_000;

/// What the pc alone cannot say about where a thread stopped.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct StopPosition {
    /// Inlined calls that start at the pc and have not been stepped into.
    pub hidden_inlines: usize,
    /// The line that was asked for, when several start at the pc.
    pub line: Option<SourceLine>,
    #[serde(default)]
    pub top: TopFrame,
}

/// How the innermost frame is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum TopFrame {
    /// It is the current frame only if it is the user's own.
    #[default]
    Usual,
    /// The thread moves by instructions, so it is the current frame whoever's it is.
    Current,
    /// It is the start of the run-time library's function that throws an exception, and is folded away.
    Throwing,
    /// The innermost Python frame is returning, and is not shown.
    PythonReturned,
    /// The Python frames are those of the traceback at this address, which an uncaught exception has left.
    PythonRaised(u64),
}

impl StopPosition {
    pub fn new(hidden_inlines: usize, line: Option<SourceLine>) -> Self {
        Self { hidden_inlines, line, top: TopFrame::Usual }
    }
}

/// A frame that is really on the stack.
#[derive(Clone)]
pub(super) struct MachineFrame {
    pub tid: Tid,
    pub registers: FrameRegisters,
    pub pc: Address,
    /// The pc is a return address, which may belong to the next line or even the next function.
    pub has_called: bool,
    pub mapped: Option<Mapped>,
    pub frame_address: Option<Address>,
    row: Option<&'static UnwindRow>,
}

impl MachineFrame {
    pub fn position(&self) -> Option<(Mapped, FileAddress)> {
        self.mapped.map(|mapped| (mapped, mapped.to_file(self.pc.plus(-i64::from(self.has_called)))))
    }
}

/// A frame as the user thinks of it: each inlined call is one.
#[derive(Clone)]
pub struct Frame {
    /// Whose stack it is on. An OpenMP worker's frames go on into another thread's.
    pub tid: Tid,
    /// Counts the machine frames below this one.
    pub depth: usize,
    pub pc: Address,
    /// The stack pointer that the caller has after the return. It tells activations of a function apart.
    pub frame_address: Option<Address>,
    pub mapped: Option<Mapped>,
    pub source: Option<SourceFrame>,
    /// With this, the rest is that of the evaluation loop that runs it.
    pub python: Option<Arc<PythonFrame>>,
}

impl Frame {
    /// The frames of a call that was made earlier, of which only the return address is known.
    pub fn returned_to(target: &dyn Target, pc: Address) -> Vec<Self> {
        Self::returned_into(target.modules().at(pc.plus(-1)).copied(), pc)
    }

    /// The same, in a file that may be another process's.
    pub fn returned_into(mapped: Option<Mapped>, pc: Address) -> Vec<Self> {
        let sources = source_frames(mapped.map(|mapped| (mapped, mapped.to_file(pc.plus(-1)))));
        let frame = |source| Self { tid: Tid(0), depth: 1, pc, frame_address: None, mapped, source, python: None };
        sources.into_iter().map(frame).collect()
    }

    /// A Python frame of which no more is known than its line.
    pub fn of_python(target: &dyn Target, frame: PythonFrame) -> Self {
        let (mapped, python) = (target.modules().python().copied(), Some(frame.into()));
        Self { tid: Tid(0), depth: 1, pc: Address(0), frame_address: None, mapped, source: None, python }
    }

    /// `None` if it has no debug information.
    pub fn language(&self) -> Option<Language> {
        self.python.as_ref().map(|_| Language::Python).or_else(|| Some(self.source.as_ref()?.language()))
    }

    /// Whether this is the user's own code.
    pub fn is_own(&self) -> bool {
        self.source.as_ref().is_some_and(SourceFrame::is_own_source)
            || self.python.as_ref().is_some_and(|it| it.is_own())
    }

    /// Whether this is `function`, or a call inlined into it.
    pub fn is_in(&self, function: &Function) -> bool {
        self.source.as_ref().is_some_and(|source| std::ptr::eq(source.function, function))
    }
}

/// One for each call that is inlined there, innermost first; or else `None` alone.
fn source_frames(position: Option<(Mapped, FileAddress)>) -> Vec<Option<SourceFrame>> {
    let own = position.filter(|(mapped, _)| mapped.file.origin == Origin::User);
    let sources = own.and_then(|(mapped, address)| Some(mapped.debug()?.frames_at(address)));
    let sources: Vec<_> = sources.iter().flat_map(|sources| sources.iter().cloned().map(Some)).collect();
    if sources.is_empty() { vec![None] } else { sources }
}

pub struct ThreadView<'a> {
    pub target: &'a dyn Target,
    pub tid: Tid,
    pub(super) position: StopPosition,
    frames: RefCell<Vec<MachineFrame>>,
    is_complete: Cell<bool>,
    /// The last page that unwinding read; most frames lie in it.
    page: RefCell<Option<(Address, Box<[u8; SMALLEST_PAGE as usize]>)>>,
    python: OnceCell<Option<Rc<Python<'a>>>>,
    python_frames: OnceCell<Vec<Arc<PythonFrame>>>,
}

impl<'a> ThreadView<'a> {
    /// A thread whose registers cannot be read has no frames, but can still see globals.
    pub fn new(target: &'a dyn Target, tid: Tid, position: StopPosition) -> Rc<Self> {
        Rc::new(Self {
            target,
            tid,
            position,
            frames: RefCell::default(),
            is_complete: Cell::new(false),
            page: RefCell::default(),
            python: OnceCell::new(),
            python_frames: OnceCell::new(),
        })
    }

    /// A thread of which only the pc is known.
    pub(super) fn imagined(target: &'a dyn Target, pc: Address, position: StopPosition) -> Rc<Self> {
        let (view, mut registers) = (Self::new(target, Tid(0), position), FrameRegisters::unknown(target.processor()));
        registers.set(target.processor().pc(), Some(pc.0));
        let top = view.describe(registers, false);
        view.frames.borrow_mut().extend(top);
        view.is_complete.set(true);
        view
    }

    /// The places to which the signal handlers that it is in will return.
    pub fn interrupted_at(&self) -> Vec<Address> {
        (1..)
            .map_while(|depth| self.machine_frame(depth))
            .filter(|frame| !frame.has_called)
            .map(|frame| frame.pc)
            .collect()
    }

    /// The thread as it was when the innermost signal handler that it is in was entered.
    pub fn interrupted(&self) -> Option<Rc<Self>> {
        let top = (1..).map_while(|depth| self.machine_frame(depth)).find(|frame| !frame.has_called)?;
        let view = Self::new(self.target, self.tid, StopPosition::default());
        view.frames.borrow_mut().push(top);
        Some(view)
    }

    /// Innermost first.
    pub fn frames(&self) -> impl Iterator<Item = Frame> + '_ {
        let mut python_count = 0;
        (0..).map_while(|depth| Some((depth, self.machine_frame(depth)?))).flat_map(move |(depth, machine)| {
            let mut sources = source_frames(machine.position());
            if depth == 0 {
                sources.drain(..self.position.hidden_inlines.min(sources.len() - 1));
                if let (Some(Some(top)), Some(line)) = (sources.first_mut(), &self.position.line) {
                    top.line = Some(line.clone());
                }
            }
            let python = self.python_frames_at(&machine, || self.machine_frame(depth + 1).is_none(), python_count);
            python_count += python.len();
            let MachineFrame { tid, pc, frame_address, mapped, .. } = machine;
            let frame = move |source, python| Frame { tid, depth, pc, frame_address, mapped, source, python };
            // Where the stack breaks off outside the interpreter, they are the callers of its last frame.
            let interpreter = self.python.get().and_then(|python| Some(python.as_ref()?.mapped));
            let (before, after) = python.split_at(if mapped == interpreter { python.len() } else { 0 });
            let of_python =
                move |python: &Arc<PythonFrame>| Frame { mapped: interpreter, ..frame(None, Some(python.clone())) };
            let beyond = after.iter().map(move |python| Frame { depth: depth + 1, ..of_python(python) });
            before.iter().map(of_python).chain(sources.into_iter().map(move |source| frame(source, None))).chain(beyond)
        })
    }

    /// How to show a thread at the line of the instruction that it has just finished.
    pub fn position_after_instruction(&self) -> StopPosition {
        let shown = || {
            let (mapped, pc) =
                self.machine_frame(0)?.position().filter(|(mapped, _)| mapped.file.origin == Origin::User)?;
            let (now, before) =
                (mapped.debug()?.frames_at(pc), mapped.debug()?.frames_at(FileAddress(pc.0.checked_sub(1)?)));
            let is_same =
                |a: &SourceFrame, b: &SourceFrame| std::ptr::eq(a.function, b.function) && a.routine == b.routine;
            now.iter().enumerate().find_map(|(hidden_inlines, frame)| {
                Some(StopPosition::new(
                    hidden_inlines,
                    before.iter().find(|earlier| is_same(earlier, frame))?.line.clone(),
                ))
            })
        };
        shown().unwrap_or_default()
    }

    /// How to show a thread that has just returned: in the routine that called, at the line that its pc is on.
    pub fn position_after_return(&self) -> StopPosition {
        StopPosition { line: None, ..self.position_after_instruction() }
    }

    /// Where the frame at this depth returns to.
    pub fn return_address(&self, depth: usize) -> Option<Address> {
        Some(self.machine_frame(depth + 1)?.pc)
    }

    /// The registers of whoever called the innermost function, or its wrapper in the recorder. `None` if any is lost.
    pub fn callers_registers(&self) -> Option<FrameRegisters> {
        let is_wrapper = |frame: &MachineFrame| frame.mapped.is_some_and(|it| it.file.is_recorder());
        let registers = (1..).map_while(|depth| self.machine_frame(depth)).find(|it| !is_wrapper(it))?.registers;
        registers.processor.callee_saved().iter().all(|&number| registers.get(number).is_some()).then_some(registers)
    }

    /// Whether unwinding ended because it could not go on, rather than at the thread's first frame.
    pub fn is_broken(&self) -> bool {
        let frames = self.frames.borrow();
        self.is_complete.get()
            && frames.last().is_none_or(|last| frames.len() >= MAX_FRAMES || !self.is_outermost(last))
    }

    fn is_outermost(&self, frame: &MachineFrame) -> bool {
        frame.row.is_some_and(UnwindRow::ends_stack)
    }

    pub(super) fn machine_frame(&self, depth: usize) -> Option<MachineFrame> {
        let mut frames = self.frames.borrow_mut();
        while frames.len() <= depth && !self.is_complete.get() {
            let next = match frames.last() {
                None => self.top_frame(),
                Some(callee) => self.caller_of(callee).filter(|_| frames.len() < MAX_FRAMES),
            };
            self.is_complete.set(next.is_none());
            frames.extend(next);
        }
        frames.get(depth).cloned()
    }

    pub(super) fn replace_frames_from(&self, depth: usize, callers: &[MachineFrame]) {
        self.frames.borrow_mut().splice(depth.., callers.iter().cloned());
        self.is_complete.set(true);
    }

    fn top_frame(&self) -> Option<MachineFrame> {
        let (registers, floats) = (self.target.registers(self.tid).ok()?, OnceCell::new());
        let real = |number| floats.get_or_init(|| self.target.float_registers(self.tid).ok()).as_ref()?.get(number);
        self.describe(registers.for_unwinding(&real), false)
    }

    fn describe(&self, registers: FrameRegisters, has_called: bool) -> Option<MachineFrame> {
        let (pc, abi) = (self.target.real_pc(Address(registers.pc()?)), self.target.abi());
        let mapped = self.target.modules().at(pc.plus(-i64::from(has_called))).copied();
        let mut frame =
            MachineFrame { tid: self.tid, registers, pc, has_called, mapped, frame_address: None, row: None };
        frame.row = frame.position().and_then(|(mapped, address)| mapped.file.module()?.unwind_row(address));
        if abi.frame_record_register().is_some() && self.has_wrong_table(&frame) {
            frame.row = None;
        }
        // Code that was written by hand may have an empty table.
        frame.row = frame.row.filter(|row| !has_called || !row.is_of_leaf());
        // Such a table restores only some of the registers that the signal's frame has.
        frame.row = frame.row.filter(|row| !row.is_signal_frame || abi.frame_record_register().is_none());
        if let (None, Some(row), Some(pointer)) = (registers.sp(), frame.row, abi.frame_record_register()) {
            let sp = registers.get(pointer).and_then(|record| row.stack_pointer_from(pointer, record));
            frame.registers.set(registers.processor.sp(), sp);
        }
        frame.frame_address = match frame.row {
            Some(row) => row.frame_address(&Unwinding { view: self, registers: &frame.registers }),
            None => abi.caller_without_table(pc, &registers, self.target).and_then(|caller| caller.registers.sp()),
        }
        .map(Address);
        Some(frame)
    }

    /// At a function's first instruction the mistake does not show yet, so a leaf is judged by its next one.
    fn has_wrong_table(&self, frame: &MachineFrame) -> bool {
        let is_leaf = !frame.has_called && frame.row.is_some_and(UnwindRow::is_of_leaf);
        let next_row = || {
            let (next, mapped) = (Instruction::read(self.target, frame.pc)?.next(), frame.mapped?);
            mapped.file.module()?.unwind_row(mapped.to_file(next))
        };
        is_leaf.then(next_row).flatten().or(frame.row).is_some_and(UnwindRow::has_return_address_above_frame)
    }

    fn caller_of(&self, callee: &MachineFrame) -> Option<MachineFrame> {
        let (registers, was_interrupted) = match callee.row {
            Some(row) => {
                let machine = Unwinding { view: self, registers: &callee.registers };
                (row.caller(&callee.registers, callee.frame_address?.0, &machine), row.is_signal_frame)
            }
            None => match self.target.abi().caller_without_table(callee.pc, &callee.registers, self.target) {
                Some(caller) => (caller.registers, caller.was_interrupted),
                None => return self.caller_at_entry(callee),
            },
        };
        // Stacks grow down, except that a signal handler may have one of its own and vfork pops its return address.
        let has_risen = registers.sp().is_none_or(|sp| Some(sp) > callee.registers.sp());
        let makes_progress = was_interrupted || !callee.has_called || has_risen;
        self.describe(registers, !was_interrupted)
            .filter(|caller| makes_progress && (caller.pc.0 != 0 || was_interrupted))
    }

    /// For code that nothing describes, if it is certain that the stack is as at its entry.
    fn caller_at_entry(&self, callee: &MachineFrame) -> Option<MachineFrame> {
        let is_wild = callee.mapped.is_none() && self.target.read(callee.pc, &mut [0]).is_err();
        // glibc leaves the end of clone out of its table, since the rule differs in the child.
        let is_cloning = || self.target.registers(self.tid).is_ok_and(|registers| registers.is_parent_in_clone());
        (!callee.has_called && (is_wild || is_cloning())).then_some(())?;
        let registers = self.target.abi().caller_at_entry(&callee.registers, self.target)?;
        self.describe(registers, true).filter(|caller| caller.mapped.is_some())
    }
}

struct Unwinding<'v, 'a> {
    view: &'v ThreadView<'a>,
    registers: &'v FrameRegisters,
}

impl Machine for Unwinding<'_, '_> {
    fn register(&self, number: u16) -> Result<u128, Unavailable> {
        let ThreadView { target, tid, .. } = *self.view;
        let value = self.registers.get(number).or_else(|| target.abi().constant_register(number, target, tid));
        value.map(u128::from).ok_or(Unavailable::OptimisedOut)
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Unavailable> {
        let (start, target) = (Address(address).rounded_down(SMALLEST_PAGE), self.view.target);
        let mut page = self.view.page.borrow_mut();
        if page.as_ref().is_none_or(|page| page.0 != start) {
            let mut bytes = Box::new([0; SMALLEST_PAGE as usize]);
            *page = target.read(start, &mut *bytes).ok().map(|()| (start, bytes));
        }
        match page.as_ref().and_then(|(_, bytes)| bytes[(address - start.0) as usize..].get(..buffer.len())) {
            Some(bytes) => buffer.copy_from_slice(bytes),
            None => target.read(Address(address), buffer).map_err(|error| Unavailable::Failed(error.to_string()))?,
        }
        Ok(())
    }
}

/// A program that is loaded but not running: it has names, types and lines, and no values.
pub struct Unstarted(pub ModuleMap);

impl Target for Unstarted {
    fn read(&self, address: Address, _: &mut [u8]) -> Result<(), TargetError> {
        Err(TargetError::Unreadable(address))
    }

    fn registers(&self, _: Tid) -> Result<Registers, TargetError> {
        Err(TargetError::NoRegisters)
    }

    fn float_registers(&self, _: Tid) -> Result<FloatRegisters, TargetError> {
        Err(TargetError::NoRegisters)
    }

    fn extended_registers(&self, _: Tid) -> Option<ExtendedRegisters> {
        None
    }

    fn threads(&self) -> Vec<Tid> {
        Vec::new()
    }

    fn modules(&self) -> &ModuleMap {
        &self.0
    }
}
