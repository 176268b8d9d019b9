//! Errors as JSON.

use schemars::JsonSchema;
use serde::Serialize;

/// What went wrong. A kind keeps its name in later releases, which may add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    /// The line, a set, an option or an expression is not well formed.
    Syntax,
    /// No command has that name, or several start so.
    UnknownCommand,
    /// The program has nothing of that name, or no earlier command matches.
    UnknownName,
    /// The program has no code at that location.
    UnknownLocation,
    /// The name exists, but not where the thread is.
    OutOfScope,
    /// The variable is optimised out, not allocated or not present.
    NoValue,
    /// The program's memory could not be read.
    Unreadable,
    /// The expression could not be evaluated for another reason.
    Evaluation,
    /// A function that was called crashed, threw, was interrupted or took too long.
    Call,
    /// No set, or no loaded executable, has that name.
    UnknownSet,
    /// The set has no members.
    EmptySet,
    /// The process has not started, or has ended.
    NotStarted,
    /// The process must be halted first.
    Running,
    /// The process is a core file, which can only be looked at.
    CoreFile,
    /// The process is on a node that is lost.
    Unreachable,
    /// The source file is missing, or the program has no line information.
    NoSource,
    /// A file could not be found, read or written.
    File,
    /// The job could not be set up or started.
    Launch,
    /// A process could not be attached to.
    Attach,
    /// The command cannot be used here, or clashes with an earlier one.
    NotAllowed,
    /// The command goes beyond one of hpd's limits.
    Limit,
    /// A command in the script failed, and has a reply of its own.
    Script,
    /// Ctrl-C, or SIGINT, cut the command short.
    Interrupted,
    /// Any other failure.
    Failed,
}

/// Why a command failed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Problem {
    /// For a program to tell errors apart.
    pub kind: ErrorKind,
    /// For people. Its wording may change.
    pub message: String,
    /// Where a syntax error is, in characters from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

impl Problem {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), column: None }
    }
}
