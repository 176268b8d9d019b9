//! The layouts of the FXSAVE area, and of the XSAVE area, which starts with that and has the whole of each vector register.

pub const FLOAT_SIZE: usize = 512;
/// The DWARF number of xmm0.
pub const FIRST_VECTOR: u16 = 17;
pub(super) const MXCSR: usize = 24;
/// The offsets of the features that the system has enabled, of the first 16 bytes of each register, and of the next.
const FEATURES: usize = 464;
pub(super) const LOW_QUARTERS: usize = 160;
const SECOND_QUARTERS: usize = 576;
/// Where the upper halves of zmm0 to zmm15 start. zmm16 to zmm31 follow. AMD leaves no gap for Intel's MPX.
const UPPER_HALVES_INTEL: usize = 1152;
const UPPER_HALVES_AMD: usize = 896;
/// On Intel's processors. It is less on AMD's.
pub const END_OF_VECTORS: usize = 2688;

/// By DWARF number.
pub fn float_offset(number: u16) -> Option<usize> {
    match number {
        17..=32 => Some(LOW_QUARTERS + 16 * usize::from(number - FIRST_VECTOR)),
        33..=40 => Some(32 + 16 * usize::from(number - 33)),
        _ => None,
    }
}

/// The name that the registers have at their full width, and how many there are.
pub fn widest(area: &[u8]) -> (&'static str, usize) {
    match area.get(FEATURES).copied().unwrap_or(0) {
        features if features & 0xe0 == 0xe0 => ("zmm", 32),
        features if features & 4 != 0 => ("ymm", 16),
        _ => ("xmm", 16),
    }
}

/// `None` if the processor has no such register.
pub fn vector(area: &[u8], index: usize) -> Option<Vec<u8>> {
    let (name, count) = widest(area);
    let part = |start: usize, length: usize| area.get(start..start + length);
    let upper = if area.len() < END_OF_VECTORS { UPPER_HALVES_AMD } else { UPPER_HALVES_INTEL };
    let parts = match index {
        _ if index >= count => return None,
        ..16 => vec![
            part(LOW_QUARTERS + 16 * index, 16),
            part(SECOND_QUARTERS + 16 * index, 16).filter(|_| name != "xmm"),
            part(upper + 32 * index, 32).filter(|_| name == "zmm"),
        ],
        _ => vec![part(upper + 512 + 64 * (index - 16), 64)],
    };
    Some(parts.into_iter().map_while(|part| part).collect::<Vec<_>>().concat())
}
