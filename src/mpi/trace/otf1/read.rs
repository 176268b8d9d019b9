//! Reads the OTF 1 that hpd writes.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::{FIRST_GROUP, IO_GROUP, WRITE};
use crate::debuginfo::open_regular;
use crate::mpi::trace::model::{
    Collective, Communicator, Definitions, Location, Message, Peer, Region, Sink, TraceEvent,
};
use crate::mpi::trace::read_error::{FileFault, ReadError};

const MAX_LINE: u64 = 16 << 20;

/// A record's first keyword, its numbers, and its name if it has one.
fn split<'a>(line: &'a [u8], numbers: &mut Vec<u64>) -> Option<(&'a [u8], &'a [u8])> {
    let (mut parts, is_digit) =
        (line.splitn(3, |&byte| byte == b'"'), |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let start = parts.next()?;
    numbers.clear();
    for digits in start.split(|byte| !is_digit(byte)).filter(|digits| !digits.is_empty()) {
        let add = |number: u64, &digit| Some(number.checked_mul(16)? + u64::from(char::from(digit).to_digit(16)?));
        numbers.push(digits.iter().try_fold(0, add)?);
    }
    Some((start.split(is_digit).next()?, parts.next().unwrap_or_default()))
}

fn each_record(
    path: &Path,
    progress: &dyn Fn(u64),
    mut visit: impl FnMut(&[u8], &[u64], &[u8]) -> Option<()>,
) -> Result<(), ReadError> {
    let unreadable = |error| FileFault::Unreadable(error).of(path);
    let mut file = BufReader::with_capacity(1 << 18, open_regular(path).map_err(unreadable)?);
    let (mut line, mut numbers, mut unreported) = (Vec::new(), Vec::new(), 0);
    while (&mut file).take(MAX_LINE).read_until(b'\n', &mut line).map_err(unreadable)? > 0 {
        let (keyword, name) =
            split(line.strip_suffix(b"\n").ok_or_else(|| FileFault::CutShort.of(path))?, &mut numbers)
                .ok_or_else(|| FileFault::Damaged.of(path))?;
        visit(keyword, &numbers, name).ok_or_else(|| FileFault::Damaged.of(path))?;
        unreported += line.len() as u64;
        if unreported > 1 << 18 {
            progress(std::mem::take(&mut unreported));
        }
        line.clear();
    }
    Ok(())
}

pub(in crate::mpi::trace) struct Reader(PathBuf);

impl Reader {
    pub fn open(directory: &Path) -> Result<(Self, Definitions), ReadError> {
        let mut all = Definitions::default();
        each_record(&directory.join("trace.0.def"), &drop, |keyword, numbers, name| {
            let (name, size) = (String::from_utf8_lossy(name).into_owned(), all.hosts.len() as u64);
            let rank = |process: &u64| process.checked_sub(1).filter(|&rank| rank < size).map(|rank| rank as u32);
            match (keyword, numbers) {
                (b"DTR", &[ticks]) => all.ticks_per_second = ticks,
                (b"DTRG", &[_, length]) => all.length = length,
                (b"DP", &[id]) if id == size + 1 => {
                    all.locations.push(Location { id: size, rank: size as u32, thread: 0, events: 0 });
                    all.hosts.push(String::new());
                }
                (b"DP", [id, parent]) => {
                    all.locations.push(Location { id: id.checked_sub(1)?, rank: rank(parent)?, thread: 1, events: 0 })
                }
                (b"DPG", [_, members @ ..]) => all
                    .communicators
                    .push(Communicator { name, members: members.iter().map(rank).collect::<Option<_>>()? }),
                (b"DF", &[_, group]) => all.regions.push(Region::new(name, group == IO_GROUP)),
                (b"DFL", _) => all.files.push(name),
                (b"DV" | b"DCR" | b"DFG" | b"DCO" | b"DCG" | b"DCNT" | b"DFLG", _) => {}
                _ => return None,
            }
            Some(())
        })?;
        if all.ticks_per_second == 0 || all.hosts.is_empty() {
            return Err(ReadError::UnusableOtf1Definitions);
        }
        Ok((Self(directory.to_owned()), all))
    }

    pub fn path_of(&self, location: &Location) -> PathBuf {
        self.0.join(format!("trace.{:x}.events", location.id + 1))
    }

    pub fn read(
        &self,
        all: &Definitions,
        location: &Location,
        progress: &dyn Fn(u64),
        sink: &mut impl Sink,
    ) -> Result<(), ReadError> {
        let index = |id: u64, first: u64, count: usize| {
            id.checked_sub(first).filter(|&index| index < count as u64).map(|index| index as u32)
        };
        let (region, communicator) =
            (|id| index(id, 1, all.regions.len()), |id| index(id, FIRST_GROUP, all.communicators.len()));
        // An analysis needs only the rank in the world.
        let peer = |process| index(process, 1, all.hosts.len()).map(|in_world| Peer { in_communicator: 0, in_world });
        let (mut time, mut has_ended, path) = (0, false, self.path_of(location));
        each_record(&path, progress, |keyword, numbers, _| {
            let event = match (keyword, numbers) {
                (b"E", &[id]) => TraceEvent::Enter(region(id)?),
                (b"L", &[id]) => TraceEvent::Leave(region(id)?),
                (b"S", &[to, bytes, tag, group]) => TraceEvent::Send(Message {
                    peer: peer(to)?,
                    communicator: communicator(group)?,
                    tag: tag as u32,
                    bytes,
                    request: None,
                }),
                (b"COPB", &[id, _, group, root, sent, received]) => {
                    let (operation, communicator) = (index(id, 1, 256)? as u8, communicator(group)?);
                    TraceEvent::CollectiveEnd(Collective { operation, communicator, root: peer(root), sent, received })
                }
                (b"CNT", &[_, bytes]) => TraceEvent::Memory(bytes),
                (b"F", &[id, _, what, bytes, _]) => {
                    TraceEvent::Transfer { file: index(id, 1, all.files.len())?, is_write: what == WRITE, bytes }
                }
                (b"", &[now]) => return Some(now).map(|now| time = now),
                (b"*" | b"R" | b"COPE" | b"PB" | b"PE", _) => {
                    return Some(keyword == b"PE").map(|is_last| has_ended = is_last);
                }
                _ => return None,
            };
            sink.event(time, &event);
            Some(())
        })?;
        if has_ended { Ok(()) } else { Err(FileFault::CutShort.of(&path)) }
    }
}
