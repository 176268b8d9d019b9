//! Calls of the program's functions in expressions.
//!
//! Evaluating never runs the program. An evaluation that needs a call leaves a request in its `CallLog` and fails. The
//! agent makes the call and evaluates again, and this time the log has the result.

mod accessor_source;
mod accessors;
mod arguments;
mod builder;
mod callees;
mod fortran;
mod libraries;
mod log;
mod overloads;

use std::sync::Arc;

pub use self::accessor_source::set_source_directories;
use self::builder::CallBuilder;
use self::callees::{Callee, Overloads};
use self::log::Site;
pub use self::log::{CallLog, CallRequest};
use super::context::Context;
use super::object::{Bytes, Object, Place};
use super::operand::Operand;
use super::presentation::Presentation;
use super::value::Value;
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::{Kind, Language, Type};
use crate::inspect::expr::{Expr, Subscript};
use crate::target::arch::Returned;

pub(super) fn values(arguments: &[Subscript]) -> Result<Vec<&Expr>> {
    let values = arguments.iter().map(|argument| match argument {
        Subscript::At(expr) => Ok(&**expr),
        Subscript::Range { .. } => fail("a function takes values, not a range"),
    });
    values.collect()
}

impl<'a> Context<'a> {
    /// For `call`. A procedure needs no parentheses, and a result of unknown type is dropped.
    pub fn carry_out(&self, expr: &Expr) -> Result<(Value, String)> {
        let result = match expr {
            _ if self.language == Language::Python => return self.print_with_type(expr, Presentation::default()),
            Expr::Name(name) if self.language == Language::Fortran && !self.is_variable(name) => {
                self.call(expr, &[], Some(Type::void()))
            }
            Expr::Apply(callee, arguments) => self.apply(callee, arguments, Some(Type::void())),
            _ => return self.print_with_type(expr, Presentation::default()),
        };
        let type_name = result.as_ref().map(Operand::type_name).unwrap_or_default();
        Ok((self.value_of(result, Presentation::default())?, type_name))
    }

