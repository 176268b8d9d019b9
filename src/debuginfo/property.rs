//! The attributes of a type that may depend on the running program.

use gimli::{AttributeValue, DwAt};

use super::dwarf::{Die, Entry};
use super::expression::{Machine, Unavailable, damaged, evaluate_value, expression_at};
use super::functions::Variable;
use super::location::{Source, Storage, locate};

/// A bound, stride, length or offset, which may depend on the running program.
#[derive(Clone, Debug)]
pub struct Property(pub(super) Rule);

#[derive(Clone, Debug)]
pub(super) enum Rule {
    Constant(i64),
    Attribute(Die, DwAt),
}

/// The variable that holds a property's value, and its size.
pub(super) fn holder(die: Die) -> (Variable, u64) {
    let variable = Variable::unnamed(die);
    let size = variable.ty().resolve().ok().and_then(|ty| ty.size).unwrap_or(8);
    (variable, size)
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
            let (holder, size) = holder(die);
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
