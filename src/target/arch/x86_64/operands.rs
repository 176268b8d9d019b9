//! The memory that an instruction touches, and the reals that it computes with.

use iced_x86::{Instruction, InstructionInfoFactory, MemorySize, OpAccess, OpKind, Register};

use super::registers::register_number;
use crate::target::arch::{ExtendedRegisters, MemoryAccess, RealOperand, RegisterSet};
use crate::target::{Address, Target};

/// Of one that an address can be made of.
pub(super) fn register_value(register: Register, registers: &dyn RegisterSet) -> Option<u64> {
    match register {
        Register::FS => Some(registers.thread_pointer().0),
        Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
        _ => registers.get(register_number(GENERAL_NAMES.get(register.is_gpr64().then(|| register.number())?)?)?),
    }
}

/// In the order of their encoding.
const GENERAL_NAMES: [&str; 16] =
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"];

fn is_read(access: OpAccess) -> bool {
    matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

/// For a thread that is about to execute it. Those of a gather or a scatter are left out.
pub(super) fn memory_accesses(instruction: &Instruction, registers: &dyn RegisterSet) -> Vec<MemoryAccess> {
    let (mut factory, value) = (InstructionInfoFactory::new(), |register| register_value(register, registers));
    let access = |used: &iced_x86::UsedMemory| {
        Some(MemoryAccess {
            address: Address(used.virtual_address(0, |register, _, _| value(register))?),
            size: used.memory_size().size() as u64,
            is_write: !matches!(used.access(), OpAccess::Read | OpAccess::CondRead),
            parts: [used.base(), used.index()].map(value),
        })
    };
    factory.info(instruction).used_memory().iter().filter_map(access).collect()
}

/// Those in memory come first.
pub(super) fn real_operands(
    instruction: &Instruction,
    registers: &dyn RegisterSet,
    vectors: &ExtendedRegisters,
    target: &dyn Target,
) -> Vec<RealOperand> {
    let (shape, mut factory) = (instruction.memory_size(), InstructionInfoFactory::new());
    let size = match shape.element_type() {
        MemorySize::Float32 => 4,
        MemorySize::Float64 => 8,
        _ => return Vec::new(),
    };
    let (is_lane, info) = (shape.is_packed() || shape.is_broadcast(), factory.info(instruction));
    let mut sources = Vec::new();
    for access in memory_accesses(instruction, registers) {
        let mut bytes = vec![0; access.size as usize];
        sources.extend(target.read(access.address, &mut bytes).ok().map(|()| (bytes, Some(access.address))));
    }
    for operand in (0..instruction.op_count()).filter(|&it| instruction.op_kind(it) == OpKind::Register) {
        let register = instruction.op_register(operand);
        if register.is_vector_register() && is_read(info.op_access(operand)) {
            let bytes = vectors.vector(register.number(), Some(if is_lane { register.size() } else { size }));
            sources.extend(bytes.zip(Some(None)));
        }
    }
    let mut operands = Vec::new();
    for (bytes, address) in sources {
        operands.extend(bytes.chunks_exact(size).enumerate().map(|(lane, bytes)| RealOperand {
            bits: bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            is_double: size == 8,
            is_lane,
            address: address.map(|start| start.plus((lane * size) as i64)),
        }));
    }
    operands
}
