//! Finds the handles that MPI predefines, in the library that the program has.

use alloc::format;

use crate::abi::Family;
use crate::library::Library;
use crate::predefined::{MPICH_FIRST_OPERATION, MPICH_OPERATIONS, OPEN_MPI_SPELLINGS, STANDARD};
use crate::system;

/// `in_mpich` is its value there, and `prefix` what Open MPI puts before its name.
pub fn find(library: &Library, in_mpich: u64, prefix: &str, name: &str) -> Option<usize> {
    match library.abi.family {
        Family::Mpich => Some(in_mpich as usize),
        Family::Standard => STANDARD.iter().find(|it| it.1 == name).map(|it| it.0 as usize),
        Family::OpenMpi => {
            let name = OPEN_MPI_SPELLINGS.iter().find(|it| it.1 == name).map_or(name, |it| it.0);
            let variable = format!("ompi_mpi_{prefix}{}\0", name.to_ascii_lowercase());
            system::variable(core::ffi::CStr::from_bytes_with_nul(variable.as_bytes()).ok()?)
        }
    }
}

/// Each with its index in `MPICH_OPERATIONS`.
pub fn operations(library: &Library) -> impl Iterator<Item = (usize, u8)> {
    (0..).zip(MPICH_OPERATIONS).filter_map(|(index, name)| {
        Some((find(library, MPICH_FIRST_OPERATION + u64::from(index), "op_", name)?, index))
    })
}
