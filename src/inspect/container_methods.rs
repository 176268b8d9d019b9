//! The usual accessors of containers and views, which hpd answers from their fields without a call.

use super::arrays::{Array, Selection};
use super::containers::Wrapped;
use super::context::Context;
use super::number::Number;
use super::object::Object;
use super::operand::Operand;
use super::{Result, fail};
use crate::debuginfo::{Kind, Language, Template, without_default_arguments};
use crate::inspect::expr::Subscript;

const OF_SEQUENCES: [&str; 11] =
    ["size", "length", "empty", "front", "back", "top", "data", "c_str", "rows", "cols", "extent"];

impl<'a> Context<'a> {
    /// `None` if the method is left to the program.
    pub(super) fn container_method(
        &self,
        owner: &Operand<'a>,
        name: &str,
        arguments: &[Subscript],
    ) -> Option<Result<Operand<'a>>> {
        let owner = match owner {
            _ if self.language == Language::Fortran || arguments.len() != usize::from(name == "extent") => return None,
            Operand::Object(pointer) if matches!(pointer.ty.kind, Kind::Pointer(_)) => {
                Operand::Object(pointer.referent().ok()?)
            }
            other => other.clone(),
        };
        if let Operand::Object(object) = &owner {
            if let Some(result) = self.wrapper_method(object, name).transpose() {
                return Some(result);
            }
            OF_SEQUENCES.contains(&name).then_some(()).filter(|()| self.stands_in_for(object, name))?;
        }
        match self.array(&owner).transpose().filter(|_| OF_SEQUENCES.contains(&name))? {
            Ok(array) => self.sequence_method(&owner, array, name, arguments.first()).transpose(),
            Err(error) => Some(Err(error)),
        }
    }

    fn wrapper_method(&self, object: &Object<'a>, name: &str) -> Result<Option<Operand<'a>>> {
        let number = |number| Ok(Some(self.result(number)));
        match (object.standard_name().unwrap_or_default(), name) {
            (_, "size") if let Some(size) = object.kept_size()? => number(Number::long(size as i64)),
            (_, "empty") if let Some(size) = object.kept_size()? => number(Number::Logical(size == 0)),
            ("optional", "has_value") => number(Number::Logical(!matches!(object.wrapped()?, Some(Wrapped::Nothing)))),
            ("variant", "index") => number(Number::unsigned_long(object.alternative()?.unwrap_or(u64::MAX))),
            ("optional", "value") | ("unique_ptr" | "shared_ptr" | "reference_wrapper", "get") | ("atomic", "load") => {
                Ok(Some(Operand::Object(self.unwrapped(object)?)))
            }
            ("complex", "real" | "imag") if let Some(value) = object.plain_value() => {
                self.member(Operand::Object(value), &name[..2]).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn sequence_method(
        &self,
        owner: &Operand<'a>,
        mut array: Array<'a>,
        name: &str,
        argument: Option<&Subscript>,
    ) -> Result<Option<Operand<'a>>> {
        let (count, number) = (array.count()?, |number| Ok(Some(self.result(number))));
        let container = if let Operand::Object(object) = owner { object.standard_name() } else { None };
        match (name, &array.extents[..], argument) {
            ("size" | "length", ..) => number(Number::long(count as i64)),
            ("empty", ..) => number(Number::Logical(count == 0)),
            ("rows", [rows, _], _) => number(Number::long(rows.axis.count as i64)),
            ("cols", [_, columns], _) => number(Number::long(columns.axis.count as i64)),
            ("extent", extents, Some(Subscript::At(dimension))) => number(Number::long(
                extents.get(self.integer(dimension)? as usize).map_or(1, |it| it.axis.count as i64),
            )),
            ("data" | "c_str", ..) => Ok(array.first.pointer_to_it().ok().map(Operand::Object)),
            ("front" | "back" | "top", [_], _) if count == 0 => fail(format!("it is empty, so it has no {name}")),
            ("front" | "back" | "top", [only], _) => {
                let is_last = name == "back" || container == Some("stack");
                array.select(0, &Selection::At(only.axis.index(if is_last { count - 1 } else { 0 })))?;
                self.selected(array).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// `std::get<1>(object)` or `std::get<double>(object)`.
    pub(super) fn gotten(&self, object: &Object<'a>, getter: &Template<'_>) -> Result<Operand<'a>> {
        let plain = |name: &str| without_default_arguments(name).replace(' ', "");
        let by_type = || {
            let wanted = plain(getter.arguments.first()?);
            object
                .ty
                .template()?
                .arguments
                .iter()
                .position(|argument| plain(argument) == wanted)
                .map(|index| index as i64)
        };
        let index = getter
            .number(0)
            .or_else(by_type)
            .ok_or_else(|| format!("{} has no member of that type", object.ty.name))?;
        match (object.standard_name(), object.array()?) {
            (Some("variant"), _) => match object.alternative()? {
                Some(held) if held as i64 != index => {
                    fail(format!("that variant holds alternative {held}, not {index}"))
                }
                _ => self.unwrapped(object).map(Operand::Object),
            },
            (Some("array"), Some(mut array)) => {
                array.select(0, &Selection::At(index)).and_then(|()| self.selected(array))
            }
            _ => self.tuple_member(object, index),
        }
    }
}
