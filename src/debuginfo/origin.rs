//! Tells the user's own code from the MPI library's and the system's.
//!
//! It goes by names, so it may shape what is shown but must never decide that a job is ended.

use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    User,
    Mpi,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MpiFlavour {
    /// MPICH and its derivatives, which start through PMI.
    Mpich,
    /// Starts through PMIx.
    OpenMpi,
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
const MPICH_PREFIXES: &[&str] = &[
    "libmpi_gnu", "libmpi_cray", "libmpi_intel", "libmpi_nvidia", "libmpi_amd", "libmpi_aocc",
    "libmpich_gnu", "libmpich_cray", "libmpich_intel", "libmpich_pgi", "libmpi_abi",
];
pub const RECORDER_PREFIX: &str = "libhpd_recorder";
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
    "ld-linux-x86-64",
];
/// What an MPI from conda or Spack brings with it, outside the system's directories and often with debug information.
const SUPPORT_PREFIXES: &[&str] = &["libevent_", "libibverbs", "librdmacm", "libefa", "libnl-", "libnuma", "libxpmem"];
/// Those that do arithmetic for the program: the maths libraries, and the run-times that call them.
const MATHS_LIBRARIES: &[&str] = &["libm", "libmvec", "libquadmath", "libgfortran", "libgcc_s", "libstdc++", "libc++"];
const SYSTEM_DIRECTORIES: &[&str] = &["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// `libmpi` for `/usr/lib/libmpi.so.40.30.4`.
fn stem(library: &Path) -> &str {
    let name = library.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let stem = name.split_once(".so").map_or(name, |(stem, _)| stem);
    // Before 2.34, glibc's files are named as `libm-2.28.so` is.
    stem.split_once("-2.").map_or(stem, |(bare, _)| bare)
}

/// If this is hpd's recorder: the name of its file, even if that is only in memory.
pub fn recorder_name(library: &Path) -> Option<&str> {
    Some(library.file_name()?.to_str()?.trim_start_matches("memfd:")).filter(|name| name.starts_with(RECORDER_PREFIX))
}

pub fn is_maths_library(path: &Path) -> bool {
    MATHS_LIBRARIES.contains(&stem(path))
}

impl Origin {
    pub fn of_library(path: &Path) -> Self {
        let stem = stem(path);
        if recorder_name(path).is_some()
            || MPI_LIBRARIES.contains(&stem)
            || MPI_PREFIXES.iter().chain(MPICH_PREFIXES).any(|prefix| stem.starts_with(prefix))
        {
            Self::Mpi
        } else if RUN_TIME_LIBRARIES.contains(&stem)
            || SUPPORT_PREFIXES.iter().any(|prefix| stem.starts_with(prefix))
            || SYSTEM_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
        {
            Self::System
        } else {
            Self::User
        }
    }
}

impl MpiFlavour {
    /// The MPI that a program with these libraries uses.
    pub fn of_libraries<'a>(libraries: impl Iterator<Item = &'a Path>) -> Option<Self> {
        let stems: Vec<&str> = libraries.map(stem).collect();
        if stems.contains(&"libopen-pal") {
            Some(Self::OpenMpi)
        } else {
            let is_mpi = |stem: &&str| {
                ["libmpi", "libmpich"].contains(stem) || MPICH_PREFIXES.iter().any(|it| stem.starts_with(it))
            };
            stems.iter().any(is_mpi).then_some(Self::Mpich)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Mpich => "MPICH",
            Self::OpenMpi => "Open MPI",
        }
    }
}

/// Whether code compiled from `path` belongs to the system even when it is part of the user's program.
pub(super) fn is_system_source(path: &str) -> bool {
    ["/usr/include/", "/usr/lib/", "/usr/lib64/"].iter().any(|directory| path.starts_with(directory))
        || ["/include/c++/", "/lib/gcc/", "/lib/clang/", "/libsanitizer/"].iter().any(|part| path.contains(part))
}

/// `MPI_Recv` for any of its entry points: `PMPI_Recv`, `mpi_recv_`, `pmpi_recv_f08ts_`, `MPI_RECV`.
pub fn mpi_call_name(symbol: &str) -> Option<String> {
    let lower = symbol.to_ascii_lowercase();
    let call = ["mpi_", "pmpi_"].iter().find_map(|prefix| lower.strip_prefix(prefix))?.trim_end_matches('_');
    let call = ["_f08ts_large", "_f08_large", "_f08ts", "_f08", "_cptr", "_f", "_c"]
        .iter()
        .find_map(|suffix| call.strip_suffix(suffix))
        .unwrap_or(call);
    let first = call.chars().next().filter(char::is_ascii_alphabetic)?;
    Some(format!("MPI_{}{}", first.to_ascii_uppercase(), &call[1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_told_apart_wherever_they_are_installed() {
        for (path, origin) in [
            ("/opt/mpi/lib/libmpi.so.40.30.4", Origin::Mpi),
            ("/opt/mpi/lib/openmpi/mca_pml_ob1.so", Origin::Mpi),
            ("/opt/gcc/lib64/libstdc++.so.6", Origin::System),
            ("/usr/lib/x86_64-linux-gnu/libz.so.1", Origin::System),
            ("/opt/sysroot/libpthread-2.28.so", Origin::System),
            ("/opt/conda/lib/libatomic.so.1", Origin::System),
            ("/opt/conda/lib/libevent_core-2.1.so.7", Origin::System),
            ("/opt/app/libmpitools.so", Origin::User),
            ("/opt/mpi/lib/libmpi_usempif08.so.40", Origin::Mpi),
            ("/opt/app/libmpi_helpers.so", Origin::User),
            ("/opt/app/libcfd.so", Origin::User),
        ] {
            assert_eq!(Origin::of_library(Path::new(path)), origin, "{path}");
        }
    }

    #[test]
    fn every_binding_has_the_c_name() {
        for symbol in ["PMPI_Comm_rank", "mpi_comm_rank_", "pmpi_comm_rank_f08_", "MPI_COMM_RANK"] {
            assert_eq!(mpi_call_name(symbol).as_deref(), Some("MPI_Comm_rank"));
        }
        assert_eq!(mpi_call_name("MPIR_Wait"), None);
    }
}
