//! Works out what an assignment writes, and then writes it.

use std::sync::Arc;

use super::arrays::{Array, Row};
use super::context::{Context, UserValue, UserVariables};
use super::number::{Number, wrap};
use super::object::{Object, Place};
use super::operand::Operand;
use super::{InspectError, Result, fail};
use crate::debuginfo::{Encoding, Kind, Language, Type};
use crate::inspect::expr::Expr;
use crate::target::arch::{FloatRegisters, Registers};
use crate::target::{Address, Control, Tid};

/// The most bytes that are copied by one assignment; a scalar can fill any number.
const MAX_COPIED: u64 = 16 << 20;
const BYTES_PER_WRITE: usize = 1 << 20;

/// Planned before anything is written, so that every thread's value comes from the old state.
pub struct Assignment(Plan);

enum Plan {
    Register(Tid, u16, Vec<u8>),
    Redirection(Tid, Box<(Registers, FloatRegisters)>),
    UserVariable(String, UserValue),
    Memory(Vec<(Address, Vec<u8>)>),
    Fill(Address, Box<dyn Iterator<Item = Row>>, Vec<u8>),
}

impl Assignment {
    pub(super) fn redirection(tid: Tid, registers: Registers, floats: FloatRegisters) -> Self {
        Self(Plan::Redirection(tid, (registers, floats).into()))
    }

    pub fn of_bytes(address: Address, bytes: Vec<u8>) -> Self {
        Self(Plan::Memory(vec![(address, bytes)]))
    }

    /// The thread that it sends elsewhere, if it does.
    pub fn redirected(&self) -> Option<Tid> {
        if let Plan::Redirection(tid, _) = self.0 { Some(tid) } else { None }
    }

