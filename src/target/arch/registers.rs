//! The general registers of a thread of either processor.

use std::ops::{Deref, DerefMut};

use object::elf;

use super::register_set::RegisterSet;
use super::{aarch64, x86_64};
use crate::debuginfo::Processor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registers {
    X86_64(x86_64::registers::Registers),
    Aarch64(aarch64::registers::Registers),
}

impl Registers {
    /// From those in a core file's status note.
    pub fn from_bytes(processor: Processor, bytes: &[u8]) -> Option<Self> {
        let words: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        Some(match processor {
            Processor::X86_64 => Self::X86_64(x86_64::registers::Registers(*words.first_chunk()?)),
            Processor::Aarch64 => Self::Aarch64(aarch64::registers::Registers::new(*words.first_chunk()?)),
        })
    }

    /// Takes what another of the thread's notes has of them, if anything.
    pub fn read_note(&mut self, kind: elf::NoteType, bytes: &[u8]) {
        if let Self::Aarch64(registers) = self {
            registers.read_note(kind, bytes);
        }
    }

    /// The notes that `read_note` wants.
    pub fn notes(&self) -> Vec<(elf::NoteType, Vec<u8>)> {
        if let Self::Aarch64(registers) = self { registers.notes() } else { Vec::new() }
    }
}

/// Those of this machine's processor.
impl Default for Registers {
    fn default() -> Self {
        match Processor::HOST {
            Processor::X86_64 => Self::X86_64(x86_64::registers::Registers([0; _])),
            Processor::Aarch64 => Self::Aarch64(aarch64::registers::Registers::new([0; _])),
        }
    }
}

impl Deref for Registers {
    type Target = dyn RegisterSet;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::X86_64(registers) => registers,
            Self::Aarch64(registers) => registers,
        }
    }
}

impl DerefMut for Registers {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::X86_64(registers) => registers,
            Self::Aarch64(registers) => registers,
        }
    }
}
