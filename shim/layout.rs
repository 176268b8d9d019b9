//! What the recorder keeps in a rank's memory. The agent compiles this file too, and reads by it.
//!
//! Addresses are plain numbers, and ranks are those of the communicator. Core files hold the records of earlier
//! releases, so fields are only ever added at the end of a struct, with a new `VERSION`, and zeros must do for them.

pub use super::calls::kind;

pub const MAGIC: u64 = u64::from_le_bytes(*b"hpd-mpi\0");
pub const VERSION: u32 = 2;
/// All tables together stay below this. Past it the rank's record is in doubt.
pub const MAX_MEMORY: usize = 64 << 20;
/// Messages are counted by their tag's remainder by this, so that ever new tags need no more memory.
pub const TAG_CLASSES: u32 = 251;
pub const RECENT_COLLECTIVES: usize = 8;
/// Further derived datatypes stay unknown, so that a program that never frees any takes no room from the rest.
#[cfg(recorder)]
pub const MAX_DATATYPES: u32 = 4096;
pub const WORLD: u64 = 1;
/// A source or tag that is a wildcard, or a collective without a root.
pub const ANY: i32 = i32::MIN;
/// In a list of world ranks: a process of another world.
pub const FOREIGN: i32 = -1;
/// A rank counts as polling for so many nanoseconds after a poll, which allows for a loop that sleeps.
pub const POLL_GAP: u64 = 2_500_000_000;
pub const MAX_POLLS: usize = 8;
pub const MAX_LOCKS: usize = 8;
/// Further sets of ranks that make a communicator from a group are not counted, and theirs stay unknown.
pub const MAX_GATHERINGS: u32 = 4096;
/// Further handles are not noted.
pub const MAX_LIVE_HANDLES: u32 = 1 << 16;
/// The stub's command line, a word to a line, which a spawn puts before its own.
#[cfg(recorder)]
pub const SPAWN_VARIABLE: &core::ffi::CStr = c"HPD_SPAWN";
/// In a spawned process: the id of the communicator with its parents.
#[cfg(recorder)]
pub const PARENT_VARIABLE: &core::ffi::CStr = c"HPD_PARENT";

/// Every bit pattern is valid, so the agent can read whatever a damaged rank holds.
macro_rules! shared {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy)]
        #[cfg_attr(not(recorder), derive(bytemuck::AnyBitPattern))]
        #[repr(C)]
        $item
    )*};
}

