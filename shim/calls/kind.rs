//! The kinds of operation that calls start, as the record has them. A number never changes its meaning.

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
/// It needs the lock of one target in a window, or with `ANY` of all.
pub const LOCK: u8 = 11;
pub const HELD_LOCK: u8 = 12;
/// It needs the posts of the targets that it has started an epoch on.
pub const ACCESS_EPOCH: u8 = 13;
/// It needs the origins that it has posted to to complete.
pub const EXPOSURE_EPOCH: u8 = 14;
pub const PARTITIONED_SEND: u8 = 15;
pub const PARTITIONED_RECEIVE: u8 = 16;
/// A meeting of ranks that have no communicator for it. Its `communicator` is a key for that set of ranks.
pub const GATHERING: u8 = 17;
