//! System calls of a process whose memory is watched.
//!
//! The kernel cannot write to a protected page, and a call that fails so may already have taken effect.
//! Such a call is skipped at its entry, and run again with the pages open.

use std::time::Instant;

use super::Tracee;
use super::events::TraceeEvent;
use super::threads::Sleep;
use crate::target::arch::{SYSTEM_CALL, linux};
use crate::target::live::waiter::Waiter;
use crate::target::{Address, SystemCall, Target, Tid};

/// More than any structure that a call fills through a plain pointer.
const LARGEST_RESULT: u64 = 1024;

/// Calls that write nothing, or can be repeated after EFAULT. Most may block, and the pages should stay protected meanwhile.
#[rustfmt::skip]
const HARMLESS: [i64; 10] = [
    libc::SYS_futex, libc::SYS_write, libc::SYS_writev, libc::SYS_pwrite64, linux::EPOLL_WAIT, libc::SYS_epoll_pwait,
    linux::PAUSE, libc::SYS_rt_sigreturn, libc::SYS_mprotect, libc::SYS_munmap,
];
/// Calls that write through pointers which are not among their arguments.
#[rustfmt::skip]
const INDIRECT: [i64; 8] = [
    libc::SYS_readv, libc::SYS_preadv, libc::SYS_preadv2, libc::SYS_recvmsg, libc::SYS_recvmmsg, libc::SYS_ioctl,
    libc::SYS_process_vm_readv, libc::SYS_vmsplice,
];
/// Calls that read through such pointers, or from the stack.
#[rustfmt::skip]
const INDIRECT_READS: [i64; 9] = [
    libc::SYS_writev, libc::SYS_pwritev, libc::SYS_pwritev2, libc::SYS_sendmsg, libc::SYS_sendmmsg, libc::SYS_execve,
    libc::SYS_process_vm_writev, libc::SYS_rt_sigreturn, libc::SYS_io_submit,
];

impl Tracee {
    fn needs_open_pages(&self, tid: Tid, call: &SystemCall) -> bool {
        let (watching, arguments) = (&self.watching, call.arguments);
        match call.number {
            _ if !watching.has_protected_pages() => false,
            // Opening them later, for the handler's frame, would lose that mask.
            _ if call.has_own_signal_mask() => true,
            // These may stop short at a page that they cannot read, with no error.
            libc::SYS_write | libc::SYS_pwrite64 | libc::SYS_sendto if watching.denies_reads() => {
                watching.touches(arguments[1], arguments[2])
            }
            number if watching.denies_reads() && INDIRECT_READS.contains(&number) => true,
            number if HARMLESS.contains(&number) => false,
            // The kernel marks the robust mutexes that the thread holds.
            libc::SYS_exit | libc::SYS_execve => {
                self.kernel.robust_list(tid).is_some_and(|head| self.read_word(head).is_ok_and(|first| first != head.0))
            }
            libc::SYS_exit_group => true,
            // Its structure's second to fourth words say where the kernel puts the new ids.
            libc::SYS_clone3 => {
                let place = |word: i64| self.read_word(Address(arguments[0]).plus(8 * word));
                watching.touches(arguments[0], LARGEST_RESULT)
                    || (1..4).any(|word| place(word).is_ok_and(|place| watching.touches(place, 4)))
            }
            libc::SYS_nanosleep => watching.touches(arguments[1], 16),
            libc::SYS_clock_nanosleep => watching.touches(arguments[3], 16),
            linux::POLL | libc::SYS_ppoll if watching.touches(arguments[0], arguments[1].saturating_mul(8)) => true,
            linux::POLL => false,
            libc::SYS_read | libc::SYS_pread64 => watching.touches(arguments[1], arguments[2]),
            libc::SYS_getrandom => watching.touches(arguments[0], arguments[1]),
            libc::SYS_recvfrom | libc::SYS_getdents64 | libc::SYS_mq_timedreceive | libc::SYS_msgrcv
                if watching.touches(arguments[1], arguments[2]) =>
            {
                true
            }
            number => INDIRECT.contains(&number) || arguments.iter().any(|&it| watching.touches(it, LARGEST_RESULT)),
        }
    }

