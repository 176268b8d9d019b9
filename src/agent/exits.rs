//! Tells of a rank's end before the ends that it has caused.
//!
//! A launcher notices a rank's end by its sockets, which close before the rank can be waited for. The others, which the
//! launcher then kills, may be quicker to go.

use std::collections::BTreeSet;

use crate::pt_set::ProcessId;
use crate::target::live::Exit;

#[derive(Default)]
pub(super) struct ExitOrder {
    /// The processes whose last threads are on their way out by their own doing.
    leaving: BTreeSet<ProcessId>,
    /// Those that were killed meanwhile.
    held: Vec<(ProcessId, Exit)>,
}

impl ExitOrder {
    pub fn note_leaving(&mut self, process: ProcessId) {
        self.leaving.insert(process);
    }

    /// Returns the ends that can be told now.
    pub fn note_end(&mut self, process: ProcessId, exit: Exit) -> Vec<(ProcessId, Exit)> {
        self.leaving.remove(&process);
        let mut told = Vec::new();
        if exit.may_be_from_launcher() { &mut self.held } else { &mut told }.push((process, exit));
        if self.leaving.is_empty() {
            told.append(&mut self.held);
        }
        told
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Signal;

    #[test]
    fn a_kill_waits_for_the_rank_that_was_leaving_before_it() {
        let (mut order, killed) = (ExitOrder::default(), Exit::Killed(Signal(libc::SIGKILL)));
        order.note_leaving(ProcessId(1));
        assert_eq!(order.note_end(ProcessId(0), killed), []);
        assert_eq!(
            order.note_end(ProcessId(1), Exit::Status(3)),
            [(ProcessId(1), Exit::Status(3)), (ProcessId(0), killed)]
        );
        assert_eq!(order.note_end(ProcessId(2), killed), [(ProcessId(2), killed)]);
    }
}
