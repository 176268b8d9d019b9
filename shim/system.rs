//! The little that the recorder needs from the C library.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_void};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arch::{SMALLEST_PAGE, number, system_call};
use crate::layout::MAX_MEMORY;
use crate::{objects, page_parts};

#[link(name = "c")]
#[link(name = "dl")]
#[cfg_attr(checker, link(name = "pthread"))]
unsafe extern "C" {
    fn dladdr(address: usize, info: &mut [*const c_char; 4]) -> i32;
    fn dlclose(handle: usize) -> i32;
    safe fn dlerror() -> *const c_char;
    fn dlopen(name: *const c_char, flags: i32) -> usize;
    fn dlsym(handle: usize, name: *const c_char) -> usize;
    safe fn _exit(status: i32) -> !;
    pub fn free(memory: *mut c_void);
    fn getenv(name: *const c_char) -> *const c_char;
    pub safe fn getpid() -> i32;
    pub safe fn calloc(count: usize, size: usize) -> *mut c_void;
    pub safe fn malloc(size: usize) -> *mut c_void;
    fn mmap(hint: *mut c_void, size: usize, protection: i32, flags: i32, file: i32, offset: i64) -> isize;
    fn munmap(memory: usize, size: usize) -> i32;
    pub fn pthread_mutex_lock(mutex: *mut Mutex) -> i32;
    pub fn pthread_mutex_unlock(mutex: *mut Mutex) -> i32;
    pub safe fn sched_yield() -> i32;
    fn access(path: *const c_char, mode: i32) -> i32;
    fn clock_gettime(clock: i32, time: &mut [u64; 2]) -> i32;
    fn opendir(path: *const c_char) -> usize;
    fn readdir64(directory: usize) -> *const c_char;
    fn closedir(directory: usize) -> i32;
    pub safe fn usleep(microseconds: u32) -> i32;
    pub safe fn on_exit(handler: extern "C" fn(i32, usize), argument: usize) -> i32;
    pub safe fn __register_atfork(before: Handler, in_parent: Handler, in_child: Handler, library: usize) -> i32;
    pub safe fn __errno_location() -> *mut i32;
    safe fn pthread_self() -> usize;
    safe fn pthread_getattr_np(thread: usize, attributes: &mut ThreadAttributes) -> i32;
    fn pthread_attr_getstack(attributes: &ThreadAttributes, lowest: &mut usize, size: &mut usize) -> i32;
    fn pthread_attr_destroy(attributes: &mut ThreadAttributes) -> i32;
}

type Handler = Option<extern "C" fn()>;
type ThreadAttributes = [u64; 16];

/// A `pthread_mutex_t`, which starts as zeros. ThreadSanitizer understands it, as it would not a lock of our own.
pub type Mutex = [u64; 8];

/// A value behind a `Mutex`.
pub struct Locked<T>(UnsafeCell<T>, UnsafeCell<Mutex>);

// SAFETY: the value is reached only under the lock.
unsafe impl<T> Sync for Locked<T> {}

impl<T> Locked<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value), UnsafeCell::new([0; 8]))
    }

    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: see above.
        unsafe {
            pthread_mutex_lock(self.1.get());
            let result = work(&mut *self.0.get());
            pthread_mutex_unlock(self.1.get());
            result
        }
    }
}

const RTLD_DEFAULT: usize = 0;
const RTLD_NEXT: usize = usize::MAX;
const RTLD_LAZY_NOLOAD: i32 = 1 | 4;

static MAPPED: AtomicUsize = AtomicUsize::new(0);

pub fn map_pages(size: usize) -> Option<usize> {
    const READ_WRITE: i32 = 3;
    const PRIVATE_ANONYMOUS: i32 = 0x22;
    // SAFETY: a new mapping touches no other.
    usize::try_from(unsafe { mmap(null_mut(), size, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0) }).ok()
}

