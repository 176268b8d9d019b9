//! Python's operators. Those on arrays go on to hpd's own arithmetic on elements.

use super::items::MAX_ITEMS;
use super::value::PyValue;
use crate::inspect::context::Context;
use crate::inspect::expr::{Binary, Comparison, Unary};
use crate::inspect::number::Number;
use crate::inspect::{Result, arithmetic, fail};

const TOO_LARGE: &str = "hpd computes with integers of at most 128 bits";

/// The quotient rounded down, and the remainder that has the divisor's sign.
fn divided<'a>(left: &PyValue<'a>, right: &PyValue<'a>) -> Option<Result<[PyValue<'a>; 2]>> {
    if right.as_float()? == 0.0 {
        return Some(fail("division by zero"));
    }
    if let Some((a, b)) = left.as_integer().zip(right.as_integer()) {
        let Some((quotient, rest)) = a.checked_div(b).zip(a.checked_rem(b)) else { return Some(fail(TOO_LARGE)) };
        let parts = if rest != 0 && (rest < 0) != (b < 0) { [quotient - 1, rest + b] } else { [quotient, rest] };
        return Some(Ok(parts.map(PyValue::Int)));
    }
    let (a, b) = (left.as_float()?, right.as_float()?);
    let (quotient, rest) = (((a - a % b) / b).round(), a % b);
    let parts = if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        [quotient - 1.0, rest + b]
    } else {
        [quotient, rest.copysign(b)]
    };
    Some(Ok(parts.map(PyValue::Float)))
}

fn on_integers(operator: Binary, a: i128, b: i128) -> Option<Result<i128>> {
    let power = |base: i128| base.checked_pow(b.try_into().ok()?);
    let result = match operator {
        Binary::ShiftLeft | Binary::ShiftRight if b < 0 => return Some(fail("a shift cannot be negative")),
        Binary::Add => a.checked_add(b),
        Binary::Subtract => a.checked_sub(b),
        Binary::Multiply => a.checked_mul(b),
        Binary::Power if b >= 0 => power(a),
        Binary::ShiftLeft => power(2).and_then(|factor| a.checked_mul(factor)),
        Binary::ShiftRight => Some(a >> b.min(127)),
        Binary::BitAnd => Some(a & b),
        Binary::BitOr => Some(a | b),
        Binary::BitXor => Some(a ^ b),
        _ => return None,
    };
    Some(result.map_or_else(|| fail(TOO_LARGE), Ok))
}

fn on_floats(operator: Binary, a: f64, b: f64) -> Option<Result<f64>> {
    Some(Ok(match operator {
        Binary::Divide if b == 0.0 => return Some(fail("division by zero")),
        Binary::Power if a == 0.0 && b < 0.0 => return Some(fail("division by zero")),
        Binary::Power if a < 0.0 && b.fract() != 0.0 => return Some(fail("that power is complex")),
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Power => a.powf(b),
        _ => return None,
    }))
}

/// Real scalars are divided with a remainder in the same way by both.
fn is_for_numpy<'a>(left: &PyValue<'a>, right: &PyValue<'a>, has_remainder: bool) -> bool {
    let [left, right] =
        [left, right].map(|it| (it.as_number(), it.as_array().is_some(), matches!(it, PyValue::Native(_))));
    let are_real_scalars = left.0.zip(right.0).is_some_and(|(a, b)| a.format().or(b.format()).is_some());
    [left, right].iter().all(|(number, is_array, _)| number.is_some() || *is_array)
        && (left.2 || right.2)
        && !(has_remainder && are_real_scalars)
}

