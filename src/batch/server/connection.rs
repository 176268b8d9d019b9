//! One client's conversation, on a thread of its own. Whatever cannot be read ends that conversation and no other.

use std::io::{self, BufRead, BufReader};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use super::{Server, Shared, locked, requests};
use crate::batch::job::Job;
use crate::os::{self, OrLog};
use crate::pbs::MAX_SCRIPT;
use crate::pbs::batch::{
    BATCH_PROTOCOL, BatchReply, BatchRequest, Code, MONITOR_ERROR, MONITOR_OK, MONITOR_PROTOCOL, MONITOR_QUERY,
    Message, Refusal, write_reply,
};
use crate::pbs::dis::{Reader, Writer, garbled};

/// Torque's client sends it first, to carry its credentials. The kernel tells us those anyway.
const CREDENTIALS: u8 = b'm';
/// Torque 6 sends no commit, and a chunk of exactly this size is the only sign that more may follow.
const FULL_CHUNK: usize = 65_536;

struct Draft {
    job: Job,
    queues: &'static [&'static str],
    script: Vec<u8>,
    chunks: u32,
    /// A disconnection commits it.
    is_implicit: bool,
}

struct Connection {
    server: Shared,
    draft: Option<Draft>,
    /// Torque 6 may still send a commit for it.
    committed: Option<String>,
}

pub(super) fn serve_all(listener: UnixListener, server: Shared) -> io::Result<()> {
    let work = move || {
        for link in listener.incoming() {
            let Ok(link) = link.inspect_err(|_| std::thread::sleep(Duration::from_millis(50))) else { continue };
            if os::is_own_user(&link).is_some() {
                let mut connection = Connection { server: server.clone(), draft: None, committed: None };
                std::thread::Builder::new()
                    .spawn(move || connection.serve(&link))
                    .or_log("start a thread for a client");
            }
        }
    };
    std::thread::Builder::new().spawn(work).map(drop)
}

impl Connection {
    fn serve(&mut self, link: &UnixStream) -> io::Result<()> {
        let mut input = BufReader::new(link);
        if input.fill_buf()?.starts_with(&[CREDENTIALS]) {
            input.consume(1);
        }
        loop {
            match Reader::new(&mut input).integer()? {
                BATCH_PROTOCOL => self.serve_batch(Message::read(&mut Reader::new(&mut input))?, link)?,
                MONITOR_PROTOCOL => self.serve_monitor(&mut input)?.send(link)?,
                _ => return Err(garbled("an unknown protocol")),
            }
        }
    }

    /// Queries have no count and no end mark, so they are whatever came with the command.
    fn serve_monitor(&self, input: &mut BufReader<&UnixStream>) -> io::Result<Writer> {
        let mut reader = Reader::new(&mut *input);
        let (_version, command): (u8, u8) = (reader.integer()?, reader.integer()?);
        if command != MONITOR_QUERY {
            let is_close = command == crate::pbs::batch::MONITOR_CLOSE;
            return if is_close {
                Err(io::ErrorKind::UnexpectedEof.into())
            } else {
                Ok(Writer::default().integer(MONITOR_ERROR))
            };
        }
        let mut reply = Writer::default().integer(MONITOR_OK);
        loop {
            let query = Reader::new(&mut *input).text()?;
            let answer = locked(&self.server).monitor().answer(&query).unwrap_or_else(|| "? 15201".to_owned());
            reply = reply.text(format!("{query}={answer}"));
            if input.buffer().is_empty() || input.buffer().starts_with(b"+1+") || reply.0.len() > MAX_SCRIPT {
                return Ok(reply);
            }
        }
    }

    fn serve_batch(
        &mut self,
        Message { version, request, extension, .. }: Message,
        link: &UnixStream,
    ) -> io::Result<()> {
        let reply = match request {
            BatchRequest::Queue { destination, attributes } => Server::route(&destination).and_then(|queues| {
                let job = locked(&self.server).admit(attributes, queues[0])?;
                let draft = self.draft.insert(Draft { job, queues, script: Vec::new(), chunks: 0, is_implicit: false });
                Ok(BatchReply::Queued(draft.job.id.clone()))
            }),
            BatchRequest::Script { chunk, data, is_last } => self.add_chunk(chunk, &data, is_last),
            BatchRequest::ReadyToCommit(_) => self.draft().map(|draft| BatchReply::Ready(draft.job.id.clone())),
            BatchRequest::Commit(_) => self.commit().map(BatchReply::Committed),
            BatchRequest::Disconnect => {
                // The client has gone, so nobody can be told of a refusal.
                _ = self.draft.as_ref().is_some_and(|draft| draft.is_implicit).then(|| self.commit());
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            BatchRequest::Unknown(kind) => {
                write_reply(version, &Err(Code::UnknownRequest.because(format!("request {kind} is not supported"))))
                    .send(link)?;
                return Err(garbled("an unknown request"));
            }
            BatchRequest::Shutdown => {
                let server = locked(&self.server);
                server.shut_down();
                write_reply(version, &Ok(BatchReply::Done)).send(link).or_log("confirm the shutdown");
                std::process::exit(0);
            }
            other => requests::answer(&self.server, other, &extension),
        };
        write_reply(version, &reply).send(link)
    }

    fn draft(&mut self) -> Result<&mut Draft, Refusal> {
        self.draft.as_mut().ok_or_else(|| Code::InvalidRequest.because("no job is being submitted"))
    }

    fn add_chunk(&mut self, chunk: u32, data: &[u8], is_last: bool) -> Result<BatchReply, Refusal> {
        let draft = self.draft()?;
        if chunk != draft.chunks || draft.script.len() + data.len() > MAX_SCRIPT {
            self.draft = None;
            return Err(Code::InvalidRequest
                .because(format!("a script comes in order, and has at most {} MiB", MAX_SCRIPT >> 20)));
        }
        draft.script.extend(data);
        (draft.chunks, draft.is_implicit) = (chunk + 1, is_last);
        if is_last && data.len() != FULL_CHUNK { self.commit().map(|_| BatchReply::Done) } else { Ok(BatchReply::Done) }
    }

    fn commit(&mut self) -> Result<String, Refusal> {
        if let Some(Draft { job, queues, script, .. }) = self.draft.take() {
            let (mut server, number) = (locked(&self.server), job.number);
            self.committed = None;
            server.spool.add(&job, &script).map_err(|error| Code::System.because(error))?;
            server.logs.queued(&job, queues);
            self.committed = Some(job.id.clone());
            server.take_in(job);
            server.settle(vec![number]);
            server.schedule();
        }
        self.committed.clone().ok_or_else(|| Code::InvalidRequest.because("no job is being submitted"))
    }
}
