//! Reads and writes a live process's memory, and keeps track of the traps in it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::Tracee;
use super::threads::Motion;
use crate::os::OrLog;
use crate::target::arch::{CODE_ALIGNMENT, Patch, TRAP};
use crate::target::live::kernel::ReadError;
use crate::target::{Address, TargetError, Tid, procfs};

const POKE_PATIENCE: Duration = Duration::from_secs(2);

/// The original bytes at each patched address.
#[derive(Default)]
pub(super) struct Patches {
    planted: BTreeMap<Address, Patch>,
    /// A thread may have taken one of these just before it went, and a forked child may still have it.
    removed: BTreeMap<Address, Patch>,
}

impl Patches {
    pub fn is_planted(&self, address: Address) -> bool {
        self.planted.contains_key(&address)
    }

    pub fn planted_in(&self, range: Range<Address>) -> impl Iterator<Item = Address> + '_ {
        self.planted.range(range).map(|(&address, _)| address)
    }

    pub fn original_bytes(&self) -> impl Iterator<Item = (Address, u8)> + '_ {
        self.planted.iter().flat_map(|(address, &original)| (address.0..).map(Address).zip(original))
    }

    pub fn original(&self, address: Address) -> Option<Patch> {
        self.planted.get(&address).copied()
    }

    /// Whether a trap at this address is hpd's, rather than the program's own.
    pub fn explain_trap(&self, address: Address) -> bool {
        self.is_planted(address) || self.removed.get(&address).is_some_and(|&original| original != TRAP)
    }

    pub fn were_ever_made(&self) -> bool {
        !self.planted.is_empty() || !self.removed.is_empty()
    }

    pub fn ever_made(&self) -> impl Iterator<Item = (Address, Patch)> + '_ {
        self.planted.iter().chain(&self.removed).map(|(&address, &original)| (address, original))
    }

    pub fn forget(&mut self, range: Range<Address>) {
        self.planted.retain(|address, _| !range.contains(address));
        self.removed.retain(|address, _| !range.contains(address));
    }

    pub fn hide(&self, start: Address, buffer: &mut [u8]) {
        for (&address, original) in self.planted.range(overlapping(start, buffer.len())) {
            for (index, byte) in indices(address, start).zip(original) {
                buffer.get_mut(index).into_iter().for_each(|shown| *shown = *byte);
            }
        }
    }

    /// Takes new contents for patched addresses as their originals, and returns what to write.
    pub fn keep_traps(&mut self, start: Address, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for (&address, original) in self.planted.range_mut(overlapping(start, bytes.len())) {
            for (index, (byte, of_trap)) in indices(address, start).zip(original.iter_mut().zip(TRAP)) {
                *byte = bytes.get_mut(index).map_or(*byte, |new| std::mem::replace(new, of_trap));
            }
        }
        bytes
    }
}

/// Where a trap can start that has a part in these bytes.
fn overlapping(start: Address, length: usize) -> Range<Address> {
    start.rounded_down(CODE_ALIGNMENT)..start.span(length).end
}

/// Those of the bytes from `address` on, in a buffer from `start`. They are huge for bytes before that.
fn indices(address: Address, start: Address) -> impl Iterator<Item = usize> {
    (0..).map(move |offset| address.plus(offset).0.wrapping_sub(start.0) as usize)
}

impl Tracee {
    pub(super) fn read_patched(&self, address: Address, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.kernel.read_memory(self.any_tid(), address, buffer).map_err(|error| match error {
            ReadError::Unmapped(first) => TargetError::Unreadable(first),
            ReadError::ThreadEnded => TargetError::Unreadable(address),
        })
    }

    pub(super) fn write_patched(&self, address: Address, bytes: &[u8]) -> Result<(), TargetError> {
        let written = self.kernel.write_memory(self.any_tid(), address, bytes);
        written.ok().or_else(|| self.poke(address, bytes)).ok_or(TargetError::Unwritable(address))
    }

    /// For a kernel that lets the file write only where the program could. It goes through a thread that is stopped.
    fn poke(&self, address: Address, bytes: &[u8]) -> Option<()> {
        const WORD: u64 = 8;
        let (start, end) = (address.0 / WORD * WORD, address.0.checked_add(bytes.len() as u64)?);
        let mut words = vec![0; (end.checked_next_multiple_of(WORD)? - start) as usize];
        self.read_patched(Address(start), &mut words).ok()?;
        words[(address.0 - start) as usize..][..bytes.len()].copy_from_slice(bytes);
        let tid = self.stop_any_thread()?;
        let mut places = (start..).step_by(WORD as usize).zip(words.as_chunks().0);
        places.try_for_each(|(place, word)| self.kernel.poke(tid, Address(place), u64::from_le_bytes(*word))).ok()
    }

    /// The kernel keeps the status of a thread that is stopped for this, so the owner resumes it as usual.
    fn stop_any_thread(&self) -> Option<Tid> {
        let is_stopped = |tid: &Tid| self.kernel.signal_mask(*tid).is_ok();
        if let Some((tid, _)) = self.threads.iter().find(|(tid, it)| it.motion == Motion::Stopped && is_stopped(tid)) {
            return Some(tid);
        }
        // More than one, since a thread in uninterruptible sleep does not stop.
        let (mut asked, deadline) = (Vec::new(), Instant::now() + POKE_PATIENCE);
        asked.extend(self.tids().filter(|&tid| self.kernel.interrupt(tid).is_ok()).take(2));
        while Instant::now() < deadline && !asked.iter().all(|&tid| procfs::has_ended(tid)) {
            if let Some(tid) = asked.iter().copied().find(is_stopped) {
                return Some(tid);
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        None
    }

    /// Safe while threads run, since a trap is written whole.
    pub fn plant(&mut self, address: Address) -> Result<(), TargetError> {
        if !address.0.is_multiple_of(CODE_ALIGNMENT) {
            return Err(TargetError::Unwritable(address));
        }
        self.unfilter(address.span(1));
        if !self.patches.is_planted(address) {
            // From memory, not from the file: UCX rewrites libc's mmap at run time.
            let mut original = Patch::default();
            self.read_patched(address, &mut original)?;
            self.readers.hide(address, &original);
            self.write_patched(address, &TRAP)?;
            self.patches.removed.remove(&address);
            self.patches.planted.insert(address, original);
        }
        Ok(())
    }

    pub fn lift(&mut self, address: Address) {
        if let Some(original) = self.patches.planted.remove(&address) {
            self.unfilter(address.span(1));
            self.restore(address, original);
            self.patches.removed.insert(address, original);
        }
    }

    pub(super) fn lift_all(&mut self) {
        let planted: Vec<_> = self.patches.planted.keys().copied().collect();
        planted.into_iter().for_each(|address| self.lift(address));
    }

    /// Puts the original back, unless the program has written over our trap.
    pub(super) fn restore(&self, address: Address, original: Patch) {
        let mut present = Patch::default();
        if self.read_patched(address, &mut present).is_ok() && present == TRAP {
            self.write_patched(address, &original).or_log("lift a trap");
        }
    }
}
