//! The functions that the checker stands in for. Whatever it cannot serve goes to the definition behind it.

use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::arch::{Call, Outcome, heap_entry_point, page_size, prefetch};
use crate::blocks::{ALIGNMENT, Contents, MAX_ALIGNMENT, Request, is_granted, tell};
use crate::definitions::{first_definition, next_or_give_up};
use crate::layout::{LIBRARY_SITE, family, flag, mode, report, state};
use crate::objects;
use crate::sites::MAY_BE_STALE;
use crate::spans::{HEADER, Place};
use crate::start_up::{current_mode, is_in_loader};
use crate::system;
use crate::thread_cache::{ThreadCache, with_cache};
use crate::unwind::MAY_ASK_LOADER;

#[inline(always)]
fn is_checked(family: u8) -> bool {
    let mode = current_mode();
    mode == mode::CHECKING || mode == mode::OWN_NEW && !matches!(family, family::NEW | family::NEW_ARRAY)
}

/// No allocator can serve more than a terabyte, so such a request is not counted.
#[cold]
fn count_passed_on(size: usize) {
    // SAFETY: it is only used so.
    unsafe { AtomicU64::from_ptr(&raw mut (*HEADER.get()).passed_on) }.fetch_add((size < 1 << 40).into(), Relaxed);
}

#[inline(never)]
fn allocate(call: &Call, size: usize, alignment: usize, family: u8, contents: Contents) -> Option<usize> {
    (is_checked(family) && alignment.is_power_of_two() && alignment <= MAX_ALIGNMENT).then_some(())?;
    let request = Request { size, alignment: alignment.max(ALIGNMENT), family, contents };
    let start = with_cache(|cache| {
        // A Fortran binding lies between the user and MPI_Alloc_mem.
        let stack = cache.stacks.find(call, family == family::MPI);
        let (at, is_full) = (stack.site, is_granted(stack.site, size, &mut stack.skipped));
        cache.allocate(request, at, is_full)
    });
    start.or_else(|| {
        count_passed_on(size);
        None
    })
}

/// For a pointer that is in none of the checker's slots. Returns whether the C library may have allocated it.
#[cold]
fn is_foreign(call: &Call, address: usize, family: u8) -> bool {
    let is_in_a_file = || MAY_ASK_LOADER.load(Relaxed) && objects::holding(address).is_some();
    let is_foreign = address.is_multiple_of(ALIGNMENT) && system::has_libc_allocated() && !is_in_a_file();
    if !is_foreign {
        let at = with_cache(|cache| Some(cache.stacks.find(call, true).site));
        tell(report::BAD_FREE, address, family, at.unwrap_or(LIBRARY_SITE));
    }
    is_foreign
}

