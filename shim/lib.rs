//! The recorder: a library that hpd preloads into MPI ranks.
//!
//! It stands in front of MPI's calls, and keeps what is pending in the rank's own memory, where the agent reads it.
//! It needs no MPI headers and sends no messages. The only arguments that it changes are statuses that the program
//! ignores, and the commands of a spawn. `build.rs` compiles it; it has no Cargo.toml, since `cargo package` would then
//! leave it out.
//!
//! With `--cfg tracer` it is the library of `hpd trace`, which writes events too, and sends messages within MPI_Init.
//! With `--cfg checker` it is that of `--strict`, which checks each call, and sends a note with each message.
//! With `--cfg replayer`, alone or beside that, it writes or follows a recording of the run.
//!
//! Its only unsafety is that of C: it trusts the pointers that the program gives to MPI as far as MPI does.

#![no_std]
#![allow(dead_code, reason = "each build has a part in use")]

#[cfg(any(checker, replayer))]
extern crate alloc;

mod abi;
#[cfg(any(checker, replayer))]
mod allocator;
mod arch;
mod buffers;
mod calls;
mod collectives;
mod communicators;
mod datatypes;
mod dispatch;
mod entry_points;
mod exports;
mod files;
#[cfg(checker)]
mod free_hook;
mod invocation;
#[cfg(checker)]
mod io_vectors;
#[cfg(any(tracer, replayer))]
mod kernel;
mod layout;
mod library;
#[cfg(any(checker, replayer))]
mod library_names;
mod lifetime;
mod live_handles;
mod members;
mod messages;
#[cfg(any(checker, replayer))]
mod movement;
#[cfg(any(checker, replayer))]
mod named_handles;
mod objects;
mod openmp;
mod page_parts;
mod partitioned;
mod polling;
#[cfg(any(checker, replayer))]
mod predefined;
mod python;
mod rendezvous;
mod repeats;
#[cfg(replayer)]
#[warn(dead_code)]
mod replay;
mod requests;
mod spawn;
mod state;
#[cfg(checker)]
#[warn(dead_code)]
mod strict;
mod system;
mod table;
mod thread;
mod tools;
mod topology;
#[cfg(tracer)]
#[warn(dead_code)]
mod trace;
mod traps;
mod unwaited;
#[cfg(checker)]
mod unwind;
mod windows;
mod yielding;

#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    system::give_up(&[b"internal error; run with --no-record"])
}
