//! The standard libraries' strings, which clang leaves for the library to describe. Their layout is part of the ABI.

use std::sync::Arc;

use super::arch::Processor;
use super::property::Property;
use super::routines::Routine;
use super::templates::Template;
use super::types::{Encoding, Field, Kind, Record, Type};

pub(super) fn std_string(
    qualified_name: &Arc<str>,
    processor: Processor,
    methods: impl FnOnce() -> Vec<Routine>,
) -> Option<Type> {
    let template = Template::of(qualified_name)?;
    let [character, _, allocator] = template.arguments[..] else { return None };
    let character = match character {
        _ if Template::of(allocator)?.standard_name() != Some("allocator") => return None,
        "char" => Type::char_on(processor),
        "wchar_t" => Type::scalar(character, 4, Encoding::Character { signed: processor.has_signed_char() }),
        _ => return None,
    };
    let (size, data) =
        (Type::scalar("size_t", 8, Encoding::Integer { signed: false }), Type::pointer_to(character.clone()));
    let (bytes, layout) = match template.name {
        "std::__cxx11::basic_string" => {
            let buffer = Type::new("char [16]", Some(16), Kind::Text(Property::constant(16))).into();
            let capacity = ("_M_allocated_capacity", size.clone(), 16);
            (32, vec![("_M_p", data, 0), ("_M_string_length", size, 8), ("_M_local_buf", buffer, 16), capacity])
        }
        "std::__1::basic_string" => {
            (24, vec![("__cap_", size.clone(), 0), ("__size_", size, 8), ("__data_", data, 16)])
        }
        _ => return None,
    };
    let record = Record {
        name: qualified_name.to_string(),
        fields: layout.into_iter().map(|(name, ty, offset)| Field::plain(name, ty, offset)).collect(),
        template_types: vec![character.into()],
        methods: methods(),
        manages_itself: true,
        ..Record::default()
    };
    Some(Type::new(qualified_name.clone(), Some(bytes), Kind::Record(record.into())))
}
