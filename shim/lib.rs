//! The recorder: a library that hpd preloads into MPI ranks.
//!
//! It stands in front of MPI's calls, and keeps what is pending in the rank's own memory, where the agent reads it.
//! It needs no MPI headers and sends no messages. The only arguments that it changes are statuses that the program
//! ignores, and the commands of a spawn. `build.rs` compiles it; it has no Cargo.toml, since `cargo package` would then
//! leave it out.
//!
//! With `--cfg tracer` it is the library of `hpd trace`, which writes events too, and sends messages within MPI_Init.
//!
//! Its only unsafety is that of C: it trusts the pointers that the program gives to MPI as far as MPI does.

#![no_std]
#![cfg_attr(not(tracer), allow(dead_code, reason = "the tracer's build has it all in use"))]

mod abi;
mod arch;
mod buffers;
#[allow(dead_code, reason = "hpd has the rest in use")]
mod calls;
mod collectives;
mod communicators;
mod datatypes;
mod dispatch;
mod entry_points;
mod exports;
mod files;
mod invocation;
mod layout;
mod library;
mod lifetime;
mod live_handles;
mod members;
mod messages;
#[allow(dead_code, reason = "the heap checker has the rest in use")]
mod objects;
mod openmp;
mod partitioned;
mod polling;
mod rendezvous;
mod repeats;
mod requests;
mod spawn;
mod state;
mod system;
mod table;
mod tools;
mod topology;
#[cfg(tracer)]
mod trace;
mod unwaited;
mod windows;
mod yielding;

#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    system::give_up(&[b"internal error; run with --no-record"])
}
