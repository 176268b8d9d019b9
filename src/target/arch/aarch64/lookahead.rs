//! Foresees which memory a stopped thread touches in the straight code before its next call.

use super::encoding::Word;
use super::registers::{PC, SP};
use crate::target::arch::{Flow, MemoryAccess, Registers};
use crate::target::{Address, Target};

/// Enough to set up the arguments of any call.
const MAX_INSTRUCTIONS: usize = 48;

/// Where the call is, and the accesses before it. `None` at a jump, or at an address that depends on the code.
pub fn accesses_until_call(mut registers: Registers, target: &dyn Target) -> Option<(Address, Vec<MemoryAccess>)> {
    let (mut changed, mut accesses) = (0u32, Vec::new());
    for word in Word::all_from(target, registers.pc()).take(MAX_INSTRUCTIONS) {
        match word.flow() {
            Flow::Call(_) | Flow::IndirectCall => return Some((word.address, accesses)),
            Flow::Next => {}
            _ => return None,
        }
        if let Some(transfer) = word.transfer() {
            let mut parts = transfer.address_registers().into_iter().flatten();
            if transfer.size == 0 || parts.any(|part| part != PC && changed >> part & 1 == 1) {
                return None;
            }
            accesses.push(transfer.access(word, &*registers));
        }
        // Addresses are made in steps here: a page or the stack pointer first, and then a constant is added.
        let added = word.added_constant().filter(|_| changed >> word.rn() & 1 == 0);
        let known = added.and_then(|amount| Some(Address(registers.get(word.rn())?).plus(amount)));
        changed |= word.written();
        if let Some(value) = known.or(word.taken_address().filter(|_| word.rd() != SP)) {
            registers.set(word.rd(), value.0);
            changed &= !(1 << word.rd());
        }
    }
    None
}
