//! What differs between processors, and the tests of what only one has.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod differences;

pub use differences::*;
