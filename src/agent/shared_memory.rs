//! Removes the shared memory that an MPI library would have removed, had its rank not been killed.

use std::path::{Path, PathBuf};

use crate::target::{Tid, procfs};

/// Only the libraries' own files: the program's are not ours to remove.
const PREFIXES: &[&str] = &[
    "mpich_shar_tmp",
    "mpich_shm_",
    "mpich_vci_",
    "vader_segment.",
    "sm_segment.",
    "osc_rdma.",
    "osc_sm.",
    "open_mpi.",
    "ucx_shm_posix_",
    "psm_shm.",
    "psm2_shm.",
];

pub(super) fn shared_memory_of(pid: Tid) -> Vec<PathBuf> {
    let mapped = procfs::mappings(pid).into_iter().filter(|mapping| !mapping.is_deleted).map(|mapping| mapping.path);
    let open = std::fs::read_dir(format!("/proc/{pid}/fd"))
        .into_iter()
        .flatten()
        .filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
    let is_segment = |path: &Path| {
        path.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
    };
    mapped.chain(open).filter(|path| is_segment(path)).collect()
}
