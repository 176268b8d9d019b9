//! The real kernel. ptrace is called directly where nix lacks a request, or cannot carry real-time signals.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};

use super::kernel::{Kernel, RawSignal, ReadError, Resume};
use super::status::{Exit, Status};
use crate::debuginfo::Processor;
use crate::target::arch::{DebugSlots, ExtendedRegisters, FloatRegisters, Registers, abi, linux};
use crate::target::{Address, Pid, Signal, SignalInfo, Tid, procfs};

const OPTIONS: Options = Options::PTRACE_O_TRACECLONE
    .union(Options::PTRACE_O_TRACEFORK)
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACEEXEC)
    .union(Options::PTRACE_O_TRACEEXIT)
    .union(Options::PTRACE_O_TRACESYSGOOD);

pub struct Linux;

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

fn untagged(address: Address) -> u64 {
    abi(Processor::HOST).untagged(address).0
}

/// Opened for each use: it ignores page protection, but goes stale at an exec and costs a descriptor a rank.
fn memory_file(tid: Tid, writes: bool) -> io::Result<File> {
    File::options().read(!writes).write(writes).open(format!("/proc/{tid}/mem"))
}

impl Kernel for Linux {
    fn threads(&self, pid: Pid) -> Vec<Tid> {
        procfs::threads(pid)
    }

    fn seize(&self, tid: Tid, dies_with_tracer: bool) -> nix::Result<()> {
        ptrace::seize(tid.into(), if dies_with_tracer { OPTIONS | Options::PTRACE_O_EXITKILL } else { OPTIONS })
    }

    fn interrupt(&self, tid: Tid) -> nix::Result<()> {
        ptrace::interrupt(tid.into())
    }

    fn resume(&self, how: Resume, tid: Tid, signal: i32) -> nix::Result<()> {
        let request = match how {
            Resume::Continue => libc::PTRACE_CONT,
            Resume::ToSystemCall => libc::PTRACE_SYSCALL,
            Resume::Step => libc::PTRACE_SINGLESTEP,
            Resume::Listen => libc::PTRACE_LISTEN,
            Resume::Detach => libc::PTRACE_DETACH,
        };
        command(request, tid, 0, signal as usize)
    }

    fn wait(&self, tid: Tid, blocks: bool) -> Option<(Tid, Status)> {
        let (mut status, flags) = (0, libc::__WALL | if blocks { 0 } else { libc::WNOHANG });
        loop {
            // SAFETY: `status` is a valid place for the one int that the call writes.
            match Errno::result(unsafe { libc::waitpid(tid.0, &mut status, flags) }) {
                Err(Errno::EINTR) => {}
                Ok(0) | Err(_) => return None,
                Ok(found) => return Some((Tid(found), Status::decode(status))),
            }
        }
    }

    fn new_child(&self, parent: Tid) -> nix::Result<Tid> {
        ptrace::getevent(parent.into()).map(|child| Tid(child as i32))
    }

    fn coming_exit(&self, tid: Tid) -> Option<Exit> {
        let raw = ptrace::getevent(tid.into()).ok()?;
        if let Status::Ended(exit) = Status::decode(raw as i32) { Some(exit) } else { None }
    }

    fn registers(&self, tid: Tid) -> nix::Result<Registers> {
        linux::registers(tid)
    }

    fn set_registers(&self, tid: Tid, registers: &Registers) -> nix::Result<()> {
        linux::set_registers(tid, registers)
    }

    fn float_registers(&self, tid: Tid) -> nix::Result<FloatRegisters> {
        linux::float_registers(tid)
    }

    fn set_float_registers(&self, tid: Tid, registers: &FloatRegisters) -> nix::Result<()> {
        linux::set_float_registers(tid, registers)
    }

    fn extended_registers(&self, tid: Tid) -> nix::Result<ExtendedRegisters> {
        linux::extended_registers(tid)
    }

    fn set_extended_registers(&self, tid: Tid, registers: &ExtendedRegisters) -> nix::Result<()> {
        linux::set_extended_registers(tid, registers)
    }

    /// The kernel gives a call's arguments only at some kinds of stop, and tells the kind by the stop's `siginfo_t`. So that
    /// is made the one of a seccomp stop for a moment. It needs Linux 5.3.
    fn first_argument(&self, tid: Tid) -> Option<u64> {
        const AT_SECCOMP: i32 = libc::SIGTRAP | libc::PTRACE_EVENT_SECCOMP << 8;
        let real = self.signal(tid).ok()?;
        self.set_signal(tid, RawSignal::new(libc::SIGTRAP, AT_SECCOMP)).ok()?;
        // SAFETY: the kernel writes no more than it is told there is room for.
        let info = unsafe { transfer(libc::PTRACE_GET_SYSCALL_INFO, tid, 40, [0u64; 5]) };
        self.set_signal(tid, real).ok()?;
        let ([kind, _pc, _sp, _number, first], _) = info.ok()?;
        (kind as u8 == libc::PTRACE_SYSCALL_INFO_SECCOMP).then_some(first)
    }

