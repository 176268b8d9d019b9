//! Finds the ranks of a job that is already running, from its launcher's descendants.

use crate::debuginfo::MpiFlavour;
use crate::mpi::RankVariables;
use crate::target::{Pid, procfs};

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh"];

fn has_mpi(pid: Pid) -> bool {
    procfs::mappings(pid)
        .iter()
        .any(|mapping| MpiFlavour::of_libraries(std::iter::once(mapping.path.as_path())) == Some(MpiFlavour::Mpich))
}

fn rank_of(pid: Pid, variables: &RankVariables) -> Option<u32> {
    let environment = procfs::environment(pid);
    variables.read(|name| procfs::variable(&environment, name)).0
}

/// Each rank among `candidates`, whether it lacks an MPI library, and its process. Parents must come first.
///
/// A wrapper and the program's own children have the rank's variables too. This takes the outermost process that
/// has an MPI library, or else the outermost that is not a shell.
pub(super) fn outermost_ranks(
    candidates: impl Iterator<Item = Pid>,
    variables: &RankVariables,
) -> Vec<(u32, bool, Pid)> {
    let is_shell = |pid| procfs::executable(pid).is_some_and(|path| SHELLS.iter().any(|shell| path.ends_with(shell)));
    let mut found: Vec<_> = candidates.filter_map(|pid| Some((rank_of(pid, variables)?, !has_mpi(pid), pid))).collect();
    found.sort_by_key(|&(rank, lacks_mpi, pid)| (rank, lacks_mpi, is_shell(pid)));
    found.dedup_by_key(|found| found.0);
    found
}

pub fn runs_launcher(pid: Pid) -> bool {
    procfs::executable(pid)
        .is_some_and(|path| super::launcher_options::is_launcher(path.as_os_str()) || path.ends_with("prte"))
}

/// The ranks on this machine under `pid` if it is a launcher, or else `pid` itself.
pub fn ranks_under(pid: Pid, variables: &RankVariables) -> Vec<Pid> {
    if has_mpi(pid) {
        return vec![pid];
    }
    let (own, found) = (rank_of(pid, variables), outermost_ranks(procfs::descendants(pid).into_iter(), variables));
    let starts_ranks = runs_launcher(pid) || found.iter().any(|&(rank, lacks_mpi, _)| Some(rank) != own || !lacks_mpi);
    if starts_ranks && !found.is_empty() { found.into_iter().map(|found| found.2).collect() } else { vec![pid] }
}
