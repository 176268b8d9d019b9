//! Finds the writes that no guard page caught, by the marks that they changed.

use super::finding::{FindingKind, Found};
use crate::inspect::heap_layout::{kind, mark, state};
use crate::inspect::{Block, Heap, InspectError, SiteStack};
use crate::target::Address;

type Result<T> = std::result::Result<T, InspectError>;

/// One side of one block, or for a freed block its inside. Damage there is told once, however often it is seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DamagedZone {
    start: u64,
    site: u16,
    kind: FindingKind,
}

impl DamagedZone {
    pub fn new(block: &Block, kind: FindingKind) -> Self {
        Self { start: block.parts.block.0, site: block.record.site, kind }
    }
}

/// `a block of 800 bytes`.
pub(super) fn block_words(block: &Block) -> String {
    let (size, state) = (block.size(), if block.is_live() { "" } else { "freed " });
    format!("a {state}block of {size} byte{}", if size == 1 { "" } else { "s" })
}

/// `at offset 800 of a block of 800 bytes`.
pub(super) fn offset_words(block: &Block, address: u64) -> String {
    format!("at offset {} of {}", address.wrapping_sub(block.parts.block.0) as i64, block_words(block))
}

/// Adds the lines that allocated the block, and that freed it.
pub(super) fn with_history(found: Found, heap: &Heap<'_>, block: &Block) -> Found {
    let found = found.relate("the block was allocated here", &heap.stack(block.record.site));
    if block.is_live() { found } else { found.relate("it was freed here", &heap.stack(block.record.freed_at)) }
}

/// Some of a process's memory, and where it starts.
struct Copied(u64, Vec<u8>);

impl Copied {
    fn read(heap: &Heap<'_>, (start, end): (u64, u64)) -> Result<Self> {
        let mut bytes = vec![0; (end - start) as usize];
        heap.target.read(Address(start), &mut bytes)?;
        Ok(Self(start, bytes))
    }

    /// The first and the last byte of the range that are not the mark's.
    fn changes(&self, (start, end): (u64, u64), mark: u64) -> Option<(u64, u64)> {
        let bytes = self.1.get(start.checked_sub(self.0)? as usize..(end - self.0) as usize)?;
        let is_changed = |&(index, &byte): &(usize, &u8)| byte != mark.to_le_bytes()[(start as usize + index) % 8];
        let mut changed = bytes.iter().enumerate().filter(is_changed).map(|(index, _)| start + index as u64);
        let first = changed.next()?;
        Some((first, changed.next_back().unwrap_or(first)))
    }
}

/// The marked parts of a slot, each with what a change to it means.
fn marked_parts(block: &Block) -> impl Iterator<Item = (FindingKind, (u64, u64), u64)> {
    let (has_zones, parts) = (block.is_live() && block.is_users(), block.parts);
    let all = [
        has_zones.then(|| (FindingKind::Overflow, parts.zone_after(), mark::AFTER)),
        has_zones.then(|| (FindingKind::Underflow, parts.zone_before(), mark::BEFORE)),
        (block.record.state == state::POISONED && block.span.kind == kind::PACKED).then_some((
            FindingKind::UseAfterFree,
            parts.poisoned(),
            mark::FREED,
        )),
    ];
    all.into_iter().flatten()
}

/// An overrun that is long enough reaches the next slots, whose blocks are not to blame. Returns the block that is.
fn overrun_into(heap: &Heap<'_>, block: &Block) -> Option<Block> {
    const MOST_SLOTS: usize = 4096;
    let previous = |block: &Block| heap.block_at(block.slot_start.checked_sub(1)?).ok().flatten();
    let is_changed = |block: &Block, at: u64| {
        let mut parts = marked_parts(block).filter(|(_, (start, end), _)| (*start..*end).contains(&at));
        parts.any(|(_, _, mark)| {
            Copied::read(heap, (at, at + 8)).is_ok_and(|it| it.changes((at, at + 8), mark).is_some())
        })
    };
    let is_entered = |block: &Block| block.span.kind == kind::PACKED && is_changed(block, block.slot_start);
    let last_mark = |block: &Block| if block.is_live() { block.parts.zone_after() } else { block.parts.poisoned() }.1;
    let is_left =
        |block: &Block| block.span.kind == kind::PACKED && is_changed(block, last_mark(block).saturating_sub(8));
    let chain =
        std::iter::successors(Some(*block), |block| previous(block).filter(|it| is_entered(block) && is_left(it)));
    chain.take(MOST_SLOTS).skip(1).last().filter(|first| first.is_live())
}

/// `at` is where the damage was noticed, and `when` says what happened there. `memory` may hold the slot.
fn damage(
    heap: &Heap<'_>,
    block: &Block,
    memory: Option<&Copied>,
    at: Option<(&SiteStack, &str)>,
) -> Result<Vec<(DamagedZone, Found)>> {
    let mut all = Vec::new();
    for (kind, range, mark) in marked_parts(block) {
        let changes = match memory {
            Some(memory) => memory.changes(range, mark),
            None => Copied::read(heap, range)?.changes(range, mark),
        };
        let Some((first, last)) = changes else { continue };
        if all.is_empty()
            && let Some(culprit) = overrun_into(heap, block)
        {
            // A scan comes to that block by itself.
            return if memory.is_some() { Ok(all) } else { damage(heap, &culprit, None, None) };
        }
        let offset = offset_words(block, if kind == FindingKind::Underflow { last } else { first });
        let found = match at {
            _ if !block.is_live() => {
                let message = format!("wrote {offset}, some time after it was freed here");
                Found::new(kind, message, &heap.stack(block.record.freed_at))
                    .relate("the block was allocated here", &heap.stack(block.record.site))
            }
            Some((stack, when)) => {
                with_history(Found::new(kind, format!("wrote {offset}, some time before {when}"), stack), heap, block)
            }
            None => Found::new(kind, format!("wrote {offset} that was allocated here"), &heap.stack(block.record.site)),
        };
        all.push((DamagedZone::new(block, kind), found));
    }
    Ok(all)
}

/// For a block that the checker has found damaged as it freed or reused it.
pub(super) fn damage_at_call(
    heap: &Heap<'_>,
    block: &Block,
    stack: &SiteStack,
    call: &str,
) -> Vec<(DamagedZone, Found)> {
    damage(heap, block, None, Some((stack, &format!("this {call}")))).unwrap_or_default()
}

/// Looks at every block. The process must stand still.
pub fn damaged_blocks(heap: &Heap<'_>) -> Result<Vec<(DamagedZone, Found)>> {
    const MOST: usize = 10_000;
    let mut all = Vec::new();
    for span in heap.spans()? {
        let blocks: Vec<_> = heap.blocks(&span)?.into_iter().filter(|it| marked_parts(it).next().is_some()).collect();
        let whole = blocks.last().filter(|_| span.kind == kind::PACKED).map(|last| (span.start, last.parts.open.1));
        let memory = whole.map(|range| Copied::read(heap, range)).transpose()?;
        for block in &blocks {
            if all.len() < MOST {
                all.extend(damage(heap, block, memory.as_ref(), None)?);
            }
        }
    }
    Ok(all)
}
