//! What the checker needs from the C library and the kernel. Nothing here changes `errno`.
//!
//! Pages are mapped and dropped through the C library, which MPI libraries hook to keep their pinned memory right.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::arch::{number, page_size, system_call};
use crate::thread::this_thread;

const NO_ACCESS: i32 = 0;
const READ_WRITE: i32 = 3;
const PRIVATE_ANONYMOUS: i32 = 0x22;
const DONT_NEED: i32 = 4;
const HUGE_PAGES: i32 = 14;
const NO_HUGE_PAGES: i32 = 15;
/// From Linux 6.13, this makes a guard page that needs no mapping of its own.
const GUARD_INSTALL: i32 = 102;

#[link(name = "c")]
#[link(name = "pthread")]
unsafe extern "C" {
    safe fn __errno_location() -> *mut i32;
    pub safe fn __register_atfork(
        prepare: extern "C" fn(),
        parent: extern "C" fn(),
        child: extern "C" fn(),
        owner: usize,
    );
    safe fn abort() -> !;
    fn clock_gettime(clock: i32, time: &mut [u64; 2]) -> i32;
    safe fn close(file: i32) -> i32;
    pub safe fn getauxval(kind: usize) -> usize;
    fn getenv(name: *const c_char) -> *const c_char;
    pub safe fn getpid() -> i32;
    fn getrlimit(resource: i32, limits: &mut [u64; 2]) -> i32;
    fn madvise(start: usize, size: usize, advice: i32) -> i32;
    safe fn mallinfo() -> HeapFigures;
    fn mmap(hint: usize, size: usize, protection: i32, flags: i32, file: i32, offset: i64) -> isize;
    fn mprotect(start: usize, size: usize, protection: i32) -> i32;
    fn munmap(start: usize, size: usize) -> i32;
    fn open(path: *const c_char, flags: i32, ...) -> i32;
    pub safe fn pthread_key_create(key: &mut u32, destructor: extern "C" fn(usize)) -> i32;
    fn pthread_mutex_lock(mutex: *mut [u64; 8]) -> i32;
    fn pthread_mutex_unlock(mutex: *mut [u64; 8]) -> i32;
    pub safe fn pthread_setspecific(key: u32, value: usize) -> i32;
    fn read(file: i32, bytes: *mut u8, size: usize) -> isize;
    fn write(file: i32, bytes: *const u8, size: usize) -> isize;
    static environ: usize;
}

/// `struct mallinfo`.
#[repr(C)]
struct HeapFigures([i32; 10]);

/// A value that threads share under a rule which its static states.
#[repr(transparent)]
pub struct Shared<T>(UnsafeCell<T>);

// SAFETY: each use keeps to the rule of its static.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// `T` must be valid as zeros.
    pub const fn zeroed() -> Self {
        // SAFETY: the tables here are made of numbers.
        Self(UnsafeCell::new(unsafe { core::mem::zeroed() }))
    }

    pub const fn get(&self) -> *mut T {
        self.0.get()
    }
}

static MUTEX: Shared<[u64; 8]> = Shared::zeroed();

/// The checker's one lock. A thread that forks holds it throughout, and may allocate meanwhile.
pub struct Lock(());

impl Lock {
    pub fn take() -> Self {
        // SAFETY: zeros are a mutex, and the thread's storage is its own.
        unsafe {
            if !(*this_thread()).is_forking {
                pthread_mutex_lock(MUTEX.get());
            }
        }
        Self(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe {
            if !(*this_thread()).is_forking {
                pthread_mutex_unlock(MUTEX.get());
            }
        }
    }
}

fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: it is the thread's own.
    let saved = unsafe { *__errno_location() };
    let result = work();
    // SAFETY: as above.
    unsafe { *__errno_location() = saved };
    result
}

/// Whether the last call that failed did so with EFAULT.
pub fn has_faulted() -> bool {
    // SAFETY: it is the thread's own.
    unsafe { *__errno_location() == 14 }
}

/// Zeroed memory that starts at a multiple of `alignment`. If `size` is one too, the kernel can merge it with the last.
pub fn map(size: usize, alignment: usize) -> Option<usize> {
    let whole = size.checked_add(alignment - page_size())?;
    // SAFETY: a new mapping touches no other, and only its own ends are cut off.
    keeping_errno(|| unsafe {
        let first = usize::try_from(mmap(0, whole, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0)).ok()?;
        let start = first.next_multiple_of(alignment);
        for (from, to) in [(first, start), (start + size, first + whole)].into_iter().filter(|it| it.0 < it.1) {
            // No MPI knows these pages. One that heard of them would keep their addresses, and so hide a later block's leak.
            system_call(number::MUNMAP, [from, to - from]);
        }
        Some(start)
    })
}

