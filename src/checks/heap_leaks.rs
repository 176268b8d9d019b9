//! Finds the user's blocks that nothing points to.
//!
//! Any aligned word that points into a block's slot counts, so a pointer that is a little off, as for indices from 1,
//! keeps its block. Small ranges are scanned first, and the scan ends once every block is reached. So the large arrays of
//! a program with no leak are seldom read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use super::finding::{FindingKind, Found};
use crate::debuginfo::{Language, Origin, SourceFrame};
use crate::inspect::heap_layout::{GRANULE, LIBRARY_SITE, Slot, Span, kind, state};
use crate::inspect::{Frame, Heap, InspectError, StopPosition, ThreadView};
use crate::target::arch::{RED_ZONE, SMALLEST_PAGE};
use crate::target::{Address, TargetError, Tid, procfs};

type Result<T> = std::result::Result<T, InspectError>;

const CHUNK: u64 = 1 << 20;
/// Spans of small blocks are read whole, up to so many. Blocks in further ones are read one by one.
const MAX_CACHED_SPANS: usize = 256;
/// In a larger range, the kernel is asked which pages have ever been touched.
const SPARSE: u64 = 16 << 20;

struct Marker<'a> {
    heap: &'a Heap<'a>,
    tid: Tid,
    /// By address. The record of a block that has been reached is changed to `EMPTY`.
    spans: Vec<(Span, Vec<Slot>)>,
    unreached: u64,
    /// Blocks in packed spans that are still to be scanned: the span's index, and the block's start and end.
    small: Vec<(usize, u64, u64)>,
    /// Everything else, by its size.
    ranges: BinaryHeap<Reverse<(u64, u64)>>,
    cache: HashMap<usize, Vec<u64>>,
}

fn is_users(record: &Slot) -> bool {
    record.state == state::LIVE && record.site != LIBRARY_SITE
}

/// All the addresses that a span takes.
fn extent(span: &Span) -> (u64, u64) {
    let start = span.start / GRANULE * GRANULE;
    (start, start.saturating_add(span.slot_size.div_ceil(GRANULE).saturating_mul(GRANULE)))
}

impl Marker<'_> {
    fn add_range(&mut self, start: u64, end: u64) {
        if start < end {
            self.ranges.push(Reverse((end - start, start)));
        }
    }

    fn mark(&mut self, words: &[u64]) {
        let Some((first, last)) = self.spans.first().zip(self.spans.last()) else { return };
        let all = first.0.start..extent(&last.0).1;
        for &word in words.iter().filter(|word| all.contains(word)) {
            let number = self.spans.partition_point(|(span, _)| span.start <= word) - 1;
            let (span, records) = &mut self.spans[number];
            let index = ((word - span.start) / span.slot_size.max(1)) as usize;
            let Some(record) = records.get_mut(index).filter(|record| record.state == state::LIVE) else { continue };
            self.unreached -= u64::from(is_users(record));
            let block = self.heap.block(span, index, *record);
            record.state = state::EMPTY;
            match block.map(|block| block.parts.block) {
                Some((start, end)) if span.kind == kind::PACKED => self.small.push((number, start, end)),
                Some((start, end)) => self.add_range(start, end),
                None => {}
            }
        }
    }

    /// `None` if the program could not read it either.
    fn read(&self, start: u64, end: u64) -> Result<Option<Vec<u64>>> {
        let mut words = vec![0; (end.saturating_sub(start) / 8) as usize];
        match self.heap.target.read(Address(start), bytemuck::cast_slice_mut(&mut words)) {
            Err(TargetError::Unreadable(_)) => Ok(None),
            other => Ok(other.map(|()| Some(words))?),
        }
    }

    fn scan_range(&mut self, start: u64, end: u64) -> Result<()> {
        let parts = (end - start > SPARSE).then(|| procfs::touched_parts(self.tid, start..end)).flatten();
        for part in parts.unwrap_or_else(|| Vec::from_iter(Some(start..end))) {
            for from in part.clone().step_by(CHUNK as usize) {
                let to = part.end.min(from + CHUNK);
                if self.unreached == 0 {
                    return Ok(());
                } else if let Some(words) = self.read(from, to)? {
                    self.mark(&words);
                    continue;
                }
                for page in from / SMALLEST_PAGE..to.div_ceil(SMALLEST_PAGE) {
                    let words = self.read(from.max(page * SMALLEST_PAGE), to.min((page + 1) * SMALLEST_PAGE))?;
                    self.mark(&words.unwrap_or_default());
                }
            }
        }
        Ok(())
    }

    fn scan_small(&mut self, number: usize, start: u64, end: u64) -> Result<()> {
        let span = self.spans[number].0;
        let words = match self.cache.remove(&number) {
            None if self.cache.len() < MAX_CACHED_SPANS => {
                self.read(span.start, span.start + span.slot_size * u64::from(span.used))?
            }
            cached => cached,
        };
        let Some(words) = words else { return self.scan_range(start, end) };
        let [from, to] = [start, end].map(|address| ((address - span.start) / 8) as usize);
        self.mark(words.get(from..to).unwrap_or_default());
        self.cache.insert(number, words);
        Ok(())
    }

    fn scan(&mut self) -> Result<()> {
        while self.unreached > 0 {
            if let Some((number, start, end)) = self.small.pop() {
                self.scan_small(number, start, end)?;
            } else if let Some(Reverse((size, start))) = self.ranges.pop() {
                self.scan_range(start, start + size)?;
            } else {
                break;
            }
        }
        Ok(())
    }

    /// The threads' registers, and all writable memory but the checker's own and shared files.
    fn add_roots(&mut self, mappings: &[procfs::Mapping], entering: Option<Tid>) {
        let (target, mut bottoms) = (self.heap.target, Vec::new());
        for tid in target.threads() {
            let Ok(registers) = target.registers(tid) else { continue };
            if entering == Some(tid)
                && let Some(kept) = ThreadView::new(target, tid, StopPosition::default()).callers_registers()
            {
                self.mark(&Vec::from_iter(kept.iter().map(|(_, value)| value)));
                bottoms.push(kept.sp().unwrap_or(registers.sp().0));
                continue;
            }
            bottoms.push(registers.sp().plus(-RED_ZONE).0);
            self.mark(registers.stored());
            let vectors = target.extended_registers(tid).map(|it| it.only_vectors().stored().to_vec());
            let vectors =
                vectors.or_else(|| Some(target.float_registers(tid).ok()?.stored().to_vec())).unwrap_or_default();
            self.mark(&Vec::from_iter(vectors.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))));
        }
        let checker = target.modules().heap_checker();
        let checker = checker.and_then(|it| Some((it.start.0, it.start.0.checked_add(it.file.module()?.span())?)));
        let mut own: Vec<_> = self.spans.iter().map(|(span, _)| extent(span)).chain(checker).collect();
        own.sort();
        for mapping in mappings.iter().filter(|mapping| mapping.protection & libc::PROT_WRITE != 0) {
            let (mut start, end) = (mapping.range.start, mapping.range.end);
            if mapping.inode != 0 && target.modules().at(Address(start)).is_none() {
                continue;
            }
            if mapping.path.as_os_str() == "[stack]" {
                start = bottoms.iter().copied().filter(|bottom| mapping.range.contains(bottom)).min().unwrap_or(start);
            }
            for &(from, to) in own[own.partition_point(|it| it.1 <= start)..].iter().take_while(|it| it.0 < end) {
                self.add_range(start, from);
                start = to.next_multiple_of(8);
            }
            self.add_range(start, end);
        }
    }
}

