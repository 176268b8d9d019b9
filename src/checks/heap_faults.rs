//! Explains what a thread has just done to the heap: touched a protected page, freed wrongly, or computed with a mark.

use super::finding::{FindingKind, Found, Severity};
use super::heap_damage::{DamagedZone, block_words, damage_at_call, offset_words, with_history};
use crate::debuginfo::Origin;
use crate::inspect::heap_layout::{family, mark, report};
use crate::inspect::{Block, Frame, Heap, SiteStack, ThreadView};
use crate::os::page_size;
use crate::target::Address;
use crate::target::arch::{Instruction, MemoryAccess, RealOperand};

const MAX_FRAMES: usize = 200;
/// Kernels in libraries such as OpenBLAS read so far past an array on purpose, and use none of it.
const READ_AHEAD: u64 = 64;
/// A wild address that is further from every block has nothing to do with it.
const NEAR: u64 = 16 << 20;

fn stack_of(thread: &ThreadView<'_>) -> SiteStack {
    SiteStack(thread.frames().take(MAX_FRAMES).collect())
}

fn accesses(thread: &ThreadView<'_>) -> Option<Vec<MemoryAccess>> {
    let registers = thread.target.registers(thread.tid).ok()?;
    Some(Instruction::read(thread.target, registers.pc())?.memory_accesses(&*registers))
}

/// The library function that the user's line has called, if the thread is in one.
pub(super) fn library_call(thread: &ThreadView<'_>, stack: &SiteStack) -> Option<String> {
    let own = stack.own_frame().filter(|own| own.depth > 0)?;
    let imported =
        || Instruction::call_before(thread.target, own.pc)?.import(thread.target).map(crate::debuginfo::demangled);
    thread.mpi_call().map(|call| call.to_string()).or_else(imported)
}

/// Says in which library function it happened.
fn at_instruction(kind: FindingKind, message: String, thread: &ThreadView<'_>, stack: &SiteStack) -> Found {
    let call = library_call(thread, stack);
    let mut found =
        Found::new(kind, message + &call.as_ref().map(|call| format!(", in {call}")).unwrap_or_default(), stack);
    found.finding.call = call;
    found
}

/// Whether the thread is in a library without source that is neither the C library nor MPI.
fn may_read_ahead(thread: &ThreadView<'_>, stack: &SiteStack) -> bool {
    let Some(top) = stack.0.first().filter(|top| top.source.is_none() && !top.is_mpi()) else {
        return false;
    };
    top.mapped.as_ref() != thread.target.modules().libc() && stack.own_frame().is_some_and(|own| own.depth > 0)
}

fn kind_of_access(block: &Block, address: u64) -> FindingKind {
    match address < block.parts.block.0 {
        _ if !block.is_live() => FindingKind::UseAfterFree,
        true => FindingKind::Underflow,
        false => FindingKind::Overflow,
    }
}

