//! What each thread keeps so that most calls need no lock: free slots, recent stacks and counts.

use core::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::layout::Counts;
use crate::quarantine;
use crate::sites::RecentStacks;
use crate::spans::{CACHED_CLASSES, Class, HEADER, Place, Stock};
use crate::system;
use crate::thread::{Thread, this_thread};

const MAX_CACHED: usize = 64;
const CACHED_BYTES: usize = 32 << 10;
/// A thread adds what it has allocated or freed to the total once that is so many bytes.
const BATCH: i64 = 64 << 10;

static KEY: AtomicU32 = AtomicU32::new(0);
/// The first of the caches that no thread has. It is changed under the lock.
static SPARE: AtomicUsize = AtomicUsize::new(0);
pub static CACHES_MADE: AtomicUsize = AtomicUsize::new(0);
static IN_USE: AtomicI64 = AtomicI64::new(0);

/// Free slots of one class, oldest first. The newest wait a little, so that a second `free` is still seen as one.
#[repr(C)]
struct Ring {
    first: usize,
    length: usize,
    capacity: usize,
    places: [Place; MAX_CACHED],
}

#[repr(C)]
pub struct ThreadCache {
    pub counts: Counts,
    next_spare: usize,
    unadded: i64,
    pub stacks: RecentStacks,
    rings: [Ring; CACHED_CLASSES],
}

pub fn peak() -> &'static AtomicU64 {
    // SAFETY: it is only used through this.
    unsafe { AtomicU64::from_ptr(&raw mut (*HEADER.get()).peak) }
}

pub fn start() {
    extern "C" fn on_thread_end(_: usize) {
        // SAFETY: it is the thread's own.
        let thread = unsafe { &mut *this_thread() };
        thread.is_ending = true;
        give_back(thread);
    }
    let mut key = 0;
    system::pthread_key_create(&mut key, on_thread_end);
    KEY.store(key, Relaxed);
}

#[cold]
fn obtain(thread: &mut Thread) -> Option<()> {
    thread.cache = Stock::with(|stock| {
        // SAFETY: a spare cache is no thread's, zeros are a new one, and the lock is held.
        unsafe {
            if let Some(spare) = (SPARE.load(Relaxed) as *mut ThreadCache).as_mut() {
                spare.stacks.clear();
                return Some(SPARE.swap(spare.next_spare, Relaxed));
            }
            let new = stock.table(size_of::<ThreadCache>())?;
            (*(new as *mut ThreadCache)).counts.next = (*HEADER.get()).counts;
            (*HEADER.get()).counts = new as u64;
            CACHES_MADE.fetch_add(1, Relaxed);
            Some(new)
        }
    })?;
    if !thread.is_ending {
        system::pthread_setspecific(KEY.load(Relaxed), thread.cache);
    }
    Some(())
}

#[cold]
fn give_back(thread: &mut Thread) {
    let address = core::mem::take(&mut thread.cache);
    // SAFETY: it was this thread's until now.
    if let Some(cache) = unsafe { (address as *mut ThreadCache).as_mut() } {
        IN_USE.fetch_add(core::mem::take(&mut cache.unadded), Relaxed);
        Stock::with(|_| cache.next_spare = SPARE.swap(address, Relaxed));
    }
}

/// `None` if the thread is in here already, as from a signal handler or a library's hook, or if memory has run out.
#[inline(always)]
pub fn with_cache<T>(work: impl FnOnce(&mut ThreadCache) -> Option<T>) -> Option<T> {
    let pointer = this_thread();
    // SAFETY: the storage and the cache are the thread's own, and `is_inside` keeps a second user out.
    unsafe {
        if (*pointer).is_inside {
            return None;
        }
        (&raw mut (*pointer).is_inside).write_volatile(true);
        let has_cache = (*pointer).cache != 0 || obtain(&mut *pointer).is_some();
        let result = if has_cache { work(&mut *((*pointer).cache as *mut ThreadCache)) } else { None };
        if (*pointer).is_ending {
            give_back(&mut *pointer);
        }
        (&raw mut (*pointer).is_inside).write_volatile(false);
        result
    }
}

#[inline(always)]
fn take_from_stock(stock: &mut Stock, class: Class) -> Option<Place> {
    #[cold]
    #[inline(never)]
    fn after_making_room(stock: &mut Stock, class: Class) -> Option<Place> {
        quarantine::empty(stock);
        stock.release_idle();
        stock.take(class)
    }
    stock.take(class).or_else(|| after_making_room(stock, class))
}

#[inline(never)]
fn take_uncached(class: Class) -> Option<Place> {
    Stock::with(|stock| take_from_stock(stock, class))
}

#[inline(never)]
fn put_uncached(place: Place) {
    Stock::with(|stock| stock.put(place));
}

impl Ring {
    #[inline(always)]
    fn pop(&mut self) -> Place {
        let place = self.places[self.first % MAX_CACHED];
        (self.first, self.length) = (self.first.wrapping_add(1), self.length - 1);
        place
    }

    /// They go in front, and in the order of their addresses.
    #[inline(never)]
    fn refill(&mut self, class: Class) -> Option<()> {
        self.capacity = (CACHED_BYTES / class.slot_size).clamp(2, MAX_CACHED);
        let (mut new, mut count) = ([self.places[0]; MAX_CACHED], 0);
        Stock::with(|stock| {
            while count < self.capacity / 2
                && let Some(place) = take_from_stock(stock, class)
            {
                (new[count], count) = (place, count + 1);
            }
        });
        for place in new[..count].iter().rev() {
            (self.first, self.length) = (self.first.wrapping_sub(1), self.length + 1);
            self.places[self.first % MAX_CACHED] = *place;
        }
        (count > 0).then_some(())
    }

    #[inline(never)]
    fn drain(&mut self, class: Class) {
        self.capacity = (CACHED_BYTES / class.slot_size).clamp(2, MAX_CACHED);
        Stock::with(|stock| (self.capacity / 2..self.length).for_each(|_| stock.put(self.pop())));
    }
}

impl ThreadCache {
    #[inline(always)]
    pub fn take(&mut self, class: Class) -> Option<Place> {
        let Some(ring) = self.rings.get_mut(class.number) else {
            return take_uncached(class);
        };
        if ring.length <= ring.capacity / 4 {
            ring.refill(class)?;
        }
        ring.places[ring.first.wrapping_add(2) % MAX_CACHED].prefetch();
        Some(ring.pop())
    }

    #[inline(always)]
    pub fn put(&mut self, place: Place) {
        let Some(ring) = self.rings.get_mut(place.class().number) else { return put_uncached(place) };
        if ring.length >= ring.capacity {
            ring.drain(place.class());
        }
        ring.places[ring.first.wrapping_add(ring.length) % MAX_CACHED] = place;
        ring.length += 1;
    }

    /// Counts the bytes of the user's blocks.
    #[inline(always)]
    pub fn count(&mut self, change: i64) {
        self.unadded += change;
        if change > 0 && IN_USE.load(Relaxed) + self.unadded > peak().load(Relaxed) as i64 {
            peak().store((IN_USE.load(Relaxed) + self.unadded) as u64, Relaxed);
        }
        if self.unadded.abs() > BATCH {
            IN_USE.fetch_add(core::mem::take(&mut self.unadded), Relaxed);
        }
    }
}
