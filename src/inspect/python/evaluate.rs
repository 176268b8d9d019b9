//! Evaluates an expression in a Python frame.

use super::items::Key;
use super::objects::Builtin;
use super::value::{PyObject, PyValue};
use crate::debuginfo::Language;
use crate::inspect::arrays::Array;
use crate::inspect::context::Context;
use crate::inspect::expr::{Binary, Expr, PythonForm, Subscript};
use crate::inspect::number::Number;
use crate::inspect::object::{Place, text_type};
use crate::inspect::operand::Operand;
use crate::inspect::presentation::{Budget, Presentation};
use crate::inspect::{InspectError, Result, Value, fail};

/// The modules whose functions hpd answers for.
const NUMERIC_MODULES: [&str; 2] = ["numpy", "math"];

impl<'a> Context<'a> {
    pub(in crate::inspect) fn print_python(&self, expr: &Expr, presentation: Presentation) -> Result<(Value, String)> {
        let value = self.python_value(expr)?;
        let shown = match &value {
            PyValue::Native(operand) => self.value_of(Ok(Operand::clone(operand)), presentation)?,
            _ => self.display(&value, Budget::PRINT, presentation)?,
        };
        Ok((shown, value.type_name()))
    }

    pub(in crate::inspect) fn python_operand(&self, expr: &Expr) -> Result<Operand<'a>> {
        self.operand_of(&self.python_value(expr)?)
    }

    pub(in crate::inspect) fn python_truth(&self, expr: &Expr) -> Result<bool> {
        self.python_value(expr)?.is_true()
    }

    /// A list of numbers is an array too.
    pub(in crate::inspect) fn python_numbers(&self, expr: &Expr) -> Result<Array<'a>> {
        let value = match self.python_value(expr)? {
            PyValue::Object(object) => object.stored_value()?,
            value => value,
        };
        match value {
            value if let Some(number) = value.as_number() => Ok(Array::new(self.holding(number)?, Vec::new(), false)),
            value if value.stored_length()?.is_some() => self.array_of(&value),
            value => fail(format!("a {} is no array of numbers", value.type_name())),
        }
    }

    pub(super) fn operand_of(&self, value: &PyValue<'a>) -> Result<Operand<'a>> {
        Ok(match value {
            _ if let Some(number) = value.as_number() => Operand::Number(number),
            PyValue::Native(operand) => Operand::clone(operand),
            PyValue::Text(text) => Operand::Object(self.computed(text_type(text.len() as u64), text.as_bytes())),
            _ => self.shown(&value.type_name(), self.display(value, Budget::PRINT, Presentation::default())?),
        })
    }

    pub(super) fn value_from(&self, operand: Operand<'a>) -> Result<PyValue<'a>> {
        Ok(match &operand {
            Operand::Object(object) if let Place::Shown(value) = &object.place => match **value {
                Value::Nothing => PyValue::None,
                Value::Logical(truth) => PyValue::Bool(truth),
                Value::Integer { value, .. } => PyValue::Int(value),
                Value::Real(real) => Number::Real(real.widened(), real.format).into(),
                _ => PyValue::Native(operand.into()),
            },
            _ if operand.is_text() => PyValue::Text(String::from_utf8_lossy(&self.text(&operand)?).into_owned()),
            _ if let Some(array) = self.elements(&operand)? => PyValue::of_array(array)?,
            _ if self.pointee(&operand)?.is_none()
                && let Ok(number) = self.number(&operand) =>
            {
                number.into()
            }
            _ => PyValue::Native(operand.into()),
        })
    }

    pub(super) fn python_value(&self, expr: &Expr) -> Result<PyValue<'a>> {
        if let Some(fetched) = self.on_another_node(expr) {
            return self.value_from(fetched?);
        }
        match expr {
            Expr::Name(name) if !name.is_qualified() => self.python_variable(&name.symbol),
            Expr::Elsewhere(whose, inner, _) => {
                let neighbours =
                    self.neighbours.ok_or_else(|| "another thread's value cannot be used here".to_owned())?;
                match neighbours.context(*whose)? {
                    there if there.language == Language::Python => there.python_value(inner),
                    there => self.value_from(there.evaluate(inner)?),
                }
            }
            Expr::Unary(operator, operand) => self.python_unary(*operator, &self.python_value(operand)?),
            Expr::Binary(operator @ (Binary::And | Binary::Or), left, right) => match self.python_value(left)? {
                first if first.is_true()? == (*operator == Binary::Or) => Ok(first),
                _ => self.python_value(right),
            },
            Expr::Binary(operator, left, right) => {
                self.python_binary(*operator, &self.python_value(left)?, &self.python_value(right)?)
            }
            Expr::Conditional(parts) => self.python_value(&parts[if self.python_truth(&parts[0])? { 1 } else { 2 }]),
            Expr::Member(base, name) => self.python_attribute(&self.python_value(base)?, name),
            Expr::Subscripts(base, subscripts) => self.python_subscripted(base, subscripts),
            Expr::Apply(callee, arguments) => self.python_call(callee, arguments),
            Expr::Python(form, parts) => self.python_form(form, parts),
            &Expr::Integer { value, .. } => Ok(PyValue::Int(value.into())),
            // Other literals, `$` names, and the variables of C that `file#name` names.
            _ => self.value_from(Self { language: Language::Cpp, ..self.clone() }.evaluate(expr)?),
        }
    }

    fn python_subscripted(&self, base: &Expr, subscripts: &[Subscript]) -> Result<PyValue<'a>> {
        let bound =
            |bound: &Option<Box<Expr>>| match bound.as_ref().map(|bound| self.python_value(bound)).transpose()? {
                None | Some(PyValue::None) => Ok(None),
                Some(value) => {
                    value.as_integer().map_or_else(|| fail("a slice takes integers"), |index| Ok(Some(index)))
                }
            };
        let key = |subscript: &Subscript| match subscript {
            Subscript::At(index) => self.python_value(index).map(Key::At),
            Subscript::Range { first, last, step } => Ok(Key::Slice([bound(first)?, bound(last)?, bound(step)?])),
        };
        let (base, mut keys) = (self.python_value(base)?, subscripts.iter().map(key).collect::<Result<Vec<_>>>()?);
        if let [Key::At(indices)] = &keys[..]
            && indices.sequence_kind() == Some(Builtin::Tuple)
            && base.as_array().is_some()
        {
            keys = indices.items()?.into_iter().map(Key::At).collect();
        }
        base.subscripted(&keys)
    }

    fn python_form(&self, form: &PythonForm, parts: &[Expr]) -> Result<PyValue<'a>> {
        let values = || parts.iter().map(|part| self.python_value(part));
        Ok(match form {
            PythonForm::None => PyValue::None,
            PythonForm::Tuple => PyValue::Items(Builtin::Tuple, values().collect::<Result<_>>()?),
            PythonForm::List => PyValue::Items(Builtin::List, values().collect::<Result<_>>()?),
            PythonForm::FloorDivide => {
                self.floor_divided(&self.python_value(&parts[0])?, &self.python_value(&parts[1])?)?
            }
            PythonForm::Comparisons(comparisons) => {
                let (mut left, mut result) = (self.python_value(&parts[0])?, PyValue::Bool(true));
                for (comparison, right) in comparisons.iter().zip(&parts[1..]) {
                    if !result.is_true()? {
                        break;
                    }
                    let right = self.python_value(right)?;
                    (result, left) = (self.python_compared(*comparison, &left, &right)?, right);
                }
                result
            }
        })
    }

    fn python_attribute(&self, owner: &PyValue<'a>, name: &str) -> Result<PyValue<'a>> {
        match (owner, owner.as_number(), name) {
            (PyValue::Object(object), ..) if let Some(value) = self.mpi4py_attribute(object, name) => value,
            (PyValue::Object(object), ..) => object.at(object.python.attribute(object.address, name)?),
            _ if let Some(array) = owner.as_array() => self.array_attribute(array, name),
            (_, Some(Number::Complex(part, _, format)), "real")
            | (_, Some(Number::Complex(_, part, format)), "imag") => Ok(Number::Real(part, format).into()),
            _ => fail(format!("this {} has no attribute {name} that hpd can read", owner.type_name())),
        }
    }

    /// Whether the functions that hpd provides mean what this module's do.
    fn is_numeric_module(module: &PyObject<'a>) -> bool {
        let name = module.python.attribute(module.address, "__name__").and_then(|name| module.python.name(name));
        module.builtin == Builtin::Module && name.is_ok_and(|name| NUMERIC_MODULES.contains(&&*name))
    }

    fn python_call(&self, callee: &Expr, arguments: &[Subscript]) -> Result<PyValue<'a>> {
        let argument = |subscript: &Subscript| match subscript {
            Subscript::At(expr) => self.python_value(expr),
            Subscript::Range { .. } => fail("a slice is no argument"),
        };
        let (mut arguments, refused) = (arguments.iter().map(argument).collect::<Result<Vec<_>>>()?, |name: &str| {
            fail(format!("hpd runs no Python, so it cannot call {name}"))
        });
        match callee {
            Expr::Name(name) => match self.python_variable(&name.symbol) {
                Ok(PyValue::Object(own)) if own.builtin == Builtin::Function => refused(&name.symbol),
                Ok(_) | Err(InspectError::OutOfScope(_)) => self.python_function(&name.symbol, &arguments, false),
                Err(error) => Err(error),
            },
            Expr::Member(owner, name) => match self.python_value(owner)? {
                PyValue::Object(module) if Self::is_numeric_module(&module) => {
                    self.python_function(name, &arguments, true)
                }
                PyValue::Object(object) => {
                    let property = name.strip_prefix("Get_").filter(|_| arguments.is_empty());
                    property
                        .and_then(|property| self.mpi4py_attribute(&object, property))
                        .unwrap_or_else(|| refused(name))
                }
                array if array.as_array().is_some() => {
                    arguments.insert(0, array);
                    self.python_function(name, &arguments, true)
                }
                _ => refused(name),
            },
            _ => refused("that"),
        }
    }
}
