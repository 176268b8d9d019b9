//! NumPy's arrays and scalars, which have one layout in NumPy 1 and 2, and the standard library's `array`.

use std::sync::Arc;

use super::memory::{ITEM_COUNT, Python, damaged};
use super::objects::BODY;
use crate::debuginfo::{Encoding, RealFormat, Type};
use crate::inspect::arrays::Extent;
use crate::inspect::number::Number;
use crate::inspect::{Result, fail};

const MAX_DIMENSIONS: i32 = 64;

const fn integer(signed: bool) -> Encoding {
    Encoding::Integer { signed }
}

/// Each type's codes, its name, its size and its encoding.
const TYPES: [(&str, &str, u64, Encoding); 15] = [
    ("?", "bool", 1, Encoding::Logical),
    ("b", "int8", 1, integer(true)),
    ("B", "uint8", 1, integer(false)),
    ("h", "int16", 2, integer(true)),
    ("H", "uint16", 2, integer(false)),
    ("i", "int32", 4, integer(true)),
    ("I", "uint32", 4, integer(false)),
    ("lq", "int64", 8, integer(true)),
    ("LQ", "uint64", 8, integer(false)),
    ("f", "float32", 4, Encoding::Real(RealFormat::Single)),
    ("d", "float64", 8, Encoding::Real(RealFormat::Double)),
    ("g", "longdouble", 16, Encoding::Real(RealFormat::Extended)),
    ("F", "complex64", 8, Encoding::Complex(RealFormat::Single)),
    ("D", "complex128", 16, Encoding::Complex(RealFormat::Double)),
    ("G", "clongdouble", 32, Encoding::Complex(RealFormat::Extended)),
];

/// The type of the elements, where the first is, and each dimension.
pub(super) type Elements = (Arc<Type>, u64, Vec<Extent>);

impl Python<'_> {
    fn scalar_type(&self, &(_, name, size, encoding): &(&str, &str, u64, Encoding)) -> Arc<Type> {
        let encoding = match encoding {
            Encoding::Real(format) => Encoding::Real(format.on(self.target.processor())),
            Encoding::Complex(format) => Encoding::Complex(format.on(self.target.processor())),
            other => other,
        };
        Type::scalar(name, size, encoding)
    }

    fn type_with_code(&self, code: u8) -> Option<Arc<Type>> {
        TYPES.iter().find(|it| it.0.as_bytes().contains(&code)).map(|row| self.scalar_type(row))
    }

    pub(super) fn numpy_array(&self, array: u64) -> Result<Elements> {
        let (dtype, [counts, strides]) = (self.word(array, 56)?, [self.word(array, 32)?, self.word(array, 40)?]);
        if self.derives_from(self.class_of(array)?, "MaskedArray")? {
            return fail("hpd does not read masked arrays");
        }
        if self.byte(dtype, 26)? == b'>' {
            return fail("hpd does not read arrays of the other byte order");
        }
        let Some(ty) = self.type_with_code(self.byte(dtype, 25)?) else {
            return fail(format!("hpd does not read arrays of {}", self.class_name(self.word(dtype, BODY)?)?));
        };
        let rank @ 0..=MAX_DIMENSIONS = self.int(array, 24)? else { return damaged() };
        let extent =
            |index| Ok(Extent::new(0, Some(self.word(counts, 8 * index)?), self.word(strides, 8 * index)? as i64));
        Ok((ty, self.word(array, BODY)?, (0..rank as u64).map(extent).collect::<Result<_>>()?))
    }

    /// `None` if it is no `array.array` of numbers.
    pub(super) fn standard_array(&self, array: u64) -> Result<Option<Elements>> {
        if self.type_name(array)? != "array.array" {
            return Ok(None);
        }
        // The description starts with the code, which 3.15 has as a string.
        let description = self.word(array, 40)?;
        let Some(ty) = self.type_with_code(self.byte(description, 0)?) else { return Ok(None) };
        let extent = Extent::new(0, Some(self.word(array, ITEM_COUNT)?), ty.size.unwrap_or(1) as i64);
        Ok(Some((ty, self.word(array, 24)?, vec![extent])))
    }

    /// `None` for one that is no number that hpd has.
    pub(super) fn numpy_scalar(&self, scalar: u64) -> Result<Option<Number>> {
        let name = self.type_name(scalar)?;
        let name = name.trim_start_matches("numpy.").trim_end_matches('_').replace("longlong", "int64");
        let Some(row @ (_, _, size, _)) = TYPES.iter().find(|it| it.1 == name) else { return Ok(None) };
        Number::decode(&self.scalar_type(row), &self.bytes(scalar.wrapping_add(BODY), *size)?).map(Some)
    }
}
