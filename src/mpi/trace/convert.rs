//! Turns one thread's raw records into events, with ids that all threads share and times on rank 0's clock.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, PoisonError};

use super::functions::{Exclusions, Names};
use super::in_flight::{Channel, InFlight};
use super::layout::{DELAY_SHIFT, ID_SHIFT, NO_ROOT, kind, request, thing};
use super::model::{Collective, Communicator, Message, Numbering, Peer, Region, TraceEvent};
use super::output::EventWriter;
use super::raw::RawFile;

/// What the threads define between them.
#[derive(Default)]
pub(super) struct Registry {
    pub regions: Numbering<Region>,
    pub files: Numbering<String>,
    pub communicators: Vec<Communicator>,
    pub exclusions: Exclusions,
    pub size: u32,
    /// By the ranks' own id, and whether it is seen from an intercommunicator's second group.
    pub peers: HashMap<(u64, bool), Peers>,
    pub names: Names,
}

/// Whom a communicator's ranks stand for. An intercommunicator is defined as both its groups, so they may be the second.
#[derive(Clone)]
pub(super) struct Peers {
    communicator: u32,
    first: u32,
    in_world: Arc<[u32]>,
}

impl Peers {
    fn get(&self, rank: u32) -> Option<Peer> {
        self.in_world.get(rank as usize).map(|&in_world| Peer { in_communicator: self.first + rank, in_world })
    }
}

impl Registry {
    fn region(&mut self, name: String, is_call: bool) -> Option<u32> {
        (!self.exclusions.has(&name)).then(|| self.regions.of(Region::new(name, is_call)))
    }

    fn communicator(&mut self, key: u64, name: String, [local, remote]: [Vec<u32>; 2]) -> Option<Peers> {
        let is_second = !remote.is_empty() && remote.first() < local.first();
        if !self.peers.contains_key(&(key, is_second)) {
            let local = if local.is_empty() { (0..self.size).collect() } else { local };
            let [first, second] = if is_second { [remote, local] } else { [local, remote] };
            let (communicator, members) = (self.communicators.len() as u32, [&first[..], &second].concat());
            members
                .iter()
                .all(|&rank| rank < self.size)
                .then(|| self.communicators.push(Communicator { name, members }))?;
            let to_first = Peers { communicator, first: 0, in_world: first.into() };
            let to_second = Peers { communicator, first: to_first.in_world.len() as u32, in_world: second.into() };
            self.peers.insert((key, false), if to_second.in_world.is_empty() { to_first.clone() } else { to_second });
            self.peers.insert((key, true), to_first);
        }
        self.peers.get(&(key, is_second)).cloned()
    }
}

pub(super) enum Pause {
    AtEnd,
    AtEndOfBlock,
    ForSend(Channel),
}

pub(super) struct Converter<'a> {
    file: RawFile,
    registry: &'a Mutex<Registry>,
    pub writer: Box<dyn EventWriter>,
    block: Vec<u64>,
    next_block: u64,
    position: usize,
    /// By the thread's clock, from the trace's start; and the last that was written, which may have been put off.
    time: u64,
    pub written_time: u64,
    /// By the file's ids less one. `None` is left out.
    regions: Vec<Option<u32>>,
    communicators: Vec<Option<Peers>>,
    files: Vec<u32>,
    members: [Vec<u32>; 2],
    open_regions: Vec<u32>,
    /// The bytes to each world rank, of collectives whose totals do not tell.
    pub flows: BTreeMap<u32, u64>,
    is_at_end: bool,
    pub is_damaged: bool,
}

impl<'a> Converter<'a> {
    pub fn new(file: RawFile, start: u64, registry: &'a Mutex<Registry>, writer: Box<dyn EventWriter>) -> Self {
        let (
            block,
            next_block,
            position,
            regions,
            communicators,
            files,
            members,
            open_regions,
            flows,
            is_at_end,
            is_damaged,
        ) = Default::default();
        let (time, written_time) = (start, start);
        Self {
            file,
            registry,
            writer,
            block,
            next_block,
            position,
            time,
            written_time,
            regions,
            communicators,
            files,
            members,
            open_regions,
            flows,
            is_at_end,
            is_damaged,
        }
    }

    pub fn rank(&self) -> u32 {
        self.file.rank
    }

    pub fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    fn write(&mut self, event: TraceEvent) {
        self.written_time = self.written_time.max(self.time);
        self.writer.event(self.written_time, &event);
    }

    /// A crash, `longjmp` and `exit` leave regions without saying so.
    fn leave_down_to(&mut self, depth: usize) {
        while self.open_regions.len() > depth {
            self.open_regions.pop().into_iter().for_each(|region| self.write(TraceEvent::Leave(region)));
        }
    }

    pub fn advance(&mut self, mut flight: Option<&mut InFlight>) -> io::Result<Pause> {
        if self.position >= self.block.len() {
            self.block = match self.file.block(self.next_block) {
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
                _ if self.is_damaged => Vec::new(),
                block => block.inspect_err(|_| self.is_damaged = true).unwrap_or_default(),
            };
            (self.next_block, self.position) = (self.next_block + 1, 0);
        }
        if self.block.is_empty() {
            self.leave_down_to(0);
            self.is_at_end = true;
            return Ok(Pause::AtEnd);
        }
        let (block, mut pause) = (std::mem::take(&mut self.block), Pause::AtEndOfBlock);
        while self.position < block.len() {
            let before = self.time;
            match self.record(&block[self.position..], flight.as_deref_mut()) {
                Some(Ok(length)) => self.position += length,
                Some(Err(channel)) => {
                    (self.time, pause) = (before, Pause::ForSend(channel));
                    break;
                }
                None => (self.position, self.is_damaged) = (block.len(), true),
            }
        }
        self.block = block;
        Ok(pause)
    }

