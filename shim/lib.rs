//! The recorder: a library that hpd preloads into MPI ranks.
//!
//! It stands in front of the MPI calls that send, receive or wait, and keeps what is pending in the rank's own
//! memory, where the agent reads it. It needs no MPI headers, sends no messages and changes no arguments, apart
//! from asking for statuses that the program ignores. `build.rs` compiles it; it has no Cargo.toml, since
//! `cargo package` would then leave it out.
//!
//! With `--cfg tracer` it is the library of `hpd trace`, which writes events too, and sends messages within MPI_Init.
//!
//! Its only unsafety is that of C: it trusts the pointers that the program gives to MPI as far as MPI does.

#![no_std]
#![cfg_attr(not(tracer), allow(dead_code, reason = "the tracer's build has it all in use"))]

/// Code for the tracer only, which so costs a debugged rank nothing.
macro_rules! tracing {
    ($($code:tt)*) => {
        #[cfg(tracer)]
        {
            $($code)*;
        }
    };
}

mod abi;
mod arch;
mod calls;
mod collectives;
mod communicators;
mod datatypes;
mod exports;
mod invocation;
mod layout;
mod library;
mod lifetime;
mod messages;
mod objects;
mod rendezvous;
mod requests;
mod state;
mod system;
mod table;
#[cfg(tracer)]
mod trace;
mod unwaited;
mod yielding;

#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    system::give_up(&[b"internal error; run with --no-record"])
}
