//! The names of the registers, and what the System V ABI says of frames and thread-local storage.

use super::diversion::pushed_by_trace_remover;
use super::registers::register_number;
use super::vectors::FIRST_VECTOR;
use crate::debuginfo::{FrameRegisters, Processor, RealFormat};
use crate::target::arch::abi::{Abi, NamedRegister, Unwound};
use crate::target::{Address, Target};

const SHOWN: &str = "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip eflags";
const END_BRANCH: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

pub struct SystemV;

/// For `eax` or `r8d`: the register whose lower half it is.
fn narrow_register(name: &str) -> Option<u16> {
    let numbered = name.strip_suffix('d').filter(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
    let whole = name.strip_prefix('e').filter(|rest| rest.chars().all(char::is_alphabetic)).map(|it| format!("r{it}"));
    register_number(whole.as_deref().or(numbered)?).filter(|&number| number < Processor::X86_64.pc())
}

impl Abi for SystemV {
    fn register(&self, name: &str) -> Option<NamedRegister> {
        let name = match name {
            "eflags" => return Some(NamedRegister::Flags),
            "pc" => "rip",
            "sp" => "rsp",
            "fp" => "rbp",
            other => other,
        };
        let real = || {
            let index = name.strip_prefix("xmm")?.parse::<u16>().ok().filter(|&index| index < 16)?;
            Some(NamedRegister::Real(FIRST_VECTOR + index, RealFormat::Double))
        };
        let half = || narrow_register(name).map(NamedRegister::Half);
        register_number(name).map(NamedRegister::General).or_else(real).or_else(half)
    }

    fn shown_registers(&self) -> Vec<String> {
        SHOWN.split(' ').map(str::to_owned).collect()
    }

    fn vector_register(&self, name: &str) -> Option<(usize, Option<usize>)> {
        let (prefix, index) = name.split_at_checked(3)?;
        let size = 16 << ["xmm", "ymm", "zmm"].iter().position(|known| *known == prefix)?;
        Some((index.parse().ok().filter(|&index| index < 32)?, Some(size)))
    }

    fn caller_at_entry(&self, callee: &FrameRegisters, target: &dyn Target) -> Option<FrameRegisters> {
        let sp = callee.sp()?;
        let mut caller = callee.of_caller(Some(sp.wrapping_add(8)));
        caller.return_to(target.read_word(Address(sp)).ok());
        Some(caller)
    }

    fn caller_without_table(&self, pc: Address, callee: &FrameRegisters, target: &dyn Target) -> Option<Unwound> {
        let pushed = target.modules().at(pc).is_none().then(|| pushed_by_trace_remover(pc, target))??;
        let at_entry = callee.of_caller(Some(callee.sp()?.wrapping_add(pushed)));
        Some(Unwound { registers: self.caller_at_entry(&at_entry, target)?, was_interrupted: false })
    }

    fn frame_record_register(&self) -> Option<u16> {
        None
    }

    fn tls_vector_offset(&self) -> i64 {
        8
    }

    fn is_static_tls_resolver(&self, code: &[u8; 12]) -> bool {
        // mov 8(%rax), %rax; ret
        code.strip_prefix(&END_BRANCH).unwrap_or(code).starts_with(&[0x48, 0x8b, 0x40, 0x08, 0xc3])
    }
}
