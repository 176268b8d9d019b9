//! Open MPI starts through PMIx, which hpd does not serve, so its ranks go through its own mpiexec.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::command_line::LaunchCommand;
use super::launch_error::LaunchError;
use super::search::{find_file, is_runnable};
use crate::debuginfo::Program;

/// Debian's names come first, since its plain `mpiexec` may be MPICH's.
const NAMES: [&str; 4] = ["mpiexec.openmpi", "orterun", "mpiexec", "mpirun"];

/// The mpiexec that was installed with the library that `program` uses.
pub(super) fn mpiexec_for(program: &Program) -> Option<PathBuf> {
    let is_own =
        |library: &&PathBuf| library.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libopen-pal"));
    let library = program.libraries.iter().find(is_own).and_then(|library| library.canonicalize().ok());
    let beside: Vec<PathBuf> = library
        .iter()
        .flat_map(|library| library.ancestors().skip(2).take(3))
        .map(|prefix| prefix.join("bin"))
        .collect();
    let on_path: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let is_hydra = |path: &Path| path.canonicalize().is_ok_and(|real| real.to_string_lossy().contains("hydra"));
    let candidates = beside
        .chunks(1)
        .chain([on_path.as_slice()])
        .flat_map(|directories| NAMES.iter().filter_map(|name| find_file(name.as_ref(), directories)));
    candidates.into_iter().find(|path| is_runnable(path) && !is_hydra(path))
}

/// Starts so many copies of each program on this machine.
pub fn open_mpi_command(programs: &[(Program, u32)]) -> Result<LaunchCommand, LaunchError> {
    let linked = programs
        .iter()
        .map(|(program, _)| program)
        .max_by_key(|program| program.mpi.is_some())
        .ok_or(LaunchError::NothingLoaded)?;
    let missing = || LaunchError::NoOpenMpiLauncher(linked.name());
    let mut command = LaunchCommand::default();
    command.push(&[mpiexec_for(linked).ok_or_else(missing)?.into(), "--oversubscribe".into()]);
    if nix::unistd::geteuid().is_root() {
        command.push(&["--allow-run-as-root".into()]);
    }
    for (index, (program, copies)) in programs.iter().enumerate() {
        let words: [OsString; 3] = [":".into(), "-n".into(), copies.to_string().into()];
        command.push(&words[usize::from(index == 0)..]);
        command.push_program(program.clone());
    }
    Ok(command)
}