#[inline(never)]
fn release(call: &Call, family: u8) -> Option<usize> {
    let address = call.arguments[0];
    is_checked(family).then_some(())?;
    prefetch(address.wrapping_sub(8));
    let Some(place) = Place::of(address) else {
        return (address == 0 || !is_foreign(call, address, family)).then_some(0);
    };
    crate::free_hook::HOOK.before_free(address, 1);
    if is_in_loader(call.caller) {
        MAY_BE_STALE.store(true, Relaxed);
    }
    // From within the checker, the block stays allocated.
    with_cache(|cache| {
        let is_librarys = place.record().site == LIBRARY_SITE && place.record().state == state::LIVE;
        let at = if is_librarys { LIBRARY_SITE } else { cache.stacks.find(call, true).site };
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
    let resized = with_cache(|cache| {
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

/// Hints may ask for any kind of memory, so a call that has some is left to the library.
fn alloc_mem(call: &Call) -> Option<usize> {
    const MPICH_NO_INFO: u32 = 0x1c00_0000;
    const STANDARD_NO_INFO: usize = 0x130;
    static OPEN_MPI_NO_INFO: AtomicUsize = AtomicUsize::new(0);
    let [size, info, result, _] = call.arguments;
    if OPEN_MPI_NO_INFO.load(Relaxed) == 0 {
        OPEN_MPI_NO_INFO.store(first_definition(c"ompi_mpi_info_null").unwrap_or(STANDARD_NO_INFO), Relaxed);
    }
    let no_info = OPEN_MPI_NO_INFO.load(Relaxed);
    let has_no_hints = info == no_info || no_info == STANDARD_NO_INFO && info as u32 == MPICH_NO_INFO;
    (has_no_hints && size > 0 && result != 0).then_some(())?;
    let start = allocate(call, size, ALIGNMENT, family::MPI, Contents::Unset)?;
    // SAFETY: the caller gives a place for it.
    unsafe { *(result as *mut usize) = start };
    Some(0)
}

fn free_mem(call: &Call) -> Option<usize> {
    let record = Place::of(call.arguments[0])?.record();
    (record.site != LIBRARY_SITE || record.flags & flag::FAMILY == family::MPI).then(|| release(call, family::MPI))?
}

/// Each row has some names, and what serves them. With `None` the call goes to the next definition.
macro_rules! entry_points {
    ($($($symbol:literal)+ => $serve:expr;)*) => {$($(
        const _: () = {
            extern "C" fn handler(call: &Call) -> Outcome {
                static NEXT: AtomicUsize = AtomicUsize::new(0);
                let serve: fn(&Call) -> Option<usize> = $serve;
                match serve(call) {
                    Some(result) => Outcome { result, jump_to: 0 },
                    None => Outcome { result: 0, jump_to: next_or_give_up(&NEXT, concat!($symbol, "\0")) },
                }
            }
            heap_entry_point!($symbol, handler);
        };
    )+)*};
}

#[inline(always)]
fn plain(call: &Call, size: usize, alignment: usize, family: u8) -> Option<usize> {
    allocate(call, size, alignment, family, Contents::Unset)
}

entry_points! {
    "malloc" => |call| plain(call, call.arguments[0], ALIGNMENT, family::MALLOC);
    "calloc" => |call| {
        allocate(call, call.arguments[0].checked_mul(call.arguments[1])?, ALIGNMENT, family::MALLOC, Contents::Zeros)
    };
    "realloc" => resize;
    "free" => |call| release(call, family::MALLOC);
    "aligned_alloc" "memalign" => |call| plain(call, call.arguments[1], call.arguments[0], family::MALLOC);
    "posix_memalign" => posix_memalign;
    "valloc" => |call| plain(call, call.arguments[0], page_size(), family::MALLOC);
    "pvalloc" => |call| {
        plain(call, call.arguments[0].checked_next_multiple_of(page_size())?, page_size(), family::MALLOC)
    };
    "malloc_usable_size" => |call| Some(Place::of(call.arguments[0])?.geometry().size() as usize);

    "_Znwm" "_ZnwmRKSt9nothrow_t" => |call| plain(call, call.arguments[0], ALIGNMENT, family::NEW);
    "_Znam" "_ZnamRKSt9nothrow_t" => |call| plain(call, call.arguments[0], ALIGNMENT, family::NEW_ARRAY);
    "_ZnwmSt11align_val_t" "_ZnwmSt11align_val_tRKSt9nothrow_t" =>
        |call| plain(call, call.arguments[0], call.arguments[1], family::NEW);
    "_ZnamSt11align_val_t" "_ZnamSt11align_val_tRKSt9nothrow_t" =>
        |call| plain(call, call.arguments[0], call.arguments[1], family::NEW_ARRAY);
    "_ZdlPv" "_ZdlPvm" "_ZdlPvRKSt9nothrow_t" "_ZdlPvSt11align_val_t" "_ZdlPvmSt11align_val_t"
    "_ZdlPvSt11align_val_tRKSt9nothrow_t" => |call| release(call, family::NEW);
    "_ZdaPv" "_ZdaPvm" "_ZdaPvRKSt9nothrow_t" "_ZdaPvSt11align_val_t" "_ZdaPvmSt11align_val_t"
    "_ZdaPvSt11align_val_tRKSt9nothrow_t" => |call| release(call, family::NEW_ARRAY);

    "MPI_Alloc_mem" "PMPI_Alloc_mem" => alloc_mem;
    "MPI_Free_mem" "PMPI_Free_mem" => free_mem;
}
