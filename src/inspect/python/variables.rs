//! The variables of a Python frame, and of its module.

use std::collections::BTreeSet;

use super::display::unreadable;
use super::frames::PythonFrame;
use super::memory::Python;
use super::objects::{BODY, Builtin};
use super::value::{PyObject, PyValue};
use crate::debuginfo::Language;
use crate::debuginfo::python::LocalNames;
use crate::inspect::context::Context;
use crate::inspect::expr::Expr;
use crate::inspect::presentation::{Budget, Presentation};
use crate::inspect::{InspectError, Result, Value};

const MAX_SLOTS: u64 = 1 << 16;
/// The bits of a slot's kind that say that it holds a cell.
const IN_CELL: u8 = 0xc0;
/// The flags of a code object for `*args` and `**kwargs`.
const STARRED: i32 = 0x4 | 0x8;

/// Whether a variable is set, and is not the compiler's own, which have names such as `.0`.
fn is_written((name, value): &(String, u64)) -> bool {
    *value != 0 && !name.starts_with('.')
}

impl Python<'_> {
    /// The name of each of a code object's slots, and whether that holds a cell.
    pub(super) fn slot_names(&self, code: u64) -> Result<Vec<(String, bool)>> {
        let names = |field| {
            self.tuple(self.word(code, field)?, MAX_SLOTS)?
                .into_iter()
                .map(|it| self.name(it))
                .collect::<Result<Vec<_>>>()
        };
        Ok(match self.layout.local_names {
            LocalNames::Apart { plain, cells, free } => {
                let groups = [(names(plain)?, false), (names(cells)?, true), (names(free)?, true)];
                groups
                    .into_iter()
                    .flat_map(|(names, is_cell)| names.into_iter().zip(std::iter::repeat(is_cell)))
                    .collect()
            }
            LocalNames::Together { names: field, kinds } => {
                let kinds = self.table(self.word(code, kinds)?, MAX_SLOTS)?;
                names(field)?.into_iter().zip(kinds.into_iter().map(|kind| kind & IN_CELL != 0)).collect()
            }
        })
    }

    /// Arguments first. One that is not set is 0.
    fn slots(&self, frame: &PythonFrame) -> Result<Vec<(String, u64)>> {
        let mut slots: Vec<(String, u64)> = Vec::new();
        for (index, (name, is_cell)) in (0..).zip(self.slot_names(frame.code)?) {
            let mut value = self.reference(frame.address, self.layout.slots + 8 * index)?;
            // The function's first instructions make the cells.
            if is_cell && value != 0 && self.type_name(value)? == "cell" {
                value = self.word(value, BODY)?;
            }
            // Before 3.11 an argument that is in a cell has two slots.
            match slots.iter_mut().find(|(own, _)| is_cell && *own == name) {
                Some(argument) if value != 0 => argument.1 = value,
                Some(_) => {}
                None => slots.push((name, value)),
            }
        }
        Ok(slots)
    }

    fn argument_count(&self, code: u64) -> Result<usize> {
        let [positional, by_keyword] = [0, 8].map(|offset| self.int(code, self.layout.argument_count + offset));
        let starred = (self.int(code, self.layout.flags)? & STARRED).count_ones();
        Ok(positional? as u32 as usize + by_keyword? as u32 as usize + starred as usize)
    }

    /// The dictionary in which a module or a class body has its variables, or 0 for a function.
    fn namespace(&self, frame: &PythonFrame) -> Result<u64> {
        const IS_FUNCTION: i32 = 0x1;
        let locals = if self.int(frame.code, self.layout.flags)? & IS_FUNCTION == 0 {
            self.word(frame.address, self.layout.locals)?
        } else {
            0
        };
        Ok(if locals != 0 && self.builtin(locals)? == Builtin::Dict { locals } else { 0 })
    }

    fn globals(&self, frame: &PythonFrame) -> Result<u64> {
        self.word(frame.address, self.layout.globals)
    }
}

impl<'a> Context<'a> {
    fn python_frame(&self) -> Result<(&Python<'a>, &PythonFrame)> {
        let frame = self.frame.as_ref().and_then(|frame| frame.python.as_deref());
        let found = self.thread.python().map(|python| &**python).zip(frame);
        found.ok_or_else(|| InspectError::OutOfScope("this frame is not Python's".to_owned()))
    }

