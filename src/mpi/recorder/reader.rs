//! Reads the recorder's tables out of a process or a core. The program may have written over any of it.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::mem::offset_of;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::AnyBitPattern;

use super::calls;
use super::layout::{self, ANY, MAX_MEMORY, Slot, doubt, kind, phase, scope, sources};
use super::rank_state::{Communicator, CommunicatorId, Gap, Kind, MessageCounts, MpiOperation, Phase, Record};
use super::rank_state::{FIRST_FOREIGN, Rounds, Scope};
use crate::debuginfo::SourceLine;
use crate::inspect::python::{PythonFrame, python_site};
use crate::pbs::MAX_RANKS;
use crate::pt_set::IdSet;
use crate::target::{Address, ModuleMap, Pid, Target};

pub(super) const DATATYPES: &str = "hpd_recorder_datatypes";

/// What can be told from the header alone, while the rank runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecorderActivity {
    pub updates: u64,
    /// It is blocked, or has polled in vain a moment ago.
    pub is_waiting: bool,
    /// It has made its last call.
    pub has_finished: bool,
    pub has_unknown_library: bool,
}

pub(super) struct Known {
    pub raw: layout::Communicator,
    /// The world rank of each member, the local group first. Empty for the world itself.
    pub members: Vec<u32>,
}

pub struct Recording<'a> {
    pub(super) target: &'a dyn Target,
    pub(super) header: layout::Header,
    pub(super) communicators: BTreeMap<CommunicatorId, Known>,
    /// What may still be read. Damaged tables could otherwise name the same memory many times over.
    allowance: RefCell<usize>,
    names: RefCell<HashMap<u64, Arc<str>>>,
    pub(super) eager_limit: OnceCell<Option<u64>>,
}

pub(super) fn read<T: AnyBitPattern>(target: &dyn Target, address: u64, count: usize) -> Result<Vec<T>, Gap> {
    read_short(target, address, count, size_of::<T>())
}

/// Reads values that an earlier version kept with only their first `size` bytes. The later fields are zeros.
pub(super) fn read_short<T: AnyBitPattern>(
    target: &dyn Target,
    address: u64,
    count: usize,
    size: usize,
) -> Result<Vec<T>, Gap> {
    let (mut bytes, mut whole) = (vec![0; count * size], vec![0; size_of::<T>()]);
    target.read(Address(address), &mut bytes).map_err(|_| Gap::Unreadable)?;
    let widened = |part: &[u8]| {
        whole[..size].copy_from_slice(part);
        bytemuck::pod_read_unaligned(&whole)
    };
    Ok(bytes.chunks_exact(size).map(widened).collect())
}

