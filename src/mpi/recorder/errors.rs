//! Says what a fatal MPI error is about, from a thread that is stopped in the library's handler.

use super::reader::Recording;
use crate::inspect::ThreadView;
use crate::target::arch::PAGE_SIZE;
use crate::target::{Address, Pid};

/// From class 1.
const OPEN_MPI_CLASSES: [&str; 19] = [
    "invalid buffer",
    "invalid count",
    "invalid datatype",
    "invalid tag",
    "invalid communicator",
    "invalid rank",
    "invalid request",
    "invalid root",
    "invalid group",
    "invalid operation",
    "invalid topology",
    "invalid dimensions",
    "invalid argument",
    "unknown error",
    "message truncated",
    "other error",
    "internal error",
    "error in a status",
    "pending request",
];

/// The arguments of `call` that an error of this class may be about, by name and index.
fn suspects(call: &str, class: &str) -> Vec<(&'static str, usize)> {
    let call = call.to_lowercase();
    let has = |part| call.contains(part);
    // Each message's peer, where that is, and where its count is. The tag follows the peer.
    let messages: &[_] = match () {
        () if has("sendrecv_replace") => &[("dest", 3, 1), ("source", 5, 1)],
        () if has("sendrecv") => &[("dest", 3, 1), ("source", 8, 6)],
        () if has("send") => &[("dest", 3, 1)],
        () if has("recv") => &[("source", 3, 1)],
        () if has("probe") => &[("source", 0, 0)],
        () => &[],
    };
    let roots = [("bcast", 3), ("reduce", 5), ("gatherv", 7), ("scatterv", 7), ("gather", 6), ("scatter", 6)];
    match class {
        "invalid rank" => messages.iter().map(|&(name, peer, _)| (name, peer)).collect(),
        "invalid tag" => messages.iter().map(|&(_, peer, _)| ("tag", peer + 1)).collect(),
        "invalid root" => Vec::from_iter(roots.iter().find(|root| has(root.0)).map(|root| ("root", root.1))),
        "invalid count" if has("bcast") => vec![("count", 1)],
        "invalid count" if call.ends_with("reduce") || has("scan") => vec![("count", 2)],
        "invalid count" | "message truncated" => messages.iter().map(|&(.., count)| ("count", count)).collect(),
        _ => Vec::new(),
    }
}

/// At the first instruction of one of its fatal handlers, whose second argument points at the error.
pub fn open_mpi_error(thread: &ThreadView<'_>, pid: Pid) -> Option<String> {
    let code = thread.target.read_word(Address(thread.target.registers(thread.tid).ok()?.argument(1))).ok()? as u32;
    let Some(class) = OPEN_MPI_CLASSES.get((code as usize).wrapping_sub(1)) else {
        return Some(format!("error code {}", code as i32));
    };
    let given = Recording::open(thread.target, pid).ok().and_then(|recording| recording.arguments(thread));
    let shown = given.iter().flat_map(|(call, arguments, _)| {
        suspects(call, class).into_iter().map(|(name, index)| format!("{name} = {}", arguments[index] as i32))
    });
    let shown = shown.collect::<Vec<_>>().join(", ");
    Some(if shown.is_empty() { (*class).to_owned() } else { format!("{class}: {shown}") })
}

/// MPICH has composed its message on the stack by the time that it flushes. The last line is the root of it.
pub fn mpich_error(thread: &ThreadView<'_>) -> Option<String> {
    const PAGES: u64 = 4;
    let top = thread.target.registers(thread.tid).ok()?.sp();
    let page = |number: u64| {
        let mut bytes = vec![0; PAGE_SIZE as usize];
        thread.target.read(top.page().plus((number * PAGE_SIZE) as i64), &mut bytes).ok().map(|()| bytes)
    };
    let stack: Vec<u8> = (0..PAGES).map_while(page).flatten().skip((top.0 - top.page().0) as usize).collect();
    let strings = stack.split(|&byte| byte == 0).map(String::from_utf8_lossy);
    let messages = strings.filter_map(|string| Some(string.split_once("Fatal error in ")?.1.trim().to_owned()));
    let message = messages.max_by_key(String::len)?;
    Some(message.lines().last()?.split_once(": ")?.1.to_owned())
}
