//! Copies an object out of the program as a `Value`, within a budget.

use super::arrays::Array;
use super::containers::Wrapped;
use super::object::{Bytes, Object, Place};
use super::value::Value;
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::{Encoding, Field, Kind, Language};
use crate::target::arch::PAGE_SIZE;

/// Limits on one printed value: its parts, its depth, one string, and the bytes read to find equal runs.
pub(super) const MAX_PARTS: usize = 10_000;
const MAX_DEPTH: usize = 24;
const MAX_TEXT: u64 = 4096;
const MAX_SCANNED: u64 = 1 << 30;

pub(super) struct Snapshot {
    language: Language,
    parts_left: usize,
    scan_left: u64,
    depth: usize,
}

impl Snapshot {
    pub fn new(language: Language, parts: usize) -> Self {
        Self {
            language,
            parts_left: parts,
            scan_left: MAX_SCANNED / (MAX_PARTS / parts.max(1)).max(1) as u64,
            depth: 0,
        }
    }

    /// Having no value is an answer; failing to read one is an error.
    pub fn settle(result: Result<Value>) -> Result<Value> {
        match result {
            Err(InspectError::Absent(why)) => Ok(Value::Absent(why)),
            other => other,
        }
    }

    /// A part of something larger, which a failure must not spoil.
    pub fn part(&mut self, object: Result<Object<'_>>) -> Value {
        if self.parts_left == 0 || self.depth > MAX_DEPTH {
            return Value::Omitted;
        }
        self.parts_left -= 1;
        self.depth += 1;
        let value = Self::settle(object.and_then(|object| self.object(&object)));
        self.depth -= 1;
        value.unwrap_or_else(|error| Value::Unreadable(error.to_string()))
    }

    pub fn object(&mut self, object: &Object<'_>) -> Result<Value> {
        if let Place::Absent(why) = object.place {
            return Ok(Value::Absent(why));
        }
        if let Some(array) = object.array()? {
            return self.array(&array, object.ty.record().is_some());
        }
        match &object.ty.kind {
            Kind::Scalar(Encoding::Character { .. }) => {
                Ok(Value::Character(object.count()? as u32 & u32::MAX >> (32 - 8 * object.size()?.min(4))))
            }
            Kind::Scalar(_) => Ok(object.number()?.to_value()),
            Kind::Enumeration { members, .. } => {
                let (number, value) = (object.number()?, object.number()?.truncated()?);
                Ok(members
                    .iter()
                    .find(|member| member.1 == value)
                    .map_or(number.to_value(), |member| Value::Enumerator { name: member.0.to_owned(), value }))
            }
            Kind::Text(_) => {
                let length = object.size()?;
                let mut bytes = vec![0; length.min(MAX_TEXT) as usize];
                object.read(&mut bytes).map(|()| Value::Text { bytes, is_cut: length > MAX_TEXT })
            }
            Kind::Pointer(_) => self.pointer(object),
            // Inside a structure, a reference may lead back to where we came from.
            Kind::Reference(_)
                if object.referent()?.ty.record().is_some() && self.depth > 1 && !object.referent()?.is_string() =>
            {
                address_of(&object.referent()?)
            }
            Kind::Reference(_) => Ok(self.part(object.referent())),
            Kind::Function(_) => address_of(object),
            Kind::Record(_) => self.record(object),
            Kind::Void => fail("that is void; cast the pointer to a type first"),
            Kind::Opaque | Kind::Array(_) => {
                fail(format!("the debug information does not describe {}", object.ty.name))
            }
        }
    }

    fn pointer(&mut self, pointer: &Object<'_>) -> Result<Value> {
        let referent = pointer.referent();
        let is_null = matches!(pointer.pointer(), Ok(address) if address.0 == 0);
        let target = match referent.as_ref().map(|referent| &referent.ty.kind) {
            Ok(_) if is_null && self.language == Language::Fortran => return Ok(Value::Absent(Absence::Null)),
            Ok(Kind::Scalar(_) | Kind::Text(_) | Kind::Array(_)) if self.language == Language::Fortran => {
                return Ok(self.part(referent));
            }
            Ok(Kind::Scalar(Encoding::Character { .. })) if !is_null => {
                Some(c_string(pointer).unwrap_or_else(|error| Value::Unreadable(error.to_string())))
            }
            _ => None,
        };
        Ok(match address_of(&referent?)? {
            Value::Pointer { address, symbol, .. } => {
                Value::Pointer { address, symbol: symbol.filter(|_| target.is_none()), target: target.map(Box::new) }
            }
            other => other,
        })
    }

