//! Between the front end, which owns the terminal, and the job process, which owns everything else.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Stream;

#[derive(Debug, Serialize, Deserialize)]
pub enum StartupAction {
    Script(PathBuf),
    Command(String),
}

/// What one front end asks of the job process.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Visit {
    pub actions: Vec<StartupAction>,
    pub is_batch: bool,
    pub is_terminal: bool,
    pub has_colour: bool,
    /// Standard output is to be JSON lines.
    pub is_json: bool,
    /// For an editor: the socket on which it waits to become a client of the service too.
    pub editor_socket: Option<String>,
    pub page: Option<PageRequest>,
}

/// What `--web` asks for.
#[derive(Debug, Serialize, Deserialize)]
pub struct PageRequest {
    pub port: Option<u16>,
    /// `user@host`, if the front end is on a remote login.
    pub remote_login: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Keep {
    pub name: String,
    /// How long the job lasts with no front end.
    pub patience: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToJob {
    /// Answers `Prompt` or `Ask`. `None` is the end of input.
    Line(Option<String>),
    /// Answers `Prompt` when the input could not be read, and says why.
    BadLine(String),
    /// Answers `Prompt` when Ctrl-C threw the line away.
    Cancelled,
    /// Ctrl-C while a command runs.
    Interrupt,
    /// The line up to the cursor.
    Complete(String),
    /// Answers `WantInput`. Empty at the end of input.
    Input(Vec<u8>),
    /// Answers `Mark`.
    Shown(u64),
    /// A signal for the ranks.
    PassSignal(i32),
    /// At a prompt, asks for the text of all events so far, and then `CaughtUp`.
    CatchUp,
}

/// What a text is, for a front end that has several places to show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextKind {
    ProgramOutput,
    /// Of a command.
    Reply,
    Other,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToFront {
    Text(Stream, TextKind, Vec<u8>),
    /// The last line has met an error, which its text has told.
    LineFailed,
    CaughtUp,
    /// How the processes stand, for the line that a slow command shows.
    Progress(String),
    /// Asks for a command line.
    Prompt(String),
    /// Asks a question, whose answer stays out of the history.
    Ask(String),
    /// Asks for one piece of input for the program. The next `Prompt` or `Ask` withdraws it.
    WantInput,
    /// Where the word starts, and what it may become.
    Completions(usize, Vec<String>),
    /// Asks for word when the text so far has been shown.
    Mark(u64),
    /// The job has ended.
    Exit(u8),
    /// The job is kept for another front end.
    Leave(u8),
}

impl Visit {
    /// Someone at a terminal can answer questions.
    pub fn is_interactive(&self) -> bool {
        self.is_terminal && !self.is_batch
    }
}
