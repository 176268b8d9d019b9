//! Recognises MPI's handles by their types. What they stand for is found out by `mpi`, through `MpiObjects`.

use super::arrays::Array;
use super::context::Context;
use super::expr::Name;
use super::mpi_library::{Constant, HandleKind, MpiCall, MpiObjects};
use super::number::Number;
use super::object::{Object, Place};
use super::operand::Operand;
use super::presentation::Handles;
use super::stack::ThreadView;
use super::value::Value;
use crate::debuginfo::{Encoding, Kind, Language, Type};
use crate::target::{Address, Target};

/// Each kind with the name of its type, and of the structure behind that in Open MPI.
const TYPES: [(HandleKind, &str, &str); 5] = [
    (HandleKind::Communicator, "MPI_Comm", "ompi_communicator_t *"),
    (HandleKind::Datatype, "MPI_Datatype", "ompi_datatype_t *"),
    (HandleKind::Request, "MPI_Request", "ompi_request_t *"),
    (HandleKind::Operation, "MPI_Op", "ompi_op_t *"),
    (HandleKind::Status, "MPI_Status", "ompi_status_public_t"),
];

impl Object<'_> {
    pub(super) fn handle_kind(&self, handles: Handles) -> Option<HandleKind> {
        // A template's argument has lost its typedef, and Fortran 2008 has a derived type for each kind.
        let declared = self.ty.name.trim_start_matches("const ").trim_start_matches("struct ");
        let derived = declared.strip_prefix("type(").and_then(|name| name.strip_suffix(')'));
        let is_it = |(_, name, inner): &&(HandleKind, &str, &str)| {
            self.ty.typedef == Some(name)
                || [name, inner].contains(&&declared)
                || derived.is_some_and(|it| it.eq_ignore_ascii_case(name))
        };
        match (handles, TYPES.iter().find(is_it)) {
            (Handles::AsNumbers, _) => None,
            (_, Some((kind, ..))) => Some(*kind),
            (Handles::Integers(kind), None) => (kind != HandleKind::Status
                && matches!(self.ty.kind, Kind::Scalar(Encoding::Integer { .. })))
            .then_some(kind),
            (Handles::ByType, None) => None,
        }
    }
}

impl Array<'_> {
    /// A Fortran array of integers, each of whose columns is a status.
    pub(super) fn as_statuses(&self) -> Option<Self> {
        let (column, rest) = self.extents.split_first().filter(|_| self.column_major)?;
        let is_status = matches!(self.first.ty.kind, Kind::Scalar(Encoding::Integer { .. })) && column.stride == 4;
        let size = column.is_bounded.then(|| column.axis.count.saturating_mul(4));
        let first = Object { ty: Type::new("MPI_Status", size, Kind::Opaque).into(), ..self.first.clone() };
        is_status.then(|| Self::new(first, rest.to_vec(), true))
    }
}

impl ThreadView<'_> {
    /// Whether it is inside the MPI library, which has not called the user's code back.
    pub fn is_in_mpi(&self) -> bool {
        self.frames().take_while(|frame| !frame.is_own()).any(|frame| frame.is_mpi())
    }
}

impl<'a> Context<'a> {
    pub(super) fn mpi_objects(&self, target: &'a dyn Target) -> Option<Box<dyn MpiObjects + 'a>> {
        self.identity.mpi?(target)
    }

    /// The call that this thread is in.
    pub fn mpi_call(&self) -> Option<MpiCall> {
        self.mpi_objects(self.thread.target)?.call(&self.thread)
    }

    /// The arguments of the call, if the current frame is in it or has made it.
    pub(super) fn mpi_arguments(&self) -> Option<Vec<(String, Value)>> {
        let depth = self.frame.as_ref().filter(|frame| frame.tid == self.thread.tid)?.depth;
        let is_innermost = !self.thread.frames().take_while(|frame| frame.depth < depth).any(|frame| frame.is_own());
        Some((is_innermost && self.thread.is_in_mpi()).then(|| self.mpi_call())??.arguments)
    }

    pub(super) fn is_in_mpi_frame(&self) -> bool {
        self.frame.as_ref().is_some_and(|frame| frame.source.is_none() && frame.is_mpi())
    }

    /// In the caller's frame, as in a breakpoint's condition, the program's own names come first.
    pub(super) fn mpi_argument(&self, name: &Name, is_declared: bool) -> Option<Operand<'a>> {
        let arguments =
            (!name.is_qualified() && (!is_declared || self.is_in_mpi_frame())).then(|| self.mpi_arguments())??;
        let (name, value) = arguments.into_iter().find(|(own, _)| own.eq_ignore_ascii_case(&name.symbol))?;
        let handle = self.mpi_objects(self.thread.target)?.handle_argument(&self.thread, &name);
        Some(match value {
            _ if let Some(handle) = handle.and_then(|handle| self.operand_for(handle)) => handle,
            Value::Pointer { address: Some(address), .. } => self.pointer_to(Type::void(), Address(address)),
            Value::Integer { value, size, signed } => Operand::Number(Number::Integer { value, size, signed }),
            Value::Enumerator { .. } => self.shown("int", value),
            _ => self.shown("unknown", value),
        })
    }

    /// C has these as macros, which the debug information lacks.
    pub(super) fn mpi_constant(&self, name: &str) -> Option<Operand<'a>> {
        self.operand_for(name.starts_with("MPI_").then(|| self.mpi_objects(self.thread.target))??.constant(name)?)
    }

    /// `None` for a handle that Fortran would not have, since its own are other numbers then.
    fn operand_for(&self, constant: Constant) -> Option<Operand<'a>> {
        match constant {
            Constant::Integer(value) => Some(Operand::Number(Number::integer(value.into(), 4, true))),
            Constant::Handle(_, _, 8) if self.language == Language::Fortran => None,
            Constant::Handle(kind, word, size) => {
                let name = TYPES.iter().find(|(own, ..)| *own == kind)?.1;
                let ty = Type::scalar(name, size as u64, Encoding::Integer { signed: size == 4 });
                Some(Operand::Object(self.computed(ty, &word.to_le_bytes()[..size])))
            }
        }
    }

    pub(super) fn shown(&self, type_name: &str, value: Value) -> Operand<'a> {
        let ty = Type::new(type_name, None, Kind::Opaque).into();
        Operand::Object(self.frame_home().object(ty, Place::Shown(value.into())))
    }
}
