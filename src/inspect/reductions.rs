//! The functions that make one answer of a whole array.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

use super::arrays::Array;
use super::context::Context;
use super::number::Number;
use super::operand::Operand;
use super::statistics::RunningStatistics;
use super::{Result, fail};
use crate::debuginfo::{Language, RealFormat};

impl<'a> Context<'a> {
    /// With `has_dimension`, Fortran's MINLOC and MAXLOC give a number and not an array of one.
    pub(super) fn reduce(&self, function: &str, array: Array<'a>, has_dimension: bool) -> Result<Operand<'a>> {
        if let "any" | "all" | "count" = function {
            return self.count_truths(function, array).map(|number| self.result(number));
        }
        let totals = RunningStatistics::of(&array)?;
        let (extreme, position) = match (function, if function.starts_with("min") { totals.min } else { totals.max }) {
            ("sum", _) => return Ok(Operand::Number(totals.total())),
            (_, Some(extreme)) => extreme,
            _ if totals.count > 0 && totals.nan == totals.count => (Number::Real(Quad::NAN, RealFormat::Double), 0),
            _ => return fail(format!("{function} needs at least one element that has an order")),
        };
        if !function.ends_with("loc") {
            return Ok(self.result(extreme));
        }
        // Fortran counts from 1 whatever the bounds are. Elsewhere these are the indices that find the element.
        let is_fortran = self.language == Language::Fortran;
        let index =
            |(position, axis): (u64, super::Axis)| if is_fortran { position as i64 + 1 } else { axis.index(position) };
        Ok(match Vec::from_iter(array.positions(position).into_iter().zip(array.axes()).map(index))[..] {
            [only] if has_dimension || !is_fortran => Operand::Number(Number::long(only)),
            ref indices => self.list_of(indices),
        })
    }

    /// `any` and `all` read no further than to the element that decides.
    fn count_truths(&self, function: &str, array: Array<'a>) -> Result<Number> {
        let truths = self.converted_elements(array, Number::Logical(true).ty())?;
        let (truths, mut seen, mut count) = (truths.reordered(&truths.memory_order()), 0, 0);
        truths.announce_scan(u64::MAX);
        truths.scan(|bytes| {
            (seen, count) = (seen + bytes.len(), count + bytes.iter().filter(|&&truth| truth != 0).count());
            Ok(!(function == "any" && count > 0 || function == "all" && count < seen))
        })?;
        Ok(match function {
            "any" => Number::Logical(count > 0),
            "all" => Number::Logical(count == seen),
            _ => Number::long(count as i64),
        })
    }
}
