//! Loads and stores: which bytes they touch, and which registers any instruction changes.

use super::encoding::{Word, value_or_zero};
use super::registers::{LINK, PC, SP};
use super::vectors::FIRST_VECTOR;
use crate::target::Address;
use crate::target::arch::{Flow, MemoryAccess, RegisterSet};

#[derive(Clone, Copy)]
pub(super) enum Offset {
    Fixed(i64),
    /// A register, the `option` that extends it, and a shift.
    Index(u16, u32, u32),
}

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    /// It may be the pc.
    pub base: u16,
    pub offset: Offset,
    /// 0 if the instruction alone does not tell.
    pub size: u64,
    pub is_write: bool,
    /// What it adds to the base register afterwards, if it changes that. The inner `None` is an amount that is not fixed.
    pub step: Option<Option<i64>>,
    /// The DWARF numbers of what a plain load or store moves, in order. They share the size.
    pub moved: [Option<u16>; 2],
    /// A bit for each general register that it loads, or leaves a status in.
    loaded: u32,
}

impl Word {
    pub(super) fn is_exclusive(self) -> bool {
        let is_compare_and_swap_pair = self.bit(21) && !self.bit(31);
        self.is(0x3f80_0000, 0x0800_0000) && !is_compare_and_swap_pair
    }

    fn at_base(self, size: u64, is_write: bool, loaded: u32) -> Transfer {
        Transfer { base: self.rn(), offset: Offset::Fixed(0), size, is_write, step: None, moved: [None; 2], loaded }
    }

    /// A load or store of `count` registers, each of `size` bytes.
    fn plain(self, count: usize, size: u64, is_write: bool) -> Transfer {
        let (is_vector, numbers) = (self.bit(26), [Some(self.rd()), Some(self.rt2()).filter(|_| count == 2)]);
        let loaded = numbers.iter().flatten().filter(|_| !is_write && !is_vector).fold(0, |all, it| all | 1 << it);
        let moved = numbers.map(|it| Some(it? + if is_vector { FIRST_VECTOR } else { 0 }).filter(|&it| it != SP));
        Transfer { moved, ..self.at_base(count as u64 * size, is_write, loaded) }
    }

    /// `mode` is 1 to step after the access, and 3 to step before it.
    fn indexed(transfer: Transfer, offset: i64, mode: u32) -> Transfer {
        let step = (mode & 1 == 1).then_some(Some(offset));
        Transfer { offset: Offset::Fixed(if mode == 1 { 0 } else { offset }), step, ..transfer }
    }

    fn one_register(self) -> Option<Transfer> {
        let (is_vector, size, opc) = (self.bit(26), self.field(30, 2), self.field(22, 2));
        let scale = if is_vector && opc >= 2 { 4 } else { size };
        let plain = self.plain(1, 1 << scale, if is_vector { opc & 1 == 0 } else { opc == 0 });
        let is_prefetch = !is_vector && size == 3 && opc == 2;
        Some(match (self.bit(24), self.bit(21), self.field(10, 2)) {
            // An atomic operation, or else `ldapr`.
            (false, true, 0) => self.at_base(1 << size, self.field(12, 4) != 0b1100, 1 << self.rd()),
            // A load through a signed pointer.
            (false, true, 1 | 3) => {
                Transfer { step: self.bit(11).then_some(None), ..self.at_base(0, false, 1 << self.rd()) }
            }
            _ if is_prefetch => return None,
            (true, ..) => Self::indexed(plain, i64::from(self.field(10, 12)) << scale, 0),
            (_, false, mode) => Self::indexed(plain, self.signed(12, 9), mode),
            _ => Transfer { offset: Offset::Index(self.rm(), self.field(13, 3), scale * self.field(12, 1)), ..plain },
        })
    }

    /// `ld1` to `ld4`, and their stores.
    fn structures(self) -> Transfer {
        let (opcode, size) = (self.field(12, 4), self.field(10, 2));
        let bytes = match (self.bit(24), opcode >> 2) {
            (false, _) => [4, 4, 3, 3 - 2 * (opcode & 1), 2, 2, 0, 0][opcode as usize >> 1] << (3 + self.field(30, 1)),
            (true, scale) => ((opcode & 2 | self.field(21, 1)) + 1) << [0, 1, 2 + (size & 1), size][scale as usize],
        };
        Transfer { step: self.bit(23).then_some(None), ..self.at_base(bytes.into(), !self.bit(22), 0) }
    }

