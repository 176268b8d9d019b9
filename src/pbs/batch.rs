//! Torque's batch requests and their replies, and the queries of the resource monitor.

use std::io::{self, BufRead};

use super::Attributes;
use super::dis::{Reader, Writer, garbled};

/// A message's first integer.
pub const MONITOR_PROTOCOL: u8 = 1;
pub const BATCH_PROTOCOL: u8 = 2;
pub const MONITOR_CLOSE: u8 = 1;
pub const MONITOR_QUERY: u8 = 2;
pub const MONITOR_OK: u16 = 100;
pub const MONITOR_ERROR: u16 = 999;
/// As the extension of a job's status request, it asks for jobs that ended long ago too.
pub const WITH_HISTORY: &str = "x";
const MAX_ATTRIBUTES: u32 = 1000;

/// Each with the number of the request for its status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Server = 21,
    Queue = 20,
    Job = 19,
    Node = 58,
}

const OBJECTS: [Object; 4] = [Object::Server, Object::Queue, Object::Job, Object::Node];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BatchRequest {
    Queue {
        destination: String,
        attributes: Attributes,
    },
    /// Torque 6 sends no commit, so its script `is_last`.
    Script {
        chunk: u32,
        data: Vec<u8>,
        is_last: bool,
    },
    ReadyToCommit(String),
    Commit(String),
    Delete(String),
    Hold(String, Attributes),
    Release(String, Attributes),
    Locate(String),
    Shutdown,
    Signal(String, String),
    /// An empty name means all, and no attributes mean all.
    Status(Object, String, Attributes),
    Disconnect,
    /// Nothing after it can be read.
    Unknown(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub version: u32,
    /// Only a claim.
    pub user: String,
    pub request: BatchRequest,
    pub extension: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BatchReply {
    Done,
    Queued(String),
    Ready(String),
    Committed(String),
    Status(Object, Vec<(String, Attributes)>),
    Location(String),
}

/// A client exits with the lowest byte of the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: u32,
    /// May be empty.
    pub detail: String,
}

#[derive(Clone, Copy)]
pub enum Code {
    UnknownJob = 15001,
    UnknownAttribute = 15002,
    InvalidRequest = 15004,
    UnknownRequest = 15005,
    System = 15012,
    UnknownSignal = 15015,
    BadValue = 15016,
    BadState = 15018,
    UnknownQueue = 15020,
    ExceedsLimits = 15038,
    UnknownNode = 15064,
}

impl Code {
    pub fn because(self, detail: impl ToString) -> Refusal {
        Refusal { code: self as u32, detail: detail.to_string() }
    }
}

fn read_attributes(reader: &mut Reader<impl BufRead>) -> io::Result<Attributes> {
    let pairs = reader.list(MAX_ATTRIBUTES, |reader| {
        let (_size, name): (u64, _) = (reader.integer()?, reader.text()?);
        let name = if reader.integer::<u8>()? == 0 { name } else { format!("{name}.{}", reader.text()?) };
        let (value, _operation): (_, u8) = (reader.text()?, reader.integer()?);
        Ok((name, value))
    });
    Ok(pairs?.into_iter().collect())
}

fn write_attributes(writer: Writer, attributes: &Attributes) -> Writer {
    writer.list(&Vec::from_iter(attributes.iter()), |writer, &(name, value)| {
        let writer = writer.count(name.len() + value.len() + 2);
        let writer = match name.split_once('.') {
            Some((name, resource)) => writer.text(name).integer(1).text(resource),
            None => writer.text(name).integer(0),
        };
        writer.text(value).integer(0)
    })
}

impl BatchRequest {
    fn read(kind: u32, reader: &mut Reader<impl BufRead>) -> io::Result<Self> {
        Ok(match kind {
            1 | 29 => reader
                .text()
                .and_then(|_| Ok(Self::Queue { destination: reader.text()?, attributes: read_attributes(reader)? }))?,
            3 | 31 => {
                let (chunk, _file, _length, _job): (_, u8, u64, _) =
                    (reader.integer()?, reader.integer()?, reader.integer()?, reader.text()?);
                Self::Script { chunk, data: reader.bytes()?, is_last: kind == 31 }
            }
            4 => Self::ReadyToCommit(reader.text()?),
            5 | 30 => Self::Commit(reader.text()?),
            6 | 7 | 13 => {
                let (_command, _object): (u8, u8) = (reader.integer()?, reader.integer()?);
                match (kind, reader.text()?, read_attributes(reader)?) {
                    (6, job, _) => Self::Delete(job),
                    (7, job, attributes) => Self::Hold(job, attributes),
                    (_, job, attributes) => Self::Release(job, attributes),
                }
            }
            8 => Self::Locate(reader.text()?),
            17 => reader.integer::<i32>().map(|_manner| Self::Shutdown)?,
            18 => Self::Signal(reader.text()?, reader.text()?),
            59 => Self::Disconnect,
            _ => match OBJECTS.into_iter().find(|&object| object as u32 == kind) {
                Some(object) => Self::Status(object, reader.text()?, read_attributes(reader)?),
                None => Self::Unknown(kind),
            },
        })
    }

    /// Its number, and its body.
    fn write(&self) -> (u32, Writer) {
        let body = Writer::default();
        let manage = |command: u8, job, attributes| {
            write_attributes(Writer::default().integer(command).integer(2).text(job), attributes)
        };
        match self {
            Self::Queue { destination, attributes } => {
                (1, write_attributes(body.text("").text(destination), attributes))
            }
            Self::Script { chunk, data, is_last } => {
                (if *is_last { 31 } else { 3 }, body.integer(*chunk).integer(0).count(data.len()).text("").text(data))
            }
            Self::ReadyToCommit(job) => (4, body.text(job)),
            Self::Commit(job) => (5, body.text(job)),
            Self::Delete(job) => (6, manage(1, job, &Attributes::default())),
            Self::Hold(job, attributes) => (7, manage(2, job, attributes)),
            Self::Release(job, attributes) => (13, manage(2, job, attributes)),
            Self::Locate(job) => (8, body.text(job)),
            Self::Shutdown => (17, body.integer(2)),
            Self::Signal(job, signal) => (18, body.text(job).text(signal)),
            Self::Status(object, name, wanted) => (*object as u32, write_attributes(body.text(name), wanted)),
            Self::Disconnect => (59, body),
            Self::Unknown(kind) => (*kind, body),
        }
    }

    fn has_extension(&self) -> bool {
        !matches!(self, Self::Disconnect | Self::Unknown(_))
    }
}

impl Message {
    /// What follows the number of the protocol.
    pub fn read(reader: &mut Reader<impl BufRead>) -> io::Result<Self> {
        let (version, kind, user) = (reader.integer()?, reader.integer()?, reader.text()?);
        let request = BatchRequest::read(kind, reader)?;
        let extension =
            if request.has_extension() && reader.integer::<u8>()? != 0 { reader.text()? } else { String::new() };
        Ok(Self { version, user, request, extension })
    }

    pub fn write(&self) -> Writer {
        let (kind, body) = self.request.write();
        let mut writer = Writer::default().integer(BATCH_PROTOCOL).integer(self.version).integer(kind).text(&self.user);
        writer.0.extend(body.0);
        match self.extension.as_str() {
            _ if !self.request.has_extension() => writer,
            "" => writer.integer(0),
            extension => writer.integer(1).text(extension),
        }
    }
}

pub fn write_reply(version: u32, reply: &Result<BatchReply, Refusal>) -> Writer {
    let code = reply.as_ref().err().map_or(0, |refusal| refusal.code);
    let writer = Writer::default().integer(BATCH_PROTOCOL).integer(version).integer(code).integer(0);
    match reply {
        Err(Refusal { detail, .. }) if !detail.is_empty() => writer.integer(7).text(detail),
        Ok(BatchReply::Done) | Err(_) => writer.integer(1),
        Ok(BatchReply::Queued(job)) => writer.integer(2).text(job),
        Ok(BatchReply::Ready(job)) => writer.integer(3).text(job),
        Ok(BatchReply::Committed(job)) => writer.integer(4).text(job),
        Ok(BatchReply::Status(object, all)) => writer.integer(6).list(all, |writer, (name, attributes)| {
            let number = OBJECTS.iter().take_while(|other| *other != object).count();
            write_attributes(writer.count(number).text(name), attributes)
        }),
        Ok(BatchReply::Location(server)) => writer.integer(8).text(server),
    }
}

pub fn read_reply(reader: &mut Reader<impl BufRead>) -> io::Result<Result<BatchReply, Refusal>> {
    let [_protocol, _version, code, _auxiliary, choice]: [u32; 5] =
        [reader.integer()?, reader.integer()?, reader.integer()?, reader.integer()?, reader.integer()?];
    Ok(Ok(match choice {
        7 => return Ok(Err(Refusal { code, detail: reader.text()? })),
        1 if code != 0 => return Ok(Err(Refusal { code, detail: String::new() })),
        1 => BatchReply::Done,
        2 => BatchReply::Queued(reader.text()?),
        3 => BatchReply::Ready(reader.text()?),
        4 => BatchReply::Committed(reader.text()?),
        6 => {
            let mut kind = Object::Job;
            let all = reader.list(u32::MAX, |reader| {
                reader.limit(super::dis::MAX_MESSAGE);
                kind = *OBJECTS.get(reader.integer::<usize>()?).ok_or_else(|| garbled("an unknown kind of object"))?;
                Ok((reader.text()?, read_attributes(reader)?))
            });
            BatchReply::Status(kind, all?)
        }
        8 => BatchReply::Location(reader.text()?),
        _ => return Err(garbled("an unknown kind of reply")),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Captured from the clients of Torque 2.5.13, and the last from 6.1.3.
    #[test]
    fn torques_own_requests_are_read_and_written_alike() {
        for wire in [
            "+2+1+1+4root+0+0+22+11+8Job_Name+0+1t+02+282+13Resource_List+1+5nodes+72:ppn=2+0+0",
            "+2+1+3+4root+0+02+40+02+40#PBS -N t\n#PBS -l nodes=2:ppn=2\necho hi\n+0",
            "+2+1+4+4root2+117.localhost+0",
            "+2+1+5+4root2+117.localhost+0",
            "+2+12+59+4root",
            "+2+12+19+4root+0+0+12+16summarize_arrays",
            "+2+12+58+4root+0+0+0",
            "+2+1+6+4root+1+22+177.localhost:49539+0+0",
            "+2+1+7+4root+2+22+177.localhost:49539+12+132+10Hold_Types+0+1u+0+0",
            "+2+12+18+4root2+177.localhost:49539+4USR1+0",
            "+2+2+6+4root+1+22+117.localhost+0+0",
        ] {
            let message = Message::read(&mut Reader::new(&wire.as_bytes()[2..])).unwrap();
            assert_eq!(String::from_utf8(message.write().0).unwrap(), wire);
        }
    }

    #[test]
    fn replies_are_those_that_torques_clients_took() {
        let queued = Ok(BatchReply::Queued("7.localhost".into()));
        let unknown = Err(Code::UnknownJob.because(""));
        for (reply, wire) in
            [(queued, "+2+1+0+0+22+117.localhost"), (Ok(BatchReply::Done), "+2+1+0+0+1"), (unknown, "+2+15+15001+0+1")]
        {
            assert_eq!(write_reply(1, &reply).0, wire.as_bytes());
            assert_eq!(read_reply(&mut Reader::new(wire.as_bytes())).unwrap(), reply);
        }
    }
}
