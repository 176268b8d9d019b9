//! The floating-point and vector registers of a thread of either processor, as ptrace and core files lay them out.

use object::elf;

use super::aarch64::vectors as arm;
use super::x86_64::vectors as x86;
use crate::debuginfo::Processor;

/// The part that every processor of its kind has: x86-64's FXSAVE area, or AArch64's `user_fpsimd_state`.
#[derive(Clone, Copy)]
pub struct FloatRegisters {
    processor: Processor,
    pub(super) bytes: [u8; arm::FLOAT_SIZE],
}

/// The whole of each vector register: x86-64's XSAVE area, or AArch64's SVE state.
#[derive(Clone)]
pub struct ExtendedRegisters {
    pub(super) processor: Processor,
    pub(super) bytes: Vec<u8>,
}

/// Those of this machine's processor.
impl Default for FloatRegisters {
    fn default() -> Self {
        Self { processor: Processor::HOST, bytes: [0; _] }
    }
}

impl FloatRegisters {
    pub fn from_bytes(processor: Processor, stored: &[u8]) -> Option<Self> {
        let mut registers = Self { processor, ..Self::default() };
        let size = registers.stored().len();
        registers.bytes[..size].copy_from_slice(stored.get(..size)?);
        Some(registers)
    }

    pub fn stored(&self) -> &[u8] {
        match self.processor {
            Processor::X86_64 => &self.bytes[..x86::FLOAT_SIZE],
            Processor::Aarch64 => &self.bytes,
        }
    }

    fn offset(&self, number: u16) -> Option<usize> {
        match self.processor {
            Processor::X86_64 => x86::float_offset(number),
            Processor::Aarch64 => arm::float_offset(number),
        }
    }

    /// By DWARF number.
    pub fn get(&self, number: u16) -> Option<u128> {
        Some(u128::from_le_bytes(*self.bytes[self.offset(number)?..].first_chunk()?))
    }

    pub fn bytes_mut(&mut self, number: u16) -> Option<&mut [u8]> {
        let offset = self.offset(number)?;
        self.bytes[offset..].get_mut(..16)
    }

    pub fn set(&mut self, number: u16, bits: u128) {
        self.bytes_mut(number).into_iter().for_each(|bytes| bytes.copy_from_slice(&bits.to_le_bytes()));
    }

    /// The 16 bytes that it has of the vector register with this index.
    pub fn vector(&self, index: usize) -> Option<Vec<u8>> {
        let (first, count) = match self.processor {
            Processor::X86_64 => (x86::FIRST_VECTOR, 16),
            Processor::Aarch64 => (arm::FIRST_VECTOR, 32),
        };
        Some(self.get(first + u16::try_from(index).ok().filter(|&index| index < count)?)?.to_le_bytes().into())
    }
}

impl ExtendedRegisters {
    /// As large as any processor's.
    pub(super) const MAX_SIZE: usize = 16 << 10;

    /// From a note of a core file that `is_in_note`, or from what `stored` gave.
    pub fn from_bytes(processor: Processor, bytes: &[u8]) -> Self {
        Self { processor, bytes: bytes[..bytes.len().min(Self::MAX_SIZE)].to_vec() }.only_vectors()
    }

    pub fn is_in_note(processor: Processor, kind: elf::NoteType) -> bool {
        kind == match processor {
            Processor::X86_64 => elf::NT_X86_XSTATE,
            Processor::Aarch64 => arm::SVE_NOTE,
        }
    }

    pub fn stored(&self) -> &[u8] {
        &self.bytes
    }

    /// Drops what lies beyond the vector registers, which can be four times as much.
    pub fn only_vectors(mut self) -> Self {
        if self.processor == Processor::X86_64 {
            self.bytes.truncate(x86::END_OF_VECTORS);
        }
        self
    }

    /// Whether a system call of hpd's would clear some of them that the program may be using.
    pub fn are_lost_in_system_call(&self) -> bool {
        self.processor == Processor::Aarch64 && arm::is_in_use(&self.bytes)
    }

    /// The name that the vector registers have at their full width, and how many there are.
    pub fn widest(registers: Option<&Self>, processor: Processor) -> (&'static str, usize) {
        let bytes = registers.map_or(&[][..], |registers| &registers.bytes);
        match processor {
            Processor::X86_64 => x86::widest(bytes),
            Processor::Aarch64 => (if arm::vector_length(bytes).is_some() { "z" } else { "v" }, 32),
        }
    }

    /// So many of its bytes, or all. `None` if the processor has no such register.
    pub fn vector(&self, index: usize, size: Option<usize>) -> Option<Vec<u8>> {
        let whole = match self.processor {
            Processor::X86_64 => x86::vector(&self.bytes, index),
            Processor::Aarch64 => arm::vector(&self.bytes, index),
        }?;
        Some(whole.get(..size.unwrap_or(whole.len()))?.to_vec())
    }
}
