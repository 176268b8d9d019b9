//! Arithmetic on arrays and on NumPy's scalars: hpd's own on elements, with NumPy 2's rules where they are not C's.

use std::sync::Arc;

use super::value::PyValue;
use crate::debuginfo::{Encoding, Kind, RealFormat, Type};
use crate::inspect::context::Context;
use crate::inspect::expr::{Binary, Unary};
use crate::inspect::kernels::Function;
use crate::inspect::number::Number;
use crate::inspect::operand::Operand;
use crate::inspect::{Result, arithmetic, fail};

/// Of a number, or of an array's elements: the encoding and the size.
fn form(operand: &Operand<'_>) -> Option<(Encoding, u8)> {
    let ty = if let Operand::Number(number) = operand { number.ty() } else { operand.object()?.ty.clone() };
    if let Kind::Scalar(encoding) = ty.kind { Some((encoding, ty.size? as u8)) } else { None }
}

fn integer_type(size: u8, signed: bool) -> Arc<Type> {
    let name = format!("{}int{}", if signed { "" } else { "u" }, 8 * u32::from(size));
    Type::scalar(&name, size.into(), Encoding::Integer { signed })
}

/// The type in which two integers meet. Python's own number takes that of the other side. `None` if either is no integer.
fn common_integer(values: [&PyValue<'_>; 2]) -> Option<Arc<Type>> {
    let own = |value: &PyValue<'_>| match value {
        PyValue::Native(operand) => match form(operand)? {
            (Encoding::Integer { signed }, size) => Some(Some((size, signed))),
            (encoding, _) => (encoding == Encoding::Logical).then_some(None),
        },
        _ => value.as_integer().map(|_| None),
    };
    let (size, signed) = match (own(values[0])?, own(values[1])?) {
        (Some((a, true)), Some((b, false))) | (Some((b, false)), Some((a, true))) => (a.max(2 * b), true),
        (a, b) => a.max(b)?,
    };
    Some(if size > 8 { Number::double(0.0).ty() } else { integer_type(size, signed) })
}

impl<'a> Context<'a> {
    fn applied(&self, function: Function, operands: &[Operand<'a>]) -> Result<Operand<'a>> {
        if let Some(array) = self.on_elements(function.clone(), operands)? {
            return Ok(Operand::Array(array));
        }
        let numbers = operands.iter().map(|operand| self.number(operand)).collect::<Result<Vec<_>>>()?;
        Ok(Operand::Number(match &function {
            Function::Cast(ty) => Number::decode(ty, &numbers[0].encode(ty)?)?,
            _ => function.apply(&numbers)?,
        }))
    }

    fn in_type(&self, operand: Operand<'a>, ty: &Arc<Type>) -> Result<Operand<'a>> {
        let is_so = matches!((form(&operand), &ty.kind), (Some((own, size)), Kind::Scalar(wanted)) if own == *wanted && ty.size == Some(size.into()));
        if is_so { Ok(operand) } else { self.applied(Function::Cast(ty.clone()), &[operand]) }
    }

    pub(super) fn numpy_unary(&self, operator: Unary, operand: &Operand<'a>) -> Result<PyValue<'a>> {
        let applied = |operator| self.applied(Function::Unary(operator), std::slice::from_ref(operand));
        Ok(PyValue::of_numpy(match form(operand) {
            Some((Encoding::Logical, _)) if operator == Unary::Complement => applied(Unary::Not)?,
            Some((Encoding::Integer { signed }, size)) => {
                self.in_type(applied(operator)?, &integer_type(size, signed))?
            }
            _ => applied(operator)?,
        }))
    }

    /// The remainder that has the divisor's sign.
    fn remainder(&self, [left, right]: &[Operand<'a>; 2]) -> Result<Operand<'a>> {
        let by_right = |operator, left| self.applied(Function::Binary(operator), &[left, right.clone()]);
        by_right(Binary::Remainder, by_right(Binary::Add, by_right(Binary::Remainder, left.clone())?)?)
    }

    /// `operator` is `None` for `//`.
    pub(super) fn numpy_binary(&self, operator: Option<Binary>, values: [&PyValue<'a>; 2]) -> Result<PyValue<'a>> {
        let mut operands = [self.operand_of(values[0])?, self.operand_of(values[1])?];
        let encodings = operands.each_ref().map(|operand| form(operand).map(|form| form.0));
        let has = |test: fn(Encoding) -> bool| encodings.into_iter().flatten().any(test);
        let is_comparison = operator.is_some_and(|operator| arithmetic::compare(operator, None).is_some());
        let is_whole = !has(|it| matches!(it, Encoding::Real(_) | Encoding::Complex(_)));
        let ty = if is_whole && operator == Some(Binary::Divide) {
            Some(Number::double(0.0).ty())
        } else {
            common_integer(values)
        };
        for (operand, value) in operands.iter_mut().zip(values) {
            *operand = match (value, &ty) {
                (PyValue::Int(_), _) if is_comparison => continue,
                (PyValue::Float(real), _)
                    if has(|it| {
                        matches!(it, Encoding::Real(RealFormat::Single) | Encoding::Complex(RealFormat::Single))
                    }) =>
                {
                    Operand::Number(Number::real(Number::double(*real).parts().0, RealFormat::Single))
                }
                (_, Some(ty)) => self.in_type(operand.clone(), ty)?,
                (_, None) => continue,
            };
            if let (PyValue::Int(before), Operand::Number(Number::Integer { value, .. })) = (value, &operand)
                && before != value
            {
                return fail(format!("{before} does not fit the other side's type"));
            }
        }
        let are_truths = encodings == [Some(Encoding::Logical); 2];
        let plainly = |operator, operands: &[Operand<'a>]| self.applied(Function::Binary(operator), operands);
        let result = match operator {
            None | Some(Binary::Remainder) if !is_whole => return fail("hpd has // and % only for arrays of integers"),
            None => {
                let multiple = plainly(Binary::Subtract, &[operands[0].clone(), self.remainder(&operands)?])?;
                plainly(Binary::Divide, &[multiple, operands[1].clone()])?
            }
            Some(Binary::Remainder) => self.remainder(&operands)?,
            Some(Binary::BitAnd | Binary::Multiply) if are_truths => plainly(Binary::And, &operands)?,
            Some(Binary::BitOr | Binary::Add) if are_truths => plainly(Binary::Or, &operands)?,
            Some(Binary::BitXor) if are_truths => plainly(Binary::NotEqual, &operands)?,
            Some(operator) => plainly(operator, &operands)?,
        };
        Ok(PyValue::of_numpy(match ty.filter(|_| !is_comparison) {
            Some(ty) => self.in_type(result, &ty)?,
            None => result,
        }))
    }
}
