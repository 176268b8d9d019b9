//! Chooses the memory that goes into a core file.

use std::ops::Range;

use crate::debuginfo::Origin;
use crate::os::page_size;
use crate::target::arch::RED_ZONE;
use crate::target::procfs::Mapping;
use crate::target::{Address, Mapped, Pid, Target, Tid};

/// A stack pointer may also lie in a heap, as a coroutine's does.
const MAX_THREAD_STACK: u64 = 256 << 20;
/// The loader's own tables lie in anonymous mappings that are no larger.
const SMALL_MAPPING: u64 = 64 << 10;
const MAX_LIBRARIES: usize = 4096;

pub(super) struct Piece {
    pub range: Range<u64>,
    pub protection: i32,
    /// Known to be all zeros.
    pub is_untouched: bool,
}

fn around(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length)
}

/// The loader's list of libraries, by which gdb finds them. Each entry has its name second and the next fourth.
fn link_map(target: &dyn Target) -> Vec<Range<u64>> {
    let word = |address: u64, index: i64| target.read_word(Address(address).plus(8 * index)).ok().filter(|&it| it != 0);
    let first = target.modules().named("ld-").and_then(|loader| word(loader.symbol("_r_debug")?.0, 1));
    let entries = std::iter::successors(first, |&entry| word(entry, 3)).take(MAX_LIBRARIES);
    entries.flat_map(|entry| [Some(entry), word(entry, 1)]).flatten().map(|start| around(start, 1536)).collect()
}

fn thread_memory(target: &dyn Target, pid: Pid, tids: &[Tid], mappings: &[Mapping]) -> Vec<Range<u64>> {
    let sizes = target.modules().0.iter().filter_map(|mapped| mapped.file.module()?.tls_size());
    let (users, largest) = sizes.fold((0, 0), |(count, largest), size| (count + 1, size.max(largest)));
    let mut wanted = Vec::new();
    for (tid, registers) in tids.iter().filter_map(|&tid| Some((tid, target.registers(tid).ok()?))) {
        let (top, control) = (registers.sp().plus(-RED_ZONE).0, registers.thread_pointer());
        let holding = |address: Address| mappings.iter().map(|it| it.range.clone()).find(|it| it.contains(&address.0));
        // Any thread's stack but the first ends at its control block. The kernel may have merged a heap onto that.
        let own_stack = holding(control).filter(|_| tid != pid.main_thread()).map(|mapping| mapping.start..control.0);
        match own_stack {
            Some(stack) if stack.contains(&top) => wanted.push(top..stack.end),
            // A signal handler may have a stack of its own.
            _ => {
                wanted.extend(holding(registers.sp()).map(|it| top..it.end.min(top.saturating_add(MAX_THREAD_STACK))));
                wanted.extend(own_stack.filter(|stack| stack.end - stack.start <= MAX_THREAD_STACK));
            }
        }
        let own_data = registers.thread_data();
        wanted.push(own_data.start.0..own_data.end.0);
        wanted.extend(target.abi().tls_vector(target, &*registers));
        let blocks = (1..=users).filter_map(|id| target.abi().tls_block(target, &*registers, id).ok()?);
        wanted.extend(blocks.map(|block| around(block.0, largest)));
    }
    wanted
}

/// The run-time libraries' own variables are of little use without their debug information, and MPI's are large.
fn globals(mapped: &Mapped) -> Option<Range<u64>> {
    let is_needed = mapped.file.origin == Origin::User
        || ["libc.so", "libc-2.", "ld-"].iter().any(|it| mapped.file.name.starts_with(it));
    Some(around(mapped.start.0, mapped.file.module().filter(|_| is_needed)?.span()))
}

/// Whole pages, in order and not overlapping.
fn tidied(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    let mut tidy: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        let (start, end) = (Address(range.start).page().0, Address(range.end.saturating_add(page_size() - 1)).page().0);
        match tidy.last_mut().filter(|last| last.end >= start) {
            Some(last) => last.end = last.end.max(end),
            None => tidy.push(start..end),
        }
    }
    tidy
}

/// What to save, and the mappings of which only a full core would have all.
pub(super) fn select(
    target: &dyn Target,
    pid: Pid,
    tids: &[Tid],
    mappings: &[Mapping],
    extra: &[Range<u64>],
    is_full: bool,
) -> (Vec<Piece>, Vec<Range<u64>>) {
    let modules = target.modules();
    let mut wanted = [extra.to_vec(), link_map(target), thread_memory(target, pid, tids, mappings)].concat();
    wanted.extend(modules.0.iter().filter_map(globals));
    let (wanted, mut pieces, mut left_out) = (tidied(wanted), Vec::new(), Vec::new());
    for mapping in mappings.iter().filter(|mapping| mapping.protection != 0 && !mapping.is_undumpable) {
        let (all, is_anonymous) = (mapping.range.clone(), mapping.inode == 0);
        let module = modules.at(Address(all.start)).filter(|_| !is_anonymous);
        let ranges = match module {
            // Its file has the rest. The first page holds the build id.
            Some(mapped)
                if mapping.protection & libc::PROT_WRITE == 0 && !mapping.is_changed
                    || mapping.protection & libc::PROT_EXEC != 0 =>
            {
                Vec::from_iter((mapped.start.0 == all.start).then(|| around(all.start, page_size())))
            }
            Some(mapped) if mapped.file.origin != Origin::Mpi || all.end - all.start <= SMALL_MAPPING => vec![all],
            _ if is_full || mapping.path.as_os_str() == "[stack]" => vec![all],
            _ if is_anonymous && all.end - all.start <= SMALL_MAPPING => vec![all],
            _ => {
                left_out.push(all.clone());
                let parts = wanted.iter().map(|range| range.start.max(all.start)..range.end.min(all.end));
                parts.filter(|part| !part.is_empty()).collect()
            }
        };
        let is_untouched = !mapping.is_changed && mapping.path.as_os_str().is_empty();
        pieces.extend(ranges.into_iter().map(|range| Piece { range, protection: mapping.protection, is_untouched }));
    }
    (pieces, left_out)
}
