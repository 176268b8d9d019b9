//! Takes hold of a process, and lets go of it.

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};

use super::sys::{self, Resume};
use super::threads::{Motion, Thread};
use super::tracee::Tracee;
use super::waiter::Waiter;
use crate::target::{Pid, Tid, procfs};

const OPTIONS: Options = Options::PTRACE_O_TRACECLONE
    .union(Options::PTRACE_O_TRACEFORK)
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACEEXEC)
    .union(Options::PTRACE_O_TRACEEXIT)
    .union(Options::PTRACE_O_TRACESYSGOOD);

impl Tracee {
    /// Seizes a single-threaded process that hpd launched. It dies if the agent does.
    pub fn seize_launched(pid: Pid) -> Result<Self, String> {
        ptrace::seize(pid.into(), OPTIONS | Options::PTRACE_O_EXITKILL).map_err(|error| refusal(pid, error))?;
        Ok(Self::new(pid))
    }

    /// Seizes every thread of a running process, and asks it to stop.
    pub fn attach(pid: Pid) -> Result<Self, String> {
        let (mut tracee, mut refused) = (Self::new(pid), Errno::ESRCH);
        tracee.threads.remove(&pid.main_thread());
        let mut seen = std::collections::HashSet::new();
        // Threads that we do not hold yet can make more, so look until there are no new ones.
        loop {
            let new: Vec<Tid> = procfs::threads(pid).into_iter().filter(|&tid| seen.insert(tid)).collect();
            if new.is_empty() {
                break;
            }
            for tid in new {
                // One that a held thread made is ours already, and its parent will report it.
                match ptrace::seize(tid.into(), OPTIONS) {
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
        self.lift_all();
        self.unwatch_all();
        self.watch_privately(Vec::new());
        self.set_nan_traps(false);
        self.apply_protection(waiter);
        self.release_displaced(waiter);
        for tid in self.tids().collect::<Vec<_>>() {
            self.apply_settings(tid);
            waiter.cancel_interrupt(tid);
            if let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.motion == Motion::Stopped) {
                thread.flush_registers(tid);
                _ = sys::resume(Resume::Detach, tid, thread.signal);
            }
        }
    }

    /// Ends the process and its descendants. Its exit arrives as an event.
    pub fn kill(&mut self, family: &procfs::Family) {
        for pid in family.descendants(self.pid).into_iter().chain([self.pid]) {
            _ = nix::sys::signal::kill(pid.into(), nix::sys::signal::SIGKILL);
        }
        self.threads.values_mut().for_each(|thread| thread.motion = Motion::Stopping);
        self.request_resume();
    }
}

/// Why the kernel would not let us trace `pid`, and what to do about it.
fn refusal(pid: Pid, error: Errno) -> String {
    let tracer = procfs::status(pid, "TracerPid").filter(|tracer| tracer != "0");
    let owner = procfs::status(pid, "Uid").filter(|owner| *owner != nix::unistd::geteuid().to_string());
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok().filter(|scope| scope.trim() != "0");
    let cause = match (tracer, owner, yama) {
        _ if error == Errno::ESRCH || procfs::has_ended(pid) => "it has ended".to_owned(),
        (Some(tracer), ..) => {
            let name = tracer.parse::<Tid>().ok().and_then(|tracer| procfs::status(tracer, "Name")).unwrap_or_default();
            format!("process {tracer} ({name}) is already tracing it; detach that first")
        }
        (_, Some(owner), _) if !nix::unistd::geteuid().is_root() => {
            format!("it belongs to another user (uid {owner}); run hpd as that user")
        }
        (.., Some(scope)) => format!(
            "Yama forbids it (kernel.yama.ptrace_scope = {}); start the job under hpd, or have an administrator set that to 0",
            scope.trim()
        ),
        _ => format!("{}; it may be set-uid or not dumpable, or a container may forbid ptrace", error.desc()),
    };
    format!("cannot trace process {pid}: {cause}")
}
