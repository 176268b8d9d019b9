//! Makes one thread run one instruction: the program's own, or a system call of hpd's.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Tracee;
use super::events::TraceeEvent;
use super::threads::{ExclusiveStep, Motion};
use crate::os::OrLog;
use crate::os::page_size;
use crate::target::arch::{
    Access, CODE_ALIGNMENT, FORGETS_SYSTEM_CALLS, Flow, Instruction, PC_AFTER_TRAP, RED_ZONE, SYSTEM_CALL, TRAP,
    TRAP_CODE, WIDEST_STORE,
};
use crate::target::live::kernel::Resume;
use crate::target::live::status::Status;
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Signal, Target, Tid};

/// The kernel resets the handler of a fault that is blocked, so hpd never blocks these.
pub(super) const FAULTS: [i32; 6] =
    [libc::SIGTRAP, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSYS];

/// How a system call of hpd's is run.
#[derive(Clone, Copy)]
pub(super) enum Injection {
    /// The thread ends up where the kernel can deliver a signal, or start an interrupted call again.
    Step,
    /// It cannot do either then, but no SIGTRAP has been raised.
    NoTrap,
}

impl Tracee {
    /// Every other thread must be stopped.
    pub(super) fn do_exclusive_step(
        &mut self,
        tid: Tid,
        exclusive_step: ExclusiveStep,
        waiter: &mut Waiter,
    ) -> Option<TraceeEvent> {
        let written = self.watching.is_active().then(|| self.may_write(tid, exclusive_step));
        let mut read = Vec::new();
        self.open_pages(tid, waiter);
        match exclusive_step {
            ExclusiveStep::Step | ExclusiveStep::Write(_) => _ = self.step_in_place(tid, waiter),
            // If the step is cut short, the instruction traps again.
            ExclusiveStep::Watched(slots) => {
                if self.step_in_place(tid, waiter) {
                    read = self.watching.slots_of(tid).triggered(slots, Access::ReadOrWrite);
                }
            }
            ExclusiveStep::StepMasked => {
                self.mask_traps(tid, true);
                self.step_in_place(tid, waiter);
                self.mask_traps(tid, false);
            }
            ExclusiveStep::Unprotected { address, stays_open } => {
                self.step_unprotected(tid, address, stays_open, waiter)
            }
            ExclusiveStep::EnterHandler => {
                let signal = self.threads.get_mut(&tid).map_or(0, |thread| std::mem::take(&mut thread.signal));
                self.actions.note_delivery(signal);
                self.run_briefly(tid, Resume::Step, signal, waiter);
                // The call that it held them open for is over, or will start from its beginning.
                if self.threads.get_mut(&tid).is_some_and(|thread| std::mem::take(&mut thread.has_pages_open)) {
                    self.close_pages(tid, waiter);
                }
            }
        }
        self.close_pages(tid, waiter);
        written.map(|ranges| TraceeEvent::Accessed { tid, written: ranges, read })
    }

    fn step_unprotected(&mut self, tid: Tid, address: Address, stays_open: bool, waiter: &mut Waiter) {
        const GUARD_REMOVE: i32 = 103;
        // Another thread may have had the page opened for good since the fault.
        let mut byte = [0];
        if self.read_patched(address, &mut byte).is_ok() && self.kernel.write_as_program(tid, address, &byte) {
            return;
        }
        let on_page = |setting: i32| [address.page().0, page_size(), setting as u64, 0, 0, 0];
        self.inject(tid, libc::SYS_madvise, on_page(GUARD_REMOVE), waiter);
        self.inject(tid, libc::SYS_mprotect, on_page(libc::PROT_READ | libc::PROT_WRITE), waiter);
        if !stays_open {
            self.step_in_place(tid, waiter);
            self.inject(tid, libc::SYS_mprotect, on_page(libc::PROT_NONE), waiter);
        }
    }

