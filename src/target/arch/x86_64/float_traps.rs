//! Floating-point traps, which hpd uses only where the processor `HAS_FLOAT_TRAPS`.

use super::vectors::MXCSR;
use crate::target::arch::FloatRegisters;

/// The floating-point traps that hpd may unmask, as their mask bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum FloatTraps {
    None = 0,
    InvalidOperation = 1 << 7,
    /// Division by zero and overflow too.
    NanAndInfinity = 1 << 7 | 1 << 9 | 1 << 10,
}

impl FloatTraps {
    /// The mask bit of the trap that a SIGFPE with this `si_code` is for, or 0.
    pub fn mask_of_signal(code: i32) -> u32 {
        match code {
            3 => 1 << 9,
            4 => 1 << 10,
            7 => 1 << 7,
            _ => 0,
        }
    }
}

impl FloatRegisters {
    /// Which of `traps` are masked.
    pub fn masked_traps(&self, traps: FloatTraps) -> u32 {
        self.control() & traps as u32
    }

    /// Those that the program has asked for. `feenableexcept` and gfortran unmask them in the x87 too, as hpd never does.
    pub fn programs_traps(&self) -> u32 {
        u32::from(!self.bytes[0] & 0x3f) << 7
    }

    pub fn mask_traps(&mut self, traps: u32, masked: bool) {
        self.set_control(if masked {
            self.control() | traps & !self.programs_traps()
        } else {
            self.control() & !traps
        });
    }

    /// The flags that are set among those whose traps are not masked.
    pub fn trapping_flags(&self) -> u32 {
        self.control() & (!self.control() >> 7) & 0x3f
    }

    pub fn set_flags(&mut self, flags: u32, are_set: bool) {
        self.set_control(if are_set { self.control() | flags } else { self.control() & !flags });
    }

    fn set_control(&mut self, control: u32) {
        self.bytes[MXCSR..MXCSR + 4].copy_from_slice(&control.to_le_bytes());
    }

    fn control(&self) -> u32 {
        self.bytes[MXCSR..].first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes))
    }
}
