//! What memory an expression covers, how long that lives, and what changed in it.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arrays::{Array, Extent};
use super::context::Context;
use super::home::Home;
use super::names::Meaning;
use super::number::Number;
use super::object::{Bytes, Place, text_type};
use super::operand::Operand;
use super::presentation::{Budget, Presentation};
use super::snapshot::Snapshot;
use super::value::{Axis, Value};
use super::{Result, fail};
use crate::debuginfo::{Encoding, Function, Kind, Language, Type};
use crate::inspect::expr::Expr;
use crate::target::Address;

/// The memory that a watchpoint covers.
#[derive(Clone)]
pub struct Watched {
    pub range: Range<Address>,
    /// Of the whole, or of each element.
    ty: Arc<Type>,
    /// Its extents, and whether it is column-major.
    array: Option<(Vec<Extent>, bool)>,
    /// The first bit and the width of a bit field.
    bits: Option<(u32, u32)>,
    language: Language,
}

/// The same, in a form that outlasts the process. What is no number or pointer becomes bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchedMemory {
    pub range: Range<Address>,
    /// With its size. A pointer has no encoding.
    scalar: Option<(Option<Encoding>, u64)>,
    /// Each axis has its stride.
    array: Option<(Vec<(Axis, i64)>, bool)>,
    bits: Option<(u32, u32)>,
    language: Language,
}

impl From<&Watched> for WatchedMemory {
    fn from(Watched { range, ty, array, bits, language }: &Watched) -> Self {
        let encoding = match ty.kind {
            Kind::Scalar(encoding) => Some(Some(encoding)),
            Kind::Enumeration { signed, .. } => Some(Some(Encoding::Integer { signed })),
            Kind::Pointer(_) => Some(None),
            _ => None,
        };
        let axes = |extents: &[Extent]| extents.iter().map(|extent| (extent.axis, extent.stride)).collect();
        let array = array.as_ref().map(|(extents, column_major)| (axes(extents), *column_major));
        Self { range: range.clone(), scalar: encoding.zip(ty.size), array, bits: *bits, language: *language }
    }
}

impl From<WatchedMemory> for Watched {
    fn from(WatchedMemory { range, scalar, array, bits, language }: WatchedMemory) -> Self {
        let extent = |(axis, stride)| Extent { axis, stride, is_bounded: true };
        let array = array.map(|(axes, column_major)| (axes.into_iter().map(extent).collect(), column_major));
        let (ty, array) = match scalar {
            Some((Some(encoding), size)) => (Type::scalar("number", size, encoding), array),
            Some((None, _)) => (Type::pointer_to(Type::void()), array),
            None => {
                let bytes = Extent::new(0, Some(range.end.0 - range.start.0), 1);
                (Number::integer(0, 1, false).ty(), Some((vec![bytes], false)))
            }
        };
        Self { range, ty, array, bits, language }
    }
}

#[derive(Default)]
pub struct Lifetime {
    /// The routine that declares the variable that the expression starts from.
    pub routine: Option<Arc<str>>,
    /// The function in whose frame the memory lies.
    pub function: Option<&'static Function>,
    /// No pointer or index that the program could change leads to it.
    pub is_fixed_by_name: bool,
    pub is_thread_local: bool,
}

