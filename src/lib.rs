//! hpd, a parallel debugger for MPI programs. docs/architecture.md explains the modules and their layers.
//!
//! The product is the `hpd` binary. This library exists for it and for the fuzzer, and has no interface to build on.

mod actionpoints;
mod agent;
mod cli;
mod commands;
mod debuginfo;
mod expr;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod inspect;
mod mpi;
mod node;
mod os;
mod parallel;
mod pbs;
mod pbs_commands;
mod protocol;
mod pt_set;
mod relay;
mod render;
mod repl;
mod rm_client;
mod rm_server;
mod session;
mod target;
mod trace;

#[doc(hidden)]
pub use cli::main;
