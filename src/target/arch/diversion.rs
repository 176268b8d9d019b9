//! Code that has a thread call a function by itself, so that it may be stopped or let go at any point in between.

use iced_x86::code_asm::*;

use super::RED_ZONE;
use crate::target::Address;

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

/// Calls `function(argument, 0)`, and goes back with every register as it was. It runs at any address. The thread enters
/// with the address to go back to pushed below its red zone.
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
