//! Evaluates an expression in one frame of one thread.

use std::sync::Arc;

use super::context::Context;
use super::number::Number;
use super::object::{Bytes, Object, Place, text_type};
use super::operand::Operand;
use super::operators::Reading;
use super::presentation::{Budget, Presentation};
use super::snapshot::{self, Snapshot};
use super::value::{Real, Value};
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::{Function, Kind, Language, Type, TypeRef};
use crate::inspect::expr::{Expr, Name};
use crate::target::Address;
use crate::target::arch::{self, Returned};

impl<'a> Context<'a> {
    pub fn print(&self, expr: &Expr, presentation: Presentation) -> Result<Value> {
        self.print_with_type(expr, presentation).map(|(value, _)| value)
    }

    /// As `print`, with the name of the value's type.
    pub fn print_with_type(&self, expr: &Expr, presentation: Presentation) -> Result<(Value, String)> {
        if let Expr::List(items) = expr {
            let (mut values, mut types) = (Vec::new(), Vec::new());
            for (text, item) in items {
                let (value, type_name) = self.print_with_type(item, presentation)?;
                values.push((text.clone(), value));
                types.push(type_name);
            }
            return Ok((Value::List(values), types.join(", ")));
        }
        if self.language == Language::Python {
            return self.print_python(expr, presentation);
        }
        let operand = self.evaluate(expr);
        let type_name = match (&operand, expr) {
            (Ok(operand), _) => operand.type_name(),
            // A variable that is optimised out still has its declaration.
            (Err(InspectError::Absent(_)), Expr::Name(name)) if let Ok(meaning) = self.meaning(name) => {
                self.declaration(&meaning).ty
            }
            (Err(_), _) => "unknown".to_owned(),
        };
        Ok((self.value_of(operand, presentation)?, type_name))
    }

    pub(super) fn value_of(&self, operand: Result<Operand<'a>>, presentation: Presentation) -> Result<Value> {
        match operand {
            Err(InspectError::Absent(Absence::OptimisedOut)) => Ok(Value::Absent(Absence::OptimisedOut)),
            Err(error) => Err(error),
            // Only a function's result is void and nowhere.
            Ok(Operand::Object(Object { ty, place: Place::Bytes(_), .. })) if matches!(ty.kind, Kind::Void) => {
                Ok(Value::Void)
            }
            Ok(operand) if presentation.as_text => Snapshot::settle(self.as_text(&operand)),
            Ok(operand) => Snapshot::whole_or_outline(self, Budget::PRINT, presentation, |snapshot| {
                Snapshot::settle(match &operand {
                    Operand::Object(object) if let Some(whole) = object.most_derived() => {
                        snapshot.object(&whole).map(|value| snapshot::named(value, &whole))
                    }
                    _ => snapshot.operand(&operand),
                })
            }),
        }
    }

    pub fn is_true(&self, expr: &Expr) -> Result<bool> {
        if self.language == Language::Python {
            return self.python_truth(expr);
        }
        self.decided_once(expr, || match self.evaluate(expr)? {
            operand if self.array(&operand)?.is_some_and(|array| !array.decays) => {
                fail("an array is not one truth value; use any or all")
            }
            operand => Ok(self.number(&operand)?.is_true()),
        })
    }

    /// What `work` says of `test`. After a call that is what it said before, so the same branch is taken.
    pub(super) fn decided_once(&self, test: &Expr, work: impl FnOnce() -> Result<bool>) -> Result<bool> {
        if self.can_call() { self.calls.decide(test, work) } else { work() }
    }

    /// The result of `function`, which has just returned to this thread's top frame.
    pub fn returned(&self, function: &Function) -> Option<Value> {
        let (ty, target) = (function.return_type().resolve().ok()?, self.thread.target);
        let (registers, floats) =
            (target.registers(self.thread.tid).ok()?, target.float_registers(self.thread.tid).ok()?);
        let in_memory =
            || arch::returns_in_memory(&ty)?.then(|| arch::result_place(&registers, target))?.map(Returned::At);
        let place = match arch::returned(&ty, &registers, &floats).or_else(in_memory)? {
            Returned::Bytes(bytes) => Place::Bytes(Bytes::known(bytes)),
            Returned::At(address) => Place::Memory(address),
        };
        Some(Snapshot::new(self, Budget::EVENT, Presentation::default()).part(Ok(self.frame_home().object(ty, place))))
    }