    fn record(&mut self, object: &Object<'_>) -> Result<Value> {
        if let Some((size, pairs)) = object.entries(self.parts_left as u64 / 2)? {
            let entries = pairs.iter().map(|pair| (self.part(pair.nested("first")), self.part(pair.nested("second"))));
            return Ok(Value::Map { size, entries: entries.take_while(|entry| entry.0 != Value::Omitted).collect() });
        }
        match object.wrapped()? {
            Some(Wrapped::Nothing) => return Ok(Value::Nothing),
            Some(Wrapped::Value(value)) => return Ok(self.part(Ok(value))),
            Some(Wrapped::Pointer(pointer)) => {
                let address = pointer.pointer()?.0;
                // Only the outermost are followed, since shared pointers can go round in a circle.
                let target = (address != 0 && self.depth < 3).then(|| self.whole(pointer.referent()));
                return Ok(Value::Pointer { address: Some(address), symbol: None, target: target.map(Box::new) });
            }
            None => {}
        }
        if let Some(data) = object.class_data()? {
            return if self.depth > 3 && data.ty.record().is_some() {
                address_of(&data)
            } else {
                Ok(named(self.part(Ok(data.clone())), &data))
            };
        }
        if let (Some(size @ 1..), 0) = (object.ty.size, self.depth)
            && object.address_if_any().is_some()
        {
            // One clear error for a wild pointer, rather than one for each field.
            object.read(&mut [0]).and(object.place.plus(size as i64 - 1).read(object.home.target(), &mut [0]))?;
        }
        let mut fields = Vec::new();
        for base in object.with_bases().iter().skip(1).rev() {
            let inherited = self.own_fields(base)?;
            // A name that is hidden or ambiguous gets its class in front.
            let is_plain = |name: &str| {
                object.class_member(name).is_ok_and(|member| {
                    member.and_then(|member| member.address_if_any())
                        == base.own_member(name).ok().flatten().and_then(|member| member.address_if_any())
                })
            };
            fields.extend(inherited.into_iter().map(|(name, value)| {
                (if is_plain(&name) { name } else { format!("{}::{name}", base.ty.name) }, value)
            }));
        }
        fields.extend(self.own_fields(object)?);
        Ok(Value::Record { actual_type: None, fields })
    }

    /// Without those of the bases, and those that the compiler added for itself.
    pub fn own_fields(&mut self, object: &Object<'_>) -> Result<Vec<(String, Value)>> {
        let Some(record) = object.ty.record() else { return Ok(Vec::new()) };
        let is_hidden = |field: &Field| field.is_artificial && field.name.is_some_and(|name| name.starts_with('_'));
        let shown = record.fields.iter().filter(|field| !field.is_base && !is_hidden(field));
        let mut fields = Vec::new();
        for field in shown {
            match (field.name, self.part(object.field(field))) {
                (None, Value::Record { fields: inner, .. }) => fields.extend(inner),
                (None, value) => fields.push((format!("<{}>", field.ty.resolve()?.name), value)),
                (Some(name), value) => fields.push((record.written_name(name).to_owned(), value)),
            }
        }
        Ok(fields)
    }

    /// What a pointer leads to, as the type that it really has.
    fn whole(&mut self, object: Result<Object<'_>>) -> Value {
        match object.as_ref().ok().and_then(Object::most_derived) {
            Some(whole) => named(self.part(Ok(whole.clone())), &whole),
            None => self.part(object),
        }
    }

    /// Characters make a string: all of them if `is_counted`, else those before the first NUL.
    pub fn array(&mut self, array: &Array<'_>, is_counted: bool) -> Result<Value> {
        let is_text = matches!(array.first.ty.kind, Kind::Scalar(Encoding::Character { .. }));
        match array.extents.as_slice() {
            [] => return self.object(&array.element_at(0)?),
            [only] if is_text && !array.column_major => {
                return text(array, is_counted || array.sliced > 0, only.is_bounded);
            }
            [outer @ .., _] if is_text && !array.column_major => return self.lines(array, outer.len()),
            [only] if !only.is_bounded && !array.column_major => return address_of(&array.first),
            _ => {}
        }
        let mut runs: Vec<(u64, Value)> = Vec::new();
        if matches!(array.first.ty.kind, Kind::Scalar(_)) && matches!(array.first.place, Place::Memory(_)) {
            self.scalars(array, &mut runs)?;
        } else {
            for element in array.elements()? {
                match self.part(element) {
                    Value::Omitted => break,
                    value => extend_runs(&mut runs, value),
                }
            }
        }
        Ok(Value::Array { axes: array.axes(), column_major: array.column_major, runs })
    }

