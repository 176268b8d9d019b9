//! A client in another process, such as an editor's adapter, and the threads that serve it.

use std::collections::HashMap;
use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{Receiver, TryRecvError, unbounded};
use serde::{Deserialize, Serialize};

use super::client::{Client, Ticket};
use super::messages::{RequestId, ServiceEvent};
use super::requests::{Call, Reply, Request};
use crate::os::OrLog;
use crate::protocol;
use crate::session::{Error, Overview, Result, SessionEvent};

/// A thread that waits for the service may run its loop, and so needs the stack of a main thread.
pub const CLIENT_STACK: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
enum FromRemote {
    Submit(RequestId, Box<Request>),
    Cancel(RequestId),
}

/// It means something only to `RemoteClient::take_in`.
#[derive(Serialize, Deserialize)]
pub struct ToRemote(Message);

#[derive(Serialize, Deserialize)]
enum Message {
    Event(ServiceEvent),
    Reply(RequestId, Result<Reply>),
}

impl Client {
    /// Acts for the `RemoteClient` at the other end of `link`, until that or the service goes.
    pub fn serve_remote(mut self, link: UnixStream) -> io::Result<()> {
        let ((sender, orders), handle) = (unbounded(), self.handle());
        let mut sender = Some(sender);
        protocol::forward(link.try_clone()?, move |order| {
            match order {
                Some(order) => _ = sender.as_ref().and_then(|sender| sender.send(order).or_log("pass a request on")),
                None => sender = None,
            }
            handle.wake();
        })?;
        let work = move || {
            self.pass_messages(&orders, &link).or_log("serve a remote client");
            link.shutdown(Shutdown::Both).or_log("close the link to a remote client");
        };
        std::thread::Builder::new().stack_size(CLIENT_STACK).spawn(work).map(drop)
    }

    fn pass_messages(&mut self, orders: &Receiver<FromRemote>, link: &UnixStream) -> io::Result<()> {
        // The remote client's number for each of this one's pending requests.
        let mut pending = HashMap::new();
        while !self.is_closed() {
            match orders.try_recv() {
                Ok(FromRemote::Submit(theirs, request)) => _ = pending.insert(self.submit_any(*request), theirs),
                Ok(FromRemote::Cancel(theirs)) => {
                    pending.iter().filter(|it| *it.1 == theirs).for_each(|(own, _)| self.cancel_any(*own));
                }
                Err(TryRecvError::Disconnected) => break,
                Err(TryRecvError::Empty) => match self.next_event(Duration::MAX) {
                    // These can be a flood, which only the link to a shell keeps in step with its reader.
                    Some(ServiceEvent::Session(SessionEvent::Output { .. } | SessionEvent::Logged { .. })) => {}
                    Some(event) => protocol::send(link, &ToRemote(Message::Event(event)))?,
                    None => {
                        for (theirs, reply) in
                            self.take_replies().filter_map(|(own, it)| Some((pending.remove(&own)?, it)))
                        {
                            protocol::send(link, &ToRemote(Message::Reply(theirs, reply)))?;
                        }
                    }
                },
            }
        }
        Ok(())
    }
}

/// As `Client`, but its owner waits on `incoming` itself. It gets neither the program's output nor logged values.
pub struct RemoteClient {
    link: UnixStream,
    /// It is disconnected when the service has stopped.
    pub incoming: Receiver<ToRemote>,
    last_id: u64,
    /// Of the requests whose replies are still wanted.
    replies: HashMap<RequestId, Option<Result<Reply>>>,
    overview: Arc<Overview>,
}

impl RemoteClient {
    pub fn connect(link: UnixStream) -> io::Result<Self> {
        let ToRemote(Message::Event(ServiceEvent::Overview(overview))) = protocol::receive(&link)? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let (sender, incoming) = unbounded();
        // The receiver goes only with this client.
        protocol::forward(link.try_clone()?, move |message| _ = message.map(|message| sender.send(message).is_ok()))?;
        Ok(Self { link, incoming, last_id: 0, replies: HashMap::new(), overview })
    }

    /// As of the last message that has been taken in.
    pub fn overview(&self) -> &Arc<Overview> {
        &self.overview
    }

    pub fn submit<C: Call>(&mut self, request: C) -> Ticket<C> {
        self.last_id += 1;
        let id = RequestId(self.last_id);
        self.replies.insert(id, None);
        self.send(&FromRemote::Submit(id, request.into().into()));
        Ticket::new(id)
    }

    /// The request still gets a reply.
    pub fn cancel<C>(&self, ticket: &Ticket<C>) {
        self.send(&FromRemote::Cancel(ticket.id));
    }

    /// Cancels a request, and drops its reply.
    pub fn abandon<C>(&mut self, ticket: Ticket<C>) {
        self.cancel(&ticket);
        self.replies.remove(&ticket.id);
    }

    /// A service that has gone is noticed on `incoming`.
    fn send(&self, order: &FromRemote) {
        protocol::send(&self.link, order).or_log("reach the service");
    }

    /// Keeps a reply for `take_reply`, and gives an event.
    pub fn take_in(&mut self, ToRemote(message): ToRemote) -> Option<ServiceEvent> {
        match message {
            Message::Event(event) => {
                if let ServiceEvent::Overview(overview) = &event {
                    self.overview = overview.clone();
                }
                Some(event)
            }
            Message::Reply(id, reply) => {
                self.replies.entry(id).and_modify(|slot| *slot = Some(reply));
                None
            }
        }
    }

    pub fn take_reply<C: Call>(&mut self, ticket: &Ticket<C>) -> Option<Result<C::Reply>> {
        let reply = self.replies.get_mut(&ticket.id)?.take()?;
        self.replies.remove(&ticket.id);
        Some(reply.and_then(|reply| C::reply(reply).ok_or(Error::UnexpectedReply)))
    }
}

impl Drop for RemoteClient {
    /// The thread that reads the link would keep it open.
    fn drop(&mut self) {
        self.link.shutdown(Shutdown::Both).or_log("close the link to the service");
    }
}
