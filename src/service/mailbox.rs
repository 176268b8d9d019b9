//! The event loop's end of each client's queue.
//!
//! The oldest client sets the pace of the program's output and loses no event. Any other client that falls behind
//! loses events and is told how many, so it cannot hold up the job or fill the memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::messages::{ClientId, ClientQueue, ServiceEvent, ToClient};

use crate::session::{Overview, Receipt, SessionEvent};

pub(super) const MAX_UNREAD: usize = 4096;

struct Mailbox {
    queue: ClientQueue,
    missed: u64,
    overview: Option<Arc<Overview>>,
}

impl Mailbox {
    fn send(&mut self, message: ToClient) {
        let missed = Some(std::mem::take(&mut self.missed)).filter(|&missed| missed > 0);
        for message in missed.map(|missed| ToClient::Event(ServiceEvent::Missed(missed))).into_iter().chain([message]) {
            self.queue.send(message);
        }
    }

    fn is_full(&self) -> bool {
        self.queue.0.len() >= MAX_UNREAD
    }

    fn update(&mut self, overview: &Arc<Overview>) {
        if self.overview.as_ref() != Some(overview) {
            self.overview = Some(overview.clone());
            self.send(ToClient::Event(ServiceEvent::Overview(overview.clone())));
        }
    }
}

#[derive(Default)]
pub(super) struct Mailboxes(BTreeMap<ClientId, Mailbox>);

impl Mailboxes {
    pub fn open(&mut self, client: ClientId, queue: ClientQueue) {
        self.0.insert(client, Mailbox { queue, missed: 0, overview: None });
    }

    pub fn close(&mut self, client: ClientId) {
        self.0.remove(&client);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn send(&mut self, client: ClientId, message: ToClient) {
        if let Some(mailbox) = self.0.get_mut(&client) {
            mailbox.send(message);
        }
    }

    /// For what a later message makes up for.
    pub fn send_if_room(&mut self, client: ClientId, event: ServiceEvent) {
        if let Some(mailbox) = self.0.get_mut(&client).filter(|mailbox| !mailbox.is_full()) {
            mailbox.send(ToClient::Event(event));
        }
    }

    pub fn broadcast(&mut self, event: SessionEvent) {
        let mut mailboxes = self.0.values_mut();
        let Some(oldest) = mailboxes.next() else { return };
        for mailbox in mailboxes {
            match mailbox.is_full() {
                true => mailbox.missed += 1,
                false => mailbox.send(ToClient::Event(ServiceEvent::Session(event.clone()))),
            }
        }
        oldest.send(ToClient::Event(ServiceEvent::Session(event)));
    }

    pub fn pass_receipt(&mut self, receipt: Receipt) {
        if let Some(oldest) = self.0.values_mut().next() {
            oldest.send(ToClient::Receipt(receipt));
        }
    }

    /// `asker` is about to get a reply, so it gets the overview even if it has fallen behind.
    pub fn update(&mut self, overview: Overview, asker: Option<ClientId>) {
        let overview = Arc::new(overview);
        let due = self.0.iter_mut().filter(|(client, mailbox)| Some(**client) == asker || !mailbox.is_full());
        due.for_each(|(_, mailbox)| mailbox.update(&overview));
    }
}
