//! What operators do with pointers, arrays and strings. Plain numbers go on to `arithmetic`.

use std::rc::Rc;
use std::sync::Arc;

use super::context::Context;
use super::kernels::Function;
use super::number::Number;
use super::object::{Object, Place};
use super::operand::Operand;
use super::{Result, arithmetic, fail};
use crate::debuginfo::{Kind, Language, Type};
use crate::inspect::expr::{Binary, Expr, Subscript, Unary};
use crate::target::Address;

/// What a whole array of C's stands for in arithmetic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// A pointer, wherever C gives that a meaning.
    Value,
    /// Its elements, as in the argument of a reduction.
    Elements,
}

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
    pub(super) fn truth_typed(&self, number: Number) -> Number {
        match number {
            Number::Logical(truth) if self.language == Language::C => Number::integer(truth.into(), 4, true),
            other => other,
        }
    }

    pub(super) fn result(&self, number: Number) -> Operand<'a> {
        Operand::Number(self.truth_typed(number))
    }

    /// As `evaluate`, where an array is wanted.
    pub(super) fn evaluate_elements(&self, expr: &Expr) -> Result<Operand<'a>> {
        match expr {
            Expr::Unary(operator @ (Unary::Plus | Unary::Negate | Unary::Not | Unary::Complement), operand) => {
                self.unary(*operator, operand, Reading::Elements)
            }
            Expr::Binary(operator, left, right) => self.binary(*operator, left, right, Reading::Elements),
            Expr::Apply(callee, arguments) if let Expr::Name(_) = **callee => {
                self.apply_as(callee, arguments, None, Reading::Elements)
            }
            _ => self.evaluate(expr),
        }
    }

    fn read_as(&self, expr: &Expr, reading: Reading) -> Result<Operand<'a>> {
        if reading == Reading::Elements { self.evaluate_elements(expr) } else { self.evaluate(expr) }
    }

    /// The result of working element by element. `None` if no operand is an array, or if those that are stand for
    /// pointers. `suits_pointers` says whether C gives the operation a meaning then.
    fn on_arrays(
        &self,
        function: Function,
        operands: &[Operand<'a>],
        suits_pointers: bool,
    ) -> Result<Option<Operand<'a>>> {
        let mut has_elements = false;
        for operand in operands {
            match self.array(operand)? {
                Some(array) if array.decays && array.count().is_err() => return Ok(None),
                Some(array) => has_elements |= !array.decays || !suits_pointers,
                None if self.pointee(operand)?.is_some() => return Ok(None),
                None => {}
            }
        }
        Ok(if has_elements { self.on_elements(function, operands)?.map(Operand::Array) } else { None })
    }

    pub(super) fn pointer_to(&self, ty: Arc<Type>, address: Address) -> Operand<'a> {
        Operand::Object(self.computed(Type::pointer_to(ty), &address.0.to_le_bytes()))
    }

    pub(super) fn size_of_type(&self, ty: Arc<Type>) -> Result<Operand<'a>> {
        let size = self.frame_home().object(ty, Place::Memory(Address(0))).size()?;
        Ok(Operand::Number(Number::unsigned_long(size)))
    }

    pub(super) fn unary(&self, operator: Unary, operand: &Expr, reading: Reading) -> Result<Operand<'a>> {
        if let (Unary::SizeOf, Expr::Name(name)) = (operator, operand)
            && let (Err(_), Some(ty)) = (self.meaning(name), self.named_type(&name.symbol))
        {
            return self.size_of_type(ty);
        }
        if operator == Unary::SizeOf && is_computed(operand) {
            // The size of a computed array is known only from its operands.
            return match self.clone().with_calls(&Rc::default()).evaluate(operand) {
                Ok(Operand::Array(array)) => Ok(Operand::Number(Number::unsigned_long(array.size()?))),
                _ => self.size_of_type(self.typed(operand)?.ty),
            };
        }
        if let Some(result) = self.finished_call(operand) {
            return result;
        }
        self.unary_on(operator, operand, self.read_as(operand, reading)?, reading)
    }

    /// `value` is that of `operand`.
    fn unary_on(&self, operator: Unary, operand: &Expr, value: Operand<'a>, reading: Reading) -> Result<Operand<'a>> {
        let built_in = || self.built_in_unary(operator, value.clone(), reading);
        match operator.sign() {
            Some(sign) => self.own_or_programs(operand, sign, std::slice::from_ref(&value), reading, built_in),
            None => built_in(),
        }
    }

    /// hpd's own operator comes first, but a view does not hide an operator that the user wrote for the class.
    fn own_or_programs(
        &self,
        place: &Expr,
        sign: &str,
        operands: &[Operand<'a>],
        reading: Reading,
        built_in: impl FnOnce() -> Result<Operand<'a>>,
    ) -> Result<Operand<'a>> {
        let is_users = |it: &Operand<'a>| matches!(it, Operand::Object(object) if !object.is_from_library() && self.has_view(object));
        let prefers_program = reading == Reading::Value && operands.iter().any(is_users);
        match prefers_program.then(|| self.program_operator(place, sign, operands)) {
            Some(Ok(result)) => result,
            _ => built_in().or_else(|error| self.or_operator(place, sign, operands, error)),
        }
    }

    fn built_in_unary(&self, operator: Unary, operand: Operand<'a>, reading: Reading) -> Result<Operand<'a>> {
        match (operator, operand) {
            (Unary::SizeOf, operand) => Ok(Operand::Number(Number::unsigned_long(self.size_of(&operand)?))),
            (Unary::AddressOf, Operand::Object(object)) => object.pointer_to_it().map(Operand::Object),
            (Unary::AddressOf, Operand::Array(array)) => array.element_at(0)?.pointer_to_it().map(Operand::Object),
            (Unary::AddressOf, Operand::Number(_)) => fail("a computed value has no address"),
            (Unary::Dereference, Operand::Object(object)) if object.standard_name() == Some("optional") => {
                self.unwrapped(&object).map(Operand::Object)
            }
            (Unary::Dereference, Operand::Object(object)) if let Some(element) = object.iterated() => element?
                .map_or_else(
                    || fail("that iterator is at an end, and refers to no element"),
                    |it| Ok(Operand::Object(it)),
                ),
            (Unary::Dereference, operand) if self.array(&operand)?.is_some() => {
                self.index(operand, &Subscript::At(Expr::Integer { value: 0, unsigned: false, long: false }.into()))
            }
            (Unary::Dereference, operand) => self
                .pointee(&operand)?
                .map(Operand::Object)
                .ok_or_else(|| format!("a value of type {} is not a pointer", operand.type_name()).into()),
            (_, operand) => {
                let suits_pointers = reading == Reading::Value && matches!(operator, Unary::Not | Unary::Plus);
                match self.on_arrays(Function::Unary(operator), std::slice::from_ref(&operand), suits_pointers)? {
                    Some(elements) => Ok(elements),
                    None => Ok(self.result(arithmetic::unary(operator, self.number(&operand)?)?)),
                }
            }
        }
    }

    pub(super) fn binary(&self, operator: Binary, left: &Expr, right: &Expr, reading: Reading) -> Result<Operand<'a>> {
        if let Binary::And | Binary::Or = operator {
            return self.logical(operator, left, right, reading);
        }
        if let Some(result) = self.finished_call(left) {
            return result;
        }
        let operands = [self.read_as(left, reading)?, self.read_as(right, reading)?];
        self.own_or_programs(left, operator.sign(), &operands, reading, || {
            self.built_in_binary(operator, &operands, reading)
        })
    }

    /// A truth value, or an array that has one for each element.
    fn truths(&self, expr: &Expr, reading: Reading) -> Result<Operand<'a>> {
        let mut elements = None;
        let truth = self.decided_once(expr, || {
            let operand = self.read_as(expr, reading)?;
            elements = self.array(&operand)?.filter(|array| reading == Reading::Elements || !array.decays);
            if elements.is_some() { fail("that is an array") } else { Ok(self.number(&operand)?.is_true()) }
        });
        elements.map(Operand::Array).map_or_else(|| Ok(Operand::Number(Number::Logical(truth?))), Ok)
    }

    fn logical(&self, operator: Binary, left: &Expr, right: &Expr, reading: Reading) -> Result<Operand<'a>> {
        let first = self.truths(left, reading)?;
        let second = match &first {
            // The right side gives only its shape then, so it must not fail or call anything.
            Operand::Number(truth) if truth.is_true() == (operator == Binary::Or) => {
                let shaped = (reading == Reading::Elements)
                    .then(|| self.clone().with_calls(&Rc::default()).truths(right, reading));
                shaped.and_then(Result::ok).unwrap_or(first.clone())
            }
            _ => self.truths(right, reading)?,
        };
        match (
            self.on_elements(Function::Binary(operator), &[first.clone(), second.clone()])?,
            Function::Binary(operator),
        ) {
            (Some(elements), _) => Ok(Operand::Array(elements)),
            (None, function) => Ok(self.result(function.apply(&[self.number(&first)?, self.number(&second)?])?)),
        }
    }

    /// The object before a dot or an arrow. For an arrow it may be the pointer that `operator->` gives.
    pub(super) fn owner(&self, arrow: &Expr) -> Result<Operand<'a>> {
        let Expr::Unary(Unary::Dereference, base) = arrow else { return self.evaluate(arrow) };
        let known =
            self.finished_call(arrow).or_else(|| self.finished_call(&**base)).or_else(|| self.on_another_node(arrow));
        known.unwrap_or_else(|| {
            let pointer = self.evaluate(base)?;
            let followed = self.unary_on(Unary::Dereference, base, pointer.clone(), Reading::Value);
            followed.or_else(|error| self.or_operator(arrow, "->", &[pointer], error))
        })
    }

    fn built_in_binary(&self, operator: Binary, operands: &[Operand<'a>; 2], reading: Reading) -> Result<Operand<'a>> {
        let [left, right] = operands;
        if operator == Binary::MemberAt {
            return self.member_at(left, right);
        }
        if operands.iter().any(|operand| operand.is_string() || operand.is_text()) {
            let order = self.text(left)?.cmp(&self.text(right)?);
            return arithmetic::compare(operator, Some(order))
                .map_or_else(|| fail("strings can only be compared"), |truth| Ok(self.result(truth)));
        }
        if reading == Reading::Value
            && let Some(answer) = self.containers_compared(operator, operands)
        {
            return answer.map(|truth| self.result(Number::Logical(truth)));
        }
        let suits_pointers = reading == Reading::Value && self.suits_pointers(operator, operands);
        if let Some(elements) = self.on_arrays(Function::Binary(operator), operands, suits_pointers)? {
            return Ok(elements);
        }
        let (a, b) = (self.number(left)?, self.number(right)?);
        match (operator, self.pointee(left)?, self.pointee(right)?) {
            (Binary::Add, Some(_), Some(_)) => fail("a pointer cannot be added to a pointer or an array"),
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

    /// C++ compares two standard containers as wholes. `None` if this is no such comparison.
    fn containers_compared(&self, operator: Binary, operands: &[Operand<'a>; 2]) -> Option<Result<bool>> {
        let name = |operand: &Operand<'a>| operand.kind().and(operand.object())?.standard_name().map(str::to_owned);
        let name = name(&operands[0]).filter(|own| Some(own) == name(&operands[1]).as_ref() && own != "valarray")?;
        arithmetic::compare(operator, None)?;
        let [left, right] = [self.elements(&operands[0]).ok()??, self.elements(&operands[1]).ok()??];
        let are_equal = || {
            let pairs = [left.clone(), right.clone()].map(Operand::Array);
            let equal =
                (left.count()? == right.count()?).then(|| self.on_elements(Function::Binary(Binary::Equal), &pairs));
            equal
                .transpose()?
                .flatten()
                .map_or(Ok(false), |each| Ok(self.number(&self.reduce("all", each, false)?)?.is_true()))
        };
        Some(match operator {
            Binary::Equal | Binary::NotEqual if !name.starts_with("unordered") => {
                are_equal().map(|is_equal| is_equal == (operator == Binary::Equal))
            }
            _ => fail("the program has no such comparison of whole containers; for their elements, write a[:]"),
        })
    }

    /// Whether C defines this for arrays that stand for pointers. It does not for the difference of two whole ones.
    fn suits_pointers(&self, operator: Binary, operands: &[Operand<'a>; 2]) -> bool {
        let is_array = |operand: &Operand<'a>| matches!(self.array(operand), Ok(Some(_)));
        let is_integer = |operand| !is_array(operand) && self.number(operand).is_ok_and(|it| it.format().is_none());
        match (operator, operands) {
            (Binary::Subtract, [left, right]) if is_array(right) => {
                is_array(left) && left.kind().and(right.kind()).is_none()
            }
            (Binary::Add | Binary::Subtract, _) => operands.iter().any(is_integer),
            (Binary::Equal | Binary::NotEqual, _) if operands.iter().any(is_integer) => {
                operands.iter().any(|operand| self.number(operand).is_ok_and(|number| !number.is_true()))
            }
            _ => arithmetic::compare(operator, None).is_some() && operands.iter().all(is_array),
        }
    }

    /// A pointer to the element that lies `sign * steps` beyond `pointee`.
    fn moved(&self, pointee: &Object<'a>, steps: Number, sign: i64) -> Result<Operand<'a>> {
        let Some((value, ..)) = arithmetic::promoted(steps) else {
            return fail("only an integer can be added to a pointer");
        };
        let size = if matches!(pointee.ty.kind, Kind::Void) { 1 } else { pointee.size()? as i64 };
        let offset = (value as i64).wrapping_mul(size).wrapping_mul(sign);
        pointee.at(pointee.ty.clone(), pointee.address()?.plus(offset)).pointer_to_it().map(Operand::Object)
    }
}
