//! Where the two families of MPI library differ. A test compares these with their headers.

#[derive(Clone, Copy)]
pub struct Abi {
    pub handle_size: usize,
    pub any_source: i32,
    pub proc_null: i32,
    pub status_size: usize,
    /// The tag follows the source.
    pub source_offset: usize,
    pub status_ignore: usize,
    pub in_place: usize,
    pub root: i32,
    pub cartesian: i32,
    pub order_c: i32,
}

pub const ANY_TAG: i32 = -1;
pub const UNDEFINED: i32 = -32766;
pub const THREAD_MULTIPLE: i32 = 3;

pub const MPICH: Abi = Abi {
    handle_size: 4,
    any_source: -2,
    proc_null: -1,
    status_size: 20,
    source_offset: 8,
    status_ignore: 1,
    in_place: usize::MAX,
    root: -3,
    cartesian: 2,
    order_c: 56,
};

pub const OPEN_MPI: Abi = Abi {
    handle_size: 8,
    any_source: -1,
    proc_null: -2,
    status_size: 24,
    source_offset: 0,
    status_ignore: 0,
    in_place: 1,
    root: -4,
    cartesian: 1,
    order_c: 0,
};

/// The handles that the recorder needs: MPICH's value, and the variable whose address is Open MPI's.
pub const HANDLES: [(usize, &core::ffi::CStr); 6] = [
    (0x4400_0000, c"ompi_mpi_comm_world"),
    (0x4400_0001, c"ompi_mpi_comm_self"),
    (0x0400_0000, c"ompi_mpi_comm_null"),
    (0x0c00_0000, c"ompi_mpi_datatype_null"),
    (0x2c00_0000, c"ompi_request_null"),
    (0x4c00_010d, c"ompi_mpi_byte"),
];