    /// The watched memory that an exclusive step can change, so that the owner need not compare it all.
    fn may_write(&self, tid: Tid, exclusive_step: ExclusiveStep) -> Vec<Range<Address>> {
        let instruction = || Instruction::read(self, self.threads.get(&tid)?.registers.pc());
        let only_reads = |it: Instruction| {
            let accesses =
                self.threads.get(&tid).map(|thread| it.memory_accesses(&*thread.registers)).unwrap_or_default();
            accesses.iter().map(|access| access.is_write).max() == Some(false) && it.atomic_sequence(self).is_none()
        };
        match exclusive_step {
            ExclusiveStep::Write(Address(fault)) if instruction().is_some_and(|it| it.writes_one_place()) => {
                let near = Address(fault.saturating_sub(WIDEST_STORE))..Address(fault.saturating_add(WIDEST_STORE));
                // Their traps are lost in the step.
                let in_registers = self.watching.slots_of(tid).triggered(u64::MAX, Access::Write);
                in_registers.into_iter().chain([near]).collect()
            }
            ExclusiveStep::Watched(_) if instruction().is_some_and(only_reads) => Vec::new(),
            ExclusiveStep::Watched(_) if !self.watching.has_protected_pages() => {
                self.watching.slots_of(tid).triggered(u64::MAX, Access::Write)
            }
            _ => vec![Address(0)..Address(u64::MAX)],
        }
    }

    /// Returns whether the instruction has run. An atomic sequence counts as one.
    fn step_in_place(&mut self, tid: Tid, waiter: &mut Waiter) -> bool {
        let Some(pc) = self.threads.get(&tid).map(|thread| thread.registers.pc()) else { return false };
        let instruction = Instruction::read(self, pc);
        let sequence = instruction.and_then(|instruction| instruction.atomic_sequence(self));
        let code = sequence.as_ref().map_or(pc.span(1), |sequence| sequence.start..sequence.end);
        self.unfilter(code.clone());
        let lifted: Vec<_> =
            self.patches.planted_in(code).flat_map(|at| Some((at, self.patches.original(at)?))).collect();
        for (address, original) in &lifted {
            self.write_patched(*address, original).or_log("lift a trap for one step");
        }
        let mut has_run = false;
        self.unwatched(tid, |this| {
            has_run = match (sequence, instruction.map(|instruction| (instruction.flow(), instruction.next()))) {
                (Some(sequence), _) => {
                    this.threads.get_mut(&tid).into_iter().for_each(|thread| thread.move_to(sequence.start));
                    this.run_to(tid, &sequence.exits, waiter)
                }
                // It may block, so stop at its entry.
                (_, Some((Flow::SystemCall, _))) => this.run_undisturbed(tid, Resume::ToSystemCall, waiter),
                // A trap after it, unlike a single step, finishes a repeated instruction and leaves no trace in the flags.
                (_, Some((Flow::Next, next))) => this.run_to(tid, &[next], waiter),
                _ => this.run_undisturbed(tid, Resume::Step, waiter),
            }
        });
        for (address, _) in lifted {
            self.write_patched(address, &TRAP).or_log("put a trap back");
        }
        has_run
    }

    /// Until it comes to one of `places`. Returns whether it has.
    fn run_to(&mut self, tid: Tid, places: &[Address], waiter: &mut Waiter) -> bool {
        let new: Vec<_> = places.iter().copied().filter(|&place| !self.patches.is_planted(place)).collect();
        let how = if places.iter().all(|&place| self.plant(place).is_ok()) { Resume::Continue } else { Resume::Step };
        let has_stopped = self.run_undisturbed(tid, how, waiter);
        let is_at_trap =
            || self.kernel.signal(tid).ok().and_then(|it| it.info()).is_some_and(|it| it.code == TRAP_CODE);
        if let Some(thread) =
            self.threads.get_mut(&tid).filter(|_| has_stopped && how == Resume::Continue && is_at_trap())
        {
            match thread.registers.pc().plus(-PC_AFTER_TRAP) {
                trap if places.contains(&trap) => thread.move_to(trap),
                // The instruction was the program's own trap.
                _ => self.hand_back(tid, Status::Signal(libc::SIGTRAP), waiter),
            }
        }
        new.into_iter().for_each(|place| self.lift(place));
        has_stopped
    }

