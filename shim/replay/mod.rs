//! The replayer: writes down what makes one run differ from another, or makes a run follow that.
//!
//! It takes part in a call twice. `around` stands in front of the recorder, and keeps the order of the calls. `perform`
//! stands between the recorder and the library, so that the recorder and the checker see the program's own arguments.

mod agent;
mod arguments;
mod blocks;
mod data;
mod departure;
mod elements;
mod fetches;
mod following;
mod inputs;
mod layout;
mod log;
mod outcomes;
mod packing;
mod recording;
mod sent;
mod sequence;
mod settings;
mod shuffling;
mod signature;
mod stand_ins;
mod threads;
mod traits;

use alloc::format;
use alloc::string::String;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use inputs::move_deadline;
pub use traits::Traits;

use self::departure::{CALLING_THREADS, SEEN};
use self::layout::{mode, option, seen};
use self::sequence::Peer;
use self::threads::{Inside, Logs};
use crate::calls::roles::{MessageShape, RequestAction, Requests, Way};
use crate::calls::{Flow, Kind, Role, Timing};
use crate::invocation::{Invocation, SUCCESS};
use crate::library::Library;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

static IS_WRAPPER: AtomicBool = AtomicBool::new(false);

fn own_logs() -> Option<&'static mut Logs> {
    settings::get().and_then(Logs::own)
}

extern "C" fn on_load() {
    inputs::start();
    let _inside = Inside::enter(usize::MAX);
    let Some(logs) = settings::read().and_then(|()| own_logs()) else { return };
    // A wrapper script has the rank's process id until it becomes the program.
    let is_wrapper = ![0, logs.settings.program].contains(&logs.calls.log.header().program);
    if logs.settings.mode == mode::FOLLOW && is_wrapper && !logs.settings.has(option::OF_OTHER_JOB) {
        IS_WRAPPER.store(true, Relaxed);
        settings::switch_off();
    }
}

extern "C" fn on_exit() {
    let here = 0u8;
    let is_early =
        |logs: &&mut Logs| !logs.settings.is_recording() && !logs.calls.is_at_end() && !departure::has_left();
    if let Some(_inside) = Inside::enter(&raw const here as usize)
        && let Some(logs) = own_logs().filter(is_early)
    {
        let expected = logs.calls.call(0, false).map_or("a call", traits::name_of);
        departure::report(None, None, [expected.into(), "the end of the program".into()]);
    }
}

fn peer_of(call: &Invocation<'_>, index: usize) -> Peer {
    let abi = &call.library.abi;
    match (call.int(index), call.entry.call.parameters[index].kind) {
        (rank, _) if rank == abi.proc_null => Peer::Nobody,
        (rank, Kind::Source) if rank == abi.any_source => Peer::Any,
        (rank, Kind::Root) if rank == abi.root => Peer::Root,
        (rank, _) => Peer::Rank(rank),
    }
}

/// `MPI_Send to rank 3`.
fn with_peer(call: &Invocation<'_>, index: usize, peer: Peer) -> String {
    let link = match call.entry.call.parameters[index].kind {
        Kind::Source => "from",
        Kind::Destination => "to",
        _ => "with root",
    };
    let peer = match peer {
        Peer::Nobody => "MPI_PROC_NULL".into(),
        Peer::Any => "MPI_ANY_SOURCE".into(),
        Peer::Root => "MPI_ROOT".into(),
        Peer::Rank(rank) => format!("rank {rank}"),
    };
    format!("{} {link} {peer}", call.entry.call.name())
}

/// The bits of `seen` that the call sets.
#[inline(always)]
fn features_of(call: &Invocation<'_>) -> u64 {
    match call.entry.role {
        Role::Message(MessageShape::SendAndReceive | MessageShape::SendAndReplace)
            if call.entry.timing != Timing::Blocking && call.is_wildcard() =>
        {
            seen::UNTOLD_SOURCE
        }
        Role::Message(_) if call.is_wildcard() => seen::CHOICE,
        Role::Request(RequestAction::Wait(Requests::Any | Requests::Several) | RequestAction::Cancel) => seen::CHOICE,
        _ if call.entry.traits.is_poll => seen::CHOICE,
        Role::Window(_) => seen::ONE_SIDED,
        Role::MakeCommunicator(Way::Spawn | Way::Connect) => seen::OTHER_JOB,
        _ => 0,
    }
}

