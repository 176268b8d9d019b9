//! Everything that is specific to x86-64.

mod calling;
mod debug_registers;
mod detour;
mod diversion;
mod instruction;
mod lookahead;
mod operands;
mod registers;
mod test_code;
mod vectors;

pub use calling::{
    CallFrame, Returned, alignment, redirect_at_entry, return_at_entry, returned, returns_in_memory, set_result,
};
pub use debug_registers::{Access, CONTROL_REGISTER, DebugSlots, STATUS_REGISTER, user_area_offset};
pub use detour::{Detour, JUMP_LENGTH, MAX_COVERED, jump};
pub use diversion::{caller_of_trace_remover, diversion, trace_remover};
pub use instruction::{Flow, Instruction, MAX_RELOCATED_LENGTH, REACH, build_instruction_tables, static_chain};
pub use lookahead::accesses_until_call;
pub use operands::{MemoryAccess, RealOperand};
pub use registers::{
    ARGUMENTS, FloatRegisters, FloatTraps, PC, Registers, SHOWN_REGISTERS, SP, narrow_register, register_number,
};
pub use test_code::TestCode;
pub use vectors::{ExtendedRegisters, vector_register};

use super::{Address, Target, TargetError};
use crate::debuginfo::FrameRegisters;

pub const PAGE_SIZE: u64 = 4096;
/// How far below the stack pointer a function may keep data.
pub const RED_ZONE: i64 = 128;
/// In bytes, for an instruction that `writes_one_place`.
pub const WIDEST_STORE: u64 = 64;
pub const TRAP: u8 = 0xcc;
pub const SYSTEM_CALL: [u8; 2] = [0x0f, 0x05];

const FRAME_POINTER: usize = 6;
const CALLEE_SAVED: [usize; 6] = [3, FRAME_POINTER, 12, 13, 14, 15];

/// The caller's registers as far as the ABI tells them, before the unwind rules are applied.
pub fn caller_defaults(callee: &FrameRegisters, frame_address: u64) -> FrameRegisters {
    let mut caller = FrameRegisters::default();
    CALLEE_SAVED.iter().for_each(|&number| caller[number] = callee[number]);
    caller[SP as usize] = Some(frame_address);
    caller
}

/// The caller's registers when the callee has not run an instruction, as after a call through a wild pointer.
pub fn caller_at_entry(callee: &FrameRegisters, target: &dyn Target) -> Option<FrameRegisters> {
    let sp = callee[SP as usize]?;
    let mut caller = caller_defaults(callee, sp.wrapping_add(8));
    caller[PC as usize] = target.read_word(Address(sp)).ok();
    Some(caller)
}

/// Where a `longjmp` to `buffer` lands, and the stack pointer there. glibc scrambles both with a secret of the thread.
pub fn longjmp_target(
    target: &dyn Target,
    registers: &Registers,
    buffer: Address,
) -> Result<[Address; 2], TargetError> {
    let secret = target.read_word(registers.thread_pointer().plus(0x30))?;
    let saved = |offset| Ok(Address(target.read_word(buffer.plus(offset))?.rotate_right(17) ^ secret));
    Ok([saved(56)?, saved(48)?])
}

/// The table that `tls_block` reads.
pub fn tls_vector(target: &dyn Target, registers: &Registers) -> Option<std::ops::Range<u64>> {
    let vector = Address(target.read_word(registers.thread_pointer().plus(8)).ok()?);
    let length = target.read_word(vector.plus(-16)).ok()?.min(1 << 16) as i64;
    Some(vector.plus(-16).0..vector.plus(16 * (length + 1)).0)
}

/// The thread's block of storage for the library with this TLS index, if it has one yet.
pub fn tls_block(target: &dyn Target, registers: &Registers, module_id: u64) -> Result<Option<Address>, TargetError> {
    let vector = Address(target.read_word(registers.thread_pointer().plus(8))?);
    if module_id > target.read_word(vector.plus(-16))? {
        return Ok(None);
    }
    let block = target.read_word(vector.plus(module_id.wrapping_mul(16) as i64))?;
    Ok((block != 0 && block != u64::MAX).then_some(Address(block)))
}

/// Runs `work`, which must be inlined, compiled for the widest vectors that this processor has.
pub fn with_widest_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx2")]
    fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // SAFETY: the processor has the instructions that the function may use.
    if is_x86_feature_detected!("avx2") { unsafe { with_avx2(work) } } else { work() }
}
