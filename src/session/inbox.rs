//! The messages that the threads of the session's links and launchers hand to it.

use std::time::Instant;

use crossbeam::channel::{Receiver, Sender, unbounded};

use crate::os::OrLog;
use crate::protocol::relay::HubEvent;
use crate::protocol::{FromAgent, LaunchId};
use crate::rm_client::launch_proxy::FromLaunchProxy;
use crate::rm_client::{LauncherReport, QueueState};

pub enum Incoming {
    /// `None` when the agent has gone.
    Agent(Option<FromAgent>),
    Hub(HubEvent),
    Launcher(LaunchId, LauncherReport),
    Submission(SubmissionEvent),
}

pub enum SubmissionEvent {
    NodeListener(HubEvent),
    /// With the number of the link. `None` when that ends.
    LaunchProxy(u64, Option<FromLaunchProxy>),
    /// With the job's id.
    QueueState(String, QueueState),
}

#[derive(Clone)]
pub(super) struct InboxSender(Sender<Incoming>);

impl InboxSender {
    pub fn send(&self, message: Incoming) {
        self.0.send(message).or_log("reach the session, which has ended");
    }
}

pub(super) struct Inbox {
    sender: InboxSender,
    pub receiver: Receiver<Incoming>,
    /// When to look next for nodes that have been lost for too long.
    pub next_tick: Instant,
}

impl Inbox {
    pub fn new(next_tick: Instant) -> Self {
        let (sender, receiver) = unbounded();
        Self { sender: InboxSender(sender), receiver, next_tick }
    }

    pub fn sender(&self) -> InboxSender {
        self.sender.clone()
    }
}
