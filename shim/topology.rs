//! A rank's neighbours in a communicator's topology, in the order of a neighbourhood collective's buffers.

use crate::abi::UNDEFINED;
use crate::library::{Library, function};
use crate::state::with_state;
use crate::system::Numbers;

/// Those that it receives from, and those that it sends to. MPI_PROC_NULL may be among them.
pub fn neighbours(library: &Library, handle: usize) -> Option<[Numbers; 2]> {
    let (topology, mut counts) = (function!("PMPI_Topo_test").ask(handle), [0i32; 3]);
    let [first, second, third] = counts.each_mut().map(|count| core::ptr::from_mut(count) as usize);
    let lists = |lengths: [i32; 2]| Some([Numbers::zeros(lengths[0] as usize)?, Numbers::zeros(lengths[1] as usize)?]);
    let place = |list: &mut [i32]| list.as_mut_ptr() as usize;
    if topology == library.abi.distributed_graph {
        function!("PMPI_Dist_graph_neighbors_count").call(&[handle, first, second, third]);
        let ([mut from, mut to], mut weights) = (lists([counts[0], counts[1]])?, lists([counts[0], counts[1]])?);
        let [from_weights, to_weights] = weights.each_mut().map(|list| place(list));
        let arguments = [handle, from.len(), place(&mut from), from_weights, to.len(), place(&mut to), to_weights];
        function!("PMPI_Dist_graph_neighbors").call(&arguments);
        return Some([from, to]);
    }
    let [from, mut to] = if topology == library.abi.cartesian {
        let mut both = lists([2 * function!("PMPI_Cartdim_get").ask(handle); 2])?;
        for (dimension, pair) in both[0].chunks_mut(2).enumerate() {
            function!("PMPI_Cart_shift").call(&[handle, dimension, 1, place(pair), place(pair) + 4]);
        }
        both
    } else if topology != UNDEFINED {
        let rank = function!("PMPI_Comm_rank").ask(handle) as usize;
        function!("PMPI_Graph_neighbors_count").call(&[handle, rank, first]);
        let mut both = lists([counts[0]; 2])?;
        function!("PMPI_Graph_neighbors").call(&[handle, rank, both[0].len(), place(&mut both[0])]);
        both
    } else {
        return None;
    };
    to.copy_from_slice(&from);
    Some([from, to])
}

/// Those that it receives from, which stay in the record for as long as the communicator does.
pub fn sources(library: &Library, handle: usize) -> &'static [i32] {
    let kept = || with_state(|state| state.communicator_of(handle).map(|it| (it.neighbours, it.neighbour_count)));
    if kept().is_some_and(|(address, _)| address == 0)
        && let Some([from, _]) = neighbours(library, handle)
    {
        with_state(|state| {
            let known = state.communicator_of(handle)?;
            (known.neighbour_count, known.neighbours) = (from.len() as u32, from.into_address());
            Some(())
        });
    }
    match kept() {
        // SAFETY: the list is freed only with the communicator, which the caller is using.
        Some((address @ 1.., count)) => unsafe { core::slice::from_raw_parts(address as _, count as usize) },
        _ => &[],
    }
}
