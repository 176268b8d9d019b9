//! Finds the caller of code that has no unwind table: the kernel's own library, PLT stubs, and a library that is missing.

use std::collections::HashSet;

use super::encoding::Word;
use super::registers::{FRAME_POINTER, LINK, PC, SP};
use super::transfers::{Offset, Transfer};
use super::vectors::FIRST_VECTOR;
use crate::debuginfo::FrameRegisters;
use crate::target::arch::{Flow, Unwound};
use crate::target::{Address, Target};

/// `mov x8, #139` and `svc #0`, to which a signal handler returns.
const SIGNAL_RETURN: [u32; 2] = [0xd280_1168, 0xd400_0001];
/// In a signal's frame: x0 to x30 with the stack pointer and the pc, and the record that has the vector registers.
const SAVED_GENERAL: i64 = 312;
const SAVED_VECTORS: i64 = 592;
const VECTORS_MAGIC: u32 = 0x4650_8001;
/// `stp x16, x30, [sp, #-16]!`, with which the PLT enters the loader.
const LAZY_BINDING: u32 = 0xa9bf_7bf0;
const MAX_INSTRUCTIONS: usize = 1000;

fn is_signal_return(pc: Address, target: &dyn Target) -> bool {
    let starts_at = |start| Word::all_from(target, start).map(|word| word.bits).take(2).eq(SIGNAL_RETURN);
    starts_at(pc) || starts_at(pc.plus(-4))
}

fn interrupted(handler: &FrameRegisters, target: &dyn Target) -> Option<FrameRegisters> {
    let (frame, mut registers) = (Address(handler.sp()?), *handler);
    let word = |offset: i64| target.read_word(frame.plus(offset)).ok();
    (0..=PC).for_each(|number| registers.set(number, word(SAVED_GENERAL + 8 * i64::from(number))));
    let has_vectors = word(SAVED_VECTORS)? as u32 == VECTORS_MAGIC;
    for index in 8..16 {
        registers.set(FIRST_VECTOR + index, word(SAVED_VECTORS + 16 + 16 * i64::from(index)).filter(|_| has_vectors));
    }
    Some(registers)
}

/// What is known along one way through the code.
#[derive(Clone)]
struct Path {
    pc: Address,
    registers: FrameRegisters,
    /// The words that it has put on the stack, the latest last.
    stored: Vec<(u64, Option<u64>)>,
}

impl Path {
    /// The words that a load or store moves between registers and the stack, each with its address.
    fn on_stack(&self, transfer: &Transfer) -> Option<Vec<(u16, u64)>> {
        let (Offset::Fixed(offset), count) = (transfer.offset, transfer.moved.iter().flatten().count() as u64) else {
            return None;
        };
        let base = self.registers.get(transfer.base).filter(|_| [SP, FRAME_POINTER].contains(&transfer.base))?;
        let places = (0..).map(|index| base.wrapping_add_signed(offset + 8 * index));
        (transfer.size == 8 * count).then(|| transfer.moved.into_iter().flatten().zip(places).collect())
    }

    fn run(&mut self, word: Word, target: &dyn Target) {
        let plus = |number, amount| Some(self.registers.get(number)?.wrapping_add_signed(amount));
        let mut results = Vec::from_iter(word.added_constant().map(|amount| (word.rd(), plus(word.rn(), amount))));
        let source = word.moved_register().filter(|&source| source != SP && word.rd() != SP);
        results.extend(source.map(|source| (word.rd(), plus(source, 0))));
        if let Some(transfer) = word.transfer() {
            results.extend(transfer.step.flatten().map(|amount| (transfer.base, plus(transfer.base, amount))));
            for (number, place) in self.on_stack(&transfer).unwrap_or_default() {
                match self.stored.iter().rfind(|(earlier, _)| *earlier == place) {
                    _ if transfer.is_write => self.stored.push((place, self.registers.get(number))),
                    Some(&(_, value)) => results.push((number, value)),
                    None => results.push((number, target.read_word(Address(place)).ok())),
                }
            }
        }
        // A callee may change x0 to x18.
        let is_call = matches!(word.flow(), Flow::Call(_) | Flow::IndirectCall);
        let lost = word.written() | if is_call { (1 << 19) - 1 } else { 0 };
        (0..=SP).filter(|number| lost >> number & 1 == 1).for_each(|number| self.registers.set(number, None));
        results.into_iter().for_each(|(number, value)| self.registers.set(number, value));
    }

