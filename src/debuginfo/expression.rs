//! Evaluates DWARF expressions. All I/O goes through `Machine`.

use std::sync::LazyLock;

use gimli::{AttributeValue, EvaluationResult, Expression, Value, ValueType};

use super::call_sites::{Argument, sole_register};
use super::dwarf::{Entry, Unit};
use super::functions::Function;
use super::{FileAddress, Memo, Reader, reader};

const MAX_OPERATIONS: u32 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("optimised out")]
    OptimisedOut,
    #[error("{0}")]
    Failed(String),
}

impl From<gimli::Error> for Unavailable {
    fn from(error: gimli::Error) -> Self {
        match error {
            gimli::Error::UnsupportedEvaluation | gimli::Error::TypeMismatch => Self::OptimisedOut,
            error => Self::Failed(format!("damaged debug information: {error}")),
        }
    }
}

pub(super) fn damaged() -> Unavailable {
    Unavailable::Failed("damaged debug information".to_owned())
}

/// One frame of one thread, as a DWARF expression sees it.
pub trait Machine {
    /// A DWARF register's bits; a vector register's low 128.
    fn register(&self, number: u16) -> Result<u128, Unavailable>;
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Unavailable>;
    /// What the loader added to this module's addresses.
    fn bias(&self) -> u64 {
        0
    }
    /// The function that runs in this frame, and the address in it.
    fn position(&self) -> Option<(&'static Function, FileAddress)> {
        None
    }
    fn canonical_frame_address(&self) -> Result<u64, Unavailable> {
        Err(Unavailable::OptimisedOut)
    }
    fn thread_local(&self, _offset: u64) -> Result<u64, Unavailable> {
        Err(Unavailable::OptimisedOut)
    }
    fn value_at_entry(&self, _argument: Argument) -> Result<u64, Unavailable> {
        Err(Unavailable::OptimisedOut)
    }
}

pub(super) fn bits_of(value: Value) -> u64 {
    match value {
        Value::F32(real) => real.to_bits().into(),
        Value::F64(real) => real.to_bits(),
        integer => integer.to_u64(u64::MAX).unwrap_or(0),
    }
}

fn typed(bits: u64, kind: ValueType) -> Result<Value, Unavailable> {
    Ok(match kind {
        ValueType::F32 => Value::F32(f32::from_bits(bits as u32)),
        ValueType::F64 => Value::F64(f64::from_bits(bits)),
        integer => Value::from_u64(integer, bits)?,
    })
}

fn value_type(unit: Option<&'static Unit>, offset: gimli::UnitOffset) -> Result<ValueType, Unavailable> {
    match unit {
        Some(unit) if offset.0 != 0 => {
            ValueType::from_entry(&unit.raw.entry(offset)?)?.ok_or(Unavailable::OptimisedOut)
        }
        _ => Ok(ValueType::Generic),
    }
}

/// Stops a frame base that is defined by itself.
struct WithoutFrame<'a>(&'a dyn Machine);

impl Machine for WithoutFrame<'_> {
    fn register(&self, number: u16) -> Result<u128, Unavailable> {
        self.0.register(number)
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Unavailable> {
        self.0.read(address, buffer)
    }

    fn canonical_frame_address(&self) -> Result<u64, Unavailable> {
        self.0.canonical_frame_address()
    }
}

/// An expression in an unwind table belongs to no unit.
pub(super) fn encoding_of(unit: Option<&Unit>) -> gimli::Encoding {
    let plain = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
    unit.map_or(plain, |unit| unit.raw.encoding())
}

pub(super) fn frame_base_expression(function: &Function, pc: FileAddress) -> Result<Expression<Reader>, Unavailable> {
    let entry = function.scopes[0].die.load().ok_or_else(damaged)?;
    expression_at(&entry, entry.own(gimli::DW_AT_frame_base).ok_or_else(damaged)?, Some(pc))
}

fn frame_base(machine: &dyn Machine) -> Result<u64, Unavailable> {
    let (function, pc) = machine.position().ok_or(Unavailable::OptimisedOut)?;
    evaluate_value(frame_base_expression(function, pc)?, Some(function.unit()), &WithoutFrame(machine), None, None)
}

/// What the register that `inner` names held on entry to the function.
fn entry_value(
    inner: Expression<Reader>,
    unit: Option<&'static Unit>,
    machine: &dyn Machine,
) -> Result<Value, Unavailable> {
    let encoding = encoding_of(unit);
    let register = sole_register(inner, encoding).ok_or(Unavailable::OptimisedOut)?;
    let kind = match inner.operations(encoding).next()? {
        Some(gimli::Operation::RegisterOffset { base_type, .. }) => value_type(unit, base_type)?,
        _ => ValueType::Generic,
    };
    typed(machine.value_at_entry(Argument::InRegister(register))?, kind)
}

