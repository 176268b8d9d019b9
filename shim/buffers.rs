//! Buffered sends, which a flush or a detach of their buffer waits for.

use crate::calls::Kind;
use crate::calls::roles::BufferAction;
use crate::invocation::Invocation;
use crate::layout::{Operation, counts_key, kind, sources};
use crate::state::{State, with_state};
use crate::system;
use crate::table::mix;

/// Libraries send a smaller message at once.
const LEAST_HELD: u64 = 256;
/// They may send a smaller one at once, so it does not take the place of a larger one of its kind.
const USUALLY_HELD: u64 = 64 << 10;
/// A send of a further kind is not waited for.
const MAX_KINDS: u32 = 1024;

fn key(send: &Operation) -> u64 {
    mix(send.communicator, counts_key(true, send.peer as u32, send.tag as u32))
}

impl State {
    /// From its buffer the message goes as a standard send.
    pub fn note_buffered(&mut self, send: &Operation, is_by_rendezvous: bool) {
        if send.kind == kind::BUFFERED_SEND
            && send.bytes >= LEAST_HELD
            && let Some(slot) = self.buffered().get_or_add_within(key(send), MAX_KINDS)
            && send.bytes >= slot.bytes.min(USUALLY_HELD)
        {
            let sources = if is_by_rendezvous { sources::RECEIVER } else { sources::NONE };
            *slot = Operation { kind: kind::SEND, sources, ..*send };
        }
    }

    /// Moves to `place` the sends in the buffer of this communicator, or with `None` in that of the process.
    fn take_buffered<'a>(&mut self, owner: Option<u64>, place: &'a mut [Operation]) -> &'a [Operation] {
        let (mut all, mut count) = (0, 0);
        self.buffered().for_each(|send| {
            place.get_mut(all).into_iter().for_each(|slot| *slot = *send);
            all += 1;
        });
        for index in 0..all.min(place.len()) {
            let send = place[index];
            let has_own = self.communicators().get(send.communicator).is_some_and(|it| it.has_buffer != 0);
            if owner == has_own.then_some(send.communicator) {
                self.buffered().remove(key(&send));
                (place[count], count) = (send, count + 1);
            }
        }
        &place[..count]
    }
}

pub fn record(call: &Invocation<'_>, action: BufferAction) -> i32 {
    let communicator = call.handle_of(Kind::Comm);
    let (owner, room) = with_state(|state| {
        state.has_session_buffer |= call.handle_of(Kind::Session).is_some();
        if let Some(owner) = communicator.and_then(|handle| state.communicator_of(handle)) {
            owner.has_buffer = 1;
        }
        let is_known = !state.has_session_buffer && !matches!(action, BufferAction::Attach);
        (communicator.map(|handle| state.id_of(handle)), if is_known { state.buffered().len() as usize } else { 0 })
    });
    let space = system::calloc(room.max(1), size_of::<Operation>());
    if space.is_null() {
        return call.forward();
    }
    // SAFETY: zeros are operations, and the memory is freed only after its last use.
    unsafe {
        let place = core::slice::from_raw_parts_mut(space.cast(), room);
        let result = call.forward_waiting(with_state(|state| state.take_buffered(owner, place)));
        system::free(space);
        if let (BufferAction::Detach, Some(handle)) = (action, communicator) {
            with_state(|state| state.communicator_of(handle).map(|owner| owner.has_buffer = 0));
        }
        result
    }
}
