//! MPI_Init and MPI_Finalize.

use crate::abi::THREAD_MULTIPLE;
use crate::invocation::SUCCESS;
use crate::layout::{WORLD, phase};
use crate::library::{Function, Library, function};
use crate::state::{update, with_state};
use crate::{arch, communicators, exports, system};

pub fn init(next: &Function, arguments: &[usize]) -> i32 {
    if with_state(|state| state.header.phase) != phase::UNSTARTED {
        return next.call(arguments);
    }
    // The program may have loaded the library since it started.
    exports::follow_libraries();
    update(|state| {
        let header = &mut state.header;
        (header.phase, header.pid, header.call_offset) = (phase::IN_INIT, system::getpid(), arch::call_offset());
    });
    let result = next.call(arguments);
    match (result == SUCCESS).then(Library::recognise).flatten() {
        Some(library) => begin(library),
        None => update(|state| state.header.phase = phase::UNKNOWN_LIBRARY),
    }
    result
}

fn begin(library: &Library) {
    let [rank, size] = [function!("PMPI_Comm_rank"), function!("PMPI_Comm_size")].map(|it| it.ask(library.world));
    let (mut level, mut key) = (0, 0);
    function!("PMPI_Query_thread").call(&[&raw mut level as usize]);
    // MPI_Finalize deletes these attributes last to first, so ours tells when the program's own callbacks are done.
    // MPICH deletes those of the world after those of MPI_COMM_SELF. Open MPI first waits for all ranks.
    let holder = if library.is_mpich() { library.world } else { library.comm_self };
    let (copy, delete) = (copy_nothing as *const () as usize, on_finalizing as *const () as usize);
    function!("PMPI_Comm_create_keyval").call(&[copy, delete, &raw mut key as usize, 0]);
    function!("PMPI_Comm_set_attr").call(&[holder, key as usize, 0]);
    communicators::add_self(library, rank);
    tracing!(crate::trace::align_clocks(library, rank as usize, size as usize));
    update(|state| {
        state.add_communicator(library.world, WORLD, size as u32);
        let header = &mut state.header;
        (header.rank, header.size, header.phase) = (rank, size, phase::WORKING);
        header.is_threaded = (level == THREAD_MULTIPLE).into();
    });
}

extern "C" fn copy_nothing(_: usize, _: i32, _: usize, _: usize, _: usize, is_copied: &mut i32) -> i32 {
    *is_copied = 0;
    SUCCESS
}

extern "C" fn on_finalizing() -> i32 {
    update(|state| {
        state.header.phase = phase::IN_FINALIZE;
        state.list_unwaited();
    });
    arch::hpd_recorder_finalizing();
    SUCCESS
}

pub fn finalize(next: &Function) -> i32 {
    let result = next.call(&[]);
    update(|state| state.header.phase = phase::FINALIZED);
    result
}
