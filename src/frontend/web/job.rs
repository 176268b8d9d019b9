//! The client of the service that serves one request of a page.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::inspect::InspectError;
use crate::protocol::Query;
use crate::pt_set::{Mode, PtSet, SetExpr};
use crate::render::browser::state::standing;
use crate::service::{self, Call, Client, Inspect, Overview, Replies, requests};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Service(#[from] service::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Other(String),
}

pub type Result<T = ()> = std::result::Result<T, Refusal>;

pub fn refuse<T>(why: impl ToString) -> Result<T> {
    Err(Refusal::Other(why.to_string()))
}

pub struct Job {
    client: Client,
    /// Whoever sets it must wake the client.
    is_cancelled: Arc<AtomicBool>,
}

impl Job {
    pub fn new(mut client: Client, is_cancelled: Arc<AtomicBool>) -> Self {
        // A new client's first event is a current overview.
        while client.next_event(Duration::MAX).is_none() && !client.is_closed() {}
        Self { client, is_cancelled }
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
    }

    pub fn overview(&self) -> Arc<Overview> {
        self.client.overview().clone()
    }

    pub fn call<C: Call>(&mut self, request: C) -> Result<C::Reply> {
        if self.is_cancelled() {
            return Err(service::Error::Interrupted.into());
        }
        let (ticket, mut has_cancelled) = (self.client.submit(request), false);
        loop {
            if let Some(reply) = self.client.take_reply(&ticket) {
                return Ok(reply?);
            }
            if self.is_cancelled() && !std::mem::replace(&mut has_cancelled, true) {
                self.client.cancel(&ticket);
            }
            self.client.next_event(Duration::MAX);
        }
    }

    pub fn inspect<Q: Query>(&mut self, inspect: Inspect<Q>) -> Result<Replies<Q::Answer>> {
        if inspect.set.is_empty() {
            return Ok(Replies { answers: Vec::new(), failures: Default::default() });
        }
        let replies = self.call(inspect)?;
        if replies.failures.has(&InspectError::Cancelled) {
            Err(service::Error::Interrupted.into())
        } else {
            Ok(replies)
        }
    }

    pub fn ask_threads<Q: Query>(&mut self, set: &PtSet, query: Q) -> Result<Replies<Q::Answer>> {
        self.inspect(Inspect { set: set.clone(), each_thread: true, pauses: false, query })
    }

    /// Each answers once, in the thread that stands for it.
    pub fn ask_processes<Q: Query>(&mut self, set: &PtSet, query: Q) -> Result<Replies<Q::Answer>> {
        self.inspect(Inspect { set: set.clone(), each_thread: false, pauses: false, query })
    }

    /// One process of each executable, for what its files alone can tell. One that has started has more libraries.
    pub fn representatives(&self) -> PtSet {
        let overview = self.overview();
        let started = overview.running.union(&overview.stopped);
        let programs = overview.executables(&overview.all.difference(&overview.unreachable));
        PtSet::whole(
            &programs.iter().filter_map(|(all, _)| all.intersection(&started).first().or(all.first())).collect(),
        )
    }

    /// The members as they are written, which need not exist yet.
    pub fn members(&mut self, set: SetExpr) -> Result<PtSet> {
        Ok(self.call(requests::WrittenMembers { set })?.0)
    }

    pub fn focus(&mut self) -> Result<PtSet> {
        Ok(self.members(self.overview().focus.clone())?.within(&self.overview().all))
    }

    pub fn stopped_focus(&mut self) -> Result<PtSet> {
        Ok(self.focus()?.intersection(&standing(&self.overview())))
    }

    /// As the user types one, with or without its brackets.
    pub fn read_set(&mut self, text: &str) -> Result<SetExpr> {
        let text = Some(text.trim()).filter(|it| it.starts_with('[')).map_or(format!("[{text}]"), str::to_owned);
        let parsed = SetExpr::parse(&text, Mode::Multilevel).or_else(refuse)?;
        match parsed.expr {
            _ if parsed.length < text.len() => refuse("unexpected text after the set"),
            set if set.frozen => self.call(requests::Freeze { set }),
            set => Ok(set),
        }
    }
}
