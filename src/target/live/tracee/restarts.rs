//! Interrupted system calls, under a kernel that `FORGETS_SYSTEM_CALLS`.
//!
//! Such a kernel has put the pc back on the call by the time that it stops the thread. Only its own stack still says
//! whether a signal handler ends the call, and whether a sleep goes on where it was. That is lost if the thread runs
//! anything else, so hpd then takes the restart over.

use super::Tracee;
use super::threads::OwnRestart;
use crate::target::arch::{FORGETS_SYSTEM_CALLS, Registers, SYSTEM_CALL};
use crate::target::live::kernel::Resume;
use crate::target::live::status::Status;
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Signal, SystemCall, Tid};

/// A handler may leave by `longjmp`, so its return is awaited only for so many system calls.
const MAX_CALLS_IN_HANDLER: u32 = 1000;

/// The waits that any handler ends.
#[rustfmt::skip]
const ALWAYS_ENDED: [i64; 8] = [
    libc::SYS_nanosleep, libc::SYS_clock_nanosleep, libc::SYS_restart_syscall, libc::SYS_ppoll, libc::SYS_pselect6,
    libc::SYS_rt_sigsuspend, libc::SYS_msgrcv, libc::SYS_msgsnd,
];
/// Those that a handler without SA_RESTART ends.
#[rustfmt::skip]
const ENDED_UNLESS_RESTARTED: [i64; 22] = [
    libc::SYS_read, libc::SYS_readv, libc::SYS_write, libc::SYS_writev, libc::SYS_recvfrom, libc::SYS_recvmsg,
    libc::SYS_recvmmsg, libc::SYS_sendto, libc::SYS_sendmsg, libc::SYS_sendmmsg, libc::SYS_accept, libc::SYS_accept4,
    libc::SYS_connect, libc::SYS_wait4, libc::SYS_waitid, libc::SYS_futex, libc::SYS_flock, libc::SYS_fcntl,
    libc::SYS_openat, libc::SYS_ioctl, libc::SYS_mq_timedsend, libc::SYS_mq_timedreceive,
];

impl Tracee {
    /// Works out the call that a thread is in or has left. Call at each stop, with the registers of the one before.
    pub(super) fn recall_system_call(&mut self, tid: Tid, status: Status, before: &Registers) -> Option<()> {
        let thread = self.threads.get(&tid).filter(|_| FORGETS_SYSTEM_CALLS)?;
        let mut registers = thread.registers;
        let is_call_at = |address: Address| {
            let mut code = [0; SYSTEM_CALL.len()];
            self.read_patched(address, &mut code).is_ok() && code == SYSTEM_CALL
        };
        // The return of a handler leaves the same registers, which is why calls are traced until that is over.
        let may_have_failed = registers.result() as i64 == -i64::from(libc::EINTR) && !thread.were_calls_traced;
        match status {
            Status::SystemCall if thread.has_entered_call && registers.system_call().is_some() => {
                registers.note_finished_call(before.system_call_arguments()[0])
            }
            Status::SystemCall | Status::Cloned | Status::Exec | Status::Signal(libc::SIGTRAP) => {}
            _ if is_call_at(registers.pc()) => registers.note_rewound_call(),
            _ if may_have_failed && is_call_at(registers.pc().plus(-(SYSTEM_CALL.len() as i64))) => {
                self.kernel.first_argument(tid).into_iter().for_each(|it| registers.note_finished_call(it));
            }
            _ => {}
        }
        let thread = self.threads.get_mut(&tid)?;
        thread.registers = registers;
        thread.own_restart = thread.own_restart.filter(|restart| restart.pc == registers.pc());
        if status == Status::SystemCall && !thread.has_entered_call {
            let most = if registers.system_call() == Some(libc::SYS_rt_sigreturn) { 1 } else { u32::MAX };
            thread.calls_to_trace = thread.calls_to_trace.saturating_sub(1).min(most);
        }
        Some(())
    }

    /// Call before a stopped thread is made to run anything but its own code.
    pub(super) fn take_over_restart(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<()> {
        let thread = self.threads.get_mut(&tid).filter(|_| FORGETS_SYSTEM_CALLS)?;
        let mut registers = Some(thread.registers).filter(|it| it.interrupted_call().is_some())?;
        let arrived_at = thread.arrived_at;
        registers.rewind_call();
        // Whether it goes on by the kernel's record shows when it enters the call again, which is then skipped.
        if registers.resumes_by_record() && registers == thread.registers {
            self.run_undisturbed(tid, Resume::ToSystemCall, waiter).then_some(())?;
            let thread = self.threads.get_mut(&tid)?;
            if let Some(number) = thread.registers.system_call().filter(|_| thread.is_inside_call) {
                registers.restart_as(number);
                thread.registers.cancel_system_call();
                thread.registers_changed = true;
                self.run_undisturbed(tid, Resume::ToSystemCall, waiter);
            }
        }
        let thread = self.threads.get_mut(&tid)?;
        (thread.registers, thread.registers_changed) = (registers, true);
        (thread.is_inside_call, thread.arrived_at) = (false, arrived_at);
        thread.own_restart.get_or_insert(OwnRestart { pc: registers.pc(), is_always_ended: false });
        Some(())
    }

    /// Does what the kernel would have done to the call. Call before a thread is resumed.
    pub(super) fn end_call_for_handler(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<()> {
        let thread = self.threads.get(&tid).filter(|thread| thread.signal != 0)?;
        let (signal, restart) = (thread.signal, thread.own_restart.filter(|it| it.pc == thread.registers.pc())?);
        let SystemCall { number, .. } = thread.registers.interrupted_call()?;
        self.kernel.has_handler(tid, Signal(signal)).then_some(())?;
        let is_ended = restart.is_always_ended
            || ALWAYS_ENDED.contains(&number)
            || ENDED_UNLESS_RESTARTED.contains(&number)
                && self.action(tid, signal, waiter).is_some_and(|[_, flags, ..]| flags as i32 & libc::SA_RESTART == 0);
        let thread = self.threads.get_mut(&tid)?;
        thread.own_restart = None;
        if is_ended {
            thread.registers.fail_rewound_call();
            thread.registers_changed = true;
            // Only for such a call is the EINTR later taken for hpd's own doing.
            if restart.is_always_ended {
                thread.calls_to_trace = MAX_CALLS_IN_HANDLER;
            }
        }
        Some(())
    }
}