    /// Other signals wait in the kernel's queue meanwhile, so none is lost or reordered.
    pub(super) fn run_undisturbed(&mut self, tid: Tid, how: Resume, waiter: &mut Waiter) -> bool {
        let Ok(mask) = self.kernel.signal_mask(tid) else { return false };
        let others = !FAULTS.iter().map(|&fault| Signal(fault).bit()).sum::<u64>();
        self.kernel.set_signal_mask(tid, (mask | others) & !Signal(libc::SIGTRAP).bit()).or_log("set a signal mask");
        let done = self.run_briefly(tid, how, 0, waiter);
        self.kernel.set_signal_mask(tid, mask).or_log("set a signal mask");
        done
    }

    /// Resumes and waits for the trap that must follow. Anything else is handed back to the owner.
    fn run_briefly(&mut self, tid: Tid, how: Resume, mut signal: i32, waiter: &mut Waiter) -> bool {
        let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped) else {
            return false;
        };
        thread.flush_registers(self.kernel, tid);
        let mut owed = BTreeSet::new();
        let is_trap = || self.kernel.signal(tid).is_ok_and(|signal| signal.is_from_kernel());
        let start = thread.registers.pc();
        let is_unmoved = || self.kernel.registers(tid).is_ok_and(|registers| registers.pc() == start);
        let status = loop {
            self.kernel.resume(how, tid, std::mem::take(&mut signal)).or_log("resume a thread");
            match waiter.block_on(tid) {
                Some(Status::Paused) => thread.is_group_stopped = false,
                Some(Status::GroupStop) => thread.is_group_stopped = true,
                // These cannot be blocked meanwhile, so they are sent again below.
                Some(Status::Signal(libc::SIGSTOP)) => owed.extend([libc::SIGSTOP]),
                Some(Status::Signal(libc::SIGTRAP)) if !is_trap() && is_unmoved() => owed.extend([libc::SIGTRAP]),
                other => break other,
            }
        };
        for signal in owed {
            self.kernel.signal_thread(self.pid, tid, signal).or_log("send a signal again");
        }
        match (status, self.kernel.registers(tid)) {
            (Some(status @ (Status::Signal(libc::SIGTRAP) | Status::SystemCall)), Ok(registers)) if is_trap() => {
                (thread.registers, thread.is_inside_call) = (registers, status == Status::SystemCall);
                (thread.arrived_at, thread.has_hidden_register) = (None, FORGETS_SYSTEM_CALLS && thread.is_inside_call);
                return true;
            }
            (Some(status), _) => self.hand_back(tid, status, waiter),
            (None, _) => thread.motion = Motion::Stopping,
        }
        false
    }

    fn hand_back(&mut self, tid: Tid, status: Status, waiter: &mut Waiter) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.motion = Motion::Stopping;
        }
        waiter.defer(tid, status);
    }

    /// Has a stopped thread make a system call, and puts it back as it was. Other threads may run.
    pub(super) fn inject(&mut self, tid: Tid, call: i64, arguments: [u64; 6], waiter: &mut Waiter) -> Option<u64> {
        self.inject_by(tid, (call, Injection::Step), arguments, waiter)
    }

    fn inject_by(
        &mut self,
        tid: Tid,
        (call, how): (i64, Injection),
        arguments: [u64; 6],
        waiter: &mut Waiter,
    ) -> Option<u64> {
        let instruction = self.system_call_instruction()?;
        self.threads.get(&tid).filter(|thread| thread.motion == Motion::Stopped && !thread.is_inside_call)?;
        let signal = self.kernel.signal(tid).ok();
        let vectors = FORGETS_SYSTEM_CALLS.then(|| self.kernel.extended_registers(tid).ok()).flatten();
        self.take_over_restart(tid, waiter);
        let thread = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped)?;
        let (mut saved, arrived_at) = (thread.registers, thread.arrived_at);
        thread.registers.prepare_system_call(instruction, call, arguments);
        thread.registers_changed = true;
        let done = match how {
            Injection::Step => self.run_undisturbed(tid, Resume::Step, waiter),
            // To its entry, and to its exit.
            Injection::NoTrap => (0..2).all(|_| self.run_undisturbed(tid, Resume::ToSystemCall, waiter)),
        };
        let thread = self.threads.get_mut(&tid)?;
        thread.is_inside_call = false;
        let result = thread.registers.system_call_result();
        if let Some(now) =
            (FORGETS_SYSTEM_CALLS && matches!(how, Injection::Step)).then(|| self.kernel.registers(tid).ok()).flatten()
        {
            saved.recover_hidden(&*now);
        }
        if let Some(vectors) = vectors.filter(|vectors| vectors.are_lost_in_system_call()) {
            self.kernel.set_extended_registers(tid, &vectors).or_log("put the vector registers back");
        }
        (thread.registers, thread.arrived_at) = (saved, arrived_at);
        self.kernel.set_registers(tid, &saved).or_log("set registers");
        if let Some(signal) = signal.filter(|_| done && thread.signal != 0) {
            self.kernel.set_signal(tid, signal).or_log("put a signal back");
        }
        (done && !(-4095..0).contains(&result)).then_some(result as u64)
    }

    /// The same, for a call that reads or fills `words`. They lie in the unused part of the thread's stack, at the
    /// address that `arguments` is given. Returns them as the call has left them.
    pub(super) fn inject_with_words<const N: usize>(
        &mut self,
        tid: Tid,
        call: (i64, Injection),
        mut words: [u64; N],
        arguments: impl FnOnce(u64) -> [u64; 6],
        waiter: &mut Waiter,
    ) -> Option<[u64; N]> {
        let (sp, size) = (self.threads.get(&tid)?.registers.sp(), size_of_val(&words));
        let place = Address(sp.plus(-RED_ZONE - size as i64).0 & !7);
        let is_protected = self.watching.touches(place.0, size as u64);
        if is_protected {
            self.open_pages(tid, waiter);
        }
        let is_written = self.kernel.write_as_program(tid, place, bytemuck::cast_slice(&words));
        let result = is_written.then(|| self.inject_by(tid, call, arguments(place.0), waiter)).flatten();
        if is_protected {
            self.close_pages(tid, waiter);
        }
        result.and(self.read(place, bytemuck::cast_slice_mut(&mut words)).ok()).map(|()| words)
    }

    /// Borrows an instruction that is there already: planting one would disturb running threads.
    fn system_call_instruction(&mut self) -> Option<Address> {
        let is_free = |address: &Address| {
            address.0.is_multiple_of(CODE_ALIGNMENT)
                && self.patches.planted_in(address.span(SYSTEM_CALL.len())).next().is_none()
        };
        self.borrowed_system_call =
            self.borrowed_system_call.filter(is_free).or_else(|| self.find_system_call(is_free));
        self.borrowed_system_call
    }

    fn find_system_call(&self, is_free: impl Fn(&Address) -> bool) -> Option<Address> {
        let modules = self.modules();
        [modules.named("[vdso]"), modules.named("ld-"), modules.executable()].into_iter().flatten().find_map(|mapped| {
            let (start, code) = mapped.file.module()?.code()?;
            let found = code.windows(SYSTEM_CALL.len()).enumerate().filter(|(_, bytes)| *bytes == SYSTEM_CALL);
            let mut addresses = found.map(|(offset, _)| mapped.to_loaded(start).plus(offset as i64));
            addresses.find(&is_free)
        })
    }
}
