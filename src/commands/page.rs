//! The job process's side of `--web`. The server itself is a front end, which the command line hands in.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::protocol::console::PageRequest;
use crate::render::{Event, Text};
use crate::service::Connector;

/// Starts a server on this port, or with `None` on any.
pub type StartServer = fn(Option<u16>, Connector, Arc<OpenPages>) -> io::Result<Box<dyn PageServer>>;

/// Dropping it waits a moment for its pages to hear that the session has ended.
pub trait PageServer {
    fn port(&self) -> u16;

    /// With the token.
    fn address(&self) -> String;
}

/// How many pages are open, and when the last one went. A kept job lasts while it has one.
#[derive(Default)]
pub struct OpenPages(Mutex<(usize, Option<Instant>)>);

impl OpenPages {
    fn state(&self) -> std::sync::MutexGuard<'_, (usize, Option<Instant>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self) -> usize {
        self.state().0
    }

    pub fn add(&self) {
        self.state().0 += 1;
    }

    pub fn remove(&self) {
        let mut state = self.state();
        *state = (state.0 - 1, Some(Instant::now()));
    }

    /// For how long none has been open.
    pub(super) fn absence(&self) -> Duration {
        match *self.state() {
            (0, last) => last.map_or(Duration::MAX, |it| it.elapsed()),
            _ => Duration::ZERO,
        }
    }
}

/// A job has at most one server, which lasts as long as it does.
pub(super) struct Web {
    pub start: StartServer,
    pub service: Connector,
    pub pages: Arc<OpenPages>,
    pub server: Option<Box<dyn PageServer>>,
}

impl Web {
    /// Starts the server unless it runs, and gives what to tell the user.
    pub fn open(&mut self, request: &PageRequest) -> io::Result<(Text, Event)> {
        let server = match self.server.take() {
            Some(server) => server,
            None => (self.start)(request.port, self.service.clone(), self.pages.clone())?,
        };
        let (port, url) = (server.port(), server.address());
        self.server = Some(server);
        let tunnel = request
            .remote_login
            .as_ref()
            .map(|login| shell_words::join(["ssh", "-N", "-L", &format!("{port}:127.0.0.1:{port}"), login]));
        let lines = [
            request.port.filter(|&it| it != port).map(|_| format!("this job's page already has port {port}")),
            Some(format!("the page is at {url}")),
            tunnel.as_ref().map(|command| format!("to reach it, run on your own machine: {command}")),
        ];
        Ok((Vec::from_iter(lines.into_iter().flatten()).join("\n").into(), Event::Web { url, tunnel }))
    }
}
