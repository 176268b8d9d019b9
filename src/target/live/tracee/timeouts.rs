//! System calls that fail with EINTR after any ptrace stop, where all the others go on.
//!
//! hpd has the kernel start them again, which starts their time limits again too. So from the first stop it keeps the
//! deadline itself, and ends the call then as the kernel would have. How long the call had waited before that stop is
//! unknown, so it may end that much late, but never early.

use std::time::{Duration, Instant};

use super::Tracee;
use super::single_step::Injection;
use super::threads::{OwnRestart, TimedCall};
use crate::target::arch::{FORGETS_SYSTEM_CALLS, linux};
use crate::target::live::waiter::Waiter;
use crate::target::{Address, SystemCall, Target, Tid};

/// Where a call has its time limit. The numbers are indices of arguments.
#[derive(Clone, Copy)]
enum Limit {
    None,
    Milliseconds(usize),
    /// A pointer to a `timespec`, or null.
    Time(usize),
    /// An option of the socket in the first argument.
    Socket(i32),
    /// In `io_uring_getevents_arg`.
    Ring,
}

/// For each such call: its limit, and the error that it ends with then, or 0.
fn limit_of(call: i64) -> Option<(Limit, i32)> {
    Some(match call {
        linux::EPOLL_WAIT | libc::SYS_epoll_pwait => (Limit::Milliseconds(3), 0),
        libc::SYS_epoll_pwait2 => (Limit::Time(3), 0),
        libc::SYS_io_getevents => (Limit::Time(4), 0),
        libc::SYS_io_uring_enter => (Limit::Ring, libc::ETIME),
        libc::SYS_rt_sigtimedwait => (Limit::Time(2), libc::EAGAIN),
        libc::SYS_semtimedop => (Limit::Time(3), libc::EAGAIN),
        libc::SYS_semop => (Limit::None, 0),
        libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_recvmmsg => {
            (Limit::Socket(libc::SO_RCVTIMEO), libc::EAGAIN)
        }
        libc::SYS_accept | libc::SYS_accept4 => (Limit::Socket(libc::SO_RCVTIMEO), libc::EAGAIN),
        libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => {
            (Limit::Socket(libc::SO_SNDTIMEO), libc::EAGAIN)
        }
        libc::SYS_sendfile => (Limit::Socket(libc::SO_SNDTIMEO), libc::EAGAIN),
        libc::SYS_connect => (Limit::Socket(libc::SO_SNDTIMEO), libc::EINPROGRESS),
        _ => return None,
    })
}

impl Tracee {
    /// Call at each stop that may have cut a system call short.
    pub(super) fn undo_interruption(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<()> {
        let thread = self.threads.get_mut(&tid)?;
        let number = thread.registers.system_call().filter(|&number| limit_of(number).is_some())?;
        if thread.registers.system_call_result() != -i64::from(libc::EINTR) {
            return None;
        }
        let call = SystemCall { number, arguments: thread.registers.system_call_arguments() };
        let timed = *thread.timed_call.get_or_insert(TimedCall { call, first_stop: Instant::now(), deadline: None });
        match timed.deadline.filter(|(deadline, _)| Instant::now() >= *deadline) {
            Some((_, error)) => {
                thread.registers.set_system_call_result(-i64::from(error));
                thread.timed_call = None;
                waiter.cancel_interrupt(tid);
            }
            None => {
                thread.registers.restart_unless_handled();
                let pc = thread.registers.pc();
                thread.own_restart = FORGETS_SYSTEM_CALLS.then_some(OwnRestart { pc, is_always_ended: true });
            }
        }
        thread.registers_changed = true;
        Some(())
    }

    /// Call before the thread is resumed.
    pub(super) fn find_deadline(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<()> {
        let timed = self.threads.get(&tid)?.timed_call.filter(|timed| timed.deadline.is_none())?;
        let limit = self.time_limit(tid, &timed.call, waiter);
        let deadline = limit.and_then(|(limit, error)| Some((timed.first_stop.checked_add(limit)?, error)));
        self.threads.get_mut(&tid)?.timed_call = deadline.map(|_| TimedCall { deadline, ..timed });
        Some(())
    }

    /// Call at both stops of a traced system call, after `undo_interruption`.
    pub(super) fn follow_timed_call(&mut self, tid: Tid, waiter: &mut Waiter) -> Option<()> {
        let thread = self.threads.get_mut(&tid)?;
        let (timed, number) = (thread.timed_call?, thread.registers.system_call()?);
        let is_same = timed.call == SystemCall { number, arguments: thread.registers.system_call_arguments() };
        match (is_same, thread.has_entered_call, timed.deadline) {
            (true, false, Some((deadline, _))) => waiter.interrupt_at(tid, deadline),
            (true, true, _) if thread.registers.interrupted_call().is_some() => {}
            _ => {
                thread.timed_call = None;
                waiter.cancel_interrupt(tid);
            }
        }
        Some(())
    }

    /// A `timespec`.
    pub(super) fn read_time(&self, address: Address) -> Option<Duration> {
        let (seconds, nanoseconds) = (self.read_word(address).ok()?, self.read_word(address.plus(8)).ok()?);
        Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanoseconds))
    }

    fn time_limit(&mut self, tid: Tid, call: &SystemCall, waiter: &mut Waiter) -> Option<(Duration, i32)> {
        const HAS_EXTENDED_ARGUMENT: u64 = 1 << 3;
        /// The time is absolute, or the argument is not a pointer.
        const OTHER_FORMS: u64 = 1 << 5 | 1 << 6;
        let ((limit, mut error), arguments) = (limit_of(call.number)?, call.arguments);
        let length = match limit {
            Limit::None => return None,
            Limit::Milliseconds(index) => Duration::from_millis(u64::try_from(arguments[index] as i32).ok()?),
            Limit::Time(index) => self.read_time(Address(arguments[index]))?,
            Limit::Ring if arguments[3] & (HAS_EXTENDED_ARGUMENT | OTHER_FORMS) != HAS_EXTENDED_ARGUMENT => {
                return None;
            }
            Limit::Ring => self.read_time(Address(self.read_word(Address(arguments[4]).plus(16)).ok()?))?,
            Limit::Socket(option) => {
                let [seconds, microseconds] = self.socket_option(tid, arguments[0], option, waiter)?;
                let length = Duration::from_secs(seconds).checked_add(Duration::from_micros(microseconds));
                length.filter(|length| !length.is_zero())?
            }
        };
        if call.number == libc::SYS_connect
            && self.socket_option(tid, arguments[0], libc::SO_DOMAIN, waiter)?[0] == libc::AF_UNIX as u64
        {
            error = libc::EAGAIN;
        }
        Some((length, error))
    }

    fn socket_option(&mut self, tid: Tid, socket: u64, option: i32, waiter: &mut Waiter) -> Option<[u64; 2]> {
        let arguments = |at: u64| [socket, libc::SOL_SOCKET as u64, option as u64, at, at + 16, 0];
        let [first, second, _] =
            self.inject_with_words(tid, (libc::SYS_getsockopt, Injection::Step), [0, 0, 16], arguments, waiter)?;
        Some([first, second])
    }
}
