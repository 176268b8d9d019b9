//! The functions that hpd itself provides in expressions.

use super::arrays::{Array, Extent};
use super::context::Context;
use super::kernels::Function;
use super::number::Number;
use super::object::Place;
use super::operand::Operand;
use super::scalar_functions::scalar_function;
use super::statistics::RunningStatistics;
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::Language;

const REDUCTIONS: &[&str] = &["sum", "min", "max", "minval", "maxval", "minloc", "maxloc", "any", "all", "count"];
const IN_EVERY_LANGUAGE: &[&str] = &["isnan", "isinf", "abs", "fabs", "sqrt", "size", "shape", "reshape", "transpose"];
const IN_FORTRAN: &[&str] = &[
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
    [REDUCTIONS, IN_EVERY_LANGUAGE, IN_FORTRAN].into_iter().flatten().any(|known| known.eq_ignore_ascii_case(name))
}

impl<'a> Context<'a> {
    pub(super) fn is_intrinsic(&self, name: &str) -> bool {
        REDUCTIONS.contains(&name)
            || IN_EVERY_LANGUAGE.contains(&name)
            || self.language == Language::Fortran && IN_FORTRAN.contains(&name)
    }

    /// `each` says that `isnan` of an array is to give an array, and not whether any element is NaN.
    pub(super) fn intrinsic(&self, name: &str, operands: &[Operand<'a>], each: bool) -> Result<Operand<'a>> {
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
            ("reshape", [source, counts @ ..]) => return self.reshaped(source, counts).map(Operand::Array),
            ("transpose", [operand]) => {
                let Array { first, mut extents, column_major, .. } = self.whole_array(name, operand)?;
                extents.reverse();
                return Ok(Operand::Array(Array::new(first, extents, column_major)));
            }
            (_, [operand]) if REDUCTIONS.contains(&name) => {
                return self.reduce(name, self.whole_array(name, operand)?, false);
            }
            ("minloc" | "maxloc", [operand, dimension]) => match self.whole_array(name, operand)? {
                array if array.extents.len() == 1 && self.number(dimension)?.truncated()? == 1 => {
                    return self.reduce(name, array, true);
                }
                _ => return fail(format!("{name} takes a dimension only for an array that has one")),
            },
            ("isnan" | "ieee_is_nan", [operand]) if !each && self.array(operand)?.is_some() => {
                Number::Logical(RunningStatistics::of(&self.whole_array(name, operand)?)?.nan > 0)
            }
            _ if let Some(array) = self.on_elements(Function::Named(name.to_owned()), operands)? => {
                return Ok(Operand::Array(array));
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
        self.array(operand)?.map(Array::flattened).ok_or_else(|| needed().into())
    }

    fn bounds(&self, function: &str, operand: &Operand<'a>, dimension: Option<&Operand<'a>>) -> Result<Operand<'a>> {
        let array = self.array(operand)?.map_or_else(|| self.whole_array(function, operand), Ok)?;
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
            None => Ok(self.list_of(&array.extents.iter().map(bound).collect::<Result<Vec<_>>>()?)),
        }
    }

    /// A short array of integers, with the language's usual first index.
    pub(super) fn list_of(&self, numbers: &[i64]) -> Operand<'a> {
        let (first, is_fortran) =
            (self.computed(Number::long(0).ty(), bytemuck::cast_slice(numbers)), self.language == Language::Fortran);
        Operand::Array(Array::new(
            first,
            vec![Extent::new(is_fortran.into(), Some(numbers.len() as u64), 8)],
            is_fortran,
        ))
    }
}
