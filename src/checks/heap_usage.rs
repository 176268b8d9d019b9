//! What one process has on its heap, for the `heap` command.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::inspect::{FrameInfo, Heap, InspectError};
use crate::target::Address;

/// Of one process. Smaller ones are left out.
const MAX_LINES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LineUsage {
    pub place: FrameInfo,
    pub bytes: u64,
    pub blocks: u64,
}

/// The first three count only the user's blocks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeapUsage {
    pub bytes: u64,
    pub blocks: u64,
    pub peak: u64,
    /// The largest first.
    pub lines: Vec<LineUsage>,
}

impl HeapUsage {
    pub fn of(heap: &Heap<'_>) -> Result<Self, InspectError> {
        let (mut by_site, mut by_place) = (HashMap::<u16, (u64, u64)>::new(), BTreeMap::<FrameInfo, (u64, u64)>::new());
        let add = |sum: &mut (u64, u64), (bytes, blocks)| *sum = (sum.0 + bytes, sum.1 + blocks);
        for span in heap.spans()? {
            for block in heap.blocks(&span)?.iter().filter(|block| block.is_live() && block.is_users()) {
                add(by_site.entry(block.record.site).or_default(), (block.size(), 1));
            }
        }
        by_site.into_iter().for_each(|(site, sum)| add(by_place.entry(heap.stack(site).place()).or_default(), sum));
        let mut lines =
            Vec::from_iter(by_place.into_iter().map(|(place, (bytes, blocks))| LineUsage { place, bytes, blocks }));
        lines.sort_by_key(|line| std::cmp::Reverse(line.bytes));
        let (bytes, blocks) = (lines.iter().map(|line| line.bytes).sum(), lines.iter().map(|line| line.blocks).sum());
        lines.truncate(MAX_LINES);
        Ok(Self { bytes, blocks, peak: heap.header.peak.max(bytes), lines })
    }
}

/// The block that a pointer is in or next to. It has no address, so that ranks merge.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlockInfo {
    pub size: u64,
    /// Of the pointer, from the block's start.
    pub offset: i64,
    /// `None` for a block that a library allocated for itself.
    pub allocated: Option<FrameInfo>,
    pub freed: Option<FrameInfo>,
}

impl BlockInfo {
    pub fn at(heap: &Heap<'_>, Address(address): Address) -> Result<Option<Self>, InspectError> {
        Ok(heap.block_at(address)?.map(|block| Self {
            size: block.size(),
            offset: address.wrapping_sub(block.parts.block.0) as i64,
            allocated: block.is_users().then(|| heap.stack(block.record.site).place()),
            freed: (!block.is_live()).then(|| heap.stack(block.record.freed_at).place()),
        }))
    }
}
