//! Open Trace Format 1: lines of text, in which capitals are keywords and the rest is hexadecimal. Ids start at 1.
//!
//! Each location is a process with a stream of its own. Only what hpd writes is read.

mod read;
mod write;

pub(super) use read::Reader;
pub(super) use write::{Writer, write_definitions};

const IO_GROUP: u64 = 3;
const READ: u64 = 2;
const WRITE: u64 = 3;
/// Groups of processes share the ids of processes, so they start above any of those.
const FIRST_GROUP: u64 = 1 << 30;
