//! Decodes one instruction, says where it can go, and moves it to another address.

use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter,
    InstructionBlock, Mnemonic, OpKind, Register,
};

use super::WIDEST_STORE;
use super::registers::{Registers, SP, register_number};
use crate::debuginfo::FrameRegisters;
use crate::target::{Address, Target};

const MAX_INSTRUCTION_LENGTH: usize = 15;
/// Room for a relocated instruction and the jump back.
pub const MAX_RELOCATED_LENGTH: u64 = 64;
/// How far a copy may lie from its original and still reach the data that the original does.
pub const REACH: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    SystemCall,
    Jump(Address),
    /// Goes there or on to the next instruction.
    Branch(Address),
    Call(Address),
    IndirectCall,
    IndirectJump,
    Return,
    /// Does not go on, as `ud2`.
    End,
}

#[derive(Clone, Copy)]
pub struct Instruction(pub(super) iced_x86::Instruction);

/// What an emulated instruction leaves behind.
pub struct Effect {
    pub registers: Registers,
    /// A return address to store at the new stack pointer.
    pub pushed: Option<Address>,
}

/// The address in its own frame that an unoptimised function with this code passes to its nested functions.
pub fn static_chain(code: impl Iterator<Item = Instruction>, frame: &FrameRegisters) -> Option<u64> {
    let mut taken = None;
    for Instruction(it) in code {
        match it.code() {
            Code::Lea_r64_m if it.memory_base() == Register::RBP && it.memory_index() == Register::None => {
                taken = Some((it.op0_register(), it.memory_displacement64()));
            }
            Code::Mov_rm64_r64 | Code::Mov_r64_rm64 if it.op0_register() == Register::R10 => {
                if let Some((_, offset)) = taken.filter(|(register, _)| *register == it.op1_register()) {
                    return Some(frame[usize::from(register_number("rbp")?)]?.wrapping_add(offset));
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
        let in_page =
            (address.page().0.wrapping_add(super::PAGE_SIZE).wrapping_sub(address.0) as usize).min(bytes.len());
        let length =
            [bytes.len(), in_page].into_iter().find(|&length| target.read(address, &mut bytes[..length]).is_ok())?;
        Self::decode(&bytes[..length], address)
    }

    /// The call that returns to `address`, if it has one of the two forms that reach a library.
    pub fn call_before(target: &dyn Target, address: Address) -> Option<Self> {
        let is_the_call =
            |call: &Self| call.next() == address && (matches!(call.flow(), Flow::Call(_)) || call.slot().is_some());
        [-5, -6].into_iter().filter_map(|length| Self::read(target, address.plus(length))).find(is_the_call)
    }

    /// The name of the function that this calls or jumps to through the PLT or the GOT.
    pub fn import(&self, target: &dyn Target) -> Option<&'static str> {
        let through_stub = || {
            let (Flow::Call(stub) | Flow::Jump(stub)) = self.flow() else { return None };
            Self::stub_slot(target, stub)
        };
        let slot = self.slot().or_else(through_stub)?;
        let mapped = target.modules().at(slot)?;
        mapped.file.module()?.import_at(mapped.to_file(slot))
    }

    /// If the code at `address` only jumps through a word, as a PLT stub does: that word.
    pub fn stub_slot(target: &dyn Target, address: Address) -> Option<Address> {
        let first = Self::read(target, address)?;
        let jump = if first.does_nothing() { Self::read(target, first.next())? } else { first };
        jump.slot().filter(|_| jump.flow() == Flow::IndirectJump)
    }

    pub fn address(&self) -> Address {
        Address(self.0.ip())
    }

    /// A number in the instruction that may be an address, other than where it jumps to.
    pub fn constant_address(&self) -> Option<Address> {
        let constant = |operand| match self.0.op_kind(operand) {
            OpKind::Memory if ![Register::RSP, Register::RBP].contains(&self.0.memory_base()) => {
                Some(self.0.memory_displacement64())
            }
            OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => Some(self.0.immediate(operand)),
            _ => None,
        };
        (0..self.0.op_count()).rev().find_map(constant).map(Address)
    }

    /// In the GNU assembler's syntax.
    pub fn text(&self) -> String {
        let (mut formatter, mut text) = (GasFormatter::new(), String::new());
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_rip_relative_addresses(true);
        options.set_first_operand_char_index(7);
        formatter.format(&self.0, &mut text);
        text
    }

    /// Where it jumps to, or the fixed place that it reads or writes.
    pub fn referred_to(&self) -> Option<Address> {
        match self.flow() {
            Flow::Jump(address) | Flow::Branch(address) | Flow::Call(address) => Some(address),
            _ => self.0.is_ip_rel_memory_operand().then(|| Address(self.0.ip_rel_memory_address())),
        }
    }

    pub fn next(&self) -> Address {
        Address(self.0.next_ip())
    }

    pub fn flow(&self) -> Flow {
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

    fn does_nothing(&self) -> bool {
        matches!(self.0.mnemonic(), Mnemonic::Nop | Mnemonic::Endbr64)
    }

    /// For an indirect call or jump through a fixed word, such as a GOT entry: that word.
    pub fn slot(&self) -> Option<Address> {
        let is_indirect = matches!(self.flow(), Flow::IndirectCall | Flow::IndirectJump);
        (is_indirect && self.0.is_ip_rel_memory_operand()).then(|| Address(self.0.ip_rel_memory_address()))
    }

    /// Where a call or jump goes, for a thread that is about to execute it.
    pub fn destination(&self, registers: &Registers, target: &dyn Target) -> Option<Address> {
        let value = |register| register_value(register, registers);
        match self.0.op0_kind() {
            OpKind::NearBranch64 => Some(self.0.near_branch_target()),
            OpKind::Register => value(self.0.op0_register()),
            OpKind::Memory => {
                target.read_word(Address(self.0.virtual_address(0, 0, |register, _, _| value(register))?)).ok()
            }
            _ => None,
        }
        .map(Address)
    }

    /// False for `rep`, a scatter, and the saving of a whole register set.
    pub fn writes_one_place(&self) -> bool {
        let has_operand = self.0.op_kinds().any(|kind| kind == OpKind::Memory);
        let is_small = !has_operand || (1..=WIDEST_STORE).contains(&(self.0.memory_size().size() as u64));
        is_small && !self.0.is_string_instruction() && !self.0.is_vsib()
    }

    /// Whether one step of the processor's runs all of it, and leaves no trace of having been a step.
    pub fn can_be_single_stepped(&self) -> bool {
        let pushes_flags = matches!(self.0.mnemonic(), iced_x86::Mnemonic::Pushf | iced_x86::Mnemonic::Pushfq);
        !self.0.is_string_instruction()
            && !self.0.is_vsib()
            && !pushes_flags
            && !matches!(self.flow(), Flow::SystemCall)
    }

    /// Whether a mask may keep it from some of the bytes that it names.
    pub fn is_masked(&self) -> bool {
        self.0.op_mask() != iced_x86::Register::None || format!("{:?}", self.0.mnemonic()).contains("askmov")
    }

    /// For a repeated copy or fill: how many bytes it has yet to do.
    pub fn repeated_bytes(&self, registers: &Registers) -> Option<u64> {
        let is_copy_or_fill = ["Movs", "Stos"].iter().any(|it| format!("{:?}", self.0.mnemonic()).starts_with(it));
        let count = register_value(iced_x86::Register::RCX, registers)
            .filter(|_| is_copy_or_fill && self.0.has_rep_prefix())?;
        Some(count.saturating_mul(self.0.memory_size().size() as u64))
    }

    /// A call must push its real return address, so it cannot run from a copy.
    pub fn must_be_emulated(&self) -> bool {
        matches!(self.flow(), Flow::Call(_) | Flow::IndirectCall)
    }

    pub fn emulate(&self, registers: &Registers, target: &dyn Target) -> Option<Effect> {
        let (sp, pc, pushed) = match self.0.code() {
            Code::Call_rel32_64 | Code::Call_rm64 => {
                (registers.sp().plus(-8), self.destination(registers, target)?, Some(self.next()))
            }
            Code::Retnq => (registers.sp().plus(8), Address(target.read_word(registers.sp()).ok()?), None),
            _ if self.does_nothing() => (registers.sp(), self.next(), None),
            _ => return None,
        };
        let mut registers = *registers;
        registers.set(SP, sp.0);
        registers.set_pc(pc);
        Some(Effect { registers, pushed })
    }

    /// This instruction and a jump to the one after it, encoded for `address`, and the offset of that jump.
    pub fn relocate(&self, address: Address) -> Option<(Vec<u8>, u64)> {
        let back = iced_x86::Instruction::with_branch(Code::Jmp_rel32_64, self.0.next_ip()).ok()?;
        // With its own address, a branch to itself would be taken for a branch inside the copy.
        let mut moved = self.0;
        moved.set_ip(0);
        let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
        let encoded = BlockEncoder::encode(64, InstructionBlock::new(&[moved, back], address.0), options).ok()?;
        // An offset of u32::MAX marks an instruction that became several, whose middle would have no real pc.
        let &[0, jump] = encoded.new_instruction_offsets.as_slice() else { return None };
        (u64::from(jump) < MAX_RELOCATED_LENGTH && encoded.code_buffer.len() as u64 <= MAX_RELOCATED_LENGTH)
            .then(|| (encoded.code_buffer, jump.into()))
    }
}

/// The decoder and the encoder otherwise build them at the first trap, while a rank waits.
pub fn build_instruction_tables() {
    const NOP: u8 = 0x90;
    Instruction::decode(&[NOP], Address(0)).and_then(|nop| nop.relocate(Address(0)));
}

/// Of one that an address can be made of.
pub(super) fn register_value(register: Register, registers: &Registers) -> Option<u64> {
    match register {
        Register::FS => Some(registers.thread_pointer().0),
        Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
        _ => registers.get(register_number(GENERAL_NAMES.get(register.is_gpr64().then(|| register.number())?)?)?),
    }
}

/// In the order of their encoding.
const GENERAL_NAMES: [&str; 16] =
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moved_instruction_reaches_the_same_data_and_comes_back() {
        // mov eax, [rip + 0x100]
        let original = Instruction::decode(&[0x8b, 0x05, 0, 1, 0, 0], Address(0x40_0000)).unwrap();
        let (code, jump) = original.relocate(Address(0x10_0000)).unwrap();
        assert_eq!(Instruction::decode(&code, Address(0x10_0000)).unwrap().0.ip_rel_memory_address(), 0x40_0106);
        assert_eq!(
            Instruction::decode(&code[jump as usize..], Address(0x10_0000 + jump)).unwrap().flow(),
            Flow::Jump(Address(0x40_0006))
        );
    }
}
