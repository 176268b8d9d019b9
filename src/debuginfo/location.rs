//! Where a variable is: in memory, in a register, in pieces, or only as a value.

use gimli::AttributeValue;

use super::Reader;
use super::dwarf::Entry;
use super::expression::{Machine, Unavailable, bits_of, damaged, evaluate, expression_at};
use super::functions::Variable;

#[derive(Clone, Debug)]
pub enum Source {
    Memory(u64),
    Register(u16),
    Bytes(Vec<u8>),
    /// A pointer that was optimised away, though what it pointed to still has a value.
    PointerTo(Variable, i64),
    Gone,
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub source: Source,
    pub bits: u64,
    pub bit_offset: u64,
}

/// Where a variable is.
#[derive(Clone, Debug)]
pub enum Storage {
    Whole(Source),
    Pieces(Vec<Piece>),
}

pub(super) fn locate(
    entry: &Entry,
    value: AttributeValue<Reader>,
    machine: &dyn Machine,
    object: Option<u64>,
) -> Result<Storage, Unavailable> {
    let expression = expression_at(entry, value, machine.position().map(|(_, pc)| pc))?;
    if expression.0.is_empty() {
        return Err(Unavailable::OptimisedOut);
    }
    let source = |location| match location {
        gimli::Location::Empty => Source::Gone,
        gimli::Location::Register { register } => Source::Register(register.0),
        gimli::Location::Address { address } => Source::Memory(address),
        gimli::Location::Value { value } => Source::Bytes(bits_of(value).to_le_bytes().into()),
        gimli::Location::Bytes { value } => Source::Bytes(Reader::slice(&value).into()),
        gimli::Location::ImplicitPointer { value, byte_offset } => {
            let target = entry.unit.file.die_at(value).map(Variable::unnamed);
            target.map_or(Source::Gone, |target| Source::PointerTo(target, byte_offset))
        }
    };
    let pieces = evaluate(expression, Some(entry.unit), machine, object, None)?;
    Ok(match pieces.as_slice() {
        [whole @ gimli::Piece { size_in_bits: None, .. }] => Storage::Whole(source(whole.location)),
        _ => {
            let piece = |piece: gimli::Piece<Reader>| Piece {
                source: source(piece.location),
                bits: piece.size_in_bits.unwrap_or(0),
                bit_offset: piece.bit_offset.unwrap_or(0),
            };
            Storage::Pieces(pieces.into_iter().map(piece).collect())
        }
    })
}

impl Variable {
    pub fn is_thread_local(&self) -> bool {
        let location = self
            .die
            .load()
            .and_then(|entry| Some((entry.own(gimli::DW_AT_location)?.exprloc_value()?, entry.unit.raw.encoding())));
        location.is_some_and(|(expression, encoding)| {
            expression
                .operations(encoding)
                .map_while(Result::ok)
                .any(|operation| matches!(operation, gimli::Operation::TLS))
        }) || self.thread_local_by_symbol().is_some()
    }

    pub fn locate(&self, machine: &dyn Machine) -> Result<Storage, Unavailable> {
        if self.is_misplaced {
            return Err(Unavailable::OptimisedOut);
        }
        if let Some(offset) = self.thread_local_by_symbol() {
            return Ok(Storage::Whole(Source::Memory(machine.thread_local(offset)?)));
        }
        let entry = self.die.load().ok_or_else(damaged)?;
        let located = entry.inherited(gimli::DW_AT_location, |entry, value| Some(locate(entry, value, machine, None)));
        let constant = || {
            entry.inherited(gimli::DW_AT_const_value, |entry, value| match value {
                AttributeValue::Block(bytes) => Some(bytes.slice().to_vec()),
                AttributeValue::Data16(bits) => Some(bits.to_le_bytes().into()),
                AttributeValue::Sdata(number) => Some(i128::from(number).to_le_bytes().into()),
                other => match other.udata_value() {
                    Some(number) => Some(u128::from(number).to_le_bytes().into()),
                    None => Some([entry.unit.refer().attr_string(other).ok()?.slice(), &[0]].concat()),
                },
            })
        };
        located.unwrap_or_else(|| {
            constant().map(|bytes| Storage::Whole(Source::Bytes(bytes))).ok_or(Unavailable::OptimisedOut)
        })
    }
}
