//! Picks a part of an operand: a member, an element, a slice or a substring.

use std::sync::Arc;

use super::arrays::{Array, Extent, Selection};
use super::context::Context;
use super::object::{Object, Place, text_type};
use super::operand::Operand;
use super::{InspectError, Result, arithmetic, fail};
use crate::debuginfo::{Encoding, Kind, Language, Type};
use crate::inspect::expr::{Binary, Expr, Name, Subscript};

impl<'a> Context<'a> {
    pub(super) fn member(&self, base: Operand<'a>, name: &str) -> Result<Operand<'a>> {
        let ignore_case = self.language == Language::Fortran;
        let missing = || InspectError::from(format!("{} has no member {name}", base.type_name()));
        // A component of every element, as in `particles(:)%mass`.
        if let Some(mut array) = self
            .array(&base)
            .ok()
            .flatten()
            .filter(|array| ignore_case || matches!(base, Operand::Array(_)) && array.sliced > 0)
        {
            array.first = array.first.member(name, ignore_case)?.ok_or_else(missing)?;
            return Ok(Operand::Array(array));
        }
        let Operand::Object(object) = &base else { return Err(missing()) };
        let mut object = object.class_data()?.unwrap_or_else(|| object.clone());
        if let Place::Absent(why) = object.place {
            return Err(InspectError::Absent(why));
        }
        if let (Kind::Scalar(Encoding::Complex(format)), Some(part)) =
            (&object.ty.kind, ["re", "im"].iter().position(|part| part.eq_ignore_ascii_case(name)))
        {
            let ty = Type::scalar("real", format.size(), Encoding::Real(*format));
            return Ok(Operand::Object(object.home.object(ty, object.place.plus(part as i64 * format.size() as i64))));
        }
        if matches!(object.ty.kind, Kind::Pointer(_)) {
            object = object.referent()?;
        }
        let found = match object.member(name, ignore_case)? {
            None => object.most_derived().map(|whole| whole.member(name, false)).transpose()?.flatten(),
            found => found,
        };
        let static_member = || {
            object.class_names().iter().find_map(|class| self.named(&Name::plain(&format!("::{class}::{name}"))).ok())
        };
        match found {
            Some(member) => self.automatic(member).map(Operand::Object),
            None => static_member().ok_or_else(missing),
        }
    }

    fn selection(&self, subscript: &Subscript) -> Result<Selection> {
        let optional = |expr: &Option<Box<Expr>>| expr.as_ref().map(|expr| self.integer(expr)).transpose();
        Ok(match subscript {
            Subscript::At(index) => Selection::At(self.integer(index)?),
            Subscript::Range { first, last, step } => {
                Selection::Range(optional(first)?, optional(last)?, optional(step)?.unwrap_or(1))
            }
        })
    }

    fn selected(&self, array: Array<'a>) -> Result<Operand<'a>> {
        if array.extents.is_empty() {
            self.automatic(array.element_at(0)?).map(Operand::Object)
        } else {
            Ok(Operand::Array(array))
        }
    }

    pub(super) fn subscripted(&self, base: &Expr, subscript: &Subscript) -> Result<Operand<'a>> {
        if let Some(result) = self.finished_call(base) {
            return result;
        }
        let value = self.evaluate(base)?;
        // A container's own operator may insert a key or run past the end, where hpd's has refused.
        let is_known = |object: &Object<'a>| !matches!((object.entries(0), object.array()), (Ok(None), Ok(None)));
        match (self.index(value.clone(), subscript), subscript, &value) {
            (Err(error), Subscript::At(key), Operand::Object(object))
                if object.ty.record().is_some() && !is_known(object) =>
            {
                self.or_operator(base, "[]", &[value.clone(), self.evaluate(key)?], error)
            }
            (result, ..) => result,
        }
    }

    pub(super) fn index(&self, base: Operand<'a>, subscript: &Subscript) -> Result<Operand<'a>> {
        if let (Operand::Object(object), Subscript::At(key)) = (&base, subscript)
            && let Some((size, pairs)) = object.entries(u64::MAX)?
        {
            return self.look_up(size, pairs, key);
        }
        let mut array = match (self.array(&base)?, &base) {
            (Some(array), _) => array,
            (None, Operand::Object(object)) if matches!(self.unwrapped(object)?.ty.kind, Kind::Pointer(_)) => {
                self.unwrapped(object)?.pointed_array()?
            }
            (None, _) => return fail(format!("a value of type {} cannot be indexed", base.type_name())),
        };
        if array.sliced == array.extents.len() {
            // After a slice, the next subscript goes to its elements if they are arrays.
            match array.first.array()?.filter(|_| matches!(array.first.ty.kind, Kind::Array(_))) {
                Some(inner) => (array.first, array.extents) = (inner.first, [array.extents, inner.extents].concat()),
                None => array.sliced = 0,
            }
        }
        if array.extents.is_empty() {
            return fail(format!("a value of type {} cannot be indexed", base.type_name()));
        }
        let selection = self.selection(subscript)?;
        array.select(array.sliced, &selection)?;
        array.sliced += usize::from(matches!(selection, Selection::Range(..)));
        self.selected(array)
    }

    /// `first@count`: an array of `first` and what follows it in memory.
    pub(super) fn repeated(&self, first: &Expr, count: &Expr) -> Result<Operand<'a>> {
        let Operand::Object(first) = self.evaluate(first)? else {
            return fail("only something in memory can come before @");
        };
        let Ok(count @ 1..) = u64::try_from(self.integer(count)?) else {
            return fail("the count after @ must be 1 or more");
        };
        first.address()?;
        let extent = Extent::new(0, Some(count), first.size()? as i64);
        Ok(Operand::Array(Array::of(first, extent)))
    }

    fn look_up(&self, size: u64, pairs: Vec<Object<'a>>, key: &Expr) -> Result<Operand<'a>> {
        let (key, searched) = (self.evaluate(key)?, pairs.len() as u64);
        for pair in pairs {
            let found = pair.nested("first")?;
            let is_equal = match found.is_string() {
                true => self.text(&Operand::Object(found))? == self.text(&key)?,
                false => arithmetic::binary(Binary::Equal, found.number()?, self.number(&key)?)?.is_true(),
            };
            if is_equal {
                return pair.nested("second").map(Operand::Object);
            }
        }
        if searched < size {
            return fail(format!(
                "hpd searches the first {searched} of the map's {size} entries, and they lack that key"
            ));
        }
        fail("the map has no such key")
    }

    /// A Fortran array reference or substring, one of hpd's own functions, or else one of the program's.
    /// `assumed` is the type of the result, for a function that has no debug information.
    pub(super) fn apply(
        &self,
        base: &Expr,
        arguments: &[Subscript],
        assumed: Option<Arc<Type>>,
    ) -> Result<Operand<'a>> {
        if let Some(result) = self.finished_call(base) {
            return result;
        }
        let has_parts = |operand: &Operand<'a>| {
            !matches!(self.array(operand), Ok(None))
                || self.text(operand).is_ok()
                || matches!(operand.kind(), Some(Kind::Text(_)))
        };
        let data = (self.language == Language::Fortran).then(|| self.evaluate(base).ok().filter(has_parts));
        let Some(found) = data.flatten() else {
            return match self.intrinsic(base, arguments) {
                Some(Err(InspectError::Failed(_))) if self.has_own_function(base) => {
                    self.call(base, arguments, assumed)
                }
                Some(result) => result,
                None => self.call(base, arguments, assumed),
            };
        };
        let mut array = match (self.array(&found)?, &found, arguments) {
            (Some(array), ..) => array,
            (None, Operand::Object(object), [range @ Subscript::Range { step: None, .. }])
                if matches!(object.ty.kind, Kind::Text(_)) =>
            {
                let mut characters = Array::of(object.clone(), Extent::new(1, Some(object.size()?), 1));
                characters.select(0, &self.selection(range)?)?;
                return Ok(Operand::Object(Object { ty: text_type(characters.count()?), ..characters.first }));
            }
            _ => return fail(format!("a value of type {} is not an array", found.type_name())),
        };
        if arguments.len() != array.extents.len() {
            return fail(format!("that array has {} dimensions, not {}", array.extents.len(), arguments.len()));
        }
        for (dimension, subscript) in arguments.iter().enumerate().rev() {
            array.select(dimension, &self.selection(subscript)?)?;
        }
        self.selected(array)
    }
}