    fn set_debug_slots(&self, tid: Tid, slots: &DebugSlots) -> nix::Result<()> {
        linux::set_debug_slots(tid, slots)
    }

    fn triggered_slots(&self, tid: Tid) -> Option<u64> {
        linux::triggered_slots(tid)
    }

    fn signal(&self, tid: Tid) -> nix::Result<RawSignal> {
        // SAFETY: `RawSignal` has the size of `siginfo_t`.
        unsafe { transfer(libc::PTRACE_GETSIGINFO, tid, 0, RawSignal([0; 128])) }.map(|done| done.0)
    }

    fn set_signal(&self, tid: Tid, signal: RawSignal) -> nix::Result<()> {
        // SAFETY: as in `signal`.
        unsafe { transfer(libc::PTRACE_SETSIGINFO, tid, 0, signal) }.map(drop)
    }

    fn pending_signal(&self, tid: Tid, index: u64) -> Option<SignalInfo> {
        let which = libc::ptrace_peeksiginfo_args { off: index, flags: 0, nr: 1 };
        // SAFETY: one `siginfo_t` is asked for, and `which` outlives the call.
        let (signal, count) =
            unsafe { transfer(libc::PTRACE_PEEKSIGINFO, tid, &raw const which as usize, RawSignal([0; 128])) }.ok()?;
        signal.info().filter(|_| count == 1)
    }

    fn signal_mask(&self, tid: Tid) -> nix::Result<u64> {
        // SAFETY: the kernel's mask has the 8 bytes that the request is told.
        unsafe { transfer(libc::PTRACE_GETSIGMASK, tid, 8, 0u64) }.map(|done| done.0)
    }

    fn set_signal_mask(&self, tid: Tid, mask: u64) -> nix::Result<()> {
        // SAFETY: as in `signal_mask`.
        unsafe { transfer(libc::PTRACE_SETSIGMASK, tid, 8, mask) }.map(drop)
    }

    fn has_handler(&self, tid: Tid, signal: Signal) -> bool {
        procfs::has_handler(tid, signal)
    }

    fn signal_thread(&self, pid: Pid, tid: Tid, signal: i32) -> nix::Result<()> {
        // SAFETY: the arguments are plain numbers.
        Errno::result(unsafe { libc::syscall(libc::SYS_tgkill, pid.0, tid.0, signal) }).map(drop)
    }

    fn signal_process(&self, pid: Pid, signal: Signal) -> nix::Result<()> {
        nix::sys::signal::kill(pid.into(), nix::sys::signal::Signal::try_from(signal.0)?)
    }

    fn read_memory(&self, tid: Tid, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        let remote = RemoteIoVec { base: untagged(address) as usize, len: buffer.len() };
        let error = match process_vm_readv(tid.into(), &mut [IoSliceMut::new(buffer)], &[remote]) {
            Ok(count) if count == remote.len => return Ok(()),
            Err(Errno::ESRCH) => ReadError::ThreadEnded,
            partial => ReadError::Unmapped(address.plus(partial.unwrap_or(0) as i64)),
        };
        memory_file(tid, false).and_then(|file| file.read_exact_at(buffer, untagged(address))).map_err(|_| error)
    }

    fn write_memory(&self, tid: Tid, address: Address, bytes: &[u8]) -> io::Result<()> {
        memory_file(tid, true)?.write_all_at(bytes, untagged(address))
    }

    fn write_as_program(&self, tid: Tid, address: Address, bytes: &[u8]) -> bool {
        let remote = RemoteIoVec { base: untagged(address) as usize, len: bytes.len() };
        process_vm_writev(tid.into(), &[IoSlice::new(bytes)], &[remote]) == Ok(bytes.len())
    }

    fn poke(&self, tid: Tid, address: Address, word: u64) -> nix::Result<()> {
        command(libc::PTRACE_POKETEXT, tid, address.0 as usize, word as usize)
    }

    fn robust_list(&self, tid: Tid) -> Option<Address> {
        let (mut head, mut size) = (0u64, 0usize);
        // SAFETY: the call writes one word to each place.
        let result = unsafe { libc::syscall(libc::SYS_get_robust_list, tid.0, &raw mut head, &raw mut size) };
        (result == 0 && head != 0).then_some(Address(head))
    }
}
