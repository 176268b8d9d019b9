//! Scalars taken out of the program, and their conversions.

use std::sync::Arc;

use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Status};

use super::object::{Object, Place};
use super::value::{Real, Value};
use super::{Result, fail};
use crate::debuginfo::{Encoding, Kind, RealFormat, Type};

/// Reals are held exactly in the widest format, and rounded to their own after each operation.
#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Integer { value: i128, size: u8, signed: bool },
    Real(Quad, RealFormat),
    Complex(Quad, Quad, RealFormat),
    Logical(bool),
}

impl Number {
    /// Wraps `value` into the range of the type.
    pub fn integer(value: i128, size: u8, signed: bool) -> Self {
        Self::Integer { value: wrap(value, u32::from(size) * 8, signed), size, signed }
    }

    pub fn long(value: i64) -> Self {
        Self::integer(value.into(), 8, true)
    }

    pub fn unsigned_long(value: u64) -> Self {
        Self::integer(value.into(), 8, false)
    }

    pub fn double(value: f64) -> Self {
        Self::Real(Real::from_f64(value).widened(), RealFormat::Double)
    }

    pub fn real(value: Quad, format: RealFormat) -> Self {
        Self::Real(Real::rounded(value, format).widened(), format)
    }

    pub fn complex(real: Quad, imaginary: Quad, format: RealFormat) -> Self {
        Self::Complex(Real::rounded(real, format).widened(), Real::rounded(imaginary, format).widened(), format)
    }

    pub fn decode(ty: &Type, bytes: &[u8]) -> Result<Self> {
        let mut word = [0; 16];
        word.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        let integer = |signed| Self::integer(i128::from_le_bytes(word), bytes.len().clamp(1, 16) as u8, signed);
        let part = |format, index| {
            Real::from_bytes(format, bytes.get(index * bytes.len() / 2..).unwrap_or_default()).widened()
        };
        Ok(match ty.kind {
            Kind::Scalar(Encoding::Integer { signed } | Encoding::Character { signed })
            | Kind::Enumeration { signed, .. } => integer(signed),
            Kind::Pointer(_) => integer(false),
            Kind::Scalar(Encoding::Logical) => Self::Logical(word != [0; 16]),
            Kind::Scalar(Encoding::Real(format)) => Self::Real(part(format, 0), format),
            Kind::Scalar(Encoding::Complex(format)) => Self::Complex(part(format, 0), part(format, 1), format),
            _ => return fail(format!("a value of type {} is not a number", ty.name)),
        })
    }

    /// The bytes of this number converted to `ty`, as a C cast would.
    pub fn encode(self, ty: &Type) -> Result<Vec<u8>> {
        let bytes = |bits: u128, size: u64| bits.to_le_bytes()[..size.min(16) as usize].to_vec();
        let part = |value, format| bytes(Real::rounded(value, format).bits, format.size());
        let ((real, imaginary), size) = (self.parts(), ty.size.unwrap_or(0));
        if let (Some(_), Kind::Scalar(Encoding::Integer { signed })) = (self.format(), &ty.kind)
            && wrap(self.truncated()?, size as u32 * 8, *signed) != self.truncated()?
        {
            return fail(format!("that real does not fit in {}", ty.name));
        }
        Ok(match ty.kind {
            Kind::Scalar(Encoding::Integer { .. } | Encoding::Character { .. })
            | Kind::Enumeration { .. }
            | Kind::Pointer(_) => bytes(self.truncated()? as u128, size),
            Kind::Scalar(Encoding::Logical) => bytes(self.is_true().into(), size),
            Kind::Scalar(Encoding::Real(format)) => part(real, format),
            Kind::Scalar(Encoding::Complex(format)) => [part(real, format), part(imaginary, format)].concat(),
            _ => return fail(format!("a number cannot be converted to {}", ty.name)),
        })
    }

    /// The real and imaginary parts.
    pub fn parts(self) -> (Quad, Quad) {
        match self {
            Self::Integer { value, signed: true, .. } => (Quad::from_i128(value).value, Quad::ZERO),
            Self::Integer { value, .. } => (Quad::from_u128(value as u128).value, Quad::ZERO),
            Self::Logical(truth) => (Quad::from_u128(truth.into()).value, Quad::ZERO),
            Self::Real(real, _) => (real, Quad::ZERO),
            Self::Complex(real, imaginary, _) => (real, imaginary),
        }
    }

    /// What operators take a value of type `ty` for, where that is not plain from its size and sign.
    pub fn as_operand(self, ty: &Type, bit_width: Option<u32>) -> Self {
        match (self, promoted_type(ty, bit_width)) {
            (Self::Integer { value, .. }, Some((size, signed))) => Self::integer(value, size, signed),
            _ => self,
        }
    }

