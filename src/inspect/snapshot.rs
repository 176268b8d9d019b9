//! Copies an object out of the program as a `Value`, within a budget.

use std::cell::OnceCell;

use super::arrays::Array;
use super::containers::Wrapped;
use super::context::Context;
use super::mpi_library::{HandleKind, MpiObjects};
use super::object::{Bytes, Object, Place};
use super::operand::Operand;
use super::presentation::{Budget, Handles, Members, Presentation};
use super::strings::{c_string, fixed_text, text};
use super::value::Value;
use super::views::Viewed;
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::{Encoding, Kind, Language};

const MAX_DEPTH: usize = 24;
/// An outline goes on past its budget, but opens nothing further once it has this many parts more.
const MAX_OVERRUN: usize = 4000;
/// The first row of a matrix is shown whole if it is no longer.
const MAX_WHOLE_ROW: u64 = 64;

pub(super) struct Snapshot<'c, 'a> {
    context: &'c Context<'a>,
    presentation: Presentation,
    budget: Budget,
    spent: usize,
    scanned: u64,
    depth: usize,
    /// How many arrays, maps and structures are open, and how many of those are structures.
    nesting: u32,
    open_records: u32,
    /// Every scalar is shown, and the start of each inner array.
    is_outline: bool,
    /// The budget ended in the middle of something that an outline would show better.
    was_cut_inside: bool,
    mpi: OnceCell<Option<Box<dyn MpiObjects + 'a>>>,
}

impl<'c, 'a> Snapshot<'c, 'a> {
    pub fn new(context: &'c Context<'a>, budget: Budget, presentation: Presentation) -> Self {
        let (spent, scanned, depth, nesting, open_records, is_outline, was_cut_inside, mpi) = Default::default();
        Self {
            context,
            presentation,
            budget,
            spent,
            scanned,
            depth,
            nesting,
            open_records,
            is_outline,
            was_cut_inside,
            mpi,
        }
    }

    /// What `take` gives if that fits the budget, and else an outline of it.
    pub fn whole_or_outline<T>(
        context: &'c Context<'a>,
        budget: Budget,
        presentation: Presentation,
        take: impl Fn(&mut Self) -> T,
    ) -> T {
        let mut snapshot = Self::new(context, budget, presentation);
        let whole = take(&mut snapshot);
        if !snapshot.was_cut_inside {
            return whole;
        }
        take(&mut Self { is_outline: true, ..Self::new(context, budget, presentation) })
    }

    /// Having no value is an answer; failing to read one is an error.
    pub fn settle(result: Result<Value>) -> Result<Value> {
        match result {
            Err(InspectError::Absent(why)) => Ok(Value::Absent(why)),
            other => other,
        }
    }

    /// A part of something larger, which a failure must not spoil.
    pub fn part(&mut self, object: Result<Object<'a>>) -> Value {
        self.operand_part(object.map(Operand::Object))
    }

    fn operand_part(&mut self, operand: Result<Operand<'a>>) -> Value {
        let is_scalar =
            operand.as_ref().is_ok_and(|it| matches!(it.kind(), Some(Kind::Scalar(_) | Kind::Enumeration { .. })));
        let is_over = match self.is_outline {
            true => self.spent >= self.budget.parts + MAX_OVERRUN && !is_scalar,
            false => self.spent >= self.budget.parts,
        };
        self.was_cut_inside |= is_over;
        if is_over || self.depth > MAX_DEPTH {
            return Value::Omitted;
        }
        self.spent += 1;
        self.depth += 1;
        let value = Self::settle(operand.and_then(|operand| self.operand(&operand)));
        self.depth -= 1;
        value.unwrap_or_else(|error| Value::Unreadable(error.to_string()))
    }

    /// Whether an array or a map that shows `taken` elements may show another.
    fn has_room(&mut self, taken: usize, is_scalar: bool) -> bool {
        if self.is_outline && self.nesting > 1 {
            return taken < if is_scalar { self.budget.start } else { self.budget.start / 4 };
        }
        self.was_cut_inside |= self.spent >= self.budget.parts && self.nesting > 1;
        self.spent < self.budget.parts
    }

    fn opened<T>(&mut self, is_record: bool, work: impl FnOnce(&mut Self) -> T) -> T {
        (self.nesting, self.open_records) = (self.nesting + 1, self.open_records + u32::from(is_record));
        let result = work(self);
        (self.nesting, self.open_records) = (self.nesting - 1, self.open_records - u32::from(is_record));
        result
    }

