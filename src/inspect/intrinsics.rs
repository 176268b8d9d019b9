//! The functions that hpd itself provides in expressions.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

use super::arrays::{Array, Extent};
use super::context::Context;
use super::number::Number;
use super::object::Place;
use super::operand::Operand;
use super::statistics::RunningStatistics;
use super::value::Real;
use super::{Absence, InspectError, Result, arithmetic, fail};
use crate::debuginfo::{Language, RealFormat};
use crate::inspect::expr::{Binary, Expr, Subscript, Unary};

const IN_EVERY_LANGUAGE: &[&str] = &["sum", "min", "max", "isnan", "isinf", "abs", "fabs", "sqrt", "size"];
const IN_FORTRAN: &[&str] = &[
    "maxval",
    "minval",
    "mod",
    "iand",
    "ior",
    "ieor",
    "int",
    "real",
    "dble",
    "aimag",
    "cmplx",
    "complex",
    "loc",
    "sizeof",
    "shape",
    "lbound",
    "ubound",
    "allocated",
    "associated",
    "present",
    "len",
    "ieee_is_nan",
];

/// In any language.
pub fn is_intrinsic_name(name: &str) -> bool {
    IN_EVERY_LANGUAGE.iter().chain(IN_FORTRAN).any(|known| known.eq_ignore_ascii_case(name))
}

impl<'a> Context<'a> {
    pub(super) fn is_intrinsic(&self, name: &str) -> bool {
        IN_EVERY_LANGUAGE.contains(&name) || self.language == Language::Fortran && IN_FORTRAN.contains(&name)
    }

    /// `None` if `callee` is not one of hpd's functions.
    pub(super) fn intrinsic(&self, callee: &Expr, arguments: &[Subscript]) -> Option<Result<Operand<'a>>> {
        let is_fortran = self.language == Language::Fortran;
        let (name, receiver) = match callee {
            Expr::Name(name) if !name.is_qualified() => {
                let plain = name.symbol.strip_prefix("std::").unwrap_or(&name.symbol);
                (if is_fortran { plain.to_ascii_lowercase() } else { plain.to_owned() }, None)
            }
            Expr::Member(container, method) if method == "size" && !is_fortran => (method.clone(), Some(&**container)),
            _ => return None,
        };
        if !self.is_intrinsic(&name) {
            return None;
        }
        let plain = arguments.iter().map(|argument| {
            if let Subscript::At(expr) = argument {
                Ok(&**expr)
            } else {
                fail(format!("{name} takes values, not a range"))
            }
        });
        let operands =
            receiver.map(Ok).into_iter().chain(plain).map(|expr| self.evaluate(expr?)).collect::<Result<Vec<_>>>();
        Some(operands.and_then(|operands| self.intrinsic_on(&name, &operands)))
    }

    fn intrinsic_on(&self, name: &str, operands: &[Operand<'a>]) -> Result<Operand<'a>> {
        let number = match (name, operands) {
            ("allocated" | "associated" | "present", [operand]) => Number::Logical(self.has_value(operand)?),
            ("sizeof" | "len", [operand]) => Number::long(self.size_of(operand)? as i64),
            ("loc", [operand]) => match (self.array(operand)?, operand) {
                (Some(array), _) => Number::long(array.element_at(0)?.address()?.0 as i64),
                (None, Operand::Object(object)) => Number::long(object.address()?.0 as i64),
                _ => return fail("a computed value has no address"),
            },
            ("size", [Operand::Object(object)]) if let Some((size, _)) = object.entries(0)? => {
                Number::long(size as i64)
            }
            ("size" | "shape" | "lbound" | "ubound", [operand, dimension @ ..]) if dimension.len() < 2 => {
                return self.bounds(name, operand, dimension.first());
            }
            ("sum" | "min" | "max" | "minval" | "maxval", [operand]) => {
                self.reduce(name, &self.whole_array(name, operand)?)?
            }
            ("isnan" | "ieee_is_nan", [operand]) if self.array(operand)?.is_some() => {
                Number::Logical(RunningStatistics::of(&self.whole_array(name, operand)?)?.nan > 0)
            }
            _ => scalar_function(
                name,
                &operands.iter().map(|operand| self.number(operand)).collect::<Result<Vec<_>>>()?,
            )?,
        };
        Ok(self.result(number))
    }

    fn has_value(&self, operand: &Operand<'a>) -> Result<bool> {
        let is_unset = |place: Place<'_>| matches!(place, Place::Absent(why) if why != Absence::OptimisedOut);
        match (self.array(operand), operand) {
            (Err(InspectError::Absent(why)), _) if why != Absence::OptimisedOut => Ok(false),
            (_, Operand::Object(object)) if matches!(object.place, Place::Absent(Absence::OptimisedOut)) => {
                Err(InspectError::Absent(Absence::OptimisedOut))
            }
            (Err(error), _) => Err(error),
            (Ok(_), Operand::Object(object)) => Ok(!self.unwrapped(object).is_ok_and(|inner| is_unset(inner.place))),
            (Ok(_), _) => Ok(true),
        }
    }

    fn whole_array(&self, function: &str, operand: &Operand<'a>) -> Result<Array<'a>> {
        let needed =
            || format!("{function} needs an array, not {}; slice a pointer first, as in p[0:9]", operand.type_name());
        self.array(operand)?.ok_or_else(|| needed().into())
    }

    fn reduce(&self, function: &str, array: &Array<'a>) -> Result<Number> {
        let totals = RunningStatistics::of(array)?;
        let extreme = if function.starts_with("min") { totals.min } else { totals.max };
        match function {
            "sum" => Ok(totals.total()),
            _ if totals.count > 0 && totals.nan == totals.count => Ok(Number::Real(Quad::NAN, RealFormat::Double)),
            _ => extreme.ok_or_else(|| format!("{function} needs at least one element that has an order").into()),
        }
    }

    fn bounds(&self, function: &str, operand: &Operand<'a>, dimension: Option<&Operand<'a>>) -> Result<Operand<'a>> {
        let array = self.whole_array(function, operand)?;
        // The bounds of a section, or of an empty dimension, start at 1 whatever its indices were.
        let bound = |extent: &Extent| {
            let lower = if matches!(operand, Operand::Array(_)) || extent.is_bounded && extent.axis.count == 0 {
                1
            } else {
                extent.axis.first
            };
            match function {
                "lbound" => Ok(lower),
                _ if !extent.is_bounded => fail("the last bound of an assumed-size array is not known"),
                "ubound" => Ok(lower.wrapping_add(extent.axis.count as i64).wrapping_sub(1)),
                _ => Ok(extent.axis.count as i64),
            }
        };
        match dimension {
            Some(dimension) => {
                let index =
                    usize::try_from(self.number(dimension)?.truncated()?).ok().and_then(|number| number.checked_sub(1));
                let extent = index
                    .and_then(|index| array.extents.get(index))
                    .ok_or_else(|| format!("the dimension must be from 1 to {}", array.extents.len()))?;
                Ok(Operand::Number(Number::long(bound(extent)?)))
            }
            None if function == "size" => Ok(Operand::Number(Number::long(array.count()? as i64))),
            None => {
                let bytes = array
                    .extents
                    .iter()
                    .map(|extent| bound(extent).map(i64::to_le_bytes))
                    .collect::<Result<Vec<_>>>()?;
                let first = self.computed(Number::long(0).ty(), bytes.as_flattened());
                Ok(Operand::Array(Array {
                    column_major: true,
                    ..Array::of(first, Extent::new(1, Some(bytes.len() as u64), 8))
                }))
            }
        }
    }
}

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
