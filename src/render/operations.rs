//! The words for one MPI operation or message.

use super::style::plural;
use crate::debuginfo::SourceLine;
use crate::mpi::{Kind, Pending, Stray};

pub(super) fn line_or_unknown(line: &Option<SourceLine>) -> String {
    line.as_ref().map_or("line unknown".to_owned(), SourceLine::to_string)
}

pub(super) fn tag(tag: Option<u32>) -> String {
    tag.map_or("any tag".to_owned(), |tag| format!("tag {tag}"))
}

/// What follows the call's name.
pub(super) fn arguments(operation: &Pending) -> String {
    let communicator = operation.communicator.as_deref().unwrap_or("an unknown communicator");
    let peer = operation.peer.map_or("any rank".to_owned(), |peer| peer.to_string());
    match operation.kind {
        Kind::Local => String::new(),
        Kind::Unknown => ", of which nothing more is known".to_owned(),
        kind if kind.is_collective() => {
            let root = operation.peer.map(|root| format!(" with root {root}")).unwrap_or_default();
            if communicator == "MPI_COMM_WORLD" { root } else { format!("{root} in {communicator}") }
        }
        kind => {
            format!(" {} {peer}, {}, in {communicator}", if kind.is_send() { "to" } else { "from" }, tag(operation.tag))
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
