//! Reads the recorder's tables out of a process or a core. The program may have written over any of it.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytemuck::AnyBitPattern;

use super::eager_limit;
use super::layout::{self, ANY, MAX_MEMORY, Slot, doubt, kind, phase, sources};
use super::rank_state::{Communicator, CommunicatorId, Gap, Kind, MessageCounts, MpiOperation, Phase, Record, Wait};
use crate::debuginfo::SourceLine;
use crate::inspect::ThreadView;
use crate::pbs::MAX_RANKS;
use crate::pt_set::IdSet;
use crate::target::{Address, ModuleMap, Pid, Target};

const MAX_ARGUMENTS: usize = 12;

/// What can be told from the header alone, while the rank runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecorderActivity {
    pub updates: u64,
    pub is_waiting: bool,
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
    eager_limit: OnceCell<Option<u64>>,
}

fn read<T: AnyBitPattern>(target: &dyn Target, address: u64, count: usize) -> Result<Vec<T>, Gap> {
    let mut bytes = vec![0; count * size_of::<T>()];
    target.read(Address(address), &mut bytes).map_err(|_| Gap::Unreadable)?;
    Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}

fn header(target: &dyn Target, address: Address) -> Result<layout::Header, Gap> {
    let header = read::<layout::Header>(target, address.0, 1)?.pop();
    header.filter(|header| (header.magic, header.version) == (layout::MAGIC, layout::VERSION)).ok_or(Gap::Unreadable)
}

