//! The numbered list of command lines, and the `!` forms that run one again.

use std::collections::VecDeque;

const MAX_KEPT: usize = 10_000;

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
    pub fn recall(&self, line: &str) -> Result<String, String> {
        let (wanted, rest) = line[1..].split_at(line[1..].find([' ', ';']).unwrap_or(line.len() - 1));
        // All that follows may be the text to look for, as in `!print a`.
        if rest.starts_with(' ')
            && !wanted.is_empty()
            && let Some(found) = self.lines.iter().rfind(|earlier| earlier.starts_with(&line[1..]))
        {
            return Ok(found.clone());
        }
        let index = match (wanted, wanted.parse::<i64>()) {
            ("", _) => return Err("after ! give !, a number, -number, or the start of an earlier command".to_owned()),
            ("!", _) => self.lines.len().checked_sub(1),
            (_, Ok(back @ ..0)) => self.lines.len().checked_sub(back.unsigned_abs() as usize),
            (_, Ok(number)) => (number as usize).checked_sub(self.forgotten + 1),
            _ => self.lines.iter().rposition(|earlier| earlier.starts_with(wanted)),
        };
        index
            .and_then(|index| self.lines.get(index))
            .map(|found| format!("{found}{rest}"))
            .ok_or_else(|| format!("no earlier command matches !{wanted}; history lists them"))
    }
}
