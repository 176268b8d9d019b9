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
use crate::session::{Error, Operation, Outgoing, Result, Session, SharedSession};

/// How often clients hear of changes that no reply has brought them.
const OVERVIEW_INTERVAL: Duration = Duration::from_millis(200);

struct PendingRequest {
    client: Option<ClientId>,
    id: RequestId,
    operation: Operation,
    work: Pin<Box<dyn Future<Output = Result<Reply>>>>,
}

struct Service {
    shared: Rc<SharedSession>,
    mailboxes: Mailboxes,
    /// Oldest first, so that requests for the same lock are served in order.
    pending: Vec<PendingRequest>,
    /// The clients that have `defer_changes` on.
    deferring: HashSet<ClientId>,
    is_ending: bool,
    next_overview: Instant,
}

/// Returns when `End` has been served, or when the last client has gone and the session has been ended.
pub(super) fn run_event_loop(session: Session, mut requests: Receiver<ToService>) {
    let (messages, no_messages) = (session.messages(), never());
    let mut service = Service {
        shared: SharedSession::new(session),
        mailboxes: Mailboxes::default(),
        pending: Vec::new(),
        deferring: HashSet::new(),
        is_ending: false,
        next_overview: Instant::now(),
    };
    loop {
        let deadline = service.advance();
        if service.is_ending && service.pending.is_empty() {
            break;
        }
        let is_deferring = service.pending.is_empty() && !service.deferring.is_empty();
        let (messages, patience) = match is_deferring {
            true => (&no_messages, Duration::MAX),
            false => (&messages, deadline.saturating_duration_since(Instant::now())),
        };
        select! {
            recv(messages) -> message => message.into_iter().for_each(|it| service.shared.session().on_message(it)),
            recv(requests) -> request => match request {
                Ok(request) => service.on_client_message(request),
                Err(_) => requests = never(),
            },
            default(patience) => service.shared.session().on_time(),
        }
    }
    // Clients may exit once they hear of the end, so the session's files must be gone by then.
    drop(service.shared);
    drop(service.mailboxes);
}

impl Service {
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
        let operation = Operation::new(self.shared.clone());
        self.pending.push(PendingRequest { client, id, work: Box::pin(request.serve(operation.clone())), operation });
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
