//! Packs typed data with the library's own calls, wherever the data lies and however MPI was started.

use alloc::collections::BTreeSet;

use super::agent;
use crate::calls::{Flow, Kind};
use crate::invocation::Invocation;
use crate::library::{Library, function};
use crate::state::with_state;
use crate::system::Locked;

const NOT_SUPPORTED: usize = 95;
/// Any address but 0 would do.
const FALSE_BOTTOM: usize = 4096;

/// Those of the program. One that has only sessions has no MPI_COMM_SELF to pack for.
static COMMUNICATORS: Locked<BTreeSet<usize>> = Locked::new(BTreeSet::new());

/// Call it with `Freed` before a call, and with `Made` after its success.
pub fn note_communicators(call: &Invocation<'_>, flow: Flow) {
    let parameters = call.entry.call.parameters.iter().enumerate();
    for (index, _) in parameters.filter(|(_, it)| it.kind == Kind::Comm && it.flow == flow) {
        let handle = call.handle(index);
        let is_alive = flow == Flow::Made && handle != call.library.comm_null;
        COMMUNICATORS.with(|all| if is_alive { all.insert(handle) } else { all.remove(&handle) });
    }
}

/// Gives `work` the address, the count and the datatype to use, and a communicator.
fn with_arguments([address, items, datatype]: [usize; 3], work: impl FnOnce([usize; 4])) {
    let library = Library::get();
    let own = with_state(|state| state.has_world).then_some(library.comm_self);
    let Some(communicator) = own.or_else(|| COMMUNICATORS.with(|all| all.first().copied())) else {
        return agent::stop_recording(NOT_SUPPORTED);
    };
    if address != 0 {
        return work([address, items, datatype, communicator]);
    }
    // MPICH refuses to pack from MPI_BOTTOM.
    let (count, shift) = (items as i32, -(FALSE_BOTTOM as i64));
    let arguments = [1, &raw const count as usize, &raw const shift as usize, datatype];
    let mut shifted = function!("PMPI_Type_create_hindexed").make(&arguments);
    function!("PMPI_Type_commit").call(&[&raw mut shifted as usize]);
    work([FALSE_BOTTOM, 1, library.handle(shifted), communicator]);
    function!("PMPI_Type_free").call(&[&raw mut shifted as usize]);
}

/// `data` is an address, a count and a datatype.
pub fn pack(data: [usize; 3], packed: &mut [u8]) {
    with_arguments(data, |[address, items, datatype, communicator]| {
        let (bytes, mut position) = (packed.as_mut_ptr() as usize, 0i32);
        let position = &raw mut position as usize;
        function!("PMPI_Pack").call(&[address, items, datatype, bytes, packed.len(), position, communicator]);
    });
}

pub fn unpack(data: [usize; 3], packed: &[u8]) {
    with_arguments(data, |[address, items, datatype, communicator]| {
        let (bytes, mut position) = (packed.as_ptr() as usize, 0i32);
        let position = &raw mut position as usize;
        function!("PMPI_Unpack").call(&[bytes, packed.len(), position, address, items, datatype, communicator]);
    });
}
