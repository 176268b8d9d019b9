//! Notices when an atomic access to a window gets another value than it did, since their order is not recorded.

use alloc::format;
use alloc::vec::Vec;

use super::departure;
use super::threads::Logs;
use crate::calls::roles::WindowAction;
use crate::calls::{Kind, Role};
use crate::invocation::Invocation;
use crate::system::Locked;
use crate::table::{digest, mix};

/// Further ones in an epoch are not checked.
const MAX_PENDING: usize = 1024;

struct Fetch {
    thread: u64,
    window: usize,
    target: i32,
    address: usize,
    size: usize,
}

static PENDING: Locked<Vec<Fetch>> = Locked::new(Vec::new());

/// Call it after each call that has succeeded on a window.
pub fn follow(logs: &mut Logs, call: &Invocation<'_>) -> Option<()> {
    let (window, target, thread) = (call.handle_of(Kind::Window)?, call.int_of(Kind::Target), logs.number);
    if call.entry.traits.is_atomic_fetch && target != Some(call.library.abi.proc_null) {
        let address = call.arguments[call.entry.call.first(Kind::ReceiveBuffer)?];
        let size = call.library.bytes(1, call.handle_of(Kind::Datatype)?).min(8) as usize;
        let fetch = Fetch { thread, window, target: target?, address, size };
        return PENDING.with(|all| (all.len() < MAX_PENDING).then(|| all.push(fetch)));
    }
    let Role::Window(WindowAction::Flush | WindowAction::Unlock | WindowAction::Fence | WindowAction::Complete) =
        call.entry.role
    else {
        return None;
    };
    let is_done =
        |it: &mut Fetch| (it.thread, it.window) == (thread, window) && target.is_none_or(|own| own == it.target);
    // SAFETY: MPI has just written each value.
    let value = |it: Fetch| digest(unsafe { core::slice::from_raw_parts(it.address as *const u8, it.size) });
    let fetched = PENDING.with(|all| all.extract_if(.., is_done).map(value).reduce(mix))? >> 43;
    if logs.settings.is_recording() {
        logs.calls.put_outcome(fetched);
        logs.calls.log.commit();
    } else if !departure::has_left() && logs.calls.take_outcome().is_some_and(|recorded| recorded != fetched) {
        let name = call.entry.call.name();
        departure::leave(call, format!("{name} to fetch what it did then"), "another value".into());
    }
    Some(())
}
