//! For `hpd compare`: a call's arguments, other than its data and peers, as text that is the same under every MPI.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::calls::{Kind, Role};
use crate::invocation::Invocation;
use crate::library::{Library, function};
use crate::named_handles;
use crate::predefined::MPICH_OPERATIONS;
use crate::system::Locked;

/// A displacement may then be an address, which differs between runs.
static HAS_DYNAMIC_WINDOW: AtomicBool = AtomicBool::new(false);

fn operation_name(library: &Library, handle: usize) -> String {
    static KNOWN: Locked<BTreeMap<usize, u8>> = Locked::new(BTreeMap::new());
    if KNOWN.with(|known| known.is_empty()) {
        let all = named_handles::operations(library).collect();
        KNOWN.with(|known| *known = all);
    }
    let index = KNOWN.with(|known| known.get(&handle).copied());
    index.map_or("an operation of the program's".into(), |it| format!("MPI_{}", MPICH_OPERATIONS[usize::from(it)]))
}

/// `MPI_SUM, a communicator of 4`.
pub fn describe(call: &Invocation<'_>) -> String {
    let row = call.entry.call;
    HAS_DYNAMIC_WINDOW.fetch_or(matches!(call.entry.role, Role::Open) && row.has_in_name("dynamic"), Relaxed);
    let [key, displacement] = ["key", "target_disp"].map(|name| row.index_of(name));
    let part = |index: usize| {
        let named = |name: &str| Some(format!("{name} {}", call.number(index)));
        match row.parameters[index].kind {
            Kind::Op => Some(operation_name(call.library, call.handle(index))),
            // A second one may mean nothing in this rank.
            Kind::Comm if row.first(Kind::Comm) == Some(index) && call.handle(index) != call.library.comm_null => {
                Some(format!("a communicator of {}", function!("PMPI_Comm_size").ask(call.handle(index))))
            }
            Kind::Tag => named("tag"),
            Kind::Color => named("color"),
            Kind::Offset => named("offset"),
            Kind::Target if call.int(index) != call.library.abi.proc_null => named("target"),
            Kind::Int if key == Some(index) => named("key"),
            _ if displacement == Some(index) && !HAS_DYNAMIC_WINDOW.load(Relaxed) => named("displacement"),
            _ => None,
        }
    };
    let by_value = (0..row.parameters.len()).filter(|&index| !row.parameters[index].is_pointer());
    by_value.filter_map(part).collect::<Vec<_>>().join(", ")
}
