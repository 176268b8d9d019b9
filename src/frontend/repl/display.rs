//! Writes text, above the line that is being typed if there is one.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam::channel::{SendTimeoutError, Sender, bounded};
use nix::sys::termios::{self, SetArg, Termios};
use rustyline::ExternalPrinter;

use super::progress::Progress;
use crate::os::OrLog;
use crate::protocol::Stream;

#[derive(Clone)]
pub(super) struct Display {
    pub progress: Progress,
    is_at_prompt: Arc<AtomicBool>,
    has_lost_link: Arc<AtomicBool>,
    /// To a thread of its own: rustyline's printer blocks for good if the prompt ends while it has text waiting.
    printer: Option<Sender<String>>,
    /// The terminal's settings from before any line editing.
    terminal: Option<libc::termios>,
}

impl Display {
    pub fn new(printer: Option<impl ExternalPrinter + Send + 'static>, progress: Progress) -> io::Result<Self> {
        let start = |mut printer: Box<dyn ExternalPrinter + Send>| {
            let (sender, texts) = bounded(0);
            std::thread::Builder::new()
                .spawn(move || texts.into_iter().try_for_each(|text| printer.print(text)))
                .map(|_| sender)
        };
        let terminal = termios::tcgetattr(io::stdin()).ok().map(Into::into);
        Ok(Self {
            progress,
            is_at_prompt: Arc::default(),
            has_lost_link: Arc::default(),
            printer: printer.map(|printer| start(Box::new(printer))).transpose()?,
            terminal,
        })
    }

    pub fn at_prompt<T>(&self, read: impl FnOnce() -> T) -> T {
        self.is_at_prompt.store(true, Ordering::SeqCst);
        if self.has_lost_link.load(Ordering::SeqCst) {
            self.leave_if_at_prompt();
        }
        self.progress.set_busy(false);
        let line = read();
        self.progress.set_busy(true);
        self.is_at_prompt.store(false, Ordering::SeqCst);
        line
    }

    /// Waits while the terminal is busy, which holds a flood of output back at its source.
    pub fn show(&self, stream: Stream, bytes: Vec<u8>) -> io::Result<()> {
        while let Some(printer) = self.printer.as_ref().filter(|_| self.is_at_prompt.load(Ordering::SeqCst)) {
            match printer.send_timeout(String::from_utf8_lossy(&bytes).into_owned(), Duration::from_millis(20)) {
                Ok(()) => return Ok(()),
                Err(SendTimeoutError::Timeout(_)) => {}
                Err(SendTimeoutError::Disconnected(_)) => break,
            }
        }
        let _erased = self.progress.erase();
        let written = match stream {
            Stream::Out => io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()),
            Stream::Err => io::stderr().write_all(&bytes),
        };
        written.inspect_err(|error| {
            if error.kind() != io::ErrorKind::BrokenPipe {
                // There is nowhere else to tell it.
                _ = writeln!(io::stderr(), "error: cannot write the output: {error}");
            }
        })
    }

    /// The link has closed. A read at the prompt cannot be cut short, so end the process from here.
    pub fn leave_if_at_prompt(&self) {
        self.has_lost_link.store(true, Ordering::SeqCst);
        if self.is_at_prompt.load(Ordering::SeqCst) {
            self.terminal.inspect(|&settings| {
                _ = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &Termios::from(settings))
                    .or_log("restore the terminal")
            });
            // There is nowhere else to tell it.
            _ = writeln!(
                io::stderr(),
                "error: the session has ended: hpd's job process has gone, or its output cannot be written"
            );
            std::process::exit(1);
        }
    }
}
