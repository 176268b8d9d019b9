//! Takes down what each thread of a rank is doing in MPI.

use super::Agent;
use super::seat::Seat;
use crate::inspect::{Frame, ThreadView};
use crate::mpi::{Activity, Gap, Recording, Stillness, Survey};
use crate::protocol::{Failure, Fault};
use crate::pt_set::IdSet;
use crate::target::Target;
use crate::target::arch::Instruction;

impl Agent {
    /// Of those that stand still.
    pub(super) fn surveys(&self, processes: &IdSet) -> Vec<(u32, Survey)> {
        let still = self.present(processes).into_iter().filter(|&(.., is_stopped)| is_stopped);
        still.map(|(seat, target, _)| (seat.id, self.survey(seat, target))).collect()
    }

    pub(super) fn survey(&self, seat: &Seat, target: &dyn Target) -> Survey {
        let live = self.live.get(&seat.id);
        let stillness = live.and_then(|process| Some(process.vigil.as_ref()?.stillness(&process.tracee)));
        seat.saved_survey.clone().unwrap_or_else(|| seat.survey(target, stillness.unwrap_or_default()))
    }
}

/// A signal handler may post one.
fn waits_on_semaphore(view: &ThreadView<'_>) -> bool {
    let callee = |frame: Frame| Instruction::call_before(view.target, frame.pc)?.import(view.target);
    view.frames().take(8).filter_map(callee).any(|name| name.starts_with("sem_"))
}

impl Seat {
    pub fn survey(&self, target: &dyn Target, stillness: Stillness) -> Survey {
        let recording = Recording::open(target, self.pid);
        let mut threads = Vec::new();
        for (&tid, thread) in &self.threads {
            let activity = self.activity(&self.view(target, tid), recording.as_ref().ok());
            // A thread that was taken for the library's own counts after all if it makes the program's calls.
            if thread.number.is_some() || activity.wait.is_some() {
                // The first stands for a rank that is outside MPI.
                let has_failed = self.failure.is_some() && tid == self.current;
                threads.push(((!has_failed, thread.number.unwrap_or(u32::MAX)), activity));
            }
        }
        threads.sort_by_key(|(order, _)| *order);
        let (rank, size) = recording.as_ref().ok().and_then(Recording::place).unwrap_or((self.rank, self.size));
        let mut record = recording.as_ref().map_err(|gap: &Gap| *gap).and_then(Recording::record);
        if let (Ok(record), Some(Failure { fault: fault @ Fault::MpiError(_), .. })) = (&mut record, &self.failure)
            && !fault.is_in_finalize()
        {
            record.doubt = Some(Gap::FailedCall);
        }
        Survey { rank, size, threads: threads.into_iter().map(|(_, activity)| activity).collect(), record, stillness }
    }

    fn activity(&self, view: &ThreadView<'_>, recording: Option<&Recording<'_>>) -> Activity {
        let call = view.mpi_call();
        let registers = view.target.registers(view.tid).ok().filter(|_| call.is_none());
        let is_asleep = registers.and_then(|registers| registers.endless_futex_wait()).is_some_and(
            // A join waits on a word that holds the other thread's id, and is not marked private.
            |(is_private, value)| is_private && !waits_on_semaphore(view) || self.threads.contains_key(&value),
        );
        Activity {
            frame: view
                .default_frame()
                .filter(|frame| frame.is_own() || call.is_none())
                .map(|it| it.info())
                .unwrap_or_default(),
            wait: recording.and_then(|recording| recording.wait(view)),
            call,
            is_asleep,
        }
    }
}
