//! Follows a running job from its launcher to its other nodes, to attach there.
//!
//! Hydra and Open MPI keep a TCP connection to a daemon on each node, and the ranks are under that daemon. srun's
//! daemons are not the user's, but Slurm can say where a step runs.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::process::{Command, Stdio};

use super::discover::{outermost_ranks, ranks_under};
use crate::mpi::RankVariables;
use crate::os;
use crate::protocol::network::Found;
use crate::target::{Pid, procfs};

/// How a node tells this job's ranks from the user's other processes.
#[derive(Clone, Copy, Debug)]
pub enum RankSelector {
    /// The two ends of the daemon's connection: the caller's, and its own.
    Connection(SocketAddr, SocketAddr),
    Step {
        job: u64,
        step: u64,
    },
}

impl std::fmt::Display for RankSelector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Connection(near, far) => write!(f, "{}+{}+{}+{}", near.ip(), near.port(), far.ip(), far.port()),
            Self::Step { job, step } => write!(f, "{job}+{step}"),
        }
    }
}

impl std::str::FromStr for RankSelector {
    type Err = Box<dyn std::error::Error + Send + Sync>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let end = |address: &str, port: &str| Ok::<_, Self::Err>(SocketAddr::new(address.parse()?, port.parse()?));
        match text.split('+').collect::<Vec<_>>()[..] {
            [job, step] => Ok(Self::Step { job: job.parse()?, step: step.parse()? }),
            [near, near_port, far, far_port] => Ok(Self::Connection(end(near, near_port)?, end(far, far_port)?)),
            _ => Err("expected two or four parts".into()),
        }
    }
}

/// As /proc/net/tcp has it: the address in words of the machine's byte order, a colon, and the port.
fn socket_address(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let bytes: Vec<u8> = hex::decode(address).ok()?.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    let address = <[u8; 4]>::try_from(&bytes[..])
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(address.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

/// A process's established TCP connections: its own end, and the other.
pub fn connections(pid: Pid) -> Vec<(SocketAddr, SocketAddr)> {
    const ESTABLISHED: &str = "01";
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let inode = |entry: std::fs::DirEntry| {
        Some(entry.path().read_link().ok()?.to_str()?.strip_prefix("socket:[")?.trim_end_matches(']').to_owned())
    };
    let sockets: HashSet<String> = descriptors.filter_map(inode).collect();
    let table = |name| std::fs::read_to_string(format!("/proc/{pid}/net/{name}")).unwrap_or_default();
    let tables = if sockets.is_empty() { String::new() } else { table("tcp") + &table("tcp6") };
    let connection = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, near, far, ESTABLISHED, _, _, _, _, _, inode, ..] if sockets.contains(inode) => {
            socket_address(near).zip(socket_address(far))
        }
        _ => None,
    };
    tables.lines().filter_map(connection).collect()
}

fn variable(pid: Pid, name: &str) -> Option<String> {
    procfs::variable(&procfs::environment(pid), name)
}

