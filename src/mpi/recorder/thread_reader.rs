//! Reads what the recorder keeps for each thread: its call, what that waits or polls for, and its OpenMP locks.

use std::mem::offset_of;
use std::sync::Arc;
use std::time::Duration;

use super::calls::MAX_ARGUMENTS;
use super::eager_limit;
use super::layout::{self, kind, phase, sources};
use super::rank_state::{Kind, MpiOperation, Wait};
use super::reader::{Recording, header, read, read_short};
use crate::debuginfo::SourceLine;
use crate::inspect::{FrameInfo, ThreadView};
use crate::pbs::MAX_RANKS;
use crate::pt_set::IdSet;
use crate::target::{Address, Target, Tid};

/// A rank has stopped polling once it has left out two polls, and this much time, in which hpd may have stopped it.
const POLL_SLACK: Duration = Duration::from_millis(250);

/// What a thread keeps asking for.
pub struct Polled {
    pub call: Arc<str>,
    /// Where it does, if that is in the user's own code.
    pub frame: Option<FrameInfo>,
    pub wait: Wait,
}

/// The call that a thread is in.
pub(in crate::mpi) struct Passed {
    pub name: String,
    pub words: Vec<u64>,
    pub has_large_counts: bool,
}

/// One thread's OpenMP locks, by their addresses.
#[derive(Default)]
pub struct OpenMpLocks {
    /// With the call that waits for it.
    pub awaited: Option<(Address, Arc<str>)>,
    /// Each with where it was taken. It is empty if the holders are unknown.
    pub held: Vec<(Address, Option<SourceLine>)>,
}

fn thread_record(target: &dyn Target, header: &layout::Header, pointer: Address) -> Option<layout::ThreadRecord> {
    let size = if header.version == 1 { offset_of!(layout::Call, gathered) } else { size_of::<layout::ThreadRecord>() };
    (header.call_offset != 0).then(|| read_short(target, pointer.plus(header.call_offset).0, 1, size).ok()?.pop())?
}

/// Not if the call has called the program back, or was left by an exception.
fn is_on_stack(call: &layout::Call, thread: &ThreadView<'_>) -> bool {
    let mut inner = thread.frames().take_while(|frame| !frame.is_own());
    call.frame != 0 && inner.any(|frame| frame.frame_address == Some(Address(call.frame)))
}

