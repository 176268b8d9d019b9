//! From lines as they were typed or pasted to single commands, and from a command to its words.

use std::io::BufRead;

use super::failure::Failure;
use crate::os::text::{self, Lines};
use crate::render::ErrorKind;

/// Room for a pasted label of a hundred thousand scattered ranks.
pub(super) const MAX_LINE: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("a command line can have at most {MAX_LINE} bytes")]
    TooLong,
    /// The input is not text, never ends its line, or cannot be read.
    #[error(transparent)]
    Unreadable(#[from] text::TextError),
}

impl From<LineError> for Failure {
    fn from(error: LineError) -> Self {
        Self::new(if matches!(error, LineError::TooLong) { ErrorKind::Limit } else { ErrorKind::Syntax }, error)
    }
}

/// A line that is merely too long is left for `Continuation` to refuse. One that goes on for ever ends the input.
/// So does one with a NUL, since what follows it is no text either.
pub fn script_lines(input: impl BufRead) -> impl Iterator<Item = Result<String, LineError>> {
    Lines::new(input, 8 * MAX_LINE).with_error_for_long_line(LineError::TooLong.to_string()).scan(
        false,
        |has_failed, line| {
            let line =
                line.and_then(|line| if line.contains('\0') { text::check(&line).and(Ok(line)) } else { Ok(line) });
            (!std::mem::replace(has_failed, line.is_err())).then(|| Ok(line?))
        },
    )
}

/// Undoes what word processors and web pages do to text.
pub(super) fn normalise(line: &str) -> String {
    let (mut plain, mut characters) = (String::with_capacity(line.len()), line.chars().peekable());
    while let Some(c) = characters.next() {
        let starts_option = plain.chars().next_back().is_none_or(|last| last == ' ')
            && characters.peek().is_some_and(char::is_ascii_alphanumeric);
        plain.extend(match c {
            '\u{feff}' | '\u{200b}' | '\u{2060}' => None,
            '“' | '”' | '„' => Some('"'),
            '‘' | '’' => Some('\''),
            '−' | '‑' => Some('-'),
            '–' | '—'
                if starts_option
                    || plain.ends_with(|last: char| last.is_ascii_digit())
                        && characters.peek().is_some_and(char::is_ascii_digit) =>
            {
                Some('-')
            }
            _ if c.is_whitespace() => Some(' '),
            _ => Some(c),
        });
    }
    plain
}

/// An apostrophe, as in "don't", opens nothing.
fn can_open(c: char, previous: Option<char>) -> bool {
    c == '"' || c == '\'' && !previous.is_some_and(char::is_alphanumeric)
}

/// The length of the quotation that starts `text`, if one does.
fn quotation(text: &str, previous: Option<char>) -> Option<usize> {
    let quote = text.chars().next().filter(|&c| can_open(c, previous))?;
    let mut is_escaped = false;
    let close = text[1..].find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    });
    close.map(|close| close + 2)
}

/// Each character outside quotations, with its offset. A quotation appears as its opening quote.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> + '_ {
    let (mut at, mut previous, mut unclosed) = (0, None, Vec::new());
    std::iter::from_fn(move || {
        let (offset, c) = (at, text[at..].chars().next()?);
        let length = if unclosed.contains(&c) { None } else { quotation(&text[at..], previous) };
        // Searching again for a quote that has no partner would be quadratic.
        if length.is_none() && can_open(c, previous) && !unclosed.contains(&c) {
            unclosed.push(c);
        }
        (at, previous) = (at + length.unwrap_or(c.len_utf8()), Some(c));
        Some((offset, c))
    })
}

pub(super) fn without_comment(line: &str) -> &str {
    let starts_comment = |&(offset, c): &(usize, char)| {
        let (before, after) = (&line[..offset], &line[offset + c.len_utf8()..]);
        c == '#'
            && (before.ends_with([' ', ';']) && (after.is_empty() || after.starts_with(' '))
                || before.trim_start().is_empty())
    };
    unquoted(line).find(starts_comment).map_or(line, |(offset, _)| &line[..offset])
}

