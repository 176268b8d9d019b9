//! The start and the end of MPI: in the world model, and in sessions.

use crate::calls::{Kind, Role};
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{WORLD, phase};
use crate::library::{Library, function};
use crate::members::Group;
use crate::state::{State, update, with_state};
use crate::tools::{ActiveTool, Tool};
use crate::{communicators, exports, spawn, system, traps};

/// With more threads than this before MPI starts, the new ones are not told from them.
const MAX_EARLIER_THREADS: usize = 512;

pub fn start(call: &Invocation<'_>) -> i32 {
    let is_session = matches!(call.entry.role, Role::StartSession);
    let before = with_state(|state| state.header.phase);
    if before == phase::UNKNOWN_LIBRARY {
        return call.forward();
    }
    if before == phase::UNSTARTED {
        // The program may have loaded the library since it started.
        exports::follow_libraries();
        update(|state| (state.header.phase, state.header.pid) = (phase::IN_INIT, system::getpid()));
    }
    let result = noting_new_threads(|| call.forward());
    match (result == SUCCESS).then(Library::recognise) {
        Some(Some(library)) if is_session => begin_session(library, library.handle_at(call.arguments[2], 0)),
        Some(Some(library)) => begin_world(library),
        Some(None) => update(|state| state.header.phase = phase::UNKNOWN_LIBRARY),
        None => update(|state| state.header.phase = before),
    }
    traps::hpd_recorder_plugins_settled();
    result
}

/// An agent that attaches later has not seen the library start its threads.
fn noting_new_threads(start: impl FnOnce() -> i32) -> i32 {
    let (mut earlier, mut count) = ([0; MAX_EARLIER_THREADS], 0);
    system::each_thread(|thread| {
        earlier.get_mut(count).into_iter().for_each(|place| *place = thread);
        count += 1;
    });
    let result = start();
    system::each_thread(|thread| {
        if earlier.get(..count).is_some_and(|earlier| !earlier.contains(&thread)) {
            with_state(|state| state.header.init_threads.iter_mut().find(|it| **it == 0).map(|place| *place = thread));
        }
    });
    result
}

impl State {
    fn begin_work(&mut self, library: &Library, [rank, size]: [i32; 2], is_threaded: bool) {
        self.add_communicator(library.world, WORLD, (rank as u32, size as u32));
        (self.header.rank, self.header.size, self.header.phase) = (rank, size, phase::WORKING);
        self.header.is_threaded |= u8::from(is_threaded);
    }
}

fn begin_world(library: &Library) {
    let [rank, size] = [function!("PMPI_Comm_rank"), function!("PMPI_Comm_size")].map(|it| it.ask(library.world));
    let (mut level, mut key) = (0, 0);
    function!("PMPI_Query_thread").call(&[&raw mut level as usize]);
    // MPI_Finalize deletes these attributes last to first, so ours tells when the program's own callbacks are done.
    // MPICH deletes those of the world after those of MPI_COMM_SELF. Open MPI first waits for all ranks.
    let is_mpich = library.is_mpich() || library.calls_itself(&[b"MPICH", b"Intel(R) MPI"]);
    let holder = if is_mpich { library.world } else { library.comm_self };
    let (copy, delete) = (copy_nothing as *const () as usize, on_finalizing as *const () as usize);
    function!("PMPI_Comm_create_keyval").call(&[copy, delete, &raw mut key as usize, 0]);
    function!("PMPI_Comm_set_attr").call(&[holder, key as usize, 0]);
    with_state(|state| state.has_world = true);
    communicators::add_self(library, rank);
    spawn::add_parents(library);
    ActiveTool::on_world(library, rank as usize, size as usize);
    update(|state| state.begin_work(library, [rank, size], level == library.abi.thread_multiple));
}

/// Each session has a thread level of its own, so any thread is taken to be allowed in.
fn begin_session(library: &Library, session: usize) {
    update(|state| {
        state.sessions.iter_mut().find(|place| **place == 0).into_iter().for_each(|place| *place = session);
        (state.session_count, state.header.uses_sessions) = (state.session_count + 1, 1);
    });
    if let Some(world) = Group::world(library) {
        let place = [function!("PMPI_Group_rank"), function!("PMPI_Group_size")].map(|it| it.ask(world.0));
        update(|state| state.begin_work(library, place, true));
    }
}

extern "C" fn copy_nothing(_: usize, _: i32, _: usize, _: usize, _: usize, is_copied: &mut i32) -> i32 {
    *is_copied = 0;
    SUCCESS
}

extern "C" fn on_finalizing() -> i32 {
    let is_last = update(|state| {
        state.has_world = false;
        if state.session_count == 0 {
            state.header.phase = phase::IN_FINALIZE;
            state.list_unwaited();
        }
        state.session_count == 0
    });
    if is_last {
        traps::hpd_recorder_finalizing();
    }
    ActiveTool::on_finalizing();
    SUCCESS
}

pub fn finalize(call: &Invocation<'_>) -> i32 {
    let result = call.forward();
    update(State::end_if_unused);
    traps::hpd_recorder_plugins_settled();
    result
}

/// Libraries may wait for all ranks when the last session ends, as they do in MPI_Finalize.
pub fn end_session(call: &Invocation<'_>) -> i32 {
    let session = call.handle_of(Kind::Session).unwrap_or(0);
    let is_last = update(|state| {
        state.sessions.iter_mut().filter(|place| **place == session).for_each(|place| *place = 0);
        state.session_count = state.session_count.saturating_sub(1);
        let is_last = state.session_count == 0 && !state.has_world;
        if is_last {
            state.header.phase = phase::IN_FINALIZE;
        }
        is_last
    });
    if is_last {
        traps::hpd_recorder_finalizing();
    }
    finalize(call)
}

impl State {
    fn end_if_unused(&mut self) {
        if self.session_count == 0 && !self.has_world {
            self.header.phase = phase::FINALIZED;
        }
    }
}
