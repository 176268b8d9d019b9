//! The XSAVE area, which has the whole of each vector register.

/// The offsets of the features that the system has enabled, of the first 16 bytes of each register, and of the next.
const FEATURES: usize = 464;
const LOW_QUARTERS: usize = 160;
const SECOND_QUARTERS: usize = 576;
/// Where the upper halves of zmm0 to zmm15 start. zmm16 to zmm31 follow. AMD leaves no gap for Intel's MPX.
const UPPER_HALVES_INTEL: usize = 1152;
const UPPER_HALVES_AMD: usize = 896;
const END_OF_VECTORS_INTEL: usize = 2688;

#[derive(Clone)]
pub struct ExtendedRegisters(pub Vec<u8>);

/// For `xmm3`, `ymm3` or `zmm3`: its index and its size in bytes.
pub fn vector_register(name: &str) -> Option<(usize, usize)> {
    let (prefix, index) = name.split_at_checked(3)?;
    let size = 16 << ["xmm", "ymm", "zmm"].iter().position(|known| *known == prefix)?;
    Some((index.parse().ok().filter(|&index| index < 32)?, size))
}

impl ExtendedRegisters {
    /// As large as any processor's.
    pub const MAX_SIZE: usize = 16 << 10;

    /// Drops what lies beyond the vector registers, which can be four times as much.
    pub fn only_vectors(&self) -> Self {
        Self(self.0[..self.0.len().min(END_OF_VECTORS_INTEL)].to_vec())
    }

    /// The name that the registers have at their full width, and how many there are.
    pub fn widest(&self) -> (&'static str, usize) {
        match self.0.get(FEATURES).copied().unwrap_or(0) {
            features if features & 0xe0 == 0xe0 => ("zmm", 32),
            features if features & 4 != 0 => ("ymm", 16),
            _ => ("xmm", 16),
        }
    }

    /// `None` if the processor has no such register.
    pub fn vector(&self, index: usize, size: usize) -> Option<Vec<u8>> {
        let (name, count) = self.widest();
        let part = |start: usize, length: usize| self.0.get(start..start + length);
        let upper = if self.0.len() < END_OF_VECTORS_INTEL { UPPER_HALVES_AMD } else { UPPER_HALVES_INTEL };
        let parts = match index {
            _ if index >= count => return None,
            ..16 => vec![
                part(LOW_QUARTERS + 16 * index, 16),
                part(SECOND_QUARTERS + 16 * index, 16).filter(|_| name != "xmm"),
                part(upper + 32 * index, 32).filter(|_| name == "zmm"),
            ],
            _ => vec![part(upper + 512 + 64 * (index - 16), 64)],
        };
        Some(parts.into_iter().map_while(|part| part).collect::<Vec<_>>().concat().get(..size)?.to_vec())
    }
}
