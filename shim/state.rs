//! The record of one rank, and the steps by which it changes.

use core::cell::UnsafeCell;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::layout::{self, Communicator, Header, MAGIC, MessageCounts, Operation, Rounds, Table, VERSION};
use crate::layout::{counts_key, doubt, kind};
use crate::repeats::Repeats;
use crate::system::{Mutex, pthread_mutex_lock, pthread_mutex_unlock};
use crate::table::Map;
use crate::unwaited::Unwaited;

/// A peer may still wait on a communicator that this rank has freed, so so many are remembered.
pub const KEPT_AFTER_FREE: usize = 64;

#[repr(C)]
pub struct State {
    pub header: Header,
    /// How many intercommunicators have been made from each pair of groups.
    births: Table,
    /// The last buffered send of each kind since its buffer was last emptied.
    buffered: Table,
    /// The partitions of each partitioned send, by its request's handle.
    partitions: Table,
    /// For the tracer: a digest of each open file's name, by its handle.
    files: Table,
    pub freed: [u64; KEPT_AFTER_FREE],
    pub times_freed: usize,
    last_serial: u64,
    shortcuts: Shortcuts,
    /// Rises whenever a handle may have changed its meaning, or counts their place.
    pub generation: u64,
    pub repeats: Repeats,
    pub unwaited: Unwaited,
    /// How many calls of MPI_Intercomm_create have begun, and how many have ended.
    pub bridges: (u64, u64),
    /// MPI_Init has returned, and MPI_Finalize has not been called.
    pub has_world: bool,
    /// The handles of the first few open sessions. Unused places are 0.
    pub sessions: [usize; 8],
    pub session_count: usize,
    /// One of them has a buffer, so there is no telling which buffer a send is in.
    pub has_session_buffer: bool,
}

/// The last look-ups, since the next message is usually like the last. Any change to the tables clears them.
struct Shortcuts {
    handle: (usize, u64),
    /// For a receive and for a send: the communicator, the key and its counts.
    message_counts: [(u64, u64, *mut MessageCounts); 2],
}

const NO_SHORTCUTS: Shortcuts = Shortcuts { handle: (0, 0), message_counts: [(0, 0, core::ptr::null_mut()); 2] };

#[repr(C)]
struct Shared(UnsafeCell<State>, UnsafeCell<Mutex>);

// SAFETY: MPI lets one thread in at a time, or else `with_state` takes the lock.
unsafe impl Sync for Shared {}

#[unsafe(export_name = "hpd_recorder")]
static SHARED: Shared = {
    // SAFETY: it holds only numbers, flags and pointers, and zeros are what each starts as.
    let mut state: State = unsafe { core::mem::zeroed() };
    (state.header.magic, state.header.version) = (MAGIC, VERSION);
    Shared(UnsafeCell::new(state), UnsafeCell::new([0; 8]))
};

/// For looking only: a loop that polls makes no progress. `work` must not call MPI.
#[inline(always)]
pub fn with_state<T>(work: impl FnOnce(&mut State) -> T) -> T {
    // SAFETY: see `Shared`. `is_threaded` changes only while MPI starts.
    unsafe {
        let is_threaded = (*SHARED.0.get()).header.is_threaded != 0;
        if is_threaded {
            pthread_mutex_lock(SHARED.1.get());
        }
        let result = work(&mut *SHARED.0.get());
        if is_threaded {
            pthread_mutex_unlock(SHARED.1.get());
        }
        result
    }
}

/// The state, if MPI lets only one thread in at a time.
#[inline(always)]
pub fn unshared() -> Option<*mut State> {
    // SAFETY: as in `with_state`.
    Some(SHARED.0.get()).filter(|&state| unsafe { (*state).header.is_threaded == 0 })
}

/// Any thread may call it at any time, whatever MPI's thread level.
pub fn note_lock_handover() {
    // SAFETY: the recorder writes only this value there, and never reads it.
    unsafe { (&raw mut (*SHARED.0.get()).header.hands_locks_over).write_volatile(1) };
}

/// Like `with_state`, and lets the agent see that a rank was stopped half-way through.
#[inline(always)]
pub fn update<T>(work: impl FnOnce(&mut State) -> T) -> T {
    with_state(
        #[inline(always)]
        |state| state.step(work),
    )
}

impl Communicator {
    pub fn message_counts(&mut self) -> Map<'_, MessageCounts> {
        // SAFETY: this is the table's only use.
        unsafe { Map::of(&mut self.message_counts) }
    }

    pub fn rounds(&mut self) -> Map<'_, Rounds> {
        // SAFETY: as above.
        unsafe { Map::of(&mut self.rounds) }
    }
}

impl Operation {
    pub fn is_send(&self) -> bool {
        matches!(self.kind, kind::SEND | kind::SYNCHRONOUS_SEND | kind::BUFFERED_SEND)
    }

    pub fn is_collective(&self) -> bool {
        (kind::AMONG_ALL..=kind::LOOSE).contains(&self.kind)
    }

    pub fn is_wildcard(&self) -> bool {
        self.peer == layout::ANY || self.tag == layout::ANY
    }
}

