//! Decodes one instruction, says where it can go, and moves it to another address.

use std::ops::Range;

use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter,
    InstructionBlock, Mnemonic, OpKind, Register,
};

use super::operands::{memory_accesses, real_operands, register_value};
use super::registers::FRAME_POINTER;
use crate::debuginfo::FrameRegisters;
use crate::target::arch::decoded::{Decoded, Flow, MemoryAccess, RealOperand, Relocated};
use crate::target::arch::{ExtendedRegisters, MAX_RELOCATED_LENGTH, RegisterSet, SMALLEST_PAGE, WIDEST_STORE};
use crate::target::{Address, Target};

const MAX_INSTRUCTION_LENGTH: usize = 15;

#[derive(Clone, Copy)]
pub struct Instruction(pub(super) iced_x86::Instruction);

/// The address in its own frame that an unoptimised function with this code passes to its nested functions.
pub fn static_chain(target: &dyn Target, code: Range<Address>, frame: &FrameRegisters) -> Option<u64> {
    let all = std::iter::successors(Instruction::read(target, code.start), |it| Instruction::read(target, it.next()));
    let mut taken = None;
    for Instruction(it) in all.take_while(|it| it.address() < code.end) {
        match it.code() {
            Code::Lea_r64_m if it.memory_base() == Register::RBP && it.memory_index() == Register::None => {
                taken = Some((it.op0_register(), it.memory_displacement64()));
            }
            Code::Mov_rm64_r64 | Code::Mov_r64_rm64 if it.op0_register() == Register::R10 => {
                if let Some((_, offset)) = taken.filter(|(register, _)| *register == it.op1_register()) {
                    return Some(frame.get(FRAME_POINTER)?.wrapping_add(offset));
                }
            }
            _ => taken = None,
        }
    }
    None
}

impl Instruction {
    pub fn decode(bytes: &[u8], address: Address) -> Option<Self> {
        let instruction = Decoder::with_ip(64, bytes, address.0, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(Self(instruction))
    }

    pub fn read(target: &dyn Target, address: Address) -> Option<Self> {
        let mut bytes = [0; MAX_INSTRUCTION_LENGTH];
        // The next page may not be mapped.
        let in_page = ((SMALLEST_PAGE - address.0 % SMALLEST_PAGE) as usize).min(bytes.len());
        let length =
            [bytes.len(), in_page].into_iter().find(|&length| target.read(address, &mut bytes[..length]).is_ok())?;
        Self::decode(&bytes[..length], address)
    }

    /// A number in the instruction that may be an address, other than where it jumps to.
    pub(super) fn constant_address(&self) -> Option<Address> {
        let constant = |operand| match self.0.op_kind(operand) {
            OpKind::Memory if ![Register::RSP, Register::RBP].contains(&self.0.memory_base()) => {
                Some(self.0.memory_displacement64())
            }
            OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => Some(self.0.immediate(operand)),
            _ => None,
        };
        (0..self.0.op_count()).rev().find_map(constant).map(Address)
    }

    fn does_nothing(&self) -> bool {
        matches!(self.0.mnemonic(), Mnemonic::Nop | Mnemonic::Endbr64)
    }
}

impl Decoded for Instruction {
    fn address(&self) -> Address {
        Address(self.0.ip())
    }

    fn text(&self) -> String {
        let (mut formatter, mut text) = (GasFormatter::new(), String::new());
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_rip_relative_addresses(true);
        options.set_first_operand_char_index(7);
        formatter.format(&self.0, &mut text);
        text
    }

    fn referred_to(&self) -> Option<Address> {
        match self.flow() {
            Flow::Jump(address) | Flow::Branch(address) | Flow::Call(address) => Some(address),
            _ => self.0.is_ip_rel_memory_operand().then(|| Address(self.0.ip_rel_memory_address())),
        }
    }

    fn next(&self) -> Address {
        Address(self.0.next_ip())
    }

    fn flow(&self) -> Flow {
        let target = Address(self.0.near_branch_target());
        match self.0.flow_control() {
            _ if self.0.mnemonic() == Mnemonic::Syscall => Flow::SystemCall,
            FlowControl::UnconditionalBranch => Flow::Jump(target),
            FlowControl::ConditionalBranch => Flow::Branch(target),
            FlowControl::Call if self.0.is_call_near() => Flow::Call(target),
            FlowControl::IndirectCall => Flow::IndirectCall,
            FlowControl::IndirectBranch => Flow::IndirectJump,
            FlowControl::Return => Flow::Return,
            FlowControl::Exception => Flow::End,
            _ => Flow::Next,
        }
    }

    fn slot(&self) -> Option<Address> {
        let is_indirect = matches!(self.flow(), Flow::IndirectCall | Flow::IndirectJump);
        (is_indirect && self.0.is_ip_rel_memory_operand()).then(|| Address(self.0.ip_rel_memory_address()))
    }

    fn stub_slot(&self, target: &dyn Target) -> Option<Address> {
        let jump = if self.does_nothing() { Self::read(target, self.next())? } else { *self };
        jump.slot().filter(|_| jump.flow() == Flow::IndirectJump)
    }

