//! Makes a stopped thread call a function, and puts it back as it was.

use super::Tracee;
use super::single_step::FAULTS;
use super::threads::{Motion, Suspended, Thread};
use crate::os::OrLog;
use crate::target::arch::{self, CallFrame, FORGETS_SYSTEM_CALLS, MAX_RELOCATED_LENGTH, Registers, linux};
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Signal, TargetError, Tid};

/// Each of these overwrites the kernel's record of how to go on with an interrupted wait.
const TIMED_WAITS: [i64; 5] =
    [libc::SYS_nanosleep, libc::SYS_clock_nanosleep, libc::SYS_futex, linux::POLL, libc::SYS_rt_sigreturn];
/// glibc sends these to its own threads, and waits for them to be handled.
const LIBRARY_SIGNALS: [i32; 2] = [32, 33];

impl Thread {
    /// Call at each stop.
    pub fn note_resumable_call(&mut self) {
        let number = self.registers.system_call().filter(|&number| number != libc::SYS_restart_syscall);
        if self.registers.resumes_by_record() && number.is_some() {
            self.resumable_call = number;
        }
        if let Some(suspended) = &mut self.suspended {
            suspended.has_lost_restart |= number.is_some_and(|number| TIMED_WAITS.contains(&number));
        }
    }

    /// Whether its call's system calls must be seen, to know if the wait that it was in can still go on.
    pub fn may_lose_restart(&self) -> bool {
        self.suspended.as_ref().is_some_and(|it| it.thread.registers.resumes_by_record() && !it.has_lost_restart)
    }
}

impl Tracee {
    /// Signals that are no faults wait until the call is over, so that the program's own wait still sees them.
    pub fn begin_call(
        &mut self,
        tid: Tid,
        frame: &CallFrame,
        [top, returns_to]: [Address; 2],
        waiter: &mut Waiter,
    ) -> Result<(), TargetError> {
        let lost = |_| TargetError::NoRegisters;
        // Any call of hpd's own takes the restart over, and leaves the thread where it can be sent elsewhere.
        if FORGETS_SYSTEM_CALLS && self.stopped(tid)?.registers.interrupted_call().is_some() {
            self.inject(tid, libc::SYS_getpid, [0; 6], waiter);
        }
        let (mut registers, has_signal) = self.stopped(tid).map(|thread| (thread.registers, thread.signal != 0))?;
        let (saved_floats, mask) =
            (self.kernel.float_registers(tid).map_err(lost)?, self.kernel.signal_mask(tid).map_err(lost)?);
        let (extended, mut floats) = (self.kernel.extended_registers(tid).ok(), saved_floats);
        let signal = has_signal.then(|| self.kernel.signal(tid).ok()).flatten();
        let stack = frame.enter(top, returns_to, &mut registers, &mut floats);
        self.write_stack(tid, registers.sp(), &stack)?;
        self.kernel.set_float_registers(tid, &floats).map_err(lost)?;
        let needed: u64 = FAULTS.iter().chain(&LIBRARY_SIGNALS).map(|&signal| Signal(signal).bit()).sum();
        self.kernel.set_signal_mask(tid, !needed).map_err(lost)?;
        waiter.cancel_interrupt(tid);
        let thread = self.threads.get_mut(&tid).ok_or(TargetError::NoRegisters)?;
        let calling = Thread {
            motion: Motion::Stopped,
            registers,
            registers_changed: true,
            signal_mask: Some(!needed),
            settings: thread.settings,
            is_kept: thread.is_kept,
            ..Thread::default()
        };
        let before = std::mem::replace(thread, calling);
        thread.suspended = Some(Box::new(Suspended {
            thread: before,
            floats: saved_floats,
            extended,
            mask,
            signal,
            has_lost_restart: false,
        }));
        Ok(())
    }

    /// The thread must be stopped. Whatever signal the call has raised is dropped.
    pub fn end_call(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<()> {
        let thread = self.threads.get_mut(&tid)?;
        let Suspended { thread: mut before, floats, extended, mask, signal, has_lost_restart } =
            *thread.suspended.take()?;
        let had_pages_open = thread.has_pages_open;
        thread.signal = 0;
        // Only from the stop for a signal can the thread be given its own signal again.
        if signal.is_some() {
            self.inject(tid, libc::SYS_getpid, [0; 6], waiter);
        }
        if had_pages_open {
            self.close_pages(tid, waiter);
        }
        waiter.cancel_interrupt(tid);
        // The wait starts again, so it may end late, but never early.
        if let Some(number) = before.resumable_call.filter(|_| has_lost_restart && before.registers.resumes_by_record())
        {
            before.registers.restart_as(number);
        }
        let thread = self.threads.get_mut(&tid)?;
        let (motion, settings, is_kept) = (thread.motion, thread.settings, thread.is_kept);
        let must_ignore_trap = before.must_ignore_trap || thread.must_ignore_trap;
        *thread = Thread { motion, settings, is_kept, must_ignore_trap, registers_changed: false, ..before };
        self.kernel.set_registers(tid, &thread.registers).or_log("put the registers back");
        let restored = extended
            .and_then(|it| self.kernel.set_extended_registers(tid, &it).or_log("put the vector registers back"));
        restored
            .or_else(|| self.kernel.set_float_registers(tid, &floats).or_log("put the floating-point registers back"));
        self.kernel.set_signal_mask(tid, mask).or_log("put the signal mask back");
        self.kernel.set_signal(tid, signal?).or_log("put a signal back")
    }

    /// Changes the general registers of a thread that stands in a call of the user's.
    pub fn steer_call(&mut self, tid: Tid, steer: impl FnOnce(&mut Registers)) {
        if let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.suspended.is_some()) {
            steer(&mut thread.registers);
            (thread.registers_changed, thread.arrived_at) = (true, None);
        }
    }

    /// Writes below the stack pointer. A guard page is respected, and the main thread's stack grows.
    pub fn write_stack(&self, tid: Tid, address: Address, bytes: &[u8]) -> Result<(), TargetError> {
        let may_force = tid == self.pid.main_thread() || self.watching.touches(address.0, bytes.len() as u64);
        match self.kernel.write_as_program(tid, address, bytes) {
            true => Ok(()),
            false if may_force => self.write_patched(address, bytes),
            false => Err(TargetError::Unwritable(address)),
        }
    }

    /// Sends a stopped thread through `arch::diversion` code, from which it comes back by itself.
    pub fn divert(&mut self, tid: Tid, diversion: Address, waiter: &mut Waiter) -> Option<()> {
        let back = self.stopped(tid).ok()?.registers.pc();
        let start = self.reserve(tid, back, MAX_RELOCATED_LENGTH, waiter)?;
        self.write_patched(start, &arch::call_and_jump(start, diversion, back)?).ok()?;
        let thread = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped)?;
        thread.arrived_at = None;
        thread.move_to(start);
        Some(())
    }

    /// Puts constant bytes in the process for good, even beyond a detach. Equal ones are shared.
    pub fn keep_literal(&mut self, tid: Tid, bytes: &[u8], near: Address, waiter: &mut Waiter) -> Option<Address> {
        if let Some(&known) = self.literals.get(bytes) {
            return Some(known);
        }
        let address = self.reserve(tid, near, bytes.len() as u64, waiter)?;
        self.write_patched(address, bytes).ok()?;
        self.copies.may_be_returned_to = true;
        self.literals.insert(bytes.to_vec(), address);
        Some(address)
    }
}
