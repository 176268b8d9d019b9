//! Tells the user's own libraries from MPI's and the system's, by their names. hpd and the heap checker share it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(any(heap, recorder)), derive(serde::Serialize, serde::Deserialize))]
pub enum Origin {
    User,
    Mpi,
    System,
}

const MPI_LIBRARIES: &[&str] = &[
    "libmpi",
    "libmpich",
    "libmpichcxx",
    "libmpichfort",
    "libmpicxx",
    "libmpifort",
    "libopen-pal",
    "libopen-rte",
    "libpmi",
    "libpmi2",
    "libpmix",
    "libprrte",
    "libucp",
    "libucs",
    "libuct",
    "libucm",
    "libucc",
    "libfabric",
    "libpsm2",
    "libhwloc",
];
/// Not `libmpi_` alone, which users' own libraries start with too.
#[rustfmt::skip]
const MPI_PREFIXES: &[&str] = &[
    "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpi_java", "libmpi_ilp64", "libmpi_ibm", "libmpi_gtl",
    "libmpifort_", "libmpichf90_", "libmpichcxx_", "mca_", "libmca_", "libuct_", "libucs_", "libucm_",
];
/// Other names of MPICH's own file: Cray has one for each compiler, and the last is that of MPI 5's standard ABI.
#[rustfmt::skip]
pub const MPICH_PREFIXES: &[&str] = &[
    "libmpi_gnu", "libmpi_cray", "libmpi_intel", "libmpi_nvidia", "libmpi_amd", "libmpi_aocc",
    "libmpich_gnu", "libmpich_cray", "libmpich_intel", "libmpich_pgi", "libmpi_abi",
];
pub const RECORDER_PREFIX: &str = "libhpd_recorder";
pub const HEAP_CHECKER_PREFIX: &str = "libhpd_heap";
pub const BLOCK_SIZES_PREFIX: &str = "libhpd_blocks";
const RUN_TIME_LIBRARIES: &[&str] = &[
    "libc",
    "libm",
    "libmvec",
    "libdl",
    "librt",
    "libpthread",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libgcc_s",
    "libgfortran",
    "libquadmath",
    "libgomp",
    "libomp",
    "libiomp5",
    "libasan",
    "libtsan",
    "libubsan",
    "liblsan",
    "libunwind",
    "libatomic",
    "ld",
];
/// The processor's name follows it.
const LOADER_PREFIX: &str = "ld-linux";
/// What an MPI from conda or Spack brings with it, outside the system's directories and often with debug information.
const SUPPORT_PREFIXES: &[&str] = &["libevent_", "libibverbs", "librdmacm", "libefa", "libnl-", "libnuma", "libxpmem"];
const SYSTEM_DIRECTORIES: &[&str] = &["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"];

/// `libmpi` for `/usr/lib/libmpi.so.40.30.4`, and for a file of that name that is only in memory.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default().trim_start_matches("memfd:");
    let stem = name.split_once(".so").map_or(name, |(stem, _)| stem);
    // Before 2.34, glibc's files are named as `libm-2.28.so` is.
    stem.split_once("-2.").map_or(stem, |(bare, _)| bare)
}

impl Origin {
    pub fn of_path(path: &str) -> Self {
        let stem = stem(path);
        let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| stem.starts_with(prefix));
        if MPI_LIBRARIES.contains(&stem)
            || [MPI_PREFIXES, MPICH_PREFIXES, &[RECORDER_PREFIX]].into_iter().any(starts_with_any)
        {
            Self::Mpi
        } else if RUN_TIME_LIBRARIES.contains(&stem)
            || starts_with_any(SUPPORT_PREFIXES)
            || starts_with_any(&[LOADER_PREFIX, HEAP_CHECKER_PREFIX, BLOCK_SIZES_PREFIX])
            || SYSTEM_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
        {
            Self::System
        } else {
            Self::User
        }
    }
}
