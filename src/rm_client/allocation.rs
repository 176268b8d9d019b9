//! Inside a batch job that has several real hosts, `-n` goes through a launcher that can reach them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::{IpAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::command_line::LaunchCommand;
use super::launch_error::LaunchError;
use super::open_mpi::mpiexec_for;
use super::search::{find_file, is_runnable};
use crate::debuginfo::{MpiFlavour, Program, open_regular};
use crate::pbs::{Layout, NodeFileError, ResourceError, VIRTUAL_VARIABLE, read_node_file};

/// Why a batch job's resources give no size. It can come from the launch proxy.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum SizingError {
    #[error("cannot size the job from PBS_NODEFILE, {path}: {cause}; give -n instead")]
    NodeFile { path: String, cause: String },
    #[error(transparent)]
    Resource(#[from] ResourceError),
}

fn node_file() -> Option<PathBuf> {
    std::env::var_os("PBS_NODEFILE").filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn hosts_in(node_file: &Path) -> Result<Vec<String>, NodeFileError> {
    read_node_file(open_regular(node_file)?)
}

/// A rank for each line of the node file, or else one.
pub fn layout_of_pbs_job() -> Result<Layout, SizingError> {
    let Some(path) = node_file() else { return Ok(Layout::single_node(1)?) };
    let failed =
        |why: NodeFileError| SizingError::NodeFile { path: path.display().to_string(), cause: why.to_string() };
    hosts_in(&path).map(|hosts| Layout::from_hosts(&hosts)).map_err(failed)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Allocation {
    Pbs(PathBuf),
    Slurm,
}

impl Allocation {
    /// Virtual nodes are marked so, or have no address, or one of this machine.
    pub fn find(is_own_address: impl Fn(IpAddr) -> bool) -> Option<Self> {
        let node_file = node_file().filter(|_| std::env::var_os(VIRTUAL_VARIABLE).is_none());
        let is_elsewhere = |host: &String| {
            (host.as_str(), 0).to_socket_addrs().is_ok_and(|mut all| all.all(|it| !is_own_address(it.ip())))
        };
        let has_others = |hosts: Vec<String>| BTreeSet::from_iter(hosts).iter().take(2).any(is_elsewhere);
        let nodes: Option<u32> = std::env::var("SLURM_JOB_NUM_NODES").ok().and_then(|count| count.parse().ok());
        let slurm = (nodes > Some(1) && std::env::var_os("SLURM_JOB_ID").is_some()).then_some(Self::Slurm);
        node_file.filter(|path| hosts_in(path).is_ok_and(has_others)).map(Self::Pbs).or(slurm)
    }

    pub fn command(
        &self,
        program: Program,
        mpi: Option<MpiFlavour>,
        copies: u32,
    ) -> Result<LaunchCommand, LaunchError> {
        let on_path: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let find = |name: &str| find_file(name.as_ref(), &on_path).filter(|path| is_runnable(path));
        let hydra = || ["mpiexec.hydra", "mpiexec.mpich", "mpiexec"].into_iter().find_map(find);
        let (launcher, hosts_option) = match (program.mpi.or(mpi), self) {
            (Some(MpiFlavour::OpenMpi), _) => (mpiexec_for(&program), "--hostfile"),
            (None, Self::Slurm) => (find("srun"), ""),
            (_, Self::Slurm) => (hydra().or_else(|| find("srun")), ""),
            (_, Self::Pbs(_)) => (hydra(), "-machinefile"),
        };
        let mut words: Vec<OsString> =
            vec![launcher.ok_or(LaunchError::NoLauncherForHosts)?.into(), "-n".into(), copies.to_string().into()];
        if let Self::Pbs(node_file) = self {
            words.splice(1..1, [hosts_option.into(), node_file.into()]);
        }
        if hosts_option == "--hostfile" && nix::unistd::geteuid().is_root() {
            words.insert(1, "--allow-run-as-root".into());
        }
        let mut command = LaunchCommand::default();
        command.push(&words);
        command.push_program(program);
        Ok(command)
    }
}
