//! Passes arguments as C and C++ do.

use std::sync::Arc;

use super::builder::{CallBuilder, bytes_of};
use super::callees::{Callee, Entry};
use super::libraries;
use super::overloads::{is_same_type, is_std_string, written_parameters};
use crate::debuginfo::{Kind, Language, Parameter, RealFormat, Type};
use crate::inspect::number::Number;
use crate::inspect::object::Object;
use crate::inspect::operand::Operand;
use crate::inspect::{InspectError, Result, fail};
use crate::target::Address;
use crate::target::arch::{self, CallFrame};

/// libstdc++ has these whether or not the program's debug information mentions them.
const STRING_CONSTRUCTOR: &str = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1EPKcmRKS3_";
const STRING_COPY_CONSTRUCTOR: &str = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1ERKS4_";
const STRING_DESTRUCTOR: &str = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED1Ev";

impl<'a> CallBuilder<'_, 'a> {
    /// Gives the error with which the evaluation ends until the call has been made.
    pub fn request(
        mut self,
        callee: &Callee<'a>,
        entry: Entry,
        arguments: &[Operand<'a>],
        assumed: Option<Arc<Type>>,
    ) -> Result<InspectError> {
        let result = callee.result_type(assumed)?;
        self.frame.function = self.address_of(entry, &callee.name)?;
        let has_fortran_name = self.context.language == Language::Fortran && callee.name.ends_with('_');
        let is_fortran = callee.routine.map_or(has_fortran_name, |routine| routine.language() == Language::Fortran);
        let is_in_memory = match result.kind {
            Kind::Void => false,
            Kind::Text(_) if is_fortran => false,
            _ => arch::returns_in_memory(&result)
                .ok_or_else(|| format!("hpd does not know how a {} is returned", result.name))?,
        };
        let place = is_in_memory.then(|| self.room(&result)).transpose()?;
        place.into_iter().for_each(|place| self.frame.set_result_place(place));
        if is_fortran {
            return self.request_fortran(callee, entry, arguments, (result, place));
        }
        if let Some(this) = &callee.this {
            let address = self.referred_to(this)?;
            if address.0 == 0 {
                return fail(format!("{} needs an object, and that pointer is null", callee.name));
            }
            self.frame.push_word(address.0);
        }
        let parameters = written_parameters(callee);
        let takes_doubles =
            callee.routine.is_none() && libraries::prototype(&callee.name).is_some_and(|it| it.takes_doubles);
        for (index, argument) in arguments.iter().enumerate() {
            match parameters.get(index) {
                Some(parameter) => self.pass_to(parameter, argument)?,
                None if takes_doubles => self.pass_value(&Number::double(0.0).ty(), argument)?,
                None => self.pass_value(&self.promoted_type(argument)?, argument)?,
            }
        }
        let destructor = place.and_then(|place| self.destructor(&result, place));
        Ok(self.finish(&callee.name, result, place, destructor))
    }

    /// The type in which an argument travels when no parameter says.
    fn promoted_type(&self, argument: &Operand<'a>) -> Result<Arc<Type>> {
        Ok(match argument {
            Operand::Object(object) if object.ty.record().is_some() => object.ty.clone(),
            _ if argument.is_text() || self.context.pointee(argument)?.is_some() => Type::pointer_to(Type::void()),
            _ => match self.context.number(argument)? {
                Number::Real(_, RealFormat::Single) => Number::double(0.0).ty(),
                // Widening is harmless in a register or a slot, and right for a function that takes a long.
                Number::Logical(_) => Number::long(0).ty(),
                Number::Integer { size: ..8, signed, .. } => Number::integer(0, 8, signed).ty(),
                number => number.ty(),
            },
        })
    }

    /// The object's own address, or that of a copy if it is in registers.
    fn referred_to(&mut self, object: &Object<'a>) -> Result<Address> {
        object.address().or_else(|_| self.temporary(bytes_of(object)?))
    }

    fn pass_to(&mut self, parameter: &Parameter, argument: &Operand<'a>) -> Result<()> {
        let ty = parameter.ty.resolve()?;
        let Kind::Reference(target) = &ty.kind else { return self.pass_value(&ty, argument) };
        let target = target.resolve()?;
        let address = match self.context.bindable(&target, argument) {
            Some(object) if parameter.is_const_reference || parameter.is_rvalue_reference => {
                self.referred_to(&object)?
            }
            Some(object) => object.address()?,
            None if target.is_passed_by_reference() => self.construct(&target, argument)?,
            None => self.value_bytes(&target, argument).and_then(|bytes| self.temporary(bytes))?,
        };
        self.frame.push_word(address.0);
        Ok(())
    }

    pub fn pass_value(&mut self, ty: &Arc<Type>, argument: &Operand<'a>) -> Result<()> {
        if ty.is_passed_by_reference() {
            let copy = self.construct(ty, argument)?;
            self.frame.push_word(copy.0);
            return Ok(());
        }
        let bytes = self.value_bytes(ty, argument)?;
        self.push(ty, &bytes)
    }

    pub fn value_bytes(&mut self, ty: &Arc<Type>, argument: &Operand<'a>) -> Result<Vec<u8>> {
        match (&ty.kind, argument) {
            (Kind::Pointer(_), Operand::Object(text)) if argument.is_text() => {
                Ok(self.literal(&bytes_of(text)?)?.0.to_le_bytes().into())
            }
            (Kind::Record(_) | Kind::Array(_), _) => match self.context.bindable(ty, argument) {
                Some(object) => bytes_of(&object),
                None => fail(format!("a {} cannot be passed as a {}", argument.type_name(), ty.name)),
            },
            _ => self.context.converted_number(argument, ty)?.encode(ty),
        }
    }

    /// Makes a temporary of a class that cannot be copied as bytes.
    fn construct(&mut self, ty: &Arc<Type>, argument: &Operand<'a>) -> Result<Address> {
        let source = self.context.bindable(ty, argument).map(|object| object.address()).transpose()?;
        // As in C++, a function's result becomes the argument with no copy.
        if let Some(temporary) = source.filter(|&address| self.context.calls.is_temporary(address)) {
            return Ok(temporary);
        }
        let (place, symbol) = (self.room(ty)?, |name| self.context.symbol_entry(name, None));
        let (constructor, arguments) = match source {
            Some(source) if is_std_string(ty) => (symbol(STRING_COPY_CONSTRUCTOR), vec![source.0]),
            Some(source) => (self.special_method(ty, place, true), vec![source.0]),
            None => {
                let (constructor, text) = (symbol(STRING_CONSTRUCTOR), self.context.text(argument)?);
                let length = text.len() as u64;
                // The allocator has no state, so any address will do for it.
                (constructor, vec![self.temporary(text)?.0, length, place.0])
            }
        };
        let lack =
            || format!("a {} cannot be passed by value here: its constructor is inlined, or there is none", ty.name);
        let frame = CallFrame::of(constructor.ok_or_else(lack)?.address, &[&[place.0], &arguments[..]].concat());
        self.first_call("a constructor", frame, self.destructor(ty, place))?;
        Ok(place)
    }

    /// The copy constructor, or else the destructor.
    fn special_method(&self, ty: &Arc<Type>, place: Address, copies: bool) -> Option<Entry> {
        let class = ty.record()?.name.split('<').next()?.rsplit("::").next()?;
        let object = self.context.frame_home().object(ty.clone(), crate::inspect::object::Place::Memory(place));
        let takes_own_class = |parameter: &Parameter| {
            let referent = parameter
                .ty
                .resolve()
                .ok()
                .and_then(|it| if let Kind::Reference(to) = &it.kind { to.resolve().ok() } else { None });
            !parameter.is_rvalue_reference && referent.is_some_and(|it| is_same_type(&it, ty))
        };
        let mut methods = self.context.methods(&object, &format!("{}{class}", if copies { "" } else { "~" }));
        methods.retain(|method| !copies || matches!(&written_parameters(method)[..], [only] if takes_own_class(only)));
        self.context.entry_of(&Callee { is_virtual: false, ..methods.pop()? })
    }

    /// `None` if it needs none. One that is inlined everywhere is not run, so what the object owns is never freed.
    fn destructor(&self, ty: &Arc<Type>, place: Address) -> Option<CallFrame> {
        let entry = match is_std_string(ty) {
            true => self.context.symbol_entry(STRING_DESTRUCTOR, None),
            false => self.special_method(ty, place, false),
        };
        Some(CallFrame::of(entry?.address, &[place.0]))
    }
}
