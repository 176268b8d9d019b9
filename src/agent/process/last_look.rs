//! SIGKILL cannot be caught, but the kernel lets a tracer look at a thread once more on its way out.

use super::Process;
use crate::protocol::LastSeen;
use crate::target::{Tid, procfs};

impl Process {
    /// `None` if hpd itself has killed the process, or `tid` is not the thread that stands for it.
    pub fn last_look(&mut self, tid: Tid, has_run_out: impl FnOnce() -> bool) -> Option<LastSeen> {
        if self.is_being_killed || !self.has_program() || tid != self.tracee.any_tid() {
            return None;
        }
        self.is_being_killed = true;
        self.tracee.hold_for_last_look(tid);
        self.heed_loader();
        let bytes = |field| Some(procfs::status(tid, field)?.parse::<u64>().ok()? * 1024);
        Some(LastSeen {
            place: self.info.view(&self.tracee, tid).place(),
            resident: bytes("VmRSS"),
            peak: bytes("VmHWM"),
            has_node_run_out: has_run_out(),
        })
    }
}
