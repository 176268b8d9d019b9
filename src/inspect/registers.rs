//! The processor's registers, in expressions and as a list.

use std::sync::Arc;

use super::context::Context;
use super::number::Number;
use super::object::{Object, Place};
use super::presentation::{Budget, Presentation};
use super::snapshot::Snapshot;
use super::value::Value;
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::{Encoding, Machine, RealFormat, Type};
use crate::target::Address;
use crate::target::arch::{Abi, ExtendedRegisters, NamedRegister};

/// Whether `$name` is a register, and not a variable of the user's.
pub(super) fn is_register(abi: &dyn Abi, name: &str) -> bool {
    abi.register(name).is_some() || abi.vector_register(name).is_some()
}

/// The ways to read a vector register of this size, under the names that gdb gives them.
fn lanes(size: u64) -> Arc<Type> {
    let real = |name, format: RealFormat| Type::scalar(name, format.size(), Encoding::Real(format));
    let integer = |name, size| Type::scalar(name, size, Encoding::Integer { signed: true });
    let names = match size {
        16 => ["v2_double", "v4_float", "v2_int64", "v4_int32"],
        32 => ["v4_double", "v8_float", "v4_int64", "v8_int32"],
        64 => ["v8_double", "v16_float", "v8_int64", "v16_int32"],
        128 => ["v16_double", "v32_float", "v16_int64", "v32_int32"],
        _ => ["v32_double", "v64_float", "v32_int64", "v64_int32"],
    };
    let kinds =
        [real("double", RealFormat::Double), real("float", RealFormat::Single), integer("long", 8), integer("int", 4)];
    let view = |lane: Arc<Type>| Type::array_of(lane.clone(), &[size / lane.size.unwrap_or(1)]);
    Type::union_of(&format!("vector{}", 8 * size), size, names.into_iter().zip(kinds.map(view)))
}

impl<'a> Context<'a> {
    /// Those of the current frame, in which a register that a call may change has no value.
    pub(super) fn register(&self, name: &str) -> Result<Object<'a>> {
        let (home, target) = (self.frame_home(), self.thread.target);
        let (number, ty) = match target.abi().register(name) {
            Some(NamedRegister::General(number))
                if [target.processor().pc(), target.processor().sp()].contains(&number) =>
            {
                (number, Type::pointer_to(Type::void()))
            }
            Some(NamedRegister::General(number)) => (number, Number::long(0).ty()),
            Some(NamedRegister::Real(number, format)) => (number, Number::real(Default::default(), format).ty()),
            Some(NamedRegister::Half(number)) => (number, Number::integer(0, 4, true).ty()),
            Some(NamedRegister::Flags) => {
                self.require_top_frame()?;
                let flags = target.registers(self.thread.tid)?.flags();
                return Ok(self.computed(Number::long(0).ty(), &flags.to_le_bytes()));
            }
            None => return self.vector_register(name),
        };
        Ok(home.object(ty, Place::Register(number, home.register(number)?)))
    }

    fn require_top_frame(&self) -> Result<()> {
        let is_top = self.frame.as_ref().is_some_and(|frame| frame.depth == 0);
        if is_top { Ok(()) } else { Err(InspectError::Absent(Absence::OptimisedOut)) }
    }

    pub(super) fn vector_register(&self, name: &str) -> Result<Object<'a>> {
        self.require_top_frame()?;
        let (target, tid) = (self.thread.target, self.thread.tid);
        let whole = |(index, size)| target.extended_registers(tid)?.vector(index, size);
        let low = |(index, size)| target.float_registers(tid).ok().filter(|_| size == Some(16))?.vector(index);
        match target.abi().vector_register(name).and_then(|register| whole(register).or_else(|| low(register))) {
            Some(bytes) => Ok(self.computed(lanes(bytes.len() as u64), &bytes)),
            None => fail(format!("there is no ${name} in this processor, or in this core file")),
        }
    }

    /// With no names: the general registers, and with `has_vectors` the vector registers at their full width.
    pub fn registers(&self, names: &[String], has_vectors: bool) -> Result<Vec<(String, Value)>> {
        let mut names = names.to_vec();
        if names.is_empty() {
            let (target, tid) = (self.thread.target, self.thread.tid);
            let (prefix, count) =
                ExtendedRegisters::widest(target.extended_registers(tid).as_ref(), target.processor());
            names.extend(target.abi().shown_registers());
            names.extend((0..count).filter(|_| has_vectors).map(|index| format!("{prefix}{index}")));
        }
        let value = |name: String| match self.shown_register(&name) {
            Err(InspectError::Absent(why)) => Ok((name, Value::Absent(why))),
            other => Ok((name, other?)),
        };
        names.into_iter().map(value).collect()
    }

    fn shown_register(&self, name: &str) -> Result<Value> {
        let abi = self.thread.target.abi();
        if !is_register(abi, name) {
            return fail(format!("there is no register {name}"));
        }
        if abi.vector_register(name).is_some() {
            return Snapshot::new(self, Budget::PRINT, Presentation::default()).object(&self.vector_register(name)?);
        }
        let (target, number) = (self.thread.target, self.register(name)?.number()?);
        let Number::Integer { value, .. } = number else { return Ok(number.to_value()) };
        let address = Address(value as u64);
        Ok(match target.modules().name_of(address) {
            _ if abi.register(name) == Some(NamedRegister::Flags) => {
                let name = target.registers(self.thread.tid)?.flag_names().join(" ");
                Value::Enumerator { name, value: address.0.into() }
            }
            symbol @ Some(_) => Value::Pointer { address: Some(address.0), symbol, target: None },
            None => number.to_value(),
        })
    }
}