impl<'a> Context<'a> {
    pub(super) fn python_unary(&self, operator: Unary, value: &PyValue<'a>) -> Result<PyValue<'a>> {
        match (operator, value) {
            (Unary::Not, _) => Ok(PyValue::Bool(!value.is_true()?)),
            (_, PyValue::Native(operand)) => self.numpy_unary(operator, operand),
            (Unary::Complement, _) if let Some(integer) = value.as_integer() => Ok(PyValue::Int(!integer)),
            (Unary::Negate, PyValue::Float(real)) => Ok(PyValue::Float(-real)),
            (Unary::Negate | Unary::Plus, PyValue::Bool(_) | PyValue::Int(_) | PyValue::Float(_)) => {
                self.python_binary(Binary::Multiply, value, &PyValue::Int(if operator == Unary::Plus { 1 } else { -1 }))
            }
            _ => fail(format!("hpd cannot apply {} to a {}", operator.sign().unwrap_or_default(), value.type_name())),
        }
    }

    pub(super) fn floor_divided(&self, left: &PyValue<'a>, right: &PyValue<'a>) -> Result<PyValue<'a>> {
        if is_for_numpy(left, right, true) {
            return self.numpy_binary(None, [left, right]);
        }
        let parts = divided(left, right)
            .unwrap_or_else(|| fail(format!("hpd cannot work out {} // {}", left.type_name(), right.type_name())));
        parts.map(|[quotient, _]| quotient)
    }

    pub(super) fn python_binary(
        &self,
        operator: Binary,
        left: &PyValue<'a>,
        right: &PyValue<'a>,
    ) -> Result<PyValue<'a>> {
        let (integers, floats) = (left.as_integer().zip(right.as_integer()), left.as_float().zip(right.as_float()));
        let is_bitwise = matches!(operator, Binary::BitAnd | Binary::BitOr | Binary::BitXor);
        match (operator, left, right) {
            _ if is_for_numpy(left, right, operator == Binary::Remainder) => {
                self.numpy_binary(Some(operator), [left, right])
            }
            (Binary::Remainder, ..) if let Some(parts) = divided(left, right) => parts.map(|[_, rest]| rest),
            _ if let Some(result) = integers.and_then(|(a, b)| on_integers(operator, a, b)) => {
                let is_truth = is_bitwise && matches!((left, right), (PyValue::Bool(_), PyValue::Bool(_)));
                result.map(|value| if is_truth { PyValue::Bool(value != 0) } else { PyValue::Int(value) })
            }
            _ if let Some(result) = floats.and_then(|(a, b)| on_floats(operator, a, b)) => result.map(PyValue::Float),
            (Binary::Add, PyValue::Text(a), PyValue::Text(b)) if a.len() + b.len() <= 4 * MAX_ITEMS as usize => {
                Ok(PyValue::Text(format!("{a}{b}")))
            }
            (Binary::Add, ..)
                if let Some(kind) = left.sequence_kind().filter(|&kind| Some(kind) == right.sequence_kind()) =>
            {
                left.refuse_own_method("__add__")?;
                Ok(PyValue::Items(kind, [left.items()?, right.items()?].concat().into()))
            }
            _ => fail(format!("hpd cannot work out {} {} {}", left.type_name(), operator.sign(), right.type_name())),
        }
    }

    pub(super) fn python_compared(
        &self,
        comparison: Comparison,
        left: &PyValue<'a>,
        right: &PyValue<'a>,
    ) -> Result<PyValue<'a>> {
        Ok(PyValue::Bool(match (comparison, left, right) {
            (Comparison::In(is_in), ..) => right.contains(left)? == is_in,
            (Comparison::Is(is), PyValue::Object(a), PyValue::Object(b)) => a.is(b) == is,
            (Comparison::Is(is), PyValue::Bool(a), PyValue::Bool(b)) => (a == b) == is,
            (Comparison::Is(is), PyValue::None, PyValue::None) => is,
            (Comparison::Is(is), ..) if std::mem::discriminant(left) != std::mem::discriminant(right) => !is,
            (Comparison::Is(_), ..) => return fail("hpd cannot tell whether those are one object; use =="),
            (Comparison::Order(operator), ..) if is_for_numpy(left, right, false) => {
                return self.python_binary(operator, left, right);
            }
            (Comparison::Order(operator), ..) if let Some(order) = left.order(right) => {
                arithmetic::compare(operator, order).is_some_and(Number::is_true)
            }
            (Comparison::Order(Binary::Equal), ..) => left.equals(right)?,
            (Comparison::Order(Binary::NotEqual), ..) => !left.equals(right)?,
            (Comparison::Order(operator), ..) => return self.python_binary(operator, left, right),
        }))
    }
}
