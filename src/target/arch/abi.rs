//! What reading a process of either processor needs besides its registers and instructions.

use std::ops::Range;

use super::register_set::RegisterSet;
use crate::debuginfo::{FrameRegisters, RealFormat};
use crate::target::{Address, Target, TargetError};

/// What `$name` is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NamedRegister {
    /// By its DWARF number.
    General(u16),
    /// The low 4 bytes of one.
    Half(u16),
    /// The lowest lane of a vector register.
    Real(u16, RealFormat),
    Flags,
}

/// A caller's registers that were found without an unwind table.
pub struct Unwound {
    pub registers: FrameRegisters,
    /// It was interrupted by a signal, so its pc is not a return address.
    pub was_interrupted: bool,
}

pub trait Abi: Sync {
    fn register(&self, name: &str) -> Option<NamedRegister>;
    /// The general registers and the flags, in the order in which they are listed.
    fn shown_registers(&self) -> Vec<String>;
    /// The index of a vector register, and its size in bytes unless that is the processor's choice.
    fn vector_register(&self, name: &str) -> Option<(usize, Option<usize>)>;

    /// The caller's registers when the callee has not run an instruction, as after a call through a wild pointer.
    fn caller_at_entry(&self, callee: &FrameRegisters, target: &dyn Target) -> Option<FrameRegisters>;
    /// For code at `pc` that no unwind table describes. `None` unless the caller is certain.
    fn caller_without_table(&self, pc: Address, callee: &FrameRegisters, target: &dyn Target) -> Option<Unwound>;
    /// The frame pointer, if the ABI has it point to where it is saved.
    fn frame_record_register(&self) -> Option<u16>;
    /// A register that unwind tables may name, and that is the same in every frame.
    fn constant_register(&self, _number: u16, _target: &dyn Target, _tid: crate::target::Tid) -> Option<u64> {
        None
    }

    /// Where a thread's control block points to its vector of thread-local blocks.
    fn tls_vector_offset(&self) -> i64;
    /// Whether the function of a TLS descriptor only returns its argument, which is then a distance from the thread pointer.
    fn is_static_tls_resolver(&self, code: &[u8; 12]) -> bool;

    /// Without the tag that a pointer may carry.
    fn untagged(&self, address: Address) -> Address {
        address
    }

    /// The table that `tls_block` reads.
    fn tls_vector(&self, target: &dyn Target, registers: &dyn RegisterSet) -> Option<Range<u64>> {
        let vector = Address(target.read_word(registers.thread_pointer().plus(self.tls_vector_offset())).ok()?);
        let length = target.read_word(vector.plus(-16)).ok()?.min(1 << 16) as i64;
        Some(vector.plus(-16).0..vector.plus(16 * (length + 1)).0)
    }

    /// The thread's block of storage for the library with this TLS index, if it has one yet.
    fn tls_block(
        &self,
        target: &dyn Target,
        registers: &dyn RegisterSet,
        module_id: u64,
    ) -> Result<Option<Address>, TargetError> {
        let vector = Address(target.read_word(registers.thread_pointer().plus(self.tls_vector_offset()))?);
        if module_id > target.read_word(vector.plus(-16))? {
            return Ok(None);
        }
        let block = target.read_word(vector.plus(module_id.wrapping_mul(16) as i64))?;
        Ok((block != 0 && block != u64::MAX).then_some(Address(block)))
    }

    /// The same, for the library that has this TLS descriptor for the variable at `offset` in its block.
    fn described_tls_block(
        &self,
        target: &dyn Target,
        registers: &dyn RegisterSet,
        descriptor: Address,
        offset: u64,
    ) -> Result<Option<Address>, TargetError> {
        let (mut code, argument) = ([0; 12], target.read_word(descriptor.plus(8))?);
        target.read(Address(target.read_word(descriptor)?), &mut code)?;
        if self.is_static_tls_resolver(&code) {
            return Ok(Some(registers.thread_pointer().plus(argument.wrapping_sub(offset) as i64)));
        }
        // glibc's argument then points to the library's index and that offset.
        match target.read_word(Address(argument).plus(8))? == offset {
            true => self.tls_block(target, registers, target.read_word(Address(argument))?),
            false => Ok(None),
        }
    }
}
