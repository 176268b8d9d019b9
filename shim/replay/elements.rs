//! The numbers that two runs are compared by. hpd and the replayer share it.

use super::String;
use super::format;

/// A complex number is two reals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(recorder), derive(serde::Serialize, serde::Deserialize))]
pub enum Element {
    /// With its size in bytes, which is at most 16.
    Signed(u8),
    Unsigned(u8),
    Single,
    Double,
    /// 10 bytes, with padding.
    Extended,
    Quad,
}

fn word(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte))
}

/// Of a real with 15 bits of exponent. `fraction` has the bits after the point, from the top.
fn narrowed(sign_and_exponent: u64, fraction: u64) -> f64 {
    let magnitude = match (sign_and_exponent & 0x7fff) as i64 - (16383 - 1023) {
        0x43ff if fraction != 0 => f64::NAN,
        ..=0 => 0.0,
        2047.. => f64::INFINITY,
        exponent => f64::from_bits((exponent as u64) << 52 | fraction >> 12),
    };
    if sign_and_exponent >> 15 & 1 == 0 { magnitude } else { -magnitude }
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::Signed(size) | Self::Unsigned(size) => usize::from(size).clamp(1, 16),
            Self::Single => 4,
            Self::Double => 8,
            Self::Extended | Self::Quad => 16,
        }
    }

    /// Without padding.
    pub fn bits(self, bytes: &[u8]) -> u128 {
        word(bytes) & if self == Self::Extended { (1 << 80) - 1 } else { u128::MAX }
    }

    /// The wider formats lose their last digits.
    pub fn real(self, bits: u128) -> Option<f64> {
        Some(match self {
            Self::Signed(_) | Self::Unsigned(_) => return None,
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits as u64),
            Self::Extended => narrowed((bits >> 64) as u64, (bits as u64) << 1),
            Self::Quad => narrowed((bits >> 112) as u64, (bits >> 48) as u64),
        })
    }

    /// `tolerance` is relative to the larger of the two. With 0, only equal bits agree.
    pub fn agree(self, left: u128, right: u128, tolerance: f64) -> bool {
        let are_close = |(left, right): (f64, f64)| {
            let distance = (left - right).abs();
            distance.is_finite() && distance <= tolerance * left.abs().max(right.abs())
                || left.is_nan() && right.is_nan()
        };
        left == right || tolerance > 0.0 && self.real(left).zip(self.real(right)).is_some_and(are_close)
    }

    /// The position and the bits of the first two that do not agree.
    pub fn first_difference(self, left: &[u8], right: &[u8], tolerance: f64) -> Option<(usize, [u128; 2])> {
        let pairs = left.chunks(self.size()).zip(right.chunks(self.size())).map(|(a, b)| [self.bits(a), self.bits(b)]);
        pairs.enumerate().find(|&(_, [left, right])| !self.agree(left, right, tolerance))
    }

    pub fn text(self, bits: u128) -> String {
        let unused = 128 - 8 * self.size();
        match (self, self.real(bits)) {
            (Self::Signed(_), _) => format!("{}", (bits << unused) as i128 >> unused),
            (Self::Single, Some(real)) => format!("{:?}", real as f32),
            (_, Some(real)) => format!("{real:?}"),
            (_, None) => format!("{bits}"),
        }
    }

    /// For two that differ. Those that would read alike get their bits too.
    pub fn texts(self, both: [u128; 2]) -> [String; 2] {
        let [left, right] = both.map(|bits| self.text(bits));
        if left == right { both.map(|bits| format!("{left} (bits {bits:#x})")) } else { [left, right] }
    }

    /// `3 4-byte integers`.
    pub fn counted(self, count: u64) -> String {
        format!("{count} {}{}", self.name(), if count == 1 { "" } else { "s" })
    }

    fn name(self) -> String {
        match self {
            Self::Unsigned(1) => "byte".into(),
            Self::Signed(size) => format!("{size}-byte integer"),
            Self::Unsigned(size) => format!("{size}-byte unsigned integer"),
            Self::Extended => "10-byte real".into(),
            real => format!("{}-byte real", real.size()),
        }
    }
}
