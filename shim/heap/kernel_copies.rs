//! MPI libraries have the kernel copy large messages. It stops at a guard page with no signal, and UCX does not notice.
//! So a copy that has stopped there is followed by an access that faults.

use core::sync::atomic::AtomicUsize;

use crate::definitions::next_or_give_up;
use crate::layout::{flag, state};
use crate::spans::Place;

/// An array of `iovec`, each a start and a size.
#[derive(Clone, Copy)]
#[repr(C)]
struct Buffers(*const [usize; 2], usize);

type KernelCopy = unsafe extern "C" fn(i32, Buffers, Buffers, usize) -> isize;

/// The guard page at which a copy of so many bytes has ended, if both sides had more.
///
/// # Safety
/// The arrays must be readable if anything was copied.
unsafe fn guard_reached(copied: isize, local: Buffers, remote: Buffers) -> Option<*mut u8> {
    let mut left = usize::try_from(copied).ok().filter(|&copied| copied > 0)?;
    // SAFETY: the caller's promise.
    let [local, remote] = [local, remote].map(|it| unsafe { core::slice::from_raw_parts(it.0, it.1) });
    (remote.iter().map(|[_, size]| size).sum::<usize>() > left).then_some(())?;
    let end = local.iter().find_map(|&[start, size]| {
        let end = (left < size).then_some(start + left);
        left = left.saturating_sub(size);
        end
    })?;
    let place = Place::of(end)?;
    let is_guard = place.record().state == state::LIVE && place.record().flags & flag::HAS_GUARD != 0;
    (is_guard && place.guard().start == end).then_some(end as *mut u8)
}

macro_rules! kernel_copy {
    ($name:ident, |$guard:ident| $access:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(process: i32, local: Buffers, remote: Buffers, flags: usize) -> isize {
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            let next = next_or_give_up(&NEXT, concat!(stringify!($name), "\0"));
            // SAFETY: the next definition has that type, and the access is meant to fault.
            unsafe {
                let copied = core::mem::transmute::<usize, KernelCopy>(next)(process, local, remote, flags);
                if let Some($guard) = guard_reached(copied, local, remote) {
                    $access;
                }
                copied
            }
        }
    };
}

kernel_copy!(process_vm_readv, |guard| guard.write_volatile(0));
kernel_copy!(process_vm_writev, |guard| guard.read_volatile());
