//! The System V calling convention: where a function takes its arguments, and where it leaves its result.

use super::registers::ARGUMENTS;
use crate::debuginfo::{Encoding, Kind, RealFormat, Type};
use crate::target::arch::values::{MAX_NESTING, Returned, halves, push_on_stack};
use crate::target::arch::{FloatRegisters, Registers};
use crate::target::{Address, Target};

/// DWARF numbers.
const RESULTS: [u16; 2] = [0, 1];
const VECTOR_RESULTS: [u16; 2] = [17, 18];
const X87_RESULT: u16 = 33;
const VECTOR_ARGUMENTS: usize = 8;
/// Where a nested function finds the variables of its host.
const STATIC_CHAIN: u16 = 10;

/// Of eight bytes of a value. Where two parts share them, the later class wins.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Class {
    Padding,
    VectorUpper,
    Vector,
    X87Upper,
    X87,
    Integer,
    Memory,
}

enum Passing {
    InRegisters([Class; 2]),
    /// As so many `long double`s: a result on the x87's stack, and an argument in memory.
    X87(u16),
    InMemory,
}

/// `None` where the rules are beyond us.
fn passing(ty: &Type) -> Option<Passing> {
    let mut classes = [Class::Padding; 2];
    match &ty.kind {
        Kind::Scalar(Encoding::Complex(RealFormat::Extended)) => return Some(Passing::X87(2)),
        Kind::Array(array) if !array.is_vector => return None,
        Kind::Text(_) => return None,
        _ if ty.is_passed_by_reference() => return Some(Passing::InMemory),
        // It travels in a wider register if the program was compiled for one, which DWARF does not say.
        _ if is_wide_vector(ty, 0) => return None,
        _ if ty.size? > 16 => return Some(Passing::InMemory),
        _ => classify(ty, 0, &mut classes, 0)?,
    }
    Some(match classes {
        [Class::X87, Class::X87Upper] => Passing::X87(1),
        _ if classes.iter().any(|it| matches!(it, Class::Memory | Class::X87 | Class::X87Upper)) => Passing::InMemory,
        [first, Class::VectorUpper] if first != Class::Vector => Passing::InRegisters([first, Class::Vector]),
        _ => Passing::InRegisters(classes),
    })
}

fn is_wide_vector(ty: &Type, depth: u32) -> bool {
    match &ty.kind {
        Kind::Array(array) => array.is_vector && ty.size > Some(16),
        Kind::Record(record) if depth < MAX_NESTING => {
            let mut parts = record.fields.iter().filter_map(|field| field.ty.resolve().ok());
            parts.any(|part| part.size == ty.size && is_wide_vector(&part, depth + 1))
        }
        _ => false,
    }
}

/// Raises the class of each eight bytes that `ty`, at `offset`, reaches into.
fn classify(ty: &Type, offset: u64, classes: &mut [Class; 2], depth: u32) -> Option<()> {
    let parts = match &ty.kind {
        _ if depth > MAX_NESTING => return None,
        Kind::Record(record) => {
            return record.fields.iter().try_for_each(|field| {
                let start = offset.checked_add(u64::try_from(field.position.as_constant()?).ok()?)?;
                let Some((first, width)) = field.bits else {
                    return classify(&*field.ty.resolve().ok()?, start, classes, depth + 1);
                };
                let first = start.checked_mul(8)?.checked_add(first)?;
                let words = classes.get_mut((first / 64) as usize..first.checked_add(width)?.div_ceil(64) as usize)?;
                words.iter_mut().for_each(|class| raise(class, Class::Integer));
                Some(())
            });
        }
        Kind::Array(array) if !array.is_vector => {
            let element = array.element.resolve().ok()?;
            let mut starts = (0..ty.size.unwrap_or(0).min(16)).step_by(element.size?.max(1) as usize);
            return starts.try_for_each(|start| classify(&element, offset.checked_add(start)?, classes, depth + 1));
        }
        Kind::Void | Kind::Function(_) | Kind::Opaque => return None,
        _ if !offset.is_multiple_of(ty.alignment()) => [Class::Memory; 2],
        Kind::Scalar(Encoding::Real(RealFormat::Extended)) => [Class::X87, Class::X87Upper],
        Kind::Array(array) if ty.size? < 8 => match array.element.resolve().ok()?.kind {
            Kind::Scalar(Encoding::Real(_)) => return None,
            _ => [Class::Integer; 2],
        },
        Kind::Scalar(Encoding::Real(_)) | Kind::Array(_) => [Class::Vector, Class::VectorUpper],
        Kind::Scalar(Encoding::Complex(_)) => [Class::Vector; 2],
        Kind::Scalar(_) | Kind::Enumeration { .. } | Kind::Text(_) => [Class::Integer; 2],
        Kind::Pointer(_) | Kind::Reference(_) | Kind::MemberPointer { .. } => [Class::Integer; 2],
    };
    let words = classes.get_mut((offset / 8) as usize..offset.checked_add(ty.size?)?.div_ceil(8) as usize)?;
    words.iter_mut().zip(parts).for_each(|(old, new)| raise(old, new));
    Some(())
}

fn raise(old: &mut Class, new: Class) {
    let (low, high) = if *old < new { (*old, new) } else { (new, *old) };
    let mixes_x87 = matches!(high, Class::X87 | Class::X87Upper) && low != high && low != Class::Padding;
    *old = if mixes_x87 { Class::Memory } else { high };
}

