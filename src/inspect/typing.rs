//! The type of an expression that must not be evaluated: the branch of `?:` that is not taken, and what `sizeof` measures.

use std::sync::Arc;

use super::context::Context;
use super::number::Number;
use super::object::{Object, Place};
use super::operand::Operand;
use super::scalar_functions::scalar_function;
use super::{Absence, InspectError, Result, arithmetic, fail};
use crate::debuginfo::{ArrayType, Kind, Language, Type};
use crate::inspect::expr::{Binary, Expr, Subscript, Unary};
use crate::target::Address;

/// What a pointer or a C array leads to.
fn pointed_type(ty: &Type) -> Result<Option<Arc<Type>>> {
    Ok(Some(match &ty.kind {
        Kind::Pointer(target) => target.resolve()?,
        Kind::Array(array) if array.dimensions.len() > 1 => {
            let rest = ArrayType { dimensions: array.dimensions[1..].to_vec(), ..ArrayType::clone(array) };
            Arc::new(Type { size: None, kind: Kind::Array(rest.into()), ..ty.clone() })
        }
        Kind::Array(array) => array.element.resolve()?,
        _ => return Ok(None),
    }))
}

impl Object<'_> {
    /// 1, in the type that this object has in arithmetic. `None` unless it is a number.
    fn one(&self) -> Option<Number> {
        let ty = match self.standard_name() {
            Some("complex") => self.plain_value()?.ty,
            Some("atomic" | "optional" | "reference_wrapper") => self.contained_type().ok()?,
            _ => self.ty.clone(),
        };
        let is_number = matches!(ty.kind, Kind::Scalar(_) | Kind::Enumeration { .. });
        let one = Number::decode(&ty, &Number::long(1).encode(&ty).ok().filter(|_| is_number)?).ok()?;
        Some(one.as_operand(&ty, self.bit_width()))
    }

    fn one_or_fail(&self) -> Result<Number> {
        self.one().map_or_else(|| fail(format!("a value of type {} is not a number", self.ty.name)), Ok)
    }
}

