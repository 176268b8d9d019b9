//! Operators on numbers, with C's usual conversions.

use std::cmp::Ordering;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Quad, X87DoubleExtended};

use super::number::Number;
use super::value::Real;
use super::{Result, fail};
use crate::debuginfo::RealFormat;
use crate::inspect::expr::{Binary, Unary};

const NEEDS_INTEGERS: &str = "that operator needs integers";

/// The value, size and signedness of an integer after promotion to at least `int`.
pub(super) fn promoted(number: Number) -> Option<(i128, u8, bool)> {
    match number {
        Number::Integer { value, size, signed } => Some((value, size.max(4), signed || size < 4)),
        Number::Logical(truth) => Some((truth.into(), 4, true)),
        _ => None,
    }
}

/// `number`, in the type that the usual arithmetic conversions give it and `other`.
pub(super) fn in_common_type(number: Number, other: Number) -> Number {
    if let (Some((value, size, signed)), Some((_, other_size, other_signed))) = (promoted(number), promoted(other)) {
        let signed = (signed || size < other_size) && (other_signed || other_size < size);
        return Number::integer(value, size.max(other_size), signed);
    }
    let ((real, imaginary), format) =
        (number.parts(), number.format().max(other.format()).unwrap_or(RealFormat::Double));
    match (number, other) {
        (Number::Complex(..), _) | (_, Number::Complex(..)) => Number::complex(real, imaginary, format),
        _ => Number::real(real, format),
    }
}

pub(super) fn unary(operator: Unary, operand: Number) -> Result<Number> {
    Ok(match (operator, promoted(operand), operand) {
        (Unary::Not, ..) => Number::Logical(!operand.is_true()),
        (Unary::Plus, Some((value, size, signed)), _) => Number::integer(value, size, signed),
        (Unary::Negate, Some((value, size, signed)), _) => Number::integer(value.wrapping_neg(), size, signed),
        (Unary::Negate, _, Number::Real(real, format)) => Number::Real(-real, format),
        (Unary::Negate, _, Number::Complex(real, imaginary, format)) => Number::Complex(-real, -imaginary, format),
        (Unary::Complement, Some((value, size, signed)), _) => Number::integer(!value, size, signed),
        (Unary::Complement, ..) => return fail(NEEDS_INTEGERS),
        _ => operand,
    })
}

/// What a comparison says of two values in this order; `None` if `operator` is not one.
pub(super) fn compare(operator: Binary, order: Option<Ordering>) -> Option<Number> {
    let holds = |test: fn(Ordering) -> bool| order.is_some_and(test);
    Some(Number::Logical(match operator {
        Binary::Equal => holds(Ordering::is_eq),
        Binary::NotEqual => !holds(Ordering::is_eq),
        Binary::Less => holds(Ordering::is_lt),
        Binary::LessOrEqual => holds(Ordering::is_le),
        Binary::Greater => holds(Ordering::is_gt),
        Binary::GreaterOrEqual => holds(Ordering::is_ge),
        _ => return None,
    }))
}

pub(super) fn binary(operator: Binary, left: Number, right: Number) -> Result<Number> {
    let Some(format) = left.format().max(right.format()) else { return integers(operator, left, right) };
    let in_format = |number: Number| Number::complex(number.parts().0, number.parts().1, format).parts();
    if matches!(left, Number::Complex(..)) || matches!(right, Number::Complex(..)) {
        return complexes(operator, in_format(left), in_format(right), format);
    }
    let (a, b) = (in_format(left).0, in_format(right).0);
    let result = match operator {
        Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide if format == RealFormat::Extended => {
            // A quad has too few bits for rounding twice to be harmless here, as it is for the narrower formats.
            let [a, b] = [a, b].map(|value| X87DoubleExtended::from_bits(Real::rounded(value, format).bits));
            Real { format, bits: basic(operator, a, b).to_bits() }.widened()
        }
        Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide => basic(operator, a, b),
        Binary::Remainder => a.c_fmod(b).value,
        Binary::Power => match promoted(right) {
            Some((exponent, ..)) => whole_power(a, exponent),
            None => Real::from_f64(left.to_f64().powf(right.to_f64())).widened(),
        },
        _ => return compare(operator, a.partial_cmp(&b)).map_or_else(|| fail(NEEDS_INTEGERS), Ok),
    };
    Ok(Number::real(result, format))
}

/// One of the four basic operations.
fn basic<F: Float>(operator: Binary, a: F, b: F) -> F {
    match operator {
        Binary::Add => (a + b).value,
        Binary::Subtract => (a - b).value,
        Binary::Multiply => (a * b).value,
        _ => (a / b).value,
    }
}