/// `None` unless it is the checker that has made `address` fault. For a write, also gives the zone that it may change.
pub fn guard_fault(heap: &Heap<'_>, thread: &ThreadView<'_>, address: u64) -> Option<(Found, Option<DamagedZone>)> {
    let own = heap.block_at(address).ok()?.filter(|block| block.protects(address))?;
    // A thread whose stack is a block has overflowed that.
    let registers = thread.target.registers(thread.tid).ok()?;
    let stack_block = heap.block_at(registers.thread_pointer().0).ok().flatten();
    if stack_block.is_some_and(|it| address < it.parts.block.0 && address.abs_diff(registers.sp().0) < 2 * page_size())
    {
        return None;
    }
    // A guard page lies between two blocks.
    let page = Address(address).page().0;
    let neighbours = [page.wrapping_sub(1), page + page_size()].map(|next| heap.block_at(next).ok().flatten());
    let is_in_guard = !(own.parts.open.0..own.parts.open.1).contains(&address);
    let others = neighbours.into_iter().flatten().filter(|block| is_in_guard && block.is_live());
    let block = [own].into_iter().chain(others).min_by_key(|block| block.distance(address))?;

    let is_it = |access: &MemoryAccess| address.wrapping_sub(access.address.0) < access.size.max(1);
    let (all, stack) = (accesses(thread).unwrap_or_default(), stack_of(thread));
    // One whose size is not known may reach far from its address.
    let access = all.iter().copied().find(|access| is_it(access) || all.len() == 1 && access.size == 0);
    let top = stack.0.first().and_then(|top| top.mapped);
    // A library may use any width of instruction, which says nothing to the user.
    let exact = access.filter(|it| it.size > 0 && top.is_some_and(|top| top.file.origin == Origin::User));
    let verb = access.map_or("accessed", |access| if access.is_write { "wrote" } else { "read" });
    let message = match exact {
        Some(MemoryAccess { size: 1, .. }) => format!("{verb} 1 byte {}", offset_words(&block, address)),
        Some(access) => format!("{verb} {} bytes {}", access.size, offset_words(&block, access.address.0)),
        None => format!("{verb} {}", offset_words(&block, address)),
    };
    let kind = kind_of_access(&block, address);
    let mut found = with_history(at_instruction(kind, message, thread, &stack), heap, &block);
    found.finding.bytes = exact.map(|access| access.size);
    if verb == "read" && block.is_live() && block.distance(address) <= READ_AHEAD && may_read_ahead(thread, &stack) {
        found.finding.severity = Severity::Warning;
    }
    Some((found, (verb != "read").then(|| DamagedZone::new(&block, kind))))
}

/// For a copy between ranks that the kernel has cut short at `address`: `None` unless the checker protects that. `thread`
/// is the one that is in MPI, if any is.
pub fn cut_copy(heap: &Heap<'_>, thread: Option<&ThreadView<'_>>, address: u64, is_write: bool) -> Option<Found> {
    let block = heap.block_at(address).ok()?.filter(|block| block.protects(address))?;
    let (kind, verb) = (kind_of_access(&block, address), if is_write { "wrote" } else { "read" });
    let message = format!("{verb} {}", offset_words(&block, address));
    Some(match thread {
        Some(thread) => with_history(at_instruction(kind, message, thread, &stack_of(thread)), heap, &block),
        None => {
            let found =
                Found::new(kind, message + " that was allocated here, for a message", &heap.stack(block.record.site));
            if block.is_live() { found } else { found.relate("it was freed here", &heap.stack(block.record.freed_at)) }
        }
    })
}

fn allocator_name(family: u8) -> &'static str {
    ["malloc", "new", "new[]", "MPI_Alloc_mem"].get(usize::from(family)).unwrap_or(&"malloc")
}

fn deallocator_name(family: u8) -> &'static str {
    ["free", "delete", "delete[]", "MPI_Free_mem"].get(usize::from(family)).unwrap_or(&"realloc")
}

/// A library with a private copy of the C++ run-time calls `malloc` and `free` for its `new` and `delete`. One with no
/// symbols may be such a library.
fn may_hide_operators(frame: Option<&Frame>) -> bool {
    let Some(mapped) = frame.and_then(|frame| frame.mapped) else { return true };
    let has_operators = ["_Znwm", "_ZdlPv", "_ZdlPvm"].iter().any(|name| mapped.symbol(name).is_some());
    has_operators || mapped.file.origin != Origin::User || frame.and_then(Frame::symbol).is_none()
}

fn mismatch(heap: &Heap<'_>, block: &Block, freeing: u8, stack: &SiteStack) -> Option<Found> {
    let allocating = heap.stack(block.record.site);
    let caller = stack.0.iter().find(|frame| !frame.is_heap_checker());
    // Under `RTLD_DEEPBIND` that is the run-time's own, which jumps to `free`.
    let imported = || Instruction::call_before(heap.target, caller?.pc)?.import(heap.target);
    let has_called_delete = || imported().is_some_and(|name| name.starts_with("_Zd"));
    let is_operator = |family| matches!(family, family::NEW | family::NEW_ARRAY);
    let is_unsure = match (block.family(), freeing) {
        (family::MALLOC, other) if is_operator(other) => may_hide_operators(allocating.0.first()),
        (other, family::MALLOC) if is_operator(other) => may_hide_operators(caller) || has_called_delete(),
        _ => false,
    };
    let [made, used, right] =
        [allocator_name(block.family()), deallocator_name(freeing), deallocator_name(block.family())];
    let message = format!("gave {used} {} from {made}, which needs {right}", block_words(block));
    (!is_unsure).then(|| Found::new(FindingKind::MismatchedFree, message, stack))
}