/// Shares a value out to the next registers of each kind.
fn distribute(classes: [Class; 2], halves: [u64; 2], integers: &mut Vec<u64>, vectors: &mut Vec<u128>) {
    for (class, half) in classes.into_iter().zip(halves) {
        match (class, vectors.last_mut()) {
            (Class::Integer, _) => integers.push(half),
            (Class::VectorUpper, Some(last)) => *last |= u128::from(half) << 64,
            (Class::Vector, _) => vectors.push(half.into()),
            _ => {}
        }
    }
}

fn load_vectors(floats: &mut FloatRegisters, vectors: &[u128]) {
    (VECTOR_RESULTS[0]..).zip(vectors).for_each(|(number, bits)| floats.set(number, *bits));
}

/// Whether the function gets the address of a copy, though the value is plain bytes.
pub fn is_passed_as_copy(_: &Type) -> bool {
    false
}

/// Whether the caller gives the function a place for its result.
pub fn returns_in_memory(ty: &Type) -> Option<bool> {
    Some(matches!(passing(ty)?, Passing::InMemory))
}

/// Where a function that has just returned has left a result in memory.
pub fn result_place(registers: &Registers, _: &dyn Target) -> Option<Address> {
    Some(Address(registers.result()))
}

/// The result of a function that has just returned. `None` where the rules are beyond us, and for one in memory.
pub fn returned(ty: &Type, registers: &Registers, floats: &FloatRegisters) -> Option<Returned> {
    let classes = match passing(ty)? {
        Passing::InMemory => return None,
        Passing::X87(count) => {
            let parts = (X87_RESULT..X87_RESULT + count).map(|number| Some(floats.get(number)?.to_le_bytes()));
            return Some(Returned::Bytes(parts.collect::<Option<Vec<_>>>()?.concat()));
        }
        Passing::InRegisters(classes) => classes,
    };
    let (mut integers, mut vectors) = (RESULTS.into_iter(), VECTOR_RESULTS.into_iter());
    let words = classes.into_iter().map(|class| match class {
        Class::Integer => registers.get(integers.next()?),
        Class::Vector => floats.get(vectors.next()?).map(|bits| bits as u64),
        Class::VectorUpper => floats.get(VECTOR_RESULTS[0]).map(|bits| (bits >> 64) as u64),
        _ => Some(0),
    });
    Some(Returned::Bytes(words.collect::<Option<Vec<_>>>()?.into_iter().flat_map(u64::to_le_bytes).collect()))
}

/// Leaves a result where the caller expects it. `None` for one that is not returned in general or vector registers.
pub fn set_result(ty: &Type, bytes: &[u8], registers: &mut Registers, floats: &mut FloatRegisters) -> Option<()> {
    let (Passing::InRegisters(classes), mut integers, mut vectors) = (passing(ty)?, Vec::new(), Vec::new()) else {
        return None;
    };
    distribute(classes, halves(ty, bytes), &mut integers, &mut vectors);
    RESULTS.into_iter().zip(integers).for_each(|(number, value)| registers.set(number, value));
    load_vectors(floats, &vectors);
    Some(())
}

/// A function and its arguments, in order.
#[derive(Clone, Debug, Default)]
pub struct CallFrame {
    pub function: Address,
    pub static_chain: u64,
    integers: Vec<u64>,
    vectors: Vec<u128>,
    stack: Vec<u8>,
    stack_alignment: u64,
}

impl CallFrame {
    /// Call before any argument is pushed.
    pub fn set_result_place(&mut self, place: Address) {
        self.push_word(place.0);
    }

    pub fn push_word(&mut self, word: u64) {
        match self.integers.len() < ARGUMENTS.len() {
            true => self.integers.push(word),
            false => self.stack.extend(word.to_le_bytes()),
        }
    }

    /// `None` where the rules are beyond us.
    pub fn push(&mut self, ty: &Type, bytes: &[u8]) -> Option<()> {
        if let Passing::InRegisters(classes) = passing(ty)? {
            let (mut integers, mut vectors) = (self.integers.clone(), self.vectors.clone());
            distribute(classes, halves(ty, bytes), &mut integers, &mut vectors);
            // A value goes in registers whole, or not at all.
            if integers.len() <= ARGUMENTS.len() && vectors.len() <= VECTOR_ARGUMENTS {
                (self.integers, self.vectors) = (integers, vectors);
                return Some(());
            }
        }
        self.stack_alignment = self.stack_alignment.max(ty.alignment());
        push_on_stack(&mut self.stack, ty, bytes, ty.alignment());
        Some(())
    }

    /// Sets the registers as a call would, with the stack below `top`. Returns what the new stack pointer points to.
    pub fn enter(
        &self,
        top: Address,
        returns_to: Address,
        registers: &mut Registers,
        floats: &mut FloatRegisters,
    ) -> Vec<u8> {
        let arguments = top.0.wrapping_sub(self.stack.len() as u64) & !(self.stack_alignment.max(16) - 1);
        registers.leave_for(self.function);
        registers.set_sp(Address(arguments).plus(-8));
        registers.set(STATIC_CHAIN, self.static_chain);
        // A variadic function is told how many vector registers to save.
        registers.set(RESULTS[0], self.vectors.len() as u64);
        ARGUMENTS.into_iter().zip(&self.integers).for_each(|(number, value)| registers.set(number, *value));
        // Every function expects an empty x87 stack, which the status word and the tags say.
        floats.bytes[2..5].fill(0);
        load_vectors(floats, &self.vectors);
        [&returns_to.0.to_le_bytes()[..], &self.stack].concat()
    }
}
