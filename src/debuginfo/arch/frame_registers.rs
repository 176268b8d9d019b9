//! The registers that unwinding carries from a frame to its caller.

use super::processor::Processor;

/// AArch64's d8, the first of the eight reals that outlive a call.
const FIRST_REAL: u16 = 72;
const GENERAL: u16 = 33;
const SLOTS: usize = GENERAL as usize + 8;

/// By DWARF number. One that is lost has no value.
#[derive(Clone, Copy)]
pub struct FrameRegisters {
    pub processor: Processor,
    /// The bits of a saved return address that may hold a signature, and are no part of the address.
    pub signature_bits: u64,
    values: [u64; SLOTS],
    known: u64,
}

impl FrameRegisters {
    pub fn unknown(processor: Processor) -> Self {
        Self { processor, signature_bits: 0, values: [0; SLOTS], known: 0 }
    }

    fn slot(&self, number: u16) -> Option<usize> {
        match (self.processor, number) {
            _ if number <= self.processor.pc() => Some(number.into()),
            (Processor::Aarch64, FIRST_REAL..80) => Some((GENERAL + number - FIRST_REAL).into()),
            _ => None,
        }
    }

    pub fn get(&self, number: u16) -> Option<u64> {
        self.slot(number).filter(|slot| self.known >> slot & 1 == 1).map(|slot| self.values[slot])
    }

    /// Ignores a register that is not carried.
    pub fn set(&mut self, number: u16, value: Option<u64>) {
        if let Some(slot) = self.slot(number) {
            self.values[slot] = value.unwrap_or(0);
            self.known = self.known & !(1 << slot) | u64::from(value.is_some()) << slot;
        }
    }

    pub fn sp(&self) -> Option<u64> {
        self.get(self.processor.sp())
    }

    pub fn pc(&self) -> Option<u64> {
        self.get(self.processor.pc())
    }

    /// Those that have values.
    pub fn iter(&self) -> impl Iterator<Item = (u16, u64)> + '_ {
        (0..GENERAL).chain(FIRST_REAL..FIRST_REAL + 8).filter_map(|number| Some((number, self.get(number)?)))
    }

    /// What the ABI tells of the caller's, before any unwind rule is applied.
    pub fn of_caller(&self, frame_address: Option<u64>) -> Self {
        let mut caller = Self { known: 0, ..*self };
        self.processor.callee_saved().iter().for_each(|&number| caller.set(number, self.get(number)));
        caller.set(self.processor.sp(), frame_address);
        caller
    }

    /// Makes a return address the pc. The register that held it says nothing of the caller's own return.
    pub fn return_to(&mut self, address: Option<u64>) {
        self.set(self.processor.return_address(), None);
        self.set(self.processor.pc(), address.map(|address| address & !self.signature_bits));
    }
}
