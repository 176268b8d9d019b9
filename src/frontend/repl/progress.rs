//! A line under the cursor that says what a slow command is waiting for.
//!
//! The cursor itself stays where it is, since the program may have asked a question there.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(200);
const ERASE_BELOW: &str = "\x1b[J";

#[derive(Default)]
pub(super) struct State {
    busy_since: Option<Instant>,
    detail: String,
    is_drawn: bool,
}

#[derive(Clone, Default)]
pub(super) struct Progress(Arc<Mutex<State>>);

impl Progress {
    /// It stays blank unless `is_wanted`, and the terminal can show it.
    pub fn start(is_wanted: bool) -> io::Result<Self> {
        let progress = Self::default();
        progress.set_busy(true);
        if is_wanted && io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|kind| kind != "dumb") {
            let drawer = progress.clone();
            std::thread::Builder::new().spawn(move || {
                loop {
                    std::thread::sleep(INTERVAL);
                    drawer.draw();
                }
            })?;
        }
        Ok(progress)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn draw(&self) {
        let mut state = self.state();
        let is_in_front = || nix::unistd::tcgetpgrp(io::stderr()) == Ok(nix::unistd::getpgrp());
        if let Some(busy) = state.busy_since.map(|since| since.elapsed()).filter(|&busy| busy >= DELAY && is_in_front())
        {
            // Makes room for a line, and writes there with no wrapping.
            let line = format!("{} s: {}Ctrl-C interrupts", busy.as_secs(), state.detail);
            // Not logged, since the log may go to the same terminal.
            _ = io::stderr()
                .write_all(format!("{ERASE_BELOW}\x1bD\x1b[A\x1b7\x1b[B\r\x1b[?7l{line}\x1b[?7h\x1b8").as_bytes());
            state.is_drawn = true;
        }
    }

    /// It stays away while the result is held.
    pub fn erase(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        if std::mem::take(&mut state.is_drawn) {
            // Not logged, since the log may go to the same terminal.
            _ = io::stderr().write_all(ERASE_BELOW.as_bytes());
        }
        state
    }

    pub fn set_busy(&self, is_busy: bool) {
        self.erase().busy_since = is_busy.then(Instant::now);
    }

    pub fn set_detail(&self, detail: String) {
        self.state().detail = detail;
    }
}
