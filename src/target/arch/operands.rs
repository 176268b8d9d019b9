//! The memory that an instruction touches, and the reals that it computes with.

use iced_x86::{InstructionInfoFactory, MemorySize, OpAccess, OpKind};

use super::instruction::{Instruction, register_value};
use super::registers::Registers;
use super::vectors::ExtendedRegisters;
use crate::target::{Address, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    pub address: Address,
    /// 0 for a repeated string instruction.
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

fn is_read(access: OpAccess) -> bool {
    matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

impl Instruction {
    /// For a thread that is about to execute it. Those of a gather or a scatter are left out.
    pub fn memory_accesses(&self, registers: &Registers) -> Vec<MemoryAccess> {
        let (mut factory, value) = (InstructionInfoFactory::new(), |register| register_value(register, registers));
        let access = |used: &iced_x86::UsedMemory| {
            Some(MemoryAccess {
                address: Address(used.virtual_address(0, |register, _, _| value(register))?),
                size: used.memory_size().size() as u64,
                is_write: !matches!(used.access(), OpAccess::Read | OpAccess::CondRead),
                parts: [used.base(), used.index()].map(value),
            })
        };
        factory.info(&self.0).used_memory().iter().filter_map(access).collect()
    }

    /// Those in memory come first.
    pub fn real_operands(
        &self,
        registers: &Registers,
        vectors: &ExtendedRegisters,
        target: &dyn Target,
    ) -> Vec<RealOperand> {
        let (shape, mut factory) = (self.0.memory_size(), InstructionInfoFactory::new());
        let size = match shape.element_type() {
            MemorySize::Float32 => 4,
            MemorySize::Float64 => 8,
            _ => return Vec::new(),
        };
        let (is_lane, info) = (shape.is_packed() || shape.is_broadcast(), factory.info(&self.0));
        let mut sources = Vec::new();
        for access in self.memory_accesses(registers) {
            let mut bytes = vec![0; access.size as usize];
            sources.extend(target.read(access.address, &mut bytes).ok().map(|()| (bytes, Some(access.address))));
        }
        for operand in (0..self.0.op_count()).filter(|&it| self.0.op_kind(it) == OpKind::Register) {
            let register = self.0.op_register(operand);
            if register.is_vector_register() && is_read(info.op_access(operand)) {
                let bytes = vectors.vector(register.number(), if is_lane { register.size() } else { size });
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
}
