//! Says what a fatal MPI error is about, from a thread that is stopped in the library's handler.

use super::calls::{self, Kind};
use super::reader::Recording;
use super::thread_reader::Passed;
use crate::debuginfo::MpiFlavour;
use crate::inspect::ThreadView;
use crate::target::arch::SMALLEST_PAGE;
use crate::target::{Address, ModuleMap, Pid};

/// Each with Open MPI's number, and the kinds of argument that it may be about.
const OPEN_MPI_CLASSES: [(u32, &str, &[Kind]); 35] = [
    (1, "invalid buffer", &[]),
    (2, "invalid count", &[Kind::Count, Kind::Length]),
    (3, "invalid datatype", &[]),
    (4, "invalid tag", &[Kind::Tag, Kind::ReceiveTag]),
    (5, "invalid communicator", &[]),
    (6, "invalid rank", &[Kind::Destination, Kind::Source, Kind::Target, Kind::Rank]),
    (7, "invalid request", &[]),
    (8, "invalid root", &[Kind::Root]),
    (9, "invalid group", &[]),
    (10, "invalid operation", &[]),
    (11, "invalid topology", &[]),
    (12, "invalid dimensions", &[Kind::Length, Kind::Dimension]),
    (13, "invalid argument", &[Kind::Color, Kind::Length, Kind::Dimension, Kind::Count, Kind::Int]),
    (14, "unknown error", &[]),
    (15, "message truncated", &[Kind::Count]),
    (16, "other error", &[]),
    (17, "internal error", &[]),
    (18, "error in a status", &[]),
    (19, "pending request", &[]),
    (20, "permission denied", &[]),
    (21, "invalid access mode", &[Kind::Int]),
    (22, "invalid assertion", &[Kind::Assertion]),
    (23, "invalid file name", &[]),
    (26, "invalid displacement", &[Kind::Address]),
    (30, "invalid file", &[]),
    (34, "invalid info object", &[]),
    (35, "input or output error", &[]),
    (36, "invalid attribute key", &[Kind::Keyval]),
    (37, "invalid lock type", &[Kind::LockType]),
    (39, "out of memory", &[]),
    (42, "no such file", &[]),
    (47, "one-sided call outside its epoch", &[Kind::Target]),
    (49, "invalid size", &[Kind::Address]),
    (50, "cannot spawn", &[]),
    (53, "invalid window", &[]),
];

/// Open MPI's number for each of MPICH's first classes.
const MPICH_CLASSES: [u32; 20] = [0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 7];

/// What an error code stands for, if that is known.
pub fn error_class(modules: &ModuleMap, code: u32) -> Option<&'static str> {
    let number = match modules.mpi().filter(|_| modules.named("libmpi_abi").is_none())? {
        MpiFlavour::OpenMpi => code,
        MpiFlavour::Mpich => *MPICH_CLASSES.get(code as usize & 0x7f)?,
    };
    OPEN_MPI_CLASSES.iter().find(|class| class.0 == number).map(|class| class.1)
}

/// The plain numbers of these kinds among a call's arguments.
fn suspects(passed: &Passed, kinds: &[Kind]) -> Option<String> {
    let parameters = calls::named(&passed.name)?.parameters.iter().zip(&passed.words);
    let shown = parameters.filter(|(it, _)| kinds.contains(&it.kind) && !it.is_pointer()).map(|(it, &word)| {
        let is_wide = it.kind == Kind::Address || it.kind == Kind::Count && passed.has_large_counts;
        format!("{} = {}", it.name, if is_wide { word as i64 } else { (word as i32).into() })
    });
    Some(shown.collect::<Vec<_>>().join(", ")).filter(|shown| !shown.is_empty())
}

/// At the first instruction of one of its fatal handlers, whose second argument points at the error.
pub fn open_mpi_error(thread: &ThreadView<'_>, pid: Pid) -> Option<String> {
    let code = thread.target.read_word(Address(thread.target.registers(thread.tid).ok()?.argument(1))).ok()? as u32;
    let Some((_, class, kinds)) = OPEN_MPI_CLASSES.iter().find(|class| class.0 == code) else {
        return Some(format!("error code {}", code as i32));
    };
    let passed = Recording::open(thread.target, pid).ok().and_then(|recording| recording.arguments(thread));
    Some(passed.and_then(|it| suspects(&it, kinds)).map_or((*class).to_owned(), |shown| format!("{class}: {shown}")))
}

/// MPICH has composed its message on the stack by the time that it flushes. The last line is the root of it.
pub fn mpich_error(thread: &ThreadView<'_>) -> Option<String> {
    const PAGES: u64 = 4;
    let top = thread.target.registers(thread.tid).ok()?.sp();
    let page = |number: u64| {
        let mut bytes = vec![0; SMALLEST_PAGE as usize];
        thread
            .target
            .read(top.rounded_down(SMALLEST_PAGE).plus((number * SMALLEST_PAGE) as i64), &mut bytes)
            .ok()
            .map(|()| bytes)
    };
    let stack: Vec<u8> =
        (0..PAGES).map_while(page).flatten().skip((top.0 - top.rounded_down(SMALLEST_PAGE).0) as usize).collect();
    let strings = stack.split(|&byte| byte == 0).map(String::from_utf8_lossy);
    let messages = strings.filter_map(|string| Some(string.split_once("Fatal error in ")?.1.trim().to_owned()));
    let message = messages.max_by_key(String::len)?;
    Some(message.lines().last()?.split_once(": ")?.1.to_owned())
}
