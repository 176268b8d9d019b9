//! Turns wait statuses into events, and deals with those that only concern ptrace itself.

use super::events::TraceeEvent;
use super::signal_state::Actions;
use super::threads::{ExclusiveStep, Motion};
use super::{ProcessState, Tracee};
use crate::os::OrLog;
use crate::target::arch::{FORGETS_SYSTEM_CALLS, Instruction, PC_AFTER_TRAP, TRAP_CODE, WATCHES_TRAP_EARLY};
use crate::target::live::kernel::Resume;
use crate::target::live::status::Status;
use crate::target::live::waiter::Waiter;
use crate::target::{Address, SignalInfo, Tid};

impl Tracee {
    pub fn absorb(&mut self, tid: Tid, status: Status, waiter: &mut Waiter) -> Option<TraceeEvent> {
        if matches!(status, Status::Ended(_) | Status::Exiting) {
            waiter.cancel_interrupt(tid);
            self.readers.cancel();
        }
        match status {
            Status::Ended(exit) if tid == self.pid.main_thread() => return Some(TraceeEvent::Exited(exit)),
            Status::Ended(_) | Status::Exiting => return self.thread_ended(tid, status),
            Status::Exec if tid == self.pid.main_thread() => self.forget_program(),
            _ => {}
        }
        let thread = self.threads.get_mut(&tid)?;
        let before = thread.registers;
        // If this fails the thread was killed, and its exit is on the way.
        thread.registers = self.kernel.registers(tid).inspect_err(|_| thread.motion = Motion::Stopping).ok()?;
        thread.motion = Motion::Stopped;
        thread.is_inside_call = matches!(status, Status::Cloned | Status::Exec);
        thread.has_hidden_register = FORGETS_SYSTEM_CALLS && status == Status::SystemCall;
        thread.registers_changed = false;
        self.recall_system_call(tid, status, &before);
        let thread = self.threads.get_mut(&tid)?;
        thread.note_resumable_call();
        thread.signal_mask = thread.signal_mask.or_else(|| self.kernel.signal_mask(tid).ok());
        if matches!(status, Status::Paused | Status::Signal(_) | Status::SystemCall) {
            self.undo_interruption(tid, waiter);
        }
        let thread = self.threads.get_mut(&tid)?;
        match status {
            Status::Exec if thread.is_vfork_child => Some(self.vfork_child_left(tid.as_process())),
            Status::Exec => Some(TraceeEvent::Exec),
            Status::Cloned => self.cloned(tid, waiter),
            Status::SystemCall => self.system_call_stop(tid, waiter),
            Status::Signal(signal) => self.signalled(tid, signal, waiter),
            _ => {
                thread.is_group_stopped = status == Status::GroupStop;
                self.collect_pending_trap(tid);
                self.back_out_of_test(tid);
                None
            }
        }
    }

    fn thread_ended(&mut self, tid: Tid, status: Status) -> Option<TraceeEvent> {
        // The main thread is not reported again until all the others have ended, so forget it now.
        if status == Status::Exiting {
            let is_last = self.tids().all(|other| other == tid);
            self.is_leaving = is_last && self.kernel.coming_exit(tid).is_some_and(|exit| !exit.may_be_from_launcher());
            self.note_end_of_kept(tid);
            self.kernel.resume(Resume::Continue, tid, 0).or_log("resume a thread");
        }
        let thread = self.threads.remove(&tid)?;
        self.kept.remove(&tid);
        if thread.has_pages_open {
            self.close_pages_after_exit(tid);
        }
        Some(TraceeEvent::ThreadEnded(tid))
    }

    /// Unless `exiting` has asked to end alone, the kernel is ending the kept threads too, so they are not at rest.
    fn note_end_of_kept(&mut self, exiting: Tid) {
        let ends_alone = || self.kernel.registers(exiting).is_ok_and(|it| it.system_call() == Some(libc::SYS_exit));
        let is_own = self.threads.get(&exiting).is_some_and(|thread| !thread.is_vfork_child);
        if !self.kept.is_empty() && is_own && !ends_alone() {
            for tid in &self.kept {
                self.threads.get_mut(tid).into_iter().for_each(|thread| thread.motion = Motion::Stopping);
            }
        }
    }

    /// Whichever thread called exec now has the main thread's id, and the others are gone.
    fn forget_program(&mut self) {
        let state = if self.state == ProcessState::Running { ProcessState::Running } else { ProcessState::Stopping };
        let wanted_traps = self.wanted_traps;
        *self = Self { state, actions: Actions::inherited(self.pid), ..Self::new(self.kernel, self.pid) };
        self.set_float_traps(wanted_traps);
    }

