//! Where the batch server keeps its files, under Torque's names.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

pub const HOME_VARIABLE: &str = "HPD_PBS_HOME";
/// A link to hpd with one of these names acts as that command.
pub const COMMANDS: [&str; 10] =
    ["qsub", "qstat", "qdel", "qhold", "qrls", "qsig", "pbsnodes", "pbsdsh", "momctl", "pbs_tmrsh"];

#[derive(Clone, Debug)]
pub struct Home(pub PathBuf);

impl Home {
    pub fn find(state_directory: Option<PathBuf>) -> io::Result<Self> {
        let named = std::env::var_os(HOME_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = named.or(state_directory.map(|state| state.join("pbs")));
        std::path::absolute(path.ok_or_else(|| io::Error::other(format!("there is no home; set {HOME_VARIABLE}")))?)
            .map(Self)
    }

    /// Gives `act` a path to the socket that is short enough for one, however long the home's is.
    pub fn with_socket<T>(&self, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let directory = File::open(&self.0)?;
        act(Path::new(&format!("/proc/self/fd/{}/server.sock", directory.as_raw_fd())))
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("server_priv/server.lock")
    }

    pub fn server_logs(&self) -> PathBuf {
        self.0.join("server_logs")
    }

    pub fn accounting(&self) -> PathBuf {
        self.0.join("server_priv/accounting")
    }

    pub fn mom(&self) -> PathBuf {
        self.0.join("mom_priv")
    }

    /// It comes first in a job's PATH.
    pub fn commands(&self) -> PathBuf {
        self.0.join("bin")
    }
}

/// Links each command to this binary. Anything there that is not a link to an hpd is an error, and stays.
pub fn make_links(directory: &Path) -> io::Result<()> {
    let hpd = std::env::current_exe()?;
    let is_ours = |link: &Path| {
        let is_hpd = |target: PathBuf| target.file_name().is_some_and(|name| name.to_string_lossy().starts_with("hpd"));
        link.read_link().is_ok_and(|target| target == hpd || !link.exists() || is_hpd(target))
    };
    let links = COMMANDS.map(|name| directory.join(name));
    if let Some(other) = links.iter().find(|link| link.symlink_metadata().is_ok() && !is_ours(link)) {
        return Err(io::Error::other(format!("{} is there already, and is no link to hpd", other.display())));
    }
    std::fs::create_dir_all(directory)?;
    links.iter().filter(|link| !link.read_link().is_ok_and(|target| target == hpd)).try_for_each(|link| {
        // If an old link stays, making the new one fails and says so.
        _ = std::fs::remove_file(link);
        std::os::unix::fs::symlink(&hpd, link)
    })
}
