//! The four debug registers, each of which watches an aligned 1, 2, 4 or 8 bytes.

use std::ops::Range;

use crate::target::Address;

pub const STATUS_REGISTER: usize = 6;
pub const CONTROL_REGISTER: usize = 7;
const SLOTS: usize = 4;

/// Where PTRACE_POKEUSER finds a debug register.
pub fn user_area_offset(register: usize) -> usize {
    std::mem::offset_of!(libc::user, u_debugreg) + 8 * register
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DebugSlots(Vec<(Address, u64, Access)>);

/// What a slot traps. The processor has no way to trap reads alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Write = 0b01,
    ReadOrWrite = 0b11,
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

    pub fn addresses(&self) -> impl Iterator<Item = Address> + '_ {
        self.0.iter().map(|slot| slot.0)
    }

    /// The control register's value, with each slot enabled.
    pub fn control(&self) -> u64 {
        let bits = |(index, &(_, length, access)): (usize, &(Address, u64, Access))| {
            let size = [0b00, 0b01, 0b11, 0b10][length.trailing_zeros() as usize];
            1 << (2 * index) | (size << 2 | access as u64) << (16 + 4 * index)
        };
        self.0.iter().enumerate().map(bits).sum()
    }

    /// The ranges of the slots for `access` that the status register names.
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
        assert_eq!(slots.control() & 0xff, 0b0101_0101);
    }
}