/// # Safety
/// `start` came from `map_pages(size)`, and is not used again.
pub unsafe fn unmap_pages(start: usize, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { munmap(start, size) };
}

/// Zeroed memory away from the program's heap, or `None` past the limit.
pub fn map(size: usize) -> Option<u64> {
    let size = size.next_multiple_of(SMALLEST_PAGE);
    MAPPED.fetch_update(Relaxed, Relaxed, |mapped| Some(mapped + size).filter(|&total| total <= MAX_MEMORY)).ok()?;
    Some(if page_parts::serves(size) { page_parts::take(size) } else { map_pages(size) }? as u64)
}

/// # Safety
/// `memory` is 0, or came from `map(size)` and is not used again.
pub unsafe fn unmap(memory: u64, size: usize) {
    if memory != 0 {
        let (start, size) = (memory as usize, size.next_multiple_of(SMALLEST_PAGE));
        MAPPED.fetch_sub(size, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { if page_parts::serves(size) { page_parts::give_back(start, size) } else { unmap_pages(start, size) } }
    }
}

pub fn set_protection(pages: core::ops::Range<usize>, protection: usize) -> bool {
    system_call(number::MPROTECT, [pages.start, pages.len(), protection]) == 0
}

/// A list of `i32` in memory from `map`, which stays where it is when the list moves.
pub struct Numbers {
    address: u64,
    length: usize,
}

impl Numbers {
    pub fn zeros(length: usize) -> Option<Self> {
        Some(Self { address: map(4 * length.max(1))?, length })
    }

    /// # Safety
    /// The address is 0, or came from `into_address` of a list of this length and is not used again.
    pub unsafe fn free(address: u64, length: usize) {
        drop(Self { address, length });
    }

    pub fn into_address(self) -> u64 {
        core::mem::ManuallyDrop::new(self).address
    }
}

impl core::ops::Deref for Numbers {
    type Target = [i32];

    fn deref(&self) -> &[i32] {
        // SAFETY: the memory is this value's own.
        unsafe { core::slice::from_raw_parts(self.address as _, self.length) }
    }
}

impl core::ops::DerefMut for Numbers {
    fn deref_mut(&mut self) -> &mut [i32] {
        // SAFETY: as above.
        unsafe { core::slice::from_raw_parts_mut(self.address as _, self.length) }
    }
}

impl Drop for Numbers {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { unmap(self.address, 4 * self.length.max(1)) };
    }
}

/// In nanoseconds, as of the kernel's last tick, which costs far less to read than the exact time.
pub fn coarse_time() -> u64 {
    const MONOTONIC_COARSE: i32 = 6;
    time_of(MONOTONIC_COARSE)
}

#[inline(always)]
pub fn time_of(clock: i32) -> u64 {
    let mut time = [0; 2];
    // SAFETY: a `timespec` is two words.
    unsafe { clock_gettime(clock, &mut time) };
    time[0] * 1_000_000_000 + time[1]
}

pub fn can_run(path: &CStr) -> bool {
    // SAFETY: it is a C string.
    unsafe { access(path.as_ptr(), 1) == 0 }
}

pub fn exists(path: &CStr) -> bool {
    // SAFETY: it is a C string.
    unsafe { access(path.as_ptr(), 0) == 0 }
}

/// Whether the last call that failed did so for a bad address.
pub fn has_faulted() -> bool {
    const EFAULT: i32 = 14;
    // SAFETY: it is the thread's own.
    unsafe { *__errno_location() == EFAULT }
}

/// The lowest address of this thread's stack, and the one past its highest.
pub fn own_stack() -> Option<[usize; 2]> {
    let (mut attributes, mut lowest, mut size) = (ThreadAttributes::default(), 0, 0);
    (pthread_getattr_np(pthread_self(), &mut attributes) == 0).then_some(())?;
    // SAFETY: the attributes have just been filled in, and are not used again.
    unsafe {
        pthread_attr_getstack(&attributes, &mut lowest, &mut size);
        pthread_attr_destroy(&mut attributes);
    }
    Some([lowest, lowest + size])
}

