//! Code that has a thread call a function by itself, so that it may be stopped or let go at any point in between.

use iced_x86::code_asm::*;

use crate::target::arch::RED_ZONE;
use crate::target::{Address, Target};

/// The x87, SSE, AVX and AVX-512 registers, and the room that `xsave` needs for them.
const VECTOR_PARTS: u32 = 0xe7;
const VECTOR_AREA: i32 = 4096;
const AREA_HEADER: i32 = 512;

fn call(code: &mut CodeAssembler, function: Address, argument: u64) -> Result<(), IcedError> {
    code.mov(rdi, argument)?;
    code.xor(esi, esi)?;
    code.mov(rax, function.0)?;
    code.call(rax)
}

/// Code for `start` that runs a `diversion`, and goes on at `back`.
pub fn call_and_jump(start: Address, diversion: Address, back: Address) -> Option<Vec<u8>> {
    let assemble = || {
        let mut code = CodeAssembler::new(64)?;
        code.lea(rsp, rsp - RED_ZONE as i32)?;
        code.call(diversion.0)?;
        code.jmp(back.0)?;
        code.assemble(start.0)
    };
    assemble().ok()
}

/// Calls `function(argument, 0)`, and returns to `call_and_jump` with every register as it was. It runs at any address.
pub fn diversion(function: Address, argument: u64) -> Option<Vec<u8>> {
    let saved = [rax, rcx, rdx, rbx, rsi, rdi, r8, r9, r10, r11];
    let assemble = || {
        let mut code = CodeAssembler::new(64)?;
        code.pushfq()?;
        saved.iter().try_for_each(|&register| code.push(register))?;
        code.mov(rbx, rsp)?;
        code.sub(rsp, VECTOR_AREA)?;
        code.and(rsp, -64)?;
        code.xor(edx, edx)?;
        (0..8).try_for_each(|word| code.mov(qword_ptr(rsp + AREA_HEADER + 8 * word), rdx))?;
        code.mov(eax, VECTOR_PARTS)?;
        code.xsave64(ptr(rsp))?;
        call(&mut code, function, argument)?;
        code.mov(eax, VECTOR_PARTS)?;
        code.xor(edx, edx)?;
        code.xrstor64(ptr(rsp))?;
        code.mov(rsp, rbx)?;
        saved.iter().rev().try_for_each(|&register| code.pop(register))?;
        code.popfq()?;
        code.ret_1(RED_ZONE as i32)?;
        code.assemble(0)
    };
    assemble().ok()
}

/// A function that calls `function(0, 0)` and returns 0. It runs at any address.
pub fn trace_remover(function: Address) -> Option<Vec<u8>> {
    let assemble = || {
        let mut code = CodeAssembler::new(64)?;
        code.push(rax)?;
        call(&mut code, function, 0)?;
        code.pop(rcx)?;
        code.xor(eax, eax)?;
        code.ret()?;
        code.assemble(0)
    };
    assemble().ok()
}

/// How many bytes have been pushed, if `pc` is in a `trace_remover`, which has no unwind table.
pub(super) fn pushed_by_trace_remover(pc: Address, target: &dyn Target) -> Option<u64> {
    // Counted from its end: the address that it calls, and its `pop`.
    const CALLEE: usize = 14;
    const POP: usize = 4;
    let length = trace_remover(Address(u64::MAX))?.len();
    let starts_before = |offset: &usize| {
        let mut code = vec![0; length];
        let callee = |code: &[u8]| code[length - CALLEE..].first_chunk().map(|word| Address(u64::from_le_bytes(*word)));
        target.read(pc.plus(-(*offset as i64)), &mut code).is_ok()
            && callee(&code).and_then(trace_remover) == Some(code)
    };
    let has_pushed = (1..=length - POP).contains(&(0..length).find(starts_before)?);
    Some(8 * u64::from(has_pushed))
}
