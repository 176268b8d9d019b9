//! The numbered list of command lines, and the `!` forms that run one again.

use std::collections::VecDeque;

use super::failure::Failure;
use crate::render::ErrorKind;

const MAX_KEPT: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub(super) enum RecallError {
    #[error("after ! give !, a number, -number, or the start of an earlier command")]
    Empty,
    #[error("no earlier command matches !{0}; history lists them")]
    NoMatch(String),
}

impl From<RecallError> for Failure {
    fn from(error: RecallError) -> Self {
        Self::new(if matches!(error, RecallError::Empty) { ErrorKind::Syntax } else { ErrorKind::UnknownName }, error)
    }
}

#[derive(Default)]
pub(super) struct History {
    lines: VecDeque<String>,
    forgotten: usize,
}

impl History {
    pub fn add(&mut self, line: &str) {
        if self.lines.len() == MAX_KEPT {
            self.lines.pop_front();
            self.forgotten += 1;
        }
        self.lines.push_back(line.to_owned());
    }

    /// The last `count` lines with their numbers.
    pub fn last(&self, count: usize) -> impl Iterator<Item = (usize, &String)> {
        (self.forgotten + 1..).zip(&self.lines).skip(self.lines.len().saturating_sub(count))
    }

    /// Replaces `!!`, `!n`, `!-n` or `!text` at the start of `line`.
    pub fn recall(&self, line: &str) -> Result<String, RecallError> {
        let (wanted, rest) = line[1..].split_at(line[1..].find([' ', ';']).unwrap_or(line.len() - 1));
        // All that follows may be the text to look for, as in `!print a`.
        if rest.starts_with(' ')
            && !wanted.is_empty()
            && let Some(found) = self.lines.iter().rfind(|earlier| earlier.starts_with(&line[1..]))
        {
            return Ok(found.clone());
        }
        let index = match (wanted, wanted.parse::<i64>()) {
            ("", _) => return Err(RecallError::Empty),
            ("!", _) => self.lines.len().checked_sub(1),
            (_, Ok(back @ ..0)) => self.lines.len().checked_sub(back.unsigned_abs() as usize),
            (_, Ok(number)) => (number as usize).checked_sub(self.forgotten + 1),
            _ => self.lines.iter().rposition(|earlier| earlier.starts_with(wanted)),
        };
        index
            .and_then(|index| self.lines.get(index))
            .map(|found| format!("{found}{rest}"))
            .ok_or_else(|| RecallError::NoMatch(wanted.to_owned()))
    }
}