pub fn each_thread(mut visit: impl FnMut(i32)) {
    const NAME_OFFSET: usize = 19;
    // SAFETY: each entry has a C string at that offset, and the directory is not used once it is closed.
    unsafe {
        let directory @ 1.. = opendir(c"/proc/self/task".as_ptr()) else { return };
        while let Some(entry) = Some(readdir64(directory)).filter(|entry| !entry.is_null()) {
            CStr::from_ptr(entry.add(NAME_OFFSET)).to_str().ok().and_then(|name| name.parse().ok()).map(&mut visit);
        }
        closedir(directory);
    }
}

pub fn last_part(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub fn file_name_of(address: usize) -> &'static [u8] {
    last_part(file_of(address))
}

pub fn environment(variable: &CStr) -> Option<&'static [u8]> {
    // SAFETY: the name is a C string, and so is any value.
    unsafe {
        Some(getenv(variable.as_ptr())).filter(|value| !value.is_null()).map(|value| CStr::from_ptr(value).to_bytes())
    }
}

pub fn is_set(variable: &CStr) -> bool {
    environment(variable).is_some()
}

pub fn give_up(words: &[&[u8]]) -> ! {
    for word in [b"hpd's recorder: ".as_slice()].iter().chain(words).chain(&[b"\n".as_slice()]) {
        system_call(number::WRITE, [2, word.as_ptr() as usize, word.len()]);
    }
    _exit(127)
}

fn look_up(handle: usize, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is a special one, or from `dlopen`.
    let address = unsafe { dlsym(handle, name.as_ptr()) };
    if address == 0 {
        // The program must not find our failure there.
        dlerror();
    }
    (address != 0).then_some(address)
}

/// The file that holds `address`.
pub fn file_of(address: usize) -> &'static [u8] {
    let mut info = [c"".as_ptr(); 4];
    // SAFETY: `Dl_info` is four pointers, of which the first is the loader's own string.
    unsafe {
        dladdr(address, &mut info);
        CStr::from_ptr(info[0]).to_bytes()
    }
}

/// Looks in libraries that were loaded privately, as Python loads MPI.
fn look_up_privately(name: &CStr) -> Option<usize> {
    static LAST_FOUND_IN: AtomicUsize = AtomicUsize::new(1);
    let own_file = file_of(look_up as *const () as usize);
    let numbers = [LAST_FOUND_IN.load(Relaxed)].into_iter().chain(1..);
    numbers.map_while(|wanted| objects::find(|number, _| number == wanted)).find_map(|(number, object)| {
        // SAFETY: the name is the loader's, and nothing new is loaded.
        let handle = Some(unsafe { dlopen(object.name, RTLD_LAZY_NOLOAD) }).filter(|&handle| handle != 0)?;
        let found = look_up(handle, name).filter(|&address| file_of(address) != own_file);
        if found.is_some() {
            // The handle stays open, so that the address stays good.
            LAST_FOUND_IN.store(number, Relaxed);
        } else {
            // SAFETY: it was opened above.
            unsafe { dlclose(handle) };
        }
        found
    })
}

/// The definition that every object reaches.
pub fn global(name: &CStr) -> Option<usize> {
    look_up(RTLD_DEFAULT, name)
}

/// The same, among the libraries behind the recorder.
pub fn next_global(name: &CStr) -> Option<usize> {
    look_up(RTLD_NEXT, name)
}

/// The definition that the program would have reached without the recorder.
pub fn next_function(name: &CStr) -> Option<usize> {
    next_global(name).or_else(|| look_up_privately(name))
}

/// The executable may have its own copy of a library's variable, and comes first.
pub fn variable(name: &CStr) -> Option<usize> {
    global(name).or_else(|| look_up_privately(name))
}
