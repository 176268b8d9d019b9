//! Measures each node's clock against rank 0's, before MPI_Init returns.

use super::{settings, stream};
use crate::kernel;
use crate::library::{Library, function};
use crate::system;

const ROUNDS: usize = 32;

/// Every rank must call it, whether or not its own tracing works. No message of the program's can be on its way yet.
pub fn align_clocks(library: &Library, rank: usize, size: usize) {
    let (world, byte, own) = (library.world, library.byte, settings::get().map_or(0, |settings| settings.clock));
    let Some(place) = system::map(size * 8) else { system::give_up(&[b"out of memory"]) };
    function!("PMPI_Allgather").call(&[&raw const own as usize, 8, byte, place as usize, 8, byte, world]);
    // SAFETY: the memory has a word for each rank.
    let clocks = unsafe { core::slice::from_raw_parts(place as *const u64, size) };
    // The first rank with each clock speaks for it.
    let is_speaker =
        |rank: usize| rank > 0 && clocks[rank] != clocks[rank - 1] && !clocks[..rank].contains(&clocks[rank]);
    let send = |time: u64, to| function!("PMPI_Send").call(&[&raw const time as usize, 8, byte, to, 0, world]);
    let receive = |from| {
        let mut time = 0u64;
        function!("PMPI_Recv").call(&[&raw mut time as usize, 8, byte, from, 0, world, library.abi.status_ignore]);
        time
    };
    let mut best = (u64::MAX, 0);
    for speaker in (1..size).filter(|&other| (rank == 0 || rank == other) && is_speaker(other)) {
        for _ in 0..ROUNDS {
            if rank == 0 {
                receive(speaker);
                send(kernel::now(), speaker);
            } else {
                let before = kernel::now();
                send(0, 0);
                let (theirs, trip) = (receive(0), kernel::now() - before);
                best = best.min((trip, theirs.wrapping_sub(before + trip / 2) as i64));
            }
        }
    }
    if clocks.iter().any(|&clock| clock != own) {
        function!("PMPI_Barrier").call(&[world]);
    }
    // SAFETY: it is not used again.
    unsafe { system::unmap(place, size * 8) };
    stream::with(|stream| (stream.header.offset, stream.header.has_called_init) = (best.1, 1));
}