impl Logs {
    /// Writes the call down, or checks that it is the one that was.
    #[inline(always)]
    fn step(&mut self, call: &Invocation<'_>) {
        let (traits, features) = (&call.entry.traits, features_of(call));
        if self.calls.steps == 0 {
            CALLING_THREADS.fetch_add(1, Relaxed);
        }
        if SEEN.load(Relaxed) & features != features {
            SEEN.fetch_or(features, Relaxed);
        }
        if self.settings.is_recording() {
            self.exchange_step(call, traits);
            return self.calls.commit_step(SEEN.load(Relaxed));
        }
        agent::count_call();
        if self.settings.has(option::SENT) {
            departure::count_site(call);
        }
        if departure::has_left() {
        } else if !self.calls.is_at_end() {
            self.exchange_step(call, traits);
            self.skip_unread_inputs();
        } else if self.number > 0 && self.calls.total == 0 {
            departure::leave(call, "no call from this thread".into(), call.entry.call.name().into());
        } else {
            departure::come_to_end();
        }
    }

    #[inline(always)]
    fn exchange_step(&mut self, call: &Invocation<'_>, traits: &Traits) {
        match self.calls.call(traits.symbol, traits.is_poll) {
            Some(symbol) if symbol == traits.symbol => {}
            Some(symbol) => {
                return departure::leave(call, traits::name_of(symbol).into(), call.entry.call.name().into());
            }
            None => return departure::leave_damaged(call),
        }
        for (side, index) in (0..).zip(traits.peers).filter_map(|(side, index)| Some((side, usize::from(index?)))) {
            let actual = peer_of(call, index);
            match self.calls.peer(side, actual) {
                Some(peer) if peer == actual => {}
                Some(peer) => {
                    return departure::leave(call, with_peer(call, index, peer), with_peer(call, index, actual));
                }
                None => return departure::leave_damaged(call),
            }
        }
    }
}

/// Takes part in each call that is not nested in a recorded one. `make` passes it to the recorder, and so to `perform`.
#[inline(always)]
pub fn around(call: &mut Invocation<'_>, stack: usize, make: impl FnOnce(&mut Invocation<'_>) -> i32) -> i32 {
    let (traits, starts_mpi) = (&call.entry.traits, matches!(call.entry.role, Role::Init | Role::StartSession));
    let Some(settings) = settings::get() else {
        if starts_mpi && IS_WRAPPER.load(Relaxed) {
            departure::leave(call, "the program that was recorded".into(), "one with another name".into());
        }
        return make(call);
    };
    let is_alone = settings.mode == mode::ALONE;
    if let Some(result) = is_alone.then(|| stand_ins::answer_place(call)).flatten() {
        return result;
    }
    let Some(_inside) = Inside::enter(stack) else { return make(call) };
    let has_data = is_alone || settings.has(option::DATA);
    let is_wanted = (traits.is_step || has_data && traits.needs_data) && (call.library.is_known || starts_mpi);
    let Some(logs) = (is_wanted && !agent::is_paused()).then(|| Logs::own(settings)).flatten() else {
        return make(call);
    };
    if traits.is_step {
        logs.step(call);
        call.is_step = true;
        if settings.has(option::SENT) && !starts_mpi {
            sent::before(logs, call);
        }
    }
    let packs = has_data || settings.has(option::SENT);
    if packs {
        packing::note_communicators(call, Flow::Freed);
    }
    let result = match has_data && traits.needs_data {
        true if is_alone => data::answer(logs, call),
        true => data::keep(logs, call, make),
        false => make(call),
    };
    agent::end_call();
    if result == SUCCESS && (starts_mpi || SEEN.load(Relaxed) & seen::ONE_SIDED != 0 || packs) {
        after_success(call, has_data);
    }
    result
}

#[inline(never)]
fn after_success(call: &Invocation<'_>, has_data: bool) -> Option<()> {
    let logs = own_logs()?;
    if has_data || logs.settings.has(option::SENT) {
        packing::note_communicators(call, Flow::Made);
    }
    match call.entry.role {
        Role::Init | Role::StartSession if !Library::get().is_known => agent::stop_recording(0),
        Role::Init if has_data => data::begin_world(logs, call),
        _ if call.entry.timing == Timing::Persistent && logs.settings.has(option::SENT) => sent::note_persistent(call),
        _ if logs.settings.mode == mode::ALONE || SEEN.load(Relaxed) & seen::ONE_SIDED == 0 => {}
        _ => fetches::follow(logs, call)?,
    }
    Some(())
}

/// Makes a step in the library.
#[inline(always)]
pub fn perform(call: &Invocation<'_>) -> i32 {
    match own_logs().filter(|_| call.library.is_known) {
        Some(logs) if logs.settings.is_recording() => recording::perform(logs, call),
        Some(logs) => following::perform(logs, call),
        None => call.call_library(),
    }
}

/// For a receive that has just been posted: the source that has taken the place of MPI_ANY_SOURCE.
pub fn take_forced_source(call: &Invocation<'_>) -> Option<i32> {
    call.is_step.then(own_logs)??.forced_source.take()
}
