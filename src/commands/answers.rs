//! Puts queries to the target threads, and tells the user of those that could not answer.

use super::failure::{Failure, Outcome, fail, inspect_problem};
use super::grammar::Invocation;
use super::shell::Shell;
use crate::inspect::InspectError;
use crate::protocol::Query;
use crate::pt_set::{IdSet, PtSet};
use crate::render::{ErrorKind, Failures};
use crate::service::{Inspect, Replies};

impl Shell {
    /// Asks each target thread.
    pub fn query<Q: Query>(&mut self, target: &PtSet, query: Q) -> Outcome<Replies<Q::Answer>> {
        self.call(Inspect { set: target.clone(), each_thread: self.each_thread(), pauses: false, query })
    }

    /// Asks each target process, in the thread that stands for it.
    pub fn query_processes<Q: Query>(&mut self, target: &PtSet, query: Q) -> Outcome<Replies<Q::Answer>> {
        self.call(Inspect { set: target.clone(), each_thread: false, pauses: false, query })
    }

    /// Fails if any of these is on a node that is lost.
    pub fn require_reach(&mut self, processes: &IdSet) -> Outcome {
        let missing = self.overview().missing_hosts(processes).inspect(|_| self.addressed = IdSet::default());
        missing.map_or(Ok(()), |(missing, why)| {
            fail(ErrorKind::Unreachable, format!("{} is out of reach: {why}", self.label(&missing)))
        })
    }

    /// With `is_lenient`, being out of scope or running is only a warning. `text` is the expression, if there is one.
    pub fn failures<T>(
        &self,
        replies: &mut Replies<T>,
        invocation: &Invocation<'_>,
        text: &str,
        is_lenient: bool,
    ) -> Failures {
        let (labels, all) = (self.labels(), std::mem::take(&mut replies.failures).into_sorted());
        let is_fatal =
            |error: &InspectError| !is_lenient || !matches!(error, InspectError::OutOfScope(_) | InspectError::Running);
        let pointing = |error: &InspectError| match error {
            InspectError::Syntax(error) => Some(Failure::at(invocation.line, text, error.offset, error)),
            _ => None,
        };
        let line = |(set, error): &(PtSet, InspectError)| {
            let text = pointing(error).and_then(|failure| failure.text());
            (text.unwrap_or_else(|| format!("{} {error}", labels.label(set))), is_fatal(error))
        };
        let (shown, rest) = all.split_at(all.len().min(labels.max_classes));
        let mut untold: Vec<_> = shown.iter().map(line).collect();
        if !rest.is_empty() {
            let others = labels.short(&PtSet::union_of(&rest.iter().map(|(set, _)| set).collect::<Vec<_>>()));
            let message = format!("{others} failed in {} more ways; set MAX_CLASSES to see them", rest.len());
            untold.push((message, rest.iter().any(|(_, error)| is_fatal(error))));
        }
        let problem = |error| pointing(error).and_then(|it| it.problem()).unwrap_or_else(|| inspect_problem(error));
        let fatal = all.iter().find(|(_, error)| is_fatal(error));
        Failures {
            each: all.iter().map(|(set, error)| (set.clone(), problem(error))).collect(),
            error: fatal.or(all.first().filter(|_| replies.answers.is_empty())).map(|(_, error)| problem(error)),
            are_fatal: fatal.is_some(),
            untold,
        }
    }

    /// Shows their text now. Otherwise it follows that of the response.
    pub fn tell(&self, failures: &mut Failures) {
        for (line, is_error) in failures.untold.drain(..) {
            match is_error {
                true => self.screen().answer_error(&self.placed(&line)),
                false => self.screen().answer_warning(&self.placed(&line)),
            }
        }
    }
}
