//! An exception that nothing has caught.

use std::rc::Rc;

use super::objects::Builtin;
use super::value::{PyObject, PyValue};
use crate::debuginfo::python::PendingException;
use crate::inspect::Result;
use crate::inspect::stack::ThreadView;

const ARGUMENTS: u64 = 24;
const MAX_ARGUMENTS: u64 = 8;

pub struct Uncaught {
    pub class: String,
    pub message: Option<String>,
    /// 0 if no frame had begun, as for a syntax error in the script.
    pub traceback: u64,
    /// It is `SystemExit`, which is no failure.
    pub is_exit: bool,
}

impl<'a> PyObject<'a> {
    fn arguments_in(&self, tuple: u64) -> Result<Vec<PyValue<'a>>> {
        self.python.tuple(tuple, MAX_ARGUMENTS)?.into_iter().map(|argument| self.at(argument)).collect()
    }

    pub fn exception_arguments(&self) -> Result<Vec<String>> {
        Ok(self.arguments_in(self.python.word(self.address, ARGUMENTS)?)?.iter().map(PyValue::brief).collect())
    }

    /// As Python words it, where that needs no code. Before 3.12 this may be only the exception's arguments.
    fn message(self, class: &str) -> Result<String> {
        let arguments = match self.builtin {
            Builtin::Exception => self.arguments_in(self.python.word(self.address, ARGUMENTS)?)?,
            Builtin::Tuple => self.arguments_in(self.address)?,
            Builtin::None => Vec::new(),
            _ => vec![self.value()?],
        };
        Ok(match &arguments[..] {
            [PyValue::Text(text)] if class != "KeyError" => text.clone(),
            [PyValue::Int(number), PyValue::Text(text)] if class.ends_with("Error") => {
                format!("[Errno {number}] {text}")
            }
            [PyValue::Text(text), place] if place.length().is_ok_and(|length| length >= 4) => {
                format!("{text}, in {} at line {}", place.item(0)?.brief(), place.item(1)?.brief())
            }
            _ => Vec::from_iter(arguments.iter().map(PyValue::brief)).join(", "),
        })
    }
}

impl Uncaught {
    fn new(thread: &Rc<ThreadView<'_>>, [class, value, traceback]: [u64; 3]) -> Option<Self> {
        let python = thread.python()?;
        let is_exit = python.derives_from(class, "SystemExit").ok()?;
        let module = python.class_attribute(class, "__module__").ok().flatten().and_then(|name| python.name(name).ok());
        let class = match (module, python.class_name(class).ok()?) {
            (Some(module), name) if !name.contains('.') && !["builtins", "__main__"].contains(&&*module) => {
                format!("{module}.{name}")
            }
            (_, name) => name,
        };
        let message = PyObject::new(thread, value).and_then(|value| value.message(&class)).ok();
        let traceback = Some(traceback).filter(|&it| python.type_name(it).is_ok_and(|name| name == "traceback"));
        Some(Self { message: message.filter(|it| !it.is_empty()), class, traceback: traceback.unwrap_or(0), is_exit })
    }

    /// The exception that is being raised in a thread that has no frame left to catch it.
    pub fn pending(thread: &Rc<ThreadView<'_>>) -> Option<Self> {
        let python = thread.python().filter(|python| python.frames_of(thread.tid).is_empty())?;
        let state = *python.states_of(thread.tid).first()?;
        let word = |base, offset| python.word(base, offset).ok();
        Self::new(
            thread,
            match python.layout.exception {
                PendingException::Triple(first) => {
                    [word(state, first)?, word(state, first + 8)?, word(state, first + 16)?]
                }
                PendingException::Object(field) => {
                    let value = word(state, field)?;
                    [python.class_of(value).ok()?, value, word(value, python.layout.exception_traceback)?]
                }
            },
        )
    }

    /// The one that has ended a thread of `threading`, from the argument of `threading.excepthook`.
    pub fn of_thread(thread: &Rc<ThreadView<'_>>, argument: u64) -> Option<Self> {
        let python = thread.python().filter(|python| python.builtin(argument) == Ok(Builtin::Tuple))?;
        Self::new(thread, python.tuple(argument, 3).ok()?.try_into().ok()?)
    }
}