    pub(super) fn evaluate(&self, expr: &Expr) -> Result<Operand<'a>> {
        let made = |ty, bytes: &[u8]| Ok(Operand::Object(self.computed(ty, bytes)));
        if let Some(fetched) = self.on_another_node(expr) {
            return fetched;
        }
        match expr {
            _ if self.language == Language::Python => self.python_operand(expr),
            Expr::Subscripts(..) | Expr::Python(..) => fail("that is Python, and this frame is not"),
            &Expr::Integer { value, unsigned, long } => {
                let fits = value <= if unsigned { u32::MAX.into() } else { i32::MAX as u64 };
                let size = if fits && !long { 4 } else { 8 };
                Ok(Operand::Number(Number::integer(value.into(), size, !unsigned && value <= i64::MAX as u64)))
            }
            Expr::Real(text, format) => {
                let format = format.on(self.thread.target.processor());
                let real = Real::parse(text, format).ok_or_else(|| "malformed number".to_owned())?;
                Ok(Operand::Number(Number::Real(real.widened(), format)))
            }
            Expr::Logical(truth) => Ok(Operand::Number(Number::Logical(*truth))),
            Expr::Character(code) => made(Type::char_on(self.thread.target.processor()), &[*code]),
            Expr::Text(bytes) => {
                let mut ty = text_type(bytes.len() as u64);
                if let Some(ty) = std::sync::Arc::get_mut(&mut ty).filter(|_| self.language != Language::Fortran) {
                    ty.name = "const char *".into();
                }
                made(ty, bytes)
            }
            Expr::Name(name) => self.named(name),
            Expr::Dollar(name) => self.dollar(name),
            Expr::Elsewhere(whose, inner, _) => {
                let neighbours =
                    self.neighbours.ok_or_else(|| "another thread's value cannot be used here".to_owned())?;
                neighbours.context(*whose)?.evaluate(inner)
            }
            Expr::Unary(operator, operand) => self.unary(*operator, operand, Reading::Value),
            Expr::Binary(operator, left, right) => self.binary(*operator, left, right, Reading::Value),
            Expr::Conditional(parts) => self.conditional(parts),
            // By itself a vector register may stand for its lowest double.
            Expr::Member(base, name)
                if let Expr::Dollar(register) = &**base
                    && self.thread.target.abi().vector_register(register).is_some() =>
            {
                self.member(Operand::Object(self.vector_register(register)?), name)
            }
            Expr::Repeat(first, count) => self.repeated(first, count),
            Expr::List(_) => fail("only print, display and -log take several values"),
            Expr::Member(base, name) => self.member(self.owner(base)?, name),
            Expr::Index(base, subscript) => self.subscripted(base, subscript),
            Expr::Apply(base, arguments) => self.apply(base, arguments, None),
            Expr::Cast(ty, operand) => {
                let ty = self.spelled_type(ty)?;
                let value = match &**operand {
                    Expr::Apply(callee, arguments) => self.apply(callee, arguments, Some(ty.clone()))?,
                    other => self.evaluate(other)?,
                };
                if let Kind::Scalar(_) = ty.kind
                    && let Some(array) = self.elements(&value)?.filter(|array| !array.decays && !value.is_string())
                {
                    return self.converted_elements(array, ty).map(Operand::Array);
                }
                self.cast(&value, ty)
            }
            Expr::SizeOfType(ty) => self.size_of_type(self.spelled_type(ty)?),
        }
    }

    /// A pointer from another process still leads into that.
    pub(super) fn cast(&self, value: &Operand<'a>, ty: Arc<Type>) -> Result<Operand<'a>> {
        let is_void = matches!(ty.kind, Kind::Void);
        let bytes = if is_void { Vec::new() } else { self.converted_number(value, &ty)?.encode(&ty)? };
        let home = self.pointee(value)?.filter(|it| !self.is_here(it)).map_or(self.frame_home(), |it| it.home);
        Ok(Operand::Object(home.object(ty, Place::Bytes(Bytes::known(bytes)))))
    }

    pub(super) fn named(&self, name: &Name) -> Result<Operand<'a>> {
        if let Some(bound) = self.bindings.as_ref().and_then(|bindings| bindings.find(self, name)) {
            return bound;
        }
        match (self.meaning(name), name.symbol.as_str()) {
            (ref meaning, _) if let Some(argument) = self.mpi_argument(name, meaning.is_ok()) => Ok(argument),
            (Ok(meaning), _) => self.automatic(self.object_of(&meaning)?).map(Operand::Object),
            (Err(_), "true" | "false") => Ok(Operand::Number(Number::Logical(name.symbol == "true"))),
            (Err(_), "NULL" | "nullptr") => Ok(self.pointer_to(Type::void(), Address(0))),
            (Err(_), "NAN") => Ok(Operand::Number(Number::double(f64::NAN))),
            (Err(_), "INFINITY") => Ok(Operand::Number(Number::double(f64::INFINITY))),
            (Err(error), symbol) => self.mpi_constant(symbol).ok_or(error),
        }
    }

    /// Follows what the language follows without being told: references, and Fortran's pointers.
    pub(super) fn automatic(&self, mut object: Object<'a>) -> Result<Object<'a>> {
        let is_fortran = self.language == Language::Fortran;
        for _ in 0..4 {
            let leads_to_data =
                |ty: &TypeRef| ty.resolve().is_ok_and(|ty| !matches!(ty.kind, Kind::Void | Kind::Function(_)));
            object = match &object.ty.kind {
                _ if is_fortran && object.address_if_any() == Some(0) => {
                    Object { place: Place::Absent(Absence::NotPresent), ..object }
                }
                Kind::Reference(_) => object.referent()?,
                Kind::Pointer(target) if is_fortran && leads_to_data(target) => match object.referent()? {
                    referent if referent.address_if_any() == Some(0) => {
                        Object { place: Place::Absent(Absence::Null), ..referent }
                    }
                    referent => referent,
                },
                _ => break,
            };
        }
        Ok(object)
    }

    pub(super) fn integer(&self, expr: &Expr) -> Result<i64> {
        match self.number(&self.evaluate(expr)?)? {
            Number::Integer { value, .. } => {
                i64::try_from(value).or_else(|_| fail(format!("{value} is too large here")))
            }
            Number::Logical(truth) if self.language != Language::Fortran => Ok(truth.into()),
            _ => fail("an index must be an integer"),
        }
    }
}
