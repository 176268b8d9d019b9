//! What passes between a client and the event loop.

use std::sync::Arc;

use crossbeam::channel::Sender;
use serde::{Deserialize, Serialize};

use super::requests::{Reply, Request};
use crate::os::{OrLog, id_type};
use crate::session::{Overview, ReadProgress, Receipt, Result, SessionEvent};

id_type! {
    /// Unique among all clients.
    RequestId(u64)
}

id_type! {
    /// A later client has a higher number.
    ClientId(u64)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ServiceEvent {
    Session(SessionEvent),
    /// `Client::overview` has changed. It is current at each reply, and otherwise a fraction of a second behind.
    Overview(Arc<Overview>),
    /// Of one of this client's requests.
    Progress(RequestId, ReadProgress),
    /// So many events were dropped, because this client did not read them.
    Missed(u64),
}

pub(super) enum ToService {
    Connect(ClientId, ClientQueue),
    Disconnect(ClientId),
    /// With no client, the reply is dropped.
    Submit(Option<ClientId>, RequestId, Box<Request>),
    Cancel(RequestId),
    DeferChanges(ClientId, bool),
    Acknowledge(Receipt),
    /// Makes the client that runs the loop look at its queue.
    Wake,
}

pub(super) enum ToClient {
    Event(ServiceEvent),
    Reply(RequestId, Result<Reply>),
    /// The client sends it back when it has read this far.
    Receipt(Receipt),
    /// From `ClientHandle::wake`.
    Wake,
    /// Nothing more will come from the service.
    Closed,
}

/// The service's end of a client's queue. However it is dropped, the client hears `Closed`.
pub(super) struct ClientQueue(pub Sender<ToClient>);

impl ClientQueue {
    pub fn send(&self, message: ToClient) {
        self.0.send(message).or_log("reach a client, which has gone");
    }
}

impl Drop for ClientQueue {
    fn drop(&mut self) {
        self.send(ToClient::Closed);
    }
}