    pub(super) fn python_object(&self, address: u64) -> Result<PyValue<'a>> {
        PyObject::new(&self.thread, address)?.value()
    }

    pub(super) fn python_variable(&self, name: &str) -> Result<PyValue<'a>> {
        let (python, frame) = self.python_frame()?;
        let (slots, namespace) = (python.slots(frame)?, python.namespace(frame)?);
        let value = match slots.into_iter().find(|(own, _)| own == name) {
            Some((_, value @ 1..)) => Some(value),
            Some(_) if namespace == 0 => return Err(InspectError::OutOfScope(format!("{name} has no value yet"))),
            _ if let Some(value) = python.look_up(namespace, name)? => Some(value),
            _ => python.look_up(python.globals(frame)?, name)?,
        };
        let undefined = || InspectError::OutOfScope(format!("there is no {name} in {} or its module", frame.function));
        self.python_object(value.ok_or_else(undefined)?)
    }

    /// Of a module's variables, those that are data.
    fn data_in(&self, python: &Python<'a>, namespace: u64) -> Result<Vec<(String, u64)>> {
        let mut named = if namespace == 0 { Vec::new() } else { python.by_name(python.entries(namespace)?)? };
        let is_code = |value| matches!(python.builtin(value), Ok(Builtin::Function | Builtin::Module | Builtin::Type));
        named.retain(|(name, value)| !name.starts_with("__") && !is_code(*value));
        Ok(named)
    }

    fn shown_variables(
        &self,
        variables: Vec<(String, u64)>,
        budget: Budget,
        presentation: Presentation,
    ) -> Vec<(String, Value)> {
        let show = |address| self.display(&self.python_object(address)?, budget, presentation);
        variables.into_iter().map(|(name, value)| (name, show(value).unwrap_or_else(unreadable))).collect()
    }

    /// Those of the frame that are set.
    pub(super) fn written_variables(&self, only_arguments: bool) -> Result<Vec<(String, u64)>> {
        let (python, frame) = self.python_frame()?;
        let mut variables = python.slots(frame)?;
        if only_arguments {
            variables.truncate(python.argument_count(frame.code)?);
        } else {
            variables.extend(self.data_in(python, python.namespace(frame)?)?);
        }
        variables.retain(is_written);
        Ok(variables)
    }

    pub(in crate::inspect) fn python_locals(
        &self,
        only_arguments: bool,
        presentation: Presentation,
    ) -> Result<Vec<(String, Value)>> {
        Ok(self.shown_variables(self.written_variables(only_arguments)?, Budget::LOCAL, presentation))
    }

    /// Reads what `print` would of every variable of this frame, and if it is the user's of its module's too.
    pub(super) fn read_python_variables(&self, has_read_globals: &mut BTreeSet<u64>) -> Result<()> {
        let (python, frame) = self.python_frame()?;
        let (mut variables, globals) = (python.slots(frame)?, python.globals(frame)?);
        if frame.is_own() && has_read_globals.insert(globals) {
            variables.extend(python.by_name(python.entries(globals)?)?);
        }
        let budget = if frame.is_own() { Budget { scanned: 1 << 16, ..Budget::PRINT } } else { Budget::LOCAL };
        variables.retain(is_written);
        self.shown_variables(variables, budget, Presentation::default());
        python.argument_count(frame.code).and(python.namespace(frame)).map(drop)
    }

    /// The variables in scope, or the attributes of `owner`.
    pub(in crate::inspect) fn python_names(&self, owner: Option<&str>) -> Result<BTreeSet<String>> {
        let (python, frame) = self.python_frame()?;
        let named = match owner.map(|owner| self.python_value(&Expr::parse(owner, Language::Python)?)).transpose()? {
            Some(PyValue::Object(object)) => python.attributes(object.address)?,
            Some(_) => Vec::new(),
            None => [python.slots(frame)?, python.by_name(python.entries(python.globals(frame)?)?)?].concat(),
        };
        Ok(named.into_iter().map(|(name, _)| name).collect())
    }

    /// For the line that tells of a stop.
    pub fn python_result(&self, object: u64) -> Value {
        let value =
            self.python_object(object).and_then(|value| self.display(&value, Budget::EVENT, Presentation::default()));
        value.unwrap_or_else(unreadable)
    }
}
