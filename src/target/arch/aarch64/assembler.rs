//! Writes machine code, for the parts that put some in a process.

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynasmApi, VecAssembler, dynasm};

use super::registers::SP;
use crate::target::Address;

pub(super) type Assembler = VecAssembler<Aarch64Relocation>;

/// System registers, as `mrs` and `msr` number them.
pub(super) const NZCV: u32 = 0x5a10;
pub(super) const FPCR: u32 = 0x5a20;
pub(super) const FPSR: u32 = 0x5a21;
pub(super) const THREAD_POINTER: u32 = 0x5e82;

pub(super) fn assembled(write: impl FnOnce(&mut Assembler)) -> Option<Vec<u8>> {
    let mut code = Assembler::new(0);
    write(&mut code);
    code.finalize().ok()
}

/// `None` if it is too far.
pub(super) fn branch(from: Address, to: Address) -> Option<u32> {
    let words = to.0.wrapping_sub(from.0) as i64 / 4;
    (-1 << 25..1 << 25).contains(&words).then_some(0x1400_0000 | words as u32 & 0x03ff_ffff)
}

pub(super) fn load_constant(code: &mut Assembler, register: u8, value: u64) {
    let part = |shift: u32| u32::from((value >> shift) as u16);
    dynasm!(code; .arch aarch64; movz X(register), part(0));
    for shift in [16, 32, 48].into_iter().filter(|&shift| part(shift) != 0) {
        dynasm!(code; .arch aarch64; movk X(register), part(shift), lsl shift);
    }
}

/// Whether this machine has SVE, where writing a vector register clears its upper part too.
pub(super) fn has_sve() -> bool {
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("sve");
    #[cfg(not(target_arch = "aarch64"))]
    false
}

/// The kinds of SVE register, each as its `ldr`. The assembler knows no SVE.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Scalable {
    Vector = 0x8580_4000,
    Predicate = 0x8580_0000,
}

/// Stores or loads a whole SVE register, at `slot` times its size above the stack pointer.
pub(super) fn move_scalable(code: &mut Assembler, kind: Scalable, index: u32, slot: u32, stores: bool) {
    let place = (slot >> 3) << 16 | (slot & 7) << 10 | u32::from(SP) << 5;
    code.push_u32(kind as u32 | if stores { 0x6000_0000 } else { 0 } | place | index);
}
