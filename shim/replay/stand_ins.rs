//! The handles that a rank gets when it is alone. Each is a real one of the library's, with only this process in it.

use alloc::collections::BTreeMap;

use super::outcomes::empty_request;
use crate::calls::{Kind, Role};
use crate::invocation::{Invocation, SUCCESS};
use crate::library::{Library, function};
use crate::state::with_state;
use crate::system::Locked;

/// The rank that the process had in each communicator, and that one's size.
static PLACES: Locked<BTreeMap<usize, [i32; 2]>> = Locked::new(BTreeMap::new());

pub fn note_place(communicator: usize, place: [i32; 2]) {
    PLACES.with(|places| places.insert(communicator, place));
}

/// Answers MPI_Comm_rank and MPI_Comm_size, which a rebuilt program may call more often.
pub fn answer_place(call: &Invocation<'_>) -> Option<i32> {
    let side = ["MPI_Comm_rank", "MPI_Comm_size"].iter().position(|name| *name == call.entry.call.name())?;
    call.set_output(1, 0, PLACES.with(|places| places.get(&call.handle(0)).copied())?[side]);
    Some(SUCCESS)
}

/// Why the recording cannot stand in for the other ranks from this call on.
pub fn obstacle(call: &Invocation<'_>) -> Option<&'static str> {
    let has_others = || PLACES.with(|places| Some(places.get(&call.handle_of(Kind::Comm)?)?[1] > 1)) == Some(true);
    match call.entry.call.name() {
        _ if !with_state(|state| state.has_world) => Some("before any MPI_Init"),
        "MPI_Win_allocate_shared" | "MPI_Win_create_dynamic" if has_others() => {
            Some("whose memory other ranks change unrecorded")
        }
        _ => None,
    }
}

/// The predefined handles that a call may give in place of a new one.
pub fn constants(library: &Library, kind: Kind) -> [Option<usize>; 2] {
    match kind {
        Kind::Comm => [Some(library.comm_null), None],
        Kind::Group => [Some(library.group_null), Some(library.group_empty)],
        Kind::Message => [Some(library.message_null), None],
        Kind::Window => [Some(library.window_null), None],
        Kind::File => [Some(library.file_null), None],
        _ => [None, None],
    }
}

/// Makes the handle that the call gives through the argument at `index`. `None` if the library cannot.
pub fn make(call: &Invocation<'_>, index: usize) -> Option<()> {
    let (library, place) = (call.library, call.arguments[index]);
    let (own, abi) = (library.comm_self, &library.abi);
    let result = match call.entry.call.parameters[index].kind {
        // A copy runs the callbacks of the program's attributes.
        Kind::Comm if call.entry.call.has_in_name("dup") => function!("PMPI_Comm_dup").call(&[call.handle(0), place]),
        Kind::Comm => function!("PMPI_Comm_split").call(&[own, 0, 0, place]),
        Kind::Group => function!("PMPI_Comm_group").call(&[own, place]),
        Kind::Window => call.with_argument(call.entry.call.first(Kind::Comm)?, own).call_library(),
        Kind::File => {
            let (name, read_only) = (c"/dev/null".as_ptr() as usize, abi.file_modes[0] as usize);
            function!("PMPI_File_open").call(&[own, name, read_only, library.info_null, place])
        }
        // MPICH 4.0 crashes on a matched message from the rank itself. Its bindings never look inside the handle.
        Kind::Message if library.is_mpich() => {
            library.set_handle_at(place, 0, library.message_null + 1);
            SUCCESS
        }
        Kind::Message => {
            let mut request = function!("PMPI_Isend").make(&[0, 0, library.byte, 0, 0, own]);
            function!("PMPI_Request_free").call(&[&raw mut request as usize]);
            function!("PMPI_Mprobe").call(&[0, 0, own, place, abi.status_ignore])
        }
        Kind::Request => {
            let request = empty_request(library);
            library.set_handle_at(place, 0, request);
            function!("PMPI_Grequest_complete").call(&[request])
        }
        _ => SUCCESS,
    };
    (result == SUCCESS).then_some(())
}

/// Frees the handle at `index`.
pub fn free(call: &Invocation<'_>, index: usize) {
    let (library, place) = (call.library, call.arguments[index]);
    match call.entry.call.parameters[index].kind {
        Kind::Message if library.is_mpich() => library.set_handle_at(place, 0, library.message_null),
        Kind::Message => _ = function!("PMPI_Mrecv").call(&[0, 0, library.byte, place, library.abi.status_ignore]),
        Kind::Comm if matches!(call.entry.role, Role::Close(_)) => _ = function!("PMPI_Comm_free").call(&[place]),
        _ => _ = call.call_library(),
    }
}
