//! Where the lines of the log and the reports of panics go: to a file, to standard error, or towards the session.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};

use super::settings::open_to_append;
use crate::os::escape;

/// Below PIPE_BUF, so that even a pipe takes a line whole or not at all.
const MAX_LINE: usize = 4000;
/// How many lines wait for a link to the session. Older ones go to the file, if it is on this host.
const MAX_HELD: usize = 1000;

/// What one process of hpd passes towards the session for the user to read.
#[derive(Debug, Serialize, Deserialize)]
pub enum Record {
    Line(String),
    /// For the user to see even when there is no log.
    Panic(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// To the file, or without one to standard error.
    FileOrStderr,
    /// Standard error is a launcher's or a rank's, or leads nowhere.
    FileOnly,
    /// Through `forward_to`. The file may be on another host, and appending over NFS is not atomic.
    Forward,
}

/// Returns whether it has taken the record.
type Sink = Box<dyn Fn(&Record) -> bool + Send>;

struct Forwarding {
    sink: Option<Sink>,
    held: VecDeque<String>,
}

static LOCAL: OnceLock<(Route, Option<File>)> = OnceLock::new();
static FORWARDING: Mutex<Forwarding> = Mutex::new(Forwarding { sink: None, held: VecDeque::new() });

fn forwarding() -> MutexGuard<'static, Forwarding> {
    FORWARDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The front end has created the file, so a host that lacks it gets no stray copy.
pub(super) fn open(path: Option<&Path>, route: Route) {
    let is_local = route == Route::FileOrStderr;
    let file = match path {
        // On another host, the name of a terminal or a pipe means something else.
        Some(path) => (is_local || path.is_file()).then(|| open_to_append(path, false)),
        None => is_local.then(|| io::stderr().as_fd().try_clone_to_owned().map(File::from)),
    };
    LOCAL.get_or_init(|| (route, file.and_then(Result::ok)));
}

fn write_locally(line: &str) {
    if let Some((_, Some(file))) = LOCAL.get() {
        // The log is where a failure would be told.
        _ = (&*file).write_all(format!("{line}\n").as_bytes());
    }
}

impl Forwarding {
    fn offer(&self, record: &Record) -> bool {
        self.sink.as_ref().is_some_and(|sink| sink(record))
    }

    fn send_or_hold(&mut self, line: String) {
        if !self.offer(&Record::Line(line.clone())) {
            self.held.push_back(line);
            let excess = self.held.len().saturating_sub(MAX_HELD);
            self.held.drain(..excess).for_each(|line| write_locally(&line));
        }
    }
}

/// Writes `text` as one line, however long it is and whatever it holds.
pub(super) fn write_line(text: &str) {
    let mut line = escape(text.trim_end_matches('\n')).replace('\n', "\\n");
    line.truncate(line.floor_char_boundary(MAX_LINE));
    match LOCAL.get() {
        Some((Route::Forward, _)) => forwarding().send_or_hold(line),
        _ => write_locally(&line),
    }
}

/// From now on `sink` is offered the reports of panics, and under `Route::Forward` the log's lines.
///
/// It must neither log nor panic. A line that it refuses waits for the next sink, and a report goes to standard error.
pub fn forward_to(sink: impl Fn(&Record) -> bool + Send + 'static) {
    let mut forwarding = forwarding();
    forwarding.sink = Some(Box::new(sink));
    std::mem::take(&mut forwarding.held).into_iter().for_each(|line| forwarding.send_or_hold(line));
}

/// Treats a record, usually another process's, as this process's own.
pub fn accept(record: Record) {
    match &record {
        Record::Line(line) => write_line(line),
        Record::Panic(_) if forwarding().offer(&record) => {}
        // There is nowhere else to tell it.
        Record::Panic(report) => _ = io::stderr().write_all(format!("{}\n", escape(report)).as_bytes()),
    }
}

/// Call at the end of the process: lines that never reached the session go to the file, if it is on this host.
pub fn flush() {
    forwarding().held.drain(..).for_each(|line| write_locally(&line));
}