    fn returning_to(&self, register: u16, sp: Option<u64>) -> Option<FrameRegisters> {
        let mut caller = self.registers.of_caller(Some(sp?));
        caller.return_to(Some(self.registers.get(register)?));
        Some(caller)
    }
}

/// Follows the code to a return, and does to the stack what that would. A way that runs on from a call that never returns
/// loses the return address, and so gives nothing.
fn after_return(pc: Address, callee: &FrameRegisters, target: &dyn Target) -> Option<FrameRegisters> {
    let (mut paths, mut seen) = (vec![Path { pc, registers: *callee, stored: Vec::new() }], HashSet::new());
    while let Some(mut path) = paths.pop().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
        let Some(word) = Word::read(target, path.pc).filter(|_| seen.insert(path.pc)) else { continue };
        path.run(word, target);
        let caller = match word.flow() {
            Flow::Return => path.returning_to(word.branch_register(), path.registers.sp()),
            // A stub's tail call.
            Flow::IndirectJump if [16, 17].contains(&word.rn()) => {
                let has_pushed = Word::before(target, word.address, 5).iter().any(|it| it.bits == LAZY_BINDING);
                path.returning_to(LINK, path.registers.sp().map(|sp| sp.wrapping_add(16 * u64::from(has_pushed))))
            }
            Flow::IndirectJump | Flow::End => None,
            flow => {
                if let Flow::Branch(to) = flow {
                    paths.push(Path { pc: to, ..path.clone() });
                }
                paths.push(Path { pc: if let Flow::Jump(to) = flow { to } else { word.next() }, ..path });
                None
            }
        };
        let follows_call = |pc: Address| {
            Word::read(target, pc.plus(-4)).is_none_or(|it| matches!(it.flow(), Flow::Call(_) | Flow::IndirectCall))
                || is_signal_return(pc, target)
        };
        if let Some(caller) = caller.filter(|caller| caller.pc().map(Address).is_some_and(follows_call)) {
            return Some(caller);
        }
    }
    None
}

/// By the chain of frame records, which tells nothing but the pc and the frame pointer.
fn by_frame_record(pc: Address, callee: &FrameRegisters, target: &dyn Target) -> Option<FrameRegisters> {
    let (record, file_at) = (callee.get(FRAME_POINTER)?, |at: u64| target.modules().at(Address(at)).map(|it| it.start));
    let word = |offset| target.read_word(Address(record).plus(offset)).ok();
    let [linked, recorded] = [callee.get(LINK), word(8)].map(|it| Some(it? & !callee.signature_bits));
    let mut caller = FrameRegisters::unknown(callee.processor);
    caller.signature_bits = callee.signature_bits;
    // A function that has made a call has its own address there. So one in another file is that of a leaf's caller.
    if linked != recorded && linked.and_then(file_at).is_some_and(|file| Some(file) != file_at(pc.0)) {
        caller.set(FRAME_POINTER, Some(record));
        caller.return_to(linked);
    } else {
        caller.set(FRAME_POINTER, word(0).filter(|&next| next > record));
        caller.return_to(recorded);
    }
    caller.pc().and_then(file_at).map(|_| caller)
}

pub(super) fn caller_without_table(pc: Address, callee: &FrameRegisters, target: &dyn Target) -> Option<Unwound> {
    let was_interrupted = is_signal_return(pc, target);
    let registers = match target.modules().at(pc) {
        _ if was_interrupted => interrupted(callee, target),
        Some(mapped) if mapped.file.module().is_none() => by_frame_record(pc, callee, target),
        _ => after_return(pc, callee, target),
    };
    Some(Unwound { registers: registers?, was_interrupted })
}
