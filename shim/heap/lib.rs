//! The heap checker: the allocator that `--memory` preloads into each rank.
//!
//! It puts guard pages or red zones round the user's blocks, marks fresh and freed memory, and notes who allocated and
//! freed each block. It never prints and never ends the program: the agent reads its tables and explains what it finds.
//! No table lies beside a block, so an overrun cannot damage the allocator. `build.rs` compiles it.

#![no_std]

#[path = "../arch/mod.rs"]
mod arch;
mod blocks;
mod budget;
mod definitions;
mod entry_points;
#[path = "../free_hook.rs"]
mod free_hook;
#[path = "../io_vectors.rs"]
mod io_vectors;
mod kernel_copies;
#[allow(dead_code, reason = "hpd has the rest in use")]
mod layout;
#[allow(dead_code, reason = "hpd has the rest in use")]
#[path = "../library_names.rs"]
mod library_names;
mod marks;
#[allow(dead_code, reason = "the recorder has the rest in use")]
#[path = "../objects.rs"]
mod objects;
#[path = "../python/mod.rs"]
mod python;
mod quarantine;
mod resizing;
mod sites;
mod spans;
mod start_up;
mod system;
mod thread;
mod thread_cache;
mod traps;
#[path = "../unwind.rs"]
mod unwind;

#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    system::give_up(b"hpd's heap checker: internal error; run without --memory\n")
}
