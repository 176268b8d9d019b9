//! Decides what a value opens into: its members, elements, entries or target, as `print` would see them.

use super::{Inside, Item, Node};
use crate::debuginfo::{Encoding, Kind, Language};
use crate::inspect::arrays::Array;
use crate::inspect::containers::Wrapped;
use crate::inspect::context::Context;
use crate::inspect::object::{Object, Place};
use crate::inspect::operand::Operand;
use crate::inspect::presentation::Handles;
use crate::inspect::views::Viewed;
use crate::inspect::{Result, Value};

/// `text`, so that a subscript or a member can follow it.
fn enclosed(text: &str) -> String {
    let mut depth = 0;
    let has_operator = text.replace("->", ".").chars().any(|c| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        depth == 0 && !c.is_alphanumeric() && !"_.%:#$)]".contains(c)
    });
    if has_operator || text.starts_with('(') { format!("({text})") } else { text.to_owned() }
}

/// An array with no bounds, or with rubbish for them, does not open.
fn elements<'a>(array: Array<'a>, owner: Option<String>, fixed: Vec<i64>) -> Inside<'a> {
    if array.extents.is_empty() || array.count().is_err() {
        Inside::Nothing
    } else {
        Inside::Elements(array, owner, fixed)
    }
}

impl<'a> Context<'a> {
    pub(super) fn inside(&self, node: &Node<'a>) -> Result<Inside<'a>> {
        let owner = node.expression.as_deref().map(enclosed);
        let operand = match node.item.as_ref().map_err(Clone::clone)? {
            Item::Native(operand) => operand.clone(),
            Item::Python(value) if let Some(operand) = value.native() => operand,
            Item::Python(value) => {
                return Ok(match (value.item_count()?, value.attributes()?) {
                    (Some(count), attributes) if attributes.is_empty() => Inside::Items(value.clone(), count, owner),
                    (_, attributes) => Inside::Listed(Node::all_of_python(attributes, owner.as_deref())),
                });
            }
        };
        match operand {
            Operand::Number(_) => Ok(Inside::Nothing),
            Operand::Object(object) => self.inside_object(&object, owner),
            Operand::Array(array) => {
                // After a slice, a subscript would go to a later dimension, or to each element.
                let is_slice = array.sliced > 0 || array.column_major && node.fixed.is_empty();
                let is_flat = (array.extents.len() == 1 || array.column_major)
                    && matches!(array.first.ty.kind, Kind::Scalar(_) | Kind::Enumeration { .. });
                let is_named = array.first.address_if_any().is_some() && (is_flat || !is_slice);
                Ok(elements(array, owner.filter(|_| is_named), node.fixed.clone()))
            }
        }
    }

    fn inside_object(&self, object: &Object<'a>, owner: Option<String>) -> Result<Inside<'a>> {
        let listed = |parts: Vec<(String, Result<Operand<'a>>)>| {
            Inside::Listed(parts.into_iter().map(|(name, part)| Node::named(name, part, None)).collect())
        };
        let is_handle = object.handle_kind(Handles::ByType).is_some() && object.ty.record().is_none();
        match &object.place {
            Place::Shown(value) if let Value::Record { fields, .. } = &**value => {
                return Ok(listed(
                    fields.iter().map(|(name, it)| (name.clone(), Ok(self.shown("", it.clone())))).collect(),
                ));
            }
            Place::Shown(_) | Place::Absent(_) => return Ok(Inside::Nothing),
            _ if is_handle || object.is_string() => return Ok(Inside::Nothing),
            _ => {}
        }
        match self.viewed(object)? {
            Some(Viewed::Values(values)) => return Ok(listed(values)),
            Some(Viewed::As(Operand::Array(array))) => return Ok(elements(array, owner, Vec::new())),
            Some(Viewed::As(Operand::Object(inner))) => return self.inside_plain(&inner, None),
            Some(Viewed::As(Operand::Number(_))) => return Ok(Inside::Nothing),
            None => {}
        }
        if let Some(members) = object.tuple_members()?.filter(|_| object.standard_name() == Some("tuple")) {
            let member = |(index, it)| {
                let expression = owner.as_ref().map(|owner| format!("{owner}[{index}]"));
                Node::named(format!("[{index}]"), self.automatic(it).map(Operand::Object), expression)
            };
            return Ok(Inside::Listed(members.into_iter().enumerate().map(member).collect()));
        }
        let only = |name: &str, inner, is_dereferenced: bool| {
            let expression = owner.as_ref().filter(|_| is_dereferenced).map(|owner| format!("*{owner}"));
            Inside::Listed(vec![Node::named(name.to_owned(), Ok(Operand::Object(inner)), expression)])
        };
        match object.wrapped()? {
            _ if let Some(Ok(element)) = object.iterated() => {
                Ok(element.map_or(Inside::Nothing, |it| only("*", it, true)))
            }
            Some(Wrapped::Nothing) => Ok(Inside::Nothing),
            Some(Wrapped::Pointer(pointer)) => self.inside_plain(&pointer, owner),
            Some(Wrapped::Value(inner)) if matches!(inner.ty.kind, Kind::Scalar(_)) => Ok(Inside::Nothing),
            Some(Wrapped::Value(inner)) => Ok(only("value", inner, object.standard_name() == Some("optional"))),
            None => self.inside_plain(object.class_data()?.as_ref().unwrap_or(object), owner),
        }
    }

    /// For an object that stands for itself.
    fn inside_plain(&self, object: &Object<'a>, owner: Option<String>) -> Result<Inside<'a>> {
        if let Some(array) = object.array()? {
            // Setting an element of a set would break its order.
            let is_set = object.standard_name().is_some_and(|name| name.ends_with("set"));
            return Ok(elements(array, owner.filter(|_| !is_set), Vec::new()));
        }
        Ok(match &object.ty.kind {
            Kind::Record(_) if let Some((size, _)) = object.entries(0)? => {
                // A key may stand for several entries of a multimap.
                let has_unique_keys = object.standard_name().is_some_and(|name| !name.contains("multi"));
                Inside::Entries(object.clone(), size, owner.filter(|_| has_unique_keys))
            }
            Kind::Record(_) => {
                let sign = if self.language == Language::Fortran { '%' } else { '.' };
                Inside::Members(object.clone(), owner.map(|owner| format!("{owner}{sign}")))
            }
            Kind::Pointer(_) => self.inside_pointer(object, owner)?,
            _ => Inside::Nothing,
        })
    }

    fn inside_pointer(&self, pointer: &Object<'a>, owner: Option<String>) -> Result<Inside<'a>> {
        let target = pointer.referent()?;
        let is_text = matches!(target.ty.kind, Kind::Scalar(Encoding::Character { .. }));
        if is_text
            || target.address_if_any() == Some(0)
            || matches!(target.ty.kind, Kind::Void | Kind::Function(_) | Kind::Opaque)
        {
            return Ok(Inside::Nothing);
        }
        // The heap checker knows how many elements follow.
        if let Ok(mut array) = pointer.pointed_array()
            && array.bound_by_heap_block().is_ok()
            && array.count().is_ok_and(|count| count > 1)
            && target.most_derived().is_none()
        {
            return Ok(elements(array, owner, Vec::new()));
        }
        if target.ty.record().is_some() && target.standard_name().is_none() && !self.has_view(&target) {
            return Ok(Inside::Members(target, owner.map(|owner| format!("{owner}->"))));
        }
        let expression = owner.map(|owner| format!("*{owner}"));
        Ok(Inside::Listed(vec![Node::named("*".to_owned(), Ok(Operand::Object(target)), expression)]))
    }
}
