//! What the recorder keeps in a rank's memory. The agent compiles this file too, and reads by it.
//!
//! Addresses are plain numbers, and ranks are those of the communicator. A change that would misread an
//! earlier record needs a new `VERSION`.

pub const MAGIC: u64 = u64::from_le_bytes(*b"hpd-mpi\0");
pub const VERSION: u32 = 1;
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
        /// Where each thread's `Call` lies, from its thread pointer.
        pub call_offset: i64,
        /// `Communicator` by its id, which is the same in all its members.
        pub communicators: Table,
        /// `Operation` by its request's handle.
        pub requests: Table,
        /// A communicator's id by its handle.
        pub handles: Table,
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
    }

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
    /// A send's number among those of its key, or a collective's in its communicator, from 1.
    pub position: u64,
    pub bytes: u64,
    pub name: u64,
    /// The return address of the call that made it.
    pub site: u64,
    /// For a collective, its root.
    pub peer: i32,
    pub tag: i32,
    pub kind: u8,
    pub is_persistent: u8,
    pub is_active: u8,
    pub is_cancelled: u8,
    /// MPICH leaves that of MPI_Isendrecv blank.
    pub lacks_status: u8,
    /// For a `LOOSE` collective or a standard send: whom it cannot end without.
    pub sources: u8,
    /// With `sources::COUNTED`: the argument that has a count for each member, and whether those are `MPI_Count`s.
    pub counts_argument: u8,
    pub has_large_counts: u8,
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
}

pub mod kind {
    /// A request from a call that is not recorded.
    pub const UNKNOWN: u8 = 0;
    /// Needs no other rank.
    pub const LOCAL: u8 = 1;
    pub const SEND: u8 = 2;
    pub const SYNCHRONOUS_SEND: u8 = 3;
    pub const BUFFERED_SEND: u8 = 4;
    pub const RECEIVE: u8 = 5;
    pub const PROBE: u8 = 6;
    /// No member can leave before all have come.
    pub const AMONG_ALL: u8 = 7;
    pub const FROM_ROOT: u8 = 8;
    pub const TO_ROOT: u8 = 9;
    /// Any member may leave early, and their amounts may differ.
    pub const LOOSE: u8 = 10;
}
