//! Lets the unit tests' binary act as hpd's agent, launcher and stub, which a session starts from its own executable.

use nix::sys::signal::{SigHandler, Signal, signal};

/// The loader calls this before the test harness starts.
#[used]
#[unsafe(link_section = ".init_array")]
static TAKE_ROLE: extern "C" fn() = take_role;

extern "C" fn take_role() {
    if std::env::args_os().nth(1).is_some_and(|role| role.as_encoded_bytes().starts_with(b"as-")) {
        // SAFETY: no handler is installed. Rust's start-up code, which has not run, would do the same.
        unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) }.unwrap();
        std::process::exit(super::run(std::env::args_os().collect()).into());
    }
}
