//! System calls of a process whose memory is watched.
//!
//! The kernel cannot write to a protected page, and a call that fails so may already have taken effect.
//! Such a call is skipped at its entry, and run again with the pages open.

use super::events::Event;
use super::tracee::Tracee;
use super::waiter::Waiter;
use super::watching::Watching;
use crate::target::Tid;
use crate::target::arch::SYSTEM_CALL;

/// More than any structure that a call fills through a plain pointer.
const LARGEST_RESULT: u64 = 1024;

/// Calls that write nothing, or can be repeated after EFAULT. Most may block, and the pages should stay protected meanwhile.
#[rustfmt::skip]
const HARMLESS: [i64; 18] = [
    libc::SYS_futex, libc::SYS_write, libc::SYS_writev, libc::SYS_pwrite64, libc::SYS_poll, libc::SYS_ppoll,
    libc::SYS_epoll_wait, libc::SYS_epoll_pwait, libc::SYS_nanosleep, libc::SYS_clock_nanosleep, libc::SYS_pause,
    libc::SYS_rt_sigsuspend, libc::SYS_rt_sigreturn, libc::SYS_execve, libc::SYS_exit, libc::SYS_exit_group,
    libc::SYS_mprotect, libc::SYS_munmap,
];
/// Calls that write through pointers which are not among their arguments.
#[rustfmt::skip]
const INDIRECT: [i64; 9] = [
    libc::SYS_readv, libc::SYS_preadv, libc::SYS_preadv2, libc::SYS_recvmsg, libc::SYS_recvmmsg, libc::SYS_ioctl,
    libc::SYS_clone3, libc::SYS_process_vm_readv, libc::SYS_vmsplice,
];

fn needs_open_pages(watching: &Watching, call: i64, arguments: [u64; 6]) -> bool {
    match call {
        _ if HARMLESS.contains(&call) || !watching.has_protected_pages() => false,
        libc::SYS_read | libc::SYS_pread64 => watching.touches(arguments[1], arguments[2]),
        libc::SYS_getrandom => watching.touches(arguments[0], arguments[1]),
        libc::SYS_recvfrom | libc::SYS_getdents64 | libc::SYS_mq_timedreceive | libc::SYS_msgrcv
            if watching.touches(arguments[1], arguments[2]) =>
        {
            true
        }
        _ => INDIRECT.contains(&call) || arguments.iter().any(|&pointer| watching.touches(pointer, LARGEST_RESULT)),
    }
}

impl Tracee {
    pub(super) fn system_call_stop(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<Event> {
        let thread = self.threads.get_mut(&tid)?;
        let (call, arguments) = (thread.registers.system_call(), thread.registers.system_call_arguments());
        if !thread.has_entered_call {
            thread.is_inside_call = true;
            if !thread.has_pages_open && call.is_some_and(|call| needs_open_pages(&self.watching, call, arguments)) {
                thread.registers.cancel_system_call();
                (thread.skipped_call, thread.registers_changed) = (call, true);
            }
            return None;
        }
        let has_faulted =
            thread.registers.system_call_result() == -i64::from(libc::EFAULT) && self.watching.has_protected_pages();
        let (failed, is_guest) = (call.filter(|&call| has_faulted && call != libc::SYS_rt_sigreturn), thread.is_guest);
        if std::mem::take(&mut thread.has_pages_open) {
            self.close_pages(tid, waiter);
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
        (!is_guest).then_some(Event::LeftKernel(tid))
    }
}
