//! The functions that the checker stands in for. Whatever it cannot serve goes to the definition behind it.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::arch::{Call, Outcome, Thread, entry_point, this_thread};
use crate::blocks::{ALIGNMENT, Contents, Request, tell};
use crate::layout::{LIBRARY_SITE, family, mode, report, state};
use crate::sites::MAY_BE_STALE;
use crate::spans::{HEADER, Place};
use crate::start_up::{current_mode, is_in_loader, next_definition};
use crate::system::{self, PAGE_SIZE};
use crate::thread_cache::{ThreadCache, with_cache};

#[inline(always)]
fn is_checked(family: u8) -> bool {
    let mode = current_mode();
    mode == mode::CHECKING || mode == mode::OWN_NEW && !matches!(family, family::NEW | family::NEW_ARRAY)
}

#[cold]
fn count_passed_on() {
    // SAFETY: it is only used so.
    unsafe { AtomicU64::from_ptr(&raw mut (*HEADER.get()).passed_on) }.fetch_add(1, Relaxed);
}

/// The block that MPI_Alloc_mem gives out is the first large enough one that the library allocates meanwhile.
#[cold]
fn allocate_for_mpi(cache: &mut ThreadCache, thread: &mut Thread, request: Request) -> Option<usize> {
    let is_it = (thread.mpi_size..=thread.mpi_size.saturating_add(PAGE_SIZE)).contains(&request.size);
    if !is_it {
        return cache.allocate(request, LIBRARY_SITE, &mut 0);
    }
    thread.mpi_size = usize::MAX;
    cache.allocate(Request { family: family::MPI, ..request }, thread.mpi_site, &mut 0)
}

#[inline(never)]
fn allocate(call: &Call, size: usize, alignment: usize, family: u8, contents: Contents) -> Option<usize> {
    (is_checked(family) && alignment.is_power_of_two()).then_some(())?;
    let request = Request { size, alignment: alignment.max(ALIGNMENT), family, contents };
    let start = with_cache(|cache, thread| {
        if thread.is_in_mpi {
            return allocate_for_mpi(cache, thread, request);
        }
        let stack = &raw mut *cache.stacks.find(call, false);
        // SAFETY: `allocate` does not touch the stacks.
        unsafe { cache.allocate(request, (*stack).site, &mut (*stack).skipped) }
    });
    start.or_else(|| {
        count_passed_on();
        None
    })
}

/// For a pointer that is in none of the checker's slots. Returns whether the C library may have allocated it.
#[cold]
fn is_foreign(call: &Call, address: usize, family: u8) -> bool {
    let is_foreign = address.is_multiple_of(ALIGNMENT) && system::has_libc_allocated();
    if !is_foreign {
        let at = with_cache(|cache, _| Some(cache.stacks.find(call, true).site));
        tell(report::BAD_FREE, address, family, at.unwrap_or(LIBRARY_SITE));
    }
    is_foreign
}

#[inline(never)]
fn release(call: &Call, family: u8) -> Option<usize> {
    let address = call.arguments[0];
    is_checked(family).then_some(())?;
    let Some(place) = Place::of(address) else {
        return (address == 0 || !is_foreign(call, address, family)).then_some(0);
    };
    if is_in_loader(call.caller) {
        MAY_BE_STALE.store(true, Relaxed);
    }
    // From within the checker, the block stays allocated.
    with_cache(|cache, thread| {
        let record = place.record();
        let (at, family) = if record.site == LIBRARY_SITE && record.state == state::LIVE {
            (LIBRARY_SITE, family)
        } else if thread.is_in_mpi {
            (thread.mpi_site, family::MPI)
        } else {
            (cache.stacks.find(call, true).site, family)
        };
        ThreadCache::check(place, address, family, at).then(|| cache.release(place, at))
    });
    Some(0)
}

fn resize(call: &Call) -> Option<usize> {
    let [address, size, ..] = call.arguments;
    let anew = || allocate(call, size, ALIGNMENT, family::MALLOC, Contents::Unset);
    is_checked(family::MALLOC).then_some(())?;
    let place = match Place::of(address) {
        None if address != 0 && is_foreign(call, address, family::REALLOC) => return None,
        None => return Some(anew().unwrap_or_else(|| from_libc(size))),
        Some(_) if size == 0 => return release(call, family::REALLOC),
        Some(place) => place,
    };
    let mut is_live = true;
    let resized = with_cache(|cache, _| {
        let stack = &raw mut *cache.stacks.find(call, false);
        // SAFETY: `resize` does not touch the stacks.
        let (at, skipped) = unsafe { ((*stack).site, &mut (*stack).skipped) };
        is_live = ThreadCache::check(place, address, family::REALLOC, at);
        is_live.then(|| cache.resize(place, size, at, skipped))?
    });
    resized.or_else(|| {
        let new = if is_live { None } else { anew() }.unwrap_or_else(|| from_libc(size));
        if is_live && new != 0 {
            // SAFETY: both blocks are that long.
            unsafe { (new as *mut u8).copy_from(address as _, size.min(place.geometry().size() as usize)) };
            release(call, family::REALLOC);
        }
        Some(new)
    })
}

#[cold]
fn from_libc(size: usize) -> usize {
    unsafe extern "C" {
        safe fn __libc_malloc(size: usize) -> usize;
    }
    __libc_malloc(size)
}