    /// Returns the record's length, or the channel whose send it must wait for. `None` if it makes no sense.
    fn record(&mut self, words: &[u64], flight: Option<&mut InFlight>) -> Option<Result<usize, Channel>> {
        let (kind, id) = (words[0] & ((1 << ID_SHIFT) - 1), (words[0] & ((1 << DELAY_SHIFT) - 1)) >> ID_SHIFT);
        let (index, word) = ((id as usize).wrapping_sub(1), |index: usize| words.get(index).copied());
        self.time = self.time.checked_add(words[0] >> DELAY_SHIFT)?;
        let (length, event) = match kind {
            kind::ENTER => {
                (1, self.regions.get(index)?.inspect(|&region| self.open_regions.push(region)).map(TraceEvent::Enter))
            }
            kind::LEAVE => {
                let region = *self.regions.get(index)?;
                self.open_regions
                    .iter()
                    .rposition(|&open| Some(open) == region)
                    .into_iter()
                    .for_each(|depth| self.leave_down_to(depth));
                (1, None)
            }
            kind::DELAY => (2, self.time.checked_add(word(1)?).map(|time| self.time = time).map(|()| None)?),
            kind::SEND | kind::RECEIVE | kind::START_SEND | kind::FINISH_RECEIVE => {
                let request = if kind >= kind::START_SEND { Some(word(3)?) } else { None };
                let (peers, address, bytes) = (self.communicators.get(index)?.as_ref()?, word(1)?, word(2)?);
                let (communicator, tag) = (peers.communicator, (address >> 32) as u32);
                // A send to a rank that does not exist has failed.
                let message = peers.get(address as u32).map(|peer| Message { peer, communicator, tag, bytes, request });
                let is_send = matches!(kind, kind::SEND | kind::START_SEND);
                if let Some((message, flight)) = message.zip(flight) {
                    let (me, other) = (self.file.rank, message.peer.in_world);
                    if is_send {
                        flight.send([me, other, communicator, tag], self.time.max(self.written_time));
                    } else if let Some(sent) = flight.receive([other, me, communicator, tag]) {
                        self.written_time = self.written_time.max(sent);
                    } else {
                        return Some(Err([other, me, communicator, tag]));
                    }
                }
                (
                    3 + usize::from(request.is_some()),
                    message.map(if is_send { TraceEvent::Send } else { TraceEvent::Receive }),
                )
            }
            kind::REQUEST => match id as u32 {
                request::SENT => (2, Some(TraceEvent::SendComplete(word(1)?))),
                request::POSTED => (2, Some(TraceEvent::ReceivePosted(word(1)?))),
                request::CANCELLED => (2, Some(TraceEvent::Cancelled(word(1)?))),
                _ => return None,
            },
            kind::COLLECTIVE_BEGIN => (1, Some(TraceEvent::CollectiveBegin)),
            kind::COLLECTIVE_END => {
                let (peers, what, sent, received) =
                    (self.communicators.get(index)?.as_ref()?, word(1)?, word(2)?, word(3)?);
                let root = Some((what >> 32) as u32).filter(|&root| root != NO_ROOT).and_then(|root| peers.get(root));
                (
                    4,
                    Some(TraceEvent::CollectiveEnd(Collective {
                        operation: what as u8,
                        communicator: peers.communicator,
                        root,
                        sent,
                        received,
                    })),
                )
            }
            kind::FLOW => {
                let total = self
                    .flows
                    .entry(self.communicators.get(index)?.as_ref()?.get(word(1)? as u32)?.in_world)
                    .or_default();
                *total = total.saturating_add(word(2)?);
                (3, None)
            }
            kind::MEMORY => (2, Some(TraceEvent::Memory(word(1)?))),
            kind::READ | kind::WRITE => (
                2,
                Some(TraceEvent::Transfer {
                    file: *self.files.get(index)?,
                    is_write: kind == kind::WRITE,
                    bytes: word(1)?,
                }),
            ),
            kind::DEFINE => {
                let bytes = bytemuck::cast_slice::<_, u8>(words.get(4..)?).get(..word(3)? as usize)?;
                (4 + bytes.len().div_ceil(8), self.define(word(1)?, word(2)?, bytes).map(|()| None)?)
            }
            _ => (1, None),
        };
        event.into_iter().for_each(|event| self.write(event));
        Some(Ok(length))
    }

    fn define(&mut self, what: u64, value: u64, bytes: &[u8]) -> Option<()> {
        let (mut registry, text) = (self.registry.lock().unwrap_or_else(PoisonError::into_inner), || {
            String::from_utf8_lossy(bytes).into_owned()
        });
        match what {
            thing::CALL => self.regions.push(registry.region(text(), true)),
            thing::FUNCTION => {
                let name = registry.names.of(std::ffi::OsStr::from_bytes(bytes).as_ref(), value);
                self.regions.push(registry.region(name, false));
            }
            thing::FILE => self.files.push(registry.files.of(text())),
            thing::MEMBERS | thing::REMOTE_MEMBERS => {
                self.members[usize::from(what == thing::REMOTE_MEMBERS)]
                    .extend(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
            }
            thing::COMMUNICATOR => {
                self.communicators.push(registry.communicator(value, text(), std::mem::take(&mut self.members)))
            }
            _ => return None,
        }
        Some(())
    }
}
