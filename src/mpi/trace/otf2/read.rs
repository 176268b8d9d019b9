//! Reads OTF2's records, and the events among them.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::{CHUNK_HEADER, CHUNK_START, END_OF_CHUNK, END_OF_FILE, MAGIC, UNDEFINED, definition, event};
use crate::debuginfo::open_regular;
use crate::mpi::trace::model::{Collective, Definitions, Indices, Location, Message, Sink, TraceEvent};
use crate::mpi::trace::read_error::{FileFault, ReadError};
use crate::os::OrLog;

const CHUNK_SIZES: std::ops::RangeInclusive<usize> = 256 << 10..=16 << 20;

pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    fn whole(&mut self) -> Option<u64> {
        self.take(8)?.try_into().ok().map(u64::from_le_bytes)
    }

    /// All ones for undefined.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        match self.byte()? {
            UNDEFINED => Some(u64::MAX),
            length @ ..=8 => {
                Some(self.take(length.into())?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
            }
            _ => None,
        }
    }

    /// The fields of the record whose type has just been read.
    #[inline(always)]
    pub fn record(&mut self) -> Option<Self> {
        let length = Some(self.byte()?).filter(|&short| short != 0xff).map(u64::from).or_else(|| self.whole())?;
        self.take(length.try_into().ok()?).map(Fields)
    }
}

/// `visit` gets each record's type, and must read the rest of it. `progress` gets the bytes of each chunk.
#[inline(always)]
pub(super) fn each_record(
    path: &Path,
    chunk_size: usize,
    progress: &dyn Fn(u64),
    mut visit: impl FnMut(u8, &mut Fields<'_>) -> Option<()>,
) -> Result<(), ReadError> {
    let unreadable = |error| FileFault::Unreadable(error).of(path);
    let (file, mut chunk) = (open_regular(path).map_err(unreadable)?, Vec::new());
    loop {
        chunk.clear();
        (&file).take(chunk_size as u64).read_to_end(&mut chunk).map_err(unreadable)?;
        progress(chunk.len() as u64);
        let (mut fields, is_whole) = (Fields(chunk.get(CHUNK_HEADER..).unwrap_or_default()), chunk.len() == chunk_size);
        let broken = || {
            if is_whole || chunk.ends_with(&END_OF_FILE) { FileFault::Damaged } else { FileFault::CutShort }.of(path)
        };
        loop {
            match fields.byte().filter(|_| chunk.starts_with(&CHUNK_START)).ok_or_else(broken)? {
                END_OF_CHUNK if is_whole && fields.0.iter().all(|&byte| byte == 0) => break,
                2 if fields.0.iter().skip(1).all(|&byte| byte == 0) && fields.0.first() == Some(&1) => return Ok(()),
                END_OF_CHUNK..=4 => return Err(broken()),
                kind => visit(kind, &mut fields).ok_or_else(broken)?,
            }
        }
    }
}

pub(in crate::mpi::trace) struct Reader {
    /// The anchor's path without its ending.
    pub(super) stem: PathBuf,
    event_chunk: usize,
    pub(super) definition_chunk: usize,
    pub(super) regions: Indices,
    pub(super) communicators: Indices,
    pub(super) handles: Indices,
    pub(super) memory_metric: Option<u64>,
}

impl Reader {
    pub fn open(anchor: &Path) -> Result<(Self, Definitions), ReadError> {
        let mut bytes = Vec::new();
        open_regular(anchor).and_then(|file| file.take(100).read_to_end(&mut bytes))?;
        let mut fields = Fields(bytes.strip_prefix(MAGIC).and_then(|rest| rest.get(5..)).unwrap_or_default());
        let mut size = || fields.whole().map(|size| size as usize).filter(|size| CHUNK_SIZES.contains(size));
        let (event_chunk, definition_chunk) = size().zip(size()).ok_or(ReadError::DamagedAnchor)?;
        let (regions, communicators, handles, memory_metric) = Default::default();
        let mut reader = Self {
            stem: anchor.with_extension(""),
            event_chunk,
            definition_chunk,
            regions,
            communicators,
            handles,
            memory_metric,
        };
        let definitions = reader.read_definitions(&anchor.with_extension("def"))?;
        let mut has_own_ids = false;
        for location in definitions.locations.iter().take(2) {
            each_record(&reader.stem.join(format!("{}.def", location.id)), definition_chunk, &drop, |kind, fields| {
                has_own_ids |= kind == definition::MAPPING_TABLE;
                fields.record().map(drop)
            })
            .or_log("read the definitions of a location, which need not have any");
        }
        if has_own_ids { Err(ReadError::MappingTables) } else { Ok((reader, definitions)) }
    }

    pub fn path_of(&self, location: &Location) -> PathBuf {
        self.stem.join(format!("{}.evt", location.id))
    }

    /// Events that an analysis has no use for are passed over.
    pub fn read(
        &self,
        all: &Definitions,
        location: &Location,
        progress: &dyn Fn(u64),
        sink: &mut impl Sink,
    ) -> Result<(), ReadError> {
        let mut time = 0;
        each_record(&self.path_of(location), self.event_chunk, progress, |kind, fields| {
            match kind {
                event::TIME => time = fields.whole()?,
                event::ENTER => sink.event(time, &TraceEvent::Enter(self.regions.get(fields.number()?)?)),
                event::LEAVE => sink.event(time, &TraceEvent::Leave(self.regions.get(fields.number()?)?)),
                _ if event::has_length(kind) => {
                    self.event(all, kind, fields.record()?)?.iter().for_each(|it| sink.event(time, it))
                }
                _ => _ = fields.number()?,
            }
            Some(())
        })
    }

    #[inline(always)]
    fn event(&self, all: &Definitions, kind: u8, mut fields: Fields<'_>) -> Option<Option<TraceEvent>> {
        Some(match kind {
            event::SEND | event::ISEND => {
                let (rank, communicator) = (fields.number()?, self.communicators.get(fields.number()?)?);
                let (tag, bytes) = (fields.number()? as u32, fields.number()?);
                // EZTrace records sends to MPI_PROC_NULL.
                all.peer(communicator, rank as u32)
                    .map(|peer| TraceEvent::Send(Message { peer, communicator, tag, bytes, request: None }))
            }
            event::COLLECTIVE_END | event::NONBLOCKING_COLLECTIVE_END => {
                let (operation, communicator) = (fields.byte()?, self.communicators.get(fields.number()?)?);
                let (root, sent, received) =
                    (all.peer(communicator, fields.number()? as u32), fields.number()?, fields.number()?);
                Some(TraceEvent::CollectiveEnd(Collective { operation, communicator, root, sent, received }))
            }
            event::METRIC if fields.number() == self.memory_metric => {
                Some(TraceEvent::Memory(fields.take(2).and(fields.number())?))
            }
            event::IO_BEGIN => {
                let (handle, mode, _flags, bytes) =
                    (fields.number()?, fields.byte()?, fields.number()?, fields.number()?);
                self.handles.get(handle).filter(|_| mode < 2 && bytes != u64::MAX).map(|file| TraceEvent::Transfer {
                    file,
                    is_write: mode == 1,
                    bytes,
                })
            }
            _ => None,
        })
    }
}