pub(super) fn header(target: &dyn Target, address: Address) -> Result<layout::Header, Gap> {
    let header_of = |size| read_short::<layout::Header>(target, address.0, 1, size)?.pop().ok_or(Gap::Unreadable);
    match header_of(size_of::<layout::Header>())? {
        header if header.magic != layout::MAGIC => Err(Gap::Unreadable),
        header if header.version == layout::VERSION => Ok(header),
        header if header.version == 1 => header_of(offset_of!(layout::Header, uses_sessions)),
        _ => Err(Gap::Unreadable),
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

impl RecorderActivity {
    /// `now` is the time of the monotonic clock.
    pub fn read(target: &dyn Target, address: Address, now: Duration) -> Option<Self> {
        let header = header(target, address).ok()?;
        let is_waiting = header.blocked > 0
            || [phase::IN_INIT, phase::IN_FINALIZE].contains(&header.phase)
            || header.since_last_poll(now).is_some_and(|gap| gap <= Duration::from_nanos(layout::POLL_GAP));
        let has_unknown_library = header.phase == phase::UNKNOWN_LIBRARY;
        let has_finished = [phase::IN_FINALIZE, phase::FINALIZED].contains(&header.phase);
        Some(Self { updates: header.updates, is_waiting, has_finished, has_unknown_library })
    }
}

impl layout::Header {
    /// `None` unless it has polled again and again since its last progress.
    pub(super) fn since_last_poll(&self, now: Duration) -> Option<Duration> {
        let polling = &self.polling;
        (polling.updates == self.updates && polling.last_time > polling.first_time)
            .then(|| now.saturating_sub(Duration::from_nanos(polling.last_time)))
    }
}

/// The same number from both sides of an intercommunicator, for the member with this index in the list of members.
fn slot(raw: &layout::Communicator, index: u32) -> u32 {
    match (raw.remote_size, index.checked_sub(raw.local_size)) {
        (0, _) => index,
        (_, None) => u32::from(raw.side != 0) * MAX_RANKS + index,
        (_, Some(index)) => u32::from(raw.side == 0) * MAX_RANKS + index,
    }
}

impl Known {
    pub fn noun(&self) -> &'static str {
        match self.raw.scope {
            scope::WINDOW => "window",
            scope::FILE => "file",
            _ => "communicator",
        }
    }

    pub fn world_rank(&self, peer: u32) -> Option<u32> {
        let layout::Communicator { local_size, remote_size, members, .. } = self.raw;
        match (members, remote_size) {
            (0, _) => Some(peer).filter(|&peer| peer < local_size),
            (_, 0) => self.members.get(peer as usize).copied(),
            _ => self.members.get(local_size as usize + peer as usize).copied(),
        }
    }
}

impl<'a> Recording<'a> {
    pub fn header_address(modules: &ModuleMap) -> Option<Address> {
        modules.recorder()?.symbol("hpd_recorder")
    }

    /// Whether one of the program's libraries is bound to the MPI library itself for a call that is recorded.
    pub fn is_bypassed(target: &dyn Target) -> bool {
        let modules = target.modules();
        let Some(recorder) = modules.recorder() else { return false };
        let mut libraries = modules.own().skip(1).filter_map(|mapped| Some((mapped, mapped.file.module()?)));
        libraries.any(|(mapped, module)| {
            let recorded = module.import_slots("MPI_").filter(|(_, name)| {
                let call = calls::named(name.strip_suffix("_c").unwrap_or(name));
                call.is_some_and(calls::Call::takes_part_in_waits) && recorder.symbol(name).is_some()
            });
            let mut bound = recorded.filter_map(|(slot, _)| target.read_word(mapped.to_loaded(slot)).ok());
            bound.any(|address| modules.at(Address(address)).is_some_and(|it| it.is_mpi_library()))
        })
    }

    pub fn open(target: &'a dyn Target, pid: Pid) -> Result<Self, Gap> {
        Self::open_as(target, Some(pid))
    }

    /// Without a `pid` it may be the copy in a forked child, whose handles still mean the same.
    pub(super) fn open_as(target: &'a dyn Target, pid: Option<Pid>) -> Result<Self, Gap> {
        let is_static = || target.modules().executable().is_some_and(|program| program.symbol("PMPI_Init").is_some());
        let absence = || if is_static() { Gap::StaticMpi } else { Gap::NoRecorder };
        let header = header(target, Self::header_address(target.modules()).ok_or_else(absence)?)?;
        match header.phase {
            phase::UNSTARTED if is_static() => return Err(Gap::StaticMpi),
            phase::UNSTARTED => {}
            _ if pid.is_some_and(|pid| header.pid != pid.0) => return Err(Gap::Forked),
            phase::UNKNOWN_LIBRARY => return Err(Gap::UnknownLibrary),
            _ => {}
        }
        let mut recording = Self::without_tables(target, header);
        recording.communicators = recording.read_communicators().map_err(|gap| recording.excuse(gap))?;
        Ok(recording)
    }

    /// Reads only the header, which is enough for what is kept for each thread.
    pub fn of_threads(target: &'a dyn Target) -> Option<Self> {
        Some(Self::without_tables(target, header(target, Self::header_address(target.modules())?).ok()?))
    }

    fn without_tables(target: &'a dyn Target, header: layout::Header) -> Self {
        let (communicators, names, eager_limit) = Default::default();
        Self { target, header, communicators, allowance: (2 * MAX_MEMORY).into(), names, eager_limit }
    }

    /// Half-way through an update a table may make no sense.
    fn excuse(&self, gap: Gap) -> Gap {
        if self.header.updates % 2 == 1 { Gap::MidUpdate } else { gap }
    }

    pub(super) fn array<T: AnyBitPattern>(&self, address: u64, count: usize) -> Result<Vec<T>, Gap> {
        self.short_array(address, count, size_of::<T>())
    }

    fn short_array<T: AnyBitPattern>(&self, address: u64, count: usize, size: usize) -> Result<Vec<T>, Gap> {
        let left = self.allowance.borrow().checked_sub(count.saturating_mul(size_of::<T>())).ok_or(Gap::Unreadable)?;
        self.allowance.replace(left);
        read_short(self.target, address, count, size)
    }

    /// The entries of a table that the recorder exports under a name of its own.
    pub(super) fn exported<V: AnyBitPattern>(&self, name: &str) -> Option<impl Iterator<Item = Slot<V>> + use<V>> {
        self.entries(self.exported_table(name)?).ok()
    }

    pub(super) fn exported_table(&self, name: &str) -> Option<layout::Table> {
        self.array(self.target.modules().recorder()?.symbol(name)?.0, 1).ok()?.pop()
    }

    pub(super) fn entries<V: AnyBitPattern>(
        &self,
        table: layout::Table,
    ) -> Result<impl Iterator<Item = Slot<V>> + use<V>, Gap> {
        Ok(self.array::<Slot<V>>(table.slots, table.capacity as usize)?.into_iter().filter(|slot| slot.key != 0))
    }

    fn read_communicators(&self) -> Result<BTreeMap<CommunicatorId, Known>, Gap> {
        let known = |Slot { key, value: raw }: Slot<layout::Communicator>| {
            let count = if raw.members == 0 { 0 } else { raw.local_size as usize + raw.remote_size as usize };
            let mut members: Vec<u32> = self.array(raw.members, count)?;
            let is_foreign = |rank: u32| raw.has_foreigners != 0 && rank as i32 == layout::FOREIGN;
            let is_sound = (1..=MAX_RANKS).contains(&raw.local_size)
                && raw.remote_size <= MAX_RANKS
                && members.iter().all(|&rank| rank < MAX_RANKS || is_foreign(rank));
            for (index, rank) in (0..).zip(&mut members).filter(|(_, rank)| is_foreign(**rank)) {
                *rank = FIRST_FOREIGN + slot(&raw, index);
            }
            if is_sound { Ok((key, Known { raw, members })) } else { Err(Gap::Unreadable) }
        };
        // The library's own, as for MPI-IO, are used inside recorded calls too, so their counts would be wrong.
        let is_internal = |site| {
            let maker = self.target.modules().at(Address(site));
            maker.is_some_and(|it| it.is_mpi_library() || it.file.name.starts_with("mca_"))
        };
        type Entry = Slot<layout::Communicator>;
        let (table, is_old) = (self.header.communicators, self.header.version == 1);
        let size = if is_old { offset_of!(Entry, value.scope) } else { size_of::<Entry>() };
        let all = self.short_array::<Entry>(table.slots, table.capacity as usize, size)?.into_iter();
        all.filter(|slot| slot.key != 0 && !is_internal(slot.value.site)).map(known).collect()
    }

    /// The rank and the job's size, once MPI has said.
    pub fn place(&self) -> Option<(u32, u32)> {
        let (rank, size) = (self.header.rank as u32, self.header.size as u32);
        (rank < size && size <= MAX_RANKS).then_some((rank, size))
    }

    pub(super) fn name(&self, address: u64) -> Arc<str> {
        let read =
            || read::<u8>(self.target, address, 40).map_or_else(|_| "MPI".to_owned(), |bytes| text(&bytes)).into();
        self.names.borrow_mut().entry(address).or_insert_with(read).clone()
    }

    /// The user's own line that a return address follows.
    pub(super) fn line(&self, site: u64) -> Option<SourceLine> {
        let in_python = self.python_site(site).map(|frame| frame.source_line());
        in_python.or_else(|| self.target.modules().own_line(Address(site).plus(-1)))
    }

    pub(super) fn python_site(&self, site: u64) -> Option<PythonFrame> {
        python_site(self.target, self.target.modules().recorder()?, site)
    }

    pub(super) fn operation(&self, raw: &layout::Operation) -> MpiOperation {
        let known = self.communicators.get(&raw.communicator);
        let peer = known.filter(|_| raw.peer != ANY).and_then(|known| known.world_rank(raw.peer as u32));
        let kind = match raw.kind {
            kind::UNKNOWN => Kind::Unknown,
            kind::LOCAL => Kind::Local,
            kind::GATHERING => Kind::Gathering,
            _ if known.is_none() || raw.peer != ANY && peer.is_none() || raw.tag < 0 && raw.tag != ANY => Kind::Unknown,
            kind::SEND => Kind::Send,
            kind::SYNCHRONOUS_SEND => Kind::SynchronousSend,
            kind::BUFFERED_SEND => Kind::BufferedSend,
            kind::RECEIVE => Kind::Receive,
            kind::PROBE => Kind::Probe,
            kind::AMONG_ALL => Kind::AmongAll,
            kind::FROM_ROOT => Kind::FromRoot,
            kind::TO_ROOT => Kind::ToRoot,
            kind::LOOSE => Kind::Loose,
            kind::LOCK => Kind::Lock,
            kind::HELD_LOCK => Kind::HeldLock,
            kind::ACCESS_EPOCH => Kind::AccessEpoch,
            kind::EXPOSURE_EPOCH => Kind::ExposureEpoch,
            kind::PARTITIONED_SEND => Kind::PartitionedSend,
            kind::PARTITIONED_RECEIVE => Kind::PartitionedReceive,
            _ => Kind::Unknown,
        };
        let tag = u32::try_from(raw.tag).ok();
        MpiOperation {
            serial: raw.serial,
            kind,
            call: self.name(raw.name),
            line: self.line(raw.site),
            communicator: raw.communicator,
            peer,
            tag: tag.filter(|_| kind.is_message() || kind == Kind::Unknown),
            bytes: raw.bytes,
            position: raw.position,
            is_cancelled: raw.is_cancelled != 0,
            sources: IdSet::default(),
            needs_all: raw.sources == sources::ALL_MISSING,
            is_shared: kind.is_lock() && tag == Some(1),
            round: tag.filter(|_| kind.is_collective()).unwrap_or(0),
        }
    }

    pub(super) fn communicator_name(&self, id: CommunicatorId, known: &Known) -> String {
        let (raw, thing) = (&known.raw, known.noun());
        match (text(&raw.title), self.line(raw.site)) {
            _ if id == layout::WORLD => "MPI_COMM_WORLD".to_owned(),
            (title, _) if !title.is_empty() => title,
            (_, Some(line)) => format!("the {thing} from {} at {line}", self.name(raw.name)),
            (_, None) => format!("a {thing} from {}", self.name(raw.name)),
        }
    }

    fn communicator(&self, id: CommunicatorId, known: &Known) -> Result<Communicator, Gap> {
        let (raw, name) = (&known.raw, self.communicator_name(id, known));
        let set = |skipped: u32| match raw.members {
            0 => IdSet::range(0, raw.local_size - 1),
            _ => known.members.iter().skip(skipped as usize).copied().collect(),
        };
        let mut communicator = Communicator {
            name: name.into(),
            members: set(0),
            peers: set(if raw.remote_size > 0 { raw.local_size } else { 0 }),
            collectives: raw.collectives,
            recent: raw.recent.iter().filter(|raw| raw.position > 0).map(|raw| self.operation(raw)).collect(),
            scope: match raw.scope {
                scope::WINDOW => Scope::Window,
                scope::FILE => Scope::File,
                _ => Scope::Communicator,
            },
            slot: (raw.has_foreigners != 0).then(|| slot(raw, raw.own_rank.min(raw.local_size - 1))),
            ..Communicator::default()
        };
        for Slot { key, value } in self.entries::<layout::Rounds>(raw.rounds)? {
            let (layout::Rounds { offered, started, completed }, class) = (value, (key >> 32) as u16 as u32);
            let rounds = |peer| Rounds { peer, class, offered, started, completed };
            communicator.rounds.extend(known.world_rank(key as u32).map(rounds));
        }
        communicator.rounds.sort_by_key(|rounds| (rounds.peer, rounds.class));
        for Slot { key, value } in self.entries::<layout::MessageCounts>(raw.message_counts)? {
            let (Some(peer), last_tag) = (known.world_rank(key as u32), value.last_tag as u32) else { continue };
            let is_send = key == layout::counts_key(true, key as u32, last_tag);
            if is_send { &mut communicator.sent } else { &mut communicator.received }.push(MessageCounts {
                peer,
                count: value.count,
                tag_sum: value.tag_sum,
                tag_square_sum: value.tag_square_sum,
                last_tag,
                last_bytes: value.last_bytes,
                last_line: is_send.then(|| self.line(value.last_site)).flatten(),
            });
        }
        Ok(communicator)
    }

    /// Inactive ones too, and the window locks that are held.
    pub(super) fn requests(&self) -> Result<Vec<layout::Operation>, Gap> {
        Ok(self.entries(self.header.requests).map_err(|gap| self.excuse(gap))?.map(|slot| slot.value).collect())
    }

    pub fn record(&self) -> Result<Record, Gap> {
        let header = &self.header;
        let requests = self.requests()?;
        let is_collective = |it: &&layout::Operation| (kind::AMONG_ALL..=kind::LOOSE).contains(&it.kind);
        let freed = self.communicators.values().flat_map(|known| &known.raw.recent);
        let persistent = requests.iter().chain(freed).filter(|it| it.is_persistent != 0).filter(is_collective);
        let gatherings = self.entries::<u64>(header.gatherings).map_err(|gap| self.excuse(gap))?;
        let communicators = self.communicators.iter().map(|(&id, known)| Ok((id, self.communicator(id, known)?)));
        Ok(Record {
            phase: match header.phase {
                phase::UNSTARTED => Phase::Unstarted,
                phase::IN_INIT => Phase::InInit,
                phase::WORKING => Phase::Working,
                phase::IN_FINALIZE => Phase::InFinalize,
                phase::FINALIZED => Phase::Finalized,
                _ => return Err(Gap::Unreadable),
            },
            doubt: match header.doubt {
                doubt::NONE => (header.updates % 2 == 1).then_some(Gap::MidUpdate),
                doubt::OUT_OF_MEMORY => Some(Gap::OutOfMemory),
                doubt::FAILED_CALL => Some(Gap::FailedCall),
                doubt::UNSEEN_MATCH => Some(Gap::UnseenMatch),
                doubt::NESTED_CALL => Some(Gap::NestedCall),
                _ => return Err(Gap::Unreadable),
            },
            is_threaded: header.is_threaded != 0,
            requests: requests.iter().filter(|it| it.is_active != 0).map(|it| self.operation(it)).collect(),
            uses_sessions: header.uses_sessions != 0,
            gatherings: (header.gatherings.length < layout::MAX_GATHERINGS)
                .then(|| gatherings.map(|slot| (slot.key, slot.value)).collect()),
            starts: persistent.map(|it| (it.communicator, it.position, it.tag as u32)).collect(),
            finalized_at: None,
            communicators: communicators.collect::<Result<_, _>>().map_err(|gap| self.excuse(gap))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_structs_of_version_1_keep_their_sizes() {
        assert_eq!(offset_of!(layout::Header, uses_sessions), 96);
        assert_eq!(offset_of!(layout::Call, gathered), 40);
        assert_eq!(offset_of!(layout::Communicator, scope), 600);
        assert_eq!(size_of::<layout::Operation>(), 64);
    }
}
