//! The own memory of the checker and of the replayer, away from the program's heap, which may be damaged or watched.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arch::{number, system_call};
use crate::system::Locked;

/// Past this the checker stops keeping what it can do without.
const BUDGET: usize = 128 << 20;
/// Blocks up to this size are carved from chunks of this size, and kept for reuse.
const CHUNK: usize = 64 << 10;

static MAPPED: AtomicUsize = AtomicUsize::new(0);

/// For each power of two, a list of free blocks through their first words.
type Lists = [*mut usize; CHUNK.ilog2() as usize + 1];

struct Allocator(UnsafeCell<Lists>);

// SAFETY: see `with_lists`.
unsafe impl Sync for Allocator {}

#[global_allocator]
static ALLOCATOR: Allocator = Allocator(UnsafeCell::new([core::ptr::null_mut(); _]));

pub fn is_over_budget() -> bool {
    MAPPED.load(Relaxed) > BUDGET
}

fn map(size: usize) -> *mut u8 {
    const READ_WRITE: usize = 3;
    const PRIVATE_ANONYMOUS: usize = 0x22;
    MAPPED.fetch_add(size, Relaxed);
    system_call(number::MMAP, [0, size, READ_WRITE, PRIVATE_ANONYMOUS, usize::MAX, 0]).max(0) as *mut u8
}

fn rounded(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(16).next_power_of_two()
}

impl Allocator {
    /// In a build with no replayer, only the holder of the checker's lock comes here.
    #[inline(always)]
    fn with_lists<T>(&self, work: impl FnOnce(&mut Lists) -> T) -> T {
        static LOCK: Locked<()> = Locked::new(());
        // SAFETY: one lock or the other is held.
        let work = || work(unsafe { &mut *self.0.get() });
        if cfg!(replayer) { LOCK.with(|()| work()) } else { work() }
    }
}

/// # Safety
/// `block` is free, and of the size that the list is for.
unsafe fn push(list: &mut *mut usize, block: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { *block.cast::<usize>() = core::mem::replace(list, block.cast()) as usize };
}

// SAFETY: a block is aligned to its own size or to a page, and is in no list while it is in use.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = rounded(layout);
        // SAFETY: each free block holds the address of the next.
        self.with_lists(|lists| unsafe {
            let Some(list) = lists.get_mut(size.ilog2() as usize) else { return map(size) };
            if let Some(next) = list.as_ref() {
                return core::mem::replace(list, *next as _).cast();
            }
            let chunk = map(CHUNK);
            if !chunk.is_null() {
                (size..CHUNK).step_by(size).rev().for_each(|offset| push(list, chunk.add(offset)));
            }
            chunk
        })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let size = rounded(layout);
        self.with_lists(|lists| match lists.get_mut(size.ilog2() as usize) {
            // SAFETY: the caller has finished with it.
            Some(list) => unsafe { push(list, block) },
            None => {
                MAPPED.fetch_sub(size, Relaxed);
                system_call(number::MUNMAP, [block as usize, size]);
            }
        });
    }
}