fn posix_memalign(call: &Call) -> Option<usize> {
    let [result, alignment, size, _] = call.arguments;
    let start = allocate(call, size, Some(alignment).filter(|&it| it >= 8)?, family::MALLOC, Contents::Unset)?;
    // SAFETY: the caller gives a place for it.
    unsafe { *(result as *mut usize) = start };
    Some(0)
}

/// The library does the work, so its hints and errors stay what they are. `size` is what it is to allocate.
fn in_mpi(call: &Call, next: usize, size: usize) -> Option<usize> {
    let thread = this_thread();
    // SAFETY: the storage is the thread's own, and both calls take at most three words.
    unsafe {
        (is_checked(family::MPI) && !(*thread).is_in_mpi).then_some(())?;
        let at = with_cache(|cache, _| Some(cache.stacks.find(call, true).site))?;
        ((*thread).is_in_mpi, (*thread).mpi_site, (*thread).mpi_size) = (true, at, size);
        let next = core::mem::transmute::<usize, extern "C" fn(usize, usize, usize) -> usize>(next);
        let result = next(call.arguments[0], call.arguments[1], call.arguments[2]);
        (*thread).is_in_mpi = false;
        Some(result)
    }
}

#[cold]
fn look_up(known: &AtomicUsize, name: &str) -> usize {
    if known.load(Relaxed) == 0 {
        let found = CStr::from_bytes_with_nul(name.as_bytes()).ok().and_then(next_definition);
        known.store(found.unwrap_or_else(|| system::give_up(b"hpd's heap checker: a function is missing\n")), Relaxed);
    }
    known.load(Relaxed)
}

/// Each row has some names, and what serves them given the call and a way to find the next definition.
macro_rules! entry_points {
    ($($($symbol:literal)+ => $serve:expr;)*) => {$($(
        const _: () = {
            extern "C" fn handler(call: &Call) -> Outcome {
                static NEXT: AtomicUsize = AtomicUsize::new(0);
                let serve: fn(&Call, fn() -> usize) -> Option<usize> = $serve;
                let next = || look_up(&NEXT, concat!($symbol, "\0"));
                match serve(call, next) {
                    Some(result) => Outcome { result, jump_to: 0 },
                    None => Outcome { result: 0, jump_to: next() },
                }
            }
            entry_point!($symbol, handler);
        };
    )+)*};
}

#[inline(always)]
fn plain(call: &Call, size: usize, alignment: usize, family: u8) -> Option<usize> {
    allocate(call, size, alignment, family, Contents::Unset)
}

entry_points! {
    "malloc" => |call, _| plain(call, call.arguments[0], ALIGNMENT, family::MALLOC);
    "calloc" => |call, _| {
        allocate(call, call.arguments[0].checked_mul(call.arguments[1])?, ALIGNMENT, family::MALLOC, Contents::Zeros)
    };
    "realloc" => |call, _| resize(call);
    "free" => |call, _| release(call, family::MALLOC);
    "aligned_alloc" "memalign" => |call, _| plain(call, call.arguments[1], call.arguments[0], family::MALLOC);
    "posix_memalign" => |call, _| posix_memalign(call);
    "valloc" => |call, _| plain(call, call.arguments[0], PAGE_SIZE, family::MALLOC);
    "pvalloc" => |call, _| plain(call, call.arguments[0].checked_next_multiple_of(PAGE_SIZE)?, PAGE_SIZE, family::MALLOC);
    "malloc_usable_size" => |call, _| Some(Place::of(call.arguments[0])?.geometry().size() as usize);

    "_Znwm" "_ZnwmRKSt9nothrow_t" => |call, _| plain(call, call.arguments[0], ALIGNMENT, family::NEW);
    "_Znam" "_ZnamRKSt9nothrow_t" => |call, _| plain(call, call.arguments[0], ALIGNMENT, family::NEW_ARRAY);
    "_ZnwmSt11align_val_t" "_ZnwmSt11align_val_tRKSt9nothrow_t" =>
        |call, _| plain(call, call.arguments[0], call.arguments[1], family::NEW);
    "_ZnamSt11align_val_t" "_ZnamSt11align_val_tRKSt9nothrow_t" =>
        |call, _| plain(call, call.arguments[0], call.arguments[1], family::NEW_ARRAY);
    "_ZdlPv" "_ZdlPvm" "_ZdlPvRKSt9nothrow_t" "_ZdlPvSt11align_val_t" "_ZdlPvmSt11align_val_t"
    "_ZdlPvSt11align_val_tRKSt9nothrow_t" => |call, _| release(call, family::NEW);
    "_ZdaPv" "_ZdaPvm" "_ZdaPvRKSt9nothrow_t" "_ZdaPvSt11align_val_t" "_ZdaPvmSt11align_val_t"
    "_ZdaPvSt11align_val_tRKSt9nothrow_t" => |call, _| release(call, family::NEW_ARRAY);

    "MPI_Alloc_mem" "PMPI_Alloc_mem" => |call, next| in_mpi(call, next(), call.arguments[0]);
    "MPI_Free_mem" "PMPI_Free_mem" => |call, next| in_mpi(call, next(), usize::MAX);
}