impl Context<'_> {
    pub fn lifetime(&self, expr: &Expr) -> Result<Lifetime> {
        let names: Vec<_> = expr.clone().names_mut().into_iter().map(|name| name.clone()).collect();
        let Some(meaning) = names.first().map(|name| self.meaning(name)).transpose()? else {
            return Ok(Lifetime::default());
        };
        let holder =
            self.object_of(&meaning).and_then(|root| Ok(root.address()?..root.address()?.plus(root.size()? as i64)));
        let is_indirect = match (holder, self.watched(expr, None)) {
            (Ok(holder), Ok(watched)) => !holder.contains(&watched.range.start),
            (Err(_), Ok(_)) => true,
            (_, Err(_)) => !matches!(expr, Expr::Name(_) | Expr::Member(..) | Expr::Index(..) | Expr::Apply(..)),
        };
        let is_fixed_by_name = names.len() == 1 && !is_indirect;
        Ok(match &meaning {
            Meaning::Local { function, routine, variable, .. } => {
                let without_frame = Home::new(self.thread.clone(), None, None).variable(variable);
                let is_static = without_frame.is_ok_and(|object| object.address_if_any().is_some());
                // Such a local has no storage yet on entry to its function.
                let is_sized_at_run_time =
                    self.frame.is_some() && variable.ty().resolve().is_ok_and(|ty| ty.size.is_none());
                Lifetime {
                    routine: function.scopes[*routine].routine.clone(),
                    function: (!is_static && !is_indirect).then_some(function),
                    is_fixed_by_name: is_fixed_by_name && !is_sized_at_run_time,
                    is_thread_local: variable.is_thread_local(),
                }
            }
            Meaning::Global { variable, .. } => {
                Lifetime { is_fixed_by_name, is_thread_local: variable.is_thread_local(), ..Lifetime::default() }
            }
            _ => Lifetime { is_fixed_by_name, ..Lifetime::default() },
        })
    }

    /// `length` replaces the size of the type.
    pub fn watched(&self, expr: &Expr, length: Option<u64>) -> Result<Watched> {
        let operand = self.evaluate(expr)?;
        let (mut first, mut array) = match (self.array(&operand)?, operand) {
            (Some(array), _) if !array.extents.is_empty() && length.is_none() => (array.first.clone(), Some(array)),
            (Some(array), _) => (array.first, None),
            (None, Operand::Object(object)) => (object, None),
            (None, _) => return fail("only something in memory can be watched; for an address, write *(int *)ADDRESS"),
        };
        let mut bits = None;
        if let Place::Bits(holder, start, width) = first.place.clone() {
            (first.place, bits) = (*holder, Some((start, width)));
        }
        if let Some(length) = length.filter(|&length| first.ty.size != Some(length)) {
            let size = first.ty.size.filter(|&size| size > 0 && length % size == 0);
            first.ty = size.map_or(Number::integer(0, 1, false).ty(), |_| first.ty.clone());
            array = Some(Array::of(
                first.clone(),
                Extent::new(0, Some(length / size.unwrap_or(1)), size.unwrap_or(1) as i64),
            ));
        }
        let size = bits.map_or_else(|| first.size(), |(start, width)| Ok((start + width).div_ceil(8).into()))? as i64;
        let reach = array.iter().flat_map(|array| &array.extents).map(Extent::reach);
        if size == 0
            || array.as_ref().is_some_and(|array| array.count() == Ok(0))
            || reach.clone().any(|reach| reach < 0)
        {
            return fail("that is empty or runs backwards, so it cannot be watched");
        }
        array.as_ref().map(Array::count).transpose()?;
        let start = self.thread.target.abi().untagged(first.address()?);
        let range = start..Address(start.0.saturating_add(reach.fold(size, i64::saturating_add) as u64));
        let ty = if matches!(first.ty.kind, Kind::Text(_)) { text_type(size as u64) } else { first.ty };
        Ok(Watched {
            range,
            ty,
            array: array.map(|array| (array.extents, array.column_major)),
            bits,
            language: self.language,
        })
    }

    /// What `watched` holds now.
    pub fn watched_value(&self, watched: &Watched) -> Value {
        let (place, reader) = (Place::Memory(watched.range.start), Self { language: watched.language, ..self.clone() });
        let place = watched.bits.map_or(place.clone(), |(start, width)| Place::Bits(Box::new(place), start, width));
        let (first, mut snapshot) = (
            self.frame_home().object(watched.ty.clone(), place),
            Snapshot::new(&reader, Budget::EVENT, Presentation::OF_COPY),
        );
        match watched.array.clone() {
            Some((extents, column_major)) => snapshot
                .array(&Array::new(first, extents, column_major), false)
                .unwrap_or_else(|error| Value::Unreadable(error.to_string())),
            None => snapshot.part(Ok(first)),
        }
    }

    /// The first part of `watched` that differs between two copies of its bytes: its path, and both values.
    pub fn change(&self, watched: &Watched, old: &[u8], new: &[u8]) -> Option<(String, Value, Value)> {
        let size = watched.bits.map_or(watched.ty.size.unwrap_or(1) as usize, |_| old.len());
        let reader = Self { language: watched.language, ..self.clone() };
        let value = |bytes: &[u8], offset: usize| {
            let place = Place::Bytes(Bytes::known(bytes.get(offset..)?.get(..size)?));
            let place = watched.bits.map_or(place.clone(), |(start, width)| Place::Bits(Box::new(place), start, width));
            Some(
                Snapshot::new(&reader, Budget::EVENT, Presentation::OF_COPY)
                    .part(Ok(self.frame_home().object(watched.ty.clone(), place))),
            )
        };
        let Some((extents, column_major)) = &watched.array else {
            let (before, after) = (value(old, 0)?, value(new, 0)?);
            return if watched.bits.is_some() && before == after {
                None
            } else {
                Some(narrowed(String::new(), before, after, watched.language))
            };
        };
        let array = Array::new(
            self.frame_home().object(watched.ty.clone(), Place::Memory(Address(0))),
            extents.clone(),
            *column_major,
        );
        let offsets = array
            .rows()
            .ok()?
            .flat_map(|(start, count, stride)| (0..count as i64).map(move |index| (start + index * stride) as usize));
        let (position, offset) = offsets
            .enumerate()
            .find(|&(_, offset)| old.get(offset..offset + size) != new.get(offset..offset + size))?;
        let path = Axis::subscripts(&array.axes(), *column_major, position as u64);
        Some(narrowed(path, value(old, offset)?, value(new, offset)?, watched.language))
    }
}

/// Goes down into two structures as far as their first difference.
fn narrowed(path: String, old: Value, new: Value, language: Language) -> (String, Value, Value) {
    if let (Value::Record { fields: before, .. }, Value::Record { fields: after, .. }) = (&old, &new)
        && let Some(((name, before), (_, after))) = before.iter().zip(after).find(|(before, after)| before != after)
    {
        return narrowed(
            format!("{path}{}{name}", if language == Language::Fortran { '%' } else { '.' }),
            before.clone(),
            after.clone(),
            language,
        );
    }
    (path, old, new)
}
