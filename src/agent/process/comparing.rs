//! `hpd compare --at` in one process: takes the values at each arrival, and stops at the first that differs.

use std::io;
use std::sync::Arc;

use super::Process;
use crate::actionpoints::ActionpointId;
use crate::agent::outbox::Outbox;
use crate::inspect::StopPosition;
use crate::inspect::expr::Source;
use crate::mpi::replay::{Difference, Side, ValueComparison, ValueFile};
use crate::protocol::{Cause, Fault, Notice};
use crate::target::Tid;

pub(super) struct Comparing {
    settings: Arc<ValueComparison>,
    /// One for each expression of each line.
    files: Vec<ValueFile>,
    arrivals: u64,
    is_over: bool,
}

impl Comparing {
    pub fn new(settings: Arc<ValueComparison>, rank: u32) -> Self {
        let (count, is_firsts) = (expressions(&settings).count(), settings.side != Side::SecondOfOtherSize);
        let files = (0..count).map(|number| ValueFile::new(&settings.directory, is_firsts, rank, number)).collect();
        Self { settings, files, arrivals: 0, is_over: false }
    }
}

/// Each with its breakpoint.
fn expressions(settings: &ValueComparison) -> impl Iterator<Item = (u32, &Source)> {
    settings.lines.iter().flat_map(|line| line.expressions.iter().map(|expression| (line.actionpoint, expression)))
}

impl Process {
    /// Returns whether there was a difference.
    fn tell_outcome(
        &self,
        outcome: io::Result<Option<Difference>>,
        comparing: &mut Comparing,
        outbox: &mut Outbox,
    ) -> bool {
        let differs = matches!(outcome, Ok(Some(_)));
        match outcome {
            Ok(None) => return false,
            Ok(Some(difference)) => outbox.post(Notice::Differs(difference.into())),
            Err(error) => outbox.post(Notice::CannotRecord(self.info.id, error.kind().to_string())),
        }
        comparing.is_over = true;
        differs
    }

    /// Call for each hit, while values are being compared. Gives the cause if the process is to stop.
    pub(super) fn compare_values(
        &mut self,
        tid: Tid,
        id: ActionpointId,
        position: &StopPosition,
        outbox: &mut Outbox,
    ) -> Option<Cause> {
        let mut comparing = self.comparing.take()?;
        let (context, Comparing { settings, files, arrivals, is_over }) =
            (self.context_on_arrival(tid, position), &mut comparing);
        *arrivals += 1;
        let mut own = expressions(settings).zip(files).filter(|((line, _), _)| *line == id.0 && !*is_over);
        let outcome = own.find_map(|((_, expression), file)| match settings.side {
            Side::Second { tolerance } => {
                file.compare(Some(&context), (self.info.rank, expression, *arrivals), tolerance).transpose()
            }
            Side::First | Side::SecondOfOtherSize => file.append(&context, expression, *arrivals).err().map(Err),
        });
        drop((own, context));
        let differs = self.tell_outcome(outcome.transpose(), &mut comparing, outbox);
        self.comparing = Some(comparing);
        differs.then(|| Cause::Failed(Fault::LeftRecording.into()))
    }

    /// Call when it has ended well: the first job's rank may have arrived more often.
    pub fn finish_comparing(&mut self, outbox: &mut Outbox) -> Option<()> {
        let mut comparing =
            self.comparing.take().filter(|it| !it.is_over && matches!(it.settings.side, Side::Second { .. }))?;
        let (rank, order) = (self.info.rank, comparing.arrivals + 1);
        let outcome = expressions(&comparing.settings)
            .zip(&mut comparing.files)
            .find_map(|((_, expression), file)| file.compare(None, (rank, expression, order), 0.0).transpose());
        self.tell_outcome(outcome.transpose(), &mut comparing, outbox);
        Some(())
    }
}
