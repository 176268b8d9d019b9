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
use crate::target::{Address, arch};

/// Whether `$name` is a register, and not a variable of the user's.
pub(super) fn is_register(name: &str) -> bool {
    name == "eflags"
        || arch::vector_register(name).is_some()
        || arch::register_number(name).or(arch::narrow_register(name)).is_some()
}

/// The ways to read a vector register of this size, under the names that gdb gives them.
fn lanes(size: u64) -> Arc<Type> {
    let real = |name, format: RealFormat| Type::scalar(name, format.size(), Encoding::Real(format));
    let integer = |name, size| Type::scalar(name, size, Encoding::Integer { signed: true });
    let names = match size {
        16 => ["v2_double", "v4_float", "v2_int64", "v4_int32"],
        32 => ["v4_double", "v8_float", "v4_int64", "v8_int32"],
        _ => ["v8_double", "v16_float", "v8_int64", "v16_int32"],
    };
    let kinds =
        [real("double", RealFormat::Double), real("float", RealFormat::Single), integer("long", 8), integer("int", 4)];
    let view = |lane: Arc<Type>| Type::array_of(lane.clone(), &[size / lane.size.unwrap_or(1)]);
    Type::union_of(&format!("vector{}", 8 * size), size, names.into_iter().zip(kinds.map(view)))
}

impl<'a> Context<'a> {
    /// Those of the current frame, in which a register that a call may change has no value.
    pub(super) fn register(&self, name: &str) -> Result<Object<'a>> {
        let home = self.frame_home();
        let (number, ty) = match (arch::register_number(name), arch::narrow_register(name)) {
            (Some(number @ (arch::PC | arch::SP)), _) => (number, Type::pointer_to(Type::void())),
            (Some(number @ ..arch::PC), _) => (number, Number::long(0).ty()),
            (Some(number), _) => (number, Number::double(0.0).ty()),
            (None, Some(number)) => (number, Number::integer(0, 4, true).ty()),
            (None, None) if name == "eflags" => {
                self.require_top_frame()?;
                let flags = self.thread.target.registers(self.thread.tid)?.flags();
                return Ok(self.computed(Number::long(0).ty(), &flags.to_le_bytes()));
            }
            (None, None) => return self.vector_register(name),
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
        let low = || Some(target.float_registers(tid).ok()?.get(arch::register_number(name)?)?.to_le_bytes().into());
        match arch::vector_register(name).and_then(whole).or_else(low) {
            Some(bytes) => Ok(self.computed(lanes(bytes.len() as u64), &bytes)),
            None => fail(format!("there is no ${name} in this processor, or in this core file")),
        }
    }

    /// With no names: the general registers, and with `has_vectors` the vector registers at their full width.
    pub fn registers(&self, names: &[String], has_vectors: bool) -> Result<Vec<(String, Value)>> {
        let mut names = names.to_vec();
        if names.is_empty() {
            let widest = self.thread.target.extended_registers(self.thread.tid).map(|all| all.widest());
            let (prefix, count) = widest.unwrap_or(("xmm", 16));
            names.extend(arch::SHOWN_REGISTERS.into_iter().chain(["eflags"]).map(str::to_owned));
            names.extend((0..count).filter(|_| has_vectors).map(|index| format!("{prefix}{index}")));
        }
        let value = |name: String| match self.shown_register(&name) {
            Err(InspectError::Absent(why)) => Ok((name, Value::Absent(why))),
            other => Ok((name, other?)),
        };
        names.into_iter().map(value).collect()
    }

    fn shown_register(&self, name: &str) -> Result<Value> {
        if !is_register(name) {
            return fail(format!("there is no register {name}"));
        }
        if arch::vector_register(name).is_some() {
            return Snapshot::new(self, Budget::PRINT, Presentation::default()).object(&self.vector_register(name)?);
        }
        let (target, number) = (self.thread.target, self.register(name)?.number()?);
        let address = Address(number.truncated()? as u64);
        Ok(match target.modules().name_of(address) {
            _ if name == "eflags" => {
                let name = target.registers(self.thread.tid)?.flag_names().join(" ");
                Value::Enumerator { name, value: address.0.into() }
            }
            symbol @ Some(_) => Value::Pointer { address: Some(address.0), symbol, target: None },
            None => number.to_value(),
        })
    }
}