fn last_call(target: &dyn Target, header: &layout::Header, thread_pointer: Address) -> Option<layout::Call> {
    let call = read::<layout::Call>(target, thread_pointer.plus(header.call_offset).0, 1).ok()?.pop()?;
    (header.call_offset != 0 && call.frame != 0).then_some(call)
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

impl RecorderActivity {
    pub fn read(target: &dyn Target, address: Address) -> Option<Self> {
        let header = header(target, address).ok()?;
        let is_waiting = header.blocked > 0 || [phase::IN_INIT, phase::IN_FINALIZE].contains(&header.phase);
        Some(Self { updates: header.updates, is_waiting })
    }
}

impl Known {
    fn world_rank(&self, peer: u32) -> Option<u32> {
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

    /// Whether this thread is inside the library's MPI_Init, where no code of the program's runs.
    pub fn is_in_init(target: &dyn Target, thread_pointer: Address) -> bool {
        let header = Self::header_address(target.modules()).and_then(|address| header(target, address).ok());
        header.is_some_and(|it| it.phase == phase::IN_INIT && last_call(target, &it, thread_pointer).is_some())
    }

    /// Whether one of the program's libraries is bound to the MPI library itself for a call that is recorded.
    pub fn is_bypassed(target: &dyn Target) -> bool {
        let modules = target.modules();
        let Some(recorder) = modules.recorder() else { return false };
        let mut libraries = modules.own().skip(1).filter_map(|mapped| Some((mapped, mapped.file.module()?)));
        libraries.any(|(mapped, module)| {
            let recorded = module.import_slots("MPI_").filter(|(_, name)| recorder.symbol(name).is_some());
            let mut bound = recorded.filter_map(|(slot, _)| target.read_word(mapped.to_loaded(slot)).ok());
            bound.any(|address| modules.at(Address(address)).is_some_and(|it| it.is_mpi_library()))
        })
    }

    pub fn open(target: &'a dyn Target, pid: Pid) -> Result<Self, Gap> {
        Self::open_as(target, Some(pid))
    }

    /// Without a `pid` it may be the copy in a forked child, whose handles still mean the same.
    pub(super) fn open_as(target: &'a dyn Target, pid: Option<Pid>) -> Result<Self, Gap> {
        let header = header(target, Self::header_address(target.modules()).ok_or(Gap::NoRecorder)?)?;
        let is_static = || target.modules().executable().is_some_and(|program| program.symbol("PMPI_Init").is_some());
        match header.phase {
            phase::UNSTARTED if is_static() => return Err(Gap::NoRecorder),
            phase::UNSTARTED => {}
            _ if pid.is_some_and(|pid| header.pid != pid.0) => return Err(Gap::NoRecorder),
            phase::UNKNOWN_LIBRARY => return Err(Gap::UnknownLibrary),
            _ => {}
        }
        let (communicators, names, eager_limit) = Default::default();
        let mut recording =
            Self { target, header, communicators, allowance: (2 * MAX_MEMORY).into(), names, eager_limit };
        recording.communicators = recording.read_communicators().map_err(|gap| recording.excuse(gap))?;
        Ok(recording)
    }

    /// Half-way through an update a table may make no sense.
    fn excuse(&self, gap: Gap) -> Gap {
        if self.header.updates % 2 == 1 { Gap::MidUpdate } else { gap }
    }

    pub(super) fn array<T: AnyBitPattern>(&self, address: u64, count: usize) -> Result<Vec<T>, Gap> {
        let left = self.allowance.borrow().checked_sub(count * size_of::<T>()).ok_or(Gap::Unreadable)?;
        self.allowance.replace(left);
        read(self.target, address, count)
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
            let members: Vec<u32> = self.array(raw.members, count)?;
            let is_sound = (1..=MAX_RANKS).contains(&raw.local_size) && members.iter().all(|&rank| rank < MAX_RANKS);
            if is_sound { Ok((key, Known { raw, members })) } else { Err(Gap::Unreadable) }
        };
        // The library's own, as for MPI-IO, are used inside recorded calls too, so their counts would be wrong.
        let is_internal = |site| {
            let maker = self.target.modules().at(Address(site));
            maker.is_some_and(|it| it.is_mpi_library() || it.file.name.starts_with("mca_"))
        };
        let all = self.entries::<layout::Communicator>(self.header.communicators)?;
        all.filter(|slot| !is_internal(slot.value.site)).map(known).collect()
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
        self.target.modules().own_line(Address(site).plus(-1))
    }

    pub(super) fn operation(&self, raw: &layout::Operation) -> MpiOperation {
        let known = self.communicators.get(&raw.communicator);
        let peer = known.filter(|_| raw.peer != ANY).and_then(|known| known.world_rank(raw.peer as u32));
        let kind = match raw.kind {
            kind::UNKNOWN => Kind::Unknown,
            kind::LOCAL => Kind::Local,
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
            _ => Kind::Unknown,
        };
        MpiOperation {
            serial: raw.serial,
            kind,
            call: self.name(raw.name),
            line: self.line(raw.site),
            communicator: raw.communicator,
            peer,
            tag: u32::try_from(raw.tag).ok(),
            bytes: raw.bytes,
            position: raw.position,
            is_cancelled: raw.is_cancelled != 0,
            sources: IdSet::default(),
        }
    }

    /// `call` is the one that waits for the operation. `None` if nobody is known to be needed.
    fn sources(&self, raw: &layout::Operation, call: &layout::Call) -> Option<IdSet> {
        let known = self.communicators.get(&raw.communicator)?;
        let members = (0..).map_while(|member| known.world_rank(member));
        let is_rendezvous = || {
            let limit = *self.eager_limit.get_or_init(|| eager_limit::of_open_mpi(self.target));
            raw.name == call.name && call.sends_by_rendezvous != 0 || limit.is_some_and(|limit| raw.bytes > limit)
        };
        match raw.sources {
            sources::NONE if raw.kind != kind::SEND || !is_rendezvous() => None,
            sources::NONE | sources::RECEIVER => known.world_rank(raw.peer as u32).map(IdSet::one),
            sources::LOWER_RANKS => Some(members.take_while(|&rank| rank != self.header.rank as u32).collect()),
            sources::REMOTE_GROUP => Some(members.collect()),
            // The arguments of a call that has returned are gone.
            sources::COUNTED if raw.name == call.name => {
                let array =
                    *self.array::<u64>(call.arguments, MAX_ARGUMENTS).ok()?.get(usize::from(raw.counts_argument))?;
                let size = if raw.has_large_counts != 0 { 8 } else { 4 };
                let counts = self.array::<u8>(array, size * known.raw.local_size as usize).ok()?;
                let has_data = counts.chunks(size).map(|count| count.iter().any(|&byte| byte != 0));
                Some(members.zip(has_data).filter_map(|(rank, has_data)| has_data.then_some(rank)).collect())
            }
            _ => None,
        }
    }

    pub(super) fn communicator_name(&self, id: CommunicatorId, Known { raw, .. }: &Known) -> String {
        match (text(&raw.title), self.line(raw.site)) {
            _ if id == layout::WORLD => "MPI_COMM_WORLD".to_owned(),
            (title, _) if !title.is_empty() => title,
            (_, Some(line)) => format!("the communicator from {} at {line}", self.name(raw.name)),
            (_, None) => format!("a communicator from {}", self.name(raw.name)),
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
            ..Communicator::default()
        };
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

    pub fn record(&self) -> Result<Record, Gap> {
        let header = &self.header;
        let requests = self.entries::<layout::Operation>(header.requests).map_err(|gap| self.excuse(gap))?;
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
            requests: requests
                .filter(|slot| slot.value.is_active != 0)
                .map(|slot| self.operation(&slot.value))
                .collect(),
            communicators: communicators.collect::<Result<_, _>>().map_err(|gap| self.excuse(gap))?,
        })
    }

    /// The recorded call that a thread is in, unless that has called the program back or was left by an exception.
    fn call(&self, thread: &ThreadView<'_>) -> Option<layout::Call> {
        let call = last_call(self.target, &self.header, self.target.registers(thread.tid).ok()?.thread_pointer())?;
        let mut inner = thread.frames().take_while(|frame| !frame.is_own());
        inner.any(|frame| frame.frame_address == Some(Address(call.frame))).then_some(call)
    }

    pub fn wait(&self, thread: &ThreadView<'_>) -> Option<Wait> {
        self.wait_in(&self.call(thread)?)
    }

    /// What the thread last began to wait for. Only its stack can show that it still does.
    pub fn unconfirmed_wait(&self, thread_pointer: Address) -> Option<Wait> {
        self.wait_in(&last_call(self.target, &self.header, thread_pointer)?)
    }

    fn wait_in(&self, call: &layout::Call) -> Option<Wait> {
        let address = Some(call.operations).filter(|&address| address != 0)?;
        let all = self.array::<layout::Operation>(address, call.count as usize).ok()?;
        let operation =
            |raw| MpiOperation { sources: self.sources(raw, call).unwrap_or_default(), ..self.operation(raw) };
        let operations = all.iter().filter(|raw| raw.is_active != 0).map(operation).collect();
        Some(Wait { operations, needs_only_one: call.needs_only_one != 0 })
    }

    /// The name of the call that a thread is in, what was passed to it, and whether its counts are `MPI_Count`s.
    pub(in crate::mpi) fn arguments(&self, thread: &ThreadView<'_>) -> Option<(Arc<str>, Vec<u64>, bool)> {
        let call = self.call(thread)?;
        Some((self.name(call.name), read(self.target, call.arguments, MAX_ARGUMENTS).ok()?, call.has_large_counts != 0))
    }
}
