//! Breakpoints, watchpoints and barriers. Knows why an address is patched, and never calls ptrace.

mod barriers;
mod definition;
mod located;
pub mod python;
mod resolve;
mod sites;

pub use barriers::Barriers;
pub use definition::{Actionpoint, ActionpointId, Arming, Kind, Reaction};
pub use located::{Located, THROW};
pub use resolve::{locate, resolve};
pub use sites::{CallHook, Changes, FailureHook, HeapHook, PythonHook, Reason, Sites, StrictHook};
