//! hpd, a parallel debugger for MPI programs. docs/architecture.md explains the modules and their layers.
//!
//! The product is the `hpd` binary. This library exists for it and for the fuzzer, and has no interface to build on.

mod actionpoints;
mod agent;
mod batch;
mod checks;
mod commands;
mod debuginfo;
mod frontend;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod inspect;
mod mpi;
mod os;
mod pbs;
mod protocol;
mod pt_set;
mod render;
mod rm_client;
mod service;
mod session;
mod target;

#[doc(hidden)]
pub use frontend::cli::main;
