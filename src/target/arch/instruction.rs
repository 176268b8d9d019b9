//! One instruction of either processor.

use std::ops::Deref;

use super::decoded::{Decoded, Flow};
use super::{aarch64, x86_64};
use crate::debuginfo::Processor;
use crate::target::{Address, Target};

#[derive(Clone, Copy)]
pub enum Instruction {
    X86_64(x86_64::instruction::Instruction),
    Aarch64(aarch64::instruction::Instruction),
}

impl Instruction {
    pub fn decode(processor: Processor, bytes: &[u8], address: Address) -> Option<Self> {
        match processor {
            Processor::X86_64 => x86_64::instruction::Instruction::decode(bytes, address).map(Self::X86_64),
            Processor::Aarch64 => aarch64::instruction::Instruction::decode(bytes, address).map(Self::Aarch64),
        }
    }

    pub fn read(target: &dyn Target, address: Address) -> Option<Self> {
        match target.processor() {
            Processor::X86_64 => x86_64::instruction::Instruction::read(target, address).map(Self::X86_64),
            Processor::Aarch64 => aarch64::instruction::Instruction::read(target, address).map(Self::Aarch64),
        }
    }

    /// The call that returns to `address`, if it has one of the forms that reach a library.
    pub fn call_before(target: &dyn Target, address: Address) -> Option<Self> {
        let lengths: &[i64] = match target.processor() {
            Processor::X86_64 => &[5, 6],
            Processor::Aarch64 => &[4],
        };
        let is_the_call =
            |call: &Self| call.next() == address && (matches!(call.flow(), Flow::Call(_)) || call.slot().is_some());
        lengths.iter().filter_map(|length| Self::read(target, address.plus(-length))).find(is_the_call)
    }

    /// The name of the function that this calls or jumps to through the PLT or the GOT.
    pub fn import(&self, target: &dyn Target) -> Option<&'static str> {
        let through_stub = || {
            let (Flow::Call(stub) | Flow::Jump(stub)) = self.flow() else { return None };
            Self::read(target, stub)?.stub_slot(target)
        };
        let slot = self.slot().or_else(through_stub)?;
        let mapped = target.modules().at(slot)?;
        mapped.file.module()?.import_at(mapped.to_file(slot))
    }
}

impl Deref for Instruction {
    type Target = dyn Decoded;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::X86_64(instruction) => instruction,
            Self::Aarch64(instruction) => instruction,
        }
    }
}