impl<'a> Context<'a> {
    /// `test ? first : second`. Numbers are converted to the type that the two branches have in common.
    pub(super) fn conditional(&self, [test, first, second]: &[Expr; 3]) -> Result<Operand<'a>> {
        let (taken, other) = if self.is_true(test)? { (first, second) } else { (second, first) };
        let value = self.evaluate(taken)?;
        let own = self.without_value(&value);
        let Some(own_one) = own.one() else { return Ok(value) };
        let other = match self.typed(other) {
            Ok(other) => other,
            // A job may have several programs, and each rank knows the names of only one.
            Err(InspectError::Undeclared(_) | InspectError::OutOfScope(_)) => return Ok(value),
            Err(error @ InspectError::NeedsValue { .. }) => return Err(error),
            Err(error) => return fail(format!("the other branch of ?: has no known type: {error}")),
        };
        let Some(other_one) = other.one() else {
            let Some(target) = pointed_type(&other.ty)?.filter(|_| own_one.format().is_none()) else {
                return Ok(value);
            };
            return Ok(self.pointer_to(target, Address(self.number(&value)?.truncated()? as u64)));
        };
        // This changes no value, and an enumerator or a character still prints as one.
        if own.ty.name == other.ty.name && own_one.ty().name == other_one.ty().name {
            return Ok(value);
        }
        Ok(Operand::Number(arithmetic::in_common_type(self.number(&value)?, other_one)))
    }

    fn of_type(&self, ty: Arc<Type>) -> Object<'a> {
        self.frame_home().object(ty, Place::Absent(Absence::OptimisedOut))
    }

    fn without_value(&self, operand: &Operand<'a>) -> Object<'a> {
        match operand {
            Operand::Number(number) => self.of_type(number.ty()),
            Operand::Object(object) if object.bit_width().is_some() => object.clone(),
            Operand::Object(object) => self.of_type(object.ty.clone()),
            Operand::Array(array) => self.of_type(Type::array_of(array.first.ty.clone(), &[0])),
        }
    }

    /// An object of the type of `expr`, which is not to be read.
    pub(super) fn typed(&self, expr: &Expr) -> Result<Object<'a>> {
        let number = |number| Ok(self.without_value(&self.result(number)));
        match expr {
            _ if let Some(fetched) = self.on_another_node(expr) => Ok(self.without_value(&fetched?)),
            Expr::Character(_) if self.language == Language::C => number(Number::integer(1, 4, true)),
            Expr::Cast(ty, _) => Ok(self.of_type(self.spelled_type(ty)?)),
            Expr::Member(base, name) => self.typed_member(self.typed(base)?, name),
            Expr::Index(base, subscript) => {
                // What a view or a tuple holds is known only from the object.
                let element = match self.typed_element(&self.typed(base)?) {
                    Ok(element) => element,
                    Err(error) => return self.typed_by_value(expr, error),
                };
                let is_slice = matches!(**subscript, Subscript::Range { .. });
                Ok(if is_slice { self.of_type(Type::array_of(element.ty, &[0])) } else { element })
            }
            Expr::Unary(Unary::Dereference, pointer) => self.typed_element(&self.typed(pointer)?),
            Expr::Unary(Unary::AddressOf, object) => Ok(self.of_type(Type::pointer_to(self.typed(object)?.ty))),
            Expr::Unary(Unary::SizeOf, _) | Expr::SizeOfType(_) => number(Number::unsigned_long(1)),
            Expr::Unary(Unary::Not, _) => number(Number::Logical(true)),
            Expr::Unary(operator, operand) => {
                number(arithmetic::unary(*operator, self.typed(operand)?.one_or_fail()?)?)
            }
            Expr::Binary(operator, ..)
                if matches!(operator, Binary::And | Binary::Or) || arithmetic::compare(*operator, None).is_some() =>
            {
                number(Number::Logical(true))
            }
            Expr::Binary(operator, left, right) => {
                let (left, right) = (self.typed(left)?, self.typed(right)?);
                match (pointed_type(&left.ty)?, pointed_type(&right.ty)?) {
                    (Some(_), Some(_)) => number(Number::long(1)),
                    (Some(target), None) | (None, Some(target)) => Ok(self.of_type(Type::pointer_to(target))),
                    (None, None) => number(arithmetic::binary(*operator, left.one_or_fail()?, right.one_or_fail()?)?),
                }
            }
            Expr::Conditional(parts) => {
                let (first, second) = (self.typed(&parts[1])?, self.typed(&parts[2])?);
                let keeps_type = self.language == Language::Cpp && first.ty.name == second.ty.name;
                match (first.one(), second.one(), pointed_type(&first.ty)?.or(pointed_type(&second.ty)?)) {
                    (Some(a), Some(b), _) if !keeps_type || a.ty().name != b.ty().name => {
                        number(arithmetic::in_common_type(a, b))
                    }
                    (.., Some(target)) => Ok(self.of_type(Type::pointer_to(target))),
                    _ => Ok(first),
                }
            }
            Expr::Apply(callee, arguments) => match self.typed_call(callee, arguments) {
                Some(Ok(own)) => number(own),
                Some(Err(error)) => self.typed_result(callee, arguments).map_err(|_| error),
                None => self.typed_result(callee, arguments),
            }
            .or_else(|error| self.typed_by_value(expr, error)),
            _ => Ok(self.without_value(&self.evaluate(expr)?)),
        }
    }

    /// Evaluates it after all, but calls nothing. `error` says why its type was not found without that.
    fn typed_by_value(&self, expr: &Expr, error: InspectError) -> Result<Object<'a>> {
        let value = self.clone().with_calls(&Default::default()).evaluate(expr);
        value.map(|value| self.without_value(&value)).map_err(|_| error)
    }

    fn typed_element(&self, base: &Object<'a>) -> Result<Object<'a>> {
        Ok(self.of_type(pointed_type(&base.ty)?.map_or_else(|| base.contained_type(), Ok)?))
    }

    fn typed_member(&self, mut base: Object<'a>, name: &str) -> Result<Object<'a>> {
        if matches!(base.ty.kind, Kind::Pointer(_)) {
            base = base.referent()?;
        }
        match base.member(name, false)? {
            Some(member) => self.automatic(member),
            // A static member, or a part of a complex number.
            None => {
                let anywhere = Operand::Object(base.at(base.ty.clone(), Address(0)));
                Ok(self.without_value(&self.member(anywhere, name)?))
            }
        }
    }

    /// A number of the type that one of hpd's functions gives. `None` if `callee` is none of them.
    fn typed_call(&self, callee: &Expr, arguments: &[Subscript]) -> Option<Result<Number>> {
        let name = match callee {
            Expr::Member(_, method) if method == "size" => method,
            Expr::Name(name) => name.symbol.strip_prefix("std::").unwrap_or(&name.symbol),
            _ => return None,
        };
        self.is_intrinsic(name).then(|| self.typed_intrinsic(name, arguments))
    }

    fn typed_intrinsic(&self, name: &str, arguments: &[Subscript]) -> Result<Number> {
        let typed = |argument: &Subscript| match argument {
            Subscript::At(expr) => self.typed(expr),
            Subscript::Range { .. } => fail(format!("{name} takes values, not a range")),
        };
        match (name, arguments) {
            ("size", _) | ("count", [_]) => Ok(Number::long(1)),
            ("isnan" | "any" | "all", [_]) => Ok(Number::Logical(true)),
            ("sum" | "min" | "max" | "minval" | "maxval", [array]) => {
                let mut element = self.typed_element(&typed(array)?)?;
                while matches!(element.ty.kind, Kind::Array(_)) {
                    element = self.typed_element(&element)?;
                }
                let one = element.one_or_fail()?;
                Ok(if name == "sum" && one.format().is_none() { Number::integer(1, 16, true) } else { one })
            }
            _ => {
                let ones = arguments.iter().map(|argument| typed(argument)?.one_or_fail());
                scalar_function(name, &ones.collect::<Result<Vec<_>>>()?)
            }
        }
    }
}