shared! {
    /// Exported as `hpd_recorder`.
    pub struct Header {
        pub magic: u64,
        pub version: u32,
        /// A forked child has a copy that is not about itself.
        pub pid: i32,
        /// Rises with each step of progress, and is odd in the middle of one.
        pub updates: u64,
        /// Threads in calls that may wait.
        pub blocked: u32,
        pub phase: u8,
        pub doubt: u8,
        /// MPI_THREAD_MULTIPLE.
        pub is_threaded: u8,
        pub rank: i32,
        pub size: i32,
        /// Where each thread's `ThreadRecord` lies, from its thread pointer.
        pub call_offset: i64,
        /// `Communicator` by its id, which is the same in all its members.
        pub communicators: Table,
        /// `Operation` by its request's handle.
        pub requests: Table,
        /// A communicator's id by its handle.
        pub handles: Table,

        // Since version 2.
        /// It has made a session, so it may communicate after MPI_Finalize.
        pub uses_sessions: u8,
        /// One thread has released an OpenMP lock that another had taken, so their holders are unknown.
        pub hands_locks_over: u8,
        /// The threads that appeared while the library started. Unused places are 0.
        pub init_threads: [i32; 16],
        /// How often it has met each set of ranks that share no communicator, by the key of a `GATHERING`.
        pub gatherings: Table,
        pub polling: Polling,
    }

    /// The polls that have found nothing since the last progress. Times are of the coarse monotonic clock.
    pub struct Polling {
        /// They are stale unless this is still the header's.
        pub updates: u64,
        pub first_time: u64,
        pub last_time: u64,
        pub longest_gap: u64,
        pub count: u32,
        /// There were more than fit, so any active request may be among them.
        pub has_more: u8,
        pub polls: [Poll; MAX_POLLS],
    }

    pub struct ThreadRecord {
        pub call: Call,

        // Since version 2.
        /// The innermost call that may call the program back, and waits for nobody.
        pub local_call: Call,
        /// The OpenMP lock that it waits for, if the address is not 0.
        pub awaited_lock: LockUse,
        /// Those that it holds. Unused places have no address.
        pub locks: [LockUse; MAX_LOCKS],
    }

    /// Open addressing over `capacity` slots.
    pub struct Table {
        pub slots: u64,
        pub capacity: u32,
        pub length: u32,
    }

    pub struct Slot<V> {
        /// 0 if the slot is free.
        pub key: u64,
        pub value: V,
    }

    pub struct Call {
        /// The caller's stack pointer, or 0 outside any call.
        pub frame: u64,
        /// Like every `name`, the address of a C string such as `MPI_Recv`.
        pub name: u64,
        /// An array of words.
        pub arguments: u64,
        /// What it waits for; 0 if it is not waiting.
        pub operations: u64,
        pub count: u32,
        pub needs_only_one: u8,
        /// It is the `_c` form of the call, whose counts are `MPI_Count`s.
        pub has_large_counts: u8,
        /// Its own standard send is known to wait for the receive.
        pub sends_by_rendezvous: u16,

        // Since version 2.
        /// For a `GATHERING`: the world ranks that must come, as `i32`.
        pub gathered: u64,
        pub gathered_count: u64,
        /// The size of the buffered send that it is making, or 0.
        pub buffered_bytes: u64,
    }

    /// Also a window or a file, whose members make their collective calls in one order too.
    pub struct Communicator {
        /// The call that made it.
        pub name: u64,
        pub site: u64,
        /// From MPI_Comm_set_name.
        pub title: [u8; 32],
        /// World ranks as `i32`: the local group, then the remote one. 0 for the world itself.
        pub members: u64,
        pub local_size: u32,
        pub remote_size: u32,
        /// How many have been started.
        pub collectives: u64,
        /// By position, wrapping round.
        pub recent: [Operation; RECENT_COLLECTIVES],
        /// `MessageCounts` by `counts_key`.
        pub message_counts: Table,

        // Since version 2.
        /// One of `scope`.
        pub scope: u8,
        /// Some members are `FOREIGN`.
        pub has_foreigners: u8,
        /// In an intercommunicator with those: 0 in the group of the parents, and 1 in that of the children.
        pub side: u8,
        /// It has its own buffer for buffered sends.
        pub has_buffer: u8,
        /// The calls that open an epoch on this window return only once they have their lock or their posts.
        pub opens_epochs_eagerly: u8,
        /// The window was given hints, by which MPI_Win_free may skip its barrier.
        pub has_hints: u8,
        pub own_rank: u32,
        pub neighbour_count: u32,
        /// The ranks that it receives from in its topology, as `i32`, once a call has needed them.
        pub neighbours: u64,
        /// `Rounds` by `counts_key`, with the tag 0 in a window.
        pub rounds: Table,
    }

    /// How often this rank has taken each step with one peer, in a window's epochs or in partitioned messages.
    pub struct Rounds {
        /// It has posted the window to the peer, or made all partitions of a send ready.
        pub offered: u64,
        /// It has started an access epoch, or a partitioned receive.
        pub started: u64,
        /// It has begun to complete that epoch, or has finished that receive.
        pub completed: u64,
    }

    /// By its handle, in the table that is exported as `hpd_recorder_live_handles`.
    pub struct LiveHandle {
        /// The call that made it.
        pub name: u64,
        pub site: u64,
    }

    /// By its handle, in the table that is exported as `hpd_recorder_datatypes`.
    pub struct Datatype {
        /// The return address of the call that made it.
        pub site: u64,
        pub bytes: u64,
        /// From MPI_Type_set_name.
        pub title: [u8; 64],
        /// That call, as text: `MPI_Type_vector(3, 2, 10, MPI_DOUBLE)`.
        pub make_up: [u8; 256],
    }

    /// Sends posted, or receives completed. The sums wrap, and their differences tell which tag is on its way.
    pub struct MessageCounts {
        pub count: u64,
        pub tag_sum: u64,
        pub tag_square_sum: u64,
        pub last_tag: u64,
        pub last_bytes: u64,
        pub last_site: u64,
    }
}

