//! MPI libraries have the kernel copy large messages between ranks. It stops at a protected page with no signal, and UCX
//! does not notice. So the agent is told where each side of such a copy has stopped.

use core::sync::atomic::AtomicUsize;

use crate::arch::hpd_heap_report;
use crate::definitions::next_or_give_up;
use crate::layout::report;
use crate::system;

/// An array of `iovec`, each a start and a size.
#[derive(Clone, Copy)]
#[repr(C)]
struct Buffers(*const [usize; 2], usize);

type KernelCopy = unsafe extern "C" fn(i32, Buffers, Buffers, usize) -> isize;

impl Buffers {
    /// The address that follows so many bytes, if there are more.
    ///
    /// # Safety
    /// The array must be readable.
    unsafe fn after(self, mut bytes: usize) -> Option<usize> {
        // SAFETY: the caller's promise.
        (0..self.1).filter_map(|index| unsafe { self.0.wrapping_add(index).as_ref() }).find_map(|&[start, size]| {
            let end = (bytes < size).then_some(start.wrapping_add(bytes));
            bytes = bytes.saturating_sub(size);
            end
        })
    }
}

/// `reports` are for this process and for the other.
macro_rules! kernel_copy {
    ($name:ident, $reports:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(process: i32, local: Buffers, remote: Buffers, flags: usize) -> isize {
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            let next = next_or_give_up(&NEXT, concat!(stringify!($name), "\0"));
            // SAFETY: the next definition has that type, and the caller gives two arrays.
            unsafe {
                let copied = core::mem::transmute::<usize, KernelCopy>(next)(process, local, remote, flags);
                let done = usize::try_from(copied).ok().or(system::has_faulted().then_some(0));
                if let Some((here, there)) = done.and_then(|done| local.after(done).zip(remote.after(done))) {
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
