//! A hash table of plain values, in memory that the agent can walk.

use core::marker::PhantomData;

use crate::layout::{Slot, Table};
use crate::system;

const FIRST_CAPACITY: u32 = 32;

pub const EMPTY: Table = Table { slots: 0, capacity: 0, length: 0 };

/// Spreads two numbers over a key that is never 0, nor the world's id.
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b ^ 0xd1b5_4a32_d192_ed03);
    (product as u64 ^ (product >> 64) as u64) | 2
}

pub fn digest(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |digest, &byte| mix(digest, byte.into()))
}

/// A table seen as holding `V`, for which all zeros must be a value. Keys are never 0.
pub struct Map<'a, V>(&'a mut Table, PhantomData<V>);

impl<'a, V: Copy> Map<'a, V> {
    /// # Safety
    /// `table` is empty, or has only ever been seen as holding `V`.
    pub unsafe fn of(table: &'a mut Table) -> Self {
        Self(table, PhantomData)
    }

    /// Any number will do, if the table has slots.
    fn slot(&self, index: usize) -> *mut Slot<V> {
        (self.0.slots as *mut Slot<V>).wrapping_add(index & (self.0.capacity as usize - 1))
    }

    fn key_at(&self, index: usize) -> u64 {
        // SAFETY: the slot is inside the table.
        unsafe { (*self.slot(index)).key }
    }

    fn home(&self, key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.0.capacity.trailing_zeros())) as usize
    }

    /// Where the key is, or else where it belongs. At least half of the slots are free.
    fn search(&self, key: u64) -> usize {
        let mut index = self.home(key);
        while self.key_at(index) != key && self.key_at(index) != 0 {
            index += 1;
        }
        index
    }

    fn find(&self, key: u64) -> Option<usize> {
        (self.0.length > 0).then(|| self.search(key)).filter(|&index| self.key_at(index) != 0)
    }

    fn into_value(self, index: usize) -> &'a mut V {
        // SAFETY: the slot is inside the table, which stays borrowed.
        unsafe { &mut (*self.slot(index)).value }
    }

    pub fn get(self, key: u64) -> Option<&'a mut V> {
        self.find(key).map(|index| self.into_value(index))
    }

    /// A new value is all zeros. `None` if there is no memory for it.
    pub fn get_or_add(mut self, key: u64) -> Option<&'a mut V> {
        self.find(key).or_else(|| self.add(key)).map(|index| self.into_value(index))
    }

    #[cold]
    fn add(&mut self, key: u64) -> Option<usize> {
        if self.0.length >= self.0.capacity / 2 {
            self.grow()?;
        }
        let index = self.search(key);
        // SAFETY: the slot is inside the table, and zeros are a `V`.
        unsafe { self.slot(index).write(Slot { key, value: core::mem::zeroed() }) };
        self.0.length += 1;
        Some(index)
    }

    fn grow(&mut self) -> Option<()> {
        let capacity = (self.0.capacity * 2).max(FIRST_CAPACITY);
        let slots = system::map(capacity as usize * size_of::<Slot<V>>())?;
        let mut old = core::mem::replace(self.0, Table { slots, capacity, length: self.0.length });
        let old = Map::<V>(&mut old, PhantomData);
        for index in (0..old.0.capacity as usize).filter(|&index| old.key_at(index) != 0) {
            // SAFETY: both slots are inside their tables.
            unsafe { self.slot(self.search(old.key_at(index))).write(*old.slot(index)) };
        }
        old.clear();
        Some(())
    }

    pub fn remove(self, key: u64) -> Option<V> {
        let mut hole = self.find(key)?;
        // SAFETY: every slot that is touched is inside the table.
        unsafe {
            let value = (*self.slot(hole)).value;
            // Later keys that had to pass the hole move back into it, or a search would stop short of them.
            for index in (hole + 1..).take_while(|&index| self.key_at(index) != 0) {
                let displacement = index.wrapping_sub(self.home(self.key_at(index))) & (self.0.capacity as usize - 1);
                if displacement >= index - hole {
                    *self.slot(hole) = *self.slot(index);
                    hole = index;
                }
            }
            (*self.slot(hole)).key = 0;
            self.0.length -= 1;
            Some(value)
        }
    }

    pub fn for_each(self, mut visit: impl FnMut(&mut V)) {
        for index in (0..self.0.capacity as usize).filter(|&index| self.key_at(index) != 0) {
            // SAFETY: the slot is inside the table.
            visit(unsafe { &mut (*self.slot(index)).value });
        }
    }

    pub fn len(&self) -> u32 {
        self.0.length
    }

    /// As `get_or_add`, but adds nothing to a table that has `limit` entries.
    pub fn get_or_add_within(self, key: u64, limit: u32) -> Option<&'a mut V> {
        if self.len() < limit { self.get_or_add(key) } else { self.get(key) }
    }

    pub fn clear(self) {
        let Table { slots, capacity, .. } = core::mem::replace(self.0, EMPTY);
        // SAFETY: the table was the only one to know the memory.
        unsafe { system::unmap(slots, capacity as usize * size_of::<Slot<V>>()) };
    }
}
