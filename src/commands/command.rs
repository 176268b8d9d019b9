//! How a command is written and described, apart from what it does.

/// What comes between the verb and the options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Object {
    Nothing,
    /// The rest of the command, untouched: it has no options.
    Text,
    Words,
    File,
    Location,
    /// Runs to the next option that the command knows.
    Expression,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Nothing,
    /// One word, described so.
    Word(&'static str),
    Set,
    Expression,
}

impl Takes {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Word(what) => what,
            Self::Set => "a set",
            Self::Expression => "an expression",
        }
    }
}

pub(super) type Options = &'static [(&'static str, Takes)];

pub(super) struct Command {
    pub group: &'static str,
    pub name: &'static str,
    pub usage: &'static str,
    pub object: Object,
    pub options: Options,
    pub summary: &'static str,
    pub details: &'static str,
    pub example: &'static str,
}
