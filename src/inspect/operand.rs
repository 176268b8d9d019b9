//! The result of a subexpression.

use super::arrays::Array;
use super::number::Number;
use super::object::Object;
use crate::debuginfo::Kind;

#[derive(Clone)]
pub(super) enum Operand<'a> {
    Number(Number),
    Object(Object<'a>),
    /// A slice, or what is left after some subscripts.
    Array(Array<'a>),
}

impl<'a> Operand<'a> {
    /// `None` for a number that was computed, or a slice.
    pub fn kind(&self) -> Option<&Kind> {
        if let Self::Object(object) = self { Some(&object.ty.kind) } else { None }
    }

    /// The object, or an array's first element.
    pub fn object(&self) -> Option<&Object<'a>> {
        match self {
            Self::Number(_) => None,
            Self::Object(object) | Self::Array(Array { first: object, .. }) => Some(object),
        }
    }

    /// Whether it is a string literal or a Fortran `CHARACTER`.
    pub fn is_text(&self) -> bool {
        matches!(self.kind(), Some(Kind::Text(_)))
    }

    /// Whether it is one of C++'s string classes.
    pub fn is_string(&self) -> bool {
        matches!(self, Self::Object(object) if object.is_string())
    }

    pub fn type_name(&self) -> String {
        match self {
            Self::Number(number) => number.ty().name.to_string(),
            Self::Object(object) => object.ty.name.to_string(),
            Self::Array(array) => format!("array of {}", array.first.ty.name),
        }
    }
}
