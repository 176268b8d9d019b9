//! Line editing at a terminal: history that persists, and Tab completion through the job process.

use std::borrow::Cow;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use crossbeam::channel::Receiver;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::history::FileHistory;
use rustyline::{ColorMode, CompletionType, Config, Editor, ExternalPrinter};

use super::JobLink;
use crate::os::OrLog;
use crate::protocol::console::ToJob;

const HISTORY_LINES: usize = 2000;
const COMPLETION_PATIENCE: Duration = Duration::from_secs(3);

type Completions = (usize, Vec<String>);

struct PromptHelper {
    job: JobLink,
    completions: Receiver<Completions>,
}

impl Completer for PromptHelper {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &rustyline::Context<'_>) -> rustyline::Result<Completions> {
        // An answer that came too late for an earlier Tab is of no use now.
        self.completions.try_iter().for_each(drop);
        self.job.send(&ToJob::Complete(line[..cursor].to_owned()));
        let offered = self.completions.recv_timeout(COMPLETION_PATIENCE).ok();
        Ok(offered.filter(|(start, _)| line[..cursor].is_char_boundary(*start)).unwrap_or((cursor, Vec::new())))
    }
}

impl Highlighter for PromptHelper {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        let bold = anstyle::Style::new().bold();
        format!("{bold}{prompt}{bold:#}").into()
    }
}

impl rustyline::hint::Hinter for PromptHelper {
    type Hint = String;
}

impl rustyline::validate::Validator for PromptHelper {}

impl rustyline::Helper for PromptHelper {}

pub(super) struct LineEditor {
    editor: Editor<PromptHelper, FileHistory>,
    history_file: Option<PathBuf>,
    /// The lines so far of a command that ends in a backslash.
    continued: String,
}

/// `None` if there is nowhere to keep it, as with a read-only home.
fn history_file() -> Option<PathBuf> {
    let directory = crate::mpi::state_directory()?;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
    Some(directory.join("history"))
}

impl LineEditor {
    pub fn new(job: JobLink, completions: Receiver<Completions>, has_colour: bool) -> io::Result<Self> {
        let config = Config::builder().completion_type(CompletionType::List).color_mode(if has_colour {
            ColorMode::Forced
        } else {
            ColorMode::Disabled
        });
        let mut editor = config
            .max_history_size(HISTORY_LINES)
            .and_then(|config| Editor::with_config(config.build()))
            .map_err(io::Error::other)?;
        editor.set_helper(Some(PromptHelper { job, completions }));
        let history_file = history_file();
        if let Some(file) = &history_file {
            editor.load_history(file).or_log("read the history");
        }
        Ok(Self { editor, history_file, continued: String::new() })
    }

    /// `None` on a terminal that cannot redraw a line.
    pub fn printer(&mut self) -> Option<impl ExternalPrinter + Send + use<>> {
        self.editor.create_external_printer().ok()
    }

    pub fn read(&mut self, prompt: &str, is_command: bool) -> ToJob {
        match self.editor.readline(prompt).inspect_err(|_| self.continued.clear()) {
            Ok(line) => {
                let whole = std::mem::take(&mut self.continued) + line.trim_end();
                if let Some(start) = whole.strip_suffix('\\').filter(|_| is_command) {
                    self.continued = start.to_owned();
                } else if is_command && !whole.is_empty() && self.editor.add_history_entry(whole).unwrap_or(false) {
                    // Saved at once, so that it survives a kill.
                    if let Some(file) = &self.history_file {
                        self.editor.append_history(file).or_log("save the history");
                    }
                }
                ToJob::Line(Some(line))
            }
            Err(ReadlineError::Interrupted | ReadlineError::Signal(_)) => ToJob::Cancelled,
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                ToJob::BadLine("that line is not UTF-8; check the terminal's encoding".to_owned())
            }
            // Ctrl-D at a question is a no, not the end of the session.
            Err(ReadlineError::Eof) if !is_command => ToJob::Cancelled,
            Err(_) => ToJob::Line(None),
        }
    }
}