fn whole_power(base: Quad, exponent: i128) -> Quad {
    let one = Quad::from_u128(1).value;
    let magnitude = exponent.unsigned_abs();
    let power = (0..128 - magnitude.leading_zeros())
        .rev()
        .fold(one, |power, bit| ((power * power).value * if magnitude >> bit & 1 == 1 { base } else { one }).value);
    if exponent < 0 { (one / power).value } else { power }
}

fn complexes(operator: Binary, (a, b): (Quad, Quad), (c, d): (Quad, Quad), format: RealFormat) -> Result<Number> {
    let dot = |p: Quad, q: Quad, r: Quad, s: Quad| ((p * q).value + (r * s).value).value;
    let (real, imaginary) = match operator {
        Binary::Add => ((a + c).value, (b + d).value),
        Binary::Subtract => ((a - c).value, (b - d).value),
        Binary::Multiply => (dot(a, c, -b, d), dot(a, d, b, c)),
        Binary::Divide => ((dot(a, c, b, d) / dot(c, c, d, d)).value, (dot(b, c, -a, d) / dot(c, c, d, d)).value),
        Binary::Equal | Binary::NotEqual => {
            return Ok(Number::Logical((a == c && b == d) == (operator == Binary::Equal)));
        }
        _ => return fail("that operator does not apply to complex numbers"),
    };
    Ok(Number::complex(real, imaginary, format))
}

fn integers(operator: Binary, left: Number, right: Number) -> Result<Number> {
    let is_shift = matches!(operator, Binary::ShiftLeft | Binary::ShiftRight);
    let (left, right) =
        if is_shift { (left, right) } else { (in_common_type(left, right), in_common_type(right, left)) };
    let (Some(left), Some(right)) = (promoted(left), promoted(right)) else { return fail(NEEDS_INTEGERS) };
    if is_shift {
        let (value, size, signed) = left;
        let Some(places) = u32::try_from(right.0).ok().filter(|&places| places < u32::from(size) * 8) else {
            return fail(format!("cannot shift a {}-bit integer by {}", u32::from(size) * 8, right.0));
        };
        let rightwards = if signed { value >> places } else { (value as u128 >> places) as i128 };
        return Ok(Number::integer(
            if operator == Binary::ShiftLeft { value << places } else { rightwards },
            size,
            signed,
        ));
    }
    let ((a, size, signed), b) = (left, right.0);
    let value = match operator {
        Binary::Add => a.wrapping_add(b),
        Binary::Subtract => a.wrapping_sub(b),
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide | Binary::Remainder if b == 0 => return fail("division by zero"),
        Binary::Divide if signed => a.wrapping_div(b),
        Binary::Divide => (a as u128 / b as u128) as i128,
        Binary::Remainder if signed => a.wrapping_rem(b),
        Binary::Remainder => (a as u128 % b as u128) as i128,
        Binary::Power if b < 0 && a == 0 => return fail("division by zero"),
        Binary::Power if b < 0 => {
            if a.unsigned_abs() == 1 {
                a.pow((b % 2 != 0).into())
            } else {
                0
            }
        }
        Binary::Power => a.wrapping_pow(b.try_into().unwrap_or(u32::MAX)),
        Binary::BitAnd => a & b,
        Binary::BitOr => a | b,
        Binary::BitXor => a ^ b,
        _ => {
            return compare(operator, Some(if signed { a.cmp(&b) } else { (a as u128).cmp(&(b as u128)) }))
                .map_or_else(|| fail(NEEDS_INTEGERS), Ok);
        }
    };
    Ok(Number::integer(value, size, signed))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::inspect::Value;

    proptest! {
        #[test]
        fn doubles_round_as_the_processor_does(a in prop::num::f64::NORMAL, b in prop::num::f64::NORMAL) {
            let number = |value| Number::Real(Real::from_f64(value).widened(), RealFormat::Double);
            for (operator, wanted) in [(Binary::Add, a + b), (Binary::Multiply, a * b), (Binary::Divide, a / b)] {
                prop_assert_eq!(binary(operator, number(a), number(b)).unwrap().to_value(), Value::Real(Real::from_f64(wanted)));
            }
        }

        #[test]
        fn int_with_unsigned_is_unsigned(a: i32, b in 1u32..) {
            let result = |operator| binary(operator, Number::integer(a.into(), 4, true), Number::integer(b.into(), 4, false)).unwrap().truncated().unwrap();
            prop_assert_eq!(result(Binary::Divide), i128::from(a as u32 / b));
            prop_assert_eq!(result(Binary::Subtract), i128::from((a as u32).wrapping_sub(b)));
            prop_assert_eq!(result(Binary::Less), i128::from((a as u32) < b));
        }
    }
}