    pub fn operand(&mut self, operand: &Operand<'a>) -> Result<Value> {
        match operand {
            Operand::Number(number) if self.presentation.handles == Handles::ByType => Ok(number.to_value()),
            Operand::Number(number) => self.object(&self.context.holding(*number)?),
            Operand::Array(array) => self.array(array, false),
            Operand::Object(object) => self.object(object),
        }
    }

    pub fn object(&mut self, object: &Object<'a>) -> Result<Value> {
        match &object.place {
            Place::Absent(why) => return Ok(Value::Absent(*why)),
            Place::Shown(value) => return Ok(Value::clone(value)),
            _ => {}
        }
        if let Some(kind) = object.handle_kind(self.presentation.handles)
            && let Some(library) = self.mpi.get_or_init(|| self.context.mpi_objects(object.home.target()))
            && let Some(value) = library.value_of(kind, &|bytes| object.read(bytes), object.ty.size)?
        {
            return Ok(value);
        }
        match self.presentation.members {
            Members::Raw if self.depth == 0 && object.ty.record().is_some() => return self.members(object),
            Members::Viewed => match self.context.viewed(object)? {
                Some(Viewed::As(operand)) => return self.operand(&operand),
                Some(Viewed::Values(values)) => {
                    let field = |this: &mut Self, (name, value)| (name, this.operand_part(value));
                    let fields = self.opened(true, |this| values.into_iter().map(|it| field(this, it)).collect());
                    return Ok(Value::Record { actual_type: None, fields });
                }
                None => {}
            },
            _ => {}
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
            Kind::Text(_) => fixed_text(object),
            Kind::Pointer(_) => self.pointer(object),
            // Inside a structure, a reference may lead back to where we came from.
            Kind::Reference(_)
                if object.referent()?.ty.record().is_some() && self.depth > 1 && !object.referent()?.is_string() =>
            {
                address_of(&object.referent()?)
            }
            Kind::Reference(_) => Ok(self.part(object.referent())),
            Kind::Function(_) => address_of(object),
            Kind::MemberPointer { .. } => object.member_pointer_text().map(Value::Described),
            Kind::Record(_) => self.record(object),
            Kind::Void => fail("that is void; cast the pointer to a type first"),
            Kind::Opaque | Kind::Array(_) => {
                fail(format!("the debug information does not describe {}", object.ty.name))
            }
        }
    }