    pub fn format(self) -> Option<RealFormat> {
        if let Self::Real(_, format) | Self::Complex(_, _, format) = self { Some(format) } else { None }
    }

    pub fn is_true(self) -> bool {
        match self {
            Self::Integer { value, .. } => value != 0,
            Self::Logical(truth) => truth,
            _ => !self.parts().0.is_zero() || !self.parts().1.is_zero(),
        }
    }

    pub fn is_nan(self) -> bool {
        self.parts().0.is_nan() || self.parts().1.is_nan()
    }

    pub fn truncated(self) -> Result<i128> {
        if let Self::Integer { value, .. } = self {
            return Ok(value);
        }
        let converted = self.parts().0.to_i128(65);
        if converted.status.contains(Status::INVALID_OP) {
            fail("that real has no integer value")
        } else {
            Ok(converted.value)
        }
    }

    pub fn to_f64(self) -> f64 {
        Real::rounded(self.parts().0, RealFormat::Double).to_f64()
    }

    pub fn to_value(self) -> Value {
        match self {
            Self::Integer { value, size, signed } => Value::Integer { value, size, signed },
            Self::Real(real, format) => Value::Real(Real::rounded(real, format)),
            Self::Complex(real, imaginary, format) => {
                Value::Complex(Box::new([real, imaginary].map(|part| Real::rounded(part, format))))
            }
            Self::Logical(truth) => Value::Logical(truth),
        }
    }

    pub fn ty(self) -> Arc<Type> {
        let real_name = |format| ["float", "double", "long double", "__float128"][format as usize];
        match self {
            Self::Integer { size, signed, .. } => {
                let name = ["char", "short", "int", "long", "__int128"][size.ilog2() as usize];
                Type::scalar(
                    &if signed { name.to_owned() } else { format!("unsigned {name}") },
                    size.into(),
                    Encoding::Integer { signed },
                )
            }
            Self::Real(_, format) => Type::scalar(real_name(format), format.size(), Encoding::Real(format)),
            Self::Complex(.., format) => {
                Type::scalar(&format!("complex {}", real_name(format)), 2 * format.size(), Encoding::Complex(format))
            }
            Self::Logical(_) => Type::scalar("bool", 1, Encoding::Logical),
        }
    }
}

/// The size and signedness that a bit-field, or a C++ enumeration, is promoted to.
pub(super) fn promoted_type(ty: &Type, bit_width: Option<u32>) -> Option<(u8, bool)> {
    let (signed, promotes_to_signed) = match ty.kind {
        Kind::Scalar(Encoding::Integer { signed } | Encoding::Character { signed }) => (signed, false),
        Kind::Enumeration { signed, promotes_to_signed, .. } => (signed, promotes_to_signed),
        _ => return None,
    };
    match bit_width {
        Some(..32) => Some((4, true)),
        Some(32) => Some((4, signed || promotes_to_signed)),
        _ => promotes_to_signed.then_some((ty.size?.clamp(4, 16) as u8, true)),
    }
}

pub(super) fn wrap(value: i128, bits: u32, signed: bool) -> i128 {
    let unused = 128 - bits.clamp(1, 128);
    if signed { value << unused >> unused } else { ((value as u128) << unused >> unused) as i128 }
}

impl Object<'_> {
    pub fn number(&self) -> Result<Number> {
        match self.place {
            Place::Shown(ref value) if let Value::Integer { value, size, signed } = **value => {
                return Ok(Number::Integer { value, size, signed });
            }
            Place::Shown(ref value) if let Value::Enumerator { value, .. } = **value => {
                return Ok(Number::integer(value, 8, true));
            }
            Place::Shown(ref value) if let Value::Real(real) = **value => {
                return Ok(Number::Real(real.widened(), real.format));
            }
            Place::Shown(_) => return fail("here that value can only be printed"),
            _ => {}
        }
        let mut bytes = [0; 32];
        let size = match self.ty.kind {
            Kind::Scalar(_) | Kind::Enumeration { .. } | Kind::Pointer(_) => self.ty.size.unwrap_or(0).min(32) as usize,
            _ => 0,
        };
        if size > 0 {
            self.read(&mut bytes[..size])?;
        }
        Ok(match (Number::decode(&self.ty, &bytes[..size])?, &self.place) {
            (Number::Integer { value, size, signed }, Place::Bits(_, _, width)) => {
                Number::Integer { value: wrap(value, *width, signed), size, signed }
            }
            (number, _) => number,
        })
    }

    pub fn bit_width(&self) -> Option<u32> {
        if let Place::Bits(_, _, width) = self.place { Some(width) } else { None }
    }

    pub fn count(&self) -> Result<u64> {
        Ok(self.number()?.truncated()? as u64)
    }
}
