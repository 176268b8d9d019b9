//! Sends each request to the agents that it concerns, and waits for their merged reply.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::Session;
use super::error::{Error, Result};
use super::operation::{Operation, ReadProgress};
use crate::protocol::network::{Down, NodeId};
use crate::protocol::{AgentReply, AgentRequest, Ask, asks};
use crate::pt_set::PtSet;

#[derive(Default)]
pub(super) struct Requests {
    pub last_number: u64,
    /// Those that an operation waits for.
    awaited: HashMap<u64, Awaited>,
    /// Those that went to every node, and have no reply yet.
    broadcasts: HashSet<u64>,
}

#[derive(Default)]
struct Awaited {
    reply: Option<AgentReply>,
    /// The latest from each agent.
    progress: HashMap<Option<NodeId>, ReadProgress>,
    has_new_progress: bool,
}

impl Requests {
    pub fn on_progress(&mut self, number: u64, node: Option<NodeId>, done: u64, total: u64) {
        if let Some(awaited) = self.awaited.get_mut(&number) {
            awaited.progress.insert(node, ReadProgress { done, total });
            awaited.has_new_progress = true;
        }
    }
}

impl Awaited {
    /// Over all agents, if one has told of more since the last call.
    fn take_progress(&mut self) -> Option<ReadProgress> {
        let sum = |part: fn(&ReadProgress) -> u64| self.progress.values().map(part).fold(0, u64::saturating_add);
        std::mem::take(&mut self.has_new_progress)
            .then(|| ReadProgress { done: sum(|it| it.done), total: sum(|it| it.total) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recipient {
    All,
    /// The agent on the session's own machine.
    Local,
    Node(NodeId),
    /// Every agent but that one.
    Others,
}

impl Recipient {
    pub fn of(node: Option<NodeId>) -> Self {
        node.map_or(Self::Local, Self::Node)
    }
}

impl Session {
    fn recipient(&self, request: &AgentRequest) -> Recipient {
        match request {
            AgentRequest::Listen(asks::Listen) | AgentRequest::Own(_) | AgentRequest::Load(asks::Load { .. }) => {
                Recipient::Local
            }
            AgentRequest::ReadAhead { .. } => Recipient::Local,
            AgentRequest::Attach(asks::Attach { .. }) | AgentRequest::OpenCores(asks::OpenCores { .. }) => {
                Recipient::Local
            }
            AgentRequest::Save(asks::Save { process, .. })
            | AgentRequest::SaveArray(asks::SaveArray { process, .. })
            | AgentRequest::Fetch(asks::Fetch { process, .. })
            | AgentRequest::Feed(asks::Feed { process, .. })
            | AgentRequest::CloseInput(process)
            | AgentRequest::FlushOutput(process)
            | AgentRequest::Verdict { process, .. }
            | AgentRequest::Adopt { process, .. } => Recipient::of(self.cluster.node_of(*process).map(|(id, _)| id)),
            _ => Recipient::All,
        }
    }

    /// The local agent answers from the program's files for any process that it lacks, unless another runs it.
    fn local_part(&self, request: &AgentRequest) -> AgentRequest {
        let mut part = request.clone();
        if let AgentRequest::Inspect(asks::Inspect { set, question, .. }) = &mut part {
            let mut elsewhere = self.cluster.processes().intersection(&self.table().live());
            if !question.needs_no_frame() {
                elsewhere = elsewhere.union(&self.table().unreachable());
            }
            *set = set.difference(&PtSet::whole(&elsewhere));
        }
        part
    }

    pub(super) fn tell(&mut self, request: AgentRequest) {
        self.tell_only(self.recipient(&request), request);
    }

    pub(super) fn tell_only(&mut self, recipient: Recipient, request: AgentRequest) {
        self.requests.last_number += 1;
        let number = self.requests.last_number;
        tracing::trace!(number, ?recipient, "request");
        let to = if let Recipient::Node(id) = recipient { Some(id) } else { None };
        let is_local = matches!(recipient, Recipient::All | Recipient::Local);
        if is_local {
            self.agent.send(number, self.local_part(&request));
        }
        let mut asked = Default::default();
        if recipient != Recipient::Local {
            self.cluster.remember(number, to, &request);
            asked = self.cluster.hub.pass_down(&Down::Request { number, to, request });
        }
        if recipient == Recipient::All {
            self.requests.broadcasts.insert(number);
        }
        let messages = self.cluster.hub.gather(number, asked, is_local && !self.agent.is_lost);
        self.on_messages_from_below(messages);
    }

    pub(super) fn on_reply(&mut self, number: u64, reply: AgentReply) {
        if self.requests.broadcasts.remove(&number) {
            self.cluster.on_answered(number);
        }
        if let Some(awaited) = self.requests.awaited.get_mut(&number) {
            awaited.reply = Some(reply);
        }
    }

    /// Returns the request's number. Its reply is kept until its entry in `awaited` is removed.
    fn tell_and_await(&mut self, recipient: Option<Recipient>, request: AgentRequest) -> (u64, Recipient) {
        let (number, recipient) = (self.requests.last_number + 1, recipient.unwrap_or(self.recipient(&request)));
        self.requests.awaited.insert(number, Awaited::default());
        self.tell_only(recipient, request);
        (number, recipient)
    }
}

impl Operation {
    /// Asks the agents that the request concerns. A node that is lost has no part in the reply.
    pub async fn ask<A: Ask>(&self, ask: A) -> Result<A::Reply> {
        A::reply(self.exchange(None, ask.into()).await?).ok_or(Error::UnexpectedReply)
    }

    /// As `ask`, for a request that must be wound up. Cancelling is passed on, and the reply is still waited for.
    pub(super) async fn ask_to_the_end<A: Ask>(&self, ask: A) -> Result<A::Reply> {
        let (number, recipient) = self.session().tell_and_await(None, ask.into());
        let has_ended = |session: &mut Session| {
            self.pass_on_progress(session, number);
            let has_reply = session.requests.awaited.get(&number).is_none_or(|it| it.reply.is_some());
            (has_reply || session.agent.is_lost).then_some(())
        };
        if self.wait_for(Duration::MAX, has_ended).await.is_err() {
            self.session().tell(AgentRequest::Cancel(number));
        }
        A::reply(self.uninterrupted().await_reply(number, recipient, None).await?).ok_or(Error::UnexpectedReply)
    }

    /// It is an error if the only node that is asked is lost.
    pub(super) async fn ask_only<A: Ask>(&self, recipient: Recipient, ask: A) -> Result<A::Reply> {
        A::reply(self.exchange(Some(recipient), ask.into()).await?).ok_or(Error::UnexpectedReply)
    }

    async fn exchange(&self, recipient: Option<Recipient>, request: AgentRequest) -> Result<AgentReply> {
        let query = if let AgentRequest::Inspect(inspect) = &request { Some(inspect.question.name()) } else { None };
        let (number, recipient) = self.session().tell_and_await(recipient, request);
        self.await_reply(number, recipient, query).await
    }

    fn pass_on_progress(&self, session: &mut Session, number: u64) {
        if let Some(progress) = session.requests.awaited.get_mut(&number).and_then(Awaited::take_progress) {
            self.set_progress(progress);
        }
    }

    /// `query` names a long read, which is cancelled if the wait is.
    async fn await_reply(&self, number: u64, recipient: Recipient, query: Option<&str>) -> Result<AgentReply> {
        let check = |session: &mut Session| {
            if session.agent.is_lost {
                return Some(Err(Error::AgentEnded));
            }
            self.pass_on_progress(session, number);
            session.requests.awaited.get_mut(&number)?.reply.take().map(Ok)
        };
        let outcome = self.wait_for(Duration::MAX, check).await;
        let mut session = self.session();
        session.requests.awaited.remove(&number);
        if let Some(query) = query.filter(|_| outcome.is_err()) {
            tracing::debug!(number, query, "cancelling");
            session.tell(AgentRequest::Cancel(number));
        }
        match (outcome?.ok_or(Error::UnexpectedReply)??, recipient) {
            (AgentReply::Failed(refusal), _) => Err(refusal.into()),
            (_, Recipient::Node(id)) if let Some(host) = session.cluster.absent_host(id) => {
                Err(Error::NoAnswer(host.to_owned()))
            }
            (reply, _) => Ok(reply),
        }
    }
}
