//! Reads and changes threads, and has those whose expressions need it call the program's functions.

use std::collections::BTreeMap;
use std::hash::Hash;

use super::error::Result;
use super::operation::{Lock, Operation};
use crate::debuginfo::Language;
use crate::inspect::{InspectError, MAX_REMOTE_BYTES, RemoteValue, RemoteValues};
use crate::protocol::{Answer, Answers, CallTask, Change, Outcomes, Question, asks, queries};
use crate::pt_set::{Classes, PtSet};

type Outcome<T> = std::result::Result<T, InspectError>;

fn needs_value<T>(outcome: &Outcome<T>, fetched: &RemoteValues) -> bool {
    matches!(outcome, Err(InspectError::NeedsValue { text, .. }) if !fetched.contains_key(text))
}

impl Operation {
    /// With `pauses`, running processes stand still while they answer.
    pub async fn inspect(&self, set: PtSet, each_thread: bool, pauses: bool, question: Question) -> Result<Answers> {
        let ask =
            |set, fetched| asks::Inspect { set, each_thread, samples: pauses, question: question.clone(), fetched };
        if pauses {
            return self.paused(&set.processes(), async |op| op.ask(ask(set, RemoteValues::new())).await).await;
        }
        let work = async |op: &Self| {
            let (answers, fetched) =
                op.with_remote_values(&set, async |set, fetched| op.ask(ask(set, fetched)).await).await?;
            op.with_calls(answers, (each_thread, fetched), CallTask::Ask(question.clone()), |answer| answer).await
        };
        let answers = self.reading(&set, work).await;
        self.session().edits += u64::from(question.moves_frame());
        answers
    }

    /// What other nodes must give is found out by trials first, so that every value is from before the change.
    pub async fn change(&self, set: PtSet, each_thread: bool, change: Change) -> Result<Outcomes> {
        let ask = |set, fetched, is_trial| asks::Change { set, each_thread, change: change.clone(), fetched, is_trial };
        let work = async |op: &Self| {
            let fetched = match change.processes_named().is_empty() {
                true => RemoteValues::new(),
                false => {
                    op.with_remote_values(&set, async |set, fetched| op.ask(ask(set, fetched, true)).await).await?.1
                }
            };
            let outcomes = op.ask(ask(set.clone(), fetched.clone(), false)).await?;
            op.with_calls(outcomes, (each_thread, fetched), CallTask::Change(change.clone()), |_| Some(())).await
        };
        let outcomes = self.reading(&set, work).await;
        self.session().edits += 1;
        outcomes
    }

    /// Asks the threads that answer `NeedsValue` again, with those values. Each round brings every such thread one
    /// further through its expression. Also gives all that was fetched.
    pub(super) async fn with_remote_values<T: Eq + Hash>(
        &self,
        set: &PtSet,
        ask: impl AsyncFn(PtSet, RemoteValues) -> Result<Classes<Outcome<T>>>,
    ) -> Result<(Classes<Outcome<T>>, RemoteValues)> {
        let (mut outcomes, mut fetched) = (ask(set.clone(), RemoteValues::new()).await?, RemoteValues::new());
        loop {
            let (mut wanted, mut waiting) = (BTreeMap::<u32, Vec<(String, Language)>>::new(), Vec::new());
            for (outcome, set) in outcomes.take_where(|outcome| needs_value(outcome, &fetched)) {
                if let Err(InspectError::NeedsValue { process, text, language }) = outcome {
                    wanted.entry(process).or_default().push((text, language));
                }
                waiting.push(set);
            }
            if waiting.is_empty() {
                return Ok((outcomes, fetched));
            }
            for (process, texts) in wanted {
                self.fetch_values(process, texts, &mut fetched).await?;
            }
            let again = ask(PtSet::union_of(&Vec::from_iter(&waiting)), fetched.clone()).await?;
            again.into_sorted().into_iter().for_each(|(set, outcome)| outcomes.add_set(&set, outcome));
        }
    }

    /// Each of `texts` gets an entry in `fetched`, which may be an error.
    async fn fetch_values(
        &self,
        process: u32,
        texts: Vec<(String, Language)>,
        fetched: &mut RemoteValues,
    ) -> Result<()> {
        let (set, question) = (PtSet::process(process), queries::CopyValues { process, texts: texts.clone() }.into());
        let ask = asks::Inspect { set, each_thread: false, samples: false, question, fetched: RemoteValues::new() };
        let failure = match self.ask(ask).await?.into_sorted().pop() {
            Some((_, Ok(Answer::CopyValues(values)))) if values.len() == texts.len() => {
                let mut size: u64 = fetched.values().flatten().map(RemoteValue::size).sum();
                for ((text, _), value) in texts.into_iter().zip(values) {
                    size += value.as_ref().map_or(0, RemoteValue::size);
                    fetched.insert(text, if size > MAX_REMOTE_BYTES { Err(RemoteValue::too_large()) } else { value });
                }
                return Ok(());
            }
            Some((_, Err(InspectError::Running))) => format!("process {process} is running; halt it first"),
            Some((_, Err(error))) => format!("process {process}: {error}"),
            _ if self.session().table().unreachable().contains(process) => format!("process {process} is out of reach"),
            _ => format!("there is no process {process}"),
        };
        fetched.extend(texts.into_iter().map(|(text, _)| (text, Err(failure.clone().into()))));
        Ok(())
    }

    /// Replaces each `NeedsCall` among `outcomes` with what comes of making the calls.
    async fn with_calls<T: Eq + Hash>(
        &self,
        mut outcomes: Classes<Outcome<T>>,
        (each_thread, fetched): (bool, RemoteValues),
        task: CallTask,
        convert: impl Fn(Option<Answer>) -> Option<T>,
    ) -> Result<Classes<Outcome<T>>> {
        let Some(set) = outcomes.remove(&Err(InspectError::NeedsCall)) else { return Ok(outcomes) };
        let _lock = self.lock(Lock::Calls).await?;
        for (set, outcome) in self.ask_to_the_end(asks::Call { set, each_thread, task, fetched }).await?.into_sorted() {
            outcome.map(&convert).transpose().into_iter().for_each(|outcome| outcomes.add_set(&set, outcome));
        }
        self.session().edits += 1;
        self.session().flush_events();
        Ok(outcomes)
    }
}
