//! The names of the registers, and what Arm's ABI says of frames and thread-local storage.

use super::encoding::Word;
use super::registers::{FRAME_POINTER, LINK, PC, SP};
use super::vectors::{FIRST_VECTOR, vector_length};
use super::{transfers, unwinding};
use crate::debuginfo::{FrameRegisters, RealFormat};
use crate::target::arch::abi::{Abi, NamedRegister, Unwound};
use crate::target::{Address, Target, Tid};

/// The DWARF number of SVE's vector length, in words.
const VECTOR_GRANULES: u16 = 46;

pub struct Aapcs;

/// The letter and the number of a name such as `x5`.
fn split(name: &str) -> Option<(&str, u16)> {
    let (letter, digits) = name.split_at_checked(1)?;
    Some((letter, digits.parse().ok().filter(|index: &u16| *index < 32 && index.to_string() == digits)?))
}

impl Abi for Aapcs {
    fn register(&self, name: &str) -> Option<NamedRegister> {
        Some(match (name, split(name)) {
            ("fp", _) => NamedRegister::General(FRAME_POINTER),
            ("lr", _) => NamedRegister::General(LINK),
            ("sp", _) => NamedRegister::General(SP),
            ("pc", _) => NamedRegister::General(PC),
            ("cpsr", _) => NamedRegister::Flags,
            (_, Some(("x", index @ ..SP))) => NamedRegister::General(index),
            (_, Some(("w", index @ ..SP))) => NamedRegister::Half(index),
            (_, Some(("s", index))) => NamedRegister::Real(FIRST_VECTOR + index, RealFormat::Single),
            (_, Some(("d", index))) => NamedRegister::Real(FIRST_VECTOR + index, RealFormat::Double),
            _ => return None,
        })
    }

    fn shown_registers(&self) -> Vec<String> {
        (0..SP).map(|index| format!("x{index}")).chain(["sp", "pc", "cpsr"].map(str::to_owned)).collect()
    }

    fn vector_register(&self, name: &str) -> Option<(usize, Option<usize>)> {
        match split(name)? {
            ("v", index) => Some((index.into(), Some(16))),
            ("z", index) => Some((index.into(), None)),
            _ => None,
        }
    }

    fn caller_at_entry(&self, callee: &FrameRegisters, _: &dyn Target) -> Option<FrameRegisters> {
        let mut caller = callee.of_caller(callee.sp());
        caller.return_to(callee.get(LINK));
        Some(caller)
    }

    fn caller_without_table(&self, pc: Address, callee: &FrameRegisters, target: &dyn Target) -> Option<Unwound> {
        unwinding::caller_without_table(pc, callee, target)
    }

    fn frame_record_register(&self) -> Option<u16> {
        Some(FRAME_POINTER)
    }

    fn constant_register(&self, number: u16, target: &dyn Target, tid: Tid) -> Option<u64> {
        let state = (number == VECTOR_GRANULES).then(|| target.extended_registers(tid))??;
        Some(vector_length(state.stored())? as u64 / 8)
    }

    fn tls_vector_offset(&self) -> i64 {
        0
    }

    fn is_static_tls_resolver(&self, code: &[u8; 12]) -> bool {
        let words = code.chunks(4).filter_map(|bytes| Word::decode(bytes, Address(0)));
        // ldr x0, [x0, #8]; ret
        words.skip_while(|word| word.does_nothing()).map(|word| word.bits).take(2).eq([0xf940_0400, 0xd65f_03c0])
    }

    fn untagged(&self, address: Address) -> Address {
        transfers::untagged(address)
    }
}
