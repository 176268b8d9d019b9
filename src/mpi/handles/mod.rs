//! What a rank's MPI handles and statuses stand for, and the arguments of the call that a thread is in.

mod arguments;
mod predefined;

use std::cell::OnceCell;

use super::recorder::RecordedHandles;
use super::recorder::abi::{self, Abi, Family};
use crate::inspect::{Constant, HandleKind, InspectError, MpiCall, MpiObjects, Reader, ThreadView, Value};
use crate::target::{Address, Target};

/// Open MPI's tables of Fortran handles start with a lock whose size varies, so their fields are found from the end.
const SIZE_FROM_END: i64 = 32;
const ARRAY_FROM_END: i64 = 8;

struct Library<'a> {
    target: &'a dyn Target,
    abi: Abi,
    recorded: OnceCell<Option<RecordedHandles<'a>>>,
}

/// `None` if the process has no MPI, or one whose ABI is unknown.
pub fn mpi_objects(target: &dyn Target) -> Option<Box<dyn MpiObjects + '_>> {
    let abi = match target.modules().mpi_symbol("ompi_mpi_comm_world") {
        _ if target.modules().named("libmpi_abi").is_some() => abi::STANDARD,
        Some(_) => abi::OPEN_MPI,
        None => target.modules().mpi_symbol("MPIR_Dup_fn").map(|_| abi::MPICH)?,
    };
    Some(Box::new(Library { target, abi, recorded: OnceCell::new() }))
}

fn int(value: i32) -> Value {
    Value::Integer { value: value.into(), size: 4, signed: true }
}

fn named_or_int(value: i32, names: &[(i32, &str)]) -> Value {
    let name = names.iter().find(|(known, _)| *known == value);
    name.map_or(int(value), |(_, name)| Value::Enumerator { name: (*name).to_owned(), value: value.into() })
}

impl<'a> Library<'a> {
    fn is_mpich(&self) -> bool {
        self.abi.family == Family::Mpich
    }

