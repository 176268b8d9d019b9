//! The size of this machine's pages.

use std::sync::LazyLock;

use nix::unistd::{SysconfVar, sysconf};

/// In bytes. It is a power of two, and at least 4 KiB.
pub fn page_size() -> u64 {
    static SIZE: LazyLock<u64> =
        LazyLock::new(|| sysconf(SysconfVar::PAGE_SIZE).ok().flatten().expect("Linux tells its page size") as u64);
    *SIZE
}
