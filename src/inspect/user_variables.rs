//! The variables that the user makes with `set $name = value`. Each process has its own.

use super::context::{Context, UserValue};
use super::number::Number;
use super::operand::Operand;
use super::registers::is_register;
use super::{Result, fail};
use crate::debuginfo::{Kind, Language, Processor, Type};
use crate::inspect::expr::Expr;
use crate::target::arch::abi;

const MAX_BYTES: u64 = 1 << 16;

/// Whether `$name` is free for the user on this machine.
pub fn is_user_variable(name: &str) -> bool {
    !["rank", "size", "thread"].contains(&name) && !is_register(abi(Processor::HOST), name)
}

impl<'a> Context<'a> {
    pub(super) fn dollar(&self, name: &str) -> Result<Operand<'a>> {
        let int = |value: u32| Ok(Operand::Number(Number::integer(value.into(), 4, true)));
        match (name, self.identity.variables.get(name)) {
            ("rank", _) => int(self.identity.rank),
            ("size", _) => int(self.identity.size),
            ("thread", _) => int(self.identity.thread),
            _ if is_register(self.thread.target.abi(), name) => self.register(name).map(Operand::Object),
            (_, Some(UserValue::Copy(ty, bytes))) => Ok(Operand::Object(self.computed(ty.clone(), bytes))),
            (_, Some(UserValue::Constant(text))) => {
                let readings = [self.language, Language::C, Language::Fortran].map(|it| Expr::parse(text, it));
                let constant = readings.into_iter().flatten().find(Expr::is_constant);
                constant.map_or_else(|| fail(format!("${name} has no value")), |expr| self.evaluate(&expr))
            }
            (_, None) => fail(format!(
                "there is no ${name}; there are $rank, $size, $thread, registers such as $pc and $sp, \
                 and what set ${name} = VALUE makes"
            )),
        }
    }

    pub(super) fn copy_of(&self, value: &Operand<'a>) -> Result<UserValue> {
        if self.size_of(value)? > MAX_BYTES {
            return fail(format!("a $ variable holds at most {MAX_BYTES} bytes; keep a pointer to that instead"));
        }
        let bytes_of = |object: &super::object::Object<'a>| {
            let mut bytes = vec![0; object.size()?.min(MAX_BYTES) as usize];
            object.read(&mut bytes).map(|()| bytes)
        };
        let (ty, bytes) = match value {
            Operand::Number(number) => (number.ty(), number.encode(&number.ty())?),
            Operand::Object(object) if matches!(object.ty.kind, Kind::Text(_)) => {
                (super::object::text_type(object.size()?), bytes_of(object)?)
            }
            Operand::Object(object) if object.bit_width().is_some() => {
                (object.ty.clone(), object.number()?.encode(&object.ty)?)
            }
            Operand::Object(object) if object.ty.size.is_some() => (object.ty.clone(), bytes_of(object)?),
            _ => {
                let Some(array) = self.array(value)? else { return fail("that has no size, so it cannot be copied") };
                let elements = array.elements()?.map(|element| bytes_of(&element?)).collect::<Result<Vec<_>>>()?;
                (Type::array_of(array.first.ty.clone(), &[elements.len() as u64]), elements.concat())
            }
        };
        Ok(UserValue::Copy(ty, bytes.into()))
    }
}
