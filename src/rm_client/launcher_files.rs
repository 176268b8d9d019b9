//! The temporary files of an outside launcher that had no time to remove them.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::target::Pid;

/// Removes what a `launcher` that was killed has left, if it was Open MPI's.
///
/// That of version 4 often crashes or hangs when ranks are killed while some wait in `MPI_Finalize`.
pub(super) fn remove(launcher: Pid) {
    let is_own = |entry: &fs::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(b"ompi.")
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == nix::unistd::geteuid().as_raw())
    };
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten().filter(is_own) {
        // The outer one stays while other jobs use it.
        _ = fs::remove_dir_all(entry.path().join(format!("pid.{launcher}")))
            .and_then(|()| fs::remove_dir(entry.path()));
    }
}
