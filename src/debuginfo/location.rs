//! Evaluates DWARF location expressions. All I/O goes through `Machine`.

use gimli::{AttributeValue, DwAt, EvaluationResult, Expression, Value, ValueType};

use super::call_sites::{Argument, sole_register};
use super::dwarf::{Die, Entry, Unit};
use super::functions::{Function, Variable};
use super::{FileAddress, Reader};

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

fn damaged() -> Unavailable {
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

/// A bound, stride, length or offset, which may depend on the running program.
#[derive(Clone, Debug)]
pub struct Property(pub(super) Rule);

#[derive(Clone, Debug)]
pub(super) enum Rule {
    Constant(i64),
    Attribute(Die, DwAt),
}

fn bits_of(value: Value) -> u64 {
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

fn frame_base(machine: &dyn Machine) -> Result<u64, Unavailable> {
    let (function, pc) = machine.position().ok_or(Unavailable::OptimisedOut)?;
    let entry = function.scopes[0].die.load().ok_or_else(damaged)?;
    let expression = expression_at(&entry, entry.own(gimli::DW_AT_frame_base).ok_or_else(damaged)?, Some(pc))?;
    evaluate_value(expression, Some(entry.unit), &WithoutFrame(machine), None, None)
}

fn evaluate(
    expression: Expression<Reader>,
    unit: Option<&'static Unit>,
    machine: &dyn Machine,
    object: Option<u64>,
    initial: Option<u64>,
) -> Result<Vec<gimli::Piece<Reader>>, Unavailable> {
    let plain = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
    let encoding = unit.map_or(plain, |unit| unit.raw.encoding());
    let mut evaluation = expression.evaluation(encoding);
    evaluation.set_max_iterations(MAX_OPERATIONS);
    object.inspect(|&address| evaluation.set_object_address(address));
    initial.inspect(|&value| evaluation.set_initial_value(value));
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
                let register = sole_register(inner, encoding).ok_or(Unavailable::OptimisedOut)?;
                let kind = match inner.operations(encoding).next()? {
                    Some(gimli::Operation::RegisterOffset { base_type, .. }) => value_type(unit, base_type)?,
                    _ => ValueType::Generic,
                };
                evaluation
                    .resume_with_entry_value(typed(machine.value_at_entry(Argument::InRegister(register))?, kind)?)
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
    static EXTENDED: std::sync::LazyLock<super::Memo<&'static [u8], &'static [u8]>> =
        std::sync::LazyLock::new(Default::default);
    let bytes = expression.0.slice();
    Expression(super::reader(EXTENDED.get_or(bytes, || [bytes, &[gimli::DW_OP_stack_value.0]].concat().leak())))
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

fn locate(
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
            let target = entry.unit.file.die_at(value).map(|die| Variable {
                name: "",
                is_parameter: false,
                is_artificial: true,
                die,
            });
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
        })
    }

    pub fn locate(&self, machine: &dyn Machine) -> Result<Storage, Unavailable> {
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

fn read_number(storage: Storage, size: u64, machine: &dyn Machine) -> Result<i64, Unavailable> {
    let (mut word, size) = ([0; 8], size.clamp(1, 8) as usize);
    match storage {
        Storage::Whole(Source::Memory(address)) => machine.read(address, &mut word[..size])?,
        Storage::Whole(Source::Register(number)) => word = (machine.register(number)? as u64).to_le_bytes(),
        Storage::Whole(Source::Bytes(bytes)) => word.iter_mut().zip(bytes).for_each(|(to, from)| *to = from),
        _ => return Err(Unavailable::OptimisedOut),
    }
    let unused = 64 - 8 * size;
    Ok(i64::from_le_bytes(word) << unused >> unused)
}

impl Property {
    pub fn constant(value: i64) -> Self {
        Self(Rule::Constant(value))
    }

    pub(super) fn read(entry: &Entry, name: DwAt) -> Option<Self> {
        Some(Self(match entry.own(name)? {
            AttributeValue::Sdata(number) => Rule::Constant(number),
            other => {
                other.udata_value().map_or(Rule::Attribute(entry.die(), name), |number| Rule::Constant(number as i64))
            }
        }))
    }

    pub fn as_constant(&self) -> Option<i64> {
        match self.0 {
            Rule::Constant(value) => Some(value),
            Rule::Attribute(..) => None,
        }
    }

    /// `object` is the address of what the type describes; `initial` starts the expression's stack.
    pub fn evaluate(
        &self,
        machine: &dyn Machine,
        object: Option<u64>,
        initial: Option<u64>,
    ) -> Result<i64, Unavailable> {
        let (die, name) = match self.0 {
            Rule::Constant(value) => return Ok(value),
            Rule::Attribute(die, name) => (die, name),
        };
        let entry = die.load().ok_or_else(damaged)?;
        let value = entry.own(name).ok_or_else(damaged)?;
        if let Some(die) = entry.follow(value) {
            let holder = Variable { name: "", is_parameter: false, is_artificial: true, die };
            let size = holder.ty().resolve().ok().and_then(|ty| ty.size).unwrap_or(8);
            return read_number(holder.locate(machine)?, size, machine);
        }
        if name == gimli::DW_AT_string_length {
            let size = entry.number(gimli::DW_AT_string_length_byte_size).or(entry.number(gimli::DW_AT_byte_size));
            return read_number(locate(&entry, value, machine, object)?, size.unwrap_or(8), machine);
        }
        let expression = expression_at(&entry, value, machine.position().map(|(_, pc)| pc))?;
        match evaluate_value(expression, Some(entry.unit), machine, object, initial) {
            // The descriptor is in registers, or in pieces.
            Err(Unavailable::Failed(_))
                if object.is_none() && expression.0.contains(&gimli::DW_OP_push_object_address.0) =>
            {
                Err(Unavailable::OptimisedOut)
            }
            result => result.map(|bits| bits as i64),
        }
    }
}
