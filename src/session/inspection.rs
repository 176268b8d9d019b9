//! Reads and changes threads, and has those whose expressions need it call the program's functions.

use std::hash::Hash;

use super::error::Result;
use super::operation::{Lock, Operation};
use crate::inspect::InspectError;
use crate::protocol::{Answer, Answers, CallTask, Outcomes, asks};
use crate::pt_set::Classes;

impl Operation {
    pub async fn inspect(&self, ask: asks::Inspect) -> Result<Answers> {
        let (set, each_thread, task) = (ask.set.clone(), ask.each_thread, CallTask::Ask(ask.question.clone()));
        if ask.samples {
            return self.paused(&set.processes(), async |op| op.ask(ask).await).await;
        }
        let work = async |op: &Self| op.with_calls(op.ask(ask).await?, each_thread, task, |answer| answer).await;
        self.reading(&set, work).await
    }

    pub async fn change(&self, ask: asks::Change) -> Result<Outcomes> {
        let (set, each_thread, task) = (ask.set.clone(), ask.each_thread, CallTask::Change(ask.change.clone()));
        self.reading(&set, async |op| op.with_calls(op.ask(ask).await?, each_thread, task, |_| Some(())).await).await
    }

    /// Replaces each `NeedsCall` among `outcomes` with what comes of making the calls.
    async fn with_calls<T: Eq + Hash>(
        &self,
        mut outcomes: Classes<std::result::Result<T, InspectError>>,
        each_thread: bool,
        task: CallTask,
        convert: impl Fn(Option<Answer>) -> Option<T>,
    ) -> Result<Classes<std::result::Result<T, InspectError>>> {
        let Some(set) = outcomes.remove(&Err(InspectError::NeedsCall)) else { return Ok(outcomes) };
        let _lock = self.lock(Lock::Calls).await?;
        for (set, outcome) in self.ask_to_the_end(asks::Call { set, each_thread, task }).await?.into_sorted() {
            outcome.map(&convert).transpose().into_iter().for_each(|outcome| outcomes.add_set(&set, outcome));
        }
        self.session().flush_events();
        Ok(outcomes)
    }
}
