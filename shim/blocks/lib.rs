//! Stands in front of `malloc` under `--strict` and in a replay, and notes the size that each block was asked with.
//!
//! The tables have a fixed size, and a block takes the place of any earlier one in its slot. So a block may be unknown.

#![no_std]

#[path = "../arch/mod.rs"]
mod arch;
#[path = "../free_hook.rs"]
mod free_hook;
mod layout;
mod names;
#[allow(dead_code, reason = "the recorder has the rest in use")]
#[path = "../objects.rs"]
mod objects;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use arch::allocating_entry_point;

/// Larger blocks have a table of their own, so that many small ones do not push them out.
const LARGE: usize = 1024;
const SLOTS: usize = 1 << 14;

/// A start and a size.
type Slot = [AtomicUsize; 2];

static SMALL_BLOCKS: [Slot; SLOTS] = [const { [const { AtomicUsize::new(0) }; 2] }; SLOTS];
static LARGE_BLOCKS: [Slot; SLOTS] = [const { [const { AtomicUsize::new(0) }; 2] }; SLOTS];

#[link(name = "c")]
unsafe extern "C" {
    safe fn abort() -> !;
}

#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}

type Allocator = extern "C" fn(usize, usize, usize) -> usize;

/// Calls the definition that the program would have reached.
macro_rules! next {
    ($name:literal, $a:expr, $b:expr, $c:expr) => {{
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        if NEXT.load(Relaxed) == 0 {
            NEXT.store(objects::next_definition($name).unwrap_or(0), Relaxed);
        }
        // SAFETY: each argument fits a word, and a C function ignores those that it does not have.
        let next = unsafe { core::mem::transmute::<usize, Option<Allocator>>(NEXT.load(Relaxed)) };
        next.map_or(0, |next| next($a, $b, $c))
    }};
}

fn slots(start: usize) -> [&'static Slot; 2] {
    [&SMALL_BLOCKS[start / 16 % SLOTS], &LARGE_BLOCKS[(start / LARGE + start / (LARGE * SLOTS) * 5) % SLOTS]]
}

fn note(start: usize, size: usize, site: usize) -> usize {
    if start != 0 {
        names::note(start as u64, size as u64, site as u64);
        let slot = slots(start)[usize::from(size >= LARGE)];
        // A thread that searches asks the allocator about the block, and so must see what that has written.
        slot[0].store(start, Release);
        slot[1].store(size, Relaxed);
    }
    start
}

fn slot_of(start: usize) -> Option<&'static Slot> {
    slots(start).into_iter().find(|slot| start != 0 && slot[0].load(Relaxed) == start)
}

fn forget(start: usize) {
    names::forget(start as u64);
    let slot = slot_of(start).inspect(|slot| slot[0].store(0, Relaxed));
    free_hook::HOOK.before_free(start, slot.map_or(1, |slot| slot[1].load(Relaxed)));
}

allocating_entry_point!("malloc", on_malloc);
allocating_entry_point!("calloc", on_calloc);
allocating_entry_point!("realloc", on_realloc);
allocating_entry_point!("aligned_alloc", on_aligned_alloc);
allocating_entry_point!("posix_memalign", on_posix_memalign);

extern "C" fn on_malloc(size: usize, _: usize, _: usize, site: usize) -> usize {
    note(next!(c"malloc", size, 0, 0), size, site)
}

extern "C" fn on_calloc(count: usize, size: usize, _: usize, site: usize) -> usize {
    note(next!(c"calloc", count, size, 0), count.wrapping_mul(size), site)
}

extern "C" fn on_realloc(start: usize, size: usize, _: usize, site: usize) -> usize {
    forget(start);
    note(next!(c"realloc", start, size, 0), size, site)
}

extern "C" fn on_aligned_alloc(alignment: usize, size: usize, _: usize, site: usize) -> usize {
    note(next!(c"aligned_alloc", alignment, size, 0), size, site)
}

extern "C" fn on_posix_memalign(start: &mut usize, alignment: usize, size: usize, site: usize) -> i32 {
    let error = next!(c"posix_memalign", core::ptr::from_mut(start) as usize, alignment, size) as i32;
    if error == 0 {
        note(*start, size, site);
    }
    error
}

#[unsafe(no_mangle)]
extern "C" fn free(start: usize) {
    forget(start);
    _ = next!(c"free", start, 0, 0);
}

/// Gives the start and the end of the block that starts at `address`, or with `searches` of the one that holds it.
/// Otherwise zeros.
#[unsafe(no_mangle)]
extern "C" fn hpd_block_at(address: usize, searches: bool, block: &mut [usize; 2]) {
    let read = |slot: &Slot| slot.each_ref().map(|word| word.load(Acquire));
    // A block may have been freed in a way that was not seen, and another have taken its place.
    let is_current = |&[start, size]: &[usize; 2]| {
        (size..size + size / 4 + 8192).contains(&next!(c"malloc_usable_size", start, 0, 0))
    };
    let holds = |&[start, size]: &[usize; 2]| start != 0 && address.wrapping_sub(start) < size.max(1);
    let found = match searches {
        true => SMALL_BLOCKS.iter().chain(&LARGE_BLOCKS).map(read).filter(holds).find(is_current),
        false => slot_of(address).map(read),
    };
    *block = found.map_or([0; 2], |[start, size]| [start, start + size]);
}