/// What the checker has passed to `hpd_heap_report`. Damage comes with its zone.
pub fn bad_call(heap: &Heap<'_>, thread: &ThreadView<'_>, arguments: [u64; 3]) -> Vec<(Option<DamagedZone>, Found)> {
    let ([what, address, family], stack) = (arguments, stack_of(thread));
    let (block, call) = (heap.block_at(address).ok().flatten(), deallocator_name(family as u8));
    let invalid = |what: String| Found::new(FindingKind::InvalidFree, format!("gave {call} {what}"), &stack);
    let found = match (what as usize, &block) {
        (report::RED_ZONE | report::WRITTEN_AFTER_FREE, Some(block)) => {
            return damage_at_call(heap, block, &stack, call).into_iter().map(|(zone, it)| (Some(zone), it)).collect();
        }
        (report::MISMATCH, Some(block)) => mismatch(heap, block, family as u8, &stack),
        (report::BAD_FREE, Some(block)) if block.parts.block.0 == address => {
            Some(Found::new(FindingKind::DoubleFree, format!("gave {call} {}", block_words(block)), &stack))
        }
        // `new[]` keeps the number of objects in front of them.
        (report::BAD_FREE, Some(block))
            if block.is_live()
                && block.family() == family::NEW_ARRAY
                && family as u8 != family::NEW_ARRAY
                && [8, 16].contains(&address.wrapping_sub(block.parts.block.0)) =>
        {
            mismatch(heap, block, family as u8, &stack)
        }
        (report::BAD_FREE, Some(block)) => Some(invalid(format!("an address {}", offset_words(block, address)))),
        (report::BAD_FREE, None) => Some(invalid(describe_foreign(thread, Address(address)))),
        _ => None,
    };
    let finish = |mut found: Found| {
        found.finding.call = Some(call.to_owned());
        (None, block.iter().fold(found, |found, block| with_history(found, heap, block)))
    };
    found.map(finish).into_iter().collect()
}

fn describe_foreign(thread: &ThreadView<'_>, address: Address) -> String {
    let frames = || thread.frames().take(MAX_FRAMES);
    let bottom = frames().next().and_then(|frame| frame.frame_address);
    let holder = frames().find(|frame| frame.frame_address > Some(address)).filter(|_| bottom <= Some(address));
    match (holder, thread.target.modules().name_of(address), marked_pointer(address.0)) {
        (Some(frame), ..) => format!("an address on the stack, in the frame of {}", frame.info().function),
        (_, Some(name), _) => format!("the address of {name}, which is not on the heap"),
        (.., Some(what)) => what.to_owned(),
        _ => format!("{address}, which is no heap block"),
    }
}

fn marked_pointer(value: u64) -> Option<&'static str> {
    // Some arithmetic may have been done on it.
    let is = |mark: u64| value >> 32 == mark >> 32;
    if value >> 48 == mark::UNSET >> 48 || value >> 48 == (mark::UNSET & 0xffff_ffff) >> 16 {
        Some("a pointer that was never set")
    } else if is(mark::FREED) {
        Some("a pointer that was read from a freed block")
    } else {
        (is(mark::BEFORE) || is(mark::AFTER)).then_some("a pointer that was read from outside a block")
    }
}

