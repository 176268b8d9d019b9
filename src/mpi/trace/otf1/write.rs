//! Writes OTF 1, which has no requests: a nonblocking message is a send where it starts, and a receive where it ends.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::{FIRST_GROUP, IO_GROUP, READ, WRITE};
use crate::mpi::trace::model::{Definitions, OPERATIONS, RegionKind, Sink, TraceEvent};
use crate::mpi::trace::output::{EventWriter, Output, Written};

const PIECE: usize = 64 << 10;

pub(in crate::mpi::trace) struct Writer {
    output: Output,
    process: u64,
    text: Vec<u8>,
    time: Option<u64>,
    events: u64,
    stored: u64,
}

impl Writer {
    pub fn new(directory: &Path, location: u64) -> Self {
        let output = Output::new(directory.join(format!("trace.{:x}.events", location + 1)));
        Self { output, process: location + 1, text: Vec::new(), time: None, events: 0, stored: 0 }
    }

    fn store(&mut self) {
        if self.output.append(&self.text) {
            self.stored = self.events;
        }
        self.text.clear();
    }
}

impl Sink for Writer {
    fn event(&mut self, time: u64, event: &TraceEvent) {
        if matches!(
            event,
            TraceEvent::SendComplete(_)
                | TraceEvent::ReceivePosted(_)
                | TraceEvent::Cancelled(_)
                | TraceEvent::CollectiveBegin
        ) {
            return;
        }
        if self.time != Some(time) {
            // Writing to memory cannot fail, here or below.
            _ = write!(self.text, "{time:x}\n*{:x}\n{}", self.process, if self.time.is_none() { "PB\n" } else { "" });
            self.time = Some(time);
        }
        self.events += 1;
        let (text, group) = (&mut self.text, |communicator: u32| FIRST_GROUP + u64::from(communicator));
        _ = match *event {
            TraceEvent::Enter(region) => writeln!(text, "E{:x}", region + 1),
            TraceEvent::Leave(region) => writeln!(text, "L{:x}", region + 1),
            TraceEvent::Send(it) | TraceEvent::Receive(it) => {
                let letter = if matches!(event, TraceEvent::Send(_)) { 'S' } else { 'R' };
                writeln!(
                    text,
                    "{letter}{:x}L{:x}T{:x}C{:x}",
                    it.peer.in_world + 1,
                    it.bytes,
                    it.tag,
                    group(it.communicator)
                )
            }
            // Its beginning needs what only its end tells, so both come at the end.
            TraceEvent::CollectiveEnd(it) => {
                let (operation, root, id) =
                    (u32::from(it.operation) + 1, it.root.map_or(0, |root| root.in_world + 1), self.events);
                writeln!(
                    text,
                    "COPB{operation:x}H{id:x}C{:x}RT{root:x}S{:x}R{:x}\nCOPE{id:x}",
                    group(it.communicator),
                    it.sent,
                    it.received
                )
            }
            TraceEvent::Memory(bytes) => writeln!(text, "CNT1V{bytes:x}"),
            TraceEvent::Transfer { file, is_write, bytes } => {
                writeln!(text, "F{0:x}H{0:x}OP{1:x}B{bytes:x}D0", file + 1, if is_write { WRITE } else { READ })
            }
            _ => Ok(()),
        };
        if self.text.len() > PIECE {
            self.store();
        }
    }
}

impl EventWriter for Writer {
    fn finish(&mut self) -> io::Result<Written> {
        if self.time.is_none() {
            writeln!(self.text, "0\n*{:x}\nPB", self.process)?;
        }
        self.text.extend(b"PE\n");
        self.store();
        let is_cut_short = self.output.is_cut_short()?;
        is_cut_short.then(|| self.output.write_at(self.output.length, b"")).transpose()?;
        Ok((self.stored, is_cut_short))
    }
}

/// The format has no escapes.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name[..name.floor_char_boundary(4096)].replace('"', "'").replace(char::is_control, "?"))
}

pub(in crate::mpi::trace) fn write_definitions(directory: &Path, all: &Definitions) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(directory.join("trace.0.def"))?);
    writeln!(
        file,
        "DV1.c.5\"salmon\"\nDCR\"hpd {}\"\nDTR{:x}\nDTRG0T{:x}",
        env!("CARGO_PKG_VERSION"),
        all.ticks_per_second,
        all.length
    )?;
    for it in &all.locations {
        match it.thread {
            0 => writeln!(file, "DP{:x}NM\"rank {}\"", it.id + 1, it.rank)?,
            thread => writeln!(file, "DP{:x}PT{:x}NM\"rank {} thread {thread}\"", it.id + 1, it.rank + 1, it.rank)?,
        }
    }
    for (id, communicator) in (FIRST_GROUP..).zip(&all.communicators) {
        let members: String = communicator.members.iter().map(|rank| format!("{:x},", rank + 1)).collect();
        writeln!(file, "DPG{id:x}M{members}NM{}", quoted(&communicator.name))?;
    }
    writeln!(file, "DFG1NM\"Application\"\nDFG2NM\"MPI\"\nDFG{IO_GROUP}NM\"I/O\"")?;
    for (id, region) in (1..).zip(&all.regions) {
        let group = match region.kind {
            RegionKind::Function => 1,
            RegionKind::Waiting | RegionKind::OtherMpi => 2,
            RegionKind::Io => IO_GROUP,
        };
        writeln!(file, "DF{id:x}G{group}NM{}", quoted(&region.name))?;
    }
    for (id, name) in (1..).zip(OPERATIONS) {
        let class = match name {
            "Barrier" => 1,
            "Bcast" | "Scatter" | "Scatterv" => 2,
            "Gather" | "Gatherv" | "Reduce" => 3,
            _ => 4,
        };
        writeln!(file, "DCO{id:x}NM\"MPI_{name}\"Y{class}")?;
    }
    writeln!(file, "DCG1NM\"Memory\"\nDCNT1G1NM\"rss\"P5U\"bytes\"\nDFLG1NM\"Files\"")?;
    (1..).zip(&all.files).try_for_each(|(id, name)| writeln!(file, "DFL{id:x}NM{}G1", quoted(name)))?;
    file.flush()?;
    std::fs::write(
        directory.join("trace.otf"),
        all.locations.iter().map(|it| format!("{0:x}:{0:x}\n", it.id + 1)).collect::<String>(),
    )
}
