//! Describes a C++ exception, by the layouts that the Itanium ABI fixes.

use super::stack::ThreadView;
use crate::target::{Address, Target};

/// The classes that keep their message in a C string, to which the word after the virtual table's points.
const WITH_MESSAGE: [&str; 2] = ["St13runtime_error", "St11logic_error"];
const MAX_BASES: usize = 16;
const MAX_TEXT: usize = 300;

fn text_at(target: &dyn Target, pointer: Address) -> Option<String> {
    let start = Address(target.read_word(pointer).ok()?);
    let byte = |index| {
        let mut byte = [0];
        target.read(start.plus(index), &mut byte).ok().map(|()| byte[0]).filter(|&byte| byte != 0)
    };
    Some(String::from_utf8_lossy(&Vec::from_iter((0..MAX_TEXT as i64).map_while(byte))).into_owned())
}

/// The `type_info` of the only base, if the class has exactly one.
fn base_of(target: &dyn Target, type_info: Address) -> Option<Address> {
    let kind = target.modules().name_of(Address(target.read_word(type_info).ok()?))?;
    kind.contains("__si_class_type_info").then(|| target.read_word(type_info.plus(16)).ok().map(Address))?
}

/// `std::runtime_error: no mesh`, for the arguments of `__cxa_throw`.
pub fn describe_exception(target: &dyn Target, object: Address, type_info: Address) -> Option<String> {
    let mangled = |type_info: Address| Some(text_at(target, type_info.plus(8))?.trim_start_matches('*').to_owned());
    let symbol = format!("_ZTS{}", mangled(type_info)?);
    let name = cpp_demangle::Symbol::new(&*symbol).ok()?.demangle().ok()?;
    let name = name.trim_start_matches("typeinfo name for ");
    let mut classes = std::iter::successors(Some(type_info), |&it| base_of(target, it)).take(MAX_BASES);
    let has_message = classes.any(|class| mangled(class).is_some_and(|name| WITH_MESSAGE.contains(&&*name)));
    let message = has_message.then(|| text_at(target, object.plus(8))).flatten();
    Some(message.map_or_else(|| name.to_owned(), |message| format!("{name}: {message}")))
}

impl ThreadView<'_> {
    /// At the start of `__cxa_throw`: what is thrown. A rethrow does not say.
    pub fn thrown(&self) -> Option<String> {
        self.frames().next()?.symbol().filter(|symbol| symbol.name == "__cxa_throw")?;
        let registers = self.target.registers(self.tid).ok()?;
        describe_exception(self.target, Address(registers.argument(0)), Address(registers.argument(1)))
    }
}
