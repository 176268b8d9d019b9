//! The file that each thread of a traced rank writes. hpd compiles this too, and converts by it.
//!
//! It has a header, a staging block that the rank has mapped, and then the full blocks. So a rank that is killed
//! loses nothing, and its memory does not grow. Records are words, and never straddle two blocks.

pub const VERSION: u64 = 1;
pub const HEADER_BYTES: usize = 4096;
pub const BLOCK_WORDS: usize = 8192;
/// `pid rank size limit directory`. Only the process with that id traces.
pub const VARIABLE: &core::ffi::CStr = c"HPD_TRACE";
/// In that directory: the `function_key` of each function to leave out, in order.
pub const EXCLUDED_FILE: &str = "excluded";

#[derive(Clone, Copy)]
#[cfg_attr(not(recorder), derive(bytemuck::AnyBitPattern))]
#[repr(C)]
pub struct Header {
    pub version: u64,
    /// Of whole records and padding, in all blocks.
    pub words: u64,
    /// In nanoseconds of the monotonic clock.
    pub start: u64,
    /// Ranks with the same one read the same time.
    pub clock: u64,
    /// What to add to it to get rank 0's, in the one file for each clock that says; otherwise 0.
    pub offset: i64,
    /// One of `stop`, or 0.
    pub stop: u8,
    pub has_called_init: u8,
    /// Some messages are missing, since their communicator was not seen made.
    pub has_strange_communicator: u8,
    pub host: [u8; 64],
}

/// Where a full block lies. Aligned to its own size, it can be one piece of the page cache, which is cheaper to write.
pub fn block_offset(index: u64) -> u64 {
    (2 + index) * BLOCK_WORDS as u64 * 8
}

pub mod stop {
    pub const DISK: u8 = 1;
    pub const SIZE: u8 = 2;
    pub const MEMORY: u8 = 3;
}

/// A record's first word has its kind, an id, and the nanoseconds since the record before.
pub const ID_SHIFT: u32 = 4;
pub const DELAY_SHIFT: u32 = 28;

/// With the words that follow. Ids count from 1 in each file, and 0 is padding.
pub mod kind {
    pub const ENTER: u64 = 1;
    pub const LEAVE: u64 = 2;
    /// A delay too long for a first word.
    pub const DELAY: u64 = 3;
    /// The peer and the tag in one, and the bytes. The id is a communicator's, as in the next three.
    pub const SEND: u64 = 4;
    pub const RECEIVE: u64 = 5;
    /// The same, and a request.
    pub const START_SEND: u64 = 6;
    pub const FINISH_RECEIVE: u64 = 7;
    /// The request. The id is one of `request`.
    pub const REQUEST: u64 = 8;
    pub const COLLECTIVE_BEGIN: u64 = 9;
    /// OTF2's number for the operation and the root in one, the bytes sent, and those received.
    pub const COLLECTIVE_END: u64 = 10;
    /// The peer and the bytes, of a collective whose totals do not tell who got what.
    pub const FLOW: u64 = 11;
    /// Resident bytes.
    pub const MEMORY: u64 = 12;
    /// The bytes. The id is a file's.
    pub const READ: u64 = 13;
    pub const WRITE: u64 = 14;
    /// One of `thing`, a value, a length in bytes, and those bytes.
    pub const DEFINE: u64 = 15;
}

pub mod request {
    pub const SENT: u32 = 1;
    pub const POSTED: u32 = 2;
    pub const CANCELLED: u32 = 3;
}

/// With the value, and the bytes.
pub mod thing {
    /// Nothing, and its name.
    pub const CALL: u64 = 1;
    /// Its address in its file, and that file's path.
    pub const FUNCTION: u64 = 2;
    /// Nothing, and its name.
    pub const FILE: u64 = 3;
    /// Nothing, and some more world ranks of the communicator that is defined next.
    pub const MEMBERS: u64 = 4;
    /// The same, for its remote group.
    pub const REMOTE_MEMBERS: u64 = 5;
    /// The id that all its members have for it, and its name. With no members it is the world.
    pub const COMMUNICATOR: u64 = 6;
}

/// A collective's root, if it has none.
pub const NO_ROOT: u32 = u32::MAX;

pub fn function_key(inode: u64, address: u64) -> u64 {
    inode.rotate_left(32) ^ address
}
