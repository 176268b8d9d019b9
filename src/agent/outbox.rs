//! What the agent has to tell the session, merged over one turn of its loop.

use std::io::{BufWriter, Write};
use std::mem::take;
use std::os::unix::net::UnixStream;

use crate::checks::Findings;
use crate::debuginfo::take_download_failures;
use crate::os::OrLog;
use crate::protocol::{self, AgentError, AgentReply, FromAgent, Notice, Stop, ThreadStates};
use crate::pt_set::{Classes, IdSet};
use crate::target::live::Exit;

/// Program output that may be on its way at once. It bounds memory, and how long a `halt` waits behind it.
const OUTPUT_WINDOW: usize = 64 << 10;

pub(super) struct Outbox {
    link: BufWriter<UnixStream>,
    unacknowledged: usize,
    pub started: IdSet,
    pub threads: ThreadStates,
    pub stops: Classes<Stop>,
    pub exits: Classes<Exit>,
    pub detached: IdSet,
    pub warnings: Classes<String>,
    pub findings: Findings,
}

impl Outbox {
    pub fn new(link: UnixStream) -> Self {
        let link = BufWriter::with_capacity(OUTPUT_WINDOW, link);
        Self {
            link,
            unacknowledged: 0,
            started: IdSet::default(),
            threads: ThreadStates::default(),
            stops: Classes::default(),
            exits: Classes::default(),
            detached: IdSet::default(),
            warnings: Classes::default(),
            findings: Findings::default(),
        }
    }

    pub fn has_room(&self) -> bool {
        self.unacknowledged < OUTPUT_WINDOW
    }

    pub fn is_far_behind(&self) -> bool {
        self.unacknowledged > 8 * OUTPUT_WINDOW
    }

    pub fn acknowledge(&mut self, bytes: usize) {
        self.unacknowledged = self.unacknowledged.saturating_sub(bytes);
    }

    /// Goes out ahead of the merged notices, so a rank's output comes before its stop or exit.
    pub fn post(&mut self, notice: Notice) {
        self.unacknowledged += notice.window_share();
        // A broken link is noticed where it is read.
        protocol::send(&mut self.link, &FromAgent::Notice(notice)).or_log("send a notice");
    }

    /// The session learns of everything that happened before it sees the reply.
    pub fn reply(&mut self, number: u64, reply: AgentReply) {
        self.post_merged();
        if let Err(error) = protocol::send(&mut self.link, &FromAgent::Reply(number, reply)) {
            protocol::send(&mut self.link, &FromAgent::Reply(number, AgentReply::Failed(AgentError::io(error))))
                .or_log("send a reply");
        }
        self.link.flush().or_log("write to the session");
    }

    pub fn flush(&mut self) {
        self.post_merged();
        self.link.flush().or_log("write to the session");
    }

    fn post_merged(&mut self) {
        take_download_failures().into_iter().for_each(|failure| self.post(Notice::Warning(failure)));
        let merged = [
            (!self.started.is_empty()).then(|| Notice::Started(take(&mut self.started))),
            (!self.warnings.is_empty()).then(|| Notice::Warnings(take(&mut self.warnings))),
            (!self.findings.is_empty()).then(|| Notice::Findings(take(&mut self.findings).into())),
            // Within one turn a process can go from this to a whole stop, but not back.
            (!self.threads.processes.is_empty()).then(|| Notice::Threads(take(&mut self.threads).into())),
            (!self.stops.is_empty()).then(|| Notice::Stopped(take(&mut self.stops))),
            (!self.exits.is_empty()).then(|| Notice::Exited(take(&mut self.exits))),
            (!self.detached.is_empty()).then(|| Notice::Detached(take(&mut self.detached))),
        ];
        merged.into_iter().flatten().for_each(|notice| self.post(notice));
    }
}
