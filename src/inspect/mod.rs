//! Looks into a stopped thread: its frames, its variables, and expressions over them.
//!
//! Everything returns typed data, which compares equal across ranks when the answers are the same.

mod activations;
mod applying;
mod arithmetic;
mod array_files;
mod arrays;
mod assign;
mod backtrace;
mod calls;
mod casts;
mod completion;
mod container_methods;
mod containers;
mod context;
mod describe;
mod dynamic_type;
mod elementwise;
mod evaluate;
mod exceptions;
pub mod expr;
mod globals;
mod heap;
mod holders;
mod home;
mod inheritance;
mod intrinsics;
mod kernels;
mod lowering;
mod member_pointers;
mod members;
mod mpi_library;
mod mpi_objects;
mod names;
mod number;
mod object;
mod openmp;
mod operand;
mod operand_readings;
mod operators;
mod other_nodes;
mod parts;
mod plot;
mod presentation;
pub mod python;
mod raw_memory;
mod redirect;
mod reductions;
mod registers;
mod remote_values;
mod scalar_functions;
mod scanning;
mod select;
mod snapshot;
mod stack;
mod statistics;
mod strings;
mod thread_waits;
mod typing;
mod user_variables;
mod value;
mod variables;
mod views;
mod watched;

use serde::{Deserialize, Serialize};

pub use array_files::{ArrayFormat, ArrayShape, NumberLayout};
pub use assign::Assignment;
pub use backtrace::{Backtrace, FrameInfo, Level};
pub use calls::{CallLog, CallRequest, set_source_directories};
pub use context::{Context, Identity, Neighbours, UserValue, UserVariables, View};
pub use describe::Declaration;
pub use exceptions::describe_exception;
pub use heap::{Block, Heap, SiteStack, layout as heap_layout};
pub use holders::{Contents, Holder, holders};
pub use intrinsics::is_intrinsic_name;
pub use lowering::lower;
pub use mpi_library::{Constant, HandleKind, MpiCall, MpiObjects, Reader};
pub use openmp::{OpenRegions, region_argument};
pub use parts::{Part, Root, Shape, Step};
pub use plot::{MAX_CELLS, Plot, PlotView};
pub use presentation::{Handles, Presentation};
pub use raw_memory::{CodeLine, Examined, PlacedInstruction, Unit};
pub use remote_values::{MAX_REMOTE_BYTES, RemoteValue, RemoteValues};
pub use stack::{Frame, StopPosition, ThreadView, TopFrame, Unstarted};
pub use statistics::Statistics;
pub use user_variables::is_user_variable;
pub use value::{Axis, Real, Value};
pub use watched::{Watched, WatchedMemory};

use crate::debuginfo::{DamagedType, Language, Unavailable, without_default_arguments};
use crate::inspect::expr::SyntaxError;
use crate::target::TargetError;

/// Why a variable has no value, which is an answer and not a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub enum Absence {
    #[error("optimised out")]
    OptimisedOut,
    #[error("not allocated")]
    NotAllocated,
    #[error("not associated")]
    NotAssociated,
    /// DWARF does not say whether a scalar is allocatable or a pointer.
    #[error("not allocated, or not associated")]
    Null,
    #[error("not present")]
    NotPresent,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub enum InspectError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// The name exists in the program, but not where this thread is.
    #[error("{0}")]
    OutOfScope(String),
    #[error("the program has nothing called {0}")]
    Undeclared(String),
    #[error("running; halt it first")]
    Running,
    #[error("has not started, or has ended; use run")]
    NotStarted,
    #[error("the value is {0}")]
    Absent(Absence),
    #[error("cancelled")]
    Cancelled,
    /// The session asks again, with a request that may run the program.
    #[error("that needs a call of a function, which cannot be made here")]
    NeedsCall,
    /// The session fetches the value of `text` from the node of `process`, and asks again.
    #[error("a value from another node cannot be fetched after a call; put it in a $ variable first")]
    NeedsValue { process: u32, text: String, language: Language },
    /// A function was called, and did not return.
    #[error("{0}")]
    CallFailed(String),
    /// The target's memory could not be read.
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}")]
    Failed(String),
}

type Result<T> = std::result::Result<T, InspectError>;

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(message.into().into())
}

/// The types in the message lose their default template arguments.
impl From<String> for InspectError {
    fn from(message: String) -> Self {
        Self::Failed(if message.contains('<') { without_default_arguments(&message) } else { message })
    }
}

impl From<DamagedType> for InspectError {
    fn from(error: DamagedType) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<TargetError> for InspectError {
    fn from(error: TargetError) -> Self {
        match error {
            TargetError::Unreadable(_) | TargetError::Truncated(_) | TargetError::LeftOut(_) => {
                Self::Unreadable(error.to_string())
            }
            TargetError::Cancelled => Self::Cancelled,
            TargetError::Unwritable(_) | TargetError::NoRegisters => Self::Failed(error.to_string()),
        }
    }
}

impl From<Unavailable> for InspectError {
    fn from(cause: Unavailable) -> Self {
        match cause {
            Unavailable::OptimisedOut => Self::Absent(Absence::OptimisedOut),
            Unavailable::Failed(message) => Self::Failed(message),
        }
    }
}