pub fn set_protection(pages: core::ops::Range<usize>, protection: usize) -> bool {
    // SAFETY: it changes no contents.
    keeping_errno(|| unsafe { mprotect(pages.start, pages.len(), protection as i32) == 0 })
}

/// Pages of the checker's own, of which no live block has any.
#[derive(Clone, Copy)]
pub struct Pages {
    pub start: usize,
    pub size: usize,
}

impl Pages {
    pub fn unmap(self) {
        // SAFETY: the type's promise.
        keeping_errno(|| unsafe { munmap(self.start, self.size) });
    }

    /// Returns whether they are zeros now. Locked pages stay.
    pub fn drop_contents(self) -> bool {
        // SAFETY: the type's promise.
        keeping_errno(|| unsafe { madvise(self.start, self.size, DONT_NEED) == 0 })
    }

    /// Fails when the process has as many mappings as it may.
    pub fn protect(self, is_protected: bool) -> bool {
        set_protection(self.start..self.start + self.size, if is_protected { NO_ACCESS } else { READ_WRITE } as usize)
    }

    pub fn use_huge_pages(self, is_wanted: bool) {
        // SAFETY: it changes no contents.
        keeping_errno(|| unsafe { madvise(self.start, self.size, if is_wanted { HUGE_PAGES } else { NO_HUGE_PAGES }) });
    }

    pub fn install_guard(self) -> bool {
        // SAFETY: the type's promise.
        keeping_errno(|| unsafe { madvise(self.start, self.size, GUARD_INSTALL) == 0 })
    }
}

/// As of the kernel's last tick.
pub fn microseconds() -> u64 {
    const MONOTONIC_COARSE: i32 = 6;
    let mut time = [0; 2];
    // SAFETY: a `timespec` is two words.
    unsafe { clock_gettime(MONOTONIC_COARSE, &mut time) };
    time[0] * 1_000_000 + time[1] / 1000
}

/// `vm.max_map_count`.
pub fn most_mappings() -> usize {
    const CLOSE_ON_EXEC: i32 = 0o2000000;
    let mut digits = [0; 24];
    // SAFETY: the path is a C string, and the buffer is that long.
    keeping_errno(|| unsafe {
        let file = open(c"/proc/sys/vm/max_map_count".as_ptr(), CLOSE_ON_EXEC);
        read(file, digits.as_mut_ptr(), digits.len());
        close(file);
    });
    number(&digits).unwrap_or(65530)
}

/// The decimal number that `text` starts with.
pub fn number(text: &[u8]) -> Option<usize> {
    core::str::from_utf8(text.split(|byte| !byte.is_ascii_digit()).next()?).ok()?.parse().ok()
}

/// Whether `ulimit -v` is set.
pub fn is_address_space_limited() -> bool {
    const ADDRESS_SPACE: i32 = 9;
    let mut limits = [u64::MAX; 2];
    // SAFETY: an `rlimit` is two words.
    unsafe { getrlimit(ADDRESS_SPACE, &mut limits) };
    limits[0] != u64::MAX
}

/// If not, the C library cannot have allocated a pointer that the checker does not know.
pub fn has_libc_allocated() -> bool {
    static HAS: AtomicBool = AtomicBool::new(false);
    if !HAS.load(Relaxed) && mallinfo().0[..5].iter().enumerate().any(|(field, &it)| field != 1 && it != 0) {
        HAS.store(true, Relaxed);
    }
    HAS.load(Relaxed)
}

/// It has none until the C library has started.
pub fn has_environment() -> bool {
    // SAFETY: it is a word.
    unsafe { environ != 0 }
}

pub fn environment(variable: &CStr) -> &'static [u8] {
    // SAFETY: the name is a C string, and so is any value.
    unsafe { getenv(variable.as_ptr()).as_ref().map_or(&[], |value| CStr::from_ptr(value).to_bytes()) }
}

pub fn give_up(message: &[u8]) -> ! {
    // SAFETY: the message is that long.
    unsafe { write(2, message.as_ptr(), message.len()) };
    abort()
}