impl Recording<'_> {
    /// Whether this thread is inside the library's MPI_Init, where no code of the program's runs.
    pub fn is_in_init(target: &dyn Target, thread_pointer: Address) -> bool {
        let header = Self::header_address(target.modules()).and_then(|address| header(target, address).ok());
        let record =
            header.filter(|it| it.phase == phase::IN_INIT).and_then(|it| thread_record(target, &it, thread_pointer));
        record.is_some_and(|record| record.call.frame != 0)
    }

    /// Whether the thread appeared while the library started.
    pub fn saw_start_of(&self, tid: Tid) -> bool {
        self.header.init_threads.contains(&tid.0)
    }

    fn record_of(&self, thread: &ThreadView<'_>) -> Option<layout::ThreadRecord> {
        thread_record(self.target, &self.header, self.target.registers(thread.tid).ok()?.thread_pointer())
    }

    pub fn wait(&self, thread: &ThreadView<'_>) -> Option<Wait> {
        self.wait_in(&Some(self.record_of(thread)?.call).filter(|call| is_on_stack(call, thread))?)
    }

    /// What the thread last began to wait for. Only its stack can show that it still does.
    pub fn unconfirmed_wait(&self, thread_pointer: Address) -> Option<Wait> {
        self.wait_in(&Some(thread_record(self.target, &self.header, thread_pointer)?.call).filter(|it| it.frame != 0)?)
    }

    fn wait_in(&self, call: &layout::Call) -> Option<Wait> {
        let address = Some(call.operations).filter(|&address| address != 0)?;
        let all = self.array::<layout::Operation>(address, call.count as usize).ok()?;
        let operations = all.iter().filter(|raw| raw.is_active != 0).map(|raw| self.awaited(raw, Some(call)));
        Some(Wait { operations: operations.collect(), needs_only_one: call.needs_only_one != 0, polled_for: None })
    }

    fn awaited(&self, raw: &layout::Operation, call: Option<&layout::Call>) -> MpiOperation {
        // The arguments of a call that has returned are gone.
        let sources = self.sources(raw, call.filter(|call| call.name == raw.name));
        MpiOperation { sources: sources.unwrap_or_default(), ..self.operation(raw) }
    }

    /// `call` is the one that made the operation, if that has not returned. `None` if nobody is known to be needed.
    fn sources(&self, raw: &layout::Operation, call: Option<&layout::Call>) -> Option<IdSet> {
        if raw.kind == kind::GATHERING {
            let ranks = self.array::<u32>(call?.gathered, call?.gathered_count as usize).ok()?;
            return Some(ranks.into_iter().filter(|&rank| rank < MAX_RANKS).collect());
        }
        let known = self.communicators.get(&raw.communicator)?;
        let members = (0..).map_while(|member| known.world_rank(member));
        let neighbours = || {
            let ranks = self.array::<u32>(known.raw.neighbours, known.raw.neighbour_count as usize).ok()?;
            Some(ranks.into_iter().map(|rank| known.world_rank(rank)).collect::<Vec<_>>())
        };
        let is_rendezvous = || {
            let limit = *self.eager_limit.get_or_init(|| eager_limit::of_open_mpi(self.target));
            call.is_some_and(|call| call.sends_by_rendezvous != 0) || limit.is_some_and(|limit| raw.bytes > limit)
        };
        match raw.sources {
            sources::NONE if raw.kind != kind::SEND || !is_rendezvous() => None,
            sources::NONE | sources::RECEIVER => known.world_rank(raw.peer as u32).map(IdSet::one),
            sources::LOWER_RANKS => Some(members.take_while(|&rank| rank != self.header.rank as u32).collect()),
            sources::REMOTE_GROUP => Some(members.collect()),
            sources::NEIGHBOURS => Some(neighbours()?.into_iter().flatten().collect()),
            sources::COUNTED => self.counted(raw, call?, &members.map(Some).collect::<Vec<_>>()),
            sources::COUNTED_NEIGHBOURS => self.counted(raw, call?, &neighbours()?),
            _ => None,
        }
    }

    /// Those of `peers` whose counts are not 0.
    fn counted(&self, raw: &layout::Operation, call: &layout::Call, peers: &[Option<u32>]) -> Option<IdSet> {
        let array = *self.array::<u64>(call.arguments, MAX_ARGUMENTS).ok()?.get(usize::from(raw.counts_argument))?;
        let size = if raw.has_large_counts != 0 { 8 } else { 4 };
        let counts = self.array::<u8>(array, size * peers.len()).ok()?;
        let has_data = counts.chunks(size).map(|count| count.iter().any(|&byte| byte != 0));
        Some(peers.iter().zip(has_data).filter_map(|(rank, has_data)| rank.filter(|_| has_data)).collect())
    }

    /// `last_ran` is when the rank was last known to run, by the monotonic clock. Without it, only a thread that
    /// `is_in` one of its polling calls counts as polling.
    pub fn polled(&self, thread_pointer: Address, last_ran: Option<Duration>, is_in: Option<&str>) -> Option<Polled> {
        let (polling, nanos) = (&self.header.polling, Duration::from_nanos);
        let patience = POLL_SLACK.saturating_add(nanos(polling.longest_gap.min(layout::POLL_GAP)) * 2);
        let is_recent = |poll: &&layout::Poll| nanos(polling.last_time.saturating_sub(poll.time)) <= patience;
        let polls = polling.polls.iter().take(polling.count as usize);
        let polls: Vec<_> = polls.filter(|poll| poll.thread_pointer == thread_pointer.0).filter(is_recent).collect();
        let (first, gap) = (polls.first()?, self.header.since_last_poll(last_ran.unwrap_or(Duration::MAX))?);
        if gap > patience && !polls.iter().any(|poll| Some(&*self.name(poll.name)) == is_in) {
            return None;
        }
        let mut raw: Vec<_> = polls.iter().map(|poll| poll.operation).collect();
        if polling.has_more != 0 {
            raw.extend(self.requests().ok()?.into_iter().filter(|it| it.is_active != 0 && it.kind != kind::HELD_LOCK));
        }
        let mut operations: Vec<_> = raw.iter().map(|raw| self.awaited(raw, None)).collect();
        // A probe that has returned has no place in the order of posting, and takes nothing from any receive.
        for (index, probe) in operations.iter_mut().filter(|it| it.kind == Kind::Probe).enumerate() {
            probe.serial = u64::MAX - (thread_pointer.0 & 0xffff_ffff_ff00) - index as u64;
        }
        operations.sort_by_key(|operation| operation.serial);
        operations.dedup_by(|a, b| a.serial != 0 && a.serial == b.serial);
        let needs_only_one = first.needs_only_one != 0 || polls.iter().any(|poll| poll.site != first.site);
        let polled_for = Some(nanos(polling.last_time - polling.first_time));
        let wait = Wait { operations, needs_only_one, polled_for };
        Some(Polled { call: self.name(first.name), frame: self.frame_at(first.site), wait })
    }

    fn frame_at(&self, site: u64) -> Option<FrameInfo> {
        if let Some(frame) = self.python_site(site) {
            return Some(crate::inspect::Frame::of_python(self.target, frame).info());
        }
        let (address, line) = (Address(site).plus(-1), self.line(site)?);
        let mapped = self.target.modules().at(address)?;
        let frames = mapped.debug()?.frames_at(mapped.to_file(address));
        let source = frames.iter().find(|frame| frame.is_own_source())?;
        let function = source.function.shown_name(source.routine);
        Some(FrameInfo { module: Some(mapped.file.name.as_str().into()), function, line: Some(line) })
    }

    pub fn openmp_locks(&self, thread_pointer: Address) -> OpenMpLocks {
        let Some(record) = thread_record(self.target, &self.header, thread_pointer) else {
            return OpenMpLocks::default();
        };
        let awaited = Some(record.awaited_lock).filter(|lock| lock.address != 0);
        let held = record.locks.iter().filter(|lock| lock.address != 0 && self.header.hands_locks_over == 0);
        OpenMpLocks {
            awaited: awaited.map(|lock| (Address(lock.address), self.name(lock.name))),
            held: held.map(|lock| (Address(lock.address), self.line(lock.site))).collect(),
        }
    }

    pub(in crate::mpi) fn arguments(&self, thread: &ThreadView<'_>) -> Option<Passed> {
        let record = self.record_of(thread)?;
        let call = [record.call, record.local_call].into_iter().find(|call| is_on_stack(call, thread))?;
        let (name, words) = (self.name(call.name).to_string(), read(self.target, call.arguments, MAX_ARGUMENTS).ok()?);
        Some(Passed { name, words, has_large_counts: call.has_large_counts != 0 })
    }
}