impl State {
    #[inline(always)]
    pub fn step<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.tick();
        let result = work(self);
        self.tick();
        result
    }

    /// Call it when a handle is made or freed, or counts have moved.
    pub fn forget_look_ups(&mut self) {
        (self.shortcuts, self.generation) = (NO_SHORTCUTS, self.generation + 1);
    }

    /// Only the compiler must keep the order. The agent trusts what it reads only of a rank that is stopped, and a stop
    /// completes a thread's stores.
    fn tick(&mut self) {
        compiler_fence(SeqCst);
        // SAFETY: the place is a field of `self`.
        unsafe { (&raw mut self.header.updates).write_volatile(self.header.updates + 1) };
        compiler_fence(SeqCst);
    }

    pub fn communicators(&mut self) -> Map<'_, Communicator> {
        // SAFETY: this is the table's only use, as with those below.
        unsafe { Map::of(&mut self.header.communicators) }
    }

    pub fn requests(&mut self) -> Map<'_, Operation> {
        // SAFETY: as above.
        unsafe { Map::of(&mut self.header.requests) }
    }

    pub fn handles(&mut self) -> Map<'_, u64> {
        // SAFETY: as above.
        unsafe { Map::of(&mut self.header.handles) }
    }

    pub fn births(&mut self) -> Map<'_, u64> {
        // SAFETY: as above.
        unsafe { Map::of(&mut self.births) }
    }

    pub fn gatherings(&mut self) -> Map<'_, u64> {
        // SAFETY: as above.
        unsafe { Map::of(&mut self.header.gatherings) }
    }

    pub fn buffered(&mut self) -> Map<'_, Operation> {
        // SAFETY: as above.
        unsafe { Map::of(&mut self.buffered) }
    }

    pub fn partitions(&mut self) -> Map<'_, crate::partitioned::Partitions> {
        // SAFETY: as above.
        unsafe { Map::of(&mut self.partitions) }
    }

    pub fn communicator_of(&mut self, handle: usize) -> Option<&mut Communicator> {
        let id = self.id_of(handle);
        self.communicators().get(id)
    }

    /// With `peer` in the communicator or window `id`.
    pub fn rounds(&mut self, id: u64, peer: i32, tag: i32) -> Option<&mut Rounds> {
        let key = counts_key(false, peer as u32, tag as u32);
        if self.communicators().get(id)?.rounds().get_or_add(key).is_none() {
            self.header.doubt = doubt::OUT_OF_MEMORY;
        }
        self.communicators().get(id)?.rounds().get(key)
    }

    pub fn add_request(&mut self, key: u64, operation: Operation) {
        match self.requests().get_or_add(key) {
            Some(slot) => *slot = operation,
            None => self.header.doubt = doubt::OUT_OF_MEMORY,
        }
    }

    pub fn files(&mut self) -> Map<'_, u64> {
        // SAFETY: as above.
        unsafe { Map::of(&mut self.files) }
    }

    /// 0 for one that was not seen made.
    #[inline(always)]
    pub fn id_of(&mut self, handle: usize) -> u64 {
        if self.shortcuts.handle.0 != handle {
            self.shortcuts.handle = (handle, self.handles().get(handle as u64).map_or(0, |id| *id));
        }
        self.shortcuts.handle.1
    }

    fn find_counts(&mut self, id: u64, key: u64) -> Option<*mut MessageCounts> {
        let communicator = self.communicators().get(id)?;
        let slots = communicator.message_counts.slots;
        let counts = communicator.message_counts().get_or_add(key).map(core::ptr::from_mut);
        if communicator.message_counts.slots != slots {
            self.forget_look_ups();
        }
        if counts.is_none() {
            self.header.doubt = doubt::OUT_OF_MEMORY;
        }
        counts
    }

    /// Gives an operation its place in the order.
    #[inline(always)]
    pub fn activate(&mut self, operation: &mut Operation) {
        (operation.serial, operation.is_active, operation.is_cancelled) = (self.next_serial(), 1, 0);
    }

    #[inline(always)]
    pub fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    /// Activates an operation, and counts a send or a collective.
    #[inline(always)]
    pub fn post(&mut self, operation: &mut Operation) {
        self.activate(operation);
        if operation.is_send() {
            operation.position = self.count(operation);
        } else if operation.is_collective()
            && let Some(communicator) = self.communicators().get(operation.communicator)
        {
            communicator.collectives += 1;
            operation.position = communicator.collectives;
            communicator.recent[operation.position as usize % layout::RECENT_COLLECTIVES] = *operation;
        }
    }

    /// They stay where they are until `generation` changes.
    #[inline(always)]
    pub fn counts_of(&mut self, message: &Operation) -> Option<*mut MessageCounts> {
        let (id, side) = (message.communicator, usize::from(message.is_send()));
        let key = counts_key(message.is_send(), message.peer as u32, message.tag as u32);
        // No key is 0, so a cleared shortcut fits nothing.
        if self.shortcuts.message_counts[side].0 != id || self.shortcuts.message_counts[side].1 != key {
            let counts = self.find_counts(id, key)?;
            self.shortcuts.message_counts[side] = (id, key, counts);
        }
        Some(self.shortcuts.message_counts[side].2)
    }

    /// Counts a send, or a receive whose source and tag are known. Returns the new count.
    #[inline(always)]
    pub fn count(&mut self, message: &Operation) -> u64 {
        // SAFETY: nothing has changed since they were found.
        self.counts_of(message).map_or(0, |counts| unsafe { (*counts).add(message) })
    }
}

impl MessageCounts {
    /// Returns the new count.
    #[inline(always)]
    pub fn add(&mut self, message: &Operation) -> u64 {
        let tag = message.tag as u32 as u64;
        *self = MessageCounts {
            count: self.count + 1,
            tag_sum: self.tag_sum.wrapping_add(tag),
            tag_square_sum: self.tag_square_sum.wrapping_add(tag * tag),
            last_tag: tag,
            last_bytes: message.bytes,
            last_site: message.site,
        };
        self.count
    }
}