pub(super) fn evaluate(
    expression: Expression<Reader>,
    unit: Option<&'static Unit>,
    machine: &dyn Machine,
    object: Option<u64>,
    initial: Option<u64>,
) -> Result<Vec<gimli::Piece<Reader>>, Unavailable> {
    let mut evaluation = expression.evaluation(encoding_of(unit));
    evaluation.set_max_iterations(MAX_OPERATIONS);
    if let Some(address) = object {
        evaluation.set_object_address(address);
    }
    if let Some(value) = initial {
        evaluation.set_initial_value(value);
    }
    let mut need = evaluation.evaluate()?;
    loop {
        need = match need {
            EvaluationResult::Complete => return Ok(evaluation.result()),
            EvaluationResult::RequiresMemory { address, size, base_type, .. } => {
                let mut word = [0; 8];
                machine.read(address, word.get_mut(..size.into()).ok_or(Unavailable::OptimisedOut)?)?;
                evaluation.resume_with_memory(typed(u64::from_le_bytes(word), value_type(unit, base_type)?)?)
            }
            EvaluationResult::RequiresRegister { register, base_type } => evaluation
                .resume_with_register(typed(machine.register(register.0)? as u64, value_type(unit, base_type)?)?),
            EvaluationResult::RequiresFrameBase => evaluation.resume_with_frame_base(frame_base(machine)?),
            EvaluationResult::RequiresTls(offset) => evaluation.resume_with_tls(machine.thread_local(offset)?),
            EvaluationResult::RequiresCallFrameCfa => {
                evaluation.resume_with_call_frame_cfa(machine.canonical_frame_address()?)
            }
            EvaluationResult::RequiresRelocatedAddress(address) => {
                evaluation.resume_with_relocated_address(address.wrapping_add(machine.bias()))
            }
            EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                let address = unit.ok_or_else(damaged)?.refer().address(index)?;
                evaluation.resume_with_indexed_address(address.wrapping_add(if relocate { machine.bias() } else { 0 }))
            }
            EvaluationResult::RequiresBaseType(offset) => evaluation.resume_with_base_type(value_type(unit, offset)?),
            EvaluationResult::RequiresEntryValue(inner) => {
                evaluation.resume_with_entry_value(entry_value(inner, unit, machine)?)
            }
            EvaluationResult::RequiresParameterRef(offset) => {
                evaluation.resume_with_parameter_ref(machine.value_at_entry(Argument::Removed(offset.0))?)
            }
            _ => return Err(Unavailable::OptimisedOut),
        }?;
    }
}

/// Evaluates an expression that yields a number.
pub(super) fn evaluate_value(
    expression: Expression<Reader>,
    unit: Option<&'static Unit>,
    machine: &dyn Machine,
    object: Option<u64>,
    initial: Option<u64>,
) -> Result<u64, Unavailable> {
    match evaluate(expression, unit, machine, object, initial) {
        Ok(pieces) => match pieces.first().map(|piece| piece.location) {
            Some(gimli::Location::Address { address }) => Ok(address),
            Some(gimli::Location::Value { value }) => Ok(bits_of(value)),
            Some(gimli::Location::Register { register }) => Ok(machine.register(register.0)? as u64),
            _ => Err(Unavailable::OptimisedOut),
        },
        // gimli takes what is left on the stack for an address, which a real cannot be.
        Err(_) if !expression.0.ends_with(&[gimli::DW_OP_stack_value.0]) && object.is_none() && initial.is_none() => {
            evaluate_value(as_stack_value(expression), unit, machine, None, None)
        }
        Err(error) => Err(error),
    }
}

fn as_stack_value(expression: Expression<Reader>) -> Expression<Reader> {
    static EXTENDED: LazyLock<Memo<&'static [u8], &'static [u8]>> = LazyLock::new(Default::default);
    let bytes = expression.0.slice();
    Expression(reader(EXTENDED.get_or(bytes, || [bytes, &[gimli::DW_OP_stack_value.0]].concat().leak())))
}

/// The expression that an attribute gives for `pc`, directly or in a location list.
pub(super) fn expression_at(
    entry: &Entry,
    value: AttributeValue<Reader>,
    pc: Option<FileAddress>,
) -> Result<Expression<Reader>, Unavailable> {
    if let Some(expression) = value.exprloc_value() {
        return Ok(expression);
    }
    let (mut list, pc) =
        (entry.unit.refer().attr_locations(value)?.ok_or_else(damaged)?, pc.ok_or(Unavailable::OptimisedOut)?);
    while let Some(item) = list.next()? {
        if (item.range.begin..item.range.end).contains(&pc.0) {
            return Ok(item.data);
        }
    }
    Err(Unavailable::OptimisedOut)
}
