//! Recognises a fault at the end of a thread's stack, and says what filled it and how to get a larger one.

use std::collections::HashMap;
use std::ops::Range;

use indicatif::BinaryBytes;

use crate::inspect::{Frame, Heap, ThreadView};
use crate::os::page_size;
use crate::target::arch::RED_ZONE;
use crate::target::{Address, procfs};

/// Code that probes a large frame touches so far below the stack pointer.
const PROBE_REACH: i64 = 16 << 10;
/// One instruction may lower the stack pointer so far, and store there.
const PUSH_REACH: i64 = 512;

struct Stack {
    /// As far as it can grow.
    range: Range<u64>,
    is_main: bool,
}

/// glibc puts a thread's control block at the top of its stack. `None` for a core file.
fn stack_of(thread: &ThreadView<'_>) -> Option<Stack> {
    let (task, control) = (thread.target.live_thread()?, thread.target.registers(thread.tid).ok()?.thread_pointer());
    let mappings = procfs::mappings(task);
    if procfs::status(thread.tid, "Tgid") == Some(thread.tid.to_string()) {
        let top = mappings.iter().find(|mapping| mapping.path.as_os_str() == "[stack]")?.range.end;
        return Some(Stack { range: top.checked_sub(procfs::stack_limit(task)?)?..top, is_main: true });
    }
    if let Some(block) = Heap::open(thread.target).ok().and_then(|heap| heap.block_at(control.0).ok()?) {
        return Some(Stack { range: block.bytes(), is_main: false });
    }
    let mapping = mappings.iter().find(|mapping| mapping.range.contains(&control.0))?;
    Some(Stack { range: mapping.range.start..mapping.range.end.min(control.page().0 + page_size()), is_main: false })
}

/// For when the stack's bounds are not known. A frame pointer that was written over could make anything look so, but
/// the stack's end is unmapped too.
fn is_in_top_frame(thread: &ThreadView<'_>, bottom: Address, address: Address) -> bool {
    let top = thread.frames().next().and_then(|frame| frame.frame_address);
    top.is_some_and(|top| (bottom..top).contains(&address)) && thread.target.read(bottom, &mut [0]).is_err()
}

/// The function whose frames take most of the stack.
fn largest(thread: &ThreadView<'_>, frames: &[Frame], mut bottom: Address) -> Option<String> {
    let mut sums = HashMap::<_, (u64, u64)>::new();
    for frame in frames {
        let size = frame.frame_address?.0.saturating_sub(std::mem::replace(&mut bottom, frame.frame_address?).0);
        let sum = sums.entry(frame.info().function).or_default();
        *sum = (sum.0 + size, sum.1 + 1);
    }
    let (function, (bytes, count)) = sums.into_iter().max_by_key(|(function, sum)| (*sum, function.clone()))?;
    // The innermost frame may not be whole yet.
    let each = BinaryBytes((bytes + count / 2) / count);
    Some(match count {
        1 => format!("the frame of {function} takes {}", BinaryBytes(bytes)),
        _ if thread.is_broken() => format!("{function} has at least {count} frames of {each}"),
        _ => format!("{function} has {count} frames of {each}"),
    })
}

/// `None` unless the fault at `address` is one.
pub(super) fn stack_overflow(thread: &ThreadView<'_>, address: Address) -> Option<String> {
    let (pointer, stack) = (thread.target.registers(thread.tid).ok()?.sp(), stack_of(thread));
    // Of the calls that are inlined in one frame, the last is the function itself.
    let frames = || {
        let all: Vec<_> = thread.frames().filter(|frame| frame.frame_address.is_some()).collect();
        Vec::from_iter(all.chunk_by(|a, b| a.depth == b.depth).filter_map(|same| same.last().cloned()))
    };
    let is_past = |stack: &Stack| {
        let is_on_it = |frame: Frame| frame.frame_address.is_some_and(|top| stack.range.contains(&top.0));
        (pointer.plus(-PROBE_REACH).0..stack.range.start).contains(&address.0) && thread.frames().any(is_on_it)
    };
    let stack = stack.filter(is_past);
    let bottom = pointer.plus(-RED_ZONE).min(address).max(pointer.plus(-PUSH_REACH));
    if stack.is_none() && !is_in_top_frame(thread, bottom, address) {
        return None;
    }
    let frames = frames();
    let limit = stack.map(|Stack { range, is_main }| {
        let (whose, setting) = match is_main {
            true => ("the", "ulimit -s"),
            false if frames.iter().any(Frame::is_openmp_runtime) => ("this thread's", "OMP_STACKSIZE"),
            // The frames that would tell who started it are out of reach.
            false if thread.is_broken() && thread.has_openmp_runtime() => {
                ("this thread's", "pthread_attr_setstacksize, or for an OpenMP thread OMP_STACKSIZE,")
            }
            false => ("this thread's", "pthread_attr_setstacksize or ulimit -s"),
        };
        format!("{whose} stack has {}, which {setting} raises", BinaryBytes(range.end - range.start))
    });
    let details: Vec<_> = largest(thread, &frames, pointer).into_iter().chain(limit).collect();
    Some(["stack overflow".to_owned(), details.join("; ")][..1 + usize::from(!details.is_empty())].join(": "))
}
