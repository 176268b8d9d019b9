//! Merges the replies of several agents to one request. The order does not matter, so it can happen at any level.

use super::{AgentReply, Answer, Answers, TypedValue};
use crate::inspect::{InspectError, Value};

/// The parts of all distinct values in one reply. Past this, further large ones are left out.
const MAX_WEIGHT: usize = 1_000_000;

/// Keeps a reply small when every rank has another large value.
#[derive(Default)]
pub struct ReplyBudget(usize);

impl ReplyBudget {
    /// What to add to `answers` in place of `outcome`.
    pub fn admit(&mut self, answers: &Answers, outcome: Result<Answer, InspectError>) -> Result<Answer, InspectError> {
        if let Ok(Answer::Print(typed @ TypedValue { value, .. })) = &outcome
            && value.weight() > 1
            && !answers.has(&outcome)
        {
            self.0 += value.weight();
            if self.0 > MAX_WEIGHT {
                return Ok(Answer::Print(TypedValue { value: Value::Omitted, ..typed.clone() }));
            }
        }
        if let Ok(Answer::Parts(list)) = &outcome
            && !answers.has(&outcome)
        {
            self.0 += list.parts.iter().map(|part| part.value.weight()).sum::<usize>();
            if self.0 > MAX_WEIGHT {
                return Err("too many different values to show; narrow the focus".to_owned().into());
            }
        }
        outcome
    }
}

#[derive(Default)]
pub struct Merged {
    pub reply: AgentReply,
    budget: ReplyBudget,
}

impl Merged {
    pub fn add(&mut self, other: AgentReply) {
        if let (AgentReply::Done, AgentReply::Inspect(_)) = (&self.reply, &other) {
            self.reply = AgentReply::Inspect(Answers::default());
        }
        match (&mut self.reply, other) {
            (AgentReply::Inspect(answers), AgentReply::Inspect(more)) => {
                for (set, outcome) in more.into_sorted() {
                    let outcome = self.budget.admit(answers, outcome);
                    answers.add_set(&set, outcome);
                }
            }
            (own, other) => own.merge(other),
        }
    }
}
