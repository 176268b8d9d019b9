//! Moves a process towards what its owner asked for: all threads stopped, or all running.

use nix::sys::ptrace;
use nix::unistd::Pid;

use super::events::Event;
use super::sys::{self, Resume};
use super::tracee::{Chore, Motion, Tracee};
use super::waiter::Waiter;
use crate::target::arch::Instruction;
use crate::target::{Address, Signal, Tid, procfs};

impl Tracee {
    /// Call after each `absorb` and each request, until it returns `None`.
    pub fn advance(&mut self, waiter: &mut Waiter) -> Option<Event> {
        while !self.has_reported_stop {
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
                return Some(Event::Trouble(trouble));
            }
            self.stopped_tids().into_iter().for_each(|tid| self.apply_settings(tid));
            if self.watching.is_unapplied() {
                continue;
            }
            // A thread that is to be shown at its fault keeps its chore until it is resumed.
            if self.wants_stop {
                self.has_reported_stop = true;
                return Some(Event::Stopped);
            }
            let chore = self.threads.iter_mut().find_map(|(&tid, thread)| Some((tid, thread.chore.take()?)));
            if chore.is_none() && std::mem::take(&mut self.wants_quiet) {
                return Some(Event::Quiet);
            }
            if let Some(event) = chore.and_then(|(tid, chore)| self.do_chore(tid, chore, waiter)) {
                return Some(event);
            }
        }
        None
    }

    fn stopped_tids(&self) -> Vec<Tid> {
        self.threads.iter().filter(|(_, thread)| thread.motion == Motion::Stopped).map(|(&tid, _)| tid).collect()
    }

    fn must_stand_still(&self) -> bool {
        let is_behind =
            |thread: &super::tracee::Thread| thread.motion == Motion::Running && thread.settings != self.settings;
        let holds_up =
            |thread: &super::tracee::Thread| !thread.is_guest && (thread.chore.is_some() || is_behind(thread));
        self.wants_stop || self.wants_quiet || self.watching.is_unapplied() || self.threads.values().any(holds_up)
    }

    /// Brings every thread to a stop outside the kernel. Returns whether they are all there.
    fn gather(&mut self, waiter: &mut Waiter) -> bool {
        self.interrupt_all();
        for tid in self.stopped_tids() {
            let Some(thread) = self.threads.get(&tid) else { continue };
            // The parent of a vfork child cannot stop until the child has finished with its memory.
            if thread.is_guest {
                self.resume_thread(tid, waiter);
            } else if thread.is_inside_call {
                _ = ptrace::interrupt(Pid::from_raw(tid));
                self.let_go(tid, Motion::Stopping);
            }
        }
        let mut own = self.threads.values().filter(|thread| !thread.is_guest).peekable();
        own.peek().is_some() && own.all(|thread| thread.motion == Motion::Stopped)
    }

    fn resume_thread(&mut self, tid: Tid, waiter: &mut Waiter) {
        let Some(thread) = self.threads.get(&tid) else { return };
        let (pc, signal, is_guest) = (thread.registers.pc(), thread.signal, thread.is_guest);
        let chore = match thread.chore {
            Some(chore) => Some(chore),
            None if signal != 0 => {
                let needs_open_stack = self.watching.has_protected_pages() && procfs::has_handler(tid, Signal(signal));
                needs_open_stack.then_some(Chore::EnterHandler)
            }
            None if thread.arrived_at == Some(pc) && self.patches.is_planted(pc) => {
                (!self.pass(tid, pc, waiter)).then_some(Chore::Step)
            }
            None => None,
        };
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.chore = chore.filter(|_| !is_guest);
        }
        match chore {
            Some(_) if !is_guest => return,
            Some(chore) => _ = self.do_chore(tid, chore, waiter),
            None => {}
        }
        self.apply_settings(tid);
        self.let_go(tid, Motion::Running);
    }

    /// Gets a thread past the trap at its pc without lifting it, so that no sibling can slip by.
    fn pass(&mut self, tid: Tid, pc: Address, waiter: &mut Waiter) -> bool {
        let copy = self.filters.past_test(pc).or_else(|| self.copies.of(pc));
        let mut registers = self.threads[&tid].registers;
        if let Some(copy) = copy {
            registers.set_pc(copy);
        } else {
            let Some(instruction) = Instruction::read(self, pc) else { return false };
            match instruction.emulate(&registers, self) {
                Some(effect)
                    if effect.pushed.is_none_or(|word| {
                        self.write_as_program(tid, effect.registers.sp(), &word.0.to_le_bytes())
                    }) =>
                {
                    registers = effect.registers;
                }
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
        let traces_calls = self.watching.is_active();
        let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped) else { return };
        thread.flush_registers(tid);
        (thread.motion, thread.arrived_at) = (motion, None);
        if thread.is_group_stopped && motion == Motion::Running {
            if sys::resume(Resume::Listen, tid, 0).is_ok() {
                return;
            }
            // LISTEN works only from the group stop itself, which this brings back.
            _ = ptrace::interrupt(Pid::from_raw(tid));
        }
        thread.has_entered_call = traces_calls && thread.is_inside_call;
        let how = if traces_calls { Resume::ToSystemCall } else { Resume::Continue };
        _ = sys::resume(how, tid, std::mem::take(&mut thread.signal));
    }
}
