//! Keeps the pages of freed blocks protected for a while, so that a late access faults.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::arch::page_size;
use crate::layout::{flag, state};
use crate::spans::{Place, Stock};
use crate::system::Shared;

const MAX_LENGTH: usize = 2048;
/// A slot up to this size keeps its contents, so that the program can go on after a late read as it would without hpd.
const MAX_KEPT_SLOT: usize = 256 << 10;
/// Those slots may have the more of these.
const KEPT_BYTES: usize = 4 << 20;
const KEPT_PAGES: usize = 256;
/// The others cost only addresses.
const EMPTIED_BYTES: usize = 1 << 30;

struct Queue {
    places: [Place; MAX_LENGTH],
    first: usize,
    length: usize,
    bytes: usize,
    most_places: usize,
    most_bytes: usize,
}

/// Those that keep their contents, and the others. They are used under the lock.
static QUEUES: Shared<[Queue; 2]> = Shared::zeroed();

fn queues(_: &mut Stock) -> &'static mut [Queue; 2] {
    // SAFETY: the stock is had only under the lock.
    unsafe { &mut *QUEUES.get() }
}

/// Each protected slot may cost two mappings, so together they get an eighth of those.
pub fn start(stock: &mut Stock, most_mappings: usize, is_address_space_limited: bool) {
    let kept = KEPT_BYTES.max(KEPT_PAGES * page_size());
    let emptied = if is_address_space_limited { kept } else { EMPTIED_BYTES };
    for (queue, most_bytes) in queues(stock).iter_mut().zip([kept, emptied]) {
        (queue.most_places, queue.most_bytes) = (MAX_LENGTH.min(most_mappings / 32), most_bytes);
    }
}

impl Queue {
    fn let_one_go(&mut self, stock: &mut Stock) {
        let place = self.places[self.first];
        (self.first, self.length) = ((self.first + 1) % MAX_LENGTH, self.length - 1);
        self.bytes -= place.pages().size;
        // A slot that cannot be opened again is never used.
        if place.pages().protect(false) {
            place.record().state = state::FREED;
            if place.record().flags & flag::IS_DIRTY != 0 {
                // SAFETY: the slot is no thread's. The next block there may not cover the marks with its own.
                unsafe { (place.pages().start as *mut u8).write_bytes(0, place.pages().size) };
            }
            stock.count_as_taken(place, true);
            stock.put(place);
        }
    }
}

/// Takes a freed slot with pages of its own. Returns false if they cannot be protected.
pub fn admit(place: Place) -> bool {
    let (is_emptied, pages) = (place.class().slot_size > MAX_KEPT_SLOT, place.pages());
    if is_emptied {
        place.drop_contents();
    }
    Stock::with(|stock| {
        let queue = &mut queues(stock)[usize::from(is_emptied)];
        // One block alone may be larger than the limit, unless addresses are scarce.
        if queue.most_places == 0 || pages.size > queue.most_bytes && queue.most_bytes < EMPTIED_BYTES {
            return false;
        }
        while queue.length == queue.most_places || queue.length > 0 && queue.bytes + pages.size > queue.most_bytes {
            queue.let_one_go(stock);
        }
        place.record().state = state::QUARANTINED;
        compiler_fence(SeqCst);
        if !pages.protect(true) {
            place.record().state = state::FREED;
            return false;
        }
        queue.places[(queue.first + queue.length) % MAX_LENGTH] = place;
        (queue.length, queue.bytes) = (queue.length + 1, queue.bytes + pages.size);
        stock.count_as_taken(place, false);
        true
    })
}

/// For when the kernel has no more memory or mappings to give.
pub fn empty(stock: &mut Stock) {
    for queue in queues(stock) {
        while queue.length > 0 {
            queue.let_one_go(stock);
        }
    }
}
