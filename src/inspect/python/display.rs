//! Copies a Python object out of the program as a `Value`, within a budget. No address is in it, so ranks merge.

use super::objects::{BODY, Builtin};
use super::value::{PyObject, PyValue};
use crate::inspect::context::Context;
use crate::inspect::presentation::{Budget, Presentation};
use crate::inspect::snapshot::Snapshot;
use crate::inspect::strings::MAX_TEXT;
use crate::inspect::{InspectError, Result, Value};

const MAX_DEPTH: usize = 12;
/// Objects often lead on to much else, so fewer of them are opened within each other, unless `-depth` asks.
const USUAL_OBJECT_DEPTH: u32 = 3;

struct Display<'c, 'a> {
    context: &'c Context<'a>,
    budget: Budget,
    presentation: Presentation,
    spent: usize,
    /// The containers and objects that are open. One that exists only in hpd is 0.
    open: Vec<u64>,
    open_objects: u32,
}

fn text(text: &str, is_cut: bool) -> Value {
    let shown: String = text.chars().take(MAX_TEXT as usize).collect();
    Value::Text { is_cut: is_cut || shown.len() < text.len(), bytes: shown.into_bytes() }
}

impl PyValue<'_> {
    /// A few words for a message.
    pub fn brief(&self) -> String {
        match self {
            Self::None => "None".to_owned(),
            Self::Bool(truth) => (if *truth { "True" } else { "False" }).to_owned(),
            Self::Int(value) => value.to_string(),
            Self::Float(value) => format!("{value:?}"),
            Self::Text(text) => format!("'{}'", text.chars().take(200).collect::<String>()),
            _ => format!("<{}>", self.type_name()),
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn display(&self, value: &PyValue<'a>, budget: Budget, presentation: Presentation) -> Result<Value> {
        Display { context: self, budget, presentation, spent: 0, open: Vec::new(), open_objects: 0 }.value(value)
    }
}

impl<'a> Display<'_, 'a> {
    /// A failure does not spoil what it is part of.
    fn part(&mut self, value: Result<PyValue<'a>>) -> Value {
        self.spent += 1;
        value.and_then(|value| self.value(&value)).unwrap_or_else(|error| Value::Unreadable(error.to_string()))
    }

    /// Inner containers show only their start once the budget is half spent, so that one does not hide the rest.
    fn has_room(&self, taken: usize) -> bool {
        let is_inner = self.open.len() > 1;
        self.spent < self.budget.parts
            && !(is_inner && self.spent > self.budget.parts / 2 && taken >= self.budget.start)
    }

    fn parts<I, T>(&mut self, all: impl Iterator<Item = I>, show: impl Fn(&mut Self, I) -> T) -> Vec<T> {
        all.enumerate().map_while(|(taken, item)| self.has_room(taken).then(|| show(self, item))).collect()
    }

    fn value(&mut self, value: &PyValue<'a>) -> Result<Value> {
        let address = match value {
            PyValue::None => return Ok(Value::Nothing),
            PyValue::Text(whole) => return Ok(text(whole, false)),
            _ if let Some(number) = value.as_number() => return Ok(number.to_value()),
            PyValue::Native(operand) => {
                let parts = if self.open.is_empty() { self.budget.parts } else { self.budget.start };
                let shown =
                    Snapshot::new(self.context, Budget { parts, ..self.budget }, self.presentation).operand(operand)?;
                self.spent += shown.weight();
                return Ok(shown);
            }
            PyValue::Object(object) => object.address,
            _ => 0,
        };
        if self.open.len() >= MAX_DEPTH || address != 0 && self.open.contains(&address) {
            return Ok(Value::Omitted);
        }
        self.open.push(address);
        let shown = match value {
            PyValue::Object(object) => self.object(object, value),
            _ => self.sequence(value),
        };
        self.open.pop();
        shown
    }

    fn sequence(&mut self, value: &PyValue<'a>) -> Result<Value> {
        let (size, class) = (value.stored_length()?.unwrap_or(0), value.type_name());
        let items = match value {
            PyValue::Object(set) if set.builtin == Builtin::Set => {
                self.parts(set.python.members(set.address)?, |this, member| this.part(member.and_then(|it| set.at(it))))
            }
            _ => self.parts(0..size, |this, position| this.part(value.item(position))),
        };
        Ok(Value::Sequence { class, size, items })
    }

    fn object(&mut self, object: &PyObject<'a>, value: &PyValue<'a>) -> Result<Value> {
        let PyObject { python, address, builtin, .. } = object;
        let name_in = |string: Result<u64>| python.name(string?);
        Ok(Value::Described(match builtin {
            _ if builtin.is_copied_out()
                && let stored = object.clone().stored_value()?
                && !matches!(stored, PyValue::Object(_)) =>
            {
                return self.value(&stored);
            }
            Builtin::Tuple if !python.attributes(*address)?.is_empty() => {
                return self.record(object, value.type_name());
            }
            Builtin::List | Builtin::Tuple | Builtin::Set => return self.sequence(value),
            Builtin::Dict => {
                let entry = |this: &mut Self, entry: Result<(u64, u64)>| {
                    (
                        this.part(entry.clone().and_then(|it| object.at(it.0))),
                        this.part(entry.and_then(|it| object.at(it.1))),
                    )
                };
                return Ok(Value::Map {
                    size: python.word(*address, BODY)?,
                    entries: self.parts(python.ordered_entries(*address)?, entry),
                });
            }
            Builtin::Str => return Ok(text(&python.text(*address, MAX_TEXT)?, true)),
            Builtin::Bytes | Builtin::ByteArray => {
                let (start, length) = python.row(*address, *builtin)?;
                let bytes = python.bytes(start, length.min(8 * self.budget.start as u64))?;
                format!("b'{}'{}", bytes.escape_ascii(), if length > bytes.len() as u64 { "..." } else { "" })
            }
            Builtin::Int => python.integer(*address)?.to_string(),
            Builtin::Range => match [object.range_part(0)?, object.range_part(1)?, object.range_part(2)?] {
                [start, stop, 1] => format!("range({start}, {stop})"),
                [start, stop, step] => format!("range({start}, {stop}, {step})"),
            },
            Builtin::Function => format!("<function {}>", name_in(python.word(*address, python.layout.function_name))?),
            Builtin::Module => format!("<module {}>", name_in(python.attribute(*address, "__name__"))?),
            Builtin::Type => format!("<class {}>", python.class_name(*address)?),
            Builtin::Exception => format!("{}({})", value.type_name(), object.exception_arguments()?.join(", ")),
            _ if let Some(handle) = self.context.mpi4py_value(object) => return handle,
            _ => return self.record(object, value.type_name()),
        }))
    }

    fn record(&mut self, object: &PyObject<'a>, class: String) -> Result<Value> {
        let attributes = object.python.attributes(object.address)?;
        if attributes.is_empty() || self.open_objects >= self.presentation.depth.unwrap_or(USUAL_OBJECT_DEPTH) {
            return Ok(Value::Described(format!("<{class} object>")));
        }
        self.open_objects += 1;
        let field = |(taken, (name, value)): (usize, (String, u64))| {
            let value = object.at(value);
            // Every scalar is shown, however much came before it.
            let is_small = value.as_ref().is_ok_and(|it| it.as_number().is_some() || matches!(it, PyValue::None));
            (
                name,
                if is_small && taken < Budget::PRINT.parts || self.spent < 2 * self.budget.parts {
                    self.part(value)
                } else {
                    Value::Omitted
                },
            )
        };
        let fields = attributes.into_iter().take(Budget::PRINT.parts).enumerate().map(field).collect();
        self.open_objects -= 1;
        Ok(Value::Record { actual_type: Some(class), fields })
    }
}

/// What is shown in the place of a variable that cannot be read.
pub(super) fn unreadable(error: InspectError) -> Value {
    Value::Unreadable(error.to_string())
}
