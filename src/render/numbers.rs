//! Numbers as text: the shortest that reads back exactly, or in a `-format`.

use rustc_apfloat::Float;

use crate::debuginfo::RealFormat;
use crate::inspect::{HandleKind, Handles, Real, Value};

const MAX_WIDTH: usize = 500;
const HANDLES: [(&str, HandleKind); 6] = [
    ("comm", HandleKind::Communicator),
    ("type", HandleKind::Datatype),
    ("datatype", HandleKind::Datatype),
    ("request", HandleKind::Request),
    ("op", HandleKind::Operation),
    ("status", HandleKind::Status),
];

/// `f[w][.d]`, `e[w][.d]`, `d[w]`, `u[w]`, `x[w]`, `o[w]`, `b[w]`, `l`, `c`, `s`, or a kind of MPI handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub letter: char,
    width: usize,
    digits: Option<usize>,
    /// As in C: `0xff`, `0377`.
    shows_base: bool,
    handle: Option<HandleKind>,
}

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error(
        "`{0}` is not a format; use f[w][.d], e[w][.d], d[w], u[w], x[w], o[w], b[w], l, c or s, with w and d up to {MAX_WIDTH}, \
         or comm, type, request, op or status"
    )]
    Unknown(String),
}

impl Format {
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        if let Some(&(_, kind)) = HANDLES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            return Ok(Self { letter: 'h', width: 0, digits: None, shows_base: false, handle: Some(kind) });
        }
        let parsed = || {
            let letter = text
                .chars()
                .next()
                .map(|letter| letter.to_ascii_lowercase())
                .filter(|letter| "feduxoblcs".contains(*letter))?;
            let (width, digits) =
                text[1..].split_once('.').map_or((&text[1..], None), |(width, digits)| (width, Some(digits)));
            let number = |text: &str| text.parse().ok().filter(|&number| number <= MAX_WIDTH && !text.starts_with('+'));
            let digits =
                if let Some(digits) = digits { Some(number(digits).filter(|_| "fe".contains(letter))?) } else { None };
            Some(Self {
                letter,
                width: if width.is_empty() { 0 } else { number(width).filter(|_| !"lcs".contains(letter))? },
                digits,
                shows_base: false,
                handle: None,
            })
        };
        parsed().ok_or_else(|| FormatError::Unknown(text.to_owned()))
    }

    /// A format for numbers shows a handle as the number that it is.
    pub fn handles(self) -> Handles {
        self.handle.map_or(Handles::AsNumbers, Handles::Integers)
    }

    pub fn with_base(self) -> Self {
        Self { shows_base: true, ..self }
    }

    /// `None` if the letter is not for numbers, or `value` is not one.
    pub(super) fn number(self, value: &Value) -> Option<String> {
        let (whole, size) = match *value {
            Value::Integer { value, size, .. } => (value, u64::from(size)),
            Value::Enumerator { value, .. } => (value, if i32::try_from(value).is_ok() { 4 } else { 8 }),
            Value::Character(code) => (code.into(), if code < 256 { 1 } else { 4 }),
            Value::Logical(truth) => (truth.into(), 1),
            Value::Pointer { address: Some(address), .. } => (address.into(), 8),
            // In a binary base, what one wants of a real is its bits.
            Value::Real(real) if "xob".contains(self.letter) => (real.bits as i128, real.format.size()),
            Value::Real(real) if !real.to_f64().is_finite() => {
                return Some(format!("{:>1$}", shortest(real), self.width));
            }
            Value::Real(real) => (real.to_f64() as i128, 8),
            _ => return None,
        };
        let (bits, real, digits) = (
            whole as u128 & u128::MAX >> (128 - 8 * size.clamp(1, 16)),
            value.to_f64().unwrap_or(whole as f64),
            self.digits.unwrap_or(6),
        );
        let text = match self.letter {
            'd' => whole.to_string(),
            'u' => bits.to_string(),
            'x' if self.shows_base => format!("{bits:#x}"),
            'o' if self.shows_base && bits != 0 => format!("0{bits:o}"),
            'x' => format!("{bits:x}"),
            'o' => format!("{bits:o}"),
            'b' => format!("{bits:b}"),
            'f' => format!("{real:.digits$}"),
            'e' => with_c_exponent(&format!("{real:.digits$e}")),
            _ => return None,
        };
        Some(format!("{text:>0$}", self.width))
    }
}

/// `1.5e+03` for `1.5e3`.
fn with_c_exponent(text: &str) -> String {
    let parts =
        text.split_once(['e', 'E']).and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    parts.map_or_else(|| text.to_owned(), |(digits, exponent)| format!("{digits}e{exponent:+03}"))
}

/// `-1500` or `-1.5e+03` for `-1.50E+3`, keeping every digit.
fn respelled(scientific: &str, is_plain: bool) -> Option<String> {
    let (mantissa, exponent) = scientific.split_once(['e', 'E'])?;
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (digits, exponent) = (mantissa.replace('.', ""), exponent.parse::<i32>().ok()?);
    let point = if is_plain { exponent + 1 } else { 1 };
    let padded = format!("{}{digits}{}", "0".repeat((1 - point).max(0) as usize), "0".repeat(point.max(0) as usize));
    let (whole, fraction) = padded.split_at(point.max(1) as usize);
    let number = format!("{sign}{whole}.{}", fraction.trim_end_matches('0'));
    Some(number.trim_end_matches('.').to_owned() + &if is_plain { String::new() } else { format!("e{exponent:+03}") })
}

pub(super) fn double(value: f64) -> String {
    shortest(Real::from_f64(value))
}

pub(super) fn shortest(real: Real) -> String {
    let (wide, near) = (real.widened(), real.to_f64());
    let is_plain = near == 0.0 || (1e-4..1e16).contains(&near.abs());
    match real.format {
        _ if wide.is_nan() => "nan".to_owned(),
        _ if wide.is_infinite() => near.to_string(),
        RealFormat::Single if is_plain => (near as f32).to_string(),
        RealFormat::Single => with_c_exponent(&format!("{:e}", near as f32)),
        RealFormat::Double if is_plain => near.to_string(),
        RealFormat::Double => with_c_exponent(&format!("{near:e}")),
        format => {
            // With a width of 0 there is always an exponent.
            let exact = (1..=40)
                .map(|digits| format!("{wide:width$.digits$}", width = 0))
                .find(|text| Real::parse(text, format) == Some(real));
            exact.and_then(|text| respelled(&text, is_plain)).unwrap_or_else(|| wide.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_real_reads_back_exactly(value in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL | prop::num::f64::ZERO) {
            for format in [RealFormat::Single, RealFormat::Double, RealFormat::Extended, RealFormat::Quad] {
                let real = Real::rounded(Real::from_f64(value).widened(), format);
                prop_assert_eq!(Real::parse(&shortest(real), format), Some(real));
            }
        }
    }

    #[test]
    fn wide_reals_are_as_short_as_narrow_ones() {
        for text in ["0", "0.1", "0.005", "1500", "-2.25", "1e+300", "1.5e-20"] {
            for format in [RealFormat::Double, RealFormat::Extended, RealFormat::Quad] {
                assert_eq!(shortest(Real::parse(text, format).unwrap()), text);
            }
        }
    }
}
