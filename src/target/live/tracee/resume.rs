//! Moves a process towards what its owner asked for: all threads stopped, or all running.

use super::events::TraceeEvent;
use super::single_step::FAULTS;
use super::threads::{ExclusiveStep, Motion};
use super::{ProcessState, Tracee};
use crate::os::OrLog;
use crate::target::arch::Instruction;
use crate::target::live::kernel::Resume;
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Signal, Tid};

impl Tracee {
    /// Call after each `absorb` and each request, until it returns `None`.
    pub fn advance(&mut self, waiter: &mut Waiter) -> Option<TraceeEvent> {
        while !self.is_stopped() {
            if !self.must_stand_still() {
                self.stopped_tids().into_iter().for_each(|tid| self.resume_thread(tid, waiter));
                if !self.must_stand_still() {
                    break;
                }
            }
            if !self.gather(waiter) {
                break;
            }
            if let Some(trouble) = self.apply_protection(waiter) {
                return Some(TraceeEvent::Trouble(trouble));
            }
            self.stopped_tids().into_iter().for_each(|tid| self.apply_settings(tid));
            if self.watching.is_unapplied() {
                continue;
            }
            // A thread that is to be shown at its fault keeps its exclusive step until it is resumed.
            if self.is_stopping() {
                self.state = ProcessState::Stopped;
                return Some(TraceeEvent::Stopped);
            }
            let busy = self.threads.index().with_exclusive_step.first().copied();
            let exclusive_step = busy.and_then(|tid| Some((tid, self.threads.get_mut(&tid)?.exclusive_step.take()?)));
            if exclusive_step.is_none() && std::mem::take(&mut self.wants_quiet) {
                return Some(TraceeEvent::Quiet);
            }
            if let Some(event) =
                exclusive_step.and_then(|(tid, exclusive_step)| self.do_exclusive_step(tid, exclusive_step, waiter))
            {
                return Some(event);
            }
        }
        None
    }

    fn stopped_tids(&mut self) -> Vec<Tid> {
        self.threads.index().stopped.iter().copied().collect()
    }

    fn must_stand_still(&mut self) -> bool {
        let is_asked = self.is_stopping() || self.wants_quiet || self.watching.is_unapplied();
        let index = self.threads.index();
        let is_any_behind = index.by_settings.first().is_some_and(|&(oldest, _)| oldest != self.settings);
        is_asked || is_any_behind || !index.with_exclusive_step.is_empty()
    }

    /// Brings every thread to a stop outside the kernel. Returns whether they are all there.
    fn gather(&mut self, waiter: &mut Waiter) -> bool {
        self.interrupt_all();
        for tid in self.threads.index().passing.clone() {
            // The parent of a vfork child cannot stop until the child has finished with its memory.
            if self.threads.get(&tid).is_some_and(|thread| thread.is_vfork_child) {
                self.resume_thread(tid, waiter);
            } else {
                self.kernel.interrupt(tid).or_log("interrupt a thread");
                // It stops again before it runs an instruction.
                let arrived_at = self.threads.get(&tid).and_then(|thread| thread.arrived_at);
                self.let_go(tid, Motion::Stopping);
                self.threads.get_mut(&tid).into_iter().for_each(|thread| thread.arrived_at = arrived_at);
            }
        }
        let index = self.threads.index();
        !index.at_rest.is_empty() && index.running.is_empty() && index.stopping.is_empty()
    }

    fn resume_thread(&mut self, tid: Tid, waiter: &mut Waiter) {
        self.find_deadline(tid, waiter);
        self.end_call_for_handler(tid, waiter);
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        let (pc, signal, is_vfork_child) = (thread.registers.pc(), thread.signal, thread.is_vfork_child);
        let is_at_trap = thread.arrived_at == Some(pc) && self.patches.is_planted(pc);
        let may_matter = signal != 0 && (is_at_trap || self.watching.has_protected_pages());
        let exclusive_step = match thread.exclusive_step {
            Some(exclusive_step) => Some(exclusive_step),
            None if may_matter && self.kernel.has_handler(tid, Signal(signal)) => {
                if is_at_trap {
                    thread.suspend_arrival();
                }
                self.watching.has_protected_pages().then_some(ExclusiveStep::EnterHandler)
            }
            // A core file must show a fault where the program has the instruction.
            None if is_at_trap && !FAULTS.contains(&signal) => {
                (!self.pass(tid, pc, waiter)).then_some(ExclusiveStep::Step)
            }
            None => None,
        };
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.exclusive_step = exclusive_step.filter(|_| !is_vfork_child);
        }
        match exclusive_step {
            Some(_) if !is_vfork_child => return,
            // A vfork child's writes are not reported.
            Some(exclusive_step) => _ = self.do_exclusive_step(tid, exclusive_step, waiter),
            None => {}
        }
        self.apply_settings(tid);
        self.ignore_trap_again(tid, waiter);
        self.let_go(tid, Motion::Running);
    }

    /// Gets a thread past the trap at its pc without lifting it, so that no sibling can slip by.
    fn pass(&mut self, tid: Tid, pc: Address, waiter: &mut Waiter) -> bool {
        let copy = self.filters.past_test(pc).or_else(|| self.copies.of(pc));
        let Some(mut registers) = self.threads.get(&tid).map(|thread| thread.registers) else { return true };
        if let Some(copy) = copy {
            registers.set_pc(copy);
        } else {
            let Some(instruction) = Instruction::read(self, pc) else { return false };
            let mut after = registers;
            let is_pushed = |word: Address, sp| self.kernel.write_as_program(tid, sp, &word.0.to_le_bytes());
            match instruction.emulate(&mut *after, self) {
                _ if instruction.atomic_sequence(self).is_some() => return false,
                Some(pushed) if pushed.is_none_or(|word| is_pushed(word, after.sp())) => registers = after,
                _ if instruction.must_be_emulated() => return false,
                _ => {
                    let Some(copy) = self.make_copy(tid, pc, &instruction, waiter) else { return false };
                    registers.set_pc(copy);
                }
            }
        }
        if let Some(thread) = self.threads.get_mut(&tid) {
            (thread.registers, thread.registers_changed) = (registers, true);
        }
        true
    }

    fn let_go(&mut self, tid: Tid, motion: Motion) {
        let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped) else { return };
        thread.flush_registers(self.kernel, tid);
        (thread.motion, thread.arrived_at) = (motion, None);
        if thread.is_group_stopped && motion == Motion::Running {
            if self.kernel.resume(Resume::Listen, tid, 0).is_ok() {
                return;
            }
            // LISTEN works only from the group stop itself, which this brings back.
            self.kernel.interrupt(tid).or_log("interrupt a thread");
        }
        let traces_calls = self.watching.is_active() || thread.needs_calls_traced();
        self.actions.note_delivery(thread.signal);
        (thread.were_calls_traced, thread.has_entered_call) = (traces_calls, traces_calls && thread.is_inside_call);
        let how = if traces_calls { Resume::ToSystemCall } else { Resume::Continue };
        self.kernel.resume(how, tid, std::mem::take(&mut thread.signal)).or_log("resume a thread");
    }
}
