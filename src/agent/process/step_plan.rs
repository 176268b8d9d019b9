//! Works out where a step can end, by following the code from the pc.
//!
//! A step runs at full speed between traps, so a line that loops or waits in MPI costs nothing extra.

use std::collections::HashSet;

use crate::debuginfo::{Function, Origin, SourceFrame, SourceLine};
use crate::inspect::{StopPosition, region_argument};
use crate::protocol::StepKind;
use crate::target::arch::{FORGETS_SYSTEM_CALLS, Flow, Instruction};
use crate::target::{Address, Mapped, Target, Tid};

/// Ways out of a function that skip its return, and what their trap tells us.
const NON_LOCAL_EXITS: [(&str, Mark); 5] = [
    ("longjmp", Mark::LongJump),
    ("_longjmp", Mark::LongJump),
    ("siglongjmp", Mark::LongJump),
    ("__longjmp_chk", Mark::LongJump),
    ("_Unwind_SetIP", Mark::Unwinder),
];

/// Of the functions in the extensions of a Python process.
const MAX_ENTRIES: usize = 200_000;

/// Why a step has a trap at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    /// Another line starts here, in the stepping frame.
    Statement(StopPosition),
    /// The body of a function that is being stepped into.
    Callee(StopPosition),
    /// The first instruction of a function that a line of Python may call.
    Entry,
    /// The stepping frame returns here.
    Return,
    /// A call or jump whose destination is known only when it is reached.
    Indirect,
    /// The OpenMP run-time library is given a region, in the argument with this index.
    OpensRegion(usize),
    /// The next instruction. It is passed in a deeper call, where the stack pointer is below this.
    Instruction(Address),
    LongJump,
    /// A C++ exception's next landing pad is about to be chosen.
    Unwinder,
    /// A longjmp or an exception arrives here.
    Landing,
}

/// Where a step starts from.
#[derive(Clone)]
pub(super) struct Start {
    pub kind: StepKind,
    pub mapped: Mapped,
    pub source: SourceFrame,
    /// The lines of the routine and of the callers it is inlined into, by scope, innermost first.
    pub lines: Vec<(usize, Option<SourceLine>)>,
}

impl Start {
    /// How the thread is shown if the step ends at `address`; `None` if it goes on.
    pub fn ends_at(&self, address: Address) -> Option<StopPosition> {
        let (function, address) = (self.source.function, self.mapped.to_file(address));
        let frames = function.frames_at(address, Some(function.unit().statement_at(address)?));
        let shared = |(index, frame): (usize, &SourceFrame)| {
            Some((index, self.lines.iter().position(|(routine, _)| *routine == frame.routine)?))
        };
        let (index, level) = frames.iter().enumerate().find_map(shared)?;
        let is_new = match self.kind {
            StepKind::Finish => level > 0,
            StepKind::Forward if level == 0 => frames[index].line > self.lines[0].1,
            _ => frames[index].line != self.lines[level].1,
        };
        let hidden_inlines =
            if is_new { index } else { index.checked_sub(1).filter(|_| self.kind == StepKind::Into)? };
        frames[hidden_inlines].is_own_source().then_some(StopPosition::new(hidden_inlines, None))
    }

    /// Adds the marks that can be reached from `from`, whose own instruction is always passed.
    pub fn explore(&self, target: &dyn Target, from: Address, marks: &mut Vec<(Address, Mark)>) {
        let (mut unread, mut seen, mut has_calls) = (vec![from], HashSet::new(), false);
        while let Some(address) = unread.pop() {
            let Some(instruction) = self.instruction(address) else { continue };
            let next = Some(instruction.next());
            let flow = instruction.flow();
            let leaves = |destination| !self.source.function.contains(self.mapped.to_file(destination));
            let (successors, callee) = match flow {
                Flow::Next | Flow::SystemCall | Flow::IndirectCall => ([next, None], None),
                Flow::Call(callee) => ([next, None], Some(callee)),
                Flow::Jump(destination) => ([None, Some(destination)], leaves(destination).then_some(destination)),
                Flow::Branch(destination) => ([next, Some(destination)], leaves(destination).then_some(destination)),
                Flow::IndirectJump | Flow::Return | Flow::End => ([None, None], None),
            };
            has_calls |= callee.is_some() || matches!(flow, Flow::IndirectCall | Flow::IndirectJump);
            if self.kind == StepKind::Into {
                marks.extend(callee.and_then(|callee| entering(target, callee)));
            }
            let import = instruction.import(target);
            marks.extend(import.filter(|_| self.kind == StepKind::Into).and_then(|name| opening(target, name)));
            let import = import.filter(|_| instruction.slot().is_some());
            match import {
                Some(name) => marks.extend(imported(target, name).filter(|_| self.kind == StepKind::Into)),
                None if flow == Flow::IndirectJump || flow == Flow::IndirectCall && self.kind == StepKind::Into => {
                    marks.push((address, Mark::Indirect))
                }
                None => {}
            }
            for successor in
                successors.into_iter().flatten().filter(|&successor| !leaves(successor) && seen.insert(successor))
            {
                match self.ends_at(successor) {
                    Some(position) => marks.push((successor, Mark::Statement(position))),
                    None => unread.push(successor),
                }
            }
        }
        if has_calls {
            marks.extend(non_local_exits(target));
        }
    }

    fn instruction(&self, address: Address) -> Option<Instruction> {
        let module = self.mapped.file.module()?;
        Instruction::decode(module.processor, module.constant_bytes(self.mapped.to_file(address))?, address)
    }
}

