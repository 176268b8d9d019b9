//! What Linux has only on x86-64: ptrace's requests for the registers, and the numbers of some system calls.

use nix::sys::ptrace;
use object::elf::{NT_FPREGSET, NT_PRSTATUS, NT_X86_XSTATE};

use super::vectors::FLOAT_SIZE;
use crate::target::Tid;
use crate::target::arch::register_transfer::{get, get_extended, get_words, set};
use crate::target::arch::{Access, DebugSlots, ExtendedRegisters, FloatRegisters, Registers};

/// The calls that not every processor has.
pub const EPOLL_WAIT: i64 = libc::SYS_epoll_wait;
pub const PAUSE: i64 = libc::SYS_pause;
pub const POLL: i64 = libc::SYS_poll;
pub const VFORK: i64 = libc::SYS_vfork;

const DEBUG_STATUS: usize = 6;
const DEBUG_CONTROL: usize = 7;

pub fn registers(tid: Tid) -> nix::Result<Registers> {
    get_words(tid, NT_PRSTATUS).map(|words| Registers::X86_64(super::registers::Registers(words)))
}

pub fn set_registers(tid: Tid, registers: &Registers) -> nix::Result<()> {
    set(tid, NT_PRSTATUS, bytemuck::cast_slice(registers.stored()))
}

pub fn float_registers(tid: Tid) -> nix::Result<FloatRegisters> {
    let mut registers = FloatRegisters::default();
    get(tid, NT_FPREGSET, &mut registers.bytes[..FLOAT_SIZE]).map(|_| registers)
}

pub fn set_float_registers(tid: Tid, registers: &FloatRegisters) -> nix::Result<()> {
    set(tid, NT_FPREGSET, registers.stored())
}

pub fn extended_registers(tid: Tid) -> nix::Result<ExtendedRegisters> {
    get_extended(tid, NT_X86_XSTATE)
}

pub fn set_extended_registers(tid: Tid, registers: &ExtendedRegisters) -> nix::Result<()> {
    set(tid, NT_X86_XSTATE, registers.stored())
}

/// Where PTRACE_POKEUSER finds a debug register.
fn user_area_offset(register: usize) -> ptrace::AddressType {
    std::ptr::without_provenance_mut(std::mem::offset_of!(libc::user, u_debugreg) + 8 * register)
}

pub fn set_debug_slots(tid: Tid, slots: &DebugSlots) -> nix::Result<()> {
    let enable = |(index, &(_, length, access)): (usize, &(_, u64, Access))| {
        let size = [0b00, 0b01, 0b11, 0b10][length.trailing_zeros() as usize];
        let kind = if access == Access::Write { 0b01 } else { 0b11 };
        1 << (2 * index) | (size << 2 | kind) << (16 + 4 * index)
    };
    let control: u64 = slots.0.iter().enumerate().map(enable).sum();
    let addresses = slots.0.iter().map(|slot| slot.0.0).enumerate();
    // The kernel checks each address against the length in force, so switch the slots off first.
    let mut writes = [(DEBUG_CONTROL, 0)].into_iter().chain(addresses).chain([(DEBUG_CONTROL, control)]);
    writes.try_for_each(|(register, value)| ptrace::write_user(tid.into(), user_area_offset(register), value as i64))
}

/// A bit for each slot that has trapped.
pub fn triggered_slots(tid: Tid) -> Option<u64> {
    ptrace::read_user(tid.into(), user_area_offset(DEBUG_STATUS)).ok().map(|status| status as u64)
}

/// Runs `work`, which must be inlined, compiled for the widest vectors that this processor has.
pub fn with_widest_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx2")]
    fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // SAFETY: the processor has the instructions that the function may use.
    if is_x86_feature_detected!("avx2") { unsafe { with_avx2(work) } } else { work() }
}
