//! Calls on a file. A failure is everyday business for these, and costs only the record of that file.

use crate::calls::roles::{FileAction, plain};
use crate::calls::{Kind, Role, Timing};
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::kind;
use crate::state::update;
use crate::{collectives, requests};

#[cold]
pub fn is_about_file(call: &Invocation<'_>) -> bool {
    matches!(call.entry.role, Role::File(_)) || call.entry.call.first(Kind::File).is_some()
}

pub fn record(call: &Invocation<'_>, action: FileAction) -> i32 {
    match (action, call.entry.timing) {
        (FileAction::Alone, Timing::Blocking) => call.forward_as_progress(),
        (FileAction::Alone, _) => {
            let mut transfer = call.operation(kind::LOCAL);
            update(|state| state.activate(&mut transfer));
            requests::make(call, transfer)
        }
        // Whether members wait for each other depends on the file system and on hints.
        (FileAction::Together, _) => {
            let handle = call.handle(0);
            let mut operation = collectives::describe(call, plain(kind::LOOSE), handle);
            let result = collectives::take_part(call, handle, &mut operation);
            if result != SUCCESS {
                // It may have left before it met the others, so its count no longer says where it is.
                update(|state| state.forget(handle));
            }
            result
        }
    }
}
