//! Sorts the agent's answers from its failures, and tells the user of the failures.

use super::failure::{Failure, Outcome};
use super::grammar::Invocation;
use super::shell::Shell;
use crate::inspect::InspectError;
use crate::protocol::{Answer, Question};
use crate::pt_set::{Classes, IdSet, PtSet};

/// What the threads that could answer said, and what went wrong for the others.
pub(super) struct Replies<T> {
    pub answers: Vec<(PtSet, T)>,
    pub failures: Classes<InspectError>,
}

impl<T> Replies<T> {
    pub fn new<A: Eq + std::hash::Hash>(
        answers: Classes<Result<A, InspectError>>,
        pick: impl Fn(A) -> Option<T>,
    ) -> Self {
        let (answers, failures) = answers.split();
        Self {
            answers: answers.into_sorted().into_iter().filter_map(|(set, answer)| Some((set, pick(answer)?))).collect(),
            failures,
        }
    }

    pub fn texts(&self, render: impl Fn(&T) -> String) -> Classes<String> {
        self.answers.iter().map(|(set, answer)| (set.clone(), render(answer))).collect()
    }
}

impl Shell {
    /// Asks each target thread.
    pub fn query<T>(
        &mut self,
        target: &PtSet,
        question: Question,
        pick: impl Fn(Answer) -> Option<T>,
    ) -> Outcome<Replies<T>> {
        Ok(Replies::new(self.session.inspect(target, self.each_thread(), question)?, pick))
    }

    /// Asks each target process, in the thread that stands for it.
    pub fn query_processes<T>(
        &mut self,
        target: &PtSet,
        question: Question,
        pick: impl Fn(Answer) -> Option<T>,
    ) -> Outcome<Replies<T>> {
        Ok(Replies::new(self.session.inspect(target, false, question)?, pick))
    }

    /// Fails if any of these is on a node that is lost.
    pub fn require_reach(&mut self, processes: &IdSet) -> Outcome {
        let missing = self.session.missing_hosts(processes).inspect(|_| self.addressed = IdSet::default());
        missing.map_or(Ok(()), |(missing, why)| Err(format!("{} is out of reach: {why}", self.label(&missing)).into()))
    }

    pub fn say_classes(&self, texts: Classes<String>) {
        self.say(&self.labels().all(texts, |_| String::new()));
    }

    /// With `is_lenient`, being out of scope or running is only a warning. `text` is the expression, if there is one.
    pub fn tell_failures(
        &self,
        failures: Classes<InspectError>,
        invocation: &Invocation<'_>,
        text: &str,
        is_lenient: bool,
    ) -> Outcome {
        let (labels, mut outcome) = (self.labels(), Ok(()));
        let mut failures = failures.into_sorted();
        let is_mild =
            |error: &InspectError| is_lenient && matches!(error, InspectError::OutOfScope(_) | InspectError::Running);
        let rest = failures.split_off(failures.len().min(labels.max_classes));
        for (set, error) in failures {
            match error {
                _ if is_mild(&error) => self.warn(&format!("{} {error}", labels.label(&set))),
                InspectError::Syntax(error) => {
                    outcome = Err(self.report(Failure::at(invocation.line, text, error.offset, &error)))
                }
                _ => outcome = Err(self.report(format!("{} {error}", labels.label(&set)).into())),
            }
        }
        if !rest.is_empty() {
            let others = labels.short(&PtSet::union_of(&rest.iter().map(|(set, _)| set).collect::<Vec<_>>()));
            let message = format!("{others} failed in {} more ways; set MAX_CLASSES to see them", rest.len());
            if rest.iter().all(|(_, error)| is_mild(error)) {
                self.warn(&message)
            } else {
                outcome = Err(self.report(message.into()))
            }
        }
        outcome
    }
}
