//! Everything that is specific to a processor, apart from what `debuginfo/arch` has.
//!
//! What a core file needs is chosen at run time, since a core may come from the other processor. What only a live process
//! needs comes from `host`. Both processors' code is compiled and unit-tested everywhere, apart from their `linux.rs`.

#[cfg_attr(not(target_arch = "aarch64"), allow(unused, reason = "only a live process needs much of it"))]
#[allow(clippy::useless_conversion, reason = "dynasm converts each register's number")]
mod aarch64;
mod abi;
mod debug_registers;
mod decoded;
mod instruction;
mod register_set;
mod register_transfer;
mod registers;
mod test_stages;
mod values;
mod vector_registers;
#[cfg_attr(not(target_arch = "x86_64"), allow(unused, reason = "only a live process needs much of it"))]
mod x86_64;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("hpd runs on Linux, on x86-64 and AArch64");

#[cfg(target_arch = "aarch64")]
use aarch64 as host;
#[cfg(target_arch = "x86_64")]
use x86_64 as host;

pub use abi::{Abi, NamedRegister, Unwound};
pub use debug_registers::{Access, DebugSlots};
pub use decoded::{Flow, MemoryAccess, OwnTrap, RealOperand, Relocated};
pub use host::calling::{CallFrame, is_passed_as_copy, result_place, returned, returns_in_memory, set_result};
pub use host::detour::{Detour, JUMP_LENGTH, MAX_COVERED, jump};
pub use host::diversion::{call_and_jump, diversion, trace_remover};
pub use host::instruction::{build_instruction_tables, static_chain};
pub use host::linux::{self, with_widest_vectors};
pub use host::lookahead::accesses_until_call;
pub use host::registers::ARGUMENTS;
pub use host::test_code::TestCode;
pub use host::{
    CODE_ALIGNMENT, FORGETS_SYSTEM_CALLS, HAS_FLOAT_TRAPS, PC_AFTER_TRAP, REACH, RETURN_TRAP_OFFSET, SYSTEM_CALL, TRAP,
    TRAP_CODE, WATCHES_TRAP_EARLY, longjmp_target,
};
#[cfg(test)]
pub use host::{PLAIN_INSTRUCTION, RESULT_REGISTER};
pub use instruction::Instruction;
pub use register_set::RegisterSet;
pub use registers::Registers;
pub use values::Returned;
pub use vector_registers::{ExtendedRegisters, FloatRegisters};
pub use x86_64::float_traps::FloatTraps;

use crate::debuginfo::Processor;
use crate::target::Address;

/// No processor's page is smaller, so an aligned piece of this size can be read whole or not at all.
pub const SMALLEST_PAGE: u64 = 4096;
/// How far below the stack pointer a function may keep data, on any of the processors.
pub const RED_ZONE: i64 = 128;
/// In bytes, for an instruction that `writes_one_place`.
pub const WIDEST_STORE: u64 = 64;
/// Room for a relocated instruction and the jump back.
pub const MAX_RELOCATED_LENGTH: u64 = 64;

/// The bytes that a trap replaces.
pub type Patch = [u8; TRAP.len()];

impl CallFrame {
    pub fn of(function: Address, words: &[u64]) -> Self {
        let mut frame = Self::default();
        frame.function = function;
        words.iter().for_each(|&word| frame.push_word(word));
        frame
    }
}

pub fn abi(processor: Processor) -> &'static dyn Abi {
    match processor {
        Processor::X86_64 => &x86_64::abi::SystemV,
        Processor::Aarch64 => &aarch64::abi::Aapcs,
    }
}
