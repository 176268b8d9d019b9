//! Code that has a thread call a function by itself, so that it may be stopped or let go at any point in between.

use dynasmrt::{DynasmApi, dynasm};

use super::assembler::{Assembler, FPSR, NZCV, Scalable, assembled, branch, has_sve, load_constant, move_scalable};
use crate::target::Address;

/// Enough for SVE's predicates and vectors at their longest.
const VECTOR_AREA: u32 = 3 << 12;
/// x0 to x19, then the flags and `fpsr`.
const GENERAL_AREA: u32 = 176;

fn call(code: &mut Assembler, function: Address, argument: u64) {
    load_constant(code, 0, argument);
    load_constant(code, 16, function.0);
    dynasm!(code; .arch aarch64; mov x1, xzr; blr x16);
}

fn move_vectors(code: &mut Assembler, stores: bool) {
    for index in 0..32u8 {
        let offset = 16 * u32::from(index);
        match (has_sve(), stores) {
            // The predicates take the room of two vectors.
            (true, _) => move_scalable(code, Scalable::Vector, index.into(), 2 + u32::from(index), stores),
            (false, true) => dynasm!(code; .arch aarch64; str Q(index), [sp, offset]),
            (false, false) => dynasm!(code; .arch aarch64; ldr Q(index), [sp, offset]),
        }
    }
    (0..16).filter(|_| has_sve()).for_each(|index| move_scalable(code, Scalable::Predicate, index, index, stores));
}

/// Code for `start` that runs a `diversion`, and goes on at `back`.
pub fn call_and_jump(start: Address, diversion: Address, back: Address) -> Option<Vec<u8>> {
    let mut bytes = assembled(|code| {
        dynasm!(code; .arch aarch64; stp x29, x30, [sp, -16]!);
        load_constant(code, 30, diversion.0);
        dynasm!(code; .arch aarch64; blr x30; ldp x29, x30, [sp], 16);
    })?;
    bytes.extend(branch(start.plus(bytes.len() as i64), back)?.to_le_bytes());
    Some(bytes)
}

/// Calls `function(argument, 0)`, and returns to `call_and_jump` with every register as it was. It runs at any address.
pub fn diversion(function: Address, argument: u64) -> Option<Vec<u8>> {
    let pairs = || (0..20u8).step_by(2).map(|first| (first, first + 1, 8 * i32::from(first)));
    assembled(|code| {
        dynasm!(code; .arch aarch64; stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, GENERAL_AREA);
        pairs().for_each(|(first, second, at)| dynasm!(code; .arch aarch64; stp X(first), X(second), [sp, at]));
        dynasm!(code; .arch aarch64; mrs x0, NZCV; mrs x1, FPSR);
        dynasm!(code; .arch aarch64; stp x0, x1, [sp, 160]; sub sp, sp, VECTOR_AREA >> 12, lsl 12);
        move_vectors(code, true);
        call(code, function, argument);
        move_vectors(code, false);
        dynasm!(code; .arch aarch64; add sp, sp, VECTOR_AREA >> 12, lsl 12; ldp x0, x1, [sp, 160]);
        dynasm!(code; .arch aarch64; msr NZCV, x0; msr FPSR, x1);
        pairs().for_each(|(first, second, at)| dynasm!(code; .arch aarch64; ldp X(first), X(second), [sp, at]));
        dynasm!(code; .arch aarch64; mov sp, x29; ldp x29, x30, [sp], 16; ret);
    })
}

/// A function that calls `function(0, 0)` and returns 0. It runs at any address.
pub fn trace_remover(function: Address) -> Option<Vec<u8>> {
    assembled(|code| {
        dynasm!(code; .arch aarch64; stp x29, x30, [sp, -16]!; mov x29, sp);
        call(code, function, 0);
        dynasm!(code; .arch aarch64; mov x0, xzr; ldp x29, x30, [sp], 16; ret);
    })
}
