//! Notices a huge allocation, which the kernel would grant without a word as long as it is not touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MAX_REQUEST: usize = 256 << 20;

static LARGEST: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

struct Watchful;

// SAFETY: every call goes on to the system's allocator as it came.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > MAX_REQUEST {
            LARGEST.store(layout.size(), Relaxed);
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Panics if any thread made a huge allocation meanwhile.
pub(super) fn modestly<T>(work: impl FnOnce() -> T) -> T {
    let (result, largest) = (work(), LARGEST.swap(0, Relaxed));
    assert!(largest == 0, "{largest} bytes were allocated at once");
    result
}
