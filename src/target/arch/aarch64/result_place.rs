//! Finds where a function has left a result in memory. The caller said so in x8, which the function need not keep.

use super::encoding::Word;
use super::registers::SP;
use crate::debuginfo::Processor;
use crate::target::arch::{Flow, Registers};
use crate::target::{Address, Target};

pub(super) const RESULT_PLACE: u16 = 8;
/// Enough to set up the arguments of any call.
const MAX_INSTRUCTIONS: u64 = 48;
const MAX_FUNCTION: u64 = 1 << 20;

/// Whether control reaches the code after `first`, up to `end`, only through `first`.
fn is_straight(target: &dyn Target, first: Address, end: Address) -> Option<bool> {
    let mapped = target.modules().at(first)?;
    let symbol = mapped.file.module()?.symbols().at(mapped.to_file(first)).filter(|it| it.size <= MAX_FUNCTION)?;
    let code = Word::before(target, mapped.to_loaded(symbol.address).plus(symbol.size as i64), symbol.size / 4);
    let enters = |word: &Word| matches!(word.flow(), Flow::Jump(to) | Flow::Branch(to) if first < to && to < end);
    Some(code.len() as u64 == symbol.size / 4 && !code.iter().any(enters))
}

/// For a thread that has just returned. It traces x8 back to a register that still has the value that it had then.
pub fn result_place(registers: &Registers, target: &dyn Target) -> Option<Address> {
    let code = Word::before(target, registers.pc(), MAX_INSTRUCTIONS);
    let (call, before) = code.split_first()?;
    matches!(call.flow(), Flow::Call(_) | Flow::IndirectCall).then_some(())?;
    let (mut wanted, mut offset, mut changed) = (RESULT_PLACE, 0i64, 0u32);
    for word in before.iter().take_while(|word| word.flow() == Flow::Next) {
        changed |= word.written();
        if word.written() >> wanted & 1 == 0 {
            continue;
        }
        let moved = word.moved_register().filter(|&source| source != SP).map(|source| (source, 0));
        let (source, amount) = word.added_constant().map(|amount| (word.rn(), amount)).or(moved)?;
        (wanted, offset) = (source, offset + amount);
        if (source == SP || Processor::Aarch64.callee_saved().contains(&source)) && changed >> source & 1 == 0 {
            let place = Address(registers.get(source)?).plus(offset);
            return is_straight(target, word.address, registers.pc())?.then_some(place);
        }
    }
    None
}
