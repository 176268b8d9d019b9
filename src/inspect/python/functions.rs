//! The functions and methods that hpd answers for in a Python expression.

use super::objects::Builtin;
use super::value::PyValue;
use crate::inspect::arrays::{Array, Extent};
use crate::inspect::context::Context;
use crate::inspect::expr::{Binary, Comparison, Unary};
use crate::inspect::number::Number;
use crate::inspect::operand::Operand;
use crate::inspect::{Result, fail};

impl<'a> Context<'a> {
    /// The numbers in a list or a tuple, or in lists of one length within it.
    pub(super) fn array_of(&self, value: &PyValue<'a>) -> Result<Array<'a>> {
        if let Some(array) = value.as_array() {
            return Ok(array.clone());
        }
        let (mut items, mut counts) = (vec![value.clone()], Vec::new());
        while items.first().is_some_and(|first| first.as_number().is_none()) {
            let length = items[0].length()?;
            let is_row = |item: &PyValue<'a>| !matches!(item, PyValue::Text(_)) && item.length() == Ok(length);
            if !items.iter().all(is_row) || counts.len() == crate::inspect::arrays::MAX_RANK {
                return fail(format!("this {} is no array of numbers", value.type_name()));
            } else if (items.len() as u64).saturating_mul(length) > super::items::MAX_ITEMS {
                return fail(format!(
                    "hpd takes at most {} numbers of a {}",
                    super::items::MAX_ITEMS,
                    value.type_name()
                ));
            }
            items = items.iter().map(PyValue::items).collect::<Result<Vec<_>>>()?.concat();
            counts.push(length);
        }
        let whole: Option<Vec<i64>> = items.iter().map(|item| item.as_integer()?.try_into().ok()).collect();
        let real = || items.iter().map(PyValue::as_float).collect::<Option<Vec<f64>>>();
        let first = match whole {
            Some(numbers) => self.computed(Number::long(0).ty(), bytemuck::cast_slice(&numbers)),
            None if let Some(numbers) = real() => {
                self.computed(Number::double(0.0).ty(), bytemuck::cast_slice(&numbers))
            }
            None => return fail(format!("this {} is no array of numbers", value.type_name())),
        };
        let extent =
            |index: usize| Extent::new(0, Some(counts[index]), 8 * counts[index + 1..].iter().product::<u64>() as i64);
        Ok(Array::new(first, (0..counts.len()).map(extent).collect(), false))
    }

    pub(super) fn array_attribute(&self, array: &Array<'a>, name: &str) -> Result<PyValue<'a>> {
        let counts = array.extents.iter().map(|extent| PyValue::Int(extent.axis.count.into()));
        Ok(match name {
            "shape" => PyValue::tuple(counts),
            "ndim" => PyValue::Int(array.extents.len() as i128),
            "size" => PyValue::Int(array.count()?.into()),
            "nbytes" => PyValue::Int(array.size()?.into()),
            "dtype" => PyValue::Text(array.first.ty.name.to_string()),
            "T" => self.value_from(self.intrinsic("transpose", &[Operand::Array(array.clone())], true)?)?,
            _ => return fail(format!("of an array hpd knows shape, ndim, size, nbytes, dtype and T, and not {name}")),
        })
    }

    /// A built-in function, or with `is_numpy` that of NumPy or `math`. A method has its object as the first argument.
    pub(super) fn python_function(&self, name: &str, arguments: &[PyValue<'a>], is_numpy: bool) -> Result<PyValue<'a>> {
        let is_plain = !is_numpy && arguments.iter().all(|argument| argument.as_array().is_none());
        match (name, arguments) {
            ("len", [value]) => Ok(PyValue::Int(value.length()?.into())),
            ("bool", [value]) => Ok(PyValue::Bool(value.is_true()?)),
            ("float", [value]) if let Some(number) = value.as_number() => Ok(PyValue::Float(number.to_f64())),
            ("int", [value]) if let Some(number) = value.as_number() => Ok(PyValue::Int(number.truncated()?)),
            ("abs", [value]) if let Some(integer) = value.as_integer() => {
                self.python_unary(if integer < 0 { Unary::Negate } else { Unary::Plus }, value)
            }
            ("sum", [values]) if is_plain => values
                .items()?
                .iter()
                .try_fold(PyValue::Int(0), |sum, item| self.python_binary(Binary::Add, &sum, item)),
            ("any" | "all", [values]) if is_plain => {
                let mut truths = values.items()?.into_iter().map(|item| item.is_true());
                truths.find(|truth| *truth != Ok(name == "all")).unwrap_or(Ok(name == "all")).map(PyValue::Bool)
            }
            ("min" | "max", [first, ..]) if is_plain => {
                let better = Comparison::Order(if name == "min" { Binary::Less } else { Binary::Greater });
                let mut items = if arguments.len() == 1 { first.items()? } else { arguments.to_vec() }.into_iter();
                let best = items.next().ok_or_else(|| format!("{name} needs at least one item"))?;
                items.try_fold(best, |best, next| {
                    Ok(if self.python_compared(better, &next, &best)?.is_true()? { next } else { best })
                })
            }
            // NumPy's extremes are NaN if any element is, where minval and maxval pass over those.
            ("min" | "max", [values])
                if self
                    .number(&self.intrinsic("isnan", &[Operand::Array(self.array_of(values)?)], false)?)?
                    .is_true() =>
            {
                Ok(PyValue::Float(f64::NAN))
            }
            ("mean", [values]) => {
                let count = PyValue::Int(self.array_of(values)?.count()?.into());
                self.python_binary(Binary::Divide, &self.python_function("sum", arguments, true)?, &count)
            }
            // A second argument of NumPy's would be an axis.
            (_, [_, _, ..]) if is_numpy && name != "reshape" => {
                fail(format!("hpd works out {name} only for a whole array"))
            }
            _ if self.is_intrinsic(name) => {
                let operand = |value: &PyValue<'a>| match value.sequence_kind() {
                    Some(_) => self.array_of(value).map(Operand::Array),
                    None => self.operand_of(value),
                };
                let operands = arguments.iter().map(operand).collect::<Result<Vec<_>>>()?;
                match self.value_from(self.intrinsic(name, &operands, true)?)? {
                    indices if indices.as_array().is_some() && ["shape", "minloc", "maxloc"].contains(&name) => {
                        Ok(PyValue::Items(Builtin::Tuple, indices.items()?.into()))
                    }
                    result => Ok(result),
                }
            }
            _ => fail(format!("hpd runs no Python, so it cannot call {name}")),
        }
    }
}