#[derive(Clone, Copy)]
#[cfg_attr(not(recorder), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Operation {
    /// Rises in the order of posting, which is the order of matching.
    pub serial: u64,
    /// 0 if the recorder did not see it made.
    pub communicator: u64,
    /// From 1: a send's number among those of its key, a collective's in its communicator, a gathering's among those
    /// of its key, or the round that a partitioned operation needs.
    pub position: u64,
    pub bytes: u64,
    pub name: u64,
    /// The return address of the call that made it.
    pub site: u64,
    /// For a collective, its root. For a lock, its target.
    pub peer: i32,
    /// For a persistent collective, how often it has been started. For a lock, 1 if it is shared.
    pub tag: i32,
    pub kind: u8,
    pub is_persistent: u8,
    pub is_active: u8,
    pub is_cancelled: u8,
    /// MPICH leaves that of MPI_Isendrecv blank.
    pub lacks_status: u8,
    /// For a `LOOSE` collective, a standard send, a lock or an access epoch: whom it cannot end without.
    pub sources: u8,
    /// With counted sources: the argument that has a count for each member, and whether those are `MPI_Count`s.
    pub counts_argument: u8,
    pub has_large_counts: u8,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(recorder), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Poll {
    pub thread_pointer: u64,
    pub name: u64,
    pub site: u64,
    pub time: u64,
    pub needs_only_one: u64,
    pub operation: Operation,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(recorder), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct LockUse {
    pub address: u64,
    pub name: u64,
    pub site: u64,
}

pub const fn counts_key(is_send: bool, peer: u32, tag: u32) -> u64 {
    1 << 63 | (is_send as u64) << 62 | ((tag % TAG_CLASSES) as u64) << 32 | peer as u64
}

pub mod phase {
    pub const UNSTARTED: u8 = 0;
    pub const IN_INIT: u8 = 1;
    pub const WORKING: u8 = 2;
    /// Past the program's own clean-up callbacks.
    pub const IN_FINALIZE: u8 = 3;
    pub const FINALIZED: u8 = 4;
    /// Calls are only passed on.
    pub const UNKNOWN_LIBRARY: u8 = 5;
}

/// Why the counts may be wrong.
pub mod doubt {
    #[cfg(not(recorder))]
    pub const NONE: u8 = 0;
    pub const OUT_OF_MEMORY: u8 = 1;
    /// A call returned an error, or was left by an exception.
    pub const FAILED_CALL: u8 = 2;
    /// A send was cancelled, or a receive ended with no status to say what it took.
    pub const UNSEEN_MATCH: u8 = 3;
    /// A callback communicated from inside a recorded call.
    pub const NESTED_CALL: u8 = 4;
}

pub mod sources {
    pub const NONE: u8 = 0;
    pub const LOWER_RANKS: u8 = 1;
    pub const REMOTE_GROUP: u8 = 2;
    /// The members whose counts are not 0.
    pub const COUNTED: u8 = 3;
    pub const RECEIVER: u8 = 4;
    pub const NEIGHBOURS: u8 = 5;
    /// The neighbours whose counts are not 0.
    pub const COUNTED_NEIGHBOURS: u8 = 6;
    /// Whoever has not done their part.
    pub const ALL_MISSING: u8 = 7;
}

pub mod scope {
    #[cfg(recorder)]
    pub const COMMUNICATOR: u8 = 0;
    pub const WINDOW: u8 = 1;
    pub const FILE: u8 = 2;
}
