//! AArch64. The constants have their contracts in `x86_64/mod.rs`.

pub(super) mod abi;
mod assembler;
mod atomics;
pub(super) mod calling;
pub(super) mod detour;
pub(super) mod diversion;
mod encoding;
pub(super) mod instruction;
#[cfg(target_arch = "aarch64")]
pub mod linux;
pub(super) mod lookahead;
pub(super) mod registers;
mod result_place;
mod scalable;
pub(super) mod test_code;
mod transfers;
mod unwinding;
pub(super) mod vectors;

use super::RegisterSet;
use crate::target::{Address, Target};

/// `brk #0`.
pub const TRAP: [u8; 4] = 0xd420_0000u32.to_le_bytes();
pub const TRAP_CODE: i32 = libc::TRAP_BRKPT;
pub const PC_AFTER_TRAP: i64 = 0;
/// `svc #0`.
pub const SYSTEM_CALL: [u8; 4] = 0xd400_0001u32.to_le_bytes();
pub const CODE_ALIGNMENT: u64 = 4;
/// Half of what a branch spans, which leaves the other half for where the original goes.
pub const REACH: u64 = 1 << 26;
/// The entry code's first instruction comes before its unwind table ends the stack.
pub const RETURN_TRAP_OFFSET: i64 = 8;
pub const FORGETS_SYSTEM_CALLS: bool = true;
pub const WATCHES_TRAP_EARLY: bool = true;
/// They are optional, and most cores lack them. Where they exist, nothing tells the program's own from hpd's.
pub const HAS_FLOAT_TRAPS: bool = false;
/// `cmp x0, #0`.
#[cfg(test)]
pub const PLAIN_INSTRUCTION: [u8; 4] = 0xf100_001fu32.to_le_bytes();
#[cfg(test)]
pub const RESULT_REGISTER: &str = "x0";

/// Where a `longjmp` to `buffer` lands, and the stack pointer there. glibc scrambles both with a secret of the process.
pub fn longjmp_target(target: &dyn Target, registers: &dyn RegisterSet, buffer: Address) -> Option<[Address; 2]> {
    let modules = target.modules();
    let shared = modules.named("ld-").and_then(|loader| loader.symbol("__pointer_chk_guard"));
    let secret =
        target.read_word(shared.or_else(|| modules.executable()?.symbol("__pointer_chk_guard_local"))?).ok()?;
    let saved = |word: i64| Some(target.read_word(buffer.plus(8 * word)).ok()? ^ secret);
    Some([saved(11)? & !registers.signature_bits(), saved(13)?].map(Address))
}