    fn recorded(&self) -> Option<&RecordedHandles<'a>> {
        self.recorded.get_or_init(|| RecordedHandles::open(self.target)).as_ref()
    }

    /// The C handle for one of Open MPI's Fortran ones, which are indices.
    fn c_handle(&self, kind: HandleKind, index: u32) -> Option<u64> {
        let table = |name| self.target.modules().mpi_symbol(&format!("ompi_{name}_f_to_c_table"));
        let start = match kind {
            HandleKind::Communicator => table("comm")?.0,
            HandleKind::Request => table("request")?.0,
            HandleKind::Operation => Address(self.target.read_word(table("op")?.0).ok()?),
            HandleKind::Datatype | HandleKind::Status => table("datatype")?.0,
        };
        let end = start.plus(table("datatype")?.1 as i64);
        let [size, array] =
            [SIZE_FROM_END, ARRAY_FROM_END].map(|distance| self.target.read_word(end.plus(-distance)).ok());
        (index < size? as u32).then_some(())?;
        self.target.read_word(Address(array?).plus(8 * i64::from(index))).ok()
    }

    fn handle_text(&self, kind: HandleKind, handle: u64) -> Option<String> {
        let recorded = self.recorded().and_then(|recorded| match kind {
            HandleKind::Communicator => recorded.communicator(handle),
            HandleKind::Datatype => recorded.datatype(handle),
            HandleKind::Request => recorded.request(handle),
            HandleKind::Operation | HandleKind::Status => None,
        });
        recorded.or_else(|| match self.abi.family {
            Family::Mpich => predefined::in_mpich(kind, handle),
            Family::Standard => predefined::in_standard(kind, handle),
            Family::OpenMpi => predefined::in_open_mpi(&self.target.modules().name_of(Address(handle))?),
        })
    }

    /// `is_fortran` matters only in Open MPI.
    fn handle(&self, kind: HandleKind, word: u64, is_fortran: bool) -> Value {
        let handle = if is_fortran && self.abi.family == Family::OpenMpi {
            self.c_handle(kind, word as u32)
        } else {
            Some(word)
        };
        let cause = if self.recorded().is_some() { "" } else { "; no recorder" };
        let unknown = || match kind {
            HandleKind::Communicator => format!("unknown communicator ({word:#x}{cause})"),
            HandleKind::Datatype => format!("unknown datatype ({word:#x}{cause})"),
            HandleKind::Request => format!("unknown request ({word:#x}{cause})"),
            HandleKind::Operation | HandleKind::Status => format!("an operation that is not predefined ({word:#x})"),
        };
        Value::Described(handle.and_then(|handle| self.handle_text(kind, handle)).unwrap_or_else(unknown))
    }

    fn special_ranks(&self) -> [(i32, &'static str); 3] {
        [(self.abi.any_source, "MPI_ANY_SOURCE"), (self.abi.proc_null, "MPI_PROC_NULL"), (self.abi.root, "MPI_ROOT")]
    }

    fn special_tags(&self) -> [(i32, &'static str); 1] {
        [(self.abi.any_tag, "MPI_ANY_TAG")]
    }

    fn rank(&self, rank: i32) -> Value {
        named_or_int(rank, &self.special_ranks())
    }

    fn tag(&self, tag: i32) -> Value {
        named_or_int(tag, &self.special_tags())
    }

    /// The standard's three fields, and what `MPI_Get_count` and `MPI_Test_cancelled` would find.
    fn status(&self, read: Reader<'_>) -> Result<Value, InspectError> {
        let mut words = [0u32; 8];
        read(&mut bytemuck::cast_slice_mut(&mut words)[..self.abi.status_size])?;
        let (public, joined) =
            (&words[self.abi.source_offset / 4..], |low: u32, high: u32| u64::from(high) << 32 | u64::from(low));
        let (bytes, is_cancelled) = match self.abi.family {
            Family::Mpich => (Some(joined(words[0], words[1] >> 1)), words[1] & 1 == 1),
            Family::OpenMpi => (Some(joined(words[4], words[5])), words[3] != 0),
            // Each library lays out the rest in its own way.
            Family::Standard => (None, false),
        };
        let fields = [
            ("MPI_SOURCE", self.rank(public[0] as i32)),
            ("MPI_TAG", self.tag(public[1] as i32)),
            ("MPI_ERROR", int(public[2] as i32)),
        ];
        let bytes = bytes.map(|bytes| ("bytes", Value::Integer { value: bytes.into(), size: 8, signed: false }));
        let fields = fields.into_iter().chain(bytes).chain(is_cancelled.then_some(("cancelled", Value::Logical(true))));
        Ok(Value::Record { actual_type: None, fields: fields.map(|(name, value)| (name.to_owned(), value)).collect() })
    }
}

impl MpiObjects for Library<'_> {
    fn value_of(&self, kind: HandleKind, read: Reader<'_>, size: Option<u64>) -> Result<Option<Value>, InspectError> {
        let mut word = [0; 8];
        match (kind, size) {
            (HandleKind::Status, _) if size.is_none_or(|size| size >= self.abi.status_size as u64) => {
                self.status(read).map(Some)
            }
            (HandleKind::Status, _) => Ok(None),
            (_, Some(size @ (4 | 8))) => {
                read(&mut word[..size as usize])?;
                Ok(Some(self.handle(kind, u64::from_le_bytes(word), size == 4)))
            }
            _ => Ok(None),
        }
    }

    fn place_in(&self, word: u64) -> Option<(u32, u32)> {
        self.recorded()?.place_in(if self.abi.handle_size == 4 { (word as u32).into() } else { word })
    }

    fn call(&self, thread: &ThreadView<'_>) -> Option<MpiCall> {
        self.call_of(thread)
    }

    fn handle_argument(&self, thread: &ThreadView<'_>, name: &str) -> Option<Constant> {
        self.handle_passed(thread, name)
    }

    fn constant(&self, name: &str) -> Option<Constant> {
        let mut integers = self.special_ranks().into_iter().chain(self.special_tags());
        integers.find(|(_, own)| *own == name).map(|(value, _)| Constant::Integer(value)).or_else(|| {
            let (kind, in_mpich, variable) = predefined::named(name)?;
            let handle = match self.abi.family {
                Family::Mpich => in_mpich,
                Family::OpenMpi => self.target.modules().mpi_symbol(&variable)?.0.0,
                Family::Standard => predefined::standard_value(name)?,
            };
            Some(Constant::Handle(kind, handle, self.abi.handle_size))
        })
    }
}
