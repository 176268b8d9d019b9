//! Where the System V ABI leaves a function's result.

use super::registers::{FloatRegisters, RESULTS, Registers, VECTOR_RESULTS, X87_RESULT};
use crate::debuginfo::{Encoding, Kind, RealFormat, Type};
use crate::target::Address;

const MAX_NESTING: u32 = 16;

pub enum Returned {
    Bytes(Vec<u8>),
    At(Address),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Class {
    Vector,
    Integer,
    Memory,
}

/// The result of a function that has just returned. `None` where the rules are beyond us.
pub fn returned(ty: &Type, registers: &Registers, floats: &FloatRegisters) -> Option<Returned> {
    let whole = |numbers: &[u16]| {
        numbers.iter().map(|&number| Some(floats.get(number)?.to_le_bytes())).collect::<Option<Vec<_>>>()
    };
    let mut classes = [Class::Vector; 2];
    match ty.kind {
        Kind::Scalar(Encoding::Real(RealFormat::Extended)) => {
            return Some(Returned::Bytes(whole(&[X87_RESULT])?.concat()));
        }
        Kind::Scalar(Encoding::Complex(RealFormat::Extended)) => {
            return Some(Returned::Bytes(whole(&[X87_RESULT, X87_RESULT + 1])?.concat()));
        }
        Kind::Scalar(Encoding::Real(RealFormat::Quad)) => {
            return Some(Returned::Bytes(whole(&VECTOR_RESULTS[..1])?.concat()));
        }
        Kind::Array(_) | Kind::Text(_) => return None,
        _ if ty.size? > 16 => classes[0] = Class::Memory,
        _ => classify(ty, 0, &mut classes, 0)?,
    }
    if classes.contains(&Class::Memory) {
        return Some(Returned::At(Address(registers.get(RESULTS[0])?)));
    }
    let (mut integers, mut vectors) = (RESULTS.into_iter(), VECTOR_RESULTS.into_iter());
    let words = classes.into_iter().map(|class| match class {
        Class::Integer => registers.get(integers.next()?),
        _ => floats.get(vectors.next()?).map(|bits| bits as u64),
    });
    Some(Returned::Bytes(words.collect::<Option<Vec<_>>>()?.into_iter().flat_map(u64::to_le_bytes).collect()))
}

/// Raises the class of each eight bytes that `ty`, at `offset`, reaches into.
fn classify(ty: &Type, offset: u64, classes: &mut [Class; 2], depth: u32) -> Option<()> {
    let class = match &ty.kind {
        _ if depth > MAX_NESTING => return None,
        Kind::Record(record) if record.manages_itself => Class::Memory,
        Kind::Record(record) => {
            return record.fields.iter().try_for_each(|field| {
                let start = offset.checked_add(u64::try_from(field.position.as_constant()?).ok()?)?;
                match field.bits {
                    Some((first, _)) => classes
                        .get_mut((start.checked_add(first / 8)? / 8) as usize)
                        .map(|class| *class = Class::Integer),
                    None => classify(&*field.ty.resolve().ok()?, start, classes, depth + 1),
                }
            });
        }
        Kind::Array(array) => {
            let element = array.element.resolve().ok()?;
            let mut starts = (0..ty.size?.min(16)).step_by(element.size?.max(1) as usize);
            return starts.try_for_each(|start| classify(&element, offset.checked_add(start)?, classes, depth + 1));
        }
        Kind::Scalar(Encoding::Real(format) | Encoding::Complex(format)) => {
            (format.size() <= 8).then_some(Class::Vector)?
        }
        Kind::Scalar(_) | Kind::Pointer(_) | Kind::Reference(_) | Kind::Enumeration { .. } | Kind::Text(_) => {
            Class::Integer
        }
        Kind::Void | Kind::Function | Kind::Opaque => return None,
    };
    let words = classes.get_mut((offset / 8) as usize..offset.checked_add(ty.size?)?.div_ceil(8) as usize)?;
    words.iter_mut().filter(|old| **old < class).for_each(|old| *old = class);
    Some(())
}
