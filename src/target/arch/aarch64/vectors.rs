//! The layouts of `user_fpsimd_state`, and of the SVE state, which has the whole of each vector register.

use std::ops::Range;

use object::elf::NoteType;

pub const FLOAT_SIZE: usize = 528;
/// The DWARF number of v0.
pub const FIRST_VECTOR: u16 = 64;
pub const SVE_NOTE: NoteType = NoteType(0x405);
/// Where `fpsr` and `fpcr` lie in `user_fpsimd_state`.
pub(super) const STATUS_AND_CONTROL: Range<usize> = 512..520;
/// `user_sve_header`: its size, and the offsets of the vector length and the flags.
const HEADER: usize = 16;
const LENGTH: usize = 8;
const FLAGS: usize = 12;
/// The longest that the architecture allows, in bytes.
pub(super) const MAX_LENGTH: usize = 256;

/// By DWARF number.
pub fn float_offset(number: u16) -> Option<usize> {
    number.checked_sub(FIRST_VECTOR).filter(|&index| index < 32).map(|index| 16 * usize::from(index))
}

/// In bytes.
pub fn vector_length(state: &[u8]) -> Option<usize> {
    let length = usize::from(u16::from_le_bytes(*state.get(LENGTH..)?.first_chunk()?));
    (length.is_power_of_two() && (16..=MAX_LENGTH).contains(&length)).then_some(length)
}

/// Otherwise the header is followed by a `user_fpsimd_state`, and the rest of each register is zero.
pub fn is_in_use(state: &[u8]) -> bool {
    state.get(FLAGS).is_some_and(|flags| flags & 1 == 1)
}

/// Where the state has the register with this index.
pub(super) fn vector_place(state: &[u8], index: usize) -> Option<Range<usize>> {
    let stored = if is_in_use(state) { vector_length(state)? } else { 16 };
    Some(HEADER + stored * index..HEADER + stored * (index + 1)).filter(|place| index < 32 && place.end <= state.len())
}

pub fn vector(state: &[u8], index: usize) -> Option<Vec<u8>> {
    let mut bytes = state[vector_place(state, index)?].to_vec();
    bytes.resize(vector_length(state)?, 0);
    Some(bytes)
}

/// It has a bit for each byte of a vector.
pub(super) fn predicate(state: &[u8], index: usize) -> Option<&[u8]> {
    let length = vector_length(state).filter(|_| is_in_use(state))?;
    state.get(HEADER + 32 * length + index * length / 8..)?.get(..length / 8)
}

/// Writes a `user_fpsimd_state` into SVE state that `is_in_use`, and keeps the rest of each register.
pub(super) fn overlay(state: &mut [u8], floats: &[u8; FLOAT_SIZE]) -> Option<()> {
    for (index, low) in floats.chunks(16).take(32).enumerate() {
        let start = vector_place(state, index)?.start;
        state[start..start + 16].copy_from_slice(low);
    }
    // 16 predicates and the first-fault register come between.
    let length = vector_length(state)?;
    let status = (HEADER + 32 * length + 17 * length / 8).next_multiple_of(16);
    state.get_mut(status..status + 8).map(|place| place.copy_from_slice(&floats[STATUS_AND_CONTROL]))
}
