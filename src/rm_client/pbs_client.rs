//! A connection to the embedded batch server, which is started if need be.

use std::io::{self, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::unistd::{User, geteuid};

use super::process_tree;
use crate::os;
use crate::pbs::batch::{
    BatchReply, BatchRequest, MONITOR_OK, MONITOR_PROTOCOL, MONITOR_QUERY, Message, Object, Refusal, read_reply,
};
use crate::pbs::dis::{Reader, Writer, garbled};
use crate::pbs::{Attributes, HOME_VARIABLE, Home, VirtualNode, describe_nodes};

const START_PATIENCE: Duration = Duration::from_secs(20);
const REPLY_PATIENCE: Duration = Duration::from_secs(60);
const CHUNK: usize = 1 << 20;

pub struct PbsClient {
    link: BufReader<UnixStream>,
    pub server_pid: i32,
}

pub fn user_name() -> String {
    User::from_uid(geteuid()).ok().flatten().map_or(geteuid().to_string(), |user| user.name)
}

/// Returns when that server is ready, or has found that another has the lock.
fn start_server(home: &Home, nodes: Option<&[VirtualNode]>) -> io::Result<()> {
    let (_, mut link) = os::helper_with("as-pbs-server", |command| {
        // It outlives its starter, which may be a job whose variables must not rub off.
        command.env_clear().env(HOME_VARIABLE, &home.0).envs(std::env::var_os("TZ").map(|zone| ("TZ", zone)));
        process_tree::in_new_session(command.args(nodes.map(describe_nodes)).current_dir("/").stderr(Stdio::null()))
    })?;
    let mut complaint = String::new();
    link.read_to_string(&mut complaint)?;
    if complaint.is_empty() {
        Ok(())
    } else {
        Err(io::Error::other(format!("cannot start the batch server: {complaint}")))
    }
}

impl PbsClient {
    /// `None` if no server is running.
    pub fn connect(home: &Home) -> io::Result<Option<Self>> {
        let link = match home.with_socket(|path| UnixStream::connect(path)) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
                return Ok(None);
            }
            other => other
                .map_err(|error| io::Error::other(format!("cannot reach a server in {}: {error}", home.0.display())))?,
        };
        let others = || io::Error::other(format!("the server in {} is another user's", home.0.display()));
        link.set_read_timeout(Some(REPLY_PATIENCE))?;
        link.set_write_timeout(Some(REPLY_PATIENCE))?;
        Ok(Some(Self { server_pid: os::is_own_user(&link).ok_or_else(others)?, link: BufReader::new(link) }))
    }

    pub fn connect_or_start(home: &Home, nodes: Option<&[VirtualNode]>) -> io::Result<Self> {
        let (started, mut pause) = (Instant::now(), Duration::ZERO);
        while started.elapsed() < START_PATIENCE {
            // One that is just dying may still take the call.
            if let Some(mut client) = Self::connect(home)? {
                match client.answer_monitor("arch") {
                    Err(error) if error.kind() == io::ErrorKind::TimedOut => return Err(error),
                    Err(_) => {}
                    Ok(_) => return Ok(client),
                }
            }
            std::thread::sleep(std::mem::replace(&mut pause, Duration::from_millis(100)));
            start_server(home, nodes)?;
        }
        Err(io::Error::other(format!(
            "{} is locked by a server that cannot be reached, perhaps on another host; set {HOME_VARIABLE}",
            home.lock().display()
        )))
    }

    fn exchange<'a, T>(
        &'a mut self,
        request: Writer,
        read: impl FnOnce(&mut Reader<&'a mut BufReader<UnixStream>>) -> io::Result<T>,
    ) -> io::Result<T> {
        let reply = request.send(self.link.get_ref()).and_then(|()| read(&mut Reader::new(&mut self.link)));
        reply.map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => {
                io::Error::new(io::ErrorKind::TimedOut, format!("the server, pid {}, does not answer", self.server_pid))
            }
            _ => io::Error::other(format!(
                "the server has gone without an answer ({error}); see with qstat how things stand"
            )),
        })
    }

    pub fn ask(&mut self, request: BatchRequest, extension: &str) -> io::Result<Result<BatchReply, Refusal>> {
        let message = Message { version: 1, user: user_name(), request, extension: extension.to_owned() };
        self.exchange(message.write(), read_reply)
    }

    pub fn status(
        &mut self,
        object: Object,
        name: &str,
        extension: &str,
    ) -> io::Result<Result<Vec<(String, Attributes)>, Refusal>> {
        let reply = self.ask(BatchRequest::Status(object, name.to_owned(), Attributes::default()), extension)?;
        Ok(reply.map(|reply| if let BatchReply::Status(_, all) = reply { all } else { Vec::new() }))
    }

    /// Returns the job's id.
    pub fn submit(
        &mut self,
        destination: String,
        attributes: Attributes,
        script: &[u8],
    ) -> io::Result<Result<String, Refusal>> {
        let id = match self.ask(BatchRequest::Queue { destination, attributes }, "")? {
            Ok(BatchReply::Queued(id)) => id,
            Ok(_) => return Err(garbled("the server gave no job id")),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let chunks = (0..).zip(script.chunks(CHUNK)).map(|(chunk, data)| BatchRequest::Script {
            chunk,
            data: data.into(),
            is_last: false,
        });
        for request in chunks.chain([BatchRequest::ReadyToCommit(id.clone()), BatchRequest::Commit(id.clone())]) {
            if let Err(refusal) = self.ask(request, "")? {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(id))
    }

    /// As `query=value`.
    pub fn answer_monitor(&mut self, query: &str) -> io::Result<String> {
        let request = Writer::default().integer(MONITOR_PROTOCOL).integer(1).integer(MONITOR_QUERY).text(query);
        self.exchange(request, |reader| {
            if reader.integer::<u16>()? == MONITOR_OK { reader.text() } else { Err(garbled("refused")) }
        })
    }
}
