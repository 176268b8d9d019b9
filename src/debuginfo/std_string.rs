//! libstdc++'s string, which clang leaves for the library to describe. Its layout is part of the ABI.

use std::sync::Arc;

use super::property::Property;
use super::routines::Routine;
use super::types::{Encoding, Field, Kind, Record, Type};

pub(super) fn std_string(qualified_name: &str, methods: impl FnOnce() -> Vec<Routine>) -> Option<Kind> {
    if qualified_name.replace(' ', "") != "std::__cxx11::basic_string<char,std::char_traits<char>,std::allocator<char>>"
    {
        return None;
    }
    let character = Type::char();
    let size = Type::scalar("size_t", 8, Encoding::Integer { signed: false });
    let buffer = Arc::new(Type { name: "char [16]".into(), size: Some(16), kind: Kind::Text(Property::constant(16)) });
    let layout = [
        ("_M_p", Type::pointer_to(character), 0),
        ("_M_string_length", size.clone(), 8),
        ("_M_local_buf", buffer, 16),
        ("_M_allocated_capacity", size, 16),
    ];
    let fields = layout.map(|(name, ty, offset)| Field::plain(name, ty, offset)).into();
    let (name, methods) = (qualified_name.to_owned(), methods());
    Some(Kind::Record(Arc::new(Record { name, fields, methods, manages_itself: true, ..Record::default() })))
}