    /// An interrupt is reported before a trap that the thread has already taken. Left pending, that trap
    /// would show a pc in mid-instruction, and kill the process after a detach.
    fn collect_pending_trap(&mut self, tid: Tid) {
        let is_ours =
            |info: SignalInfo| info.code > 0 && [libc::SIGTRAP, libc::SIGSEGV, libc::SIGFPE].contains(&info.signal.0);
        let may_have_one = self.patches.were_ever_made() || self.settings > 0;
        // A trap that the thread blocks was not raised by an instruction, and would never be reported.
        let is_due = |info: SignalInfo| {
            is_ours(info) && self.kernel.signal_mask(tid).is_ok_and(|mask| mask & info.signal.bit() == 0)
        };
        if may_have_one
            && (0..).map_while(|index| self.kernel.pending_signal(tid, index)).any(is_due)
            && let Some(thread) = self.threads.get_mut(&tid)
        {
            thread.flush_registers(self.kernel, tid);
            self.kernel.resume(Resume::Continue, tid, 0).or_log("resume a thread");
            thread.motion = Motion::Stopping;
        }
    }

    fn signalled(&mut self, tid: Tid, signal: i32, waiter: &mut Waiter) -> Option<TraceeEvent> {
        let info = self.kernel.signal(tid).ok()?.info()?;
        let is_merged = signal == libc::SIGTRAP && info.code <= 0 && self.was_trap_signal_blocked(tid);
        let cause = if is_merged { SignalInfo { code: TRAP_CODE, ..info } } else { info };
        if let Some(event) = self.own_signal(tid, cause) {
            self.undo_forced_signal(tid, info.signal, waiter);
            if is_merged {
                self.kernel.signal_thread(self.pid, tid, signal).or_log("send a signal again");
            }
            return event;
        }
        if signal == libc::SIGTRAP && info.code <= 0 && self.actions.is_ignored(signal) {
            return None;
        }
        if info.is_floating_point_trap() && self.must_repeat_nan_trap(tid) == Some(true) {
            self.undo_forced_signal(tid, info.signal, waiter);
            return None;
        }
        // The kernel must read a handler's frame when that returns, and a core file must have every page.
        self.unguard();
        let thread = self.threads.get_mut(&tid)?;
        thread.signal = signal;
        (!thread.is_vfork_child).then_some(TraceeEvent::Signal(tid, info))
    }

    fn watch_trapped(&mut self, tid: Tid) -> Option<TraceeEvent> {
        if !WATCHES_TRAP_EARLY {
            return Some(self.accessed(tid, self.kernel.triggered_slots(tid).unwrap_or(0)));
        }
        let (registers, reported) = (self.threads.get(&tid)?.registers, self.kernel.signal(tid).ok()?.address());
        let accesses = Instruction::read(self, registers.pc()).map(|it| it.memory_accesses(&*registers));
        let slots = self.watching.slots_of(tid).touched_by(reported, &accesses.unwrap_or_default());
        self.threads.get_mut(&tid)?.exclusive_step = Some(ExclusiveStep::Watched(slots));
        None
    }

    /// `None` if the signal is the program's, and not caused by hpd.
    fn own_signal(&mut self, tid: Tid, info: SignalInfo) -> Option<Option<TraceeEvent>> {
        let is_trap = info.signal.0 == libc::SIGTRAP;
        // A filter's test that traps or faults leaves the decision to the owner.
        let site = self.back_out_of_test(tid).filter(|_| info.is_fault() || is_trap && info.code > 0);
        let thread = self.threads.get_mut(&tid)?;
        let pc = thread.registers.pc();
        let is_planted_trap = is_trap && info.code == TRAP_CODE && self.patches.explain_trap(pc.plus(-PC_AFTER_TRAP));
        if let Some(site) = site.or(is_planted_trap.then(|| pc.plus(-PC_AFTER_TRAP))) {
            thread.move_to(site);
            thread.arrived_at = Some(site);
            return Some(
                (self.patches.is_planted(site) && !thread.is_vfork_child).then_some(TraceeEvent::Trap(tid, site)),
            );
        }
        if is_trap && info.code == libc::TRAP_HWBKPT {
            return Some(self.watch_trapped(tid));
        }
        let real = self.copies.real_pc(pc);
        if real != pc && info.is_fault() {
            // Handlers and core files must see the instruction where the program has it.
            thread.move_to(real);
            thread.arrived_at = Some(real);
            self.unfilter(real..real.plus(1));
        } else if real != pc {
            self.copies.may_be_returned_to = true;
        }
        let address = info.address.map(Address).filter(|_| info.signal.0 == libc::SIGSEGV)?;
        let thread = self.threads.get_mut(&tid).filter(|_| self.watching.is_protected(address))?;
        thread.exclusive_step = Some(ExclusiveStep::Write(address));
        Some((!thread.is_vfork_child && !self.watching.guards.is_empty()).then_some(TraceeEvent::Guarded(tid)))
    }
}
