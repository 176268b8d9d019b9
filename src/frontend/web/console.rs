//! The shell that runs the commands typed in a page. It outlasts the pages, so a reload interrupts no command.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, unbounded};
use serde_json::{Value as Json, json};

use super::feed::{Entry, SharedFeed};
use super::job::{Result, refuse};
use crate::commands::start_page_shell;
use crate::os::OrLog;
use crate::protocol::console::{TextKind, ToFront, ToJob};
use crate::protocol::{self, Stream};
use crate::service::Connector;

const COMPLETION_PATIENCE: Duration = Duration::from_secs(10);

type Completions = (usize, Vec<String>);

pub struct Console {
    feed: Arc<SharedFeed>,
    link: Mutex<UnixStream>,
    /// Locked from a question to its answer.
    completions: Mutex<Receiver<Completions>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Console {
    pub fn start(service: Connector, feed: Arc<SharedFeed>) -> io::Result<Arc<Self>> {
        let (link, (answers, completions)) = (start_page_shell(&service)?, unbounded());
        let console = Arc::new(Self { feed, link: link.into(), completions: completions.into() });
        let reader = console.clone();
        let work = move || reader.follow_shells(&service, &answers).or_log("follow the page's console");
        std::thread::Builder::new().spawn(work).map(|_| console)
    }

    fn write(&self, kind: &'static str, text: impl Into<Vec<u8>>) {
        self.feed.change(|feed| feed.transcript.add(Entry { kind, rank: None, text: text.into() }));
    }

    /// A shell that has been told to quit gets a successor.
    fn follow_shells(&self, service: &Connector, answers: &Sender<Completions>) -> io::Result<()> {
        loop {
            let mut link = BufReader::new(locked(&self.link).try_clone()?);
            loop {
                match protocol::receive(&mut link)? {
                    ToFront::Text(Stream::Err, _, text) => self.write("error", text),
                    ToFront::Text(_, TextKind::Reply, text) => self.write("reply", text),
                    ToFront::Text(_, _, text) => self.write("event", text),
                    ToFront::Prompt(_) => self.feed.change(|feed| feed.is_console_busy = false),
                    ToFront::Completions(start, all) => _ = answers.send((start, all)).or_log("pass completions on"),
                    ToFront::Leave(_) => break,
                    _ => {}
                }
            }
            // With no command running, it has gone because the session has.
            if !self.feed.lock().is_console_busy || self.feed.lock().has_ended {
                return Ok(());
            }
            self.write("reply", "Only hpd's own prompt can end the session. Here, kill or detach ends the job.");
            *locked(&self.link) = start_page_shell(service)?;
        }
    }

    fn send(&self, message: &ToJob) -> Result {
        Ok(protocol::send(&*locked(&self.link), message)?)
    }

    /// Its text goes to the transcript.
    pub fn run(&self, line: &str) -> Result {
        if self.feed.change(|feed| std::mem::replace(&mut feed.is_console_busy, true)) {
            return refuse("the console is still running the last command; Escape interrupts that");
        }
        self.write("command", line);
        self.send(&ToJob::Line(Some(line.replace('\r', ""))))
    }

    pub fn interrupt(&self) -> Result {
        if self.feed.lock().is_console_busy { self.send(&ToJob::Interrupt) } else { Ok(()) }
    }

    /// Gives the part of the line that stays, and what may follow it.
    pub fn complete(&self, line: &str) -> Result<Json> {
        let answers = locked(&self.completions);
        if self.feed.lock().is_console_busy {
            return refuse("the console is still running the last command");
        }
        answers.try_iter().for_each(drop);
        self.send(&ToJob::Complete(line.to_owned()))?;
        let (start, candidates) =
            answers.recv_timeout(COMPLETION_PATIENCE).or_else(|_| refuse("no completion came"))?;
        Ok(json!({"before": line.get(..start).unwrap_or(line), "candidates": candidates}))
    }
}
