//! What operators do with pointers, arrays and strings. Plain numbers go on to `arithmetic`.

use std::sync::Arc;

use super::context::Context;
use super::number::Number;
use super::object::{Object, Place};
use super::operand::Operand;
use super::{Result, arithmetic, fail};
use crate::debuginfo::{Kind, Language, Type};
use crate::inspect::expr::{Binary, Expr, Subscript, Unary};
use crate::target::Address;

/// Whether its size follows from its type alone, as that of a slice or an array of variable length does not.
fn is_computed(expr: &Expr) -> bool {
    match expr {
        Expr::Unary(operator, _) => *operator != Unary::Dereference,
        _ => matches!(
            expr,
            Expr::Character(_) | Expr::Binary(..) | Expr::Conditional(_) | Expr::Cast(..) | Expr::Apply(..)
        ),
    }
}

impl<'a> Context<'a> {
    /// A comparison gives 1 or 0 in C, and a truth value elsewhere.
    pub(super) fn result(&self, number: Number) -> Operand<'a> {
        match number {
            Number::Logical(truth) if self.language == Language::C => {
                Operand::Number(Number::integer(truth.into(), 4, true))
            }
            other => Operand::Number(other),
        }
    }

    pub(super) fn pointer_to(&self, ty: Arc<Type>, address: Address) -> Operand<'a> {
        Operand::Object(self.computed(Type::pointer_to(ty), &address.0.to_le_bytes()))
    }

    pub(super) fn size_of_type(&self, ty: Arc<Type>) -> Result<Operand<'a>> {
        let size = self.frame_home().object(ty, Place::Memory(Address(0))).size()?;
        Ok(Operand::Number(Number::unsigned_long(size)))
    }

    pub(super) fn unary(&self, operator: Unary, operand: &Expr) -> Result<Operand<'a>> {
        if let (Unary::SizeOf, Expr::Name(name)) = (operator, operand)
            && let (Err(_), Some(ty)) = (self.meaning(name), self.named_type(&name.symbol))
        {
            return self.size_of_type(ty);
        }
        if operator == Unary::SizeOf && is_computed(operand) {
            return self.size_of_type(self.typed(operand)?.ty);
        }
        if let Some(result) = self.finished_call(operand) {
            return result;
        }
        let value = [self.evaluate(operand)?];
        self.built_in_unary(operator, value[0].clone()).or_else(|error| match operator.sign() {
            Some(sign) => self.or_operator(operand, sign, &value, error),
            None => Err(error),
        })
    }

    fn built_in_unary(&self, operator: Unary, operand: Operand<'a>) -> Result<Operand<'a>> {
        match (operator, operand) {
            (Unary::SizeOf, operand) => Ok(Operand::Number(Number::unsigned_long(self.size_of(&operand)?))),
            (Unary::AddressOf, Operand::Object(object)) => Ok(self.pointer_to(object.ty.clone(), object.address()?)),
            (Unary::AddressOf, Operand::Array(array)) => {
                Ok(self.pointer_to(array.first.ty.clone(), array.element_at(0)?.address()?))
            }
            (Unary::AddressOf, Operand::Number(_)) => fail("a computed value has no address"),
            (Unary::Dereference, Operand::Object(object)) if object.standard_name() == Some("optional") => {
                self.unwrapped(&object).map(Operand::Object)
            }
            (Unary::Dereference, operand) if self.array(&operand)?.is_some() => {
                self.index(operand, &Subscript::At(Expr::Integer { value: 0, unsigned: false, long: false }.into()))
            }
            (Unary::Dereference, operand) => self
                .pointee(&operand)?
                .map(Operand::Object)
                .ok_or_else(|| format!("a value of type {} is not a pointer", operand.type_name()).into()),
            (_, operand) => Ok(self.result(arithmetic::unary(operator, self.number(&operand)?)?)),
        }
    }

    pub(super) fn binary(&self, operator: Binary, left: &Expr, right: &Expr) -> Result<Operand<'a>> {
        match operator {
            Binary::And => return Ok(self.result(Number::Logical(self.is_true(left)? && self.is_true(right)?))),
            Binary::Or => return Ok(self.result(Number::Logical(self.is_true(left)? || self.is_true(right)?))),
            _ => {}
        }
        if let Some(result) = self.finished_call(left) {
            return result;
        }
        let operands = [self.evaluate(left)?, self.evaluate(right)?];
        let built_in = self.built_in_binary(operator, operands.clone());
        built_in.or_else(|error| self.or_operator(left, operator.sign(), &operands, error))
    }

    /// The object before a dot or an arrow. For an arrow it may be the pointer that `operator->` gives.
    pub(super) fn owner(&self, arrow: &Expr) -> Result<Operand<'a>> {
        let Expr::Unary(Unary::Dereference, base) = arrow else { return self.evaluate(arrow) };
        self.finished_call(arrow).unwrap_or_else(|| {
            self.evaluate(arrow).or_else(|error| self.or_operator(arrow, "->", &[self.evaluate(base)?], error))
        })
    }

    fn built_in_binary(&self, operator: Binary, [left, right]: [Operand<'a>; 2]) -> Result<Operand<'a>> {
        if [&left, &right].iter().any(|operand| operand.is_string() || operand.is_text()) {
            let order = self.text(&left)?.cmp(&self.text(&right)?);
            return arithmetic::compare(operator, Some(order))
                .map_or_else(|| fail("strings can only be compared"), |truth| Ok(self.result(truth)));
        }
        let (a, b) = (self.number(&left)?, self.number(&right)?);
        match (operator, self.pointee(&left)?, self.pointee(&right)?) {
            (Binary::Add, Some(pointee), None) => self.moved(&pointee, b, 1),
            (Binary::Add, None, Some(pointee)) => self.moved(&pointee, a, 1),
            (Binary::Subtract, Some(pointee), None) => self.moved(&pointee, b, -1),
            (Binary::Subtract, Some(end), Some(start)) => {
                let bytes = end.address()?.0.wrapping_sub(start.address()?.0) as i64;
                let size = end.ty.size.unwrap_or(1).clamp(1, i64::MAX as u64) as i64;
                Ok(Operand::Number(Number::long(bytes / size)))
            }
            (_, Some(first), Some(second)) => {
                let as_base = |derived: &Object<'a>, base: &Object<'a>, plain| {
                    derived.upcast(&base.ty).map_or(plain, |address| Number::unsigned_long(address.0))
                };
                Ok(self.result(arithmetic::binary(operator, as_base(&first, &second, a), as_base(&second, &first, b))?))
            }
            _ => Ok(self.result(arithmetic::binary(operator, a, b)?)),
        }
    }

    /// A pointer to the element that lies `sign * steps` beyond `pointee`.
    fn moved(&self, pointee: &Object<'a>, steps: Number, sign: i64) -> Result<Operand<'a>> {
        let Some((value, ..)) = arithmetic::promoted(steps) else {
            return fail("only an integer can be added to a pointer");
        };
        let size = if matches!(pointee.ty.kind, Kind::Void) { 1 } else { pointee.size()? as i64 };
        let offset = (value as i64).wrapping_mul(size).wrapping_mul(sign);
        Ok(self.pointer_to(pointee.ty.clone(), pointee.address()?.plus(offset)))
    }
}