    /// A core has no `target`, and takes only the user's own variables.
    pub fn apply(self, target: Option<&mut dyn Control>, variables: &mut Arc<UserVariables>) -> Result<()> {
        if let Plan::UserVariable(name, value) = self.0 {
            Arc::make_mut(variables).insert(name, value);
            return Ok(());
        }
        let Some(target) = target else { return fail("a core file cannot be changed") };
        match self.0 {
            Plan::UserVariable(..) => {}
            Plan::Redirection(tid, state) => target.redirect(tid, state.0, &state.1)?,
            Plan::Register(tid, number, bytes) => target.set_register(tid, number, &bytes)?,
            Plan::Memory(writes) => writes.iter().try_for_each(|(address, bytes)| target.write(*address, bytes))?,
            Plan::Fill(start, rows, element) => {
                for (offset, count, stride) in rows {
                    let batch = if stride == element.len() as i64 {
                        (BYTES_PER_WRITE / element.len().max(1)).max(1) as u64
                    } else {
                        1
                    };
                    for done in (0..count).step_by(batch as usize) {
                        target.write(
                            start.plus(offset).plus(stride.wrapping_mul(done as i64)),
                            &element.repeat(batch.min(count - done) as usize),
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Whether C would take the address of `pointee` for a pointer to `wanted` without a cast, near enough.
pub(super) fn can_point_to(wanted: &Type, pointee: &Object<'_>) -> bool {
    match (&wanted.kind, &pointee.ty.kind) {
        (Kind::Void, _) | (_, Kind::Void | Kind::Array(_)) => true,
        (Kind::Record(_), _) => pointee.upcast(wanted).is_some(),
        (Kind::Scalar(wanted_as), Kind::Scalar(found_as)) => wanted_as == found_as && wanted.size == pointee.ty.size,
        (wanted, found) => std::mem::discriminant(wanted) == std::mem::discriminant(found),
    }
}

fn refuse<T>(value: &Operand<'_>, target: &Object<'_>, why: &str) -> Result<T> {
    fail(format!("cannot assign {} to {}{why}", value.type_name(), target.ty.name))
}

impl Expr {
    /// The name, if this is one of the user's `$` variables.
    pub fn as_user_variable(&self) -> Option<&str> {
        if let Self::Dollar(name) = self { super::is_user_variable(name).then_some(name) } else { None }
    }
}

impl<'a> Context<'a> {
    /// `force` allows what a cast would: a number for a pointer, or one that does not fit.
    pub fn assignment(&self, text: &str, force: bool) -> Result<Assignment> {
        let (target, value) = self.calls.assignment(text, self.language)?;
        if let Some(name) = target.as_user_variable() {
            return Ok(Assignment(Plan::UserVariable(name.to_owned(), self.copy_of(&self.evaluate(value)?)?)));
        }
        if self.language == Language::Python {
            return fail("hpd reads Python's variables, and does not change them");
        }
        let elsewhere =
            || fail("that is in another process; put its number before the command, as in [1] assign x = 2");
        if self.on_another_node(target).is_some() {
            return elsewhere();
        }
        let (target, value) = (self.evaluate(target)?, self.evaluate(value)?);
        if target.object().is_some_and(|object| !self.is_here(object)) {
            return elsewhere();
        }
        let is_character = |ty: &Type| matches!(ty.kind, Kind::Scalar(Encoding::Character { .. }));
        match (self.array(&target)?, target) {
            (Some(array), target) if value.is_text() && is_character(&array.first.ty) => {
                self.text_assignment(&array, &value, target.is_string()).map(Assignment)
            }
            (Some(array), _) => self.array_assignment(&array, &value, force).map(Assignment),
            (None, Operand::Object(object)) => {
                let object = self.unwrapped(&object)?;
                self.write_plan(&object, self.converted(&value, &object, force)?).map(Assignment)
            }
            (None, _) => fail("a computed value cannot be assigned to"),
        }
    }

    /// Adds a NUL if there is room for one.
    fn text_assignment(&self, array: &Array<'a>, value: &Operand<'a>, has_fixed_length: bool) -> Result<Plan> {
        let (mut text, room) = (self.text(value)?, array.count()?);
        let length = text.len() as u64;
        if array.first.size()? != 1 || length > room || has_fixed_length && length != room {
            let exactly = if has_fixed_length { "exactly " } else { "" };
            return fail(format!("that string does not fit: there is room for {exactly}{room} characters"));
        }
        if length < room {
            text.push(0);
        }
        let writes = array.elements()?.zip(text).map(|(element, byte)| Ok((element?.address()?, vec![byte])));
        writes.collect::<Result<_>>().map(Plan::Memory)
    }

    fn array_assignment(&self, array: &Array<'a>, value: &Operand<'a>, force: bool) -> Result<Plan> {
        let array = array.clone().flattened();
        let source = self.array(value)?.map(Array::flattened);
        if let (None, Place::Memory(start)) = (&source, &array.first.place) {
            return Ok(Plan::Fill(*start, Box::new(array.rows()?), self.converted(value, &array.first, force)?));
        }
        if source.as_ref().is_some_and(|source| source.count() != array.count()) {
            return fail("the two arrays differ in size");
        }
        if array.count()?.saturating_mul(array.first.size()?.max(64)) > MAX_COPIED {
            return fail("that is too much to copy at once; assign it in slices");
        }
        let mut values = source.as_ref().map(Array::elements).transpose()?;
        let writes = array.elements()?.map(|element| {
            let (element, own) = (element?, values.as_mut().and_then(Iterator::next).transpose()?.map(Operand::Object));
            Ok((element.address()?, self.converted(own.as_ref().unwrap_or(value), &element, force)?))
        });
        writes.collect::<Result<_>>().map(Plan::Memory)
    }

    /// The bytes that `target` has once `value` is assigned to it.
    pub(super) fn converted(&self, value: &Operand<'a>, target: &Object<'a>, force: bool) -> Result<Vec<u8>> {
        let size = target.size()?;
        if size > MAX_COPIED {
            return refuse(value, target, ": it is too large");
        }
        match (&target.ty.kind, value) {
            (Kind::Text(_), _) => {
                let mut text = self.text(value).or_else(|_| refuse(value, target, ""))?;
                text.resize(size as usize, b' ');
                Ok(text)
            }
            (Kind::Record(record), Operand::Object(source))
                if source.ty.record().is_some_and(|other| other.name == record.name)
                    && source.ty.size == target.ty.size =>
            {
                if record.manages_itself && !force {
                    return refuse(value, target, ": copying its bytes would break it; -force does so anyway");
                }
                let mut bytes = vec![0; size as usize];
                source.read(&mut bytes).map(|()| bytes)
            }
            (Kind::Scalar(_) | Kind::Enumeration { .. } | Kind::Pointer(_), _) => {
                self.converted_scalar(value, target, force)
            }
            _ => refuse(value, target, ""),
        }
    }

    fn converted_scalar(&self, value: &Operand<'a>, target: &Object<'a>, force: bool) -> Result<Vec<u8>> {
        let number = match self.converted_number(value, &target.ty) {
            Err(_) if matches!(value.kind(), Some(Kind::Text(_) | Kind::Record(_))) => {
                return refuse(value, target, "");
            }
            number => number?,
        };
        let is_compatible = self.needs_no_cast(value, number, &target.ty)?;
        let bytes = number.encode(&target.ty)?;
        if let Number::Integer { size, signed, .. } = Number::decode(&target.ty, &bytes)? {
            let width = if let Place::Bits(_, _, width) = target.place { width } else { u32::from(size) * 8 };
            let wanted = number.truncated()?;
            if !force && is_compatible && wrap(wanted, width, signed) != wanted {
                let room = if width % 8 == 0 { target.ty.name.to_string() } else { format!("{width} bits") };
                return fail(format!("{wanted} does not fit in {room}; -force keeps its low bits"));
            }
        }
        if is_compatible || force { Ok(bytes) } else { refuse(value, target, "; -force converts it as a cast would") }
    }

    /// Whether the language would assign `value`, which reads as `number`, to a scalar of type `ty`.
    fn needs_no_cast(&self, value: &Operand<'a>, number: Number, ty: &Type) -> Result<bool> {
        Ok(match (&ty.kind, number) {
            (Kind::Pointer(wanted), Number::Integer { value: bits, .. }) => match self.pointee(value)? {
                Some(pointee) => can_point_to(&*wanted.resolve()?, &pointee),
                None => bits == 0,
            },
            (Kind::Pointer(_), _) => false,
            (kind, _) if self.language == Language::Fortran => {
                matches!(kind, Kind::Scalar(Encoding::Logical)) == matches!(number, Number::Logical(_))
            }
            _ => !matches!(value.kind(), Some(Kind::Pointer(_) | Kind::Array(_) | Kind::Function(_))),
        })
    }

    fn write_plan(&self, target: &Object<'a>, bytes: Vec<u8>) -> Result<Plan> {
        match &target.place {
            Place::Memory(address) => Ok(Plan::Memory(vec![(*address, bytes)])),
            Place::Register(number, _) if target.home.depth == Some(0) => {
                Ok(Plan::Register(target.home.thread.tid, *number, bytes))
            }
            Place::Bits(holder, first, width) => {
                let (mut word, mut field, length) = ([0; 16], [0; 16], (first + width).div_ceil(8) as usize);
                holder.read(target.home.target(), &mut word[..length])?;
                field.iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
                let mask = u128::MAX >> (128 - width) << first;
                let merged = u128::from_le_bytes(word) & !mask | u128::from_le_bytes(field) << first & mask;
                self.write_plan(
                    &Object { place: (**holder).clone(), ..target.clone() },
                    merged.to_le_bytes()[..length].to_vec(),
                )
            }
            Place::Absent(why) => Err(InspectError::Absent(*why)),
            _ => fail(
                "that cannot be changed: it is a constant, \
                 or the compiler keeps it only as a computed value or a saved register",
            ),
        }
    }
}
