//! The fields of an instruction word, and where it sends the pc. The names are those of Arm's manual.

use super::registers::{LINK, SP};
use crate::target::arch::{Flow, RegisterSet, SMALLEST_PAGE};
use crate::target::{Address, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub(super) bits: u32,
    pub(super) address: Address,
}

/// The value of a register in a place where number 31 is zero, and not the stack pointer.
pub(super) fn value_or_zero(registers: &dyn RegisterSet, number: u16) -> u64 {
    registers.get(number).filter(|_| number != SP).unwrap_or(0)
}

impl Word {
    pub(super) fn decode(bytes: &[u8], address: Address) -> Option<Self> {
        Some(Self { bits: u32::from_le_bytes(*bytes.first_chunk()?), address }).filter(|_| address.0.is_multiple_of(4))
    }

    pub(super) fn read(target: &dyn Target, address: Address) -> Option<Self> {
        let mut bytes = [0; 4];
        target.read(address, &mut bytes).ok().and_then(|()| Self::decode(&bytes, address))
    }

    /// Those from `start` on, as far as they can be read.
    pub(super) fn all_from(target: &dyn Target, start: Address) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::read(target, start), |word| Self::read(target, word.next()))
    }

    /// Up to `count` that end at `end`, the last first. It takes one read as a rule.
    pub(super) fn before(target: &dyn Target, end: Address, count: u64) -> Vec<Self> {
        let read = |length: u64| -> Option<Vec<Self>> {
            let (start, mut bytes) = (end.plus(-(length as i64)), vec![0; length as usize]);
            target.read(start, &mut bytes).ok()?;
            let words = bytes.chunks(4).enumerate().rev();
            words.map(|(index, bytes)| Self::decode(bytes, start.plus(4 * index as i64))).collect()
        };
        read(4 * count).or_else(|| read((4 * count).min(end.0 % SMALLEST_PAGE))).unwrap_or_default()
    }

    pub(super) fn next(self) -> Address {
        self.address.plus(4)
    }

    pub(super) fn is(self, mask: u32, pattern: u32) -> bool {
        self.bits & mask == pattern
    }

    pub(super) fn field(self, lowest: u32, width: u32) -> u32 {
        self.bits >> lowest & ((1 << width) - 1)
    }

    pub(super) fn bit(self, index: u32) -> bool {
        self.field(index, 1) == 1
    }

    pub(super) fn signed(self, lowest: u32, width: u32) -> i64 {
        (((self.bits << (32 - lowest - width)) as i32) >> (32 - width)).into()
    }

    /// Also Rt.
    pub(super) fn rd(self) -> u16 {
        self.field(0, 5) as u16
    }

    pub(super) fn rn(self) -> u16 {
        self.field(5, 5) as u16
    }

    /// Also Rs.
    pub(super) fn rm(self) -> u16 {
        self.field(16, 5) as u16
    }

    pub(super) fn rt2(self) -> u16 {
        self.field(10, 5) as u16
    }

    /// For a conditional branch: how many bits its distance has, from bit 5.
    pub(super) fn distance_width(self) -> Option<u32> {
        match self.bits & 0x7e00_0000 {
            0x5400_0000 | 0x3400_0000 if !self.is(0xf000_0000, 0xd000_0000) => Some(19),
            0x3600_0000 => Some(14),
            0x7400_0000 => Some(9),
            _ => None,
        }
    }

    pub(super) fn flow(self) -> Flow {
        let at = |lowest, width| self.address.plus(4 * self.signed(lowest, width));
        match self.bits >> 26 {
            0b000101 => Flow::Jump(at(0, 26)),
            0b100101 => Flow::Call(at(0, 26)),
            // A return that checks its address against the pc has the class of a conditional branch.
            _ if self.bits >> 24 == 0x55 => Flow::Return,
            _ if self.is(0xfe00_0000, 0xd600_0000) => match self.field(21, 3) {
                0 => Flow::IndirectJump,
                1 => Flow::IndirectCall,
                2 => Flow::Return,
                _ => Flow::End,
            },
            _ if self.is(0xffe0_001f, 0xd400_0001) => Flow::SystemCall,
            _ if self.bits >> 24 == 0xd4 || self.bits >> 16 == 0 => Flow::End,
            _ => self.distance_width().map_or(Flow::Next, |width| Flow::Branch(at(5, width))),
        }
    }

    /// For a jump, a call or a return through a register: that register.
    pub(super) fn branch_register(self) -> u16 {
        if self.flow() == Flow::Return && !self.is(0xffff_fc1f, 0xd65f_0000) { LINK } else { self.rn() }
    }

    /// What `adr` or `adrp` gives.
    pub(super) fn taken_address(self) -> Option<Address> {
        let distance = self.signed(5, 19) << 2 | i64::from(self.field(29, 2));
        self.is(0x1f00_0000, 0x1000_0000).then(|| match self.bit(31) {
            true => Address(self.address.0 & !0xfff).plus(distance << 12),
            false => self.address.plus(distance),
        })
    }

    /// What a 64-bit `add` or `sub` of a constant adds. A `mov` to or from the stack pointer is one.
    pub(super) fn added_constant(self) -> Option<i64> {
        let amount = i64::from(self.field(10, 12)) << (12 * self.field(22, 1));
        self.is(0xbf80_0000, 0x9100_0000).then_some(if self.bit(30) { -amount } else { amount })
    }

    /// The source of a `mov` between general registers.
    pub(super) fn moved_register(self) -> Option<u16> {
        self.is(0xffe0_ffe0, 0xaa00_03e0).then(|| self.rm())
    }

    /// `nop` or `bti`.
    pub(super) fn does_nothing(self) -> bool {
        self.bits == 0xd503_201f || self.is(0xffff_ff3f, 0xd503_241f)
    }

    /// Where branch targets are checked, an indirect branch may only land on such an instruction.
    pub(super) fn is_landing_pad(self) -> bool {
        self.is(0xffff_ff3f, 0xd503_241f) || self.is(0xffff_ffbf, 0xd503_233f)
    }
}
