//! Those of hpd's own functions that take numbers and give a number.

use rustc_apfloat::Float;

use super::number::Number;
use super::value::Real;
use super::{Result, arithmetic, fail};
use crate::debuginfo::RealFormat;
use crate::inspect::expr::{Binary, Unary};

/// The format that a Fortran `KIND` argument asks for.
fn real_format(kind: Option<&Number>, default: RealFormat) -> Result<RealFormat> {
    match kind.map(|kind| kind.truncated()).transpose()? {
        None => Ok(default),
        Some(4) => Ok(RealFormat::Single),
        Some(8) => Ok(RealFormat::Double),
        Some(10) => Ok(RealFormat::Extended),
        Some(16) => Ok(RealFormat::Quad),
        Some(other) => fail(format!("there is no real of kind {other}")),
    }
}

pub(super) fn scalar_function(name: &str, arguments: &[Number]) -> Result<Number> {
    let double = |value: f64, like: Number| {
        Number::real(
            Real::from_f64(value).widened(),
            like.format().unwrap_or(RealFormat::Double).min(RealFormat::Double),
        )
    };
    let is = |operator, a, b| arithmetic::binary(operator, a, b).map(Number::is_true);
    match (name, arguments) {
        ("mod", &[a, b]) => arithmetic::binary(Binary::Remainder, a, b),
        ("iand", &[a, b]) => arithmetic::binary(Binary::BitAnd, a, b),
        ("ior", &[a, b]) => arithmetic::binary(Binary::BitOr, a, b),
        ("ieor", &[a, b]) => arithmetic::binary(Binary::BitXor, a, b),
        ("min" | "max", &[first, ref rest @ ..]) => {
            let better = if name == "min" { Binary::Less } else { Binary::Greater };
            rest.iter().try_fold(first, |best, &next| {
                let (winner, loser) = if is(better, next, best)? { (next, best) } else { (best, next) };
                Ok(arithmetic::in_common_type(winner, loser))
            })
        }
        ("isnan" | "ieee_is_nan", &[a]) => Ok(Number::Logical(a.is_nan())),
        ("isinf", &[a]) => Ok(Number::Logical(a.parts().0.is_infinite() || a.parts().1.is_infinite())),
        ("abs" | "fabs", &[a @ Number::Complex(_, imaginary, format)]) => {
            Ok(double(a.to_f64().hypot(Number::Real(imaginary, format).to_f64()), a))
        }
        ("fabs", &[a]) if a.format().is_none() => Ok(double(a.to_f64().abs(), a)),
        ("abs" | "fabs", &[a]) if a.parts().0.is_negative() => arithmetic::unary(Unary::Negate, a),
        ("abs" | "fabs", &[a]) => arithmetic::unary(Unary::Plus, a),
        ("sqrt", &[a]) if !matches!(a, Number::Complex(..)) => Ok(double(a.to_f64().sqrt(), a)),
        ("int", &[a] | &[a, _]) => Ok(Number::integer(
            a.truncated()?,
            if arguments.len() == 1 && i32::try_from(a.truncated()?).is_ok() { 4 } else { 8 },
            true,
        )),
        ("real", &[a] | &[a, _]) => Ok(Number::real(
            a.parts().0,
            real_format(
                arguments.get(1),
                if let Number::Complex(.., format) = a { format } else { RealFormat::Single },
            )?,
        )),
        ("dble", &[a]) => Ok(Number::real(a.parts().0, RealFormat::Double)),
        ("aimag", &[Number::Complex(_, imaginary, format)]) => Ok(Number::Real(imaginary, format)),
        ("cmplx", &[a]) => Ok(Number::complex(a.parts().0, a.parts().1, RealFormat::Single)),
        ("cmplx", &[a, b] | &[a, b, _]) => {
            Ok(Number::complex(a.parts().0, b.parts().0, real_format(arguments.get(2), RealFormat::Single)?))
        }
        ("complex", &[a, b]) => {
            Ok(Number::complex(a.parts().0, b.parts().0, a.format().max(b.format()).unwrap_or(RealFormat::Single)))
        }
        _ => fail(format!("{name} does not take these arguments")),
    }
}
