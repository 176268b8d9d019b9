//! The debug registers, each of which watches an aligned 1, 2, 4 or 8 bytes.

use std::ops::Range;

use super::decoded::MemoryAccess;
use crate::target::Address;

/// As many as x86-64 and most AArch64 processors have. With fewer, the kernel refuses them and pages are protected.
const SLOTS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DebugSlots(pub(super) Vec<(Address, u64, Access)>);

/// What a slot traps. x86-64 has no way to trap reads alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Write,
    ReadOrWrite,
}

impl DebugSlots {
    /// Covers `range`, or returns false and changes nothing if too few slots are left.
    pub fn add(&mut self, range: &Range<Address>) -> bool {
        self.add_for(range, Access::Write)
    }

    pub fn add_for(&mut self, range: &Range<Address>, access: Access) -> bool {
        let (mut slots, mut at) = (self.0.clone(), range.start);
        while at < range.end && slots.len() <= SLOTS {
            // Watching too much is harmless, since values are compared: take the smallest slot that ends the range.
            let word = Address(at.0 & !7);
            let wanted = (range.end.0 - at.0).min(8 - (at.0 - word.0));
            let length = [1, 2, 4, 8].into_iter().find(|length| at.0 % length + wanted <= *length).unwrap_or(8);
            let slot = (Address(at.0 - at.0 % length), length, access);
            if !slots.contains(&slot) {
                slots.push(slot);
            }
            at = at.plus(wanted as i64);
        }
        let fits = slots.len() <= SLOTS;
        if fits {
            self.0 = slots;
        }
        fits
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The slots that one of `accesses` touches, and the one nearest to `reported`, as a mask for `triggered`.
    ///
    /// It is for a processor that only reports an address, which may be any that the instruction touches.
    pub fn touched_by(&self, reported: Address, accesses: &[MemoryAccess]) -> u64 {
        let gap = |&(start, length, _): &(Address, u64, Access)| {
            reported.0.abs_diff(reported.0.clamp(start.0, start.0 + (length - 1)))
        };
        let nearest = self.0.iter().map(gap).min();
        let is_touched = |slot: &(Address, u64, Access)| {
            let overlaps =
                |it: &MemoryAccess| it.address < slot.0.plus(slot.1 as i64) && slot.0 < it.address.plus(it.size as i64);
            Some(gap(slot)) == nearest || accesses.iter().any(overlaps)
        };
        self.0.iter().enumerate().filter(|(_, slot)| is_touched(slot)).map(|(index, _)| 1 << index).sum()
    }

    /// The ranges of the slots for `access` whose bits are set in `status`.
    pub fn triggered(&self, status: u64, access: Access) -> Vec<Range<Address>> {
        let hit = self.0.iter().enumerate().filter(|(index, slot)| status & 1 << index != 0 && slot.2 == access);
        hit.map(|(_, &(start, length, _))| start..start.plus(length as i64)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unaligned_range_is_split() {
        let mut slots = DebugSlots::default();
        assert!(slots.add(&(Address(0x1006)..Address(0x100a))));
        assert_eq!(slots.0, [(Address(0x1006), 2, Access::Write), (Address(0x1008), 2, Access::Write)]);
        assert!(!slots.add(&(Address(0x2000)..Address(0x2018))));
        assert!(slots.add(&(Address(0x2001)..Address(0x2010))));
        assert_eq!(slots.0.len(), 4);
    }

    #[test]
    fn a_wide_store_touches_each_slot_under_it() {
        let mut slots = DebugSlots::default();
        assert!(slots.add(&(Address(0x1008)..Address(0x1018))) && slots.add(&(Address(0x2000)..Address(0x2004))));
        let store = MemoryAccess { address: Address(0x1000), size: 32, is_write: true, parts: [None; 2] };
        assert_eq!(slots.touched_by(Address(0x1000), &[store]), 0b011);
        assert_eq!(slots.touched_by(Address(0x1fc0), &[]), 0b100);
    }
}
