//! MPI libraries have the kernel copy large messages between ranks, and that stops at a page which is being watched.
//! The agent, which may reach such a page, then copies that part.

use super::findings::ask;
use super::layout::{KernelCopy, request};
use crate::io_vectors::Vectors;
use crate::library::{Function, function};
use crate::system;

/// A page may stop being watched before the agent looks, so a copy that gets nowhere is tried so often.
const ATTEMPTS: usize = 3;

/// # Safety
/// The arguments are those of `process_vm_readv`.
unsafe fn copy(
    real: &Function,
    is_write: bool,
    (process, local, remote, flags): (i32, Vectors, Vectors, usize),
) -> isize {
    // SAFETY: this is the function's own type.
    let real: unsafe extern "C" fn(i32, Vectors, Vectors, usize) -> isize =
        unsafe { core::mem::transmute(real.address()) };
    // SAFETY: the caller's promise, here and below.
    let (whole, first) = unsafe { (local.whole_copy(remote), real(process, local, remote, flags)) };
    let Some(mut done) = usize::try_from(first).ok().or(system::has_faulted().then_some(0)) else { return first };
    let mut attempts = 0;
    while done < whole
        && attempts < ATTEMPTS
        // SAFETY: see above.
        && let Some((here, there)) = unsafe { local.after(done).zip(remote.after(done)) }
    {
        let (local, remote, length) = (here[0] as u64, there[0] as u64, here[1].min(there[1]) as u64);
        let mut rest =
            KernelCopy { process: process as u64, is_write: is_write.into(), local, remote, length, copied: 0 };
        ask(request::COPY, &mut rest);
        let copied = match rest.copied {
            // SAFETY: see above.
            0 => unsafe { real(process, Vectors(&here, 1), Vectors(&there, 1), flags) }.max(0) as usize,
            copied => copied as usize,
        };
        (done, attempts) = (done + copied, if copied == 0 { attempts + 1 } else { 0 });
    }
    if done == 0 { first } else { done as isize }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn process_vm_readv(process: i32, local: Vectors, remote: Vectors, flags: usize) -> isize {
    // SAFETY: the caller's promise.
    unsafe { copy(function!("process_vm_readv"), false, (process, local, remote, flags)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn process_vm_writev(process: i32, local: Vectors, remote: Vectors, flags: usize) -> isize {
    // SAFETY: the caller's promise.
    unsafe { copy(function!("process_vm_writev"), true, (process, local, remote, flags)) }
}
