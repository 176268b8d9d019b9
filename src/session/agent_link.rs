//! The session's end of the link to the agent on its own machine.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Child;

use crossbeam::channel::Sender;

use super::Incoming;
use crate::os;
use crate::protocol::{self, Request, ToAgent};
use crate::target::Pid;

pub(super) struct AgentLink {
    child: Child,
    link: UnixStream,
    pub is_lost: bool,
    pub is_closing: bool,
}

impl AgentLink {
    pub fn start(inbox: Sender<Incoming>) -> io::Result<Self> {
        let (child, link) = os::helper("as-agent")?;
        protocol::forward(link.try_clone()?, move |message| _ = inbox.send(Incoming::Agent(message)))?;
        Ok(Self { child, link, is_lost: false, is_closing: false })
    }

    pub fn pid(&self) -> Pid {
        Pid::of(&self.child)
    }

    /// A broken link is noticed where it is read.
    pub fn send(&self, number: u64, request: Request) {
        _ = protocol::send(&self.link, &ToAgent::Request(number, request));
    }

    pub fn acknowledge(&self, bytes: usize) {
        if bytes > 0 {
            _ = protocol::send(&self.link, &ToAgent::Shown(bytes));
        }
    }

    /// The agent then cleans up and ends.
    pub fn close(&mut self) {
        self.is_closing = true;
        _ = self.link.shutdown(Shutdown::Write);
    }

    pub fn finish(&mut self) {
        if !self.is_lost {
            _ = self.child.kill();
        }
        _ = self.child.wait();
    }
}