pub(super) fn non_local_exits(target: &dyn Target) -> Vec<(Address, Mark)> {
    let modules = target.modules();
    let holders = [modules.executable(), modules.libc(), modules.named("libgcc_s"), modules.named("libunwind")];
    holders
        .into_iter()
        .flatten()
        .flat_map(|mapped| NON_LOCAL_EXITS.into_iter().filter_map(|(name, mark)| Some((mapped.symbol(name)?, mark))))
        .collect()
}

/// The mark for stepping into the code at `address`, if that is or leads to a function of the user's.
pub(super) fn entering(target: &dyn Target, address: Address) -> Option<(Address, Mark)> {
    let mapped = target.modules().at(address).filter(|mapped| mapped.file.origin == Origin::User)?;
    // By its name, since a PLT slot is empty until the first call.
    let import = Instruction::read(target, address)
        .and_then(|it| it.stub_slot(target))
        .and_then(|slot| mapped.file.module()?.import_at(mapped.to_file(slot)));
    import.map_or_else(|| body(mapped, past_thunk(target, mapped, address)), |name| imported(target, name))
}

/// Nothing in a line of Python tells which compiled function it calls, so each of the user's gets a trap.
pub(super) fn extension_entries(target: &dyn Target) -> Vec<(Address, Mark)> {
    let entries = target.modules().own().filter_map(|mapped| {
        let (debug, functions) = (mapped.debug()?, mapped.file.module()?.symbols().functions());
        Some(
            functions
                .filter(move |it| debug.unit_at(it.address).is_some())
                .map(|it| (mapped.to_loaded(it.address), Mark::Entry)),
        )
    });
    entries.flatten().take(MAX_ENTRIES).collect()
}

fn opening(target: &dyn Target, name: &str) -> Option<(Address, Mark)> {
    let argument = region_argument(name)?;
    let mut libraries = target.modules().0.iter().filter(|mapped| mapped.file.is_openmp_runtime());
    Some((libraries.find_map(|mapped| mapped.symbol(name))?, Mark::OpensRegion(argument)))
}

/// The mark for stepping into the region whose function is at `address`. clang's only calls the one with the body.
pub(super) fn entering_region(target: &dyn Target, address: Address) -> Option<(Address, Mark)> {
    let mapped = target.modules().at(address)?;
    let function_at = |address| mapped.debug()?.function_at(mapped.to_file(address));
    let wrapper = function_at(address)?;
    let code = std::iter::successors(Instruction::read(target, address), |it| Instruction::read(target, it.next()));
    let mut callees =
        code.take(32).take_while(|it| wrapper.contains(mapped.to_file(it.address()))).filter_map(|it| it.referred_to());
    entering(target, callees.find(|&it| function_at(it).is_some_and(Function::is_region_body)).unwrap_or(address))
}

/// Where the thread is once it has run one instruction, or with `passes_calls` one call.
pub(super) fn next_instructions(target: &dyn Target, tid: Tid, passes_calls: bool) -> Option<Vec<(Address, Mark)>> {
    let registers = target.registers(tid).ok()?;
    let anywhere = Mark::Instruction(Address(0));
    if registers.interrupted_call().is_some() && !FORGETS_SYSTEM_CALLS {
        return Some(vec![(registers.pc(), anywhere)]);
    }
    let instruction = Instruction::read(target, registers.pc())?;
    let places = match instruction.flow() {
        _ if let Some(sequence) = instruction.atomic_sequence(target) => sequence.exits,
        Flow::Call(_) | Flow::IndirectCall if passes_calls => {
            let back = (instruction.next(), Mark::Instruction(registers.sp()));
            return Some(non_local_exits(target).into_iter().chain([back]).collect());
        }
        Flow::Next | Flow::SystemCall | Flow::End => vec![instruction.next()],
        Flow::Branch(destination) => vec![instruction.next(), destination],
        // If the destination cannot be read, the instruction faults, and that ends the step.
        _ => Vec::from_iter(instruction.destination(&*registers, target)),
    };
    Some(places.into_iter().map(|place| (place, anywhere.clone())).collect())
}

fn imported(target: &dyn Target, name: &str) -> Option<(Address, Mark)> {
    target.modules().own().find_map(|mapped| body(mapped, mapped.symbol(name)?))
}

/// A C++ thunk adjusts `this` and jumps to the real function.
fn past_thunk(target: &dyn Target, mapped: &Mapped, address: Address) -> Address {
    let is_thunk = mapped
        .file
        .module()
        .and_then(|module| module.symbols().at(mapped.to_file(address)))
        .is_some_and(|symbol| symbol.name.starts_with("_ZT"));
    let instructions = std::iter::successors(Instruction::read(target, address).filter(|_| is_thunk), |instruction| {
        Instruction::read(target, instruction.next())
    });
    instructions
        .take(6)
        .find_map(|instruction| if let Flow::Jump(real) = instruction.flow() { Some(real) } else { None })
        .unwrap_or(address)
}

fn body(mapped: &Mapped, entry: Address) -> Option<(Address, Mark)> {
    let debug = mapped.debug()?;
    let place = debug.function_at(mapped.to_file(entry))?.place(0)?;
    let is_own = debug.frames_at(place.address).get(place.hidden_inlines)?.is_own_source();
    is_own.then(|| (mapped.to_loaded(place.address), Mark::Callee(StopPosition::new(place.hidden_inlines, None))))
}