    fn scalars(&mut self, array: &Array<'_>, runs: &mut Vec<(u64, Value)>) -> Result<()> {
        let (size, mut last) = (array.first.size()? as usize, Vec::new());
        array.announce_scan(self.scan_left);
        array.scan(|bytes| {
            self.scan_left = self.scan_left.saturating_sub(bytes.len() as u64 + 256);
            if let Some(run) =
                runs.last_mut().filter(|_| bytes[..size] == last && bytes[size..] == bytes[..bytes.len() - size])
            {
                run.0 += (bytes.len() / size) as u64;
                return Ok(self.scan_left > 0);
            }
            for element in bytes.chunks(size) {
                match runs.last_mut() {
                    Some(run) if element == last => run.0 += 1,
                    _ if self.parts_left == 0 => return Ok(false),
                    _ => {
                        extend_runs(
                            runs,
                            self.part(Ok(array
                                .first
                                .home
                                .object(array.first.ty.clone(), Place::Bytes(Bytes::known(element))))),
                        );
                        element.clone_into(&mut last);
                    }
                }
            }
            Ok(self.scan_left > 0)
        })
    }

    /// A C array of strings, whose last dimension holds the characters.
    fn lines(&mut self, array: &Array<'_>, outer: usize) -> Result<Value> {
        let starts = Array { extents: array.extents[..outer].to_vec(), ..array.clone() };
        let mut runs = Vec::new();
        for first in starts.elements()?.take(self.parts_left) {
            extend_runs(&mut runs, text(&Array::of(first?, array.extents[outer]), false, true)?);
            self.parts_left -= 1;
        }
        Ok(Value::Array { axes: starts.axes(), column_major: false, runs })
    }
}

fn extend_runs(runs: &mut Vec<(u64, Value)>, value: Value) {
    match runs.last_mut() {
        Some(run) if run.1 == value => run.0 += 1,
        _ => runs.push((1, value)),
    }
}

pub(super) fn named(value: Value, object: &Object<'_>) -> Value {
    match value {
        Value::Record { fields, .. } => Value::Record { actual_type: Some(object.ty.name.to_string()), fields },
        other => other,
    }
}

fn address_of(object: &Object<'_>) -> Result<Value> {
    let Ok(address) = object.address() else { return Ok(Value::Absent(Absence::OptimisedOut)) };
    let found = object.home.target().modules().with_data_at(address).and_then(|mapped| {
        let symbol = mapped.file.module()?.symbols().at(mapped.to_file(address))?;
        Some((symbol, mapped.to_file(address).0 - symbol.address.0))
    });
    let symbol = found.map(
        |(symbol, offset)| if offset == 0 { symbol.demangled() } else { format!("{}+{offset}", symbol.demangled()) },
    );
    Ok(Value::Pointer {
        address: Some(address.0).filter(|_| !found.is_some_and(|(symbol, _)| symbol.is_function)),
        symbol,
        target: None,
    })
}

pub(super) fn c_string(pointer: &Object<'_>) -> Result<Value> {
    text(&pointer.pointed_array()?, false, false)
}

pub(super) fn text(array: &Array<'_>, is_counted: bool, is_bounded: bool) -> Result<Value> {
    let (unit, length) = (array.first.size()?.clamp(1, 4) as usize, if is_bounded { array.count()? } else { u64::MAX });
    let (mut bytes, mut done) = (Vec::new(), 0);
    while done < length.min(MAX_TEXT) {
        // A page at a time, since the next one may not be there.
        let element = array.element_at(array.extents[0].stride.wrapping_mul(done as i64))?;
        let in_page = element
            .address_if_any()
            .filter(|_| array.extents[0].stride == unit as i64)
            .map_or(1, |address| (PAGE_SIZE - address % PAGE_SIZE).div_ceil(unit as u64));
        let mut buffer = vec![0; in_page.min(length.min(MAX_TEXT) - done) as usize * unit];
        if element.read(&mut buffer).is_err() {
            // A core has only as much of a page of constants as the file does.
            buffer.truncate(unit);
            element.read(&mut buffer)?;
        }
        for code in buffer.chunks(unit) {
            match code.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte)) {
                0 if !is_counted => return Ok(Value::Text { bytes, is_cut: false }),
                byte if unit == 1 => bytes.push(byte as u8),
                wide => bytes.extend(char::from_u32(wide).unwrap_or(char::REPLACEMENT_CHARACTER).to_string().bytes()),
            }
            done += 1;
        }
    }
    Ok(Value::Text { bytes, is_cut: done < length })
}
