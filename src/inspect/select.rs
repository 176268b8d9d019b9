//! Picks a part of an operand: a member, an element, a slice or a substring.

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
        let elements = match &base {
            Operand::Array(array) => Some(array.clone()).filter(|array| ignore_case || array.sliced > 0),
            Operand::Object(object) if ignore_case => {
                object.class_data()?.as_ref().unwrap_or(object).array().ok().flatten()
            }
            _ => None,
        };
        if let Some(mut array) = elements {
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

    pub(super) fn selection(&self, subscript: &Subscript) -> Result<Selection> {
        let optional = |expr: &Option<Box<Expr>>| expr.as_ref().map(|expr| self.integer(expr)).transpose();
        Ok(match subscript {
            Subscript::At(index) => Selection::At(self.integer(index)?),
            Subscript::Range { first, last, step } => {
                Selection::Range(optional(first)?, optional(last)?, optional(step)?.unwrap_or(1))
            }
        })
    }

    pub(super) fn selected(&self, array: Array<'a>) -> Result<Operand<'a>> {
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
        let is_known = |object: &Object<'a>| !matches!((object.entries(0), self.array(&value)), (Ok(None), Ok(None)));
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
        if let (Operand::Object(object), Subscript::At(index)) = (&base, subscript)
            && object.standard_name() == Some("tuple")
        {
            return self.tuple_member(object, self.integer(index)?);
        }
        let mut array = match (self.array(&base)?, &base) {
            (Some(array), _) => array,
            (None, Operand::Object(object)) if matches!(self.unwrapped(object)?.ty.kind, Kind::Pointer(_)) => {
                self.unwrapped(object)?.pointed_array()?
            }
            (None, _) => return fail(format!("a value of type {} cannot be indexed", base.type_name())),
        };
        if array.sliced == array.extents.len() && !array.absorb_elements()? {
            array.sliced = 0;
        }
        if array.extents.is_empty() {
            return fail(format!("a value of type {} cannot be indexed", base.type_name()));
        }
        let selection = self.selection(subscript)?;
        if matches!(selection, Selection::Range(_, None, _)) {
            array.bound_by_heap_block()?;
        }
        array.select(array.sliced, &selection)?;
        array.sliced += usize::from(matches!(selection, Selection::Range(..)));
        self.selected(array)
    }

    pub(super) fn tuple_member(&self, tuple: &Object<'a>, index: i64) -> Result<Operand<'a>> {
        let members =
            tuple.tuple_members()?.ok_or_else(|| format!("a value of type {} is not a tuple", tuple.ty.name))?;
        let member = members
            .get(index as usize)
            .ok_or_else(|| format!("there is no member {index} among its {}", members.len()))?;
        self.automatic(member.clone()).map(Operand::Object)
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

    /// `a(i, j)`: an element or a section of an array, or a substring in Fortran.
    pub(super) fn in_parentheses(&self, found: Operand<'a>, arguments: &[Subscript]) -> Result<Operand<'a>> {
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
        // In `cells(:)%v(2)` and `names(:)(1:3)` the subscripts go to each element.
        let is_section =
            matches!(found, Operand::Array(_)) && (array.column_major || array.sliced == array.extents.len());
        if is_section && matches!(array.first.ty.kind, Kind::Text(_)) {
            let first = self.in_parentheses(Operand::Object(array.first.clone()), arguments)?.object().cloned();
            return Ok(Operand::Array(Array { first: first.unwrap_or(array.first), ..array }));
        }
        let outer = array.extents.len();
        let skipped = if is_section && array.absorb_elements()? { outer } else { 0 };
        if skipped + arguments.len() != array.extents.len() {
            return fail(format!(
                "that array has {} dimensions, not {}",
                array.extents.len() - skipped,
                arguments.len()
            ));
        }
        for (dimension, subscript) in arguments.iter().enumerate().rev() {
            array.select(skipped + dimension, &self.selection(subscript)?)?;
        }
        self.selected(array)
    }
}
