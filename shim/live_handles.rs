//! Notes the call that made each handle that is still alive, for when the library runs out of them.

use core::cell::UnsafeCell;

use crate::calls::Flow;
use crate::invocation::Invocation;
use crate::layout::{LiveHandle, MAX_LIVE_HANDLES, Table};
use crate::system::{Mutex, pthread_mutex_lock, pthread_mutex_unlock};
use crate::table::{EMPTY, Map};

#[repr(C)]
struct Shared(UnsafeCell<Table>, UnsafeCell<Mutex>);

// SAFETY: it is reached only under its lock, since any thread may make an info object at any time.
unsafe impl Sync for Shared {}

#[unsafe(export_name = "hpd_recorder_live_handles")]
static LIVE: Shared = Shared(UnsafeCell::new(EMPTY), UnsafeCell::new([0; 8]));

fn with_handle(call: &Invocation<'_>, flow: Flow, work: impl FnOnce(Map<'_, LiveHandle>, u64)) {
    let index = call.entry.call.handle_with(flow).filter(|_| call.library.is_known);
    if let Some(handle @ 1..) = index.map(|index| call.handle(index)) {
        // SAFETY: see `Shared`; and this is the table's only use.
        unsafe {
            pthread_mutex_lock(LIVE.1.get());
            work(Map::of(&mut *LIVE.0.get()), handle as u64);
            pthread_mutex_unlock(LIVE.1.get());
        }
    }
}

/// Call it before the library frees the handle, since another thread may then get the same one.
pub fn note_freed(call: &Invocation<'_>) {
    with_handle(call, Flow::Freed, |table, handle| _ = table.remove(handle));
}

pub fn note_made(call: &Invocation<'_>) {
    with_handle(call, Flow::Made, |table, handle| {
        if let Some(slot) = table.get_or_add_within(handle, MAX_LIVE_HANDLES) {
            *slot = LiveHandle { name: call.name(), site: call.site as u64 };
        }
    });
}
