//! The session's end of the link to the agent on its own machine.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Child;

use super::inbox::{InboxSender, Incoming};
use crate::os::{self, OrLog};
use crate::protocol::{self, AgentRequest, ToAgent};
use crate::target::Pid;

pub(super) struct AgentLink {
    child: Child,
    link: UnixStream,
    pub is_lost: bool,
    pub is_closing: bool,
}

impl AgentLink {
    pub fn start(inbox: InboxSender) -> io::Result<Self> {
        let (child, link) = os::helper("as-agent")?;
        protocol::forward(link.try_clone()?, move |message| inbox.send(Incoming::Agent(message)))?;
        Ok(Self { child, link, is_lost: false, is_closing: false })
    }

    pub fn pid(&self) -> Pid {
        Pid::of(&self.child)
    }

    /// A broken link is noticed where it is read.
    pub fn send(&self, number: u64, request: AgentRequest) {
        protocol::send(&self.link, &ToAgent::Request(number, request)).or_log("send to the agent");
    }

    pub fn acknowledge(&self, bytes: usize) {
        protocol::send(&self.link, &ToAgent::Shown(bytes)).or_log("send to the agent");
    }

    /// The agent then cleans up and ends.
    pub fn close(&mut self) {
        self.is_closing = true;
        self.link.shutdown(Shutdown::Write).or_log("close the link to the agent");
    }

    pub fn finish(&mut self) {
        if !self.is_lost {
            self.child.kill().or_log("kill the agent");
        }
        self.child.wait().or_log("wait for the agent");
    }
}