    /// The exclusive and the ordered ones, and compare-and-swap.
    fn ordered(self) -> Transfer {
        let (is_load, is_pair) = (self.bit(22), self.bit(21) && !self.bit(23));
        let size = if is_pair { 8 << self.field(30, 1) } else { 1 << self.field(30, 2) };
        match (self.is_exclusive(), self.bit(21)) {
            (false, true) => self.at_base(size, true, (1 + 2 * u32::from(is_pair)) << self.rm()),
            _ if is_load => self.at_base(size, false, 1 << self.rd() | u32::from(is_pair) << self.rt2()),
            (is_exclusive, _) => self.at_base(size, true, u32::from(is_exclusive) << self.rm()),
        }
    }

    pub(super) fn transfer(self) -> Option<Transfer> {
        let (is_vector, top) = (self.bit(26), self.field(30, 2));
        Some(match self.bits & 0x3a00_0000 {
            0x3800_0000 => self.one_register()?,
            0x2800_0000 => {
                let size = if is_vector { 4 << top } else { 4 << (top >> 1) };
                Self::indexed(self.plain(2, size, !self.bit(22)), self.signed(15, 7) * size as i64, self.field(23, 2))
            }
            // A literal, unless it is a prefetch.
            0x1800_0000 if !self.bit(24) => {
                let size = if is_vector { 4 << top } else { *[4, 8, 4].get(top as usize)? };
                Transfer { base: PC, offset: Offset::Fixed(4 * self.signed(5, 19)), ..self.plain(1, size, false) }
            }
            _ if self.is(0x3f20_0c00, 0x1900_0000) => {
                Self::indexed(self.plain(1, 1 << top, self.field(22, 2) == 0), self.signed(12, 9), 0)
            }
            // `cpy` and `set`.
            _ if self.is(0xfb20_0c00, 0x1900_0400) => {
                Transfer { base: self.rd(), ..self.at_base(0, true, 1 << self.rd() | 1 << self.rn() | 1 << self.rm()) }
            }
            _ if self.is(0x3f00_0000, 0x0800_0000) => self.ordered(),
            _ if self.is(0xbe00_0000, 0x0c00_0000) => self.structures(),
            // `dc zva` clears a block of the processor's choice.
            _ if self.is(0xffff_ffe0, 0xd50b_7420) => Transfer { base: self.rd(), ..self.at_base(0, true, 0) },
            // SVE's go by a predicate and the vector length.
            _ if self.is(0x9e00_0000, 0x8400_0000) => self.at_base(0, self.bits >> 29 == 7, 0),
            _ => return None,
        })
    }

    /// A bit for each general register, and the stack pointer, that it may change.
    pub(super) fn written(self) -> u32 {
        let (own, unless_zero) = (1 << self.rd(), 1 << self.rd() & !(1 << SP));
        if let Some(Transfer { loaded, step, base, .. }) = self.transfer() {
            return loaded & !(1 << SP) | step.map_or(0, |_| 1 << base);
        }
        match self.field(25, 4) {
            // Of the branches and system instructions, those that call, and `mrs`.
            0b1010 | 0b1011 => match self.flow() {
                Flow::Call(_) | Flow::IndirectCall => 1 << LINK,
                Flow::SystemCall => 1,
                _ if self.is(0xffe0_0000, 0xd520_0000) => unless_zero,
                _ => 0,
            },
            // Of the vector instructions, conversions, `smov` and `umov`.
            0b0111 | 0b1111 if self.is(0x5f20_fc00, 0x1e20_0000) || self.is(0x5f20_0000, 0x1e00_0000) => unless_zero,
            0b0111 | 0b1111 if self.is(0xbfe0_ec00, 0x0e00_2c00) => unless_zero,
            0b0111 | 0b1111 => 0,
            // Of those that set no flags, these name the stack pointer: add and sub, logic with a constant, and `addvl`.
            _ if self.is(0x3f00_0000, 0x1100_0000) || self.is(0x3fe0_0000, 0x0b20_0000) => own,
            _ if self.is(0x1f80_0000, 0x1200_0000) && self.field(29, 2) != 3 || self.is(0xffa0_f800, 0x0420_5000) => {
                own
            }
            _ => unless_zero,
        }
    }
}

