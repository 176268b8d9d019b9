//! Takes hold of a process, and lets go of it.

use nix::errno::Errno;

use super::Tracee;
use super::threads::{Motion, Thread};
use crate::os::OrLog;
use crate::target::live::kernel::{Kernel, Resume};
use crate::target::live::waiter::Waiter;
use crate::target::{Pid, Signal, Tid, procfs};

/// Why the kernel would not let hpd trace a process, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("cannot trace process {pid}: {cause}")]
pub struct TraceError {
    pid: Pid,
    cause: Refusal,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("it has ended")]
    Ended,
    #[error("process {tracer} ({name}) is already tracing it; detach that first")]
    Traced { tracer: String, name: String },
    #[error("it belongs to another user (uid {0}); run hpd as that user")]
    OtherUser(String),
    #[error(
        "Yama forbids it (kernel.yama.ptrace_scope = {0}); start the job under hpd, \
         or have an administrator set that to 0"
    )]
    Yama(String),
    #[error("{}; it may be set-uid or not dumpable, or a container may forbid ptrace", .0.desc())]
    Other(Errno),
}

impl Tracee {
    /// Seizes a single-threaded process that hpd launched. It dies if the agent does.
    pub fn seize_launched(kernel: &'static dyn Kernel, pid: Pid) -> Result<Self, TraceError> {
        kernel.seize(pid.main_thread(), true).map_err(|error| refusal(pid, error))?;
        Ok(Self::new(kernel, pid))
    }

    /// Seizes every thread of a running process, and asks it to stop.
    pub fn attach(kernel: &'static dyn Kernel, pid: Pid) -> Result<Self, TraceError> {
        let (mut tracee, mut refused) = (Self::new(kernel, pid), Errno::ESRCH);
        tracee.threads.remove(&pid.main_thread());
        let mut seen = std::collections::HashSet::new();
        // Threads that we do not hold yet can make more, so look until there are no new ones.
        loop {
            let new: Vec<Tid> = kernel.threads(pid).into_iter().filter(|&tid| seen.insert(tid)).collect();
            if new.is_empty() {
                break;
            }
            for tid in new {
                // One that a held thread made is ours already, and its parent will report it.
                match kernel.seize(tid, false) {
                    Ok(()) => tracee.threads.insert(tid, Thread::default()),
                    Err(error) => refused = error,
                }
                tracee.request_stop();
            }
        }
        if tracee.threads.is_empty() { Err(refusal(pid, refused)) } else { Ok(tracee) }
    }

    /// Undoes every change and lets the process run. It should be stopped: a thread that is not stays traced
    /// until the agent ends, though it meets no trap.
    pub fn detach(mut self, waiter: &mut Waiter) {
        self.readers.cancel();
        self.lift_all();
        self.unwatch_all();
        self.watch_privately(Vec::new());
        self.set_float_traps(crate::target::arch::FloatTraps::None);
        self.apply_protection(waiter);
        self.release_displaced(waiter);
        for tid in self.tids().collect::<Vec<_>>() {
            self.apply_settings(tid);
            waiter.cancel_interrupt(tid);
            if let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped) {
                thread.flush_registers(self.kernel, tid);
                self.kernel.resume(Resume::Detach, tid, thread.signal).or_log("resume a thread");
            }
        }
    }

    /// Ends the process and its descendants. Its exit arrives as an event.
    pub fn kill(&mut self, family: &procfs::Family) {
        self.readers.cancel();
        for pid in family.descendants(self.pid).into_iter().chain([self.pid]) {
            self.kernel.signal_process(pid, Signal(libc::SIGKILL)).or_log("kill a process");
        }
        self.threads.values_mut().for_each(|thread| thread.motion = Motion::Stopping);
        self.request_resume();
    }

    pub fn send_signal(&self, signal: Signal) {
        self.kernel.signal_process(self.pid, signal).or_log("pass a signal on");
    }
}

fn refusal(pid: Pid, error: Errno) -> TraceError {
    let tracer = procfs::status(pid, "TracerPid").filter(|tracer| tracer != "0");
    let owner = procfs::status(pid, "Uid").filter(|owner| *owner != nix::unistd::geteuid().to_string());
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok().filter(|scope| scope.trim() != "0");
    let cause = match (tracer, owner, yama) {
        _ if error == Errno::ESRCH || procfs::has_ended(pid) => Refusal::Ended,
        (Some(tracer), ..) => {
            let name = tracer.parse::<Tid>().ok().and_then(|tracer| procfs::status(tracer, "Name")).unwrap_or_default();
            Refusal::Traced { tracer, name }
        }
        (_, Some(owner), _) if !nix::unistd::geteuid().is_root() => Refusal::OtherUser(owner),
        (.., Some(scope)) => Refusal::Yama(scope.trim().to_owned()),
        _ => Refusal::Other(error),
    };
    TraceError { pid, cause }
}
