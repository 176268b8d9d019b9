//! The words for one MPI operation or message.

use super::style::plural;
use crate::debuginfo::SourceLine;
use crate::mpi::{Kind, LockWait, Pending, Stray};

pub(super) fn line_or_unknown(line: &Option<SourceLine>) -> String {
    line.as_ref().map_or("line unknown".to_owned(), SourceLine::to_string)
}

pub(super) fn tag(tag: Option<u32>) -> String {
    tag.map_or("any tag".to_owned(), |tag| format!("tag {tag}"))
}

pub(super) fn window_lock(lock: &Pending) -> String {
    let target = lock.peer.map_or("all ranks".to_owned(), |peer| format!("rank {peer}"));
    let window = lock.communicator.as_deref().unwrap_or("an unknown window");
    format!("{} lock on {target} in {window}", if lock.is_shared { "a shared" } else { "an exclusive" })
}

pub(super) fn lock_wait(lock: &LockWait) -> String {
    let name = lock.name.as_ref().map(|name| format!(" for {name}")).unwrap_or_default();
    let since = lock.taken_at.as_ref().map(|line| format!(" since {line}")).unwrap_or_default();
    let holder = match lock.holder {
        Some(holder) if lock.is_join => format!(", waiting for thread {holder}"),
        Some(holder) => format!(", which thread {holder} holds{since}"),
        None => ", whose holder is unknown".to_owned(),
    };
    format!("{}{name}{holder}", lock.call)
}

/// What follows the call's name.
pub(super) fn arguments(operation: &Pending) -> String {
    let communicator = operation.communicator.as_deref().unwrap_or("an unknown communicator");
    let peer = operation.peer.map_or("any rank".to_owned(), |peer| peer.to_string());
    match operation.kind {
        Kind::Local | Kind::Gathering => String::new(),
        Kind::AccessEpoch | Kind::ExposureEpoch => format!(" in {communicator}"),
        Kind::Lock | Kind::HeldLock => format!(", {}", window_lock(operation)),
        Kind::Unknown => ", of which nothing more is known".to_owned(),
        kind if kind.is_collective() => {
            let root = operation.peer.map(|root| format!(" with root {root}")).unwrap_or_default();
            if communicator == "MPI_COMM_WORLD" { root } else { format!("{root} in {communicator}") }
        }
        kind => {
            format!(
                " {} {peer}, {}, in {communicator}",
                if kind.is_outgoing() { "to" } else { "from" },
                tag(operation.tag)
            )
        }
    }
}

pub(super) fn request_name(operation: &Pending) -> &str {
    if operation.kind == Kind::Unknown && operation.communicator.is_none() { "a request" } else { &operation.call }
}

pub(super) fn stray(stray: &Stray) -> String {
    let tag = stray.tag.map_or("several tags".to_owned(), |tag| format!("tag {tag}"));
    let size = stray.bytes.filter(|_| stray.count == 1).map(|bytes| format!(" of {}", plural(bytes, "byte")));
    let (what, size) = (plural(stray.count, "message"), size.unwrap_or_default());
    let Stray { from, to, communicator, line, .. } = stray;
    format!("{what}{size} from rank {from} to rank {to} with {tag} in {communicator} ({})", line_or_unknown(line))
}