impl Transfer {
    /// The registers that its address is made of.
    pub fn address_registers(&self) -> [Option<u16>; 2] {
        [Some(self.base), if let Offset::Index(index, ..) = self.offset { Some(index) } else { None }]
    }

    /// `word` is its own instruction.
    pub fn access(&self, word: Word, registers: &dyn RegisterSet) -> MemoryAccess {
        let base = if self.base == PC { word.address.0 } else { registers.get(self.base).unwrap_or(0) };
        let (index, offset) = match self.offset {
            Offset::Fixed(offset) => (None, offset),
            Offset::Index(number, option, shift) => {
                let value = value_or_zero(registers, number);
                let extended = match option {
                    0b010 => i64::from(value as u32),
                    0b110 => i64::from(value as i32),
                    _ => value as i64,
                };
                (Some(value), extended << shift)
            }
        };
        let address = untagged(Address(base).plus(offset));
        MemoryAccess { address, size: self.size, is_write: self.is_write, parts: [Some(base), index] }
    }
}

/// The processor ignores the top byte of a user's address.
pub(super) fn untagged(address: Address) -> Address {
    Address(address.0 & ((address.0 << 8) as i64 >> 8) as u64)
}

#[cfg(test)]
mod tests {
    use dynasmrt::dynasm;

    use super::super::assembler::assembled;
    use super::super::registers::Registers;
    use super::*;

    /// With x1 = 0x1000, x2 = -2 and sp = 0x8000: the address, the size, whether it writes, and what it changes.
    fn effects(code: &[u8]) -> Vec<(u64, u64, bool, Vec<u16>)> {
        let mut registers = Registers::new([0; 34]);
        [(1, 0x1000), (2, -2i64 as u64), (SP, 0x8000)].iter().for_each(|&(number, value)| registers.set(number, value));
        let effect = |bytes: &[u8]| {
            let word = Word::decode(bytes, Address(0)).unwrap();
            let access = word.transfer().unwrap().access(word, &registers);
            (
                access.address.0,
                access.size,
                access.is_write,
                (0..32).filter(|it| word.written() >> it & 1 == 1).collect(),
            )
        };
        code.chunks(4).map(effect).collect()
    }

    #[test]
    fn each_form_of_load_and_store_is_understood() {
        let code = assembled(|code| {
            dynasm!(code; .arch aarch64
                ; ldr x0, [x1, 16] ; strb w0, [x1, 3] ; ldur q3, [x1, -16] ; ldrsw x0, [x1, w2, sxtw 2]
                ; str d0, [x1], 8 ; stp x29, x30, [sp, -32]! ; ldp w3, w4, [x1, 8] ; ldp q0, q1, [x1, 32]
                ; ldaxr w5, [x1] ; stlxr w6, x5, [x1] ; stlr w5, [x1] ; casal x3, x4, [x1] ; ldadd w3, w4, [x1]
                ; ld1 {v0.d2, v1.d2}, [x1] ; st1 {v0.s}[1], [x1] ; ld1r {v0.d2}, [x1] ; st3 {v0.s2, v1.s2, v2.s2}, [x1], 24
            )
        });
        #[rustfmt::skip]
        assert_eq!(effects(&code.unwrap()), [
            (0x1010, 8, false, vec![0]), (0x1003, 1, true, vec![]), (0xff0, 16, false, vec![]), (0xff8, 4, false, vec![0]),
            (0x1000, 8, true, vec![1]), (0x7fe0, 16, true, vec![31]), (0x1008, 8, false, vec![3, 4]), (0x1020, 32, false, vec![]),
            (0x1000, 4, false, vec![5]), (0x1000, 8, true, vec![6]), (0x1000, 4, true, vec![]), (0x1000, 8, true, vec![3]),
            (0x1000, 4, true, vec![4]),
            (0x1000, 32, false, vec![]), (0x1000, 4, true, vec![]), (0x1000, 8, false, vec![]), (0x1000, 24, true, vec![1]),
        ]);
    }

    #[test]
    fn no_word_makes_the_decoder_panic() {
        let registers = Registers::new([u64::MAX; 34]);
        let words = (0..=u32::MAX).step_by(4099).map(|bits| Word { bits, address: Address(!3) });
        let widest = words
            .inspect(|it| _ = (it.flow(), it.written()))
            .filter_map(|it| Some(it.transfer()?.access(it, &registers).size));
        assert_eq!(widest.max(), Some(64));
    }
}
