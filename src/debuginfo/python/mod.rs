//! What stands for debug information in Python: the layout of each CPython, its line tables, and the outline of a source.

mod command_line;
mod interpreter;
mod layout;
mod lines;
#[expect(dead_code, reason = "the preloaded libraries have the rest in use")]
#[path = "../../../shim/python/shared.rs"]
pub mod shared;
mod source;

pub use command_line::Main;
pub use interpreter::{Interpreter, UnknownPython};
pub use layout::{FrameChain, Layout, LocalNames, ManagedDict, PendingException, Tracing, Yields};
pub use lines::LineRange;
pub use source::{Definition, Outline, Statement};
