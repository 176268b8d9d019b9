//! Why a command did not complete.

use crate::session;

#[derive(Debug)]
pub(super) enum Failure {
    Message(String),
    /// With the line and the byte in it to point at.
    Syntax {
        line: String,
        offset: usize,
        message: String,
    },
    /// The user has been told already.
    Reported,
    Interrupted,
    /// The user answered no.
    Declined,
    Quit,
    /// The job is kept, and another front end has come or is awaited.
    HandedOver,
}

pub(super) type Outcome<T = ()> = Result<T, Failure>;

/// How much of a long line is shown on each side of a syntax error.
const EXCERPT: usize = 60;

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::Message(message.to_owned())
    }
}

impl From<session::Error> for Failure {
    fn from(error: session::Error) -> Self {
        match error {
            session::Error::Failed(message) => Self::Message(message),
            session::Error::Interrupted => Self::Interrupted,
        }
    }
}

impl Failure {
    /// Points `offset` bytes into `part`, which is a slice of `line`.
    pub fn at(line: &str, part: &str, offset: usize, message: impl ToString) -> Self {
        let start = part.as_ptr().addr().wrapping_sub(line.as_ptr().addr());
        let (line, offset) = if start <= line.len() { (line, start + offset) } else { (part, offset) };
        Self::Syntax { line: line.to_owned(), offset, message: message.to_string() }
    }

    /// What to print after `error: `, if anything.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Message(message) => Some(message.clone()),
            Self::Syntax { line, offset, message } => {
                let column = line[..line.floor_char_boundary(*offset)].chars().count();
                let skipped = column.saturating_sub(EXCERPT);
                let excerpt: String = line
                    .chars()
                    .skip(skipped)
                    .take(2 * EXCERPT)
                    .map(|c| if c.is_control() { '?' } else { c })
                    .collect();
                Some(format!("{message} (column {})\n  {excerpt}\n  {:2$}^", column + 1, "", column - skipped))
            }
            _ => None,
        }
    }
}

/// `; did you mean x?` for the nearest of `known`, if one is near.
pub(super) fn suggestion<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    let word: String = word.chars().take(40).collect::<String>().to_lowercase();
    let distances = known.map(|name| (strsim::damerau_levenshtein(&word, &name.to_lowercase()), name));
    let nearest = distances
        .filter(|&(distance, name)| distance == 0 || distance <= 2 && distance * 2 < name.len())
        .min_by_key(|pair| pair.0);
    nearest.map(|(_, name)| format!("; did you mean {name}?")).unwrap_or_default()
}
