//! Which bytes a contiguous load or store of SVE's touches. That depends on a predicate and the vector length.

use super::encoding::{Word, value_or_zero};
use super::transfers::untagged;
use super::vectors::{predicate, vector_length};
use crate::target::Address;
use crate::target::arch::{MemoryAccess, RegisterSet};

/// In bytes, for one lane.
struct Lane {
    in_register: u64,
    /// Of one register's part.
    in_memory: u64,
    /// How many registers take turns in memory.
    registers: u64,
}

impl Lane {
    /// From the two halves of a load's `dtype`, which are inverted for one that extends the sign.
    fn of_one_register(high: u32, low: u32) -> Self {
        let (memory, register) = if high <= low { (high, low) } else { (3 - high, 3 - low) };
        Self { in_register: 1 << register, in_memory: 1 << memory, registers: 1 }
    }
}

/// `None` for another instruction, a gather, a scatter, and a load that may stop short. `state` is SVE's.
pub(super) fn accesses(word: Word, registers: &dyn RegisterSet, state: &[u8]) -> Option<Vec<MemoryAccess>> {
    let (length, base, is_write) = (vector_length(state)? as u64, registers.get(word.rn())?, word.bits >> 29 == 7);
    let access = |offset: u64, size, index| {
        let address = untagged(Address(base.wrapping_add(offset)));
        MemoryAccess { address, size, is_write, parts: [Some(base), index] }
    };
    // `ldr` and `str` of a whole vector.
    if word.is(0xffc0_e000, 0x8580_4000) || word.is(0xffc0_e000, 0xe580_4000) {
        let vectors = word.signed(16, 6) << 3 | i64::from(word.field(10, 3));
        return Some(vec![access((vectors as u64).wrapping_mul(length), length, None)]);
    }
    let mask = predicate(state, word.field(10, 3) as usize)?;
    let active = |lane: &Lane| -> Vec<u64> {
        let is_active = |bit: &u64| mask[*bit as usize / 8] >> (bit % 8) & 1 == 1;
        (0..length).step_by(lane.in_register as usize).filter(is_active).map(|bit| bit / lane.in_register).collect()
    };
    // `ld1r` loads one element for all lanes.
    if word.is(0xfe40_8000, 0x8440_8000) {
        let lane = Lane::of_one_register(word.field(23, 2), word.field(13, 2));
        let only = access(u64::from(word.field(16, 6)) * lane.in_memory, lane.in_memory, None);
        return Some(Vec::from_iter(active(&lane).first().map(|_| only)));
    }
    let (high, low) = (word.field(23, 2), word.field(21, 2));
    let several = Lane { in_register: 1 << high, in_memory: 1 << high, registers: u64::from(low) + 1 };
    let (lane, has_index) = match (word.bits >> 25, word.field(13, 3), word.bit(20)) {
        (0b101_0010, 0b010, _) => (Lane::of_one_register(high, low), true),
        (0b101_0010, 0b101, false) => (Lane::of_one_register(high, low), false),
        (0b111_0010, 0b010, _) if high <= low => (Lane::of_one_register(high, low), true),
        (0b111_0010, 0b111, false) if high <= low => (Lane::of_one_register(high, low), false),
        (0b101_0010, 0b110, _) | (0b111_0010, 0b011, _) => (several, true),
        (0b101_0010, 0b111, false) | (0b111_0010, 0b111, true) => (several, false),
        _ => return None,
    };
    let (index, size) = (has_index.then(|| value_or_zero(registers, word.rm())), lane.in_memory * lane.registers);
    let start = match index {
        Some(index) => index.wrapping_mul(lane.in_memory),
        None => (word.signed(16, 4) as u64).wrapping_mul(length / lane.in_register * size),
    };
    let run = |lanes: &[u64]| access(start.wrapping_add(lanes[0] * size), lanes.len() as u64 * size, index);
    Some(active(&lane).chunk_by(|lane, next| lane + 1 == *next).map(run).collect())
}

#[cfg(test)]
mod tests {
    use super::super::registers::Registers;
    use super::*;

    /// With vectors of 32 bytes, x1 = 0x1000, x2 = 3, and p1 true for bytes 0 to 15 and 24 to 31.
    fn touched(bits: u32) -> Option<Vec<(u64, u64)>> {
        let (mut registers, mut state) = (Registers::new([0; 34]), vec![0; 2048]);
        registers.set(1, 0x1000);
        registers.set(2, 3);
        (state[8], state[12]) = (32, 1);
        state[16 + 32 * 32 + 4..][..4].copy_from_slice(&[0xff, 0xff, 0, 0xff]);
        let all = accesses(Word { bits, address: Address(0) }, &registers, &state)?;
        assert!(all.iter().all(|it| it.is_write == (bits >> 28 == 0xe)));
        Some(all.iter().map(|it| (it.address.0, it.size)).collect())
    }

    #[test]
    fn only_the_active_lanes_count() {
        let cases: [(_, &[_], _); _] = [
            (0xa5e2_4420, &[(0x1018, 16), (0x1030, 8)], "ld1d z0.d, p1/z, [x1, x2, lsl 3]"),
            (0xa401_a420, &[(0x1020, 16), (0x1038, 8)], "ld1b z0.b, p1/z, [x1, 1, mul vl]"),
            (0xa48f_a420, &[(0xff0, 8), (0xffc, 4)], "ld1sw z0.d, p1/z, [x1, -1, mul vl]"),
            (0xa5a1_e420, &[(0x1040, 32), (0x1070, 16)], "ld2d {z0.d, z1.d}, p1/z, [x1, 2, mul vl]"),
            (0xa502_c420, &[(0x100c, 16), (0x1024, 8)], "ldnt1w z0.s, p1/z, [x1, x2, lsl 2]"),
            (0xe562_4420, &[(0x100c, 8), (0x1018, 4)], "st1w z0.d, p1, [x1, x2, lsl 2]"),
            (0xe5e1_e420, &[(0x1020, 16), (0x1038, 8)], "st1d z0.d, p1, [x1, 1, mul vl]"),
            (0xe550_e420, &[(0x1000, 48), (0x1048, 24)], "st3w {z0.s-z2.s}, p1, [x1]"),
            (0xe5a2_6420, &[(0x1018, 32), (0x1048, 16)], "st2d {z0.d, z1.d}, p1, [x1, x2, lsl 3]"),
            (0x85c2_e420, &[(0x1010, 8)], "ld1rd z0.d, p1/z, [x1, 16]"),
            (0xe580_4820, &[(0x1040, 32)], "str z0, [x1, 2, mul vl]"),
            (0x85bf_5c20, &[(0xfe0, 32)], "ldr z0, [x1, -1, mul vl]"),
        ];
        for (bits, wanted, text) in cases {
            assert_eq!(touched(bits).as_deref(), Some(wanted), "{text}");
        }
    }

    #[test]
    fn a_gather_a_scatter_and_a_first_fault_load_are_unknown() {
        assert_eq!([0xc5e2_c420, 0xe5a2_a420, 0xa402_6420].map(touched), [None, None, None]);
    }
}
