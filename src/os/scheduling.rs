//! Hints to the kernel's scheduler.

use nix::errno::Errno;

/// The shortest that the kernel grants.
const SLICE_NANOSECONDS: u64 = 100_000;

/// Lets the calling thread take a core from a spinning rank as soon as it wakes. Its share of time stays the same.
///
/// Kernels before 6.12 ignore the request. Threads and processes that it starts do not inherit it.
pub fn ask_for_quick_wakeups() -> nix::Result<()> {
    // SAFETY: the structure is plain numbers, and the kernel is told its size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        Errno::result(libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size_of_val(&attributes), 0))?;
        if attributes.sched_policy != libc::SCHED_OTHER as u32 {
            return Ok(());
        }
        attributes.sched_runtime = SLICE_NANOSECONDS;
        attributes.sched_flags |= libc::SCHED_FLAG_RESET_ON_FORK as u64;
        Errno::result(libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0)).map(drop)
    }
}
