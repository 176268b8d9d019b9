//! Foresees which memory a stopped thread touches in the straight code before its next call.

use iced_x86::{InstructionInfoFactory, Mnemonic, OpAccess, Register};

use super::instruction::Instruction;
use crate::target::arch::Registers;
use crate::target::arch::decoded::{Decoded, Flow, MemoryAccess};
use crate::target::{Address, Target};

/// Enough to set up the arguments of any call.
const MAX_INSTRUCTIONS: usize = 48;

/// Where the call is, and the accesses up to and with its own. `None` at a jump, or at an address that depends on the code.
pub fn accesses_until_call(registers: Registers, target: &dyn Target) -> Option<(Address, Vec<MemoryAccess>)> {
    follow(registers, |address| Instruction::read(target, address))
}

fn follow(
    mut registers: Registers,
    read: impl Fn(Address) -> Option<Instruction>,
) -> Option<(Address, Vec<MemoryAccess>)> {
    let (mut factory, mut changed, mut accesses) = (InstructionInfoFactory::new(), Vec::new(), Vec::new());
    for _ in 0..MAX_INSTRUCTIONS {
        let instruction = read(registers.pc())?;
        let (info, own) = (factory.info(&instruction.0), instruction.memory_accesses(&*registers));
        let mut parts = info.used_memory().iter().flat_map(|it| [it.base(), it.index()]);
        if parts.any(|part| changed.contains(&part.full_register()))
            || own.len() != info.used_memory().len()
            || own.iter().any(|it| it.size == 0)
        {
            return None;
        }
        accesses.extend(own);
        match instruction.flow() {
            Flow::Call(_) | Flow::IndirectCall => return Some((instruction.address(), accesses)),
            Flow::Next => registers.set_pc(instruction.next()),
            _ => return None,
        }
        let step = stack_step(&instruction.0);
        let sp = registers.sp().plus(step);
        registers.set_sp(sp);
        let written =
            info.used_registers().iter().filter(|it| !matches!(it.access(), OpAccess::Read | OpAccess::CondRead));
        changed.extend(written.map(|it| it.register().full_register()).filter(|&it| it != Register::RSP || step == 0));
    }
    None
}

/// The constant that it adds to the stack pointer, or 0.
fn stack_step(instruction: &iced_x86::Instruction) -> i64 {
    match (instruction.mnemonic(), instruction.op0_register() == Register::RSP, instruction.try_immediate(1)) {
        (Mnemonic::Add, true, Ok(amount)) => amount as i64,
        (Mnemonic::Sub, true, Ok(amount)) => -(amount as i64),
        (Mnemonic::Push, ..) | (Mnemonic::Pop, false, _) => instruction.stack_pointer_increment().into(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::debuginfo::Processor;

    const CALL: [u8; 5] = [0xe8, 0, 0, 0, 0];

    fn addresses(code: &[u8]) -> Option<Vec<u64>> {
        let (code, mut registers) =
            ([code, &CALL].concat(), Registers::from_bytes(Processor::X86_64, &[0; 512]).unwrap());
        registers.set_sp(Address(0x1000));
        let read = |at: Address| Instruction::decode(&code[at.0 as usize..], at);
        follow(registers, read).map(|(_, all)| all.iter().map(|it| it.address.0).collect())
    }

    #[test]
    fn the_stack_pointer_is_followed() {
        // sub rsp, 8; push rax; mov rax, [rsp + 32]
        let code = [0x48, 0x83, 0xec, 8, 0x50, 0x48, 0x8b, 0x44, 0x24, 32];
        assert_eq!(addresses(&code), Some(vec![0xff0, 0x1010, 0xfe8]));
    }

    #[test]
    fn what_depends_on_the_code_is_not_foreseen() {
        // mov eax, [rbx + 64]; then mov ecx, [rbx], or mov ecx, [rax]
        assert_eq!(addresses(&[0x8b, 0x43, 64, 0x8b, 0x0b]), Some(vec![64, 0, 0xff8]));
        assert_eq!(addresses(&[0x8b, 0x43, 64, 0x8b, 0x08]), None);
        // jz; rep movsb; sub rsp, rax
        for code in [&[0x74, 0][..], &[0xf3, 0xa4], &[0x48, 0x29, 0xc4]] {
            assert_eq!(addresses(code), None, "{code:x?}");
        }
    }
}
