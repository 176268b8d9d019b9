//! New threads and child processes.

use super::Tracee;
use super::events::TraceeEvent;
use super::threads::{Motion, Thread};
use crate::target::arch::linux;
use crate::target::live::status::Status;
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Pid, Target, Tid};

impl Tracee {
    pub(super) fn cloned(&mut self, parent: Tid, waiter: &mut Waiter) -> Option<TraceeEvent> {
        let child = self.kernel.new_child(parent).ok()?;
        let maker = self.threads.get(&parent)?;
        let first_argument = maker.registers.system_call_arguments()[0];
        let flags = match maker.registers.system_call()? {
            libc::SYS_clone => first_argument,
            libc::SYS_clone3 => self.read_word(Address(first_argument)).unwrap_or(0),
            linux::VFORK => libc::CLONE_VM as u64,
            _ => 0,
        };
        if flags & libc::CLONE_VM as u64 == 0 {
            return self.forked(child.as_process(), waiter);
        }
        // Lifting the traps for a vfork child would let the parent's other threads slip past them.
        let is_vfork_child = maker.is_vfork_child || flags & libc::CLONE_THREAD as u64 == 0;
        // The C library blocks everything round the call, and then gives the child what its parent had.
        let born =
            Thread { motion: Motion::Stopping, is_vfork_child, signal_mask: maker.signal_mask, ..Thread::default() };
        if self.threads.get(&child).is_none() {
            self.threads.insert(child, born);
        }
        waiter.unpark(child);
        Some(if is_vfork_child {
            TraceeEvent::VforkChildBorn(child)
        } else {
            TraceeEvent::ThreadBorn { parent, child }
        })
    }

    /// A fork copies our traps and page protection; takes them out again.
    fn forked(&self, pid: Pid, waiter: &mut Waiter) -> Option<TraceeEvent> {
        let status = waiter.block_on(pid.main_thread())?;
        if !matches!(status, Status::Paused | Status::GroupStop) {
            waiter.stray(pid.main_thread(), status);
            return None;
        }
        let mut child = self.child_at_birth(pid, Thread::default());
        self.unfilter_child(&child);
        self.patches.ever_made().for_each(|(address, original)| child.restore(address, original));
        (child.copies, child.actions) = (self.copies.clone(), self.actions.clone());
        child.watching.inherit_protection(&self.watching);
        child.apply_protection(waiter);
        (child.unmasked_traps, child.settings) = (self.unmasked_traps, u32::from(self.unmasked_traps != 0));
        Some(TraceeEvent::Forked(Box::new(child)))
    }

    /// A vfork child has called exec, and has memory of its own now.
    pub(super) fn vfork_child_left(&mut self, pid: Pid) -> TraceeEvent {
        self.threads.remove(&pid.main_thread());
        TraceeEvent::Forked(Box::new(self.child_at_birth(pid, Thread { is_inside_call: true, ..Thread::default() })))
    }

    fn child_at_birth(&self, pid: Pid, thread: Thread) -> Self {
        let mut child = Self::new(self.kernel, pid);
        child.threads.insert(
            pid.main_thread(),
            Thread {
                motion: Motion::Stopped,
                registers: self.kernel.registers(pid.main_thread()).unwrap_or_default(),
                ..thread
            },
        );
        child
    }
}