    fn memory_accesses(&self, registers: &dyn RegisterSet) -> Vec<MemoryAccess> {
        memory_accesses(&self.0, registers)
    }

    fn real_operands(
        &self,
        registers: &dyn RegisterSet,
        vectors: &ExtendedRegisters,
        target: &dyn Target,
    ) -> Vec<RealOperand> {
        real_operands(&self.0, registers, vectors, target)
    }

    fn destination(&self, registers: &dyn RegisterSet, target: &dyn Target) -> Option<Address> {
        let value = |register| register_value(register, registers);
        match self.0.op0_kind() {
            _ if self.flow() == Flow::Return => target.read_word(registers.sp()).ok(),
            OpKind::NearBranch64 => Some(self.0.near_branch_target()),
            OpKind::Register => value(self.0.op0_register()),
            OpKind::Memory => {
                target.read_word(Address(self.0.virtual_address(0, 0, |register, _, _| value(register))?)).ok()
            }
            _ => None,
        }
        .map(Address)
    }

    fn writes_one_place(&self) -> bool {
        let has_operand = self.0.op_kinds().any(|kind| kind == OpKind::Memory);
        let is_small = !has_operand || (1..=WIDEST_STORE).contains(&(self.0.memory_size().size() as u64));
        is_small && !self.0.is_string_instruction() && !self.0.is_vsib()
    }

    fn can_be_single_stepped(&self) -> bool {
        let pushes_flags = matches!(self.0.mnemonic(), iced_x86::Mnemonic::Pushf | iced_x86::Mnemonic::Pushfq);
        !self.0.is_string_instruction()
            && !self.0.is_vsib()
            && !pushes_flags
            && !matches!(self.flow(), Flow::SystemCall)
    }

    fn is_masked(&self) -> bool {
        self.0.op_mask() != iced_x86::Register::None || format!("{:?}", self.0.mnemonic()).contains("askmov")
    }

    fn repeated_bytes(&self, registers: &dyn RegisterSet) -> Option<u64> {
        let is_copy_or_fill = ["Movs", "Stos"].iter().any(|it| format!("{:?}", self.0.mnemonic()).starts_with(it));
        let count = register_value(iced_x86::Register::RCX, registers)
            .filter(|_| is_copy_or_fill && self.0.has_rep_prefix())?;
        Some(count.saturating_mul(self.0.memory_size().size() as u64))
    }

    fn must_be_emulated(&self) -> bool {
        matches!(self.flow(), Flow::Call(_) | Flow::IndirectCall)
    }

    fn emulate(&self, registers: &mut dyn RegisterSet, target: &dyn Target) -> Option<Option<Address>> {
        let (sp, pc, pushed) = match self.0.code() {
            Code::Call_rel32_64 | Code::Call_rm64 => {
                (registers.sp().plus(-8), self.destination(registers, target)?, Some(self.next()))
            }
            Code::Retnq => (registers.sp().plus(8), Address(target.read_word(registers.sp()).ok()?), None),
            _ if self.does_nothing() => (registers.sp(), self.next(), None),
            _ => return None,
        };
        registers.set_sp(sp);
        registers.set_pc(pc);
        Some(pushed)
    }

    fn relocate(&self, address: Address) -> Option<Relocated> {
        let back = iced_x86::Instruction::with_branch(Code::Jmp_rel32_64, self.0.next_ip()).ok()?;
        // With its own address, a branch to itself would be taken for a branch inside the copy.
        let mut moved = self.0;
        moved.set_ip(0);
        let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
        let encoded = BlockEncoder::encode(64, InstructionBlock::new(&[moved, back], address.0), options).ok()?;
        // An offset of u32::MAX marks an instruction that became several, whose middle would have no real pc.
        let &[0, jump] = encoded.new_instruction_offsets.as_slice() else { return None };
        let real_pcs = vec![(address, self.address()), (address.plus(jump.into()), self.next())];
        (u64::from(jump) < MAX_RELOCATED_LENGTH && encoded.code_buffer.len() as u64 <= MAX_RELOCATED_LENGTH)
            .then_some(Relocated { code: encoded.code_buffer, real_pcs })
    }
}

/// The decoder and the encoder otherwise build them at the first trap, while a rank waits.
pub fn build_instruction_tables() {
    const NOP: u8 = 0x90;
    Instruction::decode(&[NOP], Address(0)).and_then(|nop| nop.relocate(Address(0)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moved_instruction_reaches_the_same_data_and_comes_back() {
        // mov eax, [rip + 0x100]
        let original = Instruction::decode(&[0x8b, 0x05, 0, 1, 0, 0], Address(0x40_0000)).unwrap();
        let Relocated { code, real_pcs } = original.relocate(Address(0x10_0000)).unwrap();
        let jump = real_pcs[1].0.0 - 0x10_0000;
        assert_eq!(Instruction::decode(&code, Address(0x10_0000)).unwrap().0.ip_rel_memory_address(), 0x40_0106);
        assert_eq!(
            Instruction::decode(&code[jump as usize..], Address(0x10_0000 + jump)).unwrap().flow(),
            Flow::Jump(Address(0x40_0006))
        );
    }
}
