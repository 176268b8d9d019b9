//! Arm's calling convention: where a function takes its arguments, and where it leaves its result.

use super::instruction::STATIC_CHAIN;
use super::registers::ARGUMENTS;
use super::result_place::RESULT_PLACE;
pub use super::result_place::result_place;
use super::vectors::FIRST_VECTOR;
use crate::debuginfo::{Encoding, Kind, Type, TypeRef};
use crate::target::Address;
use crate::target::arch::values::{MAX_NESTING, Returned, halves, push_on_stack};
use crate::target::arch::{FloatRegisters, Registers};

const VECTOR_ARGUMENTS: usize = 8;
const MAX_MEMBERS: u64 = 4;

enum Passing {
    /// In so many general registers.
    Integers(usize),
    /// Each part of this size in a vector register of its own.
    Vectors(usize),
    /// By its address.
    InMemory,
}

/// What a homogeneous aggregate is made of: the size of one, and whether that is a vector and not a real.
type Member = (u64, bool);

/// Counts the members of an aggregate, which must all be like `member`. `None` if it has anything else.
fn count_members(ty: &Type, member: &mut Option<Member>, depth: u32) -> Option<u64> {
    let (own, count) = match &ty.kind {
        _ if depth > MAX_NESTING => return None,
        Kind::Scalar(Encoding::Real(format)) => ((format.size(), false), 1),
        Kind::Scalar(Encoding::Complex(format)) => ((format.size(), false), 2),
        Kind::Array(array) if array.is_vector => ((ty.size.filter(|size| [8, 16].contains(size))?, true), 1),
        Kind::Array(array) => {
            let element = array.element.resolve().ok()?;
            let count = count_members(&element, member, depth + 1)?.checked_mul(ty.size?.checked_div(element.size?)?);
            return count.filter(|&count| count <= MAX_MEMBERS);
        }
        Kind::Record(record) => {
            return record.fields.iter().try_fold(0, |sum: u64, field| {
                let count = count_members(&*field.ty.resolve().ok()?, member, depth + 1)?;
                Some(if record.is_union { sum.max(count) } else { sum + count }).filter(|&sum| sum <= MAX_MEMBERS)
            });
        }
        _ => return None,
    };
    (*member.get_or_insert(own) == own).then_some(count)
}

/// Whether it has a part of a kind that hpd cannot show, which may be a real of another size.
fn has_unknown_part(ty: &Type, depth: u32) -> bool {
    let is_unknown = |part: &TypeRef| part.resolve().ok().is_none_or(|it| has_unknown_part(&it, depth + 1));
    match &ty.kind {
        _ if depth > MAX_NESTING => true,
        Kind::Record(record) => record.fields.iter().any(|field| is_unknown(&field.ty)),
        Kind::Array(array) => is_unknown(&array.element),
        kind => matches!(kind, Kind::Void | Kind::Function(_) | Kind::Opaque),
    }
}

/// `None` where the rules are beyond us.
fn passing(ty: &Type) -> Option<Passing> {
    match &ty.kind {
        Kind::Array(array) if !array.is_vector => return None,
        Kind::Text(_) => return None,
        _ if ty.is_passed_by_reference() => return Some(Passing::InMemory),
        _ => {}
    }
    let (size, mut member) = (ty.size?, None);
    Some(match (count_members(ty, &mut member, 0), member) {
        (Some(count), Some((each, _))) if count * each == size => Passing::Vectors(each as usize),
        _ if size > 16 => Passing::InMemory,
        _ if has_unknown_part(ty, 0) => return None,
        _ => Passing::Integers(size.div_ceil(8) as usize),
    })
}

