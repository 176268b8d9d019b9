//! Relocated copies of patched instructions, in pages that hpd maps into the process.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::Tracee;
use super::threads::Motion;
use crate::target::arch::{Instruction, MAX_RELOCATED_LENGTH, REACH, Relocated};
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Tid, procfs};

/// A multiple of every page size.
const AREA_SIZE: u64 = 64 << 10;
/// Keeps clear of the lowest pages, where a null pointer with an offset must still fault.
const LOWEST_AREA: u64 = 0x20_0000;

/// A slot is never used again, since a thread or a signal frame may still point into it.
#[derive(Clone, Default)]
pub(super) struct DisplacedInstructions {
    /// The start of each area and the bytes used in it.
    areas: Vec<(Address, u64)>,
    by_original: HashMap<Address, Address>,
    /// For each moved instruction and each jump back: the pc that it stands for, and whether the trap there is behind it.
    real: BTreeMap<Address, (Address, bool)>,
    is_refused: bool,
    /// A signal handler was entered from a copy, or the program was given the address of a literal.
    pub may_be_returned_to: bool,
}

impl DisplacedInstructions {
    pub fn of(&self, original: Address) -> Option<Address> {
        self.by_original.get(&original).copied()
    }

    pub fn real_pc(&self, pc: Address) -> Address {
        self.real.get(&pc).map_or(pc, |real| real.0)
    }

    /// Addresses in a copy, each with its real pc. The first is that of the patched instruction.
    pub fn note(&mut self, moved: &[(Address, Address)]) {
        self.real.extend(moved.iter().enumerate().map(|(index, &(copy, real))| (copy, (real, index == 0))));
    }

    pub fn forget(&mut self, range: Range<Address>) {
        self.by_original.retain(|original, _| !range.contains(original));
    }
}

impl Tracee {
    pub(super) fn make_copy(
        &mut self,
        tid: Tid,
        original: Address,
        instruction: &Instruction,
        waiter: &mut Waiter,
    ) -> Option<Address> {
        let copy = self.reserve(tid, original, MAX_RELOCATED_LENGTH, waiter)?;
        let Relocated { code, real_pcs } = instruction.relocate(copy)?;
        self.write_patched(copy, &code).ok()?;
        self.copies.by_original.insert(original, copy);
        self.copies.note(&real_pcs);
        Some(copy)
    }

    /// Room for code that reaches what the code at `near` does.
    pub(super) fn reserve(&mut self, tid: Tid, near: Address, size: u64, waiter: &mut Waiter) -> Option<Address> {
        let size = Some(size.next_multiple_of(MAX_RELOCATED_LENGTH)).filter(|&size| size <= AREA_SIZE)?;
        let has_room = |&(start, used): &(Address, u64)| start.0.abs_diff(near.0) < REACH && used + size <= AREA_SIZE;
        let index = self.copies.areas.iter().position(has_room).or_else(|| self.map_area(tid, near, waiter))?;
        let (start, used) = &mut self.copies.areas[index];
        Some(start.plus(std::mem::replace(used, *used + size) as i64))
    }

    /// Moves the stopped threads that are in copies of this code to where the program has it.
    pub(super) fn leave_displaced(&mut self, code: Range<Address>) {
        for thread in self.threads.values_mut().filter(|thread| thread.motion == Motion::Stopped) {
            let found = self.copies.real.get(&thread.registers.pc()).filter(|(real, _)| code.contains(real));
            // Under a jump the program no longer has it.
            if let Some(&(real, has_arrived)) = found.filter(|(real, _)| !self.filters.covers(*real)) {
                thread.move_to(real);
                thread.arrived_at = has_arrived.then_some(real);
            }
        }
    }

    /// Maps an area in the nearest gap below `near`. Above it, the heap or a stack may want to grow.
    fn map_area(&mut self, tid: Tid, near: Address, waiter: &mut Waiter) -> Option<usize> {
        if self.copies.is_refused {
            return None;
        }
        let mappings = procfs::mappings(tid);
        let floors = std::iter::once(LOWEST_AREA).chain(mappings.iter().map(|mapping| mapping.range.end));
        let gaps = floors
            .zip(&mappings)
            .filter(|(floor, above)| above.range.start <= near.0 && above.range.start >= floor + AREA_SIZE);
        let start =
            gaps.last().map(|(_, above)| above.range.start - AREA_SIZE).filter(|start| near.0 - start < REACH)?;
        let (protection, flags) = (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // The address is only a hint, since another thread may have mapped something there by now.
        let mapped =
            self.inject(tid, libc::SYS_mmap, [start, AREA_SIZE, protection as u64, flags as u64, u64::MAX, 0], waiter);
        self.copies.is_refused = mapped.is_none();
        self.copies.areas.push((Address(mapped?), 0));
        (mapped?.abs_diff(near.0) < REACH).then(|| self.copies.areas.len() - 1)
    }

    /// Unmaps the areas, unless something may still run in them. For use just before detaching.
    pub(super) fn release_displaced(&mut self, waiter: &mut Waiter) {
        let is_still = self.threads.values().all(|thread| thread.motion == Motion::Stopped);
        if is_still && !self.copies.may_be_returned_to {
            self.threads.values_mut().for_each(|thread| thread.move_to(self.copies.real_pc(thread.registers.pc())));
            for (start, _) in std::mem::take(&mut self.copies).areas {
                self.inject(self.any_tid(), libc::SYS_munmap, [start.0, AREA_SIZE, 0, 0, 0, 0], waiter);
            }
        }
    }
}
