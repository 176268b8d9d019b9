//! x86-64. The constants here are those that each processor must have, with their contracts.

pub(super) mod abi;
pub(super) mod calling;
pub(super) mod detour;
pub(super) mod diversion;
pub(super) mod float_traps;
pub(super) mod instruction;
#[cfg(target_arch = "x86_64")]
pub mod linux;
pub(super) mod lookahead;
mod operands;
pub(super) mod registers;
pub(super) mod test_code;
pub(super) mod vectors;

use super::RegisterSet;
use crate::target::{Address, Target};

pub const TRAP: [u8; 1] = [0xcc];
/// The `si_code` of the SIGTRAP that a trap raises.
pub const TRAP_CODE: i32 = libc::SI_KERNEL;
/// How far behind a trap the pc is then.
pub const PC_AFTER_TRAP: i64 = 1;
pub const SYSTEM_CALL: [u8; 2] = [0x0f, 0x05];
/// Every instruction's address is a multiple of this.
pub const CODE_ALIGNMENT: u64 = 1;
/// How far a copy may lie from its original, and still reach what the original does.
pub const REACH: u64 = 1 << 30;
/// How far into a program's entry code a return address must point for unwinders to stop there.
pub const RETURN_TRAP_OFFSET: i64 = 1;
/// Whether the kernel has dropped what it knew of an interrupted call when it stops the thread. See `restarts.rs`.
pub const FORGETS_SYSTEM_CALLS: bool = false;
/// Whether a debug register traps before the instruction has run.
pub const WATCHES_TRAP_EARLY: bool = false;
/// Whether every such processor can trap a NaN or an infinity.
pub const HAS_FLOAT_TRAPS: bool = true;
/// For tests: `stc`, which is as long as a trap and is not emulated.
#[cfg(test)]
pub const PLAIN_INSTRUCTION: [u8; 1] = [0xf9];
#[cfg(test)]
pub const RESULT_REGISTER: &str = "rax";

/// Where a `longjmp` to `buffer` lands, and the stack pointer there. glibc scrambles both with a secret of the thread.
pub fn longjmp_target(target: &dyn Target, registers: &dyn RegisterSet, buffer: Address) -> Option<[Address; 2]> {
    let secret = target.read_word(registers.thread_pointer().plus(0x30)).ok()?;
    let saved = |offset| Some(Address(target.read_word(buffer.plus(offset)).ok()?.rotate_right(17) ^ secret));
    Some([saved(56)?, saved(48)?])
}
