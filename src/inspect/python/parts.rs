//! The attributes and the items of a Python object, for a client that opens it level by level.

use std::ops::Range;

use super::objects::Builtin;
use super::value::{PyObject, PyValue};
use crate::inspect::context::Context;
use crate::inspect::expr::Expr;
use crate::inspect::operand::Operand;
use crate::inspect::presentation::{Budget, Presentation};
use crate::inspect::{Result, Value};

#[derive(Clone)]
pub(in crate::inspect) struct PythonValue<'a>(PyValue<'a>);

pub(in crate::inspect) struct PythonPart<'a> {
    pub name: String,
    /// What picks it, when written after its owner.
    pub selector: Option<String>,
    pub value: Result<PythonValue<'a>>,
}

impl<'a> PythonPart<'a> {
    fn new(name: String, is_selector: bool, value: Result<PyValue<'a>>) -> Self {
        Self { selector: is_selector.then(|| name.clone()), name, value: value.map(PythonValue) }
    }

    fn of_entry(position: u64, dict: &PyObject<'a>, entry: Result<(u64, u64)>) -> Self {
        let key = entry.clone().and_then(|(key, _)| dict.at(key));
        let (name, is_selector) = match &key {
            Ok(key @ (PyValue::Int(_) | PyValue::Bool(_) | PyValue::None)) => (key.brief(), true),
            Ok(key @ PyValue::Text(text)) => (key.brief(), key.brief() == format!("'{}'", text.escape_default())),
            Ok(key @ PyValue::Float(_)) => (key.brief(), false),
            Ok(key) if let Some(items) = key.sequence_kind().and_then(|_| key.items().ok()) => {
                (Vec::from_iter(items.iter().take(8).map(PyValue::brief)).join(", "), false)
            }
            _ => (format!("entry {position}"), false),
        };
        Self::new(format!("[{name}]"), is_selector, entry.and_then(|(_, value)| dict.at(value)))
    }
}

impl<'a> PythonValue<'a> {
    /// An array, or a value of another language.
    pub fn native(&self) -> Option<Operand<'a>> {
        if let PyValue::Native(operand) = &self.0 { Some(Operand::clone(operand)) } else { None }
    }

    pub fn type_name(&self) -> String {
        self.0.type_name()
    }

    /// `None` unless it is a list, a tuple, a set or a dict.
    pub fn item_count(&self) -> Result<Option<u64>> {
        match &self.0 {
            PyValue::Items(..)
            | PyValue::Object(PyObject {
                builtin: Builtin::List | Builtin::Tuple | Builtin::Set | Builtin::Dict,
                ..
            }) => self.0.stored_length(),
            _ => Ok(None),
        }
    }

    /// `page` is within `item_count`.
    pub fn items(&self, page: Range<u64>) -> Result<Vec<PythonPart<'a>>> {
        let start = page.start as usize;
        Ok(match &self.0 {
            PyValue::Object(dict) if dict.builtin == Builtin::Dict => {
                let entries = page.zip(dict.python.ordered_entries(dict.address)?.skip(start));
                entries.map(|(position, entry)| PythonPart::of_entry(position, dict, entry)).collect()
            }
            PyValue::Object(set) if set.builtin == Builtin::Set => {
                let members = page.zip(set.python.members(set.address)?.skip(start));
                members
                    .map(|(at, it)| PythonPart::new(format!("[{at}]"), false, it.and_then(|it| set.at(it))))
                    .collect()
            }
            sequence => page.map(|at| PythonPart::new(format!("[{at}]"), true, sequence.item(at))).collect(),
        })
    }

    /// Code has none that are worth showing.
    pub fn attributes(&self) -> Result<Vec<PythonPart<'a>>> {
        let PyValue::Object(object) = &self.0 else { return Ok(Vec::new()) };
        if matches!(object.builtin, Builtin::Function | Builtin::Module | Builtin::Type) {
            return Ok(Vec::new());
        }
        let part = |(name, value): (String, u64)| PythonPart {
            selector: Some(format!(".{name}")),
            name,
            value: object.at(value).map(PythonValue),
        };
        Ok(object.python.attributes(object.address)?.into_iter().map(part).collect())
    }
}

impl<'a> Context<'a> {
    pub(in crate::inspect) fn python_root(&self, expr: &Expr) -> Result<PythonValue<'a>> {
        self.python_value(expr).map(PythonValue)
    }

    pub(in crate::inspect) fn python_local_parts(&self) -> Result<Vec<PythonPart<'a>>> {
        let part = |(name, address)| PythonPart::new(name, true, self.python_object(address));
        Ok(self.written_variables(false)?.into_iter().map(part).collect())
    }

    pub(in crate::inspect) fn python_preview(&self, value: &PythonValue<'a>) -> Result<Value> {
        self.display(&value.0, Budget::PREVIEW, Presentation::default())
    }
}