impl RankSelector {
    /// On the node that it leads to.
    pub fn follow(self, variables: &RankVariables) -> Found {
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut processes = processes.filter_map(|entry| entry.file_name().to_str()?.parse::<Pid>().ok());
        match self {
            Self::Connection(caller, own) => {
                // Ranks may have inherited the connection, but their daemon is older.
                let holds = |pid: &Pid| connections(*pid).contains(&(own, caller));
                let parent = |pid: &Pid| procfs::status(*pid, "PPid")?.parse().ok().filter(holds);
                let Some(daemon) = std::iter::successors(processes.find(holds), parent).last() else {
                    return Found::default();
                };
                let ranks = ranks_under(daemon, variables).into_iter().filter(|&pid| pid != daemon).collect();
                Found { ranks, onward: connections(daemon).into_iter().filter(|(_, far)| *far != caller).collect() }
            }
            Self::Step { job, step } => {
                let wanted = [
                    ("SLURM_JOB_ID", job.to_string()),
                    ("SLURM_STEP_ID", step.to_string()),
                    ("SLURMD_NODENAME", std::env::var("SLURMD_NODENAME").unwrap_or_default()),
                ];
                let is_member =
                    |pid: &Pid| wanted.iter().all(|(name, value)| variable(*pid, name).as_ref() == Some(value));
                Found {
                    ranks: outermost_ranks(processes.filter(is_member), variables)
                        .into_iter()
                        .map(|found| found.2)
                        .collect(),
                    onward: Vec::new(),
                }
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("cannot run scontrol to find the nodes of srun: {0}")]
    NoScontrol(std::io::Error),
    #[error("Slurm knows no running step of the srun with process id {0}; its job may still be in the queue")]
    Unknown(Pid),
}

/// The step that the srun with this process id runs, its number of nodes, and the words that run a task on each.
pub fn step_of(srun: Pid) -> Result<(RankSelector, u32, Vec<String>), StepError> {
    let shown = Command::new("scontrol").args(["--oneliner", "show", "step"]).stdin(Stdio::null()).output();
    let shown = shown.map_err(StepError::NoScontrol)?;
    let short = |host: &str| host.split('.').next().unwrap_or_default().to_owned();
    let step = |line: &str| {
        let field = |name| line.split_whitespace().find_map(|word| word.strip_prefix(name));
        let ((host, pid), (job, step)) =
            (field("SrunHost:Pid=")?.rsplit_once(':')?, field("StepId=")?.split_once('.')?);
        let is_ours = pid.parse() == Ok(srun) && short(host) == short(&os::host_name());
        let (nodes, hosts) = (field("Nodes=")?, field("NodeList=")?);
        let srun = format!("srun --overlap --mpi=none --jobid={job} -N{nodes} -n{nodes} -w {hosts}");
        let selector = RankSelector::Step { job: job.parse().ok()?, step: step.parse().ok()? };
        is_ours.then_some((selector, nodes.parse().ok()?, srun.split(' ').map(str::to_owned).collect()))
    };
    let found = String::from_utf8_lossy(&shown.stdout).lines().find_map(step);
    found.ok_or(StepError::Unknown(srun))
}

/// The words that run a command on `host`, as the launcher with this process id would do it.
pub fn remote_shell(launcher: Pid, host: &str) -> Vec<String> {
    const OPTIONS: [&str; 4] = ["launcher-exec", "bootstrap-exec", "plm_rsh_agent", "plm_ssh_agent"];
    const VARIABLES: [&str; 3] = ["HYDRA_LAUNCHER_EXEC", "OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"];
    let line = std::fs::read(format!("/proc/{launcher}/cmdline")).unwrap_or_default();
    let words: Vec<_> = line.split(|&byte| byte == 0).map(String::from_utf8_lossy).collect();
    let option = words
        .windows(2)
        .find(|pair| OPTIONS.contains(&pair[0].trim_start_matches('-')))
        .map(|pair| pair[1].to_string());
    let own = option.or_else(|| VARIABLES.iter().find_map(|name| variable(launcher, name)));
    let words = match (own, variable(launcher, "SLURM_JOB_ID")) {
        (Some(own), _) if std::path::Path::new(&own).is_file() => return vec![own, host.to_owned()],
        (Some(own), _) => format!("{} {host}", own.split(" : ").next().unwrap_or_default()),
        (None, Some(job)) => {
            format!("srun --overlap --mpi=none --jobid={job} -N1 -n1 -w {}", host.split('.').next().unwrap_or(host))
        }
        (None, None) => format!("ssh -x -o BatchMode=yes -o ConnectTimeout=10 {host}"),
    };
    words.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_is_found_and_survives_a_command_line() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let ends = (socket.local_addr().unwrap(), socket.peer_addr().unwrap());
        assert!(connections(Pid::own()).contains(&ends));
        let Ok(RankSelector::Connection(near, far)) = RankSelector::Connection(ends.0, ends.1).to_string().parse()
        else {
            panic!()
        };
        assert_eq!((near, far), ends);
    }
}
