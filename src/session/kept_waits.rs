//! Notices processes that cannot go on, because their running threads all wait and hpd keeps the others still.

use std::collections::BTreeMap;

use super::error::Result;
use super::operation::Operation;
use crate::protocol::{KeptThreads, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};

/// A thread that only passes through a lock or a barrier is not found in the same wait this many times in a row.
const LOOKS: u32 = 3;

/// For each process that keeps threads still: what was last seen of it, and how many times in a row.
#[derive(Default)]
pub(super) struct KeptWaits(BTreeMap<ProcessId, (KeptThreads, u32)>);

impl KeptWaits {
    fn note(&mut self, seen: Vec<KeptThreads>) {
        let count = |now: KeptThreads| {
            let before = self.0.get(&now.process).filter(|(before, _)| *before == now).map_or(0, |(_, count)| *count);
            (now.process, (now, before + 1))
        };
        self.0 = seen.into_iter().filter(|now| now.waits.is_some()).map(count).collect();
    }

    pub fn stuck(&self) -> IdSet {
        self.0.iter().filter(|(_, (_, count))| *count >= LOOKS).map(|(&process, _)| process).collect()
    }

    /// If all of these are stuck: their threads that wait, and those that are kept.
    pub fn explain(&self, processes: &IdSet) -> Option<(PtSet, PtSet)> {
        let (mut waiting, mut kept) = (PtSet::default(), PtSet::default());
        for (threads, _) in self.0.values().filter(|(threads, _)| processes.contains(threads.process.0)) {
            waiting.add(threads.process.0, threads.running.clone());
            kept.add(threads.process.0, threads.kept.clone());
        }
        (!processes.is_empty() && processes.is_subset(&self.stuck())).then_some((waiting, kept))
    }
}

impl Operation {
    /// It asks and pauses nobody while every process runs or stands as a whole.
    pub(super) async fn look_for_kept_waits(&self, waits: &mut KeptWaits) -> Result<()> {
        let mut processes = self.session().table().still().processes();
        // A thread that has ended its step is kept without a word until the others have ended theirs.
        if self.session().policy.starts_single {
            let keeping = self.ask(asks::Keeping { processes: IdSet::all() }).await?;
            processes = keeping.iter().map(|threads| threads.process).collect();
        }
        let ask = asks::Keeping { processes: processes.clone() };
        waits.note(match processes.is_empty() {
            true => Vec::new(),
            false => self.paused(&processes, async |paused| paused.ask(ask).await).await?,
        });
        Ok(())
    }
}
