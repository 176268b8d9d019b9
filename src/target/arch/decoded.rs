//! What a decoded instruction of every processor tells.

use super::register_set::RegisterSet;
use super::vector_registers::ExtendedRegisters;
use crate::target::{Address, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    SystemCall,
    Jump(Address),
    /// Goes there or on to the next instruction.
    Branch(Address),
    Call(Address),
    IndirectCall,
    IndirectJump,
    Return,
    /// Does not go on, as an undefined instruction.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    pub address: Address,
    /// 0 if the instruction alone does not tell, as for a repeated one.
    pub size: u64,
    pub is_write: bool,
    /// The values of the registers that the address is made of.
    pub parts: [Option<u64>; 2],
}

/// One `float` or `double` that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RealOperand {
    pub bits: u64,
    pub is_double: bool,
    /// It is one lane of a vector, whose result may be thrown away.
    pub is_lane: bool,
    /// `None` in a register.
    pub address: Option<Address>,
}

/// A trap of the program's own, on which the pc stays when it has raised SIGTRAP.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnTrap {
    /// The program goes on behind it.
    ForDebugger,
    /// The compiler has put nothing behind it.
    Fatal,
}

/// Instructions that were moved, and a jump back.
pub struct Relocated {
    pub code: Vec<u8>,
    /// The address of each instruction in it, and the program's pc that it stands for.
    pub real_pcs: Vec<(Address, Address)>,
}

/// Instructions that only succeed if nothing stops the thread between the first and the last.
#[derive(Debug, PartialEq, Eq)]
pub struct AtomicSequence {
    /// A thread that is inside it can be put back here with no effect on the program.
    pub start: Address,
    pub end: Address,
    /// Where a thread comes out of it. `end` is the first.
    pub exits: Vec<Address>,
}

/// `registers` are always those of a thread that is about to execute it.
pub trait Decoded {
    fn address(&self) -> Address;
    fn next(&self) -> Address;
    fn flow(&self) -> Flow;
    /// In the GNU assembler's syntax.
    fn text(&self) -> String;
    /// Where it jumps to, or the fixed place that it reads or writes.
    fn referred_to(&self) -> Option<Address>;
    /// For an indirect call or jump through a fixed word, such as a GOT entry: that word.
    fn slot(&self) -> Option<Address>;
    /// If it starts code that only jumps through a word, as a PLT stub does: that word.
    fn stub_slot(&self, target: &dyn Target) -> Option<Address>;
    /// Where a call, a jump or a return goes.
    fn destination(&self, registers: &dyn RegisterSet, target: &dyn Target) -> Option<Address>;

    /// Those of a gather or a scatter may be left out.
    fn memory_accesses(&self, registers: &dyn RegisterSet) -> Vec<MemoryAccess>;
    /// False for a repeated instruction, a scatter, and the saving of a whole register set.
    fn writes_one_place(&self) -> bool;
    /// Whether a mask may keep it from some of the bytes that it names.
    fn is_masked(&self) -> bool;
    /// Whether one step of the processor's runs all of it, and leaves no trace of having been a step.
    fn can_be_single_stepped(&self) -> bool;

    /// Does to `registers` what it does, if that is simple. Gives a return address to store at the new stack pointer.
    fn emulate(&self, registers: &mut dyn RegisterSet, target: &dyn Target) -> Option<Option<Address>>;
    /// Whether it cannot run from a copy, as a call that must leave its real return address.
    fn must_be_emulated(&self) -> bool;
    /// It and a jump to the one after it, encoded for `address`.
    fn relocate(&self, address: Address) -> Option<Relocated>;

    fn own_trap(&self) -> Option<OwnTrap> {
        None
    }

    /// Whether it must stay where it is, since an indirect call may only arrive at such an instruction.
    fn is_landing_pad(&self) -> bool {
        false
    }

    /// For one that `is_masked`: the bytes that its mask lets through, if those can be told.
    fn unmasked_accesses(&self, _: &dyn RegisterSet, _: &ExtendedRegisters) -> Option<Vec<MemoryAccess>> {
        None
    }

    /// The sequence that it is part of, if any.
    fn atomic_sequence(&self, _target: &dyn Target) -> Option<AtomicSequence> {
        None
    }

    /// For a repeated copy or fill: how many bytes it has yet to do.
    fn repeated_bytes(&self, _registers: &dyn RegisterSet) -> Option<u64> {
        None
    }

    /// For one that has raised a floating-point trap. Those in memory come first.
    fn real_operands(&self, _: &dyn RegisterSet, _: &ExtendedRegisters, _: &dyn Target) -> Vec<RealOperand> {
        Vec::new()
    }
}
