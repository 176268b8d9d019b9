//! The types that an expression can name, in a cast or in `sizeof`.

use std::sync::Arc;

use super::Result;
use super::context::Context;
use crate::debuginfo::{Encoding, Processor, RealFormat, Type};
use crate::inspect::expr::TypeName;

impl Context<'_> {
    /// A type of the program, preferring the one that the current file defines.
    pub(super) fn named_type(&self, name: &str) -> Option<Arc<Type>> {
        let unit = self.frame.as_ref().and_then(|frame| frame.source.as_ref()).map(|source| source.function.unit());
        let found: Vec<_> =
            self.thread.target.modules().own().filter_map(|mapped| Some(mapped.debug()?.lookup(name))).collect();
        let types = found.iter().flat_map(|found| found.iter()).filter(|named| named.as_type().is_some());
        types
            .min_by_key(|named| (named.qualified.len(), !unit.is_some_and(|unit| std::ptr::eq(unit, named.unit()))))?
            .as_type()?
            .resolve()
            .ok()
    }

    pub(super) fn spelled_type(&self, spelled: &TypeName) -> Result<Arc<Type>> {
        let base =
            built_in_type(&spelled.base, self.thread.target.processor()).or_else(|| self.named_type(&spelled.base));
        let base = base.ok_or_else(|| format!("the program has no type called {}", spelled.base))?;
        let element = (0..spelled.pointers).fold(base, |ty, _| Type::pointer_to(ty));
        Ok(if spelled.dimensions.is_empty() {
            element
        } else {
            Type::pointer_to(Type::array_of(element, &spelled.dimensions))
        })
    }
}

fn built_in_type(name: &str, processor: Processor) -> Option<Arc<Type>> {
    let signed = !name.contains("unsigned") && !name.starts_with('u') && name != "size_t";
    let words: Vec<&str> = name.split(' ').filter(|word| !["signed", "unsigned"].contains(word)).collect();
    let (size, encoding) = match words.join(" ").trim_start_matches('u') {
        "void" => return Some(Type::void()),
        "char" if name == "char" => return Some(Type::char_on(processor)),
        "char" | "int8_t" => (1, Encoding::Integer { signed }),
        "short" | "short int" | "int16_t" => (2, Encoding::Integer { signed }),
        "" | "int" | "int32_t" if name != "uint" => (4, Encoding::Integer { signed }),
        "long" | "long int" | "long long" | "long long int" | "int64_t" | "size_t" | "intptr_t" => {
            (8, Encoding::Integer { signed })
        }
        "bool" | "_Bool" => (1, Encoding::Logical),
        "float" => (4, Encoding::Real(RealFormat::Single)),
        "double" => (8, Encoding::Real(RealFormat::Double)),
        "long double" => (16, Encoding::Real(RealFormat::Extended.on(processor))),
        _ => return None,
    };
    Some(Type::scalar(name, size, encoding))
}
