//! Why a command did not complete.

use crate::debuginfo::SourceError;
use crate::inspect::InspectError;
use crate::protocol::AgentError;
use crate::render::{ErrorKind, Problem};
use crate::service;

#[derive(Debug)]
pub(super) enum Failure {
    Message(ErrorKind, String),
    /// With the line and the byte in it to point at.
    Syntax {
        kind: ErrorKind,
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
    /// The front end is to leave with this exit status, and the job is to wait for another.
    Kept(u8),
    /// The job is kept, and another front end has come.
    HandedOver,
}

pub(super) type Outcome<T = ()> = Result<T, Failure>;

/// How much of a long line is shown on each side of a syntax error.
const EXCERPT: usize = 60;

impl From<service::Error> for Failure {
    fn from(error: service::Error) -> Self {
        use service::Error as E;
        let kind = match &error {
            E::Interrupted => return Self::Interrupted,
            E::UnknownSet(_) | E::UnknownExecutable(_) => ErrorKind::UnknownSet,
            E::NoAnswer(_) => ErrorKind::Unreachable,
            E::HasLauncher
            | E::MixedMpi { .. }
            | E::NotLoaded(_)
            | E::PartOfJob { .. }
            | E::InReplay(_)
            | E::NoFloatTraps => ErrorKind::NotAllowed,
            E::TooManyProcesses(_) | E::TooManyFiles { .. } => ErrorKind::Limit,
            E::NotEnded(_) | E::NotDetached(_) => ErrorKind::Running,
            E::Launch(_) | E::Batch(_) => ErrorKind::Launch,
            E::Attach(_) => ErrorKind::Attach,
            E::Program(_) | E::Core(_) | E::Io(_) | E::Refused(AgentError::CannotOpen { .. }) => ErrorKind::File,
            E::SessionEnded | E::AgentEnded | E::UnexpectedReply | E::Refused(_) | E::NotFoundAgain(_) => {
                ErrorKind::Failed
            }
        };
        Self::new(kind, error)
    }
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        Self::new(ErrorKind::NoSource, error)
    }
}

pub(super) fn inspect_problem(error: &InspectError) -> Problem {
    let kind = match error {
        InspectError::Syntax(_) => ErrorKind::Syntax,
        InspectError::OutOfScope(_) => ErrorKind::OutOfScope,
        InspectError::Undeclared(_) => ErrorKind::UnknownName,
        InspectError::Running => ErrorKind::Running,
        InspectError::NotStarted => ErrorKind::NotStarted,
        InspectError::Absent(_) => ErrorKind::NoValue,
        InspectError::Cancelled => ErrorKind::Interrupted,
        InspectError::Unreadable(_) => ErrorKind::Unreadable,
        InspectError::CallFailed(_) => ErrorKind::Call,
        InspectError::Failed(_) | InspectError::NeedsCall | InspectError::NeedsValue { .. } => ErrorKind::Evaluation,
    };
    Problem::new(kind, error)
}

pub(super) fn fail<T>(kind: ErrorKind, message: impl ToString) -> Outcome<T> {
    Err(Failure::new(kind, message))
}

fn column(line: &str, offset: usize) -> usize {
    line[..line.floor_char_boundary(offset)].chars().count()
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self::Message(kind, message.to_string())
    }

    /// Points `offset` bytes into `part`, which is a slice of `line`.
    pub fn at(line: &str, part: &str, offset: usize, message: impl ToString) -> Self {
        let start = part.as_ptr().addr().wrapping_sub(line.as_ptr().addr());
        let (line, offset) = if start <= line.len() { (line, start + offset) } else { (part, offset) };
        Self::Syntax { kind: ErrorKind::Syntax, line: line.to_owned(), offset, message: message.to_string() }
    }

    pub fn of_kind(mut self, new: ErrorKind) -> Self {
        if let Self::Message(kind, _) | Self::Syntax { kind, .. } = &mut self {
            *kind = new;
        }
        self
    }

    /// Whether the front end's conversation ends with it.
    pub fn ends_visit(&self) -> bool {
        matches!(self, Self::Quit | Self::Kept(_) | Self::HandedOver)
    }

    /// What a JSON reply says of it. Leaving is no problem.
    pub fn problem(&self) -> Option<Problem> {
        match self {
            Self::Message(kind, message) => Some(Problem::new(*kind, message)),
            Self::Syntax { kind, line, offset, message } => {
                Some(Problem { column: Some(column(line, *offset) + 1), ..Problem::new(*kind, message) })
            }
            Self::Reported => Some(Problem::new(ErrorKind::Script, "a command in the script failed")),
            Self::Interrupted | Self::Declined => Some(Problem::new(ErrorKind::Interrupted, "interrupted")),
            Self::Quit | Self::Kept(_) | Self::HandedOver => None,
        }
    }

    /// What to print after `error: `, if anything.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Message(_, message) => Some(message.clone()),
            Self::Syntax { line, offset, message, .. } => {
                let column = column(line, *offset);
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