/// What the heap has to say about a fault at `address`, or at one that the processor did not tell.
pub fn explain_address(thread: &ThreadView<'_>, address: Option<u64>) -> Option<String> {
    let heap = Heap::open(thread.target).ok()?;
    let Some(address) = address.filter(|&address| marked_pointer(address).is_none()) else {
        let parts = accesses(thread).into_iter().flatten().flat_map(|access| access.parts);
        let mut parts = parts.chain([address]).flatten();
        return parts.find_map(marked_pointer).map(|what| format!("it followed {what}"));
    };
    let inside = heap.block_at(address).ok()?.filter(|block| block.bytes().contains(&address));
    let Some(block) = inside.or_else(|| heap.nearest(address, NEAR).ok()?) else {
        return Some(format!("address {address:#x}, which is near no heap block"));
    };
    let line = heap.stack(block.record.site).place().line.map(|line| format!(" from {line}")).unwrap_or_default();
    Some(format!("address {address:#x}, {}{line}", offset_words(&block, address)))
}

/// Only a `double` has room to tell whose mark it is. A lane may be past the end on purpose.
fn meaning(heap: &Heap<'_>, operand: &RealOperand) -> Option<(FindingKind, Option<u16>)> {
    let width = if operand.is_double { u64::MAX } else { 0xffff_ffff };
    let is_half = |mark: u64| operand.bits & 0xffff_0000 == mark >> 32 & 0xffff_0000;
    if operand.bits & mark::UNSET_MASK & width == mark::UNSET & width || !operand.is_double && is_half(mark::UNSET) {
        let site = operand.bits as u16;
        let is_own = operand.is_double && operand.bits == mark::unset(heap.header.process as u16, site);
        return Some((FindingKind::UnsetValue, is_own.then_some(site)));
    }
    let marks = [
        (mark::AFTER, FindingKind::Overflow),
        (mark::BEFORE, FindingKind::Underflow),
        (mark::FREED, FindingKind::UseAfterFree),
    ];
    marks.into_iter().find(|(mark, _)| !operand.is_lane && operand.bits == mark & width).map(|(_, kind)| (kind, None))
}

/// For a thread whose instruction has raised an invalid operation: `None` unless an operand is one of the marks.
pub fn marked_operand(heap: &Heap<'_>, thread: &ThreadView<'_>) -> Option<Found> {
    let (target, registers) = (thread.target, thread.target.registers(thread.tid).ok()?);
    let instruction = Instruction::read(target, registers.pc())?;
    let operands = instruction.real_operands(&*registers, &target.extended_registers(thread.tid)?, target);
    let (operand, (kind, site)) = operands.iter().find_map(|operand| Some((operand, meaning(heap, operand)?)))?;
    // The mark may have been copied to where it is now.
    let is_source = |(block, address): &(Block, u64)| match kind {
        FindingKind::UnsetValue => block.is_live() && site.is_none_or(|site| site == block.record.site),
        _ => kind_of_access(block, *address) == kind && (!block.is_live() || !block.bytes().contains(address)),
    };
    let source = operand.address.and_then(|Address(at)| Some((heap.block_at(at).ok()??, at))).filter(is_source);
    let (stack, size) = (stack_of(thread), if operand.is_double { 8 } else { 4 });
    let message = match (kind, &source) {
        (FindingKind::UnsetValue, _) => "computed with a real that nothing has set".to_owned(),
        (_, Some((block, address))) => format!("read {size} bytes {}", offset_words(block, *address)),
        (FindingKind::Overflow, _) => "computed with a real that was read from past the end of a block".to_owned(),
        (FindingKind::Underflow, _) => "computed with a real that was read from before the start of a block".to_owned(),
        _ => "computed with a real that was read from a freed block".to_owned(),
    };
    let mut found = at_instruction(kind, message, thread, &stack);
    found.finding.bytes = Some(size);
    if kind != FindingKind::UseAfterFree && may_read_ahead(thread, &stack) {
        found.finding.severity = Severity::Warning;
    }
    Some(match (site, source) {
        (Some(site), _) => found.relate("its block was allocated here", &heap.stack(site)),
        (None, Some((block, _))) if kind != FindingKind::UnsetValue => with_history(found, heap, &block),
        _ => found,
    })
}
