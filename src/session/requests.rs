//! Sends each request to the agents that it concerns, and waits for their merged reply.

use std::collections::HashSet;
use std::time::Duration;

use super::{Error, Result, Session, unexpected_reply};
use crate::protocol::network::{Down, NodeId};
use crate::protocol::{Answers, Ask, Question, Reply, Request, asks};
use crate::pt_set::PtSet;

#[derive(Default)]
pub(super) struct Requests {
    pub last_number: u64,
    /// The request that `ask` waits for, and its reply.
    awaited: (u64, Option<Reply>),
    /// Those that went to every node, and have no reply yet.
    broadcasts: HashSet<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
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
    fn recipient(&self, request: &Request) -> Recipient {
        match request {
            Request::Listen(asks::Listen) | Request::Own(_) | Request::Load(asks::Load { .. }) => Recipient::Local,
            Request::Attach(asks::Attach { .. }) | Request::OpenCores(asks::OpenCores { .. }) => Recipient::Local,
            Request::Save(asks::Save { process, .. })
            | Request::Fetch(asks::Fetch { process, .. })
            | Request::Feed(asks::Feed { process, .. })
            | Request::CloseInput(process)
            | Request::FlushOutput(process)
            | Request::Verdict { process, .. }
            | Request::Adopt { process, .. } => Recipient::of(self.cluster.node_of((*process).0).map(|(id, _)| id)),
            _ => Recipient::All,
        }
    }

    /// The local agent answers from the program's files for any process that it lacks, unless another runs it.
    fn local_part(&self, request: &Request) -> Request {
        let mut part = request.clone();
        if let Request::Inspect(asks::Inspect { set, question, .. }) = &mut part {
            let mut elsewhere = self.cluster.processes().intersection(&self.processes.live());
            if !question.needs_no_frame() {
                elsewhere = elsewhere.union(&self.processes.unreachable);
            }
            *set = set.difference(&PtSet::whole(&elsewhere));
        }
        part
    }

    pub(super) fn tell(&mut self, request: Request) {
        self.tell_only(self.recipient(&request), request);
    }

    pub(super) fn tell_only(&mut self, recipient: Recipient, request: Request) {
        self.requests.last_number += 1;
        let number = self.requests.last_number;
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
        let news = self.cluster.hub.gather(number, asked, is_local && !self.agent.is_lost);
        self.on_news_from_below(news);
    }

    pub(super) fn on_reply(&mut self, number: u64, reply: Reply) {
        if self.requests.broadcasts.remove(&number) {
            self.cluster.on_answered(number);
        }
        if number == self.requests.awaited.0 {
            self.requests.awaited.1 = Some(reply);
        }
    }

    pub(super) fn ask(&mut self, request: Request) -> Result<Reply> {
        self.ask_only(self.recipient(&request), request)
    }

    /// A node that is lost has no part in the reply. If it was the only one asked, that is an error.
    pub(super) fn ask_only(&mut self, recipient: Recipient, request: Request) -> Result<Reply> {
        self.requests.awaited = (self.requests.last_number + 1, None);
        self.tell_only(recipient, request);
        loop {
            match (self.requests.awaited.1.take(), recipient) {
                _ if self.agent.is_lost => {
                    return Err("hpd's agent has ended; quit, and start hpd again".to_owned().into());
                }
                (Some(Reply::Failed(message)), _) => return Err(message.to_string().into()),
                (Some(_), Recipient::Node(id)) if let Some(host) = self.cluster.absent_host(id) => {
                    return Err(format!("there is no answer from {host}").into());
                }
                (Some(reply), _) => return Ok(reply),
                (None, _) => self.pump(Duration::from_secs(1)),
            }
            if self.requests.awaited.1.is_none() && self.doorbell.is_interrupted() {
                self.tell_only(recipient, Request::Cancel(self.requests.awaited.0));
                return Err(Error::Interrupted);
            }
        }
    }

    pub(super) fn ask_for<A: Ask>(&mut self, ask: A) -> Result<A::Reply> {
        A::reply(self.ask(ask.into())?).ok_or_else(unexpected_reply)
    }

    /// Asks every thread of `set`, or with `each_thread` off one for each process.
    pub fn inspect(&mut self, set: &PtSet, each_thread: bool, question: Question) -> Result<Answers> {
        self.ask_for(asks::Inspect { set: set.clone(), each_thread, question })
    }
}