    /// `None` for another call, or a sleep that does not go by the clock on the wall.
    fn sleep_in(&self, call: &SystemCall) -> Option<Sleep> {
        let [clock, flags, ..] = call.arguments.map(|argument| argument as i32);
        let argument = match (call.number, clock, flags) {
            (libc::SYS_nanosleep, ..) => 1,
            (libc::SYS_clock_nanosleep, libc::CLOCK_REALTIME | libc::CLOCK_MONOTONIC, 0) => 3,
            _ => return None,
        };
        let end = Instant::now().checked_add(self.read_time(Address(call.arguments[argument - 1]))?)?;
        Some(Sleep { argument, remainder: Address(call.arguments[argument]), end })
    }

    pub(super) fn system_call_stop(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<TraceeEvent> {
        self.follow_timed_call(tid, waiter);
        let thread = self.threads.get_mut(&tid)?;
        if thread.has_entered_call {
            thread.resume_arrival();
            self.end_sleep(tid);
            return self.leave_call(tid, waiter);
        }
        thread.is_inside_call = true;
        let call =
            SystemCall { number: thread.registers.system_call()?, arguments: thread.registers.system_call_arguments() };
        thread.sleep = thread.sleep.filter(|_| call.number == libc::SYS_restart_syscall);
        if thread.has_pages_open || thread.sleep.is_some() || !self.needs_open_pages(tid, &call) {
            return None;
        }
        let (sleep, thread) = (self.sleep_in(&call), self.threads.get_mut(&tid)?);
        match sleep {
            Some(sleep) => thread.registers.set_system_call_argument(sleep.argument, 0),
            None => {
                thread.registers.cancel_system_call();
                thread.skipped_call = Some(call.number);
            }
        }
        (thread.sleep, thread.registers_changed) = (sleep, true);
        None
    }

    fn end_sleep(&mut self, tid: Tid) -> Option<()> {
        let thread = self.threads.get_mut(&tid)?;
        let sleep = thread.sleep.take()?;
        thread.registers.set_system_call_argument(sleep.argument, sleep.remainder.0);
        thread.registers_changed = true;
        thread.sleep = Some(thread.registers.interrupted_call().and(Some(sleep))?);
        let left = sleep.end.saturating_duration_since(Instant::now());
        self.write_patched(sleep.remainder, bytemuck::cast_slice(&[left.as_secs(), left.subsec_nanos().into()])).ok()
    }

    fn leave_call(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<TraceeEvent> {
        let thread = self.threads.get_mut(&tid)?;
        let (call, arguments) = (thread.registers.system_call(), thread.registers.system_call_arguments());
        let has_faulted =
            thread.registers.system_call_result() == -i64::from(libc::EFAULT) && self.watching.has_protected_pages();
        let (failed, is_vfork_child) =
            (call.filter(|&call| has_faulted && call != libc::SYS_rt_sigreturn), thread.is_vfork_child);
        if thread.has_pages_open {
            // An interrupted call starts again with them still open, unless a handler is entered.
            if thread.registers.interrupted_call().is_none() {
                thread.has_pages_open = false;
                self.close_pages(tid, waiter);
            }
        } else if let Some(call) = thread.skipped_call.take().or(failed) {
            let instruction = thread.registers.pc().plus(-(SYSTEM_CALL.len() as i64));
            thread.registers.prepare_system_call(instruction, call, arguments);
            (thread.registers_changed, thread.has_pages_open, thread.arrived_at) = (true, true, Some(instruction));
            self.open_pages(tid, waiter);
            return None;
        }
        if matches!(call, Some(libc::SYS_munmap | libc::SYS_mprotect | libc::SYS_mremap)) {
            self.watching.give_up(arguments[0], arguments[1]);
        }
        (!is_vfork_child && self.watching.is_active()).then_some(TraceeEvent::LeftKernel(tid))
    }
}
