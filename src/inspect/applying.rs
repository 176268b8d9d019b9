//! Decides what parentheses after an operand mean: subscripts, one of hpd's own functions, or a call.

use std::sync::Arc;

use super::calls::values;
use super::context::Context;
use super::object::Object;
use super::operand::Operand;
use super::operators::Reading;
use super::{InspectError, Result};
use crate::debuginfo::{Language, Template, Type};
use crate::inspect::expr::{Expr, Name, Subscript};

impl<'a> Context<'a> {
    /// `assumed` is the type of the result, for a function that has no debug information.
    pub(super) fn apply(
        &self,
        base: &Expr,
        arguments: &[Subscript],
        assumed: Option<Arc<Type>>,
    ) -> Result<Operand<'a>> {
        self.apply_as(base, arguments, assumed, Reading::Value)
    }

    /// Each part is evaluated once, so that the cost of a chain of calls follows its length.
    pub(super) fn apply_as(
        &self,
        base: &Expr,
        arguments: &[Subscript],
        assumed: Option<Arc<Type>>,
        reading: Reading,
    ) -> Result<Operand<'a>> {
        if let Some(result) = self.finished_call(base) {
            return result;
        }
        let owner = if let Expr::Member(owner, name) = base { Some((self.owner(owner)?, name)) } else { None };
        let value = match (&owner, base) {
            (Some((owner, name)), _) if let Some(result) = self.container_method(owner, name, arguments) => {
                return result;
            }
            (Some((owner, name)), _) => self.member(owner.clone(), name),
            (None, Expr::Name(name)) if self.language != Language::Fortran && !self.is_variable(name) => {
                return self.apply_name(base, name, arguments, assumed, reading);
            }
            (None, _) => self.evaluate(base),
        };
        match (value, base) {
            (Ok(value), _) if self.takes_subscripts(&value) => self.in_parentheses(value, arguments),
            (_, Expr::Name(name)) => self.apply_name(base, name, arguments, assumed, reading),
            (value, _) => {
                let evaluate = |expr: &Expr| match &owner {
                    Some((owner, _)) if !std::ptr::eq(expr, base) => Ok(owner.clone()),
                    _ => value.clone(),
                };
                self.call_with(base, &evaluate, arguments, assumed)
            }
        }
    }

    fn takes_subscripts(&self, value: &Operand<'a>) -> bool {
        let has_elements = || !matches!(self.array(value), Ok(None));
        match value {
            _ if self.language == Language::Fortran => has_elements() || self.text(value).is_ok() || value.is_text(),
            Operand::Object(object) => {
                self.stands_in_for(object, "operator()") && self.has_view(object) && has_elements()
            }
            Operand::Array(array) => !array.decays,
            Operand::Number(_) => false,
        }
    }

    /// Whether hpd may answer for this method. A class of the user's own that has it keeps its meaning.
    pub(super) fn stands_in_for(&self, object: &Object<'a>, method: &str) -> bool {
        object.is_from_library() || !self.has_method(object, method)
    }

    /// hpd's own function comes first, and then the program's of that name if hpd's refuses the arguments.
    fn apply_name(
        &self,
        base: &Expr,
        name: &Name,
        arguments: &[Subscript],
        assumed: Option<Arc<Type>>,
        reading: Reading,
    ) -> Result<Operand<'a>> {
        let plain = name.symbol.strip_prefix("std::").unwrap_or(&name.symbol);
        let plain = if self.language == Language::Fortran { plain.to_ascii_lowercase() } else { plain.to_owned() };
        let getter = Template::of(&plain).filter(|template| template.name == "get");
        if name.is_qualified() || getter.is_none() && !self.is_intrinsic(&plain) {
            return self.call(base, arguments, assumed);
        }
        // The first argument of these may be a pointer into a plain array, as in `reshape(a + 4, 2, 2)`.
        let evaluate = |expr| {
            if ["reshape", "size", "loc"].contains(&&*plain) {
                self.evaluate(expr)
            } else {
                self.evaluate_elements(expr)
            }
        };
        let operands = values(arguments)?.into_iter().map(evaluate).collect::<Result<Vec<_>>>()?;
        let result = match (getter, &operands[..]) {
            (Some(getter), [Operand::Object(object)]) => self.gotten(object, &getter),
            _ => self.intrinsic(&plain, &operands, reading == Reading::Elements),
        };
        match result {
            Err(InspectError::Failed(_)) if self.has_own_function(base) => self.call(base, arguments, assumed),
            result => result,
        }
    }
}
