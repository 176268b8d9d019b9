//! The ptrace requests that nix lacks, or that must carry real-time signals.
//!
//! A traced thread can be killed at any moment, so ESRCH is normal from all of them.

use nix::errno::Errno;

use crate::target::arch::{FloatRegisters, Registers, user_area_offset};
use crate::target::{Address, Pid, SignalInfo, Tid};

/// The kernel's `siginfo_t`, kept whole so that a signal can be put back as it came.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct RawSignal([u8; 128]);

impl RawSignal {
    pub fn info(&self) -> Option<SignalInfo> {
        SignalInfo::from_bytes(&self.0)
    }
}

#[derive(Clone, Copy)]
pub enum Resume {
    Continue,
    ToSystemCall,
    Step,
    Listen,
    Detach,
}

/// A request whose arguments are plain numbers.
fn command(request: libc::c_uint, tid: Tid, address: usize, data: usize) -> nix::Result<()> {
    // SAFETY: none of the requests that come here makes the kernel use an argument as a pointer into hpd.
    Errno::result(unsafe { libc::ptrace(request, tid.0, address, data) }).map(drop)
}

/// # Safety
/// `request` must touch no more than `data`, and any bytes must be a valid `T`.
unsafe fn transfer<T>(request: libc::c_uint, tid: Tid, address: usize, mut data: T) -> nix::Result<(T, usize)> {
    // SAFETY: the caller's promise.
    let count = Errno::result(unsafe { libc::ptrace(request, tid.0, address, &raw mut data) })?;
    Ok((data, count as usize))
}

pub fn resume(how: Resume, tid: Tid, signal: i32) -> nix::Result<()> {
    let request = match how {
        Resume::Continue => libc::PTRACE_CONT,
        Resume::ToSystemCall => libc::PTRACE_SYSCALL,
        Resume::Step => libc::PTRACE_SINGLESTEP,
        Resume::Listen => libc::PTRACE_LISTEN,
        Resume::Detach => libc::PTRACE_DETACH,
    };
    command(request, tid, 0, signal as usize)
}

pub fn registers(tid: Tid) -> nix::Result<Registers> {
    // SAFETY: `Registers` has the layout of `user_regs_struct`.
    unsafe { transfer(libc::PTRACE_GETREGS, tid, 0, Registers::default()) }.map(|done| done.0)
}

pub fn set_registers(tid: Tid, registers: &Registers) -> nix::Result<()> {
    // SAFETY: as in `registers`.
    unsafe { transfer(libc::PTRACE_SETREGS, tid, 0, *registers) }.map(drop)
}

pub fn float_registers(tid: Tid) -> nix::Result<FloatRegisters> {
    // SAFETY: `FloatRegisters` has the size of `user_fpregs_struct`.
    unsafe { transfer(libc::PTRACE_GETFPREGS, tid, 0, FloatRegisters::default()) }.map(|done| done.0)
}

pub fn set_float_registers(tid: Tid, registers: &FloatRegisters) -> nix::Result<()> {
    // SAFETY: as in `float_registers`.
    unsafe { transfer(libc::PTRACE_SETFPREGS, tid, 0, *registers) }.map(drop)
}

pub fn signal(tid: Tid) -> nix::Result<RawSignal> {
    // SAFETY: `RawSignal` has the size of `siginfo_t`.
    unsafe { transfer(libc::PTRACE_GETSIGINFO, tid, 0, RawSignal([0; 128])) }.map(|done| done.0)
}

pub fn set_signal(tid: Tid, signal: RawSignal) -> nix::Result<()> {
    // SAFETY: as in `signal`.
    unsafe { transfer(libc::PTRACE_SETSIGINFO, tid, 0, signal) }.map(drop)
}

/// The signals queued for this thread alone.
pub fn pending_signals(tid: Tid) -> impl Iterator<Item = SignalInfo> {
    (0..).map_while(move |off| {
        let which = libc::ptrace_peeksiginfo_args { off, flags: 0, nr: 1 };
        // SAFETY: one `siginfo_t` is asked for, and `which` outlives the call.
        let (signal, count) =
            unsafe { transfer(libc::PTRACE_PEEKSIGINFO, tid, &raw const which as usize, RawSignal([0; 128])) }.ok()?;
        signal.info().filter(|_| count == 1)
    })
}

pub fn signal_mask(tid: Tid) -> nix::Result<u64> {
    // SAFETY: the kernel's mask has the 8 bytes that the request is told.
    unsafe { transfer(libc::PTRACE_GETSIGMASK, tid, 8, 0u64) }.map(|done| done.0)
}

pub fn set_signal_mask(tid: Tid, mask: u64) -> nix::Result<()> {
    // SAFETY: as in `signal_mask`.
    unsafe { transfer(libc::PTRACE_SETSIGMASK, tid, 8, mask) }.map(drop)
}

pub fn debug_register(tid: Tid, register: usize) -> nix::Result<u64> {
    nix::sys::ptrace::read_user(tid.into(), user_area_offset(register) as _).map(|value| value as u64)
}

pub fn set_debug_register(tid: Tid, register: usize, value: u64) -> nix::Result<()> {
    command(libc::PTRACE_POKEUSER, tid, user_area_offset(register), value as usize)
}

pub fn poke(tid: Tid, address: Address, word: u64) -> nix::Result<()> {
    command(libc::PTRACE_POKETEXT, tid, address.0 as usize, word as usize)
}

/// Where the thread keeps the list of the robust mutexes that it holds.
pub fn robust_list(tid: Tid) -> Option<Address> {
    let (mut head, mut size) = (0u64, 0usize);
    // SAFETY: the call writes one word to each place.
    let result = unsafe { libc::syscall(libc::SYS_get_robust_list, tid.0, &raw mut head, &raw mut size) };
    (result == 0 && head != 0).then_some(Address(head))
}

pub fn signal_thread(pid: Pid, tid: Tid, signal: i32) {
    // SAFETY: the arguments are plain numbers.
    unsafe { libc::syscall(libc::SYS_tgkill, pid.0, tid.0, signal) };
}

/// The thread and raw status that `waitpid` reports, if any.
pub fn wait(tid: Tid, block: bool) -> Option<(Tid, i32)> {
    let mut status = 0;
    loop {
        // SAFETY: `status` is a valid place for the one int that the call writes.
        match Errno::result(unsafe {
            libc::waitpid(tid.0, &mut status, libc::__WALL | if block { 0 } else { libc::WNOHANG })
        }) {
            Err(Errno::EINTR) => {}
            Ok(0) | Err(_) => return None,
            Ok(found) => return Some((Tid(found), status)),
        }
    }
}
