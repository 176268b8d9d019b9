//! Puts a jump in the place of one instruction, and moves that.

use std::ops::Range;

use super::assembler::branch;
use super::instruction::Instruction;
use crate::target::arch::decoded::{Decoded, Flow, Relocated};
use crate::target::{Address, Target};

pub const JUMP_LENGTH: usize = 4;
/// The most that a jump's instructions can span.
pub const MAX_COVERED: i64 = 4;

/// The instruction under a jump.
#[derive(Clone)]
pub struct Detour(Instruction);

pub fn jump(from: Address, to: Address) -> Option<[u8; JUMP_LENGTH]> {
    branch(from, to).map(u32::to_le_bytes)
}

impl Detour {
    /// `None` in any doubt. The jump covers one instruction, so the rest of the function does not matter.
    pub fn plan(target: &dyn Target, site: Address, _: &[Range<Address>]) -> Option<Self> {
        let instruction = Instruction::read(target, site)?;
        let must_stay = matches!(instruction.flow(), Flow::SystemCall | Flow::End)
            || instruction.must_be_emulated()
            || instruction.is_landing_pad()
            || instruction.atomic_sequence(target).is_some();
        (!must_stay).then_some(Self(instruction))
    }

    pub fn span(&self) -> Range<Address> {
        self.0.address()..self.0.next()
    }

    /// The instruction and a jump back, encoded for `start`.
    pub fn relocate(&self, start: Address) -> Option<Relocated> {
        self.0.relocate(start)
    }
}
