//! Writes OTF2.

use std::fs;
use std::io;
use std::path::Path;

use super::{CHUNK_HEADER, CHUNK_START, END_OF_FILE, FILE_IO, MAGIC, MPI, UNDEFINED, definition, event, group};
use crate::mpi::trace::model::{Definitions, Numbering, RegionKind, Sink, TraceEvent};
use crate::mpi::trace::output::{EventWriter, Output, Written};

/// The least that the library takes.
const EVENT_CHUNK: usize = 256 << 10;
const DEFINITION_CHUNK: usize = 4 << 20;
/// For a group of a million ranks.
const LARGE_DEFINITION_CHUNK: usize = 16 << 20;
const LONGEST_EVENT: usize = 128;

#[derive(Clone, Copy)]
enum Field<'a> {
    Number(u64),
    Byte(u8),
    Text(&'a str),
}
use Field::{Byte, Number, Text};

#[inline(always)]
fn put_fields(bytes: &mut Vec<u8>, fields: &[Field<'_>]) {
    for field in fields {
        match *field {
            Byte(byte) => bytes.push(byte),
            Text(text) => bytes.extend(text.bytes().filter(|&byte| byte != 0).chain([0])),
            Number(number) => {
                let length = 8 - number.leading_zeros() as usize / 8;
                bytes.push(length as u8);
                bytes.extend_from_slice(&number.to_le_bytes());
                bytes.truncate(bytes.len() - (8 - length));
            }
        }
    }
}

fn chunk_header(first: u64, last: u64) -> Vec<u8> {
    [&CHUNK_START[..], &first.to_le_bytes(), &last.to_le_bytes()].concat()
}

pub(in crate::mpi::trace) struct Writer {
    output: Output,
    definitions: Output,
    chunk: Vec<u8>,
    /// Of the last event in the chunk.
    time: Option<u64>,
    events: u64,
    /// The events in the file, and where its last chunk's padding starts.
    stored: (u64, u64),
}

impl Writer {
    pub fn new(directory: &Path, location: u64) -> Self {
        let [output, definitions] =
            ["evt", "def"].map(|ending| Output::new(directory.join(format!("trace/{location}.{ending}"))));
        Self { output, definitions, chunk: vec![0; CHUNK_HEADER], time: None, events: 0, stored: (0, 0) }
    }

    fn store_chunk(&mut self, is_last: bool) {
        let padding_start = self.output.length + self.chunk.len() as u64;
        self.chunk[..CHUNK_HEADER].copy_from_slice(&chunk_header(self.stored.0 + 1, self.events));
        if is_last {
            self.chunk.extend(END_OF_FILE)
        } else {
            self.chunk.resize(EVENT_CHUNK, 0)
        }
        if self.output.append(&self.chunk) {
            self.stored = (self.events, padding_start);
        }
        self.chunk.truncate(CHUNK_HEADER);
        self.time = None;
    }

    #[inline(always)]
    fn record(&mut self, kind: u8, fields: &[Field<'_>]) {
        self.events += 1;
        self.chunk.push(kind);
        self.chunk.extend(event::has_length(kind).then_some(0));
        let start = self.chunk.len();
        put_fields(&mut self.chunk, fields);
        if event::has_length(kind) {
            self.chunk[start - 1] = (self.chunk.len() - start) as u8;
        }
    }
}

impl Sink for Writer {
    fn event(&mut self, time: u64, what: &TraceEvent) {
        if self.chunk.len() + LONGEST_EVENT > EVENT_CHUNK {
            self.store_chunk(false);
        }
        if self.time.replace(time) != Some(time) {
            self.chunk.push(event::TIME);
            self.chunk.extend_from_slice(&time.to_le_bytes());
        }
        let small = |number: u32| Number(number.into());
        match *what {
            TraceEvent::Enter(region) => self.record(event::ENTER, &[small(region)]),
            TraceEvent::Leave(region) => self.record(event::LEAVE, &[small(region)]),
            TraceEvent::Send(it) | TraceEvent::Receive(it) => {
                let kind = match (matches!(what, TraceEvent::Send(_)), it.request) {
                    (true, None) => event::SEND,
                    (true, Some(_)) => event::ISEND,
                    (false, None) => event::RECV,
                    (false, Some(_)) => event::IRECV,
                };
                let fields = [
                    small(it.peer.in_communicator),
                    small(it.communicator),
                    small(it.tag),
                    Number(it.bytes),
                    Number(it.request.unwrap_or(0)),
                ];
                self.record(kind, &fields[..4 + usize::from(it.request.is_some())]);
            }
            TraceEvent::SendComplete(request) => self.record(event::ISEND_COMPLETE, &[Number(request)]),
            TraceEvent::ReceivePosted(request) => self.record(event::IRECV_REQUEST, &[Number(request)]),
            TraceEvent::Cancelled(request) => self.record(event::CANCELLED, &[Number(request)]),
            TraceEvent::CollectiveBegin => self.record(event::COLLECTIVE_BEGIN, &[]),
            TraceEvent::CollectiveEnd(it) => {
                let root = it.root.map_or(Byte(UNDEFINED), |root| small(root.in_communicator));
                self.record(
                    event::COLLECTIVE_END,
                    &[Byte(it.operation), small(it.communicator), root, Number(it.sent), Number(it.received)],
                );
            }
            // The one metric, with one unsigned value.
            TraceEvent::Memory(bytes) => self.record(event::METRIC, &[Number(0), Byte(1), Byte(4), Number(bytes)]),
            TraceEvent::Transfer { file, is_write, bytes } => {
                let matching = Number(self.events);
                self.record(event::IO_BEGIN, &[small(file), Byte(is_write.into()), Number(0), Number(bytes), matching]);
                self.record(event::IO_COMPLETE, &[small(file), Number(bytes), matching]);
            }
        }
    }
}

impl EventWriter for Writer {
    fn finish(&mut self) -> io::Result<Written> {
        let empty = [chunk_header(1, 0), END_OF_FILE.into()].concat();
        self.store_chunk(true);
        let is_cut_short = self.output.is_cut_short()?;
        if is_cut_short {
            self.output.write_at(self.stored.1, if self.stored.1 == 0 { &empty } else { &END_OF_FILE })?;
        }
        self.definitions.write_at(0, &empty).map(|()| (self.stored.0, is_cut_short))
    }
}

struct DefinitionFile {
    bytes: Vec<u8>,
    chunk_size: usize,
    count: u64,
    strings: Numbering<String>,
}

impl DefinitionFile {
    fn record(&mut self, kind: u8, fields: &[Field<'_>]) {
        let mut body = Vec::new();
        put_fields(&mut body, fields);
        let length = if body.len() < 255 {
            vec![body.len() as u8]
        } else {
            [&[0xff][..], &(body.len() as u64).to_le_bytes()].concat()
        };
        if self.bytes.len() % self.chunk_size + body.len() + LONGEST_EVENT > self.chunk_size {
            self.bytes.resize(self.bytes.len().next_multiple_of(self.chunk_size), 0);
            self.bytes.extend(chunk_header(1, 0));
        }
        self.bytes.extend([&[kind][..], &length, &body].concat());
        self.count += 1;
    }

    fn string(&mut self, text: &str) -> Field<'static> {
        let text = &text[..text.floor_char_boundary(1 << 16)];
        let (known, id) = (self.strings.values.len(), Number(self.strings.of(text.to_owned()).into()));
        if self.strings.values.len() > known {
            self.record(definition::STRING, &[id, Text(text)]);
        }
        id
    }

    fn group(&mut self, id: u64, name: &str, kind: u8, members: impl ExactSizeIterator<Item = u32>) {
        let older_kind = if kind == group::LOCATIONS { 6 } else { 4 };
        let start = [Number(id), self.string(name), Byte(older_kind), Number(members.len() as u64)];
        let members = members.map(|member| Number(member.into()));
        self.record(
            definition::GROUP,
            &Vec::from_iter(start.into_iter().chain(members).chain([Byte(kind), Byte(MPI), Number(0)])),
        );
    }

    fn places(&mut self, all: &Definitions) {
        let (none, machine, node, mut hosts) =
            (Byte(UNDEFINED), self.string("machine"), self.string("node"), Numbering::default());
        self.record(definition::TREE_NODE, &[Number(0), machine, machine, none]);
        for (rank, host) in (0..).zip(&all.hosts) {
            let (known, id) = (hosts.values.len(), Number(u64::from(hosts.of(host)) + 1));
            let (host, name) = (self.string(host), self.string(&format!("rank {rank}")));
            if hosts.values.len() > known {
                self.record(definition::TREE_NODE, &[id, host, node, Number(0)]);
            }
            self.record(definition::LOCATION_GROUP, &[Number(rank), name, Byte(1), id, none]);
        }
        for it in &all.locations {
            let name = self.string(&if it.thread == 0 {
                format!("rank {}", it.rank)
            } else {
                format!("rank {} thread {}", it.rank, it.thread)
            });
            self.record(
                definition::LOCATION,
                &[Number(it.id), name, Byte(1), Number(it.events), Number(it.rank.into())],
            );
        }
    }

    fn regions(&mut self, all: &Definitions) {
        const FUNCTION: u8 = 1;
        const POINT_TO_POINT: u8 = 28;
        const COLLECTIVE: u8 = 26;
        const COMPILER: u8 = 2;
        const NONE: u8 = 22;
        for (id, region) in (0..).zip(&all.regions) {
            let has = |parts: &[&str]| parts.iter().any(|part| region.name.to_lowercase().contains(part));
            let (role, paradigm) = match region.kind {
                RegionKind::Function => (FUNCTION, COMPILER),
                RegionKind::Io => (FILE_IO, if has(&["mpi_"]) { MPI } else { NONE }),
                _ if has(&["send", "recv", "probe"]) => (POINT_TO_POINT, MPI),
                _ if has(&["barrier", "bcast", "gather", "scatter", "alltoall", "reduce", "scan"]) => (COLLECTIVE, MPI),
                _ => (FUNCTION, MPI),
            };
            let (name, blank, zero) = (self.string(&region.name), self.string(""), Number(0));
            self.record(
                definition::REGION,
                &[
                    Number(id),
                    name,
                    blank,
                    Byte(0),
                    Byte(UNDEFINED),
                    zero,
                    zero,
                    name,
                    Byte(role),
                    Byte(paradigm),
                    zero,
                ],
            );
        }
    }

    /// Resident memory is an absolute, unsigned value of resource usage; each file has one handle, open from the start.
    fn memory_and_files(&mut self, all: &Definitions) {
        let ([name, about, unit, io], zero, none) =
            (["rss", "Resident memory", "bytes", "POSIX"].map(|it| self.string(it)), Number(0), Byte(UNDEFINED));
        self.record(definition::METRIC_MEMBER, &[zero, name, about, Byte(2), Byte(0x11), Byte(4), Byte(0), zero, unit]);
        self.record(definition::METRIC_CLASS, &[zero, Byte(1), zero, Byte(2), Byte(2)]);
        self.record(definition::IO_PARADIGM, &[Byte(0), io, io, Byte(0), Number(1), Byte(0)]);
        for (id, file) in (0..).map(Number).zip(&all.files) {
            let name = self.string(file);
            self.record(definition::FILE, &[id, name, zero]);
            self.record(definition::IO_HANDLE, &[id, name, id, Byte(0), Number(1), none, none]);
            self.record(definition::IO_HANDLE_STATE, &[id, Byte(2), zero]);
        }
    }
}

/// The anchor file comes last, so that there is one only for a whole trace.
pub(in crate::mpi::trace) fn write_definitions(directory: &Path, all: &Definitions) -> io::Result<()> {
    let chunk_size = if all.hosts.len() > 1 << 19 { LARGE_DEFINITION_CHUNK } else { DEFINITION_CHUNK };
    let mut file = DefinitionFile { bytes: chunk_header(1, 0), chunk_size, count: 0, strings: Numbering::default() };
    file.record(
        definition::CLOCK,
        &[Number(all.ticks_per_second), Number(all.start), Number(all.length), Byte(UNDEFINED)],
    );
    file.places(all);
    file.regions(all);
    file.memory_and_files(all);
    file.group(0, "", group::LOCATIONS, 0..all.hosts.len() as u32);
    for (id, communicator) in (0..).zip(&all.communicators) {
        file.group(id + 1, "", group::RANKS, communicator.members.iter().copied());
        let name = file.string(&communicator.name);
        file.record(definition::COMMUNICATOR, &[Number(id), name, Number(id + 1), Byte(UNDEFINED), Number(0)]);
    }
    fs::write(directory.join("trace.def"), [&file.bytes[..], &END_OF_FILE].concat())?;

    let [event_chunk, definition_chunk, locations, count] =
        [EVENT_CHUNK as u64, chunk_size as u64, all.locations.len() as u64, file.count].map(u64::to_le_bytes);
    let (versions, plain_files, texts) =
        ([3, 2, 3, 0, 0], [1, 1], concat!("\0hpd ", env!("CARGO_PKG_VERSION"), "\0\0"));
    let id = u64::from(crc32fast::hash(&file.bytes)).to_le_bytes();
    let anchor: [&[u8]; 12] = [
        MAGIC,
        &versions,
        &event_chunk,
        &definition_chunk,
        &plain_files,
        &locations,
        &count,
        texts.as_bytes(),
        &[0; 4],
        &id,
        &[0; 8],
        &[2, 1, 0],
    ];
    fs::write(directory.join("trace.otf2"), anchor.concat())
}
