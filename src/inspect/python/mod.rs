//! Python's frames, objects and expressions, read from outside the process. Nothing here runs Python.

mod attributes;
mod display;
mod evaluate;
mod exceptions;
mod frames;
mod functions;
mod items;
mod memory;
mod mpi4py;
mod numpy;
mod numpy_arithmetic;
mod objects;
mod operators;
mod parts;
mod saved_memory;
mod sites;
mod trace_events;
mod value;
mod variables;

pub use exceptions::Uncaught;
pub use frames::PythonFrame;
pub use memory::Python;
pub(super) use parts::{PythonPart, PythonValue};
pub use saved_memory::python_memory;
pub use sites::{portable_python_site, python_site};
pub use trace_events::{EventFilter, EventKind, Suspension, TraceEvent};
