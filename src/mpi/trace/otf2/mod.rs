//! OTF2, as its library writes it. No specification gives this layout, so the tests hold it to two of its readers.
//!
//! A file is chunks of one size. A record is its type, its length unless the type has one field, and its fields. Most
//! numbers are compact: a count of bytes and those bytes, or 0xff for undefined.

mod definitions;
mod read;
mod write;

pub(super) use read::Reader;
pub(super) use write::{Writer, write_definitions};

const CHUNK_START: [u8; 2] = [3, 0x42];
const CHUNK_HEADER: usize = 18;
const END_OF_CHUNK: u8 = 0;
const END_OF_FILE: [u8; 2] = [2, 1];
const UNDEFINED: u8 = 0xff;
const MAGIC: &[u8] = b"\x03\x42OTF2\0";
const MPI: u8 = 4;
const FILE_IO: u8 = 27;

mod definition {
    pub const CLOCK: u8 = 5;
    /// In a location's own file.
    pub const MAPPING_TABLE: u8 = 5;
    pub const IO_PARADIGM: u8 = 8;
    pub const STRING: u8 = 10;
    pub const TREE_NODE: u8 = 12;
    pub const LOCATION_GROUP: u8 = 13;
    pub const LOCATION: u8 = 14;
    pub const REGION: u8 = 15;
    pub const GROUP: u8 = 18;
    pub const METRIC_MEMBER: u8 = 19;
    pub const METRIC_CLASS: u8 = 20;
    pub const COMMUNICATOR: u8 = 22;
    pub const FILE: u8 = 38;
    pub const IO_HANDLE: u8 = 40;
    pub const IO_HANDLE_STATE: u8 = 41;
}

mod group {
    pub const LOCATIONS: u8 = 4;
    pub const RANKS: u8 = 5;
}

mod event {
    pub const TIME: u8 = 5;
    pub const ENTER: u8 = 12;
    pub const LEAVE: u8 = 13;
    pub const SEND: u8 = 14;
    pub const ISEND: u8 = 15;
    pub const ISEND_COMPLETE: u8 = 16;
    pub const IRECV_REQUEST: u8 = 17;
    pub const RECV: u8 = 18;
    pub const IRECV: u8 = 19;
    pub const CANCELLED: u8 = 21;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const METRIC: u8 = 31;
    pub const IO_BEGIN: u8 = 75;
    pub const IO_COMPLETE: u8 = 78;
    pub const NONBLOCKING_COLLECTIVE_END: u8 = 86;

    pub fn has_length(kind: u8) -> bool {
        !matches!(kind, ENTER | LEAVE | ISEND_COMPLETE | IRECV_REQUEST | 20 | CANCELLED | 24 | 28..=30)
    }
}
