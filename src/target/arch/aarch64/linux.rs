//! What Linux has only on AArch64: ptrace's requests for the registers, and the numbers of some system calls.

use std::sync::OnceLock;

use nix::errno::Errno;
use object::elf::{NT_ARM_HW_WATCH, NT_ARM_SYSTEM_CALL, NT_ARM_TLS, NT_FPREGSET, NT_PRSTATUS};

use super::registers::SIGNATURE_NOTE;
use super::vectors::{SVE_NOTE, is_in_use, overlay};
use crate::target::Tid;
use crate::target::arch::register_transfer::{get, get_extended, get_words, set};
use crate::target::arch::{Access, DebugSlots, ExtendedRegisters, FloatRegisters, Registers};

/// The calls that not every processor has. No call here has these numbers.
pub const EPOLL_WAIT: i64 = -2;
pub const PAUSE: i64 = -3;
pub const POLL: i64 = -4;
pub const VFORK: i64 = -5;

/// The most that the architecture allows.
const MAX_SLOTS: usize = 16;

/// They are the same for every process of a machine.
fn signature_bits(tid: Tid) -> nix::Result<u64> {
    static KNOWN: OnceLock<u64> = OnceLock::new();
    match KNOWN.get().map_or_else(|| get_words(tid, SIGNATURE_NOTE).map(|[_, of_code]| of_code), |&bits| Ok(bits)) {
        Err(Errno::ESRCH) => Err(Errno::ESRCH),
        // Any other error says that the processor does not sign.
        answer => Ok(*KNOWN.get_or_init(|| answer.unwrap_or(0))),
    }
}

fn current_call(tid: Tid) -> nix::Result<i32> {
    let mut number = [0; 4];
    get(tid, NT_ARM_SYSTEM_CALL, &mut number).map(|_| i32::from_le_bytes(number))
}

pub fn registers(tid: Tid) -> nix::Result<Registers> {
    let mut registers = super::registers::Registers::new(get_words(tid, NT_PRSTATUS)?);
    [registers.thread_pointer] = get_words(tid, NT_ARM_TLS)?;
    registers.signature_bits |= signature_bits(tid)?;
    registers.set_current_call(current_call(tid)?);
    Ok(Registers::Aarch64(registers))
}

pub fn set_registers(tid: Tid, registers: &Registers) -> nix::Result<()> {
    let Registers::Aarch64(own) = registers else { return Err(Errno::EINVAL) };
    set(tid, NT_PRSTATUS, bytemuck::cast_slice(registers.stored()))?;
    set(tid, NT_ARM_SYSTEM_CALL, &own.current_call().to_le_bytes())
}

pub fn float_registers(tid: Tid) -> nix::Result<FloatRegisters> {
    let mut registers = FloatRegisters::default();
    get(tid, NT_FPREGSET, &mut registers.bytes).map(|_| registers)
}

/// The kernel's own way would clear the rest of each SVE register.
pub fn set_float_registers(tid: Tid, registers: &FloatRegisters) -> nix::Result<()> {
    match extended_registers(tid).ok().filter(|whole| is_in_use(&whole.bytes)) {
        Some(mut whole) => {
            overlay(&mut whole.bytes, &registers.bytes).ok_or(Errno::EINVAL)?;
            set_extended_registers(tid, &whole)
        }
        None => set(tid, NT_FPREGSET, &registers.bytes),
    }
}

pub fn extended_registers(tid: Tid) -> nix::Result<ExtendedRegisters> {
    if super::assembler::has_sve() { get_extended(tid, SVE_NOTE) } else { Err(Errno::ENODEV) }
}

pub fn set_extended_registers(tid: Tid, registers: &ExtendedRegisters) -> nix::Result<()> {
    set(tid, SVE_NOTE, registers.stored())
}

/// `user_hwdebug_state` is a word with the number of slots, and then an address and a control word for each.
pub fn set_debug_slots(tid: Tid, slots: &DebugSlots) -> nix::Result<()> {
    const ENABLED_FOR_USER: u64 = 0b101;
    let [about] = get_words(tid, NT_ARM_HW_WATCH)?;
    let (count, mut state) = (usize::from(about as u8).min(MAX_SLOTS), [0; 1 + 2 * MAX_SLOTS]);
    if slots.0.len() > count {
        return Err(Errno::ENOSPC);
    }
    for (words, &(address, length, access)) in state[1..].chunks_mut(2).zip(&slots.0) {
        let (bytes, kind) = (((1 << length) - 1) << (address.0 % 8), if access == Access::Write { 0b10 } else { 0b11 });
        words.copy_from_slice(&[address.0 & !7, bytes << 5 | kind << 3 | ENABLED_FOR_USER]);
    }
    set(tid, NT_ARM_HW_WATCH, bytemuck::cast_slice(&state[..1 + 2 * count]))
}

/// The processor does not say which slots have trapped.
pub fn triggered_slots(_: Tid) -> Option<u64> {
    None
}

/// Every such processor has the vectors that `work` is compiled for.
pub fn with_widest_vectors<T>(work: impl FnOnce() -> T) -> T {
    work()
}
