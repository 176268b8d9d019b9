//! Merges the replies of several agents to one request. The order does not matter, so it can happen at any level.

use super::{Answer, Answers, Reply};
use crate::inspect::{InspectError, Value};

/// The parts of all distinct values in one reply. Past this, further large ones are left out.
const MAX_WEIGHT: usize = 1_000_000;

/// Keeps a reply small when every rank has another large value.
#[derive(Default)]
pub struct ReplyBudget(usize);

impl ReplyBudget {
    /// What to add to `answers` in place of `outcome`.
    pub fn admit(&mut self, answers: &Answers, outcome: Result<Answer, InspectError>) -> Result<Answer, InspectError> {
        if let Ok(Answer::Value(value, language)) = &outcome
            && value.weight() > 1
            && !answers.has(&outcome)
        {
            self.0 += value.weight();
            if self.0 > MAX_WEIGHT {
                return Ok(Answer::Value(Value::Omitted, *language));
            }
        }
        outcome
    }
}

#[derive(Default)]
pub struct Merged {
    pub reply: Reply,
    budget: ReplyBudget,
}

impl Merged {
    /// A failure anywhere is the reply. Kinds that only one agent gives replace `Done`.
    pub fn add(&mut self, other: Reply) {
        if let (Reply::Done, Reply::Answers(_)) = (&self.reply, &other) {
            self.reply = Reply::Answers(Answers::default());
        }
        match (&mut self.reply, other) {
            (Reply::Failed(_), _) | (_, Reply::Done) => {}
            (Reply::Answers(answers), Reply::Answers(more)) => {
                for (set, outcome) in more.into_sorted() {
                    let outcome = self.budget.admit(answers, outcome);
                    answers.add_set(&set, outcome);
                }
            }
            (Reply::Processes(all), Reply::Processes(more)) => *all = all.union(&more),
            (Reply::MpiStates(all), Reply::MpiStates(more)) => all.extend(more),
            (Reply::Threads { numbered, hidden }, Reply::Threads { numbered: more, hidden: more_hidden }) => {
                *numbered = numbered.union(&more);
                hidden.extend(more_hidden);
                hidden.sort();
            }
            (Reply::Usage(all), Reply::Usage(more)) => {
                for (id, tally) in more {
                    let total = all.entry(id).or_default();
                    total.hits = total.hits.saturating_add(tally.hits);
                    total.mechanisms.extend(tally.mechanisms);
                    total.paths.extend(tally.paths);
                }
            }
            (own, other) => *own = other,
        }
    }
}
