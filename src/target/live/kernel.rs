//! Everything that run control asks of the kernel, as a trait, so that a test can choose the order of events.

use super::status::{Exit, Status};
use crate::debuginfo::Processor;
use crate::target::arch::{DebugSlots, ExtendedRegisters, FloatRegisters, Registers, abi};
use crate::target::{Address, Pid, Signal, SignalInfo, Tid};

/// The kernel's `siginfo_t`, kept whole so that a signal can be put back as it came.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct RawSignal(pub(super) [u8; 128]);

impl RawSignal {
    pub(super) fn new(signal: i32, code: i32) -> Self {
        let mut bytes = [0; 128];
        bytes[..4].copy_from_slice(&signal.to_le_bytes());
        bytes[8..12].copy_from_slice(&code.to_le_bytes());
        Self(bytes)
    }

    pub fn info(&self) -> Option<SignalInfo> {
        let info = SignalInfo::from_bytes(&self.0)?;
        Some(SignalInfo { address: info.address.map(|_| self.address().0), ..info })
    }

    /// That of a fault or a trap. A tracer is told it with the pointer's tag, which is dropped here.
    pub fn address(&self) -> Address {
        abi(Processor::HOST).untagged(Address(self.first_field()))
    }

    /// For a signal that was sent, this is the sender's pid and uid.
    fn first_field(&self) -> u64 {
        self.0[16..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes))
    }

    /// Whether no process has sent it. A step over a system call may be reported as if process 0 had.
    pub fn is_from_kernel(&self) -> bool {
        self.info().is_some_and(|info| info.code > 0 || info.code == libc::SI_USER && self.first_field() == 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    Continue,
    ToSystemCall,
    Step,
    Listen,
    Detach,
}

/// Only `read_memory` may be called by a thread other than the one that seized the process.
///
/// A traced thread can be killed at any moment, so ESRCH is normal from every call.
pub trait Kernel: Sync {
    fn threads(&self, pid: Pid) -> Vec<Tid>;
    /// With `dies_with_tracer`, the process is killed if the caller ends.
    fn seize(&self, tid: Tid, dies_with_tracer: bool) -> nix::Result<()>;
    fn interrupt(&self, tid: Tid) -> nix::Result<()>;
    /// Delivers `signal`, unless that is 0.
    fn resume(&self, how: Resume, tid: Tid, signal: i32) -> nix::Result<()>;
    /// The next status of this thread, or of any thread for -1.
    fn wait(&self, tid: Tid, blocks: bool) -> Option<(Tid, Status)>;
    /// What a thread that has stopped with `Status::Cloned` has made.
    fn new_child(&self, parent: Tid) -> nix::Result<Tid>;
    /// How a thread that has stopped with `Status::Exiting` is going to end.
    fn coming_exit(&self, tid: Tid) -> Option<Exit>;

    fn registers(&self, tid: Tid) -> nix::Result<Registers>;
    fn set_registers(&self, tid: Tid, registers: &Registers) -> nix::Result<()>;
    fn float_registers(&self, tid: Tid) -> nix::Result<FloatRegisters>;
    fn set_float_registers(&self, tid: Tid, registers: &FloatRegisters) -> nix::Result<()>;
    fn extended_registers(&self, tid: Tid) -> nix::Result<ExtendedRegisters>;
    /// They must be whole, as `extended_registers` gave them.
    fn set_extended_registers(&self, tid: Tid, registers: &ExtendedRegisters) -> nix::Result<()>;
    /// That of the last system call that the thread has entered, even if its result has taken the register.
    fn first_argument(&self, tid: Tid) -> Option<u64>;
    fn set_debug_slots(&self, tid: Tid, slots: &DebugSlots) -> nix::Result<()>;
    /// A bit for each slot that has trapped, if the processor says.
    fn triggered_slots(&self, tid: Tid) -> Option<u64>;

    /// The signal that the thread has stopped for.
    fn signal(&self, tid: Tid) -> nix::Result<RawSignal>;
    fn set_signal(&self, tid: Tid, signal: RawSignal) -> nix::Result<()>;
    /// One of the signals that are queued for this thread alone.
    fn pending_signal(&self, tid: Tid, index: u64) -> Option<SignalInfo>;
    fn signal_mask(&self, tid: Tid) -> nix::Result<u64>;
    fn set_signal_mask(&self, tid: Tid, mask: u64) -> nix::Result<()>;
    fn has_handler(&self, tid: Tid, signal: Signal) -> bool;
    fn signal_thread(&self, pid: Pid, tid: Tid, signal: i32) -> nix::Result<()>;
    fn signal_process(&self, pid: Pid, signal: Signal) -> nix::Result<()>;

    /// Ignores page protection.
    fn read_memory(&self, tid: Tid, address: Address, buffer: &mut [u8]) -> Result<(), ReadError>;
    /// Ignores page protection, unless the kernel is hardened against that.
    fn write_memory(&self, tid: Tid, address: Address, bytes: &[u8]) -> std::io::Result<()>;
    /// Writes only where the program itself could. Returns whether it wrote everything.
    fn write_as_program(&self, tid: Tid, address: Address, bytes: &[u8]) -> bool;
    /// Ignores page protection on every kernel. The thread must be stopped.
    fn poke(&self, tid: Tid, address: Address, word: u64) -> nix::Result<()>;
    /// Where the thread keeps the list of the robust mutexes that it holds.
    fn robust_list(&self, tid: Tid) -> Option<Address>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadError {
    /// With the first address that cannot be read.
    Unmapped(Address),
    ThreadEnded,
}