fn parts(bytes: &[u8], each: usize) -> impl Iterator<Item = u128> {
    bytes.chunks(each).map(|part| part.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
}

/// Whether the function gets the address of a copy, though the value is plain bytes.
pub fn is_passed_as_copy(ty: &Type) -> bool {
    returns_in_memory(ty) == Some(true)
}

/// Whether the caller gives the function a place for its result.
pub fn returns_in_memory(ty: &Type) -> Option<bool> {
    Some(matches!(passing(ty)?, Passing::InMemory))
}

/// The result of a function that has just returned. `None` where the rules are beyond us, and for one in memory.
pub fn returned(ty: &Type, registers: &Registers, floats: &FloatRegisters) -> Option<Returned> {
    Some(Returned::Bytes(match passing(ty)? {
        Passing::InMemory => return None,
        Passing::Integers(_) => [registers.argument(0), registers.argument(1)].map(u64::to_le_bytes).concat(),
        Passing::Vectors(each) => {
            let part = |index| Some(floats.vector(index)?[..each].to_vec());
            (0..ty.size? as usize / each).map(part).collect::<Option<Vec<_>>>()?.concat()
        }
    }))
}

/// Leaves a result where the caller expects it. `None` for one that is not returned in registers.
pub fn set_result(ty: &Type, bytes: &[u8], registers: &mut Registers, floats: &mut FloatRegisters) -> Option<()> {
    match passing(ty)? {
        Passing::InMemory => return None,
        Passing::Integers(count) => (0..).zip(&halves(ty, bytes)[..count]).for_each(|(at, it)| registers.set(at, *it)),
        Passing::Vectors(each) => (FIRST_VECTOR..).zip(parts(bytes, each)).for_each(|(at, it)| floats.set(at, it)),
    }
    Some(())
}

/// A function and its arguments, in order.
#[derive(Clone, Debug, Default)]
pub struct CallFrame {
    pub function: Address,
    pub static_chain: u64,
    result_place: Address,
    integers: Vec<u64>,
    vectors: Vec<u128>,
    stack: Vec<u8>,
}

impl CallFrame {
    pub fn set_result_place(&mut self, place: Address) {
        self.result_place = place;
    }

    pub fn push_word(&mut self, word: u64) {
        if self.integers.len() < ARGUMENTS.len() {
            self.integers.push(word)
        } else {
            self.stack.extend(word.to_le_bytes())
        }
    }

    /// `None` where the rules are beyond us, and for what `is_passed_as_copy`.
    pub fn push(&mut self, ty: &Type, bytes: &[u8]) -> Option<()> {
        let is_aligned = member_alignment(ty) >= 16;
        // A value goes in registers whole. Once one does not, no later one of its kind does.
        let fits = match passing(ty)? {
            Passing::InMemory => return None,
            Passing::Integers(count) => {
                let first = self.integers.len().next_multiple_of(if is_aligned { 2 } else { 1 });
                self.integers.resize(first, 0);
                self.integers.extend(&halves(ty, bytes)[..count]);
                self.integers.drain(self.integers.len().min(ARGUMENTS.len())..).count() == 0
            }
            Passing::Vectors(each) => {
                self.vectors.extend(parts(bytes, each));
                self.vectors.drain(self.vectors.len().min(VECTOR_ARGUMENTS)..).count() == 0
            }
        };
        if !fits {
            push_on_stack(&mut self.stack, ty, bytes, if is_aligned { 16 } else { 8 });
        }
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
        // Something is always written, which shows that the stack has room.
        let stack = [&self.stack[..], &[0; 16]].concat();
        registers.redirect_at_entry(self.function, &self.integers);
        registers.set_sp(Address(top.0.wrapping_sub(stack.len() as u64) & !15));
        registers.set_return_address(returns_to);
        registers.set(RESULT_PLACE, self.result_place.0);
        registers.set(STATIC_CHAIN, self.static_chain);
        (FIRST_VECTOR..).zip(&self.vectors).for_each(|(number, bits)| floats.set(number, *bits));
        stack
    }
}

/// That of a structure's most aligned member, since what the structure itself asks for does not count here.
fn member_alignment(ty: &Type) -> u64 {
    let members = ty.record().into_iter().flat_map(|record| &record.fields).filter_map(|field| field.ty.resolve().ok());
    members.map(|member| member.alignment()).max().unwrap_or(u64::MAX).min(ty.alignment())
}
