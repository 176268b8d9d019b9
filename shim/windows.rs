//! One-sided synchronisation: fences, epochs between groups, and locks.

use crate::abi::Family;
use crate::calls::Kind;
use crate::calls::roles::{WindowAction, plain};
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{ANY, Operation, Rounds, doubt, kind, sources};
use crate::library::{Library, function};
use crate::members::Group;
use crate::state::{update, with_state};
use crate::table::mix;
use crate::{collectives, objects, system};

/// The standard lets MPI_Win_lock and MPI_Win_start return early, and wait at the end of the epoch. MPICH's older
/// device does so, and two of Open MPI's components.
pub fn opens_epochs_eagerly(library: &Library) -> bool {
    if library.calls_itself(&[b"ch4", b"Intel(R) MPI"]) {
        return true;
    }
    let is_lazy = |name: &[u8]| name.starts_with(b"mca_osc_pt2pt") || name.starts_with(b"mca_osc_portals");
    library.calls_itself(&[b"Open MPI"])
        && objects::find(|_, object| is_lazy(object.file_name())).is_none()
        && [c"mca_osc_pt2pt_component", c"mca_osc_portals4_component"].iter().all(|it| system::global(it).is_none())
}

pub fn record(call: &Invocation<'_>, action: WindowAction) -> i32 {
    let (handle, abi) = (call.handle_of(Kind::Window).unwrap_or(0), &call.library.abi);
    let asserts = |mode: i32| call.int_of(Kind::Assertion).is_some_and(|assertion| assertion & mode != 0);
    let (id, is_eager) = with_state(|state| {
        (state.id_of(handle), state.communicator_of(handle).is_some_and(|known| known.opens_epochs_eagerly != 0))
    });
    let operation = |kind, is_certain: bool| {
        let sources = if is_certain { sources::ALL_MISSING } else { sources::NONE };
        Operation { communicator: id, sources, is_active: 1, ..call.operation(kind) }
    };
    match action {
        WindowAction::Fence => {
            let kind = if asserts(abi.mode_no_precede) { kind::LOOSE } else { kind::AMONG_ALL };
            collectives::take_part(call, handle, &mut collectives::describe(call, plain(kind), handle))
        }
        WindowAction::Hint => {
            with_state(|state| state.communicator_of(handle).map(|known| known.has_hints = 1));
            collectives::take_part(call, handle, &mut collectives::describe(call, plain(kind::LOOSE), handle))
        }
        _ if id == 0 => call.forward_as_progress(),
        WindowAction::Post => {
            count_for_group(call, handle, id, |rounds| rounds.offered += 1);
            call.forward()
        }
        WindowAction::Start => {
            count_for_group(call, handle, id, |rounds| rounds.started += 1);
            call.forward_waiting(&[operation(kind::ACCESS_EPOCH, is_eager && !asserts(abi.mode_no_check))])
        }
        WindowAction::Complete => {
            update(|state| {
                state.communicators().get(id).map(|it| it.rounds().for_each(|it| it.completed = it.started))
            });
            call.forward_waiting(&[operation(kind::ACCESS_EPOCH, false)])
        }
        WindowAction::Wait => call.forward_waiting(&[operation(kind::EXPOSURE_EPOCH, true)]),
        WindowAction::Test => {
            let result = call.forward();
            match result == SUCCESS && call.output(1, 0) == 0 {
                true => with_state(|it| it.note_vain_poll(call, &[operation(kind::EXPOSURE_EPOCH, true)], false)),
                false => update(|_| ()),
            }
            result
        }
        WindowAction::Lock if asserts(abi.mode_no_check) => call.forward_as_progress(),
        WindowAction::Lock => {
            // Open MPI can be told to take the locks of MPI_Win_lock_all only as they are needed.
            let is_certain = is_eager && (abi.family == Family::Mpich || call.int_of(Kind::Target).is_some());
            lock(call, operation(kind::LOCK, is_certain))
        }
        WindowAction::Flush | WindowAction::Unlock => finish_accesses(call, id, action == WindowAction::Unlock),
    }
}

fn count_for_group(call: &Invocation<'_>, window: usize, id: u64, step: fn(&mut Rounds)) {
    let group = call.handle(0);
    let own = call.library.is_group(group).then(|| Group::of(function!("PMPI_Win_get_group"), window));
    let peers = own.and_then(|own| own.ranks_of(group));
    update(|state| match &peers {
        Some(peers) => peers.iter().for_each(|&peer| _ = state.rounds(id, peer, 0).map(step)),
        None => state.header.doubt = doubt::OUT_OF_MEMORY,
    });
}

/// A held lock is listed with the requests, under a key that is larger than any handle.
fn lock_key(id: u64, target: i32) -> u64 {
    mix(id, target as u64) | 1 << 63
}

fn lock(call: &Invocation<'_>, mut wanted: Operation) -> i32 {
    wanted.peer = call.int_of(Kind::Target).unwrap_or(ANY);
    wanted.tag = call.int_of(Kind::LockType).is_none_or(|mode| mode == call.library.abi.lock_shared).into();
    if wanted.peer == call.library.abi.proc_null {
        return call.forward();
    }
    let result = call.forward_waiting(&[wanted]);
    if result == SUCCESS {
        update(|state| {
            let mut held = Operation { kind: kind::HELD_LOCK, ..wanted };
            state.activate(&mut held);
            state.add_request(lock_key(held.communicator, held.peer), held);
        });
    }
    result
}

/// A library that locks lazily waits for the lock here.
fn finish_accesses(call: &Invocation<'_>, id: u64, unlocks: bool) -> i32 {
    let key = lock_key(id, call.int_of(Kind::Target).unwrap_or(ANY));
    let held = update(|state| if unlocks { state.requests().remove(key) } else { state.requests().get(key).copied() });
    let (name, site) = (call.name(), call.site as u64);
    match held.map(|held| Operation { kind: kind::LOCK, sources: sources::NONE, serial: 0, name, site, ..held }) {
        Some(needed) => call.forward_waiting(&[needed]),
        None => call.forward(),
    }
}