/// The commands of a line that has no comment.
pub(super) fn commands(line: &str) -> Vec<&str> {
    let mut start = 0;
    let ends = unquoted(line).filter(|&(_, c)| c == ';').map(|(offset, _)| offset).chain([line.len()]);
    ends.map(|end| line[std::mem::replace(&mut start, end + 1)..end].trim())
        .filter(|command| !command.is_empty())
        .collect()
}

/// Splits at blanks that are outside quotations and, with `keep_brackets`, outside brackets.
pub(super) fn words(text: &str, keep_brackets: bool) -> Vec<&str> {
    let (mut depth, mut start) = (0u32, 0);
    let ends = unquoted(text).filter(|&(offset, c)| {
        match c {
            '(' | '[' if keep_brackets => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ' ' && depth == 0 && !text[..offset].ends_with('\\')
    });
    ends.map(|(offset, _)| offset)
        .chain([text.len()])
        .map(|end| &text[std::mem::replace(&mut start, end + 1)..end])
        .filter(|word| !word.is_empty())
        .collect()
}

/// The text inside, if all of `text` is one quotation.
pub(super) fn unquote(text: &str) -> &str {
    if quotation(text, None) == Some(text.len()) { &text[1..text.len() - 1] } else { text }
}

/// The commands in the body of an alias or of `-do`.
pub(super) fn unquote_commands(text: &str) -> String {
    unquote(text).replace("\\\"", "\"")
}

/// Splits at the first comma that is outside quotations and brackets.
pub(super) fn split_at_comma(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    let (comma, _) = unquoted(text).find(|&(_, c)| {
        depth += i32::from("([<".contains(c)) - i32::from(")]>".contains(c));
        c == ',' && depth <= 0
    })?;
    Some((text[..comma].trim(), text[comma + 1..].trim()))
}

/// The first word and the rest, both trimmed.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(' ').map_or((text, &text[text.len()..]), |(word, rest)| (word, rest.trim_start()))
}

/// Joins lines that end in a backslash.
#[derive(Default)]
pub(super) struct Continuation(String);

impl Continuation {
    pub fn is_open(&self) -> bool {
        !self.0.is_empty()
    }

    /// The whole command line, normalised and without its comment, once `line` completes it.
    pub fn add(&mut self, line: &str) -> Result<Option<String>, LineError> {
        if self.0.len() + line.len() > MAX_LINE {
            self.0.clear();
            return Err(LineError::TooLong);
        }
        let line = normalise(line);
        let line = without_comment(&line).trim_end();
        text::check(line).inspect_err(|_| self.0.clear())?;
        self.0 += line.strip_suffix('\\').unwrap_or(line);
        Ok((!line.ends_with('\\')).then(|| std::mem::take(&mut self.0)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_hash_is_a_comment_only_among_blanks() {
        for (line, kept) in [
            ("  #x", "  "),
            ("p a # why", "p a "),
            ("p a #", "p a "),
            ("b #f.c#3", "b #f.c#3"),
            ("p \" # \"", "p \" # \""),
        ] {
            assert_eq!(without_comment(line), kept);
        }
    }

    #[test]
    fn semicolons_split_outside_quotations() {
        assert_eq!(
            commands("echo don't; p ';' ;; alias a \"b;c\"; echo it's"),
            ["echo don't", "p ';'", "alias a \"b;c\"", "echo it's"]
        );
    }

    proptest! {
        #[test]
        fn splitting_loses_only_separators(text in r#"[aé ;#'"\\()\[\]–]{0,20}"#) {
            let kept = |text: &str| text.replace([' ', ';'], "");
            prop_assert_eq!(kept(&commands(&text).concat()), kept(&text));
            prop_assert_eq!(kept(&words(&text, true).concat()), kept(&text));
            prop_assert!(text.starts_with(without_comment(&text)));
        }
    }
}
