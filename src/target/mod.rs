//! A process that is being debugged, alive or in a core file. Knows which bytes are patched, not why.

pub mod arch;
pub mod core;
mod ids;
pub mod live;
mod modules;
pub mod procfs;
mod signal;
mod system_call;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::debuginfo::Processor;
use crate::os::page_size;
use arch::{ExtendedRegisters, FloatRegisters, Registers};
pub use ids::{Pid, Tid};
pub use modules::{Mapped, ModuleFile, ModuleMap};
pub use signal::{Signal, SignalInfo};
pub use system_call::SystemCall;

/// An address in the target, never in hpd.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address(pub u64);

impl Address {
    /// Wraps round, since the numbers come from the debugged program.
    pub fn plus(self, offset: i64) -> Self {
        Self(self.0.wrapping_add_signed(offset))
    }

    /// `length` bytes from here, or as many as there are.
    pub fn span(self, length: usize) -> Range<Self> {
        self..Self(self.0.saturating_add(length as u64))
    }

    /// `size` is a power of two.
    pub fn rounded_down(self, size: u64) -> Self {
        Self(self.0 & !(size - 1))
    }

    /// The start of its page, in a live process.
    pub fn page(self) -> Self {
        self.rounded_down(page_size())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("cannot read memory at {0}")]
    Unreadable(Address),
    #[error("the memory at {0} is missing: the core file is truncated")]
    Truncated(Address),
    #[error("the memory at {0} is not in this snapshot; snapshot -full saves all of it")]
    LeftOut(Address),
    #[error("cannot write memory at {0}")]
    Unwritable(Address),
    #[error("the thread is running or has ended")]
    NoRegisters,
    #[error("cancelled")]
    Cancelled,
}

/// What can be read from any target. hpd's own traps and relocated instructions never show.
pub trait Target: Sync {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Result<(), TargetError>;
    fn registers(&self, thread: Tid) -> Result<Registers, TargetError>;
    fn float_registers(&self, thread: Tid) -> Result<FloatRegisters, TargetError>;
    /// `None` if the processor or the core file does not have them.
    fn extended_registers(&self, thread: Tid) -> Option<ExtendedRegisters>;
    fn threads(&self) -> Vec<Tid>;
    fn modules(&self) -> &ModuleMap;

    fn processor(&self) -> Processor {
        Processor::HOST
    }

    fn page_size(&self) -> u64 {
        page_size()
    }

    fn abi(&self) -> &'static dyn arch::Abi {
        arch::abi(self.processor())
    }

    /// The address in the program of a pc that may lie in one of hpd's relocated instructions.
    fn real_pc(&self, pc: Address) -> Address {
        pc
    }

    /// A thread by which /proc tells of the process. `None` for a core file.
    fn live_thread(&self) -> Option<Tid> {
        None
    }

    /// Announces a long series of reads, so that its progress can be shown.
    fn expect_to_read(&self, _bytes: u64) {}

    fn read_word(&self, address: Address) -> Result<u64, TargetError> {
        let mut word = [0; 8];
        self.read(address, &mut word).map(|()| u64::from_le_bytes(word))
    }
}

/// What only a live target allows.
pub trait Control: Target {
    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<(), TargetError>;
    /// Sets the low bytes of a DWARF register.
    fn set_register(&mut self, thread: Tid, number: u16, bytes: &[u8]) -> Result<(), TargetError>;
    /// Sends the thread elsewhere. A fault or a system call that it was stopped in is forgotten.
    fn redirect(&mut self, thread: Tid, registers: Registers, floats: &FloatRegisters) -> Result<(), TargetError>;
}
