//! A front end's connection to the service.

use std::collections::HashMap;
use std::io;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, bounded, select, unbounded};

use super::event_loop::{Service, run_event_loop};
use super::messages::{ClientId, ClientQueue, RequestId, ServiceEvent, ToClient, ToService};
use super::requests::{Call, End, Reply, Request};
use crate::os::OrLog;
use crate::session::{Error, JobOptions, Overview, Result, Session};

/// Stands for a request that has been submitted.
pub struct Ticket<C> {
    pub(super) id: RequestId,
    request: PhantomData<fn() -> C>,
}

impl<C> Ticket<C> {
    pub(super) fn new(id: RequestId) -> Self {
        Self { id, request: PhantomData }
    }
}

/// What other threads can do with a client.
#[derive(Clone)]
pub struct ClientHandle {
    service: Sender<ToService>,
    own_queue: Sender<ToClient>,
    /// Numbers both clients and requests.
    next_id: Arc<AtomicU64>,
}

/// Holds the service while no client runs its loop.
type Idle = (Sender<Box<Service>>, Receiver<Box<Service>>);

/// Dropping it cancels its requests. Dropping the last one ends the session.
pub struct Client {
    id: ClientId,
    handle: ClientHandle,
    idle: Idle,
    queue: Receiver<ToClient>,
    replies: HashMap<RequestId, Result<Reply>>,
    overview: Arc<Overview>,
    is_closed: bool,
}

/// Makes further clients of a service, on any thread. It is no client itself, so it keeps no session alive.
#[derive(Clone)]
pub struct Connector {
    service: Sender<ToService>,
    next_id: Arc<AtomicU64>,
    idle: Idle,
    overview: Arc<Overview>,
}

impl Connector {
    /// The client gets the events from now on, and first a current overview.
    pub fn connect(&self) -> Client {
        let (Self { service, next_id, idle, overview }, (own_queue, queue)) = (self.clone(), unbounded());
        let handle = ClientHandle { service, own_queue, next_id };
        let id = ClientId(handle.take_id());
        handle.send(ToService::Connect(id, ClientQueue(handle.own_queue.clone())));
        Client { id, handle, idle, queue, replies: HashMap::new(), overview, is_closed: false }
    }
}

impl ClientHandle {
    /// Makes the client's `next_event` return.
    pub fn wake(&self) {
        self.own_queue.send(ToClient::Wake).or_log("wake a client, which has gone");
        self.send(ToService::Wake);
    }

    /// Submits a request whose reply nobody wants.
    pub fn notify(&self, request: impl Into<Request>) {
        self.send(ToService::Submit(None, RequestId(self.take_id()), request.into().into()));
    }

    fn take_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    fn send(&self, message: ToService) {
        self.service.send(message).or_log("reach the service, which has stopped");
    }
}

impl Client {
    /// Starts a session and its service, and gives its first client.
    pub fn start(options: JobOptions) -> io::Result<Self> {
        let (session, (service, requests), idle) = (Session::start(options)?, unbounded(), bounded(1));
        let client =
            Connector { service, next_id: Arc::default(), idle, overview: session.overview().into() }.connect();
        client.hand_back(Service::new(session, requests).into());
        Ok(client)
    }

    pub fn connector(&self) -> Connector {
        let ClientHandle { service, next_id, .. } = self.handle.clone();
        Connector { service, next_id, idle: self.idle.clone(), overview: self.overview.clone() }
    }

    pub fn handle(&self) -> ClientHandle {
        self.handle.clone()
    }

    /// As of the last event or reply that has been read.
    pub fn overview(&self) -> &Arc<Overview> {
        &self.overview
    }

    /// Returns at once. Requests begin when some client waits, in the order of submission. They may end in any order.
    pub fn submit<C: Call>(&self, request: C) -> Ticket<C> {
        Ticket::new(self.submit_any(request.into()))
    }

    pub(super) fn submit_any(&self, request: Request) -> RequestId {
        let id = RequestId(self.handle.take_id());
        self.handle.send(ToService::Submit(Some(self.id), id, request.into()));
        id
    }

    /// The request still gets a reply: `Error::Interrupted`, unless it was too far along to stop.
    pub fn cancel<C>(&self, ticket: &Ticket<C>) {
        self.cancel_any(ticket.id);
    }

    pub(super) fn cancel_any(&self, id: RequestId) {
        self.handle.send(ToService::Cancel(id));
    }

    pub(super) fn take_replies(&mut self) -> impl Iterator<Item = (RequestId, Result<Reply>)> {
        self.replies.drain()
    }

    /// While this is on, stops, exits and output are taken in only while a request is pending. The `Wait` of a client
    /// that has it off does not count.
    ///
    /// A script turns it on, so that a process that `go` has resumed still counts as running for the `cont` after it.
    pub fn defer_changes(&self, defers: bool) {
        self.handle.send(ToService::DeferChanges(self.id, defers));
    }

    /// Whether the service has stopped, as far as `next_event` has read.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Gives the reply once `next_event` has read as far as that.
    pub fn take_reply<C: Call>(&mut self, ticket: &Ticket<C>) -> Option<Result<C::Reply>> {
        match self.replies.remove(&ticket.id) {
            Some(reply) => Some(reply.and_then(|reply| C::reply(reply).ok_or(Error::UnexpectedReply))),
            None => self.is_closed.then_some(Err(Error::SessionEnded)),
        }
    }

    /// Gives `None` when a reply has come, at a wake, after `patience`, and once the service has stopped.
    pub fn next_event(&mut self, patience: Duration) -> Option<ServiceEvent> {
        if self.is_closed {
            return None;
        }
        match self.receive(patience)? {
            ToClient::Event(event) => {
                if let ServiceEvent::Overview(overview) = &event {
                    self.overview = overview.clone();
                }
                return Some(event);
            }
            ToClient::Reply(id, reply) => drop(self.replies.insert(id, reply)),
            ToClient::Receipt(receipt) => self.handle.send(ToService::Acknowledge(receipt)),
            ToClient::Wake => {}
            ToClient::Closed => self.is_closed = true,
        }
        None
    }

    /// Runs the event loop meanwhile, unless another client is doing so.
    fn receive(&self, patience: Duration) -> Option<ToClient> {
        if let Ok(message) = self.queue.try_recv() {
            return Some(message);
        }
        let limit = Instant::now().checked_add(patience);
        let service = match self.idle.1.try_recv() {
            Ok(service) => service,
            Err(_) => select! {
                recv(self.idle.1) -> service => service.ok()?,
                recv(self.queue) -> message => return message.ok(),
                default(patience) => return None,
            },
        };
        if let Some(service) = run_event_loop(service, || !self.queue.is_empty(), limit) {
            self.hand_back(service);
        }
        self.queue.try_recv().ok()
    }

    fn hand_back(&self, service: Box<Service>) {
        self.idle.0.send(service).or_log("hand the service back");
    }

    /// Ends the session for every client, and returns when nothing of it is left.
    pub fn end(&mut self, mut on_event: impl FnMut(ServiceEvent)) {
        self.handle.notify(End {});
        while !self.is_closed {
            self.next_event(Duration::MAX).into_iter().for_each(&mut on_event);
        }
    }
}

impl Drop for Client {
    /// Reads the queue to its end, since the receipts in it must go back or the program's output would stop.
    fn drop(&mut self) {
        self.handle.send(ToService::Disconnect(self.id));
        while !self.is_closed && !std::thread::panicking() {
            self.next_event(Duration::MAX);
        }
    }
}