    fn pointer(&mut self, pointer: &Object<'a>) -> Result<Value> {
        let referent = pointer.referent();
        let is_null = matches!(pointer.pointer(), Ok(address) if address.0 == 0);
        let target = match referent.as_ref().map(|referent| &referent.ty.kind) {
            Ok(_) if is_null && self.context.language == Language::Fortran => return Ok(Value::Absent(Absence::Null)),
            Ok(Kind::Scalar(_) | Kind::Text(_) | Kind::Array(_)) if self.context.language == Language::Fortran => {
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

    fn record(&mut self, object: &Object<'a>) -> Result<Value> {
        let limit = (self.budget.parts.saturating_sub(self.spent) / 2).max(self.budget.start) + 1;
        if let Some((size, pairs)) = object.entries(limit as u64)? {
            let entry = |this: &mut Self, (taken, pair): (usize, &Object<'a>)| {
                this.has_room(taken, false).then(|| (this.part(pair.nested("first")), this.part(pair.nested("second"))))
            };
            let entries = self.opened(false, |this| pairs.iter().enumerate().map_while(|it| entry(this, it)).collect());
            return Ok(Value::Map { size, entries });
        }
        if object.standard_name() == Some("tuple") {
            let members = object.tuple_members()?.into_iter().flatten().enumerate();
            let fields = self
                .opened(true, |this| members.map(|(index, it)| (format!("[{index}]"), this.part(Ok(it)))).collect());
            return Ok(Value::Record { actual_type: None, fields });
        }
        if let Some(Ok(element)) = object.iterated() {
            let Some(element) = element else { return Ok(Value::Described("end".to_owned())) };
            let (address, target) = (element.address_if_any(), (self.depth < 3).then(|| self.part(Ok(element))));
            return Ok(Value::Pointer { address, symbol: None, target: target.map(Box::new) });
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
        self.members(object)
    }

    fn members(&mut self, object: &Object<'a>) -> Result<Value> {
        if self.presentation.depth.is_some_and(|depth| self.open_records >= depth) {
            return Ok(Value::Omitted);
        }
        if let (Some(size @ 1..), 0) = (object.ty.size, self.depth)
            && object.address_if_any().is_some()
        {
            // One clear error for a wild pointer, rather than one for each field.
            object.read(&mut [0]).and(object.place.plus(size as i64 - 1).read(object.home.target(), &mut [0]))?;
        }
        let members = self.context.all_members(object, self.presentation.members)?;
        let fields = self.opened(true, |this| members.into_iter().map(|(name, it)| (name, this.part(it))).collect());
        Ok(Value::Record { actual_type: None, fields })
    }

    /// What a pointer leads to, as the type that it really has.
    fn whole(&mut self, object: Result<Object<'a>>) -> Value {
        match object.as_ref().ok().and_then(Object::most_derived) {
            Some(whole) => named(self.part(Ok(whole.clone())), &whole),
            None => self.part(object),
        }
    }

    /// Characters make a string: all of them if `is_counted`, else those before the first NUL.
    pub fn array(&mut self, array: &Array<'a>, is_counted: bool) -> Result<Value> {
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
        if self.presentation.handles == Handles::Integers(HandleKind::Status)
            && let Some(statuses) = array.as_statuses()
        {
            return self.array(&statuses, false);
        }
        let is_scalar = matches!(array.first.ty.kind, Kind::Scalar(_))
            && matches!(
                array.first.place,
                Place::Memory(_) | Place::Computed(..) | Place::Scattered(..) | Place::Bits(..)
            );
        let row = match (&array.extents[..], array.column_major) {
            ([fastest, _, ..], true) | ([.., _, fastest], false) => fastest.axis.count.max(1),
            _ => 1,
        };
        let mut runs =
            self.opened(false, |this| if is_scalar { this.scalars(array, row) } else { this.parts(array) })?;
        end_at_row(&mut runs, row);
        Ok(Value::Array { axes: array.axes(), column_major: array.column_major, runs })
    }

    fn parts(&mut self, array: &Array<'a>) -> Result<Vec<(u64, Value)>> {
        let (mut runs, is_scalar) = (Vec::new(), array.first.ty.record().is_none() || array.numeric().is_ok());
        for (taken, element) in array.elements()?.enumerate() {
            match self.has_room(taken, is_scalar).then(|| self.part(element)) {
                None | Some(Value::Omitted) => break,
                Some(value) => extend_runs(&mut runs, value),
            }
        }
        Ok(runs)
    }

    fn scalars(&mut self, array: &Array<'a>, row: u64) -> Result<Vec<(u64, Value)>> {
        let (size, mut last, mut runs, mut position) =
            (array.first.size()? as usize, Vec::new(), Vec::<(u64, Value)>::new(), 0);
        array.announce_scan(self.budget.scanned.saturating_sub(self.scanned));
        array.scan(|bytes| {
            self.scanned += bytes.len() as u64;
            let is_all_as_last = bytes[..size] == last && bytes[size..] == bytes[..bytes.len() - size];
            let step = if is_all_as_last { bytes.len() } else { size };
            for element in bytes.chunks(step).map(|elements| &elements[..size]) {
                let is_in_first_row = position < row && (2..=MAX_WHOLE_ROW).contains(&row);
                if let Some(run) = runs.last_mut().filter(|_| element == last) {
                    run.0 += (step / size) as u64;
                } else if is_in_first_row || self.has_room(runs.len(), true) {
                    self.spent += 1;
                    let place = Place::Bytes(Bytes::known(element));
                    extend_runs(&mut runs, self.object(&Object { place, ..array.first.clone() })?);
                    element.clone_into(&mut last);
                } else {
                    return Ok(false);
                }
                position += (step / size) as u64;
            }
            Ok(self.scanned < self.budget.scanned)
        })?;
        Ok(runs)
    }

    /// A C array of strings, whose last dimension holds the characters.
    fn lines(&mut self, array: &Array<'a>, outer: usize) -> Result<Value> {
        let (starts, mut runs) = (Array { extents: array.extents[..outer].to_vec(), ..array.clone() }, Vec::new());
        for (taken, first) in starts.elements()?.enumerate() {
            if !self.opened(false, |this| this.has_room(taken, true)) {
                break;
            }
            extend_runs(&mut runs, text(&Array::of(first?, array.extents[outer]), false, true)?);
            self.spent += 1;
        }
        Ok(Value::Array { axes: starts.axes(), column_major: false, runs })
    }
}

/// Drops a part of a row, unless that is all there is.
fn end_at_row(runs: &mut Vec<(u64, Value)>, row: u64) {
    let total: u64 = runs.iter().map(|run| run.0).sum();
    let mut excess = if total > row { total % row } else { 0 };
    while let Some(last) = runs.last_mut().filter(|_| excess > 0) {
        let dropped = excess.min(last.0);
        (last.0, excess) = (last.0 - dropped, excess - dropped);
        runs.pop_if(|last| last.0 == 0);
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
