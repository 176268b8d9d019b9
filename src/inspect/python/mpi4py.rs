//! mpi4py's objects, and the method by which the script has called MPI.

use std::sync::Arc;

use super::objects::BODY;
use super::value::{PyObject, PyValue};
use crate::inspect::context::Context;
use crate::inspect::stack::ThreadView;
use crate::inspect::{Constant, HandleKind, Result, Value};

/// Each has its handle first.
const CLASSES: [(&str, HandleKind); 5] = [
    ("mpi4py.MPI.Comm", HandleKind::Communicator),
    ("mpi4py.MPI.Datatype", HandleKind::Datatype),
    ("mpi4py.MPI.Request", HandleKind::Request),
    ("mpi4py.MPI.Op", HandleKind::Operation),
    ("mpi4py.MPI.Status", HandleKind::Status),
];
/// No method of mpi4py's has more code.
const MAX_METHOD_SIZE: u64 = 16 << 10;
const MAX_STACK: u64 = 256;

impl<'a> Context<'a> {
    fn handle_kind(object: &PyObject<'a>) -> Option<HandleKind> {
        let class = object.python.class_of(object.address).ok()?;
        CLASSES.iter().find(|(name, _)| object.python.derives_from(class, name) == Ok(true)).map(|it| it.1)
    }

    /// `None` unless it is one of mpi4py's handles.
    pub(super) fn mpi4py_value(&self, object: &PyObject<'a>) -> Option<Result<Value>> {
        let (kind, library) = (Self::handle_kind(object)?, self.mpi_objects(object.python.target)?);
        let Constant::Handle(_, _, size) = library.constant("MPI_COMM_WORLD")? else { return None };
        let read = |bytes: &mut [u8]| object.python.read(object.address.wrapping_add(BODY), bytes);
        library.value_of(kind, &read, (kind != HandleKind::Status).then_some(size as u64)).transpose()
    }

    /// The properties that hpd can tell without MPI.
    pub(super) fn mpi4py_attribute(&self, object: &PyObject<'a>, name: &str) -> Option<Result<PyValue<'a>>> {
        let number = match (name, Self::handle_kind(object)?) {
            ("rank" | "size", HandleKind::Communicator) => {
                let handle = object.python.word(object.address, BODY).ok()?;
                let (rank, size) = self.mpi_objects(object.python.target)?.place_in(handle)?;
                i128::from(if name == "rank" { rank } else { size })
            }
            ("source" | "tag", HandleKind::Status) => {
                let Value::Record { fields, .. } = self.mpi4py_value(object)?.ok()? else { return None };
                fields.get(usize::from(name == "tag"))?.1.to_f64()? as i128
            }
            _ => return None,
        };
        Some(Ok(PyValue::Int(number)))
    }
}

impl ThreadView<'_> {
    /// The method of mpi4py's that the thread is in, such as `recv`. Its code has no symbol, but the caller still has it
    /// on its stack of operands. Calls that are over may have left theirs there, so its code must be running too.
    pub fn mpi4py_call(&self) -> Option<Arc<str>> {
        let python = self.python()?;
        let natives = Vec::from_iter(self.frames().take_while(|frame| frame.python.is_none()));
        let caller = self.frames().nth(natives.len())?.python?;
        let running =
            || natives.iter().filter(|it| it.mapped.is_some_and(|mapped| mapped.file.is_mpi4py())).map(|it| it.pc.0);
        running().next()?;
        let (first, size) = (
            python.slot_names(caller.code).ok()?.len() as u64,
            python.int(caller.code, python.layout.stack_size).ok()?,
        );
        let slots = first..first + (size as u64).min(MAX_STACK);
        let operands = slots.filter_map(|slot| python.reference(caller.address, python.layout.slots + 8 * slot).ok());
        // A bound method lends its slot to its object during the call, and waits in the frame that calls it.
        let lender = natives.last().and_then(|frame| self.machine_frame(frame.depth));
        let put_aside = lender.iter().flat_map(|frame| self.words_of(frame)).map(|word| word.0);
        let definition = |mut callable: u64| {
            if python.type_name(callable).ok()? == "method" {
                callable = python.word(callable, BODY).ok()?;
            }
            let field = match python.type_name(callable).ok()?.rsplit('.').next()? {
                "method_descriptor" => 40,
                "builtin_function_or_method" | "cython_function_or_method" => BODY,
                _ => return None,
            };
            let definition = python.word(callable, field).ok()?;
            let entry = python.word(definition, 8).ok()?;
            let distance = running().filter_map(|pc| pc.checked_sub(entry)).min().filter(|&it| it < MAX_METHOD_SIZE)?;
            Some((distance, definition))
        };
        let (_, nearest) = operands.chain(put_aside).filter_map(definition).min()?;
        python.c_name(python.word(nearest, 0).ok()?).ok().map(Arc::from)
    }
}
