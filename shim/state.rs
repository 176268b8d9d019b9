//! The record of one rank, and the steps by which it changes.

use core::cell::UnsafeCell;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::layout::{Communicator, Header, MAGIC, MessageCounts, Operation, VERSION, counts_key, doubt, kind, phase};
use crate::system::{Mutex, pthread_mutex_lock, pthread_mutex_unlock};
use crate::table::{EMPTY, Map};
use crate::unwaited::{NO_UNWAITED, Unwaited};
use crate::{layout, layout::Table};

/// A peer may still wait on a communicator that this rank has freed, so so many are remembered.
pub const KEPT_AFTER_FREE: usize = 64;

#[repr(C)]
pub struct State {
    pub header: Header,
    /// How many communicators have been made from each set of members without a common parent.
    births: Table,
    /// For the tracer: a digest of each open file's name, by its handle.
    files: Table,
    pub freed: [u64; KEPT_AFTER_FREE],
    pub times_freed: usize,
    last_serial: u64,
    pub shortcuts: Shortcuts,
    pub unwaited: Unwaited,
}

/// The last look-ups, since the next message is usually like the last. Any change to the tables clears them.
pub struct Shortcuts {
    handle: (usize, u64),
    /// For a receive and for a send: the communicator, the key and its counts.
    message_counts: [(u64, u64, *mut MessageCounts); 2],
}

pub const NO_SHORTCUTS: Shortcuts = Shortcuts { handle: (0, 0), message_counts: [(0, 0, core::ptr::null_mut()); 2] };

#[repr(C)]
struct Shared(UnsafeCell<State>, UnsafeCell<Mutex>);

// SAFETY: MPI lets one thread in at a time, or else `with_state` takes the lock.
unsafe impl Sync for Shared {}

#[unsafe(export_name = "hpd_recorder")]
static SHARED: Shared = Shared(
    UnsafeCell::new(State {
        header: Header {
            magic: MAGIC,
            version: VERSION,
            pid: 0,
            updates: 0,
            blocked: 0,
            phase: phase::UNSTARTED,
            doubt: doubt::NONE,
            is_threaded: 0,
            rank: 0,
            size: 0,
            call_offset: 0,
            communicators: EMPTY,
            requests: EMPTY,
            handles: EMPTY,
        },
        births: EMPTY,
        files: EMPTY,
        freed: [0; KEPT_AFTER_FREE],
        times_freed: 0,
        last_serial: 0,
        shortcuts: NO_SHORTCUTS,
        unwaited: NO_UNWAITED,
    }),
    UnsafeCell::new([0; 8]),
);

/// For looking only: a loop that polls makes no progress. `work` must not call MPI.
#[inline(always)]
pub fn with_state<T>(work: impl FnOnce(&mut State) -> T) -> T {
    // SAFETY: see `Shared`. `is_threaded` changes only in MPI_Init.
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

/// Like `with_state`, and lets the agent see that a rank was stopped half-way through.
#[inline(always)]
pub fn update<T>(work: impl FnOnce(&mut State) -> T) -> T {
    with_state(
        #[inline(always)]
        |state| {
            state.tick();
            let result = work(state);
            state.tick();
            result
        },
    )
}

impl Communicator {
    pub fn message_counts(&mut self) -> Map<'_, MessageCounts> {
        // SAFETY: this is the table's only use.
        unsafe { Map::of(&mut self.message_counts) }
    }
}

impl Operation {
    pub fn is_send(&self) -> bool {
        matches!(self.kind, kind::SEND | kind::SYNCHRONOUS_SEND | kind::BUFFERED_SEND)
    }

    pub fn is_wildcard(&self) -> bool {
        self.peer == layout::ANY || self.tag == layout::ANY
    }
}

impl State {
    fn tick(&mut self) {
        compiler_fence(SeqCst);
        // SAFETY: the place is a field of `self`.
        unsafe { (&raw mut self.header.updates).write_volatile(self.header.updates + 1) };
        compiler_fence(SeqCst);
    }

    pub fn communicators(&mut self) -> Map<'_, Communicator> {
        // SAFETY: this is the table's only use, as with the next four.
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
            self.shortcuts = NO_SHORTCUTS;
        }
        if counts.is_none() {
            self.header.doubt = doubt::OUT_OF_MEMORY;
        }
        counts
    }

    /// Gives an operation its place in the order, and counts a send or a collective.
    #[inline(always)]
    pub fn post(&mut self, operation: &mut Operation) {
        self.last_serial += 1;
        (operation.serial, operation.is_active, operation.is_cancelled) = (self.last_serial, 1, 0);
        if operation.is_send() {
            operation.position = self.count(operation);
        } else if operation.kind >= kind::AMONG_ALL
            && let Some(communicator) = self.communicators().get(operation.communicator)
        {
            communicator.collectives += 1;
            operation.position = communicator.collectives;
            communicator.recent[operation.position as usize % layout::RECENT_COLLECTIVES] = *operation;
        }
    }

    /// Counts a send, or a receive whose source and tag are known. Returns the new count.
    #[inline(always)]
    pub fn count(&mut self, message: &Operation) -> u64 {
        let (id, side) = (message.communicator, usize::from(message.is_send()));
        let key = counts_key(message.is_send(), message.peer as u32, message.tag as u32);
        if self.shortcuts.message_counts[side].0 != id || self.shortcuts.message_counts[side].1 != key {
            let Some(counts) = self.find_counts(id, key) else { return 0 };
            self.shortcuts.message_counts[side] = (id, key, counts);
        }
        // SAFETY: counts stay where they are until their table grows or goes, and no key is 0.
        let counts = unsafe { &mut *self.shortcuts.message_counts[side].2 };
        let tag = message.tag as u32 as u64;
        *counts = MessageCounts {
            count: counts.count + 1,
            tag_sum: counts.tag_sum.wrapping_add(tag),
            tag_square_sum: counts.tag_square_sum.wrapping_add(tag * tag),
            last_tag: tag,
            last_bytes: message.bytes,
            last_site: message.site,
        };
        counts.count
    }
}
