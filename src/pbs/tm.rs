//! The task manager's protocol, by which pbsdsh asks a job's MOM to start tasks.

use std::io::{self, BufRead};

use super::dis::{Reader, Writer, garbled};

pub const SYSTEM_ERROR: u16 = 17000;
pub const NOT_IMPLEMENTED: u16 = 17004;
pub const NOT_FOUND: u16 = 17006;
/// No task has this number, so the server uses it for all of a job's processes.
pub const WHOLE_JOB: u32 = 0;
/// No signal has this number. To the whole job, it means TERM and then KILL.
pub const END: i32 = -1;
/// Among a task's variables, it names a socket that gives out the task's standard streams.
pub const STREAMS_VARIABLE: &str = "HPD_TASK_STREAMS";
const FAILURE: u16 = 999;
/// How much is read from a caller who has not shown the cookie.
const MAX_HEADER: u64 = 1024;
const MAX_WORDS: u32 = 1 << 16;

/// A node here is a slot: a line of the node file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Init,
    Tasks(u32),
    Spawn {
        node: u32,
        words: Vec<Vec<u8>>,
        variables: Vec<Vec<u8>>,
    },
    Signal {
        node: u32,
        task: u32,
        signal: i32,
    },
    Obit {
        node: u32,
        task: u32,
    },
    Resources(u32),
    /// Nothing after it can be read.
    Unknown(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The protocol's number and version, which differ between releases of Torque.
    pub dialect: [u8; 2],
    pub job: String,
    pub cookie: String,
    pub event: u32,
    pub task: u32,
}

/// Reads no further than the cookie, unless that is `cookie`.
pub fn read_request(reader: &mut Reader<impl BufRead>, cookie: &str) -> io::Result<(Header, Command)> {
    reader.limit(MAX_HEADER);
    let (dialect, job, shown) = ([reader.integer()?, reader.integer()?], reader.text()?, reader.text()?);
    if !constant_time_eq::constant_time_eq(shown.as_bytes(), cookie.as_bytes()) {
        return Err(garbled("the wrong cookie"));
    }
    reader.limit(super::dis::MAX_MESSAGE);
    let (kind, event, task) = (reader.integer()?, reader.integer()?, reader.integer()?);
    let command = match kind {
        100 => Command::Init,
        101 => Command::Tasks(reader.integer()?),
        102 => {
            let (node, words) = (reader.integer()?, reader.list(MAX_WORDS, Reader::bytes)?);
            let strings = std::iter::repeat_with(|| reader.bytes()).take(MAX_WORDS as usize);
            let variables =
                strings.take_while(|it| !it.as_ref().is_ok_and(Vec::is_empty)).collect::<io::Result<_>>()?;
            Command::Spawn { node, words, variables }
        }
        103 => Command::Signal { node: reader.integer()?, task: reader.integer()?, signal: reader.integer()? },
        104 => Command::Obit { node: reader.integer()?, task: reader.integer()? },
        105 => Command::Resources(reader.integer()?),
        other => Command::Unknown(other),
    };
    Ok((Header { dialect, job, cookie: shown, event, task }, command))
}

impl Header {
    pub fn new(job: String, cookie: String, task: u32) -> Self {
        Self { dialect: [2, 1], job, cookie, event: 1, task }
    }

    fn start(&self) -> Writer {
        Writer::default().integer(self.dialect[0]).integer(self.dialect[1])
    }

    pub fn request(&self, command: &Command) -> Writer {
        let start = |kind: u32| {
            self.start().text(&self.job).text(&self.cookie).integer(kind).integer(self.event).integer(self.task)
        };
        match *command {
            Command::Init => start(100),
            Command::Tasks(node) => start(101).integer(node),
            Command::Spawn { node, ref words, ref variables } => {
                let writer = start(102).integer(node).list(words, |writer, word| writer.text(word));
                variables.iter().fold(writer, Writer::text).text("")
            }
            Command::Signal { node, task, signal } => start(103).integer(node).integer(task).integer(signal),
            Command::Obit { node, task } => start(104).integer(node).integer(task),
            Command::Resources(node) => start(105).integer(node),
            Command::Unknown(kind) => start(kind),
        }
    }

    /// The result follows.
    pub fn success(&self) -> Writer {
        self.start().integer(0).integer(self.event)
    }

    pub fn failure(&self, error: u16) -> Writer {
        self.start().integer(FAILURE).integer(self.event).integer(error)
    }
}

/// Reads up to a reply's result.
pub fn read_success(reader: &mut Reader<impl BufRead>) -> io::Result<()> {
    let [_, _, outcome, _event]: [u32; 4] =
        [reader.integer()?, reader.integer()?, reader.integer()?, reader.integer()?];
    if outcome == 0 { Ok(()) } else { Err(io::Error::other(format!("error {}", reader.integer::<u32>()?))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Captured from Torque 2.5.13's `pbsdsh -n 1 /bin/echo hi`, and the last from 6.1.3's.
    #[test]
    fn torques_own_requests_are_read_and_written_alike() {
        for wire in [
            "+2+12+117.localhost+4C00K3+100+1+1",
            "+2+12+117.localhost+4C00K3+102+2+1+1+2+9/bin/echo+2hi+0",
            "+5+22+117.localhost+4C00K3+104+3+1+1+2",
        ] {
            let (header, command) = read_request(&mut Reader::new(wire.as_bytes()), "C00K").unwrap();
            assert_eq!(header.request(&command).0, wire.as_bytes());
            assert!(read_request(&mut Reader::new(wire.as_bytes()), "C00L").is_err());
        }
    }
}