/// One finding for each allocating stack. The process must stand still.
///
/// `entering` is a thread in a call that takes no block. Only what its caller keeps counts, and no leftover in a register.
pub fn leaks(heap: &Heap<'_>, entering: Option<Tid>) -> Result<Vec<Found>> {
    let Some(tid) = heap.target.live_thread() else {
        return Err("a search for leaks needs a live process".to_owned().into());
    };
    let with_records = |span: Span| Ok((span, heap.records(&span)?));
    let spans: Vec<_> = heap.spans()?.into_iter().map(with_records).collect::<Result<_>>()?;
    let unreached = spans.iter().flat_map(|(_, records)| records).filter(|record| is_users(record)).count() as u64;
    let (small, ranges, cache) = Default::default();
    let mut marker = Marker { heap, tid, spans, unreached, small, ranges, cache };
    marker.add_roots(&procfs::mappings(tid), entering);
    marker.scan()?;
    // A library may keep a block in ways that no scan can see, and the user's pointer in it.
    let of_libraries = marker.spans.iter().flat_map(|(span, records)| {
        let live = (0..).zip(records).filter(|(_, record)| record.state == state::LIVE && !is_users(record));
        live.map(|(index, _)| span.start + index * span.slot_size)
    });
    marker.mark(&Vec::from_iter(of_libraries));
    marker.scan()?;
    let mut by_site = BTreeMap::<u16, (u64, u64)>::new();
    for (span, records) in &marker.spans {
        let lost = records.iter().enumerate().filter(|(_, record)| is_users(record));
        for block in lost.filter_map(|(index, record)| heap.block(span, index, *record)) {
            let (bytes, count) = by_site.entry(block.record.site).or_default();
            (*bytes, *count) = (*bytes + block.size(), *count + 1);
        }
    }
    let leak = |(site, (bytes, count))| {
        let stack = heap.stack(site);
        // An installed interpreter or tool is not the user's code.
        let own = stack.own_frame()?;
        (own.is_own() || !own.mapped?.file.path.starts_with("/usr")).then_some(())?;
        // What Python and its packages lose is theirs, though a line of the script's has called them.
        let is_users = |frame: &Frame| {
            frame.mapped.is_some_and(|it| it.file.origin == Origin::User || it.file.name.starts_with("libffi"))
        };
        (own.python.is_none() || stack.0.iter().any(is_users)).then_some(())?;
        // A Fortran main program's arrays last until the end, though an optimiser may drop their descriptors.
        let is_saved = |source: &SourceFrame| {
            source.language() == Language::Fortran && source.function.is_main && source.routine == 0
        };
        (count > 1 || !own.source.as_ref().is_some_and(is_saved)).then_some(())?;
        let mut found =
            Found::new(FindingKind::MemoryLeak, "lost every pointer to memory from this line".to_owned(), &stack);
        (found.finding.bytes, found.finding.count) = (Some(bytes), count);
        Some(found)
    };
    let mut all: Vec<_> = by_site.into_iter().filter_map(leak).collect();
    all.sort_by_key(|found| Reverse(found.finding.bytes));
    Ok(all)
}
