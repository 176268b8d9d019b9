//! What a caller says it passed, which is how optimised code recovers an argument it has overwritten.

use gimli::{AttributeValue, Operation};

use super::dwarf::{Die, Entry};
use super::expression::{Machine, Unavailable, evaluate_value};
use super::functions::Function;
use super::types::{Encoding, Kind};
use super::{FileAddress, Reader};

/// An argument of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The one passed in this DWARF register.
    InRegister(u16),
    /// One that the compiler stopped passing, by the offset of its entry.
    Removed(usize),
}

fn expression(entry: &Entry, names: [gimli::DwAt; 2]) -> Option<gimli::Expression<Reader>> {
    names.into_iter().find_map(|name| entry.own(name)?.exprloc_value())
}

/// The register that an expression consists of.
pub(super) fn sole_register(expression: gimli::Expression<Reader>, encoding: gimli::Encoding) -> Option<u16> {
    let mut operations = expression.operations(encoding);
    match (operations.next().ok()??, operations.next().ok()?) {
        (Operation::Register { register } | Operation::RegisterOffset { register, offset: 0, .. }, None) => {
            Some(register.0)
        }
        _ => None,
    }
}

impl Function {
    /// The bits that this function passed to `callee` in the call that returns to `return_address`.
    pub fn passed_value(
        &self,
        return_address: FileAddress,
        callee: &Function,
        argument: Argument,
        caller: &dyn Machine,
    ) -> Result<u64, Unavailable> {
        let returns_here = |site: &Entry| {
            site.address(gimli::DW_AT_call_return_pc).or(site.address(gimli::DW_AT_low_pc)) == Some(return_address.0)
        };
        // After a tail call the site describes the arguments of another function.
        let calls_callee = |site: &Entry| {
            let origin = site.own(gimli::DW_AT_call_origin).or(site.own(gimli::DW_AT_abstract_origin));
            let called = origin.and_then(|origin| site.follow(origin)?.load()?.name());
            called.is_some() && called == callee.scopes[0].die.load().and_then(|entry| entry.name())
        };
        let is_wanted = |parameter: &Entry| match argument {
            Argument::InRegister(wanted) => {
                let location = parameter.own(gimli::DW_AT_location).and_then(|value| value.exprloc_value());
                location.and_then(|location| sole_register(location, parameter.unit.raw.encoding())) == Some(wanted)
            }
            Argument::Removed(offset) => {
                let named = parameter.own(gimli::DW_AT_call_parameter).or(parameter.own(gimli::DW_AT_abstract_origin));
                // The expression that uses it would take the bits of a real for an integer.
                let ty = Die { unit: parameter.unit, offset: gimli::UnitOffset(offset) }
                    .load()
                    .and_then(|entry| entry.reference(gimli::DW_AT_type));
                let is_real = ty
                    .and_then(|ty| ty.read_type(0).ok())
                    .is_none_or(|ty| matches!(ty.kind, Kind::Scalar(Encoding::Real(_))));
                named == Some(AttributeValue::UnitRef(gimli::UnitOffset(offset))) && !is_real
            }
        };
        let site = self.call_sites.iter().filter_map(|site| site.load()).find(returns_here).filter(calls_callee);
        let parameter =
            site.and_then(|site| site.die().children().into_iter().find(is_wanted)).ok_or(Unavailable::OptimisedOut)?;
        let value = expression(&parameter, [gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value])
            .ok_or(Unavailable::OptimisedOut)?;
        evaluate_value(value, Some(parameter.unit), caller, None, None)
    }
}