    /// The result of the call at this place in the expression, if it has been made.
    pub(super) fn finished_call<T>(&self, place: &T) -> Option<Result<Operand<'a>>> {
        let (ty, returned) = self.calls.result(Site::of(place)).filter(|_| self.can_call())?;
        let place = match returned {
            Returned::Bytes(bytes) => Place::Bytes(Bytes::known(bytes)),
            Returned::At(address) => Place::Memory(address),
        };
        Some(self.automatic(self.frame_home().object(ty, place)).map(Operand::Object))
    }

    /// `assumed` is the type of the result, for a function whose own is unknown.
    pub(super) fn call(
        &self,
        callee: &Expr,
        arguments: &[Subscript],
        assumed: Option<Arc<Type>>,
    ) -> Result<Operand<'a>> {
        self.finished_call(callee)
            .unwrap_or_else(|| self.call_with(callee, &|expr| self.owner(expr), arguments, assumed))
    }

    /// `evaluate` gives the value of `callee`, and for a method that of its object.
    pub(super) fn call_with(
        &self,
        callee: &Expr,
        evaluate: &dyn Fn(&Expr) -> Result<Operand<'a>>,
        arguments: &[Subscript],
        assumed: Option<Arc<Type>>,
    ) -> Result<Operand<'a>> {
        let overloads = self.overloads(callee, evaluate)?;
        let arguments = values(arguments)?.into_iter().map(|expr| self.argument(expr)).collect::<Result<Vec<_>>>()?;
        self.invoke(Site::of(callee), self.best_overload(overloads, &arguments)?, &arguments, assumed)
    }

    /// Fortran's `null()` stands for an optional argument that is left out.
    fn argument(&self, expr: &Expr) -> Result<Operand<'a>> {
        match expr {
            Expr::Apply(name, none)
                if self.language == Language::Fortran
                    && none.is_empty()
                    && matches!(&**name, Expr::Name(name) if name.symbol.eq_ignore_ascii_case("null")) =>
            {
                Ok(Operand::Object(self.frame_home().object(Type::void(), Place::Absent(Absence::NotPresent))))
            }
            // A number from another process is passed as a copy.
            _ => match self.evaluate(expr)? {
                Operand::Object(object)
                    if matches!(object.ty.kind, Kind::Scalar(_) | Kind::Enumeration { .. })
                        && !self.is_here(&object) =>
                {
                    Ok(Operand::Object(self.computed(object.ty.clone(), &object.number()?.encode(&object.ty)?)))
                }
                operand => Ok(operand),
            },
        }
    }

    /// An object of the type that a call would give.
    pub(super) fn typed_result(&self, callee: &Expr, arguments: &[Subscript]) -> Result<Object<'a>> {
        let typed = |expr: &Expr| match expr {
            Expr::Integer { .. } | Expr::Text(_) => self.evaluate(expr),
            _ => self.typed(expr).map(Operand::Object),
        };
        let arguments = values(arguments)?.into_iter().map(typed).collect::<Result<Vec<_>>>()?;
        let callee = self.best_overload(self.overloads(callee, &typed)?, &arguments)?;
        let ty = callee.result_type(None)?;
        self.automatic(self.frame_home().object(ty, Place::Absent(Absence::OptimisedOut)))
    }

    /// Whether the program has its own function of a name that hpd has too.
    pub(super) fn has_own_function(&self, callee: &Expr) -> bool {
        let found = self.overloads(callee, &|expr| self.owner(expr));
        found.is_ok_and(|found| found.candidates.iter().any(|it| it.routine.is_some()))
    }

    pub(super) fn has_method(&self, object: &Object<'a>, name: &str) -> bool {
        !self.methods(object, name).is_empty()
    }

    /// Tries the C++ operator with this sign, after hpd's own has failed with `error`.
    pub(super) fn or_operator<T>(
        &self,
        place: &T,
        sign: &str,
        operands: &[Operand<'a>],
        error: InspectError,
    ) -> Result<Operand<'a>> {
        let is_class = |operand: &Operand<'a>| matches!(operand.kind(), Some(Kind::Record(_)));
        if self.language != Language::Cpp || !matches!(error, InspectError::Failed(_)) || !operands.iter().any(is_class)
        {
            return Err(error);
        }
        // The library's own operator would read past an empty one, where hpd's has refused.
        if let ([Operand::Object(object)], "*" | "->") = (operands, sign)
            && (matches!(object.standard_name(), Some("optional" | "unique_ptr" | "shared_ptr"))
                || object.is_iterator_to_nothing())
        {
            return Err(error);
        }
        self.program_operator(place, sign, operands).unwrap_or_else(|mismatch| Err(mismatch.unwrap_or(error)))
    }

    /// The outer error says that the program has no such operator, and why the class's own does not fit if it has one.
    pub(super) fn program_operator<T>(
        &self,
        place: &T,
        sign: &str,
        operands: &[Operand<'a>],
    ) -> std::result::Result<Result<Operand<'a>>, Option<InspectError>> {
        let name = format!("operator{sign}");
        let as_method = match &operands[0] {
            Operand::Object(object) => self.methods(object, &name),
            _ => Vec::new(),
        };
        let choose =
            |candidates, arguments| self.best_overload(Overloads { name: name.clone(), candidates }, arguments);
        let has_method = !as_method.is_empty();
        let (callee, arguments) = match choose(as_method, &operands[1..]) {
            Ok(method) => (method, &operands[1..]),
            Err(mismatch) => {
                (choose(self.functions_spelled(&name), operands).map_err(|_| has_method.then_some(mismatch))?, operands)
            }
        };
        Ok(self.invoke(Site::of(place), callee, arguments, None))
    }

    pub(super) fn can_call(&self) -> bool {
        self.calls.is_allowed() && self.bindings.is_none()
    }

    fn invoke(
        &self,
        site: Site,
        callee: Callee<'a>,
        arguments: &[Operand<'a>],
        assumed: Option<Arc<Type>>,
    ) -> Result<Operand<'a>> {
        let (entry, mut objects) =
            (self.entry_of(&callee), callee.this.iter().chain(arguments.iter().filter_map(Operand::object)));
        match entry.filter(|_| self.can_call() && objects.all(|object| self.is_here(object))) {
            Some(entry) => Err(CallBuilder::new(self, site).request(&callee, entry, arguments, assumed)?),
            None => self.evaluate_accessor(&self.overridden(callee), arguments, entry.is_some()),
        }
    }
}
