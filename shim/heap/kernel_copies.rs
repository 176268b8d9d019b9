//! MPI libraries have the kernel copy large messages between ranks. It stops at a protected page with no signal, and UCX
//! does not notice. So the agent is told where each side of such a copy has stopped.

use core::sync::atomic::AtomicUsize;

use crate::definitions::next_or_give_up;
use crate::io_vectors::Vectors;
use crate::layout::report;
use crate::system;
use crate::traps::hpd_heap_report;

type KernelCopy = unsafe extern "C" fn(i32, Vectors, Vectors, usize) -> isize;

/// `reports` are for this process and for the other.
macro_rules! kernel_copy {
    ($name:ident, $reports:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(process: i32, local: Vectors, remote: Vectors, flags: usize) -> isize {
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            let next = next_or_give_up(&NEXT, concat!(stringify!($name), "\0"));
            // SAFETY: the next definition has that type, and the caller gives two arrays.
            unsafe {
                let whole = local.whole_copy(remote);
                let copied = core::mem::transmute::<usize, KernelCopy>(next)(process, local, remote, flags);
                let done =
                    usize::try_from(copied).ok().or(system::has_faulted().then_some(0)).filter(|&done| done < whole);
                if let Some(([here, _], [there, _])) = done.and_then(|done| local.after(done).zip(remote.after(done))) {
                    let [own, other] = $reports;
                    hpd_heap_report(own, here, system::getpid() as usize);
                    hpd_heap_report(other, there, process as usize);
                }
                copied
            }
        }
    };
}

kernel_copy!(process_vm_readv, [report::WRITE_CUT, report::READ_CUT]);
kernel_copy!(process_vm_writev, [report::READ_CUT, report::WRITE_CUT]);
