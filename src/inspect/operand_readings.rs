//! Reads an operand as what an operator needs: a number, a pointer, an array or text.

use super::arrays::Array;
use super::containers::Wrapped;
use super::context::Context;
use super::expr::Expr;
use super::number::Number;
use super::object::{Object, Place};
use super::operand::Operand;
use super::strings;
use super::value::Value;
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::{Encoding, Kind, Language, Type};

impl<'a> Context<'a> {
    /// Looks through views, smart pointers, `optional` and the like, and Fortran's `CLASS`.
    pub(super) fn unwrapped(&self, object: &Object<'a>) -> Result<Object<'a>> {
        let viewed = self.view_of(object)?;
        let object = if let Some(Operand::Object(inner)) = &viewed { inner } else { object };
        match object.wrapped()? {
            Some(Wrapped::Pointer(inner) | Wrapped::Value(inner)) => Ok(inner),
            Some(Wrapped::Nothing) => fail(format!("that {} is empty", object.standard_name().unwrap_or_default())),
            None => Ok(object.class_data()?.unwrap_or_else(|| object.clone())),
        }
    }

    /// One that is named with `[p]` never stands for a pointer, since it may have come from another node.
    pub(super) fn array(&self, operand: &Operand<'a>) -> Result<Option<Array<'a>>> {
        let (array, is_viewed) = match operand {
            Operand::Array(array) => (Some(array.clone()), false),
            Operand::Object(object) => match self.view_of(object)? {
                Some(Operand::Array(array)) => (Some(array), true),
                Some(Operand::Object(inner)) => (inner.array()?, true),
                _ => (object.class_data()?.as_ref().unwrap_or(object).array()?, false),
            },
            Operand::Number(_) => return Ok(None),
        };
        let is_own = |array: &Array<'a>| std::ptr::addr_eq(array.first.home.target(), self.thread.target);
        Ok(array.map(|array| Array { decays: array.decays && !is_viewed && is_own(&array), ..array }))
    }

    /// What a pointer points to, or the first element or row of a C array.
    pub(super) fn pointee(&self, operand: &Operand<'a>) -> Result<Option<Object<'a>>> {
        let first_row = |Array { first, extents, .. }: Array<'a>| match Vec::from_iter(
            extents.iter().skip(1).map(|it| it.axis.count),
        ) {
            counts if counts.is_empty() => first,
            counts => Object { ty: Type::array_of(first.ty.clone(), &counts), ..first },
        };
        let object = match operand {
            Operand::Object(object) => self.unwrapped(object)?,
            Operand::Array(array) if matches!(array.first.place, Place::Computed(..) | Place::Bytes(_)) => {
                return Ok(None);
            }
            Operand::Array(array) if self.language != Language::Fortran && array.extents.len() == 1 => {
                return array.element_at(0).map(Some);
            }
            Operand::Array(array) => return Ok(array.decays.then(|| first_row(array.clone()))),
            Operand::Number(_) => return Ok(None),
        };
        match object.ty.kind {
            Kind::Pointer(_) => object.referent().map(Some),
            Kind::Array(_) if self.language != Language::Fortran => Ok(object.array()?.map(first_row)),
            Kind::Function(_) => Ok(Some(object)),
            _ => Ok(None),
        }
    }

    pub(super) fn number(&self, operand: &Operand<'a>) -> Result<Number> {
        match (operand, self.pointee(operand)?) {
            (Operand::Number(number), _) => Ok(*number),
            (_, Some(pointee)) => {
                Ok(Number::unsigned_long(pointee.address().map_err(|_| InspectError::Absent(Absence::OptimisedOut))?.0))
            }
            (Operand::Object(object), None) => {
                let object = self.unwrapped(object)?;
                Ok(object.number()?.as_operand(&object.ty, object.bit_width()))
            }
            (Operand::Array(_), None) => {
                fail("an array is not a number; pick an element, or use sum, min, max, any or all")
            }
        }
    }

    /// Like `number`, but a pointer to a class moves as C++ moves it on the way to a pointer of type `ty`.
    pub(super) fn converted_number(&self, operand: &Operand<'a>, ty: &Type) -> Result<Number> {
        let class = if let Kind::Pointer(target) = &ty.kind { Some(target.resolve()?) } else { None };
        let moved = self.pointee(operand)?.zip(class).and_then(|(pointee, class)| pointee.cast_to(&class));
        moved.map_or_else(|| self.number(operand), |address| Ok(Number::unsigned_long(address.0)))
    }

    /// The numbers that `stats`, `plot` and `save` take. A scalar is an array with no dimensions.
    pub(super) fn numbers_in(&self, expr: &Expr) -> Result<Array<'a>> {
        if self.language == Language::Python {
            return self.python_numbers(expr);
        }
        let operand = if let Expr::Apply(..) = expr { self.evaluate(expr) } else { self.evaluate_elements(expr) }?;
        match self.elements(&operand)? {
            Some(array) => Ok(array),
            None if operand.type_name().ends_with('*') => {
                let pointed = operand.object().and_then(|pointer| pointer.pointed_array().ok());
                match pointed.map(|mut array| array.bound_by_heap_block().map(|()| array)).transpose()? {
                    Some(array) if array.extents[0].is_bounded => Ok(array),
                    _ => fail("that is a pointer; say how many elements it has with a slice, as in p[0:99]"),
                }
            }
            None => Ok(Array::new(self.holding(self.number(&operand)?)?, Vec::new(), false)),
        }
    }

    /// An object that exists only in hpd, and has this value.
    pub(super) fn holding(&self, number: Number) -> Result<Object<'a>> {
        Ok(self.computed(number.ty(), &number.encode(&number.ty())?))
    }

    pub(super) fn size_of(&self, operand: &Operand<'a>) -> Result<u64> {
        match operand {
            Operand::Number(number) => Ok(number.ty().size.unwrap_or(0)),
            Operand::Object(object) => object.size(),
            Operand::Array(array) => array.size(),
        }
    }

    pub(super) fn as_text(&self, operand: &Operand<'a>) -> Result<Value> {
        let is_character =
            |ty: &Type| ty.size == Some(1) || matches!(ty.kind, Kind::Scalar(Encoding::Character { .. }));
        match (self.array(operand)?, operand) {
            (Some(array), _) if array.extents.len() == 1 && is_character(&array.first.ty) => {
                strings::text(&array, operand.is_string(), array.extents[0].is_bounded)
            }
            (None, Operand::Object(Object { place: Place::Absent(why), .. })) if operand.is_text() => {
                Ok(Value::Absent(*why))
            }
            (None, Operand::Object(object)) if operand.is_text() => strings::fixed_text(object),
            (None, Operand::Object(object)) if matches!(object.ty.kind, Kind::Pointer(_)) => {
                strings::c_string(&Object { ty: Type::pointer_to(Type::char()), ..object.clone() })
            }
            _ => fail(format!("a value of type {} is not a string", operand.type_name())),
        }
    }

    /// Fortran ignores trailing blanks.
    pub(super) fn text(&self, operand: &Operand<'a>) -> Result<Vec<u8>> {
        match self.as_text(operand)? {
            Value::Text { bytes, .. } if self.language == Language::Fortran => Ok(bytes.trim_ascii_end().to_vec()),
            Value::Text { bytes, .. } => Ok(bytes),
            _ => Err(InspectError::Absent(Absence::OptimisedOut)),
        }
    }
}
