//! The one event loop. It takes a message from the session's links or from a client, and polls each pending request.

use std::collections::HashSet;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, never, select};

use super::mailbox::Mailboxes;
use super::messages::{ClientId, RequestId, ServiceEvent, ToClient, ToService};
use super::requests::{End, Reply, Request};
use crate::session::{Error, Incoming, Operation, Outgoing, Result, Session, SharedSession};

/// How often clients hear of changes that no reply has brought them.
const OVERVIEW_INTERVAL: Duration = Duration::from_millis(200);

struct PendingRequest {
    client: Option<ClientId>,
    id: RequestId,
    /// It is a `Wait`, which a client may keep pending only to follow the job.
    is_wait: bool,
    operation: Operation,
    work: Pin<Box<dyn Future<Output = Result<Reply>>>>,
}

pub(super) struct Service {
    messages: Receiver<Incoming>,
    requests: Receiver<ToService>,
    shared: Rc<SharedSession>,
    mailboxes: Mailboxes,
    /// Oldest first, so that requests for the same lock are served in order.
    pending: Vec<PendingRequest>,
    /// The clients that have `defer_changes` on.
    deferring: HashSet<ClientId>,
    is_ending: bool,
    next_overview: Instant,
    /// When there is work to do even if no message comes.
    deadline: Instant,
}

// SAFETY: the session is `Send`, as `new` checks. Only the `Rc`s that it shares with its operations are not, and every
// clone of those is inside this struct, so they all move to another thread together.
unsafe impl Send for Service {}

/// Serves all clients until `has_mail` for the one whose thread runs it, or until `limit`.
///
/// Gives the service back, unless the session has ended.
pub(super) fn run_event_loop(
    mut service: Box<Service>,
    has_mail: impl Fn() -> bool,
    limit: Option<Instant>,
) -> Option<Box<Service>> {
    while !has_mail() && limit.is_none_or(|limit| Instant::now() < limit) {
        service.take_message(limit);
        service.deadline = service.advance();
        if service.is_ending && service.pending.is_empty() {
            // Clients may exit once they hear of the end, so the session's files must be gone by then.
            drop(service.shared);
            return None;
        }
    }
    Some(service)
}

impl Service {
    pub fn new(session: Session, requests: Receiver<ToService>) -> Self {
        let _: &dyn Send = &session;
        let (messages, now) = (session.messages(), Instant::now());
        let (mailboxes, pending, deferring, is_ending) = Default::default();
        let shared = SharedSession::new(session);
        Self { messages, requests, shared, mailboxes, pending, deferring, is_ending, next_overview: now, deadline: now }
    }

    /// Acts on one message, or on the deadline if that comes first. A client's message goes before the session's.
    fn take_message(&mut self, limit: Option<Instant>) {
        if let Ok(message) = self.requests.try_recv() {
            return self.on_client_message(message);
        }
        let only_follows =
            |it: &PendingRequest| it.is_wait && it.client.is_some_and(|id| !self.deferring.contains(&id));
        let (no_messages, is_deferring) =
            (never(), !self.deferring.is_empty() && self.pending.iter().all(only_follows));
        let deadline = limit.into_iter().chain((!is_deferring).then_some(self.deadline)).min();
        select! {
            recv(if is_deferring { &no_messages } else { &self.messages }) -> message => {
                message.into_iter().for_each(|message| self.shared.session().on_message(message));
            }
            recv(self.requests) -> message => message.into_iter().for_each(|message| self.on_client_message(message)),
            default(deadline.map_or(Duration::MAX, |it| it.saturating_duration_since(Instant::now()))) => {
                self.shared.session().on_time();
            }
        }
    }

    fn on_client_message(&mut self, message: ToService) {
        match message {
            ToService::Connect(client, queue) => {
                self.mailboxes.open(client, queue);
                self.mailboxes.update(self.shared.session().overview(), Some(client));
            }
            ToService::Disconnect(client) => {
                self.deferring.remove(&client);
                self.cancel(|pending| pending.client == Some(client));
                // The last client is kept until the end, so that dropping it leaves no process behind.
                match self.mailboxes.len() {
                    1 => self.begin(None, RequestId(u64::MAX), End {}.into()),
                    _ => self.mailboxes.close(client),
                }
            }
            ToService::Submit(client, id, request) => self.begin(client, id, *request),
            ToService::Wake => {}
            ToService::Cancel(id) => self.cancel(|pending| pending.id == id),
            ToService::DeferChanges(client, true) => drop(self.deferring.insert(client)),
            ToService::DeferChanges(client, false) => drop(self.deferring.remove(&client)),
            ToService::Acknowledge(receipt) => self.shared.session().acknowledge(receipt),
        }
    }

    fn begin(&mut self, client: Option<ClientId>, id: RequestId, request: Request) {
        tracing::debug!(%id, request = request.name(), "submitted");
        if self.is_ending {
            return self.reply(client, id, Err(Error::SessionEnded));
        }
        if let Request::End(_) = request {
            self.is_ending = true;
            self.cancel(|_| true);
        }
        let (operation, is_wait) = (Operation::new(self.shared.clone()), matches!(request, Request::Wait(_)));
        self.pending.push(PendingRequest {
            client,
            id,
            is_wait,
            work: Box::pin(request.serve(operation.clone())),
            operation,
        });
    }

    fn cancel(&self, is_meant: impl Fn(&PendingRequest) -> bool) {
        for pending in self.pending.iter().filter(|pending| is_meant(pending)) {
            tracing::debug!(id = %pending.id, "cancelled");
            pending.operation.cancel();
        }
    }

    /// Does all that can be done without another message. Returns when to do so again if none comes.
    fn advance(&mut self) -> Instant {
        let now = Instant::now();
        let deadline = loop {
            self.poll_pending();
            let deadline = self.shared.take_deadline();
            if !self.shared.take_has_advanced() {
                break deadline;
            }
        };
        let due = self.shared.session().next_due();
        self.deliver_events();
        if now >= self.next_overview {
            self.next_overview = now + OVERVIEW_INTERVAL;
            self.mailboxes.update(self.shared.session().overview(), None);
        }
        deadline.unwrap_or(due).min(due).min(self.next_overview)
    }

    /// No waker is needed, since whatever an operation waits for changes only with a message or at its deadline.
    fn poll_pending(&mut self) {
        for mut pending in std::mem::take(&mut self.pending) {
            match pending.work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(reply) => self.reply(pending.client, pending.id, reply),
                Poll::Pending => {
                    if let Some((client, progress)) = pending.client.zip(pending.operation.take_progress()) {
                        self.mailboxes.send_if_room(client, ServiceEvent::Progress(pending.id, progress));
                    }
                    self.pending.push(pending);
                }
            }
        }
    }

    /// The events and the overview that a request has caused come before its reply.
    fn reply(&mut self, client: Option<ClientId>, id: RequestId, reply: Result<Reply>) {
        tracing::debug!(%id, error = reply.as_ref().err().map(tracing::field::display), "served");
        self.deliver_events();
        if let Some(client) = client {
            self.mailboxes.update(self.shared.session().overview(), Some(client));
            self.mailboxes.send(client, ToClient::Reply(id, reply));
        }
    }

    fn deliver_events(&mut self) {
        for outgoing in self.shared.session().take_outgoing() {
            match outgoing {
                Outgoing::Event(event) => self.mailboxes.broadcast(event),
                Outgoing::Receipt(receipt) => self.mailboxes.pass_receipt(receipt),
            }
        }
    }
}
