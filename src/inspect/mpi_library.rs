//! What `inspect` asks of the module that knows the MPI libraries.

use serde::{Deserialize, Serialize};

use super::Result;
use super::stack::ThreadView;
use super::value::Value;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HandleKind {
    Communicator,
    Datatype,
    Request,
    Operation,
    Status,
}

/// A call that a thread is in, with its arguments as the standard names them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MpiCall {
    pub name: String,
    pub arguments: Vec<(String, Value)>,
}

/// A value of the C interface.
pub enum Constant {
    /// With its size in bytes.
    Handle(HandleKind, u64, usize),
    Integer(i32),
}

/// Fills a buffer from the start of an object.
pub type Reader<'r> = &'r dyn Fn(&mut [u8]) -> Result<()>;

/// The MPI library of one process.
pub trait MpiObjects {
    /// What an object of `size` bytes stands for. `None` if it is best shown as it is.
    fn value_of(&self, kind: HandleKind, read: Reader<'_>, size: Option<u64>) -> Result<Option<Value>>;
    /// The rank that the process has in a communicator, and its size. Only the handle's own bytes of `word` count.
    fn place_in(&self, word: u64) -> Option<(u32, u32)>;
    /// `None` if the thread is in no call, or its arguments are not known.
    fn call(&self, thread: &ThreadView<'_>) -> Option<MpiCall>;
    /// The argument of that call with this name, if it is a handle.
    fn handle_argument(&self, thread: &ThreadView<'_>, name: &str) -> Option<Constant>;
    /// What the header defines a name such as `MPI_COMM_WORLD` or `MPI_ANY_TAG` as.
    fn constant(&self, name: &str) -> Option<Constant>;
}

/// Gives `None` for a process with no MPI that hpd knows.
pub type MpiLibrary = for<'a> fn(&'a dyn Target) -> Option<Box<dyn MpiObjects + 'a>>;
